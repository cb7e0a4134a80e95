//! Parquet and Arrow IPC.

use std::io::{self, BufReader, Cursor, Read, Seek, Write};

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float64Type, Int64Type};
use arrow_array::{
    Array, ArrayRef, BooleanArray, Float64Array, Int64Array, RecordBatch, RecordBatchReader,
    StringArray,
};
use arrow_cast::cast;
use arrow_ipc::reader::{FileReader, StreamReader, read_footer_length};
use arrow_schema::{ArrowError, DataType};
use bellmap::{Column, Places, Result, Table};
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use parquet::basic::Compression;
use parquet::file::properties::WriterProperties;
use parquet::file::reader::ChunkReader;

use crate::guard::guarded;
use crate::input::{Format, Input};
use crate::source::{Headings, Sink};
use crate::{check_room, refuse, unreadable};

const BATCH: usize = 1 << 16;

fn column(array: &dyn Array) -> std::result::Result<Column, ArrowError> {
    let kind = array.data_type();
    if let DataType::Dictionary(_, values) = kind {
        return column(&cast(array, values)?);
    }
    let integers = kind
        .is_integer()
        .then(|| cast(array, &DataType::Int64))
        .transpose()?
        .filter(|integers| integers.null_count() == 0);
    Ok(match (integers, array.as_boolean_opt().filter(|flags| flags.null_count() == 0)) {
        (Some(integers), _) => {
            Column::Integers(integers.as_primitive::<Int64Type>().values().to_vec())
        }
        (_, Some(flags)) => Column::Flags(flags.values().iter().collect()),
        // An integer that is here is missing or huge, and text keeps all of its digits.
        _ if kind.is_numeric() && !kind.is_integer() => {
            let numbers = cast(array, &DataType::Float64)?;
            let numbers = numbers.as_primitive::<Float64Type>();
            Column::Numbers(if numbers.null_count() == 0 {
                numbers.values().to_vec()
            } else {
                numbers.iter().map(|x| x.unwrap_or(f64::NAN)).collect()
            })
        }
        _ => {
            let cells = arrow_cast::display::ArrayFormatter::try_new(array, &Default::default());
            let mut text = bellmap::Text::default();
            match (array.as_string_opt::<i32>(), cells) {
                (Some(strings), _) => strings.iter().for_each(|cell| text.push(cell.unwrap_or(""))),
                // A column that cannot be shown, such as a time in an unknown zone, is no reward
                // either.
                (_, cells) => (0..array.len()).for_each(|row| {
                    text.push(
                        &cells
                            .as_ref()
                            .ok()
                            .and_then(|cells| cells.value(row).try_to_string().ok())
                            .unwrap_or_default(),
                    )
                }),
            }
            Column::Text(text)
        }
    })
}

/// The numbers of a column of lists that are all as long, and that length.
fn vectors(array: &dyn Array) -> Option<(Vec<f64>, usize)> {
    let lists = cast(
        array.data_type().is_list().then_some(array)?,
        &DataType::new_list(DataType::Float64, true),
    )
    .ok()?;
    let (lists, mut numbers) = (lists.as_list::<i32>(), Vec::new());
    let width = lists.iter().next()??.len();
    for list in lists.iter() {
        numbers.extend(
            list.filter(|list| list.len() == width)?
                .as_primitive::<Float64Type>()
                .iter()
                .map(|x| x.unwrap_or(f64::NAN)),
        );
    }
    Some((numbers, width))
}

fn table(batch: &RecordBatch, headings: Headings, first_row: usize) -> Result<Table> {
    let mut table = Table { places: Places::rows_from(first_row), ..Table::default() };
    let names = headings.rename(&Vec::from_iter(
        batch.schema().fields().iter().map(|field| field.name().clone()),
    ))?;
    for (name, array) in names.into_iter().zip(batch.columns()) {
        match headings.landmark.and_then(|_| vectors(array)) {
            Some((numbers, width)) => (0..width).for_each(|at| {
                table.push(
                    format!("{name}[{at}]"),
                    Column::Numbers(numbers.iter().skip(at).step_by(width).copied().collect()),
                )
            }),
            None => table.push(
                &name,
                column(array).map_err(|cause| unreadable(format!("column '{name}': {cause}")))?,
            ),
        }
    }
    Ok(table)
}

/// Whether an Arrow file holds what its footer says. The library would fill that much memory first.
fn is_whole(bytes: &impl ChunkReader) -> Option<bool> {
    let end = bytes.len().checked_sub(10)?;
    let len = read_footer_length(bytes.get_bytes(end, 10).ok()?[..].try_into().ok()?).ok()?;
    let footer = bytes.get_bytes(end.checked_sub(len as u64)?, len).ok()?;
    let footer = arrow_ipc::root_as_footer(&footer).ok()?;
    let mut blocks = footer.recordBatches().into_iter().chain(footer.dictionaries()).flatten();
    Some(blocks.all(|own| (own.bodyLength() as u64).max(own.metaDataLength() as u64) <= end))
}

/// The batches, and their rows in all if the format says.
fn batches(
    bytes: impl ChunkReader + 'static,
    again: impl Read + Seek + 'static,
    format: Format,
) -> Result<(Box<dyn RecordBatchReader>, Option<u64>)> {
    if format == Format::ArrowFile {
        if is_whole(&bytes) != Some(true) {
            refuse!("the file is damaged or cut short");
        }
        return Ok((
            Box::new(FileReader::try_new_buffered(again, None).map_err(unreadable)?),
            None,
        ));
    }
    let builder = ParquetRecordBatchReaderBuilder::try_new(bytes).map_err(unreadable)?;
    let rows = builder.metadata().file_metadata().num_rows() as u64;
    Ok((Box::new(builder.with_batch_size(BATCH).build().map_err(unreadable)?), Some(rows)))
}

pub fn read(mut input: Input, headings: Headings, sink: Sink) -> Result<()> {
    let (format, meter) = (input.format, input.meter.clone());
    let (mut reader, rows) = guarded(|| match input.file.take() {
        _ if format == Format::ArrowStream => Ok((
            Box::new(StreamReader::try_new(BufReader::new(input.reader), None).map_err(unreadable)?)
                as Box<dyn RecordBatchReader>,
            None,
        )),
        Some(file) => batches(file.try_clone().map_err(unreadable)?, file, format),
        None => input
            .bytes()
            .map(bytes::Bytes::from)
            .and_then(|bytes| batches(bytes.clone(), Cursor::new(bytes), format)),
    })?;
    let mut done = 0;
    while let Some(batch) = guarded(|| reader.next().transpose().map_err(unreadable))? {
        // A log may be summed or streamed, but a model must fit.
        if done == 0
            && batch
                .schema()
                .fields()
                .iter()
                .any(|field| bellmap::Role::of(field.name()) == bellmap::Role::Probability)
        {
            check_room(rows.unwrap_or(batch.num_rows() as u64))?;
        }
        for start in (0..batch.num_rows()).step_by(BATCH) {
            let part = batch.slice(start, BATCH.min(batch.num_rows() - start));
            sink(table(&part, headings, done)?)?;
            done += part.num_rows();
            meter.check(rows.map(|rows| done as f64 / rows as f64))?;
        }
    }
    if done == 0 {
        sink(table(&RecordBatch::new_empty(reader.schema()), headings, 0)?)
    } else {
        Ok(())
    }
}

/// Writes Parquet. `check` is called between batches, and may stop it.
pub fn write(
    table: &Table,
    output: impl Write + Send,
    check: impl Fn(usize) -> io::Result<()>,
) -> io::Result<()> {
    let batch = |start: usize| {
        let rows = start..table.rows().min(start + BATCH);
        let array = |column: &Column| -> ArrayRef {
            match column {
                Column::Integers(cells) => Arc::new(Int64Array::from(cells[rows.clone()].to_vec())),
                Column::Numbers(cells) => {
                    Arc::new(Float64Array::from(cells[rows.clone()].to_vec()))
                }
                Column::Flags(cells) => Arc::new(BooleanArray::from(cells[rows.clone()].to_vec())),
                Column::Text(_) => Arc::new(StringArray::from_iter_values(
                    rows.clone().map(|row| column.cell(row)),
                )),
            }
        };
        RecordBatch::try_from_iter(
            table.columns.iter().map(|(heading, column)| (heading, array(column))),
        )
        .map_err(io::Error::other)
    };
    let properties = WriterProperties::builder().set_compression(Compression::SNAPPY).build();
    let mut writer = ArrowWriter::try_new(output, batch(0)?.schema(), Some(properties))?;
    for start in (0..table.rows()).step_by(BATCH) {
        check(start)?;
        writer.write(&batch(start)?)?;
    }
    Ok(writer.close().map(drop)?)
}
