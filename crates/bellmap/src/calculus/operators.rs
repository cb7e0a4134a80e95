//! Gradient, divergence, Laplacian and inner products, on a model's rows and states.

use std::borrow::Cow;

use super::Weighted;
use super::laplacian::Edges;
use crate::error::reject;
use crate::linalg::vector;
use crate::observer::watched;
use crate::{Model, Result, Silent};

/// A square matrix in compressed sparse rows. Columns ascend within a row.
#[derive(Clone, Debug, Default)]
pub struct SparseMatrix {
    /// Row `i` holds the entries from `offsets[i]` to `offsets[i + 1]`.
    pub offsets: Vec<usize>,
    /// Each entry's column.
    pub columns: Vec<u32>,
    /// Each entry's value.
    pub values: Vec<f64>,
}

impl Model {
    fn weighted(&self) -> Weighted<'_> {
        Weighted::new(&self.shape.graph, self.gamma())
    }

    fn state_weight(&self, state: usize) -> f64 {
        self.state_weights.as_ref().map_or(1.0, |weights| weights[state])
    }

    fn check_potential(&self, potential: &[f64]) -> Result<()> {
        self.check_per_state("potential", potential.len())?;
        if let Some(state) = potential.iter().position(|x| !x.is_finite()) {
            reject!(
                "the potential of state {} is {}; it must be finite",
                self.states().get(state),
                potential[state]
            );
        }
        Ok(())
    }

    /// From a finite reward on the rows to one on the transitions.
    fn merged<'a>(&self, reward: &'a [f64]) -> Result<Cow<'a, [f64]>> {
        self.check_per_row("reward", reward.len())?;
        if let Some(row) = reward.iter().position(|x| !x.is_finite()) {
            reject!("the reward of row {row} is {}; it must be finite", reward[row]);
        }
        Ok(self.shape.merge(reward))
    }

    /// The shaping γΦ(s′) − Φ(s) on each row (Definition 2), or −Φ(s) on a terminal row.
    ///
    /// A model's absorbing states count as Φ = 0. Adding the result to a reward gives an
    /// [equivalent](crate::Verdict::Equivalent) one.
    pub fn gradient(&self, potential: &[f64]) -> Result<Vec<f64>> {
        self.check_potential(potential)?;
        let (weighted, rows) = (self.weighted(), self.shape.rows());
        let pinned = |(state, &x)| if weighted.is_pinned(state) { 0.0 } else { x };
        let potential: Vec<f64> = potential.iter().enumerate().map(pinned).collect();
        Ok((0..rows.len()).map(|row| rows.gradient(row, &potential, self.gamma())).collect())
    }

    /// The divergence in each state of a reward on the rows (Proposition 5).
    ///
    /// It is the negative adjoint of [`gradient`](Self::gradient) under the two inner products,
    /// so it is 0 in a model's absorbing states.
    pub fn divergence(&self, reward: &[f64]) -> Result<Vec<f64>> {
        let weighted = self.weighted();
        let flows = weighted.divergence::<true>(&self.merged(reward)?).into_iter().enumerate();
        let per_weight = |(state, flow): (usize, f64)| match weighted.is_pinned(state) {
            true => 0.0,
            false => flow / self.state_weight(state),
        };
        Ok(flows.map(per_weight).collect())
    }

    /// The divergence of the gradient of a potential (Definition 12).
    pub fn laplacian(&self, potential: &[f64]) -> Result<Vec<f64>> {
        self.divergence(&self.gradient(potential)?)
    }

    /// The matrix that maps a potential to its [`laplacian`](Self::laplacian).
    ///
    /// With the paper's sign, it has no positive eigenvalue. It is symmetric if all states weigh
    /// the same.
    pub fn laplacian_matrix(&self) -> Result<SparseMatrix> {
        let n = self.states().len();
        let whole = watched(self.transitions(), &Silent, |_| {
            Ok(Edges::new(self.weighted()).matrix(&[]).assemble())
        })?;
        let (mut matrix, mut row) = (SparseMatrix::default(), Vec::new());
        matrix.offsets.push(0);
        for state in 0..n {
            row.extend(whole.coupling.row(state).chain([(state, -whole.diagonal[state])]));
            row.sort_unstable_by_key(|entry| entry.0);
            for (column, value) in row.drain(..).filter(|entry| entry.1 != 0.0) {
                matrix.columns.push(column as u32);
                matrix.values.push(value / self.state_weight(state));
            }
            matrix.offsets.push(matrix.columns.len());
        }
        Ok(matrix)
    }

    /// The inner product of two rewards on the rows, under the transitions' weights (Equation 9).
    pub fn reward_product(&self, a: &[f64], b: &[f64]) -> Result<f64> {
        Ok(self.weighted().inner(&self.merged(a)?, &self.merged(b)?))
    }

    /// The inner product of two potentials, under the states' weights (Equation 8).
    pub fn potential_product(&self, a: &[f64], b: &[f64]) -> Result<f64> {
        self.check_potential(a)?;
        self.check_potential(b)?;
        Ok(vector::compensated_sum((0..a.len()).map(|s| self.state_weight(s) * a[s] * b[s])))
    }
}
