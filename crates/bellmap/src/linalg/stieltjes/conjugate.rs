//! Flexible conjugate gradients, one step at a time, with as few passes over memory as it can.

use std::ops::Range;

use super::multigrid::Coarse;
use super::{Stieltjes, invert};
use crate::linalg::vector::{LANES, add_lanes, dot_here, update};
use crate::memory::zeros;
use crate::parallel::{self, Blocks, vectorized};

/// Damps the Jacobi smoother. The scaled matrix has no eigenvalue above 2.
const DAMPING: f64 = 0.85;

enum Preconditioner {
    /// The inverse diagonal, plus this inverse energy of the constant vector, which is the one
    /// slow mode of a graph that mixes well.
    Scaling(f64),
    /// Smoothing before and after a coarse correction.
    Cycle(Box<Coarse>),
}

pub struct Conjugate {
    pub matrix: Stieltjes,
    preconditioner: Preconditioner,
    /// With these, products are taken on differences, which is slower but keeps the soft modes.
    row_sums: Option<Vec<f64>>,
    /// The damped inverse diagonal.
    inverse: Vec<f64>,
    x: Vec<f64>,
    residual: Vec<f64>,
    /// The residual times `inverse`.
    smoothed: Vec<f64>,
    direction: Vec<f64>,
    /// The matrix times the direction.
    image: Vec<f64>,
    /// A cycle's two intermediate vectors.
    scratch: [Vec<f64>; 2],
    /// The residual's sum, and its product with `smoothed`.
    moments: [f64; 2],
    /// The direction's energy, or infinity before the first.
    energy: f64,
    /// The residual times the preconditioned residual.
    rho: f64,
}

impl Conjugate {
    pub fn scaled(matrix: Stieltjes, constant_energy: f64, is_even: bool) -> Self {
        Self::new(matrix, Preconditioner::Scaling(DAMPING * invert(constant_energy)), is_even)
    }

    pub fn cycled(matrix: Stieltjes, coarse: Box<Coarse>, is_even: bool) -> Self {
        let mut method = Self::new(matrix, Preconditioner::Cycle(coarse), is_even);
        // Only coarsening needs it.
        method.matrix.excess = Vec::new();
        method
    }

    fn new(matrix: Stieltjes, preconditioner: Preconditioner, is_even: bool) -> Self {
        let n = matrix.size();
        let cycles = usize::from(matches!(preconditioner, Preconditioner::Cycle(_)));
        Self {
            inverse: parallel::tabulate(n, n, |i| DAMPING * invert(matrix.diagonal[i])),
            row_sums: (!is_even).then(|| matrix.row_totals(|link| link.excess)),
            matrix,
            preconditioner,
            x: zeros(n),
            residual: zeros(n),
            smoothed: zeros(n),
            direction: zeros(n),
            image: zeros(n),
            scratch: [zeros(n * cycles), zeros(n * cycles)],
            moments: [0.0; 2],
            energy: f64::INFINITY,
            rho: f64::INFINITY,
        }
    }

    pub fn into_matrix(self) -> Stieltjes {
        self.matrix
    }

    /// Starts from x = 0.
    pub fn restart(&mut self, rhs: &[f64]) {
        (self.energy, self.rho) = (f64::INFINITY, f64::INFINITY);
        self.revise(
            #[inline(always)]
            |[x, residual], [_, _, inverse], range| {
                x.fill(0.0);
                for ((residual, rhs), inverse) in residual.iter_mut().zip(&rhs[range]).zip(inverse)
                {
                    *residual = if *inverse > 0.0 { *rhs } else { 0.0 };
                }
            },
        );
    }

    pub fn read(&self, x: &mut [f64]) {
        let n = self.x.len();
        parallel::map(Blocks::new(n, n).split(x), |(range, x)| {
            for ((x, own), inverse) in
                x.iter_mut().zip(&self.x[range.clone()]).zip(&self.inverse[range])
            {
                *x = if *inverse > 0.0 { *own } else { 0.0 };
            }
        });
    }

    pub fn residual(&self) -> &[f64] {
        &self.residual
    }

    /// Lets `rule` change each block of x and the residual, given those of the direction, its image
    /// and the inverse diagonal. Renews what follows from the residual while it is in the cache.
    fn revise(&mut self, rule: impl Fn([&mut [f64]; 2], [&[f64]; 3], Range<usize>) + Sync) {
        let blocks = Blocks::new(self.x.len(), 4 * self.x.len());
        let tasks = blocks
            .split(&mut self.x)
            .zip(self.residual.chunks_mut(blocks.size).zip(self.smoothed.chunks_mut(blocks.size)));
        let moments = parallel::map(tasks, |((range, x), (residual, smoothed))| {
            vectorized(
                #[inline(always)]
                || {
                    let given = [&self.direction, &self.image, &self.inverse];
                    let given = given.map(|vector| &vector[range.clone()]);
                    rule([x, residual], given, range.clone());
                    for ((smoothed, r), inverse) in
                        smoothed.iter_mut().zip(&*residual).zip(given[2])
                    {
                        *smoothed = r * inverse;
                    }
                    let (chunks, rest) = residual.as_chunks::<LANES>();
                    let lanes = chunks.iter().fold([0.0; LANES], |sums, chunk| {
                        std::array::from_fn(|lane| sums[lane] + chunk[lane])
                    });
                    [add_lanes(lanes) + rest.iter().sum::<f64>(), dot_here(residual, smoothed)]
                },
            )
        });
        self.moments = total(moments);
    }

    /// Finds the next direction. Returns ρ = rᵀM⁻¹r.
    pub fn precondition(&mut self) -> f64 {
        let Self { matrix, residual, smoothed, inverse, image, direction, .. } = self;
        let rho = match &mut self.preconditioner {
            Preconditioner::Scaling(constant) => {
                let shift = *constant * self.moments[0];
                let rho = self.moments[1] + shift * self.moments[0];
                let beta = rho * invert(self.rho);
                update(direction, smoothed, |p, z| z + shift + beta * p);
                rho
            }
            Preconditioner::Cycle(coarse) => {
                let [corrected, z] = &mut self.scratch;
                let left = |i: usize, sum: f64| (1.0 - DAMPING) * residual[i] + sum;
                matrix.coupling.apply(smoothed, corrected, left, |_, _| ());
                coarse.correct(smoothed, corrected);
                let smooth = |i: usize, sum: f64| {
                    (1.0 - DAMPING) * corrected[i] + smoothed[i] + inverse[i] * sum
                };
                let [rho, overlap] = total(matrix.coupling.apply(corrected, z, smooth, |at, z| {
                    [dot_here(z, &residual[at.clone()]), dot_here(z, &image[at])]
                }));
                let beta = -overlap * invert(self.energy);
                update(direction, z, |p, z| z + beta * p);
                rho
            }
        };
        self.rho = rho;
        rho
    }

    /// Moves along the direction. Returns the step's length, which is 0 if rounding allows none.
    pub fn advance(&mut self) -> f64 {
        let (matrix, p) = (&self.matrix, &self.direction);
        let energy = |range: Range<usize>, image: &[f64]| [dot_here(image, &p[range])];
        [self.energy] = total(match &self.row_sums {
            None => {
                let finish = |i: usize, sum: f64| matrix.diagonal[i] * p[i] - sum;
                matrix.coupling.apply(p, &mut self.image, finish, energy)
            }
            Some(sums) => {
                parallel::map(matrix.coupling.blocks().split(&mut self.image), |(range, image)| {
                    for (i, image) in range.clone().zip(image.iter_mut()) {
                        let pulls =
                            matrix.coupling.row(i).map(|(j, coupling)| coupling * (p[i] - p[j]));
                        *image = sums[i] * p[i] + pulls.sum::<f64>();
                    }
                    energy(range, image)
                })
            }
        });
        let alpha = self.rho * invert(self.energy);
        if !(alpha > 0.0 && alpha.is_finite()) {
            return 0.0;
        }
        self.revise(
            #[inline(always)]
            |[x, residual], [direction, image, _], _| {
                x.iter_mut().zip(direction).for_each(|(x, p)| *x += alpha * p);
                residual.iter_mut().zip(image).for_each(|(r, image)| *r -= alpha * image);
            },
        );
        alpha
    }
}

fn total<const N: usize>(parts: Vec<[f64; N]>) -> [f64; N] {
    std::array::from_fn(|k| parts.iter().map(|part| part[k]).sum())
}
