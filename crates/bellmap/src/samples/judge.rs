//! From the scores to a verdict that the data can bear.

use rand::{RngExt, SeedableRng};

use super::answer::{Level, Potential, SampleComparison};
use super::fits::{Fit, Slip};
use super::score::{Fits, Group, Scores};
use super::survey::Plan;
use crate::present::{count, digits, grouped};
use crate::{Cause, Verdict};

const FEWEST_ROWS: f64 = 1000.0;
const FEWEST_GROUPS: usize = 10;
const RESAMPLES: usize = 1000;
/// A residual below this share of its reward may be the rounding of single precision, or the ridge.
const NOTHING: f64 = 2e-5;
/// A mistake is named if it leaves at most this share of what correct shaping leaves, in the norm.
const CLEARLY_BETTER: f64 = 0.4;
/// A distance stays if twice the features leave this share of it.
const STAYS: f64 = 0.8;
/// A residual cancels along episodes if its persistence is below this.
const CANCELS: f64 = 0.5;

fn total<'a>(groups: impl Iterator<Item = &'a Group>) -> Group {
    groups.fold(Group::default(), |mut sum, group| (sum.add(group), sum).1)
}

/// Half the distance between two vectors scaled to length 1, from their products. One whose square
/// is within its floor stays zero.
pub fn distance_between([aa, ab, bb]: [f64; 3], floors: [f64; 2]) -> f64 {
    match [aa > floors[0], bb > floors[1]] {
        [true, true] => (0.5 - 0.5 * ab / (aa.sqrt() * bb.sqrt())).clamp(0.0, 1.0).sqrt(),
        [false, false] => 0.0,
        _ => 0.5,
    }
}

fn distance(products: [f64; 3], given: [f64; 2]) -> f64 {
    distance_between(products, given.map(|square| NOTHING.powi(2) * square))
}

/// The middle 95% of a statistic over resampled groups, widened about its estimate if they are few.
pub fn interval(
    estimate: f64,
    groups: usize,
    mut statistic: impl FnMut(&mut dyn FnMut(usize) -> usize) -> f64,
) -> [f64; 2] {
    if groups < 2 {
        return [0.0, 1.0];
    }
    let mut rng = rand_pcg::Pcg64::seed_from_u64(0);
    let mut draws =
        Vec::from_iter((0..RESAMPLES).map(|_| statistic(&mut |len| rng.random_range(0..len))));
    draws.sort_by(f64::total_cmp);
    // Near Student's quantile over the normal one, with the bootstrap's own shrinkage undone.
    let widening = 1.0 + 2.0 / (groups - 1) as f64;
    let [low, high] = [RESAMPLES / 40, RESAMPLES - 1 - RESAMPLES / 40]
        .map(|at| estimate + widening * (draws[at] - estimate));
    [low.clamp(0.0, estimate), high.clamp(estimate, 1.0)]
}

fn causes_of(fit: &Fit, plan: &Plan) -> Vec<Cause> {
    let slip = match fit.slip {
        Slip::None => None,
        Slip::StepBonus => Some(Cause::StepBonus { size: -fit.mix[2] }),
        Slip::TerminalPotential => Some(Cause::TerminalPotential),
        Slip::TimeLimitPotential => Some(Cause::TimeLimitPotential),
        Slip::Clipping => Some(Cause::Clipping {
            low: plan.bounds[0],
            high: plan.bounds[1],
            before_shaping: false,
        }),
    };
    slip.into_iter()
        .chain((fit.gamma != plan.gamma).then_some(Cause::WrongGamma { gamma: fit.gamma }))
        .collect()
}

/// The simplest mistakes that leave clearly less than correct shaping, on both sets of episodes.
fn best_mistake(plan: &Plan, fits: &[Fit], [fitted, held]: [&Group; 2]) -> Option<usize> {
    let left = |group: &Group, at: usize| group.left[at] + NOTHING.powi(2) * group.given[1];
    let is_better = |&at: &usize| {
        [fitted, held].iter().all(|group| {
            (0..3).all(|plain| left(group, at) < CLEARLY_BETTER.powi(2) * left(group, plain))
        })
    };
    // A huge scale can pick a small term out of the reference, and shape the rest away.
    let is_modest = |&at: &usize| {
        fits[at].mix[0].powi(2) * fitted.forms[2][0]
            <= 25.0 * fitted.forms[2][2].max(fitted.forms[2][0])
    };
    let better = Vec::from_iter((3..fits.len()).filter(is_better).filter(is_modest));
    let least = better.iter().map(|&at| left(held, at)).fold(f64::INFINITY, f64::min);
    let good = better.into_iter().filter(|&at| CLEARLY_BETTER.powi(2) * left(held, at) <= least);
    let order = |&at: &usize| (causes_of(&fits[at], plan).len(), at / 3);
    good.min_by(|a, b| order(a).cmp(&order(b)).then(left(held, *a).total_cmp(&left(held, *b))))
}

pub fn judge(plan: Plan, fits: &Fits, scores: Scores, resolution: f64) -> SampleComparison {
    let groups = |is_fitted: bool| {
        scores
            .groups
            .iter()
            .zip(&plan.is_fitted)
            .filter(move |own| own.0.rows > 0.0 && *own.1 == is_fitted)
            .map(|own| own.0)
    };
    let (fitted, held_groups) = (total(groups(true)), Vec::from_iter(groups(false)));
    let held =
        if held_groups.is_empty() { fitted.clone() } else { total(held_groups.iter().copied()) };
    let rows = scores.groups.iter().map(|group| group.rows).sum::<f64>();
    // A class that goes wild on a rare observation swells both forms alike, and would shrink the
    // distance.
    let misfit =
        |level: usize| (held.left[level] + NOTHING.powi(2) * held.given[1]) * held.forms[level][0];
    let level = (0..3).min_by(|&a, &b| misfit(a).total_cmp(&misfit(b))).unwrap_or(0);
    let [inside, outside] =
        [&fitted, &held].map(|group| group.forms.map(|forms| distance(forms, group.given)));
    let [low, high] = interval(outside[level], held_groups.len(), |draw| {
        let drawn = held_groups.iter().map(|_| held_groups[draw(held_groups.len())].forms[level]);
        distance(
            drawn.fold([0.0; 3], |sum, forms| [0, 1, 2].map(|k| sum[k] + forms[k])),
            held.given,
        )
    });

    // Resampling shows only the noise of scoring. The fitted episodes show how much the fit matters.
    let (least, most) = (
        inside.into_iter().fold(outside[level], f64::min),
        inside[level..].iter().copied().fold(outside[level], f64::max),
    );
    let range = [(low - outside[level] + least).max(0.0), (high - outside[level] + most).min(1.0)];

    let mistake = best_mistake(&plan, &fits.explanations, [&fitted, &held]);
    let (at, [aa, ab, bb]) = (mistake.unwrap_or(level), held.forms[level]);
    let (fit, mut causes) = (&fits.explanations[at], causes_of(&fits.explanations[at], &plan));
    let is_explained = held.left[at]
        <= (0.01 * held.left[level] * f64::from(mistake.is_some()))
            .max(0.01 * fit.mix[0].powi(2) * aa);
    if ab < 0.0 && fit.mix[0] > 0.0 && is_explained {
        causes.insert(0, Cause::Sign);
    }
    let [richest, poorer] = [2, 1].map(|level| fitted.forms[level][0]);
    let shows_nothing = [&fitted, &held]
        .iter()
        .any(|group| group.forms[level][0] <= NOTHING.powi(2) * group.given[0])
        || (richest <= 1e-4 * fitted.given[0] && richest <= 0.25 * poorer);
    let (persistence, features) = (scores.residuals[level].persistence(), plan.features.levels());
    let shown = digits(outside[level], 2);
    let reason = if rows < FEWEST_ROWS
        || groups(true).count() + held_groups.len() < FEWEST_GROUPS
        || plan.features.is_starved
    {
        Some(format!(
            "{} cannot both fit a potential and test it. Record more: at least 2,000 steps, \
             in 10 episodes, and 20 for each number in an observation.",
            count(rows as usize, "step")
        ))
    } else if shows_nothing {
        Some(
            "On these rollouts the reference looks like pure shaping, so they show nothing of \
             what it asks for. Record episodes that reach its goal, with a better policy."
                .into(),
        )
    } else if !causes.is_empty() {
        None
    } else if bb <= NOTHING.powi(2) * held.given[1] {
        // The candidate is pure shaping, unless 1e-4 of the reference could hide in its rounding.
        let could_hide =
            1e-8 * aa < NOTHING.powi(2) * held.given[1] || richest < STAYS.powi(2) * poorer;
        could_hide.then(|| {
            "The candidate looks like pure shaping: it leaves the reference out, or its \
             shaping is so large that the reference does not show. Check that, or shape with a \
             smaller potential."
                .into()
        })
    } else if range[1] <= resolution {
        None
    } else if range[0] <= resolution {
        Some(format!(
            "The distance may lie on either side of the resolution {resolution}. Record more episodes."
        ))
    } else if inside[2] < STAYS * inside[1] || inside[2] < 0.6 * outside[level] {
        Some(format!(
            "The distance {shown} may be only a potential that the features miss: on the \
             fitted episodes it falls from {} to {} between {} and {} features. Record more \
             episodes, or pass features that hold the potential.",
            digits(inside[1], 2),
            digits(inside[2], 2),
            grouped(features[1]),
            grouped(features[2])
        ))
    } else if persistence < CANCELS {
        Some(format!(
            "The distance {shown} cancels along episodes, as shaping does, so it may be only \
             a potential that the features miss. Pass features that hold the potential."
        ))
    } else {
        None
    };
    let verdict = match reason {
        Some(_) => Verdict::Undecided,
        None if causes.is_empty() && range[1] <= resolution => Verdict::Indistinguishable,
        None => Verdict::NotEquivalent,
    };
    if verdict != Verdict::NotEquivalent {
        causes.clear();
    } else if causes.is_empty() || !is_explained {
        causes.push(Cause::Residual {
            count: rows as usize,
            of: rows as usize,
            transitions: Vec::new(),
        });
    }
    SampleComparison {
        verdict,
        reason,
        distance: outside[level],
        interval: range,
        resolution,
        scale: (!shows_nothing).then_some(-fit.mix[0]),
        causes,
        worst: scores.residuals[level].worst.clone(),
        levels: [0, 1, 2].map(|at| Level {
            features: features[at],
            fitted: inside[at],
            held_out: outside[at],
        }),
        persistence,
        steps: [fitted.rows as u64, (rows - fitted.rows) as u64],
        potential: Potential {
            coefficients: fit.coefficients.clone(),
            gamma: plan.gamma,
            features: plan.features,
        },
    }
}
