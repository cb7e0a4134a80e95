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
fn divergence_is_the_negative_adjoint_of_the_gradient() {
    for seed in 0..200 {
        let rng = &mut rng(seed);
        let sketch = scattered(rng, [0.7, 1.0][seed as usize % 2]);
        let (reward, potential) = (noise(rng, sketch.rows.len()), noise(rng, sketch.states));
        let model = sketch.model(&reward);
        let gradient = model.gradient(&potential).unwrap();
        let products = [sketch.inner(&reward, &gradient), sketch.inner(&gradient, &gradient)];
        let adjoint = [model.divergence(&reward).unwrap(), model.laplacian(&potential).unwrap()];
        assert_close(&products, &adjoint.map(|field| -dense::dot(&field, &potential)), 1e-12);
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
