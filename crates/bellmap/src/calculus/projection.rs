//! The split R = C(R) + grad Φ of Theorem 7, as weighted least squares.

use super::Weighted;
use super::laplacian::Laplacian;
use crate::Result;
use crate::linalg::{NONE, vector};
use crate::observer::Watch;
use crate::parallel;

/// A solve cuts the squared error by at most this, and the next starts from the true residual.
const ONE_SOLVE: f64 = 1e-26;
/// The squared norm that is left is known only to this share of the one that a solve began with.
const CANCELLATION: f64 = 1e-13;

/// Takes the gradient out of one reward after another, on one Laplacian.
pub(crate) struct Projector<'a> {
    weighted: Weighted<'a>,
    laplacian: Laplacian,
}

pub(crate) struct Projection {
    /// C(R) on each transition.
    pub canonical: Vec<f64>,
    /// Φ, with the end's entry. Leaves have 0 until [`Projector::potential`] fills them in.
    pub core_potential: Vec<f64>,
    /// The mean that each leaf's edge lost.
    absorbed: Vec<f64>,
    /// ‖C(R)‖.
    pub norm: f64,
    /// An estimate of the error of C(R) in the weighted norm.
    pub error: f64,
    /// The error that rounding the reward and its gradient leaves in any case.
    pub rounding: f64,
}

impl<'a> Projector<'a> {
    pub fn new(weighted: Weighted<'a>) -> Self {
        Self { weighted, laplacian: Laplacian::new(weighted) }
    }

    pub fn rank(&self) -> usize {
        self.laplacian.rank
    }

    /// `tol` is the error allowed as a share of ‖C(R)‖.
    pub fn project(&mut self, mut reward: Vec<f64>, tol: f64, watch: Watch) -> Result<Projection> {
        let weighted = self.weighted;
        let n = weighted.graph.states();
        let mut rounding = 4.0 * f64::EPSILON * weighted.norm(&reward);
        let owner = self.owners();
        let mut absorbed = vec![0.0; self.laplacian.leaves.len()];
        self.absorb(&owner, &mut reward, &mut absorbed);
        let mut potential = vec![0.0; n + 1];
        let (mut norm, mut error) = (weighted.norm(&reward), f64::INFINITY);
        loop {
            let unit = vector::binade(norm);
            let mut rhs = weighted.divergence(&reward);
            rhs.iter_mut().for_each(|x| *x /= -unit);
            let (square, floor) = ((norm / unit).powi(2), (0.1 * rounding / unit).powi(2));
            let wanted = |gained: f64| {
                (0.25 * tol * tol * (square - gained).max(CANCELLATION * square))
                    .max(floor)
                    .max(ONE_SOLVE * square)
            };
            let mut step = vec![0.0; n + 1];
            let remaining = self.laplacian.core.solve(rhs, &mut step, wanted, watch)?;
            step.iter_mut().for_each(|x| *x *= unit);
            vector::update(&mut potential, &step, |x, step| x + step);
            weighted.subtract_gradient(&mut reward, &step);
            self.absorb(&owner, &mut reward, &mut absorbed);

            let held = parallel::sum(n, |state| {
                let out: f64 =
                    weighted.weights[weighted.graph.dynamics.transitions(state)].iter().sum();
                out * (step[state] / unit).powi(2)
            });
            rounding = rounding.max(4.0 * f64::EPSILON * unit * held.sqrt());
            norm = weighted.norm(&reward);
            // The recurred residual drifts from the true one by the rounding of the step, and the
            // Laplacian's softest mode, whose stiffness is about (1 − γ)², magnifies that.
            let drift = 4.0 * f64::EPSILON
                / if weighted.gamma < 1.0 {
                    (1.0 - weighted.gamma).clamp(1e-8, 1e-2)
                } else {
                    1e-3
                };
            let left = unit * (remaining + drift * drift * held).sqrt();
            let stalled = left >= 0.5 * std::mem::replace(&mut error, left) || left.is_nan();
            if error <= (tol * norm).max(rounding) || stalled {
                return Ok(Projection {
                    canonical: reward,
                    core_potential: potential,
                    absorbed,
                    norm,
                    error,
                    rounding,
                });
            }
        }
    }

    /// Each state's place among the leaves. An edge belongs to the end that came off first.
    fn owners(&self) -> Vec<u32> {
        let leaves = &self.laplacian.leaves;
        let mut place =
            vec![NONE; if leaves.is_empty() { 0 } else { self.weighted.graph.states() + 1 }];
        leaves.iter().zip(0..).for_each(|(leaf, at)| place[leaf.state as usize] = at);
        place
    }

    /// Moves the weighted mean of each leaf's edge from `reward` to `absorbed`.
    fn absorb(&self, place: &[u32], reward: &mut [f64], absorbed: &mut [f64]) {
        if absorbed.is_empty() {
            return;
        }
        let Weighted { graph, weights, .. } = self.weighted;
        let owner = |t: usize, state: usize, next: usize| {
            let first = place[state].min(place[next]);
            (first != NONE && state != next && weights[t] > 0.0).then_some(first as usize)
        };
        let mut means = vec![(0.0, 0.0); absorbed.len()];
        for (t, state, next) in graph.edges() {
            if let Some((mean, total)) = owner(t, state, next).map(|leaf| &mut means[leaf]) {
                *total += weights[t];
                *mean += (reward[t] - *mean) * (weights[t] / *total);
            }
        }
        self.weighted.update(reward, |t, r, state, next| {
            owner(t, state, next).map_or(r, |leaf| r - means[leaf].0)
        });
        absorbed.iter_mut().zip(means).for_each(|(absorbed, (mean, _))| *absorbed += mean);
    }

    /// Gives the leaves their potentials. Down a long dangling chain these can overflow.
    pub fn potential(&self, projection: &mut Projection) -> Vec<f64> {
        let Weighted { weights, gamma, .. } = self.weighted;
        let leaves = &self.laplacian.leaves;
        let mut own = vec![0.0; projection.core_potential.len()];
        for (leaf, mean) in leaves.iter().zip(&projection.absorbed).rev() {
            let stem = own[leaf.stem as usize];
            own[leaf.state as usize] =
                if leaf.is_source { gamma * stem - mean } else { (mean + stem) / gamma };
        }
        if !leaves.is_empty() && weights.contains(&0.0) {
            let shape = |t: usize, r, state: usize, next: usize| {
                if weights[t] > 0.0 { r } else { r - (gamma * own[next] - own[state]) }
            };
            self.weighted.update(&mut projection.canonical, shape);
        }
        vector::update(&mut own, &projection.core_potential, |own, core| own + core);
        own
    }
}
