//! The `bellmap` program.

#[global_allocator]
static ALLOCATOR: bellmap_cli::HugePages = bellmap_cli::HugePages;

fn main() -> std::process::ExitCode {
    bellmap_cli::run(std::env::args_os()).into()
}
