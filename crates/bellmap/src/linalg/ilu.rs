//! An incomplete LU factorisation of I − γP that keeps the fill that matters.
//!
//! It is exact on chains, cycles and acyclic models, and near exact wherever fill is low.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::digraph::Digraph;
use super::{Sparse, accumulate};

/// Entries that the factors may hold for each of the matrix, before small ones are dropped harder.
const FILL_LIMIT: usize = 6;
/// The share of a dropped entry that moves to the diagonal. Keeping the row sums makes the
/// factors accurate on smooth vectors, which are what diffusion is slow on.
const COMPENSATION: f64 = 0.98;

pub struct Ilu {
    /// The state at each place in the order of elimination.
    order: Vec<u32>,
    /// The negated entries below the diagonal, and those above it divided by their row's pivot.
    lower: Sparse,
    upper: Sparse,
    inverse_pivot: Vec<f64>,
    scratch: Vec<f64>,
}

/// States before their successors, as far as cycles allow, and in bands within a component.
fn flow_order(p: &Sparse) -> Vec<u32> {
    let n = p.height();
    let graph = Digraph::new(n, |state| p.columns(state).iter().copied());
    let components = graph.components();
    let backwards = graph.reversed();

    let mut first = vec![0; components.count + 1];
    components.of.iter().for_each(|&component| first[component as usize + 1] += 1);
    accumulate(&mut first);
    // Each search starts at its component's busiest state, which is then eliminated last.
    let mut root = vec![(0, 0); components.count];
    for (state, &component) in components.of.iter().enumerate() {
        let busy = (backwards.targets(state).len() + 1, state);
        root[component as usize] = root[component as usize].max(busy);
    }
    let (mut order, mut seen) = (Vec::with_capacity(n), vec![false; n]);
    for (component, &(_, root)) in root.iter().enumerate() {
        seen[root] = true;
        order.push(root as u32);
        for at in first[component] as usize..first[component + 1] as usize {
            for &before in backwards.targets(order[at] as usize) {
                if !seen[before as usize] && components.of[before as usize] == component as u32 {
                    seen[before as usize] = true;
                    order.push(before);
                }
            }
        }
    }
    order.reverse();
    order
}

impl Ilu {
    /// Drops entries below `drop` times the largest of their row in `p`. The rows of `p` must add
    /// up to at most 1.
    pub fn new(p: &Sparse, gamma: f64, mut drop: f64) -> Self {
        let n = p.height();
        let order = flow_order(p);
        let mut place = vec![0; n];
        order.iter().enumerate().for_each(|(at, &state)| place[state as usize] = at as u32);

        let (mut lower, mut upper) = (Sparse::empty(n), Sparse::empty(n));
        let mut inverse_pivot = Vec::with_capacity(n);
        // The chance of leaving for good, over the pivot. Pivots are built from it by additions
        // alone (Grassmann, Taksar and Heyman), so they stay positive as γ nears 1.
        let mut escape: Vec<f64> = Vec::with_capacity(n);
        let mut row = Row { mass: vec![0.0; n], before: BinaryHeap::new(), after: Vec::new() };
        let mut multipliers = Vec::new();
        let mut allowance = 1 << 16;
        for (at, &state) in order.iter().enumerate() {
            let (mut leaving, mut largest) = (1.0 - gamma, 0.0f64);
            let entries = p.row(state as usize);
            if entries.clone().next().is_none() {
                leaving = 1.0;
            }
            for (next, probability) in entries {
                match place.get(next) {
                    None => leaving += gamma * probability,
                    Some(&to) if to as usize != at => {
                        largest = largest.max(gamma * probability);
                        row.add(at, to as usize, gamma * probability);
                    }
                    Some(_) => {}
                }
            }
            let (floor, mut dropped) = (drop * largest, 0.0);
            while let Some(Reverse(k)) = row.before.pop() {
                let mass = std::mem::take(&mut row.mass[k as usize]);
                if mass < floor {
                    dropped += mass;
                    continue;
                }
                multipliers.push((k, mass));
                leaving += mass * escape[k as usize];
                upper.row(k as usize).for_each(|(to, share)| row.add(at, to, mass * share));
            }
            let mut kept = 0.0;
            row.after.retain(|&to| {
                let mass = &mut row.mass[to as usize];
                let keep = *mass >= floor;
                if keep {
                    kept += *mass
                } else {
                    dropped += std::mem::take(mass)
                }
                keep
            });
            leaving += (1.0 - COMPENSATION) * dropped;
            let inverse = 1.0 / (leaving + kept).max(f64::MIN_POSITIVE);
            let shares = row
                .after
                .drain(..)
                .map(|to| (to, std::mem::take(&mut row.mass[to as usize]) * inverse));
            upper.push_row(shares);
            lower.push_row(multipliers.drain(..));
            inverse_pivot.push(inverse);
            escape.push(leaving * inverse);

            allowance += FILL_LIMIT * (p.range(state as usize).len() + 1);
            if lower.entries() + upper.entries() > allowance {
                drop = (2.0 * drop).max(1e-4);
                allowance += allowance / 8;
            }
        }
        Self { order, lower, upper, inverse_pivot, scratch: vec![0.0; n] }
    }

    /// Sets `x` to (LU)⁻¹ `b`.
    pub fn solve(&mut self, b: &[f64], x: &mut [f64]) {
        let y = &mut self.scratch;
        for (at, &state) in self.order.iter().enumerate() {
            y[at] = (b[state as usize] + self.lower.times(y).row(at)) * self.inverse_pivot[at];
        }
        for (at, &state) in self.order.iter().enumerate().rev() {
            y[at] += self.upper.times(y).row(at);
            x[state as usize] = y[at];
        }
    }

    /// Sets `x` to (LU)⁻ᵀ `b`.
    pub fn solve_transposed(&mut self, b: &[f64], x: &mut [f64]) {
        let y = &mut self.scratch;
        self.order.iter().zip(y.iter_mut()).for_each(|(&state, y)| *y = b[state as usize]);
        for at in 0..y.len() {
            let here = y[at];
            self.upper.row(at).for_each(|(to, share)| y[to] += share * here);
        }
        for (at, &state) in self.order.iter().enumerate().rev() {
            let here = y[at] * self.inverse_pivot[at];
            self.lower.row(at).for_each(|(to, mass)| y[to] += mass * here);
            x[state as usize] = here;
        }
    }
}

/// The row being eliminated: its mass at each place, and the places before and after the diagonal.
struct Row {
    mass: Vec<f64>,
    before: BinaryHeap<Reverse<u32>>,
    after: Vec<u32>,
}

impl Row {
    #[inline(always)]
    fn add(&mut self, diagonal: usize, to: usize, mass: f64) {
        if to == diagonal || mass == 0.0 {
            return;
        }
        if self.mass[to] == 0.0 {
            if to < diagonal {
                self.before.push(Reverse(to as u32))
            } else {
                self.after.push(to as u32)
            }
        }
        self.mass[to] += mass;
    }
}
