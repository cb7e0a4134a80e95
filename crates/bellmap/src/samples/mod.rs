//! Rewards on rollouts with continuous observations (Appendix C): potentials come from features.
//!
//! The work is three passes over the log, and two more if it is undecided. Each reduces any part
//! of it to a summary of fixed size, and summaries merge, so a log may be streamed or spread over
//! machines.

mod answer;
mod columns;
mod features;
mod fits;
mod functions;
mod judge;
mod moments;
mod random;
mod score;
mod steps;
mod survey;

pub use answer::{Level, Potential, SampleComparison};
pub use columns::SampleColumns;
pub use functions::{RewardFunctions, SampledDistances, SampledOptions, sampled_distances};
use moments::Moments;
pub use score::Outlier;
use score::{Fits, Scores};
use serde::{Deserialize, Serialize};
use steps::Walk;
pub use steps::{Steps, check_lengths};
use survey::{Plan, Survey};

use crate::error::reject;
use crate::observer::watched;
use crate::{Cause, Observer, Result, Verdict, discount};

#[derive(Clone, Debug, Serialize, Deserialize)]
enum Task {
    Survey,
    Fit(Plan),
    Score(Plan, Fits),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
enum Content {
    Survey(Survey),
    Moments(Moments),
    Scores(Scores),
}

/// What one pass wants of each part of a log.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Pass(Task);

/// What a pass found in some rows. Its size does not depend on their number.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Summary(Content);

impl Pass {
    /// Reduces some rows. Every fault in them is an error that names its row.
    pub fn summarise(&self, steps: Steps, observer: &dyn Observer) -> Result<Summary> {
        watched(steps.rows() * 32, observer, |watch| {
            watch.check("reading", None)?;
            let walk = Walk::new(steps)?;
            if let Task::Fit(plan) | Task::Score(plan, _) = &self.0
                && plan.features.width != steps.width
            {
                reject!("row {}: the log changed between two passes over it", steps.first_row);
            }
            Ok(Summary(match &self.0 {
                Task::Survey => Content::Survey(Survey::of(&walk)),
                Task::Fit(plan) => Content::Moments(Moments::of(&walk, plan, watch)?),
                Task::Score(plan, fits) => Content::Scores(Scores::of(&walk, plan, fits, watch)?),
            }))
        })
    }
}

impl Summary {
    /// The summary of these rows and of those that follow them.
    pub fn merge(self, later: Self) -> Result<Self> {
        Ok(Self(match (self.0, later.0) {
            (Content::Survey(own), Content::Survey(later)) => Content::Survey(own.merge(later)?),
            (Content::Moments(own), Content::Moments(later)) => Content::Moments(own.merge(later)),
            (Content::Scores(own), Content::Scores(later)) => Content::Scores(own.merge(later)),
            _ => reject!("summaries of different passes cannot be merged"),
        }))
    }
}

/// Rollouts that can be gone over several times.
pub trait Rollouts {
    /// Summarises every part, and merges the summaries in order.
    fn reduce(&mut self, pass: &Pass, observer: &dyn Observer) -> Result<Summary>;
}

impl Rollouts for Steps<'_> {
    fn reduce(&mut self, pass: &Pass, observer: &dyn Observer) -> Result<Summary> {
        pass.summarise(*self, observer)
    }
}

/// One pass, and what it should give.
macro_rules! pass {
    ($rollouts:expr, $observer:expr, $task:expr => $content:ident) => {
        match $rollouts.reduce(&Pass($task), $observer)?.0 {
            Content::$content(content) => content,
            _ => reject!("the summary is of another pass"),
        }
    };
}

/// Says whether the candidate is the reference with shaping, as far as some rollouts can show.
///
/// Potentials are fitted on some episodes, and all is scored on the others. `resolution` is the
/// distance below which rewards are indistinguishable; the default is 0.01.
pub fn compare_samples(
    rollouts: &mut dyn Rollouts,
    gamma: f64,
    resolution: Option<f64>,
    observer: &dyn Observer,
) -> Result<SampleComparison> {
    let resolution = resolution.unwrap_or(0.01);
    if !(resolution > 0.0 && resolution < 0.5) {
        reject!("the resolution must be between 0 and 0.5, such as 0.01, not {resolution}");
    }
    let (gamma, survey) =
        (discount(Some(gamma))?, pass!(rollouts, observer, Task::Survey => Survey));
    let mut attempt = |guess: &[f64]| {
        let plan = survey.plan(gamma, true, guess)?;
        let moments = pass!(rollouts, observer, Task::Fit(plan.clone()) => Moments);
        let fits = watched(plan.features.len().pow(2), observer, |_| {
            Ok(Fits {
                forms: fits::canonical(&moments, &plan),
                explanations: fits::explanations(&moments, &plan),
            })
        })?;
        drop(moments);
        let scores = pass!(rollouts, observer, Task::Score(plan.clone(), fits.clone()) => Scores);
        Ok(judge::judge(plan, &fits, scores, resolution))
    };
    let first = attempt(&[])?;
    if first.verdict != Verdict::Undecided || first.scale.is_none() {
        return Ok(first);
    }
    // Richer features may settle it, but a difference that only they show is their own noise.
    let second = attempt(&first.potential.coefficients)?;
    let is_settled = second.verdict == Verdict::Indistinguishable
        || second.causes.iter().any(|cause| !matches!(cause, Cause::Residual { .. }));
    Ok(
        if is_settled || (second.verdict == Verdict::Undecided && second.distance < first.distance)
        {
            second
        } else {
            first
        },
    )
}

/// Finds the potential whose shaping is nearest to the reference, among those that the features
/// make. [`Potential::unshape`] then gives the canonical form. The candidate plays no part.
pub fn canonicalize_samples(
    rollouts: &mut dyn Rollouts,
    gamma: f64,
    observer: &dyn Observer,
) -> Result<Potential> {
    let plan = pass!(rollouts, observer, Task::Survey => Survey).plan(
        discount(Some(gamma))?,
        false,
        &[],
    )?;
    let moments = pass!(rollouts, observer, Task::Fit(plan.clone()) => Moments);
    let richest = fits::canonical(&moments, &plan).into_iter().rfind(|fit| fit.mix[0] == 1.0);
    Ok(Potential {
        coefficients: richest.map_or(Vec::new(), |fit| fit.coefficients),
        gamma,
        features: plan.features,
    })
}
