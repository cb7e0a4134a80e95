//! The names of states and actions.

use std::fmt;

use serde::Serialize;

use super::Column;
use super::text::{Text, Words};
use crate::{parallel, present};

/// The name of one state or action.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(untagged)]
pub enum Label<'a> {
    /// From a column of plain integers.
    Integer(i64),
    /// From any other column.
    Text(&'a str),
}

impl fmt::Display for Label<'_> {
    /// Control characters are escaped, so that a label cannot drive a terminal.
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Integer(number) => write!(out, "{number}"),
            Self::Text(text) => text.chars().try_for_each(|c| match c.is_control() {
                true => write!(out, "{}", c.escape_default()),
                false => write!(out, "{c}"),
            }),
        }
    }
}

/// Distinct labels, in the order of every array. Integers ascend; text is in order of appearance.
#[derive(Clone, Debug)]
pub struct Labels(Store);

#[derive(Clone, Debug)]
enum Store {
    Counting(usize),
    Integers(Vec<i64>),
    Text(Words),
}

/// The integer that is written exactly so: `7` and `-7`, but not `007`, `+7` or `7.0`.
pub(super) fn plain_integer(text: &str) -> Option<i64> {
    let digits = text.strip_prefix('-').unwrap_or(text);
    let plain = text == "0" || digits.starts_with(|c: char| ('1'..='9').contains(&c));
    plain.then(|| text.parse().ok())?
}

impl Labels {
    pub(crate) fn counting(len: usize) -> Self {
        Self(Store::Counting(len))
    }

    /// The labels of some columns together, and each column's entries as indices into them.
    pub(super) fn gather<const N: usize>(columns: [Column; N]) -> (Self, [Vec<u32>; N]) {
        let columns = columns.map(Column::into_labels);
        if columns.iter().all(Result::is_ok) {
            return Self::of_integers(columns.map(Result::unwrap_or_default));
        }
        // One column of integers that went through floats, as pandas does with a gap, joins the others.
        if columns.iter().any(Result::is_ok) {
            let whole = |word: &str| plain_integer(word.strip_suffix(".0")?);
            let integers = columns.each_ref().map(|own| {
                own.as_ref().map_or_else(|text| text.parse(whole).ok(), |all| Some(all.clone()))
            });
            if integers.iter().all(Option::is_some) {
                return Self::of_integers(integers.map(Option::unwrap_or_default));
            }
        }
        let mut words = Words::default();
        let codes = columns.map(|column| {
            words.adopt(
                column.map_or_else(|text| text, |all| all.iter().map(i64::to_string).collect()),
            )
        });
        (Self(Store::Text(words)), codes)
    }

    fn of_integers<const N: usize>(columns: [Vec<i64>; N]) -> (Self, [Vec<u32>; N]) {
        let all = || columns.iter().flatten().copied();
        let widen = |(low, high): (i64, i64), x: i64| (low.min(x), high.max(x));
        let ends = parallel::map(columns.iter().flat_map(|own| own.chunks(1 << 16)), |part| {
            <[i64; 2]>::from(part.iter().copied().fold((i64::MAX, i64::MIN), widen))
        });
        let (low, high) = ends.into_iter().flatten().fold((i64::MAX, i64::MIN), widen);
        let rows = columns[0].len() as u64;
        if high.abs_diff(low) > 4 * rows + 1024 {
            let mut sorted: Vec<i64> =
                all().collect::<rustc_hash::FxHashSet<_>>().into_iter().collect();
            sorted.sort_unstable();
            let index: rustc_hash::FxHashMap<i64, u32> = sorted.iter().copied().zip(0..).collect();
            let codes = columns.map(|column| column.iter().map(|x| index[x]).collect());
            return (Self(Store::Integers(sorted)), codes);
        }
        let mut index = vec![0u32; high.abs_diff(low) as usize + 1];
        all().for_each(|x| index[(x - low) as usize] = 1);
        let mut sorted = Vec::new();
        for (x, slot) in (low..=high).zip(&mut index).filter(|(_, slot)| **slot == 1) {
            *slot = sorted.len() as u32;
            sorted.push(x);
        }
        let counting = low == 0 && sorted.len() == index.len();
        let code = |x: i64| if counting { x as u32 } else { index[(x - low) as usize] };
        let codes =
            columns.map(|own| parallel::tabulate(own.len(), own.len(), |row| code(own[row])));
        (
            Self(if counting { Store::Counting(sorted.len()) } else { Store::Integers(sorted) }),
            codes,
        )
    }

    /// How many there are.
    pub fn len(&self) -> usize {
        match &self.0 {
            Store::Counting(len) => *len,
            Store::Integers(sorted) => sorted.len(),
            Store::Text(words) => words.len(),
        }
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The label at an index, which must be below [`len`](Self::len).
    pub fn get(&self, index: usize) -> Label<'_> {
        match &self.0 {
            Store::Counting(_) => Label::Integer(index as i64),
            Store::Integers(sorted) => Label::Integer(sorted[index]),
            Store::Text(words) => Label::Text(words.get(index)),
        }
    }

    /// All of them, in order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = Label<'_>> {
        (0..self.len()).map(|index| self.get(index))
    }

    /// The index of the label that is written as `text`.
    pub fn find(&self, text: &str) -> Option<usize> {
        match &self.0 {
            Store::Counting(len) => usize::try_from(plain_integer(text)?).ok().filter(|i| i < len),
            Store::Integers(sorted) => sorted.binary_search(&plain_integer(text)?).ok(),
            Store::Text(words) => words.find(text),
        }
    }

    /// As [`find`](Self::find), or an error that says what each `noun` is called.
    pub(crate) fn index(&self, noun: &str, text: &str) -> crate::Result<usize> {
        self.find(text).ok_or_else(|| crate::Error::Input(self.unknown(noun, text)))
    }

    /// Says that `text` is no `noun`, and what is.
    pub(crate) fn unknown(&self, noun: &str, text: &str) -> String {
        let known = present::some_of(self.iter(), 8);
        format!("there is no {noun} '{}'; the {noun}s are {known}", Label::Text(text))
    }

    /// A column of the labels at some indices. `None` gives an empty cell.
    pub(crate) fn column(&self, indices: impl Iterator<Item = Option<usize>> + Clone) -> Column {
        let integer = |index: Option<usize>| match self.get(index?) {
            Label::Integer(number) => Some(number),
            Label::Text(_) => None,
        };
        if let Some(integers) = indices.clone().map(integer).collect() {
            return Column::Integers(integers);
        }
        let mut text = Text::default();
        for index in indices {
            match index.map(|index| self.get(index)) {
                Some(Label::Text(word)) => text.push(word),
                Some(Label::Integer(number)) => text.push(&number.to_string()),
                None => text.push(""),
            }
        }
        Column::Text(text)
    }
}
