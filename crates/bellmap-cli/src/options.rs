//! The options that several commands share. The doc comments are the help text.

use std::path::PathBuf;

use bellmap::{Lift, Model};
use clap::{Args, ValueEnum};

#[derive(Clone, Copy, ValueEnum)]
pub enum Reading {
    Model,
    Log,
}

fn renaming(text: &str) -> Result<(String, String), &'static str> {
    let (name, heading) =
        text.split_once('=').ok_or("give a name, = and a heading, as in state=from")?;
    Ok((name.trim().into(), heading.trim().into()))
}

/// What every command takes.
#[derive(Args)]
pub struct Common {
    /// The table of transitions
    pub file: PathBuf,
    /// The discount, from 0 to 1; 1 is the expected total reward [default: the file's own]
    #[arg(long, value_name = "G", allow_negative_numbers = true)]
    pub gamma: Option<f64>,
    /// Read the column under HEADING as NAME, such as state=from; it may be repeated
    #[arg(long, value_name = "NAME=HEADING", value_parser = renaming, help_heading = "Reading")]
    pub column: Vec<(String, String)>,
    /// Read the table as this, whatever its columns suggest
    #[arg(long = "as", value_name = "KIND", help_heading = "Reading")]
    pub reading: Option<Reading>,
    /// Estimate a log's probabilities from its visits
    #[arg(long, help_heading = "Reading")]
    pub from_counts: bool,
    /// Rescale probabilities that do not add up to 1
    #[arg(long, help_heading = "Reading")]
    pub normalize: bool,
    /// Print the whole answer as one JSON object
    #[arg(long, help_heading = "Output")]
    pub json: bool,
    /// Write the answer's table as .csv, .csv.gz or .parquet
    #[arg(short, long, value_name = "FILE", help_heading = "Output")]
    pub output: Option<PathBuf>,
}

#[derive(Args)]
pub struct Start {
    /// Start every episode here [default: the table's start, else any state that has rows]
    #[arg(long, value_name = "STATE", allow_negative_numbers = true)]
    pub start: Option<String>,
}

impl Start {
    pub fn of(&self, model: Model) -> bellmap::Result<Model> {
        self.start.as_ref().map_or(Ok(model.clone()), |state| model.with_start(state))
    }
}

#[derive(Args)]
pub struct Which {
    /// The reward's column [default: 'reward', or the only one]
    #[arg(long, value_name = "NAME")]
    pub reward: Option<String>,
}

#[derive(Args)]
pub struct Sense {
    /// Take rewards for costs
    #[arg(long)]
    pub minimize: bool,
}

#[derive(Args)]
pub struct Tolerance {
    /// The largest error allowed in any value [default: 1e-8 of the largest value]
    #[arg(long, value_name = "T", allow_negative_numbers = true)]
    pub tol: Option<f64>,
}

#[derive(Args)]
pub struct Weighting {
    /// Weigh transitions by: uniform, probability, or a column [default: the table's weights]
    #[arg(long, value_name = "HOW")]
    pub weights: Option<String>,
    /// Weigh transitions by the time that this policy spends on them
    #[arg(long, value_name = "POLICY", conflicts_with = "weights")]
    pub occupancy: Option<PathBuf>,
}

#[derive(Args)]
pub struct Lifting {
    /// Let the potential depend on more than the state: time, action or transition
    #[arg(long, value_name = "WHAT")]
    pub potential_of: Option<Lift>,
    /// The number of steps in an episode, for a potential of time on a model
    #[arg(long, value_name = "N", requires = "potential_of")]
    pub horizon: Option<usize>,
}
