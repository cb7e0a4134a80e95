//! A finite horizon, by backward induction.

use std::fmt;

use serde::{Serialize, Serializer};

use super::greedy::Greedy;
use super::solution::Task;
use super::{Goal, SolveOptions};
use crate::error::reject;
use crate::observer::watched;
use crate::present::{self, Number};
use crate::{Column, Model, Observer, Outcome, Result, Table};

const MOST_STEPS: usize = 1_000_000_000;
/// Steps times states in a whole schedule, at 12 bytes each.
const MOST_SCHEDULED: usize = 500_000_000;

/// The first step of an optimal plan for a finite number of steps.
#[derive(Clone, Debug)]
pub struct HorizonSolution {
    plan: Plan,
    values: Vec<f64>,
    policy: Vec<u32>,
    error_bound: f64,
}

/// Every step of that plan. Steps count from 0, the first.
#[derive(Clone, Debug)]
pub struct Schedule {
    task: Task,
    values: Vec<f64>,
    policy: Vec<u32>,
}

#[derive(Clone, Debug)]
struct Plan {
    task: Task,
    steps: usize,
    last: Vec<f64>,
}

impl Plan {
    /// Shows `record` each step's values and policy, from the last step to the first. Returns a
    /// bound on the error of the values.
    fn run(
        &self,
        observer: &dyn Observer,
        mut record: impl FnMut(usize, &[f64], &[u32]) + Send,
    ) -> Result<f64> {
        let payoff = self.task.payoff()?;
        let mdp = self.task.mdp(&payoff);
        watched(self.task.model.transitions(), observer, |watch| {
            let (mut greedy, mut values, mut error) = (Greedy::new(mdp), self.last.clone(), 0.0);
            let absorbing: Vec<usize> = (0..mdp.dynamics.states())
                .filter(|&state| mdp.dynamics.pairs(state).is_empty())
                .collect();
            for step in (0..self.steps).rev() {
                watch.check("solving", None)?;
                error = (mdp.gamma * error + greedy.sweep(&values).rounding)
                    * (1.0 + 2.0 * f64::EPSILON);
                absorbing
                    .iter()
                    .for_each(|&state| greedy.residual[state] = (mdp.gamma - 1.0) * values[state]);
                crate::linalg::vector::update(&mut values, &greedy.residual, |value, residual| {
                    value + residual
                });
                greedy.prepare_to_skip();
                record(step, &values[..greedy.policy.len()], &greedy.policy);
            }
            Ok(error)
        })
    }
}

impl Model {
    /// Finds the greatest expected discounted reward over the next `steps` steps.
    ///
    /// An episode that is still going after them gets the `final_values` of its state, or 0.
    pub fn solve_horizon(
        &self,
        steps: usize,
        final_values: Option<&[f64]>,
        options: &SolveOptions,
        observer: &dyn Observer,
    ) -> Result<Outcome<HorizonSolution>> {
        let (task, goal) =
            (Task::new(self, options.reward, options.minimize)?, Goal::of(options.tol)?);
        if !(1..=MOST_STEPS).contains(&steps) {
            reject!(
                "the horizon must be from 1 to {}, not {steps}",
                present::count(MOST_STEPS, "step")
            );
        }
        let last = final_values.map_or(vec![0.0; self.states().len()], <[f64]>::to_vec);
        self.check_per_state("list of final values", last.len())?;
        if let Some(state) = last.iter().position(|value| !(-1e100..=1e100).contains(value)) {
            reject!(
                "the final value of state {} is {}; it must be a number within ±1e100",
                self.states().get(state),
                last[state]
            );
        }
        let plan = Plan { steps, last: task.inward(&last), task };
        let (mut values, mut policy) = (Vec::new(), Vec::new());
        // The policy's own value is as near to these values as the optimum is.
        let error_bound = 2.0
            * plan.run(observer, |step, now, actions| {
                if step == 0 {
                    (values, policy) = (now.to_vec(), actions.to_vec());
                }
            })?;
        let wanted =
            goal.for_values(&[&values[..], &last].concat(), error_bound, &*plan.task.payoff()?);
        Ok(Outcome::new(
            HorizonSolution { values: plan.task.outward(values), policy, error_bound, plan },
            error_bound,
            wanted,
        ))
    }
}

impl HorizonSolution {
    /// The value of each state with every step still to go.
    pub fn values(&self) -> &[f64] {
        &self.values
    }

    /// The index of the first action to take in a state, or `None` if it has no actions.
    pub fn action(&self, state: usize) -> Option<usize> {
        self.plan.task.action(self.policy[state])
    }

    /// Bounds the error of every value, and what following the schedule loses.
    pub fn error_bound(&self) -> f64 {
        self.error_bound
    }

    /// Solves again and keeps every step, which takes memory for steps times states.
    pub fn schedule(&self, observer: &dyn Observer) -> Result<Schedule> {
        let (Plan { task, steps, .. }, states) = (&self.plan, self.values.len());
        if steps.saturating_mul(states) > MOST_SCHEDULED {
            reject!(
                "a schedule of {steps} steps for {states} states is past the limit of {}",
                present::count(MOST_SCHEDULED, "row")
            );
        }
        let (mut values, mut policy) = (vec![0.0; steps * states], vec![0; steps * states]);
        self.plan.run(observer, |step, now, actions| {
            values[step * states..]
                .iter_mut()
                .zip(now)
                .for_each(|(value, &now)| *value = task.signed(now));
            policy[step * states..][..states].copy_from_slice(actions);
        })?;
        Ok(Schedule { task: task.clone(), values, policy })
    }

    /// The first step: `state`, `action` and `value`.
    pub fn to_table(&self) -> Table {
        self.plan.task.table(&self.policy, &[("value", &self.values)])
    }
}

impl Schedule {
    /// The value of state `s` before step `k`, at `k * states + s`.
    pub fn values(&self) -> &[f64] {
        &self.values
    }

    /// The index of the action to take at a step in a state, or `None` if it has no actions.
    pub fn action(&self, step: usize, state: usize) -> Option<usize> {
        self.task.action(self.policy[step * self.task.model.states().len() + state])
    }

    /// `step`, `state`, `action` and `value`.
    pub fn to_table(&self) -> Table {
        let mut table = self.task.table(&self.policy, &[("value", &self.values)]);
        let steps = (0..self.values.len()).map(|row| (row / self.task.model.states().len()) as i64);
        table.columns.insert(0, ("step".into(), Column::Integers(steps.collect())));
        table
    }
}

impl fmt::Display for HorizonSolution {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let (steps, bound) =
            (present::count(self.plan.steps, "step"), present::bound(self.error_bound));
        writeln!(
            out,
            "Optimal values and first actions with {steps} to go, each within {bound} of the optimum."
        )?;
        self.plan.task.grid(out, &self.policy, &[("value", &self.values)], self.error_bound)
    }
}

impl Serialize for HorizonSolution {
    fn serialize<S: Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
        let task = &self.plan.task;
        present::object!(serializer, {
            "values": present::numbers(task.model.states(), &self.values),
            "policy": task.keyed(&self.policy),
            "error_bound": Number(self.error_bound),
            "horizon": self.plan.steps,
            "input": task.model,
        })
    }
}
