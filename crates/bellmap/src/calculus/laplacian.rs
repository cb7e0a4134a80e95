//! Assembles gradᵀ W grad, whole or reduced until it is positive definite.

use super::Weighted;
use super::structure::{self, Leaf};
use crate::linalg::stieltjes::{Directed, Solver};
use crate::linalg::{Merged, Sparse};
use crate::parallel;

/// Nearer to 1 than this, the discount no longer stiffens the modes that bottlenecks allow.
pub const NEARLY_ONE: f64 = 0.9995;

/// The transitions, added up by their two ends.
pub struct Edges {
    /// The weight from one free state to another.
    weights: Sparse,
    /// What loops, and transitions to a potential of 0, put on each state's diagonal.
    ground: Vec<f64>,
    gamma: f64,
}

impl Edges {
    pub fn new(weighted: Weighted) -> Self {
        let Weighted { graph, weights, gamma } = weighted;
        let (n, successors) = (graph.states(), graph.successors());
        let pinned = parallel::tabulate(n + 1, n, |state| state == n || weighted.is_pinned(state));
        let merged = Merged::new(n, weights.len(), |state, row| {
            let (range, mut ground) = (graph.dynamics.transitions(state), 0.0);
            for (&next, &weight) in successors[range.clone()].iter().zip(&weights[range]) {
                match next as usize {
                    next if next == state => ground += weight * (1.0 - gamma).powi(2),
                    next if pinned[next] || gamma == 0.0 => ground += weight,
                    next if weight > 0.0 => row.add(next, [weight]),
                    _ => {}
                }
            }
            ground
        });
        Self { weights: merged.matrix, ground: merged.returned, gamma }
    }

    /// The matrix on the states that are not `held` at 0.
    pub fn matrix(self, held: &[u32]) -> Directed {
        Directed::new(self.weights, self.ground, self.gamma, held)
    }
}

pub struct Laplacian {
    /// Over the states that are neither pinned, peeled nor anchors.
    pub core: Solver,
    pub leaves: Vec<Leaf>,
    /// The rank of the gradient.
    pub rank: usize,
}

impl Laplacian {
    pub fn new(weighted: Weighted) -> Self {
        let (n, gamma) = (weighted.graph.states(), weighted.gamma);
        let mut edges = Edges::new(weighted);
        let leaves = structure::peel(&edges.weights, &edges.ground);
        if !leaves.is_empty() {
            let mut peeled = vec![false; n];
            leaves.iter().for_each(|leaf| peeled[leaf.state as usize] = true);
            edges.weights = edges.weights.filtered(|state, next| !peeled[state] && !peeled[next]);
        }
        let anchors = structure::anchors(&edges.weights, &edges.ground, gamma);
        let rank = leaves.len() + n - anchors.len();
        Self { core: Solver::new(edges.matrix(&anchors), gamma > NEARLY_ONE), leaves, rank }
    }
}
