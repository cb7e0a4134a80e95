//! Discount 1, against every policy.

use bellmap::{Error, Silent, SolveOptions, Verdict};

use crate::dense::{best_of, total};
use crate::sketch::*;
use crate::solve::{actions, solve};

#[test]
fn total_reward_agrees_with_every_policy() {
    let (mut finite, mut paying, mut swinging) = (0, 0, 0);
    for seed in 0..3000 {
        let rng = &mut rng(seed);
        let sketch = Sketch::random(rng, 1 + seed as usize % 4, 3, 1.0);
        let mut reward = sparse_reward(rng, &sketch);
        if seed % 7 == 0 {
            reward = sketch.shaped(
                &reward,
                1.0,
                &noise(rng, sketch.states).iter().map(|x| x - 9.0).collect::<Vec<_>>(),
            );
        }
        let best = best_of(sketch.policies().iter().map(|policy| total(&sketch, &reward, policy)));
        match sketch
            .model(&reward)
            .solve(&SolveOptions { tol: Some(1e-9), ..Default::default() }, &Silent)
        {
            Ok(outcome) => {
                let solution =
                    outcome.converged().unwrap_or_else(|error| panic!("seed {seed}: {error}"));
                assert_close(solution.values(), &best, solution.error_bound() + 1e-12);
                assert_close(
                    &total(&sketch, &reward, &actions(&solution)),
                    &best,
                    solution.error_bound() + 1e-12,
                );
                finite += 1;
            }
            Err(error) if best.contains(&f64::INFINITY) => {
                assert!(error.to_string().contains("pays for ever"), "seed {seed}: {error}");
                paying += 1;
            }
            Err(error) => {
                assert!(error.to_string().contains("rewards cancel"), "seed {seed}: {error}");
                swinging += 1;
            }
        }
    }
    assert!(finite > 2000 && paying > 100 && swinging < 150, "{finite}, {paying}, {swinging}");
}

#[test]
fn total_reward_on_large_models_has_its_closed_form() {
    // A fair gambler reaches n from s with chance s / n, and may also wait for nothing.
    let (n, mut ruin) = (2000, Sketch::new(1.0));
    for state in 1..n {
        ruin.add(state, 0, state, 1.0, false);
        [state - 1, state + 1].into_iter().for_each(|next| ruin.add(state, 1, next, 0.5, false));
    }
    let solution = solve(&ruin.model(&ruin.reward(|row| f64::from(row.next == n))), None);
    assert_close(
        solution.values(),
        &(0..=n).map(|state| (state % n) as f64 / n as f64).collect::<Vec<_>>(),
        solution.error_bound(),
    );
    assert!(actions(&solution)[1..n].iter().all(|&action| action == 1));

    let grid = Sketch::grid(60, 0.0, 1.0);
    let solution = solve(&grid.model(&grid.reward(|_| -1.0)), None);
    assert_close(
        solution.values(),
        &(0..3600).map(|state| (state / 60 + state % 60) as f64 - 118.0).collect::<Vec<_>>(),
        solution.error_bound(),
    );
}

#[test]
fn a_loop_that_pays_is_named() {
    let model = model_of(
        "state,action,next_state,probability,reward in,go,farm,1,0 farm,lap,barn,1,3 barn,lap,farm,1,-2 farm,leave,end,1,5",
        1.0,
    );
    assert_rejected(
        model.solve(&Default::default(), &Silent),
        &["states farm, barn pays for ever"],
    );
}

#[test]
fn regret_at_discount_one_agrees_with_every_policy() {
    let mut seen = std::collections::HashMap::new();
    for seed in 0..3000 {
        let rng = &mut rng(seed);
        let sketch = Sketch::random(rng, 1 + seed as usize % 3, 3, 1.0);
        let reference = sparse_reward(rng, &sketch);
        let other = sparse_reward(rng, &sketch);
        let candidate = if seed % 2 == 0 {
            other
        } else {
            reference.iter().zip(other).map(|(r, x)| r + 0.1 * x).collect()
        };
        let model = sketch
            .model(&reference)
            .with_reward("other", candidate.clone())
            .unwrap()
            .with_start("0")
            .unwrap();
        let Ok(found) = model.compare("reward", "other", &Default::default(), &Silent) else {
            assert!(model.solve(&Default::default(), &Silent).is_err(), "seed {seed}");
            continue;
        };
        *seen.entry(found.verdict.name()).or_insert(0) += 1;
        let returns = [&reference, &candidate].map(|reward| {
            sketch
                .policies()
                .iter()
                .map(|policy| total(&sketch, reward, policy)[0])
                .collect::<Vec<_>>()
        });
        let best = returns
            .each_ref()
            .map(|all| all.iter().fold(f64::NEG_INFINITY, |best, &x| best.max(x)));
        let optimal = (0..returns[0].len()).filter(|&policy| returns[1][policy] >= best[1] - 1e-10);
        let regret = optimal.map(|policy| best[0] - returns[0][policy]).fold(0.0, f64::max);
        match found.verdict {
            Verdict::Equivalent | Verdict::Undecided => {}
            // A loop that pays, or one that may go on as long as it likes, has no worst policy.
            Verdict::Different if !found.notes.is_empty() => {
                assert!(best[1] > -1e9 && found.witness.is_some())
            }
            _ => {
                assert_close(&[found.regret.unwrap()], &[regret], 1e-9);
                assert_eq!(
                    found.verdict == Verdict::Different,
                    regret > 1e-9,
                    "seed {seed}: {found}"
                );
            }
        }
    }
    assert!(seen["different"] > 300 && seen["same_optimum"] > 100, "{seen:?}");
}

#[test]
fn a_bonus_for_staying_alive_has_infinite_regret() {
    let model = model_of(
        "state,action,next_state,probability,reward,alive,sparse a,wait,a,1,-1,1,0 a,go,end,1,-1,1,1",
        1.0,
    );
    for (candidate, waits) in [("alive", 1.0), ("sparse", 0.5)] {
        let found = crate::compare::compare(&model, candidate);
        assert_eq!((found.verdict, found.regret), (Verdict::Different, Some(f64::INFINITY)));
        assert_eq!(found.witness.unwrap().policies[1].choices(0).next(), Some((0, waits)));
    }
}

#[test]
fn a_policy_that_runs_for_ages_is_reported_and_not_waited_for() {
    // Rowing against a current takes about 9^100 steps.
    let mut sketch = Sketch::new(1.0);
    for (state, (action, onwards)) in
        (0..100).flat_map(|state| [(0, 0.9), (1, 0.1)].map(|choice| (state, choice)))
    {
        sketch.add(state, action, state + 1, onwards, false);
        sketch.add(state, action, state.max(1) - 1, 1.0 - onwards, false);
    }
    let steps = sketch.reward(|_| -1.0);
    let slowest = sketch
        .model(&steps)
        .solve(&SolveOptions { minimize: true, ..Default::default() }, &Silent)
        .unwrap();
    assert!(matches!(slowest.converged(), Err(Error::NotConverged(_))));
    let found = sketch.compare(&steps, &sketch.reward(|_| 0.0), Some(0));
    assert_eq!(
        (found.verdict, found.regret_bound),
        (Verdict::Different, Some(f64::INFINITY)),
        "{found}"
    );
}
