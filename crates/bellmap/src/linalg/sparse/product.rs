//! The one row kernel that every sweep uses.

use std::ops::Range;

use super::Sparse;
use crate::linalg::vector::{LANES, add_lanes, dot_here};
use crate::linalg::{NONE, span_of};
use crate::parallel::{self, vectorized};

impl Sparse {
    /// The product with `x`, to be read row by row.
    ///
    /// # Panics
    /// If `x` is shorter than a row.
    #[inline(always)]
    pub fn times<'a>(&'a self, x: &'a [f64]) -> Product<'a> {
        assert!(x.len() >= self.width);
        let (offsets, columns, values, runs) =
            (&self.offsets, &self.columns, &self.values, &self.runs);
        Product { offsets, columns, values, runs, x }
    }

    /// Sets `y[i]` to `finish(i, (Ax)[i])` for each row, and returns `digest` of each block of `y`.
    #[inline(always)]
    pub fn apply<R: Send>(
        &self,
        x: &[f64],
        y: &mut [f64],
        finish: impl Fn(usize, f64) -> f64 + Sync,
        digest: impl Fn(Range<usize>, &[f64]) -> R + Sync,
    ) -> Vec<R> {
        parallel::map(self.blocks().split(y), |(range, y)| {
            vectorized(
                #[inline(always)]
                || {
                    self.times(x).rows(range.clone(), y);
                    range.clone().zip(y.iter_mut()).for_each(|(row, y)| *y = finish(row, *y));
                    digest(range, y)
                },
            )
        })
    }
}

/// A matrix times a vector that is long enough for it.
#[derive(Clone, Copy)]
pub struct Product<'a> {
    offsets: &'a [u32],
    columns: &'a [u32],
    values: &'a [f64],
    runs: &'a [u32],
    x: &'a [f64],
}

impl Product<'_> {
    /// Sets `y` to the products of some consecutive rows.
    #[inline(always)]
    pub fn rows(&self, rows: Range<usize>, y: &mut [f64]) {
        // A stretch of rows of one length needs no offsets and no branches.
        const STRETCH: usize = 32;
        for (first, y) in rows.step_by(STRETCH).zip(y.chunks_mut(STRETCH)) {
            let offsets = &self.offsets[first..=first + y.len()];
            let len = offsets[1] - offsets[0];
            let uneven = offsets
                .iter()
                .zip(&offsets[1..])
                .fold(0, |uneven, (from, to)| uneven | ((to - from) ^ len));
            let range = offsets[0] as usize..offsets[y.len()] as usize;
            match if uneven == 0 { len } else { 0 } {
                1 => self.even_rows::<1>(range, y),
                2 => self.even_rows::<2>(range, y),
                3 => self.even_rows::<3>(range, y),
                4 => self.even_rows::<4>(range, y),
                5 => self.even_rows::<5>(range, y),
                6 => self.even_rows::<6>(range, y),
                _ => {
                    for (row, y) in (first..).zip(y) {
                        *y = self.row(row);
                    }
                }
            }
        }
    }

    #[inline(always)]
    fn even_rows<const LEN: usize>(&self, range: Range<usize>, y: &mut [f64]) {
        let rows = self.columns[range.clone()]
            .as_chunks::<LEN>()
            .0
            .iter()
            .zip(self.values[range].as_chunks::<LEN>().0);
        for ((columns, values), y) in rows.zip(y) {
            *y = self.short(columns, values);
        }
    }

    #[inline(always)]
    fn at(&self, column: u32) -> f64 {
        // SAFETY: callers pass the matrix's own columns. Each is below the width, and `times`
        // checked that `x` is that long.
        unsafe { *self.x.get_unchecked(column as usize) }
    }

    /// The product of a row with fewer entries than there are lanes.
    #[inline(always)]
    fn short(&self, columns: &[u32], values: &[f64]) -> f64 {
        // Closures here would not always be inlined.
        macro_rules! term {
            ($k:literal) => {
                values[$k] * self.at(columns[$k])
            };
            ($k:literal, $l:literal) => {
                term!($k) + term!($l)
            };
        }

        match values.len() {
            0 => 0.0,
            1 => term!(0),
            2 => term!(0, 1),
            3 => term!(0, 1) + term!(2),
            4 => term!(0, 1) + term!(2, 3),
            5 => term!(0, 1) + term!(2, 3) + term!(4),
            6 => term!(0, 1) + term!(2, 3) + term!(4, 5),
            _ => term!(0, 1) + term!(2, 3) + (term!(4, 5) + term!(6)),
        }
    }

    #[inline(always)]
    pub fn row(&self, row: usize) -> f64 {
        let range = span_of(self.offsets, row);
        // SAFETY: the offsets of a `Sparse` ascend to the length of both arrays.
        let (columns, values) = unsafe {
            (self.columns.get_unchecked(range.clone()), self.values.get_unchecked(range))
        };
        if values.len() < LANES {
            return self.short(columns, values);
        }
        if let Some(&first) = self.runs.get(row).filter(|&&first| first != NONE) {
            return dot_here(values, &self.x[first as usize..][..values.len()]);
        }
        let ((columns, last_columns), (values, last_values)) =
            (columns.as_chunks::<LANES>(), values.as_chunks::<LANES>());
        let mut sum = self.short(last_columns, last_values);
        for (columns, values) in columns.iter().zip(values) {
            sum += add_lanes(std::array::from_fn(|lane| values[lane] * self.at(columns[lane])));
        }
        sum
    }

    /// Starts loading a row that will be read soon.
    #[inline(always)]
    pub fn prefetch(&self, row: usize) {
        #[cfg(target_arch = "x86_64")]
        {
            use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
            let first = self.offsets[row] as usize;
            let values = self.values.as_ptr().wrapping_add(first);
            for address in [
                values.cast(),
                values.wrapping_add(LANES).cast(),
                self.columns.as_ptr().wrapping_add(first).cast(),
            ] {
                // SAFETY: a prefetch is only a hint, and cannot fault at any address.
                unsafe { _mm_prefetch::<_MM_HINT_T0>(address) };
            }
        }
        let _ = row;
    }
}
