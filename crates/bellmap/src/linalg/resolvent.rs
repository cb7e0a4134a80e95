//! Solves x = b + γPx, by the cheapest method that is seen to make progress.
//!
//! P has a row for each state and one more column, for the end of the episode, where x is 0.

use super::Sparse;
use super::ilu::Ilu;
use super::vector::{self, Extent, dot, update};
use crate::Result;
use crate::observer::Watch;

/// Up to this many states, an exact factorisation costs no more than a few sweeps.
const DIRECT_STATES: usize = 48;
const FIRST_DROP: f64 = 2e-2;
/// Products after which a method that has not gained a factor of `GAIN` is given up.
const TRIAL: usize = 8;
const GAIN: f64 = 0.4;

/// The methods, from the cheapest step to the strongest.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Method {
    /// Plain sweeps, with the constant mode removed exactly. Best where the chain mixes quickly.
    Sweeps,
    /// BiCGSTAB, which also removes a few other slow modes.
    Krylov,
    /// BiCGSTAB on an incomplete factorisation.
    Factored,
}

#[derive(Clone, Copy)]
pub struct Chain<'a> {
    pub p: &'a Sparse,
    pub gamma: f64,
    /// Whether every row adds up to 1 over the states, so that Px = x for a constant x.
    pub closed: bool,
}

/// What has been learned about a sequence of similar chains.
pub struct Resolvent {
    pub method: Method,
    drop: f64,
    factor: Option<Ilu>,
}

impl Resolvent {
    pub fn new(states: usize) -> Self {
        match states <= DIRECT_STATES {
            true => Self { method: Method::Factored, drop: 0.0, factor: None },
            false => Self { method: Method::Sweeps, drop: FIRST_DROP, factor: None },
        }
    }

    /// Says that the chain has changed too much for its factorisation to serve.
    pub fn forget(&mut self) {
        self.factor = None;
    }

    /// Moves to a stronger method, and says whether there was one.
    pub fn strengthen(&mut self) -> bool {
        self.factor = None;
        match self.method {
            Method::Sweeps => self.method = Method::Krylov,
            Method::Krylov => self.method = Method::Factored,
            Method::Factored if self.drop > 1e-7 => self.drop /= 8.0,
            Method::Factored => return false,
        }
        true
    }

    /// Adds to `x` the correction for its `residual`, until that is within `target` or the method
    /// proves slow, and says whether it got there. The residual is used up.
    pub fn correct(
        &mut self,
        chain: Chain,
        x: &mut [f64],
        residual: &mut [f64],
        target: f64,
        watch: Watch,
    ) -> Result<bool> {
        if self.method == Method::Sweeps {
            if sweep(chain, x, residual, target, watch)? {
                return Ok(true);
            }
            self.strengthen();
        }
        centre(chain, x, residual);
        let mut factor = self.factor_of(chain);
        let patience = if factor.is_some() { 5 * TRIAL } else { TRIAL };
        let precondition = |b: &[f64], x: &mut [f64]| match &mut factor {
            Some(factor) => factor.solve(b, x),
            None => x[..b.len()].copy_from_slice(b),
        };
        let done = bicgstab(chain, precondition, x, residual, target, patience, watch)?;
        if !done {
            self.strengthen();
        }
        Ok(done)
    }

    fn factor_of(&mut self, chain: Chain) -> Option<&mut Ilu> {
        let make = || Ilu::new(chain.p, chain.gamma, self.drop);
        (self.method == Method::Factored).then(|| self.factor.get_or_insert_with(make))
    }
}

/// Solves x = b + γPᵀx as closely as doubles allow. Returns x and its residual's 1-norm.
pub fn solve_transposed(chain: Chain, b: &[f64], watch: Watch) -> Result<(Vec<f64>, f64)> {
    let n = chain.p.height();
    let transposed = chain.p.transposed(n);
    let backwards = Chain { p: &transposed, closed: false, ..chain };
    let mut resolvent = Resolvent::new(n);
    let (mut x, mut residual) = (vec![0.0; n + 1], vec![0.0; n]);
    let mut best = (x.clone(), f64::INFINITY);
    loop {
        let finish = |i: usize, px: f64| b[i] + chain.gamma * px - x[i];
        let sums = transposed
            .apply(&x, &mut residual, finish, |_, r| r.iter().map(|r| r.abs()).sum::<f64>());
        let rounding =
            (transposed.depth() + 4) as f64 * f64::EPSILON * x.iter().map(|x| x.abs()).sum::<f64>();
        let error = sums.iter().sum::<f64>() + rounding;
        let slow = error > 0.5 * best.1 || error.is_nan();
        if error < best.1 {
            best = (x[..n].to_vec(), error);
        }
        if error <= 2.0 * rounding || (slow && !resolvent.strengthen()) {
            return Ok(best);
        }
        let mut factor = resolvent.factor_of(chain);
        let patience = if factor.is_some() { 5 * TRIAL } else { TRIAL };
        let precondition = |b: &[f64], x: &mut [f64]| match &mut factor {
            Some(factor) => factor.solve_transposed(b, x),
            None => x[..b.len()].copy_from_slice(b),
        };
        let target = 1e-10 * vector::largest(&residual);
        if !bicgstab(backwards, precondition, &mut x, &mut residual, target, patience, watch)? {
            resolvent.strengthen();
        }
    }
}

/// Moves the constant part of a closed chain's residual into `x`, where it is exact.
fn centre(chain: Chain, x: &mut [f64], residual: &mut [f64]) {
    if chain.closed {
        let middle = Extent::of(residual).middle();
        x[..residual.len()].iter_mut().for_each(|x| *x += middle / (1.0 - chain.gamma));
        residual.iter_mut().for_each(|residual| *residual -= middle);
    }
}

/// Sums the series r + γPr + ..., leaving what is not yet summed in `residual`.
fn sweep(
    chain: Chain,
    x: &mut [f64],
    residual: &mut [f64],
    target: f64,
    watch: Watch,
) -> Result<bool> {
    let Chain { p, gamma, closed } = chain;
    let n = p.height();
    let (mut term, mut next) = ([residual, &[0.0][..]].concat(), vec![0.0; n + 1]);
    let size = |extent: Extent| if closed { 0.5 * extent.span() } else { extent.magnitude() };
    let mut extent = Extent::of(residual);
    let (mut mark, mut constant) = (size(extent), 0.0);
    for count in 1.. {
        if size(extent) <= target {
            break;
        }
        let middle = if closed { extent.middle() } else { 0.0 };
        constant += middle * gamma / (1.0 - gamma);
        update(x, &term[..n], |x, term| x + term);
        let finish = |_, sum: f64| gamma * (sum - middle);
        extent = Extent::over(p.apply(&term, &mut next, finish, |_, next| Extent::of_here(next)));
        std::mem::swap(&mut term, &mut next);
        if count % TRIAL == 0 {
            watch.check("solving", None)?;
            if size(extent) > GAIN * std::mem::replace(&mut mark, size(extent)) {
                break;
            }
        }
    }
    x[..n].iter_mut().for_each(|x| *x += constant);
    residual.copy_from_slice(&term[..n]);
    let done = size(extent) <= target;
    if done {
        centre(chain, x, residual);
        update(x, residual, |x, term| x + term);
    }
    Ok(done)
}

/// Van der Vorst's BiCGSTAB, preconditioned on the right. Adds its best iterate to `x`.
fn bicgstab(
    chain: Chain,
    mut precondition: impl FnMut(&[f64], &mut [f64]),
    x: &mut [f64],
    r: &mut [f64],
    target: f64,
    patience: usize,
    watch: Watch,
) -> Result<bool> {
    let n = r.len();
    let unit = vector::binade(vector::largest(r));
    r.iter_mut().for_each(|r| *r /= unit);
    let target = target / unit;
    // A dense shadow: one equal to a sparse residual is soon orthogonal to all that follows.
    let shadow: Vec<f64> =
        (0..n).map(|i| r[i] + 0.01 * ((i as f64 * 0.618_033_988_749_895).fract() - 0.5)).collect();
    let (mut p, mut v, mut t) = (r.to_vec(), vec![0.0; n], vec![0.0; n]);
    let (mut z, mut step, mut best_step) = (vec![0.0; n + 1], vec![0.0; n], vec![0.0; n]);
    let mut best = vector::largest(r);
    let (mut rho, mut mark) = (dot(&shadow, r), best);
    let operator = |z: &[f64], out: &mut [f64], with: &[f64]| {
        let digest =
            |range, out: &[f64]| (vector::dot_here(out, &with[range]), vector::dot_here(out, out));
        let sums = chain.p.apply(z, out, |i, pz| z[i] - chain.gamma * pz, digest);
        sums.iter().fold((0.0, 0.0), |all, sum| (all.0 + sum.0, all.1 + sum.1))
    };
    let mut advance = |length: f64, z: &[f64], image: &[f64], r: &mut [f64], best: &mut f64| {
        if !length.is_finite() {
            return false;
        }
        update(&mut step, &z[..n], |step, z| step + length * z);
        update(r, image, |r, image| r - length * image);
        let size = vector::largest(r);
        if size < *best {
            *best = size;
            best_step.copy_from_slice(&step);
        }
        *best > target
    };
    for products in (2..).step_by(2) {
        watch.check("solving", None)?;
        precondition(&p, &mut z);
        let alpha = rho / operator(&z, &mut v, &shadow).0;
        if !advance(alpha, &z, &v, r, &mut best) {
            break;
        }
        precondition(r, &mut z);
        let (overlap, square) = operator(&z, &mut t, r);
        let omega = overlap / square;
        if !advance(omega, &z, &t, r, &mut best) {
            break;
        }
        if products % (2 * patience) == 0 && best > GAIN * GAIN * std::mem::replace(&mut mark, best)
        {
            break;
        }
        let next_rho = dot(&shadow, r);
        let beta = next_rho / rho * alpha / omega;
        rho = next_rho;
        update(&mut p, &v, |p, v| p - omega * v);
        update(&mut p, r, |p, r| r + beta * p);
    }
    update(x, &best_step, |x, step| x + unit * step);
    Ok(best <= target)
}
