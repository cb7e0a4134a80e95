//! The canonical forms of EPIC and DARD, which read rewards on transitions that cannot happen.

use rustc_hash::FxHashMap;

use super::Metric;
use crate::calculus::Weighted;
use crate::error::reject;
use crate::linalg::span_of;
use crate::model::{Part, Reward};
use crate::observer::Watch;
use crate::{Model, Result};

pub struct Lookup<'a> {
    model: &'a Model,
    weighted: Weighted<'a>,
    /// The next state of each transition, even where the episode ends.
    named: Vec<u32>,
    /// The chance of each pair when its state draws from the weights' marginal on actions.
    chance: Vec<f64>,
    /// The weights' marginal on states.
    states: Vec<f64>,
}

/// A reward on each pair and each next state that has a row, whatever its probability.
struct Listed {
    offsets: Vec<u32>,
    entries: Vec<(u32, f64)>,
}

impl Listed {
    fn of(&self, pair: usize) -> &[(u32, f64)] {
        &self.entries[span_of(&self.offsets, pair)]
    }

    fn at(&self, pair: usize, next: u32) -> Option<f64> {
        let own = self.of(pair);
        own.binary_search_by_key(&next, |entry| entry.0).ok().map(|at| own[at].1)
    }
}

impl<'a> Lookup<'a> {
    pub fn new(model: &'a Model, part: &Part, weighted: Weighted<'a>) -> Self {
        let Weighted { graph, weights, .. } = weighted;
        let (dynamics, total) = (&graph.dynamics, super::total(weighted));
        let (mut states, mut actions) =
            (vec![0.0; graph.states()], vec![0.0; model.actions().len()]);
        for (state, pair) in dynamics.all_pairs() {
            let share = weights[dynamics.matrix.range(pair)].iter().sum::<f64>() / total;
            states[state] += share;
            actions[graph.action[pair] as usize] += share;
        }
        // A state draws only among the actions that it has.
        let mut chance: Vec<f64> =
            graph.action.iter().map(|&action| actions[action as usize]).collect();
        for own in (0..graph.states()).map(|state| dynamics.pairs(state)) {
            let (total, even) = (chance[own.clone()].iter().sum::<f64>(), 1.0 / own.len() as f64);
            chance[own].iter_mut().for_each(|p| *p = if total > 0.0 { *p / total } else { even });
        }
        let named = part.narrow(model.shape.next_states()).into_owned();
        Self { model, weighted, named, chance, states }
    }

    /// A transition's merged reward stands before that of a row of probability 0.
    fn list(&self, reward: &Reward, given: &[f64]) -> Listed {
        let (shape, graph) = (&self.model.shape, self.weighted.graph);
        let pairs = 0..graph.action.len();
        let on_graph = pairs
            .clone()
            .flat_map(|pair| graph.dynamics.matrix.range(pair).map(move |t| (pair, t)));
        let mut all: Vec<_> =
            on_graph.map(|(pair, t)| (pair as u32, self.named[t], given[t])).collect();
        if let Some(rows) = shape.merged_rows() {
            let on_rows = reward.on_rows(shape);
            for row in (0..rows.len())
                .filter(|&row| rows.transition(row).is_none() && on_rows[row].is_finite())
            {
                let pair = graph.pair(rows.state[row] as usize, rows.action[row] as usize);
                all.extend(pair.map(|pair| (pair as u32, rows.next_state[row], on_rows[row])));
            }
        }
        all.sort_by_key(|entry| (entry.0, entry.1));
        all.dedup_by_key(|entry| (entry.0, entry.1));
        let mut offsets = vec![0; pairs.len() + 1];
        all.iter().for_each(|entry| offsets[entry.0 as usize + 1] += 1);
        crate::linalg::accumulate(&mut offsets);
        Listed {
            offsets,
            entries: all.into_iter().map(|(_, next, reward)| (next, reward)).collect(),
        }
    }

    /// Each state's mean over its actions of a number on the pairs, and then 0 for the end.
    fn mean(&self, on_pair: impl Fn(usize, usize) -> Result<f64>) -> Result<Vec<f64>> {
        let dynamics = &self.weighted.graph.dynamics;
        let mut means = vec![0.0; dynamics.states() + 1];
        for (state, pair) in dynamics.all_pairs().filter(|&(_, pair)| self.chance[pair] > 0.0) {
            means[state] += self.chance[pair] * on_pair(state, pair)?;
        }
        Ok(means)
    }

    /// The reward before it is centred.
    pub fn canonical(
        &self,
        reward: &Reward,
        given: &[f64],
        metric: Metric,
        notes: &mut Vec<String>,
        watch: Watch,
    ) -> Result<Vec<f64>> {
        let Weighted { graph, gamma, .. } = self.weighted;
        let (listed, name) = (self.list(reward, given), &reward.name);
        let pairs = || (0..graph.action.len()).map(|pair| listed.of(pair));
        let ignores_next = pairs().all(|own| own.iter().all(|entry| entry.1 == own[0].1));
        if pairs().all(|own| own.len() == 1) && graph.states() > 1 {
            notes.push(format!(
                "With one next state for each action, '{name}' is taken not to depend on it. If it holds shaping, \
                 {} does not take that out.",
                metric.title()
            ));
        }
        let read = |state: usize, action: usize, next: u32| {
            if let Some(reward) = graph.pair(state, action).and_then(|pair| listed.at(pair, next)) {
                return Ok(reward);
            }
            let [state, next] = [state, next as usize].map(|state| self.model.states().get(state));
            reject!(
                "{} needs rewards off the graph, because '{name}' depends on the next state, and there is none for \
                 state {state}, action {}, next state {next}. Add such rows with probability 0, or use the \
                 divergence-free distance, which needs none",
                metric.title(),
                self.model.actions().get(action)
            )
        };
        let expected = graph.dynamics.expect(given).expected;
        let drawn: Vec<u32> =
            (0..graph.states() as u32).filter(|&s| self.states[s as usize] > 0.0).collect();
        let mean = self.mean(|state, pair| match metric == Metric::Epic && !ignores_next {
            false => Ok(expected[pair]),
            true => {
                let term = |&next: &u32| {
                    Ok(self.states[next as usize] * read(state, graph.action[pair] as usize, next)?)
                };
                drawn.iter().map(term).sum()
            }
        })?;
        let mut values = given.to_vec();
        self.weighted.update(&mut values, |_, r, state, next| r + gamma * mean[next] - mean[state]);
        if metric == Metric::Dard {
            let cross = match ignores_next {
                true => {
                    let ahead = graph.dynamics.matrix.times(&mean);
                    super::on_sources(graph, &self.mean(|_, pair| Ok(ahead.row(pair)))?)
                }
                false => self.cross_terms(read, watch)?,
            };
            crate::linalg::vector::update(&mut values, &cross, |value, cross| {
                value - gamma * cross
            });
        }
        Ok(values)
    }

    /// DARD's E R(S′, A, S″) on each transition, where S′ follows its state and S″ its next state.
    fn cross_terms(
        &self,
        read: impl Fn(usize, usize, u32) -> Result<f64>,
        watch: Watch,
    ) -> Result<Vec<f64>> {
        let graph = self.weighted.graph;
        let (dynamics, chain) = (&graph.dynamics, graph.dynamics.mixed(&self.chance));
        let probability = dynamics.matrix.all_values();
        let (mut terms, mut known) = (vec![0.0; graph.transitions()], FxHashMap::default());
        for (state, row) in chain.all_pairs() {
            watch.check("measuring", None)?;
            let acts = |state: usize| state < graph.states() && !dynamics.pairs(state).is_empty();
            let firsts = chain.matrix.row(row).filter(|&(first, _)| acts(first));
            known.clear();
            let mut over_firsts = |action: u32, second: u32| match known.get(&(action, second)) {
                Some(&mean) => Ok(mean),
                None => {
                    let terms = firsts
                        .clone()
                        .map(|(first, p)| Ok(p * read(first, action as usize, second)?));
                    let mean = terms.sum::<Result<f64>>()?;
                    known.insert((action, second), mean);
                    Ok::<f64, crate::Error>(mean)
                }
            };
            let mut by_next = FxHashMap::default();
            for t in dynamics.transitions(state) {
                let (next, named) = (graph.successors()[t] as usize, self.named[t]);
                if let Some(&term) = by_next.get(&(next, named)) {
                    terms[t] = term;
                    continue;
                }
                // Once the episode has ended, it stays where it did.
                for pair in dynamics.pairs(if acts(next) { next } else { state }) {
                    let (action, chance) = (graph.action[pair], self.chance[pair]);
                    for later in dynamics.matrix.range(pair).filter(|_| chance > 0.0) {
                        let second = if acts(next) { self.named[later] } else { named };
                        terms[t] += chance * probability[later] * over_firsts(action, second)?;
                    }
                }
                by_next.insert((next, named), terms[t]);
            }
        }
        Ok(terms)
    }
}
