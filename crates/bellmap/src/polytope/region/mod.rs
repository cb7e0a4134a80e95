//! The polytope of two or three states, exactly.
//!
//! Write V = V* + (t, t + z₁, t + z₂). Raising all values alike lowers every advantage, so each
//! action's advantage is 0 on one plane t(z). A state allows the t between its lowest and its
//! highest plane, and the polytope is where all states' ranges overlap.

mod answer;
mod flat;
mod solid;

pub use answer::{Piece, Region, Side};

use super::Polytope;
use crate::error::reject;
use crate::linalg::vector;
use crate::observer::watched;
use crate::{Observer, Result, present};

/// A place z. With two states its second entry plays no part.
type Place = [f64; 2];

/// Where some actions of a state have no advantage.
#[derive(Clone, Debug)]
struct Plane {
    height: f64,
    slope: Place,
    actions: Vec<usize>,
}

impl Plane {
    fn at(&self, z: Place) -> f64 {
        self.height + self.slope[0] * z[0] + self.slope[1] * z[1]
    }
}

struct Arrangement<'a> {
    polytope: &'a Polytope,
    /// For each free state, in order of their first slope.
    planes: Vec<Vec<Plane>>,
    best: Vec<f64>,
    worst: Vec<f64>,
    /// The thickness that rounding alone can give.
    resolution: f64,
}

impl Arrangement<'_> {
    fn point(&self, z: Place, t: f64) -> Vec<f64> {
        let values = self.best.iter().zip([0.0, z[0], z[1]]).map(|(best, z)| best + (z + t));
        // The origin is a common vertex, and has no size of its own to measure rounding by.
        values
            .map(|value| {
                if value.abs() <= self.resolution * (1.0 - self.polytope.model.gamma()).max(1e-3) {
                    0.0
                } else {
                    value
                }
            })
            .collect()
    }

    fn side(&self, state: usize, plane: usize, is_upper: bool) -> Side {
        Side {
            state: self.polytope.free[state],
            actions: self.planes[state][plane].actions.clone(),
            is_upper,
        }
    }

    /// The polytope, where it is no more than the segment from its worst point to its best.
    fn collapsed(&self) -> Piece {
        let moves =
            self.best.iter().zip(&self.worst).any(|(best, worst)| best - worst > self.resolution);
        let vertices =
            moves.then(|| self.worst.clone()).into_iter().chain([self.best.clone()]).collect();
        // With two states, the one whose actions are all alike draws the line.
        let along = |state: &usize| {
            let z = [self.worst[1] - self.best[1] - (self.worst[0] - self.best[0]), 0.0];
            let heights = self.planes[*state]
                .iter()
                .flat_map(|plane| [plane.at(z) - (self.worst[0] - self.best[0]), plane.height]);
            heights.map(f64::abs).all(|miss| miss <= 4.0 * self.resolution)
        };
        let edge = (0..2).filter(|_| moves && self.best.len() == 2).find(along);
        Piece {
            vertices,
            sides: edge.map(|state| self.side(state, 0, true)).into_iter().collect(),
            area: 0.0,
        }
    }
}

impl Polytope {
    fn planes(&self, state: usize, best: &[f64], resolution: f64) -> Vec<Plane> {
        let (mdp, n) = (self.mdp(), self.free.len());
        let plane = |pair: Option<usize>| {
            // The chance of each next state, and last of ending.
            let mut chances = [0.0; 4];
            match pair {
                Some(pair) => mdp
                    .dynamics
                    .matrix
                    .row(pair)
                    .for_each(|(next, p)| chances[if next == n { 3 } else { next }] += p),
                None => chances[3] = 1.0,
            }
            let ahead =
                vector::compensated_sum(best.iter().zip(chances).map(|(value, p)| p * value));
            let advantage = pair.map_or(0.0, |pair| mdp.payoff.expected[pair]) + mdp.gamma * ahead
                - best[state];
            let leak = 1.0 - mdp.gamma + mdp.gamma * chances[3];
            let slope =
                [1, 2].map(|next| (mdp.gamma * chances[next] - f64::from(next == state)) / leak);
            Plane {
                height: advantage / leak,
                slope,
                actions: pair.map(|pair| self.action(pair)).into_iter().collect(),
            }
        };
        let pairs = mdp.dynamics.pairs(state);
        let mut planes: Vec<Plane> =
            pairs.clone().map(Some).chain(pairs.is_empty().then_some(None)).map(plane).collect();
        let key = |plane: &Plane| [plane.slope[0], plane.slope[1], plane.height];
        planes.sort_by(|a, b| key(a).partial_cmp(&key(b)).unwrap_or(std::cmp::Ordering::Equal));
        planes.dedup_by(|later, kept| {
            let steep = 16.0 * f64::EPSILON / (1.0 - mdp.gamma);
            let same = (later.height - kept.height).abs() <= 0.25 * resolution
                && (0..2).all(|k| (later.slope[k] - kept.slope[k]).abs() <= steep);
            if same {
                kept.actions.append(&mut later.actions);
                kept.actions.sort_unstable();
            }
            same
        });
        planes
    }

    /// Refuses a polytope that has too many dimensions to draw, or too few.
    fn check_is_drawable(&self) -> Result<()> {
        let (states, count) = (self.model.states(), present::count(self.free.len(), "state"));
        match self.free.len() {
            2 | 3 => Ok(()),
            1 => reject!("the values of {count} are an interval; a region needs two or three"),
            _ => {
                let choosing = self
                    .free
                    .iter()
                    .enumerate()
                    .filter(|&(at, _)| self.mdp().dynamics.pairs(at).len() > 1);
                let mut examples =
                    choosing.map(|(_, &state)| states.get(state)).chain(states.iter());
                let [a, b] = [(); 2]
                    .map(|()| examples.next().map(|label| label.to_string()).unwrap_or_default());
                reject!(
                    "the values of {count} cannot be drawn. Choose two or three with --free, as in --free {a},{b} \
                     (in Python, free=[...]); a policy then holds the others"
                )
            }
        }
    }

    /// The exact region of two or three free states. It takes time A log A for two states with A
    /// actions each, and about A² for three.
    pub fn region(&self, observer: &dyn Observer) -> Result<Region> {
        self.check_is_drawable()?;
        let (mdp, n) = (self.mdp(), self.free.len());
        let work = if n == 2 {
            mdp.dynamics.pair_count()
        } else {
            mdp.dynamics.pair_count().saturating_pow(2)
        };
        watched(work, observer, |watch| {
            let (mut best, mut worst) = (self.extreme(1.0, watch)?, self.extreme(-1.0, watch)?);
            best.truncate(n);
            worst.truncate(n);
            let size = vector::largest(&best).max(vector::largest(&worst));
            let resolution = (16.0 * f64::EPSILON * size + self.error(size)) / (1.0 - mdp.gamma);
            let planes = (0..n).map(|state| self.planes(state, &best, resolution)).collect();
            let arrangement = Arrangement { polytope: self, planes, best, worst, resolution };
            let (mut pieces, measure) = if n == 2 {
                flat::pieces(&arrangement)
            } else {
                solid::faces(&arrangement, watch)?
            };
            if pieces.is_empty() {
                pieces.push(arrangement.collapsed());
            }
            Ok(Region {
                polytope: self.clone(),
                best: self.complete(&arrangement.best),
                pieces,
                measure,
                resolution,
            })
        })
    }
}
