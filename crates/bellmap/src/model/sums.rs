//! The rule that probabilities add up to 1.

use crate::error::reject;
use crate::linalg::vector::compensated_sum;
use crate::{Result, present};

const TOLERANCE: f64 = 1e-5;
const LISTED: usize = 20;

/// Checks one distribution after another, and reports on them together.
#[derive(Default)]
pub(super) struct Sums {
    normalize: bool,
    rescaled: usize,
    worst: f64,
    listed: Vec<String>,
    faults: usize,
}

impl Sums {
    /// With `normalize`, any positive sum is accepted.
    pub fn new(normalize: bool) -> Self {
        Self { normalize, ..Self::default() }
    }

    /// What to divide the probabilities by. `about` says whose they are.
    pub fn divisor(
        &mut self,
        probabilities: impl Iterator<Item = f64> + Clone,
        about: impl Fn() -> String,
    ) -> f64 {
        let sum = compensated_sum(probabilities.clone());
        let error = (sum - 1.0).abs();
        if error <= f64::EPSILON {
            return 1.0;
        }
        let six_decimals =
            || probabilities.clone().all(|p| (p * 1e6 - (p * 1e6).round()).abs() < 0.1 * p + 1e-9);
        let rounded = || error <= 5e-7 * probabilities.clone().count() as f64 && six_decimals();
        if sum > 0.0 && (error <= TOLERANCE * (1.0 + 1e-9) || self.normalize || rounded()) {
            self.rescaled += usize::from(error > 1e-12);
            self.worst = self.worst.max(error);
            return sum;
        }
        self.faults += 1;
        if self.listed.len() < LISTED {
            self.listed.push(format!(
                "\n  {}: they add up to {}",
                about(),
                present::digits(sum, 7)
            ));
        }
        1.0
    }

    /// A note on what was rescaled, or an error that lists the faults and ends with `advice`.
    pub fn finish(self, advice: &str) -> Result<Option<String>> {
        if self.faults > 0 {
            let more = match self.faults - self.listed.len() {
                0 => String::new(),
                more => format!("\n  ... and {more} more"),
            };
            reject!(
                "probabilities must add up to 1, and these do not:{}{more}\n{advice}",
                self.listed.concat()
            );
        }
        let note = || {
            let (many, worst) =
                (present::count(self.rescaled, "distribution"), present::digits(self.worst, 2));
            format!("Rescaled {many} to add up to 1; the worst was off by {worst}.")
        };
        Ok((self.rescaled > 0).then(note))
    }
}

pub(super) const NORMALIZE_ADVICE: &str = "Look for a missing or repeated row, or rescale them with --normalize (in Python, \
     normalize=True).";
