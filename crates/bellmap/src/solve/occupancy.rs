//! Where a policy spends its time.

use super::ends::EndComponents;
use super::{Dynamics, Mdp, Payoff, total};
use crate::Result;
use crate::linalg::{Chain, NONE, Sparse, resolvent, vector};
use crate::observer::Watch;

/// How often a model with one action is in each state, discounted.
pub struct Visits {
    pub counts: Vec<f64>,
    /// The states that have no action or, at discount 1, are never left behind. Only the first
    /// arrival among these is counted.
    pub is_final: Vec<bool>,
    /// Bounds the error of the counts in the 1-norm.
    pub error: f64,
}

pub fn visits(chain: &Dynamics, gamma: f64, start: &[f64], watch: Watch) -> Result<Visits> {
    let n = chain.states();
    let mut is_final: Vec<bool> = (0..n).map(|state| chain.pairs(state).is_empty()).collect();
    if gamma == 1.0 {
        EndComponents::new(chain, |_, _| true)
            .members()
            .for_each(|(_, state)| is_final[state] = true);
    }
    let row_of =
        |state: usize| if is_final[state] { NONE } else { chain.pairs(state).start as u32 };
    let mut p = Sparse::empty(0);
    p.select(&chain.matrix, &(0..n).map(row_of).collect::<Vec<_>>());
    let (mut counts, residual) =
        resolvent::solve_transposed(Chain { p: &p, gamma, closed: false }, start, watch)?;
    // Every start is a visit, so this only brings a count nearer to the truth.
    counts.iter_mut().zip(start).for_each(|(count, &start)| *count = count.max(start));

    let mut longest_stay = 1.0 / (1.0 - gamma);
    if gamma == 1.0 {
        let steps = Payoff::from(
            chain.all_pairs().map(|(state, _)| f64::from(!is_final[state])).collect::<Vec<_>>(),
        );
        let stay =
            total::optimum(Mdp { dynamics: chain, payoff: &steps, gamma }, |_| true, None, watch)?;
        longest_stay = vector::largest(&stay.values) + stay.error + 1.0;
    }
    let error = (residual + chain.rounding * counts.iter().sum::<f64>()) * longest_stay;
    Ok(Visits { counts, is_final, error })
}

/// The share of discounted time spent in each state before the episode ends, and a bound on its
/// error in the 1-norm. Below discount 1, an absorbing state keeps all the time after the arrival.
pub fn occupancy(
    chain: &Dynamics,
    gamma: f64,
    start: &[f64],
    watch: Watch,
) -> Result<(Vec<f64>, f64)> {
    let Visits { counts: mut time, is_final, error } = visits(chain, gamma, start, watch)?;
    if gamma < 1.0 {
        time.iter_mut()
            .zip(is_final)
            .filter(|(_, is_final)| *is_final)
            .for_each(|(time, _)| *time /= 1.0 - gamma);
    }
    let total = vector::compensated_sum(time.iter().copied());
    time.iter_mut().for_each(|time| *time /= total);
    Ok((time, (2.0 * error / total + 4.0 * f64::EPSILON).min(2.0)))
}
