//! EPIC and DARD for rewards that are functions, estimated from samples.

use std::fmt;

use rand::{RngExt, SeedableRng};
use serde::{Serialize, Serializer};

use super::judge::interval;
use super::steps::{check_lengths, episode_numbers};
use crate::error::reject;
use crate::present::{self, digits};
use crate::{Column, Metric, Result, Table, discount};

/// The draws behind each mean are resampled in this many groups.
const GROUPS: usize = 16;

/// Some rewards that can be evaluated anywhere, and a log that says where it matters.
pub trait RewardFunctions {
    /// Observations, in whichever form the rewards take them.
    type States;

    /// The observations of some rows of the log, or their next observations.
    fn states(&mut self, rows: &[usize], next: bool) -> Result<Self::States>;
    /// Where each state leads under the action of a row. Only DARD asks.
    fn step(&mut self, states: &Self::States, actions: &[usize]) -> Result<Self::States>;
    /// Each reward on each transition, whose action is that of a row.
    fn rewards(
        &mut self,
        states: &Self::States,
        actions: &[usize],
        next: &Self::States,
    ) -> Result<Vec<Vec<f64>>>;
}

/// How to sample.
#[derive(Clone, Copy, Debug)]
pub struct SampledOptions<'a> {
    /// [`Metric::Epic`] or [`Metric::Dard`].
    pub metric: Metric,
    /// The discount.
    pub gamma: f64,
    /// The rows of the log.
    pub rows: usize,
    /// Each row's episode. Without it, rows are taken to be independent.
    pub episode: Option<&'a Column>,
    /// The most rows that are scored.
    pub samples: usize,
    /// The draws behind each mean, rounded up to a multiple of 16.
    pub draws: usize,
    /// Equal seeds give equal results.
    pub seed: u64,
}

/// The distance between each two of some rewards.
#[derive(Clone, Debug)]
pub struct SampledDistances {
    /// The rewards' names.
    pub names: Vec<String>,
    /// The Pearson distances of their canonical forms, from 0 to 1.
    pub matrix: Vec<Vec<f64>>,
    /// A 95% interval for each, from resampled episodes and draws.
    pub intervals: Vec<Vec<[f64; 2]>>,
}

/// Between the centred values. Those that only rounding keeps from a constant stay zero.
fn pearson(pairs: impl Iterator<Item = [f64; 2]> + Clone, rounding: [f64; 2]) -> f64 {
    let (count, sums) = pairs
        .clone()
        .fold((0.0, [0.0; 2]), |(count, sums), [a, b]| (count + 1.0, [sums[0] + a, sums[1] + b]));
    let centred = pairs.map(|[a, b]| [a - sums[0] / count, b - sums[1] / count]);
    let [aa, ab, bb] =
        centred.fold([0.0; 3], |[aa, ab, bb], [a, b]| [aa + a * a, ab + a * b, bb + b * b]);
    super::judge::distance_between([aa, ab, bb], rounding.map(|size| count * size * size))
}

/// Estimates EPIC (Gleave et al. 2021) or DARD (Wulfe et al. 2022) between each two named rewards.
///
/// All rewards see the same draws, so shaping and a positive scale cancel exactly, at any sample size.
pub fn sampled_distances(
    functions: &mut impl RewardFunctions,
    names: &[String],
    options: &SampledOptions,
) -> Result<SampledDistances> {
    let SampledOptions { metric, rows, samples, .. } = *options;
    let (gamma, draws) =
        (discount(Some(options.gamma))?, options.draws.max(1).next_multiple_of(GROUPS));
    if !matches!(metric, Metric::Epic | Metric::Dard) {
        reject!(
            "rewards that are functions take the metric epic or dard; for their values on a \
             log, use compare_samples"
        );
    }
    if rows.min(samples) < 2 || names.len() < 2 {
        reject!("a distance needs at least two rewards, and two rows");
    }
    check_lengths(&[
        ("observations", rows),
        ("episode", options.episode.map_or(rows, Column::len)),
    ])?;
    let (mut rng, episode) =
        (rand_pcg::Pcg64::seed_from_u64(options.seed), options.episode.map(episode_numbers));
    let mut scored = Vec::from_iter(
        (0..rows.min(samples))
            .map(|at| if rows > samples { rng.random_range(0..rows) } else { at }),
    );
    let unit = |row: usize| episode.as_ref().map_or(row as u64, |episode| episode[row]);
    scored.sort_by_key(|&row| unit(row));
    let (here, there, len) =
        (functions.states(&scored, false)?, functions.states(&scored, true)?, scored.len());

    let mut rounding = vec![0.0f64; names.len()];
    let mut checked = |all: Vec<Vec<f64>>| {
        for ((name, values), rounding) in names.iter().zip(&all).zip(&mut rounding) {
            if values.len() != len {
                reject!(
                    "'{name}' gave {} for {len} transitions",
                    present::count(values.len(), "reward")
                );
            } else if let Some(at) = values.iter().position(|value| !value.is_finite()) {
                reject!(
                    "'{name}' gave {} on a transition that was made from row {}",
                    values[at],
                    scored[at]
                );
            }
            *rounding = rounding
                .max(1e-6 * (values.iter().map(|x| x * x).sum::<f64>() / len as f64).sqrt());
        }
        Ok(all)
    };
    // For each reward and row, its canonical form under each group of draws.
    let given = checked(functions.rewards(&here, &scored, &there)?)?;
    let mut forms = Vec::from_iter(
        given.iter().map(|values| Vec::from_iter(values.iter().map(|&value| [value; GROUPS]))),
    );
    for draw in 0..draws {
        let [action, other] = [(); 2].map(|()| vec![rng.random_range(0..rows); len]);
        let terms = if metric == Metric::Epic {
            let target = functions.states(&other, true)?;
            vec![
                (gamma, functions.rewards(&there, &action, &target)?),
                (-1.0, functions.rewards(&here, &action, &target)?),
            ]
        } else {
            let (first, second) =
                (functions.step(&here, &action)?, functions.step(&there, &other)?);
            vec![
                (gamma, functions.rewards(&there, &other, &second)?),
                (-1.0, functions.rewards(&here, &action, &first)?),
                (-gamma, functions.rewards(&first, &other, &second)?),
            ]
        };
        for (factor, values) in terms {
            for (form, value) in forms.iter_mut().flatten().zip(checked(values)?.iter().flatten()) {
                form[draw % GROUPS] += factor * value * GROUPS as f64 / draws as f64;
            }
        }
    }

    let units = Vec::from_iter(
        Vec::from_iter(0..len)
            .chunk_by(|&a, &b| unit(scored[a]) == unit(scored[b]))
            .map(<[usize]>::to_vec),
    );
    let mut answer = SampledDistances {
        names: names.into(),
        matrix: vec![vec![0.0; names.len()]; names.len()],
        intervals: vec![vec![[0.0; 2]; names.len()]; names.len()],
    };
    for (a, b) in (0..names.len()).flat_map(|a| (0..a).map(move |b| (a, b))) {
        let distance = |rows: &[usize], shares: [f64; GROUPS]| {
            let mean = |form: &[f64; GROUPS]| {
                form.iter().zip(shares).map(|(x, share)| x * share).sum::<f64>()
            };
            pearson(
                Vec::from_iter(
                    rows.iter().map(|&row| [mean(&forms[a][row]), mean(&forms[b][row])]),
                )
                .into_iter(),
                [rounding[a], rounding[b]],
            )
        };
        let estimate = distance(&units.concat(), [1.0 / GROUPS as f64; GROUPS]);
        let range = interval(estimate, units.len().min(GROUPS), |draw| {
            let mut shares = [0.0; GROUPS];
            (0..GROUPS).for_each(|_| shares[draw(GROUPS)] += 1.0 / GROUPS as f64);
            distance(
                &Vec::from_iter(units.iter().flat_map(|_| &units[draw(units.len())]).copied()),
                shares,
            )
        });
        for (a, b) in [(a, b), (b, a)] {
            (answer.matrix[a][b], answer.intervals[a][b]) = (estimate, range);
        }
    }
    Ok(answer)
}

impl SampledDistances {
    fn pairs(&self) -> Vec<(usize, usize)> {
        (0..self.names.len()).flat_map(|a| (a + 1..self.names.len()).map(move |b| (a, b))).collect()
    }

    /// A row for each two rewards: `first`, `second`, `distance`, `low` and `high`.
    pub fn to_table(&self) -> Table {
        let (pairs, mut table) = (self.pairs(), Table::default());
        table.push("first", Column::text(pairs.iter().map(|pair| &self.names[pair.0])));
        table.push("second", Column::text(pairs.iter().map(|pair| &self.names[pair.1])));
        table.push(
            "distance",
            Column::Numbers(pairs.iter().map(|&(a, b)| self.matrix[a][b]).collect()),
        );
        for (end, heading) in ["low", "high"].into_iter().enumerate() {
            table.push(
                heading,
                Column::Numbers(pairs.iter().map(|&(a, b)| self.intervals[a][b][end]).collect()),
            );
        }
        table
    }
}

impl fmt::Display for SampledDistances {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let pairs = self.pairs();
        write!(out, "Distances from 0 (equivalent) to 1 (opposite), with 95% intervals:")?;
        present::grid(
            out,
            &["first", "second", "distance", "low", "high"],
            pairs.len(),
            present::SHOWN_ROWS,
            |at| {
                let (a, b) = pairs[at];
                let numbers = [self.matrix[a][b], self.intervals[a][b][0], self.intervals[a][b][1]]
                    .map(|x| digits((x * 1e6).round() / 1e6, 3));
                [a, b]
                    .map(|at| crate::Label::Text(&self.names[at]).to_string())
                    .into_iter()
                    .chain(numbers)
                    .collect()
            },
        )
    }
}

impl Serialize for SampledDistances {
    fn serialize<S: Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
        present::object!(serializer, { "rewards": self.names, "matrix": self.matrix, "intervals": self.intervals, })
    }
}
