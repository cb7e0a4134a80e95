use bellmap::{CanonicalForm, Kind, Model, ModelOptions, Silent};
use rand::RngExt;

use crate::dense;
use crate::sketch::*;

pub fn canonicalize(model: &Model) -> CanonicalForm {
    model.canonicalize(&Default::default(), &Silent).unwrap().converged().unwrap()
}

pub fn log_of(sketch: &Sketch, reward: &[f64]) -> Model {
    let options = ModelOptions { kind: Some(Kind::Log), ..Default::default() };
    Model::from_table(sketch.table(&[("reward", reward)]), sketch.gamma, &options).unwrap()
}

/// Few edges among many states: trees, graded parts, loops and several components.
pub fn scattered(rng: &mut Rng, gamma: f64) -> Sketch {
    let mut sketch = Sketch::new(gamma);
    let states = rng.random_range(2..9);
    let mut actions = vec![0; states];
    for edge in 0..states + rng.random_range(0..3) {
        let (mut state, mut next) = (edge % states, rng.random_range(0..states));
        if rng.random_bool(0.5) {
            (state, next) = (next, state);
        }
        sketch.add(state, actions[state], next, 1.0, rng.random_bool(0.05));
        actions[state] += 1;
    }
    sketch.weights = Some(noise(rng, sketch.rows.len()).iter().map(|x| (2.0 * x).exp()).collect());
    sketch
}

#[test]
fn the_canonical_form_is_the_least_squares_residual() {
    for seed in 0..2000 {
        let rng = &mut rng(seed);
        let gamma = [0.0, 0.5, 0.9, 1.0][seed as usize % 4];
        let sketch =
            if seed % 5 == 0 { Sketch::random(rng, 6, 3, gamma) } else { scattered(rng, gamma) };
        let reward = noise(rng, sketch.rows.len());
        for (model, free_ends) in [(sketch.model(&reward), false), (log_of(&sketch, &reward), true)]
        {
            let form = canonicalize(&model);
            assert_close(form.reward(), &sketch.canonical(&reward, free_ends), 1e-8);
            let shaping = model.gradient(form.potential()).unwrap();
            assert_close(
                &form.reward().iter().zip(shaping).map(|(c, s)| c + s).collect::<Vec<_>>(),
                &reward,
                1e-9,
            );
            assert_close(
                &model.divergence(form.reward()).unwrap(),
                &vec![0.0; sketch.states],
                1e-8,
            );
        }
    }
}

#[test]
fn a_dangling_chain_absorbs_its_rewards_however_long() {
    let mut sketch = Sketch::new(0.5);
    (0..2).for_each(|action| sketch.add(0, action, 0, 1.0, false));
    for state in 0..3000 {
        (2..4).for_each(|action| sketch.add(state, action, state + 1, 1.0, false));
    }
    let reward = sketch.reward(|row| (row.state + row.action % 2) as f64);
    let form = canonicalize(&log_of(&sketch, &reward));
    assert_close(form.reward(), &sketch.reward(|row| (row.action % 2) as f64 - 0.5), 1e-9);
}

#[test]
fn a_large_graded_graph_is_singular_and_still_right() {
    let (rng, mut sketch) = (&mut rng(5), Sketch::new(0.9));
    for state in 0..3 * 60 {
        (0..3).for_each(|action| sketch.add(state, action, state / 3 * 3 + 3 + action, 1.0, false));
    }
    let reward = noise(rng, sketch.rows.len());
    assert_close(
        canonicalize(&log_of(&sketch, &reward)).reward(),
        &sketch.canonical(&reward, true),
        1e-8,
    );
}

#[test]
fn heavy_shaping_comes_out_under_uneven_weights() {
    for (seed, gamma) in [(0, 0.9), (1, 0.9999), (2, 1.0)] {
        let (rng, mut sketch) = (&mut rng(seed), Sketch::grid(40, 0.0, gamma));
        sketch.weights =
            Some(noise(rng, sketch.rows.len()).iter().map(|x| (12.0 * x).exp()).collect());
        let reward = noise(rng, sketch.rows.len());
        let potential: Vec<f64> = noise(rng, sketch.states).iter().map(|x| 1e4 * x).collect();
        let (plain, shaped) = (
            canonicalize(&sketch.model(&reward)),
            canonicalize(&sketch.model(&sketch.shaped(&reward, 1.0, &potential))),
        );
        let gap: Vec<f64> =
            plain.reward().iter().zip(shaped.reward()).map(|(a, b)| a - b).collect();
        let error = sketch.inner(&gap, &gap).sqrt();
        assert!(error <= plain.error_estimate() + shaped.error_estimate(), "{error:e} at {gamma}");
        assert!(error <= 1e-9 * sketch.inner(plain.reward(), plain.reward()).sqrt());
    }
}

#[test]
fn every_input_row_gets_its_own_canonical_reward() {
    let text = "state,action,next_state,probability,reward a,x,a,0.25,4 a,y,a,1,3 a,x,b,0,7 a,z,a,1,-inf a,x,a,0.75,0";
    let form = canonicalize(&model_of(text, 0.5));
    assert_close(form.potential(), &[-4.0, 0.0], 1e-12);
    assert_close(form.reward(), &[2.0, 1.0, 3.0, f64::NEG_INFINITY, -2.0], 1e-12);
}

/// Two actions alike but for rewards of opposite sign, which are therefore their own canonical form.
#[test]
fn the_error_is_within_its_estimate_on_hard_graphs() {
    type Rule = fn(usize, &mut Rng) -> Vec<usize>;
    const N: usize = 900;
    let graphs: [(&str, Rule); 5] = [
        ("torus", |s, _| vec![(s + 1) % N, (s + 30) % N]),
        ("corridor", |s, _| vec![s.max(1) - 1, (s + 1).min(N - 1)]),
        ("cube", |s, _| [1, 10, 100, N - 1, N - 10, N - 100].map(|step| (s + step) % N).into()),
        ("hub", |s, _| vec![0, (s + 1) % N]),
        ("bottleneck", |s, rng| {
            let half = |s: usize| s / (N / 2) * (N / 2);
            let inside = (0..4).map(|_| half(s) + rng.random_range(0..N / 2));
            inside.chain((s == 0).then_some(N - 1)).collect()
        }),
    ];
    for (seed, (name, rule)) in graphs.into_iter().enumerate() {
        for (gamma, spread) in
            [(0.5, 12.0), (0.999, 0.0), (0.999, 12.0), (0.999999, 6.0), (1.0, 0.0), (1.0, 12.0)]
        {
            let (rng, mut sketch) = (&mut rng(seed as u64), Sketch::new(gamma));
            for state in 0..N {
                for (action, next) in rule(state, rng).into_iter().enumerate() {
                    (0..2).for_each(|twin| sketch.add(state, 2 * action + twin, next, 1.0, false));
                }
            }
            let mut twins = |rule: &dyn Fn(f64) -> [f64; 2]| -> Vec<f64> {
                noise(rng, sketch.rows.len() / 2).into_iter().flat_map(rule).collect()
            };
            let (weights, exact, rough) = (
                twins(&|x| [(spread * x).exp(); 2]),
                twins(&|x| [x, -x]),
                twins(&|x| [1.0 + x; 2]),
            );
            sketch.weights = Some(weights);
            // A random reward's own potential holds every soft mode.
            let potential = canonicalize(&log_of(&sketch, &rough)).potential().to_vec();
            let shaping =
                sketch.reward(|row| gamma.mul_add(potential[row.next], -potential[row.state]));
            let form = canonicalize(&log_of(&sketch, &mixed(&exact, 1.0, &shaping)));
            let error = sketch.norm(&mixed(form.reward(), -1.0, &exact));
            assert!(error <= form.error_estimate(), "{name} at {gamma}, {spread}: {error:e}");
            assert!(error <= 1e-9 * sketch.norm(&exact), "{name} at {gamma}, {spread}: {error:e}");
        }
    }
}

#[test]
fn a_potential_too_large_for_doubles_is_reported_and_never_missed() {
    // Nothing peels off a ladder, and its potential grows as 2^length.
    let (rng, mut sketch) = (&mut rng(1), Sketch::new(0.5));
    (2..4).for_each(|action| sketch.add(0, action, 0, 1.0, false));
    let ladder = |sketch: &mut Sketch, length: usize| {
        for state in 0..2 * length {
            (0..2).for_each(|action| {
                sketch.add(state, action, state / 2 * 2 + 2 + action, 1.0, false)
            });
        }
    };
    for length in [10, 20, 26, 30, 40, 80, 400] {
        let mut sketch = sketch.clone();
        ladder(&mut sketch, length);
        let reward = noise(rng, sketch.rows.len());
        let outcome = log_of(&sketch, &reward).canonicalize(&Default::default(), &Silent).unwrap();
        // The ladder takes up any potential of state 0, so the mean of its two loops is shaping.
        match outcome.converged() {
            Ok(form) => assert_close(&form.reward()[..1], &[(reward[0] - reward[1]) / 2.0], 1e-8),
            Err(_) => assert!(length > 20),
        }
    }
}

fn sparse(model: &Model) -> CanonicalForm {
    model.canonicalize_sparse(&Default::default(), &Silent).unwrap().converged().unwrap()
}

#[test]
fn the_sparse_form_has_the_least_l1_norm() {
    for seed in 0..300 {
        let rng = &mut rng(seed);
        let mut sketch = Sketch::random(rng, 3, 2, [0.0, 0.5, 0.9][seed as usize % 3]);
        sketch.weights =
            Some(noise(rng, sketch.rows.len()).iter().map(|x| (3.0 * x).exp()).collect());
        let (reward, rows) = (noise(rng, sketch.rows.len()), sketch.rows.len());
        let l1 = |reward: &[f64]| {
            sketch.inner(&reward.iter().map(|r| r.abs()).collect::<Vec<_>>(), &vec![1.0; rows])
        };
        // Some optimum is 0 on as many rows as there are free states.
        let gradients =
            [0, 1, 2].map(|state| sketch.gradient(&dense::identity(sketch.states)[state]));
        let least = (0..rows.pow(3))
            .map(|code| {
                let chosen = [code % rows, code / rows % rows, code / rows / rows];
                let system =
                    chosen.map(|row| gradients.iter().map(|gradient| gradient[row]).collect());
                let mut potential =
                    dense::solve(system.into(), chosen.map(|row| -reward[row]).into());
                potential.resize(sketch.states, 0.0);
                l1(&sketch.shaped(&reward, 1.0, &potential))
            })
            .fold(f64::INFINITY, f64::min);
        let form = sparse(&sketch.model(&reward));
        assert_close(&[form.norms().canonical, l1(form.reward())], &[least; 2], 1e-7 * l1(&reward));
        assert!(form.norms().canonical - least <= form.error_estimate() + 1e-12, "{seed}");
        assert_close(&sketch.shaped(form.reward(), 1.0, form.potential()), &reward, 1e-11);
    }
}

#[test]
fn the_sparse_form_finds_the_goal_under_heavy_shaping() {
    for gamma in [0.9, 1.0] {
        let (rng, sketch) = (&mut rng(2), Sketch::grid(20, 0.2, gamma));
        let goal = sketch.reward(|row| f64::from(row.next == 210 && row.action == 1));
        let potential: Vec<f64> = noise(rng, sketch.states).iter().map(|x| 1e3 * x).collect();
        let form = sparse(&sketch.model(&sketch.shaped(&goal, 1.0, &potential)));
        assert_close(form.reward(), &goal, 1e-9);
        let nonzero = |reward: &[f64]| reward.iter().filter(|&&r| r != 0.0).count();
        assert_eq!(nonzero(form.reward()), nonzero(&goal));
        assert_eq!(nonzero(sparse(&sketch.model(&sketch.gradient(&potential))).reward()), 0);
    }
}

#[test]
fn the_sparse_form_settles_ties_among_optima() {
    // Any potential of the dead end between its two rewards does as well as another.
    let text = "state,action,next_state,reward 0,0,0,0 0,2,1,1 0,2,1,0 0,1,1,-1 0,2,0,1";
    for gamma in [0.5, 0.99] {
        assert_close(&[sparse(&model_of(text, gamma)).norms().canonical], &[2.5], 1e-7);
    }
}
