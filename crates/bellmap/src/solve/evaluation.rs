//! `evaluate`: what a given policy earns, and where it spends its time.

use std::borrow::Cow;
use std::fmt;

use serde::{Serialize, Serializer};

use super::occupancy::occupancy;
use super::solution::Task;
use super::total::Endless;
use super::{Batch, Dynamics, Goal, Mdp, Optimum, Payoff};
use crate::error::reject;
use crate::linalg::vector::LANES;
use crate::observer::{Watch, watched};
use crate::parallel::{self, Blocks};
use crate::present::{self, Number};
use crate::{Column, Error, Model, Observer, Outcome, Policy, Result, Table};

/// What to evaluate a policy on.
#[derive(Clone, Copy, Debug, Default)]
pub struct EvaluateOptions<'a> {
    /// The reward's name. The default is `reward`, or the only one there is.
    pub reward: Option<&'a str>,
    /// The largest error allowed, absolute. The default is 1e-8 of the largest value.
    pub tol: Option<f64>,
    /// Takes the reward for a cost, so that `inf` forbids an action. The values are the same.
    pub minimize: bool,
    /// Whether to find the occupancy too.
    pub occupancy: bool,
}

/// The values of a policy.
#[derive(Clone, Debug)]
pub struct Evaluation {
    model: Model,
    values: Vec<f64>,
    error_bound: f64,
    occupancy: Option<(Vec<f64>, f64)>,
}

impl Model {
    /// Finds the expected discounted reward of `policy` from each state.
    ///
    /// The policy must have been made for this model, or for one that differs only in its rewards
    /// and its start.
    pub fn evaluate(
        &self,
        policy: &Policy,
        options: &EvaluateOptions,
        observer: &dyn Observer,
    ) -> Result<Outcome<Evaluation>> {
        self.check_policy(policy)?;
        let task = Task::new(self, options.reward, options.minimize)?;
        let evaluator = Evaluator::new(&task, options.tol)?;
        watched(self.transitions(), observer, |watch| {
            let (chain, optimum, wanted) = evaluator.run(policy, watch)?;
            let occupancy = options
                .occupancy
                .then(|| occupancy(&chain, self.gamma(), &self.start(), watch))
                .transpose()?;
            let evaluation = Evaluation {
                model: self.clone(),
                values: optimum.values,
                error_bound: optimum.error,
                occupancy,
            };
            Ok(Outcome::new(evaluation, optimum.error, wanted))
        })
    }

    /// The values of many policies, one after another, each within the tolerance.
    ///
    /// Each policy is laid out as for [`Policy::from_probabilities`]. No occupancy is found.
    pub fn evaluate_batch(
        &self,
        policies: &[f64],
        options: &EvaluateOptions,
        observer: &dyn Observer,
    ) -> Result<Outcome<Vec<f64>>> {
        let task = Task::new(self, options.reward, options.minimize)?;
        let evaluator = Evaluator::new(&task, options.tol)?;
        let (states, size) = (self.states().len(), self.states().len() * self.actions().len());
        let (count, graph) = (policies.len().div_ceil(size), &self.shape.graph);
        let batch = Some(task.mdp(&evaluator.payoff))
            .filter(|_| count * size == policies.len())
            .and_then(|mdp| {
                let (actions, pairs) = (self.actions().len(), graph.dynamics.all_pairs());
                let places =
                    pairs.map(|(state, pair)| state * actions + graph.action[pair] as usize);
                let is_barred = |place: &usize| {
                    !graph.dynamics.pairs(place / actions).is_empty()
                        && graph.pair(place / actions, place % actions).is_none()
                };
                Batch::new(mdp, size, places, (0..size).filter(is_barred))
            });
        let each = if batch.is_some() {
            (self.transitions() + states.pow(3) / 3) / LANES + 1
        } else {
            self.transitions().max(1 << 10)
        };
        let work = count.saturating_mul(each);
        watched(work, observer, |watch| {
            let mut values = vec![0.0; count * states];
            // A block is some groups of policies, each of which fills the lanes.
            let group = if batch.is_some() { 4 * LANES } else { 1 };
            let length = group * Blocks::new(count.div_ceil(group), work).size;
            let tasks =
                policies.chunks(length * size).zip(values.chunks_mut(length * states)).enumerate();
            let reached = parallel::map(tasks, |(block, (policies, values))| {
                watch.check("evaluating", None)?;
                let rest = match &batch {
                    Some(batch) => batch
                        .evaluate(policies, values, |largest| evaluator.goal.tolerance(largest)),
                    None => (0..values.len() / states).collect(),
                };
                values
                    .iter_mut()
                    .filter(|_| batch.is_some() && task.minimize)
                    .for_each(|value| *value = task.signed(*value));
                let mut missed = None;
                for at in rest {
                    let chances = &policies[at * size..policies.len().min((at + 1) * size)];
                    let run = Policy::from_probabilities(self, chances)
                        .and_then(|policy| evaluator.run(&policy, watch));
                    let (_, optimum, wanted) = run.map_err(|error| match error {
                        Error::Input(fault) if count > 1 => {
                            Error::Input(format!("policy {}: {fault}", block * length + at))
                        }
                        other => other,
                    })?;
                    values[at * states..][..states].copy_from_slice(&optimum.values);
                    missed = missed.or((optimum.error > wanted).then_some((optimum.error, wanted)));
                }
                Ok(missed)
            });
            let missed =
                reached.into_iter().collect::<Result<Vec<_>>>()?.into_iter().flatten().next();
            let (error, wanted) = missed.unwrap_or_default();
            Ok(Outcome::new(values, error, wanted))
        })
    }
}

struct Evaluator<'a> {
    task: &'a Task,
    payoff: Cow<'a, Payoff>,
    goal: Goal,
}

impl<'a> Evaluator<'a> {
    fn new(task: &'a Task, tol: Option<f64>) -> Result<Self> {
        Ok(Self { task, payoff: task.payoff()?, goal: Goal::of(tol)? })
    }

    /// The policy's chain, its values without the end's entry, and the error that they may have.
    fn run(&self, policy: &Policy, watch: Watch) -> Result<(Dynamics, Optimum, f64)> {
        let (shape, name, chance) =
            (&self.task.model.shape, &self.task.reward.name, &policy.chance);
        if let Some(pair) =
            (0..chance.len()).find(|&pair| chance[pair] > 0.0 && !self.payoff.allows(pair))
        {
            reject!(
                "the policy takes an action that {name} forbids: {}",
                shape.describe_pair(pair)
            );
        }
        let dynamics = &shape.graph.dynamics;
        let (chain, payoff) = (dynamics.mixed(chance), dynamics.mixed_payoff(chance, &self.payoff));
        let mut optimum =
            Mdp { dynamics: &chain, ..self.task.mdp(&payoff) }.optimum(self.goal, None, watch)?;
        Endless::check(optimum.endless.as_ref(), &shape.states, name)?;
        optimum.values = self.task.outward(optimum.values);
        let wanted = self.goal.for_values(&optimum.values, optimum.error, &payoff);
        Ok((chain, optimum, wanted))
    }
}

impl Evaluation {
    /// The value of each state, within [`error_bound`](Self::error_bound) of the true one.
    pub fn values(&self) -> &[f64] {
        &self.values
    }

    /// Bounds the error of every value, rounding included.
    pub fn error_bound(&self) -> f64 {
        self.error_bound
    }

    /// If it was asked for: each state's share of the discounted time from the start until the
    /// episode ends. The shares add up to 1. At discount 1, time stops on arriving where the policy
    /// stays for ever.
    pub fn occupancy(&self) -> Option<&[f64]> {
        self.occupancy.as_ref().map(|(shares, _)| &shares[..])
    }

    /// Bounds the sum of the occupancy's errors.
    pub fn occupancy_error_bound(&self) -> Option<f64> {
        self.occupancy.as_ref().map(|&(_, bound)| bound)
    }

    /// `state`, `value` and `occupancy`.
    pub fn to_table(&self) -> Table {
        let mut table = Table::default();
        table.push("state", self.model.states().column((0..self.values.len()).map(Some)));
        table.push("value", Column::Numbers(self.values.clone()));
        table.columns.extend(
            self.occupancy().map(|shares| ("occupancy".into(), Column::Numbers(shares.into()))),
        );
        table
    }
}

impl fmt::Display for Evaluation {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let (states, bound) = (self.model.states(), self.error_bound);
        let earned = present::within(super::from_start(&self.model.start(), &self.values), bound);
        writeln!(
            out,
            "The policy earns {earned} {}. Values are within {}.",
            self.model.describe_start(),
            present::bound(bound)
        )?;
        let headings =
            &["state", "value", "occupancy"][..2 + usize::from(self.occupancy.is_some())];
        present::grid(out, headings, states.len(), present::SHOWN_ROWS, |state| {
            let mut row =
                vec![states.get(state).to_string(), present::within(self.values[state], bound)];
            row.extend(
                self.occupancy
                    .as_ref()
                    .map(|(shares, bound)| present::within(shares[state], *bound)),
            );
            row
        })
    }
}

impl Serialize for Evaluation {
    fn serialize<S: Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
        let states = self.model.states();
        present::object!(serializer, {
            "values": present::numbers(states, &self.values),
            "error_bound": Number(self.error_bound),
            "occupancy": self.occupancy().map(|shares| present::numbers(states, shares)),
            "occupancy_error_bound": self.occupancy_error_bound(),
            "input": self.model,
        })
    }
}
