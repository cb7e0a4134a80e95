//! The Python package's native module. It converts, and leaves all logic to the library.

mod answer;
mod calculus;
mod convert;
mod diagnosis;
mod explore;
mod logs;
mod model;
mod polytope;
mod samples;
mod signals;

#[global_allocator]
static ALLOCATOR: bellmap_cli::HugePages = bellmap_cli::HugePages;

/// Private to the `bellmap` package.
#[pyo3::pymodule]
mod _core {
    use std::ffi::OsString;

    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::answer::Answer;
    #[pymodule_export]
    use crate::calculus::{Calculus, Diamonds};
    #[pymodule_export]
    use crate::diagnosis::Diagnosis;
    #[pymodule_export]
    use crate::model::Model;
    #[pymodule_export]
    use crate::polytope::{Plot, Polytope, Segment};

    #[pymodule_export]
    use crate::logs::{Tour, summed};
    #[pymodule_export]
    use crate::samples::{
        Pass, Potential, Summary, canonicalize_samples, check_lengths, compare_samples, discount,
        sampled_distances,
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    #[pyfunction]
    fn run(py: Python, args: Vec<OsString>) -> u8 {
        py.detach(|| bellmap_cli::run(args))
    }
}
