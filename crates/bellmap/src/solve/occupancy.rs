//! Where a policy spends its time.

use super::Dynamics;
use crate::Result;
use crate::linalg::resolvent::{self, Chain};
use crate::linalg::{NONE, Sparse};
use crate::observer::Watch;

/// The discounted number of steps taken from each state of a model with one action, and a bound
/// on its error in the 1-norm. A state with no action counts its arrivals.
pub fn visits(
    chain: &Dynamics,
    gamma: f64,
    start: &[f64],
    watch: Watch,
) -> Result<(Vec<f64>, f64)> {
    let row_of = |state| chain.pairs(state).next().map_or(NONE, |pair| pair as u32);
    let mut p = Sparse::empty(0);
    p.select(&chain.matrix, &(0..chain.states()).map(row_of).collect::<Vec<_>>());
    let (mut visits, residual) =
        resolvent::solve_transposed(Chain { p: &p, gamma, closed: false }, start, watch)?;
    visits.iter_mut().for_each(|visits| *visits = visits.max(0.0));
    let rounding = chain.rounding * visits.iter().sum::<f64>();
    Ok((visits, (residual + rounding) / (1.0 - gamma)))
}

/// The share of discounted time spent in each state before the episode ends, and a bound on its
/// error in the 1-norm. An absorbing state keeps all the time after the arrival.
pub fn occupancy(
    chain: &Dynamics,
    gamma: f64,
    start: &[f64],
    watch: Watch,
) -> Result<(Vec<f64>, f64)> {
    let (mut time, error) = visits(chain, gamma, start, watch)?;
    for state in (0..chain.states()).filter(|&state| chain.pairs(state).is_empty()) {
        time[state] /= 1.0 - gamma;
    }
    let total: f64 = time.iter().sum();
    time.iter_mut().for_each(|time| *time /= total);
    Ok((time, (2.0 * error / total + chain.states() as f64 * f64::EPSILON).min(2.0)))
}
