//! The numbered results of *Calculus on MDPs* on gradient, divergence and the canonical form.

use bellmap::Model;
use rand::RngExt;

use crate::canonical::canonicalize;
use crate::dense;
use crate::sketch::*;

/// A weighted transition graph (Definition 10), with any reward and potential.
struct Case {
    sketch: Sketch,
    model: Model,
    nu: Vec<f64>,
    reward: Vec<f64>,
    potential: Vec<f64>,
}

/// With `loops`, each state can stay where it is, and the discount is below 1.
fn for_weighted(loops: bool, test: impl Fn(&Case, &mut Rng)) {
    for seed in 0..200 {
        let rng = &mut rng(seed);
        let mut sketch = Sketch::random(
            rng,
            5,
            2,
            [0.3, 0.9, 0.99, 1.0][seed as usize % (4 - usize::from(loops))],
        );
        for (state, &action) in sketch.choices().iter().enumerate().filter(|_| loops) {
            sketch.add(state, action, state, 1.0, false);
        }
        let mut positive =
            |len| noise(rng, len).iter().map(|x| (2.0 * x).exp()).collect::<Vec<_>>();
        sketch.weights = Some(positive(sketch.rows.len()));
        let nu = positive(sketch.states);
        let (reward, potential) = (noise(rng, sketch.rows.len()), noise(rng, sketch.states));
        let model = sketch.model(&reward).with_state_weights(nu.clone()).unwrap();
        test(&Case { sketch, model, nu, reward, potential }, rng);
    }
}

impl Case {
    fn canonical(&self, reward: &[f64]) -> Vec<f64> {
        canonicalize(&self.model.with_reward("reward", reward.into()).unwrap()).reward().into()
    }

    fn gradient(&self) -> Vec<f64> {
        self.model.gradient(&self.potential).unwrap()
    }

    fn potential_norm(&self) -> f64 {
        self.model.potential_product(&self.potential, &self.potential).unwrap().sqrt()
    }

    /// The weight of the rows that pass `counts` for each state, over the state's own.
    fn shares(&self, counts: impl Fn(&Row, usize) -> bool) -> Vec<f64> {
        let weight = |state| {
            dense::dot(
                &self.sketch.row_weights(),
                &self.sketch.reward(|row| f64::from(counts(row, state))),
            )
        };
        (0..self.sketch.states).map(|state| weight(state) / self.nu[state]).collect()
    }

    fn laplacian(&self) -> Vec<Vec<f64>> {
        let matrix = self.model.laplacian_matrix().unwrap();
        let mut dense = vec![vec![0.0; self.sketch.states]; self.sketch.states];
        for (row, ends) in matrix.offsets.windows(2).enumerate() {
            (ends[0]..ends[1])
                .for_each(|at| dense[row][matrix.columns[at] as usize] = matrix.values[at]);
        }
        dense
    }
}

#[test]
fn proposition_2_i_a_gradient_telescopes() {
    for_weighted(true, |case, rng| {
        let Case { sketch, potential, .. } = case;
        let model = case.model.with_reward("reward", case.gradient()).unwrap();
        let (mut state, mut labels) = (0, vec!["0".to_string()]);
        for _ in 0..6 {
            let out: Vec<_> =
                sketch.rows.iter().filter(|row| row.state == state && !row.terminal).collect();
            let row = out[rng.random_range(0..out.len())];
            labels.extend([row.action, row.next].map(|label| label.to_string()));
            state = row.next;
        }
        let (path, stay) = (
            labels.iter().map(String::as_str).collect::<Vec<_>>(),
            (sketch.choices()[state] - 1).to_string(),
        );
        let integrals = [&[][..], &[path[12], &stay, path[12]]]
            .map(|cycle| model.line_integral(None, &path, cycle).unwrap().integral);
        assert_close(
            &integrals,
            &[sketch.gamma.powi(6) * potential[state] - potential[0], -potential[0]],
            1e-12,
        );
    });
}

#[test]
fn proposition_5_the_divergence_is_outflow_less_discounted_inflow() {
    for_weighted(true, |Case { sketch, model, nu, reward, .. }, _| {
        let mut expected = vec![0.0; sketch.states];
        for ((row, weight), r) in sketch.rows.iter().zip(sketch.row_weights()).zip(reward) {
            expected[row.state] += weight * r / nu[row.state];
            expected[row.next] -=
                f64::from(!row.terminal) * sketch.gamma * weight * r / nu[row.next];
        }
        assert_close(&model.divergence(reward).unwrap(), &expected, 1e-12);
    });
}

#[test]
fn lemma_6_the_laplacian_is_bijective_when_each_state_is_on_a_loop() {
    for_weighted(true, |case, _| {
        let image = case.model.laplacian(&case.potential).unwrap();
        assert_close(&dense::solve(case.laplacian(), image), &case.potential, 1e-8);
    });
}

#[test]
fn theorem_7_rewards_split_into_orthogonal_gradient_and_divergence_free_parts() {
    for_weighted(false, |case, _| {
        let (model, form) = (&case.model, canonicalize(&case.model));
        assert_close(&mixed(form.reward(), 1.0, &form.shaping()), &case.reward, 1e-12);
        assert_close(
            &[model.reward_product(form.reward(), &case.gradient()).unwrap()],
            &[0.0],
            1e-9,
        );
        let norms = form.norms();
        let expected =
            [&case.reward[..], form.reward(), &form.shaping()].map(|part| case.sketch.norm(part));
        assert_close(&[norms.given, norms.canonical, norms.shaping], &expected, 1e-12);
        assert_close(&[norms.canonical.hypot(norms.shaping)], &[norms.given], 1e-9);
    });
}

#[test]
fn corollary_8_the_potential_is_the_inverse_laplacian_of_the_divergence() {
    for_weighted(true, |case, _| {
        let form = canonicalize(&case.model);
        assert_close(
            form.potential(),
            &dense::solve(case.laplacian(), case.model.divergence(&case.reward).unwrap()),
            1e-7,
        );
        assert_close(
            &case.model.divergence(form.reward()).unwrap(),
            &vec![0.0; case.sketch.states],
            1e-9,
        );
    });
}

#[test]
fn corollary_9_each_class_has_one_divergence_free_reward() {
    for_weighted(false, |case, _| {
        let canonical = case.canonical(&case.reward);
        assert_close(
            &case.canonical(&mixed(&case.reward, 100.0, &case.gradient())),
            &canonical,
            1e-9,
        );
        assert_close(&case.canonical(&canonical), &canonical, 1e-9);
    });
}

#[test]
fn lemma_12_the_gradient_is_bounded_above() {
    for_weighted(false, |case, _| {
        let shares = [
            case.shares(|row, state| row.state == state),
            case.shares(|row, state| row.next == state),
        ];
        let regularity = shares.concat().into_iter().fold(0.0, f64::max);
        assert!(
            case.sketch.norm(&case.gradient())
                <= (1.0 + case.sketch.gamma) * regularity.sqrt() * case.potential_norm()
        );
    });
}

#[test]
fn corollary_13_the_divergence_is_the_negative_adjoint_of_the_gradient() {
    for_weighted(false, |case, _| {
        let (model, gradient) = (&case.model, case.gradient());
        let fields =
            [model.divergence(&case.reward).unwrap(), model.laplacian(&case.potential).unwrap()];
        let products = [&case.reward, &gradient]
            .map(|reward| model.reward_product(reward, &gradient).unwrap());
        assert_close(
            &products,
            &fields.clone().map(|field| -model.potential_product(&field, &case.potential).unwrap()),
            1e-11,
        );
        let by_matrix: Vec<f64> =
            case.laplacian().iter().map(|row| dense::dot(row, &case.potential)).collect();
        assert_close(&by_matrix, &fields[1], 1e-11);
    });
}

#[test]
fn proposition_14_the_divergence_is_the_density_of_the_net_flow_out_of_any_set() {
    for_weighted(true, |Case { sketch, model, reward, potential, .. }, _| {
        let set: Vec<f64> = potential.iter().map(|&x| f64::from(x > 0.0)).collect();
        let (out, into) = (
            sketch.reward(|row| set[row.state]),
            sketch.reward(|row| f64::from(!row.terminal) * set[row.next]),
        );
        let flow = sketch.inner(reward, &out) - sketch.gamma * sketch.inner(reward, &into);
        assert_close(
            &[model.potential_product(&model.divergence(reward).unwrap(), &set).unwrap()],
            &[flow],
            1e-11,
        );
    });
}

#[test]
fn lemma_15_with_loops_the_gradient_is_bounded_below() {
    for_weighted(true, |case, _| {
        let loops =
            case.shares(|row, state| (row.state, row.next, row.terminal) == (state, state, false));
        let alpha = loops.into_iter().fold(f64::INFINITY, f64::min);
        assert!(
            case.sketch.norm(&case.gradient())
                >= alpha.sqrt() * (1.0 - case.sketch.gamma.sqrt()) * case.potential_norm()
        );
    });
}

#[test]
fn proposition_17_the_canonical_form_has_the_least_norm() {
    for_weighted(true, |case, _| {
        let canonical = case.canonical(&case.reward);
        for step in [-1.0, -1e-3, 1e-3, 1.0] {
            assert!(
                case.sketch.norm(&mixed(&canonical, step, &case.gradient()))
                    > case.sketch.norm(&canonical)
            );
        }
    });
}

#[test]
fn corollary_18_canonicalizing_never_increases_a_distance() {
    for_weighted(false, |case, rng| {
        let other = noise(rng, case.reward.len());
        let after = mixed(&case.canonical(&case.reward), -1.0, &case.canonical(&other));
        assert!(
            case.sketch.norm(&after)
                <= case.sketch.norm(&mixed(&case.reward, -1.0, &other)) + 1e-12
        );
    });
}
