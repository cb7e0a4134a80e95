use bellmap::Property::{self, *};
use bellmap::{Evidence, Finding, Path, Silent, Transition};

use crate::sketch::*;
use crate::walks::*;

/// Checks a path against the rows, and returns its discounted return.
fn verify_path(sketch: &Sketch, reward: &[f64], path: &Path) -> f64 {
    let all: Vec<&Transition> =
        path.steps.iter().chain(&path.cycle).chain(path.cycle.first()).collect();
    assert!(all.windows(2).all(|two| two[0].next_state == two[1].state && !two[0].terminal));
    for step in &all {
        let alike = |(row, r): (&Row, &f64)| {
            (row.state, row.action, row.next, row.terminal, *r)
                == (step.state, step.action, step.next_state, step.terminal, step.reward)
        };
        assert!(sketch.rows.iter().zip(reward).any(alike));
    }
    let steps = path.steps.iter().chain(path.cycle.iter().cycle().take(3000));
    steps.zip(0..).map(|(step, time)| sketch.gamma.powi(time) * step.reward).sum()
}

fn verify(sketch: &Sketch, reward: &[f64], property: Property, evidence: &Evidence) {
    let (edges, choices) = (sketch.edges(reward), sketch.choices());
    let to = |step: &Transition| if step.terminal { sketch.states } else { step.next_state };
    let (paths, difference) = match evidence {
        Evidence::Paths { paths, difference } => (paths, difference),
        Evidence::Transitions([a, b]) => {
            assert!(a.state == b.state && to(a) != to(b));
            let after = |step: &Transition| {
                edges.iter().filter(|edge| edge.from == to(step)).collect::<Vec<_>>()
            };
            let mut there = edges
                .iter()
                .filter(|edge| edge.from == a.state && [to(a), to(b)].contains(&edge.to));
            return assert!(match property {
                DistinguishingActions => there.all(|edge| edge.action == a.action),
                _ => after(a).iter().all(|x| after(b).iter().all(|y| x.to != y.to)),
            });
        }
    };
    let returns = paths.each_ref().map(|path| verify_path(sketch, reward, path));
    assert_close(
        &[paths[0].integral, paths[1].integral, *difference],
        &[returns[0], returns[1], returns[0] - returns[1]],
        1e-9,
    );
    assert!(*difference != 0.0);
    let steps = paths.each_ref().map(|path| [&path.steps[..], &path.cycle].concat());
    assert_eq!(steps[0][0].state, steps[1][0].state);
    let last = steps.each_ref().map(|steps| steps[steps.len() - 1]);
    let has_ended = |side: usize| last[side].terminal || choices[last[side].next_state] == 0;
    let are_infinite = (0..2).all(|side| has_ended(side) || !paths[side].cycle.is_empty());
    let are_parallel = paths.iter().all(|path| path.cycle.is_empty())
        && ((steps[0].len(), to(&last[0])) == (steps[1].len(), to(&last[1]))
            || (has_ended(0) && has_ended(1)));
    assert!(match property {
        Gradient => are_infinite || are_parallel,
        FinitelyConservative => are_parallel,
        CurlFree => are_parallel && steps.iter().all(|steps| steps.len() <= 2),
        _ => are_infinite,
    });
    if property == OptimalityPreserving {
        assert_ne!(steps[0][0].action, steps[1][0].action);
        let later = [&steps[0][1..], &steps[1][1..]].concat();
        assert!(
            later.iter().all(|a| a.state != steps[0][0].state
                && later.iter().all(|b| a.state != b.state || a == b))
        );
    }
}

#[test]
fn every_finding_is_that_of_the_definition_and_every_witness_is_one() {
    let (mut failures, mut subtle) = ([0; 7], [0; 2]);
    for seed in 0..12_000 {
        let rng = &mut rng(seed);
        let sketch = Sketch::thin(rng, if seed % 8 == 0 { 0.0 } else { 0.5 });
        let reward = sketch.nearly_gradient(rng);
        let properties = check(&sketch, &reward);
        for property in Property::ALL {
            let expected = sketch.has(&reward, property, rng);
            assert_eq!(
                properties.holds(property),
                Some(expected),
                "{seed}: {property:?}\n{properties}"
            );
            if let Finding::Fails(evidence) = properties.finding(property) {
                verify(&sketch, &reward, property, evidence);
                failures[property as usize] += 1;
            }
        }
        match properties.potential() {
            Some(potential) => assert_close(
                &sketch.gradient(potential),
                &reward,
                properties.residual().unwrap() + 1e-14,
            ),
            None => {
                let chooses = sketch.choices().contains(&2);
                subtle[0] +=
                    usize::from(chooses && properties.holds(OptimalityPreserving).unwrap());
                subtle[1] += usize::from(
                    properties.holds(FinitelyConservative) != properties.holds(CurlFree),
                );
            }
        }
    }
    assert!(failures.iter().all(|count| (1000..11_000).contains(count)), "{failures:?}");
    assert!(subtle.iter().all(|&count| count > 100), "{subtle:?}");
}

fn findings(rows: &str) -> [bool; 7] {
    let text = format!("state,action,next_state,reward {rows}");
    let properties = model_of(&text, 0.5).check(None, &Silent).unwrap();
    Property::ALL.map(|property| properties.holds(property).unwrap())
}

#[test]
fn without_distinguishing_actions_preserving_optimality_is_not_conservative() {
    // The prize is a matter of luck, which no choice changes.
    let found =
        findings("a,left,b,0 a,right,b,0 b,go,won,1 b,go,lost,0 won,go,won,0 lost,go,lost,0");
    assert!(found[OptimalityPreserving as usize] && !found[Conservative as usize]);
    assert!(!found[DistinguishingActions as usize]);
}

#[test]
fn without_diamond_completeness_curl_free_is_not_finitely_conservative() {
    let found = findings("a,up,b,1 b,go,c,0 c,go,f,0 a,down,d,0 d,go,e,0 e,go,f,0 f,go,f,0");
    assert!(found[CurlFree as usize] && !found[FinitelyConservative as usize]);
    assert!(!found[DiamondComplete as usize]);
}

#[test]
fn without_a_looping_root_finitely_conservative_is_not_conservative() {
    // The paths part for good, as on the integers of Appendix A.
    let found = findings("0,up,1,1 0,down,2,0 1,go,1,0 2,go,2,0");
    assert!(found[FinitelyConservative as usize] && !found[Gradient as usize]);
    assert!(!found[DiamondComplete as usize]);
}

#[test]
fn a_fault_far_below_rounding_still_moves_the_optimum() {
    // Only one branch can come to the lucky draw, 300 steps on.
    let mut sketch = Sketch::new(0.5);
    sketch.add(0, 0, 0, 1.0, true);
    (0..300).for_each(|state| sketch.add(state, usize::from(state == 0), state + 1, 1.0, false));
    (0..2).for_each(|next| sketch.add(300, 0, next, 0.5, true));
    let mut reward = sketch.gradient(&noise(&mut rng(0), sketch.states));
    reward[302] += 1.0;
    let properties = check(&sketch, &reward);
    let Finding::Fails(Evidence::Paths { difference, .. }) =
        properties.finding(OptimalityPreserving)
    else {
        panic!("{properties}")
    };
    assert_close(&[difference.abs() * 2f64.powi(300)], &[1.0], 1e-9);
    assert!(properties.to_string().contains("The returns differ by"));
}

#[test]
fn rounding_is_forgiven_and_a_small_change_is_not() {
    let roundings: [fn(f64) -> f64; 4] = [
        |x| x,
        |x| f64::from(x as f32),
        |x| format!("{x:.5e}").parse().unwrap(),
        |x| format!("{x:.6}").parse().unwrap(),
    ];
    for gamma in [0.9, 0.9999] {
        let sketch = Sketch::grid(30, 0.0, gamma);
        let shaping = sketch.gradient(&noise(&mut rng(0), sketch.states));
        for round in roundings {
            let mut reward: Vec<f64> = shaping.iter().map(|&x| round(x)).collect();
            assert!(holds(&sketch, &reward, Gradient));
            reward[1234] = round(reward[1234] + 1e-3);
            let properties = check(&sketch, &reward);
            for property in [Gradient, Conservative, CurlFree] {
                let Finding::Fails(evidence @ Evidence::Paths { paths, .. }) =
                    properties.finding(property)
                else {
                    panic!("{properties}")
                };
                assert!(paths.iter().all(|path| path.steps.len() + path.cycle.len() <= 5));
                if gamma < 0.99 {
                    verify(&sketch, &reward, property, evidence);
                }
            }
        }
    }
}

#[test]
fn only_the_quadratic_field_is_undecided_past_its_budget() {
    // Every two leaves would have to be paired, though none ever meet.
    let mut sketch = Sketch::new(0.5);
    (1..=4000).for_each(|leaf| sketch.add(0, leaf - 1, leaf, 1.0, false));
    (1..=4000).for_each(|leaf| sketch.add(leaf, 0, leaf, 1.0, false));
    let properties = check(&sketch, &sketch.reward(|row| row.action as f64));
    let undecided =
        Property::ALL.into_iter().filter(|&property| properties.holds(property).is_none());
    assert_eq!(undecided.collect::<Vec<_>>(), [FinitelyConservative]);
    let json = serde_json::to_value(&properties).unwrap();
    assert!(json["finitely_conservative"].is_null());
    assert!(json["reasons"]["finitely_conservative"].as_str().unwrap().contains("10,000,000"));
}

#[test]
fn a_hub_is_not_quadratic() {
    let mut sketch = Sketch::new(0.5);
    (0..50_000).for_each(|leaf| sketch.add(0, leaf, leaf, 1.0, false));
    (1..50_000).for_each(|leaf| sketch.add(leaf, 0, 0, 1.0, false));
    let mut reward = vec![0.0; sketch.rows.len()];
    assert!(holds(&sketch, &reward, DiamondComplete));
    reward[70_000] = 1.0;
    assert_eq!(sketch.model(&reward).max_curl(None, &Silent).unwrap().unwrap().curl, 0.5);
}

#[test]
fn forbidden_actions_are_no_part_of_the_graph_and_discount_one_is_refused() {
    let text = "state,action,next_state,reward a,x,a,1 a,y,a,-inf";
    assert_eq!(model_of(text, 0.5).check(None, &Silent).unwrap().potential(), Some(&[-2.0][..]));
    assert_rejected(model_of(text, 1.0).check(None, &Silent), &["discount below 1"]);
}
