//! The numbered results of *Calculus on MDPs* on conservative rewards, curl and optimality.

use bellmap::Property::*;
use bellmap::Silent;

use crate::sketch::*;
use crate::walks::*;

/// Runs `test` on small graphs with nearly conservative rewards. It says whether its assumptions
/// held, which they must often.
fn for_rewards(test: impl Fn(&Sketch, &[f64], &mut Rng) -> bool) {
    let applies = |&seed: &u64| {
        let rng = &mut rng(seed);
        let sketch = Sketch::thin(rng, 0.5);
        test(&sketch, &sketch.nearly_gradient(rng), rng)
    };
    let count = (0..1500).filter(applies).count();
    assert!(count >= 30, "it applied only {count} times");
}

#[test]
fn proposition_1_conservative_rewards_are_finitely_conservative() {
    for_rewards(|sketch, reward, rng| {
        let conservative = holds(sketch, reward, Conservative);
        assert!(!conservative || sketch.has(reward, FinitelyConservative, rng));
        conservative
    });
}

#[test]
fn proposition_2_ii_a_conservative_reward_is_the_gradient_of_a_bounded_potential() {
    for_rewards(|sketch, reward, rng| {
        let conservative = sketch.has(reward, Conservative, rng);
        if conservative {
            let (properties, largest) =
                (check(sketch, reward), reward.iter().fold(0.0, |most, r| r.abs().max(most)));
            let potential = properties.potential().unwrap();
            assert_close(&sketch.gradient(potential), reward, 1e-12);
            assert!(potential.iter().all(|x| x.abs() <= largest / (1.0 - sketch.gamma) + 1e-12));
        }
        conservative
    });
}

#[test]
fn theorem_3_conservative_rewards_preserve_optimality_and_with_distinguishing_actions_only_they_do()
{
    for_rewards(|sketch, reward, rng| {
        // Two endings of one action are parallel edges, which Definition 1 does not allow.
        let endings = |row: &Row| {
            sketch
                .rows
                .iter()
                .filter(|other| {
                    other.terminal && (other.state, other.action) == (row.state, row.action)
                })
                .count()
        };
        let distinguishing = holds(sketch, reward, DistinguishingActions)
            && sketch.rows.iter().all(|row| endings(row) < 2);
        let (conservative, preserving) =
            (holds(sketch, reward, Conservative), sketch.has(reward, OptimalityPreserving, rng));
        assert!(if distinguishing {
            conservative == preserving
        } else {
            !conservative || preserving
        });
        distinguishing && !conservative
    });
}

#[test]
fn theorem_4_finitely_conservative_rewards_have_no_curl_and_on_a_diamond_complete_graph_conversely()
{
    for_rewards(|sketch, reward, rng| {
        let curl_free = sketch.model(reward).max_curl(None, &Silent).unwrap().is_none();
        assert!(curl_free || !sketch.has(reward, FinitelyConservative, rng));
        let complete = holds(sketch, reward, DiamondComplete);
        assert!(!complete || curl_free == sketch.has(reward, Conservative, rng));
        complete && !curl_free
    });
}

/// Runs `test` on the potential of each finitely conservative reward whose state 0 has a loop and
/// reaches all others, with the most steps that this takes.
fn for_rooted(test: impl Fn(&Sketch, &[f64], &[f64], i32)) {
    for_rewards(|sketch, reward, rng| {
        let edges = sketch.edges(reward);
        let mut within = vec![vec![0]];
        for _ in 0..=sketch.states {
            let reached = edges.iter().filter(|edge| within[within.len() - 1].contains(&edge.from));
            within.push(reached.map(|edge| edge.to).collect());
        }
        let steps = within
            .iter()
            .position(|reached| (0..sketch.states).all(|state| reached.contains(&state)));
        let applies = within[1].contains(&0)
            && steps.is_some()
            && sketch.has(reward, FinitelyConservative, rng);
        if applies {
            test(sketch, reward, check(sketch, reward).potential().unwrap(), steps.unwrap() as i32);
        }
        applies
    });
}

#[test]
fn proposition_10_with_a_looping_root_finitely_conservative_rewards_are_gradients() {
    for_rooted(|sketch, reward, potential, _| {
        assert_close(&sketch.gradient(potential), reward, 1e-12)
    });
}

#[test]
fn proposition_11_that_potential_is_bounded() {
    for_rooted(|sketch, reward, potential, steps| {
        let largest = reward.iter().fold(0.0, |most, r| r.abs().max(most));
        // Equation 24, whose 1/(γ − 1) is a misprint.
        let bound =
            largest / sketch.gamma.powi(steps) * (f64::from(steps) + 1.0 / (1.0 - sketch.gamma));
        assert!(potential.iter().all(|x| x.abs() <= bound + 1e-12));
    });
}

#[test]
fn proposition_16_four_ways_to_preserve_optimality_agree() {
    for_rewards(|sketch, added, rng| {
        let (dynamics, reward) = (sketch.redrawn(rng), noise(rng, added.len()));
        let totals = |reward: &[f64]| -> Vec<f64> {
            dynamics
                .policies()
                .iter()
                .map(|policy| dynamics.values_of(reward, policy).iter().sum())
                .collect()
        };
        let best = |totals: &[f64]| -> Vec<bool> {
            totals.iter().map(|a| totals.iter().all(|b| a + 1e-10 >= *b)).collect()
        };
        let order = |totals: &[f64]| -> Vec<bool> {
            totals.iter().flat_map(|a| totals.iter().map(move |b| a + 1e-10 < *b)).collect()
        };
        // The reward 0 is among those that must keep their order and their optima.
        let keeps = |what: &dyn Fn(&[f64]) -> Vec<bool>| {
            [&reward[..], &vec![0.0; added.len()]]
                .iter()
                .all(|reward| what(&totals(reward)) == what(&totals(&mixed(reward, 1.0, added))))
        };
        let preserving = holds(sketch, added, OptimalityPreserving);
        let all_optimal = !best(&totals(added)).contains(&false);
        assert_eq!(
            [keeps(&order), keeps(&best), all_optimal, dynamics.ties(added)],
            [preserving; 4]
        );
        !preserving
    });
}

#[test]
fn lemma_19_a_reward_that_preserves_optimality_does_not_depend_on_the_action() {
    for_rewards(|sketch, reward, _| {
        let edges = sketch.edges(reward);
        let depends = edges.iter().any(|a| {
            edges.iter().any(|b| {
                (a.from, a.to) == (b.from, b.to) && a.action != b.action && a.reward != b.reward
            })
        });
        assert!(!(depends && holds(sketch, reward, OptimalityPreserving)));
        depends
    });
}
