//! Tells whether a changed reward still asks for the same behaviour.
//!
//! A [`Table`] of transitions becomes a [`Model`]. A model can [`compare`](Model::compare) two of
//! its rewards, [`solve`](Model::solve) for one, [`evaluate`](Model::evaluate) a policy, and
//! [`canonicalize`](Model::canonicalize) a reward by taking all potential shaping out of it. Its
//! [`polytope`](Model::polytope) is the set of all policies' values.
//!
//! ```
//! use bellmap::{Column, Model, ModelOptions, Silent, Table, Verdict};
//!
//! let mut table = Table::default();
//! table.push("state", Column::text(["home", "home"]));
//! table.push("action", Column::text(["wait", "leave"]));
//! table.push("next_state", Column::text(["home", "goal"]));
//! table.push("probability", Column::Numbers(vec![1.0, 1.0]));
//! table.push("reward", Column::Numbers(vec![0.0, 1.0]));
//! table.push("alive", Column::Numbers(vec![0.5, 1.5]));
//! let model = Model::from_table(table, 0.9, &ModelOptions::default())?;
//!
//! let solution = model.solve(&Default::default(), &Silent)?.converged()?;
//! assert!((solution.values()[0] - 1.0).abs() <= solution.error_bound());
//!
//! // A bonus for every step pays the agent never to finish.
//! let comparison = model.compare("reward", "alive", &Default::default(), &Silent)?;
//! assert_eq!(comparison.verdict, Verdict::Different);
//! assert!((comparison.regret.unwrap() - 1.0).abs() < 1e-12);
//! # Ok::<(), bellmap::Error>(())
//! ```
//!
//! Every answer implements `Display`, for people, and `serde::Serialize`, keyed by label.
//! Large jobs run in a thread pool: the current rayon pool if there is one, else the library's
//! own. No result depends on the number of threads or on the processor's vector width.

mod calculus;
mod compare;
mod diagnose;
mod error;
mod learn;
mod linalg;
mod model;
mod observer;
mod parallel;
mod polytope;
mod present;
mod samples;
mod solve;
mod tradeoff;

pub use calculus::{
    CanonicalForm, CanonicalOptions, Diamond, Diamonds, Distances, Evidence, Finding, Metric,
    Norms, Path, Properties, Property, SparseMatrix, Transition,
};
pub use compare::{Change, CompareOptions, Comparison, Requirement, Shaping, Verdict, Witness};
pub use diagnose::{Cause, Diagnosis, Excess, Exploit, Move, Parts, Repair};
pub use error::{Error, Outcome, Result};
pub use learn::{Field, LearnOptions, Method, Run};
pub use model::{
    Arrays, Column, Explored, Kind, Label, Labels, Lift, Lifted, LiftedState, MOST_ROWS, Model,
    ModelOptions, Places, Policy, Role, Step, Table, Tally, Text, Tour, Weights, discount, loose,
};
pub use observer::{Observer, Progress, Silent};
pub use parallel::pool as thread_pool;
pub use polytope::{
    Decomposition, Piece, Polytope, PolytopeOptions, Region, Segment, Side, Staircase,
};
pub use present::digits;
pub use samples::{
    Level, Outlier, Pass, Potential, RewardFunctions, Rollouts, SampleColumns, SampleComparison,
    SampledDistances, SampledOptions, Steps, Summary, canonicalize_samples, check_lengths,
    compare_samples, sampled_distances,
};
pub use solve::{
    ActionValue, ActionValues, AverageSolution, EvaluateOptions, Evaluation, HorizonSolution,
    Schedule, Solution, SolveOptions,
};
pub use tradeoff::{Edge, Stretch, Switch, Tradeoff, TradeoffOptions};
