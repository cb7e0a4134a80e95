//! From the moments to potentials: under correct shaping, and under each known mistake.

use faer::linalg::triangular_solve::{
    solve_lower_triangular_in_place, solve_upper_triangular_in_place,
};
use faer::{Mat, Par, Side};
use serde::{Deserialize, Serialize};

use super::moments::{Moments, REWARDS};
use super::survey::{Class, Plan};
use crate::parallel;

const GAMMAS: [f64; 9] = [0.0, 0.5, 0.8, 0.9, 0.95, 0.99, 1.0, 1.02, 1.25];

/// A ridge on the random features. Without it they cancel in huge terms, which go wild on an
/// observation beyond those that were fitted.
const TAMING: f64 = 1e-6;

/// A mistake other than the discount and the sign.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Slip {
    None,
    StepBonus,
    TerminalPotential,
    TimeLimitPotential,
    Clipping,
}

impl Slip {
    /// The discount that a class of rows is fitted with, if it is fitted.
    fn discount(self, class: Class, gamma: f64) -> Option<f64> {
        match self {
            Self::TimeLimitPotential if class == Class::Cut => None,
            Self::Clipping if class.is_clipped() => None,
            Self::TerminalPotential => Some(gamma),
            _ => Some(if class.ends() { 0.0 } else { gamma }),
        }
    }
}

/// A mix of the rewards and a constant, less the shaping that is nearest to it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Fit {
    pub slip: Slip,
    pub gamma: f64,
    /// Which class of features.
    pub level: usize,
    pub mix: [f64; REWARDS],
    /// The potential's coefficient on each feature of the class.
    pub coefficients: Vec<f64>,
}

/// A Gram matrix's Cholesky factor, whose leading blocks are those of the smaller classes.
struct Factor {
    lower: Mat<f64>,
    /// The rewards in the orthonormal basis.
    rewards: Mat<f64>,
    products: [[f64; REWARDS]; REWARDS],
}

impl Factor {
    fn new(mut gram: Mat<f64>, plan: &Plan) -> Self {
        let len = gram.nrows() - REWARDS;
        let products = std::array::from_fn(|a| {
            std::array::from_fn(|b| gram[(len + a.max(b), len + a.min(b))])
        });
        let mut rewards = gram.submatrix(len, 0, REWARDS, len).transpose().to_owned();
        let floor = 1e-6 * products[2][2].max(1.0);
        plan.features.random().for_each(|at| gram[(at, at)] *= 1.0 + TAMING);
        // The features are nearly dependent. The ridge is the least that rounding allows, and grows
        // until it does.
        let mut ridge = 1e-10;
        let lower = loop {
            (0..len).for_each(|at| gram[(at, at)] += ridge * gram[(at, at)].max(floor));
            match gram.submatrix(0, 0, len, len).llt(Side::Lower) {
                Ok(factor) => break factor.L().to_owned(),
                Err(_) if ridge > 1e6 => {
                    break Mat::from_fn(len, len, |a, b| if a == b { f64::MAX } else { 0.0 });
                }
                Err(_) => ridge *= 30.0,
            }
        };
        solve_lower_triangular_in_place(lower.as_ref(), rewards.as_mut(), Par::Seq);
        Self { lower, rewards, products }
    }

    /// The product of two mixes, once shaping by the first `len` features is out of them.
    fn left(&self, len: usize, x: [f64; REWARDS], y: [f64; REWARDS]) -> f64 {
        let mixed = |mix: [f64; REWARDS], at: usize| {
            (0..REWARDS).map(|k| mix[k] * self.rewards[(at, k)]).sum::<f64>()
        };
        let whole: f64 = (0..REWARDS)
            .flat_map(|a| (0..REWARDS).map(move |b| x[a] * y[b] * self.products[a][b]))
            .sum();
        whole - (0..len).map(|at| mixed(x, at) * mixed(y, at)).sum::<f64>()
    }

    /// The candidate less the nearest multiple of the reference and, with `step`, of a constant.
    fn best_mix(&self, len: usize, step: bool) -> [f64; REWARDS] {
        let (mut mix, mut constant, reference) =
            ([-1.0, 1.0, 0.0], [0.0, 0.0, 1.0], [1.0, 0.0, 0.0]);
        let remove = |mix: &mut [f64; REWARDS], term: [f64; REWARDS], size: f64| {
            // A term that shaping can stand in for keeps its value.
            if self.left(len, term, term) > 1e-8 * size {
                let amount = self.left(len, *mix, term) / self.left(len, term, term);
                *mix = std::array::from_fn(|k| mix[k] - amount * term[k]);
            }
        };
        remove(&mut mix, reference, self.products[0][0]);
        if step {
            remove(&mut constant, reference, self.products[0][0]);
            remove(&mut mix, constant, self.products[2][2]);
        }
        mix
    }

    fn coefficients(&self, len: usize, mix: [f64; REWARDS]) -> Vec<f64> {
        let mut column = Mat::from_fn(len, 1, |at, _| {
            (0..REWARDS).map(|k| mix[k] * self.rewards[(at, k)]).sum::<f64>()
        });
        solve_upper_triangular_in_place(
            self.lower.submatrix(0, 0, len, len).transpose(),
            column.as_mut(),
            Par::Seq,
        );
        column.col_as_slice(0).into()
    }
}

/// The discount that best explains the rows which no other mistake touches, if it is another.
fn other_gamma(moments: &Moments, plan: &Plan) -> Option<f64> {
    let len = plan.features.len();
    let misfit = |gamma: f64| {
        let factor = Factor::new(
            moments.gram(plan, len, |class| (class == Class::Inner).then_some(gamma)),
            plan,
        );
        let mix = factor.best_mix(len, true);
        (gamma, factor.left(len, mix, mix).max(0.0) + 1e-12 * factor.products[1][1])
    };
    let mut tried = parallel::map(
        GAMMAS.into_iter().filter(|&gamma| gamma != plan.gamma).chain([plan.gamma]),
        misfit,
    );
    let right = tried.last()?.1;
    let best = |tried: &[(f64, f64)]| {
        (0..tried.len()).min_by(|&a, &b| tried[a].1.total_cmp(&tried[b].1)).unwrap_or(0)
    };
    for _ in 0..12 {
        tried.sort_by(|a, b| a.0.total_cmp(&b.0));
        let at = best(&tried);
        let Some(&[(a, fa), (b, fb), (c, fc)]) = tried.get(at.wrapping_sub(1)..at + 2) else {
            break;
        };
        let (p, q) = ((b - a) * (fb - fc), (b - c) * (fb - fa));
        let vertex = b - 0.5 * ((b - a) * p - (b - c) * q) / (p - q);
        if !(vertex - b).is_normal() || (vertex - b).abs() < 1e-7 {
            break;
        }
        tried.push(misfit(vertex));
        if (0.98..1.02).contains(&(tried[tried.len() - 1].1 / fb)) {
            break;
        }
    }
    let (found, least) = tried[best(&tried)];
    // Where a state says much of the next, any bonus for states looks like some small discount.
    if found < 0.4 * plan.gamma {
        return (least < 0.5 * right).then_some(0.0);
    }
    // People write short discounts.
    let rounded = [1e1, 1e2, 1e3, 1e4].map(|scale| (found * scale).round() / scale).into_iter();
    let fits = |&gamma: &f64| {
        tried.iter().copied().find(|own| own.0 == gamma).unwrap_or_else(|| misfit(gamma)).1
            <= 1.5 * least
    };
    (least < 0.5 * right)
        .then(|| rounded.filter(|gamma| (gamma - found).abs() < 0.02).find(fits).unwrap_or(found))
}

/// The reference's fit and the candidate's, in each class of features.
pub fn canonical(moments: &Moments, plan: &Plan) -> Vec<Fit> {
    let factor = Factor::new(
        moments.gram(plan, plan.features.len(), |class| Slip::None.discount(class, plan.gamma)),
        plan,
    );
    let fit = |(level, len): (usize, usize), mix| Fit {
        slip: Slip::None,
        gamma: plan.gamma,
        level,
        mix,
        coefficients: factor.coefficients(len, mix),
    };
    let levels = plan.features.levels().into_iter().enumerate();
    levels.flat_map(|level| [fit(level, [1.0, 0.0, 0.0]), fit(level, [0.0, 1.0, 0.0])]).collect()
}

/// The candidate's fits, in order of precedence and then of level. The first have no mistake.
pub fn explanations(moments: &Moments, plan: &Plan) -> Vec<Fit> {
    let slips = [
        (Slip::None, true),
        (Slip::TerminalPotential, moments.has(Class::ends)),
        (Slip::TimeLimitPotential, moments.has(|class| class == Class::Cut)),
        (Slip::Clipping, moments.has(Class::is_clipped)),
    ];
    let slips = slips.into_iter().filter_map(|(slip, applies)| applies.then_some(slip));
    let gammas = [plan.gamma].into_iter().chain(other_gamma(moments, plan));
    let fits = parallel::map(
        gammas.flat_map(|gamma| slips.clone().map(move |slip| (gamma, slip))),
        |(gamma, slip)| {
            let factor = Factor::new(
                moments.gram(plan, plan.features.len(), |class| slip.discount(class, gamma)),
                plan,
            );
            let fit = |slip: Slip, level: usize| {
                let len = plan.features.levels()[level];
                // Where nothing ends a constant is harmless, though at discount 1 it is no gradient.
                let is_harmless =
                    gamma != plan.gamma && plan.gamma < 1.0 && !moments.has(Class::ends);
                let mix = factor.best_mix(len, slip == Slip::StepBonus || is_harmless);
                Fit { slip, gamma, level, mix, coefficients: factor.coefficients(len, mix) }
            };
            let sharing = [slip].into_iter().chain((slip == Slip::None).then_some(Slip::StepBonus));
            Vec::from_iter(sharing.flat_map(|slip| [0, 1, 2].map(|level| fit(slip, level))))
        },
    );
    fits.concat()
}
