//! Assembles gradᵀ W grad, reduced until it is positive definite.

use super::Weighted;
use super::structure::{self, Leaf};
use crate::linalg::Sparse;
use crate::linalg::conjugate::Stieltjes;

pub struct Laplacian {
    /// Over the states that are neither pinned, peeled nor anchors.
    pub core: Stieltjes,
    pub leaves: Vec<Leaf>,
    /// The rank of the gradient.
    pub rank: usize,
}

/// Sums entries by column, for one row after another.
struct Accumulator {
    sums: Vec<f64>,
    touched: Vec<u32>,
}

impl Accumulator {
    #[inline]
    fn add(&mut self, column: usize, weight: f64) {
        if self.sums[column] == 0.0 && weight > 0.0 {
            self.touched.push(column as u32);
        }
        self.sums[column] += weight;
    }

    fn drain(&mut self) -> impl Iterator<Item = (u32, f64)> {
        self.touched
            .drain(..)
            .map(|column| (column, std::mem::take(&mut self.sums[column as usize])))
    }
}

impl Laplacian {
    pub fn new(weighted: Weighted) -> Self {
        let Weighted { graph, weights, gamma } = weighted;
        let n = graph.states();
        let mut row = Accumulator { sums: vec![0.0; n], touched: Vec::new() };

        // Transitions between two free states become edges. The rest hold one state to the ground.
        let pinned: Vec<bool> =
            (0..=n).map(|state| state == n || weighted.is_pinned(state)).collect();
        let (mut edges, mut ground) = (Sparse::empty(n), vec![0.0; n]);
        for (state, ground) in ground.iter_mut().enumerate() {
            for t in graph.dynamics.transitions(state) {
                match graph.successors()[t] as usize {
                    next if next == state => *ground += weights[t] * (1.0 - gamma).powi(2),
                    next if pinned[next] || gamma == 0.0 => *ground += weights[t],
                    next => row.add(next, weights[t]),
                }
            }
            edges.push_row(row.drain());
        }

        let leaves = structure::peel(&edges, &ground);
        if !leaves.is_empty() {
            let mut peeled = vec![false; n];
            leaves.iter().for_each(|leaf| peeled[leaf.state as usize] = true);
            edges = edges.filtered(|state, next| !peeled[state] && !peeled[next]);
        }
        let mut fixed = vec![false; n];
        structure::anchors(&edges, &ground, gamma)
            .iter()
            .for_each(|&anchor| fixed[anchor as usize] = true);

        let incoming = edges.transposed(n);
        let (mut coupling, mut diagonal) = (Sparse::empty(n), ground);
        let mut constant_energy = 0.0;
        for state in 0..n {
            if fixed[state] {
                diagonal[state] = 0.0;
            } else {
                constant_energy += diagonal[state];
                for (side, own) in [(&edges, 1.0), (&incoming, gamma * gamma)] {
                    for (other, weight) in side.row(state) {
                        diagonal[state] += own * weight;
                        if fixed[other] {
                            constant_energy += own * weight;
                        } else {
                            constant_energy += 0.5 * (1.0 - gamma).powi(2) * weight;
                            row.add(other, gamma * weight);
                        }
                    }
                }
            }
            coupling.push_row(row.drain());
        }
        let rank = leaves.len() + fixed.iter().filter(|&&fixed| !fixed).count();
        Self { core: Stieltjes::new(diagonal, coupling, constant_energy), leaves, rank }
    }
}
