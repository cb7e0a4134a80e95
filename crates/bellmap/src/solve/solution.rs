//! `solve`: the optimal values and a policy that earns them.

use std::fmt;

use serde::{Serialize, Serializer};

use super::{Goal, Mdp};
use crate::linalg::NONE;
use crate::observer::watched;
use crate::present::{self, Keyed, Number};
use crate::{Column, Model, Observer, Outcome, Result, Table};

/// What to solve for.
#[derive(Clone, Copy, Debug, Default)]
pub struct SolveOptions<'a> {
    /// The reward's name. The default is `reward`, or the only one there is.
    pub reward: Option<&'a str>,
    /// The largest error allowed, absolute. The default is 1e-8 of the largest value.
    pub tol: Option<f64>,
}

/// Optimal values and an optimal policy.
#[derive(Clone, Debug)]
pub struct Solution {
    model: Model,
    values: Vec<f64>,
    pairs: Vec<u32>,
    error_bound: f64,
}

impl Model {
    /// Finds the greatest expected discounted reward from each state, and a policy that earns it.
    pub fn solve(
        &self,
        options: &SolveOptions,
        observer: &dyn Observer,
    ) -> Result<Outcome<Solution>> {
        self.check_is_model("solving")?;
        let goal = Goal::of(options.tol)?;
        let payoff = self.reward(options.reward)?.payoff(&self.shape, false)?;
        let mdp =
            Mdp { dynamics: &self.shape.graph.dynamics, payoff: &payoff, gamma: self.gamma() };
        let mut optimum =
            watched(self.transitions(), observer, |watch| mdp.optimum(goal, None, watch))?;
        optimum.values.pop();
        let wanted = goal.for_values(&optimum.values, &payoff);
        let solution = Solution {
            model: self.clone(),
            values: optimum.values,
            pairs: optimum.policy,
            error_bound: optimum.error,
        };
        Ok(Outcome::new(solution, optimum.error, wanted))
    }
}

impl Solution {
    /// The value of each state, within [`error_bound`](Self::error_bound) of the optimal one.
    pub fn values(&self) -> &[f64] {
        &self.values
    }

    /// The index of the action to take in a state, or `None` if it has no actions.
    ///
    /// From any state, these actions earn within [`error_bound`](Self::error_bound) of the optimum.
    pub fn action(&self, state: usize) -> Option<usize> {
        let pair = self.pairs[state];
        (pair != NONE).then(|| self.model.shape.graph.action[pair as usize] as usize)
    }

    /// Bounds the error of every value and the policy's loss from every state, rounding included.
    pub fn error_bound(&self) -> f64 {
        self.error_bound
    }

    /// A policy file: `state`, `action` and `value`.
    pub fn to_table(&self) -> Table {
        let states = 0..self.values.len();
        let mut table = Table::default();
        table.push("state", self.model.states().column(states.clone().map(Some)));
        table.push("action", self.model.actions().column(states.map(|state| self.action(state))));
        table.push("value", Column::Numbers(self.values.clone()));
        table
    }
}

impl fmt::Display for Solution {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let (states, actions) = (self.model.states(), self.model.actions());
        writeln!(
            out,
            "Optimal values and policy, each within {:.1e} of the optimum.",
            1.05 * self.error_bound
        )?;
        present::grid(
            out,
            &["state", "action", "value"],
            states.len(),
            present::SHOWN_ROWS,
            |state| {
                let action =
                    self.action(state).map_or("-".into(), |action| actions.get(action).to_string());
                vec![
                    states.get(state).to_string(),
                    action,
                    present::within(self.values[state], self.error_bound),
                ]
            },
        )
    }
}

impl Serialize for Solution {
    fn serialize<S: Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
        let (states, actions) = (self.model.states(), self.model.actions());
        present::object!(serializer, {
            "values": present::numbers(states, &self.values),
            "policy": Keyed(states, |state| Some(actions.get(self.action(state)?))),
            "error_bound": Number(self.error_bound),
            "input": self.model,
        })
    }
}
