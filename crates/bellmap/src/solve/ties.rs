//! Which actions are optimal, as far as doubles can tell.

use super::Mdp;
use super::precise::Precise;
use crate::Result;
use crate::observer::Watch;

/// A reward's optimum, and how far each pair falls short of it.
pub struct Ranking {
    pub optimum: Precise,
    /// V*(s) − Q*(s, a), or exactly 0 where that is within the rounding of this state's value.
    pub gap: Vec<f64>,
    /// The largest gap that was set to 0.
    pub largest_tie: f64,
}

impl Ranking {
    /// `magnitude` is each pair's expected absolute reward.
    pub fn new(mdp: Mdp, magnitude: &[f64], guess: Option<&[f64]>, watch: Watch) -> Result<Self> {
        let dynamics = mdp.dynamics;
        let optimum = mdp.precise(magnitude, guess, watch)?;
        let doubt = |(value, error): (&f64, &f64)| {
            if value.is_finite() { error + dynamics.rounding * value.abs() } else { 0.0 }
        };
        let doubt: Vec<f64> = optimum.values.iter().zip(&optimum.error).map(doubt).collect();
        let ahead = dynamics.matrix.times(&doubt);
        let (mut gap, mut largest_tie) = (mdp.advantages(&optimum.values), 0.0f64);
        for (state, pair) in dynamics.all_pairs() {
            let tolerance = doubt[state]
                + mdp.gamma * ahead.row(pair)
                + 4.0 * dynamics.rounding * magnitude[pair];
            // Where every action loses for ever, the gap is NaN and they all tie.
            gap[pair] = if mdp.payoff.allows(pair) { (-gap[pair]).max(0.0) } else { f64::INFINITY };
            if (gap[pair] <= tolerance && gap[pair].is_finite())
                || pair as u32 == optimum.policy[state]
            {
                largest_tie = largest_tie.max(std::mem::take(&mut gap[pair]));
            }
        }
        Ok(Self { optimum, gap, largest_tie })
    }
}
