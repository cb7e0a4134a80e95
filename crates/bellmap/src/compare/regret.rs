//! The most that a policy which is optimal for the candidate can lose under the reference.

use super::stage::{Followed, Goals, Measured, Pairing, Stage};
use crate::Result;
use crate::solve::occupancy::visits;
use crate::solve::precise::Precise;

/// A reward's optimum, and how far each pair falls short of it.
pub struct Ranking {
    pub optimum: Precise,
    /// V*(s) − Q*(s, a), or exactly 0 where that is within rounding.
    pub gap: Vec<f64>,
    /// The largest gap that was set to 0.
    pub largest_tie: f64,
}

impl Ranking {
    pub fn new(stage: Stage, goals: &Goals, guess: Option<&[f64]>) -> Result<Self> {
        let (mdp, dynamics) = (stage.mdp(&goals.payoff), stage.dynamics());
        let optimum = mdp.precise(&goals.magnitude, guess, stage.watch)?;
        let doubt = optimum
            .values
            .iter()
            .zip(&optimum.error)
            .map(|(value, error)| error + dynamics.rounding * value.abs());
        let doubt: Vec<f64> = doubt.collect();
        let ahead = dynamics.matrix.times(&doubt);
        let (mut gap, mut largest_tie) = (mdp.advantages(&optimum.values), 0.0f64);
        for (state, pair) in dynamics.all_pairs() {
            gap[pair] = -gap[pair];
            let tolerance = doubt[state]
                + stage.gamma * ahead.row(pair)
                + 4.0 * dynamics.rounding * goals.magnitude[pair];
            if gap[pair] <= tolerance || pair as u32 == optimum.policy[state] {
                largest_tie = largest_tie.max(std::mem::take(&mut gap[pair]));
            }
        }
        Ok(Self { optimum, gap, largest_tie })
    }

    pub fn best(&self, stage: Stage) -> Measured {
        stage.measure(&self.optimum.values, &self.optimum.error)
    }
}

/// A state where the worst policy leaves the reference's optimum.
pub struct Departure {
    pub state: usize,
    pub better: usize,
    pub taken: usize,
    /// Its part of the regret.
    pub cost: f64,
}

pub struct Rankings<'a> {
    pub stage: Stage<'a>,
    pub goals: [&'a Goals; 2],
    pub reference: Ranking,
    pub candidate: Ranking,
}

impl Rankings<'_> {
    /// Whether the candidate's optimal actions can lead from the start to one that is not the
    /// reference's. This is decided on the graph, with no further rounding.
    pub fn can_part(&self) -> bool {
        let (dynamics, start) = (self.stage.dynamics(), self.stage.start);
        let tied = |pair: usize| self.candidate.gap[pair] == 0.0;
        let reached = dynamics
            .digraph(tied)
            .reachable((0..start.len() as u32).filter(|&state| start[state as usize] > 0.0));
        let used = |state: usize| {
            if self.stage.gamma == 0.0 { start[state] > 0.0 } else { reached[state] }
        };
        dynamics
            .all_pairs()
            .any(|(state, pair)| used(state) && tied(pair) && self.reference.gap[pair] > 0.0)
    }

    /// The candidate-optimal policy that collects the most of the reference's gaps, or the least.
    /// Their discounted sum is its regret, and summing them cancels nothing.
    fn extreme(&self, worst: bool) -> Result<(Vec<u32>, Measured)> {
        let sign = if worst { 1.0 } else { -1.0 };
        let gaps = self.reference.gap.iter().zip(&self.candidate.gap);
        let payoff =
            gaps.map(|(&gap, &own)| if own == 0.0 { sign * gap } else { f64::NEG_INFINITY });
        let payoff = payoff.collect::<Vec<_>>().into();
        let precise =
            self.stage.mdp(&payoff).precise(&self.reference.gap, None, self.stage.watch)?;
        let total = self.stage.measure(&precise.values, &precise.error);
        Ok((precise.policy, Measured { value: sign * total.value, ..total }))
    }

    /// The regret that is left when every tie is broken in the reference's favour.
    pub fn least_regret(&self) -> Result<Measured> {
        Ok(self.extreme(false)?.1)
    }

    /// The reference's optimal policy and the candidate's worst, each evaluated afresh.
    pub fn witness(&self) -> Result<Pairing> {
        let (stage, [reference, candidate]) = (self.stage, self.goals);
        let follow = |policy: &[u32]| stage.follow(stage.dynamics().chances_of(policy));
        let (best, worst) =
            (follow(&self.reference.optimum.policy), follow(&self.extreme(true)?.0));
        Ok(Pairing {
            reference: [
                stage.earnings(&best, reference, Some(&self.reference.optimum.values))?,
                stage.earnings(&worst, reference, None)?,
            ],
            candidate: [
                stage.earnings(&best, candidate, None)?,
                stage.earnings(&worst, candidate, Some(&self.candidate.optimum.values))?,
            ],
            policies: [best, worst],
        })
    }

    /// Where a policy departs from the reference's optimum on its way, the costliest first.
    pub fn departures(&self, policy: &Followed) -> Result<Vec<Departure>> {
        let Stage { start, gamma, watch, .. } = self.stage;
        let (visits, _) = visits(&policy.chain, gamma, start, watch)?;
        let seeds = (0..start.len() as u32).filter(|&state| start[state as usize] > 0.0);
        let reached = policy.chain.digraph(|_| true).reachable(seeds);
        let departs = |&(state, pair): &(usize, usize)| {
            reached[state] && policy.chance[pair] > 0.0 && self.reference.gap[pair] > 0.0
        };
        let departure = |(state, taken): (usize, usize)| {
            let cost = visits[state] * policy.chance[taken] * self.reference.gap[taken];
            Departure { state, better: self.reference.optimum.policy[state] as usize, taken, cost }
        };
        let mut departures: Vec<_> =
            self.stage.dynamics().all_pairs().filter(departs).map(departure).collect();
        departures.sort_by(|a, b| b.cost.total_cmp(&a.cost));
        Ok(departures)
    }
}
