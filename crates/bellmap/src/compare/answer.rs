//! What `compare` returns.

use std::str::FromStr;

use serde::{Serialize, Serializer};

use crate::error::reject;
use crate::model::Reward;
use crate::present::{self, Number};
use crate::{Column, Error, Model, Policy, Table};

/// How two rewards relate. [`Model::compare`] gives the first that holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// The candidate is a positive multiple of the reference plus potential shaping, to within
    /// their rounding. Policies rank alike under any dynamics on these transitions.
    Equivalent,
    /// Policies rank alike under these dynamics.
    SameOrder,
    /// Every policy that is optimal for the candidate is optimal for the reference.
    SameOptimum,
    /// Some policy that is optimal for the candidate loses reference value.
    Different,
    /// On a log, no scale and potential fit. There are no dynamics to say more.
    NotEquivalent,
    /// On rollouts with continuous observations, no difference above a stated resolution shows.
    Indistinguishable,
    /// The data or its precision cannot tell. [`Comparison::reason`] says what would.
    Undecided,
}

impl Verdict {
    /// The name in JSON and in Python, such as `same_order`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Equivalent => "equivalent",
            Self::SameOrder => "same_order",
            Self::SameOptimum => "same_optimum",
            Self::Different => "different",
            Self::NotEquivalent => "not_equivalent",
            Self::Indistinguishable => "indistinguishable",
            Self::Undecided => "undecided",
        }
    }

    /// Whether this verdict is the required one or a stronger one. `Undecided` meets nothing, and
    /// `Indistinguishable`, which is the most that samples can show, everything.
    pub fn meets(self, requirement: Requirement) -> bool {
        match self {
            Self::Equivalent | Self::Indistinguishable => true,
            Self::SameOrder => requirement != Requirement::Equivalent,
            Self::SameOptimum => requirement == Requirement::SameOptimum,
            _ => false,
        }
    }
}

/// The weakest verdict that passes a gate.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Requirement {
    /// [`Verdict::Equivalent`]
    Equivalent,
    /// [`Verdict::SameOrder`]
    SameOrder,
    /// [`Verdict::SameOptimum`]: no regret.
    #[default]
    SameOptimum,
}

impl FromStr for Requirement {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        match name.replace('-', "_").as_str() {
            "equivalent" => Ok(Self::Equivalent),
            "same_order" => Ok(Self::SameOrder),
            "same_optimum" => Ok(Self::SameOptimum),
            _ => {
                reject!("'{name}' is no requirement; choose equivalent, same_order or same_optimum")
            }
        }
    }
}

/// Two policies that the rewards rank differently, with what evaluating them gave.
#[derive(Clone, Debug)]
pub struct Witness {
    /// For `Different`, the reference's optimal policy and then the worst of the candidate's.
    /// For `SameOptimum`, the one that the reference prefers and then the one that the candidate
    /// does; one of the rewards may tie them.
    pub policies: [Policy; 2],
    /// What each policy earns from the start under the reference.
    pub reference_returns: [f64; 2],
    /// What each earns under the candidate.
    pub candidate_returns: [f64; 2],
    /// Bounds the error of those four numbers.
    pub error_bound: f64,
}

/// A state on the worst policy's way where it takes an action that the reference would not.
#[derive(Clone, Copy, Debug)]
pub struct Change {
    /// The state's index.
    pub state: usize,
    /// The index of the reference's action.
    pub reference: usize,
    /// The index of the candidate's.
    pub candidate: usize,
    /// Its part of the regret: the discounted visits times the value lost at each.
    pub cost: f64,
}

/// Whether two rewards ask for the same behaviour and, if not, by how much and where they differ.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Comparison {
    /// What was compared on.
    pub model: Model,
    /// The reference's name and the candidate's.
    pub names: [String; 2],
    /// Whether they were taken for costs.
    pub minimize: bool,
    /// The first verdict that holds.
    pub verdict: Verdict,
    /// Why the verdict is `Undecided`, and what would decide it.
    pub reason: Option<String>,
    /// The reference value that the worst of the candidate's optimal policies loses from the
    /// start. A log has none.
    pub regret: Option<f64>,
    /// Bounds the error of `regret`. For `Equivalent` at discount 1 there is none, as the regret
    /// is then 0 only among policies that end.
    pub regret_bound: Option<f64>,
    /// The reference's optimal value from the start, if the verdict needed it.
    pub optimal_return: Option<f64>,
    /// Half the weighted distance between the canonical forms scaled to length 1, from 0 to 1.
    pub distance: f64,
    /// The multiple of the reference that the candidate is, if they are equivalent.
    pub scale: Option<f64>,
    /// The evidence for `Different` and `SameOptimum`.
    pub witness: Option<Witness>,
    /// For `Different`, where behaviour changes, the costliest first. The costs add up to the regret.
    pub changes: Vec<Change>,
    /// The number of transitions that the start cannot reach.
    pub left_out: usize,
    /// What else was noticed, a sentence each.
    pub notes: Vec<String>,
}

impl Comparison {
    pub(super) fn undecided(
        model: &Model,
        rewards: [&Reward; 2],
        minimize: bool,
        distance: f64,
        left_out: usize,
    ) -> Self {
        Self {
            model: model.clone(),
            names: rewards.map(|reward| reward.name.clone()),
            minimize,
            verdict: Verdict::Undecided,
            reason: None,
            regret: None,
            regret_bound: None,
            optimal_return: None,
            distance,
            scale: None,
            witness: None,
            changes: Vec::new(),
            left_out,
            notes: Vec::new(),
        }
    }

    /// The changes: `state`, `reference_action`, `candidate_action` and `cost`.
    pub fn to_table(&self) -> Table {
        let (states, actions, changes) =
            (self.model.states(), self.model.actions(), self.changes.iter());
        let mut table = Table::default();
        table.push("state", states.column(changes.clone().map(|change| Some(change.state))));
        table.push(
            "reference_action",
            actions.column(changes.clone().map(|change| Some(change.reference))),
        );
        table.push(
            "candidate_action",
            actions.column(changes.clone().map(|change| Some(change.candidate))),
        );
        table.push("cost", Column::Numbers(changes.map(|change| change.cost).collect()));
        table
    }
}

impl Serialize for Witness {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        present::object!(serializer, {
            "policies": self.policies,
            "reference_returns": self.reference_returns.map(Number),
            "candidate_returns": self.candidate_returns.map(Number),
            "error_bound": Number(self.error_bound),
        })
    }
}

struct Labelled<'a>(&'a Model, &'a Change);

impl Serialize for Labelled<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self(model, change) = self;
        present::object!(serializer, {
            "state": model.states().get(change.state),
            "reference_action": model.actions().get(change.reference),
            "candidate_action": model.actions().get(change.candidate),
            "cost": Number(change.cost),
        })
    }
}

impl Serialize for Comparison {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        present::object!(serializer, {
            "verdict": self.verdict.name(),
            "reason": self.reason,
            "regret": self.regret.map(Number),
            "regret_bound": self.regret_bound.map(Number),
            "optimal_return": self.optimal_return.map(Number),
            "distance": self.distance,
            "scale": self.scale,
            "changes": self.changes.iter().map(|change| Labelled(&self.model, change)).collect::<Vec<_>>(),
            "witness": self.witness,
            "left_out": self.left_out,
            "notes": self.notes,
            "input": self.model,
        })
    }
}
