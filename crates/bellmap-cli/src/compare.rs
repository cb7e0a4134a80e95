//! The command `compare`, on a table or on rollouts.

use std::fmt::Display;

use bellmap::{CompareOptions, Diagnosis, Repair, Result, SampleColumns, Verdict};
use bellmap_io::RolloutFile;
use serde::Serialize;

use crate::Status;
use crate::arguments::Compare;
use crate::console::Console;
use crate::job::Job;

/// A diagnosis with its repair, if one was asked for.
#[derive(Serialize)]
struct Mended {
    #[serde(flatten)]
    diagnosis: Diagnosis,
    #[serde(skip_serializing_if = "Option::is_none")]
    repair: Option<Repair>,
}

impl Display for Mended {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.diagnosis.fmt(out)?;
        self.repair.iter().try_for_each(|repair| write!(out, "\n\n{repair}"))
    }
}

fn of_samples(args: &Compare, job: &Job) -> Result<Verdict> {
    let (observation, next_observation) =
        (args.samples.observation.clone(), args.samples.next_observation.clone());
    let columns = SampleColumns {
        observation,
        next_observation,
        rewards: [args.reference.clone(), args.candidate.clone()],
    };
    let (mut rollouts, gamma) =
        (RolloutFile::new(job.source(), columns), bellmap::discount(args.common.gamma)?);
    let comparison =
        bellmap::compare_samples(&mut rollouts, gamma, args.samples.resolution, job.console)?;
    job.console.say(format_args!("Read a log of {} steps.", comparison.steps.iter().sum::<u64>()));
    job.answer(&comparison, |comparison| Ok(comparison.to_table()))?;
    Ok(comparison.verdict)
}

fn of_table(args: &Compare, job: &Job) -> Result<Verdict> {
    let (console, needs_rows) = (job.console, args.repair || args.lifting.potential_of.is_some());
    let model = job.lifted(args.start.of(job.load_with(needs_rows, None)?)?, &args.lifting)?;
    let options = CompareOptions { minimize: args.sense.minimize };
    let comparison = model.compare(&args.reference, &args.candidate, &options, console)?;
    let diagnosis = comparison.diagnose(console)?;
    if let Some(path) = &args.report {
        job.check_is_not_input(path)?;
        bellmap_plot::Report::new(&diagnosis, args.grid, console)?.save(path)?;
        console.say(format_args!("Wrote {}.", path.display()));
    }
    let repair = args.repair.then(|| comparison.repair(console)).transpose()?;
    job.answer(&Mended { diagnosis, repair }, |mended| {
        Ok(mended.repair.as_ref().map_or_else(|| comparison.to_table(), Repair::to_table))
    })?;
    Ok(comparison.verdict)
}

pub fn compare(args: &Compare, console: &Console) -> Result<Status> {
    let job = Job { common: &args.common, console };
    Ok(
        match if args.samples.observation.is_empty() {
            of_table(args, &job)
        } else {
            of_samples(args, &job)
        }? {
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
        },
    )
}
