//! Many policies of one small model, eight at a time, by Gaussian elimination in vector lanes.

use super::Mdp;
use crate::linalg::vector::LANES;
use crate::parallel::vectorized;

/// Past this many states, the matrices of eight policies no longer fit in the cache.
const MOST_STATES: usize = 128;
/// Probabilities that miss 1 by more are left to the reader of policies, which explains the fault.
const SUM_TOLERANCE: f64 = 1e-6;

type Lanes = [f64; LANES];

#[inline(always)]
fn each(rule: impl Fn(usize) -> f64) -> Lanes {
    std::array::from_fn(rule)
}

#[inline(always)]
fn larger(a: f64, b: f64) -> f64 {
    if a > b { a } else { b }
}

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
        let n = self.mdp.dynamics.states();
        // A row holds P, then the chance of ending, then the reward.
        let [mut chain, mut factors] = [(); 2].map(|()| vec![[0.0; LANES]; n * (n + 2)]);
        let (mut solution, mut doubtful) = (vec![[0.0; LANES]; n], Vec::new());
        let mut padded = Vec::new();
        vectorized(
            #[inline(always)]
            || {
                let groups = policies.chunks(LANES * self.width).zip(values.chunks_mut(LANES * n));
                for (group, (mut policies, values)) in groups.enumerate() {
                    if values.len() < LANES * n {
                        padded.extend(policies.iter().cycle().take(LANES * self.width));
                        policies = &padded;
                    }
                    let (faults, size) = self.mix(policies, &mut chain);
                    self.solve(&chain, &mut factors, &mut solution);
                    let (error, largest) = self.bound(&chain, &solution, size);
                    for (lane, values) in values.chunks_exact_mut(n).enumerate() {
                        values
                            .iter_mut()
                            .zip(&solution)
                            .for_each(|(value, lanes)| *value = lanes[lane]);
                        if !(faults[lane] == 0.0 && error[lane] <= tolerance(largest[lane])) {
                            doubtful.push(group * LANES + lane);
                        }
                    }
                }
            },
        );
        doubtful
    }

    /// Returns what is not 0 for an invalid policy, and the largest expected absolute reward.
    #[inline(always)]
    fn mix(&self, policies: &[f64], chain: &mut [Lanes]) -> (Lanes, Lanes) {
        let Mdp { dynamics, payoff, .. } = self.mdp;
        let n = dynamics.states();
        let at = |place: usize| each(|lane| policies[lane * self.width + place]);
        let (mut faults, mut size) = ([0.0; LANES], [0.0; LANES]);
        for chance in self.barred.iter().map(|&place| at(place)) {
            faults = each(|lane| faults[lane] + chance[lane].abs());
        }
        for (state, row) in chain.chunks_exact_mut(n + 2).enumerate() {
            row.fill([0.0; LANES]);
            let (mut total, mut magnitude) = ([0.0; LANES], [0.0; LANES]);
            for pair in dynamics.pairs(state).filter(|&pair| payoff.allows(pair)) {
                let (chance, reward) = (at(self.places[pair]), payoff.expected[pair]);
                faults = each(|lane| faults[lane] + (chance[lane].abs() - chance[lane]));
                total = each(|lane| total[lane] + chance[lane]);
                magnitude = each(|lane| magnitude[lane] + chance[lane] * reward.abs());
                row[n + 1] = each(|lane| row[n + 1][lane] + chance[lane] * reward);
                for (next, probability) in dynamics.matrix.row(pair) {
                    let own = row[next];
                    row[next] = each(|lane| own[lane] + chance[lane] * probability);
                }
            }
            if !dynamics.pairs(state).is_empty() {
                faults = each(|lane| {
                    faults[lane] + larger((total[lane] - 1.0).abs() - SUM_TOLERANCE, 0.0)
                });
                let scale = each(|lane| 1.0 / total[lane]);
                row.iter_mut().for_each(|own| *own = each(|lane| own[lane] * scale[lane]));
                size = each(|lane| larger(size[lane], magnitude[lane]));
            }
        }
        (faults, size)
    }

    /// I − γP is diagonally dominant, so it needs no pivoting.
    #[inline(always)]
    fn solve(&self, chain: &[Lanes], factors: &mut [Lanes], solution: &mut [Lanes]) {
        let (n, gamma) = (solution.len(), self.mdp.gamma);
        for i in 0..n {
            // Each finished row says: x[i] is its last entry, plus the others times later unknowns.
            let (done, rest) = factors.split_at_mut(i * (n + 1));
            let (row, given) = (&mut rest[..=n], &chain[i * (n + 2)..][..n + 2]);
            row.iter_mut().zip(given).for_each(|(own, p)| *own = each(|lane| gamma * p[lane]));
            row[n] = given[n + 1];
            for (k, earlier) in done.chunks_exact(n + 1).enumerate() {
                let factor = row[k];
                for (own, term) in row[k + 1..].iter_mut().zip(&earlier[k + 1..]) {
                    *own = each(|lane| own[lane] + factor[lane] * term[lane]);
                }
            }
            let scale = each(|lane| 1.0 / (1.0 - row[i][lane]));
            row[i + 1..].iter_mut().for_each(|own| *own = each(|lane| own[lane] * scale[lane]));
        }
        for i in (0..n).rev() {
            let row = &factors[i * (n + 1)..][..=n];
            solution[i] = add_products(row[n], &row[i + 1..n], &solution[i + 1..]);
        }
    }

    /// The error that the residual and its rounding allow, and the largest value.
    #[inline(always)]
    fn bound(&self, chain: &[Lanes], solution: &[Lanes], size: Lanes) -> (Lanes, Lanes) {
        let (n, gamma) = (solution.len(), self.mdp.gamma);
        let (mut residual, mut largest) = ([0.0; LANES], [0.0; LANES]);
        for (row, value) in chain.chunks_exact(n + 2).zip(solution) {
            let ahead = add_products([0.0; LANES], &row[..n], solution);
            let own = each(|lane| (row[n + 1][lane] + gamma * ahead[lane] - value[lane]).abs());
            // In this order, a NaN in the last row survives, and any NaN spreads to it.
            residual = each(|lane| larger(residual[lane], own[lane]));
            largest = each(|lane| larger(largest[lane], value[lane].abs()));
        }
        let rounding = self.mdp.dynamics.rounding + (n + self.width / n) as f64 * f64::EPSILON;
        let cancellation = self.mdp.payoff.cancellation;
        let stay = 1.0 / (1.0 - gamma);
        (
            each(|lane| {
                (residual[lane] + rounding * (largest[lane] + size[lane] + cancellation)) * stay
            }),
            largest,
        )
    }
}

#[inline(always)]
fn add_products(mut sum: Lanes, a: &[Lanes], b: &[Lanes]) -> Lanes {
    for (a, b) in a.iter().zip(b) {
        sum = each(|lane| sum[lane] + a[lane] * b[lane]);
    }
    sum
}
