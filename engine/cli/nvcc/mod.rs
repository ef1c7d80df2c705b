//! `heddle nvcc`: compiles and links CUDA C++ with nvcc's command line.
//!
//! `line` reads the flags that `table` lists, and `plan` and `targets` work out what they ask for. The `driver` then
//! runs clang for each target, Heddle, ptxas and fatbinary (`device`), clang for the host, and the linkers (`link`).

mod device;
mod driver;
mod front_end;
mod host;
mod line;
mod link;
mod plan;
mod runner;
mod table;
mod targets;
mod toolkit;

use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::path::Path;
use std::process::{Command, ExitCode};

use heddle::{Engine, Result};

use crate::claims::Claims;
use crate::jobs::Jobs;
use crate::{files, print};
use device::DeviceTools;
use driver::Driver;
use host::HostCompiler;
use line::Line;
use plan::{Kind, Phase, Plan};
use runner::{Runner, cannot_run, quote};
use toolkit::Toolkit;

/// The words for nvcc, if the process is `heddle nvcc` or was started by a name such as `nvcc`.
pub fn words_among(mut arguments: impl Iterator<Item = OsString>) -> Option<Vec<OsString>> {
    let program = arguments.next()?;
    let is_named = Path::new(&program).file_stem().is_some_and(|name| name == "nvcc" || name == "heddle-nvcc");
    (is_named || arguments.next()? == "nvcc").then(|| arguments.collect())
}

pub fn run(words: Vec<OsString>) -> Result<ExitCode> {
    let line = &Line::parse(words)?;
    // nvcc's 0 asks for a thread for each core, which is the default here.
    let jobs = Jobs::claim(line.number("t")?.and_then(NonZeroUsize::new));
    if line.has("h") {
        return print(table::help().as_bytes());
    }
    let toolkit = &Toolkit::find()?;
    if line.has("V") {
        return print(toolkit.version_text().as_bytes());
    }
    if line.has_any(&["code-ls", "arch-ls"]) {
        return print(list_targets(line, toolkit).as_bytes());
    }
    let runner = &Runner::new(line.has("dryrun"), line.has_any(&["v", "v2"]));
    // CMake asks for these with an input that makes no sense.
    list_places(runner, toolkit);

    let plan = &Plan::new(line)?;
    let targets = &targets::from_line(line, toolkit)?;
    let host = &HostCompiler::find(line)?;
    let has_cuda = plan.inputs.iter().any(|(_, kind)| *kind == Kind::Cuda);
    let clang = has_cuda.then(|| front_end::clang(line, toolkit, host, targets)).transpose()?;
    let is_parallel = targets.len() > 1 || targets.iter().any(|entry| entry.cubins.len() > 1);
    let pool = is_parallel.then(|| jobs.pool()).flatten();
    let engine = &pool.clone().map_or_else(|| Engine::with_threads(jobs.threads), Engine::with_pool);
    let device = &DeviceTools::new(line, toolkit, runner, engine)?;
    let pool = pool.as_deref();
    Driver { line, plan, toolkit, host, device, runner, clang, targets, pool, claims: Claims::default() }.run()?;

    if line.has("run") && plan.phase == Phase::Link {
        return run_program(&plan.output(Path::new("")), line, toolkit, runner);
    }
    Ok(ExitCode::SUCCESS)
}

fn list_targets(line: &Line, toolkit: &Toolkit) -> String {
    let describe = |target: heddle::Target| match (line.has("arch-ls"), line.has("code-ls")) {
        (true, true) => format!("arch=compute_{},code={target}\n", target.sm),
        (true, false) => format!("compute_{}\n", target.sm),
        (false, _) => format!("{target}\n"),
    };
    toolkit.targets().into_iter().map(describe).collect()
}

/// The variables of nvcc's profile, from which build tools learn where the toolkit is.
fn list_places(runner: &Runner, toolkit: &Toolkit) {
    let root = &toolkit.root;
    let bin = files::folder_of(&toolkit.ptxas).display();
    runner.list(|| format!("_HERE_={bin}"));
    runner.list(|| format!("TOP={}", root.display()));
    if runner.is_verbose
        && let Ok(libdevice) = toolkit.libdevice()
    {
        runner.list(|| format!("NVVMIR_LIBRARY_DIR={}", files::folder_of(&libdevice).display()));
    }
    runner.list(|| format!("PATH={bin}:{}", std::env::var_os("PATH").unwrap_or_default().display()));
    runner.list(|| format!("INCLUDES=\"-I{}\"", root.join("include").display()));
    let cccl = root.join("include/cccl");
    if cccl.is_dir() {
        runner.list(|| format!("SYSTEM_INCLUDES=\"-isystem\" \"{}\"", cccl.display()));
    }
    runner.list(|| format!("LIBRARIES=  {}", quote(toolkit.library_flags())));
}

fn run_program(program: &Path, line: &Line, toolkit: &Toolkit, runner: &Runner) -> Result<ExitCode> {
    let mut command = Command::new(Path::new(".").join(program));
    let mut library_path = toolkit.library_folder().into_os_string();
    if let Some(others) = std::env::var_os("LD_LIBRARY_PATH") {
        library_path.extend([":".into(), others]);
    }
    command.args(line.all("run-args")).env("LD_LIBRARY_PATH", library_path);
    runner.list_command(&command);
    if runner.is_dry {
        return Ok(ExitCode::SUCCESS);
    }
    let status = command.status().map_err(|error| cannot_run(&command, &error))?;
    Ok(ExitCode::from(status.code().unwrap_or(1) as u8))
}
