//! The model that some free states see, once a policy holds the others.
//!
//! The other states' values are affine in the free ones, so they are eliminated, not frozen.

use crate::error::reject;
use crate::linalg::{Sparse, vector};
use crate::model::Reward;
use crate::observer::Watch;
use crate::solve::{Dynamics, Goal, Mdp, Payoff};
use crate::{Model, Policy, Result};

/// Each free state takes a solve, and a vector of the model's size.
pub const MOST_FREE: usize = 64;

#[derive(Debug)]
pub struct Reduction {
    pub dynamics: Dynamics,
    pub payoff: Payoff,
    /// The whole model's number for each pair.
    pub pairs: Vec<u32>,
    /// How far an action value may be off: a constant, and a share of the largest free value.
    pub error: [f64; 2],
    /// The chance of each of the whole model's pairs outside the free states.
    held: Vec<f64>,
    /// Each state's value if the free ones were worth 0. Empty if only actions were left out.
    base: Vec<f64>,
    /// For each free state, the discount with which each state first arrives there.
    arrivals: Vec<Vec<f64>>,
}

impl Reduction {
    pub fn new(
        model: &Model,
        reward: &Reward,
        free: &[usize],
        policy: Option<&Policy>,
        watch: Watch,
    ) -> Result<Option<Self>> {
        let (whole, payoff) = (&model.shape.graph.dynamics, reward.payoff(&model.shape, false)?);
        let mdp = Mdp { dynamics: whole, payoff: &payoff, gamma: model.gamma() };
        if free.iter().copied().eq(0..whole.states()) {
            return Ok(payoff.expected.contains(&f64::NEG_INFINITY).then(|| {
                let (dynamics, pairs) = whole.restricted(|_, pair| payoff.allows(pair));
                let (held, base, arrivals) =
                    (vec![0.0; whole.pair_count()], Vec::new(), Vec::new());
                Self {
                    dynamics,
                    payoff: payoff.of(&pairs),
                    pairs,
                    error: [0.0; 2],
                    held,
                    base,
                    arrivals,
                }
            }));
        }
        let mut held = match policy {
            Some(policy) => model.check_policy(policy).map(|()| policy.chance.clone())?,
            None => whole.chances_of(&mdp.optimum(Goal::ROUNDING, None, watch)?.policy),
        };
        free.iter().for_each(|&state| held[whole.pairs(state)].fill(0.0));
        if let Some(pair) = (0..held.len()).find(|&pair| held[pair] > 0.0 && !payoff.allows(pair)) {
            reject!(
                "the policy takes an action that {} forbids: {}",
                reward.name,
                model.shape.describe_pair(pair)
            );
        }

        // With no pairs, the free states absorb.
        let chain = whole.mixed(&held);
        let solve = |payoff: &Payoff| {
            Mdp { dynamics: &chain, payoff, ..mdp }.optimum(Goal::ROUNDING, None, watch)
        };
        let base = solve(&whole.mixed_payoff(&held, &payoff))?;
        let (mut arrivals, mut error) = (Vec::new(), [base.error, 0.0]);
        for &state in free {
            let into = |row| {
                chain
                    .matrix
                    .row(row)
                    .filter(|&(next, _)| next == state)
                    .map(|(_, p)| mdp.gamma * p)
                    .sum()
            };
            let mut arrival =
                solve(&Payoff::from((0..chain.pair_count()).map(into).collect::<Vec<f64>>()))?;
            arrival.values[state] = 1.0;
            error[1] += arrival.error;
            arrivals.push(arrival.values);
        }

        let (mut first_pair, mut pairs) = (vec![0], Vec::new());
        let (mut matrix, mut expected) = (Sparse::empty(free.len() + 1), Vec::new());
        for &state in free {
            for pair in whole.pairs(state).filter(|&pair| payoff.allows(pair)) {
                let mut row: Vec<f64> =
                    arrivals.iter().map(|own| whole.matrix.times(own).row(pair).max(0.0)).collect();
                row.push(1.0 - vector::compensated_sum(row.iter().copied()));
                matrix.push_row((0..).zip(row).filter(|&(_, chance)| chance > 0.0));
                expected.push(
                    payoff.expected[pair] + mdp.gamma * whole.matrix.times(&base.values).row(pair),
                );
                pairs.push(pair as u32);
            }
            first_pair.push(pairs.len() as u32);
        }
        if pairs.is_empty() {
            reject!("none of the free states has an action");
        }
        let mut base = base.values;
        base.pop();
        let (dynamics, payoff) =
            (Dynamics::new(first_pair, matrix), Payoff { expected, ..*payoff });
        Ok(Some(Self { dynamics, payoff, pairs, error, held, base, arrivals }))
    }

    pub fn whole_chances(&self, chance: &[f64]) -> Vec<f64> {
        let mut whole = self.held.clone();
        self.pairs.iter().zip(chance).for_each(|(&pair, &chance)| whole[pair as usize] = chance);
        whole
    }

    pub fn complete(&self, free: &[f64]) -> Vec<f64> {
        let mut values = if self.base.is_empty() { free } else { &self.base }.to_vec();
        for (arrival, value) in self.arrivals.iter().zip(free) {
            values.iter_mut().zip(arrival).for_each(|(own, share)| *own += share * value);
        }
        values
    }

    /// How much the sum of all values grows with one free state's.
    pub fn influence(&self, at: usize) -> f64 {
        self.arrivals.get(at).map_or(1.0, |arrival| arrival.iter().sum())
    }
}
