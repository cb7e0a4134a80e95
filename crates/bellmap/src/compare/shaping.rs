//! Is a reward potential shaping and nothing else, and of what potential?

use std::fmt;

use serde::{Serialize, Serializer};

use super::coverage;
use super::equivalence::Fitter;
use super::side::Side;
use crate::calculus::{Projector, Weighted};
use crate::linalg::vector;
use crate::observer::watched;
use crate::present::{self, Number};
use crate::{Column, Kind, Model, Observer, Result, Table};

/// The potential whose gradient is nearest to a reward, and whether it is the reward.
#[derive(Clone, Debug)]
pub struct Shaping {
    model: Model,
    name: String,
    /// Whether the reward is a gradient to within its rounding, if the table can tell.
    pub holds: Option<bool>,
    /// Why not, or why the table cannot tell.
    pub reason: Option<String>,
    /// The potential of each state. Where several would do, some states are held at 0.
    pub potential: Vec<f64>,
    /// The most by which its gradient misses the reward on a transition.
    pub residual: f64,
}

impl Model {
    /// Tests whether a reward is the [`gradient`](Self::gradient) of a potential, and finds it.
    ///
    /// On a [lifted](Self::lift) model that is a potential of time, action or transition. Unlike
    /// [`check`](Self::check), this takes any discount, and leaves the potential free where a
    /// log's recording stopped. A log with too few recurring states leaves it undecided.
    pub fn find_potential(&self, reward: Option<&str>, observer: &dyn Observer) -> Result<Shaping> {
        let (shape, reward) = (&*self.shape, self.reward(reward)?);
        watched(self.transitions(), observer, |watch| {
            let part = self.weighed_part(&[reward])?;
            let weighted = Weighted::new(&part.graph, self.gamma());
            let mut projector = Projector::new(weighted);
            let mut side = Side::new(reward, false, shape, &part, &mut projector, watch)?;
            let fits = Fitter { weighted, watch }.is_shaping(&side)?;
            let tolerance = 4.0 * vector::largest(&side.slack(&part.graph));
            let mut potential = projector.potential(&mut side.form);
            potential.pop();
            let (rest, residual) = (&side.form.canonical, vector::largest(&side.form.canonical));
            let varies = coverage::describe_disagreement(shape, &part, reward, tolerance);
            let thin = shape.observed.then(|| coverage::too_thin(&part.graph, projector.rank()));
            let (holds, reason) = match (fits, varies, thin.flatten()) {
                (_, Some(varies), _) if self.kind() == Kind::Log => (Some(false), Some(varies)),
                (Some(false), ..) => {
                    let worst = rest.iter().position(|rest| rest.abs() == residual).unwrap_or(0);
                    let pair = part.whole_pair(part.graph.dynamics.matrix.row_of(worst));
                    let (size, place) = (present::digits(residual, 3), shape.describe_pair(pair));
                    (
                        Some(false),
                        Some(format!("The nearest gradient misses it most in {place}, by {size}.")),
                    )
                }
                (None, ..) => (
                    None,
                    Some(format!(
                        "It is too near the edge of its rounding. {}",
                        super::SAVE_DOUBLES
                    )),
                ),
                (_, _, Some(thin)) => (
                    None,
                    Some(format!(
                        "Nothing contradicts it, but {thin}. Record more episodes, so that states recur."
                    )),
                ),
                _ => (Some(true), None),
            };
            Ok(Shaping {
                model: self.clone(),
                name: reward.name.clone(),
                holds,
                reason,
                potential,
                residual,
            })
        })
    }
}

impl Shaping {
    /// `state` and `potential`.
    pub fn to_table(&self) -> Table {
        let mut table = Table::default();
        table.push("state", self.model.states().column((0..self.potential.len()).map(Some)));
        table.push("potential", Column::Numbers(self.potential.clone()));
        table
    }
}

impl fmt::Display for Shaping {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let (name, reason) = (&self.name, self.reason.as_deref().unwrap_or_default());
        match self.holds {
            Some(false) => return write!(out, "'{name}' is more than such shaping. {reason}"),
            None => {
                return write!(out, "It is undecided whether '{name}' is such shaping. {reason}");
            }
            Some(true) => {}
        }
        let (states, residual) = (self.model.states(), present::bound(self.residual));
        writeln!(
            out,
            "'{name}' is shaping by this potential, to within {residual} on each transition."
        )?;
        present::potential(out, states, &self.potential, self.residual)
    }
}

impl Serialize for Shaping {
    fn serialize<S: Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
        present::object!(serializer, {
            "holds": self.holds,
            "reason": self.reason,
            "potential": present::numbers(self.model.states(), &self.potential),
            "residual": Number(self.residual),
            "input": self.model,
        })
    }
}
