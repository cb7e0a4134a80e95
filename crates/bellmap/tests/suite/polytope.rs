//! The numbered results of *The Value Function Polytope*, in any dimension.

use bellmap::{EvaluateOptions, Policy, Silent};
use rand::RngExt;

use crate::case::{Case, Chances, inside};
use crate::dense;
use crate::sketch::*;

fn blend(a: &Chances, b: &Chances, share: f64) -> Chances {
    a.iter().zip(b).map(|(a, b)| mixed(a, share, &mixed(b, -1.0, a))).collect()
}

fn for_models(test: impl Fn(&Case, &mut Rng)) {
    for seed in 0..300 {
        let rng = &mut rng(seed);
        let sketch = Sketch::random(
            rng,
            3 + seed as usize % 4,
            3,
            [0.0, 0.5, 0.9, 0.9, 0.99][seed as usize % 5],
        );
        let reward = noise(rng, sketch.rows.len());
        test(&Case::new(sketch, reward), rng);
    }
}

#[test]
fn a_point_is_inside_exactly_when_a_policy_has_its_values() {
    for_models(|case, rng| {
        let (polytope, values) = (case.whole(), case.values(&case.draw(rng)));
        assert_close(&case.values_of(&polytope.policy_for(&values, None).unwrap()), &values, 1e-10);
        for step in [1e-3, 0.03, 1.0] {
            let moved = mixed(
                &values,
                step,
                &case
                    .sketch
                    .choices()
                    .iter()
                    .map(|&count| f64::from(count > 1) * rng.random_range(-1.0..1.0))
                    .collect::<Vec<_>>(),
            );
            let q = case.sketch.action_values(&case.reward, &moved);
            let barred = |&s: &usize| {
                !q[s].is_empty()
                    && (q[s].iter().all(|&q| q > moved[s] + 1e-12)
                        || q[s].iter().all(|&q| q < moved[s] - 1e-12))
            };
            let barring = (0..moved.len()).find(barred);
            assert_eq!(
                polytope.contains(&moved, moved.len(), Some(1e-12), &Silent).unwrap(),
                [barring.is_none()]
            );
            match (barring, polytope.policy_for(&moved, Some(1e-12))) {
                (None, policy) => assert_close(&case.values_of(&policy.unwrap()), &moved, 1e-9),
                (Some(state), result) => {
                    assert_rejected(result, &[&format!("state {state} is worth at")])
                }
            }
        }
    });
}

#[test]
fn lemma_1_the_polytope_is_compact_and_connected() {
    for_models(|case, rng| {
        let (polytope, ends) = (case.whole(), [0, 1].map(|_| case.policy(&case.draw(rng))));
        let (best, negated) =
            (polytope.best(&Silent).unwrap(), mixed(&case.reward, -2.0, &case.reward));
        assert_close(&best, &case.sketch.optimal_values(&case.reward), 1e-10);
        let worst = mixed(&vec![0.0; best.len()], -1.0, &case.sketch.optimal_values(&negated));
        let ones = vec![1.0; best.len()];
        assert!(inside(&polytope, &best) && !inside(&polytope, &mixed(&best, 1e-5, &ones)));
        assert!(inside(&polytope, &worst) && !inside(&polytope, &mixed(&worst, -1e-5, &ones)));
        let curve = polytope.curve(ends.each_ref(), 20, &Silent).unwrap();
        assert!(curve.iter().all(|values| inside(&polytope, values)));
        assert_close(
            &[&curve[0][..], &curve[19]].concat(),
            &ends.map(|end| case.values_of(&end)).concat(),
            1e-9,
        );
    });
}

#[test]
fn lemma_2_policies_that_agree_in_a_state_have_the_same_backup_there() {
    for_models(|case, rng| {
        let base = case.draw(rng);
        let other = case.model.evaluate(
            &case.policy(&case.vary(&base, &[0], rng)),
            &Default::default(),
            &Silent,
        );
        let values = other.unwrap().converged().unwrap().values().to_vec();
        let q = case.sketch.action_values(&case.reward, &values);
        let backups: Vec<f64> =
            q.iter().zip(&base).map(|(q, chances)| dense::dot(q, chances)).collect();
        assert_close(&backups[1..], &values[1..], 1e-5);
    });
}

#[test]
fn lemma_3_policies_that_agree_have_the_values_of_the_polytope_on_one_hyperplane() {
    for_models(|case, rng| {
        let (base, free) = (case.draw(rng), [2, 0]);
        let (part, origin) = (case.part(&base, &free), case.values(&base));
        for values in part.sample(3, 0, &Silent).unwrap() {
            assert!(
                case.spans(&base, &free, &mixed(&values, -1.0, &origin))
                    && inside(&case.whole(), &values)
            );
        }
        let on_plane = free.iter().fold(origin, |point, &state| {
            mixed(&point, rng.random_range(-0.1..0.1), &case.column(&base, state))
        });
        assert_eq!(inside(&part, &on_plane), inside(&case.whole(), &on_plane));
    });
}

#[test]
fn lemma_4_mixing_in_one_state_moves_monotonically_by_rho() {
    for_models(|case, rng| {
        let base = case.draw(rng);
        let segment = case.whole().segment(&case.policy(&base), "1", &Silent).unwrap();
        let [worse, better] = segment.actions.map(|action| {
            let mut end = base.clone();
            end[1] = dense::identity(base[1].len()).swap_remove(action);
            end
        });
        let shares = [0.0, 0.1, 0.5, 0.9, 1.0];
        for mu in shares {
            let expected = mixed(
                &segment.ends[0],
                segment.rho(mu),
                &mixed(&segment.ends[1], -1.0, &segment.ends[0]),
            );
            assert_close(&case.values(&blend(&worse, &better, mu)), &expected, 1e-9);
        }
        assert!(shares.map(|mu| segment.rho(mu)).is_sorted_by(|a, b| a < b));
    });
}

#[test]
fn lemma_5_values_are_smooth_in_the_policy() {
    for_models(|case, rng| {
        let [a, b] = [0, 1].map(|_| case.draw(rng));
        let curve = case
            .whole()
            .curve([&case.policy(&a), &case.policy(&blend(&a, &b, 2e-5))], 3, &Silent)
            .unwrap();
        // Equation 3 gives the derivative.
        let middle = blend(&a, &b, 1e-5);
        let q = case.sketch.action_values(&case.reward, &case.values(&middle));
        let gain = case
            .sketch
            .reward(|row| dense::dot(&q[row.state], &mixed(&b[row.state], -1.0, &a[row.state])));
        let slope = case.sketch.values(&gain, |state, action| middle[state][action]);
        assert_close(&mixed(&curve[0], 2e-5, &slope), &curve[2], 1e-7);
    });
}

#[test]
fn lemma_6_policies_that_agree_span_the_same_hyperplane() {
    for_models(|case, rng| {
        let base = case.draw(rng);
        let other = case.vary(&base, &[0, 2], rng);
        let ends = case.whole().segment(&case.policy(&other), "2", &Silent).unwrap().ends;
        assert!(case.spans(&base, &[0, 2], &mixed(&ends[1], -1.0, &ends[0])));
    });
}

#[test]
fn theorem_1_policies_that_differ_in_one_state_fill_a_segment_between_deterministic_ends() {
    for_models(|case, rng| {
        let base = case.draw(rng);
        let [low, high] = case.whole().segment(&case.policy(&base), "0", &Silent).unwrap().ends;
        let (span, values) = (mixed(&high, -1.0, &low), case.values(&case.vary(&base, &[0], rng)));
        let share = if span[0] > 1e-9 { (values[0] - low[0]) / span[0] } else { 0.0 };
        assert!(span.iter().all(|&x| x >= -1e-12) && (-1e-9..=1.0 + 1e-9).contains(&share));
        assert_close(&mixed(&low, share, &span), &values, 1e-8);
        let line = case.part(&base, &[0]);
        assert!(inside(&line, &mixed(&low, 0.3, &span)) && !inside(&line, &[high[0] + 1e-4]));
    });
}

#[test]
fn example_1_rho_is_not_the_identity() {
    let model =
        model_of("state,action,next_state,probability,reward s1,a1,s1,1,0 s1,a2,s2,1,1", 0.9);
    let ends = [0, 1].map(|action| Policy::from_actions(&model, &[Some(action), None]).unwrap());
    let polytope = model.polytope(&Default::default(), &Silent).unwrap();
    let segment = polytope.segment(&ends[0], "s1", &Silent).unwrap();
    for (tenths, values) in polytope.curve(ends.each_ref(), 11, &Silent).unwrap().iter().enumerate()
    {
        let mu = tenths as f64 / 10.0;
        let expected = mu / (1.0 - 0.9 * (1.0 - mu));
        assert_close(&[values[0], values[1], segment.rho(mu)], &[expected, 0.0, expected], 1e-12);
    }
}

#[test]
fn corollary_1_a_value_is_a_convex_combination_of_few_deterministic_ones() {
    for_models(|case, rng| {
        let (base, n) = (case.draw(rng), case.sketch.states);
        for (polytope, free) in
            [(case.whole(), (0..n).collect()), (case.part(&base, &[1, 2]), vec![1, 2])]
        {
            let values = case.values(&case.vary(&base, &free, rng));
            let parts = polytope.decompose(&values, None, &Silent).unwrap();
            assert!(
                parts.weights.len() <= free.len() + 1
                    && parts.weights.iter().all(|&weight| weight > 0.0)
            );
            let mut sum = vec![0.0; n];
            for ((weight, policy), own) in
                parts.weights.iter().zip(&parts.policies).zip(&parts.values)
            {
                assert!(free.iter().all(|&state| policy.choices(state).count() <= 1));
                assert_close(own, &case.values_of(policy), 1e-9);
                sum = mixed(&sum, *weight, own);
            }
            assert_close(
                &[sum, vec![parts.weights.iter().sum()]].concat(),
                &[values, vec![1.0]].concat(),
                1e-9,
            );
        }
    });
}

#[test]
fn corollary_1_needs_no_enumeration() {
    let (rng, sketch) = (&mut rng(0), Sketch::grid(13, 0.2, 0.95));
    let reward = noise(rng, sketch.rows.len());
    let case = Case::new(sketch, reward);
    let values = case.values(&case.draw(rng));
    let parts = case.whole().decompose(&values, None, &Silent).unwrap();
    let sum = parts
        .weights
        .iter()
        .zip(&parts.values)
        .fold(vec![0.0; 169], |sum, (weight, own)| mixed(&sum, *weight, own));
    assert!(parts.weights.len() <= 170);
    assert_close(&sum, &values, 1e-9);
}

#[test]
fn corollary_2_at_most_one_segment_a_state_joins_any_two_values() {
    for_models(|case, rng| {
        let ends = [0, 1].map(|_| case.values(&case.draw(rng)));
        let path = case.whole().staircase([&ends[0], &ends[1]], None, &Silent).unwrap();
        assert!(
            path.states.is_sorted_by(|a, b| a < b) && path.values.len() == path.states.len() + 1
        );
        assert_close(
            &[&path.values[0][..], &path.values[path.states.len()]].concat(),
            &ends.concat(),
            1e-9,
        );
        for (at, two) in path.values.windows(2).enumerate() {
            let middle = &case
                .whole()
                .curve([&path.policies[at], &path.policies[at + 1]], 3, &Silent)
                .unwrap()[1];
            let (span, part) = (mixed(&two[1], -1.0, &two[0]), mixed(middle, -1.0, &two[0]));
            assert_close(
                &mixed(&part, -dense::dot(&part, &span) / dense::dot(&span, &span), &span),
                &vec![0.0; part.len()],
                1e-7,
            );
        }
    });
}

#[test]
fn theorem_2_a_value_on_no_semi_deterministic_face_has_a_neighbourhood_inside() {
    let count = std::cell::Cell::new(0);
    for_models(|case, rng| {
        let base = case.draw(rng);
        let (part, values) = (case.part(&base, &[0, 1]), case.values(&base));
        if part.faces_at(&values[..2], Some(1e-5)).unwrap().is_empty() {
            assert!((0..8).all(|_| inside(&part, &mixed(&values[..2], 5e-6, &noise(rng, 2)))));
            count.set(count.get() + 1);
        }
    });
    assert!(count.get() > 100);
}

#[test]
fn corollary_3_the_boundary_is_made_of_semi_deterministic_policies() {
    for_models(|case, rng| {
        let base = case.draw(rng);
        let (part, start, ray) = (case.part(&base, &[0, 1, 2]), case.values(&base), noise(rng, 3));
        let (mut near, mut far) = (0.0, 1e4);
        for _ in 0..60 {
            let middle = 0.5 * (near + far);
            *(if inside(&part, &mixed(&start[..3], middle, &ray)) {
                &mut near
            } else {
                &mut far
            }) = middle;
        }
        let edge = mixed(&start[..3], near, &ray);
        let faces = part.faces_at(&edge, None).unwrap();
        assert!(!faces.is_empty());
        for (state, action) in faces {
            let (width, mut flat) =
                (case.model.actions().len(), part.policy_for(&edge, None).unwrap().probabilities());
            flat[state * width..][..width].copy_from_slice(&dense::identity(width)[action]);
            assert_close(
                &case.values_of(&Policy::from_probabilities(&case.model, &flat).unwrap())[..3],
                &edge,
                1e-3,
            );
        }
    });
}

#[test]
fn a_batch_agrees_with_dense_algebra_and_names_a_bad_policy() {
    for (seed, states) in [1, 2, 3, 9, 40, 140].into_iter().enumerate() {
        let rng = &mut rng(seed as u64);
        let sketch = Sketch::random(rng, states, 3, 0.99);
        let reward = noise(rng, sketch.rows.len());
        let case = Case::new(sketch, reward);
        let policies: Vec<Chances> =
            (0..if states < 50 { 45 } else { 3 }).map(|_| case.draw(rng)).collect();
        let mut flat: Vec<f64> = policies.iter().flat_map(|policy| case.flat(policy)).collect();
        for minimize in [false, true] {
            let options = EvaluateOptions { minimize, tol: Some(1e-10), ..Default::default() };
            let values =
                case.model.evaluate_batch(&flat, &options, &Silent).unwrap().converged().unwrap();
            assert_close(
                &values,
                &policies.iter().flat_map(|policy| case.values(policy)).collect::<Vec<_>>(),
                2e-10,
            );
        }
        let (first, own) = (2 * flat.len() / policies.len(), flat[2 * flat.len() / policies.len()]);
        for bad in [own + 0.01, -1.0, f64::NAN, f64::INFINITY] {
            flat[first] = bad;
            assert_rejected(
                case.model.evaluate_batch(&flat, &Default::default(), &Silent),
                &["policy 2", "state 0"],
            );
        }
    }
    let model = model_of("state,action,next_state,reward a,x,a,1 a,y,a,-inf b,x,a,0", 0.5);
    let evaluate = |policy: [f64; 4]| {
        model
            .evaluate_batch(&policy, &Default::default(), &Silent)
            .and_then(|values| values.converged())
    };
    assert_eq!(evaluate([1.0, 0.0, 1.0, 0.0]).unwrap(), [2.0, 1.0]);
    assert_rejected(evaluate([0.5, 0.5, 1.0, 0.0]), &["forbids"]);
    assert_rejected(evaluate([1.0, 0.0, 1.0, 0.5]), &["state b", "no such action"]);
}
