//! Models: labels, transitions and named rewards, validated once and then immutable.

mod explore;
mod from_arrays;
mod from_table;
mod graph;
mod labels;
mod lift;
mod order;
mod policy;
pub(crate) mod precision;
mod reward;
mod roles;
mod rows;
mod sorted;
mod sums;
mod table;
mod tally;
mod text;
mod to_table;
mod tour;
mod weights;

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use serde::{Serialize, Serializer};

pub use explore::{Explored, Step};
pub use from_arrays::Arrays;
pub use from_table::ModelOptions;
pub use graph::Kind;
pub(crate) use graph::{Graph, Part};
pub use labels::{Label, Labels};
pub use lift::{Lift, Lifted, LiftedState};
pub use policy::Policy;
pub(crate) use reward::Reward;
pub(crate) use roles::{Columns, LARGEST_NUMBER};
pub use roles::{MOST_ROWS, Role, loose};
use rows::Rows;
pub use table::{Column, Places, Table};
pub use tally::Tally;
pub use text::Text;
pub use tour::Tour;
pub use weights::Weights;

use crate::error::reject;
use crate::{Error, Result, present};

/// States, actions and transitions, with a discount and any number of named rewards.
///
/// Cloning is cheap, and so is adding a reward: the structure is shared.
#[derive(Clone, Debug)]
pub struct Model {
    pub(crate) shape: Arc<Shape>,
    rewards: Vec<Arc<Reward>>,
    /// The columns that are not rewards, each with the reason.
    faults: Arc<[(String, String)]>,
    gamma: f64,
    /// Whether the input said that its rewards are costs.
    pub(crate) minimize: bool,
    start: Option<Arc<[f64]>>,
    /// Absent if all are 1.
    pub(crate) state_weights: Option<Arc<[f64]>>,
    notes: Arc<[String]>,
}

/// All of a model that its rewards share.
#[derive(Clone, Debug)]
pub(crate) struct Shape {
    pub states: Labels,
    pub actions: Labels,
    pub graph: Graph,
    /// Absent if the graph says all that they would.
    pub rows: Option<Rows>,
    places: Places,
    /// Whether the rows are only what was seen, so that other transitions may exist.
    pub observed: bool,
    /// Columns that are only carried along.
    others: Vec<(String, Column)>,
}

impl Shape {
    pub fn rows(&self) -> Cow<'_, Rows> {
        self.rows.as_ref().map_or_else(|| Cow::Owned(Rows::of(&self.graph)), Cow::Borrowed)
    }

    /// The rows, unless they are exactly the transitions.
    pub fn merged_rows(&self) -> Option<&Rows> {
        self.rows.as_ref().filter(|rows| !rows.are_the_transitions())
    }

    /// From a number on each row to its average on each transition.
    pub fn merge<'a>(&self, on_rows: &'a [f64]) -> Cow<'a, [f64]> {
        self.merged_rows()
            .map_or(on_rows.into(), |rows| rows.average(&self.graph, |row| on_rows[row]).into())
    }

    /// The next state of each transition as its rows name it, even where the episode ends.
    pub fn next_states(&self) -> Cow<'_, [u32]> {
        let Some(rows) = self.rows.as_ref().filter(|rows| rows.terminal.contains(&true)) else {
            return self.graph.successors().into();
        };
        let mut next = self.graph.successors().to_vec();
        for row in (0..rows.len()).filter(|&row| rows.terminal[row]) {
            rows.transition(row).into_iter().for_each(|t| next[t] = rows.next_state[row]);
        }
        next.into()
    }

    pub fn describe_pair(&self, pair: usize) -> String {
        let state = self.states.get(self.graph.dynamics.state_of(pair));
        format!("state {state}, action {}", self.actions.get(self.graph.action[pair] as usize))
    }

    pub fn describe_row(&self, row: usize) -> String {
        let rows = self.rows();
        let (state, action) = (
            self.states.get(rows.state[row] as usize),
            self.actions.get(rows.action[row] as usize),
        );
        format!("{} (state {state}, action {action})", self.places.of(row))
    }
}

/// The discount that a user gave, if they gave one and it is from 0 to 1.
pub fn discount(gamma: Option<f64>) -> Result<f64> {
    match gamma {
        Some(gamma) if (0.0..=1.0).contains(&gamma) => Ok(gamma),
        Some(gamma) => reject!("the discount gamma must be from 0 to 1, such as 0.99, not {gamma}"),
        None => reject!(
            "the discount is never guessed; give it, as in --gamma 0.99 (in Python, gamma=0.99)"
        ),
    }
}

fn start_distribution(chances: Vec<f64>) -> Result<Arc<[f64]>> {
    if let Some(chance) = chances.iter().find(|chance| !(0.0..=2.0).contains(*chance)) {
        reject!("a start probability must be from 0 to 1, not {chance}");
    }
    let mut sums = sums::Sums::new(false);
    let divisor = sums.divisor(chances.iter().copied(), || "the start".into());
    sums.finish("Give each state the chance that an episode starts there.")?;
    Ok(chances.iter().map(|chance| chance / divisor).collect())
}

impl Model {
    /// The states, in the order of every array.
    pub fn states(&self) -> &Labels {
        &self.shape.states
    }

    /// The actions of all states, in the order of every array.
    pub fn actions(&self) -> &Labels {
        &self.shape.actions
    }

    /// Whether this is a model or a log.
    pub fn kind(&self) -> Kind {
        self.shape.graph.kind
    }

    /// The discount.
    pub fn gamma(&self) -> f64 {
        self.gamma
    }

    /// Whether the input said that its rewards are costs. They are then always minimised.
    pub fn has_costs(&self) -> bool {
        self.minimize
    }

    /// The same model with any costs negated, so that they are rewards.
    pub(crate) fn with_costs_negated(&self) -> Result<Self> {
        let plain = Self { minimize: false, ..self.clone() };
        let negated = |reward: &Reward| {
            reward
                .on_rows(&self.shape)
                .iter()
                .map(|cost| if cost.is_finite() { 0.0 - cost } else { f64::NEG_INFINITY })
                .collect()
        };
        self.rewards
            .iter()
            .filter(|_| self.minimize)
            .try_fold(plain, |model, reward| model.with_reward(&reward.name, negated(reward)))
    }

    /// The number of rows that were given.
    pub fn rows(&self) -> usize {
        self.shape.rows.as_ref().map_or(self.transitions(), Rows::len)
    }

    /// The number of distinct transitions that can happen.
    pub fn transitions(&self) -> usize {
        self.shape.graph.transitions()
    }

    /// The names of the rewards.
    pub fn reward_names(&self) -> impl Iterator<Item = &str> {
        self.rewards.iter().map(|reward| reward.name.as_str())
    }

    /// What was adjusted in reading the input, a sentence each.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }

    /// The chance of starting in each state: as given, or else alike for all that have rows.
    pub fn start(&self) -> Cow<'_, [f64]> {
        if let Some(start) = &self.start {
            return Cow::Borrowed(start);
        }
        let has_rows = (0..self.states().len())
            .map(|state| !self.shape.graph.dynamics.pairs(state).is_empty());
        let share = 1.0 / has_rows.clone().filter(|&has| has).count() as f64;
        has_rows.map(|has| if has { share } else { 0.0 }).collect()
    }

    /// The start in words, such as "from state 0".
    pub(crate) fn describe_start(&self) -> String {
        let Some(start) = &self.start else {
            return "from a start drawn uniformly from the states".into();
        };
        match start.iter().position(|&chance| chance == 1.0) {
            Some(state) => format!("from state {}", self.states().get(state)),
            None => "from the model's start".into(),
        }
    }

    /// The same model, with every episode starting in the state that is labelled `state`.
    pub fn with_start(&self, state: &str) -> Result<Self> {
        let index = self.states().index("state", state)?;
        self.with_start_distribution(
            (0..self.states().len()).map(|s| f64::from(s == index)).collect(),
        )
    }

    /// The same model, with the given chance of starting in each state.
    pub fn with_start_distribution(&self, chances: Vec<f64>) -> Result<Self> {
        self.check_per_state("start distribution", chances.len())?;
        Ok(Self { start: Some(start_distribution(chances)?), ..self.clone() })
    }

    /// The same model with another reward, one number for each row. It replaces one of that name.
    pub fn with_reward(&self, name: &str, values: Vec<f64>) -> Result<Self> {
        if Role::of(name) != Role::Other {
            reject!("'{name}' cannot name a reward, because such a column means something else");
        }
        self.check_per_row(name, values.len())?;
        let reward = Reward::from_column(&self.shape, name, Column::Numbers(values));
        let reward = Arc::new(reward.map_err(|(_, fault)| Error::Input(fault))?);
        let mut model = self.clone();
        match model.rewards.iter_mut().find(|old| old.name == name) {
            Some(old) => *old = reward,
            None => model.rewards.push(reward),
        }
        Ok(model)
    }

    /// The same model, with one more sentence about how it was read.
    pub fn with_note(&self, note: String) -> Self {
        Self { notes: self.notes.iter().cloned().chain([note]).collect(), ..self.clone() }
    }

    /// Refuses a log, for work that needs to know the dynamics.
    pub(crate) fn check_is_model(&self) -> Result<()> {
        if self.kind() == Kind::Log {
            reject!(
                "finding values needs probabilities, and this table is a log of visits. Add a 'probability' \
                 column, or estimate one with --from-counts (in Python, from_counts=True)"
            );
        }
        Ok(())
    }

    /// Refuses discount 1, for work on returns that never end.
    pub(crate) fn check_is_discounted(&self, work: &str) -> Result<()> {
        if self.gamma == 1.0 {
            reject!("{work} needs a discount below 1, so that every return is finite");
        }
        Ok(())
    }

    pub(crate) fn check_per_state(&self, what: &str, len: usize) -> Result<()> {
        if len != self.states().len() {
            reject!(
                "the {what} has {}, but there are {}",
                present::count(len, "number"),
                present::count(self.states().len(), "state")
            );
        }
        Ok(())
    }

    pub(crate) fn check_per_row(&self, name: &str, len: usize) -> Result<()> {
        if len != self.rows() {
            reject!(
                "'{name}' has {}, but the table has {}",
                present::count(len, "number"),
                present::count(self.rows(), "row")
            );
        }
        Ok(())
    }
}

impl fmt::Display for Model {
    /// One line: what this is, and its size.
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let kind = if self.kind() == Kind::Model { "model" } else { "log" };
        let (states, actions) = (
            present::count(self.states().len(), "state"),
            present::count(self.actions().len(), "action"),
        );
        write!(
            out,
            "a {kind} with {states}, {actions} and {}",
            present::count(self.transitions(), "transition")
        )
    }
}

impl Serialize for Model {
    /// What was read, not the rows themselves.
    fn serialize<S: Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
        present::object!(serializer, {
            "kind": self.kind(),
            "states": self.states().len(),
            "actions": self.actions().len(),
            "transitions": self.transitions(),
            "gamma": self.gamma,
            "notes": self.notes(),
        })
    }
}
