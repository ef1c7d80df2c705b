//! The `heddle` command. It uses only the library's public API.
//!
//! It exits with 1 where an input was refused, and with 2 where the command line is wrong.

mod arguments;
mod batch;
mod cache;
mod depfile;
mod doctor;
mod files;
#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod heap;
mod html;
#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod interrupts;
mod ir_text;
mod jobs;
mod llc;
mod reduce;
mod report;
mod run;
mod stages;
mod units;

use std::io::IsTerminal;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::{CommandFactory, Parser};
use heddle::{Engine, Error, ErrorKind, Options, Output, Result};

use arguments::{Command, Compile, Form};
use jobs::Jobs;
use report::Totals;
use stages::Stages;

// Loading the unwinder as a shared library would add a twentieth to the time for a small module.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[link(name = "gcc_eh", kind = "static", modifiers = "-bundle")]
unsafe extern "C" {}

fn main() -> ExitCode {
    // The engine turns a panic into an error that names the function and the pass, so it need not print twice.
    if std::env::var_os("RUST_BACKTRACE").is_none() {
        std::panic::set_hook(Box::new(|_| {}));
    }
    let outcome = match Command::parse_from(arguments::words()) {
        Command::Compile(arguments) => std::panic::catch_unwind(|| compile(&arguments))
            .unwrap_or_else(|_| Err(Error::new(ErrorKind::Internal, "internal error; RUST_BACKTRACE=1 shows where"))),
        Command::Run(arguments) => run::run(&arguments),
        Command::Llc { words } => llc::run(words),
        Command::Reduce(arguments) => reduce::reduce(&arguments),
        Command::Doctor => doctor::run(),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Command::command(), "heddle", &mut script);
            files::write(Path::new("-"), &script).map(|()| ExitCode::SUCCESS)
        }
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
    let jobs = Jobs::claim(arguments.jobs);
    let pool = (arguments.cache.is_some() || arguments.split_kernels).then(|| jobs.pool()).flatten();
    // Never dropped: the system frees its memory faster.
    let engine =
        Box::leak(Box::new(pool.clone().map_or_else(|| Engine::with_threads(jobs.threads), Engine::with_pool)));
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
    if arguments.split_kernels && arguments.emit == Form::Llvm {
        return Err(usage("--split-kernels writes PTX or cubins, and not LLVM IR".to_owned()));
    }
    if let Some(folder) = &arguments.out_dir {
        return batch::compile(engine, pool, arguments, &options, folder);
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
    if files::is_standard(path) && arguments.depfile.is_some() {
        return Err(usage("--depfile needs the name of a file from -o, or else --out-dir".to_owned()));
    }
    if arguments.split_kernels && (files::is_standard(path) || path.file_name().is_none() || path.is_dir()) {
        return Err(usage("--split-kernels needs the name of its manifest from -o, or else --out-dir".to_owned()));
    }
    if files::is_standard(path) && arguments.emit == Form::Cubin && std::io::stdout().is_terminal() {
        return Err(usage("a cubin is not text; name a file for it with -o".to_owned()));
    }
    let mut stages = Stages::new(arguments, arguments.inputs.iter().map(PathBuf::as_path))?;
    stages.pool = pool;
    let outputs = match &arguments.html {
        None => compile_linked(engine, arguments, &options, &stages)?,
        Some(page) => vec![html::compile(engine, arguments, &options, &stages, page)?],
    };
    let finished =
        outputs.iter().zip(&arguments.arch).map(|(it, &target)| stages.finish(it, target, &arguments.inputs[0]));
    for (contents, &target) in finished.collect::<Result<Vec<_>>>()?.iter().zip(&arguments.arch) {
        let path = arguments.path_for(path, target);
        stages.write(contents, &path, target)?;
        stages.depfile.add_output(&path, &arguments.inputs);
    }
    stages.depfile.write()?;
    let (mut totals, mut notes) = (Totals::default(), String::new());
    for output in &outputs {
        totals.add(output);
        notes += &report::notes(output, arguments.remarks);
    }
    let summary = if arguments.quiet { String::new() } else { stages.summary() };
    report::say(&(notes + &totals.tables(arguments.time_passes) + &summary));
    std::mem::forget(outputs);
    Ok(ExitCode::SUCCESS)
}

/// Links the inputs and compiles them for each target.
fn compile_linked(engine: &Engine, arguments: &Compile, options: &Options, stages: &Stages) -> Result<Vec<Output>> {
    let read = |path: &PathBuf| (!stages::is_source(path)).then(|| files::read(path)).transpose();
    // Never dropped, like the engine.
    let modules = arguments.inputs.iter().map(read).collect::<Result<Vec<_>>>()?.leak();
    if let Some(inputs) = modules.iter().cloned().collect::<Option<Vec<_>>>().filter(|_| stages.cache.is_none()) {
        return engine.compile_for(&inputs, options, &arguments.arch).into_iter().collect();
    }
    let compile = |&target| {
        let options = Options { target, ..options.clone() };
        let open =
            |(module, path): (&Option<_>, &PathBuf)| module.clone().map_or_else(|| stages.open(path, &options), Ok);
        stages.compile(engine, &modules.iter().zip(&arguments.inputs).map(open).collect::<Result<Vec<_>>>()?, &options)
    };
    arguments.arch.iter().map(compile).collect()
}
