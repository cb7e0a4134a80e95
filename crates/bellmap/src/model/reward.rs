//! One named reward, on rows, on transitions and on pairs.

use std::borrow::Cow;

use super::roles::LARGEST_NUMBER;
use super::{Column, Shape};
use crate::Result;
use crate::error::reject;
use crate::solve::Payoff;

pub(super) const ADVICE: &str =
    "a reward is a number within ±1e100, or -inf for an action that is not available";

#[derive(Debug)]
pub(crate) struct Reward {
    pub name: String,
    /// One for each row, unless the reward was given for pairs.
    given: Option<Vec<f64>>,
    payoff: Payoff,
    has_infinities: bool,
}

impl Reward {
    pub(super) fn on_pairs(name: &str, expected: Vec<f64>) -> Self {
        Self::new(name, None, expected.into())
    }

    fn new(name: &str, given: Option<Vec<f64>>, payoff: Payoff) -> Self {
        let has_infinities = payoff.expected.iter().any(|r| r.is_infinite());
        Self { name: name.into(), given, payoff, has_infinities }
    }

    /// Gives the column back, with the reason, if it is no reward.
    pub(super) fn from_column(
        shape: &Shape,
        name: &str,
        column: Column,
    ) -> std::result::Result<Self, (Column, String)> {
        let (column, row) = match column.into_numbers() {
            Err(fault) => fault,
            Ok(given) => match given.iter().position(|r| r.is_finite() && r.abs() > LARGEST_NUMBER)
            {
                Some(row) => (Column::Numbers(given), row),
                None => {
                    let payoff = shape.graph.dynamics.expect(&shape.merge(&given));
                    return Ok(Self::new(name, Some(given), payoff));
                }
            },
        };
        let fault =
            format!("{}: {name} is {}; {ADVICE}", shape.describe_row(row), column.quote(row));
        Err((column, fault))
    }

    /// The numbers as the user wrote them, which show how precise they are.
    pub fn as_given(&self) -> &[f64] {
        self.given.as_deref().unwrap_or(&self.payoff.expected)
    }

    pub fn on_rows<'a>(&'a self, shape: &Shape) -> Cow<'a, [f64]> {
        match &self.given {
            Some(given) => given.into(),
            None => shape.graph.spread(&self.payoff.expected).into(),
        }
    }

    pub fn on_transitions<'a>(&'a self, shape: &Shape) -> Cow<'a, [f64]> {
        self.given.as_ref().map_or_else(|| self.on_rows(shape), |given| shape.merge(given))
    }

    /// On each transition, the mean absolute reward of its rows.
    pub fn magnitudes(&self, shape: &Shape) -> Vec<f64> {
        let on_rows = self.on_rows(shape);
        match shape.merged_rows() {
            Some(rows) => rows.average(&shape.graph, |row| on_rows[row].abs()),
            None => on_rows.iter().map(|r| r.abs()).collect(),
        }
    }

    /// What there is to maximise on each pair. Infinite costs, like -inf, forbid their action.
    pub fn payoff(&self, shape: &Shape, minimize: bool) -> Result<Cow<'_, Payoff>> {
        let payoff = match minimize {
            false => Cow::Borrowed(&self.payoff),
            true => {
                let negated = self
                    .payoff
                    .expected
                    .iter()
                    .map(|&r| if r.is_finite() { -r } else { f64::NEG_INFINITY });
                Cow::Owned(Payoff { expected: negated.collect(), ..self.payoff })
            }
        };
        if self.has_infinities {
            let (name, dynamics) = (&self.name, &shape.graph.dynamics);
            if payoff.expected.contains(&f64::INFINITY) {
                let row = self.on_rows(shape).iter().position(|&r| r == f64::INFINITY).unwrap_or(0);
                reject!("{}: {name} is inf; {ADVICE}", shape.describe_row(row));
            }
            let stuck = |&state: &usize| {
                dynamics.pairs(state).map(|pair| payoff.allows(pair)).max() == Some(false)
            };
            if let Some(state) = (0..dynamics.states()).find(stuck) {
                reject!(
                    "{name} forbids every action of state {}; allow one, or remove the state's rows to make it absorbing",
                    shape.states.get(state)
                );
            }
        }
        Ok(payoff)
    }
}
