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
