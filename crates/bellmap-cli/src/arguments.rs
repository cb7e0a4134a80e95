//! The commands and their options. The doc comments are the help text.

use std::path::PathBuf;

use bellmap::{Method, Metric, Requirement};
use bellmap_plot::Grid;
use clap::{Args, Parser, Subcommand};

use crate::options::{Common, Lifting, Sense, Start, Tolerance, Weighting, Which};

const TABLE: &str = "\
FILE is a table with a row for each transition:

  state,action,next_state,probability,terminal,reward,shaped
  home,leave,goal,1,true,1,3.5

Without 'probability' it is a log of visits. Every other column of numbers is a reward.

It may be CSV, Parquet, Arrow, .npz, .mdp, .pomdp, .drn or .tra, and gzipped. - is standard input.";

const FIGURES: &str = "\
With two or three states, -o also writes FILE.svg, FILE.png, or FILE.html: a page that plays every
learner, and needs no network.";

const EXAMPLES: &str = "\
Examples:
  bellmap compare lake.csv reward shaped --gamma 0.99
  bellmap solve lake.csv --gamma 0.99 -o policy.csv
  bellmap evaluate lake.csv policy.csv --gamma 0.99
  bellmap polytope lake.csv --gamma 0.99 --free 0,4 -o values.svg

Exit status:
  0  fine
  1  the rewards differ
  2  bad input or usage
  3  undecided, or the tolerance was not reached";

const VERDICTS: &str = "\
The verdict is the first of these that holds, with this exit status:
  0  equivalent         a positive multiple of the reference, plus potential shaping
  0  same_order         all policies rank alike under these dynamics
  0  same_optimum       every policy that is best for the candidate is best for the reference
  0  indistinguishable  with --observation: no difference above the resolution
  1  different          some policy that is best for the candidate loses reference value
  1  not_equivalent     on a log: no scale and potential fit
  3  undecided          the data or its precision cannot tell";

/// Does a changed reward still ask for the same behaviour?
#[derive(Parser)]
#[command(name = "bellmap", bin_name = "bellmap", version, max_term_width = 100)]
#[command(after_help = format!("{TABLE}\n\n{EXAMPLES}"))]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Say whether two rewards ask for the same behaviour, and if not, what is lost, where and why
    #[command(after_help = format!("{TABLE}\n\n{VERDICTS}"))]
    Compare(Compare),
    /// Find how much of a bonus may be added with no regret, and what more of it costs
    #[command(after_help = TABLE)]
    Tradeoff(Tradeoff),
    /// Find the optimal values and policy, with a bound on their error
    #[command(after_help = TABLE)]
    Solve(Solve),
    /// Find what a given policy earns, and where it spends its time
    #[command(after_help = TABLE)]
    Evaluate(Evaluate),
    /// Take all potential shaping out of a reward
    #[command(after_help = TABLE)]
    Canonicalize(Canonicalize),
    /// Decide whether a reward is conservative, curl-free or safe to add, with a witness for each no
    #[command(after_help = TABLE)]
    Check(Check),
    /// Say whether a reward is potential shaping and nothing else, and of what potential
    #[command(after_help = TABLE)]
    Shaping(Shaping),
    /// Measure how far apart rewards are, whatever their scale and shaping
    #[command(after_help = TABLE)]
    Distance(Distance),
    /// Find the exact region of all policies' values, and draw it
    #[command(after_help = format!("{TABLE}\n\n{FIGURES}"))]
    Polytope(Polytope),
    /// Follow a learner through the region of values, and draw its path
    #[command(after_help = format!("{TABLE}\n\n{FIGURES}"))]
    Dynamics(Dynamics),
    /// Write a file of any format as CSV or Parquet
    #[command(after_help = TABLE)]
    Convert(Convert),
    /// Draw the figures of the paper 'The Value Function Polytope in Reinforcement Learning'
    Gallery(Gallery),
}

#[derive(Args)]
pub struct Compare {
    #[command(flatten)]
    pub common: Common,
    /// The reward that says what you want
    pub reference: String,
    /// The changed reward
    pub candidate: String,
    #[command(flatten)]
    pub start: Start,
    /// Exit with 1 unless the verdict is at least this: equivalent, same_order or same_optimum
    #[arg(long, value_name = "VERDICT", default_value = "same_optimum")]
    pub require: Requirement,
    #[command(flatten)]
    pub sense: Sense,
    #[command(flatten)]
    pub lifting: Lifting,
    /// Let -o write the table with the nearest reward that is equivalent to the reference
    #[arg(long, requires = "output", conflicts_with = "potential_of", help_heading = "Output")]
    pub repair: bool,
    /// Write one page with the verdict, its causes and figures; it needs no network
    #[arg(long, value_name = "FILE.html", help_heading = "Output")]
    pub report: Option<PathBuf>,
    /// Draw the report's states as a map: they are its cells, numbered row by row from 0
    #[arg(
        long,
        value_name = "ROWSxCOLUMNS",
        requires = "report",
        conflicts_with = "potential_of",
        help_heading = "Output"
    )]
    pub grid: Option<Grid>,
    #[command(flatten)]
    pub samples: Samples,
}

#[derive(Args)]
#[command(next_help_heading = "Continuous states")]
pub struct Samples {
    /// The columns of each step's observation, such as x,v or 'obs_*'; a cell may be a vector
    #[arg(long, value_name = "COLUMNS", value_delimiter = ',', requires = "next_observation")]
    #[arg(conflicts_with_all = ["start", "repair", "report", "potential_of", "reading", "from_counts"])]
    pub observation: Vec<String>,
    /// The columns of the observation that it leads to
    #[arg(long, value_name = "COLUMNS", value_delimiter = ',', requires = "observation")]
    pub next_observation: Vec<String>,
    /// The distance below which rewards are indistinguishable [default: 0.01]
    #[arg(long, value_name = "D", requires = "observation", allow_negative_numbers = true)]
    pub resolution: Option<f64>,
}

#[derive(Args)]
#[command(mut_arg("output", |output| output.hide(true).conflicts_with("out")))]
pub struct Convert {
    #[command(flatten)]
    pub common: Common,
    /// A .csv, .csv.gz or .parquet file, or - for CSV on standard output
    pub out: PathBuf,
}

#[derive(Args)]
pub struct Tradeoff {
    #[command(flatten)]
    pub common: Common,
    /// The reward that says what you want
    pub reference: String,
    /// The reward that is to be added, times a weight
    pub bonus: String,
    #[command(flatten)]
    pub start: Start,
    /// The most solves for the frontier on each side of 0 [default: 4 million over the transitions]
    #[arg(long, value_name = "N")]
    pub solves: Option<usize>,
    #[command(flatten)]
    pub sense: Sense,
}

#[derive(Args)]
pub struct Solve {
    #[command(flatten)]
    pub common: Common,
    #[command(flatten)]
    pub which: Which,
    #[command(flatten)]
    pub tolerance: Tolerance,
    #[command(flatten)]
    pub sense: Sense,
    /// Stop after this many steps; -o then writes every step's policy [discount: 1 unless given]
    #[arg(long, value_name = "N", help_heading = "Criterion")]
    pub horizon: Option<usize>,
    /// A table of state and value, paid when the horizon is reached [default: 0]
    #[arg(long = "final", value_name = "FILE", requires = "horizon", help_heading = "Criterion")]
    pub final_values: Option<PathBuf>,
    /// Maximise the long-run reward per step, with no discount
    #[arg(long, conflicts_with_all = ["gamma", "horizon"], help_heading = "Criterion")]
    pub average: bool,
    /// Also give every action's value and advantage, and all the optimal actions
    #[arg(long, conflicts_with_all = ["average", "horizon"])]
    pub actions: bool,
    /// A table of state and value to start from, such as an earlier -o
    #[arg(long, value_name = "FILE", conflicts_with_all = ["average", "horizon"])]
    pub warm_start: Option<PathBuf>,
}

#[derive(Args)]
pub struct Evaluate {
    #[command(flatten)]
    pub common: Common,
    /// A table of state, action and, for a stochastic policy, probability
    pub policy: PathBuf,
    #[command(flatten)]
    pub which: Which,
    #[command(flatten)]
    pub tolerance: Tolerance,
    #[command(flatten)]
    pub start: Start,
    #[command(flatten)]
    pub sense: Sense,
}

#[derive(Args)]
pub struct Canonicalize {
    #[command(flatten)]
    pub common: Common,
    #[command(flatten)]
    pub which: Which,
    /// Find the form of least L1 norm, which shows the goal under a heavily shaped reward
    #[arg(long)]
    pub sparse: bool,
    /// The error allowed, as a share of the canonical reward's norm [default: 1e-10, or 1e-6 if sparse]
    #[arg(long, value_name = "T", allow_negative_numbers = true)]
    pub tol: Option<f64>,
    #[command(flatten)]
    pub weighting: Weighting,
}

#[derive(Args)]
pub struct Check {
    #[command(flatten)]
    pub common: Common,
    #[command(flatten)]
    pub which: Which,
}

#[derive(Args)]
pub struct Shaping {
    #[command(flatten)]
    pub common: Common,
    #[command(flatten)]
    pub which: Which,
    #[command(flatten)]
    pub lifting: Lifting,
}

#[derive(Args)]
pub struct Distance {
    #[command(flatten)]
    pub common: Common,
    /// The rewards' columns [default: all]
    #[arg(value_name = "NAME")]
    pub rewards: Vec<String>,
    /// divergence-free, epic, dard, val or npec
    #[arg(long, value_name = "METRIC", default_value = "divergence-free")]
    pub metric: Metric,
    #[command(flatten)]
    pub weighting: Weighting,
}

#[derive(Args)]
pub struct Freedom {
    #[command(flatten)]
    pub which: Which,
    /// Let the policy vary only in these states [default: all]
    #[arg(long, value_name = "STATE,STATE", allow_hyphen_values = true)]
    pub free: Vec<String>,
    /// What is done in the other states: a table of state, action and probability [default: optimal]
    #[arg(long, value_name = "FILE")]
    pub policy: Option<PathBuf>,
}

#[derive(Args)]
pub struct Polytope {
    #[command(flatten)]
    pub common: Common,
    #[command(flatten)]
    pub freedom: Freedom,
}

#[derive(Args)]
pub struct Dynamics {
    #[command(flatten)]
    pub common: Common,
    /// value-iteration, policy-iteration, policy-gradient, entropy-gradient, natural-gradient,
    /// cross-entropy or noisy-cross-entropy
    #[arg(long, value_name = "M")]
    pub method: Method,
    /// The start: for each state, the logits of all its actions but the last, which has 0 [default: 0]
    #[arg(long, value_name = "X,Y", value_delimiter = ',', allow_hyphen_values = true)]
    pub logits: Option<Vec<f64>>,
    /// The number of steps [default: 200, or until policy iteration stops]
    #[arg(long, value_name = "N")]
    pub steps: Option<usize>,
    /// For the three gradient methods [default: 1]
    #[arg(long, value_name = "H", allow_negative_numbers = true)]
    pub step_size: Option<f64>,
    /// For the cross-entropy methods
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub seed: u64,
    /// Also draw where one step moves each of a grid of policies
    #[arg(long)]
    pub field: bool,
    #[command(flatten)]
    pub freedom: Freedom,
}

#[derive(Args)]
pub struct Gallery {
    /// Where to put them
    pub folder: PathBuf,
    /// Write PNG, not SVG
    #[arg(long)]
    pub png: bool,
    /// Print the files' names as one JSON object
    #[arg(long)]
    pub json: bool,
}
