//! Pieces that the answers' text and JSON forms share.

use std::fmt::{self, Write};

use serde::{Serialize, Serializer};

use crate::Labels;

/// Rows of a table that fit on a screen.
pub const SHOWN_ROWS: usize = 20;

/// Serialises an object with the given keys.
macro_rules! object {
    ($serializer:expr, { $($key:literal: $value:expr,)* }) => {{
        let mut object = $serializer.serialize_map(None)?;
        $(serde::ser::SerializeMap::serialize_entry(&mut object, $key, &$value)?;)*
        serde::ser::SerializeMap::end(object)
    }};
}
pub(crate) use object;

/// The one of `all` that has a name, whatever its case and whichever of `-` and `_` it uses.
pub fn choose<T: Copy>(
    all: &[T],
    name: impl Fn(T) -> &'static str,
    text: &str,
) -> crate::Result<T> {
    let plain = |text: &str| text.to_lowercase().replace('_', "-");
    all.iter().copied().find(|&each| plain(name(each)) == plain(text)).ok_or_else(|| {
        let names = some_of(all.iter().map(|&each| name(each)), all.len());
        crate::Error::Input(format!("'{text}' is not one of {names}"))
    })
}

/// A number in JSON, which has no infinities: those become `"inf"` and `"-inf"`.
#[derive(Clone, Copy)]
pub struct Number(pub f64);

impl Serialize for Number {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            x if x.is_infinite() => serializer.collect_str(&x),
            // Adding 0 turns -0 into 0.
            x => serializer.serialize_f64(x + 0.0),
        }
    }
}

/// An object keyed by label, less the labels whose entry is `None`.
pub struct Keyed<'a, F>(pub &'a Labels, pub F);

impl<T: Serialize, F: Fn(usize) -> Option<T>> Serialize for Keyed<'_, F> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let entries = (0..self.0.len()).filter_map(|i| Some((self.0.get(i), self.1(i)?)));
        serializer.collect_map(entries)
    }
}

/// An object with the keys and values that an iterator gives.
pub struct Entries<I>(pub I);

impl<K: Serialize, V: Serialize, I: Iterator<Item = (K, V)> + Clone> Serialize for Entries<I> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.clone())
    }
}

/// An object with a number for each label.
pub fn numbers<'a>(labels: &'a Labels, numbers: &'a [f64]) -> impl Serialize + 'a {
    Keyed(labels, |i: usize| Some(Number(numbers[i])))
}

/// `x` to some significant digits, with no trailing zeros.
pub fn digits(x: f64, count: usize) -> String {
    let rounded = format!("{x:.*e}", count - 1).parse().unwrap_or(x) + 0.0;
    if rounded == 0.0 || (1e-4..1e9).contains(&rounded.abs()) {
        format!("{rounded}")
    } else {
        format!("{rounded:e}")
    }
}

/// `x` to six digits, or 0 if it is within `error` of that.
pub fn within(x: f64, error: f64) -> String {
    digits(if x.abs() <= error && error.is_finite() { 0.0 } else { x }, 6)
}

/// An error bound to two digits, rounded up.
pub fn bound(error: f64) -> String {
    if error == 0.0 { "0".into() } else { format!("{:.1e}", 1.05 * error) }
}

/// Two numbers to the same decimal place: three digits of the larger, or enough to tell them apart.
pub fn apart(a: f64, b: f64) -> (String, String) {
    let gap = (a - b).abs();
    let larger = a.abs().max(b.abs());
    let places = match gap > 0.0 && gap.is_finite() {
        true => (2.0 - larger.log10().floor()).max(1.0 - gap.log10().floor()).max(0.0),
        false => return (digits(a, 3), digits(b, 3)),
    };
    let show = |x: f64| {
        let count = places + 1.0 + x.abs().log10().floor();
        if count >= 1.0 { digits(x, count.min(17.0) as usize) } else { "0".into() }
    };
    (show(a), show(b))
}

/// "1,024".
pub fn grouped(number: usize) -> String {
    let plain = number.to_string();
    let groups: Vec<_> = plain.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
    groups.join(",")
}

/// "1 state", "1,024 states".
pub fn count(number: usize, noun: &str) -> String {
    format!("{} {noun}{}", grouped(number), if number == 1 { "" } else { "s" })
}

/// The first few items, and how many more there are.
pub fn some_of(items: impl Iterator<Item = impl fmt::Display>, most: usize) -> String {
    let (mut list, mut more) = (Vec::new(), 0);
    for item in items {
        if list.len() < most { list.push(item.to_string()) } else { more += 1 }
    }
    list.join(", ") + &if more > 0 { format!(" and {more} more") } else { String::new() }
}

/// Writes the first `most` of `len` rows in aligned columns under their headings.
pub fn grid(
    out: &mut impl Write,
    headings: &[&str],
    len: usize,
    most: usize,
    row: impl Fn(usize) -> Vec<String>,
) -> fmt::Result {
    let mut rows = vec![headings.iter().map(|heading| heading.to_string()).collect::<Vec<_>>()];
    rows.extend((0..len.min(most)).map(row));
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max();
    let widths: Vec<usize> = (0..headings.len()).filter_map(width).collect();
    for row in &rows {
        let cells = row.iter().zip(&widths).map(|(cell, &width)| format!("  {cell:width$}"));
        write!(out, "\n{}", cells.collect::<String>().trim_end())?;
    }
    if len > most {
        write!(out, "\n  ... and {}", count(len - most, "more row"))?;
    }
    Ok(())
}

/// Writes each state's potential, as 0 where it is within `error` of that.
pub fn potential(
    out: &mut impl Write,
    states: &Labels,
    potential: &[f64],
    error: f64,
) -> fmt::Result {
    grid(out, &["state", "potential"], states.len(), SHOWN_ROWS, |state| {
        vec![states.get(state).to_string(), within(potential[state], error)]
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn close_numbers_are_told_apart() {
        assert_eq!(apart(0.071404, 0.542026), ("0.071".into(), "0.542".into()));
        assert_eq!(apart(-100.0, -12.2479), ("-100".into(), "-12".into()));
        assert_eq!(apart(10.0, 10.00001), ("10".into(), "10.00001".into()));
        assert_eq!(apart(1e-17, 7.1e-10), ("0".into(), "7.1e-10".into()));
        assert_eq!(apart(f64::NEG_INFINITY, 2.0), ("-inf".into(), "2".into()));
    }

    #[test]
    fn counts_are_grouped() {
        assert_eq!(count(1, "row"), "1 row");
        assert_eq!(count(1_234_567, "row"), "1,234,567 rows");
    }
}
