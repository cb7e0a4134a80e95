//! Do two rewards rank all policies alike under these dynamics? If not, which two do they not?

use super::equivalence::SWAMPED;
use super::stage::{Followed, Goals, Pairing, Stage};
use crate::Result;
use crate::linalg::vector;
use crate::solve::occupancy::visits;
use crate::solve::{Goal, Mdp, Payoff};

/// How many slacks an advantage may be off.
const ACCEPTED: f64 = 6.0;

pub enum Order {
    /// The candidate's advantages are `scale` times the reference's.
    Same {
        scale: f64,
    },
    /// They may be, but rounding hides too much of them.
    Swamped,
    Other,
}

/// The advantages of the uniform policy under both rewards. Any policy earns what the uniform one
/// does plus these, summed over its occupancy.
pub struct Advantages<'a> {
    stage: Stage<'a>,
    goals: [&'a Goals; 2],
    uniform: Followed,
    of: [Vec<f64>; 2],
    tolerance: [f64; 2],
}

impl<'a> Advantages<'a> {
    /// `slack` is the most that each reward may be off on a pair.
    pub fn new(stage: Stage<'a>, goals: [&'a Goals; 2], slack: [f64; 2]) -> Result<Self> {
        let uniform = stage.follow(stage.dynamics().uniform_chances());
        let (mut of, mut tolerance) = ([Vec::new(), Vec::new()], [0.0; 2]);
        for side in 0..2 {
            let payoff = stage.dynamics().mixed_payoff(&uniform.chance, &goals[side].payoff);
            let mdp = Mdp { dynamics: &uniform.chain, payoff: &payoff, gamma: stage.gamma };
            let optimum = mdp.optimum(Goal::ROUNDING, None, stage.watch)?;
            of[side] = stage.mdp(&goals[side].payoff).advantages(&optimum.values);
            if stage.gamma == 0.0 {
                // With no future, nothing beyond the start counts.
                let unused =
                    stage.dynamics().all_pairs().filter(|&(state, _)| stage.start[state] == 0.0);
                unused.for_each(|(_, pair)| of[side][pair] = 0.0);
            }
            tolerance[side] = ACCEPTED * slack[side] + 2.0 * optimum.error;
        }
        Ok(Self { stage, goals, uniform, of, tolerance })
    }

    /// Each reward's advantages scaled to a largest of 1, and that largest; or 0 where all tie.
    fn unit(&self, side: usize) -> (impl Fn(usize) -> f64, f64) {
        let largest = vector::largest(&self.of[side]);
        let largest = if largest > self.tolerance[side] { largest } else { 0.0 };
        (
            move |pair: usize| if largest > 0.0 { self.of[side][pair] / largest } else { 0.0 },
            largest,
        )
    }

    /// At discount 1 the uniform policy may earn or lose for ever, and then shows nothing.
    fn is_finite(&self) -> bool {
        self.of.iter().flatten().chain(&self.tolerance).all(|x| x.is_finite())
    }

    pub fn order(&self) -> Order {
        if !self.is_finite() {
            return Order::Other;
        }
        let ((a, a_size), (b, b_size)) = (self.unit(0), self.unit(1));
        if a_size == 0.0 || b_size == 0.0 {
            return if a_size == b_size { Order::Same { scale: 1.0 } } else { Order::Other };
        }
        let pairs = || 0..self.of[0].len();
        let ratio = pairs().map(|pair| a(pair) * b(pair)).sum::<f64>()
            / pairs().map(|pair| a(pair).powi(2)).sum::<f64>();
        let tolerance = self.tolerance[1] / b_size + ratio.abs() * self.tolerance[0] / a_size;
        match ratio > 0.0 && pairs().all(|pair| (b(pair) - ratio * a(pair)).abs() <= tolerance) {
            true if tolerance > ACCEPTED * SWAMPED * ratio => Order::Swamped,
            true => Order::Same { scale: ratio * b_size / a_size },
            false => Order::Other,
        }
    }

    /// Two policies that the rewards rank differently, if evaluating them bears that out.
    ///
    /// Leaning to one action in one state changes both returns by a multiple of that pair's two
    /// advantages. Two pairs whose advantages are not in proportion can be leant to by amounts
    /// that the reference ranks one way and the candidate the other.
    pub fn reversal(&self) -> Result<Option<Pairing>> {
        let (stage, dynamics) = (self.stage, self.stage.dynamics());
        if !self.is_finite() {
            return Ok(None);
        }
        let visits = visits(&self.uniform.chain, stage.gamma, stage.start, stage.watch)?;
        let visits: Vec<f64> = visits
            .counts
            .iter()
            .zip(visits.is_final)
            .map(|(&count, is_final)| if is_final { 0.0 } else { count })
            .collect();
        let ((a, _), (b, _)) = (self.unit(0), self.unit(1));
        let strongest = |score: &dyn Fn(usize) -> f64| {
            let choices =
                dynamics.all_pairs().filter(|&(state, _)| dynamics.pairs(state).len() > 1);
            choices
                .filter(|&(state, _)| visits[state] > 0.0)
                .map(|(state, pair)| (visits[state] * score(pair), state, pair))
                .max_by(|x, y| x.0.total_cmp(&y.0))
        };
        let Some((_, state, first)) = strongest(&|pair| a(pair).hypot(b(pair))) else {
            return Ok(None);
        };
        let cross = |pair: usize| a(first) * b(pair) - b(first) * a(pair);
        let mut leans = [Lean::new(self, state, first, visits[state])?, Lean::NONE];
        let mut amounts = [1.0, 0.0];
        if a(first) * b(first) > 0.0
            && let Some((_, state, second)) = strongest(&|pair| cross(pair).abs())
        {
            leans[1] = Lean::new(self, state, second, visits[state])?;
            // The first policy then gains over the second in the direction (1, -1).
            amounts = [a(second) + b(second), a(first) + b(first)];
        }
        let room = leans
            .iter()
            .zip(amounts)
            .map(|(lean, amount)| lean.room(amount))
            .fold(f64::INFINITY, f64::min);
        let mut policies = [0, 1].map(|i| stage.follow(leans[i].policy(self, room * amounts[i])));

        let earn = |policies: &[Followed; 2], side: usize| {
            Ok([
                stage.earnings(&policies[0], self.goals[side], None)?,
                stage.earnings(&policies[1], self.goals[side], None)?,
            ])
        };
        let (mut reference, mut candidate) = (earn(&policies, 0)?, earn(&policies, 1)?);
        let signs =
            (reference[0].less(reference[1]).sign(), candidate[0].less(candidate[1]).sign());
        if signs.0 < signs.1 {
            policies.reverse();
            reference.reverse();
            candidate.reverse();
        }
        Ok((signs.0 != signs.1).then_some(Pairing { policies, reference, candidate }))
    }
}

/// The policies that mix a share μ of one action into the uniform policy in one state.
///
/// Such a policy gains k(μ) = μ·visits / (1 − μ·feedback) times the action's advantage.
struct Lean {
    state: usize,
    pair: usize,
    visits: f64,
    /// How many more returns to the state the action brings than the uniform policy does.
    feedback: f64,
    /// The least μ, at which the action is never taken.
    least: f64,
}

impl Lean {
    const NONE: Self = Self { state: 0, pair: 0, visits: 1.0, feedback: 0.0, least: -1.0 };

    fn new(advantages: &Advantages, state: usize, pair: usize, visits: f64) -> Result<Self> {
        let (stage, chain) = (advantages.stage, &advantages.uniform.chain);
        let here = chain.pairs(state).start;
        let payoff = Payoff::from(
            (0..chain.pair_count()).map(|row| f64::from(row == here)).collect::<Vec<_>>(),
        );
        let returns = Mdp { dynamics: chain, payoff: &payoff, gamma: stage.gamma }
            .optimum(Goal::ROUNDING, None, stage.watch)?
            .values;
        let feedback = stage.gamma
            * (stage.dynamics().matrix.times(&returns).row(pair)
                - chain.matrix.times(&returns).row(here));
        let least = -1.0 / (stage.dynamics().pairs(state).len() - 1) as f64;
        Ok(Self { state, pair, visits, feedback, least })
    }

    /// The largest multiple of `amount` that k(μ) can be.
    fn room(&self, amount: f64) -> f64 {
        let share = if amount > 0.0 { 1.0 } else { self.least };
        (share * self.visits / (1.0 - share * self.feedback) / amount).abs()
    }

    fn policy(&self, advantages: &Advantages, amount: f64) -> Vec<f64> {
        let mut chance = advantages.uniform.chance.clone();
        let share = (amount / (self.visits + amount * self.feedback)).clamp(self.least, 1.0);
        if share != 0.0 && share.is_finite() {
            for pair in advantages.stage.dynamics().pairs(self.state) {
                let mixed =
                    (1.0 - share) * chance[pair] + if pair == self.pair { share } else { 0.0 };
                chance[pair] = if mixed > 1e-15 { mixed } else { 0.0 };
            }
        }
        chance
    }
}
