//! The third pass: what each fit leaves, on every row.

use faer::{Mat, MatRef};
use serde::{Deserialize, Serialize};

use super::features::Points;
use super::fits::{Fit, Slip};
use super::steps::Walk;
use super::survey::{Class, GROUPS, Plan};
use crate::observer::Watch;
use crate::{Result, parallel};

const LISTED: usize = 10;
/// The most steps that are summed to see whether a residual cancels along episodes.
const WINDOW: usize = 100;
const FEWEST_WINDOWS: f64 = 8.0;

/// The fits that are scored. `forms` has the reference's and the candidate's in turn, by level.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Fits {
    pub forms: Vec<Fit>,
    pub explanations: Vec<Fit>,
}

/// Sums over one group of episodes.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Group {
    pub rows: f64,
    /// The squares of the reference and of the candidate.
    pub given: [f64; 2],
    /// For each level, the products of their canonical forms: aa, ab and bb.
    pub forms: [[f64; 3]; 3],
    /// The square of what each explanation leaves.
    pub left: Vec<f64>,
}

impl Group {
    pub fn add(&mut self, other: &Self) {
        self.rows += other.rows;
        self.left.resize(self.left.len().max(other.left.len()), 0.0);
        let own = self.given.iter_mut().chain(self.forms.as_flattened_mut()).chain(&mut self.left);
        own.zip(other.given.iter().chain(other.forms.as_flattened()).chain(&other.left))
            .for_each(|(own, other)| *own += other);
    }
}

/// A row, and by how much the candidate exceeds the reference with correct shaping there.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Outlier {
    /// Its number in the log, from 0.
    pub row: u64,
    /// In the candidate's units.
    pub excess: f64,
}

/// What correct shaping leaves, at one level.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Residual {
    pub worst: Vec<Outlier>,
    /// Over windows of two steps or more: their number, the sums of the discounted return and of its
    /// square, what that square would be if steps were independent, and their steps.
    windows: [f64; 5],
}

impl Residual {
    fn keep_worst(&mut self) {
        self.worst
            .sort_by(|a, b| b.excess.abs().total_cmp(&a.excess.abs()).then(a.row.cmp(&b.row)));
        self.worst.truncate(LISTED);
    }

    /// About 1 for independent steps. Shaping that the features miss cancels, and comes nearer to 0.
    /// Where too few rows chain to tell, it is 1.
    pub fn persistence(&self) -> f64 {
        let [count, sum, squares, independent, steps] = self.windows;
        // A window's two ends have nothing to cancel against.
        let (share, ends) = ((squares - sum * sum / count) / independent, count / steps);
        if count < FEWEST_WINDOWS { 1.0 } else { ((share - ends) / (1.0 - ends)).max(0.0) }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Scores {
    pub groups: Vec<Group>,
    pub residuals: [Residual; 3],
}

/// Each fit's residual on each row, by row.
fn residuals(
    walk: &Walk,
    plan: &Plan,
    fits: &[&Fit],
    coefficients: &Mat<f64>,
    rows: &[u32],
) -> Vec<f64> {
    let (steps, len) = (&walk.steps, plan.features.len());
    let points = Points::new(steps, rows);
    let mut values = vec![0.0; points.observations.len() * len];
    plan.features.evaluate(&points.observations, &mut values);
    let potentials =
        coefficients * MatRef::from_column_major_slice(&values, len, points.observations.len());
    let mut left = Vec::with_capacity(rows.len() * fits.len());
    for (row, start) in rows.iter().map(|&row| row as usize).zip(points.starts) {
        let (class, candidate) = (plan.class(walk, row), steps.candidate[row]);
        let ends = potentials.col_as_slice(start).iter().zip(potentials.col_as_slice(start + 1));
        left.extend(fits.iter().zip(ends).map(|(fit, (here, there))| {
            let zeroed =
                fit.mix[0] * steps.reference[row] + fit.mix[1] * candidate + fit.mix[2] + here;
            let kept = zeroed - fit.gamma * there;
            let plain = if class.ends() { zeroed } else { kept };
            match fit.slip {
                Slip::TerminalPotential => kept,
                // Recording may have stopped there for another reason.
                Slip::TimeLimitPotential if class == Class::Cut && zeroed.abs() < kept.abs() => {
                    zeroed
                }
                Slip::Clipping if plan.bounds[0] == Some(candidate) => plain.min(0.0),
                Slip::Clipping if class.is_clipped() => plain.max(0.0),
                _ => plain,
            }
        }));
    }
    left
}

impl Scores {
    pub fn of(walk: &Walk, plan: &Plan, fits: &Fits, watch: Watch) -> Result<Self> {
        let (steps, all) =
            (&walk.steps, Vec::from_iter(fits.forms.iter().chain(&fits.explanations)));
        let coefficients = Mat::from_fn(all.len(), plan.features.len(), |fit, at| {
            all[fit].coefficients.get(at).copied().unwrap_or(0.0)
        });
        let empty = Group { left: vec![0.0; fits.explanations.len()], ..Group::default() };
        let mut scores = Self { groups: vec![empty; GROUPS], ..Self::default() };
        // The steps so far in a window, their discount, and each level's two sums.
        let (mut taken, mut discount, mut sums) = (0, 1.0, [[0.0; 2]; 3]);
        for block in walk.order.chunks(8192) {
            watch.check("scoring", None)?;
            let left = parallel::map(block.chunks(64), |rows| {
                residuals(walk, plan, &all, &coefficients, rows)
            });
            for (row, left) in block
                .iter()
                .map(|&row| row as usize)
                .zip(left.iter().flat_map(|part| part.chunks(all.len())))
            {
                let (group, (forms, left)) =
                    (&mut scores.groups[plan.group(walk, row)], left.split_at(fits.forms.len()));
                group.rows += 1.0;
                group.given = [
                    group.given[0] + steps.reference[row].powi(2),
                    group.given[1] + steps.candidate[row].powi(2),
                ];
                for (sums, form) in group.forms.iter_mut().zip(forms.chunks(2)) {
                    *sums = [
                        sums[0] + form[0] * form[0],
                        sums[1] + form[0] * form[1],
                        sums[2] + form[1] * form[1],
                    ];
                }
                group.left.iter_mut().zip(left).for_each(|(sum, left)| *sum += left * left);
                taken += 1;
                let is_over = taken == WINDOW || !walk.goes_on[row];
                for ((residual, sums), &excess) in
                    scores.residuals.iter_mut().zip(&mut sums).zip(left)
                {
                    if residual
                        .worst
                        .get(LISTED - 1)
                        .is_none_or(|least| excess.abs() >= least.excess.abs())
                    {
                        residual.worst.push(Outlier { row: steps.first_row + row as u64, excess });
                        residual.keep_worst();
                    }
                    *sums = [sums[0] + discount * excess, sums[1] + (discount * excess).powi(2)];
                    if is_over {
                        let [sum, independent] = std::mem::take(sums);
                        let terms = [1.0, sum, sum * sum, independent, taken as f64];
                        if taken > 1 {
                            residual
                                .windows
                                .iter_mut()
                                .zip(terms)
                                .for_each(|(own, more)| *own += more);
                        }
                    }
                }
                (taken, discount) = if is_over { (0, 1.0) } else { (taken, discount * plan.gamma) };
            }
        }
        Ok(scores)
    }

    pub fn merge(mut self, other: Self) -> Self {
        self.groups.iter_mut().zip(&other.groups).for_each(|(own, other)| own.add(other));
        for (own, other) in self.residuals.iter_mut().zip(other.residuals) {
            own.worst.extend(other.worst);
            own.keep_worst();
            own.windows.iter_mut().zip(other.windows).for_each(|(own, other)| *own += other);
        }
        self
    }
}
