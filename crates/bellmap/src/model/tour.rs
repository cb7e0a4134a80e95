//! A way to take every transition of a model, so that a wrapper's reward can be seen on each.

use std::collections::VecDeque;

use super::Model;
use super::rows::Rows;
use crate::Result;
use crate::linalg::{NONE, vector};

/// Guides episodes through all the rows that a model's start can reach. States, actions and rows
/// are indices.
#[derive(Clone, Debug)]
pub struct Tour {
    model: Model,
    rows: Rows,
    /// The rows of each state that can happen.
    ways: Vec<Vec<u32>>,
    is_wanted: Vec<bool>,
    /// The row of each step so far, where that can be told.
    taken: Vec<Option<usize>>,
    is_true: bool,
}

impl Tour {
    /// A tour that has seen nothing yet.
    pub fn new(model: &Model) -> Self {
        let (rows, mut ways) =
            (model.shape.rows().into_owned(), vec![Vec::new(); model.states().len()]);
        let reached = model.shape.graph.dynamics.reachable(&model.start(), |_| true);
        let is_wanted = Vec::from_iter(
            (0..rows.len())
                .map(|row| rows.transition(row).is_some() && reached[rows.state[row] as usize]),
        );
        (0..rows.len())
            .filter(|&row| is_wanted[row])
            .for_each(|row| ways[rows.state[row] as usize].push(row as u32));
        Self { model: model.clone(), rows, ways, is_wanted, taken: Vec::new(), is_true: true }
    }

    /// The rows that are still to be seen. None are, once a step has contradicted the model.
    pub fn remaining(&self) -> usize {
        self.is_wanted.iter().filter(|&&is| is && self.is_true).count()
    }

    /// The first row of a shortest way to one that is unseen. If there is none and `lingers`, a row
    /// that keeps the episode going, so that it meets its time limit.
    pub fn next(&self, state: usize, lingers: bool) -> Option<usize> {
        let (rows, own) = (&self.rows, self.ways.get(state)?);
        let mut queue = VecDeque::from_iter(own.iter().map(|&row| (row as usize, row as usize)));
        let mut seen = rustc_hash::FxHashSet::from_iter([state as u32, NONE]);
        while let Some((row, first)) = queue.pop_front() {
            if self.is_wanted[row] {
                return Some(first);
            }
            if !rows.terminal[row] && seen.insert(rows.next_state[row]) {
                queue.extend(
                    self.ways[rows.next_state[row] as usize]
                        .iter()
                        .map(|&row| (row as usize, first)),
                );
            }
        }
        // It wanders, since a potential is often 0 at the start.
        let onward = Vec::from_iter(
            own.iter().map(|&row| row as usize).filter(|&row| lingers && !rows.terminal[row]),
        );
        onward.get(self.taken.len() % onward.len().max(1)).copied()
    }

    /// Records a step: its state, action and next state, whether it ended or was cut off, and the
    /// row that was aimed at.
    pub fn visit(
        &mut self,
        [state, action, next]: [usize; 3],
        [terminal, truncated]: [bool; 2],
        aim: Option<usize>,
    ) {
        let rows = &self.rows;
        let fits = |&row: &usize| {
            (rows.action[row] as usize, rows.next_state[row] as usize, rows.terminal[row])
                == (action, next, terminal)
        };
        let fitting = Vec::from_iter(
            self.ways.get(state).into_iter().flatten().map(|&row| row as usize).filter(fits),
        );
        let row =
            aim.filter(|aim| fitting.contains(aim)).or((fitting.len() == 1).then(|| fitting[0]));
        self.is_true &= !fitting.is_empty();
        // A time limit may change the reward, which only a second visit can show.
        row.filter(|_| !truncated || terminal)
            .into_iter()
            .for_each(|row| self.is_wanted[row] = false);
        self.taken.push(row);
    }

    /// The model with rewards that were seen on the steps, or else why they make none.
    pub fn finish(
        &self,
        rewards: &[(&str, &[f64])],
    ) -> Result<std::result::Result<Model, &'static str>> {
        if !self.is_true {
            return Ok(Err("a step was not one that P allows"));
        } else if self.remaining() > 0 {
            return Ok(Err("some of P's transitions could not be reached"));
        }
        let mut model = self.model.clone();
        for &(name, seen) in rewards {
            let (mut on_rows, rounding) =
                (vec![None; self.rows.len()], 1e-12 * vector::largest_finite(seen));
            for (row, &reward) in
                self.taken.iter().zip(seen).filter_map(|(row, reward)| Some(((*row)?, reward)))
            {
                if (*on_rows[row].get_or_insert(reward) - reward).abs() > rounding {
                    return Ok(Err("a reward differs from one visit of a transition to the next"));
                }
            }
            model = model.with_reward(
                name,
                on_rows.into_iter().map(|reward| reward.unwrap_or(0.0)).collect(),
            )?;
        }
        Ok(Ok(model))
    }
}
