//! What the model checkers' formats share: numbered states, each with numbered choices.

use bellmap::{Column, Observer, Result, Role, Table};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::delimited::number;
use crate::input::Meter;
use crate::refuse;

/// A line's number from 1, and its text. Now and then, the observer is asked whether to go on.
pub fn lines<'a>(
    text: &'a str,
    observer: &'a dyn Observer,
) -> impl Iterator<Item = Result<(u64, &'a str)>> {
    let meter = Meter::new(observer, None);
    (1..).zip(text.lines()).map(move |(number, line)| {
        if number % 65536 == 0 {
            meter.check(Some(
                (line.as_ptr().addr() - text.as_ptr().addr()) as f64 / text.len() as f64,
            ))?;
        }
        Ok((number, line.trim()))
    })
}

/// A word as a message quotes it.
pub fn quoted(word: &str) -> String {
    format!("'{}'", bellmap::Label::Text(&word.chars().take(40).collect::<String>()))
}

/// The number of a state or a choice, or a count of them.
pub fn index(word: &str, line: u64) -> Result<u32> {
    match word.parse::<u64>() {
        Ok(index) if index <= bellmap::MOST_ROWS as u64 => Ok(index as u32),
        Ok(index) => refuse!(
            "line {line}: {index} is more states, choices or transitions than the limit of {}",
            bellmap::MOST_ROWS
        ),
        Err(_) => refuse!("line {line}: {} should be a whole number", quoted(word)),
    }
}

/// A probability or a reward.
pub fn value(word: &str, line: u64) -> Result<f64> {
    match number(word).filter(|x| !x.is_nan()) {
        Some(value) => Ok(value),
        None if word.starts_with('[') => refuse!(
            "line {line}: this is an interval model, and only exact probabilities can be read"
        ),
        None => refuse!(
            "line {line}: {} is not a number; a parametric model must have its parameters set first",
            quoted(word)
        ),
    }
}

/// Refuses the kinds of model that are no MDP, and returns a note on one that is read as its MDP.
pub fn check_kind(kind: &str) -> Result<Option<String>> {
    match kind.to_lowercase().as_str() {
        "mdp" | "dtmc" => Ok(None),
        "pomdp" => Ok(Some(
            "Read the fully observed model under this POMDP, without its observations.".into(),
        )),
        "ctmc" | "ctmdp" | "ma" | "markov automaton" => {
            refuse!("this is a continuous-time model ({kind}), and only discrete time can be read")
        }
        "imdp" | "idtmc" | "ipomdp" => {
            refuse!("this is an interval model ({kind}), and only exact probabilities can be read")
        }
        _ => refuse!(
            "a model of type {} cannot be read; it must be an MDP, a DTMC or a POMDP",
            quoted(kind)
        ),
    }
}

/// The transitions of a model, as they are read.
#[derive(Default)]
pub struct Choices<'a> {
    pub state: Vec<i64>,
    pub next_state: Vec<i64>,
    probability: Vec<f64>,
    action: Option<Column>,
    table: Table,
    /// The choice of the last row, with its label.
    last: Option<((u32, u32), String)>,
    /// The choice that each name in each state was first given to.
    names: FxHashMap<(u32, &'a str), u32>,
    pub rewards: Vec<(String, Vec<f64>)>,
    pub initial: FxHashSet<i64>,
}

impl<'a> Choices<'a> {
    /// A choice with no name goes by its number, and one whose name its state has used gets both.
    pub fn add(
        &mut self,
        (state, choice): (u32, u32),
        name: Option<&'a str>,
        next_state: u32,
        probability: f64,
        line: u64,
    ) {
        if self.last.as_ref().is_none_or(|last| last.0 != (state, choice)) {
            let label = match name {
                None => choice.to_string(),
                Some(name) if name.parse() == Ok(choice) => name.into(),
                Some(name)
                    if name.parse::<u32>().is_err()
                        && *self.names.entry((state, name)).or_insert(choice) == choice =>
                {
                    name.into()
                }
                Some(name) => format!("{name} (choice {choice})"),
            };
            self.last = Some(((state, choice), label));
        }
        self.action
            .get_or_insert(Column::Integers(Vec::new()))
            .push_text(self.last.as_ref().map_or("", |last| &last.1));
        self.table.places.set(self.state.len(), line);
        self.state.push(state.into());
        self.next_state.push(next_state.into());
        self.probability.push(probability);
    }

    pub fn finish(self) -> Result<Table> {
        let mut table = self.table;
        let starting =
            FxHashSet::from_iter(self.state.iter().filter(|state| self.initial.contains(state)));
        if let Some(state) = self.initial.iter().filter(|state| !starting.contains(state)).min() {
            refuse!("the initial state {state} has no transitions; give it a loop");
        }
        let share = 1.0 / self.initial.len() as f64;
        let start = (!self.initial.is_empty()).then(|| {
            self.state
                .iter()
                .map(|state| if starting.contains(state) { share } else { 0.0 })
                .collect()
        });
        let rows = self.state.len();
        table.push("state", Column::Integers(self.state));
        table.push("action", self.action.unwrap_or(Column::Integers(Vec::new())));
        table.push("next_state", Column::Integers(self.next_state));
        table.push("probability", Column::Numbers(self.probability));
        table.push("terminal", Column::Flags(vec![false; rows]));
        table
            .columns
            .extend(start.map(|start| ("start_probability".into(), Column::Numbers(start))));
        for (name, rewards) in self.rewards {
            let heading = if name.is_empty() {
                "reward".into()
            } else if Role::of(&name) == Role::Other {
                name
            } else {
                format!("reward_{name}")
            };
            table.push(heading, Column::Numbers(rewards));
        }
        Ok(table)
    }
}
