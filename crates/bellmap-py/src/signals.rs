//! Runs the library without the GIL, and still answers Ctrl-C.

use std::ops::ControlFlow;
use std::sync::{Mutex, OnceLock};
use std::time::{Duration, Instant};

use bellmap::{Error, Observer, Progress};
use pyo3::exceptions::{PyKeyboardInterrupt, PyValueError};
use pyo3::prelude::*;

/// Taking the GIL can wait on other threads, so it is not done at every step.
const INTERVAL: Duration = Duration::from_millis(40);

struct Signals {
    checked: Mutex<Instant>,
    raised: OnceLock<PyErr>,
}

impl Observer for Signals {
    fn observe(&self, _: Progress) -> ControlFlow<()> {
        if let Ok(mut checked) = self.checked.lock()
            && checked.elapsed() >= INTERVAL
        {
            if let Err(raised) = Python::attach(|py| py.check_signals()) {
                self.raised.get_or_init(|| raised);
            }
            *checked = Instant::now();
        }
        self.raised.get().map_or(ControlFlow::Continue(()), |_| ControlFlow::Break(()))
    }
}

pub fn raise(error: Error) -> PyErr {
    match error {
        Error::Cancelled => PyKeyboardInterrupt::new_err(()),
        other => PyValueError::new_err(other.to_string()),
    }
}

pub fn detached<T: Send>(
    py: Python,
    job: impl FnOnce(&dyn Observer) -> bellmap::Result<T> + Send,
) -> PyResult<T> {
    let signals = Signals { checked: Mutex::new(Instant::now()), raised: OnceLock::new() };
    let result = py.detach(|| job(&signals));
    signals.raised.into_inner().map_or_else(|| result.map_err(raise), Err)
}

/// Carries a Python function's exception out through the library.
#[derive(Default)]
pub struct Callbacks(OnceLock<PyErr>);

impl Callbacks {
    /// As [`detached`], for a job that calls back into Python.
    pub fn run<T: Send>(
        py: Python,
        job: impl FnOnce(&Self, &dyn Observer) -> bellmap::Result<T> + Send,
    ) -> PyResult<T> {
        let callbacks = Self::default();
        let result = detached(py, |observer| job(&callbacks, observer));
        callbacks.0.into_inner().map_or(result, Err)
    }

    pub fn call<T>(&self, function: impl FnOnce(Python) -> PyResult<T>) -> bellmap::Result<T> {
        Python::attach(function).map_err(|raised| {
            self.0.get_or_init(|| raised);
            Error::Cancelled
        })
    }
}
