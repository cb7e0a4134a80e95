//! The weights of one sign, by policy iteration at the weights where two policies' returns cross.

use super::Stretch;
use crate::Result;
use crate::linalg::vector;
use crate::model::precision::Precision;
use crate::observer::Watch;
use crate::solve::{Dynamics, Goal, Mdp, Payoff, from_start};

/// Weights that are nearer than this share are one.
const ALIKE: f64 = 1e-9;

/// The advantage that a reward's rounding can give.
pub fn rounding(precision: Precision, sizes: &[f64], values: &[f64], gamma: f64) -> f64 {
    let largest = vector::largest(sizes);
    precision.slack(largest, largest + vector::largest(values)) * (4.0 / (1.0 - gamma)).min(1e3)
}

/// Where the reference's return first drops.
pub struct Drop {
    pub weight: f64,
    /// A policy that ties there with the safe one.
    pub policy: Vec<u32>,
    /// The states on its way where it loses or gains.
    pub states: Vec<usize>,
}

/// A policy's gain and loss from the start, and a weight at which it is optimal.
#[derive(Clone, Copy)]
struct Corner {
    gain: f64,
    loss: f64,
    weight: f64,
    /// Whether it is known to follow the one before it directly.
    follows: bool,
}

pub struct Slope<'a> {
    dynamics: &'a Dynamics,
    gamma: f64,
    sign: f64,
    start: &'a [f64],
    watch: Watch<'a>,
    loss: &'a [f64],
    gain: Vec<f64>,
    /// Of the reference's optimal policies, one with the most of the signed bonus.
    pub policy: Vec<u32>,
    /// What it earns of that.
    earned: f64,
    /// The least difference in bonus that is told from rounding.
    pub resolution: f64,
}

impl<'a> Slope<'a> {
    pub fn new(
        bonus: Mdp<'a>,
        sign: f64,
        loss: &'a [f64],
        (sizes, precision): (&[f64], Precision),
        start: &'a [f64],
        watch: Watch<'a>,
    ) -> Result<Self> {
        let Mdp { dynamics, gamma, payoff } = bonus;
        let signed =
            Payoff { expected: payoff.expected.iter().map(|r| sign * r).collect(), ..*payoff };
        let tied = signed
            .expected
            .iter()
            .zip(loss)
            .map(|(&r, &loss)| if loss == 0.0 { r } else { f64::NEG_INFINITY });
        let tied = Payoff { expected: tied.collect(), ..*payoff };
        let optimum = Mdp { payoff: &tied, ..bonus }.optimum(Goal::ROUNDING, None, watch)?;
        let resolution = rounding(precision, sizes, &optimum.values, gamma) + 2.0 * optimum.error;
        let mut gain = Mdp { payoff: &signed, ..bonus }.advantages(&optimum.values);
        for (gain, &loss) in gain.iter_mut().zip(loss) {
            if gain.abs() <= resolution || (loss == 0.0 && *gain > 0.0) {
                *gain = 0.0;
            }
        }
        let earned = from_start(start, &optimum.values);
        Ok(Self {
            dynamics,
            gamma,
            sign,
            start,
            watch,
            loss,
            gain,
            policy: optimum.policy,
            earned,
            resolution,
        })
    }

    /// The states that the pairs which pass `keep` bring to bear on the return.
    fn reached(&self, keep: impl Fn(usize) -> bool + Copy) -> Vec<bool> {
        self.dynamics.reachable(self.start, move |pair| self.gamma > 0.0 && keep(pair))
    }

    /// An optimal policy at a weight, which may be infinite.
    fn optimal(&self, weight: f64) -> Result<Vec<u32>> {
        let net = |(gain, loss): (&f64, &f64)| {
            if weight.is_finite() { weight * gain - loss } else { *gain }
        };
        let payoff = Payoff::from(self.gain.iter().zip(self.loss).map(net).collect::<Vec<_>>());
        let mdp = Mdp { dynamics: self.dynamics, payoff: &payoff, gamma: self.gamma };
        Ok(mdp.optimum(Goal::ROUNDING, None, self.watch)?.policy)
    }

    /// A policy's gain and loss from each state, and the error in each of the two.
    fn totals(&self, policy: &[u32]) -> Result<[(Vec<f64>, f64); 2]> {
        let chance = self.dynamics.chances_of(policy);
        let chain = self.dynamics.mixed(&chance);
        let total =
            |on_pairs: &[f64]| {
                let payoff = self.dynamics.mixed_payoff(&chance, &on_pairs.to_vec().into());
                let optimum = Mdp { dynamics: &chain, payoff: &payoff, gamma: self.gamma }
                    .optimum(Goal::ROUNDING, None, self.watch)?;
                Ok::<_, crate::Error>((optimum.values, optimum.error))
            };
        Ok([total(&self.gain)?, total(self.loss)?])
    }

    /// The least weight at which a policy with regret is optimal, if there is one.
    ///
    /// One switch on the safe policies' way gives an upper bound. A detour through states that they
    /// never reach can pay sooner, and Dinkelbach's iteration finds that.
    pub fn first_drop(&self) -> Result<Option<Drop>> {
        let reached = self.reached(|pair| self.loss[pair] == 0.0 && self.gain[pair] == 0.0);
        let paying = self
            .dynamics
            .all_pairs()
            .filter(|&(state, pair)| reached[state] && self.gain[pair] > 0.0);
        let ratios: Vec<_> =
            paying.map(|(state, pair)| (self.loss[pair] / self.gain[pair], state, pair)).collect();
        let mut weight = ratios.iter().map(|entry| entry.0).fold(f64::INFINITY, f64::min);
        let (mut policy, mut states) = (self.policy.clone(), Vec::new());
        for &(_, state, pair) in ratios.iter().filter(|entry| entry.0 <= (1.0 + ALIKE) * weight) {
            policy[state] = pair as u32;
            states.push(state);
        }
        states.dedup();
        let has_detours = self.gamma > 0.0
            && self
                .dynamics
                .all_pairs()
                .any(|(state, pair)| !reached[state] && self.gain[pair] > 0.0);
        while has_detours && weight > 0.0 {
            let other = self.optimal(weight)?;
            let [(gain, gain_error), (loss, loss_error)] = self.totals(&other)?;
            let pays = |&state: &usize| {
                reached[state]
                    && gain[state] > 2.0 * gain_error + self.resolution
                    && (loss[state] + loss_error) / (gain[state] - gain_error)
                        < (1.0 - ALIKE) * weight
            };
            let Some(least) = (0..reached.len())
                .filter(pays)
                .map(|state| loss[state] / gain[state])
                .reduce(f64::min)
            else {
                break;
            };
            // Only the detours that pay first belong to this end.
            let first = |state: usize| {
                gain[state] > self.resolution && loss[state] <= (1.0 + ALIKE) * least * gain[state]
            };
            policy = (0..reached.len())
                .map(|s| if !reached[s] || first(s) { other[s] } else { self.policy[s] })
                .collect();
            let chance = self.dynamics.chances_of(&policy);
            let on_way = self
                .dynamics
                .reachable(&reached.iter().map(|&is| f64::from(is)).collect::<Vec<_>>(), |pair| {
                    chance[pair] > 0.0
                });
            let departs = |&state: &usize| {
                on_way[state]
                    && self.loss.get(policy[state] as usize).is_some_and(|&loss| loss > 0.0)
            };
            (weight, states) = (least.max(0.0), (0..reached.len()).filter(departs).collect());
        }
        Ok(weight.is_finite().then_some(Drop { weight, policy, states }))
    }

    fn corner(&self, weight: f64) -> Result<(Corner, [f64; 2])> {
        let [(gain, gain_error), (loss, loss_error)] = self.totals(&self.optimal(weight)?)?;
        let (gain, loss) = (from_start(self.start, &gain), from_start(self.start, &loss).max(0.0));
        Ok((Corner { gain, loss, weight, follows: false }, [gain_error, loss_error]))
    }

    /// The frontier from weight 0 outwards. Each solve finds a corner between two others, the
    /// farthest apart first, or shows that there is none.
    pub fn frontier(&self, drop: Option<&Drop>, best: f64, solves: usize) -> Result<Vec<Stretch>> {
        let mut corners = vec![Corner { gain: 0.0, loss: 0.0, weight: 0.0, follows: true }];
        let safe = drop.map_or(f64::INFINITY, |drop| drop.weight);
        let crossing = |a: &Corner, b: &Corner| ((b.loss - a.loss) / (b.gain - a.gain)).max(safe);
        if drop.is_some() {
            corners.push(self.corner(f64::INFINITY)?.0);
        }
        for _ in 0..solves {
            let span = |&at: &usize| {
                (corners[at].gain - corners[at - 1].gain)
                    * (corners[at].loss - corners[at - 1].loss)
            };
            let Some(at) = (1..corners.len())
                .filter(|&at| !corners[at].follows)
                .max_by(|a, b| span(a).total_cmp(&span(b)))
            else {
                break;
            };
            let (left, right) = (corners[at - 1], corners[at]);
            let (new, [gain_error, loss_error]) = self.corner(crossing(&left, &right))?;
            let lead = new.weight * (new.gain - left.gain) - (new.loss - left.loss);
            if !(new.gain > left.gain
                && lead > 4.0 * (new.weight * gain_error + loss_error) + 1e-13 * right.loss)
            {
                corners[at].follows = true;
            } else if new.gain >= right.gain - 4.0 * gain_error {
                // The most bonus can be had at less loss.
                corners[at] = Corner { follows: false, ..new };
            } else {
                corners.insert(at, new);
            }
        }
        let boundary = |at: usize| match corners.get(at) {
            _ if at == 0 => Some(0.0),
            None => Some(f64::INFINITY).filter(|_| corners[at - 1].follows),
            Some(corner) => corner.follows.then(|| crossing(&corners[at - 1], corner)),
        };
        let stretch = |(at, corner): (usize, &Corner)| {
            let ends = [boundary(at), if at == 0 { Some(safe) } else { boundary(at + 1) }];
            let [from, to] = ends.map(|end| end.map(|weight| self.sign * weight + 0.0));
            let (from, to) = if self.sign > 0.0 { (from, to) } else { (to, from) };
            let (reference, bonus) = (
                Some(best - corner.loss)
                    .filter(|left| left.abs() > 1e-12 * best.abs())
                    .unwrap_or(0.0),
                self.sign * (self.earned + corner.gain) + 0.0,
            );
            Stretch {
                from,
                to,
                weight: self.sign * corner.weight + 0.0,
                reference,
                bonus,
                regret: corner.loss,
            }
        };
        Ok(corners.iter().enumerate().map(stretch).collect())
    }
}
