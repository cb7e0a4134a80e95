//! What the samples' functions return.

use std::fmt;

use serde::{Deserialize, Serialize, Serializer};

use super::features::Features;
use super::score::Outlier;
use super::steps::{Steps, check_numbers};
use crate::diagnose::Explained;
use crate::error::reject;
use crate::linalg::vector;
use crate::observer::watched;
use crate::present::{self, Number, digits, grouped};
use crate::{Cause, Column, Observer, Result, Table, Verdict, parallel};

/// A fitted potential, as a function of the observation.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Potential {
    pub(super) features: Features,
    pub(super) coefficients: Vec<f64>,
    pub(super) gamma: f64,
}

impl Potential {
    /// The numbers in one observation.
    pub fn width(&self) -> usize {
        self.features.width
    }

    /// Its value at each of some observations, which lie one after another.
    pub fn values(&self, observations: &[f64], observer: &dyn Observer) -> Result<Vec<f64>> {
        let (width, len) = (self.width(), self.features.len());
        if !observations.len().is_multiple_of(width) {
            reject!("an observation must have {}", present::count(width, "number"));
        }
        check_numbers("observation", observations, width, 0)?;
        watched(observations.len() * 32, observer, |watch| {
            let parts = parallel::map(observations.chunks(64 * width), |some| {
                watch.check("evaluating", None)?;
                let mut values = vec![0.0; some.len() / width * len];
                self.features.evaluate(&Vec::from_iter(some.chunks(width)), &mut values);
                Ok(Vec::from_iter(values.chunks(len).map(|own| {
                    vector::dot_here(&own[..self.coefficients.len()], &self.coefficients)
                })))
            });
            Ok(parts.into_iter().collect::<Result<Vec<_>>>()?.concat())
        })
    }

    /// Each step's reference less this potential's shaping.
    pub fn unshape(&self, steps: &Steps, observer: &dyn Observer) -> Result<Vec<f64>> {
        steps.check()?;
        let (here, there) = (
            self.values(steps.observations, observer)?,
            self.values(steps.next_observations, observer)?,
        );
        let shaping =
            |row: usize| if steps.ends(row) { 0.0 } else { self.gamma * there[row] } - here[row];
        Ok((0..here.len()).map(|row| steps.reference[row] - shaping(row)).collect())
    }
}

/// The distance under one class of features.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Level {
    /// The number of features.
    pub features: usize,
    /// On the episodes that the potentials were fitted to.
    pub fitted: f64,
    /// On the others.
    pub held_out: f64,
}

/// Whether two rewards differ by more than shaping, on rollouts with continuous observations.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SampleComparison {
    /// `Indistinguishable`, `NotEquivalent` or `Undecided`.
    pub verdict: Verdict,
    /// Why the verdict is `Undecided`, and what would help.
    pub reason: Option<String>,
    /// Half the distance between the canonical forms scaled to length 1, on held-out episodes.
    pub distance: f64,
    /// A 95% interval from resampled episodes, widened by how far the fitted episodes disagree.
    pub interval: [f64; 2],
    /// `Indistinguishable` means that the interval lies below this.
    pub resolution: f64,
    /// The multiple of the reference that fits best, if the rollouts show the reference.
    pub scale: Option<f64>,
    /// For `NotEquivalent`, the main one first.
    pub causes: Vec<Cause>,
    /// The ten rows that correct shaping explains worst.
    pub worst: Vec<Outlier>,
    /// The distance as the features get richer.
    pub levels: [Level; 3],
    /// How much of the difference adds up along episodes: about 1 for noise, and near 0 for shaping.
    pub persistence: f64,
    /// The numbers of steps that were fitted to, and held out.
    pub steps: [u64; 2],
    /// The potential that the candidate shapes with, if it has the causes that are named.
    pub potential: Potential,
}

impl SampleComparison {
    /// The worst rows: `row` and `excess`.
    pub fn to_table(&self) -> Table {
        let mut table = Table::default();
        table.push("row", Column::Integers(self.worst.iter().map(|at| at.row as i64).collect()));
        table.push("excess", Column::Numbers(self.worst.iter().map(|at| at.excess).collect()));
        table
    }
}

impl fmt::Display for SampleComparison {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match &self.reason {
            Some(reason) => write!(
                out,
                "Undecided: these rollouts cannot tell whether the rewards ask for the same behaviour.\n\n{reason}"
            )?,
            None if self.verdict == Verdict::NotEquivalent => write!(
                out,
                "Not equivalent: no positive scale and potential turn the reference into the \
                 candidate on these rollouts."
            )?,
            None => write!(
                out,
                "Indistinguishable: on these rollouts the candidate is {} times the reference \
                 plus potential shaping, to a resolution of {}.",
                digits(self.scale.unwrap_or(1.0), 3),
                self.resolution
            )?,
        }
        self.causes
            .iter()
            .try_for_each(|cause| write!(out, "\n\n{}", cause.describe(self.potential.gamma)))?;
        if self.verdict == Verdict::NotEquivalent {
            write!(out, "\n\nCorrect shaping explains these rows worst:")?;
            present::grid(
                out,
                &["row", "too high by"],
                self.worst.len().min(5),
                usize::MAX,
                |at| vec![self.worst[at].row.to_string(), digits(self.worst[at].excess, 3)],
            )?;
        }
        let ([distance, low, high], [fitted, held]) = (
            [self.distance, self.interval[0], self.interval[1]]
                .map(|x| digits((x * 1e6).round() / 1e6, 2)),
            self.steps.map(|steps| grouped(steps as usize)),
        );
        write!(
            out,
            "\n\nDistance {distance} (95%: {low} to {high}), on a scale from 0 (equivalent) to 1 (opposite).\nFitted on {fitted} steps, and scored on {held} others."
        )
    }
}

impl Serialize for SampleComparison {
    fn serialize<S: Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
        let causes = self.causes.iter().map(|cause| Explained {
            cause,
            gamma: self.potential.gamma,
            model: None,
        });
        present::object!(serializer, {
            "verdict": self.verdict.name(),
            "reason": self.reason,
            "regret": None::<f64>,
            "distance": self.distance,
            "interval": self.interval,
            "resolution": self.resolution,
            "scale": self.scale.map(Number),
            "causes": Vec::from_iter(causes),
            "worst": self.worst,
            "levels": self.levels,
            "persistence": Number(self.persistence),
            "fitted_steps": self.steps[0],
            "held_out_steps": self.steps[1],
        })
    }
}
