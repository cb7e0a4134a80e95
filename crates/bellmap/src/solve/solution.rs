//! `solve`: the optimal values and a policy that earns them.

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use serde::{Serialize, Serializer};

use super::ties::Ranking;
use super::total::Endless;
use super::{ActionValues, Goal, Mdp, Payoff};
use crate::model::Reward;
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
    /// Takes the reward for a cost. Values are then costs too, and `inf` forbids an action.
    pub minimize: bool,
    /// Values near the optimal ones, such as those of a similar reward. They only save time, and
    /// only in [`Model::solve`].
    pub warm_start: Option<&'a [f64]>,
}

/// One reward of one model, and the sense in which it is wanted.
#[derive(Clone, Debug)]
pub(super) struct Task {
    pub model: Model,
    pub reward: Arc<Reward>,
    pub minimize: bool,
}

impl Task {
    pub fn new(model: &Model, reward: Option<&str>, minimize: bool) -> Result<Self> {
        model.check_is_model()?;
        Ok(Self {
            model: model.clone(),
            reward: model.reward(reward)?.clone(),
            minimize: minimize || model.minimize,
        })
    }

    pub fn payoff(&self) -> Result<Cow<'_, Payoff>> {
        self.reward.payoff(&self.model.shape, self.minimize)
    }

    pub fn mdp<'a>(&'a self, payoff: &'a Payoff) -> Mdp<'a> {
        Mdp { dynamics: &self.model.shape.graph.dynamics, payoff, gamma: self.model.gamma() }
    }

    /// Between a user's number and the one that is maximised, either way.
    pub fn signed(&self, x: f64) -> f64 {
        if self.minimize { 0.0 - x } else { x }
    }

    /// From the solver's values to the user's.
    pub fn outward(&self, mut values: Vec<f64>) -> Vec<f64> {
        values.truncate(self.model.states().len());
        values.iter_mut().for_each(|value| *value = self.signed(*value));
        values
    }

    /// From the user's values to the solver's.
    pub fn inward(&self, values: &[f64]) -> Vec<f64> {
        values.iter().map(|&value| self.signed(value)).chain([0.0]).collect()
    }

    pub fn action(&self, pair: u32) -> Option<usize> {
        self.model.shape.graph.action.get(pair as usize).map(|&action| action as usize)
    }

    pub fn keyed<'a>(&'a self, policy: &'a [u32]) -> impl Serialize + 'a {
        Keyed(self.model.states(), |state: usize| {
            Some(self.model.actions().get(self.action(policy[state])?))
        })
    }

    /// A policy file with some more columns.
    pub fn table(&self, policy: &[u32], numbers: &[(&str, &[f64])]) -> Table {
        let (states, mut table) = (self.model.states(), Table::default());
        table.push("state", states.column((0..policy.len()).map(|at| Some(at % states.len()))));
        table.push(
            "action",
            self.model.actions().column(policy.iter().map(|&pair| self.action(pair))),
        );
        numbers
            .iter()
            .for_each(|&(heading, numbers)| table.push(heading, Column::Numbers(numbers.into())));
        table
    }

    /// The first rows of that table, for a screen.
    pub fn grid(
        &self,
        out: &mut fmt::Formatter,
        policy: &[u32],
        numbers: &[(&str, &[f64])],
        error: f64,
    ) -> fmt::Result {
        let headings: Vec<&str> =
            ["state", "action"].into_iter().chain(numbers.iter().map(|column| column.0)).collect();
        present::grid(out, &headings, policy.len(), present::SHOWN_ROWS, |state| {
            let action = self
                .action(policy[state])
                .map_or("-".into(), |action| self.model.actions().get(action).to_string());
            let numbers = numbers.iter().map(|column| present::within(column.1[state], error));
            [self.model.states().get(state).to_string(), action]
                .into_iter()
                .chain(numbers)
                .collect()
        })
    }
}

/// Optimal values and an optimal policy.
#[derive(Clone, Debug)]
pub struct Solution {
    task: Task,
    values: Vec<f64>,
    policy: Vec<u32>,
    error_bound: f64,
}

impl Model {
    /// Finds the greatest expected discounted reward from each state, and a policy that earns it.
    ///
    /// At discount 1 that is the expected total reward. Staying for ever in a loop with no rewards
    /// is then worth 0, a state that cannot avoid losing for ever is worth -inf, and a loop that
    /// pays for ever is an error that names its states.
    pub fn solve(
        &self,
        options: &SolveOptions,
        observer: &dyn Observer,
    ) -> Result<Outcome<Solution>> {
        let (task, goal) =
            (Task::new(self, options.reward, options.minimize)?, Goal::of(options.tol)?);
        options
            .warm_start
            .map(|guess| self.check_per_state("warm start", guess.len()))
            .transpose()?;
        let (payoff, guess) = (task.payoff()?, options.warm_start.map(|guess| task.inward(guess)));
        let optimum = watched(self.transitions(), observer, |watch| {
            task.mdp(&payoff).optimum(goal, guess.as_deref(), watch)
        })?;
        Endless::check(optimum.endless.as_ref(), self.states(), &task.reward.name)?;
        let wanted = goal.for_values(&optimum.values, optimum.error, &payoff);
        let solution = Solution {
            values: task.outward(optimum.values),
            policy: optimum.policy,
            error_bound: optimum.error,
            task,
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
        self.task.action(self.policy[state])
    }

    /// Bounds the error of every value and the policy's loss from every state, rounding included.
    pub fn error_bound(&self) -> f64 {
        self.error_bound
    }

    /// The value of every action, and which actions are optimal.
    ///
    /// This refines the solution as far as doubles allow, so ties do not depend on the tolerance.
    pub fn action_values(&self, observer: &dyn Observer) -> Result<ActionValues> {
        let (task, payoff) = (&self.task, self.task.payoff()?);
        let mdp = task.mdp(&payoff);
        watched(task.model.transitions(), observer, |watch| {
            let magnitude =
                mdp.dynamics.expect(&task.reward.magnitudes(&task.model.shape)).expected;
            let Ranking { optimum, gap, .. } =
                Ranking::new(mdp, &magnitude, Some(&task.inward(&self.values)), watch)?;
            Ok(ActionValues { task: task.clone(), q: mdp.action_values(&optimum.values), gap })
        })
    }

    /// A policy file: `state`, `action` and `value`.
    pub fn to_table(&self) -> Table {
        self.task.table(&self.policy, &[("value", &self.values)])
    }
}

impl fmt::Display for Solution {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        writeln!(
            out,
            "Optimal values and policy, each within {} of the optimum.",
            present::bound(self.error_bound)
        )?;
        self.task.grid(out, &self.policy, &[("value", &self.values)], self.error_bound)
    }
}

impl Serialize for Solution {
    fn serialize<S: Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
        present::object!(serializer, {
            "values": present::numbers(self.task.model.states(), &self.values),
            "policy": self.task.keyed(&self.policy),
            "error_bound": Number(self.error_bound),
            "input": self.task.model,
        })
    }
}
