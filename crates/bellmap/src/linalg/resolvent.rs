//! Solves x = b + γPx, by the method that its own progress shows to be the cheapest.
//!
//! P has a row for each state and one more column, for the end of the episode, where x is 0.

use super::Sparse;
use super::bicgstab::{Bicgstab, Patience, steps_ahead};
use super::ilu::Ilu;
use super::vector::{self, Extent, update};
use crate::Result;
use crate::observer::Watch;
use crate::parallel::{self, vectorized};

/// Up to this many states, an exact factorisation costs no more than a few sweeps.
const DIRECT_STATES: usize = 48;
const FIRST_DROP: f64 = 7e-2;
const LAST_DROP: f64 = 1e-7;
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

#[derive(Clone, Copy)]
pub struct Chain<'a> {
    pub p: &'a Sparse,
    pub gamma: f64,
    /// Whether every row adds up to 1 over the states, so that Px = x for a constant x.
    pub closed: bool,
}

impl Chain<'_> {
    /// Whether each state has one successor, so that any target costs about the same.
    pub fn is_deterministic(self) -> bool {
        self.gamma < 1.0 && self.p.depth() <= 1
    }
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
                let by_sweeps = steps_ahead(1.0, self.rate, 1, target / vector::largest(residual));
                let (trial, rival) = match *self.tangled.get_or_insert_with(|| is_tangled(p)) {
                    true => (96 << self.strikes, f64::MAX),
                    false => (if brief && products == 0 { 10 } else { 24 }, factoring),
                };
                let patience = Patience {
                    trial,
                    ahead: if self.is_tangled() {
                        rival
                    } else {
                        by_sweeps.min(rival) / KRYLOV_PRODUCT
                    },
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

/// Whether paths fan out and seldom meet again, yet come round. A factorisation then fills in,
/// while the chain mixes quickly but for a few modes, which suits plain BiCGSTAB.
fn is_tangled(p: &Sparse) -> bool {
    let enough = (8 * p.entries() / p.height()).clamp(64, 512);
    let fans_from = |root: usize| {
        let (mut met, mut edges) =
            (indexmap::IndexSet::<_, rustc_hash::FxBuildHasher>::from_iter([root]), 0);
        for at in 0..enough * 2 / 3 {
            let Some(&state) =
                met.get_index(at).filter(|_| met.len() < enough && edges < 2 * enough)
            else {
                break;
            };
            for (next, _) in
                p.row(state).take(enough).filter(|&(next, _)| next != state && next < p.height())
            {
                edges += 1;
                met.insert(next);
            }
        }
        met.len() >= enough && 2 * edges <= 3 * met.len()
    };
    let comes_round = |root: usize| {
        let (mut state, mut walked) = (root, rustc_hash::FxHashSet::default());
        while walked.insert(state) {
            let onwards = p
                .columns(state)
                .iter()
                .map(|&next| next as usize)
                .filter(|&next| next != state && next < p.height());
            let Some(next) = onwards.clone().nth((root + walked.len()) % onwards.count().max(1))
            else {
                return false;
            };
            state = next;
        }
        true
    };
    let mut roots = (1..=9).map(|tenth| p.height() * tenth / 10);
    roots.clone().filter(|&root| fans_from(root)).count() >= 5 && roots.any(comes_round)
}

/// Solves a deterministic chain by squaring it, and returns the work.
fn jump(chain: Chain, x: &mut [f64], residual: &[f64], target: f64, watch: Watch) -> Result<f64> {
    let n = residual.len();
    let successor = |state: usize| chain.p.columns(state).first().map_or(n as u32, |&next| next);
    // What each state collects in the next 2^k steps, and where it then stands.
    let mut legs = parallel::tabulate(n + 1, n, |state| {
        if state < n { (residual[state], successor(state)) } else { (0.0, n as u32) }
    });
    let mut longer = legs.clone();
    let (mut discount, size, mut work) = (chain.gamma, vector::largest(residual), 4.0);
    while discount * size > target.max(f64::EPSILON * size) {
        watch.check("solving", None)?;
        parallel::map(chain.p.blocks().split(&mut longer), |(range, longer)| {
            for (longer, &(first, stop)) in longer.iter_mut().zip(&legs[range]) {
                let (second, end) = legs[stop as usize];
                *longer = (first + discount * second, end);
            }
        });
        std::mem::swap(&mut legs, &mut longer);
        (discount, work) = (discount * discount, work + 1.5);
    }
    x.iter_mut().zip(&legs).for_each(|(x, leg)| *x += leg.0);
    Ok(work)
}

/// Moves the constant part of a closed chain's residual into `x`, where it is exact.
fn centre(chain: Chain, x: &mut [f64], residual: &mut [f64]) {
    if chain.closed {
        let middle = Extent::of(residual).middle();
        x[..residual.len()].iter_mut().for_each(|x| *x += middle / (1.0 - chain.gamma));
        residual.iter_mut().for_each(|residual| *residual -= middle);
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
