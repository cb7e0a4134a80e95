//! The weights of transitions and states in norms, distances and the divergence.

use std::sync::Arc;

use super::roles::LARGEST_NUMBER;
use super::{Kind, Model, Policy, Shape};
use crate::error::reject;
use crate::observer::watched;
use crate::solve::occupancy::visits;
use crate::{Observer, Result};

/// How much each transition counts. One of weight 0 is as good as left out of the graph.
#[derive(Clone, Copy, Debug)]
pub enum Weights<'a> {
    /// 1 for each distinct transition.
    Uniform,
    /// Its probability, given its state and action. In a log, its frequency among their visits.
    Probability,
    /// The sum over its rows of a column of numbers.
    Column(&'a str),
    /// The sum over its rows of these numbers, one for each row.
    Rows(&'a [f64]),
    /// Its share of the discounted time that a policy spends from the start. The shares add up to 1.
    Occupancy(&'a Policy),
}

impl<'a> Weights<'a> {
    /// `uniform`, `probability`, or else the column of that name.
    pub fn named(name: &'a str) -> Self {
        match name {
            "uniform" => Self::Uniform,
            "probability" => Self::Probability,
            column => Self::Column(column),
        }
    }
}

impl Model {
    /// The same model with other weights on its transitions. Dynamics and rewards stay as they are.
    ///
    /// A table with probabilities gets them as its `weight` column. Any other keeps its own, which
    /// counts visits. A [`Policy`] has to be made anew for the result.
    pub fn with_weights(&self, weights: Weights, observer: &dyn Observer) -> Result<Self> {
        let graph = &self.shape.graph;
        let probability = graph.dynamics.matrix.all_values();
        let weight = match weights {
            Weights::Uniform => vec![1.0; graph.transitions()],
            Weights::Probability => probability.to_vec(),
            Weights::Column("weight") if self.headings().contains(&"weight") => {
                return Ok(self.clone());
            }
            Weights::Column(name) => {
                let Ok(column) = self.reward(Some(name)) else {
                    reject!(
                        "the weights must be uniform, probability or a column of numbers, and \
                         '{name}' is none of these"
                    )
                };
                self.summed(name, &column.on_rows(&self.shape))?
            }
            Weights::Rows(on_rows) => self.summed("weight", on_rows)?,
            Weights::Occupancy(policy) => self.occupancy_weights(policy, observer)?,
        };
        if weight.iter().all(|&weight| weight == 0.0) {
            reject!("every transition has weight 0");
        }
        let mut rows = self.shape.rows().into_owned();
        if self.kind() == Kind::Model && rows.probability.is_some() {
            let masses = self.summed("probability", rows.probability.as_deref().unwrap_or(&[]))?;
            let share = |row, t: usize| weight[t] * (rows.mass(Kind::Model, row) / masses[t]);
            let on_row = |row| rows.transition(row).map_or(0.0, |t| share(row, t));
            rows.weight = Some((0..rows.len()).map(on_row).collect());
        }
        let mut shape = Shape::clone(&self.shape);
        (shape.rows, shape.graph.weight) = (Some(rows), Some(weight));
        Ok(Self { shape: Arc::new(shape), ..self.clone() })
    }

    /// The same model with a positive weight ν for each state, in place of 1 (Definition 10).
    ///
    /// They divide the divergence and the Laplacian. The canonical form does not depend on them.
    pub fn with_state_weights(&self, weights: Vec<f64>) -> Result<Self> {
        self.check_per_state("list of state weights", weights.len())?;
        if let Some(state) =
            weights.iter().position(|&weight| !(weight > 0.0 && weight.is_finite()))
        {
            reject!(
                "state {} has the weight {}; it must be positive and finite",
                self.states().get(state),
                weights[state]
            );
        }
        Ok(Self { state_weights: Some(weights.into()), ..self.clone() })
    }

    fn summed(&self, name: &str, on_rows: &[f64]) -> Result<Vec<f64>> {
        self.check_per_row(name, on_rows.len())?;
        let (mut sums, rows) = (vec![0.0; self.transitions()], self.shape.merged_rows());
        for (row, &weight) in on_rows.iter().enumerate() {
            if !(0.0..=LARGEST_NUMBER).contains(&weight) {
                reject!(
                    "{}: {name} is {weight}; a weight must be a finite number that is not negative",
                    self.shape.describe_row(row)
                );
            }
            if let Some(t) = rows.map_or(Some(row), |rows| rows.transition(row)) {
                sums[t] += weight;
            }
        }
        Ok(sums)
    }

    fn occupancy_weights(&self, policy: &Policy, observer: &dyn Observer) -> Result<Vec<f64>> {
        self.check_is_model()?;
        self.check_policy(policy)?;
        let dynamics = &self.shape.graph.dynamics;
        let counts = watched(self.transitions(), observer, |watch| {
            Ok(visits(&dynamics.mixed(&policy.chance), self.gamma(), &self.start(), watch)?.counts)
        })?;
        // The solver's rounding must not give weight to what the policy never reaches.
        let reached = dynamics.reachable(&self.start(), |pair| policy.chance[pair] > 0.0);
        let mut weights = Vec::with_capacity(self.transitions());
        for (state, pair) in dynamics.all_pairs() {
            let taken = if reached[state] { counts[state] * policy.chance[pair] } else { 0.0 };
            weights.extend(dynamics.matrix.row(pair).map(|(_, probability)| taken * probability));
        }
        let total = weights.iter().sum::<f64>().max(f64::MIN_POSITIVE);
        Ok(weights.iter().map(|weight| weight / total).collect())
    }

    pub(crate) fn check_policy(&self, policy: &Policy) -> Result<()> {
        if !Arc::ptr_eq(&self.shape, &policy.model.shape) {
            reject!("the policy was made for another model");
        }
        Ok(())
    }
}
