//! From a table to CSV.

use std::io::{self, Write};
use std::path::Path;

use atomic_write_file::AtomicWriteFile;
use bellmap::{Column, Error, Observer, Progress, Result, Table};

use crate::{fault, formula};

/// Writes UTF-8 CSV that reads back with every digit and label.
///
/// Text that a spreadsheet would run as a formula gets an apostrophe in front, which
/// [`read_csv`](crate::read_csv) takes off. A cancelled write fails as `Interrupted`.
pub fn write_csv(table: &Table, output: impl Write, observer: &dyn Observer) -> io::Result<()> {
    let mut writer = csv::Writer::from_writer(output);
    writer.write_record(
        table.columns.iter().map(|(heading, _)| formula::disarm(heading).into_owned()),
    )?;
    for row in 0..table.rows() {
        for (_, column) in &table.columns {
            match (column, column.cell(row)) {
                (Column::Text(_), cell) => writer.write_field(&*formula::disarm(&cell))?,
                (_, cell) => writer.write_field(&*cell)?,
            }
        }
        writer.write_record(None::<&[u8]>)?;
        if row % 8192 == 0
            && observer.observe(Progress { stage: "writing", error: None }).is_break()
        {
            return Err(io::ErrorKind::Interrupted.into());
        }
    }
    writer.flush()
}

/// Writes a table as a CSV file. If that fails or is cancelled, any old file is left whole.
pub fn save(table: &Table, path: &Path, observer: &dyn Observer) -> Result<()> {
    replace(path, |file| write_csv(table, file, observer))
}

/// Writes any file. If that fails, any old file is left whole.
pub fn save_bytes(bytes: &[u8], path: &Path) -> Result<()> {
    replace(path, |file| file.write_all(bytes))
}

fn replace(path: &Path, fill: impl Fn(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    let write = || {
        // A device or a pipe must be written to, not replaced, and a link must be followed.
        if path.metadata().is_ok_and(|metadata| !metadata.is_file()) {
            return fill(&mut std::fs::File::create(path)?);
        }
        let mut file = AtomicWriteFile::open(path.canonicalize().unwrap_or_else(|_| path.into()))?;
        fill(&mut file)?;
        file.commit()
    };
    write().map_err(|cause| match cause.kind() {
        io::ErrorKind::Interrupted => Error::Cancelled,
        _ => fault(path, format!("cannot write: {cause}")),
    })
}
