//! The average reward per step, on periodic and multichain models too.

use std::fmt;

use serde::{Serialize, Serializer};

use super::gain::{self, Aim, Gains};
use super::solution::Task;
use super::{Goal, Mdp, Payoff, SolveOptions};
use crate::Result;
use crate::linalg::{NONE, vector};
use crate::observer::{Watch, watched};
use crate::present::{self, Number};
use crate::{Model, Observer, Outcome, Table};

/// The optimal long-run reward per step, and a policy that earns it.
#[derive(Clone, Debug)]
pub struct AverageSolution {
    task: Task,
    gain: Vec<f64>,
    bias: Vec<f64>,
    policy: Vec<u32>,
    error_bound: f64,
    bias_residual: f64,
}

/// A policy that keeps the optimal gain and collects the most on the way, with its relative
/// values and a bound on the gain that it loses.
fn best_policy(mdp: Mdp, gains: &mut Gains, watch: Watch) -> Result<(Vec<u32>, Vec<f64>, f64)> {
    let Mdp { dynamics, payoff, .. } = mdp;
    if let Some(relative) = gains.relative.take() {
        return Ok((relative.policy, relative.values, 2.0 * gains.error));
    }
    let kept =
        Mdp { payoff: &vec![0.0; dynamics.pair_count()].into(), ..mdp }.advantages(&gains.values);
    let tie = 2.0 * gains.error + 2.0 * dynamics.rounding * vector::largest(&gains.values);
    let beyond = |(state, pair): (usize, usize)| {
        if kept[pair] >= -tie {
            payoff.expected[pair] - gains.values[state]
        } else {
            f64::NEG_INFINITY
        }
    };
    let beyond = Payoff { expected: dynamics.all_pairs().map(beyond).collect(), ..*payoff };
    let relative = gain::relative_values(
        dynamics,
        &beyond,
        &vec![NONE; dynamics.states()],
        0,
        Aim::Rounding,
        watch,
    )?;

    let chance = dynamics.chances_of(&relative.policy);
    let earned =
        gain::optimal(&dynamics.mixed(&chance), &dynamics.mixed_payoff(&chance, payoff), watch)?;
    let loss = gains
        .values
        .iter()
        .zip(&earned.values)
        .map(|(best, earned)| best - earned)
        .fold(0.0, f64::max);
    Ok((relative.policy, relative.values, loss + gains.error + earned.error))
}

impl Model {
    /// Finds the greatest long-run reward per step from each state. The discount plays no part.
    ///
    /// An episode that has ended earns 0 a step. The default tolerance is 1e-8 of the largest
    /// reward that the policy meets.
    pub fn solve_average(
        &self,
        options: &SolveOptions,
        observer: &dyn Observer,
    ) -> Result<Outcome<AverageSolution>> {
        let (task, goal) =
            (Task::new(self, options.reward, options.minimize)?, Goal::of(options.tol)?);
        let payoff = task.payoff()?;
        let mdp = Mdp { gamma: 1.0, ..task.mdp(&payoff) };
        watched(self.transitions(), observer, |watch| {
            let dynamics = mdp.dynamics;
            let mut gains = gain::optimal(dynamics, &payoff, watch)?;
            let (policy, mut bias, error_bound) = best_policy(mdp, &mut gains, watch)?;

            // The bias is the relative values less their own long-run mean.
            let taken = || {
                policy
                    .iter()
                    .enumerate()
                    .filter(|&(_, &pair)| pair != NONE)
                    .map(|(state, &pair)| (state, pair as usize))
            };
            let as_reward = Payoff::from(taken().map(|(state, _)| bias[state]).collect::<Vec<_>>());
            let mean =
                gain::optimal(&dynamics.mixed(&dynamics.chances_of(&policy)), &as_reward, watch)?;
            vector::update(&mut bias, &mean.values, |bias, mean| bias - mean);
            let advantage = mdp.advantages(&bias);
            let bias_residual = taken()
                .map(|(state, pair)| (advantage[pair] - gains.values[state]).abs())
                .fold(mean.error, f64::max);

            let wanted = goal.for_values(
                &taken().map(|(_, pair)| payoff.expected[pair]).collect::<Vec<_>>(),
                error_bound,
                &payoff,
            );
            let (gain, bias) = (task.outward(gains.values), task.outward(bias));
            Ok(Outcome::new(
                AverageSolution {
                    task: task.clone(),
                    gain,
                    bias,
                    policy,
                    error_bound,
                    bias_residual,
                },
                error_bound,
                wanted,
            ))
        })
    }
}

impl AverageSolution {
    /// The reward per step in the long run, from each state.
    pub fn gain(&self) -> &[f64] {
        &self.gain
    }

    /// What the policy earns from each state beyond its gain, in all. Its long-run mean is 0.
    pub fn bias(&self) -> &[f64] {
        &self.bias
    }

    /// The index of the action to take in a state, or `None` if it has no actions.
    pub fn action(&self, state: usize) -> Option<usize> {
        self.task.action(self.policy[state])
    }

    /// Bounds the error of every gain and the gain that the policy loses, rounding included.
    pub fn error_bound(&self) -> f64 {
        self.error_bound
    }

    /// The most by which the bias misses the equations that define it: gain + bias = reward + the
    /// next bias, and a long-run mean of 0.
    pub fn bias_residual(&self) -> f64 {
        self.bias_residual
    }

    /// A policy file: `state`, `action`, `gain` and `bias`.
    pub fn to_table(&self) -> Table {
        self.task.table(&self.policy, &[("gain", &self.gain), ("bias", &self.bias)])
    }
}

impl fmt::Display for AverageSolution {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        writeln!(
            out,
            "Optimal gains and policy, each within {} of the optimum.",
            present::bound(self.error_bound)
        )?;
        self.task.grid(
            out,
            &self.policy,
            &[("gain", &self.gain), ("bias", &self.bias)],
            self.error_bound.max(self.bias_residual),
        )
    }
}

impl Serialize for AverageSolution {
    fn serialize<S: Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
        let states = self.task.model.states();
        present::object!(serializer, {
            "gain": present::numbers(states, &self.gain),
            "bias": present::numbers(states, &self.bias),
            "policy": self.task.keyed(&self.policy),
            "error_bound": Number(self.error_bound),
            "bias_residual": Number(self.bias_residual),
            "input": self.task.model,
        })
    }
}
