//! Van der Vorst's BiCGSTAB for x = b + γPx, preconditioned on the right.

use super::Chain;
use super::vector::{self, Extent, dot_here};
use crate::Result;
use crate::observer::Watch;
use crate::parallel::{self, Blocks, vectorized};

pub type Preconditioner<'a> = &'a mut dyn FnMut(&[f64], &mut [f64]);

/// When to give up.
#[derive(Clone, Copy)]
pub struct Patience {
    /// Products between two looks at the rate of convergence.
    pub trial: usize,
    /// The most products that the rate may say are still to come.
    pub ahead: f64,
}

/// The method's vectors, kept from one solve to the next. Each has the end's entry.
#[derive(Default)]
pub struct Bicgstab {
    shadow: Vec<f64>,
    r: Vec<f64>,
    p: Vec<f64>,
    v: Vec<f64>,
    t: Vec<f64>,
    z: Vec<f64>,
    step: Vec<f64>,
    /// Products so far, in all solves.
    pub products: usize,
}

/// The steps still needed to reach `target`, if `steps` more bring the gain that the last did.
pub fn steps_ahead(before: f64, now: f64, steps: usize, target: f64) -> f64 {
    if now < before {
        steps as f64 * (target / now).ln() / (now / before).ln()
    } else {
        f64::INFINITY
    }
}

/// Sets `image` to (I − γP)z, and returns its inner products with `other` and with itself.
fn apply(chain: Chain, z: &[f64], image: &mut [f64], other: &[f64]) -> (f64, f64) {
    let digest = |range, image: &[f64]| (dot_here(image, &other[range]), dot_here(image, image));
    let sums = chain.p.apply(z, image, |i, pz| z[i] - chain.gamma * pz, digest);
    sums.iter().fold((0.0, 0.0), |all, sum| (all.0 + sum.0, all.1 + sum.1))
}

/// Zeroed memory comes untouched, so the threads that use it share the cost of mapping it.
fn allocate(vector: &mut Vec<f64>, n: usize) {
    if vector.is_empty() {
        *vector = vec![0.0; n + 1];
    }
}

impl Bicgstab {
    /// Two vectors for `n` states and the end, which are free between solves.
    pub fn lend(&mut self, n: usize) -> [&mut Vec<f64>; 2] {
        [&mut self.v, &mut self.t].map(|vector| {
            allocate(vector, n);
            vector
        })
    }

    /// Adds to `x` the correction for `residual`, and says whether that is now within `target`.
    /// Both are left as they were unless the residual has at least halved.
    #[expect(clippy::too_many_arguments)]
    pub fn correct(
        &mut self,
        chain: Chain,
        mut precondition: Option<Preconditioner>,
        x: &mut [f64],
        residual: &mut [f64],
        target: f64,
        patience: Patience,
        watch: Watch,
    ) -> Result<bool> {
        let n = residual.len();
        let initial = vector::largest(residual);
        if initial <= target {
            return Ok(true);
        }
        self.lend(n);
        for vector in [&mut self.shadow, &mut self.r, &mut self.p, &mut self.step] {
            allocate(vector, n);
        }
        if precondition.is_some() {
            allocate(&mut self.z, n);
        }
        let Self { shadow, r, p, v, t, z, step, products } = self;
        let unit = vector::binade(initial);
        vector::update(r, residual, |_, residual| residual / unit);
        vector::update(p, r, |_, r| r);
        vector::update(step, r, |_, _| 0.0);
        // The usual shadow, the first residual, breaks down when that is sparse.
        let scatter = |i: usize| (i.wrapping_mul(i) as u32).wrapping_mul(0x9e37_79b9) as i32;
        parallel::map(Blocks::new(n, n).split(shadow), |(range, shadow)| {
            shadow
                .iter_mut()
                .zip(range)
                .for_each(|(shadow, i)| *shadow = r[i] + 1e-12 * f64::from(scatter(i)));
        });
        let (target, mut size) = (target / unit, initial / unit);
        let (mut rho, mut best, mut mark) = (vector::dot(shadow, r), size, size);
        let blocks = Blocks::new(n, n);
        for count in (2..).step_by(2) {
            watch.check("solving", None)?;
            *products += 2;
            let direction = precondition.as_mut().map_or(&p[..], |precondition| {
                precondition(p, z);
                z
            });
            let alpha = rho / apply(chain, direction, v, shadow).0;
            let parts = blocks.split(r).zip(step.chunks_mut(blocks.size));
            let extents = parallel::map(parts, |((range, r), step)| {
                vectorized(
                    #[inline(always)]
                    || {
                        step.iter_mut()
                            .zip(&direction[range.clone()])
                            .for_each(|(step, d)| *step += alpha * d);
                        r.iter_mut().zip(&v[range]).for_each(|(r, v)| *r -= alpha * v);
                        Extent::of_here(r)
                    },
                )
            });
            size =
                if alpha.is_finite() { Extent::over(extents).magnitude() } else { f64::INFINITY };
            if size <= target || size.is_infinite() {
                break;
            }

            let preconditioned =
                precondition.as_mut().map(|precondition| precondition(r, z)).is_some();
            let (overlap, square) = apply(chain, if preconditioned { z } else { r }, t, r);
            let omega = overlap / square;
            if !omega.is_normal() {
                break;
            }
            let parts = blocks.split(r).zip(step.chunks_mut(blocks.size));
            let sums = parallel::map(parts, |((range, r), step)| {
                vectorized(
                    #[inline(always)]
                    || {
                        let direction = if preconditioned { &z[range.clone()] } else { &*r };
                        step.iter_mut().zip(direction).for_each(|(step, d)| *step += omega * d);
                        r.iter_mut().zip(&t[range.clone()]).for_each(|(r, t)| *r -= omega * t);
                        (Extent::of_here(r), dot_here(r, &shadow[range]))
                    },
                )
            });
            size = Extent::over(sums.iter().map(|sum| sum.0)).magnitude();
            best = best.min(size);
            let looks = count % patience.trial == 0;
            if size <= target
                || (looks
                    && steps_ahead(
                        std::mem::replace(&mut mark, best),
                        best,
                        patience.trial,
                        target,
                    ) > patience.ahead)
            {
                break;
            }
            let next_rho: f64 = sums.iter().map(|sum| sum.1).sum();
            let beta = next_rho / std::mem::replace(&mut rho, next_rho) * alpha / omega;
            if !beta.is_finite() {
                break;
            }
            parallel::map(blocks.split(p), |(range, p)| {
                let terms = r[range.clone()].iter().zip(&v[range]);
                p.iter_mut().zip(terms).for_each(|(p, (r, v))| *p = r + beta * (*p - omega * v));
            });
        }
        // After a near breakdown, the step's own rounding is more than the residual that it mends.
        if !vector::is_finite(step)
            || !vector::is_finite(r)
            || vector::largest(step) * f64::EPSILON > 1.0
        {
            return Ok(false);
        }
        if size <= target.max(0.5 * initial / unit) {
            vector::update(x, &step[..n], |x, step| x + unit * step);
            vector::update(residual, &r[..n], |_, r| unit * r);
        }
        Ok(size <= target)
    }
}
