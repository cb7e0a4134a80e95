//! The transition graph with no dead ends, as Section 4 needs it.
//!
//! Terminal transitions lead to one *sink*. So does a step of reward 0 from each state that has no
//! transitions, the sink among them. Paths that are shown to users leave those steps out.

use std::ops::Range;

use super::{Path, Transition};
use crate::linalg::digraph::Digraph;
use crate::linalg::{NONE, span_of};
use crate::model::Reward;
use crate::{Model, Result};

#[derive(Clone, Copy)]
pub struct Edge {
    pub from: u32,
    pub to: u32,
    /// `NONE` on a step that was added.
    pub action: u32,
    /// The next state as the rows name it.
    named: u32,
    pub reward: f64,
}

/// All the edges from one state to another.
#[derive(Clone, Copy)]
pub struct Hop {
    pub to: u32,
    /// Where they stand in the graph's list. They ascend by reward.
    first: u32,
    last: u32,
}

impl Hop {
    pub fn edges(self) -> Range<usize> {
        self.first as usize..self.last as usize + 1
    }

    pub fn least(self) -> usize {
        self.first as usize
    }

    pub fn greatest(self) -> usize {
        self.last as usize
    }
}

pub struct Closure {
    pub gamma: f64,
    /// In order of their two ends, and then of reward.
    pub edges: Vec<Edge>,
    hops: Vec<Hop>,
    first_hop: Vec<u32>,
}

impl Closure {
    /// Actions that the reward forbids are left out.
    pub fn new(model: &Model, reward: &Reward) -> Result<Self> {
        let (shape, graph) = (&*model.shape, &model.shape.graph);
        let payoff = reward.payoff(shape, false)?;
        let (rewards, named) = (reward.on_transitions(shape), shape.next_states());
        let sink = graph.states() as u32;
        let mut edges = Vec::with_capacity(graph.transitions() + 1);
        let (mut hops, mut first_hop) = (Vec::new(), vec![0]);
        for from in 0..=sink {
            let mut first = edges.len();
            let pairs = if from < sink { graph.dynamics.pairs(from as usize) } else { 0..0 };
            for pair in pairs.filter(|&pair| payoff.allows(pair)) {
                edges.extend(graph.dynamics.matrix.range(pair).map(|t| Edge {
                    from,
                    to: graph.successors()[t],
                    action: graph.action[pair],
                    named: named[t],
                    reward: rewards[t],
                }));
            }
            if edges.len() == first {
                edges.push(Edge { from, to: sink, action: NONE, named: NONE, reward: 0.0 });
            }
            edges[first..].sort_by(|a, b| a.to.cmp(&b.to).then(a.reward.total_cmp(&b.reward)));
            for alike in edges[first..].chunk_by(|a, b| a.to == b.to) {
                let last = (first + alike.len() - 1) as u32;
                hops.push(Hop { to: alike[0].to, first: first as u32, last });
                first += alike.len();
            }
            first_hop.push(hops.len() as u32);
        }
        Ok(Self { gamma: model.gamma(), edges, hops, first_hop })
    }

    /// The number of states and the sink, which is the last.
    pub fn nodes(&self) -> usize {
        self.first_hop.len() - 1
    }

    /// Never empty. They ascend by where they lead.
    pub fn hops(&self, from: usize) -> &[Hop] {
        &self.hops[span_of(&self.first_hop, from)]
    }

    pub fn hop(&self, from: usize, to: u32) -> Option<Hop> {
        let hops = self.hops(from);
        hops.binary_search_by_key(&to, |hop| hop.to).ok().map(|at| hops[at])
    }

    pub fn out(&self, from: usize) -> Range<usize> {
        let hops = self.hops(from);
        hops[0].least()..hops[hops.len() - 1].greatest() + 1
    }

    pub fn to(&self, edge: usize) -> usize {
        self.edges[edge].to as usize
    }

    pub fn from(&self, edge: usize) -> usize {
        self.edges[edge].from as usize
    }

    pub fn digraph(&self) -> Digraph {
        Digraph::new(self.nodes(), |from| self.hops(from).iter().map(|hop| hop.to))
    }

    pub fn transitions(&self, edges: &[usize]) -> Vec<Transition> {
        let own = edges.iter().map(|&edge| self.edges[edge]).filter(|edge| edge.action != NONE);
        own.map(|edge| Transition {
            state: edge.from as usize,
            action: edge.action as usize,
            next_state: edge.named as usize,
            terminal: edge.to as usize == self.nodes() - 1,
            reward: edge.reward,
        })
        .collect()
    }

    pub fn path(&self, steps: &[usize], cycle: &[usize]) -> Path {
        Path::new(self.transitions(steps), self.transitions(cycle), self.gamma)
    }
}
