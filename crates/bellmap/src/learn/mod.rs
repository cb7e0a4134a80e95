//! The seven learners of Section 5 of *The Value Function Polytope*, with exact updates.

mod answer;
mod cross_entropy;
mod softmax;

pub use answer::{Field, Method, Run};
use cross_entropy::Population;
use softmax::Softmax;

use crate::error::reject;
use crate::linalg::NONE;
use crate::observer::{Watch, watched};
use crate::polytope::check_size;
use crate::solve::Mdp;
use crate::{Observer, Polytope, Result, present};

const STEPS: usize = 200;

/// Where a learner starts, and how it goes.
#[derive(Clone, Copy, Debug, Default)]
pub struct LearnOptions<'a> {
    /// The starting policy. For each free state in turn, the logits of all its actions but the
    /// last, whose own is 0. The default is the uniform policy.
    pub logits: Option<&'a [f64]>,
    /// The default is 200, or until policy iteration has nothing left to change.
    pub steps: Option<usize>,
    /// For the three gradient methods. The default is 1.
    pub step_size: Option<f64>,
    /// For the cross-entropy methods.
    pub seed: u64,
}

struct Learner<'a> {
    polytope: &'a Polytope,
    softmax: Softmax<'a>,
    method: Method,
    step_size: f64,
    logits: Vec<f64>,
    /// The chance of each pair.
    chance: Vec<f64>,
    /// Those of the free states, and the end's entry.
    values: Vec<f64>,
    population: Population,
    watch: Watch<'a>,
}

/// Each state's best pair. One that `held` takes for sure stays, unless another is clearly better.
fn greedy(mdp: Mdp, action_values: &[f64], held: &[f64]) -> Vec<u32> {
    let best = |state| {
        let pairs = mdp.dynamics.pairs(state);
        let first = pairs.clone().find(|&pair| held[pair] == 1.0).or(pairs.clone().next());
        let beats = |pair: usize, best: usize| {
            action_values[pair] - action_values[best]
                > 4.0 * mdp.dynamics.rounding * action_values[best].abs()
        };
        first.map_or(NONE, |first| {
            pairs.fold(first, |best, pair| if beats(pair, best) { pair } else { best }) as u32
        })
    };
    (0..mdp.dynamics.states()).map(best).collect()
}

impl<'a> Learner<'a> {
    fn new(
        polytope: &'a Polytope,
        method: Method,
        options: &LearnOptions,
        watch: Watch<'a>,
    ) -> Result<Self> {
        let softmax = Softmax(polytope.mdp());
        let logits = options.logits.map_or_else(|| vec![0.0; softmax.parameters()], Vec::from);
        if logits.len() != softmax.parameters() {
            reject!(
                "the start has {}, and needs {}: for each state in turn, one for each action but its last",
                present::count(logits.len(), "logit"),
                softmax.parameters()
            );
        }
        if let Some(logit) = logits.iter().find(|logit| !(-1e100..=1e100).contains(*logit)) {
            reject!("a logit must be a finite number, not {logit}");
        }
        let step_size = options.step_size.unwrap_or(1.0);
        if !(step_size > 0.0 && step_size <= 1e100) {
            reject!("the step size must be a positive number, not {step_size}");
        }
        if method.samples() {
            check_size(
                "the population",
                cross_entropy::SAMPLES,
                polytope.mdp().dynamics.pair_count(),
            )?;
        }
        let (chance, values, population) =
            (softmax.chances(&logits), Vec::new(), Population::new(options.seed));
        let mut learner = Self {
            polytope,
            softmax,
            method,
            step_size,
            logits,
            chance,
            values,
            population,
            watch,
        };
        learner.evaluate()?;
        Ok(learner)
    }

    fn evaluate(&mut self) -> Result<()> {
        self.values = self.polytope.evaluate(&self.chance, self.watch)?;
        self.values.push(0.0);
        Ok(())
    }

    fn step(&mut self) -> Result<()> {
        let mdp = self.polytope.mdp();
        match self.method {
            Method::ValueIteration | Method::PolicyIteration => {
                let action_values = mdp.action_values(&self.values);
                let policy = greedy(mdp, &action_values, &self.chance);
                self.chance = mdp.dynamics.chances_of(&policy);
                if self.method == Method::PolicyIteration {
                    return self.evaluate();
                }
                let backed_up = policy
                    .iter()
                    .map(|&pair| action_values.get(pair as usize).copied().unwrap_or(0.0));
                self.values = backed_up.chain([0.0]).collect();
                return self.watch.check("learning", None);
            }
            Method::CrossEntropy | Method::NoisyCrossEntropy => {
                let is_noisy = self.method == Method::NoisyCrossEntropy;
                self.population.refit(self.polytope, &mut self.logits, is_noisy, self.watch)?;
            }
            method => {
                let ascent = self.softmax.ascent(
                    method,
                    &self.chance,
                    &self.values,
                    &self.polytope.influence(),
                    self.watch,
                )?;
                self.logits
                    .iter_mut()
                    .zip(ascent)
                    .for_each(|(logit, ascent)| *logit += self.step_size * ascent);
            }
        }
        self.chance = self.softmax.chances(&self.logits);
        self.evaluate()
    }
}

impl Polytope {
    /// The number of logits that a start has.
    pub fn logit_count(&self) -> usize {
        Softmax(self.mdp()).parameters()
    }

    /// Runs a learner on the free states. The same options give the same run.
    ///
    /// Each starts from a softmax policy's values, and aims at the mean value over all states.
    pub fn learn(
        &self,
        method: Method,
        options: &LearnOptions,
        observer: &dyn Observer,
    ) -> Result<Run> {
        let steps = options.steps.unwrap_or(STEPS);
        let pairs = self.mdp().dynamics.pair_count();
        // Each step's lists cost a few numbers' room of their own.
        check_size("the run", steps.saturating_add(1), self.model.states().len() + pairs + 8)?;
        let evaluations = if method.samples() { cross_entropy::SAMPLES } else { 1 };
        watched(evaluations * self.model.transitions(), observer, |watch| {
            let mut learner = Learner::new(self, method, options, watch)?;
            let mut run =
                Run { polytope: self.clone(), method, path: Vec::new(), chances: Vec::new() };
            loop {
                run.path.push(self.complete(&learner.values));
                run.chances.push(learner.chance.clone());
                if run.path.len() > steps
                    && (options.steps.is_some() || method != Method::PolicyIteration)
                {
                    return Ok(run);
                }
                learner.step()?;
                if (method, options.steps) == (Method::PolicyIteration, None)
                    && run.chances.contains(&learner.chance)
                {
                    return Ok(run);
                }
            }
        })
    }

    /// Where one step of a learner takes the values of each policy on a grid. `options` gives only
    /// the step size and the seed.
    ///
    /// In each free state, `side` policies run from nearly always its worst action, by the optimal
    /// values, to nearly always its best. With two actions that covers them all.
    pub fn field(
        &self,
        method: Method,
        side: usize,
        options: &LearnOptions,
        observer: &dyn Observer,
    ) -> Result<Field> {
        let mdp = self.mdp();
        let choosing: Vec<_> = (0..mdp.dynamics.states())
            .map(|state| mdp.dynamics.pairs(state))
            .filter(|own| own.len() > 1)
            .collect();
        if side == 0 || choosing.len() > 3 {
            reject!(
                "a field needs a grid of at least one policy, on at most three states; choose \
                 them with --free (in Python, free=[...])"
            );
        }
        let count = side.saturating_pow(choosing.len() as u32);
        check_size("the field", count, 2 * self.model.states().len() + 8)?;
        watched(self.model.transitions(), observer, |watch| {
            let action_values = mdp.action_values(&self.extreme(1.0, watch)?);
            let mut field = Field { from: Vec::new(), to: Vec::new() };
            for mut code in 0..count {
                let mut logits = Vec::new();
                for own in &choosing {
                    let mut ranked: Vec<usize> = own.clone().collect();
                    ranked.sort_by(|&a, &b| action_values[a].total_cmp(&action_values[b]));
                    let share = ((code % side) as f64 + 0.5) / side as f64;
                    let chance = |pair: usize| match pair {
                        _ if pair == ranked[0] => 1.0 - share,
                        _ if pair == ranked[own.len() - 1] => share,
                        _ => 0.05 / (own.len() - 2) as f64,
                    };
                    logits.extend(
                        (own.start..own.end - 1)
                            .map(|pair| (chance(pair) / chance(own.end - 1)).ln()),
                    );
                    code /= side;
                }
                let mut learner = Learner::new(
                    self,
                    method,
                    &LearnOptions { logits: Some(&logits), ..*options },
                    watch,
                )?;
                field.from.push(self.complete(&learner.values));
                learner.step()?;
                field.to.push(self.complete(&learner.values));
            }
            Ok(field)
        })
    }
}
