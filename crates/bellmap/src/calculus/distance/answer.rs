//! The metrics, and the matrix of distances with its text and JSON.

use std::fmt;
use std::str::FromStr;

use serde::{Serialize, Serializer};

use crate::{Column, Error, Model, Result, Table, present};

/// A distance between rewards. Each lies from 0 to 1 and ignores positive scale.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Metric {
    /// Half the distance between the canonical forms, scaled to length 1. It is 0 exactly for
    /// equivalent rewards.
    #[default]
    DivergenceFree,
    /// The Pearson distance of R + γm(s′) − m(s), where m(s) is the mean of R(s, A, S′) over
    /// independent draws (Gleave et al., 2021).
    Epic,
    /// As EPIC, with next states that follow the dynamics (Wulfe et al., 2022).
    Dard,
    /// As the first, on the advantages of the uniform policy (Skalse et al., 2024).
    Val,
    /// From A to B: the least ‖λA + grad Φ − B‖ over λ ≥ 0 and Φ, over its value at λ = 0.
    Npec,
}

impl Metric {
    /// All of them.
    pub const ALL: [Self; 5] =
        [Self::DivergenceFree, Self::Epic, Self::Dard, Self::Val, Self::Npec];

    /// Its name on the command line and in Python.
    pub fn name(self) -> &'static str {
        match self {
            Self::DivergenceFree => "divergence-free",
            Self::Epic => "epic",
            Self::Dard => "dard",
            Self::Val => "val",
            Self::Npec => "npec",
        }
    }

    pub(super) fn title(self) -> String {
        if self == Self::DivergenceFree {
            "Divergence-free".into()
        } else {
            self.name().to_uppercase()
        }
    }
}

impl FromStr for Metric {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        present::choose(&Self::ALL, Self::name, text)
    }
}

/// The distances among some rewards.
#[derive(Clone, Debug)]
pub struct Distances {
    pub(super) model: Model,
    /// How they were measured.
    pub metric: Metric,
    /// The rewards' names, in the order of the rows and the columns.
    pub rewards: Vec<String>,
    /// `matrix[i][j]` is from reward `i` to reward `j`.
    pub matrix: Vec<Vec<f64>>,
    /// An estimate, not a bound, of the largest error in computing an entry.
    pub error_estimate: f64,
    /// What was assumed, a sentence each.
    pub notes: Vec<String>,
}

impl Distances {
    /// `from`, `to` and `distance`, for each entry.
    pub fn to_table(&self) -> Table {
        let (names, mut table) = (&self.rewards, Table::default());
        table.push("from", Column::text(names.iter().flat_map(|name| vec![name; names.len()])));
        table.push("to", Column::text(names.iter().flat_map(|_| names)));
        table.push("distance", Column::Numbers(self.matrix.concat()));
        table
    }
}

impl fmt::Display for Distances {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let (title, error) = (self.metric.title(), self.error_estimate);
        writeln!(
            out,
            "{title} distance, from 0 to 1 (estimated error {}).",
            present::bound(error)
        )?;
        let names: Vec<String> =
            self.rewards.iter().map(|name| crate::Label::Text(name).to_string()).collect();
        let headings: Vec<&str> =
            ["from \\ to"].into_iter().chain(names.iter().map(String::as_str)).collect();
        present::grid(out, &headings, names.len(), usize::MAX, |row| {
            let show =
                |&distance: &f64| present::digits(if distance > error { distance } else { 0.0 }, 4);
            [names[row].clone()].into_iter().chain(self.matrix[row].iter().map(show)).collect()
        })?;
        self.notes.iter().try_for_each(|note| write!(out, "\n\n{note}"))
    }
}

impl Serialize for Distances {
    fn serialize<S: Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
        present::object!(serializer, {
            "metric": self.metric.name(),
            "rewards": self.rewards,
            "matrix": self.matrix,
            "error_estimate": self.error_estimate,
            "notes": self.notes,
            "input": self.model,
        })
    }
}
