//! The verdict on two rewards that are not equivalent, under known dynamics.

use super::Verdict;
use super::equivalence::SWAMPED;
use super::order::{Advantages, Order};
use super::regret::{Departure, Ranking, Rankings};
use super::side::Side;
use super::stage::{Goals, Measured, Pairing, Stage};
use crate::Result;
use crate::linalg::vector;
use crate::model::Graph;

/// A regret below this share of the largest value is negligible when it rests on unresolved ties.
const NEGLIGIBLE: f64 = 1e-9;

pub struct Behaviour {
    pub verdict: Verdict,
    pub reason: Option<String>,
    pub regret: Measured,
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
    /// The reward's name and precision, for messages.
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
            described: side.describe(),
            goals,
            slack,
            norm,
            is_flat,
            potential: side.form.core_potential,
        }
    }
}

pub fn judge(stage: Stage, sides: &[Contender; 2]) -> Result<Behaviour> {
    let [reference, candidate] = sides;
    let goals = [&reference.goals, &candidate.goals];
    let largest_slack = sides.each_ref().map(|side| vector::largest(&side.slack));
    let scale = candidate.norm / reference.norm;

    let first = Ranking::new(stage, goals[0], None)?;
    // Were the rewards equivalent, this would be the candidate's optimum.
    let guess = (0..stage.graph.states()).map(|state| {
        scale * (first.optimum.values[state] + reference.potential[state])
            - candidate.potential[state]
    });
    let second = Ranking::new(stage, goals[1], Some(&guess.collect::<Vec<_>>()))?;
    let rankings = Rankings { stage, goals, reference: first, candidate: second };
    let best = rankings.reference.best(stage);
    let horizon = 1.0 / (1.0 - stage.gamma);
    let no_regret = Measured {
        value: 0.0,
        error: (rankings.reference.largest_tie
            + 2.0 * vector::largest(&rankings.reference.optimum.error))
            * horizon,
    };
    let mut behaviour = Behaviour {
        verdict: Verdict::SameOptimum,
        reason: None,
        regret: no_regret,
        best: best.value,
        witness: None,
        departures: Vec::new(),
    };

    let witness = rankings.can_part().then(|| rankings.witness()).transpose()?;
    // The most by which one reward's rounding can move the difference between the two policies.
    let sway = |witness: &Pairing, side: usize| -> Result<f64> {
        let ([best, worst], slack) = (&witness.policies, Goals::from(sides[side].slack.clone()));
        Ok(stage.earnings(best, &slack, None)?.value + stage.earnings(worst, &slack, None)?.value)
    };
    let mut finding = Regret::Negligible;
    let mut regret = no_regret;
    if let Some(witness) = &witness {
        regret = witness.reference[0].less(witness.reference[1]);
        let within_rounding =
            regret.value <= 2.0 * largest_slack[0] * horizon && regret.value <= sway(witness, 0)?;
        let largest = vector::largest(&rankings.reference.optimum.values);
        // The loss that ties too fine for doubles could bring, in the reference's units.
        let unresolved = 4.0 * horizon * vector::largest(&rankings.candidate.optimum.error) / scale;
        let rests_on_ties = || {
            Ok(scale > 0.0 && regret.value <= unresolved && rankings.least_regret()?.sign() <= 0)
        };
        finding = if regret.sign() <= 0 || within_rounding {
            match regret.value + regret.error
                <= SWAMPED * largest.min(vector::largest(&rankings.reference.gap))
            {
                true => Regret::Negligible,
                false => Regret::Unclear(format!(
                    "the regret is within the rounding of {}",
                    reference.described
                )),
            }
        } else if !candidate.is_flat && rests_on_ties()? {
            match regret.value <= NEGLIGIBLE * largest {
                true => Regret::Negligible,
                false => Regret::Unclear(format!(
                    "the regret rests on actions whose values under {} are too close to tell apart",
                    candidate.described
                )),
            }
        } else {
            Regret::Real
        };
        behaviour.regret =
            Measured { value: 0.0, error: no_regret.error.max(regret.value.abs() + regret.error) };
    }

    // Rounding the candidate can cause a small regret between rewards that rank policies alike.
    let may_be_rounding =
        regret.value * scale <= 8.0 * horizon * (largest_slack[1] + scale * largest_slack[0]);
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
                    "the regret is within the rounding of {}",
                    candidate.described
                ));
            }
            _ if matches!(finding, Regret::Negligible) => {
                return Ok(Behaviour { witness: advantages.reversal()?, ..behaviour });
            }
            _ => {}
        }
    }
    behaviour.regret = regret;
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
