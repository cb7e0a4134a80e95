//! Fits the candidate as a scaled and shaped reference with some mistakes, on nearly all rows.
//!
//! Potential, scale and step bonus are linear, and come from projections. The discount and the
//! clipping of the reference take Gauss-Newton steps. Rows that do not fit lose their weight, so
//! that a corrupted row is left alone with its error, and not smeared over its neighbours.

use super::problem::{Problem, Row};
use crate::Result;
use crate::calculus::{Projector, Weighted};
use crate::linalg::vector;
use crate::model::Graph;
use crate::model::precision::Precision;
use crate::observer::Watch;

const MOST_ROUNDS: usize = 30;
/// Φ(s′) − γΦ(s) is shaping with the discount 1/γ.
const LARGEST_GAMMA: f64 = 2.0;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Clip {
    #[default]
    None,
    /// The candidate is clipped last of all.
    Candidate,
    /// The reference is clipped before it is scaled and shaped.
    Reference,
}

/// The mistakes that a fit may use, beside a negative scale.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Hypothesis {
    pub step: bool,
    pub keeps: bool,
    pub gamma: bool,
    pub clip: Clip,
}

#[derive(Clone, Copy, Debug)]
pub struct Parameters {
    pub scale: f64,
    pub bonus: f64,
    pub gamma: f64,
    /// Of whichever reward is clipped.
    pub bounds: [f64; 2],
}

#[derive(Clone, Copy, PartialEq)]
enum Term {
    Bonus,
    Scale,
    Gamma,
    Bound(usize),
}

/// What all fits of two rewards share.
#[derive(Clone, Copy)]
pub struct Setting<'a> {
    /// Each reward's precision and its largest entry.
    pub sizes: [(Precision, f64); 2],
    /// Whether a constant is shaping, so that any fit may have one.
    pub frees_constant: bool,
    pub fixes_scale: bool,
    pub watch: Watch<'a>,
}

#[derive(Clone)]
pub struct Fit {
    pub hypothesis: Hypothesis,
    pub parameters: Parameters,
    /// The candidate less the fit, on each row.
    pub residual: Vec<f64>,
    /// What rounding explains.
    pub slack: f64,
    /// The rows that miss by more.
    pub outliers: usize,
    /// The rows that fit, less the numbers that were free to make them.
    pub spare: isize,
    /// The least norm that plain least squares left.
    pub misfit: f64,
    /// Whether each bound cut anything off.
    pub clipped: [bool; 2],
    potential: Vec<f64>,
    /// Rows that missed on a sample, and get no weight.
    suspects: Vec<usize>,
}

impl Fit {
    pub fn new(problem: &Problem, hypothesis: Hypothesis, parameters: Parameters) -> Self {
        let (residual, potential) = (Vec::new(), vec![0.0; problem.states + 1]);
        Self {
            hypothesis,
            parameters,
            residual,
            slack: 0.0,
            outliers: usize::MAX,
            spare: 0,
            misfit: f64::INFINITY,
            clipped: [false; 2],
            potential,
            suspects: Vec::new(),
        }
    }

    /// A fit on a sample, as the start of one on all rows. Often a single projection then ends it.
    pub fn widened(&self, sample: &Problem, whole: &Problem) -> Self {
        let missed = sample.rows.iter().zip(&self.residual).filter(|own| own.1.abs() > self.slack);
        let place = |row: &Row| whole.rows.partition_point(|own| own.transition < row.transition);
        let suspects = missed.map(|(row, _)| place(row)).collect();
        Self { slack: self.slack, suspects, ..Self::new(whole, self.hypothesis, self.parameters) }
    }

    /// Whether its parameters come from a sample, and it has yet to be measured on all rows.
    fn is_from_sample(&self) -> bool {
        self.residual.is_empty() && self.slack > 0.0
    }

    fn column(&self, term: Term, row: &Row) -> f64 {
        let ([low, high], inner) =
            (self.parameters.bounds, self.hypothesis.clip == Clip::Reference);
        match term {
            Term::Bonus => 1.0,
            Term::Scale => {
                if inner {
                    row.reference.max(low).min(high)
                } else {
                    row.reference
                }
            }
            Term::Gamma if row.ends && !self.hypothesis.keeps => 0.0,
            Term::Gamma => self.potential[row.to as usize],
            Term::Bound(0) => self.parameters.scale * f64::from(row.reference < low),
            Term::Bound(_) => self.parameters.scale * f64::from(row.reference > high),
        }
    }

    fn miss(&self, row: &Row) -> f64 {
        let Parameters { scale, bonus, gamma, .. } = self.parameters;
        let shaping = gamma * self.column(Term::Gamma, row) - self.potential[row.from as usize];
        row.candidate - scale * self.column(Term::Scale, row) - bonus - shaping
    }

    /// The bound that a row lies at, if the fit may go beyond it there.
    fn censored(&self, row: &Row) -> Option<usize> {
        (self.hypothesis.clip == Clip::Candidate)
            .then(|| self.parameters.bounds.iter().position(|&bound| bound == row.candidate))?
    }

    /// Solves for the linear terms. Returns the steps that the others should take, and the rank.
    fn solve(
        &mut self,
        problem: &Problem,
        weighted: Weighted,
        setting: &Setting,
    ) -> Result<(Vec<(Term, f64)>, usize)> {
        let Hypothesis { step, gamma, clip, .. } = self.hypothesis;
        let mut projector = Projector::new(weighted);
        // The divergence-free part, the potential, and the norm before.
        let mut project = |values: Vec<f64>| {
            let mut projection = projector.project(values.into(), 1e-10, setting.watch)?;
            let potential = projector.potential(&mut projection);
            Ok::<_, crate::Error>((projection.canonical, potential, projection.given))
        };
        let (mut rest, potential, _) =
            project(problem.rows.iter().map(|row| self.miss(row)).collect())?;
        vector::update(&mut self.potential, &potential, |own, more| own + more);

        let terms = [
            (Term::Bonus, step || (gamma && setting.frees_constant)),
            (Term::Scale, !setting.fixes_scale),
            (Term::Gamma, gamma),
            (Term::Bound(0), clip == Clip::Reference),
            (Term::Bound(1), clip == Clip::Reference),
        ];
        // Either the sample's parameters are right, or some rows must first lose their weight.
        if self.is_from_sample() {
            return Ok((Vec::new(), projector.rank() + terms.iter().filter(|term| term.1).count()));
        }
        // Orthogonal columns, each with its potential and with what it is made of.
        let mut basis: Vec<(Vec<f64>, Vec<f64>, [f64; 5])> = Vec::new();
        let mut steps = [0.0; 5];
        for (at, &(term, _)) in terms.iter().enumerate().filter(|(_, term)| term.1) {
            let (mut column, mut potential, size) =
                project(problem.rows.iter().map(|row| self.column(term, row)).collect())?;
            let mut recipe: [f64; 5] = std::array::from_fn(|k| f64::from(k == at));
            for (other, its_potential, its_recipe) in &basis {
                let along = weighted.coefficient(&column, other);
                for (own, other) in [
                    (&mut column[..], &other[..]),
                    (&mut potential, its_potential),
                    (&mut recipe, its_recipe),
                ] {
                    vector::update(own, other, |own, other| own - along * other);
                }
            }
            // A term that the others can stand in for keeps its value.
            let rounding =
                if term == Term::Scale { 4.0 * setting.sizes[0].0.slack(size, size) } else { 0.0 };
            if weighted.norm(&column) <= rounding.max(1e-8 * size) {
                continue;
            }
            let amount = weighted.coefficient(&rest, &column);
            vector::update(&mut rest, &column, |rest, column| rest - amount * column);
            if matches!(term, Term::Bonus | Term::Scale) {
                vector::update(&mut self.potential, &potential, |own, part| own - amount * part);
                self.parameters.bonus += amount * recipe[0];
                self.parameters.scale += amount * recipe[1];
            } else {
                vector::update(&mut steps, &recipe, |step, share| step + amount * share);
            }
            basis.push((column, potential, recipe));
        }
        let steps = terms.iter().zip(steps).skip(2).map(|(&(term, _), step)| (term, step));
        Ok((steps.filter(|step| step.1 != 0.0).collect(), projector.rank() + basis.len()))
    }

    fn measure(&mut self, problem: &Problem, setting: &Setting, rank: usize) {
        let [(of_reference, reference), (of_candidate, candidate)] = setting.sizes;
        let (reference, potential) =
            (self.parameters.scale.abs() * reference, vector::largest(&self.potential));
        // A wild fit must not buy itself slack.
        let (reference, size) =
            (reference.min(1e3 * candidate), candidate + potential.min(1e3 * candidate));
        let absolute = self.parameters.scale.abs() * of_reference.absolute;
        let rounding = of_candidate.slack(candidate, size)
            + Precision { absolute, ..of_reference }.slack(reference, reference);
        self.slack = (4.0 * rounding)
            .max(1e-11 * (size + reference))
            .max(1e-13 * setting.sizes[0].1 * f64::from(setting.fixes_scale))
            .max(f64::MIN_POSITIVE);
        let (mut beyond, mut free) = ([false; 2], 0);
        let residual = problem.rows.iter().map(|row| match (self.miss(row), self.censored(row)) {
            (miss, Some(side)) => {
                let past = if side == 0 { miss } else { -miss };
                (beyond[side], free) =
                    (beyond[side] || past > self.slack, free + usize::from(past > self.slack));
                if past > 0.0 { 0.0 } else { miss }
            }
            (miss, None) => miss,
        });
        self.residual = residual.collect();
        self.outliers =
            self.residual.iter().filter(|miss| miss.is_nan() || miss.abs() > self.slack).count();
        // A row that only has to pass a bound says less, and nothing where potentials are left to
        // see to it.
        let passed = free.saturating_sub(4 * problem.states.saturating_sub(rank)) / 10;
        self.spare = (problem.rows.len() - self.outliers - free + passed) as isize - rank as isize;
        let cuts =
            |side: usize| problem.rows.iter().any(|row| self.column(Term::Bound(side), row) != 0.0);
        self.clipped =
            if self.hypothesis.clip == Clip::Reference { [cuts(0), cuts(1)] } else { beyond };
    }

    /// Fits for at most some rounds, or until nothing more is gained. One is plain least squares.
    pub fn refine(
        mut self,
        problem: &Problem,
        graph: &Graph,
        setting: &Setting,
        rounds: Option<usize>,
    ) -> Result<Self> {
        let mut is_open =
            Vec::from_iter(problem.rows.iter().map(|row| self.censored(row).is_none()));
        self.suspects.iter().for_each(|&at| is_open[at] = false);
        let mut weights: Vec<f64> = is_open.iter().map(|&is| f64::from(is)).collect();
        let (mut is_robust, mut stalls, mut best) = (false, 0, (f64::INFINITY, usize::MAX));
        let mut steps: Vec<(Term, f64)> = Vec::new();
        for round in 0..rounds.unwrap_or(MOST_ROUNDS) {
            for &(term, step) in &steps {
                match term {
                    Term::Bound(side) => self.parameters.bounds[side] += step,
                    // Just off 1, a constant is the gradient of an enormous potential.
                    _ if (self.parameters.gamma + step - 1.0).abs() < 1e-9 => {
                        self.parameters.gamma = 1.0
                    }
                    _ => {
                        self.parameters.gamma =
                            (self.parameters.gamma + step).clamp(0.0, LARGEST_GAMMA)
                    }
                }
            }
            if round > 0 || self.residual.is_empty() {
                let rank;
                let weighted = Weighted { graph, weights: &weights, gamma: self.parameters.gamma };
                (steps, rank) = self.solve(problem, weighted, setting)?;
                self.measure(problem, setting, rank);
            }
            let open = self.residual.iter().zip(&is_open).filter(|entry| *entry.1);
            let mut sizes: Vec<f64> = open.map(|(miss, _)| miss.abs()).collect();
            if !is_robust {
                self.misfit = self.misfit.min(vector::dot(&sizes, &sizes).sqrt());
            }
            let outliers = sizes.iter().filter(|&&size| size > self.slack).count();
            if outliers == 0 || !vector::is_finite(&sizes) {
                break;
            }
            let (middle, few) = (2 * sizes.len() / 3, sizes.len() / 100_000);
            // The size of an ordinary miss.
            let level = sizes.select_nth_unstable_by(middle, f64::total_cmp).1.max(self.slack);
            let gained = level < 0.7 * best.0 || (outliers as f64) < 0.9 * best.1 as f64;
            best = (level.min(best.0), outliers.min(best.1));
            stalls = if gained { 0 } else { stalls + 1 };
            let has_settled = is_robust && level == self.slack && steps.is_empty();
            if stalls > usize::from(!has_settled) + usize::from(!problem.is_worth_sampling())
                || (has_settled && outliers <= few.min(3))
            {
                break;
            }
            is_robust |= !gained || steps.is_empty();
            for ((weight, miss), &is_open) in
                weights.iter_mut().zip(&self.residual).zip(&is_open).filter(|_| is_robust)
            {
                *weight = f64::from(is_open) / (1.0 + (miss / level).powi(2));
            }
        }
        if rounds.is_none() && self.hypothesis.clip == Clip::Candidate {
            return self.reach_bounds(problem, graph, weights, setting);
        }
        Ok(self)
    }

    /// Moves the potentials that only clipped rows touch, until those rows reach their bounds. This
    /// is Newton's method on the squares of what they lack.
    fn reach_bounds(
        mut self,
        problem: &Problem,
        graph: &Graph,
        mut weights: Vec<f64>,
        setting: &Setting,
    ) -> Result<Self> {
        let censored: Vec<usize> =
            (0..weights.len()).filter(|&at| self.censored(&problem.rows[at]).is_some()).collect();
        let short = censored.iter().filter(|&&at| self.residual[at].abs() > self.slack).count();
        if self.outliers - short > (weights.len() - censored.len()) / 10 {
            return Ok(self);
        }
        let (mut best, mut stalls) = (self.clone(), 0);
        while self.outliers > 0 && stalls < (100_000 / weights.len()).clamp(2, 10) {
            censored.iter().for_each(|&at| weights[at] = 1.0);
            let counted = weights.clone();
            let loss = |fit: &Self| vector::weighted_dot(&counted, &fit.residual, &fit.residual);
            let is_past = |at: usize| {
                self.residual[at] == 0.0 && self.miss(&problem.rows[at]).abs() > self.slack
            };
            censored.iter().filter(|&&at| is_past(at)).for_each(|&at| weights[at] = 0.0);
            let mut next = self.clone();
            let (_, rank) = next.solve(
                problem,
                Weighted { graph, weights: &weights, gamma: self.parameters.gamma },
                setting,
            )?;
            for _ in 0..12 {
                next.measure(problem, setting, rank);
                if loss(&next) < loss(&self) {
                    break;
                }
                vector::update(&mut next.potential, &self.potential, |new, old| 0.5 * (new + old));
                next.parameters.scale = 0.5 * (next.parameters.scale + self.parameters.scale);
                next.parameters.bonus = 0.5 * (next.parameters.bonus + self.parameters.bonus);
            }
            next.measure(problem, setting, rank);
            stalls = if loss(&next) < 0.7 * loss(&self) { 0 } else { stalls + 1 };
            self = next;
            if self.outliers < best.outliers {
                best = self.clone();
            }
        }
        Ok(best)
    }
}
