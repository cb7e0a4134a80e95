//! Expected total reward: discount 1.
//!
//! Loops that pay are found first. Loops that earn nothing are then collapsed, each into one state
//! that may stop, and what remains is a shortest path.

use super::ends::{EndComponents, Inflow, Quotient};
use super::gain::Aim;
use super::{Mdp, Optimum, Payoff, gain, shortest_path};
use crate::error::reject;
use crate::linalg::vector::Extent;
use crate::linalg::{NONE, vector};
use crate::observer::Watch;
use crate::{Labels, Result, present};

/// A loop that leaves the total reward without a finite limit.
#[derive(Clone, Debug)]
pub struct Endless {
    /// Whether it pays for ever. If not, its rewards cancel, and the total swings as it goes round.
    pub pays: bool,
    pub states: Vec<u32>,
}

impl Endless {
    pub fn describe(&self, labels: &Labels, name: &str) -> String {
        let states =
            present::some_of(self.states.iter().map(|&state| labels.get(state as usize)), 10);
        let plural = if self.states.len() == 1 { "" } else { "s" };
        match self.pays {
            true => format!("under '{name}' a loop through state{plural} {states} pays for ever"),
            false => format!(
                "under '{name}' the total has no limit on a loop through state{plural} \
                 {states}, whose rewards cancel"
            ),
        }
    }

    /// Refuses values that have no limit.
    pub fn check(endless: Option<&Self>, labels: &Labels, name: &str) -> Result<()> {
        match endless {
            Some(endless) => reject!(
                "at discount 1, {}. Use a discount below 1, a horizon, or the average reward",
                endless.describe(labels, name)
            ),
            None => Ok(()),
        }
    }
}

/// What the loops with rewards of both signs come to.
struct Loops {
    /// The states of the end components where a policy can earn for ever, and such a policy.
    paying: Vec<bool>,
    policy: Vec<u32>,
    /// A potential under which every loop that earns nothing has no rewards at all.
    potential: Vec<f64>,
    /// Shaped rewards within this of 0 are 0.
    tolerance: f64,
}

impl Loops {
    fn new(mdp: Mdp, watch: Watch) -> Result<Self> {
        let Mdp { dynamics, payoff, .. } = mdp;
        let n = dynamics.states();
        let tolerance = dynamics.rounding * payoff.cancellation;
        let mut loops = Self {
            paying: vec![false; n + 1],
            policy: vec![NONE; n],
            potential: vec![0.0; n + 1],
            tolerance,
        };
        if payoff.expected.iter().all(|&reward| reward <= tolerance) {
            return Ok(loops);
        }
        let ends = EndComponents::new(dynamics, |_, pair| payoff.allows(pair));
        let mut rewards = vec![Extent::EMPTY; ends.count];
        for (state, pair) in dynamics.all_pairs().filter(|&(_, pair)| ends.inner[pair]) {
            let extent = &mut rewards[ends.of[state] as usize];
            *extent = extent.with(payoff.expected[pair]);
        }
        let tempting = |component: usize| rewards[component].high > tolerance;
        // With no losses to set against it, any reward that can be repeated pays.
        let mut anchored = vec![false; ends.count];
        for (state, pair) in dynamics.all_pairs().filter(|&(_, pair)| ends.inner[pair]) {
            let component = ends.of[state] as usize;
            let best = tempting(component)
                && rewards[component].low >= 0.0
                && payoff.expected[pair] == rewards[component].high;
            if best && !std::mem::replace(&mut anchored[component], true) {
                (loops.paying[state], loops.policy[state]) = (true, pair as u32);
            }
        }
        if anchored.contains(&true) {
            Inflow::new(dynamics, |pair| ends.inner[pair]).attract(
                &mut loops.paying,
                &mut loops.policy,
                |_, _| true,
            );
        }
        let mixed = |component: usize| tempting(component) && !anchored[component];
        if !(0..ends.count).any(mixed) {
            return Ok(loops);
        }
        let relative = gain::within(dynamics, payoff, &ends, mixed, Aim::Sign, watch)?;
        for (component, state) in ends.members().filter(|&(component, _)| mixed(component)) {
            let gain = relative.gain[component];
            if gain.low > 0.0 {
                (loops.paying[state], loops.policy[state]) = (true, relative.policy[state]);
            } else if gain.high >= 0.0 {
                loops.potential[state] = relative.values[state];
                loops.tolerance = loops.tolerance.max(8.0 * gain.span());
            }
        }
        Ok(loops)
    }
}

/// The states that a policy visits for ever, among those that pass `keep`.
pub fn recurrent(mdp: Mdp, policy: &[u32], keep: impl Fn(usize) -> bool) -> Vec<u32> {
    let classes = EndComponents::new(mdp.dynamics, |state, pair| {
        keep(state) && policy[state] as usize == pair
    });
    classes.members().map(|(_, state)| state as u32).collect()
}

/// Staying for ever in a loop with no rewards is worth 0, where `may_rest` allows it. A state that
/// can reach a loop that pays is worth inf, and one that cannot avoid losing for ever -inf.
pub fn optimum(
    mdp: Mdp,
    may_rest: impl Fn(usize) -> bool,
    guess: Option<Vec<f64>>,
    watch: Watch,
) -> Result<Optimum> {
    let Mdp { dynamics, payoff, .. } = mdp;
    let n = dynamics.states();
    let Loops { mut paying, mut policy, potential, tolerance } = Loops::new(mdp, watch)?;
    let mut endless = None;
    if paying.contains(&true) {
        endless =
            Some(Endless { pays: true, states: recurrent(mdp, &policy, |state| paying[state]) });
        Inflow::new(dynamics, |pair| payoff.allows(pair)).attract(
            &mut paying,
            &mut policy,
            |_, _| true,
        );
    }

    let size = vector::largest(&potential);
    let mut shaped = Payoff {
        expected: mdp.advantages(&potential),
        cancellation: payoff.cancellation + 2.0 * size,
    };
    dynamics
        .all_pairs()
        .filter(|&(state, _)| paying[state])
        .for_each(|(_, pair)| shaped.expected[pair] = f64::NEG_INFINITY);
    let free = EndComponents::new(dynamics, |_, pair| shaped.expected[pair].abs() <= tolerance);
    let silent = dynamics.rounding * payoff.cancellation;
    let rests = EndComponents::new(dynamics, |state, pair| {
        free.inner[pair] && payoff.expected[pair].abs() <= silent && may_rest(state)
    });
    // In each free component, the best place to rest and what that is worth after shaping.
    let (mut place, mut stop) = (vec![NONE; free.count], vec![f64::NEG_INFINITY; free.count]);
    for (rest, state) in rests.members() {
        let component = free.of[state] as usize;
        if -potential[state] > stop[component] {
            (place[component], stop[component]) = (rest as u32, -potential[state]);
        }
    }

    let quotient = Quotient::new(dynamics, &shaped, &free, &stop);
    drop(shaped);
    let inner = shortest_path::optimum(
        &quotient.dynamics,
        &quotient.payoff,
        guess.filter(|_| size == 0.0),
        watch,
    )?;
    let mut values = quotient.lift(&inner.values);
    (0..n).for_each(|state| {
        values[state] = if paying[state] { f64::INFINITY } else { values[state] + potential[state] }
    });

    // In a collapsed component, one state takes the way out or some rest, and the others go there.
    let mut settled = paying;
    let mut resting = vec![false; rests.count];
    for (leader, &pair) in inner.policy.iter().enumerate() {
        match quotient.origin.get(pair as usize) {
            Some(&NONE) => resting[place[free.of[leader] as usize] as usize] = true,
            Some(&pair) => {
                let state =
                    if free.of[leader] == NONE { leader } else { dynamics.state_of(pair as usize) };
                (policy[state], settled[state]) = (pair, true);
            }
            None => {}
        }
    }
    for (state, pair) in dynamics
        .all_pairs()
        .filter(|&(state, pair)| rests.inner[pair] && resting[rests.of[state] as usize])
    {
        (policy[state], settled[state]) = (pair as u32, true);
    }
    Inflow::new(dynamics, |pair| free.inner[pair]).attract(&mut settled, &mut policy, |_, _| true);
    dynamics
        .all_pairs()
        .filter(|&(state, pair)| !settled[state] && free.inner[pair])
        .for_each(|(state, pair)| policy[state] = pair as u32);

    // Going round a loop whose rewards cancel might beat a value below 0, and has no total.
    let mut swing = vec![Extent::EMPTY; free.count];
    free.members()
        .for_each(|(component, state)| swing[component] = swing[component].with(potential[state]));
    let error =
        inner.error + if size > 0.0 { tolerance * free.members().count() as f64 } else { 0.0 };
    let doubtful = free.members().find(|&(component, state)| {
        swing[component].span() > error && values[state] < -error && may_rest(state)
    });
    let endless = endless.or(doubtful.map(|(doubtful, _)| {
        let states = free
            .members()
            .filter(|&(component, _)| component == doubtful)
            .map(|(_, state)| state as u32);
        Endless { pays: false, states: states.collect() }
    }));
    Ok(Optimum { values, policy, error, endless })
}
