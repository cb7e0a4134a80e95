//! The split R = C(R) + grad Φ of Theorem 7, as weighted least squares.

use std::borrow::Cow;

use super::Weighted;
use super::laplacian::{Laplacian, NEARLY_ONE};
use crate::Result;
use crate::linalg::{NONE, vector};
use crate::observer::Watch;

/// A solve cuts the squared error by at most this, and the next starts from the true residual.
const ONE_SOLVE: f64 = 1e-26;
/// The squared norm that is left is known only to this share of the one that a solve began with.
const CANCELLATION: f64 = 1e-13;

/// The error in the softest mode is taken to be up to this many times what a constant shows of it.
const SOFT_MARGIN: f64 = 30.0;

const ROUNDING: f64 = 4.0 * f64::EPSILON;
/// A reward is taken to have been rounded beside its potential, up to this many times its size.
const LARGEST_POTENTIAL: f64 = 1e7;

/// Takes the gradient out of one reward after another, on one Laplacian.
pub(crate) struct Projector<'a> {
    pub weighted: Weighted<'a>,
    laplacian: Laplacian,
}

pub(crate) struct Projection {
    /// C(R) on each transition.
    pub canonical: Vec<f64>,
    /// Φ, with the end's entry. Leaves have 0 until [`Projector::potential`] fills them in.
    pub core_potential: Vec<f64>,
    /// The mean that each leaf's edge lost.
    absorbed: Vec<f64>,
    /// ‖R‖.
    pub given: f64,
    /// ‖C(R)‖.
    pub norm: f64,
    /// An estimate of the error of C(R) in the weighted norm.
    pub error: f64,
    /// The error that meets the tolerance.
    pub wanted: f64,
    /// ‖R‖, or the norm of the potential on the transitions if that is larger.
    pub size: f64,
}

impl Projection {
    /// The error that rounding the reward and its gradient leaves in any case.
    pub fn rounding(&self) -> f64 {
        ROUNDING * self.size
    }
}

impl<'a> Projector<'a> {
    pub fn new(weighted: Weighted<'a>) -> Self {
        Self { weighted, laplacian: Laplacian::new(weighted) }
    }

    pub fn rank(&self) -> usize {
        self.laplacian.rank
    }

    /// `tol` is the error allowed as a share of ‖C(R)‖.
    pub fn project(
        &mut self,
        mut reward: Cow<[f64]>,
        tol: f64,
        watch: Watch,
    ) -> Result<Projection> {
        let weighted = self.weighted;
        let n = weighted.graph.states();
        let given = weighted.norm(&reward);
        let owner = self.owners();
        let mut absorbed = vec![0.0; self.laplacian.leaves.len()];
        self.absorb(&owner, &mut reward, &mut absorbed);
        let mut norm = if absorbed.is_empty() { given } else { weighted.norm(&reward) };
        let (mut potential, mut error, mut size) = (Vec::new(), f64::INFINITY, given);
        let mut setbacks = 0;
        // The recurred residual drifts from the true one by the rounding of the step, and the
        // Laplacian's softest mode magnifies that. The discount alone gives a stiffness (1 − γ)².
        let softest = if self.laplacian.core.is_even() { 1e-2 } else { 1e-6 };
        let discounted = if weighted.gamma < 1.0 { 1.0 - weighted.gamma } else { 1.0 };
        let drift = ROUNDING / discounted.clamp(1e-8, softest);
        loop {
            let unit = vector::binade(norm);
            let mut rhs = match potential.is_empty() {
                true => weighted.divergence::<false>(&reward),
                false => weighted.divergence::<true>(&reward),
            };
            rhs.iter_mut().for_each(|x| *x /= -unit);
            let attainable = ROUNDING * size.min(LARGEST_POTENTIAL * given);
            let (square, floor) = ((norm / unit).powi(2), (0.1 * attainable / unit).powi(2));
            let wanted = |gained: f64| {
                (0.5 * tol * tol * (square - gained).max(CANCELLATION * square))
                    .max(floor)
                    .max(ONE_SOLVE * square)
            };
            let mut step = crate::parallel::zeros(n + 1);
            let remaining = self.laplacian.core.solve(rhs, &mut step, wanted, watch)?;
            let held = vector::weighted_dot(self.laplacian.core.diagonal(), &step[..n], &step[..n]);
            step.iter_mut().for_each(|x| *x *= unit);
            reward = weighted.subtract_gradient(reward, &step).into();
            self.absorb(&owner, &mut reward, &mut absorbed);
            vector::update(&mut step, &potential, |step, earlier| step + earlier);
            (potential, size, norm) = (step, size.max(unit * held.sqrt()), weighted.norm(&reward));

            let mut left = unit * (remaining + drift * drift * held).sqrt();
            let hidden = SOFT_MARGIN * (self.along_constant(&reward) - ROUNDING * size);
            if hidden > left {
                self.laplacian.core.distrust(unit * unit * remaining / (hidden * hidden));
                left = hidden;
            }
            // A round that undoes the last one's drift can be as long as it, and the next still gain.
            setbacks += u32::from(left >= 0.5 * std::mem::replace(&mut error, left));
            let stalled = setbacks > 1 || left.is_nan();
            let wanted = (tol * norm).max(ROUNDING * size.min(LARGEST_POTENTIAL * given));
            if error <= wanted || stalled {
                return Ok(Projection {
                    canonical: reward.into_owned(),
                    core_potential: potential,
                    absorbed,
                    given,
                    norm,
                    error,
                    wanted,
                    size,
                });
            }
        }
    }

    /// How much of a constant potential's gradient is left in a reward, which its error cannot be
    /// below. Near discount 1 that mode can hide from conjugate gradients; elsewhere this gives 0.
    fn along_constant(&self, reward: &[f64]) -> f64 {
        let weighted = self.weighted;
        if weighted.gamma <= NEARLY_ONE || weighted.gamma == 1.0 {
            return 0.0;
        }
        let n = weighted.graph.states();
        let ones = Vec::from_iter((0..=n).map(|at| f64::from(at < n && !weighted.is_pinned(at))));
        let gradient = weighted.subtract_gradient(vec![0.0; reward.len()].into(), &ones);
        weighted.coefficient(reward, &gradient).abs() * weighted.norm(&gradient)
    }

    /// Whether some potential's gradient is too faint for doubles, so that projections miss it.
    ///
    /// That takes a log whose recording stopped at the end of a long ladder, along which a potential
    /// can grow as γ^−length. A pull on those ends then meets no resistance.
    fn is_blind(&mut self, watch: Watch) -> Result<bool> {
        let (weighted, diagonal) = (self.weighted, self.laplacian.core.diagonal());
        let n = diagonal.len();
        let is_end = |state: usize| weighted.graph.dynamics.pairs(state).is_empty();
        if weighted.gamma.powf(n as f64) > 1e-6
            || !(0..n).any(|state| diagonal[state] > 0.0 && is_end(state))
        {
            return Ok(false);
        }
        let diagonal = diagonal.to_vec();
        let pull: Vec<f64> =
            (0..n).map(|state| f64::from(is_end(state)) * diagonal[state]).collect();
        let (mut moved, strength) = (vec![0.0; n + 1], pull.iter().sum::<f64>());
        self.laplacian.core.solve(pull.clone(), &mut moved, |_| 1e-4 * strength, watch)?;
        let mut flows =
            weighted.subtract_gradient(vec![0.0; weighted.weights.len()].into(), &moved).into();
        self.absorb(&self.owners(), &mut flows, &mut vec![0.0; self.laplacian.leaves.len()]);
        let held = weighted.divergence::<true>(&flows);
        let unmet = (0..n)
            .filter(|&state| diagonal[state] > 0.0)
            .map(|state| (pull[state] - held[state]).powi(2) / diagonal[state]);
        let (unmet, energy) = (unmet.sum::<f64>(), vector::dot(&pull, &moved[..n]));
        Ok(!(unmet <= 1e-3 * strength && energy <= 1e14 * strength))
    }

    /// As [`project`](Self::project), for a canonical form that is an answer in itself. Its error
    /// allows for what [`is_blind`](Self::is_blind) finds.
    pub fn canonicalize(
        &mut self,
        reward: Cow<[f64]>,
        tol: f64,
        watch: Watch,
    ) -> Result<Projection> {
        let mut projection = self.project(reward, tol, watch)?;
        if self.is_blind(watch)? {
            projection.error = projection.error.max(projection.norm);
        }
        Ok(projection)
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
    fn absorb(&self, place: &[u32], reward: &mut Cow<[f64]>, absorbed: &mut [f64]) {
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
        self.weighted.update(reward.to_mut(), |t, r, state, next| {
            owner(t, state, next).map_or(r, |leaf| r - means[leaf].0)
        });
        absorbed.iter_mut().zip(means).for_each(|(absorbed, (mean, _))| *absorbed += mean);
    }

    /// Takes Φ, with the leaves' filled in. Down a long dangling chain these can overflow.
    pub fn potential(&self, projection: &mut Projection) -> Vec<f64> {
        let Weighted { weights, gamma, .. } = self.weighted;
        let leaves = &self.laplacian.leaves;
        let core = std::mem::take(&mut projection.core_potential);
        if leaves.is_empty() {
            return core;
        }
        let mut own = vec![0.0; core.len()];
        for (leaf, mean) in leaves.iter().zip(&projection.absorbed).rev() {
            let stem = own[leaf.stem as usize];
            own[leaf.state as usize] =
                if leaf.is_source { gamma * stem - mean } else { (mean + stem) / gamma };
        }
        if weights.contains(&0.0) {
            let shape = |t: usize, r, state: usize, next: usize| {
                if weights[t] > 0.0 { r } else { r - (gamma * own[next] - own[state]) }
            };
            self.weighted.update(&mut projection.canonical, shape);
        }
        vector::update(&mut own, &core, |own, core| own + core);
        own
    }
}
