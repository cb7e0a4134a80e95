//! From a path to a table, a model or rollouts, whatever the format.

use std::path::{Path, PathBuf};

use bellmap::{
    Model, ModelOptions, Observer, Pass, Result, Role, Rollouts, SampleColumns, Summary, Table,
    Tally, loose,
};

use crate::input::{Format, Input};
use crate::{
    about, cassandra, columnar, delimited, drn, explicit, folder, npz, refuse, unreadable,
};

/// Takes a file's rows, some at a time.
pub type Sink<'a> = &'a mut dyn FnMut(Table) -> Result<()>;

/// A file of any format, perhaps gzipped, or a folder of Parquet files, and how to read it. The path
/// `-` is standard input.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Source {
    /// Where it is.
    pub path: PathBuf,
    /// Each heading that a column is to have, and the one that it has in the file.
    pub columns: Vec<(String, String)>,
    /// Sums a long log as it is read, so that its rows need not fit in memory. See [`Tally`].
    pub sums_rows: bool,
    /// The discount if none is given and the file has none.
    pub default_gamma: Option<f64>,
}

/// What the readers need to know of the headings.
#[derive(Clone, Copy, Default)]
pub struct Headings<'a> {
    renamed: &'a [(String, String)],
    /// For rollouts, a heading that there must be.
    pub landmark: Option<&'a str>,
}

impl Headings<'_> {
    /// Whether a row of cells is the one that holds the headings.
    pub fn are(&self, cells: &[String]) -> bool {
        let is_known = |cell: &String| {
            self.landmark.map_or(Role::of(cell) == Role::State, |own| loose(own) == loose(cell))
                || self.renamed.iter().any(|own| loose(&own.1) == loose(cell))
        };
        cells.len() > 1 && cells.iter().any(is_known)
    }

    pub fn rename(&self, given: &[String]) -> Result<Vec<String>> {
        let mut headings = given.to_vec();
        for (name, heading) in self.renamed {
            let exact = given.iter().position(|own| own == heading);
            let alike =
                Vec::from_iter((0..given.len()).filter(|&at| loose(&given[at]) == loose(heading)));
            let Some(at) = exact.or((alike.len() == 1).then(|| alike[0])) else {
                refuse!(
                    "there is no column '{heading}' to read as '{name}'; the headings are {}",
                    bellmap::Label::Text(&given[..given.len().min(12)].join(", "))
                );
            };
            headings[at] = name.clone();
        }
        Ok(headings)
    }

    /// For a reader whose tables are renamed afterwards.
    pub fn unrenamed(self) -> Self {
        Self { renamed: &[], ..self }
    }

    /// Renames a table's columns.
    pub fn apply(&self, mut table: Table) -> Result<Table> {
        let renamed =
            self.rename(&Vec::from_iter(table.columns.iter().map(|own| own.0.clone())))?;
        table.columns.iter_mut().zip(renamed).for_each(|(own, heading)| own.0 = heading);
        Ok(table)
    }
}

impl Source {
    /// A file that is to be read as it is.
    pub fn new(path: &Path) -> Self {
        Self { path: path.into(), ..Self::default() }
    }

    /// Gives the rows in order, and returns notes on what was adjusted.
    fn read(
        &self,
        landmark: Option<&str>,
        observer: &dyn Observer,
        sink: Sink,
    ) -> Result<Vec<String>> {
        let headings = Headings { renamed: &self.columns, landmark };
        if self.path != *"-" && self.path.is_dir() {
            return folder::read(&self.path, headings, observer, sink).map(|()| Vec::new());
        }
        let input = Input::open(&self.path, observer)?;
        let (table, notes) = match input.format {
            Format::Delimited => {
                return delimited::read(input.reader, headings, &input.meter, sink)
                    .map(|()| Vec::new());
            }
            Format::Parquet | Format::ArrowFile | Format::ArrowStream => {
                return columnar::read(input, headings, sink).map(|()| Vec::new());
            }
            Format::Npz => npz::read(&input.bytes()?)?,
            Format::Cassandra => cassandra::read(&input.text()?, observer)?,
            Format::Drn => drn::read(&input.text()?, observer)?,
            Format::Explicit => explicit::read(&input.text()?, &self.path, observer)?,
        };
        sink(headings.apply(table)?).map(|()| notes)
    }

    /// All the rows, with notes on what was adjusted.
    pub fn table(&self, observer: &dyn Observer) -> Result<(Table, Vec<String>)> {
        let mut table = Table::default();
        let notes = about(&self.path, self.read(None, observer, &mut |part| table.append(part)))?;
        Ok((table, notes))
    }

    /// The model or log. Its discount is `gamma`, or else the file's own.
    pub fn model(
        &self,
        gamma: Option<f64>,
        options: &ModelOptions,
        observer: &dyn Observer,
    ) -> Result<Model> {
        let (mut tally, mut chosen) = (
            Tally::new(self.sums_rows),
            gamma.map(|gamma| bellmap::discount(Some(gamma))).transpose()?,
        );
        let mut sink = |part: Table| {
            if chosen.is_none() {
                chosen = Some(bellmap::discount(part.discount()?.or(self.default_gamma))?);
            }
            tally.add(part)
        };
        let notes = about(&self.path, self.read(None, observer, &mut sink))?;
        let model =
            about(&self.path, tally.into_model(bellmap::discount(chosen)?, options, false))?;
        Ok(notes.into_iter().fold(model, |model, note| model.with_note(note)))
    }
}

/// A file of steps with continuous observations. It is read once for each pass, in bounded memory.
#[derive(Debug)]
pub struct RolloutFile {
    source: Source,
    columns: SampleColumns,
    /// The rows of a pipe, which cannot be read again.
    kept: Vec<Table>,
}

impl RolloutFile {
    /// Nothing is read yet.
    pub fn new(source: Source, columns: SampleColumns) -> Self {
        Self { source, columns, kept: Vec::new() }
    }
}

impl Rollouts for RolloutFile {
    fn reduce(&mut self, pass: &Pass, observer: &dyn Observer) -> Result<Summary> {
        /// Cells that are summarised at once.
        const CELLS: usize = 1 << 22;
        let (mut summary, mut first_row) = (None::<Summary>, 0);
        let mut add = |part: Table| {
            let rows = part.rows() as u64;
            let own = self.columns.summarise(part, first_row, pass, observer)?;
            (summary, first_row) = (
                Some(summary.take().map_or(Ok(own.clone()), |earlier| earlier.merge(own))?),
                first_row + rows,
            );
            Ok(())
        };
        let mut run = || {
            if !self.kept.is_empty() {
                return self.kept.iter().cloned().try_for_each(&mut add);
            }
            let path = &self.source.path;
            let (mut waiting, is_pipe) = (Table::default(), !path.is_file() && !path.is_dir());
            let mut hand_over = |part: Table| {
                self.kept.extend(is_pipe.then(|| part.clone()));
                add(part)
            };
            self.source.read(Some(&self.columns.rewards[0]), observer, &mut |part| {
                waiting.append(part)?;
                if waiting.rows() * waiting.columns.len() >= CELLS {
                    hand_over(std::mem::take(&mut waiting))
                } else {
                    Ok(())
                }
            })?;
            if waiting.columns.is_empty() { Ok(()) } else { hand_over(waiting) }
        };
        let done = run();
        about(
            &self.source.path,
            done.and_then(|()| summary.ok_or_else(|| unreadable("the log has no rows"))),
        )
    }
}
