//! Softmax policies with each state's last logit pinned at 0, and their three gradients.

use super::Method;
use crate::Result;
use crate::observer::Watch;
use crate::solve::Mdp;
use crate::solve::occupancy::visits;

/// The weight of each state's entropy in the objective.
const ENTROPY: f64 = 0.5;
/// Added to the diagonal of each state's Fisher matrix.
const DAMPING: f64 = 1e-4;

#[derive(Clone, Copy)]
pub struct Softmax<'a>(pub Mdp<'a>);

impl Softmax<'_> {
    /// Each state that has actions, with its pairs.
    fn acting(self) -> impl Iterator<Item = (usize, std::ops::Range<usize>)> {
        let dynamics = self.0.dynamics;
        (0..dynamics.states())
            .map(|state| (state, dynamics.pairs(state)))
            .filter(|(_, own)| !own.is_empty())
    }

    pub fn parameters(self) -> usize {
        self.acting().map(|(_, own)| own.len() - 1).sum()
    }

    pub fn chances(self, mut logits: &[f64]) -> Vec<f64> {
        let mut chance = Vec::with_capacity(self.0.dynamics.pair_count());
        for (_, pairs) in self.acting() {
            let own;
            (own, logits) = logits.split_at(pairs.len() - 1);
            let most = own.iter().fold(0.0, |most, logit| logit.max(most));
            chance.extend(own.iter().chain([&0.0]).map(|logit| (logit - most).exp()));
            let total: f64 = chance[pairs.clone()].iter().sum();
            chance[pairs].iter_mut().for_each(|p| *p /= total);
        }
        chance
    }

    /// The direction in which a method moves the logits, when the objective is `weights` · V.
    pub fn ascent(
        self,
        method: Method,
        chance: &[f64],
        values: &[f64],
        weights: &[f64],
        watch: Watch,
    ) -> Result<Vec<f64>> {
        let Self(mdp) = self;
        let time = visits(&mdp.dynamics.mixed(chance), mdp.gamma, weights, watch)?.counts;
        let (advantages, mut ascent) = (mdp.advantages(values), Vec::new());
        for (state, pairs) in self.acting() {
            let (all, first) = (&chance[pairs.clone()], ascent.len());
            let (last, free) = (all[all.len() - 1], &all[..all.len() - 1]);
            ascent.extend(
                free.iter()
                    .zip(&advantages[pairs])
                    .map(|(p, advantage)| time[state] * p * advantage),
            );
            let own = &mut ascent[first..];
            if method == Method::EntropyGradient {
                let surprise = |p: f64| if p > 0.0 { -p * p.ln() } else { 0.0 };
                let entropy: f64 = all.iter().map(|&p| surprise(p)).sum();
                own.iter_mut()
                    .zip(free)
                    .for_each(|(own, &p)| *own += ENTROPY * (surprise(p) - p * entropy));
            } else if method == Method::NaturalGradient {
                // The Fisher matrix is diag(p) − ppᵀ, so Sherman and Morrison invert it.
                let along: f64 = own.iter().zip(free).map(|(own, p)| own * p / (p + DAMPING)).sum();
                let room = last + free.iter().map(|p| DAMPING * p / (p + DAMPING)).sum::<f64>();
                own.iter_mut()
                    .zip(free)
                    .for_each(|(own, p)| *own = (*own + p * along / room) / (p + DAMPING));
            }
        }
        Ok(ascent)
    }
}
