//! An incomplete LU factorisation of I − γP that keeps the fill that matters.
//!
//! It is exact on chains, cycles and acyclic models, and near exact wherever fill is low.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::digraph::Digraph;
use super::{Sparse, accumulate};
use crate::parallel;

/// Updates that the elimination may make for each entry, before it drops small ones harder.
const WORK_LIMIT: f64 = 12.0;
pub struct Ilu {
    /// The state at each place in the order of elimination.
    order: Vec<u32>,
    /// The negated entries below and above the diagonal, divided by their row's pivot.
    lower: Vec<Entry>,
    upper: Vec<Entry>,
    inverse_pivot: Vec<f64>,
    scratch: Vec<f64>,
}

/// Rows are short and uneven, so a flat list is faster to run through than compressed rows.
#[derive(Clone, Copy)]
struct Entry {
    row: u32,
    column: u32,
    share: f64,
}

/// States before their successors, as far as cycles allow, and in bands within a component. Only
/// probabilities that reach their row's floor count.
fn flow_order(p: &Sparse, floors: &[f64]) -> Vec<u32> {
    let n = p.height();
    let graph = Digraph::new(n, |state| {
        p.row(state)
            .filter(move |&(_, probability)| probability >= floors[state])
            .map(|(next, _)| next as u32)
    });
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
        let onwards =
            |state: usize| p.row(state).filter(move |&(next, _)| next != state && next < n);
        let largest = parallel::tabulate(n, p.entries(), |state| {
            onwards(state).fold(0.0, |most, (_, p)| if p > most { p } else { most })
        });
        let order =
            flow_order(p, &largest.iter().map(|largest| drop * largest).collect::<Vec<_>>());
        let effort = (WORK_LIMIT * (0.05 / drop).sqrt().clamp(1.0, 30.0)) as usize;
        // All but this share of a dropped entry moves to the diagonal. Keeping the row sums makes
        // the factors accurate on smooth vectors, which are what diffusion is slow on.
        let lost = (2.0 * (1.0 - gamma)).clamp(5e-4, 2e-2);
        let mut place = vec![0; n];
        order.iter().enumerate().for_each(|(at, &state)| place[state as usize] = at as u32);

        let (mut lower, mut upper) =
            (Vec::with_capacity(p.entries()), Vec::<Entry>::with_capacity(p.entries()));
        let mut upper_offsets = vec![0];
        let mut inverse_pivot = Vec::with_capacity(n);
        // The chance of leaving for good, over the pivot. Pivots are built from it by additions
        // alone (Grassmann, Taksar and Heyman), so they stay positive as γ nears 1.
        let mut escape: Vec<f64> = Vec::with_capacity(n);
        let mut row = Row { mass: vec![0.0; n], before: BinaryHeap::new(), after: Vec::new() };
        let mut multipliers = Vec::new();
        let (mut work, mut allowance) = (0, 1 << 16);
        for (at, &state) in order.iter().enumerate() {
            let (mut leaving, floor, mut dropped) =
                (1.0 - gamma, drop * gamma * largest[state as usize], 0.0);
            let entries = p.row(state as usize);
            if entries.clone().all(|(_, probability)| probability == 0.0) {
                leaving = 1.0;
            }
            for (next, probability) in entries {
                match place.get(next) {
                    None => leaving += gamma * probability,
                    Some(&to) if to as usize == at => {}
                    Some(_) if gamma * probability < floor => dropped += gamma * probability,
                    Some(&to) => row.add(at, to as usize, gamma * probability),
                }
            }
            while let Some(Reverse(k)) = row.before.pop() {
                let mass = std::mem::take(&mut row.mass[k as usize]);
                if mass < floor {
                    dropped += mass;
                    continue;
                }
                multipliers.push((k, mass));
                leaving += mass * escape[k as usize];
                let onwards = &upper[upper_offsets[k as usize]..upper_offsets[k as usize + 1]];
                onwards
                    .iter()
                    .for_each(|entry| row.add(at, entry.column as usize, mass * entry.share));
                work += onwards.len();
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
            leaving += lost * dropped;
            let inverse = 1.0 / (leaving + kept).max(f64::MIN_POSITIVE);
            let entry = |column, mass: f64| Entry { row: at as u32, column, share: mass * inverse };
            upper.extend(
                row.after.drain(..).map(|to| entry(to, std::mem::take(&mut row.mass[to as usize]))),
            );
            upper_offsets.push(upper.len());
            lower.extend(multipliers.drain(..).map(|(to, mass)| entry(to, mass)));
            inverse_pivot.push(inverse);
            escape.push(leaving * inverse);

            allowance += effort * (p.range(state as usize).len() + 1);
            if work > allowance {
                drop = (1.5 * drop).clamp(1e-4, 1.0);
                allowance += allowance / 16;
            }
        }
        Self { order, lower, upper, inverse_pivot, scratch: vec![0.0; n] }
    }

    /// Sets `x` to (LU)⁻¹ `b`.
    pub fn solve(&mut self, b: &[f64], x: &mut [f64]) {
        let y = &mut self.scratch[..];
        for ((y, &state), inverse) in y.iter_mut().zip(&self.order).zip(&self.inverse_pivot) {
            *y = b[state as usize] * inverse;
        }
        let entries = self.lower.iter().chain(self.upper.iter().rev());
        entries.for_each(|entry| y[entry.row as usize] += entry.share * y[entry.column as usize]);
        y.iter().zip(&self.order).for_each(|(y, &state)| x[state as usize] = *y);
    }

    /// Sets `x` to (LU)⁻ᵀ `b`.
    pub fn solve_transposed(&mut self, b: &[f64], x: &mut [f64]) {
        let y = &mut self.scratch[..];
        y.iter_mut().zip(&self.order).for_each(|(y, &state)| *y = b[state as usize]);
        let entries = self.upper.iter().chain(self.lower.iter().rev());
        entries.for_each(|entry| y[entry.column as usize] += entry.share * y[entry.row as usize]);
        for ((y, &state), inverse) in y.iter().zip(&self.order).zip(&self.inverse_pivot) {
            x[state as usize] = y * inverse;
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
