//! One named reward, on rows, on transitions and on pairs.

use std::borrow::Cow;
use std::sync::Arc;

use super::roles::{LARGEST_NUMBER, bare, loose};
use super::{Column, Model, Part, Shape};
use crate::error::reject;
use crate::solve::Payoff;
use crate::{Result, present};

pub(super) const ADVICE: &str =
    "a reward is a number within ±1e100, or -inf for an action that is not available";

#[derive(Debug)]
pub(crate) struct Reward {
    pub name: String,
    /// One for each row, unless each row has its pair's.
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
                    let dynamics = &shape.graph.dynamics;
                    let payoff = dynamics.expect(&shape.merge(&given));
                    let is_flat = |(pair, expected): (usize, &f64)| {
                        given[dynamics.matrix.range(pair)].iter().all(|r| r == expected)
                    };
                    let follows =
                        shape.rows.is_none() && payoff.expected.iter().enumerate().all(is_flat);
                    return Ok(Self::new(name, (!follows).then_some(given), payoff));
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

    /// As [`payoff`](Self::payoff), once that has been seen to succeed.
    pub fn unchecked_payoff(&self) -> &Payoff {
        &self.payoff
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
                    "{name} forbids every action of state {}; allow one, or remove the \
                     state's rows to make it absorbing",
                    shape.states.get(state)
                );
            }
        }
        Ok(payoff)
    }
}

impl Model {
    /// A reward on each row. The default is `reward`, or the only one there is.
    pub fn reward_on_rows(&self, name: Option<&str>) -> Result<Cow<'_, [f64]>> {
        Ok(self.reward(name)?.on_rows(&self.shape))
    }

    /// The first reward's payoff, once all are seen to allow the same actions.
    pub(crate) fn common_payoff<'a>(
        &self,
        rewards: &[&'a Reward],
        minimize: bool,
    ) -> Result<Cow<'a, Payoff>> {
        let allowed = rewards[0].payoff(&self.shape, minimize)?;
        for reward in
            rewards[1..].iter().filter(|reward| reward.has_infinities || rewards[0].has_infinities)
        {
            let other = reward.payoff(&self.shape, minimize)?;
            if let Some(pair) =
                (0..other.expected.len()).find(|&pair| allowed.allows(pair) != other.allows(pair))
            {
                let (mut strict, mut lenient) = (&rewards[0].name, &reward.name);
                if allowed.allows(pair) {
                    (strict, lenient) = (lenient, strict);
                }
                let pair = self.shape.describe_pair(pair);
                reject!(
                    "'{strict}' forbids {pair} and '{lenient}' does not; rewards can be \
                     compared only on the same actions"
                );
            }
        }
        Ok(allowed)
    }

    /// The part of the graph that the rewards allow.
    pub(crate) fn allowed_part(&self, rewards: &[&Reward]) -> Result<Part<'_>> {
        let payoff = self.common_payoff(rewards, false)?;
        Ok(self.shape.graph.part(|_, pair| payoff.allows(pair)))
    }

    /// The same, for work that needs some of it to have weight.
    pub(crate) fn weighed_part(&self, rewards: &[&Reward]) -> Result<Part<'_>> {
        let part = self.allowed_part(rewards)?;
        if part.graph.weights().iter().all(|&weight| weight == 0.0) {
            reject!("every transition that is allowed has weight 0");
        }
        Ok(part)
    }

    /// The reward of a name, in any case and spacing if only one fits. The default is `reward`, or
    /// the only one there is.
    pub(crate) fn reward(&self, name: Option<&str>) -> Result<&Arc<Reward>> {
        let wanted = name.unwrap_or("reward");

        let is_meant = |heading: &str| match wanted {
            "reward" => bare(heading) == wanted,
            _ => loose(heading) == loose(wanted),
        };
        let exact = self.rewards.iter().find(|reward| reward.name == wanted);
        let alike = Vec::from_iter(self.rewards.iter().filter(|reward| is_meant(&reward.name)));
        let fault = self.faults.iter().find(|(heading, _)| is_meant(heading));
        if let Some(reward) = exact.or((alike.len() == 1 && fault.is_none()).then(|| alike[0])) {
            return Ok(reward);
        }
        let names = present::some_of(self.reward_names(), 20);
        if let Some((_, fault)) = fault {
            reject!("{fault}");
        }
        match (name, &self.rewards[..]) {
            (_, []) => reject!("there is no reward; add a column of numbers named 'reward'"),
            // A column with a bad cell may be the reward that was meant.
            (None, [only]) => match self.faults.iter().find(|(heading, _)| {
                self.column(heading).is_some_and(|column| column.has_numbers())
            }) {
                Some((_, fault)) => {
                    reject!("{fault}. To use '{}' instead, name it with --reward", only.name)
                }
                None => Ok(only),
            },
            (None, _) => reject!(
                "there are several rewards; choose one with --reward (in Python, reward=...): {names}"
            ),
            (Some(name), _) => {
                let distances = self.reward_names().map(|known| {
                    (
                        strsim::damerau_levenshtein(&known.to_lowercase(), &name.to_lowercase()),
                        known,
                    )
                });
                let nearest =
                    distances.min().filter(|&(distance, _)| distance <= 1 + name.len() / 4);
                let guess =
                    nearest.map_or(String::new(), |(_, known)| format!(" Did you mean '{known}'?"));
                reject!("there is no reward named '{name}'.{guess} The rewards are {names}")
            }
        }
    }
}
