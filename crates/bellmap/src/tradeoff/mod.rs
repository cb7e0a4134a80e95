//! `tradeoff`: how much of a bonus may be added, and what more of it costs.
//!
//! Each sign of the weight is one problem. Take the reference's optimal policy that does best on
//! the bonus. Against it, each pair has a *loss* of reference value and a *gain* of bonus, and any
//! policy's regret and extra bonus are their discounted sums, with nothing left to cancel.

mod answer;
mod slope;

pub use answer::{Edge, Stretch, Switch, Tradeoff};
use slope::Slope;

use crate::error::reject;
use crate::model::precision::Precision;
use crate::observer::watched;
use crate::solve::ends::EndComponents;
use crate::solve::ties::Ranking;
use crate::solve::{Mdp, from_start};
use crate::{Model, Observer, Result};

/// How to trade off.
#[derive(Clone, Copy, Debug, Default)]
pub struct TradeoffOptions {
    /// Takes both rewards for costs.
    pub minimize: bool,
    /// The most solves for the frontier on each side of 0.
    pub solves: Option<usize>,
}

impl TradeoffOptions {
    /// What `solves` is if it is not given: 4 million over the number of transitions, up to 4,000.
    pub fn default_solves(model: &Model) -> usize {
        (4_000_000 / model.transitions().max(1)).min(4000)
    }
}

impl Model {
    /// Finds the weights λ at which `reference` + λ · `bonus` has no regret from the start, and the
    /// frontier of the two rewards' returns. At discount 1, every policy must end.
    ///
    /// The interval is exact at any size, and takes a few solves.
    pub fn tradeoff(
        &self,
        reference: &str,
        bonus: &str,
        options: &TradeoffOptions,
        observer: &dyn Observer,
    ) -> Result<Tradeoff> {
        let (minimize, solves) = (options.minimize || self.minimize, options.solves);
        let sense = if minimize { -1.0 } else { 1.0 };
        self.check_is_model()?;

        let (shape, rewards) =
            (&*self.shape, [&**self.reward(Some(reference))?, &**self.reward(Some(bonus))?]);
        let (allowed, given) =
            (rewards[0].payoff(shape, minimize)?, rewards[1].payoff(shape, minimize)?);
        // A bonus may leave a forbidden action's reward finite, but no weight can multiply -inf.
        if (0..given.expected.len()).any(|pair| allowed.allows(pair) && !given.allows(pair)) {
            self.common_payoff(&rewards, minimize)?;
        }
        watched(self.transitions(), observer, |watch| {
            let ((part, _), start) = (self.reachable_part(&allowed), self.start());
            let dynamics = &part.graph.dynamics;
            if self.gamma() == 1.0
                && let Some((_, state)) = EndComponents::new(dynamics, |_, _| true).members().next()
            {
                reject!(
                    "a policy can return to state {} for ever, so at discount 1 a bonus has \
                     no limit; use a discount below 1, such as 0.9999",
                    self.states().get(state)
                );
            }
            let [own, extra] = rewards.map(|reward| {
                let mut payoff = dynamics.expect(&part.narrow(reward.on_transitions(shape)));
                payoff.expected.iter_mut().for_each(|expected| *expected *= sense);
                payoff
            });
            let sizes = rewards.map(|reward| {
                dynamics.expect(&part.narrow(reward.magnitudes(shape).into())).expected
            });
            let mdp = Mdp { dynamics, payoff: &own, gamma: self.gamma() };
            let mut ranking = Ranking::new(mdp, &sizes[0], None, watch)?;
            let precisions = rewards.map(|reward| Precision::of(reward.as_given()).trusting());
            if precisions[0] != Precision::DOUBLES {
                let tie =
                    slope::rounding(precisions[0], &sizes[0], &ranking.optimum.values, mdp.gamma);
                ranking.gap.iter_mut().filter(|gap| **gap <= tie).for_each(|gap| *gap = 0.0);
            }
            let best = from_start(&start, &ranking.optimum.values);
            let solves = solves.unwrap_or(TradeoffOptions::default_solves(self));
            let (mut ends, mut frontier) = ([None, None], Vec::<Stretch>::new());
            for (side, sign) in [-1.0, 1.0].into_iter().enumerate() {
                let slope = Slope::new(
                    Mdp { payoff: &extra, ..mdp },
                    sign,
                    &ranking.gap,
                    (&sizes[1], precisions[1]),
                    &start,
                    watch,
                )?;
                let found = slope.first_drop()?;
                let mut stretches = slope.frontier(found.as_ref(), best, solves)?;
                let action = |pair: u32| part.graph.action[pair as usize] as usize;
                ends[side] = found.map(|drop| {
                    let switch = |&state: &usize| Switch {
                        state,
                        from: action(slope.policy[state]),
                        to: action(drop.policy[state]),
                    };
                    Edge {
                        weight: sign * drop.weight,
                        switches: drop.states.iter().map(switch).collect(),
                    }
                });
                if side == 0 {
                    stretches.reverse();
                } else if let Some(last) = frontier
                    .pop_if(|last| (last.bonus - stretches[0].bonus).abs() <= slope.resolution)
                {
                    // The same policy is best on both sides of 0.
                    stretches[0].from = last.from;
                }
                frontier.extend(stretches);
            }
            for stretch in &mut frontier {
                (stretch.reference, stretch.bonus) =
                    (sense * stretch.reference + 0.0, sense * stretch.bonus + 0.0);
            }
            Ok(Tradeoff {
                model: self.clone(),
                names: rewards.map(|reward| reward.name.clone()),
                ends,
                frontier,
            })
        })
    }
}
