//! The nearest reward that is equivalent to the reference.

use std::fmt;

use serde::{Serialize, Serializer};

use crate::calculus::{Projector, Weighted};
use crate::observer::watched;
use crate::present::{self, digits};
use crate::{Comparison, Error, Excess, Kind, Model, Observer, Result, Table, Verdict};

/// A reference that lies nearer than this to a right angle with the candidate has no scale in it.
const LEAST_COSINE: f64 = 1e-6;
const LISTED: usize = 10;

/// A candidate as a multiple of the reference, correct shaping, and the least remainder.
#[derive(Clone, Debug)]
pub struct Parts {
    /// The multiple: the nearest if that is positive, or else 1.
    pub scale: f64,
    /// The potential of the shaping.
    pub potential: Vec<f64>,
    /// The weighted norms of the reference's canonical form times the scale, of all that is a
    /// gradient in the candidate, and of the remainder.
    pub norms: [f64; 3],
    /// The ten transitions with the most remainder, the worst first.
    pub worst: Vec<Excess>,
}

/// A candidate with its remainder taken out.
#[derive(Clone, Debug)]
pub struct Repair {
    /// The model with the repaired reward added.
    pub model: Model,
    /// That reward's name: `repaired`, if it was free.
    pub name: String,
    /// What the candidate was made of.
    pub parts: Parts,
    /// Of comparing it again: `Equivalent`, or `Undecided` on a log that is too thin to tell.
    pub verdict: Verdict,
}

impl Comparison {
    /// The parts, and the sum of the first two on each row.
    fn split(&self, observer: &dyn Observer) -> Result<(Parts, Vec<f64>)> {
        let (model, shape, rewards) = (&self.model, &*self.model.shape, self.rewards()?);
        watched(model.transitions(), observer, |watch| {
            let allowed = model.common_payoff(&rewards, self.minimize)?;
            let part = shape.graph.part(|_, pair| allowed.allows(pair));
            let weighted = Weighted::new(&part.graph, model.gamma());
            let mut projector = Projector::new(weighted);
            let [reference, candidate] =
                rewards.map(|reward| part.narrow(reward.on_transitions(shape)));
            let [a, b] = [&reference, &candidate]
                .map(|reward| projector.project(reward[..].into(), 1e-12, watch));
            let (a, b) = (a?, b?);
            let nearest = weighted.coefficient(&b.canonical, &a.canonical);
            let is_real = a.norm > 1e3 * a.rounding()
                && nearest * a.norm > (LEAST_COSINE * b.norm).max(1e3 * b.rounding());
            let scale = if is_real { nearest } else { 1.0 };

            let bonus: Vec<f64> =
                candidate.iter().zip(&*reference).map(|(b, a)| b - scale * a).collect();
            let mut rest = projector.project(bonus[..].into(), 1e-12, watch)?;
            let mut potential = projector.potential(&mut rest);
            potential.pop();
            let norms = [
                scale * a.norm,
                weighted.distance((&candidate, 1.0), (&b.canonical, 1.0)),
                rest.norm,
            ];
            let listed = super::search::largest(&rest.canonical, LISTED).into_iter();
            let least = 1e-9 * crate::linalg::vector::largest(&candidate);
            let listed = listed.filter(|&t| rest.canonical[t].abs() > least);
            let worst = listed.map(|t| model.transition(&part, t, rest.canonical[t])).collect();
            // A log's potential can overflow where it dangles, though its gradient does not.
            let shaping = part.widen(
                bonus.iter().zip(&rest.canonical).map(|(all, rest)| all - rest).collect(),
                0.0,
            );
            let (rows, on_rows) = (shape.rows(), rewards[0].on_rows(shape));
            let on_row =
                |row: usize| match rows.transition(row).filter(|_| model.kind() == Kind::Log) {
                    Some(t) => scale * on_rows[row] + shaping[t],
                    None => {
                        scale * on_rows[row]
                            + Some(rows.gradient(row, &potential, model.gamma()))
                                .filter(|x| x.is_finite())
                                .unwrap_or(0.0)
                    }
                };
            let repaired = (0..rows.len()).map(on_row).collect();
            Ok((Parts { scale, potential, norms, worst }, repaired))
        })
    }

    /// Splits the candidate by least squares, over all of the model.
    pub fn parts(&self, observer: &dyn Observer) -> Result<Parts> {
        Ok(self.split(observer)?.0)
    }

    /// Finds the reward that is equivalent to the reference and nearest to the candidate in the
    /// weighted norm, so that the guidance in a bonus is kept. It is compared again, and is an error
    /// if rounding has spoilt it.
    pub fn repair(&self, observer: &dyn Observer) -> Result<Repair> {
        let (model, (parts, repaired)) = (&self.model, self.split(observer)?);
        let name = model.free_heading("repaired", &self.names[1]);
        let model = model.with_reward(&name, repaired)?;
        let again = model.compare(
            &self.names[0],
            &name,
            &crate::CompareOptions { minimize: self.minimize },
            observer,
        )?;
        if again.verdict != Verdict::Equivalent
            && !(again.verdict == Verdict::Undecided && model.shape.observed)
        {
            return Err(Error::NotConverged(format!(
                "the repaired reward compares as {}, because double precision cannot hold the \
                 reference beside its shaping",
                again.verdict.name()
            )));
        }
        Ok(Repair { model, name, parts, verdict: again.verdict })
    }
}

impl Repair {
    /// The model's table, with the repaired reward.
    pub fn to_table(&self) -> Table {
        self.model.to_table()
    }
}

impl fmt::Display for Repair {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let (name, scale, verdict) = (&self.name, digits(self.parts.scale, 6), self.verdict.name());
        write!(
            out,
            "'{name}' is {scale} times the reference plus the nearest correct shaping. \
             Compared again, it is {verdict}."
        )
    }
}

impl Serialize for Repair {
    fn serialize<S: Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
        present::object!(serializer, {
            "name": self.name,
            "scale": self.parts.scale,
            "verdict": self.verdict.name(),
            "parts": present::Entries(["reference", "shaping", "remainder"].into_iter().zip(self.parts.norms)),
            "potential": present::numbers(self.model.states(), &self.parts.potential),
        })
    }
}
