//! `--out-dir`: many inputs, each compiled to a file of its own.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use heddle::{Engine, Options, Output, Remark, Result, Target};
use rayon::ThreadPool;
use walkdir::{DirEntry, WalkDir};

use crate::claims::is_same_file;
use crate::outputs::Outputs;
use crate::report::{self, ReportFormat, plural};
use crate::request::Request;
use crate::toolchain::{Toolchain, is_cuda_source};
use crate::totals::Totals;
use crate::{files, usage};

struct Job {
    input: PathBuf,
    output: PathBuf,
    bytes: u64,
}

pub fn compile(engine: &Engine, pool: Option<Arc<ThreadPool>>, request: &Request, folder: &Path) -> Result<ExitCode> {
    let started = Instant::now();
    let mut jobs = find_jobs(request, folder)?;
    let inputs: Vec<_> = jobs.iter().map(|job| job.input.as_path()).collect();
    let outputs = claim_outputs(request, &inputs, &jobs)?;
    let toolchain = Toolchain::new(request, &inputs, engine, pool, outputs)?;
    // With the largest first, the threads finish close together.
    jobs.sort_by_key(|job| std::cmp::Reverse(job.bytes));
    files::make_folder(folder)?;

    let progress = Mutex::new(Progress::new(request, &jobs));
    compile_jobs(engine, request, &toolchain, jobs, |job, target, result| {
        let result = result.and_then(|output| {
            write_output(request, &toolchain, job, target, &output)?;
            Ok(output)
        });
        progress.lock().unwrap_or_else(PoisonError::into_inner).record(job, &result);
    });
    toolchain.outputs.finish()?;

    let progress = progress.into_inner().unwrap_or_else(PoisonError::into_inner);
    let mut text = progress.eraser().to_owned() + &progress.totals.tables(request.time_passes);
    if !request.quiet {
        text += &progress.summary(started.elapsed());
        text += &toolchain.summary();
    }
    report::say(&text);
    Ok(if progress.refused == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn claim_outputs(request: &Request, inputs: &[&Path], jobs: &[Job]) -> Result<Outputs> {
    let mut outputs = Outputs::new(request, inputs)?;
    outputs.expects_headers = inputs.iter().any(|input| is_cuda_source(input));
    for job in jobs {
        let what = format!("the output of {}", job.input.display());
        for &target in &request.targets {
            outputs.claims.add_output(&request.path_for(&job.output, target), &what)?;
        }
    }
    outputs.add_side_files(request)?;
    Ok(outputs)
}

/// Calls `done` for each job and target, on any thread.
fn compile_jobs(
    engine: &Engine,
    request: &Request,
    toolchain: &Toolchain,
    jobs: Vec<Job>,
    done: impl Fn(&Job, Target, Result<Output>) + Sync,
) {
    let options_of = |job: &Job| toolchain.options(request, &[&job.input]);
    if toolchain.cache.is_some() {
        toolchain.for_each(&jobs, |job| {
            for &target in &request.targets {
                let options = Options { target, ..options_of(job) };
                let input = toolchain.open(&job.input, &options);
                done(job, target, input.and_then(|input| toolchain.compile(engine, &[input], &options)));
            }
        });
        return;
    }

    // IR is read once for all targets, but clang translates CUDA C++ anew for each.
    let (sources, modules): (Vec<_>, Vec<_>) = jobs.into_iter().partition(|job| is_cuda_source(&job.input));
    if let Some(first) = modules.first() {
        engine.compile_each_for(&modules, &options_of(first), &request.targets, |job| files::read(&job.input), &done);
    }
    let Some(first) = sources.first() else { return };
    for &target in &request.targets {
        let options = Options { target, ..options_of(first) };
        engine.compile_each_for(&sources, &options, &[target], |job| toolchain.open(&job.input, &options), &done);
    }
}

fn write_output(request: &Request, toolchain: &Toolchain, job: &Job, target: Target, output: &Output) -> Result<()> {
    let path = request.path_for(&job.output, target);
    if let Some(parent) = path.parent()
        && !parent.is_dir()
    {
        files::make_folder(parent)?;
    }
    let finished = toolchain.finish(output, target, &job.input, path)?;
    toolchain.write(&finished, std::slice::from_ref(&job.input))
}

fn find_jobs(request: &Request, out_dir: &Path) -> Result<Vec<Job>> {
    let job = |input: PathBuf, relative: &Path| Job {
        bytes: fs::metadata(&input).map_or(0, |file| file.len()),
        output: out_dir.join(relative).with_extension(request.extension()),
        input,
    };
    let mut jobs = Vec::new();
    for input in &request.inputs {
        if files::is_standard(input) {
            return Err(usage("standard input has no name to write under --out-dir; use -o".to_owned()));
        }
        if !input.is_dir() {
            jobs.push(job(input.clone(), Path::new(input.file_name().unwrap_or_default())));
            continue;
        }
        let modules = find_modules(input, out_dir)?;
        if modules.is_empty() {
            return Err(usage(format!("{} holds no .ll, .bc or .cu file", input.display())));
        }
        jobs.extend(modules.iter().map(|relative| job(input.join(relative), relative)));
    }
    Ok(jobs)
}

/// The modules under `root`, relative to it and sorted. Links to folders are not followed, nor is `out_dir` entered.
fn find_modules(root: &Path, out_dir: &Path) -> Result<Vec<PathBuf>> {
    let is_out_dir = |entry: &DirEntry| entry.file_type().is_dir() && is_same_file(entry.path(), out_dir);
    let walk = WalkDir::new(root).min_depth(1).sort_by_file_name();
    let mut modules = Vec::new();
    for entry in walk.into_iter().filter_entry(|entry| !is_out_dir(entry)) {
        let entry = entry.map_err(|error| {
            let path = error.path().unwrap_or(root).to_owned();
            files::failure("read", &path, &error.into_io_error().unwrap_or(io::ErrorKind::Other.into()))
        })?;
        let is_module = ["ll", "bc", "cu"].iter().any(|extension| files::has_extension(entry.path(), extension));
        if is_module && !entry.file_type().is_dir() {
            modules.push(entry.path().strip_prefix(root).unwrap_or(entry.path()).to_owned());
        }
    }
    Ok(modules)
}

#[derive(Default)]
struct Progress {
    shows_bar: bool,
    modules: usize,
    bytes: u64,
    bytes_done: u64,
    compiled: usize,
    refused: usize,
    totals: Totals,
    remarks: Option<ReportFormat>,
    /// The remarks that were given for each input.
    said: HashMap<PathBuf, HashSet<Remark>>,
}

impl Progress {
    fn new(request: &Request, jobs: &[Job]) -> Self {
        let targets = request.targets.len();
        let bytes_for_one_target: u64 = jobs.iter().map(|job| job.bytes).sum();
        Self {
            remarks: request.remarks,
            shows_bar: !request.quiet && io::stderr().is_terminal(),
            modules: jobs.len() * targets,
            bytes: bytes_for_one_target * targets as u64,
            ..Self::default()
        }
    }

    fn record(&mut self, job: &Job, result: &Result<Output>) {
        self.bytes_done += job.bytes;
        let text = match result {
            Ok(output) => {
                self.compiled += 1;
                self.totals.add(output);
                let notes = report::new_notes(output, self.remarks, self.said.entry(job.input.clone()).or_default());
                if notes.is_empty() || matches!(self.remarks, Some(ReportFormat::Json)) {
                    notes
                } else {
                    format!("; {}\n{notes}", job.input.display())
                }
            }
            Err(error) => {
                self.refused += 1;
                report::error(error)
            }
        };
        report::say(&format!("{}{text}{}", self.eraser(), self.bar()));
    }

    fn eraser(&self) -> &'static str {
        if self.shows_bar { "\r\x1b[K" } else { "" }
    }

    fn bar(&self) -> String {
        const WIDTH: usize = 40;
        if !self.shows_bar {
            return String::new();
        }
        let filled = (self.bytes_done * WIDTH as u64 / self.bytes.max(1)) as usize;
        format!("[{:WIDTH$}] {}/{}", "=".repeat(filled), self.compiled + self.refused, self.modules)
    }

    fn summary(&self, time: Duration) -> String {
        let modules = plural(self.compiled as u64, "module");
        let kernels = plural(self.totals.kernels as u64, "kernel");
        let instructions = plural(self.totals.instructions, "instruction");
        let refused = if self.refused == 0 { String::new() } else { format!("; refused {}", self.refused) };
        format!("compiled {modules} ({kernels}, {instructions}) in {:.2} s{refused}\n", time.as_secs_f64())
    }
}
