//! `--out-dir`: many inputs, each compiled to a file of its own.

use std::fs;
use std::io::IsTerminal;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use heddle::{Engine, Options, Output, Result, Target};
use rayon::ThreadPool;

use crate::arguments::{Compile, Format};
use crate::claims::is_same_file;
use crate::outputs::Outputs;
use crate::report::{self, Totals, plural};
use crate::stages::{self, Stages};
use crate::{files, usage};

struct Job {
    input: PathBuf,
    output: PathBuf,
    bytes: u64,
}

pub fn compile(engine: &Engine, pool: Option<Arc<ThreadPool>>, arguments: &Compile, folder: &Path) -> Result<ExitCode> {
    let started = Instant::now();
    let mut jobs = find_jobs(arguments, folder)?;
    let inputs: Vec<_> = jobs.iter().map(|job| job.input.as_path()).collect();
    let mut outputs = Outputs::new(arguments, &inputs)?;
    outputs.expects_headers = inputs.iter().any(|input| stages::is_source(input));
    for job in &jobs {
        let what = format!("the output of {}", job.input.display());
        for &target in &arguments.arch {
            outputs.claims.add_output(&arguments.path_for(&job.output, target), &what)?;
        }
    }
    outputs.add_side_files(arguments)?;
    let stages = Stages::new(arguments, &inputs, engine, pool, outputs)?;
    let options = &stages.options(arguments);
    jobs.sort_by_key(|job| std::cmp::Reverse(job.bytes));
    fs::create_dir_all(folder).map_err(|error| files::failure("make", folder, &error))?;

    let progress = Mutex::new(Progress {
        remarks: arguments.remarks,
        shows_bar: !arguments.quiet && std::io::stderr().is_terminal(),
        modules: jobs.len() * arguments.arch.len(),
        bytes: jobs.iter().map(|job| job.bytes * arguments.arch.len() as u64).sum(),
        ..Progress::default()
    });
    let done = |job: &Job, target: Target, result: Result<Output>| {
        let result = result.and_then(|output| {
            let path = arguments.path_for(&job.output, target);
            make_parent(&path)?;
            stages.write(&stages.finish(&output, target, &job.input, path)?, std::slice::from_ref(&job.input))?;
            Ok(output)
        });
        progress.lock().unwrap_or_else(PoisonError::into_inner).record(job, &result);
    };
    if stages.cache.is_some() {
        stages.for_each(&std::mem::take(&mut jobs), |job| {
            for &target in &arguments.arch {
                let options = Options { target, ..options.clone() };
                done(
                    job,
                    target,
                    stages.open(&job.input, &options).and_then(|it| stages.compile(engine, &[it], &options)),
                );
            }
        });
    }
    let (sources, modules): (Vec<_>, Vec<_>) = jobs.into_iter().partition(|job| stages::is_source(&job.input));
    engine.compile_each_for(&modules, options, &arguments.arch, |job| files::read(&job.input), done);
    for &target in arguments.arch.iter().filter(|_| !sources.is_empty()) {
        let options = Options { target, ..options.clone() };
        engine.compile_each_for(&sources, &options, &[target], |job| stages.open(&job.input, &options), done);
    }
    stages.outputs.finish()?;

    let progress = progress.into_inner().unwrap_or_else(PoisonError::into_inner);
    let summary = if arguments.quiet { String::new() } else { progress.summary(started.elapsed()) + &stages.summary() };
    report::say(&format!("{}{}{summary}", progress.eraser(), progress.totals.tables(arguments.time_passes)));
    Ok(if progress.refused == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn make_parent(path: &Path) -> Result<()> {
    if let Some(parent) = path.parent().filter(|parent| !parent.is_dir()) {
        fs::create_dir_all(parent).map_err(|error| files::failure("make", parent, &error))?;
    }
    Ok(())
}

fn find_jobs(arguments: &Compile, out: &Path) -> Result<Vec<Job>> {
    let mut jobs = Vec::new();
    let mut add = |input: PathBuf, relative: &Path| {
        let bytes = fs::metadata(&input).map_or(0, |file| file.len());
        jobs.push(Job { output: out.join(relative).with_extension(arguments.extension()), input, bytes });
    };
    for input in &arguments.inputs {
        if files::is_standard(input) {
            return Err(usage("standard input has no name to write under --out-dir; use -o".to_owned()));
        } else if input.is_dir() {
            let found = search(input, out)?;
            if found.is_empty() {
                return Err(usage(format!("{} holds no .ll, .bc or .cu file", input.display())));
            }
            found.iter().for_each(|relative| add(input.join(relative), relative));
        } else {
            add(input.clone(), Path::new(input.file_name().unwrap_or_default()));
        }
    }
    Ok(jobs)
}

/// The modules under `root`, relative to it and sorted. Links to folders are not followed, nor is `out` entered.
fn search(root: &Path, out: &Path) -> Result<Vec<PathBuf>> {
    let (mut found, mut folders) = (Vec::new(), vec![PathBuf::new()]);
    while let Some(relative) = folders.pop() {
        let folder = root.join(&relative);
        let unreadable = |error| files::failure("read", &folder, &error);
        for entry in fs::read_dir(&folder).map_err(unreadable)? {
            let entry = entry.map_err(unreadable)?;
            let path = relative.join(entry.file_name());
            if entry.file_type().map_err(unreadable)?.is_dir() {
                folders.extend((!is_same_file(&entry.path(), out)).then_some(path));
            } else if path
                .extension()
                .is_some_and(|it| ["ll", "bc", "cu"].iter().any(|known| it.eq_ignore_ascii_case(known)))
            {
                found.push(path);
            }
        }
    }
    found.sort();
    Ok(found)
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
    remarks: Option<Format>,
}

impl Progress {
    fn record(&mut self, job: &Job, result: &Result<Output>) {
        self.bytes_done += job.bytes;
        let text = match result {
            Ok(output) => {
                self.compiled += 1;
                self.totals.add(output);
                let notes = report::notes(output, self.remarks);
                if notes.is_empty() || matches!(self.remarks, Some(Format::Json)) {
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
        let Totals { kernels, instructions, .. } = self.totals;
        let refused = if self.refused == 0 { String::new() } else { format!("; refused {}", self.refused) };
        let sizes = format!("{}, {}", plural(kernels as u64, "kernel"), plural(instructions, "instruction"));
        format!(
            "compiled {} ({sizes}) in {:.2} s{refused}\n",
            plural(self.compiled as u64, "module"),
            time.as_secs_f64()
        )
    }
}
