//! Positive definite matrices with no positive entry off the diagonal, such as gradᵀ W grad.
//!
//! [`Solver`] tries conjugate gradients scaled by the diagonal, which nothing beats on a graph that
//! mixes well. If that is slow, or could be blind to a soft mode, it builds a multigrid hierarchy.

mod aggregate;
mod conjugate;
mod directed;
mod eliminate;
mod lanczos;
mod multigrid;
mod solver;

pub use directed::Directed;
pub use solver::Solver;

use super::{Merged, Sparse};
use crate::parallel;

/// A sum of positive semidefinite terms: one on each edge's two ends, and one on each node.
///
/// The discounted Laplacian is not diagonally dominant, and the constant is not its smooth vector:
/// across a heavy transition, the potential wants to change by a factor γ. Keeping each edge's
/// share of the diagonal tells coarsening that factor. Keeping it as its excess over the coupling
/// avoids the cancellation that would lose a light edge beside a heavy one, or a discount near 1.
pub struct Stieltjes {
    /// The entries off the diagonal, negated.
    pub coupling: Sparse,
    /// For each of those, how much more than it its edge adds to its row's diagonal.
    excess: Vec<f64>,
    /// The rest of the diagonal.
    ground: Vec<f64>,
    /// An unknown with a diagonal of 0 stays 0.
    pub diagonal: Vec<f64>,
}

/// One end of an edge.
#[derive(Clone, Copy)]
struct Link {
    other: usize,
    coupling: f64,
    excess: f64,
}

impl Link {
    /// What the edge adds to this end's diagonal.
    #[inline(always)]
    fn own(self) -> f64 {
        self.coupling + self.excess
    }
}

impl From<Merged> for Stieltjes {
    /// From rows that add up coupling and excess, and return their ground.
    fn from(Merged { matrix: coupling, seconds: excess, returned: ground }: Merged) -> Self {
        let mut matrix = Self { coupling, excess, ground, diagonal: Vec::new() };
        matrix.diagonal = matrix.row_totals(|link| link.own().max(0.0));
        matrix
    }
}

impl Stieltjes {
    fn size(&self) -> usize {
        self.ground.len()
    }

    fn degree(&self, node: usize) -> usize {
        self.coupling.range(node).len()
    }

    #[inline(always)]
    fn links(&self, node: usize) -> impl Iterator<Item = Link> + Clone {
        let entries = self.coupling.row(node).zip(&self.excess[self.coupling.range(node)]);
        entries.map(|((other, coupling), &excess)| Link { other, coupling, excess })
    }

    /// Each node's ground, plus a term for each of its links.
    fn row_totals(&self, term: impl Fn(Link) -> f64 + Sync) -> Vec<f64> {
        parallel::tabulate(self.size(), self.excess.len(), |node| {
            self.ground[node] + self.links(node).map(&term).sum::<f64>()
        })
    }
}

/// Between a level and the next coarser one.
struct Transfer {
    /// Interpolates.
    up: Sparse,
    /// Its transpose.
    down: Sparse,
}

impl Transfer {
    fn new(up: Sparse, coarse: usize) -> Self {
        Self { down: up.transposed(coarse), up }
    }
}

/// Conjugate gradients, half a step at a time.
trait Krylov {
    /// Finds the next direction. Returns ρ = rᵀM⁻¹r.
    fn precondition(&mut self) -> f64;
    /// Moves along the direction. Returns the step's length, which is 0 if rounding allows none.
    fn advance(&mut self) -> f64;
}

fn step_length(rho: f64, energy: f64) -> f64 {
    Some(rho * invert(energy)).filter(|alpha| *alpha > 0.0 && alpha.is_finite()).unwrap_or(0.0)
}

fn total<const N: usize>(parts: Vec<[f64; N]>) -> [f64; N] {
    std::array::from_fn(|k| parts.iter().map(|part| part[k]).sum())
}

#[inline(always)]
fn invert(x: f64) -> f64 {
    if x >= f64::MIN_POSITIVE { 1.0 / x } else { 0.0 }
}
