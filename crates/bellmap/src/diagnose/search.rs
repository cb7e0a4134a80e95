//! Which mistakes explain the candidate: the fewest that fit, and of those the first.

use super::fit::{Clip, Fit, Hypothesis, Parameters, Setting};
use super::problem::Problem;
use super::{Cause, Excess};
use crate::linalg::vector::{self, Extent};
use crate::model::Graph;
use crate::{Result, parallel};

/// The residual's transitions that are listed.
const LISTED: usize = 20;
/// A fit that leaves fewer equations unspent is one that noise would give as well.
const SPARE: isize = 2;
/// Explanations from a sample that are tried on all rows.
const VERIFIED: usize = 3;
/// The rows that these causes must explain, more than a corrupted row or two would give them.
const GAMMA_PRICE: usize = 3;
const CLIP_PRICE: usize = 2;
const VARIED: usize = 8;
const GAMMAS: [f64; 9] = [1.0, 0.999, 0.99, 0.95, 0.9, 0.8, 0.6, 0.3, 0.0];

/// Single mistakes in their order of precedence, then pairs. A step bonus and a kept potential make
/// no pair, since the second can stand in for the first.
fn hypotheses() -> impl Iterator<Item = Hypothesis> {
    let none = Hypothesis::default();
    let [step, keeps, gamma] = [
        Hypothesis { step: true, ..none },
        Hypothesis { keeps: true, ..none },
        Hypothesis { gamma: true, ..none },
    ];
    let clipped = |others: Hypothesis| {
        [Clip::Candidate, Clip::Reference].map(|clip| Hypothesis { clip, ..others })
    };
    let mistimed = [step, keeps].map(|other| Hypothesis { gamma: true, ..other });
    [none, step, keeps, gamma]
        .into_iter()
        .chain(clipped(none))
        .chain(mistimed)
        .chain([step, keeps, gamma].into_iter().flat_map(clipped))
}

/// Some rows, as both of their graphs.
struct Ground<'a> {
    problem: &'a Problem,
    graphs: [std::sync::OnceLock<Graph>; 2],
    setting: Setting<'a>,
}

impl<'a> Ground<'a> {
    fn new(problem: &'a Problem, setting: Setting<'a>) -> Self {
        Self { problem, graphs: Default::default(), setting }
    }

    fn graph(&self, keeps: bool) -> &Graph {
        self.graphs[usize::from(keeps)].get_or_init(|| self.problem.graph(keeps))
    }

    fn fit(&self, hypothesis: Hypothesis, start: Parameters, rounds: Option<usize>) -> Result<Fit> {
        self.refine(Fit::new(self.problem, hypothesis, start), rounds)
    }

    fn refine(&self, fit: Fit, rounds: Option<usize>) -> Result<Fit> {
        let graph = self.graph(fit.hypothesis.keeps);
        fit.refine(self.problem, graph, &self.setting, rounds)
    }

    /// The best fit from the two most promising of some starts.
    fn best_fit(&self, hypothesis: Hypothesis, mut starts: Vec<Parameters>) -> Result<Option<Fit>> {
        if starts.len() > 2 {
            // A job that a thread takes on while it waits must not wait for the graph too.
            self.graph(hypothesis.keeps);
            let trial = |start| Ok((self.fit(hypothesis, start, Some(1))?.misfit, start));
            let mut tried =
                parallel::map(starts.into_iter(), trial).into_iter().collect::<Result<Vec<_>>>()?;
            tried.sort_by(|a, b| a.0.total_cmp(&b.0));
            starts = tried.into_iter().take(2).map(|(_, start)| start).collect();
        }
        let mut best: Option<Fit> = None;
        for start in starts {
            if best.as_ref().is_none_or(|best| best.outliers > 0 || !self.keeps_reference(best)) {
                let fit = self.fit(hypothesis, start, None)?;
                best = best
                    .into_iter()
                    .chain([fit])
                    .min_by_key(|fit| (!self.keeps_reference(fit), fit.outliers));
            }
        }
        Ok(best)
    }

    /// Whether the reference has any part in a fit.
    fn keeps_reference(&self, fit: &Fit) -> bool {
        let (largest, [low, high]) = (self.setting.sizes[0].1, fit.parameters.bounds);
        let is_ordered = fit.hypothesis.clip != Clip::Reference || low <= high + 1e-9 * high.abs();
        is_ordered && (largest == 0.0 || fit.parameters.scale.abs() * largest > 20.0 * fit.slack)
    }

    /// The fit with no mistake, and a positive scale: the best, or else 1.
    fn baseline(&self, free: Fit, start: Parameters, rounds: Option<usize>) -> Result<Fit> {
        if free.parameters.scale > 0.0 && self.keeps_reference(&free) {
            return Ok(free);
        }
        let setting = Setting { fixes_scale: true, ..self.setting };
        Fit::new(self.problem, Hypothesis::default(), start).refine(
            self.problem,
            self.graph(false),
            &setting,
            rounds,
        )
    }

    /// Whether a fit leaves nothing on all but one row in `share`, and could not be luck.
    fn stands(&self, fit: &Fit, share: usize) -> bool {
        let clips = fit.hypothesis.clip == Clip::None || fit.clipped.contains(&true);
        fit.outliers <= self.problem.rows.len() / share
            && fit.spare >= SPARE
            && clips
            && self.keeps_reference(fit)
    }
}

fn causes_of(fit: &Fit, right_gamma: f64) -> Vec<Cause> {
    let (Hypothesis { step, keeps, gamma, clip }, Parameters { scale, bonus, gamma: used, bounds }) =
        (fit.hypothesis, fit.parameters);
    let tidy = |x: f64| crate::present::digits(x, 10).parse().unwrap_or(x);
    let [low, high] = [0, 1].map(|side| fit.clipped[side].then(|| tidy(bounds[side])));
    let all = [
        (scale < 0.0, Cause::Sign),
        (step && bonus.abs() > fit.slack, Cause::StepBonus { size: tidy(bonus) }),
        (keeps, Cause::TerminalPotential),
        (
            gamma && (used - right_gamma).abs() > 1e-8,
            Cause::WrongGamma { gamma: (used * 1e9).round() / 1e9 },
        ),
        (
            clip != Clip::None,
            Cause::Clipping { low, high, before_shaping: clip == Clip::Reference },
        ),
    ];
    all.into_iter().filter(|entry| entry.0).map(|entry| entry.1).collect()
}

/// The number of distinct values, up to `VARIED`.
fn variety(values: impl Iterator<Item = f64>) -> usize {
    let mut seen = rustc_hash::FxHashSet::default();
    values.filter(|&value| seen.insert((value as f32 + 0.0).to_bits())).take(VARIED).count()
}

/// Where to start fitting a hypothesis. There is nowhere if it cannot apply.
fn starts(
    whole: &Problem,
    hypothesis: Hypothesis,
    plain: Parameters,
    setting: &Setting,
) -> Vec<Parameters> {
    let rows = &whole.rows;
    let applies = !(hypothesis.step && setting.frees_constant)
        && (!hypothesis.keeps || rows.iter().any(|row| row.ends));
    let extent = |of: fn(&super::problem::Row) -> f64| {
        rows.iter().fold(Extent::EMPTY, |extent, row| extent.with(of(row)))
    };
    let bounds = match hypothesis.clip {
        Clip::None => vec![plain.bounds],
        Clip::Candidate => {
            let Extent { low, high } = extent(|row| row.candidate);
            let is_shared =
                |bound: &f64| rows.iter().filter(|row| row.candidate == *bound).nth(1).is_some();
            let bounds = [(low, -1.0), (high, 1.0)]
                .map(|(bound, side)| Some(bound).filter(is_shared).unwrap_or(side * f64::INFINITY));
            let open = || rows.iter().filter(|row| !bounds.contains(&row.candidate));
            // One bonus for some steps and none for the rest can often be read as clipped shaping too.
            let [reference, candidate] = [
                variety(open().map(|row| row.reference)),
                variety(open().map(|row| row.candidate)),
            ];
            let is_varied = candidate > (reference + 1).min(VARIED - 1);
            Vec::from_iter((is_varied && bounds != plain.bounds).then_some(bounds))
        }
        Clip::Reference => {
            let own = extent(|row| row.reference);
            let inset = |share: f64| [own.low + share * own.span(), own.high - share * own.span()];
            [[-1.0, 1.0], inset(0.01), inset(0.3)]
                .into_iter()
                .filter(|[low, high]| own.span() > 0.0 && (own.low < *low || own.high > *high))
                .collect()
        }
    };
    let gammas = if hypothesis.gamma { &GAMMAS[..] } else { &[plain.gamma] };
    let all = bounds
        .iter()
        .flat_map(|&bounds| gammas.iter().map(move |&gamma| Parameters { bounds, gamma, ..plain }));
    all.filter(|_| applies).collect()
}

/// The places of the largest entries.
pub fn largest(values: &[f64], count: usize) -> Vec<usize> {
    let mut places: Vec<usize> = (0..values.len()).collect();
    let order = |a: &usize, b: &usize| values[*b].abs().total_cmp(&values[*a].abs()).then(a.cmp(b));
    if count < places.len() {
        places.select_nth_unstable_by(count, order);
        places.truncate(count);
    }
    places.sort_by(order);
    places
}

/// Rows round which every mistake would show: those that fit worst, and those that stand out.
fn seeds(problem: &Problem, plain: &Fit) -> Vec<usize> {
    let (rows, mut seeds) = (&problem.rows, largest(&plain.residual, 8));
    let ending: Vec<usize> = (0..rows.len()).filter(|&at| rows[at].ends).collect();
    seeds.extend(ending.iter().step_by(ending.len() / 8 + 1));
    seeds.extend((0..rows.len()).step_by(rows.len() / 4));
    let order = |a: &usize, b: &usize| rows[*a].reference.total_cmp(&rows[*b].reference);
    seeds.extend(
        [(0..rows.len()).min_by(order), (0..rows.len()).max_by(order)].into_iter().flatten(),
    );
    seeds
}

/// What a search among the hypotheses found.
#[derive(Default)]
struct Explanations {
    /// The fits that explain more than they cost, the best first.
    found: Vec<(Fit, Vec<Cause>)>,
    /// The fit with no mistake, if it leaves few rows.
    faultless: Option<Fit>,
}

fn explanations(
    ground: &Ground,
    whole: &Problem,
    plain: Parameters,
    share: usize,
) -> Result<Explanations> {
    let (mut found, mut misfits, mut faultless) = (Vec::new(), Vec::new(), None);
    let (mut unexplained, endings) = (0, ground.problem.endings());
    for hypothesis in hypotheses() {
        let least_price = GAMMA_PRICE * usize::from(hypothesis.gamma)
            + CLIP_PRICE * usize::from(hypothesis.clip != Clip::None);
        if least_price > unexplained {
            continue;
        }
        let Some(fit) =
            ground.best_fit(hypothesis, starts(whole, hypothesis, plain, &ground.setting))?
        else {
            continue;
        };
        if hypothesis == Hypothesis::default() {
            let baseline = ground.baseline(fit.clone(), plain, None)?;
            unexplained = baseline.outliers;
            faultless = ground.stands(&baseline, share).then_some(baseline);
        }
        let mut causes = causes_of(&fit, plain.gamma);
        misfits.extend(
            causes.last().filter(|_| causes.len() == 1).map(|cause| (cause.kind(), fit.misfit)),
        );
        let price = |cause: &Cause| match cause {
            Cause::WrongGamma { .. } => GAMMA_PRICE,
            Cause::Clipping { .. } => CLIP_PRICE,
            _ if fit.outliers == 0 => 1,
            Cause::TerminalPotential => 1 + endings,
            _ => 2,
        };
        let pays = fit.outliers.saturating_add(causes.iter().map(price).sum()) <= unexplained;
        if matches!(causes.len(), 1 | 2) && pays && ground.stands(&fit, share) {
            // The main cause is the one that comes nearer on its own.
            let alone = |cause: &Cause| {
                misfits
                    .iter()
                    .filter(|own| own.0 == cause.kind())
                    .map(|own| own.1)
                    .fold(f64::INFINITY, f64::min)
            };
            if causes[0] != Cause::Sign {
                causes.sort_by(|a, b| alone(a).total_cmp(&alone(b)));
            }
            let is_final =
                fit.outliers == 0 && causes.len() == 1 && std::ptr::eq(ground.problem, whole);
            found.push((fit, causes));
            if is_final {
                break;
            }
        }
        // An exact single cause beats any pair.
        let is_last_single =
            hypothesis == Hypothesis { clip: Clip::Reference, ..Default::default() };
        if unexplained == 0
            || (is_last_single
                && found.iter().any(|(fit, causes)| fit.outliers == 0 && causes.len() == 1))
        {
            break;
        }
    }
    // A cause counts as two rows, or as one if it is linear and leaves none.
    let is_linear =
        |cause: &&Cause| !matches!(cause, Cause::WrongGamma { .. } | Cause::Clipping { .. });
    found.sort_by_key(|(fit, causes)| match fit.outliers {
        0 => (2 * causes.len() - causes.iter().filter(is_linear).count(), 0),
        left => (2 * causes.len() + left, left),
    });
    Ok(Explanations { found, faultless })
}

/// The causes, the main one first. `describe` names a transition of the compared part.
pub fn causes(
    problem: &Problem,
    gamma: f64,
    setting: Setting,
    describe: impl Fn(usize, f64) -> Excess,
) -> Result<Vec<Cause>> {
    let residual = |fit: &Fit, count: usize| {
        let listed = largest(&fit.residual, count.min(LISTED)).into_iter();
        let transitions = listed
            .map(|at| describe(problem.rows[at].transition as usize, fit.residual[at]))
            .collect();
        Cause::Residual { count, of: problem.rows.len(), transitions }
    };
    let (whole, none) = (Ground::new(problem, setting), Hypothesis::default());
    let plain =
        Parameters { scale: 1.0, bonus: 0.0, gamma, bounds: [f64::NEG_INFINITY, f64::INFINITY] };
    let squares = whole.fit(none, plain, Some(1))?;
    // A candidate that is only shaping has no reference in it to have made a mistake with.
    let is_empty = squares.outliers == 0 && !whole.keeps_reference(&squares);
    let sample = problem
        .is_worth_sampling()
        .then(|| problem.sample(whole.graph(false), &seeds(problem, &squares)));
    let Explanations { found, faultless } = match &sample {
        _ if is_empty => Explanations::default(),
        Some(sample) => explanations(&Ground::new(sample, setting), problem, plain, 10)?,
        None => explanations(&whole, problem, plain, 100)?,
    };
    let mut best: Option<(Fit, Vec<Cause>)> = None;
    for (mut fit, mut causes) in found.into_iter().take(if sample.is_some() { VERIFIED } else { 1 })
    {
        if let Some(sample) = &sample {
            fit = whole.refine(fit.widened(sample, problem), None)?;
            let order: Vec<_> = causes.iter().map(Cause::kind).collect();
            causes = causes_of(&fit, plain.gamma);
            causes.sort_by_key(|cause| order.iter().position(|&kind| kind == cause.kind()));
        }
        if whole.stands(&fit, 100)
            && !causes.is_empty()
            && best.as_ref().is_none_or(|best| fit.outliers + 2 < best.0.outliers)
        {
            best = Some((fit, causes));
        }
        if best.as_ref().is_some_and(|best| best.0.outliers <= LISTED) {
            break;
        }
    }
    if let Some((fit, mut causes)) = best {
        causes.extend((fit.outliers > 0).then(|| residual(&fit, fit.outliers)));
        return Ok(causes);
    }
    let widened = faultless.zip(sample).map(|(fit, sample)| fit.widened(&sample, problem));
    let start = widened.unwrap_or_else(|| squares.clone());
    let robust = whole.baseline(whole.refine(start, None)?, plain, None)?;
    // Where the misses are not few, a fit that ignores some rows is no nearer to the truth.
    let fit = if robust.outliers <= problem.rows.len() / 3 && vector::is_finite(&robust.residual) {
        robust
    } else {
        whole.baseline(squares, plain, Some(1))?
    };
    Ok(vec![residual(&fit, fit.outliers)])
}
