//! Gauss-Seidel in a window that moves outwards from where the news is.
//!
//! A plain sweep carries a reward one step. This carries it across the whole model, and leaves
//! each band of states as soon as it has settled, so the work stays in cache.

use std::collections::VecDeque;

use super::Mdp;
use crate::Result;
use crate::linalg::digraph::{Digraph, Layers};
use crate::linalg::{Sparse, span_of};
use crate::observer::Watch;

/// Bands are whole layers of the search, joined until they hold this many states.
const SMALLEST_BAND: usize = 16;

/// A change is settled when it is within `absolute` plus `relative` times the value.
#[derive(Clone, Copy)]
pub struct Settled {
    pub absolute: f64,
    pub relative: f64,
    /// The most passes that a band gets.
    pub patience: usize,
}

pub struct Front<'a> {
    mdp: Mdp<'a>,
    predecessors: Digraph,
}

/// Some states' backups, copied together with each self-loop solved for.
struct Band<'a> {
    states: &'a [u32],
    first_pair: Vec<u32>,
    reward: Vec<f64>,
    matrix: Sparse,
    passes: usize,
    changed: bool,
}

impl<'a> Front<'a> {
    pub fn new(mdp: Mdp<'a>) -> Self {
        let predecessors = mdp.dynamics.digraph(|pair| mdp.payoff.allows(pair)).reversed();
        Self { mdp, predecessors }
    }

    /// The states by their distance to `seeds`; those that cannot reach one come last.
    pub fn layers(&self, seeds: impl IntoIterator<Item = u32>) -> Layers {
        let mut seen = vec![false; self.predecessors.nodes()];
        let mut layers = self.predecessors.search(seeds, &mut seen);
        layers.nodes.extend((0..seen.len() as u32).filter(|&state| !seen[state as usize]));
        layers.offsets.push(layers.nodes.len() as u32);
        layers
    }

    /// Moves the window once over `layers`, and says whether any change was not settled.
    pub fn cross(
        &self,
        layers: &Layers,
        values: &mut [f64],
        settled: Settled,
        watch: Watch,
    ) -> Result<bool> {
        let mut start = 0;
        let mut waiting = layers.offsets.iter().filter_map(|&end| {
            let end = end as usize;
            let full = end >= start + SMALLEST_BAND || (end == layers.nodes.len() && end > start);
            full.then(|| &layers.nodes[std::mem::replace(&mut start, end)..end])
        });
        let mut window: VecDeque<Band> = VecDeque::new();
        let (mut any, mut work) = (false, 0);
        loop {
            window.extend(waiting.by_ref().take(2).map(|states| Band::new(self.mdp, states)));
            if window.is_empty() {
                return Ok(any);
            }
            for band in &mut window {
                band.pass(values, settled);
                any |= band.changed;
                work += band.matrix.entries();
            }
            while let Some(oldest) = window.front() {
                let stirred = oldest.changed || window.get(1).is_some_and(|next| next.changed);
                if stirred && oldest.passes < settled.patience {
                    break;
                }
                window.pop_front();
            }
            if work > 1 << 20 {
                work = 0;
                watch.check("solving", None)?;
            }
        }
    }
}

impl<'a> Band<'a> {
    fn new(mdp: Mdp, states: &'a [u32]) -> Self {
        let Mdp { dynamics, payoff, gamma } = mdp;
        let (mut first_pair, mut reward) = (vec![0], Vec::new());
        let mut matrix = Sparse::empty(dynamics.matrix.width());
        for state in states.iter().map(|&state| state as usize) {
            for pair in dynamics.pairs(state).filter(|&pair| payoff.allows(pair)) {
                let row = dynamics.matrix.row(pair);
                let stay: f64 =
                    row.clone().map(|(next, p)| if next == state { p } else { 0.0 }).sum();
                let stays = if stay > 0.0 { 1.0 / (1.0 - gamma * stay) } else { 1.0 };
                reward.push(payoff.expected[pair] * stays);
                let onwards = row.filter(|&(next, _)| next != state);
                matrix.push_row(onwards.map(|(next, p)| (next as u32, gamma * p * stays)));
            }
            first_pair.push(reward.len() as u32);
        }
        Self { states, first_pair, reward, matrix, passes: 0, changed: true }
    }

    fn pass(&mut self, values: &mut [f64], settled: Settled) {
        let mut changed = false;
        for (at, &state) in self.states.iter().enumerate() {
            let (pairs, product) = (span_of(&self.first_pair, at), self.matrix.times(values));
            let mut best = if pairs.is_empty() { 0.0 } else { f64::NEG_INFINITY };
            for pair in pairs {
                let q = self.reward[pair] + product.row(pair);
                best = if q > best { q } else { best };
            }
            let old = std::mem::replace(&mut values[state as usize], best);
            changed |= (best - old).abs() > settled.absolute + settled.relative * best.abs();
        }
        self.changed = changed;
        self.passes += 1;
    }
}
