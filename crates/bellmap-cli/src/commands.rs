//! Each command: read, ask the library, write.

use std::fmt::Display;
use std::io::{self, BufWriter, Write};

use bellmap::{
    ActionValues, CanonicalOptions, CompareOptions, Error, EvaluateOptions, Kind, Model,
    ModelOptions, Result, Solution, SolveOptions, Table, Verdict, Weights,
};
use serde::Serialize;

use crate::Status;
use crate::arguments::{Command, Common, Lifting, Reading, Solve, Start, Weighting};
use crate::console::Console;

pub fn run(command: &Command, console: &Console) -> Result<Status> {
    match command {
        Command::Compare(args) => {
            let job = Job { common: &args.common, console };
            let model = job.lifted(starting(job.load()?, &args.start)?, &args.lifting)?;
            let comparison = model.compare(
                &args.reference,
                &args.candidate,
                &CompareOptions { minimize: args.sense.minimize },
                console,
            )?;
            job.answer(&comparison, |comparison| Ok(comparison.to_table()))?;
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
        Command::Solve(args) => solve(args, console),
        Command::Evaluate(args) => {
            let job = Job { common: &args.common, console };
            let model = starting(job.load()?, &args.start)?;
            let policy = bellmap_io::load_policy(&args.policy, &model, console)?;
            let options = EvaluateOptions {
                reward: args.which.reward.as_deref(),
                tol: args.tolerance.tol,
                minimize: args.sense.minimize,
                occupancy: true,
            };
            job.outcome(model.evaluate(&policy, &options, console)?.into_parts(), |evaluation| {
                Ok(evaluation.to_table())
            })
        }
        Command::Canonicalize(args) => {
            let job = Job { common: &args.common, console };
            let options = CanonicalOptions { reward: args.which.reward.as_deref(), tol: args.tol };
            let model = job.weighted(job.load()?, &args.weighting)?;
            let split = if args.sparse { Model::canonicalize_sparse } else { Model::canonicalize };
            job.outcome(split(&model, &options, console)?.into_parts(), |form| Ok(form.to_table()))
        }
        Command::Check(args) => {
            let job = Job { common: &args.common, console };
            let properties = job.load()?.check(args.which.reward.as_deref(), console)?;
            job.outcome((properties, None), |properties| Ok(properties.to_table()))
        }
        Command::Shaping(args) => {
            let job = Job { common: &args.common, console };
            let model = job.lifted(job.load()?, &args.lifting)?;
            let shaping = model.find_potential(args.which.reward.as_deref(), console)?;
            job.answer(&shaping, |shaping| Ok(shaping.to_table()))?;
            Ok(shaping.holds.map_or(Status::Undecided, |holds| {
                if holds { Status::Fine } else { Status::Differ }
            }))
        }
        Command::Distance(args) => {
            let job = Job { common: &args.common, console };
            let model = job.weighted(job.load()?, &args.weighting)?;
            let names: Vec<&str> = args.rewards.iter().map(String::as_str).collect();
            job.outcome(model.distances(&names, args.metric, console)?.into_parts(), |distances| {
                Ok(distances.to_table())
            })
        }
    }
}

/// A solution with the values of all its actions.
#[derive(Serialize)]
struct Detailed {
    #[serde(flatten)]
    solution: Solution,
    #[serde(flatten)]
    actions: ActionValues,
}

impl Display for Detailed {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.actions.fmt(out)
    }
}

fn solve(args: &Solve, console: &Console) -> Result<Status> {
    let job = Job { common: &args.common, console };
    let model = job.load_with((args.average || args.horizon.is_some()).then_some(1.0))?;
    let given = args.final_values.as_ref().or(args.warm_start.as_ref());
    let given = given.map(|path| bellmap_io::load_values(path, &model, console)).transpose()?;
    let (reward, tol) = (args.which.reward.as_deref(), args.tolerance.tol);
    let options =
        SolveOptions { reward, tol, minimize: args.sense.minimize, warm_start: given.as_deref() };
    if args.average {
        return job.outcome(model.solve_average(&options, console)?.into_parts(), |solution| {
            Ok(solution.to_table())
        });
    }
    if let Some(steps) = args.horizon {
        let outcome = model.solve_horizon(steps, given.as_deref(), &options, console)?;
        return job
            .outcome(outcome.into_parts(), |solution| Ok(solution.schedule(console)?.to_table()));
    }
    let (solution, shortfall) = model.solve(&options, console)?.into_parts();
    if args.actions {
        let detailed = Detailed { actions: solution.action_values(console)?, solution };
        return job.outcome((detailed, shortfall), |detailed| Ok(detailed.actions.to_table()));
    }
    job.outcome((solution, shortfall), |solution| Ok(solution.to_table()))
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
        self.load_with(None)
    }

    fn load_with(&self, default_gamma: Option<f64>) -> Result<Model> {
        let Common { file, gamma, reading, from_counts, normalize, .. } = self.common;
        let kind = reading.map(|reading| match reading {
            Reading::Model => Kind::Model,
            Reading::Log => Kind::Log,
        });
        let options = ModelOptions { kind, normalize: *normalize, from_counts: *from_counts };
        let model = bellmap_io::load(file, gamma.or(default_gamma), &options, self.console)?;
        self.console.say(format_args!("Read {model}."));
        model.notes().iter().for_each(|note| self.console.say(note));
        Ok(model)
    }

    fn weighted(&self, model: Model, weighting: &Weighting) -> Result<Model> {
        if let Some(path) = &weighting.occupancy {
            let policy = bellmap_io::load_policy(path, &model, self.console)?;
            return model.with_weights(Weights::Occupancy(&policy), self.console);
        }
        match &weighting.weights {
            Some(name) => model.with_weights(Weights::named(name), self.console),
            None => Ok(model),
        }
    }

    fn lifted(&self, model: Model, lifting: &Lifting) -> Result<Model> {
        let Some(lift) = lifting.potential_of else { return Ok(model) };
        let lifted = model.lift(lift, lifting.horizon)?.model;
        self.console.say(format_args!("With the {} in each state, that is {lifted}.", lift.name()));
        Ok(lifted)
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
        to_table: impl Fn(&T) -> Result<Table>,
    ) -> Result<()> {
        if let Some(path) = &self.common.output {
            let table = to_table(answer)?;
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
        (best, shortfall): (T, Option<String>),
        to_table: impl Fn(&T) -> Result<Table>,
    ) -> Result<Status> {
        self.answer(&best, to_table)?;
        shortfall.map_or(Ok(Status::Fine), |message| Err(Error::NotConverged(message)))
    }
}
