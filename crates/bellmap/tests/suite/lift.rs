//! Appendix B: potentials of time, of actions and of transitions.

use bellmap::{Column, Lift, LiftedState, Model, Shaping, Silent, Table, Verdict};
use rand::RngExt;

use crate::sketch::*;

const GAMMA: f64 = 0.9;
const LIFTS: [Lift; 3] = [Lift::Time, Lift::Action, Lift::Transition];

#[derive(Clone, Copy)]
struct Visit {
    episode: usize,
    step: usize,
    before: Option<(usize, usize)>,
    row: Row,
    /// The next action, which the log does not show after a time limit.
    then: usize,
}

/// Episodes of at most five steps on a small slippery grid.
fn walk(rng: &mut Rng, episodes: usize) -> Vec<Visit> {
    let (sketch, mut visits) = (Sketch::grid(3, 0.2, GAMMA), Vec::new());
    for episode in 0..episodes {
        let (mut state, mut action, mut before) = (4, rng.random_range(0..4), None);
        for step in 0..5 {
            let outcomes: Vec<_> = sketch
                .rows
                .iter()
                .filter(|row| (row.state, row.action) == (state, action))
                .collect();
            let (row, then) =
                (*outcomes[rng.random_range(0..outcomes.len())], rng.random_range(0..4));
            visits.push(Visit { episode, step, before, row, then });
            (before, state, action) = (Some((state, action)), row.next, then);
            if row.terminal {
                break;
            }
        }
    }
    visits
}

fn potential(state: LiftedState) -> f64 {
    let code = match state {
        LiftedState::Time(s, step) => s + 10 * step as usize,
        LiftedState::Action(s, action) => s + 10 * action.unwrap_or(9),
        LiftedState::Transition(before, next) => {
            next + before.map_or(990, |(s, a)| 10 * s + 100 * a)
        }
    };
    (code as f64).sin()
}

/// The shaping as a user's wrapper would compute it. `keeps` leaves the potential on at the end.
fn shaping(visit: &Visit, lift: Lift, keeps: bool) -> f64 {
    let Visit { step, before, row, then, .. } = *visit;
    let [from, to] = match lift {
        Lift::Time => [
            LiftedState::Time(row.state, step as i64),
            LiftedState::Time(row.next, step as i64 + 1),
        ],
        Lift::Action => [
            LiftedState::Action(row.state, Some(row.action)),
            LiftedState::Action(row.next, Some(then)),
        ],
        Lift::Transition => [
            LiftedState::Transition(before, row.state),
            LiftedState::Transition(Some((row.state, row.action)), row.next),
        ],
    };
    GAMMA * potential(to) * f64::from(keeps || !row.terminal) - potential(from)
}

fn log(visits: &[Visit], reward: impl Fn(&Visit) -> f64) -> Model {
    let sketch =
        Sketch { rows: visits.iter().map(|visit| visit.row).collect(), ..Sketch::new(GAMMA) };
    let mut table: Table =
        sketch.table(&[("reward", &visits.iter().map(reward).collect::<Vec<_>>())]);
    table.columns.retain(|(heading, _)| heading != "probability");
    table.push(
        "episode",
        Column::Integers(visits.iter().map(|visit| visit.episode as i64).collect()),
    );
    table.push("step", Column::Integers(visits.iter().map(|visit| visit.step as i64).collect()));
    Model::from_table(table, GAMMA, &Default::default()).unwrap()
}

fn test(model: &Model, lift: Lift) -> Shaping {
    model.lift(lift, None).unwrap().model.find_potential(None, &Silent).unwrap()
}

#[test]
fn each_kind_of_shaping_is_recognised_in_a_log_and_its_potential_found() {
    let mut visits = walk(&mut rng(0), 3000);
    // As a vector environment records them.
    visits.sort_by_key(|visit| visit.step);
    for made in LIFTS {
        let model = log(&visits, |visit| shaping(visit, made, false));
        assert_eq!(model.find_potential(None, &Silent).unwrap().holds, Some(false));
        for tried in LIFTS {
            assert_eq!(test(&model, tried).holds, Some(tried == made), "{made:?} as {tried:?}");
        }
        let (lifted, found) = (model.lift(made, None).unwrap(), test(&model, made));
        assert_close(
            &lifted.model.gradient(&found.potential).unwrap(),
            &model.reward_on_rows(None).unwrap(),
            1e-9,
        );
        let first = lifted.states[0];
        assert_close(&[found.potential[0]], &[potential(first)], 1e-9);
        assert_eq!(
            test(&log(&visits, |visit| shaping(visit, made, true)), made).holds,
            Some(false),
            "{made:?} kept"
        );
    }
}

#[test]
fn a_gap_in_a_log_frees_the_potential_and_a_short_log_decides_nothing() {
    let rng = &mut rng(1);
    let mut visits = walk(rng, 3000);
    visits.retain(|_| rng.random_bool(0.9));
    for lift in LIFTS {
        assert_eq!(
            test(&log(&visits, |visit| shaping(visit, lift, false)), lift).holds,
            Some(true),
            "{lift:?}"
        );
        assert_eq!(
            test(&log(&walk(rng, 1), |visit| shaping(visit, lift, false)), lift).holds,
            None,
            "{lift:?}"
        );
    }
}

#[test]
fn a_lifted_model_keeps_its_values_and_its_shapings_keep_the_optimum() {
    for seed in 0..100 {
        let rng = &mut rng(seed);
        let sketch = Sketch::random(rng, 4, 2, GAMMA);
        let model = sketch.model(&noise(rng, sketch.rows.len())).with_start("0").unwrap();
        let solved = |model: &Model| {
            model.solve(&Default::default(), &Silent).unwrap().converged().unwrap().values()[0]
        };
        let in_four = model
            .solve_horizon(4, None, &Default::default(), &Silent)
            .unwrap()
            .converged()
            .unwrap()
            .values()[0];
        for (lift, horizon, value) in [
            (Lift::Time, Some(4), Some(in_four)),
            (Lift::Transition, None, Some(solved(&model))),
            (Lift::Action, None, None),
        ] {
            let lifted = model.lift(lift, horizon).unwrap();
            let shaping = lifted
                .model
                .gradient(&lifted.states.iter().map(|&state| potential(state)).collect::<Vec<_>>())
                .unwrap();
            let shaped = mixed(&lifted.model.reward_on_rows(None).unwrap(), 1.0, &shaping);
            let both = lifted.model.with_reward("shaped", shaped.clone()).unwrap();
            assert_eq!(
                both.compare("reward", "shaped", &Default::default(), &Silent).unwrap().verdict,
                Verdict::Equivalent
            );
            if let Some(value) = value {
                let values = [
                    solved(&lifted.model),
                    solved(&lifted.model.with_reward("reward", shaped).unwrap()),
                ];
                assert_close(&values, &[value, value - potential(lifted.states[0])], 1e-6);
            }
        }
    }
}

#[test]
fn the_gradient_of_action_values_is_the_reward_on_average() {
    // Q(s, a) = E[R + γQ(s′, a′)], so the lifted graph must hold each next action once.
    let (rng, sketch) = (&mut rng(3), Sketch::grid(3, 0.2, GAMMA));
    let reward = noise(rng, sketch.rows.len());
    let q = sketch.action_values(&reward, &sketch.values(&reward, |_, _| 0.25));
    let lifted = sketch.model(&reward).lift(Lift::Action, None).unwrap();
    let value = |state: &LiftedState| {
        if let LiftedState::Action(s, Some(a)) = *state { q[s][a] } else { 0.0 }
    };
    let model = &lifted.model;
    let errors = mixed(
        &model.reward_on_rows(None).unwrap(),
        1.0,
        &model.gradient(&lifted.states.iter().map(value).collect::<Vec<_>>()).unwrap(),
    );
    assert_close(
        &[model.reward_product(&errors, &vec![1.0; errors.len()]).unwrap()],
        &[0.0],
        1e-12,
    );
}

#[test]
fn what_cannot_be_lifted_says_why() {
    let log = |rows: &str| {
        model_of(&format!("episode,step,state,action,next_state,reward {rows}"), GAMMA)
            .lift(Lift::Action, None)
    };
    assert_rejected(log("0,0,a,x,b,1 0,1,c,x,a,1"), &["row 1", "led to state b"]);
    assert_rejected(log("0,0,a,x,b,1 0,0,a,y,a,1"), &["row 1", "same episode and step"]);
    assert_rejected(log("0,0,a,x,b,1 0,0.5,b,x,a,1"), &["row 1", "whole number"]);
    let model = Sketch::corridor(3, GAMMA).model(&[0.0; 6]);
    assert_rejected(model.lift(Lift::Time, None), &["--horizon"]);
    assert_rejected(model.lift(Lift::Action, Some(3)), &["only with a potential of time"]);
    assert_rejected(model.lift(Lift::Time, Some(usize::MAX / 2)), &["limit is 50,000,000"]);
}

#[test]
fn labels_that_would_read_alike_stay_apart() {
    let mut table = Table::default();
    table.push("state", Column::text(["a, b", "a"]));
    table.push("action", Column::text(["c", "b, c"]));
    table.push("next_state", Column::text(["a", "a, b"]));
    let lifted = Model::from_table(table, GAMMA, &Default::default())
        .unwrap()
        .lift(Lift::Action, None)
        .unwrap();
    let labels: Vec<_> = lifted.model.states().iter().map(|label| label.to_string()).collect();
    assert_eq!(labels, [r#"("a, b", c)"#, r#"(a, "b, c")"#]);
}

#[test]
fn a_lifted_model_keeps_its_costs() {
    let mut table = Table::default();
    for (heading, labels) in
        [("state", ["a", "a"]), ("action", ["x", "y"]), ("next_state", ["a", "a"])]
    {
        table.push(heading, Column::text(labels));
    }
    table.push("cost", Column::Numbers(vec![1.0, 9.0]));
    table.push("model_minimize", Column::Flags(vec![true; 2]));
    let model = Model::from_table(table, 0.5, &Default::default()).unwrap();
    let lifted = model.lift(Lift::Time, Some(2)).unwrap().model;
    let solution = lifted.solve(&Default::default(), &Silent).unwrap().converged().unwrap();
    assert!((solution.values()[0] - 1.5).abs() < 1e-9, "{:?}", solution.values());
}
