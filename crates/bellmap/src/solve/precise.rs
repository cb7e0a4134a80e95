//! Values that are accurate state by state, however small they are.
//!
//! A thousand steps from a sparse goal, values lie far below the rounding of the largest one, and
//! one bound for all states would call every action there a tie.

use super::front::{Front, Settled};
use super::greedy::Greedy;
use super::total::Endless;
use super::{Goal, Mdp, Optimum, Payoff};
use crate::Result;

use crate::linalg::vector;
use crate::observer::Watch;

/// A value within this many error bounds of 0 is worth refining.
const FAINT: f64 = 1e5;
const MOST_CROSSINGS: usize = 8;

pub struct Precise {
    /// With the end's entry.
    pub values: Vec<f64>,
    pub policy: Vec<u32>,
    /// How far each value may be off, with the end's entry. It follows from the residual that
    /// was reached, so a refinement that stopped early shows here.
    pub error: Vec<f64>,
    pub endless: Option<Endless>,
}

/// Recomputes the faint values from their neighbours, to a share `relative` of their own size.
/// Says whether there were any.
fn refine(mdp: Mdp, optimum: &mut Optimum, relative: f64, watch: Watch) -> Result<bool> {
    let (n, values) = (mdp.dynamics.states(), &mut optimum.values);
    let acts = |state: usize| !mdp.dynamics.pairs(state).is_empty();
    let threshold = (1e3 * FAINT * optimum.error).min(1e-3 * vector::largest(values));
    let faint =
        |state: usize| acts(state) && values[state].abs() < threshold.min(FAINT * optimum.error);
    if !(0..n).any(faint) {
        return Ok(false);
    }
    let front = Front::new(mdp);
    let firm: Vec<f64> = values.iter().map(|value| f64::from(value.abs() >= threshold)).collect();
    let layers = front.layers(&firm, |state| firm[state] == 0.0);
    // Noise would take for ever to fade where the true value is 0.
    values.iter_mut().filter(|value| value.abs() <= optimum.error).for_each(|value| *value = 0.0);
    let settled = Settled { absolute: f64::MIN_POSITIVE, relative, patience: 64 };
    for _ in 0..MOST_CROSSINGS {
        if front.cross(&layers, None, values, settled, watch)? {
            break;
        }
    }
    Ok(true)
}

impl Mdp<'_> {
    /// `magnitude` is each pair's expected absolute reward.
    pub fn precise(
        self,
        magnitude: &[f64],
        guess: Option<&[f64]>,
        watch: Watch,
    ) -> Result<Precise> {
        let dynamics = self.dynamics;
        let n = dynamics.states();
        let mut optimum = self.optimum(Goal::ROUNDING, guess, watch)?;
        let refined = self.gamma < 1.0 && refine(self, &mut optimum, 1e-13, watch)?;
        let Optimum { values, policy, error: overall, endless } = optimum;
        if !refined {
            let mut error = vec![overall; n + 1];
            error[n] = 0.0;
            return Ok(Precise { values, policy, error, endless });
        }

        // Each state's residual and rounding, summed along the policy like a reward.
        let mut greedy = Greedy::new(self);
        greedy.sweep(&values);
        let sizes: Vec<f64> = values.iter().map(|value| value.abs()).collect();
        let ahead = dynamics.matrix.times(&sizes);
        let local = (0..n).filter(|&state| !dynamics.pairs(state).is_empty()).map(|state| {
            let pair = greedy.policy[state] as usize;
            greedy.residual[state].abs()
                + dynamics.rounding * (sizes[state] + ahead.row(pair) + magnitude[pair])
        });
        let chain = dynamics.mixed(&dynamics.chances_of(&greedy.policy));
        let errors = Mdp {
            dynamics: &chain,
            payoff: &Payoff::from(local.collect::<Vec<_>>()),
            gamma: self.gamma,
        };
        let mut summed = errors.optimum(Goal::Relative(1e-12), None, watch)?;
        refine(errors, &mut summed, 1e-6, watch)?;
        let error = summed
            .values
            .iter()
            .map(|error| (2.0 * error.abs() + f64::MIN_POSITIVE).min(3.0 * overall));
        Ok(Precise { values, policy: greedy.policy, error: error.collect(), endless })
    }
}
