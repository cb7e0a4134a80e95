//! `canonicalize`: a reward with all potential shaping taken out.

use std::fmt;

use serde::{Serialize, Serializer};

use super::{Projector, Weighted};
use crate::observer::watched;
use crate::present::{self, Number};
use crate::{Column, Model, Observer, Outcome, Result, Table};

/// What to canonicalize.
#[derive(Clone, Copy, Debug, Default)]
pub struct CanonicalOptions<'a> {
    /// The reward's name. The default is `reward`, or the only one there is.
    pub reward: Option<&'a str>,
    /// The error allowed in the weighted norm, as a share of the canonical reward's. The default
    /// is 1e-10. The rounding of the reward itself is always allowed.
    pub tol: Option<f64>,
}

/// The split of a reward into its divergence-free part and a gradient (Corollary 8).
#[derive(Clone, Debug)]
pub struct CanonicalForm {
    model: Model,
    name: String,
    reward: Vec<f64>,
    potential: Vec<f64>,
    /// The weighted norms of the canonical reward and of the given one.
    norms: (f64, f64),
    error_estimate: f64,
}

impl Model {
    /// Finds the one divergence-free reward that differs from the given one by potential shaping.
    pub fn canonicalize(
        &self,
        options: &CanonicalOptions,
        observer: &dyn Observer,
    ) -> Result<Outcome<CanonicalForm>> {
        crate::error::check_tolerance(options.tol)?;
        let (shape, tol) = (&*self.shape, options.tol.unwrap_or(1e-10));
        let reward = self.reward(options.reward)?;
        let payoff = reward.payoff(shape, false)?;
        watched(self.transitions(), observer, |watch| {
            let part = shape.graph.part(|_, pair| payoff.allows(pair));
            let weighted = Weighted::new(&part.graph, self.gamma());
            let given = reward.on_transitions(shape);
            let allowed = part.narrow(given[..].into());
            let mut projector = Projector::new(weighted);
            let mut projection = projector.project(allowed, tol, watch)?;
            let mut potential = projector.potential(&mut projection);
            potential.pop();

            let mut canonical = part.widen(projection.canonical, f64::NEG_INFINITY);
            if let Some(rows) = shape.merged_rows() {
                let on_rows = reward.on_rows(shape);
                let on_row = |row: usize| match rows.transition(row) {
                    Some(t) if canonical[t].is_finite() => canonical[t] + (on_rows[row] - given[t]),
                    Some(t) => canonical[t],
                    None => on_rows[row] - rows.gradient(row, &potential, self.gamma()),
                };
                canonical = crate::parallel::tabulate(rows.len(), rows.len(), on_row);
            }

            let form = CanonicalForm {
                model: self.clone(),
                name: reward.name.clone(),
                reward: canonical,
                potential,
                norms: (projection.norm, projection.given),
                error_estimate: projection.error + projection.rounding,
            };
            Ok(Outcome::new(form, projection.error, projection.wanted))
        })
    }
}

impl CanonicalForm {
    /// The canonical reward of each row, in the rows' order: the given one less the gradient of
    /// [`potential`](Self::potential). A forbidden action keeps -inf.
    pub fn reward(&self) -> &[f64] {
        &self.reward
    }

    /// The potential of each state. Where several would do, some states are held at 0.
    pub fn potential(&self) -> &[f64] {
        &self.potential
    }

    /// An estimate, not a bound, of the canonical reward's error in the weighted norm.
    pub fn error_estimate(&self) -> f64 {
        self.error_estimate
    }

    /// The model's table with the canonical reward added, as `canonical` if that name is free.
    pub fn to_table(&self) -> Table {
        let mut table = self.model.to_table();
        let mut heading = String::from("canonical");
        while table.columns.iter().any(|(taken, _)| *taken == heading) {
            heading = format!("{heading}_{}", self.name);
        }
        table.push(heading, Column::Numbers(self.reward.clone()));
        table
    }
}

impl fmt::Display for CanonicalForm {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let (states, (canonical, given)) = (self.model.states(), self.norms);
        let (canonical, given) =
            (present::within(canonical, self.error_estimate), present::digits(given, 6));
        writeln!(out, "'{}' is its canonical form plus shaping by this potential.", self.name)?;
        writeln!(
            out,
            "Its weighted norm is {given}, and the canonical form's is {canonical} (estimated error {:.1e}).",
            self.error_estimate
        )?;
        present::grid(out, &["state", "potential"], states.len(), present::SHOWN_ROWS, |state| {
            vec![states.get(state).to_string(), present::digits(self.potential[state], 6)]
        })
    }
}

impl Serialize for CanonicalForm {
    fn serialize<S: Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
        present::object!(serializer, {
            "potential": present::numbers(self.model.states(), &self.potential),
            "norm": Number(self.norms.0),
            "error_estimate": Number(self.error_estimate),
            "input": self.model,
        })
    }
}
