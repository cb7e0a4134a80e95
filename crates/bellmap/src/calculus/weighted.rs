//! Gradient, divergence and norms on a graph's transitions.

use std::borrow::Cow;
use std::ops::Range;

use crate::Kind;
use crate::linalg::vector;
use crate::model::Graph;
use crate::parallel::{self, Blocks};

/// A weighted transition graph (Definition 10), with every state's weight 1.
#[derive(Clone, Copy)]
pub(crate) struct Weighted<'a> {
    pub graph: &'a Graph,
    pub weights: &'a [f64],
    pub gamma: f64,
}

impl<'a> Weighted<'a> {
    pub fn new(graph: &'a Graph, gamma: f64) -> Self {
        Self { graph, weights: graph.weights(), gamma }
    }

    /// Whether a state's potential must be 0: it is absorbing, and shaping it would change returns.
    pub fn is_pinned(&self, state: usize) -> bool {
        let out = self.graph.dynamics.successors(state);
        let stays = || self.gamma == 1.0 && out.iter().all(|&next| next as usize == state);
        self.graph.kind == Kind::Model && (out.is_empty() || stays())
    }

    /// Runs `job` on each block of states, with its transitions' entries and the first one's index.
    fn in_blocks(&self, entries: &mut [f64], job: impl Fn(Range<usize>, &mut [f64], usize) + Sync) {
        let dynamics = &self.graph.dynamics;
        let blocks = Blocks::new(dynamics.states(), entries.len());
        let range_of = |states| dynamics.matrix.range_of_rows(dynamics.pairs_of(states));
        let parts = parallel::parts(entries, blocks.ranges().map(|states| range_of(states).len()));
        parallel::map(blocks.ranges().zip(parts), |(states, part)| {
            job(states.clone(), part, range_of(states).start)
        });
    }

    /// Sets each transition's entry to `rule(t, entry, state, successor)`.
    pub fn update(
        &self,
        entries: &mut [f64],
        rule: impl Fn(usize, f64, usize, usize) -> f64 + Sync,
    ) {
        let (dynamics, successors) = (&self.graph.dynamics, self.graph.successors());
        self.in_blocks(entries, |states, part, first| {
            for state in states {
                for t in dynamics.transitions(state) {
                    part[t - first] = rule(t, part[t - first], state, successors[t] as usize);
                }
            }
        });
    }

    /// R − grad Φ, for a potential with the end's entry, which is 0.
    ///
    /// The gradient is rounded once, so a potential far larger than it leaves no noise behind.
    pub fn subtract_gradient(&self, reward: Cow<[f64]>, potential: &[f64]) -> Vec<f64> {
        let (mut rest, given) = match reward {
            Cow::Owned(reward) => (reward, None),
            Cow::Borrowed(reward) => (vec![0.0; reward.len()], Some(reward)),
        };
        let (dynamics, successors) = (&self.graph.dynamics, self.graph.successors());
        self.in_blocks(&mut rest, |states, part, first| {
            if let Some(given) = given {
                part.copy_from_slice(&given[first..][..part.len()]);
            }
            parallel::vectorized(
                #[inline(always)]
                || {
                    for state in states {
                        let (range, here) = (dynamics.transitions(state), potential[state]);
                        let own = &mut part[range.start - first..range.end - first];
                        for (r, &next) in own.iter_mut().zip(&successors[range]) {
                            *r -= self.gamma.mul_add(potential[next as usize], -here);
                        }
                    }
                },
            )
        });
        rest
    }

    /// Proposition 5: reward flowing out of each state, less the discounted reward flowing in.
    ///
    /// `EXACT` carries every rounding error along, for when heavy flows cancel beside light ones.
    pub fn divergence<const EXACT: bool>(&self, reward: &[f64]) -> Vec<f64> {
        let (dynamics, successors) = (&self.graph.dynamics, self.graph.successors());
        let n = dynamics.states();
        let (mut sums, mut lost) =
            (parallel::zeros(n + 1), parallel::zeros(if EXACT { n + 1 } else { 0 }));
        parallel::vectorized(
            #[inline(always)]
            || {
                for state in 0..n {
                    let mut out = 0.0;
                    for t in dynamics.transitions(state) {
                        let (flow, next) = (self.weights[t] * reward[t], successors[t] as usize);
                        let inflow = -self.gamma * flow;
                        if EXACT {
                            lost[state] += vector::add_exactly(&mut sums[state], flow);
                            lost[next] += vector::add_exactly(&mut sums[next], inflow)
                                + (-self.gamma).mul_add(flow, -inflow);
                        } else if next == state {
                            out += (1.0 - self.gamma) * flow;
                        } else {
                            out += flow;
                            sums[next] += inflow;
                        }
                    }
                    sums[state] += out;
                }
            },
        );
        vector::update(&mut sums, &lost, |sum, lost| sum + lost);
        sums.pop();
        sums
    }

    /// Equation 9.
    pub fn inner(&self, a: &[f64], b: &[f64]) -> f64 {
        vector::weighted_dot(self.weights, a, b)
    }

    pub fn norm(&self, reward: &[f64]) -> f64 {
        let square = self.inner(reward, reward);
        if (1e-200..1e300).contains(&square) {
            return square.sqrt();
        }
        let unit = vector::binade(vector::largest(reward));
        let inverse = 1.0 / unit;
        unit * parallel::sum(reward.len(), |t| self.weights[t] * (reward[t] * inverse).powi(2))
            .sqrt()
    }

    pub fn l1_norm(&self, reward: &[f64]) -> f64 {
        parallel::sum(reward.len(), |t| self.weights[t] * reward[t].abs())
    }

    /// The distance between two rewards, each times a factor.
    pub fn distance(&self, (a, to_a): (&[f64], f64), (b, to_b): (&[f64], f64)) -> f64 {
        parallel::sum(a.len(), |t| self.weights[t] * (a[t] * to_a - b[t] * to_b).powi(2)).sqrt()
    }

    /// Half of that, for factors that leave neither longer than 1.
    pub fn half_distance(&self, a: (&[f64], f64), b: (&[f64], f64)) -> f64 {
        (0.5 * self.distance(a, b)).min(1.0)
    }

    /// The multiple of `direction` that is nearest to `reward`.
    pub fn coefficient(&self, reward: &[f64], direction: &[f64]) -> f64 {
        let norm = self.norm(direction);
        let term = |t: usize| self.weights[t] * reward[t] * (direction[t] / norm);
        if norm > 0.0 { parallel::sum(reward.len(), term) / norm } else { 0.0 }
    }
}
