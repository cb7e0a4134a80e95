//! The learners against their definitions, and what Section 5 observes of them.

use bellmap::{Arrays, LearnOptions, Method, Model, Polytope, Run, Silent};

use crate::case::{Case, Chances, inside};
use crate::dense;
use crate::region::dense_case;
use crate::sketch::*;

const STARTS: [[f64; 2]; 3] = [[5.0, -5.0], [-1.0, -5.0], [-1.0, 0.0]];

/// A model of Appendix A: by state and action, the reward and the chance of going to state 0.
fn appendix(gamma: f64, reward: &[f64], chances: &[f64]) -> Polytope {
    let actions = reward.len() / 2;
    let outcomes = |s: usize, a: usize| {
        [(0, chances[s * actions + a]), (1, 1.0 - chances[s * actions + a])].into_iter()
    };
    let model = Model::from_arrays(
        Arrays { states: 2, actions, reward, normalize: false },
        gamma,
        outcomes,
    );
    model.unwrap().polytope(&Default::default(), &Silent).unwrap()
}

fn section_5() -> Polytope {
    appendix(0.9, &[-0.45, -0.1, 0.5, 0.5], &[0.7, 0.99, 0.2, 0.99])
}

fn learn(polytope: &Polytope, method: Method, logits: &[f64], steps: usize, seed: u64) -> Run {
    polytope
        .learn(
            method,
            &LearnOptions { logits: Some(logits), steps: Some(steps), seed, step_size: None },
            &Silent,
        )
        .unwrap()
}

fn apart(a: &[f64], b: &[f64]) -> f64 {
    mixed(a, -1.0, b).iter().fold(0.0, |most, x| x.abs().max(most))
}

fn shortfall(run: &Run) -> f64 {
    apart(run.last(), &run.polytope.best(&Silent).unwrap())
}

#[test]
fn vertices_and_deterministic_policies_need_not_coincide() {
    let unmatched = |these: &[Vec<f64>], those: &[Vec<f64>]| {
        these.iter().any(|a| those.iter().all(|b| apart(a, b) > 1e-6))
    };
    let lists = |polytope: Polytope| {
        let vertices: Vec<_> = polytope
            .region(&Silent)
            .unwrap()
            .pieces
            .into_iter()
            .flat_map(|piece| piece.vertices)
            .collect();
        (vertices, polytope.deterministic_values(&Silent).unwrap())
    };
    let (vertices, deterministic) = lists(section_5());
    assert!(unmatched(&vertices, &deterministic));
    let (vertices, deterministic) =
        lists(appendix(0.8, &[-0.1, -1.0, 0.1, 0.4, 1.5, 0.1], &[0.9, 0.2, 0.7, 0.05, 0.25, 0.3]));
    assert!(unmatched(&deterministic, &vertices));
}

#[test]
fn value_iteration_leaves_the_polytope_and_moves_along_the_diagonal() {
    for start in STARTS {
        let run = learn(&section_5(), Method::ValueIteration, &start, 200, 0);
        assert!(
            run.path.iter().any(|values| !inside(&run.polytope, values)) && shortfall(&run) < 1e-8
        );
        let step = mixed(&run.path[31], -1.0, &run.path[30]);
        assert_close(&[step[0] / step[1]], &[1.0], 1e-4);
    }
}

#[test]
fn policy_iteration_visits_deterministic_policies() {
    let (polytope, deterministic) =
        (section_5(), section_5().deterministic_values(&Silent).unwrap());
    for start in STARTS {
        let run = polytope
            .learn(
                Method::PolicyIteration,
                &LearnOptions { logits: Some(&start), ..Default::default() },
                &Silent,
            )
            .unwrap();
        assert!(
            run.path[1..]
                .iter()
                .all(|values| deterministic.iter().any(|own| apart(own, values) < 1e-12))
        );
        assert!(run.path.len() == 3 && shortfall(&run) < 1e-12);
    }
}

#[test]
fn the_plain_gradient_stalls_near_a_vertex_where_the_natural_one_does_not() {
    let [plain, natural] = [Method::PolicyGradient, Method::NaturalGradient]
        .map(|method| learn(&section_5(), method, &STARTS[0], 50, 0));
    assert!(apart(plain.last(), &plain.path[0]) < 0.02 && shortfall(&natural) < 1e-4);
    assert!(shortfall(&learn(&section_5(), Method::PolicyGradient, &STARTS[0], 5000, 0)) < 0.01);
}

#[test]
fn entropy_stops_short_of_the_optimum() {
    for start in STARTS {
        let run = learn(&section_5(), Method::EntropyGradient, &start, 3000, 0);
        assert!(
            apart(run.last(), &run.path[2999]) < 1e-6 && (0.05..0.3).contains(&shortfall(&run))
        );
    }
}

#[test]
fn the_cross_entropy_method_collapses_without_noise_and_arrives_with_it() {
    let arrivals = |method| {
        let runs =
            (0..12).map(|seed| learn(&section_5(), method, &STARTS[seed % 3], 80, seed as u64));
        runs.filter(|run| shortfall(run) < 0.01).count()
    };
    assert!(arrivals(Method::CrossEntropy) == 0 && arrivals(Method::NoisyCrossEntropy) >= 11);
    let run = |seed| learn(&section_5(), Method::CrossEntropy, &STARTS[2], 60, seed).path;
    assert!(apart(&run(1)[60], &run(1)[59]) < 1e-6);
    assert!(run(1) == run(1) && run(1) != run(2));
}

fn softmax(case: &Case, mut logits: &[f64]) -> Chances {
    let own = |&count: &usize| {
        let free;
        (free, logits) = logits.split_at(count.max(1) - 1);
        let masses: Vec<f64> =
            free.iter().map(|logit| logit.exp()).chain([1.0]).take(count).collect();
        masses.iter().map(|mass| mass / masses.iter().sum::<f64>()).collect()
    };
    case.sketch.choices().iter().map(own).collect()
}

#[test]
fn the_gradients_are_those_of_finite_differences_on_any_model() {
    for seed in 0..60 {
        let rng = &mut rng(seed);
        let sketch = Sketch::random(rng, 2 + seed as usize % 4, 4, 0.8);
        let reward = noise(rng, sketch.rows.len());
        let case = Case::new(sketch, reward);
        let logits = noise(rng, case.whole().logit_count());
        let slope = |entropy: f64| {
            let objective = |logits: &[f64]| {
                let chances = softmax(&case, logits);
                let mean = case.values(&chances).iter().sum::<f64>() / chances.len() as f64;
                mean - entropy * chances.concat().iter().map(|p| p * p.ln()).sum::<f64>()
            };
            let along = |unit: &Vec<f64>| {
                (objective(&mixed(&logits, 1e-5, unit)) - objective(&mixed(&logits, -1e-5, unit)))
                    / 2e-5
            };
            dense::identity(logits.len()).iter().map(along).collect::<Vec<_>>()
        };
        let (mut natural, plain) = (Vec::new(), slope(0.0));
        for own in softmax(&case, &logits).iter().filter(|own| own.len() > 1) {
            let free = 0..own.len() - 1;
            let fisher = free.clone().map(|i| {
                free.clone()
                    .map(|j| f64::from(i == j) * (own[i] + 1e-4) - own[i] * own[j])
                    .collect()
            });
            natural.extend(dense::solve(
                fisher.collect(),
                plain[natural.len()..][..free.len()].into(),
            ));
        }
        for (method, ascent) in [
            (Method::PolicyGradient, &plain),
            (Method::EntropyGradient, &slope(0.5)),
            (Method::NaturalGradient, &natural),
        ] {
            let options =
                LearnOptions { logits: Some(&logits), steps: Some(1), step_size: Some(0.3), seed };
            let run = case.whole().learn(method, &options, &Silent).unwrap();
            assert_close(
                run.last(),
                &case.values(&softmax(&case, &mixed(&logits, 0.3, ascent))),
                1e-7,
            );
        }
    }
}

#[test]
fn each_learner_gains_on_larger_models_and_its_policies_have_its_values() {
    let rng = &mut rng(0);
    for (case, steps) in
        [(dense_case(rng, 6, 4, 0.9, false), 20), (dense_case(rng, 130, 2, 0.5, false), 1)]
    {
        for polytope in [case.whole(), case.part(&case.draw(rng), &[4, 1])] {
            for method in Method::ALL {
                let run = learn(&polytope, method, &vec![0.0; polytope.logit_count()], steps, 0);
                assert!(
                    run.path.len() == steps + 1
                        && run.last().iter().sum::<f64>() > run.path[0].iter().sum::<f64>(),
                    "{method:?}"
                );
                for (values, policy) in
                    run.path.iter().zip(run.policies()).filter(|_| method != Method::ValueIteration)
                {
                    assert_close(values, &case.values_of(&policy), 1e-9);
                }
            }
        }
    }
}

#[test]
fn a_field_holds_one_step_from_each_policy_of_its_grid() {
    let polytope = section_5();
    let field = polytope.field(Method::NaturalGradient, 2, &Default::default(), &Silent).unwrap();
    assert_eq!(field.from.len(), 4);
    for logits in [[1.0, 1.0], [1.0, -1.0], [-1.0, 1.0], [-1.0, -1.0]]
        .map(|signs| signs.map(|sign| sign * 3f64.ln()))
    {
        let path = learn(&polytope, Method::NaturalGradient, &logits, 1, 0).path.concat();
        assert!(
            field
                .from
                .iter()
                .zip(&field.to)
                .any(|(from, to)| apart(&[&from[..], to].concat(), &path) < 1e-12)
        );
    }
}

#[test]
fn bad_options_are_refused() {
    let learn = |options| section_5().learn(Method::PolicyGradient, &options, &Silent);
    assert_rejected(
        learn(LearnOptions { logits: Some(&[1.0]), ..Default::default() }),
        &["1 logit", "needs 2"],
    );
    assert_rejected(
        learn(LearnOptions { logits: Some(&[1.0, f64::NAN]), ..Default::default() }),
        &["finite"],
    );
    assert_rejected(
        learn(LearnOptions { step_size: Some(0.0), ..Default::default() }),
        &["positive"],
    );
    assert_rejected(
        learn(LearnOptions { steps: Some(usize::MAX), ..Default::default() }),
        &["limit"],
    );
}
