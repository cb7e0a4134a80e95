//! The dynamics under which two rewards are compared.

use crate::Result;
use crate::model::Graph;
use crate::observer::Watch;
use crate::solve::{Dynamics, Mdp, Payoff, from_start};

#[derive(Clone, Copy)]
pub struct Stage<'a> {
    pub graph: &'a Graph,
    pub gamma: f64,
    pub start: &'a [f64],
    pub watch: Watch<'a>,
}

/// A reward on the pairs.
pub struct Goals {
    pub payoff: Payoff,
    /// The expected absolute reward of each pair.
    pub magnitude: Vec<f64>,
}

impl From<Vec<f64>> for Goals {
    /// For a reward that is nowhere negative, unless it forbids the pair.
    fn from(expected: Vec<f64>) -> Self {
        Self { magnitude: expected.iter().map(|r| r.max(0.0)).collect(), payoff: expected.into() }
    }
}

/// A number that is off by at most `error`.
#[derive(Clone, Copy, Debug)]
pub struct Measured {
    pub value: f64,
    pub error: f64,
}

impl Measured {
    pub fn less(self, other: Self) -> Self {
        Self { value: self.value - other.value, error: self.error + other.error }
    }

    /// -1 or 1, or 0 if the error allows either.
    pub fn sign(self) -> i8 {
        i8::from(self.value > self.error) - i8::from(self.value < -self.error)
    }
}

/// A policy, as the chance of each pair, with its Markov chain.
pub struct Followed {
    pub chance: Vec<f64>,
    pub chain: Dynamics,
}

impl Stage<'_> {
    pub fn dynamics(&self) -> &Dynamics {
        &self.graph.dynamics
    }

    pub fn mdp<'b>(&'b self, payoff: &'b Payoff) -> Mdp<'b> {
        Mdp { dynamics: self.dynamics(), payoff, gamma: self.gamma }
    }

    pub fn follow(&self, chance: Vec<f64>) -> Followed {
        Followed { chain: self.dynamics().mixed(&chance), chance }
    }

    pub fn measure(&self, values: &[f64], error: &[f64]) -> Measured {
        let value = from_start(self.start, values);
        let sizes: Vec<f64> = values.iter().map(|value| value.abs()).collect();
        let rounding = if value.is_finite() {
            2.0 * f64::EPSILON * from_start(self.start, &sizes)
        } else {
            0.0
        };
        Measured { value, error: from_start(self.start, error) + rounding }
    }

    /// What a policy earns from the start.
    pub fn earnings(
        &self,
        policy: &Followed,
        goals: &Goals,
        guess: Option<&[f64]>,
    ) -> Result<Measured> {
        let mix = |payoff: &Payoff| self.dynamics().mixed_payoff(&policy.chance, payoff);
        let (payoff, magnitude) = (mix(&goals.payoff), mix(&goals.magnitude.clone().into()));
        let mdp = Mdp { dynamics: &policy.chain, payoff: &payoff, gamma: self.gamma };
        let precise = mdp.precise(&magnitude.expected, guess, self.watch)?;
        Ok(self.measure(&precise.values, &precise.error))
    }
}

/// Two policies with what each earns under the reference and under the candidate.
pub struct Pairing {
    pub policies: [Followed; 2],
    pub reference: [Measured; 2],
    pub candidate: [Measured; 2],
}
