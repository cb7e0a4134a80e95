//! Inexact policy iteration for a discount below 1, certified by the span of the Bellman residual.

use super::front::{Front, Settled};
use super::greedy::{Greedy, Sweep};
use super::{Goal, Mdp, Optimum};
use crate::Result;
use crate::linalg::digraph::Layers;
use crate::linalg::resolvent::{Chain, FACTORED_SOLVE, Method, Resolvent};
use crate::linalg::vector::{self, Extent};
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
    let mut fronts = Fronts { mdp, front: None, credit: 0.0, shallow: !choice || n < 4 * SHALLOW };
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
            return Ok(Optimum { values, policy: greedy.policy, error });
        }
        // The residual that would meet the goal. The values may turn out as large as `size`.
        let enough = (0.3 * (1.0 - gamma) * goal.tolerance((size - error).max(0.01 * size)))
            .max(0.05 * sweep.rounding);

        fronts.credit += sweep.work;
        if let Some(level) = background.take().filter(|_| slow)
            && fronts.spread_news(&greedy.residual, &mut values, enough.max(2.0 * level), watch)?
        {
            continue;
        }
        if greedy.copy_rows() > n / 200 {
            resolvent.forget();
        }
        // Evaluating a policy closely pays only once it has almost stopped changing.
        let unrest = if choice { sweep.switched as f64 / n as f64 } else { 0.0 };
        let forcing =
            if unrest == 0.0 { 1e-9 } else { unrest.clamp(if slow { 1e-2 } else { 1e-4 }, 0.05) };
        let target = (forcing * span * 0.1f64.powi(pace.setbacks)).max(enough);
        let chain = Chain { p: &greedy.chain, gamma, closed: dynamics.closed };
        let (work, was_cheap) = (resolvent.work, resolvent.method != Method::Factored);
        let mut done =
            resolvent.correct(chain, &mut values, &mut greedy.residual, target, watch)?;
        if !done && was_cheap {
            if fronts.set_out(chain, &greedy.residual, &mut values, enough, watch)? {
                continue;
            }
            done = resolvent.correct(chain, &mut values, &mut greedy.residual, target, watch)?;
        }
        fronts.credit += (resolvent.work - work) * (chain.p.entries() + n) as f64;
        background = done.then_some(target);
    }
}

/// A model shallower than this is crossed by a few plain sweeps.
const SHALLOW: usize = 12;
/// What a front costs for each transition, in those of a plain sweep: to lay out, and to settle.
const LAYOUT: f64 = 15.0;
const SETTLING: f64 = 25.0;

/// Decides when a front is worth its cost.
struct Fronts<'a> {
    mdp: Mdp<'a>,
    front: Option<Front<'a>>,
    /// The work of the rounds since the last front, in transitions swept.
    credit: f64,
    shallow: bool,
}

impl Fronts<'_> {
    /// Before the first factorisation, and if a few would cost more, crosses the whole model from
    /// its best states. `rate` is what the policy was still earning when its evaluation stopped.
    fn set_out(
        &mut self,
        chain: Chain,
        rate: &[f64],
        values: &mut [f64],
        enough: f64,
        watch: Watch,
    ) -> Result<bool> {
        let Mdp { dynamics, gamma, .. } = self.mdp;
        let cost = (LAYOUT + SETTLING) * dynamics.matrix.entries() as f64;
        if self.shallow || cost > 5.0 * FACTORED_SOLVE * chain.p.entries() as f64 {
            return Ok(false);
        }
        let acts = |state: usize| !dynamics.pairs(state).is_empty();
        let outlook = |state: usize| {
            if acts(state) { values[state] + rate[state] / (1.0 - gamma) } else { f64::NAN }
        };
        let Some(layers) = self.layers(&(0..rate.len()).map(outlook).collect::<Vec<_>>()) else {
            return Ok(false);
        };
        // From below, a state that has heard the news always looks better than one that has not.
        let lift = Extent::of(rate).low.min(if chain.closed { f64::INFINITY } else { 0.0 })
            / (1.0 - gamma);
        (0..rate.len()).filter(|&state| acts(state)).for_each(|state| values[state] += lift);
        self.cross(
            &layers,
            |_| true,
            values,
            Settled { absolute: enough, relative: 0.0, patience: 40 },
            watch,
        )
    }

    /// Once slow rounds have cost as much as a front, carries improvements above `level` onwards.
    fn spread_news(
        &mut self,
        residual: &[f64],
        values: &mut [f64],
        level: f64,
        watch: Watch,
    ) -> Result<bool> {
        let stale = |state: usize| residual[state] > level;
        let share = (0..residual.len()).filter(|&state| stale(state)).count() as f64
            / residual.len() as f64;
        if self.shallow
            || self.credit < (LAYOUT + SETTLING * share) * self.mdp.dynamics.matrix.entries() as f64
        {
            return Ok(false);
        }
        let Some(layers) = self.layers(residual) else { return Ok(false) };
        self.cross(
            &layers,
            stale,
            values,
            Settled { absolute: level, relative: 0.0, patience: 12 },
            watch,
        )
    }

    /// The states by their distance to those with the highest `score`, unless the model is shallow.
    fn layers(&mut self, score: &[f64]) -> Option<Layers> {
        let extent = Extent::of(score);
        let seeds = (0..score.len() as u32)
            .filter(|&state| score[state as usize] >= extent.high - 1e-3 * extent.span());
        let layers = self.front.get_or_insert_with(|| Front::new(self.mdp)).layers(seeds);
        self.credit = 0.0;
        (layers.offsets.len() > SHALLOW).then_some(layers)
    }

    fn cross(
        &self,
        layers: &Layers,
        stale: impl Fn(usize) -> bool,
        values: &mut [f64],
        settled: Settled,
        watch: Watch,
    ) -> Result<bool> {
        let crossed =
            self.front.as_ref().map(|front| front.cross(layers, stale, values, settled, watch));
        Ok(crossed.transpose()?.is_some())
    }
}

/// The progress of the rounds.
#[derive(Default)]
struct Pace {
    best_span: Option<f64>,
    total: f64,
    /// Rounds since the residual last set a record.
    idle: usize,
    /// Those among them that did not raise the values either, as exact evaluation always would.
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
            self.setbacks += i32::from(!rose && self.idle > 2);
        }
        span > 0.5 * best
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
