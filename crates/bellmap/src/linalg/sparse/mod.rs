//! Compressed sparse rows.

mod merge;
mod product;
mod select;

use std::ops::Range;

pub use merge::Merged;

use super::vector::LANES;
use super::{NONE, accumulate, span_of};
use crate::parallel::{self, Blocks};

/// A matrix in compressed rows.
///
/// The kernel skips bounds checks, relying on this: the offsets ascend to the number of entries,
/// and every column is below `width`. Only this module can change the fields.
#[derive(Clone, Debug)]
pub struct Sparse {
    width: usize,
    offsets: Vec<u32>,
    columns: Vec<u32>,
    values: Vec<f64>,
    /// For each row, its first column if its columns are consecutive, else `NONE`.
    /// Empty unless most entries gain from it.
    runs: Vec<u32>,
    /// No row is longer.
    longest: usize,
}

impl Sparse {
    /// # Panics
    /// If the arrays are not a matrix of this width.
    pub fn new(width: usize, offsets: Vec<u32>, columns: Vec<u32>, values: Vec<f64>) -> Self {
        assert!(offsets.is_sorted() && columns.len() == values.len());
        assert_eq!(offsets.last().map(|&end| end as usize), Some(columns.len()));
        assert!(columns.iter().copied().max().is_none_or(|column| (column as usize) < width));
        let longest = offsets.windows(2).map(|two| two[1] - two[0]).max().unwrap_or(0) as usize;
        let mut matrix = Self { width, offsets, columns, values, runs: Vec::new(), longest };
        if matrix.entries() >= LANES * matrix.height() {
            let runs = parallel::tabulate(matrix.height(), matrix.entries(), |row| {
                match matrix.columns(row) {
                    all @ [first, ..] if all.windows(2).all(|two| two[0] + 1 == two[1]) => *first,
                    _ => NONE,
                }
            });
            let in_runs =
                (0..runs.len()).filter(|&row| runs[row] != NONE).map(|row| matrix.range(row).len());
            if 2 * in_runs.sum::<usize>() >= matrix.entries() {
                matrix.runs = runs;
            }
        }
        matrix
    }

    /// A matrix with no rows yet.
    pub fn empty(width: usize) -> Self {
        Self::with_capacity(width, 0, 0)
    }

    /// A matrix with no rows yet, and room for some.
    pub fn with_capacity(width: usize, rows: usize, entries: usize) -> Self {
        let mut offsets = Vec::with_capacity(rows + 1);
        offsets.push(0);
        Self {
            width,
            offsets,
            columns: Vec::with_capacity(entries),
            values: Vec::with_capacity(entries),
            runs: Vec::new(),
            longest: 0,
        }
    }

    /// Removes every row.
    pub fn clear(&mut self) {
        self.offsets.truncate(1);
        self.columns.clear();
        self.values.clear();
        self.runs.clear();
    }

    /// Adds a row of `source`, with each value replaced by `rule(column, value)`.
    #[inline(always)]
    pub fn push_mapped(&mut self, source: &Self, row: usize, rule: impl Fn(usize, f64) -> f64) {
        self.push_row(source.row(row).map(|(column, value)| (column as u32, rule(column, value))));
    }

    /// # Panics
    /// If a column is not below the width.
    #[inline]
    pub fn push_row(&mut self, entries: impl IntoIterator<Item = (u32, f64)>) {
        self.runs.clear();
        for (column, value) in entries {
            assert!((column as usize) < self.width);
            self.columns.push(column);
            self.values.push(value);
        }
        self.longest = self.longest.max(self.columns.len() - self.offsets[self.height()] as usize);
        self.offsets.push(u32::try_from(self.columns.len()).expect("under 2^32 entries"));
    }

    /// The entries whose row and column pass `keep`.
    pub fn filtered(&self, keep: impl Fn(usize, usize) -> bool) -> Self {
        let mut kept = Self::empty(self.width);
        for row in 0..self.height() {
            let entries = self.row(row).filter(|&(column, _)| keep(row, column));
            kept.push_row(entries.map(|(column, value)| (column as u32, value)));
        }
        kept
    }

    /// The transpose of the first `height` columns, as a matrix of the same width as this one.
    pub fn transposed(&self, height: usize) -> Self {
        let mut offsets = vec![0; height + 1];
        for &column in self.columns.iter().filter(|&&column| (column as usize) < height) {
            offsets[column as usize + 1] += 1;
        }
        accumulate(&mut offsets);
        let mut free = offsets.clone();
        let total = offsets[height] as usize;
        let (mut columns, mut values) = (vec![0; total], vec![0.0; total]);
        for row in 0..self.height() {
            for (column, value) in self.row(row).filter(|&(column, _)| column < height) {
                let at = free[column] as usize;
                (columns[at], values[at]) = (row as u32, value);
                free[column] += 1;
            }
        }
        Self::new(self.width.max(self.height()), offsets, columns, values)
    }

    #[inline(always)]
    pub fn height(&self) -> usize {
        self.offsets.len() - 1
    }

    #[inline(always)]
    pub fn width(&self) -> usize {
        self.width
    }

    #[inline(always)]
    pub fn entries(&self) -> usize {
        self.columns.len()
    }

    /// Where a row's entries stand among all entries.
    #[inline(always)]
    pub fn range(&self, row: usize) -> Range<usize> {
        span_of(&self.offsets, row)
    }

    /// The row that holds an entry.
    pub fn row_of(&self, entry: usize) -> usize {
        self.offsets.partition_point(|&first| first as usize <= entry) - 1
    }

    /// Where the entries of some consecutive rows stand.
    #[inline(always)]
    pub fn range_of_rows(&self, rows: Range<usize>) -> Range<usize> {
        self.offsets[rows.start] as usize..self.offsets[rows.end] as usize
    }

    #[inline(always)]
    pub fn columns(&self, row: usize) -> &[u32] {
        &self.columns[self.range(row)]
    }

    #[inline(always)]
    pub fn row(&self, row: usize) -> impl Iterator<Item = (usize, f64)> + Clone {
        let entries = self.columns(row).iter().zip(&self.values[self.range(row)]);
        entries.map(|(&column, &value)| (column as usize, value))
    }

    pub fn all_columns(&self) -> &[u32] {
        &self.columns
    }

    pub fn all_values(&self) -> &[f64] {
        &self.values
    }

    /// The most roundings that a term of a row's product goes through.
    pub fn depth(&self) -> usize {
        self.longest.min(self.longest / LANES + LANES + 2)
    }

    /// The cost of a product, in entries that are read through their column.
    pub fn cost(&self) -> f64 {
        (self.entries() / if self.runs.is_empty() { 1 } else { 4 } + self.height()) as f64
    }

    /// Blocks of rows for a product.
    pub fn blocks(&self) -> Blocks {
        Blocks::new(self.height(), self.entries() + 2 * self.height())
    }
}
