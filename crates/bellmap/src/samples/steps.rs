//! Recorded steps with continuous observations, and how they chain into episodes.

use std::hash::{DefaultHasher, Hash, Hasher};

use rustc_hash::FxHashMap;

use crate::error::reject;
use crate::model::LARGEST_NUMBER;
use crate::{Column, Result, present};

/// Consecutive rows of a log. Row `i`'s observation is at `i * width..(i + 1) * width`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Steps<'a> {
    /// The numbers in one observation.
    pub width: usize,
    /// Where each step begins.
    pub observations: &'a [f64],
    /// Where it leads.
    pub next_observations: &'a [f64],
    /// The reward that says what is wanted.
    pub reference: &'a [f64],
    /// The changed reward.
    pub candidate: &'a [f64],
    /// Whether the episode ends with the step. A time limit is not an end.
    pub terminal: Option<&'a [bool]>,
    /// Whether a time limit cuts the episode off there.
    pub truncated: Option<&'a [bool]>,
    /// A label for each row's episode. An episode's rows are in order, but need not be adjacent.
    pub episode: Option<&'a Column>,
    /// The number of the first of these rows in the whole log.
    pub first_row: u64,
}

/// A number that looks random, and is the same on every machine that runs one build.
pub fn scrambled(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

/// Whether two observations are one, but for the rounding of single precision or of a network.
pub fn are_alike(a: &[f64], b: &[f64]) -> bool {
    let size = a.iter().fold(0.0f64, |size, x| size.max(x.abs()));
    a == b || a.iter().zip(b).all(|(a, b)| (a - b).abs() <= 1e-5 * a.abs() + 1e-6 * size)
}

pub fn broken_chain(row: u64, before: u64) -> crate::Error {
    crate::Error::Input(format!(
        "row {row}: the observation is not the next observation of row {before}, the step before it in its episode. \
         Give each episode its own label, or leave the labels out if the rows are shuffled"
    ))
}

/// Refuses numbers that are not finite. `width` of them make a row.
pub fn check_numbers(name: &str, numbers: &[f64], width: usize, first_row: u64) -> Result<()> {
    match numbers.iter().position(|x| x.is_nan() || x.abs() > LARGEST_NUMBER) {
        Some(at) => reject!(
            "row {}: the {name} has {}; it must be a number within ±1e100",
            first_row + (at / width) as u64,
            numbers[at]
        ),
        None => Ok(()),
    }
}

/// Refuses arrays that differ in their number of rows from the first.
pub fn check_lengths(lengths: &[(&str, usize)]) -> Result<()> {
    match lengths.iter().find(|own| own.1 != lengths[0].1) {
        Some(&(name, len)) => {
            let (first, rows) = lengths[0];
            reject!(
                "{first} has {} but {name} has {len}, so row {} is incomplete",
                present::count(rows, "row"),
                rows.min(len)
            )
        }
        None => Ok(()),
    }
}

impl<'a> Steps<'a> {
    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.observations.len() / self.width.max(1)
    }

    pub(super) fn here(&self, row: usize) -> &'a [f64] {
        &self.observations[row * self.width..][..self.width]
    }

    pub(super) fn there(&self, row: usize) -> &'a [f64] {
        &self.next_observations[row * self.width..][..self.width]
    }

    pub(super) fn ends(&self, row: usize) -> bool {
        self.terminal.is_some_and(|terminal| terminal[row])
    }

    pub(super) fn is_truncated(&self, row: usize) -> bool {
        self.truncated.is_some_and(|truncated| truncated[row])
    }

    pub(super) fn check(&self) -> Result<()> {
        let width = self.width;
        if width == 0
            || [self.observations, self.next_observations].iter().any(|all| all.len() % width != 0)
        {
            reject!("each observation must have the same numbers, and at least one");
        }
        let lengths = [
            ("observations", Some(self.rows())),
            ("next_observations", Some(self.next_observations.len() / width)),
            ("the reference", Some(self.reference.len())),
            ("the candidate", Some(self.candidate.len())),
            ("terminal", self.terminal.map(<[bool]>::len)),
            ("truncated", self.truncated.map(<[bool]>::len)),
            ("episode", self.episode.map(Column::len)),
        ];
        check_lengths(&Vec::from_iter(
            lengths.into_iter().filter_map(|(name, len)| Some((name, len?))),
        ))?;
        check_numbers("observation", self.observations, width, self.first_row)?;
        check_numbers("next observation", self.next_observations, width, self.first_row)?;
        check_numbers("reference", self.reference, 1, self.first_row)?;
        check_numbers("candidate", self.candidate, 1, self.first_row)?;
        match self.episode.and_then(|episode| episode.gaps().first().copied()) {
            Some(row) => {
                reject!("row {}: the episode is empty or NaN", self.first_row + row as u64)
            }
            None => Ok(()),
        }
    }
}

/// Some steps, episode by episode.
pub struct Walk<'a> {
    pub steps: Steps<'a>,
    /// A number for each row's episode, if there are labels.
    pub episode: Option<Vec<u64>>,
    pub order: Vec<u32>,
    /// Whether each row's episode goes on in the row that follows it in that order.
    pub goes_on: Vec<bool>,
    /// The rows that are carried on from in the order in which they were given.
    pub chained: usize,
}

impl<'a> Walk<'a> {
    pub fn new(steps: Steps<'a>) -> Result<Self> {
        steps.check()?;
        let episode = steps.episode.map(episode_numbers);
        let (mut order, mut goes_on) =
            (Vec::from_iter(0..steps.rows() as u32), vec![false; steps.rows()]);
        if let Some(episode) = &episode {
            order.sort_by_key(|&row| episode[row as usize]);
        }
        let mut first_break = None;
        for (row, next) in order.windows(2).map(|two| (two[0] as usize, two[1] as usize)) {
            if episode.as_ref().is_none_or(|episode| episode[row] == episode[next]) {
                let chains = are_alike(steps.there(row), steps.here(next));
                goes_on[row] = chains && !steps.ends(row) && !steps.is_truncated(row);
                if !chains && episode.is_some() && first_break.is_none_or(|(first, _)| next < first)
                {
                    first_break = Some((next, row));
                }
            }
        }
        if let Some((row, before)) = first_break {
            return Err(broken_chain(
                steps.first_row + row as u64,
                steps.first_row + before as u64,
            ));
        }
        let chained = goes_on.iter().filter(|&&is| is).count();
        let mut walk = Self { steps, episode, order, goes_on, chained };
        if walk.episode.is_none() && 2 * chained <= steps.rows() {
            walk.relink();
        }
        Ok(walk)
    }

    /// Puts rows that were shuffled or interleaved back into episodes, by their observations.
    fn relink(&mut self) {
        let (steps, rows) = (self.steps, self.steps.rows());
        let key = |x: &[f64]| {
            let mut hasher = DefaultHasher::new();
            x.iter().for_each(|x| hasher.write_u64(x.to_bits()));
            hasher.finish()
        };
        let mut starting = FxHashMap::from_iter((0..rows).map(|row| (key(steps.here(row)), row)));
        let next = Vec::from_iter((0..rows).map(|row| {
            let is_last = steps.ends(row) || steps.is_truncated(row);
            if is_last { None } else { starting.remove(&key(steps.there(row))) }
        }));
        let (mut follows, mut placed) = (vec![false; rows], vec![false; rows]);
        next.iter().flatten().for_each(|&row| follows[row] = true);
        self.order.clear();
        // What no first row leads to goes round in a circle.
        for first in (0..rows).filter(|&row| !follows[row]).chain(0..rows) {
            let mut ahead = Some(first).filter(|&row| !placed[row]);
            while let Some(row) = ahead {
                placed[row] = true;
                ahead = next[row].filter(|&next| !placed[next]);
                self.goes_on[row] = ahead.is_some();
                self.order.push(row as u32);
            }
        }
    }
}

/// A number for each label, which does not depend on how its column is stored.
pub fn episode_numbers(column: &Column) -> Vec<u64> {
    let mut last = None;
    let number = |row: usize| match last {
        Some((before, number)) if column.is_same(before, row) => number,
        _ => last.insert((row, scrambled(column.cell(row)))).1,
    };
    (0..column.len()).map(number).collect()
}
