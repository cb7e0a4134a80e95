//! The known mistakes, each with what to change.

use serde::ser::SerializeMap;
use serde::{Serialize, Serializer};

use crate::present::{self, digits};
use crate::{Model, Transition};

/// A transition, whose `reward` is by how much the candidate exceeds the fit there.
pub type Excess = Transition;

/// One reason why a candidate is not a scaled and shaped reference. Sizes are in its own units.
#[derive(Clone, Debug, PartialEq)]
pub enum Cause {
    /// The reference enters with a negative scale.
    Sign,
    /// A constant is added to each step.
    StepBonus {
        /// That constant.
        size: f64,
    },
    /// The next state's potential is added even where the episode ends.
    TerminalPotential,
    /// The next state's potential is taken for 0 at a time limit.
    TimeLimitPotential,
    /// The shaping uses another discount.
    WrongGamma {
        /// That discount.
        gamma: f64,
    },
    /// Rewards are cut off.
    Clipping {
        /// Where they are cut off below, if anywhere.
        low: Option<f64>,
        /// Where they are cut off above, if anywhere.
        high: Option<f64>,
        /// Whether it is the reference that is clipped, in its own units, and not the sum.
        before_shaping: bool,
    },
    /// What no known mistake explains.
    Residual {
        /// The number of transitions that miss.
        count: usize,
        /// The number that were fitted.
        of: usize,
        /// The 20 that miss most, the worst first.
        transitions: Vec<Excess>,
    },
}

impl Cause {
    /// Its name in JSON and in Python.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Sign => "sign",
            Self::StepBonus { .. } => "step_bonus",
            Self::TerminalPotential => "terminal_potential",
            Self::TimeLimitPotential => "time_limit_potential",
            Self::WrongGamma { .. } => "wrong_gamma",
            Self::Clipping { .. } => "clipping",
            Self::Residual { .. } => "residual",
        }
    }

    /// What was found, in a sentence.
    pub fn finding(&self) -> String {
        match *self {
            Self::Sign => "The reference enters with its sign flipped.".into(),
            Self::StepBonus { size } => {
                let (kind, effect) = if size > 0.0 { ("bonus", "lasts") } else { ("cost", "ends") };
                format!(
                    "Every step has a {kind} of {}, which favours an episode that {effect}.",
                    digits(size.abs(), 6)
                )
            }
            Self::TerminalPotential => {
                "The next state's potential is still added when the episode ends.".into()
            }
            Self::TimeLimitPotential => {
                "The next state's potential is left out at a time limit, as if the episode \
                 had ended."
                    .into()
            }
            Self::WrongGamma { gamma: 1.0 } => "The shaping leaves the discount out.".into(),
            Self::WrongGamma { gamma: 0.0 } => {
                "A bonus depends on the state alone, as shaping would with the discount 0.".into()
            }
            Self::WrongGamma { gamma } => {
                format!("The shaping uses the discount {}.", digits(gamma, 6))
            }
            Self::Clipping { low, high, before_shaping } => {
                let limits = [("below", low), ("above", high)]
                    .map(|(side, bound)| Some(format!("{side} at {}", digits(bound?, 6))));
                let limits: Vec<String> = limits.into_iter().flatten().collect();
                format!(
                    "The {} is clipped {}.",
                    if before_shaping { "reference" } else { "candidate" },
                    limits.join(" and ")
                )
            }
            Self::Residual { count: 0, .. } => {
                "No single transition is off on average by more than the rewards' rounding.".into()
            }
            Self::Residual { count, of, .. } if count == of => {
                "No known mistake explains the difference.".into()
            }
            Self::Residual { count, of, .. } => {
                format!(
                    "No known mistake explains {} of {}.",
                    present::grouped(count),
                    present::count(of, "transition")
                )
            }
        }
    }

    pub(crate) fn describe(&self, gamma: f64) -> String {
        format!("Cause: {}\n  {}", self.finding(), self.advice(gamma))
    }

    /// What to change in the code, in a sentence. `gamma` is the model's discount.
    pub fn advice(&self, gamma: f64) -> String {
        match *self {
            Self::Sign => "Negate it: a cost is being maximised, or a reward minimised.".into(),
            Self::StepBonus { size } => format!(
                "{} {} {} each step's reward; look for an alive bonus, a step cost, or a mean \
                 reward that is subtracted.",
                if size > 0.0 { "Subtract" } else { "Add" },
                digits(size.abs(), 6),
                if size > 0.0 { "from" } else { "to" }
            ),
            Self::TerminalPotential => {
                "Use 0 for it there, though not at a time limit: gamma * phi(next_state) * \
                 (not terminated) - phi(state)."
                    .into()
            }
            Self::TimeLimitPotential => {
                "Test terminated alone, not terminated or truncated: gamma * phi(next_state) \
                 * (not terminated) - phi(state)."
                    .into()
            }
            Self::WrongGamma { .. } => format!(
                "Shape with the learner's own discount: {gamma} * phi(next_state) - \
                 phi(state)."
            ),
            Self::Clipping { .. } => {
                "Remove the clipping, and if rewards must be small, divide them all by one \
                 constant."
                    .into()
            }
            Self::Residual { count: 0, .. } => {
                "Look for a reward that changes from visit to visit, or save the rewards with \
                 every digit."
                    .into()
            }
            Self::Residual { count, of, .. } if count <= (of / 10).max(3) => {
                "Check how the reward is computed on the transitions listed.".into()
            }
            Self::Residual { .. } => {
                "Write the bonus as gamma * phi(next_state) - phi(state); the fitted \
                 potential, or a repair, gives the nearest phi."
                    .into()
            }
        }
    }
}

pub(super) struct Labelled<'a, T>(pub &'a Model, pub &'a T);

impl Serialize for Labelled<'_, Excess> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self(model, at) = self;
        present::object!(serializer, {
            "state": model.states().get(at.state),
            "action": model.actions().get(at.action),
            "next_state": model.states().get(at.next_state),
            "terminal": at.terminal,
            "excess": at.reward,
        })
    }
}

/// A cause as JSON. One that lists transitions needs their model.
pub(crate) struct Explained<'a> {
    pub cause: &'a Cause,
    pub gamma: f64,
    pub model: Option<&'a Model>,
}

impl Serialize for Explained<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (Self { cause, gamma, model }, mut object) = (self, serializer.serialize_map(None)?);
        object.serialize_entry("kind", cause.kind())?;
        match cause {
            Cause::Sign | Cause::TerminalPotential | Cause::TimeLimitPotential => {}
            Cause::StepBonus { size } => object.serialize_entry("size", size)?,
            Cause::WrongGamma { gamma } => object.serialize_entry("gamma", gamma)?,
            Cause::Clipping { low, high, before_shaping } => {
                object.serialize_entry("low", low)?;
                object.serialize_entry("high", high)?;
                object.serialize_entry("before_shaping", before_shaping)?;
            }
            Cause::Residual { count, transitions, .. } => {
                object.serialize_entry("count", count)?;
                object.serialize_entry(
                    "transitions",
                    &transitions
                        .iter()
                        .filter_map(|at| Some(Labelled((*model)?, at)))
                        .collect::<Vec<_>>(),
                )?;
            }
        }
        object.serialize_entry("finding", &cause.finding())?;
        object.serialize_entry("advice", &cause.advice(*gamma))?;
        object.end()
    }
}
