//! Conjugate gradients for a positive definite matrix with no positive entry off its diagonal.

use super::Sparse;
use super::vector::{self, dot, update};
use crate::Result;
use crate::observer::Watch;
use crate::parallel;

/// Steps in which scaling by the diagonal must cut the squared error by `PLAIN_GAIN`.
const PLAIN_TRIAL: usize = 16;
const PLAIN_GAIN: f64 = 1e-3;
/// Steps in which the factorisation must halve it.
const PATIENCE: usize = 200;

/// The matrix diag(`diagonal`) − `coupling`. An unknown with a diagonal of 0 stays 0.
pub struct Stieltjes {
    diagonal: Vec<f64>,
    coupling: Sparse,
    preconditioner: Preconditioner,
}

enum Preconditioner {
    /// The inverse diagonal, and the inverse energy of the constant vector, which is the one slow
    /// mode of a graph that mixes well.
    Diagonal(Vec<f64>, f64),
    Factor(approx_chol::Factor<f64>, Vec<f64>),
}

impl Stieltjes {
    /// `constant_energy` is xᵀAx for the vector of ones.
    pub fn new(diagonal: Vec<f64>, coupling: Sparse, constant_energy: f64) -> Self {
        let invert = |x: f64| if x > 0.0 { 1.0 / x } else { 0.0 };
        let inverse = diagonal.iter().map(|&x| invert(x)).collect();
        Self {
            diagonal,
            coupling,
            preconditioner: Preconditioner::Diagonal(inverse, invert(constant_energy)),
        }
    }

    /// Replaces the diagonal scaling with an approximate Cholesky factor, if that can be done.
    fn strengthen(&mut self) -> bool {
        if matches!(self.preconditioner, Preconditioner::Factor(..)) {
            return false;
        }
        let mut matrix = Sparse::empty(self.diagonal.len());
        let mut row = Vec::new();
        for (i, &diagonal) in self.diagonal.iter().enumerate() {
            row.extend(self.coupling.row(i).map(|(j, x)| (j as u32, -x)));
            row.push((i as u32, if diagonal > 0.0 { diagonal } else { 1.0 }));
            row.sort_unstable_by_key(|entry| entry.0);
            matrix.push_row(row.drain(..));
        }
        let factor = parallel::install(|| {
            let n = matrix.height() as u32;
            let view = approx_chol::CsrRef::new(
                matrix.all_offsets(),
                matrix.all_columns(),
                matrix.all_values(),
                n,
            );
            approx_chol::factorize(view.ok()?).ok()
        });
        let Some(factor) = factor else { return false };
        let scratch = vec![0.0; factor.scratch_len()];
        self.preconditioner = Preconditioner::Factor(factor, scratch);
        true
    }

    fn precondition(&mut self, r: &[f64], z: &mut [f64]) {
        z.copy_from_slice(r);
        match &mut self.preconditioner {
            Preconditioner::Diagonal(inverse, constant) => {
                let shift = *constant * parallel::sum(r.len(), |i| r[i]);
                update(
                    z,
                    inverse,
                    |r, inverse| if inverse > 0.0 { r * inverse + shift } else { 0.0 },
                );
            }
            Preconditioner::Factor(factor, scratch) => {
                factor.solve_in_place(z, scratch).expect("the lengths are the factor's own");
            }
        }
    }

    /// Solves Ax = `r` from x = 0, until the error stalls or is below `wanted` of what it has fallen
    /// by. Returns an estimate of it. All are squared energy norms.
    pub fn solve(
        &mut self,
        mut r: Vec<f64>,
        x: &mut [f64],
        wanted: impl Fn(f64) -> f64,
        watch: Watch,
    ) -> Result<f64> {
        let n = r.len();
        update(&mut r, &self.diagonal, |r, diagonal| if diagonal > 0.0 { r } else { 0.0 });
        let (mut z, mut p, mut image) = (vec![0.0; n], vec![0.0; n], vec![0.0; n]);
        let (mut gained, mut history) = (0.0, History::default());
        let (mut rho, mut mark, mut factored) = (f64::INFINITY, f64::INFINITY, false);
        loop {
            self.precondition(&r, &mut z);
            let next_rho = dot(&r, &z);
            if next_rho <= 0.0 {
                return Ok(0.0);
            }
            let beta = next_rho / std::mem::replace(&mut rho, next_rho);
            let left = history.error(rho);
            watch.check("canonicalizing", None)?;
            if left <= wanted(gained) || left.is_nan() {
                return Ok(left);
            }
            factored |= matches!(self.preconditioner, Preconditioner::Factor(..));
            let (trial, gain) = if factored { (PATIENCE, 0.5) } else { (PLAIN_TRIAL, PLAIN_GAIN) };
            if history.steps() % trial == 0 && rho > gain * std::mem::replace(&mut mark, rho) {
                if std::mem::replace(&mut factored, true) {
                    return Ok(left);
                }
                if self.strengthen() {
                    (rho, mark, history) = (f64::INFINITY, f64::INFINITY, History::default());
                    continue;
                }
            }
            update(&mut p, &z, |p, z| z + beta * p);
            let finish = |i: usize, sum: f64| self.diagonal[i] * p[i] - sum;
            let energies = self
                .coupling
                .apply(&p, &mut image, finish, |range, image| vector::dot_here(image, &p[range]));
            let alpha = rho / energies.iter().sum::<f64>();
            if !(alpha > 0.0 && alpha.is_finite()) {
                return Ok(left);
            }
            update(x, &p, |x, p| x + alpha * p);
            update(&mut r, &image, |r, image| r - alpha * image);
            gained += alpha * rho;
            history.record(alpha, beta);
        }
    }
}

/// The Lanczos matrix that the steps so far imply.
#[derive(Default)]
struct History {
    diagonal: Vec<f64>,
    off_squared: Vec<f64>,
    alpha: f64,
    /// Within a factor of 1.2 below its least eigenvalue.
    least: f64,
}

impl History {
    fn steps(&self) -> usize {
        self.diagonal.len()
    }

    fn record(&mut self, alpha: f64, beta: f64) {
        if self.diagonal.is_empty() {
            (self.alpha, self.least) = (alpha, 1.0 / alpha);
        }
        self.diagonal.push(1.0 / alpha + beta / self.alpha);
        self.off_squared.push(beta / (self.alpha * self.alpha));
        self.alpha = alpha;
        while self.least > 1e-30 && !self.is_definite(self.least) {
            self.least /= 1.2;
        }
    }

    fn is_definite(&self, shift: f64) -> bool {
        let mut rows = self.diagonal.iter().zip(&self.off_squared);
        rows.try_fold(1.0, |pivot, (diagonal, off)| {
            Some(diagonal - shift - off / pivot).filter(|&pivot| pivot > 0.0)
        })
        .is_some()
    }

    /// The squared error, from ρ = rᵀM⁻¹r. It would be a bound if the least Ritz value were the
    /// least eigenvalue, which early on it is not.
    fn error(&self, rho: f64) -> f64 {
        match self.steps() {
            0 => 1e12 * rho,
            1..4 => 1e6 * rho / self.least,
            _ => 4.0 * rho / self.least,
        }
    }
}
