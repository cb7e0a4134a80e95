//! A small model with its stochastic policies, whose values come from dense algebra.

use bellmap::{Model, Policy, Polytope, PolytopeOptions, Silent};
use rand::RngExt;

use crate::dense;
use crate::sketch::*;

/// The chance of each state's actions.
pub type Chances = Vec<Vec<f64>>;

pub struct Case {
    pub sketch: Sketch,
    pub reward: Vec<f64>,
    pub model: Model,
}

impl Case {
    pub fn new(sketch: Sketch, reward: Vec<f64>) -> Self {
        Self { model: sketch.model(&reward), sketch, reward }
    }

    /// Each action has some chance.
    pub fn draw(&self, rng: &mut Rng) -> Chances {
        let own = |&count: &usize| {
            let masses: Vec<f64> =
                (0..count).map(|_| rng.random_range(0.05..1.0f64).powi(2)).collect();
            masses.iter().map(|mass| mass / masses.iter().sum::<f64>()).collect()
        };
        self.sketch.choices().iter().map(own).collect()
    }

    /// A policy that agrees with `base` outside the free states.
    pub fn vary(&self, base: &Chances, free: &[usize], rng: &mut Rng) -> Chances {
        let (mut varied, other) = (base.clone(), self.draw(rng));
        free.iter().for_each(|&state| varied[state].clone_from(&other[state]));
        varied
    }

    pub fn values(&self, chances: &Chances) -> Vec<f64> {
        self.sketch.values(&self.reward, |state, action| chances[state][action])
    }

    pub fn flat(&self, chances: &Chances) -> Vec<f64> {
        let padded = |own: &Vec<f64>| {
            (0..self.model.actions().len())
                .map(|a| own.get(a).copied().unwrap_or(0.0))
                .collect::<Vec<_>>()
        };
        chances.iter().flat_map(padded).collect()
    }

    pub fn policy(&self, chances: &Chances) -> Policy {
        Policy::from_probabilities(&self.model, &self.flat(chances)).unwrap()
    }

    pub fn values_of(&self, policy: &Policy) -> Vec<f64> {
        let flat = policy.probabilities();
        self.sketch
            .values(&self.reward, |state, action| flat[state * self.model.actions().len() + action])
    }

    pub fn whole(&self) -> Polytope {
        self.model.polytope(&Default::default(), &Silent).unwrap()
    }

    pub fn part(&self, base: &Chances, free: &[usize]) -> Polytope {
        let labels: Vec<String> = free.iter().map(usize::to_string).collect();
        let free: Vec<&str> = labels.iter().map(String::as_str).collect();
        self.model
            .polytope(
                &PolytopeOptions { free: &free, policy: Some(&self.policy(base)), reward: None },
                &Silent,
            )
            .unwrap()
    }

    /// A column of (I − γP)⁻¹.
    pub fn column(&self, chances: &Chances, state: usize) -> Vec<f64> {
        self.sketch
            .values(&self.sketch.reward(|row| f64::from(row.state == state)), |s, a| chances[s][a])
    }

    /// Whether `vector` is a combination of the free states' columns.
    pub fn spans(&self, chances: &Chances, free: &[usize], vector: &[f64]) -> bool {
        let columns: Vec<_> = free.iter().map(|&state| self.column(chances, state)).collect();
        let system =
            free.iter().map(|&row| columns.iter().map(|column| column[row]).collect()).collect();
        let amounts = dense::solve(system, free.iter().map(|&row| vector[row]).collect());
        let rest = columns
            .iter()
            .zip(amounts)
            .fold(vector.to_vec(), |rest, (column, amount)| mixed(&rest, -amount, column));
        rest.iter().all(|x| x.abs() < 1e-9)
    }
}

pub fn inside(polytope: &Polytope, values: &[f64]) -> bool {
    polytope.contains(values, values.len(), None, &Silent).unwrap()[0]
}
