//! Transitions and paths in the user's labels, their line integrals, and compatibility.

use std::fmt;

use rustc_hash::FxHashSet;
use serde::{Serialize, Serializer};

use crate::error::reject;
use crate::model::Graph;
use crate::present::{self, Number};
use crate::{Label, Labels, Model, Result};

/// Steps of a path that its text shows.
const SHOWN_STEPS: usize = 12;

/// One transition. States and actions are indices into the model's.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Transition {
    /// Where it starts.
    pub state: usize,
    /// What is done there.
    pub action: usize,
    /// Where it leads, as its rows name it.
    pub next_state: usize,
    /// Whether the episode ends with it.
    pub terminal: bool,
    /// Its reward.
    pub reward: f64,
}

impl Model {
    /// Every transition that can happen, in order of state and action, with its probability. In a
    /// log that is its share of its pair's visits.
    pub fn list_transitions(
        &self,
        reward: Option<&str>,
    ) -> Result<impl Iterator<Item = (Transition, f64)>> {
        let (graph, named) = (&self.shape.graph, self.shape.next_states());
        let (reward, matrix) =
            (self.reward(reward)?.on_transitions(&self.shape), &graph.dynamics.matrix);
        let places = graph
            .dynamics
            .all_pairs()
            .flat_map(|(state, pair)| matrix.range(pair).map(move |t| (state, pair, t)));
        Ok(places.map(move |(state, pair, t)| {
            (Transition::of(graph, (state, pair, t), named[t], reward[t]), matrix.all_values()[t])
        }))
    }
}

impl Transition {
    /// Transition `t` of a state's pair. `named` is its next state, even where the episode ends.
    pub(crate) fn of(
        graph: &Graph,
        (state, pair, t): (usize, usize, usize),
        named: u32,
        reward: f64,
    ) -> Self {
        let (action, terminal) =
            (graph.action[pair] as usize, graph.successors()[t] as usize == graph.states());
        Self { state, action, next_state: named as usize, terminal, reward }
    }

    /// Its state, action, next state, and reward to some digits, as a row of a table.
    pub fn cells(&self, model: &Model, digits: usize) -> Vec<String> {
        let labels = [
            model.states().get(self.state),
            model.actions().get(self.action),
            model.states().get(self.next_state),
        ];
        labels.iter().map(Label::to_string).chain([present::digits(self.reward, digits)]).collect()
    }
}

/// Some transitions in a row, and then perhaps a loop that is gone round for ever.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Path {
    /// What comes before the loop.
    pub steps: Vec<Transition>,
    /// The loop. It is empty if the path is finite, or if its episode ends.
    pub cycle: Vec<Transition>,
    /// The line integral, which is the discounted return (Definition 3).
    pub integral: f64,
}

/// The discounted sum of some rewards, and then of others repeated for ever.
pub(super) fn integral(
    steps: impl DoubleEndedIterator<Item = f64>,
    cycle: impl DoubleEndedIterator<Item = f64>,
    gamma: f64,
) -> f64 {
    let (lap, time) =
        cycle.rfold((0.0, 0.0), |(lap, time), r| (r + gamma * lap, 1.0 + gamma * time));
    // (1 − γ) times the discounted length is 1 − γ^length, with no cancellation.
    let endless = if time > 0.0 { lap / ((1.0 - gamma) * time) } else { 0.0 };
    steps.rfold(endless, |later, r| r + gamma * later)
}

impl Path {
    pub(super) fn new(steps: Vec<Transition>, cycle: Vec<Transition>, gamma: f64) -> Self {
        let reward = |step: &Transition| step.reward;
        let integral = integral(steps.iter().map(reward), cycle.iter().map(reward), gamma);
        Self { steps, cycle, integral }
    }
}

impl Model {
    /// The discounted return of a reward along a path, and then round `cycle` for ever.
    ///
    /// Each lists labels: state, action, state, and so on. `cycle` is empty for a finite path; else
    /// it starts and ends where `path` ends, and the discount must be below 1. Every step must be a
    /// transition, and none may follow the end of the episode.
    pub fn line_integral(
        &self,
        reward: Option<&str>,
        path: &[&str],
        cycle: &[&str],
    ) -> Result<Path> {
        let reward = self.reward(reward)?.on_transitions(&self.shape);
        if cycle.is_empty() {
            return Ok(Path::new(self.follow(&reward, path, true)?, Vec::new(), self.gamma()));
        }
        self.check_is_discounted("an infinite path")?;
        if cycle.len() == 1
            || cycle.first() != cycle.last()
            || cycle.first() != path.last().or(cycle.first())
        {
            reject!(
                "the loop must take a step, and start and end in the state where the path ends"
            );
        }
        let steps = if path.is_empty() { Vec::new() } else { self.follow(&reward, path, false)? };
        Ok(Path::new(steps, self.follow(&reward, cycle, false)?, self.gamma()))
    }

    /// The transitions that some labels name. Only the last may be terminal, and only if `may_end`.
    fn follow(&self, reward: &[f64], labels: &[&str], may_end: bool) -> Result<Vec<Transition>> {
        if labels.len().is_multiple_of(2) {
            reject!(
                "a path is state, action, state and so on, ending in a state; this has {}",
                present::count(labels.len(), "label")
            );
        }
        let (graph, mut steps) = (&self.shape.graph, Vec::new());
        let mut state = self.states().index("state", labels[0])?;
        for (step, two) in labels[1..].chunks(2).enumerate() {
            let action = self.actions().index("action", two[0])?;
            let next_state = self.states().index("state", two[1])?;
            let own =
                graph.pair(state, action).map_or(0..0, |pair| graph.dynamics.matrix.range(pair));
            let goes_on = own.clone().find(|&t| graph.successors()[t] as usize == next_state);
            let ends = || {
                let named = self.shape.next_states();
                own.clone().find(|&t| named[t] as usize == next_state)
            };
            let about = || {
                let [state, next] = [state, next_state].map(|state| self.states().get(state));
                let action = self.actions().get(action);
                format!("step {step} (state {state}, action {action}, next state {next})")
            };
            let Some(t) = goes_on.or_else(ends).filter(|&t| reward[t].is_finite()) else {
                reject!("{} is not a transition that the model allows", about())
            };
            let terminal = goes_on.is_none();
            if terminal && !(may_end && 2 * step + 3 == labels.len()) {
                reject!("{} ends the episode, so nothing can follow it", about());
            }
            steps.push(Transition { state, action, next_state, terminal, reward: reward[t] });
            state = next_state;
        }
        Ok(steps)
    }

    /// The state, action and next state of each transition that can happen here but is not among
    /// those of `graph`, as indices into this model's labels.
    ///
    /// This model is *compatible* with the graph (Definition 1) exactly when there are none. Labels
    /// match by their text. Probabilities, rewards and `terminal` play no part.
    pub fn transitions_outside(&self, graph: &Self) -> Vec<[usize; 3]> {
        let translate = |own: &Labels, other: &Labels| -> Vec<Option<usize>> {
            let find = |label: Label| match label {
                Label::Text(text) => other.find(text),
                Label::Integer(number) => other.find(&number.to_string()),
            };
            own.iter().map(find).collect()
        };
        let states = translate(self.states(), graph.states());
        let actions = translate(self.actions(), graph.actions());
        let (named, allowed) = (self.shape.next_states(), graph.shape.next_states());
        let (own, other) = (&self.shape.graph, &graph.shape.graph);
        let mut outside = Vec::new();
        for (state, pair) in own.dynamics.all_pairs() {
            let action = own.action[pair] as usize;
            let twin = states[state].zip(actions[action]).and_then(|(s, a)| other.pair(s, a));
            let known = &allowed[twin.map_or(0..0, |twin| other.dynamics.matrix.range(twin))];
            let mut known: FxHashSet<_> = known.iter().map(|&next| Ok(next as usize)).collect();
            for next in named[own.dynamics.matrix.range(pair)].iter().map(|&next| next as usize) {
                if known.insert(states[next].ok_or(next)) {
                    outside.push([state, action, next]);
                }
            }
        }
        outside
    }
}

/// A transition or a path, with the model whose labels it is shown in.
pub(super) struct Labelled<'a, T>(pub &'a Model, pub &'a T);

impl Labelled<'_, Transition> {
    /// The arrow and where it leads.
    fn onward(&self) -> String {
        let Self(model, step) = self;
        let (action, next) =
            (model.actions().get(step.action), model.states().get(step.next_state));
        let end = if step.terminal { " (end)" } else { "" };
        format!(" -[{action}: {}]-> {next}{end}", present::digits(step.reward, 12))
    }
}

impl fmt::Display for Labelled<'_, Transition> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}{}", self.0.states().get(self.1.state), self.onward())
    }
}

impl fmt::Display for Labelled<'_, Path> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let Self(model, path) = self;
        let row = |steps: &[Transition]| {
            let mut text = model.states().get(steps.first()?.state).to_string();
            text.extend(steps.iter().take(SHOWN_STEPS).map(|step| Labelled(model, step).onward()));
            if steps.len() > SHOWN_STEPS {
                let more = present::count(steps.len() - SHOWN_STEPS, "more step");
                let last = model.states().get(steps.last()?.next_state);
                text += &format!(" ... {more} to {last}");
            }
            Some(text)
        };
        let cycle = row(&path.cycle).map(|cycle| format!("for ever {cycle}"));
        let parts: Vec<String> = row(&path.steps).into_iter().chain(cycle).collect();
        write!(out, "{}", parts.join(", then "))
    }
}

impl Serialize for Labelled<'_, Transition> {
    fn serialize<S: Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
        let Self(model, step) = self;
        present::object!(serializer, {
            "state": model.states().get(step.state),
            "action": model.actions().get(step.action),
            "next_state": model.states().get(step.next_state),
            "terminal": step.terminal,
            "reward": Number(step.reward),
        })
    }
}

impl Serialize for Labelled<'_, Path> {
    fn serialize<S: Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
        let Self(model, path) = self;
        let [steps, cycle] = [&path.steps, &path.cycle]
            .map(|steps| steps.iter().map(|step| Labelled(model, step)).collect::<Vec<_>>());
        present::object!(serializer, {
            "steps": steps,
            "loop": cycle,
            "integral": Number(path.integral),
        })
    }
}
