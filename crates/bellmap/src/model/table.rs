//! Columns as they were given, before they mean anything.

use std::borrow::Cow;

use super::Text;
use super::labels::{Label, plain_integer};

/// What a word for true or false says. Spreadsheets save these in their own language.
fn truth(word: &str) -> Option<bool> {
    const TRUE: &str = "true t yes y 1 1.0 wahr vrai verdadero verdadeiro vero waar prawda истина";
    const FALSE: &str = "false f no n 0 0.0 falsch faux falso onwaar fałsz ложь";
    let word = word.to_lowercase();
    let is_among = |words: &str| words.split(' ').any(|own| own == word);
    is_among(TRUE).then_some(true).or(is_among(FALSE).then_some(false))
}

/// One column of a table. A missing number is NaN, and missing text is empty.
#[derive(Clone, Debug)]
pub enum Column {
    /// Whole numbers.
    Integers(Vec<i64>),
    /// Any numbers.
    Numbers(Vec<f64>),
    /// True or false.
    Flags(Vec<bool>),
    /// Anything else.
    Text(Text),
}

impl Column {
    /// A column of text.
    pub fn text<S: AsRef<str>>(words: impl IntoIterator<Item = S>) -> Self {
        Self::Text(words.into_iter().collect())
    }

    /// The number of cells.
    pub fn len(&self) -> usize {
        match self {
            Self::Integers(cells) => cells.len(),
            Self::Numbers(cells) => cells.len(),
            Self::Flags(cells) => cells.len(),
            Self::Text(text) => text.codes.len(),
        }
    }

    /// Whether there are no cells.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// A cell as text that reads back as the same value.
    pub fn cell(&self, row: usize) -> Cow<'_, str> {
        match self {
            Self::Integers(cells) => cells[row].to_string().into(),
            Self::Numbers(cells) => match cells[row] + 0.0 {
                x if x.is_nan() => "".into(),
                x if x == 0.0 || (1e-5..1e16).contains(&x.abs()) => x.to_string().into(),
                x => format!("{x:e}").into(),
            },
            Self::Flags(cells) => if cells[row] { "true" } else { "false" }.into(),
            Self::Text(text) => text.words.get(text.codes[row] as usize).into(),
        }
    }

    /// Adds a cell of text. A column of integers stays one while the cells are plain integers.
    #[inline]
    pub fn push_text(&mut self, cell: &str) {
        match (&mut *self, plain_integer(cell)) {
            (Self::Integers(cells), Some(number)) => cells.push(number),
            (Self::Text(text), _) => text.push(cell),
            _ => {
                *self = Self::Text(self.to_text());
                self.push_text(cell);
            }
        }
    }

    fn to_text(&self) -> Text {
        (0..self.len()).map(|row| self.cell(row)).collect()
    }

    /// Adds another column's cells. Where their types differ, the result holds both.
    pub fn append(&mut self, later: Self) {
        match (&mut *self, later) {
            (own, later) if own.is_empty() => *own = later,
            (_, later) if later.is_empty() => {}
            (Self::Integers(own), Self::Integers(later)) => own.extend(later),
            (Self::Numbers(own), Self::Numbers(later)) => own.extend(later),
            (Self::Flags(own), Self::Flags(later)) => own.extend(later),
            (Self::Numbers(own), Self::Integers(later)) => {
                own.extend(later.iter().map(|&x| x as f64))
            }
            (Self::Integers(own), Self::Numbers(later)) => {
                *self = Self::Numbers(own.iter().map(|&x| x as f64).chain(later).collect())
            }
            (Self::Text(own), Self::Text(later)) => own.codes.extend(own.words.adopt(later)),
            (Self::Text(_), later) => self.append(Self::Text(later.to_text())),
            (_, later) => {
                *self = Self::Text(self.to_text());
                self.append(later);
            }
        }
    }

    pub(super) fn take(&self, rows: &[usize]) -> Self {
        match self {
            Self::Integers(cells) => Self::Integers(rows.iter().map(|&row| cells[row]).collect()),
            Self::Numbers(cells) => Self::Numbers(rows.iter().map(|&row| cells[row]).collect()),
            Self::Flags(cells) => Self::Flags(rows.iter().map(|&row| cells[row]).collect()),
            Self::Text(_) => Self::text(rows.iter().map(|&row| self.cell(row))),
        }
    }

    /// Whether two cells are alike.
    pub(crate) fn is_same(&self, a: usize, b: usize) -> bool {
        match self {
            Self::Integers(cells) => cells[a] == cells[b],
            Self::Numbers(cells) => cells[a] == cells[b],
            Self::Flags(cells) => cells[a] == cells[b],
            Self::Text(text) => text.codes[a] == text.codes[b],
        }
    }

    /// Whether any cell is a number.
    pub(super) fn has_numbers(&self) -> bool {
        match self {
            Self::Integers(_) => true,
            Self::Numbers(cells) => cells.iter().any(|x| !x.is_nan()),
            Self::Flags(_) => false,
            Self::Text(text) => text.words().any(|word| word.parse::<f64>().is_ok()),
        }
    }

    /// The rows with nothing in them.
    pub(crate) fn gaps(&self) -> Vec<usize> {
        let rows = 0..self.len();
        match self {
            Self::Numbers(cells) => rows.filter(|&row| cells[row].is_nan()).collect(),
            Self::Text(text) => text.words.find("").map_or(Vec::new(), |empty| {
                rows.filter(|&row| text.codes[row] as usize == empty).collect()
            }),
            _ => Vec::new(),
        }
    }

    /// The cells as integers if all are, else as text.
    pub(super) fn into_labels(self) -> Result<Vec<i64>, Text> {
        let whole = |x: &f64| x.fract() == 0.0 && x.abs() < 2f64.powi(63);
        match self {
            Self::Integers(cells) => Ok(cells),
            Self::Numbers(cells) if cells.iter().all(whole) => {
                Ok(cells.iter().map(|&x| x as i64).collect())
            }
            Self::Text(text) => text.parse(plain_integer).map_err(|_| text),
            other => Err(other.to_text()),
        }
    }

    /// The cells as numbers, or the column back with the first row that holds none.
    pub(crate) fn into_numbers(self) -> Result<Vec<f64>, (Self, usize)> {
        let parsed = match self {
            Self::Numbers(cells) => {
                return match cells.iter().position(|x| x.is_nan()) {
                    Some(row) => Err((Self::Numbers(cells), row)),
                    None => Ok(cells),
                };
            }
            Self::Integers(ref cells) => Ok(cells.iter().map(|&x| x as f64).collect()),
            Self::Flags(_) => Err(0),
            Self::Text(ref text) => {
                text.parse(|word| word.parse().ok().filter(|x: &f64| !x.is_nan()))
            }
        };
        parsed.map_err(|row| (self, row))
    }

    /// The cells as true or false, or the first row that is neither. Where only the true rows are
    /// marked, an empty cell is false.
    pub(super) fn to_flags(&self) -> Result<Vec<bool>, usize> {
        let flag = |x: f64| (x == 0.0 || x == 1.0).then_some(x == 1.0);
        let rows = 0..self.len();
        match self {
            Self::Flags(cells) => Ok(cells.clone()),
            Self::Integers(cells) => rows.map(|row| flag(cells[row] as f64).ok_or(row)).collect(),
            Self::Numbers(cells) => {
                let gap = (!cells.contains(&0.0)).then_some(false);
                let read = |x: f64| if x.is_nan() { gap } else { flag(x) };
                rows.map(|row| read(cells[row]).ok_or(row)).collect()
            }
            Self::Text(text) => {
                let gap = text.words().all(|word| truth(word) != Some(false)).then_some(false);
                text.parse(|word| if word.is_empty() { gap } else { truth(word) })
            }
        }
    }

    /// A cell as a message quotes it.
    pub(crate) fn quote(&self, row: usize) -> String {
        match self.cell(row) {
            cell if cell.is_empty() => "empty or NaN".into(),
            cell => format!("'{}'", Label::Text(&cell.chars().take(60).collect::<String>())),
        }
    }
}

/// How messages point to a row: by its line in a file, or else by its index from 0.
#[derive(Clone, Debug, Default)]
pub struct Places {
    /// The rows whose line does not follow the line of the row before.
    jumps: Vec<(usize, u64)>,
    /// Whether those are the rows of a file that has no lines.
    are_rows: bool,
}

impl Places {
    /// For a part of a file that has no lines, whose first row has this index.
    pub fn rows_from(first: usize) -> Self {
        Self { jumps: vec![(0, first as u64)], are_rows: true }
    }

    /// Records that `row` starts on `line`. Rows must come in order.
    #[inline]
    pub fn set(&mut self, row: usize, line: u64) {
        if self.jumps.last().is_none_or(|&(from, at)| at + (row - from) as u64 != line) {
            self.jumps.push((row, line));
        }
    }

    fn line(&self, row: usize) -> Option<u64> {
        let &(from, line) =
            self.jumps[..self.jumps.partition_point(|jump| jump.0 <= row)].last()?;
        Some(line + (row - from) as u64)
    }

    /// A row as a message names it.
    pub fn of(&self, row: usize) -> String {
        match self.line(row) {
            Some(line) if !self.are_rows => format!("line {line}"),
            place => format!("row {}", place.unwrap_or(row as u64)),
        }
    }
}

/// Named columns: what every input becomes, and what answers are written as.
#[derive(Clone, Debug, Default)]
pub struct Table {
    /// Each heading with its column.
    pub columns: Vec<(String, Column)>,
    /// Where the rows came from.
    pub places: Places,
}

impl Table {
    /// Adds a column.
    pub fn push(&mut self, heading: impl Into<String>, column: Column) {
        self.columns.push((heading.into(), column));
    }

    /// Adds the rows of a table with the same headings. A table with no columns takes any.
    pub fn append(&mut self, later: Self) -> crate::Result<()> {
        let rows = self.rows();
        if self.columns.is_empty() {
            *self = later;
            return Ok(());
        } else if !self.columns.iter().map(|own| &own.0).eq(later.columns.iter().map(|own| &own.0))
        {
            crate::error::reject!(
                "the columns change after {}",
                crate::present::count(rows, "row")
            );
        }
        later.places.jumps.iter().for_each(|&(row, line)| self.places.set(rows + row, line));
        self.columns.iter_mut().zip(later.columns).for_each(|(own, later)| own.1.append(later.1));
        Ok(())
    }

    pub(super) fn take(&self, rows: &[usize]) -> Self {
        let mut places = Places { jumps: Vec::new(), ..self.places };
        rows.iter().enumerate().for_each(|(at, &row)| {
            self.places.line(row).into_iter().for_each(|line| places.set(at, line))
        });
        Self {
            columns: self
                .columns
                .iter()
                .map(|(heading, column)| (heading.clone(), column.take(rows)))
                .collect(),
            places,
        }
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.columns.first().map_or(0, |(_, column)| column.len())
    }
}
