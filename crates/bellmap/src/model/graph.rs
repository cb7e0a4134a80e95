//! The weighted transition graph that all of a model's rewards share.

use std::borrow::Cow;

use serde::Serialize;

use crate::solve::Dynamics;

/// What a table's rows are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    /// All that can happen, with its probability. A state with no rows is absorbing.
    Model,
    /// Visits. A state with no rows is where recording stopped.
    Log,
}

/// Transitions in order of state and action. Those of a log have their observed frequencies.
#[derive(Clone, Debug)]
pub(crate) struct Graph {
    pub kind: Kind,
    pub dynamics: Dynamics,
    /// The action of each pair. They ascend within a state.
    pub action: Vec<u32>,
    /// The weight of each transition, where that is not its probability.
    pub weight: Option<Vec<f64>>,
}

impl Graph {
    pub fn states(&self) -> usize {
        self.dynamics.states()
    }

    pub fn transitions(&self) -> usize {
        self.dynamics.matrix.entries()
    }

    /// Where each transition leads: a state, or `states()` if it is terminal.
    pub fn successors(&self) -> &[u32] {
        self.dynamics.matrix.all_columns()
    }

    pub fn weights(&self) -> &[f64] {
        self.weight.as_deref().unwrap_or(self.dynamics.matrix.all_values())
    }

    /// Every transition as (index, state, successor).
    pub fn edges(&self) -> impl Iterator<Item = (usize, usize, usize)> {
        let successors = self.successors();
        (0..self.states()).flat_map(move |state| {
            self.dynamics.transitions(state).map(move |t| (t, state, successors[t] as usize))
        })
    }

    /// The pair of a state and an action, if the state has that action.
    pub fn pair(&self, state: usize, action: usize) -> Option<usize> {
        let pairs = self.dynamics.pairs(state);
        Some(pairs.start + self.action[pairs].binary_search(&(action as u32)).ok()?)
    }

    /// Gives each transition its pair's entry.
    pub fn spread(&self, on_pairs: &[f64]) -> Vec<f64> {
        let mut spread = Vec::with_capacity(self.transitions());
        for (pair, &entry) in on_pairs.iter().enumerate() {
            spread.resize(self.dynamics.matrix.range(pair).end, entry);
        }
        spread
    }

    /// The part of the graph made of the pairs that pass `keep`. States keep their numbers.
    pub fn part(&self, keep: impl Fn(usize, usize) -> bool) -> Part<'_> {
        let dynamics = &self.dynamics;
        if dynamics.all_pairs().all(|(state, pair)| keep(state, pair)) {
            return Part { graph: Cow::Borrowed(self), whole: self, pairs: None };
        }
        let (dynamics, pairs) = dynamics.restricted(keep);
        let graph = Self {
            kind: self.kind,
            dynamics,
            action: pairs.iter().map(|&pair| self.action[pair as usize]).collect(),
            weight: self
                .weight
                .as_ref()
                .map(|weight| self.transitions_of(&pairs).map(|t| weight[t]).collect()),
        };
        Part { graph: Cow::Owned(graph), whole: self, pairs: Some(pairs) }
    }

    fn transitions_of(&self, pairs: &[u32]) -> impl Iterator<Item = usize> {
        pairs.iter().flat_map(|&pair| self.dynamics.matrix.range(pair as usize))
    }
}

/// Some of a graph's pairs, as a graph of their own.
pub(crate) struct Part<'a> {
    pub graph: Cow<'a, Graph>,
    whole: &'a Graph,
    /// The whole graph's number for each pair, unless all were kept.
    pairs: Option<Vec<u32>>,
}

impl Part<'_> {
    /// The part's entries of a vector on the whole graph's transitions.
    pub fn narrow<'v, T: Copy>(&self, whole: Cow<'v, [T]>) -> Cow<'v, [T]> {
        match &self.pairs {
            None => whole,
            Some(pairs) => self.whole.transitions_of(pairs).map(|t| whole[t]).collect(),
        }
    }

    /// A vector on the whole graph's transitions that is `filler` outside the part.
    pub fn widen(&self, narrow: Vec<f64>, filler: f64) -> Vec<f64> {
        let Some(pairs) = &self.pairs else { return narrow };
        let mut whole = vec![filler; self.whole.transitions()];
        self.whole.transitions_of(pairs).zip(narrow).for_each(|(t, x)| whole[t] = x);
        whole
    }

    /// The whole graph's number for one of the part's pairs.
    pub fn whole_pair(&self, pair: usize) -> usize {
        self.pairs.as_ref().map_or(pair, |pairs| pairs[pair] as usize)
    }
}
