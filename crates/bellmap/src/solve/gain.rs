//! The long-run reward per step, through discounted solves.
//!
//! Shaping the reward by a relative value h and solving for a discount near 1 gives a correction
//! to h. Each such round cuts the error by about (1 − γ) times the mixing time, whatever the
//! period, and the least and greatest of Th − h bound the gain of an end component (Odoni).

use std::borrow::Cow;

use super::ends::{EndComponents, Quotient};
use super::greedy::{Greedy, Sweep};
use super::{Dynamics, Goal, Mdp, Optimum, Payoff, discounted, shortest_path};
use crate::Result;
use crate::linalg::vector::{self, Extent};
use crate::observer::Watch;

/// The first and the last 1 − γ. It shrinks when a round shows that the model mixes more slowly.
const FIRST_LEAK: f64 = 1e-6;
const LAST_LEAK: f64 = 1e-13;

/// How well gains must be known.
#[derive(Clone, Copy, PartialEq)]
pub enum Aim {
    /// As closely as doubles allow.
    Rounding,
    /// Only until each is shown to be above or below 0.
    Sign,
}

/// Relative values, and what they show.
pub struct Relative {
    /// With the end's entry.
    pub values: Vec<f64>,
    /// Greedy for them.
    pub policy: Vec<u32>,
    /// For each class, the extent of Th − h widened by its rounding.
    pub gain: Vec<Extent>,
}

impl Relative {
    /// Takes the `preferred` pair wherever it is within `tolerance` of the best. Of the actions
    /// that tie, those of a discounted optimum collect the most before the gain sets in.
    fn break_ties(&mut self, mdp: Mdp, preferred: Vec<u32>, tolerance: f64) {
        let (advantage, mut lost) = (mdp.advantages(&self.values), 0.0f64);
        for (held, preferred) in
            self.policy.iter_mut().zip(preferred).filter(|(held, preferred)| *held != preferred)
        {
            let loss = advantage[*held as usize] - advantage[preferred as usize];
            if loss <= tolerance {
                (*held, lost) = (preferred, lost.max(loss));
            }
        }
        self.gain.iter_mut().for_each(|gain| gain.low -= lost);
    }
}

/// Solves h + g = Th, with one g for each class of states. States
/// whose class is past `classes` have g = 0. No pair may lead from one class to another.
pub fn relative_values(
    dynamics: &Dynamics,
    payoff: &Payoff,
    class: &[u32],
    classes: usize,
    aim: Aim,
    watch: Watch,
) -> Result<Relative> {
    let (n, mdp) = (dynamics.states(), Mdp { dynamics, payoff, gamma: 1.0 });
    let by_class = |numbers: &[f64]| {
        let mut extents = vec![Extent::EMPTY; classes + 1];
        extents[classes] = extents[classes].with(0.0);
        for (state, &x) in numbers[..n].iter().enumerate() {
            let extent = &mut extents[classes.min(class[state] as usize)];
            *extent = extent.with(x);
        }
        extents
    };
    let middle = |extents: &[Extent], state: usize| {
        extents[..classes].get(class[state] as usize).map_or(0.0, |extent| extent.middle())
    };
    let (mut values, mut leak) = (vec![0.0; n + 1], FIRST_LEAK);
    let (mut best, mut far_sighted): (Option<(f64, Relative)>, _) = (None, None);
    loop {
        let mut greedy = Greedy::new(mdp);
        let Sweep { rounding, residual, .. } = greedy.sweep(&values);
        let extents = by_class(&greedy.residual);
        let sound = residual.span().is_finite();
        let span = if sound {
            extents.iter().map(|extent| extent.span()).fold(0.0, f64::max)
        } else {
            f64::INFINITY
        };
        watch.check("solving", Some(span))?;
        let record = best.as_ref().map_or(f64::INFINITY, |best| best.0);
        let signed = |extent: &Extent| {
            extent.low > 4.0 * rounding || extent.high < -4.0 * rounding || extent.span() == 0.0
        };
        let known = sound && aim == Aim::Sign && extents.iter().all(signed);
        // Large relative values can hide a wide residual in their rounding.
        if span + 2.0 * rounding < record || best.is_none() || known {
            let gain = extents
                .iter()
                .map(|extent| Extent { low: extent.low - rounding, high: extent.high + rounding });
            best = Some((
                span + 2.0 * rounding,
                Relative {
                    values: values.clone(),
                    policy: greedy.policy,
                    gain: gain.take(classes).collect(),
                },
            ));
        }
        if span > 0.1 * record {
            leak *= 0.03;
        }
        let stalled = span > 0.5 * record && span <= 64.0 * rounding;
        if let Some((_, mut best)) =
            best.take_if(|_| span <= rounding || known || stalled || leak < LAST_LEAK || !sound)
        {
            if aim == Aim::Rounding {
                best.break_ties(
                    mdp,
                    far_sighted.unwrap_or_default(),
                    4.0 * (span.min(record) + rounding),
                );
            }
            return Ok(best);
        }

        let mut shaped = mdp.advantages(&values);
        dynamics.all_pairs().for_each(|(state, pair)| shaped[pair] -= middle(&extents, state));
        let shaped = Mdp { dynamics, payoff: &shaped.into(), gamma: 1.0 - leak };
        let goal = Goal::Absolute((1e-9 * span).max(0.25 * rounding) / leak);
        let Optimum { values: step, policy, .. } =
            discounted::optimum(shaped, goal, vec![0.0; n + 1], watch)?;
        far_sighted.get_or_insert(policy);
        let extents = by_class(&step);
        (0..n).for_each(|state| values[state] += step[state] - middle(&extents, state));
    }
}

/// The best gain within each end component, for a policy that never leaves it.
pub fn within(
    dynamics: &Dynamics,
    payoff: &Payoff,
    ends: &EndComponents,
    wanted: impl Fn(usize) -> bool,
    aim: Aim,
    watch: Watch,
) -> Result<Relative> {
    let keep = |state: usize, pair: usize| ends.inner[pair] && wanted(ends.of[state] as usize);
    let part = dynamics
        .all_pairs()
        .any(|(state, pair)| !keep(state, pair))
        .then(|| dynamics.restricted(keep));
    let (inside, payoff) = match &part {
        Some((inside, pairs)) => (inside, Cow::Owned(payoff.of(pairs))),
        None => (dynamics, Cow::Borrowed(payoff)),
    };
    let mut relative = relative_values(inside, &payoff, &ends.of, ends.count, aim, watch)?;
    if let Some((_, pairs)) = &part {
        relative
            .policy
            .iter_mut()
            .for_each(|pair| *pair = *pairs.get(*pair as usize).unwrap_or(pair));
    }
    Ok(relative)
}

/// The optimal gain of each state.
pub struct Gains {
    /// With the end's entry.
    pub values: Vec<f64>,
    pub error: f64,
    /// Relative values of the whole model, if it is one end component.
    pub relative: Option<Relative>,
}

/// Finds each end component's gain, and then the best way to choose among them.
pub fn optimal(dynamics: &Dynamics, payoff: &Payoff, watch: Watch) -> Result<Gains> {
    let n = dynamics.states();
    let ends = EndComponents::new(dynamics, |_, pair| payoff.allows(pair));
    let relative = within(dynamics, payoff, &ends, |_| true, Aim::Rounding, watch)?;
    let width = relative
        .gain
        .iter()
        .map(|gain| 0.5 * gain.span() + f64::EPSILON * gain.magnitude())
        .fold(0.0, f64::max);
    if let ([gain], true) = (&relative.gain[..], dynamics.closed) {
        let mut values = vec![gain.middle(); n + 1];
        values[n] = 0.0;
        return Ok(Gains {
            values,
            error: width,
            relative: (ends.members().count() == n).then_some(relative),
        });
    }
    let free = Payoff::from(
        payoff.expected.iter().map(|&r| if r.is_finite() { 0.0 } else { r }).collect::<Vec<_>>(),
    );
    let quotient = Quotient::new(
        dynamics,
        &free,
        &ends,
        &relative.gain.iter().map(|gain| gain.middle()).collect::<Vec<_>>(),
    );
    let choice = shortest_path::optimum(&quotient.dynamics, &quotient.payoff, None, watch)?;
    // No gain is above the best component's or below the worst's, however long the way there.
    let range = Extent::over(relative.gain).with(0.0);
    let error = choice.error.min(range.span() + vector::largest(&choice.values));
    Ok(Gains { values: quotient.lift(&choice.values), error: width + error, relative: None })
}
