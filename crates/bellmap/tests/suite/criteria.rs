//! A horizon, average reward and costs, each against every policy.

use bellmap::{CompareOptions, Error, Model, Silent, SolveOptions, Step, Verdict};

use crate::dense::{best_of, gain_and_bias};
use crate::sketch::*;
use crate::solve::solve;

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
