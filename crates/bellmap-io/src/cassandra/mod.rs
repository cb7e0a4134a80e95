//! Cassandra's `.mdp` and `.pomdp`. Of a POMDP, the fully observed model underneath is read.

mod parse;
mod sheet;

use bellmap::{Column, Observer, Result, Table};
use parse::{Axis, File};
use sheet::Row;

use crate::choices::check_kind;
use crate::input::Meter;
use crate::{check_room, refuse};

/// The most entries that wildcards and `uniform` may stand for, beyond the file's own length.
const MOST_ENTRIES: usize = 20_000_000;

/// The entries that are left of the limit.
struct Budget(usize);

impl Budget {
    fn spend(&mut self, entries: usize) -> Result<()> {
        let Some(left) = self.0.checked_sub(entries) else {
            refuse!(
                "its wildcards and 'uniform' stand for more than the limit of {MOST_ENTRIES} entries"
            );
        };
        self.0 = left;
        Ok(())
    }
}

impl File<'_> {
    fn describe(&self, action: u32, state: u32) -> String {
        format!(
            "action {}, state {}",
            self.items[Axis::Action as usize].name(action),
            self.items[Axis::State as usize].name(state)
        )
    }

    /// The reward of a transition, averaged over its observations.
    fn reward(
        &self,
        key @ [action, _, next]: [u32; 3],
        [rewards, seen]: &mut [Row; 2],
        budget: &mut Budget,
    ) -> Result<f64> {
        budget.spend(self.rewards.resolve(key, rewards).saturating_sub(1))?;
        if rewards.entries.is_empty() || self.len(Axis::Observation) == 1 {
            return Ok(rewards.get(0));
        }
        budget.spend(self.observations.resolve([action, next, 0], seen).saturating_sub(1))?;
        let total = seen.sum(self.len(Axis::Observation));
        if (total - 1.0).abs() > 1e-5 + 5e-7 * seen.entries.len() as f64
            || seen.fill < 0.0
            || seen.entries.iter().any(|entry| entry.2 < 0.0)
        {
            refuse!(
                "the reward depends on the observation, but O for {} is no distribution: it \
                 adds up to {total}",
                self.describe(action, next)
            );
        }
        Ok(rewards.fill
            + rewards
                .entries
                .iter()
                .map(|&(_, column, value)| seen.get(column) / total * (value - rewards.fill))
                .sum::<f64>())
    }

    fn labels(&self, axis: Axis, indices: impl Iterator<Item = u32>) -> Column {
        match &self.items[axis as usize].names[..] {
            [] => Column::Integers(indices.map(i64::from).collect()),
            names => Column::text(indices.map(|index| names[index as usize])),
        }
    }
}

pub fn read(text: &str, observer: &dyn Observer) -> Result<(Table, Vec<String>)> {
    let (file, meter) = (File::read(text)?, Meter::new(observer, None));
    let (states, actions) = (file.len(Axis::State), file.len(Axis::Action) as u32);
    if states == 0 || actions == 0 {
        refuse!("it must declare 'states:' and 'actions:'");
    }
    let pairs =
        (0..states as u32).flat_map(|state| (0..actions).map(move |action| [action, state, 0]));
    let (mut row, mut rows, mut budget) = (Row::default(), 0, Budget(MOST_ENTRIES + text.len()));
    for key in pairs.clone() {
        let work = file.transitions.resolve(key, &mut row);
        let len = if row.fill == 0.0 {
            row.entries.iter().filter(|entry| entry.2 != 0.0).count()
        } else {
            states
        };
        if len == 0 {
            refuse!("T gives no transition for {}", file.describe(key[0], key[1]));
        }
        budget.spend(work.max(len))?;
        rows += len;
    }
    check_room(rows as u64)?;

    let (mut keys, mut probability, mut reward) =
        (Vec::with_capacity(rows), Vec::with_capacity(rows), Vec::with_capacity(rows));
    let (mut scratch, mut budget) = (Default::default(), Budget(10 * MOST_ENTRIES + text.len()));
    for (at, key @ [action, state, _]) in pairs.enumerate() {
        if at % 1024 == 0 {
            meter.check(Some(keys.len() as f64 / rows as f64))?;
        }
        file.transitions.resolve(key, &mut row);
        let everywhere =
            (0..if row.fill == 0.0 { 0 } else { states as u32 }).map(|next| (next, row.get(next)));
        let listed = row.entries.iter().filter(|_| row.fill == 0.0).map(|entry| (entry.1, entry.2));
        for (next, chance) in everywhere.chain(listed).filter(|own| own.1 != 0.0) {
            keys.push([action, state, next]);
            probability.push(chance);
            reward.push(file.reward([action, state, next], &mut scratch, &mut budget)?);
        }
    }
    let (mut table, rows) = (Table::default(), keys.len());
    for (heading, axis, k) in
        [("state", Axis::State, 1), ("action", Axis::Action, 0), ("next_state", Axis::State, 2)]
    {
        table.push(heading, file.labels(axis, keys.iter().map(|key| key[k])));
    }
    table.push("probability", Column::Numbers(probability));
    table.push("reward", Column::Numbers(reward));
    let start = file
        .start
        .as_ref()
        .map(|start| Column::Numbers(keys.iter().map(|key| start[key[1] as usize]).collect()));
    table.columns.extend(start.map(|start| ("start_probability".into(), start)));
    table.columns.extend(
        file.discount.map(|gamma| ("model_discount".into(), Column::Numbers(vec![gamma; rows]))),
    );
    table
        .columns
        .extend(file.are_costs.then(|| ("model_minimize".into(), Column::Flags(vec![true; rows]))));
    let is_hidden = file.items[Axis::Observation as usize].len > 0;
    Ok((table, Vec::from_iter(check_kind(if is_hidden { "pomdp" } else { "mdp" })?)))
}
