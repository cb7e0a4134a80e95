//! From a table to a model.

use std::sync::Arc;

use super::graph::{Graph, Kind};
use super::labels::{Label, Labels};
use super::reward::Reward;
use super::roles::{Columns, Role, bare, may_be_probabilities};
use super::rows::Rows;
use super::sorted::Sorted;
use super::sums::{NORMALIZE_ADVICE, Sums};
use super::{Column, Model, Places, Shape, Table, discount};
use crate::error::reject;
use crate::observer::watched;
use crate::{Result, Silent, present};

/// How to read a table.
#[derive(Clone, Copy, Debug, Default)]
pub struct ModelOptions {
    /// Overrides what the columns suggest.
    pub kind: Option<Kind>,
    /// Rescales probabilities whatever they add up to.
    pub normalize: bool,
    /// Makes a model of a log, with the observed frequencies as probabilities.
    pub from_counts: bool,
}

impl Model {
    /// Validates a table with one row for each transition, and merges its alike rows.
    ///
    /// Every fault is an [`Error::Input`](crate::Error::Input) that names its row. A column with a
    /// gap in it is a fault only once it is used as a reward, or if it is the default one.
    pub fn from_table(table: Table, gamma: f64, options: &ModelOptions) -> Result<Self> {
        discount(Some(gamma))?;
        watched(table.rows(), &Silent, |_| Self::validate(table, gamma, options))
    }

    fn validate(table: Table, gamma: f64, options: &ModelOptions) -> Result<Self> {
        let mut columns = Columns::new(table)?;
        let (mut rows, states, actions) = Rows::take(&mut columns)?;
        if columns.rows == 0 {
            reject!("the table has no rows");
        }
        let pair_of = |rows: &Rows, row: usize| {
            let (state, action) =
                (states.get(rows.state[row] as usize), actions.get(rows.action[row] as usize));
            format!("state {state}, action {action}")
        };
        rows.probability = columns.masses(Role::Probability, |row| pair_of(&rows, row))?;
        rows.weight = columns.masses(Role::Weight, |row| pair_of(&rows, row))?;
        let start = columns.masses(Role::Start, |row| pair_of(&rows, row))?;
        let minimize = match columns.flags("model_minimize")? {
            Some(flags) if flags.contains(&!flags[0]) => {
                reject!("model_minimize must be the same on every row")
            }
            flags => flags.is_some_and(|flags| flags[0]),
        };
        let mut notes = Vec::from_iter(
            minimize.then(|| "Its rewards are costs, so they are minimised.".to_string()),
        );
        notes.extend(columns.take(Role::Outcome).map(|outcome| rows.average_outcomes(outcome)));
        columns.take(Role::Discount);
        let Columns { rest, places, .. } = columns;

        let sorted = Sorted::new(&rows, states.len());
        let stated = rows.probability.is_some();
        let single = !stated && sorted.are_single();
        let kind = match options.kind {
            Some(Kind::Log) if options.from_counts => {
                reject!("--from-counts makes a model, so it cannot go with --as log")
            }
            Some(kind) => kind,
            None if stated || options.from_counts => Kind::Model,
            None if single && !rows.have_dead_end(states.len()) => {
                notes.push(
                    "With one row for each state and action, and no dead end, this is a \
                     deterministic model."
                        .into(),
                );
                Kind::Model
            }
            None => Kind::Log,
        };
        if !stated && options.kind.is_none() && (kind == Kind::Log || !single) {
            let is_suspect = |(heading, column): &&(String, Column)| {
                Role::of(heading) == Role::Other
                    && bare(heading) != "reward"
                    && sorted.add_up_to_one(column)
            };
            rest.iter()
                .find(is_suspect)
                .map_or(Ok(()), |(heading, _)| Err(may_be_probabilities(heading)))?;
        }
        if single && kind == Kind::Model {
            rows.probability = Some(vec![1.0; rows.len()]);
        }
        let mut sums = Sums::new(options.normalize);
        let about = |rows: &Rows, row| format!("{} ({})", places.of(row), pair_of(rows, row));
        let graph = sorted.assemble(&mut rows, kind, &mut sums, about);
        notes.extend(sums.finish(NORMALIZE_ADVICE)?);
        if graph.transitions() == 0 {
            reject!("every row has weight 0");
        }
        check_spelling(&graph, &states)?;
        check_comments(&rows, &states, &places)?;
        notes.extend(describe_merging(&rows, &graph, &states));

        let start = start.map(|start| start_of(&rows, &start, &states, &places)).transpose()?;
        let observed = !stated && options.kind != Some(Kind::Model);
        let rows = (!rows.follow_from(&graph)).then_some(rows);
        let mut shape =
            Shape { states, actions, graph, rows, places, observed, others: Vec::new() };
        let (mut rewards, mut faults) = (Vec::new(), Vec::new());
        for (heading, column) in rest {
            if Role::of(&heading) == Role::Time {
                shape.others.push((heading, column));
                continue;
            }
            match Reward::from_column(&shape, &heading, column) {
                Ok(reward) => rewards.push(Arc::new(reward)),
                Err((_, fault)) if bare(&heading) == "reward" => reject!("{fault}"),
                Err((column, fault)) => {
                    faults.push((heading.clone(), fault));
                    shape.others.push((heading, column));
                }
            }
        }
        if let (None, Some((_, fault))) = (rewards.first(), faults.first()) {
            reject!("no column holds a reward: {fault}");
        }
        if !faults.is_empty() {
            let names = present::some_of(faults.iter().map(|(heading, _)| heading), 8);
            notes.push(format!("Not rewards, because some cells are not numbers: {names}."));
        }
        Ok(Self {
            shape: Arc::new(shape),
            rewards,
            faults: faults.into(),
            gamma,
            minimize,
            start,
            state_weights: None,
            notes: notes.into(),
        })
    }
}

/// Catches `3` and `3.0` in two columns, which would quietly make every next state a dead end.
fn check_spelling(graph: &Graph, states: &Labels) -> Result<()> {
    for state in (0..states.len()).filter(|&state| graph.dynamics.pairs(state).is_empty()) {
        let Label::Text(text) = states.get(state) else { break };
        let twin = text.strip_suffix(".0").map_or_else(|| format!("{text}.0"), String::from);
        if text.parse::<f64>().is_ok() && states.find(&twin).is_some() {
            reject!(
                "the labels '{twin}' and '{text}' both occur; write state and next_state in the same way"
            );
        }
    }
    Ok(())
}

/// Catches a row that was commented out, which would quietly be a state of its own.
fn check_comments(rows: &Rows, states: &Labels, places: &Places) -> Result<()> {
    let texts = states.iter().map_while(|label| match label {
        Label::Text(text) => Some(text),
        Label::Integer(_) => None,
    });
    let marks_another = |text: &str| {
        text.strip_prefix('#').is_some_and(|rest| states.find(rest.trim_start()).is_some())
    };
    let mut is_suspect = Vec::from_iter(texts.map(marks_another));
    if is_suspect.contains(&true) {
        rows.next_state.iter().for_each(|&next| is_suspect[next as usize] = false);
        if let Some(row) = rows.state.iter().position(|&state| is_suspect[state as usize]) {
            reject!(
                "{}: nothing leads to the state '{}', so the row may be commented out; delete it, \
                 or give the state another label",
                places.of(row),
                states.get(rows.state[row] as usize)
            );
        }
    }
    Ok(())
}

fn describe_merging(rows: &Rows, graph: &Graph, states: &Labels) -> Vec<String> {
    let impossible = (0..rows.len()).filter(|&row| rows.transition(row).is_none()).count();
    let repeats = rows.len() - impossible - graph.transitions();
    let mut is_dead_end = vec![false; graph.states() + 1];
    graph.successors().iter().for_each(|&next| is_dead_end[next as usize] = true);
    let dead_ends =
        (0..graph.states()).filter(|&s| is_dead_end[s] && graph.dynamics.pairs(s).is_empty());
    let mut notes = Vec::new();
    if graph.kind == Kind::Model && rows.probability.is_none() {
        notes.push(format!(
            "Estimated the probabilities from {}.",
            present::count(
                rows.len(),
                if rows.weight.is_some() { "weighted row" } else { "visit" }
            )
        ));
    } else if repeats > 0 {
        notes.push(format!("Merged {} into alike ones.", present::count(repeats, "repeated row")));
    }
    if impossible > 0 {
        let measure = if rows.probability.is_some() { "probability" } else { "weight" };
        notes.push(format!("Left out {} of {measure} 0.", present::count(impossible, "row")));
    }
    if graph.kind == Kind::Model && dead_ends.clone().next().is_some() {
        let names = present::some_of(dead_ends.map(|state| states.get(state)), 8);
        notes.push(format!("States with no rows are absorbing, with reward 0: {names}."));
    }
    notes
}

/// The start distribution from a column that repeats a state's chance on its rows, or gives it once.
fn start_of(rows: &Rows, column: &[f64], states: &Labels, places: &Places) -> Result<Arc<[f64]>> {
    let mut start = vec![0.0; states.len()];
    for (row, &chance) in column.iter().enumerate().filter(|(_, chance)| **chance > 0.0) {
        let state = rows.state[row] as usize;
        if start[state] != 0.0 && start[state] != chance {
            let (place, label) = (places.of(row), states.get(state));
            reject!(
                "{place}: state {label} has start_probability {chance}, but {} on an earlier row",
                start[state]
            );
        }
        start[state] = chance;
    }
    super::start_distribution(start)
}
