//! A table's rows, and the transitions that they belong to.

use rustc_hash::{FxHashMap, FxHashSet};

use super::graph::{Graph, Kind};
use super::{Column, Columns, Labels, Role};
use crate::Result;
use crate::linalg::NONE;

/// The rows of a table as they were given, with labels as indices.
#[derive(Clone, Debug, Default)]
pub(crate) struct Rows {
    pub state: Vec<u32>,
    pub action: Vec<u32>,
    pub next_state: Vec<u32>,
    pub terminal: Vec<bool>,
    pub probability: Option<Vec<f64>>,
    pub weight: Option<Vec<f64>>,
    /// The transition of each row, with `SHARED` if it has other rows, or `NONE` if the row has
    /// probability 0. Empty if the rows are the transitions, in order.
    pub(super) transition: Vec<u32>,
}

/// A bit that no transition's number has.
pub(super) const SHARED: u32 = 1 << 31;

impl Rows {
    pub fn len(&self) -> usize {
        self.state.len()
    }

    /// Takes the labels and `terminal` out of a table, and gives the states and the actions too.
    /// A terminal row that names no next state is given its own.
    pub fn take(columns: &mut Columns) -> Result<(Self, Labels, Labels)> {
        let (state, action) = (columns.labels(Role::State)?, columns.labels(Role::Action)?);
        let (mut next, terminal) = (columns.required(Role::NextState)?, columns.terminal()?);
        let gaps = next.gaps();
        if let Some(&row) = gaps.iter().find(|&&row| !terminal[row]) {
            return Err(columns.unlabelled(Role::NextState, row));
        }
        // Until labels are numbers, a gap borrows from its own column, whose type may be another.
        match (0..columns.rows).find(|&row| gaps.get(row) != Some(&row)) {
            _ if gaps.is_empty() => {}
            None => next = state.clone(),
            Some(named) => {
                let mut sources = Vec::from_iter(0..columns.rows);
                gaps.iter().for_each(|&row| sources[row] = named);
                next = next.take(&sources);
            }
        }
        let (states, [state, mut next_state]) = Labels::gather([state, next]);
        let (actions, [action]) = Labels::gather([action]);
        gaps.iter().for_each(|&row| next_state[row] = state[row]);
        Ok((Self { state, action, next_state, terminal, ..Self::default() }, states, actions))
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
            Some(&t) => (t != NONE).then_some((t & !SHARED) as usize),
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

    /// The average on each transition of a number on each row. Rows that agree keep their bits.
    pub fn average(&self, graph: &Graph, on_row: impl Fn(usize) -> f64) -> Vec<f64> {
        let (mut mean, mut totals) = (vec![0.0; graph.transitions()], FxHashMap::default());
        for row in 0..self.len() {
            let Some(t) = self.transition(row) else { continue };
            let (x, mass) = (on_row(row), self.mass(graph.kind, row));
            if self.transition.get(row).is_none_or(|t| t & SHARED == 0) {
                mean[t] = x + 0.0;
                continue;
            }
            let total: &mut f64 = totals.entry(t as u32).or_default();
            *total += mass;
            mean[t] = if x == f64::NEG_INFINITY || (x.is_infinite() && mean[t] != -x) {
                x
            } else if mean[t].is_infinite() {
                mean[t]
            } else {
                mean[t] + (x - mean[t]) * (mass / *total)
            };
        }
        mean
    }
}
