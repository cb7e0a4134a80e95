//! From whole lines of delimited text to columns.

use bellmap::{Column, Result, Role, Table};
use csv::{ByteRecord, ReaderBuilder, Terminator};

use super::number::Marks;
use crate::{formula, refuse, unreadable};

#[derive(Clone, Copy)]
pub struct Dialect {
    pub delimiter: u8,
    pub end_of_line: u8,
}

pub fn text_of(cell: &[u8], line: u64) -> Result<&str> {
    match std::str::from_utf8(cell) {
        Ok(cell) => {
            // The library sees quotation marks only right after a delimiter, but people type `a, "b"`.
            let quoted = cell
                .strip_prefix(' ')
                .and_then(|rest| rest.trim().strip_prefix('"')?.strip_suffix('"'));
            Ok(formula::restore(quoted.unwrap_or(cell).trim()))
        }
        Err(_) => refuse!("line {line}: this is not UTF-8 text; save the file as CSV in UTF-8"),
    }
}

impl Dialect {
    /// Whether cells are parted by runs of blanks.
    pub fn is_spaced(self) -> bool {
        self.delimiter == b' '
    }

    pub fn lines(self, text: &[u8]) -> u64 {
        memchr::memchr_iter(self.end_of_line, text).count() as u64
    }

    /// Gives each record that is not blank, with the line that it ends on and the bytes up to there,
    /// for as long as `take` returns true.
    pub fn records(
        self,
        text: &[u8],
        first_line: u64,
        mut take: impl FnMut(&ByteRecord, u64, usize) -> Result<bool>,
    ) -> Result<()> {
        let mut builder = ReaderBuilder::new();
        builder
            .has_headers(false)
            .flexible(true)
            .delimiter(self.delimiter)
            .terminator(Terminator::Any(self.end_of_line));
        let (mut reader, mut record, mut line, mut done) =
            (builder.from_reader(text), ByteRecord::new(), first_line - 1, 0);
        while reader.read_byte_record(&mut record).map_err(unreadable)? {
            let end = reader.position().byte() as usize;
            (line, done) = (line + self.lines(&text[done..end]), end);
            if self.is_spaced() {
                record = record.iter().filter(|cell| !cell.trim_ascii().is_empty()).collect();
            }
            if !record.as_slice().trim_ascii().is_empty() && !take(&record, line, end)? {
                break;
            }
        }
        Ok(())
    }
}

#[derive(Clone, Copy)]
enum Cell<'a> {
    Integer(i64),
    Number(f64),
    Other(&'a [u8]),
}

/// A label that is a plain integer of up to 18 digits, and its length.
#[inline(always)]
fn plain_integer(text: &[u8]) -> Option<(Cell<'static>, usize)> {
    let (mut value, mut len) = (0, 0);
    while let Some(digit) =
        text.get(len).map(|c| c.wrapping_sub(b'0')).filter(|&digit| digit < 10 && len < 18)
    {
        (value, len) = (10 * value + i64::from(digit), len + 1);
    }
    (len == 1 || (len > 1 && text[0] != b'0')).then_some((Cell::Integer(value), len))
}

/// What stands between a first quotation mark and the next, if that is on the same line, and the
/// length with both.
#[inline(always)]
fn quoted_word(text: &[u8], end_of_line: u8) -> Option<(Cell<'_>, usize)> {
    let end = 1 + text[1..].iter().position(|&c| c == b'"' || c == end_of_line)?;
    (text[end] == b'"').then_some((Cell::Other(&text[1..end]), end + 1))
}

pub struct Rows {
    pub table: Table,
    pub marks: Marks,
    rows: usize,
}

impl Rows {
    #[inline(always)]
    fn add<'a>(
        &mut self,
        cells: impl ExactSizeIterator<Item = Cell<'a>> + Clone,
        line: u64,
    ) -> Result<()> {
        let (columns, is_blank) = (
            &mut self.table.columns,
            |cell| matches!(cell, Cell::Other(text) if text.trim_ascii().is_empty()),
        );
        let is_comment = cells.len() < columns.len()
            && matches!(
                (cells.len(), cells.clone().next()),
                (_, Some(Cell::Other([b'#', b' ', ..]))) | (1, Some(Cell::Other([b'#', ..])))
            );
        if is_comment || cells.clone().all(is_blank) {
            return Ok(());
        } else if cells.len() < columns.len() || !cells.clone().skip(columns.len()).all(is_blank) {
            refuse!(
                "line {line} has {} cell{}, but there are {} headings; look for a missing \
                 cell, an open quotation mark or a decimal comma",
                cells.len(),
                if cells.len() == 1 { "" } else { "s" },
                columns.len()
            );
        }
        for ((_, column), cell) in columns.iter_mut().zip(cells) {
            match (cell, &mut *column) {
                (Cell::Integer(value), Column::Integers(cells)) => cells.push(value),
                (Cell::Number(value), Column::Numbers(cells)) => cells.push(value),
                (Cell::Other(text), Column::Numbers(cells)) => {
                    match self.marks.read(text_of(text, line)?, line) {
                        Some(value) => cells.push(value),
                        None => column.push_text(text_of(text, line)?),
                    }
                }
                (Cell::Other(text), _) => column.push_text(text_of(text, line)?),
                _ => unreachable!("a cell is read as its column's type"),
            }
        }
        self.table.places.set(self.rows, line);
        self.rows += 1;
        Ok(())
    }

    /// Reads in one pass, with each plain number parsed where it lies. It stops before a record whose
    /// quotation marks do more than enclose a word, and gives that record's byte and line.
    fn add_plain(
        &mut self,
        text: &[u8],
        Dialect { delimiter, end_of_line }: Dialect,
        mut line: u64,
    ) -> Result<(usize, u64)> {
        let (mut done, mut at, mut cells) = (0, 0, Vec::new());
        while at < text.len() {
            let rest = &text[at..];
            let is_end = |c: &u8| *c == delimiter || *c == end_of_line;
            let plain = match self.table.columns.get(cells.len()) {
                _ if rest[0] == b'"' => quoted_word(rest, end_of_line),
                Some((_, Column::Integers(_))) => plain_integer(rest),
                Some((_, Column::Numbers(_))) => fast_float2::parse_partial(rest)
                    .ok()
                    .map(|(value, len)| (Cell::Number(value), len)),
                _ => None,
            };
            let plain = plain.map(|(cell, len)| {
                (cell, len + usize::from(end_of_line == b'\n' && rest.get(len) == Some(&b'\r')))
            });
            let (cell, len) = match plain.filter(|&(_, len)| rest.get(len).is_some_and(is_end)) {
                Some(plain) => plain,
                None if rest[0] == b'"' => break,
                None => {
                    let len = rest.iter().position(is_end).unwrap_or(rest.len());
                    (Cell::Other(&rest[..len]), len)
                }
            };
            if self.marks.point.is_none()
                && matches!(cell, Cell::Number(_))
                && rest[..len].contains(&b'.')
            {
                self.marks.point = Some(line);
            }
            cells.push(cell);
            at += len + 1;
            if rest.get(len) != Some(&delimiter) {
                self.add(cells.iter().copied(), line)?;
                cells.clear();
                (done, line) = (at.min(text.len()), line + 1);
            }
        }
        Ok((done, line))
    }

    /// `text` ends with the end of a line.
    pub fn read(
        text: &[u8],
        dialect: Dialect,
        headings: &[String],
        lines: std::ops::Range<u64>,
    ) -> Result<Self> {
        let room = ((lines.end - lines.start) as usize).min(text.len() / headings.len().max(1));
        let blank = |heading: &String| match Role::of(heading).holds_labels()
            || Role::of(heading) == Role::Time
        {
            true => (heading.clone(), Column::Integers(Vec::with_capacity(room))),
            false => (heading.clone(), Column::Numbers(Vec::with_capacity(room))),
        };
        let mut rows = Self {
            table: Table { columns: headings.iter().map(blank).collect(), ..Table::default() },
            marks: Marks::default(),
            rows: 0,
        };
        let (done, line) = match dialect.is_spaced() {
            true => (0, lines.start),
            false => rows.add_plain(text, dialect, lines.start)?,
        };
        dialect.records(&text[done..], line, |record, line, _| {
            // With a cell for each heading, `#` is a label, as of a wall in a grid.
            let is_comment =
                dialect.is_spaced() && &record[0] == b"#" && record.len() != headings.len();
            if !is_comment {
                rows.add(record.iter().map(Cell::Other), line)?;
            }
            Ok(true)
        })?;
        Ok(rows)
    }
}
