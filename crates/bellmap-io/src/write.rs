//! From a table to a file.

use std::io::{self, Write};
use std::path::Path;

use atomic_write_file::AtomicWriteFile;
use bellmap::{Column, Error, Observer, Progress, Result, Table};

use rayon::prelude::*;

use crate::{columnar, fault, formula, input};

/// Rows that one thread turns into text at once.
const BLOCK: usize = 1 << 13;

/// Fails as `Interrupted` if the observer wants to stop.
fn check(table: &Table, done: usize, observer: &dyn Observer) -> io::Result<()> {
    match observer
        .observe(Progress {
            stage: "writing",
            error: None,
            share: Some(done as f64 / table.rows().max(1) as f64),
        })
        .is_break()
    {
        true => Err(io::ErrorKind::Interrupted.into()),
        false => Ok(()),
    }
}

fn text_of(table: &Table, start: usize) -> io::Result<Vec<u8>> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    if start == 0 {
        writer.write_record(
            table.columns.iter().map(|(heading, _)| formula::disarm(heading).into_owned()),
        )?;
    }
    for row in start..table.rows().min(start + BLOCK) {
        for (_, column) in &table.columns {
            match (column, column.cell(row)) {
                (Column::Text(_), cell) => writer.write_field(&*formula::disarm(&cell))?,
                (_, cell) => writer.write_field(&*cell)?,
            }
        }
        writer.write_record(None::<&[u8]>)?;
    }
    writer.into_inner().map_err(|fault| fault.into_error())
}

/// Writes UTF-8 CSV that reads back with every digit and label.
///
/// Text that a spreadsheet would run as a formula gets an apostrophe in front, which
/// [`read_csv`](crate::read_csv) takes off. A cancelled write fails as `Interrupted`.
pub fn write_csv(table: &Table, mut output: impl Write, observer: &dyn Observer) -> io::Result<()> {
    for starts in Vec::from_iter((0..table.rows().max(1)).step_by(BLOCK)).chunks(32) {
        check(table, starts[0], observer)?;
        let blocks = match starts {
            [only] => vec![text_of(table, *only)],
            _ => bellmap::thread_pool()
                .install(|| starts.par_iter().map(|&start| text_of(table, start)).collect()),
        };
        blocks.into_iter().try_for_each(|block| output.write_all(&block?))?;
    }
    output.flush()
}

/// Writes a table as Parquet if the name ends in `.parquet`, and else as CSV, gzipped if it ends in
/// `.gz`. If that fails or is cancelled, any old file is left whole.
pub fn save(table: &Table, path: &Path, observer: &dyn Observer) -> Result<()> {
    let is_packed = path.extension().is_some_and(|own| own.eq_ignore_ascii_case("gz"));
    match input::extension(path).as_str() {
        "parquet" | "pq" if !is_packed => {
            replace(path, |file| columnar::write(table, file, |done| check(table, done, observer)))
        }
        "parquet" | "arrow" | "feather" | "npz" | "mdp" | "pomdp" | "drn" | "tra" | "xlsx"
        | "xls" | "ods" => Err(fault(path, "a table can be written as .csv, .csv.gz or .parquet")),
        _ if is_packed => replace(path, |file| {
            let mut packer = flate2::write::GzEncoder::new(file, flate2::Compression::fast());
            write_csv(table, &mut packer, observer)?;
            packer.try_finish()
        }),
        _ => replace(path, |file| write_csv(table, file, observer)),
    }
}

/// Writes any file. If that fails, any old file is left whole.
pub fn save_bytes(bytes: &[u8], path: &Path) -> Result<()> {
    replace(path, |file| file.write_all(bytes))
}

fn replace(path: &Path, fill: impl Fn(&mut (dyn Write + Send)) -> io::Result<()>) -> Result<()> {
    let write = || {
        if path == "-" {
            return fill(&mut io::stdout());
        }
        // A device or a pipe must be written to, not replaced, and a link must be followed.
        if path.metadata().is_ok_and(|metadata| !metadata.is_file()) {
            return fill(&mut std::fs::File::create(path)?);
        }
        let mut file = AtomicWriteFile::open(path.canonicalize().unwrap_or_else(|_| path.into()))?;
        fill(&mut file)?;
        file.commit()
    };
    write().or_else(|cause| match cause.kind() {
        io::ErrorKind::BrokenPipe => Ok(()),
        io::ErrorKind::Interrupted => Err(Error::Cancelled),
        _ => Err(fault(path, format!("cannot write: {cause}"))),
    })
}
