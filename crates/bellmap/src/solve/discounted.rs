//! Inexact policy iteration for a discount below 1, certified by the span of the Bellman residual.

use super::front::News;
use super::greedy::{Greedy, Sweep};
use super::scout::Scout;
use super::{Goal, Mdp, Optimum};
use crate::Result;

use crate::linalg::resolvent::{Method, Resolvent};
use crate::linalg::{Chain, vector};
use crate::observer::Watch;

/// Bounds both the error of the values and the loss of the greedy policy.
///
/// With d = TV − V, both V* and the greedy policy's value lie between TV + γ/(1 − γ) · min d and
/// TV + γ/(1 − γ) · max d (MacQueen's bounds).
fn bound(sweep: Sweep, gamma: f64) -> f64 {
    let reach = gamma / (1.0 - gamma);
    let shift = 4.0 * f64::EPSILON * reach * sweep.residual.magnitude();
    (reach * sweep.residual.span() + 2.0 * (1.0 + reach) * sweep.rounding + shift)
        * (1.0 + 8.0 * f64::EPSILON)
}

/// `values` is where the search starts, with the end's entry.
pub fn optimum(mdp: Mdp, goal: Goal, mut values: Vec<f64>, watch: Watch) -> Result<Optimum> {
    let Mdp { dynamics, payoff, gamma } = mdp;
    let n = dynamics.states();
    let choice = (0..n).any(|state| dynamics.pairs(state).len() > 1);
    let mut greedy = Greedy::new(mdp);
    let mut resolvent = Resolvent::new(n);
    let mut scout = Scout::new(mdp, choice && resolvent.method != Method::Factored);
    let mut pace = Pace::default();
    // The residual that the last evaluation left, if it reached its target.
    let mut background = None;
    loop {
        let sweep = greedy.sweep(&values);
        let (error, span) = (bound(sweep, gamma), sweep.residual.span());
        watch.check("solving", Some(error))?;
        let shift =
            if dynamics.closed { gamma / (1.0 - gamma) * sweep.residual.middle() } else { 0.0 };
        let size = (sweep.values.high + shift).max(-(sweep.values.low + shift));
        let wanted = goal.tolerance((size - error).max(payoff.cancellation));
        let slow = pace.record(span, &values);
        if error <= wanted || pace.exhausted(sweep, gamma, background) {
            vector::update(&mut values, &greedy.residual, |value, residual| {
                value + residual + shift
            });
            return Ok(Optimum { values, policy: greedy.policy, error, endless: None });
        }
        // The residual that would meet the goal. The values may turn out as large as `size`.
        let enough = (0.3 * (1.0 - gamma) * goal.tolerance((size - error).max(0.01 * size)))
            .max(0.05 * sweep.rounding);

        scout.record(sweep, slow);
        if let Some(level) = background.take().filter(|_| slow)
            && scout.spread(
                News { residual: &greedy.residual, level: 2.0 * level },
                sweep.switched,
                &mut values,
                enough,
                watch,
            )?
        {
            continue;
        }
        match greedy.copy_rows() {
            0 => {}
            changed if changed <= n / 200 => resolvent.doubt(),
            _ => resolvent.forget(),
        }
        // Evaluating a policy closely pays only once it has almost stopped changing.
        let unrest = if choice { sweep.switched as f64 / n as f64 } else { 0.0 };
        let forcing =
            if unrest == 0.0 { 1e-9 } else { unrest.clamp(if slow { 0.1 } else { 1e-3 }, 0.15) };
        let closed = dynamics.closed;
        let exact = Chain { p: &greedy.chain, gamma, closed }.is_deterministic();
        let target =
            pace.target(if exact { 0.0 } else { forcing }, enough).max(0.05 * sweep.rounding);
        let (work, brief) = (
            resolvent.work,
            resolvent.method != Method::Factored
                && unrest > 0.0
                && scout.may_set_out(&greedy.chain),
        );
        let mut evaluate = |resolvent: &mut Resolvent, brief| {
            resolvent.correct(
                Chain { p: &greedy.chain, gamma, closed },
                &mut values,
                &mut greedy.residual,
                target,
                brief,
                watch,
            )
        };
        let mut done = evaluate(&mut resolvent, brief)?;
        if !done && brief && resolvent.method != Method::Factored {
            if !scout.is_idle() {
                resolvent.release();
                greedy.release();
                // The residual is now what the policy was still earning when the sweeps stopped.
                let outlook = values
                    .iter()
                    .zip(&greedy.residual)
                    .map(|(value, rate)| value + rate / (1.0 - gamma));
                scout.set_out(outlook.collect(), &greedy.residual, &mut values, enough, watch)?;
                continue;
            }
            done = evaluate(&mut resolvent, false)?;
        }
        scout.evaluation = (resolvent.work - work) * greedy.chain.cost();
        background = done.then_some(target);
        if resolvent.is_tangled() {
            scout.discourage();
        }
    }
}

/// The progress of the rounds.
#[derive(Default)]
struct Pace {
    best_span: Option<f64>,
    span: f64,
    total: f64,
    /// Rounds since the residual last set a record.
    idle: usize,
    /// Those among them that widened it or lowered the values, as rough evaluation can.
    setbacks: i32,
}

impl Pace {
    /// Says whether the round failed to halve the residual.
    fn record(&mut self, span: f64, values: &[f64]) -> bool {
        let total = crate::parallel::sum(values.len(), |state| values[state]);
        let (rose, best) = (
            total > std::mem::replace(&mut self.total, total),
            self.best_span.unwrap_or(f64::INFINITY),
        );
        if span < 0.9 * best {
            (self.best_span, self.idle, self.setbacks) = (Some(span), 0, 0);
        } else {
            self.idle += 1;
            self.setbacks += i32::from((!rose || span > self.span) && self.idle > 2);
        }
        self.span = span;
        span > 0.5 * best
    }

    /// The residual that an evaluation may leave. Its error in the values is up to 1/(1 − γ) times
    /// that, which can make the rounds diverge, so each setback brings them nearer to exact policy
    /// iteration, which cannot.
    fn target(&self, forcing: f64, enough: f64) -> f64 {
        let span = self.span.min(4.0 * self.best_span.unwrap_or(self.span));
        (forcing * span * 0.1f64.powi(self.setbacks))
            .max(enough * 0.1f64.powi((self.setbacks - 8).max(0)))
    }

    /// Whether doubles can do no better. An improvement beyond all the error of the last
    /// evaluation is a real one, and there are only finitely many of those.
    fn exhausted(&self, sweep: Sweep, gamma: f64, background: Option<f64>) -> bool {
        let (span, rounding) = (sweep.residual.span(), sweep.rounding);
        let improves =
            background.is_some_and(|level| span * (1.0 - gamma) > 4.0 * (level + rounding));
        let spent = span <= 0.5 * rounding && sweep.residual.magnitude() <= 4.0 * rounding;
        let stuck =
            self.setbacks > 24 || self.idle > 10_000 || (self.idle > 2 && span <= 16.0 * rounding);
        spent || !span.is_finite() || (stuck && !improves)
    }
}
