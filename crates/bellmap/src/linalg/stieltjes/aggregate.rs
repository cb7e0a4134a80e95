//! Coarsening by aggregation: nodes that pull hard on each other become one.
//!
//! A node joins a neighbour only along one of its own heaviest edges, and at the ratio that this
//! edge asks for. That edge's energy then bounds the error of interpolating the node, whatever the
//! weights are.

use super::{Link, Stieltjes, Transfer, invert};
use crate::linalg::{Merged, NONE, Sparse};
use crate::parallel;

/// An edge is strong for a node if it has this share of the weight of the node's heaviest.
const STRONG: f64 = 0.4;
/// Smoothing alone settles a node that has this share of its diagonal in the ground.
const GROUNDED: f64 = 0.3;
/// The aggregate of such a node.
const LEFT_OUT: u32 = NONE - 1;

struct Aggregates<'a> {
    matrix: &'a Stieltjes,
    /// The least weight that is strong for each node.
    threshold: Vec<f64>,
    of: Vec<u32>,
    /// Each node's value when its aggregate's root has 1.
    ratio: Vec<f64>,
    count: u32,
}

impl Aggregates<'_> {
    fn strong(&self, node: usize) -> impl Iterator<Item = Link> + Clone {
        let threshold = self.threshold[node];
        self.matrix.links(node).filter(move |link| link.own() >= threshold)
    }

    /// Whether the edge's other end is free, and finds the edge strong.
    fn follows(&self, link: Link) -> bool {
        self.of[link.other] == NONE
            && link.coupling * (link.coupling * invert(link.own())) >= self.threshold[link.other]
    }

    fn found(&mut self, root: usize) {
        (self.of[root], self.ratio[root]) = (self.count, 1.0);
        for link in self.matrix.links(root) {
            if self.follows(link) {
                (self.of[link.other], self.ratio[link.other]) =
                    (self.count, link.own() / link.coupling);
            }
        }
        self.count += 1;
    }

    fn join(&mut self, node: usize, link: Link) {
        self.of[node] = self.of[link.other];
        self.ratio[node] = self.ratio[link.other] * link.coupling * invert(link.own());
    }

    fn gather(&mut self) {
        let n = self.of.len();
        for node in 0..n {
            if self.of[node] == NONE
                && self.strong(node).all(|link| self.of[link.other] >= LEFT_OUT)
                && self.strong(node).any(|link| self.follows(link))
            {
                self.found(node);
            }
        }
        // Those that join late take no followers, so that no aggregate grows a long tail.
        let mut late = vec![false; n];
        for node in 0..n {
            if self.of[node] != NONE {
                continue;
            }
            let heaviest = |wanted: &dyn Fn(usize) -> bool| {
                let links = self.strong(node).filter(|link| wanted(link.other));
                links.max_by(|a, b| a.own().total_cmp(&b.own()))
            };
            if let Some(link) = heaviest(&|other| self.of[other] < LEFT_OUT && !late[other]) {
                self.join(node, link);
                late[node] = true;
            } else if let Some(link) = heaviest(&|other| self.of[other] == NONE) {
                self.found(link.other);
                self.join(node, link);
            } else if let Some(link) = heaviest(&|_| true) {
                self.join(node, link);
                late[node] = true;
            } else {
                self.of[node] = LEFT_OUT;
            }
        }
    }
}

impl Stieltjes {
    /// The coarse matrix, which has at most half as many nodes, with its interpolation.
    pub(super) fn aggregate(&self) -> (Transfer, Self) {
        let (n, entries) = (self.size(), self.coupling.entries());
        let threshold = parallel::tabulate(n, entries, |node| {
            let heaviest = self.links(node).map(Link::own);
            STRONG
                * heaviest.fold(f64::MIN_POSITIVE, |most, own| if own > most { own } else { most })
        });
        let is_grounded = |node: usize| self.ground[node] >= GROUNDED * self.diagonal[node];
        let of = (0..n).map(|node| if is_grounded(node) { LEFT_OUT } else { NONE }).collect();
        let mut aggregates =
            Aggregates { matrix: self, threshold, of, ratio: vec![0.0; n], count: 0 };
        aggregates.gather();
        let Aggregates { of, ratio, count, .. } = aggregates;

        // A node that is left out has the ratio 0 in a spare column, so all rows have one entry.
        let columns = of.iter().map(|&aggregate| aggregate.min(count)).collect();
        let up = Sparse::new(count as usize + 1, (0..=n as u32).collect(), columns, ratio);
        let transfer = Transfer::new(up, count as usize);
        let ratio = transfer.up.all_values();
        let coarse = Merged::new(count as usize, entries, |aggregate, row| {
            let (mut ground, mut inside) = (0.0, 0.0);
            for (node, here) in transfer.down.row(aggregate) {
                ground += here * here * self.ground[node];
                for link in self.links(node) {
                    let there = ratio[link.other];
                    let excess = here * (here * link.excess + (here - there) * link.coupling);
                    match of[link.other] {
                        other if other == LEFT_OUT || other as usize == aggregate => {
                            inside += excess
                        }
                        other => row.add(other as usize, [here * there * link.coupling, excess]),
                    }
                }
            }
            ground + f64::max(inside, 0.0)
        });
        (transfer, coarse.into())
    }
}
