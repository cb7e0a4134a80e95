//! Random features, for potentials that have no simple formula.
//!
//! Waves suit what depends on a few numbers. Multiquadrics, √(width² + distance² to a recorded
//! observation), are finest where the data are dense and stay tame beyond them.

use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;
use rand_pcg::Pcg64;
use serde::{Deserialize, Serialize};

/// The two kinds take turns in runs of this length.
const RUN: usize = 16;
/// Among more numbers than this all observations are about as far apart, and there are only waves.
const WIDEST_FOR_DISTANCES: usize = 64;
/// Waves get finer by one radian a deviation over this many features, for each number up to four.
const REFINEMENT: f64 = 80.0;

/// Each feature is a function of a sum over 1, the standardised numbers, and their squares. More
/// features from the same sample begin with these.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RandomFeatures {
    /// For each of those terms, its coefficient in every feature.
    coefficients: Vec<Vec<f64>>,
    width: usize,
}

/// cos 2πx to 1e-7, in a form that vectorises.
#[inline(always)]
fn cosine(turns: f64) -> f64 {
    const TAYLOR: [f64; 6] =
        [-1.0 / 3_628_800.0, 1.0 / 40_320.0, -1.0 / 720.0, 1.0 / 24.0, -0.5, 1.0];
    let square = (std::f64::consts::PI * (turns - turns.round_ties_even())).powi(2);
    let half = TAYLOR.iter().fold(1.0 / 479_001_600.0, |sum: f64, &next| sum.mul_add(square, next));
    (2.0 * half).mul_add(half, -1.0)
}

/// A phase and frequencies, in turns. Later waves are finer, and most depend on few of the numbers.
fn wave(at: usize, width: usize, rng: &mut Pcg64) -> Vec<f64> {
    let fineness =
        rng.random_range(0.5..1.5) * (0.6 + at as f64 / (REFINEMENT * width.min(4) as f64));
    let mixed =
        if at % 4 == 3 { 2 * width } else { 1 + at % 4 + usize::from(!at.is_multiple_of(8)) };
    let mut own = vec![0.0; 1 + width];
    own[0] = rng.random();
    for _ in 0..mixed {
        let frequency = fineness * rng.sample::<f64, _>(StandardNormal) / (mixed as f64).sqrt();
        own[rng.random_range(1..=width)] += frequency / std::f64::consts::TAU;
    }
    own
}

/// The square of a multiquadric. One in four sees only a few numbers in a row, as of a position.
fn multiquadric(at: usize, centre: &[f64], sample: &[Vec<f64>], rng: &mut Pcg64) -> Vec<f64> {
    let width = centre.len();
    let len = if at % 4 == 3 { rng.random_range(2..=3).min(width) } else { width };
    let first = rng.random_range(0..=width - len);
    let seen = first..first + len;
    let square = |z: &Vec<f64>| seen.clone().map(|k| (z[k] - centre[k]).powi(2)).sum::<f64>();
    let mut squares = Vec::from_iter(sample.iter().map(square));
    let neighbour = sample.len() / if len == width { 128 } else { 40 };
    let mut own = vec![0.0; 1 + 2 * width];
    own[0] = 4.0 * *squares.select_nth_unstable_by(neighbour, f64::total_cmp).1 + 1e-4;
    for k in seen {
        own[0] += centre[k] * centre[k];
        (own[1 + k], own[1 + width + k]) = (-2.0 * centre[k], 1.0);
    }
    own
}

impl RandomFeatures {
    /// `sample` has some standardised observations, in random order.
    pub fn new(sample: &[Vec<f64>], count: usize) -> Self {
        let (width, mut rng) = (sample[0].len(), Pcg64::seed_from_u64(0));
        let powers = if width <= WIDEST_FOR_DISTANCES { 2 } else { 1 };
        let mut features = Self { coefficients: vec![vec![0.0; count]; 1 + powers * width], width };
        let mut centres = sample.iter().cycle();
        for at in 0..count {
            let own = match features.has_waves(at / RUN) {
                true => wave(at, width, &mut rng),
                false => multiquadric(at, centres.next().unwrap_or(&sample[0]), sample, &mut rng),
            };
            features.coefficients.iter_mut().zip(own).for_each(|(row, own)| row[at] = own);
        }
        features
    }

    #[inline(always)]
    fn has_waves(&self, run: usize) -> bool {
        run % 2 == 1 || self.width > WIDEST_FOR_DISTANCES
    }

    pub fn len(&self) -> usize {
        self.coefficients[0].len()
    }

    /// Writes every feature of a standardised observation.
    #[inline(always)]
    pub fn evaluate(&self, z: &[f64], out: &mut [f64]) {
        out.copy_from_slice(&self.coefficients[0]);
        let terms = z.iter().copied().chain(z.iter().map(|z| z * z));
        for (coefficients, term) in self.coefficients[1..].iter().zip(terms) {
            out.iter_mut().zip(coefficients).for_each(|(sum, own)| *sum = own.mul_add(term, *sum));
        }
        for (run, sums) in out.chunks_mut(RUN).enumerate() {
            match self.has_waves(run) {
                true => sums.iter_mut().for_each(|turns| *turns = cosine(*turns)),
                false => sums.iter_mut().for_each(|square| *square = square.abs().sqrt()),
            }
        }
    }
}
