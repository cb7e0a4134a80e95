use bellmap::{Distances, Metric, Model, Silent};
use rand::RngExt;

use crate::sketch::*;

const STATES: usize = 4;
const ACTIONS: usize = 3;

fn distances(sketch: &Sketch, rewards: &[&[f64]], metric: Metric) -> bellmap::Result<Distances> {
    let named: Vec<_> = ["a", "b", "c"].into_iter().zip(rewards.iter().copied()).collect();
    let model = Model::from_table(sketch.table(&named), sketch.gamma, &Default::default())?;
    model.distances(&[], metric, &Silent)?.converged()
}

/// A row for every triple, many of probability 0, under uneven weights.
fn complete(rng: &mut Rng) -> Sketch {
    let mut sketch = Sketch::new(0.8);
    for pair in 0..STATES * ACTIONS {
        let [first, second] = [0, 1].map(|_| rng.random_range(0..STATES));
        for next in 0..STATES {
            sketch.add(
                pair / ACTIONS,
                pair % ACTIONS,
                next,
                0.75 * f64::from(next == first) + 0.25 * f64::from(next == second),
                false,
            );
        }
    }
    sketch.weights = Some(sketch.reward(|row| row.probability * rng.random_range(0.1..2.0)));
    sketch
}

/// Each metric's form, straight from its definition.
fn form(sketch: &Sketch, reward: &[f64], metric: Metric) -> Vec<f64> {
    let (gamma, ones) = (sketch.gamma, vec![1.0; reward.len()]);
    let share = |counts: &dyn Fn(&Row) -> bool| {
        sketch.inner(&sketch.reward(|row| f64::from(counts(row))), &ones)
            / sketch.inner(&ones, &ones)
    };
    let at = |state: usize, action: usize, next: usize| {
        reward[(state * ACTIONS + action) * STATES + next]
    };
    // The mean over an action from the marginal, and a next state of each row of `state`.
    let mean = |state: usize, term: &dyn Fn(&Row) -> f64| -> f64 {
        let own = sketch.rows.iter().filter(|row| row.state == state);
        let next = |row: &Row| {
            if metric == Metric::Epic {
                share(&|other| other.state == row.next)
            } else {
                row.probability
            }
        };
        own.map(|row| share(&|other| other.action == row.action) * next(row) * term(row)).sum()
    };
    let own = |row: &Row| at(row.state, row.action, row.next);
    let shifted = sketch.reward(|row| {
        let cross = mean(row.state, &|first| {
            mean(row.next, &|second| at(first.next, second.action, second.next))
        });
        own(row) + gamma * mean(row.next, &own)
            - mean(row.state, &own)
            - gamma * cross * f64::from(metric == Metric::Dard)
    });
    match metric {
        Metric::DivergenceFree | Metric::Npec => sketch.canonical(reward, false),
        Metric::Val => {
            let values = sketch.values(reward, |_, _| 1.0 / ACTIONS as f64);
            let q = sketch.action_values(reward, &values);
            sketch.reward(|row| q[row.state][row.action] - values[row.state])
        }
        _ => mixed(&shifted, -sketch.inner(&shifted, &ones) / sketch.inner(&ones, &ones), &ones),
    }
}

#[test]
fn each_metric_is_its_definition_and_ignores_scale_and_shaping() {
    for seed in 0..24 {
        let rng = &mut rng(seed);
        let sketch = complete(rng);
        let mut draw = || match noise(rng, sketch.rows.len()) {
            on_rows if seed % 2 == 0 => on_rows,
            on_pairs => sketch.reward(|row| on_pairs[row.state * ACTIONS + row.action]),
        };
        let a = draw();
        let b = mixed(&draw(), [1.0, -1.0, 0.0][seed as usize % 3], &a);
        let shaped = sketch.shaped(&a, 3.0, &noise(rng, STATES));
        for metric in Metric::ALL {
            let [x, y] = [&a, &b].map(|reward| form(&sketch, reward, metric));
            let cosine = sketch.inner(&x, &y) / (sketch.norm(&x) * sketch.norm(&y));
            let expected = match metric {
                Metric::Npec => {
                    sketch.norm(&mixed(
                        &y,
                        -(sketch.inner(&x, &y) / sketch.inner(&x, &x)).max(0.0),
                        &x,
                    )) / sketch.norm(&y)
                }
                _ => ((1.0 - cosine) / 2.0).sqrt(),
            };
            let found = distances(&sketch, &[&a, &b, &shaped], metric).unwrap();
            let whole = [0.0, expected, 0.0, expected, 0.0, expected, 0.0, expected, 0.0];
            assert_close(&found.matrix.concat(), &whole, found.error_estimate + 1e-13);
            assert!(found.error_estimate < 1e-8);
        }
    }
}

#[test]
fn the_default_metric_is_the_distance_of_compare() {
    let (rng, sketch) = (&mut rng(0), Sketch::grid(9, 0.2, 0.9));
    let [a, b] = [0, 1].map(|_| noise(rng, sketch.rows.len()));
    let found = distances(&sketch, &[&a, &b], Metric::default()).unwrap();
    assert_close(&[found.matrix[0][1]], &[sketch.compare(&a, &b, None).distance], 1e-9);
}

#[test]
fn pure_shaping_counts_as_zero_even_when_rounded() {
    let rng = &mut rng(0);
    let sketch = complete(rng);
    let (reward, shaping) = (noise(rng, sketch.rows.len()), sketch.gradient(&noise(rng, STATES)));
    let single: Vec<f64> = shaping.iter().map(|&x| f64::from(x as f32)).collect();
    for metric in Metric::ALL {
        let found = distances(&sketch, &[&reward, &shaping, &single], metric).unwrap();
        let (to, from) = if metric == Metric::Npec { (0.0, 1.0) } else { (0.5, 0.5) };
        assert_close(&found.matrix.concat(), &[0.0, to, to, from, 0.0, 0.0, from, 0.0, 0.0], 1e-12);
        assert_eq!(found.notes.len(), 2, "{found}");
    }
}

#[test]
fn missing_rewards_off_the_graph_are_named_unless_the_next_state_plays_no_part() {
    let (rng, sketch) = (&mut rng(0), Sketch::grid(4, 0.2, 0.9));
    let (plain, shaped) =
        (sketch.reward(|row| (row.state * row.action) as f64), sketch.gradient(&noise(rng, 16)));
    for metric in [Metric::Epic, Metric::Dard] {
        assert_rejected(
            distances(&sketch, &[&plain, &shaped], metric),
            &["off the graph", "'b'", "next state", "probability 0"],
        );
        assert!(
            distances(&sketch, &[&plain, &mixed(&plain, -2.0, &plain)], metric).unwrap().matrix[0]
                [1]
                > 1.0 - 1e-12
        );
    }
    assert_rejected(distances(&sketch, &[&plain], Metric::Val), &["at least two"]);
    let log = model_of("state,action,next_state,a,b 0,0,1,1,2 0,0,0,1,3", 0.9);
    assert_rejected(log.distances(&[], Metric::Val, &Silent), &["--from-counts"]);
}
