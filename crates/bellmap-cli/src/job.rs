//! What every command does: read its table, write its file, and print its answer.

use std::fmt::Display;
use std::io::{self, BufWriter, Write};
use std::path::Path;

use bellmap::{Error, Kind, Model, ModelOptions, Result, Table, Weights};
use bellmap_io::Source;
use serde::Serialize;

use crate::Status;
use crate::console::Console;
use crate::options::{Common, Lifting, Reading, Weighting};

/// Ends the progress display and writes a line or more. A closed pipe is no fault.
pub fn print(
    console: &Console,
    write: impl Fn(&mut BufWriter<io::StdoutLock>) -> io::Result<()>,
) -> Result<()> {
    if console.finish() {
        return Err(Error::Cancelled);
    }
    let mut out = BufWriter::new(io::stdout().lock());
    match write(&mut out).and_then(|()| writeln!(out)).and_then(|()| out.flush()) {
        Err(cause) if cause.kind() != io::ErrorKind::BrokenPipe => {
            Err(Error::Input(format!("cannot print the answer: {cause}")))
        }
        _ => Ok(()),
    }
}

pub struct Job<'a> {
    pub common: &'a Common,
    pub console: &'a Console,
}

impl Job<'_> {
    pub fn source(&self) -> Source {
        let mut source = Source::new(&self.common.file);
        source.columns = self.common.column.clone();
        source
    }

    pub fn options(&self) -> ModelOptions {
        let kind = self.common.reading.map(|reading| match reading {
            Reading::Model => Kind::Model,
            Reading::Log => Kind::Log,
        });
        ModelOptions {
            kind,
            normalize: self.common.normalize,
            from_counts: self.common.from_counts,
        }
    }

    pub fn announce(&self, model: &Model) {
        self.console.say(format_args!("Read {model}."));
        model.notes().iter().for_each(|note| self.console.say(note));
    }

    /// For work that needs no single row of a log.
    pub fn load(&self) -> Result<Model> {
        self.load_with(false, None)
    }

    pub fn load_with(&self, needs_rows: bool, default_gamma: Option<f64>) -> Result<Model> {
        let mut source = self.source();
        (source.sums_rows, source.default_gamma) = (!needs_rows, default_gamma);
        let model = source.model(self.common.gamma, &self.options(), self.console)?;
        self.announce(&model);
        if self.common.gamma.is_none() && default_gamma != Some(model.gamma()) {
            self.console.say(format_args!("Its discount is {}.", model.gamma()));
        }
        Ok(model)
    }

    pub fn weighted(&self, model: Model, weighting: &Weighting) -> Result<Model> {
        if let Some(path) = &weighting.occupancy {
            let policy = bellmap_io::load_policy(path, &model, self.console)?;
            return model.with_weights(Weights::Occupancy(&policy), self.console);
        }
        match &weighting.weights {
            Some(name) => model.with_weights(Weights::named(name), self.console),
            None => Ok(model),
        }
    }

    pub fn lifted(&self, model: Model, lifting: &Lifting) -> Result<Model> {
        let Some(lift) = lifting.potential_of else { return Ok(model) };
        let lifted = model.lift(lift, lifting.horizon)?.model;
        self.console.say(format_args!("With the {} in each state, that is {lifted}.", lift.name()));
        Ok(lifted)
    }

    /// Refuses to put something that lacks the input's rows in the input's place.
    pub fn check_is_not_input(&self, output: &Path) -> Result<()> {
        let file = &self.common.file;
        if output
            .canonicalize()
            .is_ok_and(|output| file.canonicalize().is_ok_and(|file| file == output))
        {
            return Err(Error::Input(format!(
                "that would overwrite the input {}; choose another file",
                file.display()
            )));
        }
        Ok(())
    }

    /// Writes the table, if `-o` asks for one.
    pub fn save(&self, table: impl Fn() -> Result<Table>) -> Result<()> {
        let Some(path) = &self.common.output else { return Ok(()) };
        let table = table()?;
        if !table.columns.iter().any(|(heading, _)| heading == "next_state") {
            self.check_is_not_input(path)?;
        }
        bellmap_io::save(&table, path, self.console)?;
        self.console.say(format_args!("Wrote {}.", path.display()));
        Ok(())
    }

    pub fn print(&self, answer: &(impl Display + Serialize)) -> Result<()> {
        if self.common.output.as_ref().is_some_and(|path| path == "-") {
            return Ok(());
        }
        print(self.console, |out| match self.common.json {
            true => serde_json::to_writer(out, answer).map_err(io::Error::from),
            false => write!(out, "{answer}"),
        })
    }

    pub fn answer<T: Display + Serialize>(
        &self,
        answer: &T,
        to_table: impl Fn(&T) -> Result<Table>,
    ) -> Result<()> {
        self.save(|| to_table(answer))?;
        self.print(answer)
    }

    /// Gives the best answer even if it missed its tolerance, and then says so.
    pub fn outcome<T: Display + Serialize>(
        &self,
        (best, shortfall): (T, Option<String>),
        to_table: impl Fn(&T) -> Result<Table>,
    ) -> Result<Status> {
        self.answer(&best, to_table)?;
        shortfall.map_or(Ok(Status::Fine), |message| Err(Error::NotConverged(message)))
    }
}
