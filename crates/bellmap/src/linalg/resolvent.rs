//! Solves x = b + γPx, by the method that its own progress shows to be the cheapest.

use super::bicgstab::{Bicgstab, Patience, steps_ahead};
use super::chain::{Chain, centre, is_tangled, jump};
use super::ilu::Ilu;
use super::vector::{self, Extent, update};
use crate::Result;
use crate::observer::Watch;
use crate::parallel::{self, vectorized};

/// Up to this many states, an exact factorisation costs no more than a few sweeps.
const DIRECT_STATES: usize = 48;
const FIRST_DROP: f64 = 7e-2;
const LAST_DROP: f64 = 1e-7;
const MANY_PRODUCTS: usize = 14;
const MOST_PATIENCE: usize = 2048;

// Costs, in plain sweeps.
const KRYLOV_PRODUCT: f64 = 1.6;
const KRYLOV_SOLVE: f64 = 14.0;
const BRIEF: f64 = 40.0;
const FACTORED_PRODUCT: f64 = 7.0;
pub const FACTORED_SOLVE: f64 = 150.0;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Method {
    /// Plain sweeps, with the constant mode removed exactly. Best where the chain mixes quickly.
    Sweeps,
    /// BiCGSTAB, which also removes a few other slow modes.
    Krylov,
    /// BiCGSTAB on an incomplete factorisation.
    Factored,
}

/// What has been learned about a sequence of similar chains.
pub struct Resolvent {
    pub method: Method,
    /// The work so far, in plain sweeps.
    pub work: f64,
    strikes: usize,
    krylov_failed: bool,
    tangled: Option<bool>,
    /// By how much the last sweep cut the residual.
    rate: f64,

    krylov: Bicgstab,
    patience: Patience,
    outdated: bool,
    drop: f64,
    factor: Option<Ilu>,
}

impl Resolvent {
    pub fn new(states: usize) -> Self {
        let (method, drop) = if states <= DIRECT_STATES {
            (Method::Factored, 0.0)
        } else {
            (Method::Sweeps, FIRST_DROP)
        };
        Self {
            method,
            work: 0.0,
            strikes: 0,
            krylov_failed: false,
            tangled: None,
            rate: 0.0,

            krylov: Bicgstab::default(),
            patience: Patience { trial: 32, ahead: 320.0 },
            outdated: false,
            drop,
            factor: None,
        }
    }

    /// Whether the chain proved to be like a random graph, at least from close by.
    pub fn is_tangled(&self) -> bool {
        self.tangled == Some(true)
    }

    /// Gives its memory back, until it is next needed.
    pub fn release(&mut self) {
        (self.factor, self.krylov) = (None, Bicgstab::default());
    }

    /// Says that the chain has changed too much for its factorisation to serve.
    pub fn forget(&mut self) {
        self.factor = None;
    }

    /// Says that the chain has changed a little, so that its factorisation may or may not serve.
    pub fn doubt(&mut self) {
        self.outdated = true;
    }

    /// After a failure with a factorisation. Nearly closed classes give BiCGSTAB a long plateau
    /// that no more fill would shorten, so patience and fill grow in turn. Says whether either could.
    fn persevere(&mut self) -> bool {
        self.patience.trial = (2 * self.patience.trial).min(MOST_PATIENCE);
        self.patience.ahead = 10.0 * self.patience.trial as f64;
        let turn =
            self.patience.trial.ilog2().is_multiple_of(2) || self.patience.trial == MOST_PATIENCE;
        !turn || self.strengthen()
    }

    /// Moves to a stronger method, and says whether there was one.
    pub fn strengthen(&mut self) -> bool {
        self.factor = None;
        match self.method {
            Method::Factored if self.drop <= LAST_DROP => return false,
            Method::Factored => self.drop /= 6.0,
            _ => self.method = Method::Factored,
        }
        true
    }

    /// Adds to `x` the correction for its `residual`, and says whether that is now within `target`.
    ///
    /// If not, `residual` is what is left. With `brief`, the work ends where it would get costly.
    pub fn correct(
        &mut self,
        chain: Chain,
        x: &mut [f64],
        residual: &mut [f64],
        target: f64,
        brief: bool,
        watch: Watch,
    ) -> Result<bool> {
        let (products, p) = (self.krylov.products, chain.p);
        if chain.is_deterministic() {
            self.work += jump(chain, x, residual, target, watch)?;
            return Ok(true);
        }
        // A factorisation gains nothing from consecutive columns, as a sweep does.
        let factoring = FACTORED_SOLVE * (p.entries() + p.height()) as f64 / p.cost();
        match self.method {
            Method::Sweeps => {
                let ahead = match (self.krylov_failed, brief) {
                    (false, _) => KRYLOV_SOLVE,
                    (true, true) => BRIEF,
                    (true, false) => factoring,
                };
                if self.sweep(chain, x, residual, target, ahead, watch)? {
                    return Ok(true);
                }
                if self.krylov_failed && brief {
                    return Ok(false);
                }
                self.method = if self.krylov_failed { Method::Factored } else { Method::Krylov };
            }
            Method::Krylov => {
                centre(chain, x, residual);
                let patience = if *self.tangled.get_or_insert_with(|| is_tangled(p)) {
                    Patience { trial: 96 << self.strikes, ahead: f64::MAX }
                } else {
                    let by_sweeps =
                        steps_ahead(1.0, self.rate, 1, target / vector::largest(residual));
                    let trial = if brief && products == 0 { 10 } else { 24 };
                    Patience { trial, ahead: by_sweeps.min(factoring) / KRYLOV_PRODUCT }
                };
                if self.strikes > 0 {
                    // From the same residual it would only fail again.
                    self.sweep(chain, x, residual, 0.0, 0.0, watch)?;
                }
                let done =
                    self.krylov.correct(chain, None, x, residual, target, patience, watch)?;
                self.work += KRYLOV_PRODUCT * (self.krylov.products - products) as f64;
                if done {
                    return Ok(true);
                }
                // A restart mends a breakdown, and on a tangled chain nothing else does as well.
                self.strikes += 1;
                if !self.is_tangled() || self.strikes > 4 {
                    (self.method, self.krylov_failed) = (Method::Sweeps, true);
                }
            }
            Method::Factored => {
                centre(chain, x, residual);
                let fresh = self.factor.is_none();
                self.outdated &= !fresh;
                let factor = self.factor.get_or_insert_with(|| Ilu::new(p, chain.gamma, self.drop));
                let done = self.krylov.correct(
                    chain,
                    Some(&mut |b, x| factor.solve(b, x)),
                    x,
                    residual,
                    target,
                    self.patience,
                    watch,
                )?;
                self.work += FACTORED_PRODUCT * (self.krylov.products - products) as f64
                    + if fresh { factoring } else { 0.0 };
                if fresh && self.krylov.products - products > MANY_PRODUCTS && self.drop > 0.01 {
                    // The next factorisation would save more products than it costs.
                    self.drop /= 2.5;
                }
                if !done && !fresh && self.outdated {
                    self.forget();
                } else if !done {
                    self.persevere();
                }
                return Ok(done);
            }
        }
        self.correct(chain, x, residual, target, brief, watch)
    }

    /// Sums the series r + γPr + ... while at most `ahead` more terms seem to be needed.
    fn sweep(
        &mut self,
        chain: Chain,
        x: &mut [f64],
        residual: &mut [f64],
        target: f64,
        ahead: f64,
        watch: Watch,
    ) -> Result<bool> {
        const TRIAL: usize = 4;
        let Chain { p, gamma, closed } = chain;
        let n = p.height();
        let size = |extent: Extent| if closed { 0.5 * extent.span() } else { extent.magnitude() };
        let reach = if closed { gamma / (1.0 - gamma) } else { 0.0 };
        let mut extent = Extent::of(residual);
        let (mut mark, mut constant) = (size(extent), 0.0);
        let [term, next] = self.krylov.lend(n);
        update(term, residual, |_, residual| residual);
        for count in 0.. {
            if count % TRIAL == 0 {
                watch.check("solving", None)?;
                if count > 0 {
                    self.rate = (size(extent) / std::mem::replace(&mut mark, size(extent)))
                        .powf(1.0 / TRIAL as f64)
                        .min(gamma);
                }
                let trusted = count > 0 || self.krylov_failed;
                if trusted && steps_ahead(1.0, self.rate, 1, target / size(extent)) > ahead {
                    break;
                }
            }
            if size(extent) <= target {
                break;
            }
            // The series of a constant has a closed form.
            let middle = if closed { extent.middle() } else { 0.0 };
            constant += middle * reach;
            let blocks = p.blocks();
            let extents = parallel::map(
                blocks.split(next).zip(x.chunks_mut(blocks.size)),
                |((range, next), x)| {
                    vectorized(
                        #[inline(always)]
                        || {
                            x.iter_mut().zip(&term[range.clone()]).for_each(|(x, term)| *x += term);
                            p.times(term).rows(range, next);
                            next.iter_mut().for_each(|next| *next = gamma * (*next - middle));
                            Extent::of_here(next)
                        },
                    )
                },
            );
            extent = Extent::over(extents);
            std::mem::swap(term, next);
            self.work += 1.0;
        }
        let done = size(extent) <= target;
        if done {
            let constant = constant + extent.middle() * reach;
            update(x, &term[..n], |x, term| x + term + constant);
        } else {
            update(x, &term[..n], |x, _| x + constant);
            update(residual, &term[..n], |_, term| term);
        }
        Ok(done)
    }
}

/// Solves x = b + γPᵀx as closely as doubles allow. Returns x and its residual's 1-norm.
pub fn solve_transposed(chain: Chain, b: &[f64], watch: Watch) -> Result<(Vec<f64>, f64)> {
    let n = chain.p.height();
    let transposed = chain.p.transposed(n);
    let backwards = Chain { p: &transposed, closed: false, ..chain };
    let one_norm = |x: &[f64]| x.iter().map(|x| x.abs()).sum::<f64>();
    let mut resolvent = Resolvent::new(n);
    let (mut x, mut residual) = (vec![0.0; n + 1], vec![0.0; n]);
    let mut best = (b.to_vec(), f64::INFINITY);
    loop {
        let finish = |i: usize, px: f64| b[i] + chain.gamma * px - x[i];
        let sums = transposed.apply(&x, &mut residual, finish, |_, residual| one_norm(residual));
        let rounding = (transposed.depth() + 4) as f64 * f64::EPSILON * one_norm(&x);
        let error = sums.iter().sum::<f64>() + rounding;
        let slow = error > 0.5 * best.1 || error.is_nan();
        if error < best.1 {
            best = (x[..n].to_vec(), error);
        }
        let factored = resolvent.method == Method::Factored;
        if error <= 2.0 * rounding || (slow && factored && !resolvent.persevere()) {
            return Ok(best);
        }
        if slow {
            resolvent.method = Method::Factored;
        }
        let target = 1e-9 * vector::largest(&residual);
        let Resolvent { method, factor, drop, krylov, patience, .. } = &mut resolvent;
        if *method == Method::Factored {
            let factor = factor.get_or_insert_with(|| Ilu::new(chain.p, chain.gamma, *drop));
            krylov.correct(
                backwards,
                Some(&mut |b, x| factor.solve_transposed(b, x)),
                &mut x,
                &mut residual,
                target,
                *patience,
                watch,
            )?;
        } else {
            let patience = if is_tangled(chain.p) {
                Patience { trial: 256, ahead: f64::MAX }
            } else {
                Patience { trial: 16, ahead: FACTORED_SOLVE }
            };
            krylov.correct(backwards, None, &mut x, &mut residual, target, patience, watch)?;
        }
    }
}
