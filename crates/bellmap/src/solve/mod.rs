//! Optimal values and the values of policies, each with a bound that holds.

mod discounted;
mod dynamics;
mod evaluation;
mod front;
mod greedy;
pub(crate) mod occupancy;
pub(crate) mod precise;
mod solution;

pub(crate) use dynamics::{Dynamics, Mdp, Payoff};
pub use evaluation::{EvaluateOptions, Evaluation};
pub use solution::{Solution, SolveOptions};

use crate::Result;
use crate::error::reject;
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

    /// The tolerance for an answer. Values that cancel to nothing are measured by what cancelled.
    fn for_values(self, values: &[f64], payoff: &Payoff) -> f64 {
        self.tolerance(vector::largest(values).max(payoff.cancellation))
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
}

impl Mdp<'_> {
    /// Solves to `goal` or, failing that, as closely as doubles allow. `guess` only saves time.
    pub fn optimum(self, goal: Goal, guess: Option<&[f64]>, watch: Watch) -> Result<Optimum> {
        let dynamics = self.dynamics;
        let mut values = vec![0.0; dynamics.states() + 1];
        for (state, &guess) in guess.unwrap_or_default().iter().enumerate().take(dynamics.states())
        {
            if guess.abs() < 1e120 && !dynamics.pairs(state).is_empty() {
                values[state] = guess;
            }
        }
        if self.gamma == 1.0 {
            reject!("values need a discount below 1");
        }
        discounted::optimum(self, goal, values, watch)
    }
}

/// The mean of `values` under a start distribution.
pub(crate) fn from_start(start: &[f64], values: &[f64]) -> f64 {
    let terms = start.iter().zip(values).filter(|(chance, _)| **chance > 0.0);
    vector::compensated_sum(terms.map(|(chance, value)| chance * value))
}
