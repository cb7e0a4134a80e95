//! Flexible conjugate gradients, preconditioned by smoothing round a coarse correction.

use std::ops::Range;

use super::multigrid::Coarse;
use super::{Krylov, Stieltjes, invert, step_length, total};
use crate::linalg::Sparse;
use crate::linalg::vector::{dot_here, update};
use crate::parallel::{self, Blocks, vectorized};

/// Damps the Jacobi smoother. The scaled matrix has no eigenvalue above 2.
const DAMPING: f64 = 0.85;

/// The rest of a product, beside the couplings.
enum Rest {
    Diagonal(Vec<f64>),
    /// With these, products are taken on differences, which is slower but keeps the soft modes.
    RowSums(Vec<f64>),
}

pub struct Conjugate {
    coupling: Sparse,
    rest: Rest,
    coarse: Coarse,
    /// The damped inverse diagonal.
    inverse: Vec<f64>,
    pub x: Vec<f64>,
    residual: Vec<f64>,
    /// The residual times `inverse`.
    smoothed: Vec<f64>,
    direction: Vec<f64>,
    /// The matrix times the direction.
    image: Vec<f64>,
    /// A cycle's two intermediate vectors.
    scratch: [Vec<f64>; 2],
    /// The direction's energy, or infinity before the first.
    energy: f64,
    rho: f64,
}

impl Conjugate {
    pub fn new(matrix: Stieltjes, coarse: Coarse, is_even: bool) -> Self {
        let n = matrix.size();
        let [x, residual, smoothed, direction, image, first, second] =
            [(); 7].map(|()| parallel::zeros(n));
        let inverse = parallel::tabulate(n, n, |i| DAMPING * invert(matrix.diagonal[i]));
        let rest = match is_even {
            true => Rest::Diagonal(matrix.diagonal),
            false => Rest::RowSums(matrix.row_totals(|link| link.excess)),
        };
        let (coupling, scratch) = (matrix.coupling, [first, second]);
        Self {
            coupling,
            rest,
            coarse,
            inverse,
            x,
            residual,
            smoothed,
            direction,
            image,
            scratch,
            energy: f64::INFINITY,
            rho: 0.0,
        }
    }

    /// Starts from x = 0.
    pub fn restart(&mut self, rhs: &[f64]) {
        self.energy = f64::INFINITY;
        self.revise(
            #[inline(always)]
            |[x, residual], _, range| {
                x.fill(0.0);
                residual.copy_from_slice(&rhs[range]);
            },
        );
    }

    /// Lets `rule` change each block of x and the residual, given those of the direction and its
    /// image. Smooths the residual while it is in the cache.
    fn revise(&mut self, rule: impl Fn([&mut [f64]; 2], [&[f64]; 2], Range<usize>) + Sync) {
        let blocks = Blocks::new(self.x.len(), 4 * self.x.len());
        let others =
            self.residual.chunks_mut(blocks.size).zip(self.smoothed.chunks_mut(blocks.size));
        parallel::map(
            blocks.split(&mut self.x).zip(others),
            |((range, x), (residual, smoothed))| {
                vectorized(
                    #[inline(always)]
                    || {
                        rule(
                            [x, residual],
                            [&self.direction[range.clone()], &self.image[range.clone()]],
                            range.clone(),
                        );
                        for ((smoothed, r), inverse) in
                            smoothed.iter_mut().zip(&*residual).zip(&self.inverse[range])
                        {
                            *smoothed = r * inverse;
                        }
                    },
                )
            },
        );
    }
}

impl Krylov for Conjugate {
    fn precondition(&mut self) -> f64 {
        let Self { coupling, residual, smoothed, inverse, image, scratch: [corrected, z], .. } =
            self;
        coupling.apply(
            smoothed,
            corrected,
            |i, sum| (1.0 - DAMPING) * residual[i] + sum,
            |_, _| (),
        );
        self.coarse.correct(smoothed, corrected);
        let smooth =
            |i: usize, sum: f64| (1.0 - DAMPING) * corrected[i] + smoothed[i] + inverse[i] * sum;
        let overlap;
        [self.rho, overlap] = total(coupling.apply(corrected, z, smooth, |at, z| {
            [dot_here(z, &residual[at.clone()]), dot_here(z, &image[at])]
        }));
        let beta = -overlap * invert(self.energy);
        update(&mut self.direction, z, |p, z| z + beta * p);
        self.rho
    }

    fn advance(&mut self) -> f64 {
        let (coupling, p) = (&self.coupling, &self.direction);
        let energy = |range: Range<usize>, image: &[f64]| [dot_here(image, &p[range])];
        [self.energy] = total(match &self.rest {
            Rest::Diagonal(diagonal) => {
                coupling.apply(p, &mut self.image, |i, sum| diagonal[i] * p[i] - sum, energy)
            }
            Rest::RowSums(sums) => {
                parallel::map(coupling.blocks().split(&mut self.image), |(range, image)| {
                    for (i, image) in range.clone().zip(image.iter_mut()) {
                        let pulls = coupling.row(i).map(|(j, coupling)| coupling * (p[i] - p[j]));
                        *image = sums[i] * p[i] + pulls.sum::<f64>();
                    }
                    energy(range, image)
                })
            }
        });
        let alpha = step_length(self.rho, self.energy);
        self.revise(
            #[inline(always)]
            |[x, residual], [direction, image], _| {
                x.iter_mut().zip(direction).for_each(|(x, p)| *x += alpha * p);
                residual.iter_mut().zip(image).for_each(|(r, image)| *r -= alpha * image);
            },
        );
        alpha
    }
}
