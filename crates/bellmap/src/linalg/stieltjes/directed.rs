//! The matrix as it is given, by directed edges, and conjugate gradients scaled by its diagonal.
//!
//! This form takes a third of the memory of the assembled one, and is all that a graph needs if it
//! mixes well.

use super::{Krylov, Stieltjes, invert, total};
use crate::linalg::vector::{self, dot_here};
use crate::linalg::{Merged, Sparse};
use crate::parallel::{self, Blocks, vectorized};

/// The quadratic form Σ weight · (gain · x[to] − x[from])² + Σ ground · x².
pub struct Directed {
    forward: Sparse,
    backward: Sparse,
    ground: Vec<f64>,
    gain: f64,
    /// It is 0 for a node that is held at 0.
    pub(super) diagonal: Vec<f64>,
}

impl Directed {
    pub fn new(weights: Sparse, ground: Vec<f64>, gain: f64, held: &[u32]) -> Self {
        let backward = weights.transposed(ground.len());
        let sum = |side: &Sparse, node| side.row(node).map(|(_, weight)| weight).sum::<f64>();
        let mut diagonal = parallel::tabulate(ground.len(), 2 * weights.entries(), |node| {
            ground[node] + sum(&weights, node) + gain * gain * sum(&backward, node)
        });
        held.iter().for_each(|&node| diagonal[node as usize] = 0.0);
        Self { forward: weights, backward, ground, gain, diagonal }
    }

    pub fn assemble(&self) -> Stieltjes {
        let gain = self.gain;
        let sides =
            [(&self.forward, 1.0, 1.0 - gain), (&self.backward, gain * gain, gain * (gain - 1.0))];
        let is_held: Vec<bool> = self.diagonal.iter().map(|&own| own == 0.0).collect();
        let rows = Merged::new(self.ground.len(), 2 * self.forward.entries(), |node, row| {
            if is_held[node] {
                return 0.0;
            }
            let mut ground = self.ground[node];
            for (side, own, excess) in sides {
                for (other, weight) in side.row(node) {
                    match is_held[other] {
                        true => ground += own * weight,
                        false => row.add(other, [gain * weight, excess * weight]),
                    }
                }
            }
            ground
        });
        rows.into()
    }

    /// By how many powers of two the heaviest edge outweighs the typical one.
    pub(super) fn unevenness(&self) -> f64 {
        let exponents = self.forward.all_values().iter().map(|weight| weight.to_bits() >> 52);
        let (sum, most) = vectorized(
            #[inline(always)]
            || exponents.fold((0, 0), |(sum, most), exponent| (sum + exponent, exponent.max(most))),
        );
        most as f64 - sum as f64 / self.forward.entries().max(1) as f64
    }

    /// The energy of the vector of ones, found with no cancellation.
    fn constant_energy(&self) -> f64 {
        let one = |node: usize| f64::from(self.diagonal[node] > 0.0);
        let all_free = !self.diagonal.contains(&0.0);
        parallel::sum(self.ground.len(), |node| {
            let gradient = |next| self.gain * if all_free { 1.0 } else { one(next) } - one(node);
            let terms =
                self.forward.row(node).map(|(next, weight)| weight * gradient(next).powi(2));
            self.ground[node] * one(node) + terms.sum::<f64>()
        })
    }
}

/// The preconditioner is the inverse diagonal, plus a term for the constant vector, which is the
/// one slow mode of a graph that mixes well.
pub(super) struct Scaled<'a> {
    matrix: &'a Directed,
    x: &'a mut [f64],
    residual: &'a mut [f64],
    direction: Vec<f64>,
    image: Vec<f64>,
    inverse_energy: f64,
    /// The residual's sum, and its squared norm under the inverse diagonal.
    moments: [f64; 2],
    rho: f64,
}

impl<'a> Scaled<'a> {
    /// `x` starts at 0, and `residual` at the right-hand side.
    pub fn new(matrix: &'a Directed, x: &'a mut [f64], residual: &'a mut [f64]) -> Self {
        vector::update(residual, &matrix.diagonal, |r, own| if own > 0.0 { r } else { 0.0 });
        let (direction, image) = (parallel::zeros(residual.len()), parallel::zeros(residual.len()));
        let inverse_energy = invert(matrix.constant_energy());
        let mut method = Self {
            matrix,
            x,
            residual,
            direction,
            image,
            inverse_energy,
            moments: [0.0; 2],
            rho: f64::INFINITY,
        };
        method.step(0.0);
        method
    }

    fn step(&mut self, alpha: f64) {
        const STRETCH: usize = 256;
        let blocks = Blocks::new(self.image.len(), 2 * self.image.len());
        let tasks = blocks.split(self.x).zip(self.residual.chunks_mut(blocks.size));
        self.moments = total(parallel::map(tasks, |((range, x), residual)| {
            vectorized(
                #[inline(always)]
                || {
                    x.iter_mut()
                        .zip(&self.direction[range.clone()])
                        .for_each(|(x, p)| *x += alpha * p);
                    residual
                        .iter_mut()
                        .zip(&self.image[range.clone()])
                        .for_each(|(r, q)| *r -= alpha * q);
                    let (mut moments, mut scaled) = ([0.0; 2], [0.0; STRETCH]);
                    for (r, diagonal) in
                        residual.chunks(STRETCH).zip(self.matrix.diagonal[range].chunks(STRETCH))
                    {
                        scaled
                            .iter_mut()
                            .zip(r)
                            .zip(diagonal)
                            .for_each(|((z, r), &own)| *z = r * invert(own));
                        moments[0] += dot_here(r, &[1.0; STRETCH][..r.len()]);
                        moments[1] += dot_here(r, &scaled[..r.len()]);
                    }
                    moments
                },
            )
        }));
    }
}

impl Krylov for Scaled<'_> {
    fn precondition(&mut self) -> f64 {
        let shift = self.inverse_energy * self.moments[0];
        let rho = self.moments[1] + shift * self.moments[0];
        let beta = rho * invert(std::mem::replace(&mut self.rho, rho));
        let blocks = Blocks::new(self.image.len(), self.image.len());
        parallel::map(blocks.split(&mut self.direction), |(range, direction)| {
            vectorized(
                #[inline(always)]
                || {
                    let given =
                        self.residual[range.clone()].iter().zip(&self.matrix.diagonal[range]);
                    for (p, (r, &own)) in direction.iter_mut().zip(given) {
                        *p = if own > 0.0 { r * invert(own) + shift + beta * *p } else { 0.0 };
                    }
                },
            )
        });
        rho
    }

    fn advance(&mut self) -> f64 {
        const STRETCH: usize = 256;
        let (Directed { forward, backward, gain, diagonal, .. }, p) =
            (self.matrix, &self.direction);
        let [energy] =
            total(parallel::map(forward.blocks().split(&mut self.image), |(range, image)| {
                vectorized(
                    #[inline(always)]
                    || {
                        forward.times(p).rows(range.clone(), image);
                        let mut inward = [0.0; STRETCH];
                        for (first, image) in
                            range.clone().step_by(STRETCH).zip(image.chunks_mut(STRETCH))
                        {
                            let (rows, inward) =
                                (first..first + image.len(), &mut inward[..image.len()]);
                            backward.times(p).rows(rows.clone(), inward);
                            let own = diagonal[rows.clone()].iter().zip(&p[rows]);
                            for ((q, inward), (&own, p)) in image.iter_mut().zip(inward).zip(own) {
                                *q = if own > 0.0 { own * p - gain * (*q + *inward) } else { 0.0 };
                            }
                        }
                        [dot_here(image, &p[range])]
                    },
                )
            }));
        let alpha = super::step_length(self.rho, energy);
        self.step(alpha);
        alpha
    }
}
