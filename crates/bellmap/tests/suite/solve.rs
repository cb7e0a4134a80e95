use bellmap::{Error, EvaluateOptions, Model, Policy, Silent, Solution, SolveOptions};
use rand::RngExt;

use crate::dense;
use crate::sketch::*;

pub fn solve(model: &Model, tol: Option<f64>) -> Solution {
    model.solve(&SolveOptions { tol, ..Default::default() }, &Silent).unwrap().converged().unwrap()
}

pub fn actions(solution: &Solution) -> Vec<usize> {
    (0..solution.values().len()).map(|state| solution.action(state).unwrap_or(0)).collect()
}

/// The bound holds for the values and for the policy's loss, up to the oracle's own rounding.
#[track_caller]
fn assert_certified(sketch: &Sketch, reward: &[f64], best: &[f64], tol: f64) {
    let solution = solve(&sketch.model(reward), Some(tol));
    assert!(solution.error_bound() <= tol);
    let oracle =
        best.iter().fold(0.0f64, |most, v| most.max(v.abs())) * 1e-15 / (1.0 - sketch.gamma);
    assert_close(solution.values(), best, solution.error_bound() + oracle);
    assert_close(
        &sketch.values_of(reward, &actions(&solution)),
        best,
        solution.error_bound() + oracle,
    );
}

#[test]
fn the_bound_holds_against_every_policy() {
    for seed in 0..600 {
        let rng = &mut rng(seed);
        let sketch = Sketch::random(
            rng,
            1 + seed as usize % 5,
            3,
            [0.0, 0.5, 0.9, 0.999][seed as usize % 4],
        );
        let reward = noise(rng, sketch.rows.len());
        let all = sketch.policies().into_iter().map(|policy| sketch.values_of(&reward, &policy));
        let best = all.reduce(|a, b| a.iter().zip(b).map(|(a, b)| a.max(b)).collect()).unwrap();
        assert_certified(&sketch, &reward, &best, [3.0, 1e-7][seed as usize / 4 % 2]);
    }
}

#[test]
fn the_bound_holds_where_the_solver_stops_early() {
    for seed in 0..60 {
        let rng = &mut rng(seed);
        let gamma = [0.8, 0.99, 0.9999][seed as usize % 3];
        let sketch = match seed % 4 {
            0 => Sketch::grid(11, 0.3, gamma),
            1 => Sketch::corridor(90, gamma),
            _ => Sketch::random(rng, 90, 4, gamma),
        };
        let reward = noise(rng, sketch.rows.len());
        let best = sketch.optimal_values(&reward);
        for tol in [10.0, 0.1, 1e-5] {
            assert_certified(&sketch, &reward, &best, tol);
        }
    }
}

#[test]
fn ruling_actions_out_never_loses_the_best() {
    for seed in 0..30 {
        let rng = &mut rng(seed);
        let mut sketch = Sketch::new(0.95);
        for (state, action) in (0..60).flat_map(|state| (0..12).map(move |action| (state, action)))
        {
            let first = rng.random_range(0..50);
            (0..10).for_each(|k| {
                sketch.add(state, action, first + k, 0.1, seed % 2 == 0 && state % 7 == k)
            });
        }
        let potential: Vec<f64> = noise(rng, 60).iter().map(|x| 20.0 * x).collect();
        let reward = sketch.shaped(&noise(rng, sketch.rows.len()), 1.0, &potential);
        assert_certified(&sketch, &reward, &sketch.optimal_values(&reward), 1e-6);
    }
}

#[test]
fn a_long_corridor_has_its_closed_form() {
    let (length, gamma) = (100_000, 0.99999);
    let sketch = Sketch::corridor(length, gamma);
    let solution = solve(&sketch.model(&sketch.reward(|row| f64::from(row.terminal))), None);
    let wanted: Vec<f64> =
        (0..length).map(|state| gamma.powf((length - 1 - state) as f64)).chain([0.0]).collect();
    assert_close(solution.values(), &wanted, solution.error_bound());
    assert!(
        solution.error_bound() <= 1e-8
            && actions(&solution)[..length].iter().all(|&action| action == 1)
    );
}

#[test]
fn ties_everywhere_end_at_once() {
    let sketch = Sketch::grid(20, 0.2, 0.9999);
    let potential = noise(&mut rng(1), sketch.states);
    let solution =
        solve(&sketch.model(&sketch.shaped(&vec![0.0; sketch.rows.len()], 1.0, &potential)), None);
    let wanted: Vec<f64> = potential[..399].iter().map(|x| -x).chain([0.0]).collect();
    assert_close(solution.values(), &wanted, 1e-8);
}

#[test]
fn a_tolerance_below_rounding_is_reported_with_the_best_answer() {
    let model = model_of("state,action,next_state,probability,reward a,x,a,1,1", 0.999);
    let options = SolveOptions { tol: Some(1e-20), ..Default::default() };
    assert!(matches!(
        model.solve(&options, &Silent).unwrap().converged(),
        Err(Error::NotConverged(_))
    ));
    let (best, shortfall) = model.solve(&options, &Silent).unwrap().into_parts();
    assert!(shortfall.unwrap().contains("not reached") && best.error_bound() < 1e-7);
    assert_close(best.values(), &[1.0 / (1.0 - 0.999)], best.error_bound());
}

#[test]
fn a_huge_penalty_or_a_forbidden_action_costs_no_accuracy() {
    for penalty in ["-1e30", "-inf"] {
        let text = format!(
            "state,action,next_state,probability,reward a,no,b,1,{penalty} a,yes,a,1,-1 b,x,b,1,9"
        );
        let solution = solve(&model_of(&text, 0.9), Some(1e-10));
        assert_close(solution.values(), &[-10.0, 90.0], 1e-10);
        assert_eq!(solution.action(0), Some(1));
    }
}

#[test]
fn rewards_of_any_size_are_solved_alike() {
    let sketch = Sketch::grid(12, 0.4, 0.999);
    let reward = noise(&mut rng(3), sketch.rows.len());
    let best = sketch.optimal_values(&reward);
    for scale in [1e-200, 1e90] {
        let solution =
            solve(&sketch.model(&reward.iter().map(|r| r * scale).collect::<Vec<_>>()), None);
        assert_close(&solution.values().iter().map(|v| v / scale).collect::<Vec<_>>(), &best, 1e-5);
    }
}

#[test]
fn stochastic_policies_get_their_values_and_occupancy() {
    for seed in 0..100 {
        let rng = &mut rng(seed);
        let sketch = Sketch::random(
            rng,
            [4, 70][seed as usize % 2],
            3,
            [0.0, 0.9, 0.999][seed as usize % 3],
        );
        let (reward, choices) = (noise(rng, sketch.rows.len()), sketch.choices());
        let model = sketch.model(&reward).with_start("0").unwrap();
        let width = model.actions().len();
        let mut chances = vec![0.0; sketch.states * width];
        for (own, &count) in
            chances.chunks_mut(width).zip(&choices).filter(|(_, count)| **count > 0)
        {
            (0..4).for_each(|_| own[rng.random_range(0..count)] += 0.25);
        }
        let chance = |state: usize, action: usize| chances[state * width + action];
        let policy = Policy::from_probabilities(&model, &chances).unwrap();
        assert_eq!(policy.probabilities(), chances);
        let options = EvaluateOptions { occupancy: true, ..Default::default() };
        let evaluation = model.evaluate(&policy, &options, &Silent).unwrap().converged().unwrap();
        assert_close(
            evaluation.values(),
            &sketch.values(&reward, chance),
            evaluation.error_bound() + 1e-10,
        );
        let twice = model
            .evaluate_batch(&chances.repeat(2), &options, &Silent)
            .unwrap()
            .converged()
            .unwrap();
        assert_close(
            &twice,
            &evaluation.values().repeat(2),
            2.0 * evaluation.error_bound() + 1e-10,
        );

        let mut flow = dense::identity(sketch.states);
        for row in sketch.rows.iter().filter(|row| !row.terminal) {
            flow[row.next][row.state] -=
                sketch.gamma * chance(row.state, row.action) * row.probability;
        }
        (0..sketch.states)
            .filter(|&state| choices[state] == 0)
            .for_each(|state| flow[state][state] -= sketch.gamma);
        let time = dense::solve(flow, model.start().to_vec());
        let shares: Vec<f64> = time.iter().map(|t| t / time.iter().sum::<f64>()).collect();
        let bound = evaluation.occupancy_error_bound().unwrap();
        assert!(bound < 1e-8);
        assert_close(evaluation.occupancy().unwrap(), &shares, bound + 1e-13);
    }
}

#[test]
fn bad_policies_are_named() {
    let model = model_of(
        "state,action,next_state,probability,reward a,x,b,1,1 a,y,a,1,-inf b,x,a,1,0",
        0.9,
    );
    let policy = |text| Policy::from_table(&model, table_of(text));
    assert_rejected(policy("state,action,probability a,x,0.5 a,y,0.3"), &["state a", "0.8"]);
    assert_rejected(policy("state,action b,x"), &["state a", "add up to 0"]);
    assert_rejected(policy("state,action a,x b,y"), &["row 1", "state b", "no such action"]);
    assert_rejected(policy("state,action a,x c,x"), &["no state 'c'"]);
    assert_rejected(
        model.evaluate(&policy("state,action a,y").unwrap(), &Default::default(), &Silent),
        &["forbids", "action y"],
    );
    assert_rejected(
        model.evaluate_batch(
            &[1.0, 0.0, 1.0, 0.0, 2.0, -1.0, 1.0, 0.0],
            &Default::default(),
            &Silent,
        ),
        &["policy 1", "-1"],
    );
}

#[test]
fn occupancy_adds_up_to_one_even_when_doubles_run_out() {
    let model =
        model_of("state,action,next_state,probability,reward a,x,a,1,1", 1.0 - f64::EPSILON / 2.0);
    let (policy, options) = (
        Policy::from_actions(&model, &[Some(0)]).unwrap(),
        EvaluateOptions { occupancy: true, ..Default::default() },
    );
    let (evaluation, _) = model.evaluate(&policy, &options, &Silent).unwrap().into_parts();
    assert_eq!(evaluation.occupancy(), Some(&[1.0][..]));
    assert_close(evaluation.values(), &[2f64.powi(53)], evaluation.error_bound());
}
