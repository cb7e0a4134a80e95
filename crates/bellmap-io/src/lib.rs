//! Reads and writes bellmap's tables.
//!
//! ```
//! use bellmap::{ModelOptions, Silent};
//!
//! let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/frozen-lake.csv");
//! let model = bellmap_io::load(path.as_ref(), Some(0.99), &ModelOptions::default(), &Silent)?;
//! assert_eq!(model.states().len(), 16);
//! # Ok::<(), bellmap::Error>(())
//! ```

mod cassandra;
mod choices;
mod columnar;
mod delimited;
mod drn;
mod explicit;
mod folder;
mod formula;
mod guard;
mod input;
mod npz;
mod source;
mod write;

use std::fmt::Display;
use std::path::Path;

use bellmap::{Error, Model, ModelOptions, Observer, Policy, Result};
pub use delimited::read_csv;
pub use source::{RolloutFile, Source};
pub use write::{save, save_bytes, write_csv};

/// Returns an input error with a formatted message.
macro_rules! refuse {
    ($($message:tt)*) => {
        return Err(bellmap::Error::Input(format!($($message)*)))
    };
}
use refuse;

fn unreadable(cause: impl Display) -> Error {
    Error::Input(cause.to_string())
}

fn fault(path: &Path, cause: impl Display) -> Error {
    Error::Input(format!("{}: {cause}", path.display()))
}

/// Makes any complaint name the file.
pub fn about<T>(path: &Path, result: Result<T>) -> Result<T> {
    result.map_err(|error| match error {
        Error::Input(cause) if path == "-" => fault("standard input".as_ref(), cause),
        Error::Input(cause) => fault(path, cause),
        other => other,
    })
}

/// Refuses a few bytes that would expand into more rows than there is memory for.
fn check_room(rows: u64) -> Result<()> {
    const BYTES_EACH: u64 = 96;
    if rows > bellmap::MOST_ROWS as u64 {
        refuse!("it holds {rows} rows, and the limit is {}", bellmap::MOST_ROWS);
    }
    match std::hint::black_box(&mut Vec::<u8>::new())
        .try_reserve_exact((rows * BYTES_EACH).try_into().unwrap_or(usize::MAX))
    {
        Ok(()) => Ok(()),
        Err(_) => refuse!(
            "its {rows} rows need about {} MB, which is more memory than there is",
            (rows * BYTES_EACH) >> 20
        ),
    }
}

/// Reads a model or a log from a file of any format. The discount is `gamma`, or else the file's own.
pub fn load(
    path: &Path,
    gamma: Option<f64>,
    options: &ModelOptions,
    observer: &dyn Observer,
) -> Result<Model> {
    Source::new(path).model(gamma, options, observer)
}

/// Reads a policy for `model` from a table.
pub fn load_policy(path: &Path, model: &Model, observer: &dyn Observer) -> Result<Policy> {
    about(path, Policy::from_table(model, Source::new(path).table(observer)?.0))
}

/// Reads a number for each state of `model` from a table of `state` and `value`.
pub fn load_values(path: &Path, model: &Model, observer: &dyn Observer) -> Result<Vec<f64>> {
    about(path, model.values_from_table(Source::new(path).table(observer)?.0))
}
