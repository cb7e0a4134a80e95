//! The value of every action of every state.

use std::fmt;

use serde::{Serialize, Serializer};

use super::solution::Task;
use crate::present::{self, Keyed, Number};
use crate::{Column, Label, Table};

/// What each action is worth when the optimal policy follows it.
#[derive(Clone, Debug)]
pub struct ActionValues {
    pub(super) task: Task,
    pub(super) q: Vec<f64>,
    pub(super) gap: Vec<f64>,
}

/// One action of one state.
#[derive(Clone, Copy, Debug)]
pub struct ActionValue {
    /// The state's index.
    pub state: usize,
    /// The action's index.
    pub action: usize,
    /// Q*(s, a).
    pub value: f64,
    /// Q*(s, a) − V*(s). It is exactly 0 for an optimal action: one that ties with the best to
    /// within the rounding of this state's value.
    pub advantage: f64,
}

struct ByAction<'a>(Vec<(Label<'a>, Number)>);

impl Serialize for ByAction<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().copied())
    }
}

impl ActionValues {
    /// The actions of one state.
    pub fn of(&self, state: usize) -> impl Iterator<Item = ActionValue> + Clone {
        let (task, graph) = (&self.task, &self.task.model.shape.graph);
        graph.dynamics.pairs(state).map(move |pair| {
            let (value, advantage) = (task.signed(self.q[pair]), task.signed(0.0 - self.gap[pair]));
            ActionValue { state, action: graph.action[pair] as usize, value, advantage }
        })
    }

    /// The actions of every state.
    pub fn iter(&self) -> impl Iterator<Item = ActionValue> + Clone {
        (0..self.task.model.states().len()).flat_map(|state| self.of(state))
    }

    /// `state`, `action`, `value`, `advantage` and `optimal`.
    pub fn to_table(&self) -> Table {
        let (model, mut table) = (&self.task.model, Table::default());
        table.push("state", model.states().column(self.iter().map(|each| Some(each.state))));
        table.push("action", model.actions().column(self.iter().map(|each| Some(each.action))));
        table.push("value", Column::Numbers(self.iter().map(|each| each.value).collect()));
        table.push("advantage", Column::Numbers(self.iter().map(|each| each.advantage).collect()));
        table.push(
            "optimal",
            Column::Flags(self.iter().map(|each| each.advantage == 0.0).collect()),
        );
        table
    }

    fn keyed(&self, field: fn(ActionValue) -> f64) -> impl Serialize {
        let model = &self.task.model;
        let by_action = move |state| {
            ByAction(
                self.of(state)
                    .map(|each| (model.actions().get(each.action), Number(field(each))))
                    .collect(),
            )
        };
        Keyed(model.states(), move |state| Some(by_action(state)).filter(|all| !all.0.is_empty()))
    }
}

impl fmt::Display for ActionValues {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let (model, shown) =
            (&self.task.model, self.iter().take(present::SHOWN_ROWS).collect::<Vec<_>>());
        writeln!(out, "Action values. The optimal actions are those with an advantage of 0.")?;
        present::grid(
            out,
            &["state", "action", "value", "advantage"],
            self.q.len(),
            present::SHOWN_ROWS,
            |row| {
                let ActionValue { state, action, value, advantage } = shown[row];
                vec![
                    model.states().get(state).to_string(),
                    model.actions().get(action).to_string(),
                    present::digits(value, 6),
                    present::digits(advantage, 6),
                ]
            },
        )
    }
}

impl Serialize for ActionValues {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let model = &self.task.model;
        let optimal = |state| {
            let actions = self
                .of(state)
                .filter(|each| each.advantage == 0.0)
                .map(|each| model.actions().get(each.action));
            Some(actions.collect::<Vec<_>>()).filter(|actions| !actions.is_empty())
        };
        present::object!(serializer, {
            "action_values": self.keyed(|each| each.value),
            "advantages": self.keyed(|each| each.advantage),
            "optimal_actions": Keyed(model.states(), optimal),
        })
    }
}
