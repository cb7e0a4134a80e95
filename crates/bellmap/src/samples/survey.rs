//! The first pass: what the log holds, and from that the features and the held-out episodes.

use serde::{Deserialize, Serialize};

use super::features::Features;
use super::steps::{Walk, are_alike, broken_chain, scrambled};
use crate::Result;
use crate::error::reject;

/// Episodes are resampled in this many groups, so that memory does not grow with the log.
pub const GROUPS: usize = 1024;
/// With fewer episodes, stretches of rows stand in for them.
const FEWEST_EPISODES: usize = 10;
const SHORTEST_STRETCH: u64 = 200;
const SAMPLE: usize = 1024;
/// More rows than this add little to a fit, and are only scored.
const MOST_FITTED: f64 = 200_000.0;

/// The first or the last row of a part of the log.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Seam {
    row: u64,
    episode: u64,
    observation: Vec<f64>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Survey {
    pub rows: u64,
    /// The rows that the next row carries on from.
    chained: u64,
    /// The observations with the least tickets.
    sample: Vec<(u64, Vec<f64>)>,
    /// Each coordinate's least and greatest value.
    range: Vec<[f64; 2]>,
    /// The rows in each group of episodes.
    groups: Vec<u64>,
    /// The candidate's least value, and minus its greatest, each with its number of rows.
    extremes: [(f64, u64); 2],
    seams: Option<[Seam; 2]>,
}

fn least(a: (f64, u64), b: (f64, u64)) -> (f64, u64) {
    if a.0 == b.0 {
        (a.0, a.1 + b.1)
    } else if a.0 < b.0 {
        a
    } else {
        b
    }
}

impl Survey {
    pub fn of(walk: &Walk) -> Self {
        let (steps, rows) = (&walk.steps, walk.steps.rows());
        let mut tickets =
            Vec::from_iter((0..rows).map(|row| (scrambled(steps.first_row + row as u64), row)));
        if rows > SAMPLE {
            tickets.select_nth_unstable(SAMPLE);
            tickets.truncate(SAMPLE);
        }
        tickets.sort_unstable();
        let (mut range, mut groups) =
            (vec![[f64::INFINITY, f64::NEG_INFINITY]; steps.width], vec![0; GROUPS]);
        for observation in steps.observations.chunks(steps.width) {
            range
                .iter_mut()
                .zip(observation)
                .for_each(|(range, &x)| *range = [range[0].min(x), range[1].max(x)]);
        }
        walk.episode.iter().flatten().for_each(|episode| groups[*episode as usize % GROUPS] += 1);
        let seams = walk.episode.as_ref().filter(|_| rows > 0).map(|episode| {
            [(0, steps.here(0)), (rows - 1, steps.there(rows - 1))].map(|(row, observation)| Seam {
                row: steps.first_row + row as u64,
                episode: episode[row],
                observation: observation.into(),
            })
        });
        Self {
            rows: rows as u64,
            chained: walk.chained as u64,
            sample: tickets
                .into_iter()
                .map(|(ticket, row)| (ticket, steps.here(row).into()))
                .collect(),
            range,
            groups,
            extremes: [1.0, -1.0].map(|sign| {
                steps
                    .candidate
                    .iter()
                    .fold((f64::INFINITY, 0), |best, r| least(best, (sign * r, 1)))
            }),
            seams,
        }
    }

    pub fn merge(mut self, later: Self) -> Result<Self> {
        if self.rows == 0 || later.rows == 0 {
            return Ok(if self.rows == 0 { later } else { self });
        }
        if self.range.len() != later.range.len() {
            reject!(
                "row {}: an observation has {} numbers, but earlier ones have {}",
                self.rows,
                later.range.len(),
                self.range.len()
            );
        }
        if let (Some([_, last]), Some([first, new_last])) = (&mut self.seams, later.seams) {
            if last.episode == first.episode && !are_alike(&last.observation, &first.observation) {
                return Err(broken_chain(first.row, last.row));
            }
            *last = new_last;
        }
        (self.rows, self.chained) = (self.rows + later.rows, self.chained + later.chained);
        self.sample.extend(later.sample);
        self.sample.sort_by_key(|entry| entry.0);
        self.sample.truncate(SAMPLE);
        self.range
            .iter_mut()
            .zip(later.range)
            .for_each(|(own, other)| *own = [own[0].min(other[0]), own[1].max(other[1])]);
        self.groups.iter_mut().zip(later.groups).for_each(|(own, other)| *own += other);
        self.extremes = [0, 1].map(|side| least(self.extremes[side], later.extremes[side]));
        Ok(self)
    }

    /// With `holds_out`, some episodes are kept from the fit.
    pub fn plan(&self, gamma: f64, holds_out: bool, guess: &[f64]) -> Result<Plan> {
        if self.rows == 0 {
            reject!("the log has no rows");
        }
        let episodes = self.groups.iter().filter(|&&rows| rows > 0).count();
        let stretch = (episodes < FEWEST_EPISODES)
            .then(|| self.rows.div_ceil(GROUPS as u64).max(SHORTEST_STRETCH));
        let size = |group: usize| {
            stretch.map_or(self.groups[group], |len| {
                self.rows.saturating_sub(group as u64 * len).min(len)
            })
        };
        let share = (MOST_FITTED / self.rows as f64).min(if holds_out { 0.7 } else { 1.0 });
        let (mut seen, mut fitted) = (0, 0);
        let is_fitted = (0..GROUPS).map(|group| {
            seen += size(group);
            let is_fitted =
                fitted == 0 || fitted as f64 + 0.5 * size(group) as f64 <= share * seen as f64;
            fitted += if is_fitted { size(group) } else { 0 };
            is_fitted
        });
        let is_fitted = is_fitted.collect();
        // A continuous reward that often meets one extreme is probably clipped there.
        let [low, high] = self.extremes;
        let has_room = low.1 + high.1 + (self.rows / 10).min(100) <= self.rows;
        let bound = |(value, rows): (f64, u64)| (rows >= 5 && has_room).then_some(value);
        let sample = Vec::from_iter(self.sample.iter().map(|entry| &entry.1[..]));
        Ok(Plan {
            gamma,
            features: Features::new(&sample, &self.range, fitted as usize, guess)?,
            stretch,
            is_fitted,
            bounds: [bound(low), bound(high).map(|negated| -negated)],
            is_in_order: 2 * self.chained > self.rows,
        })
    }
}

/// The kinds of row that some mistake treats apart from the rest.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Class {
    Inner,
    Terminal,
    /// The last of an episode that did not end, perhaps because of a time limit.
    Cut,
    /// Its candidate lies on a bound.
    Clipped,
    /// Both that and terminal.
    ClippedTerminal,
}

impl Class {
    pub const ALL: [Self; 5] =
        [Self::Inner, Self::Terminal, Self::Cut, Self::Clipped, Self::ClippedTerminal];

    pub fn ends(self) -> bool {
        matches!(self, Self::Terminal | Self::ClippedTerminal)
    }

    pub fn is_clipped(self) -> bool {
        matches!(self, Self::Clipped | Self::ClippedTerminal)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Plan {
    pub gamma: f64,
    pub features: Features,
    /// The rows that stand in for an episode, if any do.
    pub stretch: Option<u64>,
    /// For each group.
    pub is_fitted: Vec<bool>,
    pub bounds: [Option<f64>; 2],
    pub is_in_order: bool,
}

impl Plan {
    pub fn group(&self, walk: &Walk, row: usize) -> usize {
        let number = match (self.stretch, &walk.episode) {
            (None, Some(episode)) => episode[row],
            (stretch, _) => {
                (walk.steps.first_row + row as u64) / stretch.unwrap_or(SHORTEST_STRETCH)
            }
        };
        number as usize % GROUPS
    }

    pub fn class(&self, walk: &Walk, row: usize) -> Class {
        let steps = &walk.steps;
        let is_cut = steps.is_truncated(row)
            || (steps.truncated.is_none() && self.is_in_order && !walk.goes_on[row]);
        match (steps.ends(row), self.bounds.contains(&Some(steps.candidate[row]))) {
            (true, true) => Class::ClippedTerminal,
            (true, false) => Class::Terminal,
            (false, true) => Class::Clipped,
            (false, false) if is_cut => Class::Cut,
            (false, false) => Class::Inner,
        }
    }
}
