//! The `heddle` command. It uses only the library's public API.
//!
//! It exits with 1 where an input was refused, and with 2 where the command line is wrong.

mod arguments;
mod batch;
mod files;
#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod heap;
mod report;

use std::path::Path;
use std::process::ExitCode;

use clap::Parser;
use heddle::{Engine, Error, ErrorKind, Options, Result};

use arguments::{Command, Compile};
use report::Totals;

fn main() -> ExitCode {
    // The engine turns a panic into an error that names the function and the pass, so it need not print twice.
    if std::env::var_os("RUST_BACKTRACE").is_none() {
        std::panic::set_hook(Box::new(|_| {}));
    }
    let outcome = match Command::parse_from(arguments::words()) {
        Command::Compile(arguments) => std::panic::catch_unwind(|| compile(&arguments))
            .unwrap_or_else(|_| Err(Error::new(ErrorKind::Internal, "internal error; RUST_BACKTRACE=1 shows where"))),
        Command::Targets => files::write(Path::new("-"), &report::targets()).map(|()| ExitCode::SUCCESS),
        Command::Passes => files::write(Path::new("-"), &report::pipeline()).map(|()| ExitCode::SUCCESS),
    };
    outcome.unwrap_or_else(|error| {
        report::say(&report::error(&error));
        ExitCode::from(if error.kind == ErrorKind::Options { 2 } else { 1 })
    })
}

fn usage(message: String) -> Error {
    Error::new(ErrorKind::Options, message)
}

fn compile(arguments: &Compile) -> Result<ExitCode> {
    // Never dropped: the system frees its memory faster.
    let engine = Box::leak(Box::new(arguments.jobs.map_or_else(Engine::with_all_cores, Engine::with_threads)));
    if let Some(path) = arguments.libdevice.as_ref().filter(|path| !path.is_file()) {
        return Err(usage(format!("--libdevice {} is not a file", path.display())));
    }
    let options = Options { libraries: vec![engine.add_libdevice(arguments.libdevice.clone())], ..arguments.options() };
    for (index, &target) in arguments.arch.iter().enumerate() {
        if arguments.arch[..index].contains(&target) {
            return Err(usage(format!("--arch names {target} twice, and both would be written to one file")));
        }
        Options { target, ..options.clone() }.check()?;
    }
    if let Some(folder) = &arguments.out_dir {
        return batch::compile(engine, arguments, &options, folder);
    }

    if let Some(folder) = arguments.inputs.iter().find(|path| path.is_dir()) {
        return Err(usage(format!("{} is a folder; compile its files with --out-dir", folder.display())));
    }
    let path = arguments.output.as_deref().unwrap_or(Path::new("-"));
    if arguments.arch.len() > 1 {
        if files::is_standard(path) || path.file_name().is_none() {
            return Err(usage("several targets need the name of a file from -o, or else --out-dir".to_owned()));
        }
        let outputs = arguments.arch.iter().map(|&target| arguments.path_for(path, target));
        batch::spare_inputs(arguments.inputs.iter(), outputs)?;
    }
    let inputs = arguments.inputs.iter().map(|path| files::read(path)).collect::<Result<Vec<_>>>()?;
    let outputs = engine.compile_for(&inputs, &options, &arguments.arch).into_iter().collect::<Result<Vec<_>>>()?;
    let (mut totals, mut notes) = (Totals::default(), String::new());
    for (output, &target) in outputs.iter().zip(&arguments.arch) {
        files::write(&arguments.path_for(path, target), &output.text)?;
        totals.add(output);
        notes += &report::notes(output, arguments.remarks);
    }
    report::say(&(notes + &totals.tables(arguments.time_passes)));
    std::mem::forget((inputs, outputs));
    Ok(ExitCode::SUCCESS)
}
