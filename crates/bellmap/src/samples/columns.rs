//! Steps with continuous observations, as the columns of a table.

use super::{Pass, Steps, Summary};
use crate::error::reject;
use crate::model::Columns;
use crate::{Column, Observer, Result, Table, loose};

/// Which columns hold what. `terminal`, `truncated` and `episode` go by their own headings.
#[derive(Clone, Debug, Default)]
pub struct SampleColumns {
    /// Headings, each of a column of numbers or of vectors. A `*` in one stands for any text.
    pub observation: Vec<String>,
    /// As many numbers again, in the same order.
    pub next_observation: Vec<String>,
    /// The reference's heading and the candidate's.
    pub rewards: [String; 2],
}

fn matches(pattern: &str, heading: &str) -> bool {
    match pattern.split_once('*') {
        Some((start, end)) => heading.strip_prefix(start).is_some_and(|rest| rest.ends_with(end)),
        None => heading
            .strip_prefix(pattern)
            .is_some_and(|rest| rest.is_empty() || (rest.starts_with('[') && rest.ends_with(']'))),
    }
}

/// A column's numbers by row, and how many each cell has. A cell may be a vector such as `[0.1 2]`.
fn numbers(columns: &Columns, heading: &str, column: &Column) -> Result<(Vec<f64>, usize)> {
    let vector = |row: usize| {
        let cell = column.cell(row);
        let inside =
            cell.strip_prefix(['[', '(']).and_then(|rest| rest.strip_suffix([']', ')']))?;
        inside
            .split([',', ' ', '\n'])
            .filter(|word| !word.is_empty())
            .map(|word| word.trim().parse().ok())
            .collect::<Option<Vec<f64>>>()
    };
    let row = match column.clone().into_numbers() {
        Ok(numbers) => return Ok((numbers, 1)),
        Err((_, row)) => match vector(0).map(|first| first.len()) {
            None => row,
            Some(width) => match (0..column.len())
                .map(|row| vector(row).filter(|own| own.len() == width).ok_or(row))
                .collect::<std::result::Result<Vec<_>, _>>()
            {
                Ok(vectors) => return Ok((vectors.concat(), width)),
                Err(row) => row,
            },
        },
    };
    reject!(
        "{}: {heading} is {}; it must be a number, or a vector as long as the others",
        columns.places.of(row),
        column.quote(row)
    )
}

/// The numbers of all the columns that match, by row, and how many a row has.
fn gather(columns: &Columns, patterns: &[String], taken: &[String]) -> Result<(Vec<f64>, usize)> {
    let mut parts = Vec::new();
    for pattern in patterns {
        let is_exact = columns.rest.iter().any(|own| matches(pattern, &own.0));
        let matches = |pattern: &str, heading: &str| match is_exact {
            true => matches(pattern, heading),
            false => matches(&loose(pattern), &loose(heading)),
        };
        // With "obs*" and "obs_next*", the longer pattern has the better claim.
        let is_own = |heading: &str| {
            matches(pattern, heading)
                && !taken.iter().any(|other| other.len() > pattern.len() && matches(other, heading))
        };
        let before = parts.len();
        for (heading, column) in columns.rest.iter().filter(|own| is_own(&own.0)) {
            parts.push(numbers(columns, heading, column)?);
        }
        if parts.len() == before {
            reject!("there is no column '{pattern}'; the headings are {}", columns.headings);
        }
    }
    let width = parts.iter().map(|part| part.1).sum();
    let mut all = Vec::with_capacity(columns.rows * width);
    (0..columns.rows).for_each(|row| {
        parts.iter().for_each(|(numbers, width)| all.extend(&numbers[row * width..][..*width]))
    });
    Ok((all, width))
}

impl SampleColumns {
    /// Reduces a table whose first row is `first_row` of its log.
    pub fn summarise(
        &self,
        table: Table,
        first_row: u64,
        pass: &Pass,
        observer: &dyn Observer,
    ) -> Result<Summary> {
        let mut columns = Columns::of_any(table)?;
        let (reference, candidate) = (
            gather(&columns, &self.rewards[..1], &[])?.0,
            gather(&columns, &self.rewards[1..], &[])?.0,
        );
        let (here, width) = gather(&columns, &self.observation, &self.next_observation)?;
        let (there, next_width) = gather(&columns, &self.next_observation, &self.observation)?;
        if width != next_width {
            reject!("an observation has {width} numbers, but a next observation has {next_width}");
        }
        let (terminal, truncated, episode) =
            (columns.terminal()?, columns.flags("truncated")?, columns.take_named("episode"));
        let steps = Steps {
            width,
            observations: &here,
            next_observations: &there,
            reference: &reference,
            candidate: &candidate,
            terminal: Some(&terminal),
            truncated: truncated.as_deref(),
            episode: episode.as_ref(),
            first_row,
        };
        pass.summarise(steps, observer)
    }
}
