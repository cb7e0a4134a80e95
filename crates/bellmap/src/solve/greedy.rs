//! The Bellman sweep: the best action of every state, without reading rows that cannot win.

use super::Mdp;
use crate::linalg::NONE;
use crate::linalg::vector::{self, Extent};
use crate::parallel::{self, Blocks, vectorized};

/// Rows shorter than this on average are as quick to read as to rule out.
const WORTH_SKIPPING: usize = 5;

/// What a sweep found.
#[derive(Clone, Copy)]
pub struct Sweep {
    /// The extent of TV − V, which includes 0 if the model is not closed.
    pub residual: Extent,
    /// The extent of TV.
    pub values: Extent,
    /// Bounds the rounding error of each entry of TV and of TV − V.
    pub rounding: f64,
    /// States whose action changed.
    pub switched: usize,
}

pub struct Greedy<'a> {
    mdp: Mdp<'a>,
    /// The best pair of each state, or `NONE`. A tie leaves it as it was.
    pub policy: Vec<u32>,
    /// TV − V in each state.
    pub residual: Vec<f64>,
    /// Each pair's action value is at most its ceiling plus `drift`: since its row was last read,
    /// no state's value has risen by more than `drift` has. Empty if rows are short.
    ceiling: Vec<f64>,
    drift: f64,
    swept: Vec<f64>,
}

impl<'a> Greedy<'a> {
    pub fn new(mdp: Mdp<'a>) -> Self {
        let dynamics = mdp.dynamics;
        let n = dynamics.states();
        let choice = dynamics.pair_count() > n;
        let skips = choice && dynamics.matrix.entries() >= WORTH_SKIPPING * dynamics.pair_count();
        Self {
            mdp,
            policy: vec![NONE; n],
            residual: vec![0.0; n],
            ceiling: if skips { mdp.payoff.expected.clone() } else { Vec::new() },
            drift: 0.0,
            swept: if skips { vec![0.0; n + 1] } else { Vec::new() },
        }
    }

    pub fn sweep(&mut self, values: &[f64]) -> Sweep {
        let Mdp { dynamics, payoff, gamma } = self.mdp;
        let (n, reward) = (dynamics.states(), &payoff.expected[..]);
        let size = vector::largest(values);
        if !self.ceiling.is_empty() {
            vector::update(&mut self.swept, values, |old, new| new - old);
            let rise = Extent::of(&self.swept[..n + usize::from(!dynamics.closed)]);
            self.swept.copy_from_slice(values);
            let margin = 4.0 * dynamics.rounding * (size + rise.magnitude() + self.drift.abs());
            self.drift += gamma * rise.high + margin;
        }
        let drift = self.drift;

        let blocks = Blocks::new(n, dynamics.matrix.entries() + 2 * dynamics.pair_count());
        let skips = !self.ceiling.is_empty();
        let lengths =
            blocks.ranges().map(|states| if skips { dynamics.pairs_of(states).len() } else { 0 });
        let tasks = blocks
            .split(&mut self.policy)
            .zip(self.residual.chunks_mut(blocks.size))
            .zip(parallel::parts(&mut self.ceiling, lengths));
        let found = parallel::map(tasks, |(((states, policy), residual), ceiling)| {
            vectorized(
                #[inline(always)]
                || {
                    let product = dynamics.matrix.times(values);
                    let first = dynamics.pairs_of(states.clone()).start;
                    let (mut switched, mut backed) = (0, Extent::EMPTY);
                    for ((state, choice), residual) in states.zip(policy).zip(residual.iter_mut()) {
                        let (pairs, held) = (dynamics.pairs(state), *choice as usize);
                        if pairs.is_empty() {
                            continue;
                        }
                        let (mut best, mut winner) = (f64::NEG_INFINITY, held);
                        if size == 0.0 {
                            for pair in pairs {
                                if reward[pair] > best {
                                    (best, winner) = (reward[pair], pair);
                                }
                            }
                        } else if skips {
                            if held != NONE as usize {
                                best = reward[held] + gamma * product.row(held);
                                ceiling[held - first] = best - drift;
                            }
                            for pair in pairs {
                                if ceiling[pair - first] + drift >= best && pair != held {
                                    let q = reward[pair] + gamma * product.row(pair);
                                    ceiling[pair - first] = q - drift;
                                    if q > best {
                                        (best, winner) = (q, pair);
                                    }
                                }
                            }
                        } else {
                            for pair in pairs {
                                let q = reward[pair] + gamma * product.row(pair);
                                let wins = (q > best) | ((q == best) & (pair == held));
                                winner = std::hint::select_unpredictable(wins, pair, winner);
                                best = if q > best { q } else { best };
                            }
                        }
                        switched += usize::from(winner != held);
                        *choice = winner as u32;
                        *residual = best - values[state];
                        backed = backed.with(best);
                    }
                    (Extent::of_here(residual), backed, switched)
                },
            )
        });

        let residual = Extent::over(found.iter().map(|block| block.0));
        let backed = Extent::over(found.iter().map(|block| block.1));
        Sweep {
            residual: if dynamics.closed { residual } else { residual.with(0.0) },
            values: backed,
            rounding: dynamics.rounding * (size + payoff.cancellation)
                + 5.0 * f64::EPSILON * backed.magnitude(),
            switched: found.iter().map(|block| block.2).sum(),
        }
    }
}
