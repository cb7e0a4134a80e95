//! V is some policy's value exactly when min Q_V(s, ·) ≤ V(s) ≤ max Q_V(s, ·) in every state.

use super::Polytope;
use crate::error::reject;
use crate::linalg::{NONE, vector};
use crate::observer::watched;
use crate::parallel::{self, Blocks};
use crate::{Observer, Policy, Result, present};

/// The default tolerance, as a share of the largest value. It is twice that of an evaluation.
const TOLERANCE: f64 = 2e-8;

/// A state's least and greatest advantage, and their pairs. Both are −V(s) if it has no pairs.
#[derive(Clone, Copy, Default)]
pub(super) struct Bracket {
    pub gaps: [f64; 2],
    pub pairs: [u32; 2],
}

/// Some values, and how they stand to the polytope.
pub(super) struct Probe<'a> {
    polytope: &'a Polytope,
    /// Those of the free states, and the end's entry.
    pub values: Vec<f64>,
    /// The error allowed in a value.
    tolerance: f64,
    /// The advantage that this makes as good as 0.
    slack: f64,
}

impl<'a> Probe<'a> {
    fn new(polytope: &'a Polytope) -> Self {
        Self { polytope, values: vec![0.0; polytope.free.len() + 1], tolerance: 0.0, slack: 0.0 }
    }

    /// Takes other values. Returns the first held state whose value does not follow from them.
    fn load(&mut self, given: &[f64], tol: Option<f64>) -> Option<(usize, f64)> {
        let (polytope, mdp) = (self.polytope, self.polytope.mdp());
        let is_whole = given.len() == polytope.model.states().len();
        for (at, (own, &state)) in self.values.iter_mut().zip(polytope.free.iter()).enumerate() {
            *own = given[if is_whole { state } else { at }];
        }
        let size = given.iter().fold(0.0, |size, value| value.abs().max(size));
        self.tolerance = tol.unwrap_or(TOLERANCE * size);
        let rounding = 2.0 * polytope.error(size)
            + mdp.dynamics.rounding * (4.0 * size + mdp.payoff.cancellation);
        self.slack = (1.0 - mdp.gamma) * self.tolerance + rounding;
        if given.len() == polytope.free.len() {
            return None;
        }
        let mut implied = polytope.complete(&self.values).into_iter().enumerate();
        implied.find(|&(state, value)| (value - given[state]).abs() > self.tolerance + rounding)
    }

    #[inline(always)]
    fn gap(&self, state: usize, pair: usize) -> f64 {
        let mdp = self.polytope.mdp();
        mdp.payoff.expected[pair] + mdp.gamma * mdp.dynamics.matrix.times(&self.values).row(pair)
            - self.values[state]
    }

    #[inline(always)]
    pub fn bracket(&self, state: usize) -> Bracket {
        let mut bracket = Bracket { gaps: [-self.values[state]; 2], pairs: [NONE; 2] };
        for pair in self.polytope.mdp().dynamics.pairs(state) {
            let (gap, is_first) = (self.gap(state, pair), bracket.pairs[0] == NONE);
            for (side, wins) in
                [gap < bracket.gaps[0], gap > bracket.gaps[1]].into_iter().enumerate()
            {
                if wins || is_first {
                    (bracket.gaps[side], bracket.pairs[side]) = (gap, pair as u32);
                }
            }
        }
        bracket
    }

    /// The first state that rules the values out.
    fn violation(&self) -> Option<usize> {
        let dynamics = self.polytope.mdp().dynamics;
        let first_in = |mut states: std::ops::Range<usize>| {
            states.find(|&state| {
                let [low, high] = self.bracket(state).gaps;
                low > self.slack || high < -self.slack
            })
        };
        if dynamics.matrix.entries() < parallel::WORTH_A_POOL {
            return first_in(0..dynamics.states());
        }
        let blocks = Blocks::new(dynamics.states(), dynamics.matrix.entries());
        parallel::map(blocks.ranges(), first_in).into_iter().flatten().next()
    }

    /// The chance of each pair under a policy that has these values.
    pub fn chances(&self) -> Vec<f64> {
        let dynamics = self.polytope.mdp().dynamics;
        let mut chance = vec![0.0; dynamics.pair_count()];
        for state in (0..dynamics.states()).filter(|&state| !dynamics.pairs(state).is_empty()) {
            let Bracket { gaps: [low, high], pairs } = self.bracket(state);
            let upper = if high > low { (low / (low - high)).clamp(0.0, 1.0) } else { 1.0 };
            chance[pairs[0] as usize] += 1.0 - upper;
            chance[pairs[1] as usize] += upper;
        }
        chance
    }
}

impl Polytope {
    fn check_values(&self, values: &[f64], width: usize, tol: Option<f64>) -> Result<()> {
        crate::error::check_tolerance(tol)?;
        self.check_width(width)?;
        if !values.len().is_multiple_of(width) {
            reject!(
                "{} do not make value functions of {width} each",
                present::count(values.len(), "number")
            );
        }
        if !vector::is_finite(values) {
            let at = values.iter().position(|value| !value.is_finite()).unwrap_or(0);
            reject!(
                "entry {} of value function {} is {}; it must be finite",
                at % width,
                at / width,
                values[at]
            );
        }
        Ok(())
    }

    /// Values that are known to lie inside. If they do not, the error names a state that shows it.
    pub(super) fn inside(&self, values: &[f64], tol: Option<f64>) -> Result<Probe<'_>> {
        self.check_values(values, values.len(), tol)?;
        let (mut probe, states) = (Probe::new(self), self.model.states());
        if let Some((state, implied)) = probe.load(values, tol) {
            let (given, implied) = present::apart(values[state], implied);
            reject!(
                "no such policy has these values: state {} is not free, and the free states' \
                 values make it worth {implied}, not {given}",
                states.get(state)
            );
        }
        let Some(at) = probe.violation() else { return Ok(probe) };
        let ([low, high], value) = (probe.bracket(at).gaps, probe.values[at]);
        let (gap, side) = if low > probe.slack { (low, "least") } else { (high, "most") };
        let (given, reached) = present::apart(value, value + gap);
        reject!(
            "no policy has these values: given them, state {} is worth at {side} {reached} \
             whatever is done there, not {given}",
            states.get(self.free[at])
        )
    }

    /// Whether each of some value functions, of `width` entries each, is that of a policy.
    ///
    /// Each takes one sweep. If the answer is yes, some policy's values are within `tol` of it,
    /// besides rounding. The default is 2e-8 of its largest entry. If it is no, none equal it.
    pub fn contains(
        &self,
        values: &[f64],
        width: usize,
        tol: Option<f64>,
        observer: &dyn Observer,
    ) -> Result<Vec<bool>> {
        self.check_values(values, width, tol)?;
        let count = values.len() / width;
        let work = count.saturating_mul(self.mdp().dynamics.matrix.entries() + width);
        watched(work, observer, |watch| {
            let mut inside = vec![false; count];
            let checked =
                parallel::map(Blocks::new(count, work).split(&mut inside), |(range, inside)| {
                    watch.check("testing values", None)?;
                    let mut probe = Probe::new(self);
                    for (inside, values) in
                        inside.iter_mut().zip(values[range.start * width..].chunks(width))
                    {
                        *inside = probe.load(values, tol).is_none() && probe.violation().is_none();
                    }
                    Ok(())
                });
            checked.into_iter().collect::<Result<()>>().map(|()| inside)
        })
    }

    /// A policy with the given values, to within `tol` as for [`contains`](Self::contains). It
    /// mixes at most two actions in each free state.
    ///
    /// For a point outside, the error names a state that rules it out.
    pub fn policy_for(&self, values: &[f64], tol: Option<f64>) -> Result<Policy> {
        Ok(self.policy(&self.inside(values, tol)?.chances()))
    }

    /// The semi-deterministic faces that some values lie on: each free state and action such that a
    /// policy with these values always takes that action there.
    ///
    /// A point on the boundary lies on at least one (Corollary 3).
    pub fn faces_at(&self, values: &[f64], tol: Option<f64>) -> Result<Vec<(usize, usize)>> {
        let probe = self.inside(values, tol)?;
        // An error in the values moves an advantage by up to twice as much.
        let is_tight = |&(state, pair): &(usize, usize)| {
            probe.gap(state, pair).abs() <= probe.slack + 2.0 * probe.tolerance
        };
        let tight = self.mdp().dynamics.all_pairs().filter(is_tight);
        Ok(tight.map(|(state, pair)| (self.free[state], self.action(pair))).collect())
    }
}
