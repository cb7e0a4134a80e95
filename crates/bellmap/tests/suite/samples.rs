//! Rewards on continuous observations, and logs that come in parts.

use bellmap::{
    Cause, Column, ModelOptions, Observer, Pass, Result, Rollouts, SampleComparison, Silent, Steps,
    Summary, Table, Tally, Verdict, canonicalize_samples, compare_samples,
};
use rand::RngExt;

use crate::sketch::{Sketch, assert_close, assert_rejected, mixed, noise, rng};

const GAMMA: f64 = 0.95;

/// A point that is pushed about a plane, until it strays too far or 40 steps are up.
#[derive(Default)]
struct Log {
    here: Vec<f64>,
    there: Vec<f64>,
    push: Vec<f64>,
    reward: Vec<f64>,
    terminal: Vec<bool>,
    truncated: Vec<bool>,
    episode: Vec<i64>,
}

fn potential(x: &[f64]) -> f64 {
    3.0 * x[0].sin() - x[1].abs() + 2.0
}

impl Log {
    fn new(rows: usize, seed: u64) -> Self {
        let (mut log, mut rng) = (Self::default(), rng(seed));
        while log.reward.len() < rows {
            let (mut x, episode) = (noise(&mut rng, 2), log.reward.len() as i64);
            for step in 0..40 {
                let push = noise(&mut rng, 2);
                let next = mixed(&x, 0.4, &push);
                let ends = next[0].hypot(next[1]) > 2.0;
                log.here.extend(&x);
                log.there.extend(&next);
                log.push.push(push[0]);
                log.reward.push(x[0] * x[1] - push[1].powi(2));
                log.terminal.push(ends);
                log.truncated.push(step == 39 && !ends);
                log.episode.push(episode);
                x = next;
                if ends {
                    break;
                }
            }
        }
        log
    }

    /// Shaping whose discount may differ from row to row.
    fn shaping(&self, discount: impl Fn(usize) -> f64) -> Vec<f64> {
        let ends = self.here.chunks(2).zip(self.there.chunks(2)).enumerate();
        ends.map(|(row, (here, there))| discount(row) * potential(there) - potential(here))
            .collect()
    }

    fn shaped(&self, scale: f64, gamma: f64) -> Vec<f64> {
        mixed(
            &self.shaping(|row| if self.terminal[row] { 0.0 } else { gamma }),
            scale,
            &self.reward,
        )
    }

    fn with_steps<T>(
        &self,
        candidate: &[f64],
        rows: std::ops::Range<usize>,
        job: impl FnOnce(Steps) -> T,
    ) -> T {
        let wide = 2 * rows.start..2 * rows.end;
        job(Steps {
            width: 2,
            observations: &self.here[wide.clone()],
            next_observations: &self.there[wide],
            reference: &self.reward[rows.clone()],
            candidate: &candidate[rows.clone()],
            terminal: Some(&self.terminal[rows.clone()]),
            truncated: None,
            episode: Some(&Column::Integers(self.episode[rows.clone()].into())),
            first_row: rows.start as u64,
        })
    }

    fn compare(&self, candidate: &[f64]) -> Result<SampleComparison> {
        self.with_steps(candidate, 0..self.reward.len(), |mut steps| {
            compare_samples(&mut steps, GAMMA, None, &Silent)
        })
    }
}

struct InParts<'a>(&'a Log, &'a [f64], usize);

impl Rollouts for InParts<'_> {
    fn reduce(&mut self, pass: &Pass, observer: &dyn Observer) -> Result<Summary> {
        let &mut Self(log, candidate, size) = self;
        let part = |start: usize| {
            log.with_steps(candidate, start..(start + size).min(candidate.len()), |steps| {
                pass.summarise(steps, observer)
            })
        };
        (size..candidate.len())
            .step_by(size)
            .try_fold(part(0)?, |sum, start| sum.merge(part(start)?))
    }
}

#[test]
fn correct_shaping_is_indistinguishable_and_its_potential_is_found() {
    let log = Log::new(3000, 1);
    let result = log.compare(&log.shaped(2.0, GAMMA)).unwrap();
    assert_eq!(result.verdict, Verdict::Indistinguishable);
    assert!(result.interval[0] <= result.distance && result.interval[1] < 0.01);
    let found = result.potential.values(&[0.3, -0.7, -1.0, 0.2], &Silent).unwrap();
    assert_close(
        &[result.scale.unwrap(), found[0], found[1]],
        &[2.0, potential(&[0.3, -0.7]), potential(&[-1.0, 0.2])],
        1e-2,
    );
}

#[test]
fn each_mistake_is_named() {
    let log = Log::new(3000, 2);
    let shaped = log.shaped(1.0, GAMMA);
    let ends = |row: usize| log.terminal[row] || log.truncated[row];
    for (candidate, wanted) in [
        (log.shaped(-1.0, GAMMA), Cause::Sign),
        (log.shaped(1.0, 1.0), Cause::WrongGamma { gamma: 1.0 }),
        (log.shaped(3.0, 0.93), Cause::WrongGamma { gamma: 0.93 }),
        (mixed(&log.shaping(|_| GAMMA), 1.0, &log.reward), Cause::TerminalPotential),
        (
            mixed(&log.shaping(|row| GAMMA * f64::from(!ends(row))), 1.0, &log.reward),
            Cause::TimeLimitPotential,
        ),
        (
            shaped.iter().map(|r| r.min(1.0)).collect(),
            Cause::Clipping { low: None, high: Some(1.0), before_shaping: false },
        ),
        (
            log.reward.iter().map(|r| r.max(0.4)).collect(),
            Cause::Clipping { low: Some(0.4), high: None, before_shaping: false },
        ),
    ] {
        let result = log.compare(&candidate).unwrap();
        assert_eq!((result.verdict, result.causes), (Verdict::NotEquivalent, vec![wanted]));
    }
    let causes = log.compare(&Vec::from_iter(shaped.iter().map(|r| r + 0.25))).unwrap().causes;
    assert!(
        matches!(causes[..], [Cause::StepBonus { size }] if (size - 0.25).abs() < 1e-3),
        "{causes:?}"
    );
    let causes = log.compare(&vec![0.0; shaped.len()]).unwrap().causes;
    assert!(matches!(causes[..], [Cause::Residual { .. }]), "{causes:?}");
}

#[test]
fn independent_noise_has_the_distance_of_its_angle() {
    let (mut log, mut rng) = (Log::new(6000, 3), rng(4));
    let other = noise(&mut rng, log.reward.len());
    log.reward = noise(&mut rng, other.len());
    let result = log.compare(&mixed(&log.shaped(1.0, GAMMA), 0.5, &other)).unwrap();
    let wanted = (0.5 * 0.5f64.atan()).sin();
    assert!(
        result.interval[0] < wanted
            && wanted < result.interval[1]
            && result.interval[1] < 1.1 * wanted,
        "{result}"
    );
    assert_eq!((result.verdict, result.causes[0].kind()), (Verdict::NotEquivalent, "residual"));
}

#[test]
fn a_corrupted_row_is_the_worst() {
    let log = Log::new(3000, 5);
    let mut candidate = log.shaped(1.0, GAMMA);
    candidate[1234] += 50.0;
    let result = log.compare(&candidate).unwrap();
    assert!(
        result.verdict != Verdict::Indistinguishable && result.worst[0].row == 1234,
        "{result}"
    );
}

#[test]
fn what_the_data_cannot_show_is_undecided() {
    let reason = |log: &Log, candidate: &[f64]| log.compare(candidate).unwrap().reason.unwrap();
    let short = Log::new(300, 6);
    assert!(reason(&short, &mixed(&short.reward, 1.0, &short.push)).contains("Record more"));

    let mut log = Log::new(3000, 7);
    let rough = |x: &[f64]| (90.0 * x[0] * x[1]).sin();
    let shaped = |row: usize| {
        log.reward[row] + GAMMA * f64::from(!log.terminal[row]) * rough(&log.there[2 * row..])
            - rough(&log.here[2 * row..])
    };
    assert!(
        reason(&log, &Vec::from_iter((0..log.reward.len()).map(shaped)))
            .contains("a potential that the features miss")
    );

    (log.reward, log.terminal) = (vec![-1.0; log.reward.len()], vec![false; log.reward.len()]);
    assert!(reason(&log, &log.shaped(1.0, GAMMA)).contains("show nothing"));
}

#[test]
fn shuffled_rows_are_chained_again_before_a_difference_is_believed() {
    let log = Log::new(3000, 11);
    let mut order = Vec::from_iter(0..log.reward.len());
    order.sort_by_key(|row| row * 7919 % 3001);
    let shuffled = |all: &[f64], width: usize| {
        Vec::from_iter(order.iter().flat_map(|row| &all[row * width..][..width]).copied())
    };
    let verdict = |change: &dyn Fn(usize) -> f64| {
        let mut steps = Steps {
            width: 2,
            observations: &shuffled(&log.here, 2),
            next_observations: &shuffled(&log.there, 2),
            reference: &shuffled(&log.reward, 1),
            candidate: &Vec::from_iter(order.iter().map(|&row| log.reward[row] + change(row))),
            ..Steps::default()
        };
        compare_samples(&mut steps, GAMMA, None, &Silent).unwrap().verdict
    };
    let rough = |all: &[f64], row: usize| (90.0 * all[2 * row] * all[2 * row + 1]).sin();
    let shaping = |row| GAMMA * rough(&log.there, row) - rough(&log.here, row);
    assert_eq!(verdict(&shaping), Verdict::Undecided);
    assert_eq!(verdict(&|row| log.push[row].powi(2)), Verdict::NotEquivalent);
}

#[test]
fn the_distance_to_a_goal_anywhere_is_a_potential() {
    let log = Log::new(10_000, 12);
    let nearness = |all: &[f64], row: usize| -(all[2 * row] - 0.6).hypot(all[2 * row + 1] + 0.3);
    let shaped = |row: usize| {
        log.reward[row] + GAMMA * f64::from(!log.terminal[row]) * nearness(&log.there, row)
            - nearness(&log.here, row)
    };
    let result = log.compare(&Vec::from_iter((0..log.reward.len()).map(shaped))).unwrap();
    assert_eq!(result.verdict, Verdict::Indistinguishable, "{result}");
}

#[test]
fn parts_merge_to_the_answer_of_the_whole() {
    let log = Log::new(3000, 8);
    let candidate =
        mixed(&log.shaped(1.0, GAMMA), 0.3, &Vec::from_iter(log.push.iter().map(|x| x.abs())));
    let (whole, parts) = (
        log.compare(&candidate).unwrap(),
        compare_samples(&mut InParts(&log, &candidate, 701), GAMMA, None, &Silent).unwrap(),
    );
    assert_close(&[parts.distance, parts.interval[0]], &[whole.distance, whole.interval[0]], 1e-6);
    assert_eq!(
        (parts.verdict, parts.worst[0].row, parts.steps),
        (whole.verdict, whole.worst[0].row, whole.steps)
    );
}

#[test]
fn the_canonical_form_does_not_depend_on_shaping() {
    let mut log = Log::new(2000, 9);
    let form = |log: &Log| {
        log.with_steps(&log.reward, 0..log.reward.len(), |mut steps| {
            canonicalize_samples(&mut steps, GAMMA, &Silent)?.unshape(&steps, &Silent)
        })
        .unwrap()
    };
    let plain = form(&log);
    assert!(crate::dense::dot(&plain, &plain) < crate::dense::dot(&log.reward, &log.reward));
    log.reward = log.shaped(1.0, GAMMA);
    assert_close(&form(&log), &plain, 1e-2);
}

#[test]
fn faults_name_their_row() {
    let mut log = Log::new(2000, 10);
    let mut candidate = log.reward.clone();
    candidate[1500] = f64::NAN;
    assert_rejected(
        compare_samples(&mut InParts(&log, &candidate, 700), GAMMA, None, &Silent),
        &["row 1500", "candidate", "NaN"],
    );
    let row = (900..).find(|&row| log.episode[row - 1] == log.episode[row]).unwrap();
    log.here[2 * row] += 0.01;
    for size in [row, 2000] {
        assert_rejected(
            compare_samples(&mut InParts(&log, &log.reward, size), GAMMA, None, &Silent),
            &[&format!("row {row}:"), "not the next observation"],
        );
    }
    let short = log.with_steps(&log.reward, 0..100, |steps| {
        compare_samples(&mut Steps { candidate: &[0.0; 99], ..steps }, GAMMA, None, &Silent)
    });
    assert_rejected(short, &["100 rows", "row 99"]);
}

#[test]
fn a_summed_log_gives_the_verdict_of_the_whole() {
    let (sketch, mut rng) = (Sketch::grid(4, 0.2, 0.9), rng(11));
    let visits = Sketch {
        rows: (0..6000).map(|_| sketch.rows[rng.random_range(0..sketch.rows.len())]).collect(),
        ..sketch
    };
    let (noisy, potential) = (noise(&mut rng, 6000), noise(&mut rng, 16));
    let shaped = visits.shaped(&noisy, 2.0, &potential);
    let single = Vec::from_iter(shaped.iter().map(|&r| f64::from(r as f32)));
    let late = Vec::from_iter(shaped.iter().enumerate().map(|(row, r)| r + f64::from(row == 5990)));
    let rewards =
        [("reward", &noisy[..]), ("shaped", &shaped), ("single", &single), ("late", &late)];
    let part = |rows: std::ops::Range<usize>| {
        let mut table: Table = Sketch { rows: visits.rows[rows.clone()].into(), ..visits.clone() }
            .table(&rewards.map(|(name, own)| (name, &own[rows.clone()])));
        table.columns.retain(|(heading, _)| heading != "probability");
        table
    };
    let mut tally = Tally::new(false);
    (0..6).for_each(|at| tally.add(part(1000 * at..1000 * (at + 1)).summed().unwrap()).unwrap());
    let summed = tally.into_model(0.9, &ModelOptions::default(), true).unwrap();
    let whole = bellmap::Model::from_table(part(0..6000), 0.9, &ModelOptions::default()).unwrap();
    assert!(
        summed.rows() <= 8 * whole.transitions() && summed.transitions() == whole.transitions()
    );
    for (name, verdict) in [
        ("shaped", Verdict::Equivalent),
        ("single", Verdict::Equivalent),
        ("late", Verdict::NotEquivalent),
    ] {
        let [ours, theirs] = [&summed, &whole].map(|log| crate::compare::compare(log, name));
        assert_eq!([ours.verdict, theirs.verdict], [verdict; 2]);
        assert_close(&[ours.distance], &[theirs.distance], 1e-6);
    }
}
