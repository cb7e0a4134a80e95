//! The most that a policy which is optimal for the candidate can lose under the reference.

use super::stage::{Followed, Goals, Measured, Pairing, Stage};
use crate::Result;
use crate::linalg::vector;
use crate::solve::occupancy::visits;
use crate::solve::ties::Ranking;
use crate::solve::{Payoff, from_start, total};

/// A state where the worst policy leaves the reference's optimum.
pub struct Departure {
    pub state: usize,
    pub better: usize,
    pub taken: usize,
    /// Its part of the regret.
    pub cost: f64,
}

/// How a witness's second policy stands among the candidate's optimal ones.
#[derive(Clone, Copy, PartialEq)]
pub enum Standing {
    Worst,
    /// There are ever worse ones.
    Unbounded,
    /// The worst runs too long to be evaluated in doubles.
    Unknown,
}

pub struct Rankings<'a> {
    pub stage: Stage<'a>,
    pub goals: [&'a Goals; 2],
    pub reference: Ranking,
    pub candidate: Ranking,
}

impl Rankings<'_> {
    /// Ranks the candidate's actions again, shaped by its own optimal values. That leaves values
    /// near 0, so a huge potential no longer blurs them beyond the rounding of the rewards.
    pub fn sharpen_candidate(&mut self) -> Result<()> {
        let (stage, goals, values) = (self.stage, self.goals[1], &self.candidate.optimum.values);
        let shaped = Payoff::from(stage.mdp(&goals.payoff).advantages(values));
        let magnitude: Vec<f64> = stage
            .dynamics()
            .all_pairs()
            .map(|(state, pair)| goals.magnitude[pair] + values[state].abs())
            .collect();
        let sharper = Ranking::new(stage.mdp(&shaped), &magnitude, None, stage.watch)?;
        (self.candidate.gap, self.candidate.largest_tie) = (sharper.gap, sharper.largest_tie);
        self.candidate.optimum.error = sharper.optimum.error;
        Ok(())
    }

    /// Whether the candidate's optimal actions can lead from the start to one that is not the
    /// reference's. This is decided on the graph, with no further rounding.
    pub fn can_part(&self) -> bool {
        let (dynamics, start) = (self.stage.dynamics(), self.stage.start);
        if self.stage.gamma == 1.0 {
            // A policy can then also lose by never arriving.
            return true;
        }
        let tied = |pair: usize| self.candidate.gap[pair] == 0.0;
        let reached = dynamics.reachable(start, tied);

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

    /// The worst of the candidate's optimal policies at discount 1, as the chance of each pair.
    fn worst_in_total(&self) -> Result<(Vec<f64>, Standing)> {
        let (stage, own) = (self.stage, &self.candidate.optimum);
        let mut favourite = stage.dynamics().chances_of(&own.policy);
        if own.endless.is_some() {
            return Ok((favourite, Standing::Worst));
        }
        let losses = self.goals[0].payoff.expected.iter().zip(&self.candidate.gap);
        let losses =
            losses.map(|(reward, &gap)| if gap == 0.0 { -reward } else { f64::NEG_INFINITY });
        let losses = Payoff { expected: losses.collect(), ..self.goals[0].payoff };
        let content = |state: usize| own.values[state].abs() <= own.error[state];
        let worst = total::optimum(stage.mdp(&losses), content, None, stage.watch)?;
        let mut chance = stage.dynamics().chances_of(&worst.policy);
        let standing = match from_start(stage.start, &worst.values) {
            f64::INFINITY => Standing::Unbounded,
            loss if worst.error
                > 0.5 * loss.abs().max(1e-3 * vector::largest(&self.goals[0].magnitude)) =>
            {
                Standing::Unknown
            }
            _ => Standing::Worst,
        };
        let stays = worst
            .endless
            .is_some_and(|endless| endless.states.iter().all(|&state| content(state as usize)));
        if standing == Standing::Worst || (standing == Standing::Unbounded && stays) {
            return Ok((chance, Standing::Worst));
        }
        if standing == Standing::Unknown {
            for pairs in (0..stage.graph.states()).map(|state| stage.dynamics().pairs(state)) {
                let tied =
                    pairs.clone().filter(|&pair| self.candidate.gap[pair] == 0.0).count() as f64;
                pairs.for_each(|pair| {
                    chance[pair] = f64::from(self.candidate.gap[pair] == 0.0) / tied
                });
            }
            return Ok((chance, standing));
        }
        // Mixed with the candidate's own policy, it ends wherever the candidate wants it to.
        favourite
            .iter_mut()
            .zip(chance)
            .for_each(|(favourite, chance)| *favourite = 0.5 * (*favourite + chance));
        Ok((favourite, standing))
    }

    /// The reference's optimal policy and the candidate's worst, each evaluated afresh.
    pub fn witness(&self) -> Result<(Pairing, Standing)> {
        let (stage, [reference, candidate]) = (self.stage, self.goals);
        let chances = |policy: &[u32]| stage.dynamics().chances_of(policy);
        let (worst, standing) = if stage.gamma == 1.0 {
            self.worst_in_total()?
        } else {
            (chances(&self.extreme(true)?.0), Standing::Worst)
        };
        let (best, worst) =
            (stage.follow(chances(&self.reference.optimum.policy)), stage.follow(worst));
        let pairing = Pairing {
            reference: [
                stage.earnings(&best, reference, Some(&self.reference.optimum.values))?,
                stage.earnings(&worst, reference, None)?,
            ],
            candidate: [
                stage.earnings(&best, candidate, None)?,
                stage.earnings(&worst, candidate, Some(&self.candidate.optimum.values))?,
            ],
            policies: [best, worst],
        };
        Ok((pairing, standing))
    }

    /// Where a policy departs from the reference's optimum on its way, the costliest first.
    pub fn departures(&self, policy: &Followed) -> Result<Vec<Departure>> {
        let Stage { start, gamma, watch, .. } = self.stage;
        let visits = visits(&policy.chain, gamma, start, watch)?;
        let reached = policy.chain.reachable(start, |_| true);
        let Ranking { optimum, gap, .. } = &self.reference;
        // Staying for ever forgoes the state's value, even by actions that each lose nothing.
        let forgone = |state: usize| {
            if visits.is_final[state] && optimum.values[state] > optimum.error[state] {
                optimum.values[state]
            } else {
                0.0
            }
        };
        let strays = |state: usize, pair: usize| {
            gap[pair] > 0.0 || (forgone(state) > 0.0 && pair as u32 != optimum.policy[state])
        };
        let departs = |&(state, pair): &(usize, usize)| {
            reached[state] && policy.chance[pair] > 0.0 && strays(state, pair)
        };
        let departure = |(state, taken): (usize, usize)| {
            let cost = match visits.is_final[state] && gap[taken] > 0.0 {
                true => f64::INFINITY,
                false => {
                    visits.counts[state] * policy.chance[taken] * (gap[taken] + forgone(state))
                }
            };
            Departure { state, better: optimum.policy[state] as usize, taken, cost }
        };
        let mut departures: Vec<_> =
            self.stage.dynamics().all_pairs().filter(departs).map(departure).collect();
        departures.sort_by(|a, b| b.cost.total_cmp(&a.cost));
        Ok(departures)
    }
}
