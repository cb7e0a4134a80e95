//! Standard error: notes, progress, and Ctrl-C.

use std::fmt::Display;
use std::io::Write;
use std::ops::ControlFlow;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use bellmap::{Observer, Progress};
use indicatif::{ProgressBar, ProgressStyle};

use crate::Status;

/// Work shorter than this shows no progress.
const QUIET: Duration = Duration::from_millis(400);
/// How long work gets to notice Ctrl-C and tidy up. It cannot while it waits on a pipe.
const GRACE: Duration = Duration::from_secs(1);

const STEPS: u64 = 1000;

static INTERRUPTED: AtomicBool = AtomicBool::new(false);

pub struct Console {
    began: Instant,
    /// Draws only on a terminal.
    spinner: OnceLock<ProgressBar>,
}

impl Console {
    pub fn new() -> Self {
        // If there is a handler already, it is ours.
        let _ = ctrlc::set_handler(|| {
            INTERRUPTED.store(true, Ordering::Relaxed);
            std::thread::sleep(GRACE);
            std::process::exit(Status::Interrupted as i32);
        });
        Self { began: Instant::now(), spinner: OnceLock::new() }
    }

    pub fn say(&self, message: impl Display) {
        // With standard error closed there is nobody to tell.
        let print = || drop(writeln!(std::io::stderr(), "{message}"));
        match self.spinner.get() {
            Some(spinner) => spinner.suspend(print),
            None => print(),
        }
    }

    /// Removes the progress line for good, and says whether Ctrl-C was pressed.
    pub fn finish(&self) -> bool {
        if let Some(spinner) = self.spinner.get() {
            spinner.finish_and_clear();
        }
        INTERRUPTED.load(Ordering::Relaxed)
    }
}

impl Observer for Console {
    fn observe(&self, progress: Progress) -> ControlFlow<()> {
        if self.began.elapsed() > QUIET {
            let spinner = self.spinner.get_or_init(|| {
                let bar = ProgressBar::new(STEPS).with_elapsed(self.began.elapsed());
                bar.enable_steady_tick(Duration::from_millis(100));
                bar
            });
            let template = if progress.share.is_some() {
                "{msg} [{bar:30}] {percent}% ({elapsed})"
            } else {
                "{spinner} {msg} ({elapsed})"
            };
            spinner.set_style(
                ProgressStyle::with_template(template)
                    .expect("the template is valid")
                    .progress_chars("=> "),
            );
            spinner.set_position((progress.share.unwrap_or(0.0) * STEPS as f64) as u64);
            let error =
                progress.error.map_or(String::new(), |error| format!(", error {error:.0e}"));
            spinner.set_message(format!("{}{error}", progress.stage));
        }
        match INTERRUPTED.load(Ordering::Relaxed) {
            true => ControlFlow::Break(()),
            false => ControlFlow::Continue(()),
        }
    }
}
