//! Copying rows, as a policy picks them.

use std::ops::Range;

use super::Sparse;
use crate::linalg::NONE;
use crate::parallel::{self, Blocks};

impl Sparse {
    /// Becomes the given rows of `source`, reusing its memory. `NONE` gives an empty row.
    pub fn select(&mut self, source: &Self, rows: &[u32]) {
        self.select_padded(source, rows, 0);
    }

    /// A length that every row can be padded to at little cost, or else 0. Rows of one length
    /// are quicker to multiply, and can replace each other in place.
    pub fn even_length(&self) -> usize {
        let longest = self.longest;
        let near = longest <= 4 || 4 * longest * self.height() <= 5 * self.entries();
        if near && longest > 1 && self.runs.is_empty() { longest } else { 0 }
    }

    /// As [`select`](Self::select), with zeros on the diagonal to fill each row up to `length`.
    pub fn select_padded(&mut self, source: &Self, rows: &[u32], length: usize) {
        assert!(length == 0 || (rows.len() <= source.width && source.runs.is_empty()));
        let range_of = |row: u32| if row == NONE { 0..0 } else { source.range(row as usize) };
        let mut total = 0usize;
        (self.width, self.longest) = (source.width, source.longest.max(length));
        self.offsets.truncate(1);
        self.offsets.extend(rows.iter().map(|&row| {
            total += if length > 0 { length } else { range_of(row).len() };
            total as u32
        }));
        assert!(u32::try_from(total).is_ok());
        if total > self.values.capacity() {
            // Fresh zeroed memory is first touched by the threads that fill it.
            (self.columns, self.values) =
                (vec![0; total + total / 16], vec![0.0; total + total / 16]);
        }
        self.columns.resize(total, 0);
        self.values.resize(total, 0.0);
        self.runs.clear();
        if !source.runs.is_empty() {
            let run_of = |&row: &u32| *source.runs.get(row as usize).unwrap_or(&NONE);
            self.runs.extend(rows.iter().map(run_of));
        }

        let blocks = Blocks::new(rows.len(), total);
        let offsets = &self.offsets;
        let lengths = || blocks.ranges().map(|r| (offsets[r.end] - offsets[r.start]) as usize);
        let columns = parallel::parts(&mut self.columns, lengths());
        let values = parallel::parts(&mut self.values, lengths());
        parallel::map(blocks.ranges().zip(columns.zip(values)), |(range, (columns, values))| {
            let first = offsets[range.start] as usize;
            for row in range {
                let to = offsets[row] as usize - first..offsets[row + 1] as usize - first;
                source.copy_row(
                    range_of(rows[row]),
                    row as u32,
                    &mut columns[to.clone()],
                    &mut values[to],
                );
            }
        });
    }

    /// Copies some entries, and fills what room is left with zeros in the column `filler`.
    #[inline(always)]
    fn copy_row(&self, from: Range<usize>, filler: u32, columns: &mut [u32], values: &mut [f64]) {
        let (own_columns, own_values) = (&self.columns[from.clone()], &self.values[from]);
        if own_values.len() == values.len() && values.len() > 4 {
            columns.copy_from_slice(own_columns);
            return values.copy_from_slice(own_values);
        }
        assert!(own_values.len() <= values.len());
        for (at, (column, value)) in columns.iter_mut().zip(values).enumerate() {
            (*column, *value) =
                (*own_columns.get(at).unwrap_or(&filler), *own_values.get(at).unwrap_or(&0.0));
        }
    }

    /// Puts a row of `source` in the place of one of this matrix, if it fits. Only a matrix that is
    /// `padded` takes a shorter one.
    pub fn overwrite(&mut self, row: usize, source: &Self, from: usize, padded: bool) -> bool {
        let (to, range) = (self.range(row), source.range(from));
        let pads = padded && range.len() < to.len() && row < self.width && self.runs.is_empty();
        let fits = (to.len() == range.len() || pads) && source.width <= self.width;
        if fits {
            source.copy_row(range, row as u32, &mut self.columns[to.clone()], &mut self.values[to]);
            if let Some(run) = self.runs.get_mut(row) {
                *run = *source.runs.get(from).unwrap_or(&NONE);
            }
        }
        fits
    }
}
