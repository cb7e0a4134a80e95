//! Decides when a front is worth its cost, and sends it out.

use super::front::{Front, News, Settled};
use super::greedy::Sweep;
use super::{Dynamics, Mdp};
use crate::Result;
use crate::linalg::Sparse;
use crate::linalg::resolvent::FACTORED_SOLVE;
use crate::linalg::vector::Extent;
use crate::observer::Watch;

/// What a front costs for each transition, in those of a plain sweep: to lay out, and to settle.
const LAYOUT: f64 = 15.0;
const SETTLING: f64 = 45.0;
/// News that changes the actions of no more states than this is repaired where it is.
const LOCAL: usize = 16;
/// Under a smaller discount, news fades before it has come far.
const FAR_SIGHTED: f64 = 0.96;

pub struct Scout<'a> {
    mdp: Mdp<'a>,
    front: Option<Front<'a>>,
    /// The work of the slow rounds since the last front, in transitions swept.
    credit: f64,
    /// The work of the last evaluation.
    pub evaluation: f64,
    /// Multiplies a front's cost. It rises whenever one does little.
    price: f64,
    /// The span of the residual before a front that has just run.
    before: Option<f64>,
    /// The states that the next local repair may take in. It grows, in case the news goes far.
    reach: usize,
}

/// Whether a few plain sweeps cross the model anyway, as they do a random graph.
fn is_shallow(dynamics: &Dynamics) -> bool {
    let (n, many) = (dynamics.states(), (dynamics.states() / 4).min(4096));
    let spreads_from = |root: usize| {
        let (mut met, mut layer, mut count) = (vec![false; n + 1], vec![root as u32], 0);
        met[n] = true;
        for _ in 0..many.max(1).ilog2() * 2 / 3 {
            let onwards = layer.iter().flat_map(|&state| dynamics.successors(state as usize));
            layer = onwards
                .copied()
                .filter(|&next| !std::mem::replace(&mut met[next as usize], true))
                .take(many - count)
                .collect();
            count += layer.len();
        }
        count >= many
    };
    spreads_from(n / 3) && spreads_from(2 * n / 3)
}

impl<'a> Scout<'a> {
    /// One that is not `wanted` never sends a front.
    pub fn new(mdp: Mdp<'a>, wanted: bool) -> Self {
        let price = if wanted { 1.0 } else { f64::INFINITY };
        Self { mdp, front: None, credit: 0.0, evaluation: 0.0, price, before: None, reach: 1024 }
    }

    /// `slow` says that the round did not halve the residual.
    pub fn record(&mut self, sweep: Sweep, slow: bool) {
        let round = sweep.work + std::mem::take(&mut self.evaluation);
        self.credit += if slow { round } else { 0.0 };
        if self.before.take().is_some_and(|before| sweep.residual.span() > 0.1 * before) {
            self.price *= 4.0;
        }
    }

    /// Bands of a tangled model are scattered in memory, and do not settle one by one.
    pub fn discourage(&mut self) {
        self.price = self.price.max(32.0);
    }

    /// What it costs to settle a share of the states.
    fn cost(&self, share: f64) -> f64 {
        self.price * (LAYOUT + SETTLING * share) * self.mdp.dynamics.matrix.entries() as f64
    }

    /// Whether no front has run yet, and one would cost less than a few factorisations of `chain`.
    pub fn may_set_out(&self, chain: &Sparse) -> bool {
        self.front.is_none()
            && self.mdp.gamma >= FAR_SIGHTED
            && self.cost(1.0) <= 6.0 * FACTORED_SOLVE * chain.entries() as f64
    }

    /// Whether the model is too shallow for a front, so that none will ever run.
    pub fn is_idle(&mut self) -> bool {
        if self.front.is_none() && is_shallow(self.mdp.dynamics) {
            self.price = f64::INFINITY;
        }
        self.price.is_infinite()
    }

    fn front(&mut self) -> &Front<'a> {
        self.credit = 0.0;
        self.front.get_or_insert_with(|| Front::new(self.mdp))
    }

    /// Crosses the whole model from the states with the best `outlook`, until changes are within
    /// `enough`.
    pub fn set_out(
        &mut self,
        outlook: Vec<f64>,
        residual: &[f64],
        values: &mut [f64],
        enough: f64,
        watch: Watch,
    ) -> Result<()> {
        let Mdp { dynamics, gamma, .. } = self.mdp;
        let front = self.front();
        let layers = front.layers(&outlook, |_| true);
        drop(outlook);
        // From below, a state that has heard the news always looks better than one that has not.
        let lift = Extent::of(residual).low.min(if dynamics.closed { f64::INFINITY } else { 0.0 })
            / (1.0 - gamma);
        (0..residual.len())
            .filter(|&state| !dynamics.pairs(state).is_empty())
            .for_each(|state| values[state] += lift);
        let settled = Settled { absolute: enough, relative: 0.0, patience: 96 };
        if !front.cross(&layers, None, values, settled, watch)? {
            self.price *= 3.0;
        }
        Ok(())
    }

    /// Once slow rounds have cost as much as a front, carries their improvements onwards. Says
    /// whether it did.
    pub fn spread(
        &mut self,
        news: News,
        switched: usize,
        values: &mut [f64],
        enough: f64,
        watch: Watch,
    ) -> Result<bool> {
        let (residual, first) = (news.residual, self.front.is_none());
        if first && switched > LOCAL {
            let due =
                self.mdp.gamma >= FAR_SIGHTED && self.credit >= self.cost(1.0) && !self.is_idle();
            if due {
                self.set_out(values.to_vec(), residual, values, enough, watch)?;
            }
            return Ok(due);
        }
        let stale = residual.iter().filter(|&&residual| residual > news.level).count();
        // News that is passed from one state to the next will take many more rounds.
        let credit = if switched <= LOCAL { 3.0 * self.credit } else { self.credit };
        if credit < self.cost(stale as f64 / residual.len() as f64) || self.is_idle() {
            return Ok(false);
        }
        self.before = Some(Extent::of(residual).span());
        let reach = self.reach;
        self.reach = reach.saturating_mul(if switched <= LOCAL { 16 } else { 1 });
        let patience = match (self.mdp.gamma >= FAR_SIGHTED, first) {
            (true, true) => 96,
            (true, false) => 16,
            (false, _) => 4,
        };
        let (front, settled) =
            (self.front(), Settled { absolute: enough, relative: 0.0, patience });
        let layers = if switched <= LOCAL {
            front.around(news, reach)
        } else {
            front.layers(residual, |_| true)
        };
        front.cross(&layers, Some(news), values, settled, watch)?;
        Ok(true)
    }
}
