//! Policies: the chance of each action in each state.

use serde::{Serialize, Serializer};

use super::roles::{Columns, Role, bare};
use super::sums::Sums;
use super::{Column, Label, Labels, Model, Table};
use crate::error::reject;
use crate::present::Keyed;
use crate::{Result, present};

/// A stationary policy of one model.
///
/// It serialises as an object from state to action or, where it draws lots, to an object from
/// action to probability.
#[derive(Clone, Debug)]
pub struct Policy {
    pub(crate) model: Model,
    /// The chance of each pair. A state's add up to 1, or to 0 if the policy never goes there.
    pub(crate) chance: Vec<f64>,
}

impl Policy {
    /// From the probability of action `a` in state `s`, at `s * actions + a`.
    ///
    /// The entries of a state with no actions are ignored.
    pub fn from_probabilities(model: &Model, probabilities: &[f64]) -> Result<Self> {
        let (states, actions) = (model.states().len(), model.actions().len());
        if probabilities.len() != states * actions {
            reject!(
                "a policy needs {states} × {actions} probabilities, not {}",
                probabilities.len()
            );
        }
        let entries =
            probabilities.iter().enumerate().map(|(at, &p)| (at / actions, at % actions, p));
        Self::from_entries(model, entries, |_| String::new())
    }

    /// From the index of each state's action, or `None` for a state that has no actions.
    pub fn from_actions(model: &Model, actions: &[Option<usize>]) -> Result<Self> {
        model.check_per_state("policy", actions.len())?;
        if let Some(action) =
            actions.iter().flatten().find(|&&action| action >= model.actions().len())
        {
            reject!(
                "the policy has action index {action}, but there are {}",
                present::count(model.actions().len(), "action")
            );
        }
        let entries =
            actions.iter().enumerate().filter_map(|(state, action)| Some((state, (*action)?, 1.0)));
        Self::from_entries(model, entries, |_| String::new())
    }

    /// From a table of `state`, `action` and, if the policy is stochastic, `probability`.
    pub fn from_table(model: &Model, table: Table) -> Result<Self> {
        let mut columns = Columns::new(table)?;
        let (state, action) = (columns.labels(Role::State)?, columns.required(Role::Action)?);
        let probability =
            columns.masses(Role::Probability, |row| format!("state {}", state.cell(row)))?;
        let place = |row| format!("{}: ", columns.places.of(row));
        let find = |labels: &Labels, noun, column: &Column, row| {
            let cell = column.cell(row);
            // pandas writes 2 as 2.0 in a column that has gaps.
            match labels.find(&cell).or_else(|| labels.find(cell.strip_suffix(".0")?)) {
                Some(index) => Ok(index),
                None => reject!("{}{}", place(row), labels.unknown(noun, &cell)),
            }
        };
        let (mut entries, mut rows) = (Vec::new(), Vec::new());
        for row in (0..columns.rows).filter(|&row| !action.cell(row).is_empty()) {
            let (state, action) = (
                find(model.states(), "state", &state, row)?,
                find(model.actions(), "action", &action, row)?,
            );
            entries.push((state, action, probability.as_ref().map_or(1.0, |p| p[row])));
            rows.push(row);
        }
        Self::from_entries(model, entries.into_iter(), |entry| place(rows[entry]))
    }

    fn from_entries(
        model: &Model,
        entries: impl Iterator<Item = (usize, usize, f64)>,
        place: impl Fn(usize) -> String,
    ) -> Result<Self> {
        let graph = &model.shape.graph;
        let mut chance = vec![0.0; graph.action.len()];
        for (entry, (state, action, p)) in entries.enumerate() {
            if p == 0.0 || graph.dynamics.pairs(state).is_empty() {
                continue;
            }
            let fault = match graph.pair(state, action) {
                Some(pair) if p > 0.0 && p.is_finite() => {
                    chance[pair] += p;
                    continue;
                }
                Some(_) => "which is no probability",
                None => "but the state has no such action",
            };
            let (state, action) = (model.states().get(state), model.actions().get(action));
            reject!(
                "{}in state {state} the policy gives action {action} the chance {p}, {fault}",
                place(entry)
            );
        }
        let mut sums = Sums::new(false);
        for state in 0..graph.states() {
            let own = &mut chance[graph.dynamics.pairs(state)];
            match own {
                [] => {}
                [only] if *only == 0.0 => *only = 1.0,
                _ => {
                    let divisor = sums.divisor(own.iter().copied(), || {
                        format!("state {}", model.states().get(state))
                    });
                    own.iter_mut().for_each(|p| *p /= divisor);
                }
            }
        }
        sums.finish(
            "A policy needs one action, or a distribution over actions, in each state that \
             has a choice.",
        )?;
        Ok(Self { model: model.clone(), chance })
    }

    /// The index of each action that the policy may take in a state, with its probability.
    pub fn choices(&self, state: usize) -> impl Iterator<Item = (usize, f64)> + Clone {
        let graph = &self.model.shape.graph;
        let pairs = graph.dynamics.pairs(state).filter(|&pair| self.chance[pair] > 0.0);
        pairs.map(|pair| (graph.action[pair] as usize, self.chance[pair]))
    }

    /// The probability of action `a` in state `s`, at `s * actions + a`.
    pub fn probabilities(&self) -> Vec<f64> {
        let (states, actions) = (self.model.states().len(), self.model.actions().len());
        let mut all = vec![0.0; states * actions];
        for state in 0..states {
            self.choices(state).for_each(|(action, p)| all[state * actions + action] = p);
        }
        all
    }
}

impl Model {
    /// A number for each state, from a table of `state` and `value`. States that it lacks get 0.
    pub fn values_from_table(&self, table: Table) -> Result<Vec<f64>> {
        let mut columns = Columns::new(table)?;
        let states = columns.labels(Role::State)?;
        let Some(at) = columns.rest.iter().position(|(heading, _)| bare(heading) == "value") else {
            reject!("there is no 'value' column; final values need state and value");
        };
        let numbers = match columns.rest.swap_remove(at).1.into_numbers() {
            Ok(numbers) => numbers,
            Err((column, row)) => reject!(
                "{}: value is {}; it must be a number",
                columns.places.of(row),
                column.quote(row)
            ),
        };
        let mut values = vec![None; self.states().len()];
        for (row, number) in numbers.into_iter().enumerate() {
            let (label, place) = (states.cell(row), || columns.places.of(row));
            let Some(state) = self.states().find(&label) else {
                reject!("{}: {}", place(), self.states().unknown("state", &label))
            };
            if values[state].replace(number).is_some_and(|earlier| earlier != number) {
                reject!("{}: state {label} has another value on an earlier row", place());
            }
        }
        Ok(values.into_iter().map(Option::unwrap_or_default).collect())
    }
}

/// What a policy does in one state.
struct Choice<'a>(Vec<(Label<'a>, f64)>);

impl Serialize for Choice<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
        match &self.0[..] {
            [(action, _)] => action.serialize(serializer),
            several => serializer.collect_map(several.iter().copied()),
        }
    }
}

impl Serialize for Policy {
    fn serialize<S: Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
        let choice = |state| {
            let choices =
                self.choices(state).map(|(action, p)| (self.model.actions().get(action), p));
            Some(Choice(choices.collect())).filter(|choice| !choice.0.is_empty())
        };
        Keyed(self.model.states(), choice).serialize(serializer)
    }
}
