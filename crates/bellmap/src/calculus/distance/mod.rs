//! `distance`: how far apart rewards are, once each metric has taken out what it holds not to matter.

mod answer;
mod off_graph;

pub use answer::{Distances, Metric};
use off_graph::Lookup;

use super::{Projector, Weighted};
use crate::error::reject;
use crate::model::precision::Precision;
use crate::model::{Graph, Part, Reward};
use crate::observer::{Watch, watched};
use crate::solve::{Dynamics, Goal, Mdp};
use crate::{Model, Observer, Outcome, Result, parallel};

/// The error allowed in each canonical form, as a share of its norm.
const TOLERANCE: f64 = 1e-10;

/// A reward in a metric's canonical form, on the transitions.
struct Form {
    values: Vec<f64>,
    /// An estimate of its error in the weighted norm.
    error: f64,
    /// The norm of the reward, or of the potential that came out of it if that is larger.
    size: f64,
}

/// What a metric builds once, for all the rewards.
enum Canonicalizer<'a> {
    DivergenceFree(Box<Projector<'a>>),
    /// The uniform policy, and its chain.
    Advantages(Vec<f64>, Dynamics),
    Sampled(Lookup<'a>),
}

struct Job<'a> {
    model: &'a Model,
    part: &'a Part<'a>,
    weighted: Weighted<'a>,
    metric: Metric,
    watch: Watch<'a>,
    /// The first error that missed its tolerance, and that tolerance.
    missed: Option<(f64, f64)>,
    notes: Vec<String>,
}

impl Job<'_> {
    fn form(&mut self, canonicalizer: &mut Canonicalizer, reward: &Reward) -> Result<Form> {
        let Weighted { graph, gamma, .. } = self.weighted;
        let given = self.part.narrow(reward.on_transitions(&self.model.shape));
        let size = self.weighted.norm(&given);
        match canonicalizer {
            Canonicalizer::DivergenceFree(projector) => {
                let own = projector.canonicalize(given, TOLERANCE, self.watch)?;
                let missed = own.error > own.wanted || own.error.is_nan();
                self.missed = self.missed.or(missed.then_some((own.error, own.wanted)));
                Ok(Form {
                    error: own.error + own.rounding(),
                    size: own.size,
                    values: own.canonical,
                })
            }
            Canonicalizer::Advantages(chance, chain) => {
                let payoff = graph.dynamics.expect(&given);
                let mixed = graph.dynamics.mixed_payoff(chance, &payoff);
                let uniform = Mdp { dynamics: chain, payoff: &mixed, gamma };
                let optimum = uniform.optimum(Goal::ROUNDING, None, self.watch)?;
                if !crate::linalg::vector::is_finite(&optimum.values) || optimum.endless.is_some() {
                    reject!(
                        "the uniform policy's total of '{}' has no finite value, and VAL \
                         needs one; use a discount below 1",
                        reward.name
                    );
                }
                let mdp = Mdp { dynamics: &graph.dynamics, payoff: &payoff, gamma };
                let values = graph.spread(&mdp.advantages(&optimum.values));
                let potential = on_sources(graph, &optimum.values);
                let error = 2.0 * optimum.error * total(self.weighted).sqrt();
                Ok(Form { values, error, size: size.max(self.weighted.norm(&potential)) })
            }
            Canonicalizer::Sampled(lookup) => {
                let mut values =
                    lookup.canonical(reward, &given, self.metric, &mut self.notes, self.watch)?;
                let weights = self.weighted.weights;
                let mean =
                    parallel::sum(values.len(), |t| weights[t] * values[t]) / total(self.weighted);
                values.iter_mut().for_each(|value| *value -= mean);
                Ok(Form { values, error: 16.0 * f64::EPSILON * size, size })
            }
        }
    }

    /// The factor that scales a form to length 1, or 0 if rounding could be all there is to it.
    fn unit(&mut self, form: &Form, reward: &Reward) -> f64 {
        let precision = Precision::of(reward.as_given()).trusting();
        let absolute = precision.absolute * total(self.weighted).sqrt();
        let given = self.weighted.norm(&self.part.narrow(reward.on_transitions(&self.model.shape)));
        let rounding = Precision { absolute, ..precision }.slack(given, form.size);
        let norm = self.weighted.norm(&form.values);
        if norm > 2.0 * rounding + form.error.min(rounding) {
            return 1.0 / norm;
        }
        self.notes.push(format!(
            "Nothing of '{}' is left above its rounding ({}), so it counts as 0.",
            reward.name,
            precision.describe()
        ));
        0.0
    }
}

fn total(weighted: Weighted) -> f64 {
    weighted.weights.iter().sum()
}

/// Gives each transition the entry of the state that it leaves.
fn on_sources(graph: &Graph, on_states: &[f64]) -> Vec<f64> {
    graph.edges().map(|(_, state, _)| on_states[state]).collect()
}

/// NPEC from `a` to `b`, given half the distance between their unit canonical forms.
fn npec(half: f64, a_is_zero: bool, b_is_zero: bool) -> f64 {
    match (a_is_zero || half * half >= 0.5, b_is_zero) {
        (_, true) => 0.0,
        (true, _) => 1.0,
        // The sine of the angle between them.
        _ => 2.0 * half * (1.0 - half * half).sqrt(),
    }
}

impl Model {
    /// The distance from each of some rewards to each, under the transitions' weights.
    ///
    /// No names stands for all rewards. Whatever the metric builds is built once. A reward of
    /// which the metric leaves only rounding counts as 0, which lies at 1/2 from any other.
    pub fn distances(
        &self,
        names: &[&str],
        metric: Metric,
        observer: &dyn Observer,
    ) -> Result<Outcome<Distances>> {
        let names: Vec<&str> =
            if names.is_empty() { self.reward_names().collect() } else { names.into() };
        let rewards = names
            .iter()
            .map(|&name| Ok(&**self.reward(Some(name))?))
            .collect::<Result<Vec<_>>>()?;
        if rewards.len() < 2 {
            let known = crate::present::some_of(self.reward_names(), 20);
            reject!("a distance takes at least two rewards; the table has: {known}");
        }
        if metric == Metric::Val {
            self.check_is_model()?;
        }
        watched(self.transitions(), observer, |watch| {
            let part = self.weighed_part(&rewards)?;
            let (weighted, dynamics) =
                (Weighted::new(&part.graph, self.gamma()), &part.graph.dynamics);
            let mut canonicalizer = match metric {
                Metric::DivergenceFree | Metric::Npec => {
                    Canonicalizer::DivergenceFree(Box::new(Projector::new(weighted)))
                }
                Metric::Val => {
                    let chance = dynamics.uniform_chances();
                    let chain = dynamics.mixed(&chance);
                    Canonicalizer::Advantages(chance, chain)
                }
                Metric::Epic | Metric::Dard => {
                    Canonicalizer::Sampled(Lookup::new(self, &part, weighted))
                }
            };
            let mut job = Job {
                model: self,
                part: &part,
                weighted,
                metric,
                watch,
                missed: None,
                notes: Vec::new(),
            };
            let mut forms = Vec::new();
            for reward in &rewards {
                let form = job.form(&mut canonicalizer, reward)?;
                let unit = job.unit(&form, reward);
                forms.push((form, unit));
            }
            let mut matrix = vec![vec![0.0; forms.len()]; forms.len()];
            for (i, (a, to_a)) in forms.iter().enumerate() {
                watch.check("measuring", None)?;
                for (j, (b, to_b)) in forms.iter().enumerate().take(i) {
                    let half = weighted.half_distance((&a.values, *to_a), (&b.values, *to_b));
                    let (a, b) = (*to_a == 0.0, *to_b == 0.0);
                    (matrix[i][j], matrix[j][i]) = if metric == Metric::Npec {
                        (npec(half, a, b), npec(half, b, a))
                    } else {
                        (half, half)
                    };
                }
            }
            // Scaling a form to length 1 at most doubles its relative error, and NPEC doubles it again.
            let worst = forms.iter().map(|(form, unit)| form.error * unit).fold(0.0, f64::max);
            let distances = Distances {
                model: self.clone(),
                metric,
                rewards: rewards.iter().map(|reward| reward.name.clone()).collect(),
                matrix,
                error_estimate: (worst * if metric == Metric::Npec { 4.0 } else { 2.0 }).min(1.0),
                notes: job.notes,
            };
            let (reached, wanted) = job.missed.unwrap_or_default();
            Ok(Outcome::new(distances, reached, wanted))
        })
    }
}
