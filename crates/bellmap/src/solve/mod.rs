//! Optimal values and the values of policies, each with a bound that holds.

mod action_values;
mod average;
mod batch;
mod discounted;
mod dynamics;
pub(crate) mod ends;
mod evaluation;
mod front;
mod gain;
mod greedy;
mod horizon;
pub(crate) mod occupancy;
pub(crate) mod precise;
mod scout;
mod shortest_path;
mod solution;
pub(crate) mod ties;
pub(crate) mod total;

pub use action_values::{ActionValue, ActionValues};
pub use average::AverageSolution;
pub(crate) use batch::Batch;
pub(crate) use dynamics::{Dynamics, Mdp, Payoff};
pub use evaluation::{EvaluateOptions, Evaluation};
pub use horizon::{HorizonSolution, Schedule};
pub use solution::{Solution, SolveOptions};

use crate::Result;

use crate::linalg::vector;
use crate::observer::Watch;

/// How small the error should be.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Goal {
    Absolute(f64),
    /// A share of the largest value.
    Relative(f64),
}

impl Goal {
    /// As close as doubles allow.
    pub const ROUNDING: Self = Self::Absolute(0.0);

    /// A user's tolerance, or the default.
    pub fn of(tol: Option<f64>) -> Result<Self> {
        crate::error::check_tolerance(tol)?;
        Ok(tol.map_or(Self::Relative(1e-8), Self::Absolute))
    }

    fn tolerance(self, largest: f64) -> f64 {
        match self {
            Self::Absolute(tolerance) => tolerance,
            Self::Relative(share) => share * largest,
        }
    }

    /// The tolerance for an answer that has `error`. Values that come to nothing are measured by
    /// the rewards that cancelled in them, or else by the smallest reward there is.
    fn for_values(self, values: &[f64], error: f64, payoff: &Payoff) -> f64 {
        let wanted = self.tolerance(vector::largest_finite(values).max(payoff.cancellation));
        let rewards =
            payoff.expected.iter().filter(|reward| reward.is_normal()).map(|reward| reward.abs());
        match error <= wanted {
            true => wanted,
            false => wanted.max(self.tolerance(rewards.reduce(f64::min).unwrap_or(0.0))),
        }
    }
}

/// The answer for an [`Mdp`].
pub(crate) struct Optimum {
    /// With the end's entry.
    pub values: Vec<f64>,
    /// The pair to take in each state, or `NONE` if it has none.
    pub policy: Vec<u32>,
    /// Bounds the error of each value, and what the policy loses from any state.
    pub error: f64,
    /// At discount 1, a loop that leaves some values without a finite limit from above.
    pub endless: Option<total::Endless>,
}

impl Mdp<'_> {
    /// Solves to `goal` or, failing that, as closely as doubles allow. `guess` only saves time.
    pub fn optimum(self, goal: Goal, guess: Option<&[f64]>, watch: Watch) -> Result<Optimum> {
        let dynamics = self.dynamics;
        let mut values = vec![0.0; dynamics.states() + 1];
        if let Some(guess) = guess {
            // A guess far beyond any value would only bring its own rounding.
            let plausible =
                vector::largest_finite(&self.payoff.expected) * 2.0 / (1.0 - self.gamma).max(1e-12);
            for (state, &guess) in guess.iter().enumerate().take(dynamics.states()) {
                if guess.abs() <= plausible && !dynamics.pairs(state).is_empty() {
                    values[state] = guess;
                }
            }
        }
        if self.gamma == 1.0 {
            return total::optimum(self, |_| true, Some(values), watch);
        }
        discounted::optimum(self, goal, values, watch)
    }
}

/// The mean of `values` under a start distribution.
pub(crate) fn from_start(start: &[f64], values: &[f64]) -> f64 {
    let terms = start.iter().zip(values).filter(|(chance, _)| **chance > 0.0);
    vector::compensated_sum(terms.map(|(chance, value)| chance * value))
}
