//! The Bellman sweep: the best action of every state, without reading rows that cannot win.

use std::hint::select_unpredictable;
use std::ops::Range;

use super::Mdp;
use crate::linalg::vector::{self, Extent};
use crate::linalg::{NONE, Sparse};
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
    /// About how many transitions were read.
    pub work: f64,
}

pub struct Greedy<'a> {
    mdp: Mdp<'a>,
    /// The best pair of each state, or `NONE`. A tie leaves it as it was.
    pub policy: Vec<u32>,
    /// TV − V in each state.
    pub residual: Vec<f64>,
    /// The rows of the pairs in `copied`, side by side, perhaps padded with zeros.
    pub chain: Sparse,
    copied: Vec<u32>,
    /// Each pair's action value is at most its ceiling plus `drift`: since its row was last read,
    /// no state's value has risen by more than `drift` has. Empty if rows are short.
    ceiling: Vec<f64>,
    drift: f64,
    swept: Vec<f64>,
}

/// One thread's share of a sweep.
struct Block<'a> {
    mdp: Mdp<'a>,
    values: &'a [f64],
    states: Range<usize>,
    policy: &'a mut [u32],
    /// Each state's best action value so far.
    best: &'a mut [f64],
    switched: usize,
}

impl Block<'_> {
    /// Picks each state's best from the action values of all the block's pairs.
    #[inline(always)]
    fn choose(&mut self, q: &[f64]) {
        let dynamics = self.mdp.dynamics;
        let first = dynamics.pairs_of(self.states.clone()).start;
        for ((state, choice), best) in
            self.states.clone().zip(&mut *self.policy).zip(&mut *self.best)
        {
            let pairs = dynamics.pairs(state);
            if pairs.is_empty() {
                *best = 0.0;
                continue;
            }
            let own = &q[pairs.start - first..pairs.end - first];
            *best = match own.len() < 2 * vector::LANES {
                true => {
                    own.iter().fold(f64::NEG_INFINITY, |best, &q| if q > best { q } else { best })
                }
                false => Extent::of_here(own).high,
            };
            if q.get((*choice as usize).wrapping_sub(first)) != Some(best) {
                let place = own
                    .iter()
                    .enumerate()
                    .rev()
                    .fold(0, |place, (at, q)| select_unpredictable(q == best, at, place));
                *choice = (pairs.start + place) as u32;
                self.switched += 1;
            }
        }
    }

    /// Reads every row.
    #[inline(always)]
    fn read_all(&mut self, q: &mut [f64]) {
        let Mdp { dynamics, payoff, gamma } = self.mdp;
        let pairs = dynamics.pairs_of(self.states.clone());
        dynamics.matrix.times(self.values).rows(pairs.clone(), q);
        q.iter_mut().zip(&payoff.expected[pairs]).for_each(|(q, reward)| *q = reward + gamma * *q);
        self.choose(q);
    }

    /// Reads the rows of the policy from `chain`, and then only those that might beat them.
    /// Returns how many those were.
    #[inline(always)]
    fn read_contenders(&mut self, chain: &Sparse, ceiling: &mut [f64], drift: f64) -> usize {
        let Mdp { dynamics, payoff, gamma } = self.mdp;
        let first = dynamics.pairs_of(self.states.clone()).start;
        chain.times(self.values).rows(self.states.clone(), self.best);
        // Listing them first keeps the branches out of the loop that waits on memory.
        let (mut contenders, mut count) = (vec![(0u32, 0u32); ceiling.len() + 1], 0);
        for (at, state) in
            self.states.clone().enumerate().filter(|&(_, state)| !dynamics.pairs(state).is_empty())
        {
            let held = self.policy[at] as usize;
            let best = payoff.expected[held] + gamma * self.best[at];
            (self.best[at], ceiling[held - first]) = (best, f64::NEG_INFINITY);
            let pairs = dynamics.pairs(state);
            for (pair, ceiling) in pairs.clone().zip(&ceiling[pairs.start - first..]) {
                contenders[count] = (at as u32, pair as u32);
                count += usize::from(ceiling + drift >= best);
            }
            ceiling[held - first] = best - drift;
        }
        let (product, contenders) = (dynamics.matrix.times(self.values), &contenders[..count]);
        let mut last_switch = NONE;
        for (index, &(at, pair)) in contenders.iter().enumerate() {
            if let Some(&(_, soon)) = contenders.get(index + 8) {
                product.prefetch(soon as usize);
            }
            let q = payoff.expected[pair as usize] + gamma * product.row(pair as usize);
            ceiling[pair as usize - first] = q - drift;
            let (best, choice) = (&mut self.best[at as usize], &mut self.policy[at as usize]);
            let wins = q > *best;
            self.switched += usize::from(wins & (last_switch != at));
            (*choice, last_switch) = select_unpredictable(wins, (pair, at), (*choice, last_switch));
            *best = if wins { q } else { *best };
        }
        count
    }
}

impl<'a> Greedy<'a> {
    pub fn new(mdp: Mdp<'a>) -> Self {
        let dynamics = mdp.dynamics;
        let n = dynamics.states();
        let skips = dynamics.pair_count() > n
            && dynamics.matrix.entries() >= WORTH_SKIPPING * dynamics.pair_count();
        Self {
            mdp,
            policy: vec![NONE; n],
            residual: vec![0.0; n],
            chain: Sparse::empty(n + 1),
            copied: Vec::new(),
            ceiling: vec![0.0; if skips { dynamics.pair_count() } else { 0 }],
            drift: 0.0,
            swept: vec![0.0; if skips { n + 1 } else { 0 }],
        }
    }

    /// Makes `chain` the policy's, and returns how many of its rows changed.
    pub fn copy_rows(&mut self) -> usize {
        let matrix = &self.mdp.dynamics.matrix;
        let changes =
            self.policy.iter().zip(&self.copied).enumerate().filter(|(_, (new, old))| new != old);
        let changed =
            if self.copied.is_empty() { self.policy.len() } else { changes.clone().count() };
        let (few, length) = (changed <= self.policy.len() / 5, matrix.even_length());
        if !(few
            && changes.into_iter().all(|(state, (&pair, _))| {
                self.chain.overwrite(state, matrix, pair as usize, length > 0)
            }))
        {
            self.chain.select_padded(matrix, &self.policy, length);
        }
        self.copied.clone_from(&self.policy);
        changed
    }

    /// Gives back the memory of `chain`, until it is next needed.
    pub fn release(&mut self) {
        (self.chain, self.copied) = (Sparse::empty(self.policy.len() + 1), Vec::new());
    }

    /// Lets the next sweep rule actions out, for a caller that has no use for `chain`.
    pub fn prepare_to_skip(&mut self) {
        if !self.ceiling.is_empty() {
            self.copy_rows();
        }
    }

    pub fn sweep(&mut self, values: &[f64]) -> Sweep {
        let (mdp, Mdp { dynamics, payoff, gamma }) = (self.mdp, self.mdp);
        let n = dynamics.states();
        let size = vector::largest(values);
        let skips = !self.ceiling.is_empty();
        if skips {
            vector::update(&mut self.swept, values, |old, new| new - old);
            let rise = Extent::of(&self.swept[..n + usize::from(!dynamics.closed)]);
            self.swept.copy_from_slice(values);
            let margin = 4.0 * dynamics.rounding * (size + rise.magnitude() + self.drift.abs());
            self.drift += gamma * rise.high + margin;
        }
        let (drift, chain) =
            (self.drift, (skips && self.copied == self.policy).then_some(&self.chain));

        let blocks = Blocks::new(n, dynamics.matrix.entries() / 2 + 2 * dynamics.pair_count());
        let lengths =
            blocks.ranges().map(|states| if skips { dynamics.pairs_of(states).len() } else { 0 });
        let tasks = blocks
            .split(&mut self.policy)
            .zip(self.residual.chunks_mut(blocks.size))
            .zip(parallel::parts(&mut self.ceiling, lengths));
        let found = parallel::map(tasks, |(((states, policy), best), ceiling)| {
            vectorized(
                #[inline(always)]
                || {
                    let pairs = dynamics.pairs_of(states.clone());
                    let mut block =
                        Block { mdp, values, states: states.clone(), policy, best, switched: 0 };
                    let mut read = pairs.len();
                    if let Some(chain) = chain {
                        read = block.read_contenders(chain, ceiling, drift) + states.len();
                    } else if size == 0.0 {
                        block.choose(&payoff.expected[pairs.clone()]);
                        ceiling
                            .iter_mut()
                            .zip(&payoff.expected[pairs])
                            .for_each(|(ceiling, q)| *ceiling = q - drift);
                    } else if skips {
                        block.read_all(ceiling);
                        ceiling.iter_mut().for_each(|ceiling| *ceiling -= drift);
                    } else {
                        block.read_all(&mut vec![0.0; read]);
                    }
                    let backed = Extent::of_here(block.best);
                    block
                        .best
                        .iter_mut()
                        .zip(&values[states])
                        .for_each(|(best, value)| *best -= value);
                    // An extent passes over NaN, which must not pass for a small residual.
                    let sound =
                        block.best.iter().fold(true, |sound, residual| sound & !residual.is_nan());
                    let residual = if sound { Extent::of_here(block.best) } else { Extent::ALL };
                    (residual, backed, block.switched, read)
                },
            )
        });

        let residual = Extent::over(found.iter().map(|block| block.0));
        let backed = Extent::over(found.iter().map(|block| block.1));
        let read =
            found.iter().map(|block| block.3).sum::<usize>() as f64 / dynamics.pair_count() as f64;
        Sweep {
            residual: if dynamics.closed { residual } else { residual.with(0.0) },
            values: backed,
            rounding: dynamics.rounding * (size + payoff.cancellation)
                + 5.0 * f64::EPSILON * backed.magnitude(),
            switched: found.iter().map(|block| block.2).sum(),
            work: read * dynamics.matrix.cost(),
        }
    }
}
