//! `canonicalize`: a reward with all potential shaping taken out.

use std::fmt;
use std::sync::Arc;

use serde::{Serialize, Serializer};

use super::least_l1::least_l1;
use super::path::Labelled;
use super::{Projector, Transition, Weighted};
use crate::linalg::vector;
use crate::model::Reward;
use crate::model::precision::Precision;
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

/// The weighted norms of a reward and of its two parts.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Norms {
    /// Of the reward as it was given.
    pub given: f64,
    /// Of its canonical form.
    pub canonical: f64,
    /// Of the shaping that came out of it.
    pub shaping: f64,
}

/// The split of a reward into a canonical part and a gradient.
#[derive(Clone, Debug)]
pub struct CanonicalForm {
    model: Model,
    given: Arc<Reward>,
    is_sparse: bool,
    reward: Vec<f64>,
    potential: Vec<f64>,
    norms: Norms,
    error_estimate: f64,
}

impl Model {
    /// Finds the one divergence-free reward that differs from the given one by potential shaping.
    ///
    /// This is the Hodge decomposition (Theorem 7), whose two parts are orthogonal. The canonical
    /// form has the least weighted L2 norm of all such rewards (Proposition 17).
    pub fn canonicalize(
        &self,
        options: &CanonicalOptions,
        observer: &dyn Observer,
    ) -> Result<Outcome<CanonicalForm>> {
        self.split(options, false, observer)
    }

    /// Finds a reward of least weighted L1 norm among those that differ from the given one by
    /// potential shaping. Most of its entries are 0 wherever that can be.
    ///
    /// Its norms are L1 norms. The tolerance is how far the norm may be above the least, as a share
    /// of it, and its default is 1e-6. Where many rewards have that norm, this is one in their midst.
    pub fn canonicalize_sparse(
        &self,
        options: &CanonicalOptions,
        observer: &dyn Observer,
    ) -> Result<Outcome<CanonicalForm>> {
        self.split(options, true, observer)
    }

    fn split(
        &self,
        options: &CanonicalOptions,
        is_sparse: bool,
        observer: &dyn Observer,
    ) -> Result<Outcome<CanonicalForm>> {
        crate::error::check_tolerance(options.tol)?;
        let (shape, reward) = (&*self.shape, self.reward(options.reward)?);
        watched(self.transitions(), observer, |watch| {
            let part = self.weighed_part(&[reward])?;
            let weighted = Weighted::new(&part.graph, self.gamma());
            let given = reward.on_transitions(shape);
            let allowed = part.narrow(given[..].into());
            let mut projector = Projector::new(weighted);
            let tol = if is_sparse { 0.0 } else { options.tol.unwrap_or(1e-10) };
            let mut projection = projector.canonicalize(allowed[..].into(), tol, watch)?;
            let mut potential = projector.potential(&mut projection);
            let (mut error, mut wanted, rounding) =
                (projection.error, projection.wanted, projection.rounding());
            let mut canonical = projection.canonical;
            let (norms, error_estimate) = if is_sparse {
                let total: f64 = weighted.weights.iter().sum();
                let least = least_l1(
                    &mut projector,
                    (canonical, potential),
                    16.0 * rounding / total.sqrt(),
                    watch,
                )?;
                (canonical, potential, error) =
                    (least.reward, least.potential, least.gap + error * total.sqrt());
                let shaping: Vec<f64> =
                    allowed.iter().zip(&canonical).map(|(r, c)| r - c).collect();
                let [given, canonical, shaping] =
                    [&allowed[..], &canonical, &shaping].map(|part| weighted.l1_norm(part));
                wanted = options.tol.unwrap_or(1e-6) * canonical + 16.0 * rounding * total.sqrt();
                (Norms { given, canonical, shaping }, error + rounding * total.sqrt())
            } else {
                let shaping = weighted.distance((&allowed, 1.0), (&canonical, 1.0));
                (
                    Norms { given: projection.given, canonical: projection.norm, shaping },
                    error + rounding,
                )
            };
            potential.pop();

            let mut canonical = part.widen(canonical, f64::NEG_INFINITY);
            if let Some(rows) = shape.merged_rows() {
                let on_rows = reward.on_rows(shape);
                let on_row = |row: usize| match rows.transition(row) {
                    Some(t) if canonical[t].is_finite() => canonical[t] + (on_rows[row] - given[t]),
                    Some(t) => canonical[t],
                    None => on_rows[row] - rows.gradient(row, &potential, self.gamma()),
                };
                canonical = crate::parallel::tabulate(rows.len(), rows.len(), on_row);
            }
            let (model, given) = (self.clone(), reward.clone());
            let form = CanonicalForm {
                model,
                given,
                is_sparse,
                reward: canonical,
                potential,
                norms,
                error_estimate,
            };
            Ok(Outcome::new(form, error, wanted))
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

    /// The shaping that came out of each row, which is 0 for a forbidden action.
    pub fn shaping(&self) -> Vec<f64> {
        let given = self.given.on_rows(&self.model.shape);
        given
            .iter()
            .zip(&self.reward)
            .map(|(r, c)| if c.is_finite() { r - c } else { 0.0 })
            .collect()
    }

    /// The size of the given reward and of each part.
    pub fn norms(&self) -> Norms {
        self.norms
    }

    /// An estimate, not a bound, of the canonical reward's error in the weighted norm. For a sparse
    /// form, of how far its norm is above the least.
    pub fn error_estimate(&self) -> f64 {
        self.error_estimate
    }

    /// The model's table with the canonical reward added, as `canonical` if that name is free.
    pub fn to_table(&self) -> Table {
        let mut table = self.model.to_table();
        let heading = self.model.free_heading("canonical", &self.given.name);
        table.push(heading, Column::Numbers(self.reward.clone()));
        table
    }

    /// The transitions on which more is left than the given reward's rounding, the largest first.
    fn support(&self) -> Vec<Transition> {
        let (shape, graph) = (&self.model.shape, &self.model.shape.graph);
        let (merged, named) = (shape.merge(&self.reward), shape.next_states());
        let largest = vector::largest_finite(self.given.as_given());
        let precision = Precision::of(self.given.as_given()).trusting();
        let rounding = 4.0 * precision.slack(largest, largest);
        let left =
            graph.edges().filter(|&(t, ..)| merged[t].is_finite() && merged[t].abs() > rounding);
        let mut support: Vec<_> = left
            .map(|(t, state, _)| {
                let pair = graph.dynamics.matrix.row_of(t);
                Transition::of(graph, (state, pair, t), named[t], merged[t])
            })
            .collect();
        // Entries that differ only by rounding keep their order.
        support.sort_by(|a, b| (b.reward.abs() as f32).total_cmp(&(a.reward.abs() as f32)));
        support
    }
}

impl fmt::Display for CanonicalForm {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let (states, name, error) = (self.model.states(), &self.given.name, self.error_estimate);
        let Norms { given, canonical, shaping } = self.norms;
        let (given, [canonical, shaping]) = (
            present::digits(given, 6),
            [canonical, shaping].map(|norm| present::within(norm, error)),
        );
        if !self.is_sparse {
            writeln!(out, "'{name}' is its canonical form plus shaping by this potential.")?;
            writeln!(
                out,
                "Its weighted norm is {given}: the canonical form's is {canonical}, and the \
                 shaping's {shaping} (estimated error {error:.1e})."
            )?;
            return present::potential(out, states, &self.potential, 0.0);
        }
        let support = self.support();
        writeln!(
            out,
            "'{name}' is shaping plus a reward that is 0 on all but {} of {}.",
            present::count(support.len(), "transition"),
            self.model.transitions()
        )?;
        writeln!(
            out,
            "That brings its weighted L1 norm from {given} to {canonical} (estimated error {error:.1e})."
        )?;
        let headings = ["state", "action", "next_state", "reward"];
        present::grid(out, &headings, support.len(), present::SHOWN_ROWS, |at| {
            support[at].cells(&self.model, 6)
        })
    }
}

impl Serialize for CanonicalForm {
    fn serialize<S: Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
        let support = self.is_sparse.then(|| self.support());
        let labelled =
            support.as_ref().map(|all| all.iter().map(|step| Labelled(&self.model, step)));
        present::object!(serializer, {
            "potential": present::numbers(self.model.states(), &self.potential),
            "norm": Number(self.norms.canonical),
            "shaping_norm": Number(self.norms.shaping),
            "given_norm": Number(self.norms.given),
            "support": labelled.map(Vec::from_iter),
            "error_estimate": Number(self.error_estimate),
            "input": self.model,
        })
    }
}
