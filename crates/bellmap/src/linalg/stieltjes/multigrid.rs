//! The hierarchy: exact eliminations, then a core that a coarser hierarchy preconditions.

use super::conjugate::Conjugate;
use super::eliminate::Elimination;
use super::{Krylov, Stieltjes, Transfer};
use crate::linalg::vector;
use crate::observer::Watch;
use crate::{Result, parallel};

/// Each level may cost this share of the one above, over all its visits.
const DECAY: f64 = 0.8;

pub struct Hierarchy {
    /// Each with the right-hand side that it passes down, and the solution that comes back.
    rounds: Vec<(Elimination, Vec<f64>, Vec<f64>)>,
    /// Absent if the eliminations leave nothing.
    core: Option<Box<Conjugate>>,
}

/// The next level down, solved by a step or two of conjugate gradients: a K-cycle.
pub struct Coarse {
    transfer: Transfer,
    hierarchy: Hierarchy,
    steps: usize,
    rhs: Vec<f64>,
    solution: Vec<f64>,
}

impl Hierarchy {
    /// `allowance` is what a visit to this level may cost, in entries.
    pub fn new(mut matrix: Stieltjes, allowance: f64, is_even: bool, watch: Watch) -> Result<Self> {
        let mut rounds = Vec::new();
        while let Some((round, rest)) = matrix.eliminate() {
            watch.check("coarsening", None)?;
            rounds.push((round, vec![0.0; rest.size()], vec![0.0; rest.size()]));
            matrix = rest;
        }
        if matrix.size() == 0 {
            return Ok(Self { rounds, core: None });
        }
        let (transfer, coarse) = matrix.aggregate();

        watch.check("coarsening", None)?;
        let allowance = DECAY * allowance.max(matrix.coupling.cost());
        let steps = if 2.0 * coarse.coupling.cost() <= allowance { 2 } else { 1 };
        let (rhs, solution) = (vec![0.0; coarse.size()], vec![0.0; coarse.size() + 1]);
        let hierarchy = Self::new(coarse, allowance / steps as f64, is_even, watch)?;
        let coarse = Coarse { transfer, hierarchy, steps, rhs, solution };
        Ok(Self { rounds, core: Some(Box::new(Conjugate::new(matrix, coarse, is_even))) })
    }

    /// Solves for `x`, with `iterate` to advance the core if there is one. That is told the energy
    /// which the eliminations have gained.
    pub fn solve<T>(
        &mut self,
        rhs: &[f64],
        x: &mut [f64],
        iterate: impl FnOnce(&mut Conjugate, f64) -> T,
    ) -> Option<T> {
        descend(&mut self.rounds, self.core.as_deref_mut(), (rhs, x), 0.0, iterate)
    }
}

fn descend<T>(
    rounds: &mut [(Elimination, Vec<f64>, Vec<f64>)],
    core: Option<&mut Conjugate>,
    (rhs, x): (&[f64], &mut [f64]),
    gained: f64,
    iterate: impl FnOnce(&mut Conjugate, f64) -> T,
) -> Option<T> {
    let [(Elimination { transfer, inverse_pivots }, coarse_rhs, coarse_x), rest @ ..] = rounds
    else {
        let core = core?;
        core.restart(rhs);
        let result = iterate(core, gained);
        vector::update(x, &core.x, |_, own| own);
        return Some(result);
    };
    let gained = gained + parallel::sum(rhs.len(), |i| inverse_pivots[i] * rhs[i] * rhs[i]);
    transfer.down.apply(rhs, coarse_rhs, |_, sum| sum, |_, _| ());
    let result = descend(rest, core, (coarse_rhs, coarse_x), gained, iterate);
    transfer.up.apply(coarse_x, x, |i, sum| sum + inverse_pivots[i] * rhs[i], |_, _| ());
    result
}

impl Coarse {
    /// Replaces the residual in `x` with `smoothed` plus the coarse correction for it.
    pub fn correct(&mut self, smoothed: &[f64], x: &mut [f64]) {
        self.transfer.down.apply(x, &mut self.rhs, |_, sum| sum, |_, _| ());
        self.hierarchy.solve(&self.rhs, &mut self.solution, |core, _| {
            for _ in 0..self.steps {
                core.precondition();
                core.advance();
            }
        });
        self.transfer.up.apply(&self.solution, x, |i, sum| sum + smoothed[i], |_, _| ());
    }
}
