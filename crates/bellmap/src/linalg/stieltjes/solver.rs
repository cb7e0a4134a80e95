//! Which method runs, and when it stops.

use super::Krylov;
use super::directed::{Directed, Scaled};
use super::eliminate::SMALL;
use super::lanczos::Lanczos;
use super::multigrid::Hierarchy;
use crate::linalg::vector;
use crate::observer::Watch;
use crate::{Error, Result};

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
    /// Until the hierarchy takes its place.
    directed: Option<Directed>,
    /// With the diagonal.
    hierarchy: Option<(Hierarchy, Vec<f64>)>,
    is_uneven: bool,
    is_soft: bool,
    /// The least eigenvalue seen under the present preconditioner.
    least: f64,
}

impl Solver {
    /// `is_soft` says that a part of the graph which a bottleneck cuts off could move at almost no
    /// cost.
    pub fn new(matrix: Directed, is_soft: bool) -> Self {
        let is_uneven = matrix.unevenness() > UNEVEN;
        Self { directed: Some(matrix), hierarchy: None, is_uneven, is_soft, least: 1.0 }
    }

    /// Whether nothing suggests a mode far softer than the rest. If so the residual, scaled by the
    /// diagonal, can be taken to show the error.
    pub fn is_even(&self) -> bool {
        !self.is_uneven && !self.is_soft
    }

    /// Says that the last estimate was only this share of the squared error, so that there is an
    /// eigenvalue that much below the least one seen.
    pub fn distrust(&mut self, share: f64) {
        self.least = (self.least * share).max(f64::EPSILON * f64::EPSILON);
    }

    pub fn diagonal(&self) -> &[f64] {
        let kept = self.hierarchy.as_ref().map_or(&[][..], |(_, diagonal)| diagonal);
        self.directed.as_ref().map_or(kept, |matrix| &matrix.diagonal)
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
        let (mut gained, is_even) = (0.0, self.is_even());
        if let Some(matrix) =
            self.directed.as_ref().filter(|_| rhs.len() > SMALL && !self.is_uneven)
        {
            let mut scaled = Scaled::new(matrix, x, &mut rhs);
            let left = iterate(&mut scaled, &mut self.least, &mut gained, &wanted, true, watch)?;
            if left <= wanted(gained) && is_even {
                return Ok(left);
            }
        }
        if let Some(matrix) = self.directed.take().map(|directed| directed.assemble()) {
            let diagonal = matrix.diagonal.clone();
            (self.least, self.hierarchy) =
                (0.25, Some((Hierarchy::new(matrix, 0.0, is_even, watch)?, diagonal)));
        }
        // Only a solver that was cancelled while it built its hierarchy has none.
        let (hierarchy, _) = self.hierarchy.as_mut().ok_or(Error::Cancelled)?;
        let mut step = vec![0.0; rhs.len()];
        let left = hierarchy.solve(&rhs, &mut step, |core, eliminated| {
            iterate(core, &mut self.least, &mut (gained + eliminated), &wanted, false, watch)
        });
        vector::update(x, &step, |x, step| x + step);
        left.unwrap_or(Ok(0.0))
    }
}

/// Steps until the error is small enough, or progress is too slow. Returns its estimate, which
/// would be a bound if the least eigenvalue seen were the least there is.
fn iterate(
    method: &mut impl Krylov,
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
