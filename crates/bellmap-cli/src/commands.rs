//! Each command: read, ask the library, write.

use std::fmt::Display;

use bellmap::{
    ActionValues, CanonicalOptions, Column, EvaluateOptions, Model, Result, Role, Solution,
    SolveOptions, TradeoffOptions,
};
use serde::Serialize;

use crate::arguments::{Command, Convert, Solve};
use crate::console::Console;
use crate::job::Job;
use crate::{Status, geometry};

pub fn run(command: &Command, console: &Console) -> Result<Status> {
    match command {
        Command::Compare(args) => crate::compare::compare(args, console),
        Command::Tradeoff(args) => {
            let job = Job { common: &args.common, console };
            let model = args.start.of(job.load()?)?;
            let options = TradeoffOptions { minimize: args.sense.minimize, solves: args.solves };
            let tradeoff = model.tradeoff(&args.reference, &args.bonus, &options, console)?;
            job.outcome((tradeoff, None), |tradeoff| Ok(tradeoff.to_table()))
        }
        Command::Solve(args) => solve(args, console),
        Command::Convert(args) => convert(args, console),
        Command::Polytope(args) => geometry::polytope(args, console),
        Command::Dynamics(args) => geometry::dynamics(args, console),
        Command::Gallery(args) => geometry::gallery(args, console),
        Command::Evaluate(args) => {
            let job = Job { common: &args.common, console };
            let model = args.start.of(job.load()?)?;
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
            let model = job.weighted(job.load_with(true, None)?, &args.weighting)?;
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
            let model = job
                .lifted(job.load_with(args.lifting.potential_of.is_some(), None)?, &args.lifting)?;
            let shaping = model.find_potential(args.which.reward.as_deref(), console)?;
            job.answer(&shaping, |shaping| Ok(shaping.to_table()))?;
            Ok(shaping.holds.map_or(Status::Undecided, |holds| {
                if holds { Status::Fine } else { Status::Differ }
            }))
        }
        Command::Distance(args) => {
            let job = Job { common: &args.common, console };
            let model = job.weighted(
                job.load_with(args.weighting.weights.is_some(), None)?,
                &args.weighting,
            )?;
            let names: Vec<&str> = args.rewards.iter().map(String::as_str).collect();
            job.outcome(model.distances(&names, args.metric, console)?.into_parts(), |distances| {
                Ok(distances.to_table())
            })
        }
    }
}

fn convert(args: &Convert, console: &Console) -> Result<Status> {
    let job = Job { common: &args.common, console };
    let (mut table, notes) = job.source().table(console)?;
    if let Some(gamma) = args.common.gamma {
        table.columns.retain(|(heading, _)| Role::of(heading) != Role::Discount);
        table.push("model_discount", Column::Numbers(vec![gamma; table.rows()]));
    }
    // What would not be read back is not written.
    let model = table
        .discount()
        .and_then(|gamma| Model::from_table(table.clone(), gamma.unwrap_or(1.0), &job.options()));
    let model = notes
        .into_iter()
        .fold(bellmap_io::about(&args.common.file, model)?, |model, note| model.with_note(note));
    job.announce(&model);
    bellmap_io::save(&table.tidied(), &args.out, console)?;
    if args.out != *"-" {
        console.say(format_args!("Wrote {}.", args.out.display()));
        if args.common.json {
            job.print(&model)?;
        }
    }
    Ok(Status::Fine)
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
    let model = job.load_with(false, (args.average || args.horizon.is_some()).then_some(1.0))?;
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
