//! The learners' names, and their runs with text, JSON and table.

use std::fmt;
use std::str::FromStr;

use serde::{Serialize, Serializer};

use crate::{Column, Error, Policy, Polytope, Result, Table, present};

/// A way to learn.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    /// Backs up all values at once. They need not be those of any policy.
    ValueIteration,
    /// Acts greedily, and evaluates.
    PolicyIteration,
    /// Climbs the gradient of the mean value.
    PolicyGradient,
    /// Climbs that of the mean value plus half the sum of the states' entropies.
    EntropyGradient,
    /// Divides the gradient by each state's Fisher matrix, plus 1e-4 on its diagonal.
    NaturalGradient,
    /// Fits a Gaussian to the best 50 of 500 sampled logits. The first has variance 0.1.
    CrossEntropy,
    /// The same, with 0.05 added to the variance at each step.
    NoisyCrossEntropy,
}

impl Method {
    /// All of them.
    pub const ALL: [Self; 7] = [
        Self::ValueIteration,
        Self::PolicyIteration,
        Self::PolicyGradient,
        Self::EntropyGradient,
        Self::NaturalGradient,
        Self::CrossEntropy,
        Self::NoisyCrossEntropy,
    ];

    pub(super) fn samples(self) -> bool {
        matches!(self, Self::CrossEntropy | Self::NoisyCrossEntropy)
    }

    /// Its name on the command line and in Python.
    pub fn name(self) -> &'static str {
        match self {
            Self::ValueIteration => "value-iteration",
            Self::PolicyIteration => "policy-iteration",
            Self::PolicyGradient => "policy-gradient",
            Self::EntropyGradient => "entropy-gradient",
            Self::NaturalGradient => "natural-gradient",
            Self::CrossEntropy => "cross-entropy",
            Self::NoisyCrossEntropy => "noisy-cross-entropy",
        }
    }

    /// Its name in a sentence or a legend.
    pub fn title(self) -> &'static str {
        match self {
            Self::ValueIteration => "Value iteration",
            Self::PolicyIteration => "Policy iteration",
            Self::PolicyGradient => "Policy gradient",
            Self::EntropyGradient => "Policy gradient with entropy",
            Self::NaturalGradient => "Natural policy gradient",
            Self::CrossEntropy => "Cross-entropy method",
            Self::NoisyCrossEntropy => "Cross-entropy method with noise",
        }
    }
}

impl FromStr for Method {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        present::choose(&Self::ALL, Self::name, text)
    }
}

/// Where one step takes each of some policies' values.
#[derive(Clone, Debug)]
pub struct Field {
    /// Every state's value under each policy.
    pub from: Vec<Vec<f64>>,
    /// The same after the step.
    pub to: Vec<Vec<f64>>,
}

/// A learner's path.
#[derive(Clone, Debug)]
pub struct Run {
    /// Where it ran.
    pub polytope: Polytope,
    /// How.
    pub method: Method,
    /// Every state's value at the start, and after each step.
    pub path: Vec<Vec<f64>>,
    pub(super) chances: Vec<Vec<f64>>,
}

impl Run {
    /// The values after the last step.
    pub fn last(&self) -> &[f64] {
        &self.path[self.path.len() - 1]
    }

    /// The policy that goes with each entry of the path.
    ///
    /// Value iteration's is the one that made the backup, and a cross-entropy method's is its mean.
    pub fn policies(&self) -> impl Iterator<Item = Policy> {
        self.chances.iter().map(|chance| self.polytope.policy(chance))
    }

    /// `step`, `state` and `value`.
    pub fn to_table(&self) -> Table {
        let (states, mut table) = (self.polytope.model.states(), Table::default());
        let cells = 0..self.path.len() * states.len();
        table.push(
            "step",
            Column::Integers(cells.clone().map(|cell| (cell / states.len()) as i64).collect()),
        );
        table.push("state", states.column(cells.map(|cell| Some(cell % states.len()))));
        table.push("value", Column::Numbers(self.path.concat()));
        table
    }
}

impl fmt::Display for Run {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let (states, steps) = (self.polytope.model.states(), self.path.len() - 1);
        let mean =
            |values: &[f64]| present::digits(values.iter().sum::<f64>() / values.len() as f64, 6);
        let (title, count) = (self.method.title(), present::count(steps, "step"));
        writeln!(
            out,
            "{title} takes the mean value from {} to {} in {count}.",
            mean(&self.path[0]),
            mean(self.last())
        )?;
        let shown = &self.polytope.free()[..self.polytope.free().len().min(5)];
        let axes: Vec<String> =
            shown.iter().map(|&state| format!("V({})", states.get(state))).collect();
        let headings: Vec<&str> =
            ["step", "mean"].into_iter().chain(axes.iter().map(String::as_str)).collect();
        let round = (0..9).flat_map(|power| [1, 2, 5].map(|digit| digit * 10usize.pow(power)));
        let listed: Vec<usize> =
            [0].into_iter().chain(round).take_while(|&step| step < steps).chain([steps]).collect();
        present::grid(out, &headings, listed.len(), usize::MAX, |at| {
            let values = &self.path[listed[at]];
            let own = shown.iter().map(|&state| present::digits(values[state], 6));
            [listed[at].to_string(), mean(values)].into_iter().chain(own).collect()
        })
    }
}

impl Serialize for Run {
    fn serialize<S: Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
        let model = &self.polytope.model;
        present::object!(serializer, {
            "method": self.method.name(),
            "states": model.states().iter().collect::<Vec<_>>(),
            "path": self.path,
            "final": self.last(),
            "policies": self.policies().collect::<Vec<_>>(),
            "input": model,
        })
    }
}
