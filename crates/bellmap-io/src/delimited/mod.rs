//! From CSV and its relatives to tables, with blocks of lines parsed on all threads.

mod number;
mod rows;

use std::io::Read;
use std::ops::Range;

use bellmap::{Observer, Result, Table};
use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs_io::DecodeReaderBytesBuilder;
use number::Marks;
pub use number::number;
use rows::{Dialect, Rows, text_of};

use crate::input::{Meter, peek};
use crate::source::{Headings, Sink};
use crate::{refuse, unreadable};

/// The bytes in a block. The encoding is judged from the first.
const BLOCK: u64 = 1 << 20;
/// The bytes from which the delimiter is judged.
const SAMPLE: usize = 1 << 12;
const LONGEST_RECORD: usize = 1 << 26;
/// Rows that may stand above the headings.
const TITLE_ROWS: usize = 200;

/// Cuts text into blocks of whole records.
struct Blocks<R> {
    text: R,
    dialect: Dialect,
    /// What was read beyond the last block.
    rest: Vec<u8>,
    line: u64,
    is_over: bool,
}

impl<R: Read> Blocks<R> {
    /// The end of the last line that ends outside quotation marks, or inside them if a stray one is
    /// all that says otherwise.
    fn cut(&self, text: &[u8]) -> Option<usize> {
        let Dialect { delimiter, end_of_line } = self.dialect;
        let (mut cut, mut opened, mut closed) = (None, false, 0);
        let last_line = |range: Range<usize>| {
            memchr::memrchr(end_of_line, &text[range.clone()]).map(|at| range.start + at + 1)
        };
        for at in memchr::memchr_iter(b'"', text) {
            if opened {
                (opened, closed) = (false, at + 1);
            } else if at == closed || [delimiter, end_of_line].contains(&text[at - 1]) {
                (opened, cut) = (true, last_line(closed..at).or(cut));
            }
        }
        if opened { cut } else { last_line(closed..text.len()).or(cut) }
    }

    fn next(&mut self) -> Result<Option<(Vec<u8>, Range<u64>)>> {
        let mut block = std::mem::take(&mut self.rest);
        while !self.is_over {
            let wanted = BLOCK.max(block.len() as u64);
            block.reserve(wanted as usize + 1);
            self.is_over =
                (self.text.by_ref().take(wanted).read_to_end(&mut block).map_err(unreadable)?
                    as u64)
                    < wanted;
            if self.is_over {
                block.push(self.dialect.end_of_line);
            } else if let Some(cut) = self.cut(&block) {
                self.rest = block.split_off(cut);
                break;
            } else if block.len() > LONGEST_RECORD {
                refuse!(
                    "line {} runs on for over 64 MB; look for an open quotation mark",
                    self.line
                );
            }
        }
        let lines = self.line..self.line + self.dialect.lines(&block);
        self.line = lines.end;
        Ok((!block.is_empty()).then_some((block, lines)))
    }
}

/// The row of headings, if one soon comes, with the line and the byte that it ends on.
fn find_headings(
    block: &[u8],
    dialect: Dialect,
    known: Headings,
) -> Result<Option<(Vec<String>, u64, usize)>> {
    let (mut found, mut tried) = (None, 0);
    dialect.records(block, 1, |record, line, end| {
        let cells = record
            .iter()
            .map(|cell| text_of(cell, line).map(String::from))
            .collect::<Result<Vec<_>>>()?;
        (found, tried) = (known.are(&cells).then_some((cells, line, end)), tried + 1);
        Ok(found.is_none() && tried < TITLE_ROWS)
    })?;
    Ok(found)
}

/// NumPy writes a `#` over no column, and R and pandas write nothing over the rows' numbers.
fn align(headings: &mut Vec<String>, rows: &[u8], dialect: Dialect) -> Result<()> {
    let (mut widths, mut numbers) = (Vec::new(), Vec::new());
    dialect.records(rows, 1, |record, line, _| {
        widths.push(record.len() - usize::from(record[record.len() - 1].trim_ascii().is_empty()));
        numbers.push(text_of(&record[0], line).ok().and_then(|cell| cell.parse::<usize>().ok()));
        Ok(widths.len() < TITLE_ROWS)
    })?;
    let counts_from = |first| numbers.iter().zip(first..).all(|(own, at)| *own == Some(at));
    let are_all = |width| !widths.is_empty() && widths.iter().all(|&own| own == width);
    if are_all(headings.len() + 1) && (counts_from(0) || counts_from(1)) {
        headings.insert(0, String::new());
    } else if dialect.is_spaced() && headings[0] == "#" && widths.first() < Some(&headings.len()) {
        headings.remove(0);
    }
    Ok(())
}

pub fn read(input: impl Read, known: Headings, meter: &Meter, sink: Sink) -> Result<()> {
    let (sample, input) = peek(input, BLOCK)?;
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(&sample, (sample.len() as u64) < BLOCK);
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
        1 << 16,
    )?;
    if sample.contains(&0) {
        refuse!(
            "this is not a text file, nor Parquet, Arrow, .npz or gzip; or it is UTF-16 with \
             no byte-order mark. Save it as CSV in UTF-8"
        );
    }
    let end_of_line =
        if sample.contains(&b'\n') || !sample.contains(&b'\r') { b'\n' } else { b'\r' };
    let whole_lines = [&sample[..], &[end_of_line]].concat();
    let shows_headings = |&delimiter: &u8| {
        matches!(
            find_headings(&whole_lines, Dialect { delimiter, end_of_line }, known),
            Ok(Some(_))
        )
    };
    // The sniffer takes longer to start than a small file takes to solve, and titles mislead it.
    let delimiter = b",;\t".iter().copied().find(shows_headings).unwrap_or_else(|| {
        let mut sniffer = csv_nose::Sniffer::new();
        let found = sniffer
            .quote(csv_nose::Quote::Some(b'"'))
            .sniff_bytes(&sample[..sample.len().min(SAMPLE)]);
        found
            .ok()
            .map(|found| found.dialect.delimiter)
            .filter(|own| sample.contains(own))
            .unwrap_or(b' ')
    });
    let dialect = Dialect { delimiter, end_of_line };

    let mut blocks = Blocks { text, dialect, rest: Vec::new(), line: 1, is_over: false };
    let (mut first, lines) = blocks.next()?.unwrap_or_default();
    let Some((mut headings, line, end)) = find_headings(&first, dialect, known)? else {
        // Whoever wanted the table says which heading it lacks.
        let mut table = Table::default();
        dialect.records(&first, 1, |record, line, _| {
            record
                .iter()
                .try_for_each(|cell| {
                    text_of(cell, line)
                        .map(|cell| table.push(cell, bellmap::Column::Numbers(Vec::new())))
                })
                .map(|()| false)
        })?;
        return if table.columns.is_empty() {
            Err(unreadable("the file is empty"))
        } else {
            sink(known.apply(table)?)
        };
    };
    // Between commas, one cell too many may be a decimal comma.
    if dialect.delimiter != b',' {
        align(&mut headings, &first[end..], dialect)?;
    }
    headings.truncate(
        headings.iter().rposition(|heading| !heading.is_empty()).map_or(0, |last| last + 1),
    );
    let (headings, mut marks) = (known.rename(&headings)?, Marks::default());
    let parse = |(text, lines): (Vec<u8>, Range<u64>)| Rows::read(&text, dialect, &headings, lines);
    let mut deliver = |rows: Option<Result<Rows>>| {
        let Some(rows) = rows.transpose()? else { return Ok(()) };
        marks.merge(rows.marks);
        sink(rows.table).and_then(|()| meter.check(None))
    };
    let mut wave = vec![(first.split_off(end), line + 1..lines.end)];
    let mut parsed = Vec::from_iter(wave.pop_if(|_| blocks.is_over).map(|only| Some(parse(only))));
    // While the pool parses one wave of blocks, this thread hands over the last and reads the next.
    while !wave.is_empty() {
        let (pool, earlier) = (bellmap::thread_pool(), std::mem::take(&mut parsed));
        parsed.resize_with(wave.len(), || None);
        wave = pool.in_place_scope(|scope| {
            wave.into_iter()
                .zip(&mut parsed)
                .for_each(|(block, slot)| scope.spawn(|_| *slot = Some(parse(block))));
            earlier.into_iter().try_for_each(&mut deliver)?;
            std::iter::from_fn(|| blocks.next().transpose())
                .take(4 * pool.current_num_threads().min(8))
                .collect::<Result<Vec<_>>>()
        })?;
    }
    parsed.into_iter().try_for_each(deliver)?;
    marks.ambiguity(dialect.delimiter).map_or(Ok(()), |ambiguity| Err(unreadable(ambiguity)))
}

/// Reads CSV in any usual encoding, with commas, semicolons, tabs or blanks between its cells.
///
/// Blank rows and titles above the headings are skipped, and cells are trimmed. Each row of the
/// table knows its line.
pub fn read_csv(input: impl Read, observer: &dyn Observer) -> Result<Table> {
    let mut table = Table::default();
    read(input, Headings::default(), &Meter::new(observer, None), &mut |part| table.append(part))?;
    Ok(table)
}
