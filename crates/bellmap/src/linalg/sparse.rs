//! Compressed sparse rows, and the one row kernel that every sweep uses.

use std::ops::Range;

use super::vector::{LANES, add_lanes, dot_here};
use super::{NONE, accumulate, span_of};
use crate::parallel::{self, Blocks, vectorized};

/// A matrix in compressed rows.
///
/// The kernel skips bounds checks, relying on this: the offsets ascend to the number of entries,
/// and every column is below `width`. Only this file can change the fields.
#[derive(Clone, Debug)]
pub struct Sparse {
    width: usize,
    offsets: Vec<u32>,
    columns: Vec<u32>,
    values: Vec<f64>,
    /// For each row, its first column if its columns are consecutive, else `NONE`.
    /// Empty if no row gains from it.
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
            if runs.iter().any(|&run| run != NONE) {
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

    pub fn all_offsets(&self) -> &[u32] {
        &self.offsets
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
        let term = |k: usize| values[k] * self.at(columns[k]);
        let four = || (term(0) + term(1)) + (term(2) + term(3));
        match values.len() {
            0 => 0.0,
            1 => term(0),
            2 => term(0) + term(1),
            3 => term(0) + term(1) + term(2),
            4 => four(),
            5 => four() + term(4),
            6 => four() + (term(4) + term(5)),
            _ => four() + (term(4) + term(5) + term(6)),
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
