//! The commands on the value polytope, which can write figures as well as tables.

use std::io::Write;
use std::path::Path;

use bellmap::{Error, LearnOptions, Method, Polytope, PolytopeOptions, Region, Result};
use bellmap_plot::{Figure, Format, Plot};

use crate::Status;
use crate::arguments::{self, Freedom};
use crate::console::Console;
use crate::job::Job;

/// The policies along each side of a field's grid, for two states and for three.
const FIELD_SIDES: [usize; 2] = [40, 8];

fn polytope_of(job: &Job, freedom: &Freedom) -> Result<Polytope> {
    let model = job.load()?;
    if model.has_costs() {
        job.console.say("Here they are negated, so that higher values are better.");
    }
    let policy = freedom
        .policy
        .as_ref()
        .map(|path| bellmap_io::load_policy(path, &model, job.console))
        .transpose()?;
    // A label may hold a comma, so what is a label as it stands is not split.
    let split = |text| match model.states().find(text) {
        Some(_) => vec![text],
        None => str::split(text, ',').map(str::trim).collect(),
    };
    let free: Vec<&str> = freedom.free.iter().map(String::as_str).flat_map(split).collect();
    let options = PolytopeOptions {
        reward: freedom.which.reward.as_deref(),
        free: &free,
        policy: policy.as_ref(),
    };
    model.polytope(&options, job.console)
}

/// The file to write, if `-o` asks for a figure or a page.
fn picture<'a>(job: &Job<'a>) -> Option<&'a Path> {
    job.common.output.as_deref().filter(|path| Format::of(path).is_some())
}

fn draw(
    job: &Job,
    path: &Path,
    region: &Region,
    plot: Plot,
    (first, options): (Method, &LearnOptions),
) -> Result<()> {
    match Format::of(path) {
        Some(Format::Html) => bellmap_io::save_bytes(
            bellmap_plot::page(region, first, options, job.console)?.as_bytes(),
            path,
        )?,
        _ => Figure::from(plot).save(path)?,
    }
    job.console.say(format_args!("Wrote {}.", path.display()));
    Ok(())
}

pub fn polytope(args: &arguments::Polytope, console: &Console) -> Result<Status> {
    let job = Job { common: &args.common, console };
    let region = polytope_of(&job, &args.freedom)?.region(console)?;
    match picture(&job) {
        Some(path) => draw(
            &job,
            path,
            &region,
            Plot::with_vertices(&region)?,
            (Method::ValueIteration, &Default::default()),
        )?,
        None => job.save(|| Ok(region.to_table()))?,
    }
    job.print(&region).map(|()| Status::Fine)
}

pub fn dynamics(args: &arguments::Dynamics, console: &Console) -> Result<Status> {
    let job = Job { common: &args.common, console };
    if args.field && picture(&job).and_then(Format::of).is_none_or(|format| format == Format::Html)
    {
        return Err(Error::Input(
            "--field is drawn on a figure, so it needs -o FILE.svg or -o FILE.png".into(),
        ));
    }
    let polytope = polytope_of(&job, &args.freedom)?;
    let region = picture(&job).map(|_| polytope.region(console)).transpose()?;
    let options = LearnOptions {
        logits: args.logits.as_deref(),
        steps: args.steps,
        step_size: args.step_size,
        seed: args.seed,
    };
    let run = polytope.learn(args.method, &options, console)?;
    if let Some((path, region)) = picture(&job).zip(region) {
        let mut plot = Plot::new(&region).titled(args.method.title());
        if args.field {
            plot = plot.field(&polytope.field(
                args.method,
                FIELD_SIDES[polytope.free().len() - 2],
                &options,
                console,
            )?)?;
        }
        draw(&job, path, &region, plot.path(&run.path, "")?, (args.method, &options))?;
    } else {
        job.save(|| Ok(run.to_table()))?;
    }
    job.print(&run).map(|()| Status::Fine)
}

pub fn gallery(args: &arguments::Gallery, console: &Console) -> Result<Status> {
    let folder = &args.folder;
    std::fs::create_dir_all(folder)
        .map_err(|cause| Error::Input(format!("{}: {cause}", folder.display())))?;
    let mut written = Vec::new();
    for (name, figure) in bellmap_plot::gallery(console)? {
        let path = folder.join(name).with_extension(if args.png { "png" } else { "svg" });
        figure.save(&path)?;
        written.push(path.display().to_string());
    }
    let text = if args.json {
        serde_json::json!({ "files": written }).to_string()
    } else {
        written.join("\n")
    };
    crate::job::print(console, |out| write!(out, "{text}")).map(|()| Status::Fine)
}
