//! Building a matrix on many threads from rows whose columns repeat.

use std::ops::Range;

use super::Sparse;
use crate::parallel::{self, Blocks};

/// Blocks that are merged before they are copied into place, while they are still in the cache.
const WAVE: usize = 64;

/// Adds up `K` numbers by column, for one row after another.
pub struct Merger<const K: usize> {
    /// A hash table of places, counted from 1. Those of earlier rows count as empty.
    places: Vec<u32>,
    /// The hash's multiplier. It is 0 once the table has a slot for every column.
    scatter: u32,
    width: usize,
    columns: Vec<u32>,
    sums: Vec<[f64; K]>,
    /// Where this row starts.
    first: usize,
}

impl<const K: usize> Merger<K> {
    fn new(width: usize, entries: usize) -> Self {
        let (columns, sums) = (Vec::with_capacity(entries), Vec::with_capacity(entries));
        let mut merger = Self { places: Vec::new(), scatter: 0, width, columns, sums, first: 0 };
        merger.make_table(2048);
        merger
    }

    fn make_table(&mut self, slots: usize) {
        let direct = 4 * slots >= self.width;
        self.scatter = if direct { 0 } else { 0x9e37_79b1 };
        self.places = vec![0; if direct { self.width.next_power_of_two() } else { slots }];
    }

    /// The column's slot in the table, and its place if this row has it.
    #[inline(always)]
    fn find(&self, column: u32) -> (usize, Option<usize>) {
        let mut slot = column.wrapping_add((column >> 8).wrapping_mul(self.scatter)) as usize;
        loop {
            slot &= self.places.len() - 1;
            match self.places[slot] as usize {
                place if place <= self.first => return (slot, None),
                place if self.columns[place - 1] == column => return (slot, Some(place - 1)),
                _ => slot += 0x1_0101,
            }
        }
    }

    #[inline(always)]
    pub fn add(&mut self, column: usize, terms: [f64; K]) {
        match self.find(column as u32) {
            (_, Some(place)) => (0..K).for_each(|k| self.sums[place][k] += terms[k]),
            (slot, None) => {
                self.columns.push(column as u32);
                self.sums.push(terms);
                self.places[slot] = self.columns.len() as u32;
                if 4 * (self.columns.len() - self.first) > self.places.len() && self.scatter != 0 {
                    self.grow();
                }
            }
        }
    }

    #[cold]
    fn grow(&mut self) {
        self.make_table(16 * self.places.len());
        for place in self.first..self.columns.len() {
            let (slot, _) = self.find(self.columns[place]);
            self.places[slot] = place as u32 + 1;
        }
    }
}

pub struct Merged {
    /// Of the first of the `K` sums. A row's columns are in order of appearance.
    pub matrix: Sparse,
    /// The second sum of each entry, if `K` is 2.
    pub seconds: Vec<f64>,
    /// What was returned for each row.
    pub returned: Vec<f64>,
}

impl Merged {
    /// The square matrix whose rows `fill` gives, in at most `terms` calls of [`Merger::add`].
    pub fn new<const K: usize>(
        size: usize,
        terms: usize,
        fill: impl Fn(usize, &mut Merger<K>) -> f64 + Sync,
    ) -> Self {
        let room = terms.min(size.saturating_mul(size));

        // Zeroed memory costs nothing until it is written.
        let (mut columns, mut values) = (vec![0; room], vec![0.0; room]);
        let mut seconds = vec![0.0; room * (K - 1)];
        let (mut offsets, mut returned) = (vec![0; size + 1], vec![0.0; size]);
        let blocks = Blocks::new(size, terms + size);
        let expected = (blocks.size.min(size) * room).div_ceil(size.max(1));
        let merge = |((rows, ends), returned): ((Range<usize>, &mut [u32]), &mut [f64])| {
            let mut merger = Merger::new(size, expected);
            for ((row, end), returned) in rows.zip(ends).zip(returned) {
                *returned = fill(row, &mut merger);
                merger.first = merger.columns.len();
                *end = merger.first as u32;
            }
            merger
        };
        let mut tasks = blocks.split(&mut offsets[1..]).zip(returned.chunks_mut(blocks.size));
        let mut starts = vec![0];
        while let wave @ [_, ..] = &parallel::map(tasks.by_ref().take(WAVE), merge)[..] {
            let (done, lengths) = (starts[starts.len() - 1], wave.iter().map(|block| block.first));
            lengths.clone().for_each(|len| starts.push(starts[starts.len() - 1] + len));
            let parts = parallel::parts(&mut columns[done..], lengths.clone())
                .zip(parallel::parts(&mut values[done..], lengths.clone()))
                .zip(parallel::parts(&mut seconds[done * (K - 1)..], lengths.map(|l| l * (K - 1))));
            parallel::map(wave.iter().zip(parts), |(block, ((columns, values), seconds))| {
                columns.copy_from_slice(&block.columns);
                values.iter_mut().zip(&block.sums).for_each(|(value, sums)| *value = sums[0]);
                seconds.iter_mut().zip(&block.sums).for_each(|(value, sums)| *value = sums[K - 1]);
            });
        }
        drop(tasks);
        let total = starts[starts.len() - 1];
        assert!(u32::try_from(total).is_ok());
        for (ends, start) in offsets[1..].chunks_mut(blocks.size).zip(starts) {
            ends.iter_mut().for_each(|end| *end += start as u32);
        }
        columns.truncate(total);
        values.truncate(total);
        seconds.truncate(total * (K - 1));
        Self { matrix: Sparse::new(size, offsets, columns, values), seconds, returned }
    }
}
