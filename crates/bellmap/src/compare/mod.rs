//! `compare`: does a changed reward still ask for the same behaviour?

mod answer;
mod behaviour;
pub(crate) mod coverage;
mod equivalence;
mod order;
mod regret;
mod shaping;
mod side;
mod stage;
mod text;

pub use answer::{Change, Comparison, Requirement, Verdict, Witness};

pub use shaping::Shaping;

use crate::model::precision::Precision;
use behaviour::Behaviour;
use equivalence::{Equivalence, Fitter};
use side::{Contender, Side};
use stage::{Pairing, Stage};

use crate::calculus::{Projector, Weighted};
use crate::error::reject;
use crate::linalg::vector;
use crate::model::{Part, Reward};
use crate::observer::{Watch, watched};
use crate::solve::Payoff;
use crate::{Kind, Model, Observer, Policy, Result};

/// How to compare.
#[derive(Clone, Copy, Debug, Default)]
pub struct CompareOptions {
    /// Takes both rewards for costs. Returns are then costs too, and regret is the extra cost.
    pub minimize: bool,
}

const SAVE_DOUBLES: &str =
    "Save the rewards in double precision, with every digit, or shape with a smaller potential.";

impl Model {
    /// Says whether the reward `candidate` asks for the same behaviour as `reference`.
    ///
    /// Rows that the [start](Self::start) cannot reach are left out. The verdict is the first
    /// [`Verdict`] that holds.
    pub fn compare(
        &self,
        reference: &str,
        candidate: &str,
        options: &CompareOptions,
        observer: &dyn Observer,
    ) -> Result<Comparison> {
        let rewards = [&**self.reward(Some(reference))?, &**self.reward(Some(candidate))?];
        let minimize = options.minimize || self.minimize;
        let allowed = self.common_payoff(&rewards, minimize)?;
        watched(self.transitions(), observer, |watch| {
            self.compare_rewards(rewards, &allowed, minimize, watch)
        })
    }

    /// The allowed pairs that the start can reach, and the number of transitions that it cannot.
    pub(crate) fn reachable_part(&self, allowed: &Payoff) -> (Part<'_>, usize) {
        let graph = &self.shape.graph;
        let reached = graph.dynamics.reachable(&self.start(), |pair| allowed.allows(pair));
        let unreached = (0..reached.len()).filter(|&state| !reached[state]);
        let left_out = unreached.map(|state| graph.dynamics.transitions(state).len()).sum();
        (graph.part(|state, pair| reached[state] && allowed.allows(pair)), left_out)
    }

    fn compare_rewards(
        &self,
        rewards: [&Reward; 2],
        allowed: &Payoff,
        minimize: bool,
        watch: Watch,
    ) -> Result<Comparison> {
        let (shape, start, gamma) = (&*self.shape, self.start(), self.gamma());
        let (part, left_out) = self.reachable_part(allowed);
        let graph = &*part.graph;
        if graph.transitions() == 0 {
            reject!(
                "nothing can happen {}, which has no rows; choose another start",
                self.describe_start()
            );
        }
        let weighted = Weighted::new(graph, gamma);
        let mut projector = Projector::new(weighted);
        let reference = Side::new(rewards[0], minimize, shape, &part, &mut projector, watch)?;
        let candidate = Side::new(rewards[1], minimize, shape, &part, &mut projector, watch)?;
        let rank = projector.rank();
        drop(projector);
        let finding = Fitter { weighted, watch }.find(&reference, &candidate)?;

        let mut comparison =
            Comparison::undecided(self, rewards, minimize, finding.distance, left_out);
        let visit_slack = |side: &Side| 4.0 * vector::largest(&side.slack(graph));
        for (reward, side) in
            rewards.into_iter().zip([&reference, &candidate]).filter(|_| shape.observed)
        {
            comparison.notes.extend(coverage::describe_disagreement(
                shape,
                &part,
                reward,
                visit_slack(side),
            ));
        }

        match finding.equivalence {
            Equivalence::Holds { scale, residual, exact } => {
                // The averages fit, but a bonus that fades with visits can still average to shaping.
                let tolerance = visit_slack(&candidate) + scale * visit_slack(&reference);
                let terms = [(rewards[1], 1.0), (rewards[0], -scale)];
                if self.kind() == Kind::Log
                    && coverage::disagreement(shape, &part, &terms, tolerance).is_some()
                {
                    comparison.verdict = Verdict::NotEquivalent;
                } else if let Some(thin) =
                    shape.observed.then(|| coverage::too_thin(graph, rank)).flatten()
                {
                    let whole = if self.kind() == Kind::Model {
                        " If these rows are the whole model, say so with --as model (in Python, kind=\"model\")."
                    } else {
                        ""
                    };
                    comparison.reason = Some(format!(
                        "Nothing contradicts equivalence, but {thin}. Record more episodes, \
                         so that states recur.{whole}"
                    ));
                } else {
                    (comparison.verdict, comparison.scale) = (Verdict::Equivalent, Some(scale));
                    if self.kind() == Kind::Model {
                        (comparison.regret, comparison.regret_bound) = (
                            Some(0.0),
                            (gamma < 1.0).then(|| 2.0 * residual / (scale * (1.0 - gamma))),
                        );
                    }
                    if !exact {
                        comparison.notes.push(format!(
                            "They agree to within their rounding: no transition is off by \
                             more than {residual:.1e}."
                        ));
                    }
                }
            }
            Equivalence::Swamped(whose) => {
                comparison.reason = Some(format!(
                    "The rounding of {whose} is as large as the reward under the shaping. {SAVE_DOUBLES}"
                ));
            }
            Equivalence::Unsettled => {
                comparison.reason = Some(format!(
                    "The rewards are too near the edge of their rounding to be told alike or \
                     apart. {SAVE_DOUBLES}"
                ));
            }
            Equivalence::Fails if self.kind() == Kind::Log => {
                comparison.verdict = Verdict::NotEquivalent
            }
            Equivalence::Fails => {
                let stage = Stage { graph, gamma, start: &start, watch };
                let stated = shape.rows.as_ref().and_then(|rows| rows.probability.as_deref());
                let probability =
                    Precision::of(stated.unwrap_or(graph.dynamics.matrix.all_values())).trusting();
                let sides = [reference, candidate]
                    .map(|side| Contender::new(side, graph, probability.slack(1.0, 1.0)));
                let behaviour = behaviour::judge(stage, &sides, self.states())?;
                self.report(behaviour, &part, allowed, &mut comparison);
            }
        }
        Ok(comparison)
    }

    /// Puts what was found under the dynamics in the user's terms.
    fn report(
        &self,
        behaviour: Behaviour,
        part: &Part,
        allowed: &Payoff,
        comparison: &mut Comparison,
    ) {
        let (graph, minimize) = (&part.graph, comparison.minimize);
        let action = |pair: usize| graph.action[pair] as usize;
        let changes = behaviour.departures.iter().map(|at| Change {
            state: at.state,
            reference: action(at.better),
            candidate: action(at.taken),
            cost: at.cost,
        });
        comparison.verdict = behaviour.verdict;
        comparison.reason =
            behaviour.reason.map(|reason| format!("The rewards are not equivalent, but {reason}"));
        (comparison.regret, comparison.regret_bound) =
            behaviour.regret.map(|regret| (regret.value, regret.error)).unzip();
        comparison.notes.extend(behaviour.note);
        let signed = |earned: f64| if minimize { 0.0 - earned } else { earned };
        comparison.optimal_return = Some(signed(behaviour.best));
        comparison.changes = changes.collect();
        comparison.witness =
            behaviour.witness.map(|pairing| self.witness(pairing, part, allowed, signed));
    }

    /// Extends two policies to the whole model: out of the start's reach, any allowed action does.
    fn witness(
        &self,
        pairing: Pairing,
        part: &Part,
        allowed: &Payoff,
        signed: impl Fn(f64) -> f64,
    ) -> Witness {
        let dynamics = &self.shape.graph.dynamics;
        let policies = pairing.policies.map(|policy| {
            let mut chance = vec![0.0; dynamics.pair_count()];
            policy
                .chance
                .iter()
                .enumerate()
                .for_each(|(pair, &p)| chance[part.whole_pair(pair)] = p);
            let unreached =
                (0..dynamics.states()).filter(|&state| part.graph.dynamics.pairs(state).is_empty());
            unreached
                .filter_map(|state| dynamics.pairs(state).find(|&pair| allowed.allows(pair)))
                .for_each(|pair| chance[pair] = 1.0);
            Policy { model: self.clone(), chance }
        });
        let error_bound = pairing
            .reference
            .iter()
            .chain(&pairing.candidate)
            .map(|earned| earned.error)
            .fold(0.0, f64::max);
        Witness {
            policies,
            reference_returns: pairing.reference.map(|earned| signed(earned.value)),
            candidate_returns: pairing.candidate.map(|earned| signed(earned.value)),
            error_bound,
        }
    }
}
