//! The verdict on two rewards that are not equivalent, under known dynamics.

use super::equivalence::SWAMPED;
use super::order::{Advantages, Order};
use super::regret::{Departure, Rankings, Standing};
use super::side::Contender;
use super::stage::{Goals, Measured, Pairing, Stage};
use super::{SAVE_DOUBLES, Verdict};
use crate::linalg::vector;
use crate::solve::ties::Ranking;
use crate::solve::total::Endless;
use crate::{Labels, Result};

/// A regret below this share of the largest value is negligible when it rests on unresolved ties.
const NEGLIGIBLE: f64 = 1e-9;

pub struct Behaviour {
    pub verdict: Verdict,
    pub reason: Option<String>,
    pub note: Option<String>,
    pub regret: Option<Measured>,
    /// What the reference's optimal policy earns.
    pub best: f64,
    pub witness: Option<Pairing>,
    pub departures: Vec<Departure>,
}

/// What a measured regret amounts to.
#[derive(Clone, Copy, PartialEq)]
enum Weight {
    Negligible,
    Real,
    /// The candidate has ever worse optimal policies.
    Unbounded,
    /// It has worse ones, which run too long to be evaluated.
    AtLeast,
    /// It rests on the candidate's actions being too close to tell apart.
    OnTies,
    /// It is within the rounding of the reference (0) or the candidate (1), which is too coarse.
    InRounding(usize),
    /// The worst policy has no total that doubles can find.
    Undefined,
}

struct Trial<'a> {
    stage: Stage<'a>,
    sides: &'a [Contender; 2],
    rankings: Rankings<'a>,
    largest_slack: [f64; 2],
    /// The size of the candidate over that of the reference.
    scale: f64,
    /// How often an error at one step can add up. At discount 1, errors of values count that already.
    horizon: f64,
}

pub fn judge(stage: Stage, sides: &[Contender; 2], states: &Labels) -> Result<Behaviour> {
    let mut trial = Trial::new(stage, sides, states)?;
    let endless = trial.rankings.candidate.optimum.endless.as_ref();
    let endless = endless.map(|endless| (endless.pays, endless.describe(states, &sides[1].name)));
    let [best, own_best] = [&trial.rankings.reference, &trial.rankings.candidate]
        .map(|ranking| stage.measure(&ranking.optimum.values, &ranking.optimum.error));
    let undecided = |reason: String| Behaviour {
        verdict: Verdict::Undecided,
        reason: Some(reason),
        note: None,
        regret: None,
        best: best.value,
        witness: None,
        departures: Vec::new(),
    };
    let no_total = |cause: &str| {
        undecided(format!("at discount 1, {cause}. Use a discount below 1, or another start."))
    };
    match &endless {
        Some((false, cause)) => return Ok(no_total(cause)),
        _ if best.value.min(own_best.value) == f64::NEG_INFINITY => {
            return Ok(no_total("every policy may lose for ever from the start"));
        }
        _ if best.error.max(own_best.error).is_infinite() => {
            return Ok(no_total("some policies take too long to end for double precision"));
        }
        _ => {}
    }

    let (mut witness, mut regret, mut weight) = trial.regret()?;
    if weight == Weight::OnTies && stage.gamma < 1.0 {
        trial.rankings.sharpen_candidate()?;
        (witness, regret, weight) = trial.regret()?;
    }
    let decided = |verdict, regret, witness| Behaviour {
        verdict,
        reason: None,
        regret: Some(regret),
        witness,
        ..undecided(String::new())
    };
    let no_regret =
        Measured { value: 0.0, error: trial.doubt().max(regret.value.abs() + regret.error) };

    // Rounding the candidate can cause a small regret between rewards that rank policies alike.
    let slack = trial.largest_slack[1] + trial.scale * trial.largest_slack[0];
    let may_be_rounding = weight == Weight::Real
        && endless.is_none()
        && regret.value * trial.scale <= 8.0 * trial.horizon * slack;
    if weight == Weight::Negligible || may_be_rounding {
        let advantages = Advantages::new(stage, trial.rankings.goals, trial.largest_slack)?;
        let explained =
            |scale: f64| match &witness {
                Some(witness) if may_be_rounding => Ok(regret.value * scale
                    <= trial.sway(witness, 1)? + scale * trial.sway(witness, 0)?),
                _ => Ok(true),
            };
        match advantages.order() {
            Order::Same { scale } if explained(scale)? => {
                return Ok(decided(Verdict::SameOrder, no_regret, None));
            }
            _ if !may_be_rounding => {
                return Ok(decided(Verdict::SameOptimum, no_regret, advantages.reversal()?));
            }
            Order::Swamped if explained(trial.scale)? => weight = Weight::InRounding(1),
            _ => {}
        }
    }

    let unclear = |cause: String| Behaviour {
        regret: Some(regret),
        ..undecided(format!("the regret {cause}. {SAVE_DOUBLES}"))
    };
    let note = match weight {
        Weight::Undefined => {
            return Ok(no_total("the worst policy's total is beyond double precision"));
        }
        Weight::InRounding(side) => {
            return Ok(unclear(format!("is within the rounding of {}", sides[side].described)));
        }
        Weight::OnTies => {
            return Ok(unclear(format!(
                "rests on actions whose values under {} are too close to tell apart",
                sides[1].described
            )));
        }
        Weight::Unbounded => Some(
            "The candidate does not mind how long a costly loop goes on, so there is no worst \
             policy."
                .into(),
        ),
        Weight::AtLeast => Some(
            "The regret is at least this: the worst policy runs too long to be evaluated.".into(),
        ),
        _ => endless.map(|(_, cause)| format!("At discount 1, {cause}.")),
    };
    let departures = witness
        .as_ref()
        .map(|witness| trial.rankings.departures(&witness.policies[1]))
        .transpose()?;
    Ok(Behaviour {
        note,
        departures: departures.unwrap_or_default(),
        ..decided(Verdict::Different, regret, witness)
    })
}

impl<'a> Trial<'a> {
    fn new(stage: Stage<'a>, sides: &'a [Contender; 2], states: &Labels) -> Result<Self> {
        let [reference, candidate] = sides;
        let scale = candidate.norm / reference.norm;
        let rank = |goals: &Goals, guess: Option<&[f64]>| {
            Ranking::new(stage.mdp(&goals.payoff), &goals.magnitude, guess, stage.watch)
        };
        let first = rank(&reference.goals, None)?;
        Endless::check(first.optimum.endless.as_ref(), states, &reference.name)?;
        // Were the rewards equivalent, this would be the candidate's optimum.
        let guess = |state: usize| {
            scale * (first.optimum.values[state] + reference.potential[state])
                - candidate.potential[state]
        };
        let second = rank(
            &candidate.goals,
            Some(&(0..stage.graph.states()).map(guess).collect::<Vec<_>>()),
        )?;
        Ok(Self {
            stage,
            sides,
            rankings: Rankings {
                stage,
                goals: [&reference.goals, &candidate.goals],
                reference: first,
                candidate: second,
            },
            largest_slack: sides.each_ref().map(|side| vector::largest(&side.slack)),
            scale,
            horizon: if stage.gamma < 1.0 { 1.0 / (1.0 - stage.gamma) } else { 1.0 },
        })
    }

    /// The most that a policy of the reference's tied actions can lose.
    fn doubt(&self) -> f64 {
        let reference = &self.rankings.reference;
        self.horizon * (reference.largest_tie + 2.0 * vector::largest(&reference.optimum.error))
    }

    /// The most by which one reward's rounding can move the difference between two policies.
    fn sway(&self, witness: &Pairing, side: usize) -> Result<f64> {
        let ([best, worst], slack) =
            (&witness.policies, Goals::from(self.sides[side].slack.clone()));
        let sway = self.stage.earnings(best, &slack, None)?.value
            + self.stage.earnings(worst, &slack, None)?.value;
        Ok(if sway.is_finite() { sway } else { 0.0 })
    }

    /// The worst of the candidate's optimal policies, what it loses, and what that amounts to.
    fn regret(&self) -> Result<(Option<Pairing>, Measured, Weight)> {
        if !self.rankings.can_part() {
            return Ok((None, Measured { value: 0.0, error: 0.0 }, Weight::Negligible));
        }
        let (witness, standing) = self.rankings.witness()?;
        let regret = witness.reference[0].less(witness.reference[1]);
        let (regret, weight) = match standing {
            Standing::Unbounded => (Measured { value: f64::INFINITY, ..regret }, Weight::Unbounded),
            Standing::Unknown if regret.sign() > 0 => {
                (Measured { error: f64::INFINITY, ..regret }, Weight::AtLeast)
            }
            Standing::Unknown => (regret, Weight::Undefined),
            Standing::Worst => (regret, self.weigh(&witness, regret)?),
        };
        Ok((Some(witness), regret, weight))
    }

    fn weigh(&self, witness: &Pairing, regret: Measured) -> Result<Weight> {
        let Rankings { reference, candidate, .. } = &self.rankings;
        if regret.value.is_nan() || regret.error.is_infinite() {
            return Ok(Weight::Undefined);
        }
        if candidate.optimum.endless.is_some() {
            return Ok(Weight::Real);
        }
        let total = self.stage.gamma == 1.0;
        let largest = vector::largest_finite(&reference.optimum.values);
        let near_rounding = total || regret.value <= 2.0 * self.largest_slack[0] * self.horizon;
        if regret.sign() <= 0 || (near_rounding && regret.value <= self.sway(witness, 0)?) {
            let small = regret.value + regret.error
                <= SWAMPED * largest.min(vector::largest(&reference.gap));
            return Ok(if small || regret.value == 0.0 {
                Weight::Negligible
            } else {
                Weight::InRounding(0)
            });
        }
        // The loss that ties too fine for doubles could bring, in the reference's units.
        let unresolved = 4.0
            * self.horizon
            * vector::largest(&candidate.optimum.error).max(candidate.largest_tie)
            / self.scale;
        let on_ties = !self.sides[1].is_flat
            && regret.value <= unresolved
            && (total || self.rankings.least_regret()?.sign() <= 0);
        Ok(match on_ties {
            true if regret.value <= NEGLIGIBLE * largest => Weight::Negligible,
            true => Weight::OnTies,
            false => Weight::Real,
        })
    }
}
