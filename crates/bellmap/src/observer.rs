//! Progress and cancellation of long work.

use std::ops::ControlFlow;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use crate::{Error, Result, parallel};

/// Where long work stands.
#[derive(Clone, Copy, Debug)]
pub struct Progress {
    /// What is being done, such as "solving".
    pub stage: &'static str,
    /// The error that is left, where the stage knows it.
    pub error: Option<f64>,
    /// How much of the stage is done, from 0 to 1, where it knows that.
    pub share: Option<f64>,
}

/// Follows long work and may stop it.
///
/// It is called only on the thread that asked for the work, and often, so it should be cheap.
pub trait Observer: Sync {
    /// Returning `Break` ends the work with [`Error::Cancelled`].
    fn observe(&self, progress: Progress) -> ControlFlow<()>;
}

/// The observer that shows nothing and never cancels.
#[derive(Clone, Copy, Debug)]
pub struct Silent;

impl Observer for Silent {
    fn observe(&self, _: Progress) -> ControlFlow<()> {
        ControlFlow::Continue(())
    }
}

/// The algorithms' side of an observer.
#[derive(Clone, Copy)]
pub(crate) struct Watch<'a>(pub &'a dyn Observer);

impl Watch<'_> {
    pub fn check(self, stage: &'static str, error: Option<f64>) -> Result<()> {
        match self.0.observe(Progress { stage, error, share: None }) {
            ControlFlow::Continue(()) => Ok(()),
            ControlFlow::Break(()) => Err(Error::Cancelled),
        }
    }
}

/// Carries progress out of the thread pool, and cancellation into it.
#[derive(Default)]
struct Relay {
    latest: Mutex<Option<Progress>>,
    cancelled: AtomicBool,
}

impl Observer for Relay {
    fn observe(&self, mut progress: Progress) -> ControlFlow<()> {
        if let Ok(mut latest) = self.latest.lock() {
            // Inner loops do not know the error, and should not blank it.
            let earlier = latest.filter(|earlier| earlier.stage == progress.stage);
            progress.error = progress.error.or(earlier.and_then(|earlier| earlier.error));
            *latest = Some(progress);
        }
        match self.cancelled.load(Ordering::Relaxed) {
            true => ControlFlow::Break(()),
            false => ControlFlow::Continue(()),
        }
    }
}

/// Runs a job on `size` transitions: in the thread pool if it is large, else right here.
///
/// The calling thread stays free to serve the observer, as Python's signal handlers require.
pub(crate) fn watched<T: Send>(
    size: usize,
    observer: &dyn Observer,
    job: impl FnOnce(Watch) -> Result<T> + Send,
) -> Result<T> {
    if size < parallel::WORTH_A_POOL || parallel::in_pool() {
        return job(Watch(observer));
    }
    let relay = Relay::default();
    let (sender, receiver) = mpsc::channel();
    parallel::pool().in_place_scope(|scope| {
        let relay = &relay;
        scope.spawn(move |_| drop(sender.send(job(Watch(relay)))));
        loop {
            match receiver.recv_timeout(Duration::from_millis(50)) {
                Ok(_) if relay.cancelled.load(Ordering::Relaxed) => return Err(Error::Cancelled),
                Ok(result) => return result,
                // The job panicked; the scope passes that on.
                Err(RecvTimeoutError::Disconnected) => return Err(Error::Cancelled),
                Err(RecvTimeoutError::Timeout) => {
                    let latest = relay.latest.lock().ok().and_then(|latest| *latest);
                    if latest.is_some_and(|progress| observer.observe(progress).is_break()) {
                        relay.cancelled.store(true, Ordering::Relaxed);
                    }
                }
            }
        }
    })
}
