//! Which of a log's rows follows which.

use super::labels::Labels;
use super::roles::bare;
use super::{Column, Rows, Shape};
use crate::Result;
use crate::error::reject;
use crate::linalg::NONE;

pub struct Timeline {
    /// The row after each in its episode, or `NONE`.
    pub next: Vec<u32>,
    /// The row before each, or `NONE`.
    pub previous: Vec<u32>,

    /// As given, or else counted from the start of the episode.
    pub step: Vec<i64>,
}

impl Shape {
    /// The column `episode`, `step` or `truncated`.
    pub(super) fn time_column(&self, name: &str) -> Option<&Column> {
        self.others.iter().find(|(heading, _)| bare(heading) == name).map(|(_, column)| column)
    }

    fn read_time<T>(
        &self,
        (name, wanted): (&str, &str),
        read: impl Fn(&Column) -> std::result::Result<Vec<T>, usize>,
    ) -> Result<Option<Vec<T>>> {
        let Some(column) = self.time_column(name) else { return Ok(None) };
        read(column).map(Some).or_else(|row| {
            reject!(
                "{}: {name} is {}; it must be {wanted}",
                self.describe_row(row),
                column.quote(row)
            )
        })
    }

    /// Orders the rows by `episode` and `step`. Without those, a row follows the one above it if it
    /// starts where that one led.
    pub(super) fn timeline(&self, rows: &Rows) -> Result<Timeline> {
        let truncated = self.read_time(("truncated", "true or false"), Column::to_flags)?;
        let episode = self.read_time(("episode", "a label"), |column| {
            let (_, [codes]) = Labels::gather([column.clone()]);
            column.gaps().first().copied().map_or(Ok(codes), Err)
        })?;
        let given = self.read_time(("step", "a whole number"), |column| {
            let numbers = column.clone().into_numbers().map_err(|(_, row)| row)?;
            let whole = |(row, x): (usize, f64)| {
                (x.fract() == 0.0 && x.abs() < 1e15).then_some(x as i64).ok_or(row)
            };
            numbers.into_iter().enumerate().map(whole).collect()
        })?;
        let mut order: Vec<usize> = (0..rows.len()).collect();
        if let Some(episode) = &episode {
            order.sort_by_key(|&row| (episode[row], given.as_ref().map(|step| step[row])));
        }
        let mut timeline = Timeline {
            next: vec![NONE; rows.len()],
            previous: vec![NONE; rows.len()],

            step: given.clone().unwrap_or_else(|| vec![0; rows.len()]),
        };
        for (&before, &row) in order.iter().zip(&order[1..]) {
            let same_episode = episode.as_ref().map(|episode| episode[before] == episode[row]);
            let stride = given.as_ref().map(|step| step[row] - step[before]);
            if same_episode == Some(true) && stride == Some(0) {
                reject!(
                    "{} has the same episode and step as {}; give each episode its own label",
                    self.describe_row(row),
                    self.places.of(before)
                );
            }
            let ended = rows.terminal[before] || truncated.as_ref().is_some_and(|cut| cut[before]);
            if ended || same_episode == Some(false) || stride.is_some_and(|stride| stride != 1) {
                continue;
            }
            if rows.next_state[before] == rows.state[row] {
                (timeline.next[before], timeline.previous[row]) = (row as u32, before as u32);
                timeline.step[row] = timeline.step[before] + 1;
            } else if same_episode.is_some() {
                reject!(
                    "{} follows {} in its episode, but that row led to state {}",
                    self.describe_row(row),
                    self.places.of(before),
                    self.states.get(rows.next_state[before] as usize)
                );
            }
        }
        Ok(timeline)
    }
}
