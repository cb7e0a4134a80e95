//! Each command: read, ask the library, write.

use std::fmt::Display;
use std::io::{self, BufWriter, Write};

use bellmap::{
    CanonicalOptions, CompareOptions, Error, EvaluateOptions, Kind, Model, ModelOptions, Outcome,
    Result, SolveOptions, Table, Verdict,
};
use serde::Serialize;

use crate::Status;
use crate::arguments::{Command, Common, Reading, Start};
use crate::console::Console;

pub fn run(command: &Command, console: &Console) -> Result<Status> {
    match command {
        Command::Compare(args) => {
            let job = Job { common: &args.common, console };
            let model = starting(job.load()?, &args.start)?;
            let comparison = model.compare(
                &args.reference,
                &args.candidate,
                &CompareOptions::default(),
                console,
            )?;
            job.answer(&comparison, bellmap::Comparison::to_table)?;
            Ok(match comparison.verdict {
                Verdict::Undecided => Status::Undecided,
                verdict if verdict.meets(args.require) => Status::Fine,
                verdict => {
                    if verdict.meets(Default::default()) {
                        console.say(format_args!(
                            "The verdict {} is weaker than --require asks for.",
                            verdict.name()
                        ));
                    }
                    Status::Differ
                }
            })
        }
        Command::Solve(args) => {
            let job = Job { common: &args.common, console };
            let options =
                SolveOptions { reward: args.which.reward.as_deref(), tol: args.tolerance.tol };
            job.outcome(job.load()?.solve(&options, console)?, bellmap::Solution::to_table)
        }
        Command::Evaluate(args) => {
            let job = Job { common: &args.common, console };
            let model = starting(job.load()?, &args.start)?;
            let policy = bellmap_io::load_policy(&args.policy, &model, console)?;
            let options = EvaluateOptions {
                reward: args.which.reward.as_deref(),
                tol: args.tolerance.tol,
                occupancy: true,
            };
            job.outcome(model.evaluate(&policy, &options, console)?, bellmap::Evaluation::to_table)
        }
        Command::Canonicalize(args) => {
            let job = Job { common: &args.common, console };
            let options = CanonicalOptions { reward: args.which.reward.as_deref(), tol: args.tol };
            job.outcome(
                job.load()?.canonicalize(&options, console)?,
                bellmap::CanonicalForm::to_table,
            )
        }
    }
}

fn starting(model: Model, start: &Start) -> Result<Model> {
    start.start.as_ref().map_or(Ok(model.clone()), |state| model.with_start(state))
}

struct Job<'a> {
    common: &'a Common,
    console: &'a Console,
}

impl Job<'_> {
    fn load(&self) -> Result<Model> {
        let Common { file, gamma, reading, from_counts, normalize, .. } = self.common;
        let kind = reading.map(|reading| match reading {
            Reading::Model => Kind::Model,
            Reading::Log => Kind::Log,
        });
        let options = ModelOptions { kind, normalize: *normalize, from_counts: *from_counts };
        let model = bellmap_io::load(file, *gamma, &options, self.console)?;
        self.console.say(format_args!("Read {model}."));
        model.notes().iter().for_each(|note| self.console.say(note));
        Ok(model)
    }

    /// Refuses to put a table that lacks the input's rows in the input's place.
    fn check_output(&self, table: &Table) -> Result<()> {
        let Common { file, output: Some(output), .. } = self.common else { return Ok(()) };
        let keeps_rows = table.columns.iter().any(|(heading, _)| heading == "next_state");
        if !keeps_rows
            && output
                .canonicalize()
                .is_ok_and(|output| file.canonicalize().is_ok_and(|file| file == output))
        {
            return Err(Error::Input(format!(
                "-o would overwrite the input {}; choose another file",
                file.display()
            )));
        }
        Ok(())
    }

    fn answer<T: Display + Serialize>(
        &self,
        answer: &T,
        to_table: impl Fn(&T) -> Table,
    ) -> Result<()> {
        if let Some(path) = &self.common.output {
            let table = to_table(answer);
            self.check_output(&table)?;
            bellmap_io::save(&table, path, self.console)?;
            self.console.say(format_args!("Wrote {}.", path.display()));
        }
        if self.console.finish() {
            return Err(Error::Cancelled);
        }
        let mut out = BufWriter::new(io::stdout().lock());
        let printed = match self.common.json {
            true => serde_json::to_writer(&mut out, answer).map_err(io::Error::from),
            false => write!(out, "{answer}"),
        };
        match printed.and_then(|()| writeln!(out)).and_then(|()| out.flush()) {
            Err(cause) if cause.kind() != io::ErrorKind::BrokenPipe => {
                Err(Error::Input(format!("cannot print the answer: {cause}")))
            }
            _ => Ok(()),
        }
    }

    /// Gives the best answer even if it missed its tolerance, and then says so.
    fn outcome<T: Display + Serialize>(
        &self,
        outcome: Outcome<T>,
        to_table: impl Fn(&T) -> Table,
    ) -> Result<Status> {
        let (best, shortfall) = outcome.into_parts();
        self.answer(&best, to_table)?;
        shortfall.map_or(Ok(Status::Fine), |message| Err(Error::NotConverged(message)))
    }
}
