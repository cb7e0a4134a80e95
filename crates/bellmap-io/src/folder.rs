//! A folder of Parquet files, as Dask, Spark and pyarrow write one table.

use std::path::{Path, PathBuf};

use bellmap::{Column, Observer, Places, Result, Table};
use percent_encoding::percent_decode_str;

use crate::input::{Format, Input};
use crate::source::{Headings, Sink};
use crate::{about, columnar, refuse, unreadable};

/// A file, with the columns that its folders `heading=value` stand for.
type Part = (PathBuf, Vec<(String, String)>);

fn list((folder, columns): Part, parts: &mut Vec<Part>) -> Result<()> {
    let entries = folder.read_dir().and_then(Iterator::collect::<std::io::Result<Vec<_>>>);
    let mut entries = entries.map_err(unreadable)?;
    // Part 10 comes after part 9.
    entries.sort_by_key(|entry| (entry.file_name().len(), entry.file_name()));
    for entry in entries {
        let name = entry.file_name().to_string_lossy().into_owned();
        let is_folder = entry.file_type().map_err(unreadable)?.is_dir();
        match name.split_once('=').filter(|_| is_folder) {
            None if name.starts_with(['.', '_']) => {}
            None if is_folder => refuse!("its folder '{name}' is not named as in episode=3"),
            None => parts.push((entry.path(), columns.clone())),
            Some((heading, value)) => {
                let value = if value == "__HIVE_DEFAULT_PARTITION__" { "" } else { value };
                let [heading, value] = [heading, value]
                    .map(|text| percent_decode_str(text).decode_utf8_lossy().into());
                list((entry.path(), [&columns[..], &[(heading, value)]].concat()), parts)?;
            }
        }
    }
    Ok(())
}

pub fn read(folder: &Path, headings: Headings, observer: &dyn Observer, sink: Sink) -> Result<()> {
    let (mut parts, mut done) = (Vec::new(), 0);
    list((folder.into(), Vec::new()), &mut parts)?;
    if parts.is_empty() {
        refuse!("this is a folder with no Parquet files");
    }
    for (path, columns) in parts {
        let name = path.strip_prefix(folder).unwrap_or(&path);
        let input = about(name, Input::open(&path, observer))?;
        if input.format != Format::Parquet {
            refuse!("a folder must hold only Parquet files, and {} is none", name.display());
        }
        let mut complete = |mut table: Table| {
            for (heading, value) in &columns {
                // Polars keeps the column in the files too.
                if table.columns.iter().all(|own| own.0 != *heading) {
                    let mut column = Column::Integers(Vec::new());
                    (0..table.rows()).for_each(|_| column.push_text(value));
                    table.push(heading, column);
                }
            }
            (table.places, done) = (Places::rows_from(done), done + table.rows());
            sink(headings.apply(table)?)
        };
        about(name, columnar::read(input, headings.unrenamed(), &mut complete))?;
    }
    Ok(())
}
