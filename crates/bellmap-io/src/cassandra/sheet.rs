//! Rows of numbers that are written through wildcards, where later entries overwrite earlier ones.
//!
//! Nothing is expanded until a row is asked for, so `* : * : * 0` costs nothing.

use rustc_hash::FxHashMap;

/// Stands for every index.
pub const ANY: u32 = u32::MAX;
/// Stands for the column that is the row's own second index, as in `identity`.
pub const DIAGONAL: u32 = u32::MAX - 1;
pub type Key = [u32; 3];

/// What was written under one key, with when.
#[derive(Default)]
struct Writes {
    /// The last value that was given to every column.
    fill: Option<(usize, f64)>,
    /// The columns that were set after that.
    entries: Vec<(usize, u32, f64)>,
}

#[derive(Default)]
pub struct Sheet {
    writes: FxHashMap<Key, Writes>,
    /// Which of the eight patterns of wildcards occur.
    patterns: u8,
    clock: usize,
}

/// One row: `fill` in every column but those of `entries`, which ascend.
#[derive(Default)]
pub struct Row {
    pub fill: f64,
    pub entries: Vec<(usize, u32, f64)>,
}

impl Row {
    pub fn get(&self, column: u32) -> f64 {
        self.entries
            .binary_search_by_key(&column, |entry| entry.1)
            .map_or(self.fill, |at| self.entries[at].2)
    }

    pub fn sum(&self, width: usize) -> f64 {
        self.fill * (width - self.entries.len()) as f64
            + self.entries.iter().map(|entry| entry.2).sum::<f64>()
    }
}

impl Sheet {
    pub fn set(&mut self, key: Key, column: u32, value: f64) {
        self.clock += 1;
        self.patterns |= 1 << (0..3).map(|k| u8::from(key[k] == ANY) << k).sum::<u8>();
        let writes = self.writes.entry(key).or_default();
        match column {
            ANY => *writes = Writes { fill: Some((self.clock, value)), entries: Vec::new() },
            _ => writes.entries.push((self.clock, column, value)),
        }
    }

    /// The number of writes so far.
    pub fn written(&self) -> u64 {
        self.clock as u64
    }

    /// Works out a row, and returns the number of entries that it took.
    pub fn resolve(&self, key: Key, row: &mut Row) -> usize {
        let patterns = (0..8).filter(|pattern| self.patterns >> pattern & 1 == 1);
        let mut since = 0;
        row.fill = 0.0;
        row.entries.clear();
        for writes in patterns.filter_map(|pattern| {
            self.writes.get(&[0, 1, 2].map(|k| if pattern >> k & 1 == 1 { ANY } else { key[k] }))
        }) {
            (since, row.fill) =
                writes.fill.filter(|fill| fill.0 > since).unwrap_or((since, row.fill));
            row.entries.extend(writes.entries.iter().map(|&(when, column, value)| {
                (when, if column == DIAGONAL { key[1] } else { column }, value)
            }));
        }
        let work = row.entries.len();
        row.entries.retain(|entry| entry.0 > since);
        row.entries.sort_unstable_by_key(|&(when, column, _)| (column, usize::MAX - when));
        row.entries.dedup_by_key(|entry| entry.1);
        work
    }
}
