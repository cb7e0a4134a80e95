//! A table's rows, and how they merge into transitions.

use rustc_hash::{FxHashMap, FxHashSet};

use super::graph::{Graph, Kind};
use super::sums::Sums;
use super::{Column, Labels};
use crate::linalg::{NONE, Sparse, accumulate, span_of, vector};
use crate::solve::Dynamics;

/// The rows of a table as they were given, with labels as indices.
#[derive(Clone, Debug, Default)]
pub(crate) struct Rows {
    pub state: Vec<u32>,
    pub action: Vec<u32>,
    pub next_state: Vec<u32>,
    pub terminal: Vec<bool>,
    pub probability: Option<Vec<f64>>,
    pub weight: Option<Vec<f64>>,
    /// The transition of each row, or `NONE` if it has probability 0.
    /// Empty if the rows are the transitions, in order.
    transition: Vec<u32>,
}

impl Rows {
    pub fn len(&self) -> usize {
        self.state.len()
    }

    /// One row for each transition of a graph that has no terminal ones.
    pub fn of(graph: &Graph) -> Self {
        let matrix = &graph.dynamics.matrix;
        let actions = (0..matrix.height())
            .flat_map(|pair| matrix.range(pair).map(move |_| graph.action[pair]));
        Self {
            state: graph.edges().map(|(_, state, _)| state as u32).collect(),
            action: actions.collect(),
            next_state: graph.successors().to_vec(),
            terminal: vec![false; graph.transitions()],
            probability: Some(matrix.all_values().to_vec()),
            ..Self::default()
        }
    }

    pub fn transition(&self, row: usize) -> Option<usize> {
        match self.transition.get(row) {
            None => Some(row),
            Some(&t) => (t != NONE).then_some(t as usize),
        }
    }

    pub fn are_the_transitions(&self) -> bool {
        self.transition.is_empty()
    }

    /// Whether [`Rows::of`] gives these rows back, so that they need not be kept.
    pub fn follow_from(&self, graph: &Graph) -> bool {
        let same = self.probability.as_deref() == Some(graph.dynamics.matrix.all_values());
        same && self.are_the_transitions()
            && self.weight.is_none()
            && !self.terminal.contains(&true)
    }

    /// The shaping that a potential gives a row.
    pub fn gradient(&self, row: usize, potential: &[f64], gamma: f64) -> f64 {
        let next = if self.terminal[row] { 0.0 } else { potential[self.next_state[row] as usize] };
        gamma * next - potential[self.state[row] as usize]
    }

    /// What a row counts for when alike rows are averaged.
    pub fn mass(&self, kind: Kind, row: usize) -> f64 {
        let (first, second) = match kind {
            Kind::Model => (&self.probability, &self.weight),
            Kind::Log => (&self.weight, &self.probability),
        };
        first.as_ref().or(second.as_ref()).map_or(1.0, |mass| mass[row])
    }

    /// The rows in order of state, action, `terminal` and next state.
    pub fn sorted(&self, states: usize) -> Vec<u32> {
        let mut offsets = vec![0; states + 1];
        self.state.iter().for_each(|&state| offsets[state as usize + 1] += 1);
        accumulate(&mut offsets);
        let (mut free, mut order) = (offsets.clone(), vec![0; self.len()]);
        for (row, &state) in self.state.iter().enumerate() {
            order[free[state as usize] as usize] = row as u32;
            free[state as usize] += 1;
        }
        for state in 0..states {
            order[span_of(&offsets, state)].sort_unstable_by_key(|&row| (self.key(row), row));
        }
        order
    }

    fn key(&self, row: u32) -> (u32, bool, u32) {
        (self.action[row as usize], self.terminal[row as usize], self.next_state[row as usize])
    }

    fn same_pair(&self, a: u32, b: u32) -> bool {
        let (a, b) = (a as usize, b as usize);
        self.state[a] == self.state[b] && self.action[a] == self.action[b]
    }

    /// Whether there is one row for each state and action.
    pub fn are_single(&self, order: &[u32]) -> bool {
        order.windows(2).all(|two| !self.same_pair(two[0], two[1]))
    }

    /// Whether a column looks like probabilities: it adds up to 1 for nearly every state and action.
    pub fn add_up_to_one(&self, order: &[u32], column: &Column) -> bool {
        let Ok(cells) = column.clone().into_numbers() else { return false };
        let pairs = order.chunk_by(|&a, &b| self.same_pair(a, b));
        let is_whole = |pair: &&[u32]| {
            (pair.iter().map(|&row| cells[row as usize]).sum::<f64>() - 1.0).abs() < 0.02
        };
        cells.iter().all(|cell| (0.0..=1.0).contains(cell))
            && 4 * pairs.clone().filter(is_whole).count() >= 3 * pairs.count()
    }

    /// Gives each of the models that a state and action have an equal share, and says so.
    pub fn average_outcomes(&mut self, outcome: Column) -> String {
        let (labels, [outcome]) = Labels::gather([outcome]);
        let mut counts = FxHashMap::<_, f64>::default();
        for (pair, _) in FxHashSet::from_iter(
            (0..self.len()).map(|row| ((self.state[row], self.action[row]), outcome[row])),
        ) {
            *counts.entry(pair).or_default() += 1.0;
        }
        for (row, probability) in self.probability.iter_mut().flatten().enumerate() {
            *probability /= counts[&(self.state[row], self.action[row])];
        }
        format!(
            "Averaged {} of idoutcome, with equal weights.",
            crate::present::count(labels.len(), "model")
        )
    }

    /// Whether some row leads on to a state that has no rows.
    pub fn have_dead_end(&self, states: usize) -> bool {
        let mut has_rows = vec![false; states];
        self.state.iter().for_each(|&state| has_rows[state as usize] = true);
        (0..self.len()).any(|row| !self.terminal[row] && !has_rows[self.next_state[row] as usize])
    }

    /// Merges alike rows. `about` describes the pair of a row.
    pub(super) fn assemble(
        &mut self,
        order: &[u32],
        states: usize,
        kind: Kind,
        sums: &mut Sums,
        about: impl Fn(&Self, usize) -> String,
    ) -> Graph {
        let stated = kind == Kind::Model && self.probability.is_some();
        let mut weight = (!stated || self.weight.is_some()).then(Vec::new);
        let (mut first_pair, mut action) = (vec![0; states + 1], Vec::new());
        let (mut offsets, mut columns) = (vec![0], Vec::with_capacity(self.len()));
        let mut values = Vec::with_capacity(self.len());
        let mut transition = vec![NONE; self.len()];
        for pair in order.chunk_by(|&a, &b| self.same_pair(a, b)) {
            let masses = |rows: &[u32]| {
                vector::compensated_sum(rows.iter().map(|&row| self.mass(kind, row as usize)))
            };
            let divisor = match stated {
                true => {
                    let first = || pair.iter().min().map_or(0, |&row| row as usize);
                    sums.divisor(pair.iter().map(|&row| self.mass(kind, row as usize)), || {
                        about(self, first())
                    })
                }
                false => masses(pair),
            };
            for alike in pair.chunk_by(|&a, &b| self.key(a) == self.key(b)) {
                let counted = || {
                    alike.iter().map(|&row| row as usize).filter(|&row| self.mass(kind, row) > 0.0)
                };
                let Some(row) = counted().next() else { continue };
                counted().for_each(|row| transition[row] = columns.len() as u32);
                columns.push(if self.terminal[row] { states as u32 } else { self.next_state[row] });
                values.push(masses(alike) / divisor);
                if let Some(weight) = &mut weight {
                    weight.push(counted().map(|row| self.mass(Kind::Log, row)).sum());
                }
            }
            if offsets.last() != Some(&(columns.len() as u32)) {
                offsets.push(columns.len() as u32);
                action.push(self.action[pair[0] as usize]);
                first_pair[self.state[pair[0] as usize] as usize + 1] += 1;
            }
        }
        accumulate(&mut first_pair);
        if transition.iter().zip(0..).any(|(&t, row)| t != row) {
            self.transition = transition;
        }
        columns.shrink_to_fit();
        values.shrink_to_fit();
        let matrix = Sparse::new(states + 1, offsets, columns, values);
        Graph { kind, dynamics: Dynamics::new(first_pair, matrix), action, weight }
    }

    /// The average on each transition of a number on each row. Rows that agree keep their bits.
    pub fn average(&self, graph: &Graph, on_row: impl Fn(usize) -> f64) -> Vec<f64> {
        let (mut mean, mut total) =
            (vec![0.0; graph.transitions()], vec![0.0; graph.transitions()]);
        for row in 0..self.len() {
            let Some(t) = self.transition(row) else { continue };
            let (x, mass) = (on_row(row), self.mass(graph.kind, row));
            total[t] += mass;
            mean[t] = if x == f64::NEG_INFINITY || (x.is_infinite() && mean[t] != -x) {
                x
            } else if mean[t].is_infinite() {
                mean[t]
            } else {
                mean[t] + (x - mean[t]) * (mass / total[t])
            };
        }
        mean
    }
}
