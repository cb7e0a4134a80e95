//! What `check` finds, and its text and JSON.

use std::fmt;

use serde::{Serialize, Serializer};

use crate::calculus::closure::Closure;
use crate::calculus::path::Labelled;
use crate::present::{self, Number};
use crate::{Column, Model, Path, Table, Transition};

/// A property of a reward, or of the graph under it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Property {
    /// The reward is potential shaping and nothing else (Definition 2).
    Gradient,
    /// All infinite paths from a state have the same return (Definition 4).
    Conservative,
    /// All paths with the same ends and length have the same return (Definition 5).
    FinitelyConservative,
    /// All paths of two steps with the same ends have the same return (Definition 8).
    CurlFree,
    /// Adding it changes no optimal policy, under any dynamics on the graph (Definition 6).
    OptimalityPreserving,
    /// Any two successors of a state can be reached by different actions (Figure 4).
    DistinguishingActions,
    /// Any two successors of a state share a successor (Definition 9).
    DiamondComplete,
}

impl Property {
    /// All of them.
    pub const ALL: [Self; 7] = [
        Self::Gradient,
        Self::Conservative,
        Self::FinitelyConservative,
        Self::CurlFree,
        Self::OptimalityPreserving,
        Self::DistinguishingActions,
        Self::DiamondComplete,
    ];

    /// Its name in JSON and in Python.
    pub fn name(self) -> &'static str {
        match self {
            Self::Gradient => "gradient",
            Self::Conservative => "conservative",
            Self::FinitelyConservative => "finitely_conservative",
            Self::CurlFree => "curl_free",
            Self::OptimalityPreserving => "optimality_preserving",
            Self::DistinguishingActions => "distinguishing_actions",
            Self::DiamondComplete => "diamond_complete",
        }
    }

    /// How its evidence is to be read.
    fn refutation(self) -> &'static str {
        match self {
            Self::Gradient => "shaping would give these two paths the same return",
            Self::Conservative => "these two paths from one state have different returns",
            Self::FinitelyConservative => {
                "these two paths have the same ends and length, and different returns"
            }
            Self::CurlFree => "this diamond has curl",
            Self::OptimalityPreserving => {
                "if each action here leads where it is shown to, these two policies tie \
                 without the reward and not with it"
            }
            Self::DistinguishingActions => "only this one action leads to either of these states",
            Self::DiamondComplete => "no state follows both of these transitions",
        }
    }
}

/// Why a property fails.
#[derive(Clone, Debug, PartialEq)]
pub enum Evidence {
    /// Two paths from one state that should have the same return.
    ///
    /// A path that stops short has ended its episode, and earns nothing more. Against preserving
    /// optimality, no state and action leads to two places on them, so they are also dynamics, and
    /// two policies that differ in their first state alone.
    Paths {
        /// The two paths.
        paths: [Path; 2],
        /// The first one's return less the second's, even if that is below their rounding.
        difference: f64,
    },
    /// Two transitions from one state, against a property of the graph.
    Transitions([Transition; 2]),
}

impl Evidence {
    pub(super) fn paths(paths: [Path; 2]) -> Self {
        Self::Paths { difference: paths[0].integral - paths[1].integral, paths }
    }

    pub(super) fn finite(graph: &Closure, paths: [Vec<usize>; 2]) -> Self {
        Self::paths(paths.map(|steps| graph.path(&steps, &[])))
    }

    pub(super) fn steps(&self) -> usize {
        match self {
            Self::Paths { paths, .. } => paths.iter().map(|p| p.steps.len() + p.cycle.len()).sum(),
            Self::Transitions(_) => 2,
        }
    }

    pub(super) fn size(&self) -> f64 {
        if let Self::Paths { difference, .. } = self { difference.abs() } else { 0.0 }
    }
}

/// What was found of one property.
#[derive(Clone, Debug, PartialEq)]
pub enum Finding {
    /// It holds, to within the rounding of the reward.
    Holds,
    /// It does not.
    Fails(Evidence),
    /// It was not decided, for this reason.
    Undecided(String),
}

/// The properties of one reward and of its graph.
#[derive(Clone, Debug)]
pub struct Properties {
    pub(super) model: Model,
    pub(super) name: String,
    pub(super) findings: Vec<Finding>,
    /// With the most by which it misses a transition.
    pub(super) potential: Option<(Vec<f64>, f64)>,
    pub(super) notes: Vec<String>,
}

impl Properties {
    /// What was found of a property.
    pub fn finding(&self, property: Property) -> &Finding {
        &self.findings[property as usize]
    }

    /// Whether a property holds, if that was decided.
    pub fn holds(&self, property: Property) -> Option<bool> {
        match self.finding(property) {
            Finding::Holds => Some(true),
            Finding::Fails(_) => Some(false),
            Finding::Undecided(_) => None,
        }
    }

    /// If the reward is a gradient, the potential of each state.
    pub fn potential(&self) -> Option<&[f64]> {
        self.potential.as_ref().map(|(potential, _)| &potential[..])
    }

    /// If so, the most by which that potential's gradient misses the reward on a transition.
    pub fn residual(&self) -> Option<f64> {
        self.potential.as_ref().map(|&(_, residual)| residual)
    }

    /// What else the findings should be read with, a sentence each.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }

    /// `property` and `holds`, which is empty where that was not decided.
    pub fn to_table(&self) -> Table {
        let holds =
            |property| self.holds(property).map_or(String::new(), |holds| holds.to_string());
        let mut table = Table::default();
        table.push("property", Column::text(Property::ALL.map(Property::name)));
        table.push("holds", Column::text(Property::ALL.map(holds)));
        table
    }
}

impl fmt::Display for Labelled<'_, Evidence> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self.1 {
            Evidence::Transitions(two) => {
                two.iter().try_for_each(|step| write!(out, "\n  {}", Labelled(self.0, step)))
            }
            Evidence::Paths { paths, difference } => {
                let (first, second) = present::apart(paths[0].integral, paths[1].integral);
                for (path, earned) in paths.iter().zip([&first, &second]) {
                    write!(out, "\n  {}, returns {earned}", Labelled(self.0, path))?;
                }
                match first == second {
                    true => write!(
                        out,
                        "\n  The returns differ by {}.",
                        present::digits(*difference, 3)
                    ),
                    false => Ok(()),
                }
            }
        }
    }
}

impl fmt::Display for Properties {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let (name, states) = (&self.name, self.model.states());
        match self.residual() {
            Some(residual) => writeln!(
                out,
                "'{name}' is potential shaping and nothing else, to within {} on each transition.",
                present::bound(residual)
            )?,
            None => writeln!(out, "'{name}' is more than potential shaping.")?,
        }
        present::grid(out, &["property", "holds"], Property::ALL.len(), usize::MAX, |at| {
            let holds = self.holds(Property::ALL[at]);
            let word = holds.map_or("undecided", |holds| if holds { "yes" } else { "no" });
            vec![Property::ALL[at].name().into(), word.into()]
        })?;
        if let Some((potential, residual)) = &self.potential {
            writeln!(out)?;
            present::potential(out, states, potential, *residual)?;
        }
        for (property, finding) in Property::ALL.into_iter().zip(&self.findings) {
            let name = property.name();
            match finding {
                Finding::Holds => {}
                // It always repeats the evidence of another.
                Finding::Fails(_) if property == Property::Gradient => {}
                Finding::Fails(_)
                    if property == Property::FinitelyConservative
                        && finding == self.finding(Property::CurlFree) => {}
                Finding::Fails(evidence) => {
                    let evidence = Labelled(&self.model, evidence);
                    write!(out, "\n\nNot {name}: {}.{evidence}", property.refutation())?
                }
                Finding::Undecided(reason) => write!(out, "\n\n{name} is undecided: {reason}.")?,
            }
        }
        self.notes.iter().try_for_each(|note| write!(out, "\n\n{note}"))
    }
}

impl Serialize for Labelled<'_, (Property, &Evidence)> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self(model, (property, evidence)) = *self;
        match evidence {
            Evidence::Transitions(two) => present::object!(serializer, {
                "why": property.refutation(),
                "transitions": two.each_ref().map(|step| Labelled(model, step)),
            }),
            Evidence::Paths { paths, difference } => present::object!(serializer, {
                "why": property.refutation(),
                "paths": paths.each_ref().map(|path| Labelled(model, path)),
                "difference": Number(*difference),
            }),
        }
    }
}

impl Serialize for Properties {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        use serde::ser::SerializeMap;
        let (mut failed, mut reasons) = (Vec::new(), Vec::new());
        let mut object = serializer.serialize_map(None)?;
        for property in Property::ALL {
            object.serialize_entry(property.name(), &self.holds(property))?;
            match self.finding(property) {
                Finding::Holds => {}
                Finding::Fails(evidence) => failed.push((property, evidence)),
                Finding::Undecided(reason) => reasons.push((property.name(), reason)),
            }
        }
        let witnesses = failed.iter().map(|entry| (entry.0.name(), Labelled(&self.model, entry)));
        let potential = self.potential().map(|own| present::numbers(self.model.states(), own));
        object.serialize_entry("witnesses", &present::Entries(witnesses))?;
        object.serialize_entry("reasons", &present::Entries(reasons.iter().copied()))?;
        object.serialize_entry("potential", &potential)?;
        object.serialize_entry("residual", &self.residual())?;
        object.serialize_entry("notes", &self.notes)?;
        object.serialize_entry("input", &self.model)?;
        object.end()
    }
}
