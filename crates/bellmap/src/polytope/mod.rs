//! *The Value Function Polytope in Reinforcement Learning* (Dadashi et al., 2019): the set of all
//! policies' values.

mod lines;
mod membership;
mod reduction;
mod region;

use std::sync::Arc;

pub use lines::{Decomposition, Segment, Staircase};
use rand::{RngExt, SeedableRng};
use reduction::Reduction;
pub use region::{Piece, Region, Side};

use crate::error::reject;
use crate::linalg::vector;
use crate::model::Reward;
use crate::observer::{Watch, watched};
use crate::solve::{Batch, Goal, Mdp, Payoff};
use crate::{Model, Observer, Policy, Result, parallel, present};

/// The most numbers that one answer holds: two gigabytes.
const MOST_NUMBERS: usize = 1 << 28;

/// Refuses an answer of `count` times `each` numbers if that is too many.
pub(crate) fn check_size(what: &str, count: usize, each: usize) -> Result<()> {
    if count.saturating_mul(each) > MOST_NUMBERS {
        let [size, most] =
            [count.saturating_mul(each), MOST_NUMBERS].map(|n| present::count(n, "number"));
        reject!("{what} would take {size}, and the limit is {most}");
    }
    Ok(())
}

/// Which policies' values are wanted.
#[derive(Clone, Copy, Debug, Default)]
pub struct PolytopeOptions<'a> {
    /// The reward's name. The default is `reward`, or the only one there is.
    pub reward: Option<&'a str>,
    /// The labels of the states where the policy may vary. The default is all.
    pub free: &'a [&'a str],
    /// What is done in the other states. The default is optimal.
    pub policy: Option<&'a Policy>,
}

/// The values of all policies, or of all that agree outside some free states (Theorem 3).
///
/// Its methods give values for every state of the model. They take either those, or the values of
/// the [free](Self::free) states alone. Cloning is cheap.
#[derive(Clone, Debug)]
pub struct Polytope {
    pub(crate) model: Model,
    reward: Arc<Reward>,
    free: Arc<[usize]>,
    /// Absent if the model itself is what the free states see.
    reduction: Option<Arc<Reduction>>,
}

impl Model {
    /// The set of value functions. The discount must be below 1. [Costs](Self::has_costs) are negated.
    ///
    /// Nothing is solved unless some states are named as free, of which there may be up to 64.
    pub fn polytope(&self, options: &PolytopeOptions, observer: &dyn Observer) -> Result<Polytope> {
        if self.minimize {
            return self.with_costs_negated()?.polytope(options, observer);
        }
        self.check_is_model()?;
        self.check_is_discounted("the value polytope")?;
        let (reward, dynamics) = (self.reward(options.reward)?.clone(), &self.shape.graph.dynamics);
        let mut free = Vec::new();
        for label in options.free {
            let state = self.states().index("state", label)?;
            if free.contains(&state) || free.len() == reduction::MOST_FREE {
                reject!(
                    "the free states must differ, and be at most {}; state {label} is one too many",
                    reduction::MOST_FREE
                );
            }
            free.push(state);
        }
        if free.is_empty() {
            if options.policy.is_some() {
                reject!(
                    "a policy holds the states that are not free, so name the free ones with \
                     --free (in Python, free=...)"
                );
            }
            // An absorbing state is worth 0 whatever happens, so it need not take up an axis.
            free.extend(
                (0..dynamics.states()).filter(|&state| !dynamics.pairs(state).is_empty()).take(4),
            );
            if !matches!(free.len(), 2 | 3) {
                free = (0..dynamics.states()).collect();
            }
        }
        if free.len() == dynamics.states() {
            // Otherwise a list of values could be read in two orders.
            free.sort_unstable();
        }
        let reduction = watched(self.transitions(), observer, |watch| {
            Reduction::new(self, &reward, &free, options.policy, watch)
        })?;
        Ok(Polytope {
            model: self.clone(),
            reward,
            free: free.into(),
            reduction: reduction.map(Arc::new),
        })
    }
}

impl Polytope {
    /// The model whose values these are.
    pub fn model(&self) -> &Model {
        &self.model
    }

    /// The states whose values are the coordinates: as they were named, or if all, in their own order.
    pub fn free(&self) -> &[usize] {
        &self.free
    }

    /// The model that the free states see. It forbids no pair.
    pub(crate) fn mdp(&self) -> Mdp<'_> {
        let gamma = self.model.gamma();
        match &self.reduction {
            Some(own) => Mdp { dynamics: &own.dynamics, payoff: &own.payoff, gamma },
            None => Mdp {
                dynamics: &self.model.shape.graph.dynamics,
                payoff: self.reward.unchecked_payoff(),
                gamma,
            },
        }
    }

    /// The action of one of its pairs.
    pub(crate) fn action(&self, pair: usize) -> usize {
        let whole = self.reduction.as_ref().map_or(pair, |own| own.pairs[pair] as usize);
        self.model.shape.graph.action[whole] as usize
    }

    /// The whole policy with the given chance of each of its pairs.
    pub(crate) fn policy(&self, chance: &[f64]) -> Policy {
        let chance =
            self.reduction.as_ref().map_or_else(|| chance.into(), |own| own.whole_chances(chance));
        Policy { model: self.model.clone(), chance }
    }

    /// Every state's value, given those of the free ones.
    pub(crate) fn complete(&self, free: &[f64]) -> Vec<f64> {
        let free = &free[..self.free.len()];
        self.reduction.as_ref().map_or_else(|| free.into(), |own| own.complete(free))
    }

    /// How much each free state's value counts in the mean over all states.
    pub(crate) fn influence(&self) -> Vec<f64> {
        let states = self.model.states().len() as f64;
        let total = |at: usize| self.reduction.as_ref().map_or(1.0, |own| own.influence(at));
        (0..self.free.len()).map(|at| total(at) / states).collect()
    }

    /// How far the reduced model's action values may be off, for values up to `size`.
    fn error(&self, size: f64) -> f64 {
        self.reduction.as_ref().map_or(0.0, |own| own.error[0] + own.error[1] * size)
    }

    /// The free states' entries of a list of values.
    pub fn coordinates(&self, values: &[f64]) -> Result<Vec<f64>> {
        self.check_width(values.len())?;
        let is_whole = values.len() == self.model.states().len();
        Ok(if is_whole {
            self.free.iter().map(|&state| values[state]).collect()
        } else {
            values.into()
        })
    }

    fn check_width(&self, width: usize) -> Result<()> {
        if width != self.free.len() {
            self.model.check_per_state("value function", width)
        } else {
            Ok(())
        }
    }

    /// The free states' values under some policies, each given as the chance of each pair.
    pub(crate) fn evaluate(&self, chances: &[f64], watch: Watch) -> Result<Vec<f64>> {
        let (mdp, n) = (self.mdp(), self.free.len());
        let width = mdp.dynamics.pair_count();
        let mut values = vec![0.0; chances.len() / width * n];
        if let Some(batch) = Batch::new(mdp, width, 0..width, []) {
            batch.evaluate(chances, &mut values, |_| f64::INFINITY);
        } else {
            let solved = parallel::map(
                chances.chunks(width).zip(values.chunks_mut(n)),
                |(chance, values)| {
                    let (chain, payoff) =
                        (mdp.dynamics.mixed(chance), mdp.dynamics.mixed_payoff(chance, mdp.payoff));
                    let optimum = Mdp { dynamics: &chain, payoff: &payoff, ..mdp }.optimum(
                        Goal::ROUNDING,
                        None,
                        watch,
                    )?;
                    values.copy_from_slice(&optimum.values[..n]);
                    Ok(())
                },
            );
            solved.into_iter().collect::<Result<()>>()?;
        }
        watch.check("evaluating", None)?;
        Ok(values)
    }

    /// Every state's values under some policies.
    fn values_of(&self, chances: &[f64], watch: Watch) -> Result<Vec<Vec<f64>>> {
        Ok(self
            .evaluate(chances, watch)?
            .chunks(self.free.len())
            .map(|free| self.complete(free))
            .collect())
    }

    /// The free states' greatest values, or with a `sign` of -1 their least, and the end's entry.
    pub(crate) fn extreme(&self, sign: f64, watch: Watch) -> Result<Vec<f64>> {
        let mdp = self.mdp();
        let payoff = Payoff {
            expected: mdp.payoff.expected.iter().map(|r| sign * r).collect(),
            ..*mdp.payoff
        };
        let values = Mdp { payoff: &payoff, ..mdp }.optimum(Goal::ROUNDING, None, watch)?.values;
        Ok(values.iter().map(|value| sign * value + 0.0).collect())
    }

    /// The vertex that dominates all others: the optimal values, given what is held fixed.
    pub fn best(&self, observer: &dyn Observer) -> Result<Vec<f64>> {
        watched(self.model.transitions(), observer, |watch| {
            Ok(self.complete(&self.extreme(1.0, watch)?))
        })
    }

    fn check_count(&self, what: &str, count: usize) -> Result<()> {
        check_size(what, count, self.model.states().len() + self.mdp().dynamics.pair_count())
    }

    /// The values of policies that are drawn uniformly from each state's distributions.
    pub fn sample(
        &self,
        count: usize,
        seed: u64,
        observer: &dyn Observer,
    ) -> Result<Vec<Vec<f64>>> {
        self.check_count("the sample", count)?;
        let (dynamics, mut rng) = (self.mdp().dynamics, rand_pcg::Pcg64::seed_from_u64(seed));
        let mut chances: Vec<f64> =
            (0..count * dynamics.pair_count()).map(|_| rng.sample(rand_distr::Exp1)).collect();
        for chance in chances.chunks_mut(dynamics.pair_count()) {
            for own in (0..dynamics.states()).map(|state| dynamics.pairs(state)) {
                let total = vector::compensated_sum(chance[own.clone()].iter().copied());
                chance[own].iter_mut().for_each(|p| *p /= total);
            }
        }
        watched(chances.len(), observer, |watch| self.values_of(&chances, watch))
    }

    /// The number of deterministic policies, or `usize::MAX` if there are more.
    pub fn deterministic_count(&self) -> usize {
        let dynamics = self.mdp().dynamics;
        (0..dynamics.states())
            .fold(1, |count: usize, state| count.saturating_mul(dynamics.pairs(state).len().max(1)))
    }

    /// The values of all deterministic policies. The last free state's action changes fastest.
    pub fn deterministic_values(&self, observer: &dyn Observer) -> Result<Vec<Vec<f64>>> {
        let (dynamics, count) = (self.mdp().dynamics, self.deterministic_count());
        self.check_count("all deterministic policies", count)?;
        let mut chances = vec![0.0; count * dynamics.pair_count()];
        for (mut code, chance) in chances.chunks_mut(dynamics.pair_count()).enumerate() {
            for own in (0..dynamics.states())
                .rev()
                .map(|state| dynamics.pairs(state))
                .filter(|own| !own.is_empty())
            {
                chance[own.start + code % own.len()] = 1.0;
                code /= own.len();
            }
        }
        watched(chances.len(), observer, |watch| self.values_of(&chances, watch))
    }
}
