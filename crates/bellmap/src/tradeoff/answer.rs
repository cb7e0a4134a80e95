//! The safe weights and the frontier, with their text, JSON and table.

use std::fmt;

use serde::{Serialize, Serializer};

use crate::present::{self, Number, digits};
use crate::{Column, Label, Model, Table};

/// A state in which the optimal action changes, in indices.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Switch {
    /// Where.
    pub state: usize,
    /// The action inside the safe interval.
    pub from: usize,
    /// The action just outside it.
    pub to: usize,
}

/// One end of the safe interval.
#[derive(Clone, Debug, PartialEq)]
pub struct Edge {
    /// The weight at which a policy with regret first ties for the best.
    pub weight: f64,
    /// What that policy does otherwise.
    pub switches: Vec<Switch>,
}

/// A policy on the frontier, and the weights at which it is optimal.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Stretch {
    /// The least such weight, unless the frontier was not traced that far.
    pub from: Option<f64>,
    /// The greatest, likewise.
    pub to: Option<f64>,
    /// One of them, or their infinite limit.
    pub weight: f64,
    /// Its return from the start under the reference.
    pub reference: f64,
    /// Its return under the bonus.
    pub bonus: f64,
    /// The reference value that it loses.
    pub regret: f64,
}

/// How a reference and a bonus pull against each other.
#[derive(Clone, Debug)]
pub struct Tradeoff {
    pub(super) model: Model,
    pub(super) names: [String; 2],
    /// The lower and the upper end of the safe interval, where it has them.
    pub ends: [Option<Edge>; 2],
    /// In order of weight.
    pub frontier: Vec<Stretch>,
}

impl Tradeoff {
    /// The open interval of weights with no regret. An end may be infinite.
    pub fn safe(&self) -> [f64; 2] {
        [(0, f64::NEG_INFINITY), (1, f64::INFINITY)]
            .map(|(side, none)| self.ends[side].as_ref().map_or(none, |end| end.weight))
    }

    /// Whether the frontier holds every policy that is optimal at some weight.
    pub fn is_complete(&self) -> bool {
        self.frontier.iter().all(|stretch| stretch.from.is_some() && stretch.to.is_some())
    }

    /// The regret of the worst optimal policy at a weight, if the frontier was traced there.
    pub fn regret(&self, weight: f64) -> Option<f64> {
        let covers = |stretch: &&Stretch| {
            (stretch.from.unwrap_or(stretch.weight)..=stretch.to.unwrap_or(stretch.weight))
                .contains(&weight)
        };
        self.frontier.iter().filter(covers).map(|stretch| stretch.regret).reduce(f64::max)
    }

    /// `from`, `to`, `reference`, `bonus` and `regret`, for each policy on the frontier.
    pub fn to_table(&self) -> Table {
        let mut table = Table::default();
        for (at, heading) in HEADINGS.into_iter().enumerate() {
            table.push(
                heading,
                Column::Numbers(
                    self.frontier
                        .iter()
                        .map(|stretch| stretch.cells()[at].unwrap_or(f64::NAN))
                        .collect(),
                ),
            );
        }
        table
    }
}

const HEADINGS: [&str; 5] = ["from", "to", "reference", "bonus", "regret"];

impl Stretch {
    fn cells(&self) -> [Option<f64>; 5] {
        [self.from, self.to, Some(self.reference), Some(self.bonus), Some(self.regret)]
    }
}

impl fmt::Display for Tradeoff {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let ([reference, bonus], [low, high]) = (
            self.names.each_ref().map(|name| Label::Text(name)),
            self.safe().map(|end| digits(end, 6)),
        );
        let (states, actions, start) =
            (self.model.states(), self.model.actions(), self.model.describe_start());
        writeln!(
            out,
            "'{reference}' + λ · '{bonus}' has no regret for λ between {low} and {high}, {start}."
        )?;
        for end in self.ends.iter().flatten() {
            let switch = |at: &Switch| {
                format!(
                    "state {} goes from action {} to {}",
                    states.get(at.state),
                    actions.get(at.from),
                    actions.get(at.to)
                )
            };
            writeln!(
                out,
                "At {}, {}.",
                digits(end.weight, 6),
                present::some_of(end.switches.iter().map(switch), 3)
            )?;
        }
        write!(out, "\nThe optimal policy's returns at each weight:")?;
        // A long frontier is shown round the safe interval.
        let safe = self.frontier.iter().position(|stretch| stretch.weight == 0.0).unwrap_or(0);
        let shown = &self.frontier[safe.saturating_sub(present::SHOWN_ROWS / 2)..];
        present::grid(out, &HEADINGS, shown.len().min(present::SHOWN_ROWS), usize::MAX, |at| {
            shown[at].cells().map(|cell| cell.map_or("?".into(), |x| digits(x, 6))).into()
        })?;
        if self.frontier.len() > shown.len().min(present::SHOWN_ROWS) {
            write!(out, "\n  ... of {} in all", present::count(self.frontier.len(), "row"))?;
        }
        if !self.is_complete() {
            write!(
                out,
                "\n\nThe frontier has more policies where it shows '?'. Raise --solves (in Python, solves=...) to find them."
            )?;
        }
        Ok(())
    }
}

impl Serialize for Stretch {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let cells = HEADINGS.into_iter().zip(self.cells()).chain([("weight", Some(self.weight))]);
        serializer.collect_map(cells.map(|(heading, cell)| (heading, cell.map(Number))))
    }
}

impl Serialize for Tradeoff {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (states, actions) = (self.model.states(), self.model.actions());
        let switch = |at: &Switch| {
            present::Entries(
                [
                    ("state", states.get(at.state)),
                    ("from", actions.get(at.from)),
                    ("to", actions.get(at.to)),
                ]
                .into_iter(),
            )
        };
        present::object!(serializer, {
            "safe": self.ends.each_ref().map(|end| end.as_ref().map(|end| end.weight)),
            "switches": self.ends.each_ref().map(|end| end.iter().flat_map(|end| &end.switches).map(switch).collect::<Vec<_>>()),
            "frontier": self.frontier,
            "complete": self.is_complete(),
            "input": self.model,
        })
    }
}
