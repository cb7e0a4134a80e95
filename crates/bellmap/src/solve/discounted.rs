//! Inexact policy iteration for a discount below 1, certified by the span of the Bellman residual.

use super::front::{Front, Settled};
use super::greedy::{Greedy, Sweep};
use super::{Goal, Mdp, Optimum};
use crate::Result;
use crate::linalg::resolvent::{Chain, Method, Resolvent};
use crate::linalg::{Sparse, vector};
use crate::observer::Watch;

/// Rounds in a row with no better bound and no better values, after which doubles are exhausted.
const IDLE_ROUNDS: usize = 6;
/// A model shallower than this is crossed by a few plain sweeps.
const SHALLOW: usize = 12;

/// Bounds both the error of the values and the loss of the greedy policy.
///
/// With d = TV − V, both V* and the greedy policy's value lie between TV + γ/(1 − γ) · min d and
/// TV + γ/(1 − γ) · max d (MacQueen; Puterman, Theorem 6.6.3).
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
    let mut chain = Sparse::empty(n + 1);
    let mut front: Option<Front> = None;
    let mut pace = Pace::default();
    // Switches of action since the chain was last copied.
    let mut switches = 0;
    loop {
        let sweep = greedy.sweep(&values);
        switches += sweep.switched;
        let error = bound(sweep, gamma);
        watch.check("solving", Some(error))?;
        let shift =
            if dynamics.closed { gamma / (1.0 - gamma) * sweep.residual.middle() } else { 0.0 };
        let size = (sweep.values.high + shift).max(-(sweep.values.low + shift));
        let wanted = goal.tolerance((size - error).max(payoff.cancellation));
        let span = sweep.residual.span();
        let spent =
            span <= 0.5 * sweep.rounding && sweep.residual.magnitude() <= 4.0 * sweep.rounding;
        pace.record(span, &values, sweep.rounding);
        if error <= wanted || spent || pace.idle > IDLE_ROUNDS {
            vector::update(&mut values, &greedy.residual, |value, residual| {
                value + residual + shift
            });
            return Ok(Optimum { values, policy: greedy.policy, error });
        }
        // The residual that would meet the goal, with room for the last change of policy.
        let enough = (0.2 * (1.0 - gamma) * wanted).max(0.05 * sweep.rounding);

        let hard = resolvent.method == Method::Factored && n > 4 * SHALLOW;
        if choice && pace.wants_front(hard) {
            let first = front.is_none();
            let front = front.get_or_insert_with(|| Front::new(mdp));
            let news = sweep.residual.high - 1e-3 * span;
            let layers = front
                .layers((0..n as u32).filter(|&state| greedy.residual[state as usize] >= news));
            if layers.offsets.len() > SHALLOW {
                // From below, a state that has heard the news always looks better than one that has not.
                let lift = if first { sweep.residual.low.min(0.0) / (1.0 - gamma) } else { 0.0 };
                (0..n)
                    .filter(|&state| !dynamics.pairs(state).is_empty())
                    .for_each(|state| values[state] += lift);
                let settled = Settled {
                    absolute: enough,
                    relative: 0.0,
                    patience: if first { 32 } else { 4 },
                };
                front.cross(&layers, &mut values, settled, watch)?;
                continue;
            }
            pace.shallow = true;
        }

        if switches > 0 {
            chain.select(&dynamics.matrix, &greedy.policy);
        }
        if std::mem::take(&mut switches) > n / 200 {
            resolvent.forget();
        }
        if pace.idle > 1 {
            resolvent.strengthen();
        }
        // Evaluating a policy closely pays only once it has almost stopped changing.
        let unrest = if choice { sweep.switched as f64 / n as f64 } else { 0.0 };
        let forcing = (0.3 * unrest).clamp(1e-9, 0.03) * 0.1f64.powi(2 * pace.idle as i32);
        let target = (forcing * span).max(enough);
        let chain = Chain { p: &chain, gamma, closed: dynamics.closed };
        resolvent.correct(chain, &mut values, &mut greedy.residual, target, watch)?;
    }
}

/// The progress of the outer rounds.
#[derive(Default)]
struct Pace {
    best_span: Option<f64>,
    best_total: Option<f64>,
    /// Rounds in a row that set no record, for the residual or for the sum of the values.
    idle: usize,
    /// Rounds since the last front that did not halve the residual.
    slow: usize,
    pardoned: bool,
    crossings: usize,
    shallow: bool,
}

impl Pace {
    fn record(&mut self, span: f64, values: &[f64], rounding: f64) {
        let total = vector::compensated_sum(values.iter().copied());
        let narrower = self.best_span.is_none_or(|best| span < 0.9 * best);
        let higher = span > 8.0 * rounding && self.best_total.is_none_or(|best| total > best);
        self.slow += usize::from(self.best_span.is_some_and(|best| span > 0.5 * best));
        self.idle = if narrower || higher { 0 } else { self.idle + 1 };
        if narrower {
            (self.best_span, self.pardoned) = (Some(span), false);
        }
        // A rough evaluation may overshoot, and its record would stand for ever.
        self.best_total = match self.idle == 2 && !std::mem::replace(&mut self.pardoned, true) {
            true => Some(total),
            false => Some(self.best_total.map_or(total, |best| best.max(total))),
        };
    }

    /// A front is due before the first factorisation, and after every few slow rounds.
    fn wants_front(&mut self, hard: bool) -> bool {
        let due =
            !self.shallow && self.idle < 2 && (self.slow >= 3 || (hard && self.crossings == 0));
        if due {
            self.crossings += 1;
            self.slow = 0;
        }
        due
    }
}
