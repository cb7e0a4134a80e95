//! Puts a table's rows in order, and merges alike ones into transitions.
//!
//! Rows may come shuffled. What is needed of them is fetched in tight loops, in which many reads
//! from memory overlap.

use std::ops::Range;

use super::Column;
use super::graph::{Graph, Kind};
use super::rows::{Rows, SHARED};
use super::sums::Sums;
use crate::linalg::{NONE, Sparse, accumulate, span_of, vector};
use crate::parallel::{self, Blocks};
use crate::solve::Dynamics;

/// What a row is the first of.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Opens {
    Nothing,
    Transition,
    Pair,
}

/// The rows in order of state, action, `terminal` and next state.
pub struct Sorted {
    order: Vec<u32>,
    /// The next state of each, or the number of states if it is terminal.
    successors: Vec<u32>,
    opens: Vec<Opens>,
    states: usize,
}

/// Cuts some places into the pairs, or the transitions, that they make up.
fn runs(
    opens: &[Opens],
    places: Range<usize>,
    of: Opens,
) -> impl Iterator<Item = Range<usize>> + Clone {
    opens[places.clone()].chunk_by(move |_, next| *next < of).scan(places.start, |end, run| {
        *end += run.len();
        Some(*end - run.len()..*end)
    })
}

impl Sorted {
    pub fn new(rows: &Rows, states: usize) -> Self {
        let mut offsets = vec![0; states + 1];
        rows.state.iter().for_each(|&state| offsets[state as usize + 1] += 1);
        accumulate(&mut offsets);
        let mut order = parallel::tabulate(rows.len(), rows.len(), |row| row as u32);
        if !rows.state.is_sorted() {
            let mut free = offsets.clone();
            for (row, &state) in rows.state.iter().enumerate() {
                order[free[state as usize] as usize] = row as u32;
                free[state as usize] += 1;
            }
        }
        let (mut successors, mut opens) = (vec![0; rows.len()], vec![Opens::Pair; rows.len()]);
        let blocks = Blocks::new(states, rows.len());
        let lengths =
            || blocks.ranges().map(|own| (offsets[own.end] - offsets[own.start]) as usize);
        let tasks = (blocks.ranges().zip(parallel::parts(&mut order, lengths())))
            .zip(parallel::parts(&mut successors, lengths()))
            .zip(parallel::parts(&mut opens, lengths()));
        parallel::map(tasks, |(((block, order), successors), opens)| {
            let key = |row: usize| {
                u64::from(rows.action[row]) << 33
                    | u64::from(rows.terminal[row]) << 32
                    | u64::from(rows.next_state[row])
            };
            let mut keyed = Vec::from_iter(order.iter().map(|&row| (key(row as usize), row)));
            let first = offsets[block.start] as usize;
            for span in block.map(|state| span_of(&offsets, state)) {
                let span = span.start - first..span.end - first;
                keyed[span.clone()].sort_unstable();
                for at in span.skip(1) {
                    opens[at] = match keyed[at - 1].0 ^ keyed[at].0 {
                        0 => Opens::Nothing,
                        change if change >> 33 == 0 => Opens::Transition,
                        _ => Opens::Pair,
                    };
                }
            }
            for (at, (key, row)) in keyed.into_iter().enumerate() {
                order[at] = row;
                successors[at] = if key >> 32 & 1 == 1 { states as u32 } else { key as u32 };
            }
        });
        Self { order, successors, opens, states }
    }

    /// Whether there is one row for each state and action.
    pub fn are_single(&self) -> bool {
        self.opens.iter().all(|&opens| opens == Opens::Pair)
    }

    /// Whether a column looks like probabilities: it adds up to 1 for nearly every state and action.
    pub fn add_up_to_one(&self, column: &Column) -> bool {
        let Ok(cells) = column.clone().into_numbers() else { return false };
        let pairs = runs(&self.opens, 0..self.order.len(), Opens::Pair);
        let is_whole = |pair: &Range<usize>| {
            (pair.clone().map(|at| cells[self.order[at] as usize]).sum::<f64>() - 1.0).abs() < 0.02
        };
        cells.iter().all(|cell| (0.0..=1.0).contains(cell))
            && 4 * pairs.clone().filter(is_whole).count() >= 3 * pairs.count()
    }

    /// Merges alike rows, and tells each its transition. `about` describes the pair of a row.
    pub fn assemble(
        self,
        rows: &mut Rows,
        kind: Kind,
        sums: &mut Sums,
        about: impl Fn(&Rows, usize) -> String,
    ) -> Graph {
        let Self { order, mut successors, opens, states } = self;
        let stated = kind == Kind::Model && rows.probability.is_some();
        let masses = |kind| {
            parallel::tabulate(order.len(), order.len(), |at| rows.mass(kind, order[at] as usize))
        };
        // Each holds the transitions up to `done`, and beyond them the rows that are still to merge.
        let (mut values, mut done) = (masses(kind), 0);
        let mut weight = (!stated || rows.weight.is_some()).then(|| masses(Kind::Log));
        let (mut first_pair, mut action, mut offsets) = (vec![0; states + 1], Vec::new(), vec![0]);
        let mut transition = parallel::tabulate(order.len(), order.len(), |_| NONE);
        for pair in runs(&opens, 0..order.len(), Opens::Pair) {
            let first = || order[pair.clone()].iter().min().map_or(0, |&row| row as usize);
            let own = values[pair.clone()].iter().copied();
            let divisor = match stated {
                true => sums.divisor(own, || about(rows, first())),
                false => vector::compensated_sum(own),
            };
            for alike in runs(&opens, pair.clone(), Opens::Transition) {
                let at = alike.start;
                if alike.len() > 1 {
                    let counted = || alike.clone().filter(|&at| values[at] > 0.0);
                    counted().for_each(|at| transition[order[at] as usize] = done as u32 | SHARED);
                    if let Some(weight) = &mut weight {
                        weight[at] = counted().map(|at| weight[at]).sum();
                    }
                    values[at] = vector::compensated_sum(values[alike].iter().copied());
                } else if values[at] > 0.0 {
                    transition[order[at] as usize] = done as u32;
                }
                if values[at] == 0.0 {
                    continue;
                }
                (successors[done], values[done]) = (successors[at], values[at] / divisor);
                weight.iter_mut().for_each(|weight| weight[done] = weight[at]);
                done += 1;
            }
            if offsets.last() != Some(&(done as u32)) {
                let row = order[pair.start] as usize;
                offsets.push(done as u32);
                action.push(rows.action[row]);
                first_pair[rows.state[row] as usize + 1] += 1;
            }
        }
        accumulate(&mut first_pair);
        if transition.iter().zip(0..).any(|(&t, row)| t != row) {
            rows.transition = transition;
        }
        successors.truncate(done);
        successors.shrink_to_fit();
        for numbers in weight.iter_mut().chain([&mut values]) {
            numbers.truncate(done);
            numbers.shrink_to_fit();
        }
        let matrix = Sparse::new(states + 1, offsets, successors, values);
        Graph { kind, dynamics: Dynamics::new(first_pair, matrix), action, weight }
    }
}
