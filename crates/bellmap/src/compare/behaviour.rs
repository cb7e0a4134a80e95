//! The verdict on two rewards that are not equivalent, under known dynamics.

use super::equivalence::SWAMPED;
use super::order::{Advantages, Order};
use super::regret::{Departure, Rankings};
use super::side::Side;
use super::stage::{Goals, Measured, Pairing, Stage};
use super::{SAVE_DOUBLES, Verdict};
use crate::linalg::vector;
use crate::model::Graph;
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
enum Regret {
    Negligible,
    Real,
    Unclear(String),
}

/// What is kept of a [`Side`] once only its expectations matter.
pub struct Contender {
    name: String,
    /// The name and the precision, for messages.
    described: String,
    goals: Goals,
    /// How far each pair's expected reward may be off.
    slack: Vec<f64>,
    norm: f64,
    /// Whether the reward is only shaping, so that its ties are real.
    is_flat: bool,
    potential: Vec<f64>,
}

impl Contender {
    /// `probability_rounding` is the relative error of the probabilities.
    pub fn new(side: Side, graph: &Graph, probability_rounding: f64) -> Self {
        let dynamics = &graph.dynamics;
        let goals = Goals {
            payoff: dynamics.expect(&side.reward),
            magnitude: dynamics.expect(&side.magnitude).expected,
        };
        let mut slack = dynamics.expect(&side.slack(graph)).expected;
        vector::update(&mut slack, &goals.magnitude, |slack, magnitude| {
            slack + probability_rounding * magnitude
        });
        let (norm, is_flat) = (side.form.norm, side.form.norm <= 1e3 * side.form.rounding);
        Self {
            name: side.name.into(),
            described: side.describe(),
            goals,
            slack,
            norm,
            is_flat,
            potential: side.form.core_potential,
        }
    }
}

pub fn judge(stage: Stage, sides: &[Contender; 2], states: &Labels) -> Result<Behaviour> {
    let [reference, candidate] = sides;
    let goals = [&reference.goals, &candidate.goals];
    let largest_slack = sides.each_ref().map(|side| vector::largest(&side.slack));
    let scale = candidate.norm / reference.norm;

    let rank = |goals: &Goals, guess| {
        Ranking::new(stage.mdp(&goals.payoff), &goals.magnitude, guess, stage.watch)
    };
    let first = rank(goals[0], None)?;
    Endless::check(first.optimum.endless.as_ref(), states, &reference.name)?;
    // Were the rewards equivalent, this would be the candidate's optimum.
    let guess = (0..stage.graph.states()).map(|state| {
        scale * (first.optimum.values[state] + reference.potential[state])
            - candidate.potential[state]
    });
    let guess: Vec<f64> = guess.collect();
    let second = rank(goals[1], Some(&guess))?;
    drop(guess);
    let rankings = Rankings { stage, goals, reference: first, candidate: second };
    let [best, own_best] = [&rankings.reference, &rankings.candidate]
        .map(|ranking| stage.measure(&ranking.optimum.values, &ranking.optimum.error));
    // At discount 1 the errors of values already count every step.
    let horizon = if stage.gamma < 1.0 { 1.0 / (1.0 - stage.gamma) } else { 1.0 };
    let doubt =
        rankings.reference.largest_tie + 2.0 * vector::largest(&rankings.reference.optimum.error);
    let no_regret = Measured { value: 0.0, error: doubt * horizon };
    let mut behaviour = Behaviour {
        verdict: Verdict::SameOptimum,
        reason: None,
        note: None,
        regret: None,
        best: best.value,
        witness: None,
        departures: Vec::new(),
    };

    let endless = rankings.candidate.optimum.endless.as_ref();
    let no_total = match endless {
        Some(endless) if !endless.pays => Some(endless.describe(states, &candidate.name)),
        _ if best.value.min(own_best.value) == f64::NEG_INFINITY => {
            Some("from the start, every policy may lose for ever".into())
        }
        _ if best.error.max(own_best.error).is_infinite() => {
            Some("some policies take too long to end for double precision".into())
        }
        _ => None,
    };
    if let Some(no_total) = no_total {
        let reason =
            Some(format!("at discount 1, {no_total}. Use a discount below 1, or another start."));
        return Ok(Behaviour { verdict: Verdict::Undecided, reason, ..behaviour });
    }
    behaviour.note = endless
        .map(|endless| format!("At discount 1, {}.", endless.describe(states, &candidate.name)));
    behaviour.regret = Some(no_regret);

    let (witness, unbounded) = rankings.can_part().then(|| rankings.witness()).transpose()?.unzip();
    // The most by which one reward's rounding can move the difference between the two policies.
    let sway = |witness: &Pairing, side: usize| -> Result<f64> {
        let ([best, worst], slack) = (&witness.policies, Goals::from(sides[side].slack.clone()));
        let sway =
            stage.earnings(best, &slack, None)?.value + stage.earnings(worst, &slack, None)?.value;
        Ok(if sway.is_finite() { sway } else { 0.0 })
    };
    let (mut finding, mut regret) = (Regret::Negligible, no_regret);
    if let Some(witness) = &witness {
        regret = witness.reference[0].less(witness.reference[1]);
        if unbounded == Some(true) {
            behaviour.note = Some("The candidate does not mind how long a costly loop goes on, so there is no worst policy.".into());
            regret.value = f64::INFINITY;
        }
        let near_rounding = stage.gamma == 1.0 || regret.value <= 2.0 * largest_slack[0] * horizon;
        let within_rounding = near_rounding && regret.value <= sway(witness, 0)?;
        let largest = rankings
            .reference
            .optimum
            .values
            .iter()
            .filter(|value| value.is_finite())
            .fold(0.0, |most, value| value.abs().max(most));
        // The loss that ties too fine for doubles could bring, in the reference's units.
        let unresolved = 4.0 * horizon * vector::largest(&rankings.candidate.optimum.error) / scale;
        let rests_on_ties = || {
            Ok(scale > 0.0
                && regret.value <= unresolved
                && (stage.gamma == 1.0 || rankings.least_regret()?.sign() <= 0))
        };
        let unclear = |cause: String| Regret::Unclear(format!("{cause}. {SAVE_DOUBLES}"));
        finding = if endless.is_some() {
            Regret::Real
        } else if regret.value.is_nan() {
            Regret::Unclear(
                "at discount 1, the worst policy's total has no limit. Use a discount below 1."
                    .into(),
            )
        } else if regret.sign() <= 0 || within_rounding {
            match regret.value + regret.error
                <= SWAMPED * largest.min(vector::largest(&rankings.reference.gap))
                || regret.value == 0.0
            {
                true => Regret::Negligible,
                false => {
                    unclear(format!("the regret is within the rounding of {}", reference.described))
                }
            }
        } else if !candidate.is_flat && rests_on_ties()? {
            match regret.value <= NEGLIGIBLE * largest {
                true => Regret::Negligible,
                false => unclear(format!(
                    "the regret rests on actions whose values under {} are too close to tell apart",
                    candidate.described
                )),
            }
        } else {
            Regret::Real
        };
        behaviour.regret = Some(Measured {
            value: 0.0,
            error: no_regret.error.max(regret.value.abs() + regret.error),
        });
    }

    // Rounding the candidate can cause a small regret between rewards that rank policies alike.
    let may_be_rounding = endless.is_none()
        && regret.value * scale <= 8.0 * horizon * (largest_slack[1] + scale * largest_slack[0]);
    if !matches!(finding, Regret::Real) || may_be_rounding {
        let advantages = Advantages::new(stage, goals, largest_slack)?;
        let explained = |scale: f64| match (&finding, &witness) {
            (Regret::Real, Some(witness)) => {
                Ok(regret.value * scale <= sway(witness, 1)? + scale * sway(witness, 0)?)
            }
            _ => Ok(matches!(finding, Regret::Negligible)),
        };
        match advantages.order() {
            Order::Same { scale } if explained(scale)? => {
                return Ok(Behaviour { verdict: Verdict::SameOrder, ..behaviour });
            }
            Order::Swamped if matches!(finding, Regret::Real) && explained(scale)? => {
                finding = Regret::Unclear(format!(
                    "the regret is within the rounding of {}. {SAVE_DOUBLES}",
                    candidate.described
                ));
            }
            _ if matches!(finding, Regret::Negligible) => {
                return Ok(Behaviour { witness: advantages.reversal()?, ..behaviour });
            }
            _ => {}
        }
    }
    behaviour.regret = Some(regret).filter(|regret| !regret.value.is_nan());
    if let Regret::Unclear(reason) = finding {
        return Ok(Behaviour { verdict: Verdict::Undecided, reason: Some(reason), ..behaviour });
    }
    let departures =
        witness.as_ref().map(|witness| rankings.departures(&witness.policies[1])).transpose()?;
    Ok(Behaviour {
        verdict: Verdict::Different,
        witness,
        departures: departures.unwrap_or_default(),
        ..behaviour
    })
}
