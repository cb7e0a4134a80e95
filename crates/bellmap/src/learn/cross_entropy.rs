//! The cross-entropy method: a Gaussian on the logits, fitted anew to the best of its samples.

use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;

use super::softmax::Softmax;
use crate::observer::Watch;
use crate::{Polytope, Result};

pub const SAMPLES: usize = 500;
const ELITE: usize = 50;
const FIRST_VARIANCE: f64 = 0.1;
const NOISE_VARIANCE: f64 = 0.05;

/// A covariance: the sum of `directions` times themselves, plus `variance` times the identity.
/// In this form it needs no factorisation, and no room for the square of the number of logits.
pub struct Population {
    directions: Vec<Vec<f64>>,
    variance: f64,
    rng: rand_pcg::Pcg64,
}

impl Population {
    pub fn new(seed: u64) -> Self {
        Self {
            directions: Vec::new(),
            variance: FIRST_VARIANCE,
            rng: rand_pcg::Pcg64::seed_from_u64(seed),
        }
    }

    fn draw(&mut self, mean: &[f64]) -> Vec<f64> {
        let mut normal = || self.rng.sample::<f64, _>(StandardNormal);
        let mut sample: Vec<f64> =
            mean.iter().map(|mean| mean + self.variance.sqrt() * normal()).collect();
        for direction in &self.directions {
            let amount = normal();
            sample
                .iter_mut()
                .zip(direction)
                .for_each(|(logit, direction)| *logit += amount * direction);
        }
        sample
    }

    pub fn refit(
        &mut self,
        polytope: &Polytope,
        mean: &mut [f64],
        is_noisy: bool,
        watch: Watch,
    ) -> Result<()> {
        let (softmax, weights) = (Softmax(polytope.mdp()), polytope.influence());
        let samples: Vec<Vec<f64>> = (0..SAMPLES).map(|_| self.draw(mean)).collect();
        let chances: Vec<f64> = samples.iter().flat_map(|logits| softmax.chances(logits)).collect();
        let values = polytope.evaluate(&chances, watch)?;
        let score = |values: &[f64]| {
            values.iter().zip(&weights).map(|(value, weight)| value * weight).sum::<f64>()
        };
        let mut ranked: Vec<(f64, Vec<f64>)> =
            values.chunks(weights.len()).map(score).zip(samples).collect();
        ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
        self.directions = ranked.into_iter().take(ELITE).map(|(_, logits)| logits).collect();
        for (at, mean) in mean.iter_mut().enumerate() {
            *mean = self.directions.iter().map(|logits| logits[at]).sum::<f64>() / ELITE as f64;
            self.directions
                .iter_mut()
                .for_each(|own| own[at] = (own[at] - *mean) / ((ELITE - 1) as f64).sqrt());
        }
        self.variance = if is_noisy { NOISE_VARIANCE } else { 0.0 };
        Ok(())
    }
}
