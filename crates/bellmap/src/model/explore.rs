//! From a rule to a model.

use std::fmt::Display;
use std::hash::Hash;

use super::{Column, Labels, Model, ModelOptions, Table};
use crate::{Error, present};

type Met<T> = indexmap::IndexSet<T, rustc_hash::FxBuildHasher>;

/// One thing that can happen in a state.
#[derive(Clone, Debug)]
pub struct Step<S, A> {
    /// The action that is taken.
    pub action: A,
    /// Where it leads.
    pub next_state: S,
    /// The chance of that, given the action.
    pub probability: f64,
    /// What the step earns.
    pub reward: f64,
    /// Whether the episode ends with it.
    pub terminal: bool,
}

/// A model, with the states and actions behind its labels in the order of every array.
#[derive(Clone, Debug)]
pub struct Explored<S, A> {
    /// The model. Its reward is named `reward`.
    pub model: Model,
    /// The states.
    pub states: Vec<S>,
    /// The actions.
    pub actions: Vec<A>,
}

/// A label for each item, all distinct.
fn names<T: Display>(items: &Met<T>, noun: &str) -> Result<Met<String>, Error> {
    let mut names = Met::default();
    match items.iter().find(|item| !names.insert(item.to_string())) {
        Some(item) => {
            Err(Error::Input(format!("two different {noun}s are both written as '{item}'")))
        }
        None => Ok(names),
    }
}

fn in_order<T>(items: Met<T>, names: &Met<String>, labels: &Labels) -> Vec<T> {
    let mut placed: Vec<_> = items
        .into_iter()
        .zip(names)
        .filter_map(|(item, name)| Some((labels.find(name)?, item)))
        .collect();
    placed.sort_by_key(|&(index, _)| index);
    placed.into_iter().map(|(_, item)| item).collect()
}

impl Model {
    /// Builds the model of all that can be reached from `start`, where `steps` lists what can
    /// happen in a state.
    ///
    /// `steps` is called once for each state that an episode can be in, and a state for which it
    /// lists nothing is absorbing. Meeting more than `max_states` is an error, never a cut model.
    pub fn explore<S, A, E>(
        start: S,
        gamma: f64,
        max_states: usize,
        mut steps: impl FnMut(&S) -> Result<Vec<Step<S, A>>, E>,
    ) -> Result<Explored<S, A>, E>
    where
        S: Hash + Eq + Display,
        A: Hash + Eq + Display,
        E: From<Error>,
    {
        super::discount(Some(gamma))?;
        let (mut states, mut actions) = (Met::from_iter([start]), Met::default());
        let (mut queue, mut queued, mut rows) =
            (std::collections::VecDeque::from([0]), vec![true], Vec::new());
        while let Some(state) = queue.pop_front() {
            for step in steps(&states[state])?.into_iter().filter(|step| step.probability != 0.0) {
                let (action, next_state) =
                    (actions.insert_full(step.action).0, states.insert_full(step.next_state).0);
                if states.len() > max_states {
                    let (most, last) = (present::count(max_states, "state"), &states[next_state]);
                    return Err(Error::Input(format!(
                        "the rule reaches more than {most}, such as {last}; raise max_states, \
                         or bound the states"
                    ))
                    .into());
                }
                queued.resize(states.len(), false);
                if !step.terminal && !std::mem::replace(&mut queued[next_state], true) {
                    queue.push_back(next_state);
                }
                rows.push((
                    [state, action, next_state],
                    step.probability,
                    step.reward,
                    step.terminal,
                ));
            }
        }

        let (state_names, action_names) = (names(&states, "state")?, names(&actions, "action")?);
        let mut table = Table::default();
        for (at, heading) in ["state", "action", "next_state"].into_iter().enumerate() {
            let names = if heading == "action" { &action_names } else { &state_names };
            table.push(heading, Column::text(rows.iter().map(|row| &names[row.0[at]])));
        }
        table.push("probability", Column::Numbers(rows.iter().map(|row| row.1).collect()));
        table.push("reward", Column::Numbers(rows.iter().map(|row| row.2).collect()));
        table.push("terminal", Column::Flags(rows.into_iter().map(|row| row.3).collect()));
        let model = Self::from_table(table, gamma, &ModelOptions::default())?
            .with_start(&state_names[0])?;
        let (states, actions) = (
            in_order(states, &state_names, model.states()),
            in_order(actions, &action_names, model.actions()),
        );
        Ok(Explored { model, states, actions })
    }
}
