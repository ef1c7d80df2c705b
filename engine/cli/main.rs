//! The `heddle` command. It uses only the library's public API.
//!
//! It exits with 1 where an input was refused, and with 2 where the command line is wrong.

mod arguments;
mod batch;
mod cache;
mod claims;
mod command;
mod compile;
mod depfile;
mod doctor;
mod files;
#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod heap;
mod html;
mod interrupts;
mod ir_text;
mod jobs;
mod kinds;
mod listings;
mod llc;
mod nvcc;
mod outputs;
mod reduce;
mod report;
mod request;
mod run;
mod toolchain;
mod totals;
mod units;

use std::path::Path;
use std::process::ExitCode;

use clap::CommandFactory;
use heddle::{Error, ErrorKind, Result};

use command::Command;

// Loading the unwinder as a shared library would add a twentieth to the time for a small module.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[link(name = "gcc_eh", kind = "static", modifiers = "-bundle")]
unsafe extern "C" {}

fn main() -> ExitCode {
    #[cfg(unix)]
    interrupts::install();
    // The engine turns a panic into an error that names the function and the pass, so it need not print twice.
    if std::env::var_os("RUST_BACKTRACE").is_none() {
        std::panic::set_hook(Box::new(|_| {}));
    }
    let outcome = match Command::from_arguments() {
        Command::Compile(arguments) => compile(&arguments),
        Command::Run(arguments) => run::run(&arguments),
        Command::Llc { words } => llc::run(words),
        Command::Nvcc { words } => nvcc::run(words),
        Command::Reduce(arguments) => reduce::reduce(&arguments),
        Command::Doctor => doctor::run(),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Command::command(), "heddle", &mut script);
            print(&script)
        }
        Command::Targets => print(listings::targets().as_bytes()),
        Command::Passes => print(listings::passes().as_bytes()),
    };
    outcome.unwrap_or_else(|error| {
        report::say(&report::error(&error));
        ExitCode::from(if error.kind == ErrorKind::Options { 2 } else { 1 })
    })
}

fn compile(arguments: &arguments::Compile) -> Result<ExitCode> {
    let internal_error = |_| Err(Error::new(ErrorKind::Internal, "internal error; RUST_BACKTRACE=1 shows where"));
    std::panic::catch_unwind(|| compile::compile(&arguments.request())).unwrap_or_else(internal_error)
}

fn print(text: &[u8]) -> Result<ExitCode> {
    files::write(Path::new("-"), text)?;
    Ok(ExitCode::SUCCESS)
}

/// An error in the command line.
fn usage(message: String) -> Error {
    Error::new(ErrorKind::Options, message)
}
