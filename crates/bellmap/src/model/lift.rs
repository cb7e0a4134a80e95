//! Graphs whose states say more than the state, so that their potentials can too (Appendix B of
//! *Calculus on MDPs*).

use std::str::FromStr;

use super::{Column, Kind, Label, Model, ModelOptions, Table, Text};
use crate::error::reject;
use crate::linalg::NONE;
use crate::{Error, Result, present};

/// A lifted model is made whole, and this keeps it to a few gigabytes.
const MOST_ROWS: usize = 50_000_000;

/// What a potential may depend on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lift {
    /// The state and the step: γΦ(s′, t + 1) − Φ(s, t).
    Time,
    /// The state and the action taken there: γΦ(s′, a′) − Φ(s, a).
    Action,
    /// The transition just made: γΦ(s, a, s′) − Φ(the one before).
    Transition,
}

impl Lift {
    /// Its name on the command line and in Python.
    pub fn name(self) -> &'static str {
        match self {
            Self::Time => "time",
            Self::Action => "action",
            Self::Transition => "transition",
        }
    }
}

impl FromStr for Lift {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        present::choose(&[Self::Time, Self::Action, Self::Transition], Self::name, text)
    }
}

/// A state of a lifted model, in indices into the states and actions of the original.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum LiftedState {
    /// A state and a step.
    Time(usize, i64),
    /// A state and its action, unless the episode or the recording has ended.
    Action(usize, Option<usize>),
    /// The state and action before, unless the episode or the recording starts here, and the state.
    Transition(Option<(usize, usize)>, usize),
}

/// A lifted model, and what each of its states stands for.
#[derive(Clone, Debug)]
pub struct Lifted {
    /// It has the original's rewards, and labels such as `(3, left)`.
    pub model: Model,
    /// In the order of the model's.
    pub states: Vec<LiftedState>,
}

/// A lifted state and, where a log does not say what it is, the row that it belongs to alone.
type Key = (LiftedState, Option<usize>);

#[derive(Default)]
struct Builder {
    keys: indexmap::IndexSet<Key, rustc_hash::FxBuildHasher>,
    ends: [Vec<u32>; 2],
    terminal: Vec<bool>,
}

impl Builder {
    fn push(&mut self, from: Key, to: Key, terminal: bool) {
        for (end, key) in self.ends.iter_mut().zip([from, to]) {
            end.push(self.keys.insert_full(key).0 as u32);
        }
        self.terminal.push(terminal);
    }

    /// Completes a table that has every other column.
    fn finish(self, model: &Model, mut table: Table, kind: Kind) -> Result<Lifted> {
        let Text { words, .. } = self.keys.iter().map(|&key| model.lifted_label(key)).collect();
        for (heading, codes) in ["state", "next_state"].into_iter().zip(self.ends) {
            table.push(heading, Column::Text(Text { codes, words: words.clone() }));
        }
        table.push("terminal", Column::Flags(self.terminal));
        let options = ModelOptions { kind: Some(kind), ..Default::default() };
        let lifted =
            Model { minimize: model.minimize, ..Model::from_table(table, model.gamma, &options)? };
        Ok(Lifted {
            model: lifted,
            states: self.keys.into_iter().map(|(state, _)| state).collect(),
        })
    }
}

impl Model {
    /// The same rewards on a graph whose states also hold a step, an action or a transition.
    ///
    /// Its gradients are the shapings by such a potential, so the whole calculus applies. The
    /// potential is 0 once an episode ends.
    ///
    /// A log keeps its rows, in their order. What it did not record, such as the action after a
    /// time limit, has a potential of its own. A model is unrolled from its start. For
    /// [`Lift::Time`] that takes a `horizon`, at which episodes end; for [`Lift::Action`] the
    /// result is a log, because the next action is not the dynamics' to choose.
    pub fn lift(&self, lift: Lift, horizon: Option<usize>) -> Result<Lifted> {
        let shape = &self.shape;
        let is_timed = ["episode", "step"].iter().any(|name| shape.time_column(name).is_some());
        let is_recorded = self.kind() == Kind::Log || (shape.observed && is_timed);
        match (lift == Lift::Time && !is_recorded, horizon) {
            (true, None | Some(0)) => reject!(
                "a model has no clock; give the number of steps in an episode with --horizon \
                 (in Python, horizon=...)"
            ),
            (false, Some(_)) => reject!("a horizon goes only with a potential of time, on a model"),
            _ if is_recorded => self.lift_log(lift),
            _ => self.unroll(lift, horizon.unwrap_or(0) as i64),
        }
    }

    fn lifted_label(&self, (state, unknown): Key) -> String {
        // Quoting keeps two tuples from reading alike.
        let show = |label: Label| match label {
            Label::Text(text) if text == "-" || text.contains([',', '"', '?']) => {
                format!("{text:?}")
            }
            Label::Text(text) => text.into(),
            Label::Integer(number) => number.to_string(),
        };
        let (name, action) = (|s| show(self.states().get(s)), |a| show(self.actions().get(a)));
        let missing =
            || unknown.map_or("-".into(), |row| format!("? at {}", self.shape.places.of(row)));
        match state {
            LiftedState::Time(s, step) => format!("({}, {step})", name(s)),
            LiftedState::Action(s, a) => {
                format!("({}, {})", name(s), a.map_or_else(missing, action))
            }
            LiftedState::Transition(Some((s, a)), next) => {
                format!("({}, {}, {})", name(s), action(a), name(next))
            }
            LiftedState::Transition(None, s) => format!("({}, -, {})", missing(), name(s)),
        }
    }

    fn lift_log(&self, lift: Lift) -> Result<Lifted> {
        let rows = self.shape.rows();
        let (timeline, mut builder) = (self.shape.timeline(&rows)?, Builder::default());
        let first_step = timeline.step.iter().min();
        let at = |row: u32| {
            (row != NONE)
                .then(|| (rows.state[row as usize] as usize, rows.action[row as usize] as usize))
        };
        for row in 0..rows.len() {
            let [state, action, next] =
                [&rows.state, &rows.action, &rows.next_state].map(|column| column[row] as usize);
            let (from, to) = match lift {
                Lift::Time => {
                    let step = timeline.step[row];
                    (
                        (LiftedState::Time(state, step), None),
                        (LiftedState::Time(next, step + 1), None),
                    )
                }
                Lift::Action => {
                    let then = at(timeline.next[row]).map(|(_, action)| action);
                    let unknown = (then.is_none() && !rows.terminal[row]).then_some(row);
                    (
                        (LiftedState::Action(state, Some(action)), None),
                        (LiftedState::Action(next, then), unknown),
                    )
                }
                Lift::Transition => {
                    let unknown = (timeline.previous[row] == NONE
                        && Some(&timeline.step[row]) > first_step)
                        .then_some(row);
                    (
                        (LiftedState::Transition(at(timeline.previous[row]), state), unknown),
                        (LiftedState::Transition(Some((state, action)), next), None),
                    )
                }
            };
            builder.push(from, to, rows.terminal[row]);
        }
        let mut table = self.to_table();
        let replaced = ["state", "next_state", "terminal", "probability", "start_probability"];
        table.columns.retain(|(heading, _)| !replaced.contains(&heading.as_str()));
        table.places = self.shape.places.clone();
        builder.finish(self, table, Kind::Log)
    }

    fn unroll(&self, lift: Lift, horizon: i64) -> Result<Lifted> {
        let (graph, named, start) = (&self.shape.graph, self.shape.next_states(), self.start());
        let dynamics = &graph.dynamics;
        let rewards: Vec<_> =
            self.rewards.iter().map(|reward| reward.on_transitions(&self.shape)).collect();
        // A forbidden action would be a state with nothing to do.
        let choices = |state: usize| {
            let allowed = |&pair: &usize| {
                rewards
                    .iter()
                    .all(|reward| reward[dynamics.matrix.range(pair)].iter().all(|r| r.is_finite()))
            };
            dynamics
                .pairs(state)
                .filter(allowed)
                .map(|pair| Some(graph.action[pair] as usize))
                .collect::<Vec<_>>()
        };
        let choices: Vec<_> =
            (0..graph.states()).filter(|_| lift == Lift::Action).map(choices).collect();
        let size = match lift {
            Lift::Time => graph.transitions().saturating_mul(horizon as usize),
            Lift::Action => named.iter().map(|&next| choices[next as usize].len().max(1)).sum(),
            Lift::Transition => {
                graph.transitions()
                    + named
                        .iter()
                        .map(|&next| dynamics.transitions(next as usize).len())
                        .sum::<usize>()
            }
        };
        if size > MOST_ROWS {
            reject!(
                "the lifted model could have {}, and the limit is {}",
                present::count(size, "row"),
                present::count(MOST_ROWS, "row")
            );
        }

        let (mut builder, mut chances) = (Builder::default(), Vec::new());
        for state in
            (0..graph.states()).filter(|&s| start[s] > 0.0 && !dynamics.pairs(s).is_empty())
        {
            let firsts = match lift {
                Lift::Time => vec![LiftedState::Time(state, 0)],
                Lift::Action => {
                    choices[state].iter().map(|&a| LiftedState::Action(state, a)).collect()
                }
                Lift::Transition => vec![LiftedState::Transition(None, state)],
            };
            chances.extend(firsts.iter().map(|_| start[state] / firsts.len() as f64));
            builder.keys.extend(firsts.into_iter().map(|first| (first, None)));
        }
        // Each row's transition, action, and share of that transition.
        let (mut sources, mut goes_on) = (Vec::new(), vec![true; builder.keys.len()]);
        let mut queue: std::collections::VecDeque<usize> = (0..builder.keys.len()).collect();
        while let Some(here) = queue.pop_front().map(|at| builder.keys[at].0) {
            let (LiftedState::Time(state, _)
            | LiftedState::Action(state, _)
            | LiftedState::Transition(_, state)) = here;
            for pair in dynamics.pairs(state) {
                let action = graph.action[pair] as usize;
                if matches!(here, LiftedState::Action(_, taken) if taken != Some(action)) {
                    continue;
                }
                for t in dynamics.matrix.range(pair) {
                    let next = named[t] as usize;
                    let mut ends =
                        graph.successors()[t] != named[t] || dynamics.pairs(next).is_empty();
                    let onward = match here {
                        LiftedState::Time(_, step) => {
                            ends |= step + 1 == horizon;
                            vec![LiftedState::Time(next, step + 1)]
                        }
                        LiftedState::Action(..) => {
                            ends |= choices[next].is_empty();
                            let then = if ends { &[None] } else { &choices[next][..] };
                            then.iter().map(|&a| LiftedState::Action(next, a)).collect()
                        }
                        LiftedState::Transition(..) => {
                            vec![LiftedState::Transition(Some((state, action)), next)]
                        }
                    };
                    for &there in &onward {
                        builder.push((here, None), (there, None), ends);
                        sources.push((t, action, 1.0 / onward.len() as f64));
                        goes_on.resize(builder.keys.len(), false);
                        let at = builder.ends[1][sources.len() - 1] as usize;
                        if !ends && !std::mem::replace(&mut goes_on[at], true) {
                            queue.push_back(at);
                        }
                    }
                }
            }
        }
        if sources.is_empty() {
            reject!("nothing can happen {}; choose another start", self.describe_start());
        }

        let mut table = Table::default();
        let shared = |whole: &[f64]| {
            Column::Numbers(sources.iter().map(|&(t, _, share)| whole[t] * share).collect())
        };
        table.push("action", self.actions().column(sources.iter().map(|source| Some(source.1))));
        table.push("probability", shared(dynamics.matrix.all_values()));
        table
            .columns
            .extend(graph.weight.as_deref().map(|weight| ("weight".into(), shared(weight))));
        for (reward, values) in self.rewards.iter().zip(&rewards) {
            table.push(
                &reward.name,
                Column::Numbers(sources.iter().map(|source| values[source.0]).collect()),
            );
        }
        let total: f64 = chances.iter().sum();
        chances.resize(builder.keys.len(), 0.0);
        let kind = if lift == Lift::Action { Kind::Log } else { Kind::Model };
        let Lifted { model, states } = builder.finish(self, table, kind)?;
        let start = chances.iter().map(|chance| chance / total).collect();
        Ok(Lifted { model: model.with_start_distribution(start)?, states })
    }
}
