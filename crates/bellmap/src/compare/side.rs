//! One of the two rewards, on the part of the model that is compared.

use std::borrow::Cow;

use super::stage::Goals;
use crate::Result;
use crate::calculus::{Projection, Projector};
use crate::linalg::vector;
use crate::model::precision::Precision;
use crate::model::{Graph, Part, Reward, Shape};
use crate::observer::Watch;

pub struct Side<'a> {
    pub name: &'a str,
    /// What there is to maximise on each transition.
    pub reward: Cow<'a, [f64]>,
    /// The mean absolute reward of each transition's rows.
    pub magnitude: Vec<f64>,
    /// The largest magnitude on the transitions that touch each state, with the end's entry.
    pub surroundings: Vec<f64>,
    pub precision: Precision,
    pub form: Projection,
}

impl<'a> Side<'a> {
    pub fn new(
        reward: &'a Reward,
        minimize: bool,
        shape: &Shape,
        part: &Part,
        projector: &mut Projector,
        watch: Watch,
    ) -> Result<Self> {
        let mut on_transitions = part.narrow(reward.on_transitions(shape));
        if minimize {
            on_transitions.to_mut().iter_mut().for_each(|cost| *cost = -*cost);
        }
        let magnitude = part.narrow(reward.magnitudes(shape).into()).into_owned();
        let end = part.graph.states();
        let mut surroundings = vec![0.0f64; end + 1];
        for (t, state, next) in part.graph.edges() {
            surroundings[state] = surroundings[state].max(magnitude[t]);
            surroundings[next] = surroundings[next].max(magnitude[t]);
        }
        surroundings[end] = 0.0;
        let form = projector.project(on_transitions[..].into(), 0.0, watch)?;
        let precision = Precision::of(reward.as_given());
        Ok(Self {
            name: &reward.name,
            reward: on_transitions,
            magnitude,
            surroundings,
            precision,
            form,
        })
    }

    /// The name and the precision, for messages.
    pub fn describe(&self) -> String {
        format!("'{}' ({})", self.name, self.precision.describe())
    }

    /// How far each transition's reward may be off, judged from the rewards alone.
    pub fn slack(&self, graph: &Graph) -> Vec<f64> {
        let precision = self.precision.trusting();
        let size =
            |state: usize, next: usize| self.surroundings[state].max(self.surroundings[next]);
        graph
            .edges()
            .map(|(t, state, next)| precision.slack(self.magnitude[t], size(state, next)))
            .collect()
    }
}

/// What is kept of a [`Side`] once only its expectations matter.
pub struct Contender {
    pub name: String,
    /// The name and the precision, for messages.
    pub described: String,
    pub goals: Goals,
    /// How far each pair's expected reward may be off.
    pub slack: Vec<f64>,
    pub norm: f64,
    /// Whether the reward is only shaping, so that its ties are real.
    pub is_flat: bool,
    pub potential: Vec<f64>,
}

impl Contender {
    /// `probability_rounding` is the relative error of the probabilities.
    pub fn new(side: Side, graph: &Graph, probability_rounding: f64) -> Self {
        let dynamics = &graph.dynamics;
        let goals = Goals {
            payoff: dynamics.expect(&side.reward),
            magnitude: dynamics.expect(&side.magnitude).expected,
        };
        let mut slack = dynamics.expect(&side.slack(graph)).expected;
        vector::update(&mut slack, &goals.magnitude, |slack, magnitude| {
            slack + probability_rounding * magnitude
        });
        let (norm, is_flat) = (side.form.norm, side.form.norm <= 1e3 * side.form.rounding());
        Self {
            name: side.name.into(),
            described: side.describe(),
            goals,
            slack,
            norm,
            is_flat,
            potential: side.form.core_potential,
        }
    }
}
