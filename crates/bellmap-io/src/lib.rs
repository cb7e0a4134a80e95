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

mod formula;
mod number;
mod read;
mod write;

use std::fmt::Display;
use std::fs::File;
use std::path::Path;

use bellmap::{Error, Model, ModelOptions, Observer, Policy, Result, Table};
pub use read::read_csv;
pub use write::{save, save_bytes, write_csv};

fn fault(path: &Path, cause: impl Display) -> Error {
    Error::Input(format!("{}: {cause}", path.display()))
}

/// Reads a file's table and makes something of it. Any complaint names the file.
fn read_as<T>(
    path: &Path,
    observer: &dyn Observer,
    make: impl FnOnce(Table) -> Result<T>,
) -> Result<T> {
    let file = File::open(path).map_err(|cause| fault(path, cause))?;
    read_csv(file, observer).and_then(make).map_err(|error| match error {
        Error::Input(cause) => fault(path, cause),
        other => other,
    })
}

/// Reads a model or a log from a CSV file. The discount is never guessed.
pub fn load(
    path: &Path,
    gamma: Option<f64>,
    options: &ModelOptions,
    observer: &dyn Observer,
) -> Result<Model> {
    let gamma = bellmap::discount(gamma)?;
    read_as(path, observer, |table| Model::from_table(table, gamma, options))
}

/// Reads a policy for `model` from a CSV file.
pub fn load_policy(path: &Path, model: &Model, observer: &dyn Observer) -> Result<Policy> {
    read_as(path, observer, |table| Policy::from_table(model, table))
}

/// Reads a number for each state of `model` from a CSV file of `state` and `value`.
pub fn load_values(path: &Path, model: &Model, observer: &dyn Observer) -> Result<Vec<f64>> {
    read_as(path, observer, |table| model.values_from_table(table))
}
