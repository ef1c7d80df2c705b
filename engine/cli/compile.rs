//! `heddle compile`: checks the flags, and links the inputs into one module unless they are a batch.

use std::io::IsTerminal;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use heddle::{Engine, Options, Output, Result};

use crate::arguments::{Compile, Form};
use crate::jobs::Jobs;
use crate::outputs::Outputs;
use crate::report::{self, Totals};
use crate::stages::{self, Stages};
use crate::{batch, files, html, usage};

pub fn compile(arguments: &Compile) -> Result<ExitCode> {
    let jobs = Jobs::claim(arguments.jobs);
    let pool = (arguments.cache.is_some() || arguments.split_kernels).then(|| jobs.pool()).flatten();
    // Never dropped: the system frees its memory faster.
    let engine =
        Box::leak(Box::new(pool.clone().map_or_else(|| Engine::with_threads(jobs.threads), Engine::with_pool)));
    for (index, &target) in arguments.arch.iter().enumerate() {
        if arguments.arch[..index].contains(&target) {
            return Err(usage(format!("--arch names {target} twice, and both would be written to one file")));
        }
        Options { target, ..arguments.options() }.check()?;
    }
    if let Some(folder) = &arguments.out_dir {
        return batch::compile(engine, pool, arguments, folder);
    }

    let path = arguments.output.as_deref().unwrap_or(Path::new("-"));
    check_linked(arguments, path)?;
    let inputs: Vec<_> = arguments.inputs.iter().map(PathBuf::as_path).collect();
    let outputs = Outputs::new(arguments, &inputs)?;
    for &target in &arguments.arch {
        outputs.claims.add_output(&arguments.path_for(path, target), "the module")?;
    }
    arguments.output_kind().check_name(path)?;
    outputs.add_side_files(arguments)?;
    let stages = Stages::new(arguments, &inputs, engine, pool, outputs)?;
    let options = stages.options(arguments);
    let (modules, page) = match &arguments.html {
        None => (compile_linked(engine, arguments, &options, &stages)?, None),
        Some(path) => {
            let (module, page) = html::compile(engine, arguments, &options, &stages)?;
            (vec![module], Some((path, page)))
        }
    };

    let mut finished = Vec::new();
    for (module, &target) in modules.iter().zip(&arguments.arch) {
        finished.push(stages.finish(module, target, inputs[0], arguments.path_for(path, target))?);
    }
    for contents in &finished {
        stages.write(contents, &arguments.inputs)?;
    }
    if let Some((path, page)) = page {
        files::write(path, &page)?;
    }
    stages.outputs.finish()?;
    let mut totals = Totals::default();
    let mut notes = String::new();
    for module in &modules {
        totals.add(module);
        notes += &report::notes(module, arguments.remarks);
    }
    let summary = if arguments.quiet { String::new() } else { stages.summary() };
    report::say(&(notes + &totals.tables(arguments.time_passes) + &summary));
    std::mem::forget(finished);
    std::mem::forget(modules);
    Ok(ExitCode::SUCCESS)
}

/// Refuses what cannot go together when one module is written to `path`.
fn check_linked(arguments: &Compile, path: &Path) -> Result<()> {
    if let Some(folder) = arguments.inputs.iter().find(|path| path.is_dir()) {
        return Err(usage(format!("{} is a folder; compile its files with --out-dir", folder.display())));
    }
    let is_standard = files::is_standard(path);
    let is_nameless = is_standard || path.file_name().is_none();
    let problem = if arguments.arch.len() > 1 && is_nameless {
        "several targets need the name of a file from -o, or else --out-dir"
    } else if arguments.arch.len() > 1 && arguments.html.is_some() {
        "--html takes one target"
    } else if is_standard && arguments.depfile.is_some() {
        "--depfile needs the name of a file from -o, or else --out-dir"
    } else if arguments.split_kernels && (is_nameless || path.is_dir()) {
        "--split-kernels needs the name of its manifest from -o, or else --out-dir"
    } else if is_standard && arguments.form() == Form::Cubin && std::io::stdout().is_terminal() {
        "a cubin is not text; name a file for it with -o"
    } else {
        return Ok(());
    };
    Err(usage(problem.to_owned()))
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
