//! Exact elimination of nodes that have few neighbours, none of them eliminated at the same time.
//!
//! Repeated, it solves chains, trees and ladders outright.

use super::{Stieltjes, Transfer, invert};
use crate::linalg::{Merged, NONE, Sparse};
use crate::parallel;

/// Eliminating a node of this degree adds about as many edges as it takes away.
const LOW_DEGREE: usize = 4;
/// A round is worth its pass over the matrix if it takes one node in this many.
const WORTHWHILE: usize = 5;
/// A matrix of this size is eliminated whole.
pub const SMALL: usize = 48;

pub struct Elimination {
    pub transfer: Transfer,
    /// The inverse diagonal of each eliminated node, and 0 for the others.
    pub inverse_pivots: Vec<f64>,
}

impl Stieltjes {
    /// The nodes to keep, unless too few could go.
    fn survivors(&self) -> Option<Vec<u32>> {
        let n = self.size();
        let degrees = (0..n).map(|node| self.degree(node));
        let limit = if n <= SMALL { LOW_DEGREE.max(degrees.clone().min()?) } else { LOW_DEGREE };
        let enough = |gone: usize| n <= SMALL || gone * WORTHWHILE >= n;
        if !enough(degrees.filter(|&degree| degree <= limit).count()) {
            return None;
        }
        let (mut needed, mut kept) = (vec![false; n], Vec::with_capacity(n));
        for node in 0..n {
            if needed[node] || self.degree(node) > limit {
                kept.push(node as u32);
            } else {
                self.coupling.columns(node).iter().for_each(|&other| needed[other as usize] = true);
            }
        }
        enough(n - kept.len()).then_some(kept)
    }

    /// One round, with the Schur complement that it leaves.
    pub(super) fn eliminate(&self) -> Option<(Elimination, Self)> {
        let (n, kept) = (self.size(), self.survivors()?);
        let mut number = vec![NONE; n];
        kept.iter().zip(0..).for_each(|(&node, at)| number[node as usize] = at);
        let inverse_pivots = parallel::tabulate(n, n, |node| match number[node] {
            NONE => invert(self.diagonal[node]),
            _ => 0.0,
        });
        let gone = (0..n).filter(|&node| number[node] == NONE).map(|node| self.degree(node));
        let (links, fill) = gone.fold((0, 0), |(links, fill), d| (links + d, fill + d * d));

        let terms = self.coupling.entries() + fill - 3 * links;
        let complement = Merged::new(kept.len(), terms, |at, row| {
            let node = kept[at] as usize;
            let mut ground = self.ground[node];
            for near in self.links(node) {
                if number[near.other] != NONE {
                    row.add(number[near.other] as usize, [near.coupling, near.excess]);
                    continue;
                }
                let inverse = inverse_pivots[near.other];
                ground += near.own().max(0.0) * (self.ground[near.other] * inverse);
                for far in self.links(near.other) {
                    let excess = near.excess * (far.own() * inverse)
                        + near.coupling * (far.excess * inverse);
                    if far.other == node {
                        ground += excess.max(0.0);
                    } else {
                        row.add(
                            number[far.other] as usize,
                            [near.coupling * (far.coupling * inverse), excess],
                        );
                    }
                }
            }
            ground
        });

        let mut up = Sparse::with_capacity(kept.len(), n, kept.len() + links);
        for node in 0..n {
            match number[node] {
                NONE => up.push_row(
                    self.coupling
                        .row(node)
                        .map(|(other, coupling)| (number[other], coupling * inverse_pivots[node])),
                ),
                at => up.push_row([(at, 1.0)]),
            }
        }
        let transfer = Transfer::new(up, kept.len());
        Some((Elimination { transfer, inverse_pivots }, complement.into()))
    }
}
