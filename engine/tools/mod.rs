//! The programs on either side of Heddle: clang, from CUDA C++ to IR, and ptxas, from PTX to a cubin.
//!
//! Nothing else in the library runs a program, and nothing here runs unless it is called.
//!
//! ```no_run
//! use heddle::tools::{Clang, Ptxas};
//! use heddle::{Engine, Options};
//!
//! let engine = Engine::new();
//! let options = Options { target: "sm_90".parse()?, libraries: vec![engine.add_libdevice(None)], ..Options::default() };
//! let input = Clang::find()?.translate("kernel.cu".as_ref(), &options)?.input;
//! let ptx = engine.compile(&[input], &options)?.text;
//! let cubin = Ptxas::find()?.assemble(&ptx, options.target)?.cubin;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod cache;
mod clang;
mod find;
mod process;
mod ptxas;

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

pub use cache::Cache;
pub use clang::{Clang, Compiled, Side, Translated};
pub use find::Tool;
pub use process::run_until;
pub use ptxas::{Assembled, Ptxas};

use crate::{Cancel, Error, ErrorKind, Result};

/// Runs a program to its end, and gives what it wrote to standard output and to standard error. Whatever temporary
/// files it makes go in `scratch`.
fn run(command: &mut Command, scratch: &Path, cancel: &Option<Cancel>) -> Result<(Vec<u8>, String)> {
    run_on(command, Stdio::null(), scratch, cancel)
}

/// As [`run`], with something on standard input.
fn run_on(command: &mut Command, stdin: Stdio, scratch: &Path, cancel: &Option<Cancel>) -> Result<(Vec<u8>, String)> {
    let program = Path::new(command.get_program()).display().to_string();
    let [stdout, stderr] = ["stdout", "stderr"].map(|name| scratch.join(name));
    command.env("TMPDIR", scratch).stdin(stdin);
    // Page faults take a tenth of these programs' time, and this has glibc ask for huge pages.
    command.env("GLIBC_TUNABLES", variable("GLIBC_TUNABLES").unwrap_or_else(|| "glibc.malloc.hugetlb=1".into()));
    command.stdout(File::create(&stdout).map_err(scratch_failure)?);
    command.stderr(File::create(&stderr).map_err(scratch_failure)?);
    let status = match cancel {
        Some(cancel) => run_until(command, || cancel.is_cancelled()),
        None => command.status().map(Some),
    };
    let status = status.map_err(|error| Error::new(ErrorKind::Tool, format!("cannot run {program}: {error}")))?;
    let status = status.ok_or_else(|| Error::new(ErrorKind::Cancelled, format!("{program} was cancelled")))?;
    let log = String::from_utf8_lossy(&fs::read(stderr).map_err(scratch_failure)?).into_owned();
    if !status.success() {
        return Err(Error::new(ErrorKind::Tool, format!("{program} failed ({status}):\n{}", log.trim_end())));
    }
    Ok((fs::read(stdout).map_err(scratch_failure)?, log))
}

/// The line of `--version` that holds `word`, or else the first.
fn version(program: &Path, word: &str, cancel: &Option<Cancel>) -> Result<String> {
    let (printed, _) = run(Command::new(program).arg("--version"), scratch(&[])?.path(), cancel)?;
    let text = String::from_utf8_lossy(&printed);
    Ok(text.lines().find(|line| line.contains(word)).or(text.lines().next()).unwrap_or_default().to_owned())
}

/// The value of an environment variable, unless it is empty.
fn variable(name: &str) -> Option<PathBuf> {
    std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

fn scratch_failure(error: io::Error) -> Error {
    Error::new(ErrorKind::Io, format!("cannot use a temporary folder: {error}"))
}

/// A new folder that holds `files`, and is removed when it is dropped.
fn scratch(files: &[(&str, &str)]) -> Result<tempfile::TempDir> {
    let folder = tempfile::Builder::new().prefix("heddle-").tempdir().map_err(scratch_failure)?;
    for (name, text) in files {
        fs::write(folder.path().join(name), text).map_err(scratch_failure)?;
    }
    Ok(folder)
}
