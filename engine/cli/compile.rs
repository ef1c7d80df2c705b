//! `heddle compile`: checks the request, and links the inputs into one module unless they are a batch.

use std::collections::HashSet;
use std::io::IsTerminal;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;

use heddle::{Assembler, Engine, Input, Options, Output, Result};
use rayon::ThreadPool;

use crate::jobs::Jobs;
use crate::outputs::Outputs;
use crate::request::{OutputFormat, Request, refuse_flag};
use crate::toolchain::{Toolchain, is_cuda_source};
use crate::totals::Totals;
use crate::{batch, files, html, report, usage};

pub fn compile(request: &Request) -> Result<ExitCode> {
    let jobs = Jobs::claim(request.threads);
    // These two have parallel work outside the engine, which then shares their pool.
    let needs_pool = request.cache.is_some() || request.options.split_kernels;
    let pool = if needs_pool { jobs.pool() } else { None };
    let engine = match &pool {
        Some(pool) => Engine::with_pool(pool.clone()),
        None => Engine::with_threads(jobs.threads),
    };
    // Never dropped: the system frees its memory faster.
    let engine = Box::leak(Box::new(engine));

    check_assembler(request)?;
    check_targets(request)?;
    match &request.out_dir {
        Some(folder) => batch::compile(engine, pool, request, folder),
        None => compile_linked(engine, pool, request).map(|()| ExitCode::SUCCESS),
    }
}

fn check_assembler(request: &Request) -> Result<()> {
    match (request.format, request.options.assembler) {
        (OutputFormat::Cubin, _) | (OutputFormat::Sass, Assembler::Heddle) => Ok(()),
        (OutputFormat::Sass, _) => Err(usage("--emit sass lists only what --assembler heddle writes".to_owned())),
        (_, assembler) => refuse_flag((assembler != Assembler::Ptxas).then_some("--assembler"), "without --emit cubin"),
    }
}

fn check_targets(request: &Request) -> Result<()> {
    for (index, &target) in request.targets.iter().enumerate() {
        if request.targets[..index].contains(&target) {
            return Err(usage(format!("--arch names {target} twice, and both would be written to one file")));
        }
        Options { target, ..request.options.clone() }.check()?;
    }
    Ok(())
}

fn compile_linked(engine: &Engine, pool: Option<Arc<ThreadPool>>, request: &Request) -> Result<()> {
    let path = request.output.as_deref().unwrap_or(Path::new("-"));
    check_linked(request, path)?;
    let inputs: Vec<_> = request.inputs.iter().map(PathBuf::as_path).collect();
    let outputs = Outputs::new(request, &inputs)?;
    for &target in &request.targets {
        outputs.claims.add_output(&request.path_for(path, target), "the module")?;
    }
    request.output_kind().check_name(path)?;
    outputs.add_side_files(request)?;

    let toolchain = Toolchain::new(request, &inputs, engine, pool, outputs)?;
    let options = toolchain.options(request, &inputs);
    let (modules, page) = if request.html.is_some() {
        let (module, page) = html::compile(engine, request, &options, &toolchain)?;
        (vec![module], page)
    } else {
        (compile_for_targets(engine, request, &options, &toolchain)?, String::new())
    };

    // Nothing is written until ptxas has taken every module.
    let mut finished = Vec::new();
    for (module, &target) in modules.iter().zip(&request.targets) {
        finished.push(toolchain.finish(module, target, inputs[0], request.path_for(path, target))?);
    }
    for module in &finished {
        toolchain.write(module, &request.inputs)?;
    }
    if let Some(path) = &request.html {
        files::write(path, &page)?;
    }
    toolchain.outputs.finish()?;
    report_on(&modules, request, &toolchain);
    // Never dropped, like the engine.
    std::mem::forget(finished);
    std::mem::forget(modules);
    Ok(())
}

/// Refuses what cannot go together when one module is written to `path`.
fn check_linked(request: &Request, path: &Path) -> Result<()> {
    if let Some(folder) = request.inputs.iter().find(|path| path.is_dir()) {
        return Err(usage(format!("{} is a folder; compile its files with --out-dir", folder.display())));
    }
    let is_standard = files::is_standard(path);
    let is_nameless = is_standard || path.file_name().is_none();
    let problem = if request.targets.len() > 1 && is_nameless {
        "several targets need the name of a file from -o, or else --out-dir"
    } else if request.targets.len() > 1 && request.html.is_some() {
        "--html takes one target"
    } else if is_standard && request.depfile.is_some() {
        "--depfile needs the name of a file from -o, or else --out-dir"
    } else if request.options.split_kernels && (is_nameless || path.is_dir()) {
        "--split-kernels needs the name of its manifest from -o, or else --out-dir"
    } else if is_standard && request.format == OutputFormat::Cubin && std::io::stdout().is_terminal() {
        "a cubin is not text; name a file for it with -o"
    } else {
        return Ok(());
    };
    Err(usage(problem.to_owned()))
}

/// Links the inputs and compiles them for each target.
fn compile_for_targets(
    engine: &Engine,
    request: &Request,
    options: &Options,
    toolchain: &Toolchain,
) -> Result<Vec<Output>> {
    // IR is read once. CUDA C++ has `None` here, since clang translates it anew for each target.
    let mut modules = Vec::new();
    for path in &request.inputs {
        modules.push(if is_cuda_source(path) { None } else { Some(files::read(path)?) });
    }
    // Never dropped, like the engine.
    let modules = &*modules.leak();
    if toolchain.cache.is_none() && modules.iter().all(Option::is_some) {
        let inputs: Vec<Input> = modules.iter().flatten().cloned().collect();
        return engine.compile_for(&inputs, options, &request.targets).into_iter().collect();
    }

    let mut outputs = Vec::new();
    for &target in &request.targets {
        let options = Options { target, ..options.clone() };
        let mut inputs = Vec::new();
        for (module, path) in modules.iter().zip(&request.inputs) {
            inputs.push(match module {
                Some(module) => module.clone(),
                None => toolchain.open(path, &options)?,
            });
        }
        outputs.push(toolchain.compile(engine, &inputs, &options)?);
    }
    Ok(outputs)
}

fn report_on(modules: &[Output], request: &Request, toolchain: &Toolchain) {
    let mut totals = Totals::default();
    let mut text = String::new();
    let mut said = HashSet::new();
    for module in modules {
        totals.add(module);
        text += &report::new_notes(module, request.remarks, &mut said);
    }
    text += &totals.tables(request.time_passes);
    if !request.quiet {
        text += &toolchain.summary();
    }
    report::say(&text);
}
