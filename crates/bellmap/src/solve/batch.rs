//! Many policies of one small model, eight at a time, by Gaussian elimination in vector lanes.

use fearless_simd::{Level, dispatch, f64x8, prelude::*};

use super::Mdp;
use crate::linalg::vector::LANES;

/// Past this many states, the matrices of eight policies no longer fit in the cache.
const MOST_STATES: usize = 128;
/// Probabilities that miss 1 by more are left to the reader of policies, which explains the fault.
const SUM_TOLERANCE: f64 = 1e-6;

pub struct Batch<'a> {
    mdp: Mdp<'a>,
    /// The numbers in one policy.
    width: usize,
    /// Where each pair's chance stands among them.
    places: Vec<usize>,
    /// The places that must hold 0.
    barred: Vec<usize>,
}

impl<'a> Batch<'a> {
    /// `None` if the model is too large, or undiscounted.
    pub fn new(
        mdp: Mdp<'a>,
        width: usize,
        places: impl Iterator<Item = usize>,
        barred: impl IntoIterator<Item = usize>,
    ) -> Option<Self> {
        if mdp.dynamics.states() > MOST_STATES || mdp.gamma == 1.0 {
            return None;
        }
        let places: Vec<usize> = places.collect();
        let forbidden = (0..places.len()).filter(|&pair| !mdp.payoff.allows(pair));
        let barred = forbidden.map(|pair| places[pair]).chain(barred).collect();
        Some(Self { mdp, width, places, barred })
    }

    /// Fills in each policy's values. Returns the policies that are not plainly valid, or whose
    /// error bound is above `tolerance` of their largest value.
    pub fn evaluate(
        &self,
        policies: &[f64],
        values: &mut [f64],
        tolerance: impl Fn(f64) -> f64,
    ) -> Vec<usize> {
        // With the number of states known, the loops of the smallest models unroll.
        dispatch!(Level::new(), simd => match self.mdp.dynamics.states() {
            2 => self.in_lanes(simd, 2, policies, values, tolerance),
            3 => self.in_lanes(simd, 3, policies, values, tolerance),
            n => self.in_lanes(simd, n, policies, values, tolerance),
        })
    }

    #[inline(always)]
    fn in_lanes<S: Simd>(
        &self,
        simd: S,
        n: usize,
        policies: &[f64],
        values: &mut [f64],
        tolerance: impl Fn(f64) -> f64,
    ) -> Vec<usize> {
        let zero = f64x8::splat(simd, 0.0);
        // A row of the chain holds P, then the chance of ending, then the reward.
        let mut room = vec![zero; n * (2 * n + 4)];
        let (chain, rest) = room.split_at_mut(n * (n + 2));
        let (factors, solution) = rest.split_at_mut(n * (n + 1));
        let (mut padded, mut doubtful) = (Vec::new(), Vec::new());
        let groups = policies.chunks(LANES * self.width).zip(values.chunks_mut(LANES * n));
        for (group, (mut policies, values)) in groups.enumerate() {
            if values.len() < LANES * n {
                padded.extend(policies.iter().cycle().take(LANES * self.width));
                policies = &padded;
            }
            let (faults, size) = self.mix(zero, n, policies, chain);
            solve(self.mdp.gamma, chain, factors, &mut solution[..n]);
            let (error, largest) = self.bound(chain, &solution[..n], size);
            for (lane, values) in values.chunks_exact_mut(n).enumerate() {
                values.iter_mut().zip(&*solution).for_each(|(value, lanes)| *value = lanes[lane]);
                if !(faults[lane] == 0.0 && error[lane] <= tolerance(largest[lane])) {
                    doubtful.push(group * LANES + lane);
                }
            }
        }
        doubtful
    }

    #[inline(always)]
    fn chances<S: Simd>(&self, simd: S, policies: &[f64], place: usize) -> f64x8<S> {
        let mut lanes = [0.0; LANES];
        for (lane, chance) in lanes.iter_mut().enumerate() {
            *chance = policies[lane * self.width + place];
        }
        lanes.simd_into(simd)
    }

    /// Returns what is not 0 for an invalid policy, and the largest expected absolute reward.
    #[inline(always)]
    fn mix<S: Simd>(
        &self,
        zero: f64x8<S>,
        n: usize,
        policies: &[f64],
        chain: &mut [f64x8<S>],
    ) -> (f64x8<S>, f64x8<S>) {
        let Mdp { dynamics, payoff, .. } = self.mdp;
        let (mut faults, mut size) = (zero, zero);
        for &place in &self.barred {
            faults += self.chances(zero.simd, policies, place).abs();
        }
        for (state, row) in chain.chunks_exact_mut(n + 2).enumerate() {
            row.fill(zero);
            let (mut total, mut earned, mut magnitude) = (zero, zero, zero);
            for pair in dynamics.pairs(state).filter(|&pair| payoff.allows(pair)) {
                let (chance, reward) =
                    (self.chances(zero.simd, policies, self.places[pair]), payoff.expected[pair]);
                faults += chance.abs() - chance;
                total += chance;
                earned += chance * reward;
                magnitude += chance * reward.abs();
                for (next, probability) in dynamics.matrix.row(pair) {
                    row[next] += chance * probability;
                }
            }
            if !dynamics.pairs(state).is_empty() {
                faults += ((total - 1.0).abs() - SUM_TOLERANCE).max(zero);
                let scale = (zero + 1.0) / total;
                row[n + 1] = earned;
                for own in row {
                    *own *= scale;
                }
                size = size.max(magnitude);
            }
        }
        (faults, size)
    }

    /// The error that the residual and its rounding allow, and the largest value.
    #[inline(always)]
    fn bound<S: Simd>(
        &self,
        chain: &[f64x8<S>],
        solution: &[f64x8<S>],
        size: f64x8<S>,
    ) -> (f64x8<S>, f64x8<S>) {
        let (n, gamma, zero) = (solution.len(), self.mdp.gamma, f64x8::splat(size.simd, 0.0));
        let (mut residual, mut largest) = (zero, zero);
        for (row, &value) in chain.chunks_exact(n + 2).zip(solution) {
            residual = residual
                .max((row[n + 1] + add_products(zero, &row[..n], solution) * gamma - value).abs());
            largest = largest.max(value.abs());
        }
        let rounding = self.mdp.dynamics.rounding + (n + self.width / n) as f64 * f64::EPSILON;
        (
            (residual + (largest + size + self.mdp.payoff.cancellation) * rounding)
                * (1.0 / (1.0 - gamma)),
            largest,
        )
    }
}

/// I − γP is diagonally dominant, so it needs no pivoting.
#[inline(always)]
fn solve<S: Simd>(
    gamma: f64,
    chain: &[f64x8<S>],
    factors: &mut [f64x8<S>],
    solution: &mut [f64x8<S>],
) {
    let (n, one) = (solution.len(), f64x8::splat(chain[0].simd, 1.0));
    for i in 0..n {
        // Each finished row says: x[i] is its last entry, plus the others times later unknowns.
        let (done, rest) = factors.split_at_mut(i * (n + 1));
        let (row, given) = (&mut rest[..=n], &chain[i * (n + 2)..][..n + 2]);
        for (own, &p) in row.iter_mut().zip(given) {
            *own = p * gamma;
        }
        row[n] = given[n + 1];
        for (k, earlier) in done.chunks_exact(n + 1).enumerate() {
            let factor = row[k];
            for (own, &term) in row[k + 1..].iter_mut().zip(&earlier[k + 1..]) {
                *own += factor * term;
            }
        }
        let scale = one / (one - row[i]);
        for own in &mut row[i + 1..] {
            *own *= scale;
        }
    }
    for i in (0..n).rev() {
        let row = &factors[i * (n + 1)..][..=n];
        solution[i] = add_products(row[n], &row[i + 1..n], &solution[i + 1..]);
    }
}

#[inline(always)]
fn add_products<S: Simd>(mut sum: f64x8<S>, a: &[f64x8<S>], b: &[f64x8<S>]) -> f64x8<S> {
    for (&a, &b) in a.iter().zip(b) {
        sum += a * b;
    }
    sum
}
