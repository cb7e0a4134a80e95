//! The rows on which causes are fitted: all that say anything, or a sample of them.

use crate::calculus::Weighted;
use crate::compare::coverage;
use crate::linalg::digraph::Digraph;
use crate::linalg::{NONE, Sparse, accumulate};
use crate::model::{Graph, Part, Reward};
use crate::solve::Dynamics;
use crate::{Kind, Model};

/// A sample has this many more rows than states, which is about its number of equations.
const SAMPLE_EQUATIONS: usize = 1500;

/// One transition. Rows are in order of `from`.
#[derive(Clone, Copy)]
pub struct Row {
    pub from: u32,
    /// As the table names it, even where the episode ends.
    pub to: u32,
    /// Whether correct shaping counts the potential there as 0.
    pub ends: bool,
    /// Its number in the compared part of the model.
    pub transition: u32,
    pub reference: f64,
    pub candidate: f64,
}

pub struct Problem {
    pub rows: Vec<Row>,
    pub states: usize,
}

impl Problem {
    pub fn new(model: &Model, part: &Part, rewards: [&Reward; 2]) -> Self {
        let (graph, named) = (&*part.graph, part.narrow(model.shape.next_states()));
        let [reference, candidate] =
            rewards.map(|reward| part.narrow(reward.on_transitions(&model.shape)));
        // A log's dangling rows say nothing, and their potentials can overflow.
        let counts = (graph.kind == Kind::Log).then(|| coverage::constrained(graph));
        let weighted = Weighted::new(graph, model.gamma());
        let is_pinned = Vec::from_iter((0..graph.states()).map(|state| weighted.is_pinned(state)));
        let row = |(t, from, next): (usize, usize, usize)| Row {
            from: from as u32,
            to: named[t],
            ends: next == graph.states() || (next != from && is_pinned[next]),
            transition: t as u32,
            reference: reference[t],
            candidate: candidate[t],
        };
        let rows = graph
            .edges()
            .filter(|&(t, ..)| counts.as_ref().is_none_or(|counts| counts[t]))
            .map(row);
        Self { rows: rows.collect(), states: graph.states() }
    }

    /// The rows as a graph in which every state's potential is free. With `keeps`, nothing ends.
    pub fn graph(&self, keeps: bool) -> Graph {
        let (mut first_pair, mut offsets) = (vec![0; self.states + 1], vec![0]);
        for own in self.rows.chunk_by(|a, b| a.from == b.from) {
            first_pair[own[0].from as usize + 1] = 1;
            offsets.push(offsets[offsets.len() - 1] + own.len() as u32);
        }
        accumulate(&mut first_pair);
        let columns = self
            .rows
            .iter()
            .map(|row| if row.ends && !keeps { self.states as u32 } else { row.to });
        let action = vec![0; offsets.len() - 1];
        let matrix =
            Sparse::new(self.states + 1, offsets, columns.collect(), vec![1.0; self.rows.len()]);
        Graph { kind: Kind::Log, dynamics: Dynamics::new(first_pair, matrix), action, weight: None }
    }

    /// The number of states in which some row ends.
    pub fn endings(&self) -> usize {
        self.rows
            .iter()
            .filter(|row| row.ends)
            .map(|row| row.to)
            .collect::<rustc_hash::FxHashSet<_>>()
            .len()
    }

    pub fn is_worth_sampling(&self) -> bool {
        self.rows.len() > 8 * SAMPLE_EQUATIONS
    }

    /// The rows among the states nearest to some rows, until they hold enough equations.
    pub fn sample(&self, graph: &Graph, seeds: &[usize]) -> Self {
        let digraph =
            Digraph::new(self.states, |state| graph.dynamics.successors(state).iter().copied());
        let ends = seeds.iter().flat_map(|&seed| [self.rows[seed].from, self.rows[seed].to]);
        let mut seen = vec![false; self.states];
        let nearest =
            digraph.search(ends, |state| !std::mem::replace(&mut seen[state], true)).nodes;
        let mut size = 128;
        loop {
            let mut chosen = nearest[..size.min(nearest.len())].to_vec();
            chosen.sort_unstable();
            let mut number = vec![NONE; self.states];
            chosen.iter().zip(0..).for_each(|(&state, at)| number[state as usize] = at);
            let (mut rows, mut states) = (Vec::new(), chosen.len());
            let inside = |to: u32| chosen.binary_search(&to).is_ok();
            for row in chosen
                .iter()
                .flat_map(|&state| &self.rows[graph.dynamics.transitions(state as usize)])
            {
                if row.ends && number[row.to as usize] == NONE {
                    (number[row.to as usize], states) = (states as u32, states + 1);
                }
                if row.ends || inside(row.to) {
                    rows.push(Row {
                        from: number[row.from as usize],
                        to: number[row.to as usize],
                        ..*row
                    });
                }
            }
            if rows.len() >= states + SAMPLE_EQUATIONS || size >= nearest.len() {
                return Self { rows, states };
            }
            size += size / 2;
        }
    }
}
