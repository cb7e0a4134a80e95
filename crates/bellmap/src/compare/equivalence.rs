//! Is the candidate a positive multiple of the reference plus a gradient, as far as the digits go?

use std::borrow::Cow;

use super::side::Side;
use crate::Result;
use crate::calculus::{Projector, Weighted};
use crate::linalg::vector;
use crate::model::precision::{DOUBLE, Precision};
use crate::observer::Watch;
use crate::parallel;

/// A fit stands when every residual is within this many slacks.
const ACCEPTED: f64 = 4.0;
/// There is none when, under any weights, the least residual is above this many in the mean square.
const REFUTED: f64 = 2.0;
const MOST_REFITS: usize = 8;
/// Slack above this share of the reward itself hides too much.
pub const SWAMPED: f64 = 0.05;

pub enum Equivalence {
    /// `residual` is the most that the fit misses on a transition. `exact` is to double precision.
    Holds {
        scale: f64,
        residual: f64,
        exact: bool,
    },
    Fails,
    /// The rounding of the named reward hides the answer.
    Swamped(String),
    /// The fit was neither found nor refuted.
    Unsettled,
}

enum Fit {
    Within { scale: f64, residual: f64, slack: f64 },
    Outside,
    Unsettled,
}

/// Which errors a fit may leave.
#[derive(Clone, Copy, PartialEq)]
enum Level {
    Doubles,
    Stored,
}

pub struct Fitter<'a> {
    pub weighted: Weighted<'a>,
    pub watch: Watch<'a>,
}

/// What the fits say of two rewards.
pub struct Finding {
    pub equivalence: Equivalence,
    pub distance: f64,
}

impl Fitter<'_> {
    /// How far `target` less `scale` times `basis` may be from a gradient on each transition.
    fn slack(&self, target: &Side, basis: Option<&Side>, scale: f64, level: Level) -> Vec<f64> {
        let potential = |state: usize| {
            let of_basis = basis.map_or(0.0, |basis| scale * basis.form.core_potential[state]);
            target.form.core_potential[state].abs() + of_basis.abs()
        };
        let mut slack = vec![0.0; self.weighted.weights.len()];
        for (side, factor) in
            [(target, 1.0)].into_iter().chain(basis.map(|basis| (basis, scale.abs())))
        {
            let precision =
                if level == Level::Stored { side.precision } else { Precision::DOUBLES };
            let size: Vec<f64> = side
                .surroundings
                .iter()
                .enumerate()
                .map(|(s, around)| factor * around + potential(s))
                .collect();
            let absolute = factor * precision.absolute;
            let precision = Precision { absolute, ..precision };
            let add = |t: usize, slack: f64, state: usize, next: usize| {
                slack + precision.slack(factor * side.magnitude[t], size[state].max(size[next]))
            };
            self.weighted.update(&mut slack, add);
        }
        // Least squares spreads the error of the largest numbers over the rest.
        let largest = vector::largest(&slack);
        let floor =
            (if level == Level::Stored { 1e-6 } else { 1e-2 } * largest).max(f64::MIN_POSITIVE);
        let doubles = 1e-2 * DOUBLE * vector::largest(&target.surroundings);
        slack.iter_mut().for_each(|slack| *slack = slack.max(floor).max(doubles));
        slack
    }

    /// Looks for a scale and a potential that leave every transition within its slack.
    ///
    /// Least squares under any weights can refute that, and its residual can prove it. Between
    /// the two, weight moves to the transitions that miss (Lawson's method). So the answer depends
    /// neither on the user's weights nor on how many transitions fit.
    fn fit(&self, target: &Side, basis: Option<&Side>, level: Level) -> Result<Fit> {
        let mut weights = Cow::Borrowed(self.weighted.weights);
        let mut residual = target.form.canonical.clone();
        let mut direction = basis.map(|basis| Cow::Borrowed(&basis.form.canonical[..]));
        let (mut scale, mut errors) =
            (0.0, (target.form.error, basis.map_or(0.0, |basis| basis.form.error)));
        for refit in 0..=MOST_REFITS {
            let weighted = Weighted { weights: &weights, ..self.weighted };
            if let Some(direction) = &direction {
                let step = weighted.coefficient(&residual, direction);
                vector::update(&mut residual, direction, |residual, direction| {
                    residual - step * direction
                });
                scale += step;
            }
            let slack = self.slack(target, basis, scale, level);
            if weighted.norm(&residual)
                > REFUTED * weighted.norm(&slack) + errors.0 + scale.abs() * errors.1
            {
                return Ok(Fit::Outside);
            }
            if residual
                .iter()
                .zip(&slack)
                .all(|(residual, slack)| residual.abs() <= ACCEPTED * slack)
            {
                return Ok(Fit::Within {
                    scale,
                    residual: vector::largest(&residual),
                    slack: self.weighted.norm(&slack),
                });
            }
            let largest = vector::largest(&slack);
            weights = Cow::Owned(parallel::tabulate(slack.len(), slack.len(), |t| match refit {
                0 => (largest / slack[t]).powi(2),
                _ => weights[t] * (residual[t] / slack[t]).powi(2).clamp(1.0, 1e3),
            }));
            drop(slack);
            let mut projector = Projector::new(Weighted { weights: &weights, ..self.weighted });
            let projection = projector.project(residual.into(), 1e-6, self.watch)?;
            (residual, errors) = (projection.canonical, (projection.error, 0.0));
            if let Some(old) = direction.take() {
                direction = Some(projector.project(old, 1e-9, self.watch)?.canonical.into());
            }
        }
        Ok(Fit::Unsettled)
    }

    /// The first level at which there is a fit, or else what the last one found.
    fn best_fit(&self, target: &Side, basis: Option<&Side>) -> Result<(Fit, Level)> {
        let rounded =
            basis.into_iter().chain([target]).any(|side| side.precision != Precision::DOUBLES);
        match self.fit(target, basis, Level::Doubles)? {
            Fit::Outside | Fit::Unsettled if rounded => {
                Ok((self.fit(target, basis, Level::Stored)?, Level::Stored))
            }
            fit => Ok((fit, Level::Doubles)),
        }
    }

    /// The level at which a reward is nothing but shaping, if it is.
    fn flatness(&self, side: &Side) -> Result<Option<Level>> {
        let (fit, level) = self.best_fit(side, None)?;
        Ok(matches!(fit, Fit::Within { .. }).then_some(level))
    }

    /// Whether a reward is nothing but shaping, or `None` if the fit does not settle.
    pub fn is_shaping(&self, side: &Side) -> Result<Option<bool>> {
        Ok(match self.best_fit(side, None)?.0 {
            Fit::Within { .. } => Some(true),
            Fit::Outside => Some(false),
            Fit::Unsettled => None,
        })
    }

    pub fn find(&self, reference: &Side, candidate: &Side) -> Result<Finding> {
        if reference.reward == candidate.reward {
            let equivalence = Equivalence::Holds { scale: 1.0, residual: 0.0, exact: true };
            return Ok(Finding { equivalence, distance: 0.0 });
        }
        let flat = (self.flatness(reference)?, self.flatness(candidate)?);
        let swamped = |side: &Side| Equivalence::Swamped(side.describe());
        let own_slack = |side| self.weighted.norm(&self.slack(side, None, 0.0, Level::Stored));
        let (a, b) = (&reference.form, &candidate.form);
        let equivalence = match flat {
            (Some(Level::Doubles), Some(level)) => {
                let residual = vector::largest(&a.canonical) + vector::largest(&b.canonical);
                Equivalence::Holds { scale: 1.0, residual, exact: level == Level::Doubles }
            }
            // Shaping so large that the other reward would not show beside it proves nothing.
            (Some(Level::Doubles), None) if own_slack(reference) > SWAMPED * b.norm => {
                swamped(reference)
            }
            (None, Some(Level::Doubles)) if own_slack(candidate) > SWAMPED * a.norm => {
                swamped(candidate)
            }
            (Some(Level::Doubles), None) | (None, Some(Level::Doubles)) => Equivalence::Fails,
            _ => match self.best_fit(candidate, Some(reference))? {
                (Fit::Within { scale, residual, slack }, level)
                    if slack <= SWAMPED * scale.abs() * a.norm =>
                {
                    match scale > 0.0 {
                        true => {
                            Equivalence::Holds { scale, residual, exact: level == Level::Doubles }
                        }
                        false => Equivalence::Fails,
                    }
                }
                _ if flat.0.is_some() => swamped(reference),
                _ if flat.1.is_some() => swamped(candidate),
                (Fit::Within { .. }, _)
                    if own_slack(reference) * b.norm > own_slack(candidate) * a.norm =>
                {
                    swamped(reference)
                }
                (Fit::Within { .. }, _) => swamped(candidate),
                (Fit::Outside, _) => Equivalence::Fails,
                (Fit::Unsettled, _) => Equivalence::Unsettled,
            },
        };
        let distance = match (&equivalence, flat) {
            (Equivalence::Holds { exact: true, .. }, _)
            | (Equivalence::Holds { .. }, (Some(_), _)) => 0.0,
            _ => {
                let unit = |norm: f64, flat| {
                    if flat == Some(Level::Doubles) || norm == 0.0 { 0.0 } else { 1.0 / norm }
                };
                let (to_a, to_b) = (unit(a.norm, flat.0), unit(b.norm, flat.1));
                self.weighted.half_distance((&a.canonical, to_a), (&b.canonical, to_b))
            }
        };
        Ok(Finding { equivalence, distance })
    }
}
