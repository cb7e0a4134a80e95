//! Which method runs, and when it stops.

use super::Stieltjes;
use super::conjugate::Conjugate;
use super::eliminate::SMALL;
use super::lanczos::Lanczos;
use super::multigrid::Hierarchy;
use crate::linalg::vector;
use crate::observer::Watch;
use crate::{Result, parallel};

/// Building a hierarchy and solving with it costs about this many scaled steps.
const HIERARCHY_COST: f64 = 80.0;
/// Scaled steps over which the rate of progress is judged.
const TRIAL: usize = 4;
/// Cycles in which the squared error must halve.
const PATIENCE: usize = 50;
/// An edge this many powers of two above the typical one can hide a mode from the diagonal.
const UNEVEN: f64 = 12.0;

/// Solves one system after another. What it builds for one serves the next.
pub struct Solver {
    /// Kept here once the hierarchy has taken the matrix.
    diagonal: Vec<f64>,
    scaled: Option<Box<Conjugate>>,
    hierarchy: Option<Hierarchy>,
    /// Whether the residual, scaled by the diagonal, can be taken to show the error.
    is_even: bool,
    /// The least eigenvalue seen under the present preconditioner.
    least: f64,
}

impl Solver {
    /// `constant_energy` is xᵀAx for the vector of ones. `soft` says that a part of the graph which
    /// a bottleneck cuts off could move at almost no cost.
    pub fn new(matrix: Stieltjes, constant_energy: f64, soft: bool) -> Self {
        let couplings = matrix.coupling.all_values();
        let exponent = |x: f64| x.to_bits() >> 52;
        let (sum, most) = parallel::vectorized(
            #[inline(always)]
            || {
                let exponents = couplings.iter().map(|&x| exponent(x));
                exponents.fold((0, 0), |(sum, most), exponent| (sum + exponent, exponent.max(most)))
            },
        );
        let uneven = most as f64 > sum as f64 / couplings.len() as f64 + UNEVEN;

        let is_even = !soft && !uneven;
        let scaled = Some(Box::new(Conjugate::scaled(matrix, constant_energy, is_even)));
        Self { diagonal: Vec::new(), scaled, hierarchy: None, is_even, least: 1.0 }
    }

    /// Whether nothing suggests a mode far softer than the rest.
    pub fn is_even(&self) -> bool {
        self.is_even
    }

    pub fn diagonal(&self) -> &[f64] {
        self.scaled.as_ref().map_or(&self.diagonal, |scaled| &scaled.matrix.diagonal)
    }

    /// Solves Ax = `rhs` from x = 0, until the error stalls or is below `wanted` of what it has
    /// fallen by. Returns an estimate of it. All are squared energy norms.
    pub fn solve(
        &mut self,
        mut rhs: Vec<f64>,
        x: &mut [f64],
        wanted: impl Fn(f64) -> f64,
        watch: Watch,
    ) -> Result<f64> {
        let mut gained = 0.0;
        if let Some(scaled) = self.scaled.as_mut().filter(|_| rhs.len() > SMALL) {
            scaled.restart(&rhs);
            let left = iterate(scaled, &mut self.least, &mut gained, &wanted, true, watch)?;
            scaled.read(x);
            if left <= wanted(gained) && self.is_even {
                return Ok(left);
            }
            rhs.copy_from_slice(scaled.residual());
        }
        let hierarchy = match self.scaled.take() {
            Some(scaled) => {
                let matrix = scaled.into_matrix();
                (self.least, self.diagonal) = (0.25, matrix.diagonal.clone());
                self.hierarchy.insert(Hierarchy::new(matrix, 0.0, self.is_even, watch)?)
            }
            None => self.hierarchy.as_mut().expect("a solver is not used after it is cancelled"),
        };
        let mut step = vec![0.0; rhs.len()];
        let left = hierarchy.solve(&rhs, &mut step, |core, eliminated| {
            iterate(core, &mut self.least, &mut (gained + eliminated), &wanted, false, watch)
        })?;
        vector::update(x, &step, |x, step| x + step);
        Ok(left)
    }
}

/// Steps until the error is small enough, or progress is too slow. Returns its estimate, which
/// would be a bound if the least eigenvalue seen were the least there is.
fn iterate(
    method: &mut Conjugate,
    least: &mut f64,
    gained: &mut f64,
    wanted: &impl Fn(f64) -> f64,
    on_trial: bool,
    watch: Watch,
) -> Result<f64> {
    let unseen = on_trial && *least == 1.0;
    let mut lanczos = Lanczos::new(*least);
    let (mut rho, mut mark) = (f64::INFINITY, f64::INFINITY);
    loop {
        watch.check("canonicalizing", None)?;
        let next_rho = method.precondition();
        let beta = next_rho / std::mem::replace(&mut rho, next_rho);
        let margin = match lanczos.steps() {
            0 if unseen => 1e12,
            1..4 if unseen => 1e6,
            _ => 4.0,
        };
        let (left, goal) = (margin * rho.abs() / *least, wanted(*gained));
        if left <= goal || left.is_nan() {
            return Ok(left);
        }
        if lanczos.steps().is_multiple_of(if on_trial { TRIAL } else { PATIENCE }) {
            let progress = std::mem::replace(&mut mark, rho) / rho;
            let too_slow = match on_trial {
                true => TRIAL as f64 * (left / goal).ln() > HIERARCHY_COST * progress.ln(),
                false => progress < 2.0,
            };
            if too_slow {
                return Ok(left);
            }
        }
        let alpha = method.advance();
        if alpha == 0.0 {
            return Ok(left);
        }
        *gained += alpha * rho;
        lanczos.record(alpha, beta);
        *least = lanczos.least;
    }
}
