//! From CSV to a table.

use std::io::Read;

use bellmap::{Column, Error, Observer, Progress, Result, Role, Table};
use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use csv::{ByteRecord, ReaderBuilder, Terminator};
use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::formula;
use crate::number::Numbers;

/// Bytes from which the encoding and the dialect are judged.
const SAMPLE: u64 = 1 << 16;
/// Rows that may stand above the headings.
const TITLE_ROWS: usize = 50;

fn unreadable(cause: impl std::fmt::Display) -> Error {
    Error::Input(cause.to_string())
}

/// Returns the first bytes of `input`, and all of it to read again.
fn peek(mut input: impl Read) -> Result<(Vec<u8>, impl Read)> {
    let mut sample = Vec::new();
    input.by_ref().take(SAMPLE).read_to_end(&mut sample).map_err(unreadable)?;
    Ok((sample.clone(), std::io::Cursor::new(sample).chain(input)))
}

/// The records of a file that are not blank.
struct Records<R> {
    reader: csv::Reader<R>,
    record: ByteRecord,
    /// The line on which the record ends.
    line: u64,
}

impl<R: Read> Records<R> {
    fn advance(&mut self) -> Result<bool> {
        while self.reader.read_byte_record(&mut self.record).map_err(unreadable)? {
            // The reader counts line feeds, of which a file from an old Mac has none.
            self.line = (self.reader.position().line() - 1).max(self.reader.position().record());
            if !self.record.as_slice().trim_ascii().is_empty() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn cells(&self) -> impl Iterator<Item = Result<&str>> {
        self.record.iter().map(|cell| match std::str::from_utf8(cell) {
            Ok(cell) => Ok(formula::restore(cell.trim())),
            Err(_) => Err(unreadable(format!(
                "line {}: this is not UTF-8 text; save the file as CSV in UTF-8",
                self.line
            ))),
        })
    }

    /// The first row that names a `state` column or, if none soon does, the first row of all.
    fn headings(&mut self) -> Result<(Vec<String>, bool)> {
        let mut first = None;
        for _ in 0..TITLE_ROWS {
            if !self.advance()? {
                break;
            }
            let cells =
                self.cells().map(|cell| cell.map(String::from)).collect::<Result<Vec<_>>>()?;
            if cells.len() > 1 && cells.iter().any(|cell| Role::of(cell) == Role::State) {
                return Ok((cells, true));
            }
            first.get_or_insert(cells);
        }
        Ok((first.ok_or_else(|| unreadable("the file is empty"))?, false))
    }
}

/// Reads CSV in any usual encoding, with commas, semicolons or tabs between its cells.
///
/// Blank rows and titles above the headings are skipped, and cells are trimmed. Each row of the
/// table knows its line.
pub fn read_csv(input: impl Read, observer: &dyn Observer) -> Result<Table> {
    let (sample, input) = peek(input)?;
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(&sample, (sample.len() as u64) < SAMPLE);
    // UTF-8 is passed through and checked cell by cell, so that no bad byte is replaced in silence.
    let encoding = Some(detector.guess(None, Utf8Detection::Allow))
        .filter(|encoding| encoding.name() != "UTF-8");
    let mut decoder = DecodeReaderBytesBuilder::new();
    let (sample, text) = peek(
        decoder
            .encoding(encoding)
            .bom_override(true)
            .utf8_passthru(true)
            .strip_bom(true)
            .build(input),
    )?;
    if sample.contains(&0) {
        return Err(unreadable(
            "this is not a text file, or it is UTF-16 with no byte-order mark; save it as CSV in UTF-8",
        ));
    }
    let sniffed = csv_nose::Sniffer::new().quote(csv_nose::Quote::Some(b'"')).sniff_bytes(&sample);
    let delimiter = sniffed.map_or(b',', |metadata| metadata.dialect.delimiter);
    let end_of_line = if sample.contains(&b'\n') { b"\n" } else { b"\r" };
    let mut builder = ReaderBuilder::new();
    builder
        .has_headers(false)
        .flexible(true)
        .delimiter(delimiter)
        .terminator(Terminator::Any(end_of_line[0]));
    let reader = builder.buffer_capacity(SAMPLE as usize).from_reader(text.chain(&end_of_line[..]));
    let mut records = Records { reader, record: ByteRecord::new(), line: 0 };

    let (headings, found) = records.headings()?;
    let blank = |heading: &String| match Role::of(heading).holds_labels() {
        true => Column::Integers(Vec::new()),
        false => Column::Numbers(Vec::new()),
    };
    let mut columns: Vec<Column> = headings.iter().map(blank).collect();
    let needed =
        headings.iter().rposition(|heading| !heading.is_empty()).map_or(0, |last| last + 1);
    let (mut table, mut numbers, mut rows) = (Table::default(), Numbers::new(delimiter), 0);
    while found && records.advance()? {
        let (line, cells) = (records.line, records.record.len());
        if cells < needed
            || records.record.iter().skip(needed).any(|cell| !cell.trim_ascii().is_empty())
        {
            return Err(unreadable(format!(
                "line {line} has {cells} cells, but there are {needed} headings; look for a missing \
                 cell, an open quotation mark or a decimal comma"
            )));
        }
        for (column, cell) in columns[..needed].iter_mut().zip(records.cells()) {
            let cell = cell?;
            match column {
                Column::Numbers(cells) => match numbers.read(cell, line) {
                    Some(number) => cells.push(number),
                    None => column.push_text(cell),
                },
                _ => column.push_text(cell),
            }
        }
        table.places.set(rows, line);
        rows += 1;
        if rows % 8192 == 0
            && observer.observe(Progress { stage: "reading", error: None }).is_break()
        {
            return Err(Error::Cancelled);
        }
    }
    if let Some(ambiguity) = numbers.ambiguity() {
        return Err(unreadable(ambiguity));
    }
    table.columns = headings.into_iter().zip(columns).take(needed).collect();
    Ok(table)
}
