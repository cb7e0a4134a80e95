//! A log as summed rows, in memory that grows with its transitions and not with its length.

use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;

use super::precision::Precision;
use super::roles::{Columns, Role, bare};
use super::{Column, Kind, Model, ModelOptions, Rows, Table};
use crate::{Result, present};

/// A transition keeps this many visits with different rewards apart. One more row averages the rest.
const KEPT_APART: usize = 7;
/// Rows that may wait to be summed.
const WAITING: usize = 1 << 20;

/// Sums a log that comes in parts. Its model gives the verdict that the whole log would.
///
/// Alike visits become one row with a weight, and `episode` and `step` are dropped. A table with
/// probabilities is only gathered.
#[derive(Clone, Debug, Default)]
pub struct Tally {
    table: Table,
    /// The rows that have been added.
    visits: u64,
    /// Whether the rows have been summed.
    is_summed: bool,
    /// The number of rows at which they are next looked at, if they ever are.
    limit: Option<usize>,
}

/// Each row's transition, numbered in order of appearance. A time limit sets a visit apart.
fn transitions(table: &Table) -> Result<Vec<u32>> {
    let (Rows { state, action, next_state: next, terminal, .. }, ..) =
        Rows::take(&mut Columns::new(table.clone())?)?;
    let truncated = table.truncated();
    let mut numbers = FxHashMap::default();
    let number = |row: usize| {
        let (key, fresh) = (
            (
                state[row],
                action[row],
                next[row],
                terminal[row],
                truncated.as_ref().is_some_and(|all| all[row]),
            ),
            numbers.len() as u32,
        );
        *numbers.entry(key).or_insert(fresh)
    };
    Ok((0..table.rows()).map(number).collect())
}

/// A column's numbers, with NaN for a cell that holds none.
fn numbers(column: &Column) -> Vec<f64> {
    match column {
        Column::Numbers(cells) => cells.clone(),
        other => (0..other.len()).map(|row| other.cell(row).parse().unwrap_or(f64::NAN)).collect(),
    }
}

impl Table {
    /// Which rows a time limit cut off, if the table says.
    pub(crate) fn truncated(&self) -> Option<Vec<bool>> {
        self.columns.iter().find(|(heading, _)| bare(heading) == "truncated")?.1.to_flags().ok()
    }

    fn has(&self, role: Role) -> bool {
        self.columns.iter().any(|(heading, _)| Role::of(heading) == role)
    }

    /// The rows of a log, summed. Summing such tables again, one after another, sums their logs.
    pub fn summed(mut self) -> Result<Self> {
        if self.has(Role::Probability) {
            return Ok(self);
        }
        let transition = transitions(&self)?;
        let mut columns = Columns::new(Self {
            columns: self
                .columns
                .iter()
                .filter(|own| matches!(Role::of(&own.0), Role::State | Role::Weight))
                .cloned()
                .collect(),
            places: self.places.clone(),
        })?;
        let mut weight = columns
            .masses(Role::Weight, |_| "a visit".into())?
            .unwrap_or_else(|| vec![1.0; transition.len()]);
        self.columns.retain(|(heading, _)| {
            !matches!(Role::of(heading), Role::Time | Role::Index | Role::Weight)
                || bare(heading) == "truncated"
        });
        let is_reward = |(heading, column): &(String, Column)| {
            Role::of(heading) == Role::Other && !matches!(column, Column::Flags(_))
        };
        let mut rewards = Vec::from_iter(
            self.columns.iter().filter(|own| is_reward(own)).map(|own| numbers(&own.1)),
        );
        let (mut variants, mut kept) = (FxHashMap::<u32, Vec<usize>>::default(), Vec::new());
        for row in 0..transition.len() {
            let own = match variants.entry(transition[row]) {
                Entry::Occupied(_) if weight[row] == 0.0 => continue,
                entry => entry.or_default(),
            };
            let is_alike = |other: &usize| {
                rewards.iter().all(|reward| reward[*other].to_bits() == reward[row].to_bits())
            };
            let Some(into) = own
                .iter()
                .copied()
                .take(KEPT_APART)
                .find(is_alike)
                .or(own.get(KEPT_APART).copied())
            else {
                own.push(row);
                kept.push(row);
                continue;
            };
            weight[into] += weight[row];
            let share = weight[row] / weight[into];
            if rewards.iter().any(|reward| reward[row].is_nan() && !reward[into].is_nan()) {
                // It keeps its own line for the message, and still counts through its twin.
                kept.push(row);
                weight[row] = 0.0;
            }
            for reward in rewards.iter_mut().filter(|reward| reward[into].is_finite()) {
                reward[into] = if reward[row].is_finite() {
                    reward[into] + share * (reward[row] - reward[into])
                } else if reward[row].is_nan() {
                    reward[into]
                } else {
                    reward[row]
                };
            }
        }
        self.columns
            .iter_mut()
            .filter(|own| is_reward(own))
            .zip(rewards)
            .for_each(|(own, reward)| own.1 = Column::Numbers(reward));
        self.push("weight", Column::Numbers(weight));
        Ok(self.take(&kept))
    }
}

impl Tally {
    /// Without `sums`, rows are only gathered.
    pub fn new(sums: bool) -> Self {
        Self { limit: sums.then_some(WAITING), ..Self::default() }
    }

    /// Adds the next rows, which may already be [summed](Table::summed).
    pub fn add(&mut self, part: Table) -> Result<()> {
        self.visits += part.rows() as u64;
        self.table.append(if self.is_summed { part.summed()? } else { part })?;
        if self.limit.is_some_and(|limit| self.table.rows() >= limit)
            && !self.table.has(Role::Probability)
        {
            let distinct = transitions(&self.table)?.into_iter().max().unwrap_or(0) as usize;
            if self.is_summed || 2 * distinct < self.table.rows() {
                (self.table, self.is_summed) = (std::mem::take(&mut self.table).summed()?, true);
            }
            self.limit = Some(WAITING.max(4 * self.table.rows()));
        }
        Ok(())
    }

    /// The model of all the rows. `is_summed` says that the parts came summed.
    pub fn into_model(self, gamma: f64, options: &ModelOptions, is_summed: bool) -> Result<Model> {
        if !(self.is_summed || is_summed) || self.table.has(Role::Probability) {
            return Model::from_table(self.table, gamma, options);
        }
        let mut table = self.table.summed()?;
        let (mut seen, mut is_mean) = (FxHashMap::<u32, usize>::default(), Vec::new());
        for transition in transitions(&table)? {
            is_mean.push(
                *seen.entry(transition).and_modify(|count| *count += 1).or_default() == KEPT_APART,
            );
        }
        let mut repeats = false;
        for (heading, column) in &mut table.columns {
            let Column::Numbers(cells) = column else { continue };
            if Role::of(heading) == Role::Weight {
                repeats = cells.iter().any(|&weight| weight != 1.0);
            } else {
                // A mean's many digits would hide how precise its column is.
                let precision = Precision::of(&Vec::from_iter(
                    cells.iter().zip(&is_mean).filter(|own| !own.1).map(|own| *own.0),
                ));
                cells
                    .iter_mut()
                    .zip(&is_mean)
                    .filter(|own| *own.1)
                    .for_each(|(cell, _)| *cell = precision.round(*cell));
            }
        }
        let kind = options.kind.or((repeats && !options.from_counts).then_some(Kind::Log));
        let model = Model::from_table(table, gamma, &ModelOptions { kind, ..*options })?;
        Ok(if is_summed {
            model
        } else {
            model.with_note(format!(
                "Summed {} as they were read.",
                present::count(self.visits as usize, "row")
            ))
        })
    }
}
