//! A discounted Markov chain, and what its structure alone gives away.

use super::Sparse;
use super::vector::{self, Extent};
use crate::Result;
use crate::observer::Watch;
use crate::parallel;

/// P has a row for each state and one more column, for the end of the episode, where x is 0.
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

/// Whether paths fan out and seldom meet again, yet come round. A factorisation then fills in,
/// while the chain mixes quickly but for a few modes, which suits plain BiCGSTAB.
pub(super) fn is_tangled(p: &Sparse) -> bool {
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
pub(super) fn jump(
    chain: Chain,
    x: &mut [f64],
    residual: &[f64],
    target: f64,
    watch: Watch,
) -> Result<f64> {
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
pub(super) fn centre(chain: Chain, x: &mut [f64], residual: &mut [f64]) {
    if chain.closed {
        let middle = Extent::of(residual).middle();
        x[..residual.len()].iter_mut().for_each(|x| *x += middle / (1.0 - chain.gamma));
        residual.iter_mut().for_each(|residual| *residual -= middle);
    }
}
