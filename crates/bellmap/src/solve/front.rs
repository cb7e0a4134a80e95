//! Gauss-Seidel that moves outwards from where the news is, and skips settled states.
//!
//! A plain sweep carries a reward one step. This carries it across the whole model, working on a
//! narrow band of states at a time, so the work stays in cache.

use super::Mdp;
use crate::Result;
use crate::linalg::NONE;
use crate::linalg::digraph::{Digraph, Layers};
use crate::observer::Watch;

/// Layers that the front advances in a pass.
const PACE: usize = 2;

/// A change is settled when it is within `absolute` plus `relative` times the value.
#[derive(Clone, Copy)]
pub struct Settled {
    pub absolute: f64,
    pub relative: f64,
    /// The most backups that a state gets.
    pub patience: u8,
}

pub struct Front<'a> {
    mdp: Mdp<'a>,
    predecessors: Digraph,
}

impl<'a> Front<'a> {
    pub fn new(mdp: Mdp<'a>) -> Self {
        let dynamics = mdp.dynamics;
        let successors =
            |state| dynamics.matrix.all_columns()[dynamics.transitions(state)].iter().copied();
        Self { mdp, predecessors: Digraph::new(dynamics.states(), successors).reversed() }
    }

    /// The states by their distance to `seeds`; those that cannot reach one come last.
    pub fn layers(&self, seeds: impl IntoIterator<Item = u32>) -> Layers {
        let mut seen = vec![false; self.predecessors.nodes()];
        let mut layers = self.predecessors.search(seeds, &mut seen);
        layers.nodes.extend((0..seen.len() as u32).filter(|&state| !seen[state as usize]));
        layers.offsets.push(layers.nodes.len() as u32);
        layers
    }

    /// A state's best action value, with each action's return to the state itself solved for.
    #[inline(always)]
    fn backup(&self, state: usize, values: &[f64], loops: bool) -> f64 {
        let Mdp { dynamics, payoff, gamma } = self.mdp;
        let (product, pairs) = (dynamics.matrix.times(values), dynamics.pairs(state));
        let mut best = if pairs.is_empty() { 0.0 } else { f64::NEG_INFINITY };
        for pair in pairs {
            let mut q = payoff.expected[pair] + gamma * product.row(pair);
            if loops {
                let stay = gamma
                    * dynamics
                        .matrix
                        .row(pair)
                        .map(|(next, p)| if next == state { p } else { 0.0 })
                        .sum::<f64>();
                q = (q - stay * values[state]) / (1.0 - stay);
            }
            best = if q > best { q } else { best };
        }
        best
    }

    /// Moves the front once over `layers`, backing up the states that are `stale` or become so.
    /// Says whether all of them settled.
    pub fn cross(
        &self,
        layers: &Layers,
        stale: impl Fn(usize) -> bool,
        values: &mut [f64],
        settled: Settled,
        watch: Watch,
    ) -> Result<bool> {
        let (dynamics, order) = (self.mdp.dynamics, &layers.nodes);
        // States outside the layers are marked in a last word that is never read.
        let mut due = vec![0u64; order.len().div_ceil(64) + 1];
        let mut place = vec![64 * (due.len() as u32 - 1); dynamics.states()];
        for (at, &state) in order.iter().enumerate() {
            place[state as usize] = at as u32;
            due[at / 64] |= u64::from(stale(state as usize)) << (at % 64);
        }
        let (mut backups, mut loops) = (vec![0u8; order.len()], vec![false; order.len()]);
        let (mut all_settled, mut work) = (true, 0);
        let mut limits = layers.offsets.iter().step_by(PACE).skip(1).map(|&limit| limit as usize);
        let mut lowest = 0;
        while lowest < order.len() {
            let limit = limits.next().unwrap_or(order.len());
            let mut at = std::mem::replace(&mut lowest, limit);
            while at < limit {
                let waiting = due[at / 64] >> (at % 64);
                if waiting & 1 == 0 {
                    at = if waiting == 0 {
                        (at | 63) + 1
                    } else {
                        at + waiting.trailing_zeros() as usize
                    };
                    continue;
                }
                due[at / 64] &= !(1 << (at % 64));
                let state = order[at] as usize;
                if backups[at] == 0 {
                    loops[at] = dynamics.matrix.all_columns()[dynamics.transitions(state)]
                        .contains(&(state as u32));
                }
                if backups[at] < settled.patience {
                    backups[at] += 1;
                    work += dynamics.transitions(state).len();
                    let value = self.backup(state, values, loops[at]);
                    let change = (value - std::mem::replace(&mut values[state], value)).abs();
                    if change > settled.absolute + settled.relative * value.abs() {
                        let mut first = NONE;
                        for &before in self.predecessors.targets(state) {
                            let before = place[before as usize];
                            due[before as usize / 64] |= 1 << (before % 64);
                            first = first.min(before);
                        }
                        lowest = lowest.min(first as usize);
                    }
                } else {
                    all_settled = false;
                }
                at += 1;
            }
            if work > 1 << 20 {
                work = 0;
                watch.check("solving", None)?;
            }
        }
        Ok(all_settled)
    }
}
