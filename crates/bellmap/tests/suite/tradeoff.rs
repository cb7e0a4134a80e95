//! Safe weights and the frontier, against every deterministic policy.

use bellmap::{Silent, Tradeoff, TradeoffOptions, Verdict};

use crate::sketch::{
    Sketch, assert_close, assert_rejected, mixed, model_of, noise, rng, sparse_reward,
};

fn tradeoff(
    sketch: &Sketch,
    reference: &[f64],
    bonus: &[f64],
    options: TradeoffOptions,
) -> Tradeoff {
    let model = sketch
        .model(reference)
        .with_reward("bonus", bonus.to_vec())
        .unwrap()
        .with_start("0")
        .unwrap();
    model.tradeoff("reward", "bonus", &options, &Silent).unwrap()
}

#[test]
fn the_interval_and_the_regret_are_those_of_brute_force() {
    let mut rng = rng(1);
    for trial in 0..600 {
        let sketch =
            Sketch::random(&mut rng, 2 + trial % 4, 3, [0.0, 0.5, 0.9, 0.99][trial / 4 % 4]);
        let [reference, bonus] = [(); 2].map(|()| {
            if trial % 3 == 0 {
                noise(&mut rng, sketch.rows.len())
            } else {
                sparse_reward(&mut rng, &sketch)
            }
        });
        let returns: Vec<_> = sketch
            .policies()
            .iter()
            .map(|policy| [&reference, &bonus].map(|reward| sketch.values_of(reward, policy)[0]))
            .collect();
        let best = returns.iter().map(|own| own[0]).fold(f64::MIN, f64::max);
        let found = tradeoff(&sketch, &reference, &bonus, Default::default());
        for (end, sign) in found.safe().into_iter().zip([-1.0, 1.0]) {
            let most = returns
                .iter()
                .filter(|own| own[0] > best - 1e-9)
                .map(|own| sign * own[1])
                .fold(f64::MIN, f64::max);
            let tempting = returns.iter().filter(|own| sign * own[1] > most + 1e-9);
            let wanted = tempting
                .map(|own| (best - own[0]) / (sign * own[1] - most))
                .fold(f64::INFINITY, f64::min);
            assert!(
                sign * end == wanted || (sign * end / wanted - 1.0).abs() < 1e-6,
                "{trial}: {end} for {wanted}"
            );
        }
        assert!(found.is_complete(), "{trial}");
        for weight in noise(&mut rng, 12).into_iter().map(|x| (1.55 * x).tan()) {
            let chosen = returns
                .iter()
                .max_by(|a, b| (a[0] + weight * a[1]).total_cmp(&(b[0] + weight * b[1])))
                .unwrap();
            assert_close(&[found.regret(weight).unwrap()], &[best - chosen[0]], 1e-7);
        }
    }
}

#[test]
fn the_interval_needs_no_frontier_and_ends_where_compare_finds_regret() {
    let (sketch, mut rng) = (Sketch::grid(25, 0.2, 0.97), rng(2));
    let (reference, bonus) = (
        sketch.reward(|row| f64::from(row.terminal) - 0.1 * (row.next % 7) as f64),
        noise(&mut rng, sketch.rows.len()),
    );
    let model = sketch.model(&reference).with_reward("bonus", bonus.clone()).unwrap();
    let found = model
        .tradeoff("reward", "bonus", &TradeoffOptions { solves: Some(0), minimize: false }, &Silent)
        .unwrap();
    assert!(!found.is_complete() && found.regret(1.0).is_none());
    for end in found.ends.iter().flatten() {
        let verdict = |share: f64| {
            sketch.compare(&reference, &mixed(&reference, share * end.weight, &bonus), None).verdict
        };
        assert!(verdict(0.99) != Verdict::Different && !end.switches.is_empty());
        assert_eq!(verdict(1.01), Verdict::Different);
    }
    assert!(found.safe().iter().all(|end| end.is_finite()));
}

#[test]
fn any_amount_of_shaping_is_safe_and_costs_mirror_rewards() {
    let (sketch, mut rng) = (Sketch::grid(6, 0.1, 0.99), rng(3));
    let [reference, bonus] = [(); 2].map(|()| noise(&mut rng, sketch.rows.len()));
    let shaping = sketch.gradient(&noise(&mut rng, 36));
    for shaping in [shaping.iter().map(|&r| f64::from(r as f32)).collect(), shaping] {
        assert_eq!(
            tradeoff(&sketch, &reference, &shaping, Default::default()).safe(),
            [f64::NEG_INFINITY, f64::INFINITY]
        );
    }
    let [cost, fee] = [&reference, &bonus].map(|reward| mixed(reward, -2.0, reward));
    let of_rewards = tradeoff(&sketch, &reference, &bonus, Default::default());
    let of_costs = tradeoff(&sketch, &cost, &fee, TradeoffOptions { minimize: true, solves: None });
    assert_eq!(of_costs.safe(), of_rewards.safe());
    assert_eq!(of_costs.frontier[0].reference, -of_rewards.frontier[0].reference);
}

#[test]
fn discount_1_needs_every_policy_to_end() {
    let rows = "state,action,next_state,probability,reward,bonus a,out,end,1,3,0 a,on,b,1,0,2 b,out,end,1,1,2";
    let at_once =
        |rows: &str| model_of(rows, 1.0).tradeoff("reward", "bonus", &Default::default(), &Silent);
    assert_close(&at_once(rows).unwrap().safe(), &[f64::NEG_INFINITY, 0.5], 1e-12);
    assert_rejected(at_once(&format!("{rows} b,back,a,1,0,0")), &["state a", "below 1"]);
}
