//! The reward of least weighted L1 norm among those that differ by shaping.
//!
//! The dual of this linear programme asks for the divergence-free y with |y| ≤ 1 that has the
//! greatest ⟨R, y⟩. Mehrotra's interior-point method solves both, and each of its Newton steps is a
//! canonical form under other weights.

use super::{Projector, Weighted};
use crate::linalg::vector;
use crate::observer::Watch;
use crate::{Result, parallel};

/// The gap at which the entries that vanish stand well apart from the rest.
const SEPARATED: f64 = 1e-8;
/// A step goes this share of the way to the boundary.
const CAUTION: f64 = 0.995;
/// The least resistance, as a share of a typical entry. Without it, ties among optima spread the
/// Newton steps' weights beyond double precision.
const LEAST_RESISTANCE: f64 = 1e-4;
const MOST_STEPS: usize = 100;

pub struct LeastL1 {
    pub reward: Vec<f64>,
    /// With the end's entry.
    pub potential: Vec<f64>,
    /// An estimate of how far the norm is above the least.
    pub gap: f64,
}

/// The reward tends to `gain` less `loss`, and at the optimum each is 0 unless y has its sign.
#[derive(Clone, Copy, Default)]
struct Point {
    gain: f64,
    loss: f64,
    /// 1 − y and 1 + y, each with all its digits.
    room: [f64; 2],
}

impl Point {
    fn resistance(self, floor: f64) -> f64 {
        self.gain / self.room[0] + self.loss / self.room[1] + floor
    }

    fn products(self) -> [f64; 2] {
        [self.gain * self.room[0], self.loss * self.room[1]]
    }

    /// What must come out of the reward for the products to reach `targets`.
    fn excess(self, reward: f64, targets: [f64; 2]) -> f64 {
        reward - targets[0] / self.room[0] + targets[1] / self.room[1]
    }

    /// The Newton step, given the divergence-free part of that excess.
    fn step(self, targets: [f64; 2], kept: f64, floor: f64) -> Self {
        let dual = kept / self.resistance(floor);
        Self {
            gain: (targets[0] + self.gain * dual) / self.room[0] - self.gain,
            loss: (targets[1] - self.loss * dual) / self.room[1] - self.loss,
            room: [-dual, dual],
        }
    }

    fn moved(self, step: Self, [primal, dual]: [f64; 2]) -> Self {
        Self {
            gain: self.gain + primal * step.gain,
            loss: self.loss + primal * step.loss,
            room: [0, 1].map(|side| self.room[side] + dual * step.room[side]),
        }
    }
}

struct Programme<'a> {
    weighted: Weighted<'a>,
    points: Vec<Point>,
    /// Added to each resistance.
    floor: f64,
    watch: Watch<'a>,
}

struct Newton {
    steps: Vec<Point>,
    /// The primal and the dual share of them that stays inside.
    lengths: [f64; 2],
    /// What the whole step takes out of the reward, and its potential.
    shaping: Vec<f64>,
    potential: Vec<f64>,
}

impl Programme<'_> {
    fn tabulate<T: Send + Clone + Default>(
        &self,
        item: impl Fn(usize, Point) -> T + Sync + Send,
    ) -> Vec<T> {
        parallel::tabulate(self.points.len(), 4 * self.points.len(), |t| item(t, self.points[t]))
    }

    fn gap(&self, point: impl Fn(usize, Point) -> Point + Sync + Send) -> f64 {
        parallel::sum(self.points.len(), |t| {
            self.weighted.weights[t] * point(t, self.points[t]).products().iter().sum::<f64>()
        })
    }

    fn newton(
        &self,
        projector: &mut Projector,
        reward: &[f64],
        tol: f64,
        targets: impl Fn(usize) -> [f64; 2] + Sync,
    ) -> Result<Newton> {
        let weights = self.weighted.weights;
        let mut shaping = self.tabulate(|t, point| point.excess(reward[t], targets(t)));
        let mut projection = projector.project(shaping[..].into(), tol, self.watch)?;
        let (potential, kept) = (projector.potential(&mut projection), projection.canonical);
        vector::update(&mut shaping, &kept, |excess, kept| excess - kept);
        let steps = self.tabulate(|t, point| match weights[t] > 0.0 {
            true => point.step(targets(t), kept[t], self.floor),
            false => Point::default(),
        });
        let shrinking = self.points.iter().zip(&steps).fold([CAUTION; 2], |most, (point, step)| {
            [
                most[0].max(-step.gain / point.gain).max(-step.loss / point.loss),
                most[1].max(-step.room[0] / point.room[0]).max(-step.room[1] / point.room[1]),
            ]
        });
        Ok(Newton { steps, lengths: shrinking.map(|most| CAUTION / most), shaping, potential })
    }
}

/// Starts from the canonical form and its potential, as `projector` found them. Entries within
/// `rounding` of 0 become 0.
pub fn least_l1(
    projector: &mut Projector,
    (mut reward, mut potential): (Vec<f64>, Vec<f64>),
    rounding: f64,
    watch: Watch,
) -> Result<LeastL1> {
    let weighted = projector.weighted;
    let total: f64 = weighted.weights.iter().sum();
    let typical = weighted.l1_norm(&reward) / total;
    // On the central path each transition has an equal part of the gap, so light ones stay farther
    // from 0.
    let mean = total / reward.len() as f64;
    let leeway = |t: usize| (mean / weighted.weights[t]).min(1e12);
    let leeways = parallel::sum(reward.len(), |t| weighted.weights[t] * leeway(t));
    let start = |(t, r): (usize, &f64)| Point {
        gain: typical * leeway(t) + r.max(0.0),
        loss: typical * leeway(t) - r.min(0.0),
        room: [1.0; 2],
    };
    let mut programme = Programme {
        weighted,
        points: reward.iter().enumerate().map(start).collect(),
        floor: LEAST_RESISTANCE * typical,
        watch,
    };
    for _ in (0..MOST_STEPS).filter(|_| typical > rounding) {
        let (gap, norm) = (programme.gap(|_, point| point), weighted.l1_norm(&reward));
        watch.check("sparsifying", Some(gap))?;
        let weights = programme.tabulate(|t, point| {
            weighted.weights[t] * (typical / point.resistance(programme.floor))
        });
        let mut reweighted = Projector::new(Weighted { weights: &weights, ..weighted });
        let is_last = gap <= SEPARATED * norm || gap.is_nan();
        let mut newton = programme.newton(
            &mut reweighted,
            &reward,
            if is_last { 1e-10 } else { 1e-2 },
            |_| [0.0; 2],
        )?;
        if is_last {
            // The whole step leaves far less than the gap on the entries that vanish.
            let finished = programme.tabulate(|t, _| reward[t] - newton.shaping[t]);
            newton.lengths[0] = f64::from(weighted.l1_norm(&finished) <= norm + gap);
        } else {
            let hoped = programme.gap(|t, point| point.moved(newton.steps[t], newton.lengths));
            let target = (hoped / gap).powi(3).max(1e-4) * gap / (2.0 * leeways);
            newton = programme.newton(&mut reweighted, &reward, 1e-8, |t| {
                newton.steps[t].products().map(|second_order| target * leeway(t) - second_order)
            })?;
            programme.points =
                programme.tabulate(|t, point| point.moved(newton.steps[t], newton.lengths));
        }
        let length = newton.lengths[0];
        vector::update(&mut reward, &newton.shaping, |reward, shaping| reward - length * shaping);
        vector::update(&mut potential, &newton.potential, |potential, step| {
            potential + length * step
        });
        if is_last {
            break;
        }
    }
    // What nearly vanishes is shaped away, so that writing 0 there changes nothing but rounding.
    let vanishing = programme
        .tabulate(|t, _| weighted.weights[t] * f64::from(reward[t].abs() <= 1e-8 * typical));
    let mut clearing = Projector::new(Weighted { weights: &vanishing, ..weighted });
    let mut cleared = clearing.project(reward[..].into(), 1e-6, watch)?;
    let step = clearing.potential(&mut cleared);
    if weighted.l1_norm(&cleared.canonical) <= (1.0 + 1e-8) * weighted.l1_norm(&reward) {
        reward = cleared.canonical;
        vector::update(&mut potential, &step, |potential, step| potential + step);
    }
    reward.iter_mut().filter(|r| r.abs() <= rounding).for_each(|r| *r = 0.0);

    // The steps' errors leave y with some divergence, and taking that out can push it past ±1.
    let dual = programme.tabulate(|_, point| 0.5 * (point.room[1] - point.room[0]));
    let dual = projector.project(dual.into(), 1e-12, watch)?.canonical;
    let unmatched = |t: usize| weighted.weights[t] * (reward[t].abs() - reward[t] * dual[t]).abs();
    let beyond = |t: usize| weighted.weights[t] * typical * (dual[t].abs() - 1.0).max(0.0);
    let gap = parallel::sum(reward.len(), |t| unmatched(t) + beyond(t));
    Ok(LeastL1 { reward, potential, gap })
}
