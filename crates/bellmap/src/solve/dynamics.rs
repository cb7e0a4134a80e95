//! The bare numbers of an MDP, with no labels.

use std::ops::Range;

use crate::linalg::digraph::Digraph;
use crate::linalg::{NONE, Sparse, span_of, vector};
use crate::parallel;

/// Who can do what, and where it leads.
///
/// A *pair* is a state with one of its actions. The matrix has a row for each pair, and a column
/// for each state and then for the *end* of the episode. Vectors of values have that last entry
/// too, and it is 0, as is the entry of a state with no pairs.
#[derive(Clone, Debug)]
pub struct Dynamics {
    first_pair: Vec<u32>,
    pub matrix: Sparse,
    /// Whether every state has a pair and no episode ends.
    pub closed: bool,
    /// Bounds the error of a computed backup, as a share of the numbers in it. This covers rows
    /// that add up to 1 only within rounding.
    pub rounding: f64,
}

/// The expected reward of each pair. It is -inf for a pair that is not available.
#[derive(Clone, Debug, Default)]
pub struct Payoff {
    pub expected: Vec<f64>,
    /// The most by which terms of opposite sign cancelled in an expectation.
    pub cancellation: f64,
}

impl From<Vec<f64>> for Payoff {
    fn from(expected: Vec<f64>) -> Self {
        Self { expected, cancellation: 0.0 }
    }
}

impl Payoff {
    pub fn allows(&self, pair: usize) -> bool {
        self.expected[pair] > f64::NEG_INFINITY
    }

    /// The rewards of some pairs.
    pub fn of(&self, pairs: &[u32]) -> Self {
        Self { expected: pairs.iter().map(|&pair| self.expected[pair as usize]).collect(), ..*self }
    }
}

/// A model to solve. Each state that has pairs has one that is available.
#[derive(Clone, Copy)]
pub struct Mdp<'a> {
    pub dynamics: &'a Dynamics,
    pub payoff: &'a Payoff,
    pub gamma: f64,
}

impl Dynamics {
    pub fn new(first_pair: Vec<u32>, matrix: Sparse) -> Self {
        let end = first_pair.len() as u32 - 1;
        debug_assert_eq!(matrix.width(), first_pair.len());
        let all_act = first_pair.windows(2).all(|two| two[0] < two[1]);
        let closed = all_act && !matrix.all_columns().contains(&end);
        let rounding = (0.5 * matrix.depth() as f64 + 5.0) * f64::EPSILON;
        Self { first_pair, matrix, closed, rounding }
    }

    /// The number of states, which is also the index of the end.
    #[inline(always)]
    pub fn states(&self) -> usize {
        self.first_pair.len() - 1
    }

    pub fn pair_count(&self) -> usize {
        self.matrix.height()
    }

    #[inline(always)]
    pub fn pairs(&self, state: usize) -> Range<usize> {
        span_of(&self.first_pair, state)
    }

    /// The pairs of some consecutive states.
    #[inline(always)]
    pub fn pairs_of(&self, states: Range<usize>) -> Range<usize> {
        self.first_pair[states.start] as usize..self.first_pair[states.end] as usize
    }

    /// The transitions out of a state, under all its actions.
    #[inline(always)]
    pub fn transitions(&self, state: usize) -> Range<usize> {
        self.matrix.range_of_rows(self.pairs(state))
    }

    /// Where those transitions lead.
    #[inline(always)]
    pub fn successors(&self, state: usize) -> &[u32] {
        &self.matrix.all_columns()[self.transitions(state)]
    }

    pub fn state_of(&self, pair: usize) -> usize {
        self.first_pair.partition_point(|&first| first as usize <= pair) - 1
    }

    /// Every pair, after its state.
    pub fn all_pairs(&self) -> impl Iterator<Item = (usize, usize)> {
        (0..self.states()).flat_map(|state| self.pairs(state).map(move |pair| (state, pair)))
    }

    /// The graph on states of the pairs that pass `keep`.
    pub fn digraph(&self, keep: impl Fn(usize) -> bool + Copy) -> Digraph {
        Digraph::new(self.states(), |state| {
            let pairs = self.pairs(state).filter(move |&pair| keep(pair));
            pairs.flat_map(|pair| self.matrix.columns(pair).iter().copied())
        })
    }

    /// Which states the pairs that pass `keep` can lead to from a start distribution.
    pub fn reachable(&self, start: &[f64], keep: impl Fn(usize) -> bool + Copy) -> Vec<bool> {
        self.digraph(keep)
            .reachable((0..start.len() as u32).filter(|&state| start[state as usize] > 0.0))
    }

    /// The model with only the pairs that pass `keep`, and the old number of each.
    pub fn restricted(&self, keep: impl Fn(usize, usize) -> bool) -> (Self, Vec<u32>) {
        let (mut first_pair, mut pairs) = (vec![0], Vec::new());
        for state in 0..self.states() {
            pairs.extend(
                self.pairs(state).filter(|&pair| keep(state, pair)).map(|pair| pair as u32),
            );
            first_pair.push(pairs.len() as u32);
        }
        let mut matrix = Sparse::empty(0);
        matrix.select(&self.matrix, &pairs);
        (Self { rounding: self.rounding, ..Self::new(first_pair, matrix) }, pairs)
    }

    /// The expectation under each pair of a reward on transitions.
    pub fn expect(&self, reward: &[f64]) -> Payoff {
        let probability = self.matrix.all_values();
        let terms = |pair| self.matrix.range(pair).map(|t| probability[t] * reward[t]);
        let expected = parallel::tabulate(self.pair_count(), reward.len(), |pair| {
            let range = self.matrix.range(pair);
            let first = reward[range.start];
            match reward[range].iter().all(|&r| r == first) {
                true => first,
                false if terms(pair).any(|term| term == f64::NEG_INFINITY) => f64::NEG_INFINITY,
                false => vector::compensated_sum(terms(pair)),
            }
        });
        let cancelled =
            |(pair, sum): (usize, &f64)| terms(pair).map(f64::abs).sum::<f64>() - sum.abs();
        let cancellation = expected.iter().enumerate().map(cancelled).fold(0.0, f64::max);
        Payoff { expected, cancellation }
    }

    /// The Markov chain of a policy, given as the chance of each pair: a model with one action.
    pub fn mixed(&self, chance: &[f64]) -> Self {
        let mut matrix = Sparse::empty(self.matrix.width());
        let (mut mass, mut touched) = (vec![0.0; self.matrix.width()], Vec::new());
        let (mut first_pair, mut most) = (vec![0], 0);
        for state in 0..self.states() {
            let pairs = self.pairs(state).filter(|&pair| chance[pair] > 0.0);
            most = most.max(pairs.clone().count());
            for pair in pairs {
                for (next, probability) in self.matrix.row(pair) {
                    let added = chance[pair] * probability;
                    if mass[next] == 0.0 && added > 0.0 {
                        touched.push(next as u32);
                    }
                    mass[next] += added;
                }
            }
            if !touched.is_empty() {
                matrix.push_row(
                    touched.drain(..).map(|next| (next, std::mem::take(&mut mass[next as usize]))),
                );
            }
            first_pair.push(matrix.height() as u32);
        }
        let mut chain = Self::new(first_pair, matrix);
        chain.rounding += (0.5 * most as f64 + 3.0) * f64::EPSILON;
        chain
    }

    /// What a policy earns in each pair of its [`mixed`](Self::mixed) chain.
    pub fn mixed_payoff(&self, chance: &[f64], payoff: &Payoff) -> Payoff {
        let mut mixed = Payoff { expected: Vec::new(), ..*payoff };
        for state in 0..self.states() {
            let pairs = self.pairs(state).filter(|&pair| chance[pair] > 0.0);
            let terms = pairs.map(|pair| chance[pair] * payoff.expected[pair]);
            if terms.clone().next().is_some() {
                let sum: f64 = terms.clone().sum();
                let cancelled = terms.map(f64::abs).sum::<f64>() - sum.abs();
                mixed.cancellation = mixed.cancellation.max(payoff.cancellation + cancelled);
                mixed.expected.push(sum);
            }
        }
        mixed
    }

    /// The chance of each pair under a policy that names one pair for each state, or `NONE`.
    pub fn chances_of(&self, policy: &[u32]) -> Vec<f64> {
        let mut chance = vec![0.0; self.pair_count()];
        policy.iter().filter(|&&pair| pair != NONE).for_each(|&pair| chance[pair as usize] = 1.0);
        chance
    }

    /// The chance of each pair under the policy that picks any action alike.
    pub fn uniform_chances(&self) -> Vec<f64> {
        self.all_pairs().map(|(state, _)| 1.0 / self.pairs(state).len() as f64).collect()
    }
}

impl Mdp<'_> {
    /// The action value of each pair, given values with the end's entry.
    pub fn action_values(&self, values: &[f64]) -> Vec<f64> {
        let mut q = vec![0.0; self.dynamics.pair_count()];
        let finish = |pair: usize, next: f64| self.payoff.expected[pair] + self.gamma * next;
        self.dynamics.matrix.apply(values, &mut q, finish, |_, _| ());
        q
    }

    /// Action value less state value, for each pair.
    pub fn advantages(&self, values: &[f64]) -> Vec<f64> {
        let mut q = self.action_values(values);
        self.dynamics.all_pairs().for_each(|(state, pair)| q[pair] -= values[state]);
        q
    }
}
