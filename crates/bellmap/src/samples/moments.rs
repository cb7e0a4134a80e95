//! The second pass: sums of products of features, from which a fit at any discount follows.
//!
//! With U the features of an observation and V those of the next, shaping at the discount t has the
//! design tV − U. Its Gram matrix is quadratic in t, so three matrices give it for every t.

use faer::linalg::matmul::matmul;
use faer::linalg::matmul::triangular::{self, BlockStructure};
use faer::{Accum, Mat, MatMut, MatRef, Par};
use serde::{Deserialize, Serialize};

use super::features::Points;
use super::steps::Walk;
use super::survey::{Class, Plan};
use crate::observer::Watch;
use crate::{Result, parallel};

/// Rows that are multiplied at once.
const BLOCK: usize = 1024;
/// Columns of a Gram matrix that one thread adds to.
const PANEL: usize = 128;
/// The reference, the candidate and a constant, which follow the features.
pub const REWARDS: usize = 3;

/// The sums over one class of rows. Matrices are by column, and only their lower halves count.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct Sums {
    rows: u64,
    /// Of the design at the plan's own discount, which is then as accurate as can be.
    design: Vec<f64>,
    /// Of V, with the rewards.
    next: Vec<f64>,
    /// Of U less that of V. Within an episode, all but the ends cancel.
    ends: Vec<f64>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Moments([Sums; 5]);

/// The discount of [`Sums::design`]. The others follow from it by a division.
fn pivot(plan: &Plan) -> f64 {
    if plan.gamma >= 0.1 { plan.gamma } else { 1.0 }
}

type Signed<'a> = (&'a [f64], f64);

/// Adds each matrix's `sign` times its product with its own transpose to its sums.
fn add_products(size: usize, jobs: Vec<(&mut Vec<f64>, Vec<Signed>)>) {
    let panels = jobs.into_iter().flat_map(|(sums, terms)| {
        sums.resize(size * size, 0.0);
        sums.chunks_mut(size * PANEL)
            .zip((0..).step_by(PANEL))
            .map(move |(panel, first)| (panel, first, terms.clone()))
    });
    parallel::map(panels, |(panel, first, terms)| {
        let width = panel.len() / size;
        for (columns, sign) in terms {
            let all = MatRef::from_column_major_slice(columns, size, columns.len() / size);
            let (own, below) = all.subrows(first, size - first).split_at_row(width);
            let (square, rest) = MatMut::from_column_major_slice_mut(panel, size, width)
                .subrows_mut(first, size - first)
                .split_at_row_mut(width);
            let (lower, full) = (BlockStructure::TriangularLower, BlockStructure::Rectangular);
            triangular::matmul(
                square,
                lower,
                Accum::Add,
                own,
                full,
                own.transpose(),
                full,
                sign,
                Par::Seq,
            );
            matmul(rest, Accum::Add, below, own.transpose(), sign, Par::Seq);
        }
    });
}

impl Moments {
    pub fn of(walk: &Walk, plan: &Plan, watch: Watch) -> Result<Self> {
        let (steps, len, gamma) = (&walk.steps, plan.features.len(), pivot(plan));
        let (size, mut moments) = (len + REWARDS, Self::default());
        let (mut design, mut next) = (Vec::new(), Vec::new());
        for (class, sums) in Class::ALL.into_iter().zip(&mut moments.0) {
            let is_own = |&row: &u32| {
                plan.is_fitted[plan.group(walk, row as usize)]
                    && plan.class(walk, row as usize) == class
            };
            for block in Vec::from_iter(walk.order.iter().copied().filter(is_own)).chunks(BLOCK) {
                watch.check("fitting", None)?;
                design.resize(block.len() * size, 0.0);
                next.resize(block.len() * size, 0.0);
                let tasks = block
                    .chunks(64)
                    .enumerate()
                    .zip(design.chunks_mut(64 * size).zip(next.chunks_mut(64 * size)));
                let heads = parallel::map(tasks, |((task, rows), (design, next))| {
                    let (points, mut heads) = (Points::new(steps, rows), Vec::new());
                    let mut values = vec![0.0; points.observations.len() * len];
                    plan.features.evaluate(&points.observations, &mut values);
                    for (at, (design, next)) in
                        design.chunks_mut(size).zip(next.chunks_mut(size)).enumerate()
                    {
                        let (row, (here, there)) =
                            (rows[at] as usize, values[points.starts[at] * len..].split_at(len));
                        design
                            .iter_mut()
                            .zip(here.iter().zip(there))
                            .for_each(|(out, (u, v))| *out = gamma * v - u);
                        next[..len].copy_from_slice(&there[..len]);
                        for out in [design, next] {
                            out[len..].copy_from_slice(&[
                                steps.reference[row],
                                steps.candidate[row],
                                1.0,
                            ]);
                        }
                        if (64 * task + at).checked_sub(1).is_none_or(|before| {
                            steps.there(block[before] as usize) != steps.here(row)
                        }) {
                            heads.extend(here.iter().chain(&[0.0; REWARDS]));
                        }
                    }
                    heads
                });
                let is_tail = |&at: &usize| {
                    block.get(at + 1).is_none_or(|&after| {
                        steps.there(block[at] as usize) != steps.here(after as usize)
                    })
                };
                let tails = (0..block.len())
                    .filter(is_tail)
                    .flat_map(|at| next[at * size..][..len].iter().chain(&[0.0; REWARDS]));
                let (heads, tails) = (heads.concat(), Vec::from_iter(tails.copied()));
                let Sums { design: of_design, next: of_next, ends, .. } = sums;
                add_products(
                    size,
                    vec![
                        (of_design, vec![(&design, 1.0)]),
                        (of_next, vec![(&next, 1.0)]),
                        (ends, vec![(&heads, 1.0), (&tails, -1.0)]),
                    ],
                );
                sums.rows += block.len() as u64;
            }
        }
        Ok(moments)
    }

    pub fn merge(mut self, other: Self) -> Self {
        for (own, other) in self.0.iter_mut().zip(other.0) {
            own.rows += other.rows;
            for (own, other) in [
                (&mut own.design, other.design),
                (&mut own.next, other.next),
                (&mut own.ends, other.ends),
            ] {
                own.resize(own.len().max(other.len()), 0.0);
                own.iter_mut().zip(other).for_each(|(own, other)| *own += other);
            }
        }
        self
    }

    /// Whether any row is of a class that passes.
    pub fn has(&self, is: impl Fn(Class) -> bool) -> bool {
        Class::ALL.into_iter().zip(&self.0).any(|(class, sums)| is(class) && sums.rows > 0)
    }

    /// The lower half of the Gram matrix of the first `len` features' shaping and of the rewards.
    /// `discount` gives the one that a class is shaped with, or none to leave it out.
    pub fn gram(
        &self,
        plan: &Plan,
        len: usize,
        discount: impl Fn(Class) -> Option<f64>,
    ) -> Mat<f64> {
        let (all, gamma) = (plan.features.len(), pivot(plan));
        let mut gram = Mat::zeros(len + REWARDS, len + REWARDS);
        for (class, sums) in Class::ALL.into_iter().zip(&self.0).filter(|entry| entry.1.rows > 0) {
            let Some(t) = discount(class) else { continue };
            let [of_design, of_next, of_ends] =
                [t / gamma, (t - gamma) * (t - 1.0 / gamma), 1.0 - t / gamma];
            for column in 0..len + REWARDS {
                let start =
                    (all + REWARDS) * if column < len { column } else { all + column - len };
                let [design, next, ends] = [&sums.design, &sums.next, &sums.ends]
                    .map(|sums| &sums[start..][..all + REWARDS]);
                let out = gram.col_as_slice_mut(column);
                for row in column.min(len)..len {
                    out[row] += of_design * design[row] + of_next * next[row] + of_ends * ends[row];
                }
                for at in column.saturating_sub(len)..REWARDS {
                    out[len + at] += design[all + at]
                        + if column < len { (t - gamma) * next[all + at] } else { 0.0 };
                }
            }
        }
        gram
    }
}
