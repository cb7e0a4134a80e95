//! Total reward in a model where every loop loses: a stochastic shortest path.

use super::ends::Inflow;
use super::{Dynamics, Goal, Mdp, Optimum, Payoff, discounted};
use crate::Result;
use crate::linalg::resolvent::Resolvent;
use crate::linalg::{Chain, NONE, Sparse, vector};
use crate::observer::Watch;

/// A discount under which the fast solver finds a policy that is nearly right.
const NEARLY_ONE: f64 = 1.0 - 1e-6;
/// Rounds without a smaller residual, after which doubles are exhausted.
const IDLE_ROUNDS: usize = 4;
const MOST_NOISY_ROUNDS: usize = 100;
/// Failed evaluations, after which a policy is taken to run too long for doubles.
const MOST_FAILURES: usize = 4;

struct Paths<'a> {
    dynamics: &'a Dynamics,
    inflow: Inflow<'a>,
    watch: Watch<'a>,
}

/// The states from which no policy is sure to end have the value -inf.
pub fn optimum(
    dynamics: &Dynamics,
    payoff: &Payoff,
    guess: Option<Vec<f64>>,
    watch: Watch,
) -> Result<Optimum> {
    let n = dynamics.states();
    let paths =
        Paths { dynamics, inflow: Inflow::new(dynamics, |pair| payoff.allows(pair)), watch };
    let mut safe: Vec<bool> = (0..dynamics.pair_count()).map(|pair| payoff.allows(pair)).collect();
    let mut policy = vec![NONE; n];
    loop {
        let mut ends = paths.resting();
        paths.inflow.attract(&mut ends, &mut policy, |_, pair| safe[pair]);
        let before = safe.clone();
        dynamics.all_pairs().for_each(|(state, pair)| safe[pair] &= ends[state]);
        paths.inflow.erode(&mut safe, (0..n).filter(|&state| !ends[state]).collect());
        if safe == before {
            break;
        }
    }
    if safe.contains(&false) {
        let (rest, pairs) = dynamics.restricted(|_, pair| safe[pair]);
        let mut optimum = optimum(&rest, &payoff.of(&pairs), guess, watch)?;
        for (state, choice) in optimum.policy.iter_mut().enumerate() {
            match pairs.get(*choice as usize) {
                Some(&pair) => *choice = pair,
                None if dynamics.pairs(state).is_empty() => {}
                None => {
                    let any = dynamics.pairs(state).find(|&pair| payoff.allows(pair));
                    (optimum.values[state], *choice) =
                        (f64::NEG_INFINITY, any.map_or(NONE, |pair| pair as u32));
                }
            }
        }
        return Ok(optimum);
    }

    let mut values = guess.unwrap_or_else(|| vec![0.0; n + 1]);
    (0..n).filter(|&state| policy[state] == NONE).for_each(|state| values[state] = 0.0);
    if (0..n).any(|state| dynamics.pairs(state).len() > 1) {
        let near = discounted::optimum(
            Mdp { dynamics, payoff, gamma: NEARLY_ONE },
            Goal::Relative(1e-5),
            values,
            watch,
        )?;
        (values, policy) = (near.values, paths.ending(near.policy, &policy));
    }
    let rounding = paths.improve(payoff, &mut values, &mut policy, 0.0)?;
    let error = rounding
        .map_or(Ok(f64::INFINITY), |rounding| paths.certify(payoff, &values, &policy, rounding))?;
    Ok(Optimum { values, policy, error, endless: None })
}

impl Paths<'_> {
    /// The end, and the states with no pairs.
    fn resting(&self) -> Vec<bool> {
        let n = self.dynamics.states();
        (0..=n).map(|state| state == n || self.dynamics.pairs(state).is_empty()).collect()
    }

    /// `policy` wherever it can end, and elsewhere `fallback`, which always can.
    fn ending(&self, policy: Vec<u32>, fallback: &[u32]) -> Vec<u32> {
        let mut mended = fallback.to_vec();
        self.inflow.attract(&mut self.resting(), &mut mended, |state, pair| {
            policy[state] as usize == pair
        });
        mended
    }

    /// Policy iteration from a policy that ends, until no pair's advantage and no residual is
    /// above `slack` or rounding. Returns a bound on the rounding of an advantage, or `None` if
    /// a policy could not be evaluated.
    fn improve(
        &self,
        payoff: &Payoff,
        values: &mut [f64],
        policy: &mut Vec<u32>,
        slack: f64,
    ) -> Result<Option<f64>> {
        let (dynamics, n) = (self.dynamics, policy.len());
        let (mut resolvent, mut p) = (Resolvent::new(n), Sparse::empty(0));
        let (mut residual, mut best, mut idle, mut noisy) = (vec![0.0; n], f64::INFINITY, 0, 0);
        let mut failures = 0;
        p.select(&dynamics.matrix, policy);
        loop {
            let reward = |state: usize| payoff.expected.get(policy[state] as usize).unwrap_or(&0.0);
            p.apply(
                values,
                &mut residual,
                |state, next| reward(state) + next - values[state],
                |_, _| (),
            );
            let (size, missed) = (vector::largest(values), vector::largest(&residual));
            let rounding = dynamics.rounding * (2.0 * size + payoff.cancellation);
            let enough = slack.max(0.25 * rounding);
            self.watch.check("solving", None)?;
            (idle, best) = if missed < 0.5 * best { (0, missed) } else { (idle + 1, best) };
            if missed > enough
                && (idle < IDLE_ROUNDS || (missed > 4.0 * rounding && resolvent.strengthen()))
            {
                let chain = Chain { p: &p, gamma: 1.0, closed: false };
                let done = resolvent.correct(
                    chain,
                    values,
                    &mut residual,
                    (1e-9 * missed).max(0.5 * enough),
                    false,
                    self.watch,
                )?;
                failures += usize::from(!done);
                if failures > MOST_FAILURES || !missed.is_finite() {
                    return Ok(None);
                }
                continue;
            }

            let advantage = Mdp { dynamics, payoff, gamma: 1.0 }.advantages(values);
            let (mut better, mut gain) = (policy.clone(), 0.0f64);
            for (state, pair) in dynamics.all_pairs() {
                if advantage[pair] > advantage[better[state] as usize].max(enough.max(missed)) {
                    (better[state], gain) = (pair as u32, gain.max(advantage[pair]));
                }
            }
            // Only rounding can close a loop, and the states on it keep their actions.
            let better = self.ending(better, policy);
            noisy += usize::from(gain < 1e6 * rounding.max(missed) || missed.is_nan());
            if better == *policy || noisy > MOST_NOISY_ROUNDS {
                return Ok(Some(rounding));
            }
            (*policy, best, failures) = (better, f64::INFINITY, failures.saturating_sub(1));
            p.select(&dynamics.matrix, policy);
            resolvent.forget();
        }
    }

    /// The most that any policy can collect of `excess`, or infinity if that cannot be shown.
    ///
    /// Any W with W ≥ excess + PW for every pair bounds it. W is found by solving with a margin
    /// added, and is then checked.
    fn ceiling(&self, excess: Vec<f64>, policy: &[u32], margin: f64) -> Result<f64> {
        let padded = Payoff::from(excess.iter().map(|excess| excess + margin).collect::<Vec<_>>());
        let mut ceiling = vec![0.0; policy.len() + 1];
        let rounding = self.improve(&padded, &mut ceiling, &mut policy.to_vec(), 0.25 * margin)?;
        let breach = Mdp { dynamics: self.dynamics, payoff: &excess.into(), gamma: 1.0 }
            .advantages(&ceiling);
        let holds =
            rounding.is_some_and(|rounding| breach.iter().all(|&breach| breach <= -rounding));
        Ok(if holds { vector::largest(&ceiling) } else { f64::INFINITY })
    }

    /// Bounds the optimum above `values`, plus the policy's value below them.
    fn certify(
        &self,
        payoff: &Payoff,
        values: &[f64],
        policy: &[u32],
        rounding: f64,
    ) -> Result<f64> {
        let advantage = Mdp { dynamics: self.dynamics, payoff, gamma: 1.0 }.advantages(values);
        let doubt = |advantage: f64| advantage + rounding + 8.0 * f64::EPSILON * advantage.abs();
        let mut below = vec![f64::NEG_INFINITY; advantage.len()];
        policy
            .iter()
            .filter(|&&pair| pair != NONE)
            .for_each(|&pair| below[pair as usize] = doubt(-advantage[pair as usize]));
        let above = advantage.into_iter().map(doubt).collect();
        Ok(self.ceiling(above, policy, 0.25 * rounding)?
            + self.ceiling(below, policy, 0.25 * rounding)?)
    }
}
