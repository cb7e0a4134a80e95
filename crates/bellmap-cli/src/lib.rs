//! The `bellmap` command line, as a function, so that the native program and the Python package's
//! are the same code.

mod allocator;
mod arguments;
mod commands;
mod compare;
mod console;
mod geometry;
mod job;
mod options;

use std::ffi::OsString;

use bellmap::Error;
use clap::Parser;

pub use allocator::HugePages;
use arguments::Arguments;
use console::Console;

#[derive(Clone, Copy)]
enum Status {
    Fine = 0,
    Differ = 1,
    BadInput = 2,
    Undecided = 3,
    Interrupted = 130,
}

/// Runs the program on `args`, of which the first is its name, and returns its exit status.
///
/// It takes over Ctrl-C for the rest of the process.
pub fn run(args: impl IntoIterator<Item = OsString>) -> u8 {
    let arguments = match Arguments::try_parse_from(args) {
        Ok(arguments) => arguments,
        Err(error) => {
            let _ = error.print();
            return error.exit_code() as u8;
        }
    };
    let console = Console::new();
    let status = commands::run(&arguments.command, &console).unwrap_or_else(|error| {
        console.finish();
        console.say(format_args!("error: {error}"));
        match error {
            Error::Input(_) => Status::BadInput,
            Error::NotConverged(_) => Status::Undecided,
            Error::Cancelled => Status::Interrupted,
        }
    });
    status as u8
}
