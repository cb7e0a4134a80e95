//! The `bellmap` program.

fn main() -> std::process::ExitCode {
    bellmap_cli::run(std::env::args_os()).into()
}
