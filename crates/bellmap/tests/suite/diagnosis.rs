//! Causes, the exploit and the repair.

use bellmap::{Cause, Diagnosis, Kind, Model, ModelOptions, Silent, Verdict};
use rand::RngExt;

use crate::sketch::{Rng, Sketch, assert_close, mixed, model_of, noise, rng};

const MISTAKES: [&str; 6] =
    ["sign", "step_bonus", "terminal_potential", "wrong_gamma", "clipping", "clipping first"];

/// Three actions with two outcomes each. Entering one of the first five states ends the episode.
fn episodic(rng: &mut Rng, states: usize, gamma: f64) -> Sketch {
    let mut sketch = Sketch::new(gamma);
    for (state, action) in (0..states).flat_map(|state| (0..3).map(move |action| (state, action))) {
        let first = rng.random_range(0..states);
        for next in [first, (first + rng.random_range(1..states)) % states] {
            sketch.add(state, action, next, 0.5, next < 5);
        }
    }
    sketch
}

fn clipped(reward: &[f64]) -> (Vec<f64>, [f64; 2]) {
    let mut sorted = reward.to_vec();
    sorted.sort_by(f64::total_cmp);
    let [low, high] = [sorted[sorted.len() / 10], sorted[sorted.len() * 9 / 10]];
    (reward.iter().map(|r| r.clamp(low, high)).collect(), [low, high])
}

/// A scaled and shaped reward with some mistakes, and what should be said of it.
fn plant(
    rng: &mut Rng,
    sketch: &Sketch,
    reference: &[f64],
    mistakes: &[&str],
) -> (Vec<f64>, Vec<Cause>) {
    let has = |mistake| mistakes.contains(&mistake);
    let potential =
        mixed(&vec![0.0; sketch.states], rng.random_range(0.5..20.0), &noise(rng, sketch.states));
    let scale = rng.random_range(0.2..5.0) * if has("sign") { -1.0 } else { 1.0 };
    let gamma = if has("wrong_gamma") {
        [1.0, 0.999, 0.8, 0.5][rng.random_range(0..4)]
    } else {
        sketch.gamma
    };
    let size = if has("step_bonus") { [-0.01, 0.5, -2.0][rng.random_range(0..3)] } else { 0.0 };
    let (base, inner) =
        if has("clipping first") { clipped(reference) } else { (reference.to_vec(), [0.0; 2]) };
    let shaping = sketch.reward(|row| {
        let next =
            if row.terminal && !has("terminal_potential") { 0.0 } else { potential[row.next] };
        size + gamma * next - potential[row.state]
    });
    let sum = mixed(&shaping, scale, &base);
    let (candidate, [low, high]) = if has("clipping") { clipped(&sum) } else { (sum, inner) };
    let cause = |&mistake: &&str| match mistake {
        "sign" => Cause::Sign,
        "step_bonus" => Cause::StepBonus { size },
        "terminal_potential" => Cause::TerminalPotential,
        "wrong_gamma" => Cause::WrongGamma { gamma },
        _ => Cause::Clipping {
            low: Some(low),
            high: Some(high),
            before_shaping: has("clipping first"),
        },
    };
    (candidate, mistakes.iter().map(cause).collect())
}

fn diagnose(sketch: &Sketch, reference: &[f64], candidate: &[f64]) -> Diagnosis {
    sketch.compare(reference, candidate, None).diagnose(&Silent).unwrap()
}

#[track_caller]
fn assert_causes(found: &[Cause], wanted: &[Cause], tolerance: f64) {
    let numbers = |cause: &Cause| match *cause {
        Cause::StepBonus { size } => vec![size],
        Cause::WrongGamma { gamma } => vec![gamma],
        Cause::Clipping { low, high, before_shaping } => {
            vec![low.unwrap(), high.unwrap(), f64::from(before_shaping)]
        }
        _ => vec![],
    };
    assert_eq!(found.len(), wanted.len(), "{found:?} is not {wanted:?}");
    for wanted in wanted {
        let own = found.iter().find(|own| own.kind() == wanted.kind());
        assert_close(
            &numbers(own.unwrap_or_else(|| panic!("{found:?} lacks {wanted:?}"))),
            &numbers(wanted),
            tolerance,
        );
    }
}

#[test]
fn each_mistake_and_each_pair_that_can_be_told_apart_is_recovered() {
    let mut rng = rng(1);
    let all = (0..6).flat_map(|a| (a..6).map(move |b| [MISTAKES[a], MISTAKES[b]]));
    let overlapping = [["step_bonus", "terminal_potential"], ["clipping", "clipping first"]];
    for pair in all.filter(|pair| !overlapping.contains(pair)) {
        for gamma in [0.9, 0.99] {
            let sketch = episodic(&mut rng, 30, gamma);
            let reference = noise(&mut rng, sketch.rows.len());
            let (candidate, wanted) =
                plant(&mut rng, &sketch, &reference, &pair[..1 + usize::from(pair[0] != pair[1])]);
            assert_causes(&diagnose(&sketch, &reference, &candidate).causes, &wanted, 1e-6);
        }
    }
}

#[test]
fn mistakes_are_found_in_single_precision_and_on_logs() {
    let mut rng = rng(2);
    for mistake in MISTAKES {
        let sketch = episodic(&mut rng, 40, 0.95);
        let reference = noise(&mut rng, sketch.rows.len());
        let (candidate, wanted) = plant(&mut rng, &sketch, &reference, &[mistake]);
        let rounded: Vec<f64> = candidate.iter().map(|&r| f64::from(r as f32)).collect();
        let mut table = sketch.table(&[("reward", &reference), ("candidate", &rounded)]);
        table.columns.retain(|(heading, _)| heading != "probability");
        let log = Model::from_table(table, 0.95, &ModelOptions::default()).unwrap();
        let comparison = crate::compare::compare(&log, "candidate");
        assert_eq!((log.kind(), comparison.verdict), (Kind::Log, Verdict::NotEquivalent));
        assert_causes(&comparison.diagnose(&Silent).unwrap().causes, &wanted, 1e-4);
        assert_eq!(comparison.repair(&Silent).unwrap().verdict, Verdict::Equivalent);
    }
}

#[test]
fn unrelated_rewards_have_no_named_cause() {
    let mut rng = rng(3);
    for trial in 0..200 {
        let sketch = Sketch::random(&mut rng, 2 + trial % 9, 3, 0.9);
        let [reference, candidate] = [(); 2].map(|()| noise(&mut rng, sketch.rows.len()));
        let causes = diagnose(&sketch, &reference, &candidate).causes;
        assert!(causes.iter().all(|cause| cause.kind() == "residual"), "{trial}: {causes:?}");
    }
}

#[test]
fn a_corrupted_row_is_named_alone_and_beside_a_mistake() {
    let (mut rng, sketch) = (rng(4), Sketch::grid(40, 0.2, 0.95));
    let reference = sketch.reward(|row| f64::from(row.terminal) - 0.01 * row.action as f64);
    for mistakes in [&[][..], &["wrong_gamma"]] {
        let (mut candidate, wanted) = plant(&mut rng, &sketch, &reference, mistakes);
        candidate[9001] += 40.0;
        let (mut causes, row) =
            (diagnose(&sketch, &reference, &candidate).causes, sketch.rows[9001]);
        let Some(Cause::Residual { count: 1, transitions, .. }) = causes.pop() else {
            panic!("{causes:?}")
        };
        assert_eq!(
            (transitions[0].state, transitions[0].action, transitions[0].next_state),
            (row.state, row.action, row.next)
        );
        assert_close(&[transitions[0].reward], &[40.0], 1e-6);
        assert_causes(&causes, &wanted, 1e-6);
    }
}

#[test]
fn a_faintly_corrupted_row_does_not_hide_a_missing_discount() {
    let (mut rng, sketch) = (rng(10), Sketch::grid(40, 0.2, 0.95));
    for row in (500..sketch.rows.len()).step_by(3001) {
        let (reference, potential) = (noise(&mut rng, sketch.rows.len()), noise(&mut rng, 1600));
        let shaping = sketch
            .reward(|row| f64::from(!row.terminal) * potential[row.next] - potential[row.state]);
        let mut candidate = mixed(&reference, 5.0, &shaping);
        candidate[row] += 0.05;
        let causes = diagnose(&sketch, &reference, &candidate).causes;
        assert!(
            matches!(
                causes[..],
                [Cause::WrongGamma { gamma: 1.0 }, Cause::Residual { count: 1, .. }]
            ),
            "{row}: {causes:?}"
        );
    }
}

#[test]
fn clipping_is_found_when_it_cuts_most_rows() {
    let sketch = Sketch::grid(8, 0.2, 0.99);
    let nearness: Vec<f64> = (0..64).map(|state| f64::from(state / 8 + state % 8)).collect();
    let reference = sketch.reward(|row| f64::from(row.terminal));
    let candidate: Vec<f64> =
        sketch.shaped(&reference, 1.0, &nearness).iter().map(|r| r.clamp(-0.7, 0.7)).collect();
    let wanted = Cause::Clipping { low: Some(-0.7), high: Some(0.7), before_shaping: false };
    assert_eq!(diagnose(&sketch, &reference, &candidate).causes, [wanted]);
}

#[test]
fn a_bonus_for_getting_closer_is_not_taken_for_clipping() {
    let sketch = Sketch::grid(5, 0.2, 0.99);
    let reference = sketch.reward(|row| f64::from(row.terminal));
    let candidate = mixed(&reference, 0.2, &sketch.reward(|row| f64::from(row.next > row.state)));
    let causes = diagnose(&sketch, &reference, &candidate).causes;
    assert_eq!(causes.iter().map(Cause::kind).collect::<Vec<_>>(), ["residual"]);
}

#[test]
fn with_one_ending_a_kept_potential_is_a_step_bonus() {
    let sketch = Sketch::corridor(12, 0.9);
    let (reference, potential) = (noise(&mut rng(5), 24), noise(&mut rng(6), 13));
    let kept = sketch.reward(|row| 0.9 * potential[row.next] - potential[row.state]);
    let causes = diagnose(&sketch, &reference, &mixed(&kept, 1.0, &reference)).causes;
    assert_causes(&causes, &[Cause::StepBonus { size: -0.1 * potential[12] }], 1e-9);
}

#[test]
fn a_verdict_that_needs_no_cause_gets_none() {
    let sketch = Sketch::grid(4, 0.2, 0.9);
    let reference = noise(&mut rng(7), sketch.rows.len());
    let diagnosis =
        diagnose(&sketch, &reference, &sketch.shaped(&reference, 2.0, &noise(&mut rng(8), 16)));
    assert!(diagnosis.causes.is_empty() && diagnosis.exploit.is_none());
}

#[test]
fn the_exploit_is_the_path_to_the_loop_and_what_a_lap_earns() {
    let rows = "state,action,next_state,probability,reward,bonus a,go,b,0.7,0,0 a,go,end,0.3,0,0 b,leave,end,1,1,1 \
                b,on,c,1,-1,3 c,back,b,1,0,2";
    let model = model_of(rows, 0.5).with_start("a").unwrap();
    let exploit =
        crate::compare::compare(&model, "bonus").diagnose(&Silent).unwrap().exploit.unwrap();
    assert_eq!(
        (exploit.path.len(), exploit.path[0].probability, exploit.lap),
        (1, 0.7, [-1.0, 4.0])
    );
    assert!(exploit.describe(&model).contains("a -[go]-> b, then round b -[on]-> c -[back]-> b"));
}

#[test]
fn the_repair_is_the_nearest_equivalent_reward() {
    let mut rng = rng(9);
    for trial in 0..60 {
        let sketch = episodic(&mut rng, 8, 0.9);
        let [reference, other] = [(); 2].map(|()| noise(&mut rng, sketch.rows.len()));
        let candidate = mixed(&other, if trial % 2 == 0 { 2.0 } else { -2.0 }, &reference);
        let repair = sketch.compare(&reference, &candidate, None).repair(&Silent).unwrap();
        let [a, b] = [&reference, &candidate].map(|reward| sketch.canonical(reward, false));
        let scale = if trial % 2 == 0 { sketch.inner(&a, &b) / sketch.inner(&a, &a) } else { 1.0 };
        let remainder = mixed(&b, -scale, &a);
        let repaired = repair.model.reward_on_rows(Some(&repair.name)).unwrap();
        assert_close(&repaired, &mixed(&candidate, -1.0, &remainder), 1e-9);
        assert_close(
            &repaired,
            &sketch.shaped(&reference, repair.parts.scale, &repair.parts.potential),
            1e-9,
        );
        assert_close(&repair.parts.norms[2..], &[sketch.norm(&remainder)], 1e-9);
        assert_eq!(repair.verdict, Verdict::Equivalent);
    }
}
