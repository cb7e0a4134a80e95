//! Assembles gradᵀ W grad, whole or reduced until it is positive definite.

use super::Weighted;
use super::structure::{self, Leaf};
use crate::linalg::stieltjes::{Solver, Stieltjes};
use crate::linalg::{Merged, Sparse};
use crate::parallel;

/// Nearer to 1 than this, the discount no longer stiffens the modes that bottlenecks allow.
const NEARLY_ONE: f64 = 0.9995;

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

    /// The matrix on the states that are not `fixed` at 0.
    pub fn matrix(&self, fixed: &[bool]) -> Stieltjes {
        let (n, gamma) = (self.ground.len(), self.gamma);
        let incoming = self.weights.transposed(n);
        let rows = Merged::new(n, 2 * incoming.entries(), |state, row| {
            if fixed[state] {
                return 0.0;
            }
            let mut ground = self.ground[state];
            let sides = [
                (&self.weights, 1.0, 1.0 - gamma),
                (&incoming, gamma * gamma, gamma * (gamma - 1.0)),
            ];
            for (side, own, excess) in sides {
                for (other, weight) in side.row(state) {
                    match fixed[other] {
                        true => ground += own * weight,
                        false => row.add(other, [gamma * weight, excess * weight]),
                    }
                }
            }
            ground
        });
        rows.into()
    }

    /// That matrix's energy for a potential of ones, found with no cancellation.
    fn constant_energy(&self, fixed: &[bool]) -> f64 {
        let one = |state: usize| f64::from(!fixed[state]);
        parallel::sum(self.ground.len(), |state| {
            let edges = self.weights.row(state);
            let terms = edges.map(|(next, w)| w * (self.gamma * one(next) - one(state)).powi(2));
            self.ground[state] * one(state) + terms.sum::<f64>()
        })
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
        let mut fixed = vec![false; n];
        anchors.iter().for_each(|&anchor| fixed[anchor as usize] = true);
        let (matrix, energy) = (edges.matrix(&fixed), edges.constant_energy(&fixed));
        drop(edges);
        let rank = leaves.len() + n - anchors.len();
        Self { core: Solver::new(matrix, energy, gamma > NEARLY_ONE), leaves, rank }
    }
}
