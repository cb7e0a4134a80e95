//! The properties of Figure 1 from their definitions, on small graphs.

use bellmap::{Properties, Property, Silent};
use rand::RngExt;

use crate::sketch::*;

/// An edge of the graph in which all episodes end in one more state, and stay there.
#[derive(Clone, Copy)]
pub struct Edge {
    pub from: usize,
    pub action: usize,
    pub to: usize,
    pub reward: f64,
}

pub fn check(sketch: &Sketch, reward: &[f64]) -> Properties {
    sketch.model(reward).check(None, &Silent).unwrap()
}

pub fn holds(sketch: &Sketch, reward: &[f64], property: Property) -> bool {
    check(sketch, reward).holds(property).unwrap()
}

impl Sketch {
    /// Few transitions, so that each property both holds and fails often.
    pub fn thin(rng: &mut Rng, gamma: f64) -> Self {
        let (states, ending) = (rng.random_range(1..8), [0.0, 0.0, 0.15][rng.random_range(0..3)]);
        let (choosing, branching, onward) =
            (rng.random_range(0.0..0.7), rng.random_range(0.0..0.5), rng.random_bool(0.4));
        let mut sketch = Self::new(gamma);
        for state in 0..states {
            for action in 0..1 + usize::from(rng.random_bool(choosing)) {
                let outcomes = 1 + usize::from(rng.random_bool(branching));
                let targets = if onward { state..(state + 3).min(states + 1) } else { 0..states };
                let mut nexts: Vec<usize> =
                    (0..outcomes).map(|_| rng.random_range(targets.clone())).collect();
                nexts.dedup();
                for &next in &nexts {
                    sketch.add(
                        state,
                        action,
                        next,
                        1.0 / nexts.len() as f64,
                        rng.random_bool(ending),
                    );
                }
            }
        }
        sketch
    }

    /// A gradient of whole numbers, changed on up to two rows.
    pub fn nearly_gradient(&self, rng: &mut Rng) -> Vec<f64> {
        let potential: Vec<f64> =
            (0..self.states).map(|_| f64::from(rng.random_range(-4..5))).collect();
        let mut reward = self.gradient(&potential);
        for _ in 0..rng.random_range(0..3) {
            reward[rng.random_range(0..self.rows.len())] += 1.0;
        }
        reward
    }

    pub fn edges(&self, reward: &[f64]) -> Vec<Edge> {
        let (sink, choices) = (self.states, self.choices());
        let own = self.rows.iter().zip(reward).map(|(row, &reward)| Edge {
            from: row.state,
            action: row.action,
            to: if row.terminal { sink } else { row.next },
            reward,
        });
        let ends = (0..=sink).filter(|&state| state == sink || choices[state] == 0);
        own.chain(ends.map(|from| Edge { from, action: 0, to: sink, reward: 0.0 })).collect()
    }

    /// For each length up to `most`, the most by which two paths with the same ends differ.
    pub fn spreads(&self, reward: &[f64], most: usize) -> Vec<f64> {
        let (n, edges) = (self.states + 1, self.edges(reward));
        let none = vec![(f64::INFINITY, f64::NEG_INFINITY); n * n];
        let mut range = none.clone();
        (0..n).for_each(|state| range[state * n + state] = (0.0, 0.0));
        let longer = |_| {
            let shorter = std::mem::replace(&mut range, none.clone());
            for (edge, end) in edges.iter().flat_map(|edge| (0..n).map(move |end| (edge, end))) {
                let ((low, high), own) =
                    (shorter[edge.to * n + end], &mut range[edge.from * n + end]);
                if low <= high {
                    *own = (
                        own.0.min(edge.reward + self.gamma * low),
                        own.1.max(edge.reward + self.gamma * high),
                    );
                }
            }
            range.iter().map(|(low, high)| high - low).fold(0.0, f64::max)
        };
        (0..most).map(longer).collect()
    }

    /// The same graph under other dynamics of full support.
    pub fn redrawn(&self, rng: &mut Rng) -> Self {
        let mut other = self.clone();
        for pair in other.rows.chunk_by_mut(|a, b| (a.state, a.action) == (b.state, b.action)) {
            pair.iter_mut().for_each(|row| row.probability = rng.random_range(0.2..1.0));
            let total: f64 = pair.iter().map(|row| row.probability).sum();
            pair.iter_mut().for_each(|row| row.probability /= total);
        }
        other
    }

    /// Whether all actions of each state have the same optimal value.
    pub fn ties(&self, reward: &[f64]) -> bool {
        let values = self.action_values(reward, &self.optimal_values(reward));
        values.iter().all(|own| own.iter().all(|value| (value - own[0]).abs() < 1e-10))
    }

    pub fn has(&self, reward: &[f64], property: Property, rng: &mut Rng) -> bool {
        let edges = self.edges(reward);
        let mut siblings = edges
            .iter()
            .flat_map(|a| edges.iter().filter(|b| a.from == b.from).map(move |b| (a, b)));
        let between = |from: usize, to: usize| {
            edges.iter().filter(move |edge| (edge.from, edge.to) == (from, to))
        };
        match property {
            Property::Gradient => self.norm(&self.canonical(reward, false)) < 1e-9,
            Property::Conservative => {
                let best = |sign: f64| {
                    (0..60).fold(vec![0.0; self.states + 1], |values: Vec<f64>, _| {
                        let mut better = vec![f64::NEG_INFINITY; values.len()];
                        for edge in &edges {
                            better[edge.from] = better[edge.from]
                                .max(sign * edge.reward + self.gamma * values[edge.to]);
                        }
                        better
                    })
                };
                mixed(&best(1.0), 1.0, &best(-1.0)).iter().all(|spread| *spread < 1e-9)
            }
            Property::FinitelyConservative => {
                self.spreads(reward, 40).iter().all(|&spread| spread == 0.0)
            }
            Property::CurlFree => self.spreads(reward, 2)[1] == 0.0,
            Property::OptimalityPreserving => (0..3).all(|_| self.redrawn(rng).ties(reward)),
            Property::DistinguishingActions => siblings.all(|(a, b)| {
                a.to == b.to
                    || between(a.from, a.to)
                        .any(|x| between(a.from, b.to).any(|y| x.action != y.action))
            }),
            Property::DiamondComplete => siblings.all(|(a, b)| {
                (0..=self.states)
                    .any(|end| between(a.to, end).count() * between(b.to, end).count() > 0)
            }),
        }
    }
}
