//! Total reward, a horizon, average reward and costs, each against every policy.

use bellmap::{CompareOptions, Error, Model, Silent, SolveOptions, Step, Verdict};
use rand::RngExt;

use crate::dense;
use crate::sketch::*;
use crate::solve::{actions, solve};

/// A policy's long-run reward per step, and what it earns beyond that in all.
fn gain_and_bias(sketch: &Sketch, reward: &[f64], policy: &[usize]) -> (Vec<f64>, Vec<f64>) {
    let n = sketch.states + 1;
    let (mut p, mut r) = (vec![vec![0.0; n]; n], vec![0.0; n]);
    for (row, reward) in
        sketch.rows.iter().zip(reward).filter(|(row, _)| policy[row.state] == row.action)
    {
        p[row.state][if row.terminal { n - 1 } else { row.next }] += row.probability;
        r[row.state] += row.probability * reward;
    }
    (0..n).for_each(|state| p[state][state] += 1.0 - p[state].iter().sum::<f64>().round());
    // Powers of the lazy chain reach the limit even where the chain itself is periodic.
    let mut limit: Vec<Vec<f64>> =
        (0..n).map(|i| (0..n).map(|j| 0.5 * (p[i][j] + f64::from(i == j))).collect()).collect();
    for _ in 0..30 {
        let squared = limit.iter().map(|row| {
            (0..n).map(|j| (0..n).map(|k| row[k] * limit[k][j]).sum()).collect::<Vec<f64>>()
        });
        limit =
            squared.map(|row| row.iter().map(|x| x / row.iter().sum::<f64>()).collect()).collect();
    }
    let gain: Vec<f64> = limit.iter().map(|row| dense::dot(row, &r)).collect();
    let system = (0..n)
        .map(|i| (0..n).map(|j| f64::from(i == j) - p[i][j] + limit[i][j]).collect())
        .collect();
    let bias = dense::solve(system, r.iter().zip(&gain).map(|(r, g)| r - g).collect());
    (gain[..n - 1].into(), bias[..n - 1].into())
}

/// The total reward, as the limit of the discounted one.
fn total(sketch: &Sketch, reward: &[f64], policy: &[usize]) -> Vec<f64> {
    let (gain, bias) = gain_and_bias(sketch, reward, policy);
    gain.iter()
        .zip(bias)
        .map(|(gain, bias)| if gain.abs() < 1e-10 { bias } else { gain * f64::INFINITY })
        .collect()
}

fn best_of(all: impl Iterator<Item = Vec<f64>>) -> Vec<f64> {
    all.reduce(|a, b| a.iter().zip(b).map(|(a, b)| a.max(b)).collect()).unwrap()
}

fn sparse_reward(rng: &mut Rng, sketch: &Sketch) -> Vec<f64> {
    let (whole, high) = (rng.random_bool(0.5), rng.random_range(0..3));
    let draw = |row: &Row| match rng.random_range(0..5) {
        0 | 1 => 0.0,
        _ if row.terminal => 3.0,
        _ if whole => f64::from(rng.random_range(-2..=high)),
        _ => rng.random_range(-2.0..0.3 * f64::from(high)),
    };
    sketch.reward(draw)
}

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
fn average_reward_agrees_with_every_policy() {
    for seed in 0..1500 {
        let rng = &mut rng(seed);
        let mut sketch = Sketch::random(rng, 1 + seed as usize % 5, 3, 0.5);
        if seed % 2 == 0 {
            // One outcome for each action makes periods and several chains.
            sketch.rows.dedup_by_key(|row| (row.state, row.action));
            sketch.rows.iter_mut().for_each(|row| {
                (row.probability, row.next) = (1.0, row.next.min(seed as usize % 5))
            });
            sketch.states = 1 + seed as usize % 5;
        }
        let reward =
            if seed % 3 == 0 { sparse_reward(rng, &sketch) } else { noise(rng, sketch.rows.len()) };
        let best = best_of(
            sketch.policies().iter().map(|policy| gain_and_bias(&sketch, &reward, policy).0),
        );
        let outcome = sketch.model(&reward).solve_average(&Default::default(), &Silent).unwrap();
        let solution = outcome.converged().unwrap_or_else(|error| panic!("seed {seed}: {error}"));
        let policy: Vec<usize> =
            (0..sketch.states).map(|state| solution.action(state).unwrap_or(0)).collect();
        let (gain, bias) = gain_and_bias(&sketch, &reward, &policy);
        assert_close(solution.gain(), &best, solution.error_bound() + 1e-13);
        assert_close(&gain, &best, solution.error_bound() + 1e-13);
        assert_close(solution.bias(), &bias, 1e-8);
        assert!(solution.bias_residual() < 1e-9, "seed {seed}");

        // No action that keeps the gain has a better bias: the second optimality equation.
        let undiscounted = Sketch { gamma: 1.0, ..sketch.clone() };
        let (kept, q) = (
            undiscounted.action_values(&vec![0.0; reward.len()], &gain),
            undiscounted.action_values(&reward, &bias),
        );
        for (state, action) in sketch.rows.iter().map(|row| (row.state, row.action)) {
            assert!(
                kept[state][action] < gain[state] - 1e-9
                    || q[state][action] <= gain[state] + bias[state] + 1e-4,
                "seed {seed}"
            );
        }
    }
}

#[test]
fn average_reward_survives_slow_mixing() {
    let rare = model_of(
        "state,action,next_state,probability,reward a,x,a,0.999999999,0 a,x,b,1e-9,0 b,x,b,0.999999997,4 b,x,a,3e-9,4",
        1.0,
    );
    let (solution, _) = rare.solve_average(&Default::default(), &Silent).unwrap().into_parts();
    assert!(solution.error_bound() < 1e-4);
    assert_close(solution.gain(), &[1.0, 1.0], solution.error_bound());

    let mut ring = Sketch::new(1.0);
    (0..5000).for_each(|state| {
        (0..2).for_each(|action| ring.add(state, action, (state + action) % 5000, 1.0, false))
    });
    let model = ring.model(
        &ring.reward(|row| if row.action == 0 { 0.1 } else { 1000.0 * f64::from(row.next == 0) }),
    );
    let solution = model.solve_average(&Default::default(), &Silent).unwrap().converged().unwrap();
    assert_close(solution.gain(), &[0.2; 5000], solution.error_bound());
}

#[test]
fn a_horizon_agrees_with_every_schedule() {
    for seed in 0..200 {
        let rng = &mut rng(seed);
        let sketch = Sketch::random(rng, 3, 2, [1.0, 0.7][seed as usize % 2]);
        let (reward, last) = (noise(rng, sketch.rows.len()), noise(rng, sketch.states));
        let earlier = |values: &[f64], policy: &[usize]| -> Vec<f64> {
            let q = sketch.action_values(&reward, values);
            (0..sketch.states)
                .map(|state| {
                    *q[state].get(policy[state]).unwrap_or(&(sketch.gamma * values[state]))
                })
                .collect()
        };
        let policies = sketch.policies();
        let all = (0..3).fold(vec![last.clone()], |all, _| {
            all.iter()
                .flat_map(|values| policies.iter().map(|policy| earlier(values, policy)))
                .collect()
        });
        let best = best_of(all.into_iter());

        let solution = sketch
            .model(&reward)
            .solve_horizon(3, Some(&last), &Default::default(), &Silent)
            .unwrap()
            .converged()
            .unwrap();
        assert_close(solution.values(), &best, solution.error_bound());
        let (schedule, mut earned) = (solution.schedule(&Silent).unwrap(), last);
        for step in (0..3).rev() {
            earned = earlier(
                &earned,
                &(0..sketch.states)
                    .map(|state| schedule.action(step, state).unwrap_or(0))
                    .collect::<Vec<_>>(),
            );
            assert_close(
                &schedule.values()[step * sketch.states..][..sketch.states],
                &earned,
                solution.error_bound(),
            );
        }
    }
}

#[test]
fn costs_are_negated_rewards() {
    let rng = &mut rng(4);
    let sketch = Sketch::random(rng, 6, 3, 0.9);
    let (cost, other) = (noise(rng, sketch.rows.len()), noise(rng, sketch.rows.len()));
    let negated = |values: &[f64]| values.iter().map(|x| -x).collect::<Vec<_>>();
    let (costs, rewards) = (sketch.model(&cost), sketch.model(&negated(&cost)));
    let (least, most) =
        (SolveOptions { minimize: true, ..Default::default() }, SolveOptions::default());
    let answers = |model: &Model, options, last: &[f64]| {
        let discounted = model.solve(options, &Silent).unwrap().converged().unwrap();
        let horizon =
            model.solve_horizon(4, Some(last), options, &Silent).unwrap().converged().unwrap();
        let average = model.solve_average(options, &Silent).unwrap().converged().unwrap();
        let actions: Vec<f64> = discounted
            .action_values(&Silent)
            .unwrap()
            .iter()
            .flat_map(|each| [each.value, each.advantage])
            .collect();
        [discounted.values(), horizon.values(), average.gain(), average.bias(), &actions].concat()
    };
    let last = noise(rng, sketch.states);
    assert_close(
        &answers(&costs, &least, &last),
        &negated(&answers(&rewards, &most, &negated(&last))),
        1e-12,
    );

    let found = costs
        .with_reward("other", other.clone())
        .unwrap()
        .compare("reward", "other", &CompareOptions { minimize: true }, &Silent)
        .unwrap();
    let mirrored = sketch.compare(&negated(&cost), &negated(&other), None);
    assert_eq!(
        (found.verdict, found.regret, found.optimal_return.map(|cost| -cost)),
        (Verdict::Different, mirrored.regret, mirrored.optimal_return)
    );

    let barred = model_of(
        "state,action,next_state,probability,cost a,x,a,1,inf a,y,a,1,-inf a,z,a,1,2",
        0.5,
    );
    assert_close(
        barred.solve(&least, &Silent).unwrap().converged().unwrap().values(),
        &[4.0],
        1e-12,
    );
}

#[test]
fn all_tied_actions_are_found_whatever_the_tolerance() {
    let sketch = Sketch::grid(30, 0.0, 0.5);
    let reward = sketch.reward(|row| f64::from(row.terminal));
    let table = solve(&sketch.model(&reward), Some(0.1)).action_values(&Silent).unwrap();
    for (each, row) in table.iter().zip(&sketch.rows) {
        let steps = |state: usize| 58 - (state / 30 + state % 30) as i32;
        assert_eq!(each.advantage == 0.0, steps(row.next) < steps(row.state));
        assert_close(&[each.value / 0.5f64.powi(steps(row.next))], &[1.0], 1e-7);
    }
}

#[test]
fn a_warm_start_changes_no_answer() {
    for gamma in [0.999, 1.0] {
        let sketch = Sketch::grid(15, 0.3, gamma);
        let model = sketch.model(
            &noise(&mut rng(0), sketch.rows.len()).iter().map(|x| x - 1.0).collect::<Vec<_>>(),
        );
        let cold = solve(&model, None);
        for guess in
            [cold.values().to_vec(), vec![1e30; 225], vec![f64::NAN; 225], noise(&mut rng(1), 225)]
        {
            let warm = model
                .solve(&SolveOptions { warm_start: Some(&guess), ..Default::default() }, &Silent)
                .unwrap()
                .converged()
                .unwrap();
            assert_close(warm.values(), cold.values(), warm.error_bound() + cold.error_bound());
        }
    }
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
fn a_rule_is_explored_up_to_its_limit() {
    let steps = |&stock: &i32| -> Result<_, Error> {
        let step = |action, next_state, reward| Step {
            action,
            next_state,
            probability: 1.0,
            reward,
            terminal: next_state < 0,
        };
        Ok(vec![step("sell", stock - 1, f64::from(stock)), step("keep", stock, 0.0)])
    };
    let explored = Model::explore(3, 1.0, 5, steps).unwrap();
    assert_eq!(
        (&explored.states[..], &explored.actions[..]),
        (&[-1, 0, 1, 2, 3][..], &["sell", "keep"][..])
    );
    assert_close(solve(&explored.model, None).values(), &[0.0, 0.0, 1.0, 3.0, 6.0], 1e-9);
    assert_eq!(explored.model.start()[4], 1.0);
    assert_rejected(Model::explore(3, 1.0, 4, steps), &["more than 4 states", "max_states"]);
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
