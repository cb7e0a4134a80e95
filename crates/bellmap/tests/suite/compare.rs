use bellmap::{Comparison, Kind, Model, ModelOptions, Requirement, Silent, Verdict};
use rand::RngExt;

use crate::canonical::log_of;
use crate::sketch::*;

pub fn compare(model: &Model, candidate: &str) -> Comparison {
    model.compare("reward", candidate, &Default::default(), &Silent).unwrap()
}

/// The rows that state 0 can reach, with their entries of two rewards.
fn reachable(sketch: &Sketch, rewards: [&[f64]; 2]) -> (Sketch, [Vec<f64>; 2]) {
    let mut reached = vec![false; sketch.states];
    reached[0] = true;
    for _ in 0..sketch.states {
        sketch.rows.iter().for_each(|row| reached[row.next] |= reached[row.state] && !row.terminal);
    }
    let kept = || (0..sketch.rows.len()).filter(|&at| reached[sketch.rows[at].state]);
    (
        Sketch { rows: kept().map(|at| sketch.rows[at]).collect(), ..sketch.clone() },
        rewards.map(|reward| kept().map(|at| reward[at]).collect()),
    )
}

/// The verdict, regret and distance from state 0, by their definitions.
fn brute_force(sketch: &Sketch, rewards: [&[f64]; 2]) -> (Verdict, f64, f64) {
    let (sketch, rewards) = reachable(sketch, rewards);
    let [a, b] = rewards.each_ref().map(|reward| {
        let canonical = sketch.canonical(reward, false);
        let norm = sketch.inner(&canonical, &canonical).sqrt();
        canonical.iter().map(|x| if norm > 1e-9 { x / norm } else { 0.0 }).collect::<Vec<_>>()
    });
    let gap: Vec<f64> = a.iter().zip(&b).map(|(a, b)| a - b).collect();
    let distance = 0.5 * sketch.inner(&gap, &gap).sqrt();

    let returns = rewards.map(|reward| {
        sketch
            .policies()
            .iter()
            .map(|policy| sketch.values_of(&reward, policy)[0])
            .collect::<Vec<_>>()
    });
    let ends = returns.each_ref().map(|all| {
        all.iter().fold((f64::MAX, f64::MIN), |(low, high), &x| (low.min(x), high.max(x)))
    });
    let optimal = (0..returns[0].len()).filter(|&policy| returns[1][policy] >= ends[1].1 - 1e-10);
    let regret = optimal.map(|policy| ends[0].1 - returns[0][policy]).fold(0.0, f64::max);
    // Mixed policies span the deterministic ones, so the order is the same only if returns are affine.
    let scaled = |side: usize, policy: usize| match ends[side] {
        (low, high) if high - low > 1e-10 => (returns[side][policy] - low) / (high - low),
        _ => -1.0,
    };
    let verdict = match () {
        () if distance < 1e-9 => Verdict::Equivalent,
        () if (0..returns[0].len())
            .all(|policy| (scaled(0, policy) - scaled(1, policy)).abs() < 1e-9) =>
        {
            Verdict::SameOrder
        }
        () if regret < 1e-10 => Verdict::SameOptimum,
        () => Verdict::Different,
    };
    (verdict, regret, distance)
}

#[test]
fn every_verdict_agrees_with_brute_force() {
    let mut seen = std::collections::HashMap::new();
    for seed in 0..3000 {
        let rng = &mut rng(seed);
        let sketch = Sketch::random(
            rng,
            2 + seed as usize % 3,
            3,
            [0.0, 0.5, 0.9, 0.9, 0.99][seed as usize % 5],
        );
        let len = sketch.rows.len();
        // Small whole numbers make ties.
        let draw = |rng: &mut Rng| {
            if seed % 2 == 0 {
                noise(rng, len)
            } else {
                (0..len).map(|_| f64::from(rng.random_range(-1..2))).collect()
            }
        };
        let reference = draw(rng);
        let expected = sketch.action_values(&reference, &vec![0.0; sketch.states]);
        let base = match rng.random_range(0..6) {
            0 => reference.clone(),
            1 => sketch.reward(|row| expected[row.state][row.action]),
            2 => reference.iter().zip(draw(rng)).map(|(r, x)| r + 0.05 * x).collect(),
            3 => vec![0.0; len],
            _ => draw(rng),
        };
        let candidate = sketch.shaped(&base, 2.5, &noise(rng, sketch.states));

        let (verdict, regret, distance) = brute_force(&sketch, [&reference, &candidate]);
        let found = sketch.compare(&reference, &candidate, Some(0));
        assert_eq!(found.verdict, verdict, "seed {seed}: {found}");
        assert_close(&[found.regret.unwrap()], &[regret], found.regret_bound.unwrap() + 1e-11);
        assert_close(&[found.distance, found.regret_bound.unwrap()], &[distance, 0.0], 1e-6);
        assert_close(&[found.changes.iter().map(|change| change.cost).sum()], &[regret], 1e-9);
        *seen.entry(verdict.name()).or_insert(0) += 1;

        assert_eq!(
            found.witness.is_some(),
            matches!(verdict, Verdict::SameOptimum | Verdict::Different),
            "seed {seed}"
        );
        let Some(witness) = &found.witness else { continue };
        let earned = |reward: &[f64]| {
            witness.policies.each_ref().map(|policy| {
                sketch.values(reward, |s, a| {
                    policy.choices(s).find(|c| c.0 == a).map_or(0.0, |c| c.1)
                })[0]
            })
        };
        let (by_reference, by_candidate) = (earned(&reference), earned(&candidate));
        assert_close(&witness.reference_returns, &by_reference, witness.error_bound + 1e-11);
        assert_close(&witness.candidate_returns, &by_candidate, witness.error_bound + 1e-11);
        let (gain, loss) = (by_reference[0] - by_reference[1], by_candidate[1] - by_candidate[0]);
        assert!(
            gain > -1e-11 && loss > -1e-11 && gain + loss > 1e-11,
            "seed {seed}: {gain:e}, {loss:e}"
        );
    }
    assert!(seen.len() == 4 && seen.values().all(|&count| count > 100), "{seen:?}");
}

#[test]
fn actions_far_from_a_sparse_goal_do_not_tie() {
    let sketch = Sketch::corridor(1000, 0.9);
    let goal = sketch.reward(|row| f64::from(row.terminal));
    let late_cost = sketch.reward(|row| {
        if row.state == 998 && row.action == 0 { -0.5 } else { f64::from(row.terminal) }
    });
    assert_eq!(sketch.compare(&goal, &late_cost, Some(0)).verdict, Verdict::SameOptimum);

    // Pacing by the start pays more than the goal, though both are worth almost nothing.
    let pacing = sketch.reward(|row| {
        if row.state == 0 && row.action == 0 {
            1e-40
        } else {
            late_cost[2 * row.state + row.action]
        }
    });
    let found = sketch.compare(&goal, &pacing, Some(0));
    assert_eq!(found.verdict, Verdict::Different);
    assert_close(&[found.regret.unwrap() / 0.9f64.powi(999)], &[1.0], 1e-9);
}

#[test]
fn ties_that_are_only_too_fine_for_doubles_raise_no_alarm() {
    let sketch = Sketch::corridor(600, 0.9);
    let goal = sketch.reward(|row| f64::from(row.terminal));
    let found = sketch.compare(
        &goal,
        &goal.iter().map(|r| r - 0.001 * std::f64::consts::PI).collect::<Vec<_>>(),
        Some(0),
    );
    assert!(found.verdict.meets(Requirement::SameOptimum), "{found}");
}

#[test]
fn the_start_limits_what_is_compared() {
    let model = model_of(
        "state,action,next_state,probability,reward,other a,x,a,1,1,2 a,y,a,1,0,0 z,x,z,1,1,0 z,y,z,1,0,1",
        0.9,
    );
    let near = compare(&model.with_start("a").unwrap(), "other");
    assert_eq!((near.verdict, near.left_out), (Verdict::Equivalent, 2));
    assert_close(
        &[near.scale.unwrap(), compare(&model, "other").regret.unwrap()],
        &[2.0, 5.0],
        1e-10,
    );
}

#[test]
fn forbidden_actions_must_agree() {
    let model = model_of(
        "state,action,next_state,probability,reward,same,other a,x,a,1,1,3,1 a,y,a,1,0,1,0 a,z,a,1,-inf,-inf,0",
        0.9,
    );
    assert_eq!(compare(&model, "same").verdict, Verdict::Equivalent);
    assert_rejected(
        model.compare("reward", "other", &Default::default(), &Silent),
        &["'reward' forbids state a, action z"],
    );
}

/// A random walk on a ring of five states.
fn walk(steps: usize) -> Sketch {
    let (rng, mut sketch, mut state) = (&mut rng(0), Sketch::new(0.9), 0);
    for _ in 0..steps {
        let action = rng.random_range(0..3);
        sketch.add(state, action, (state + 4 + action) % 5, 1.0, false);
        state = (state + 4 + action) % 5;
    }
    sketch
}

fn compare_visits(sketch: &Sketch, rewards: [&[f64]; 2], kind: Option<Kind>) -> Comparison {
    let mut table = sketch.table(&[("reward", rewards[0]), ("other", rewards[1])]);
    table.columns.retain(|(heading, _)| heading != "probability");
    compare(
        &Model::from_table(table, sketch.gamma, &ModelOptions { kind, ..Default::default() })
            .unwrap(),
        "other",
    )
}

#[test]
fn a_log_is_equivalent_or_not_and_has_no_regret() {
    let sketch = walk(300);
    let reward = sketch.reward(|row| f64::from(row.next == 3));
    let found = compare_visits(
        &sketch,
        [&reward, &sketch.shaped(&reward, 3.0, &noise(&mut rng(1), 5))],
        None,
    );
    assert_eq!((found.verdict, found.regret), (Verdict::Equivalent, None));
    let found = compare(
        &log_of(&sketch, &reward)
            .with_reward("other", sketch.reward(|row| row.action as f64))
            .unwrap(),
        "other",
    );
    assert_eq!((found.verdict, found.regret), (Verdict::NotEquivalent, None));
}

#[test]
fn a_bonus_that_fades_with_visits_is_not_averaged_away() {
    let mut sketch = Sketch::new(0.9);
    for (state, action) in (0..24).map(|visit| (visit % 2, visit / 2 % 3)) {
        sketch.add(state, action, (state + action) % 2, 1.0, false);
    }
    let reward = sketch.reward(|row| (row.action * row.state) as f64);
    let curious: Vec<f64> = reward
        .iter()
        .enumerate()
        .map(|(visit, r)| r + 1.0 / ((1 + visit / 6) as f64).sqrt())
        .collect();
    let found = compare_visits(&sketch, [&reward, &curious], None);
    assert_eq!(found.verdict, Verdict::NotEquivalent);
    assert!(
        found.notes[0].contains("Repeated visits of 6 transitions differ in 'other'"),
        "{found}"
    );
}

#[test]
fn rows_that_constrain_nothing_leave_it_undecided() {
    let rng = &mut rng(2);
    let mut sketch = Sketch::new(0.9);
    (0..40).for_each(|state| sketch.add(state, 0, state + 1, 1.0, false));
    let (a, b) = (noise(rng, 40), noise(rng, 40));
    assert_eq!(compare_visits(&sketch, [&a, &b], None).verdict, Verdict::Undecided);
    assert_eq!(compare_visits(&sketch, [&a, &b], Some(Kind::Model)).verdict, Verdict::Equivalent);

    // Two episodes from one start give one equation, which the scale absorbs.
    let mut forked = Sketch::new(0.9);
    for (state, action, next) in [(0, 0, 1), (0, 1, 2), (1, 0, 0), (2, 0, 0)] {
        forked.add(state, action, next, 1.0, next == 0);
    }
    let found = compare_visits(&forked, [&[5.0, 0.0, 0.3, 0.1], &[7.0, 0.2, 0.9, 0.4]], None);
    assert!(found.verdict == Verdict::Undecided && found.reason.unwrap().contains("1 equation"));
}

#[test]
fn a_reward_is_equivalent_to_itself_whatever_its_rounding() {
    let model = model_of(
        "state,action,next_state,probability,reward a,x,b,1e-12,3 a,x,c,1,0 b,x,b,1,-1e6",
        0.0,
    );
    assert_eq!(compare(&model, "reward").verdict, Verdict::Equivalent);
}
