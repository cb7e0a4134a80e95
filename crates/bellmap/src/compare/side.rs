//! One of the two rewards, on the part of the model that is compared.

use std::borrow::Cow;

use super::precision::Precision;
use crate::Result;
use crate::calculus::{Projection, Projector};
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
        let form = projector.project(on_transitions.to_vec(), 0.0, watch)?;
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
