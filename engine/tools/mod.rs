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

mod clang;
mod find;
mod ptxas;

use std::io;
use std::path::Path;
use std::process::{Command, Stdio};

pub use clang::{Clang, Translated};
pub use find::Tool;
pub use ptxas::{Assembled, Ptxas};

use crate::{Error, ErrorKind, Result};

/// Runs a program to its end, and gives what it wrote to standard output and to standard error.
fn run(command: &mut Command) -> Result<(Vec<u8>, String)> {
    let program = Path::new(command.get_program()).display().to_string();
    let output = command.stdin(Stdio::null()).output();
    let output = output.map_err(|error| Error::new(ErrorKind::Tool, format!("cannot run {program}: {error}")))?;
    let log = String::from_utf8_lossy(&output.stderr).into_owned();
    if !output.status.success() {
        return Err(Error::new(ErrorKind::Tool, format!("{program} failed ({}):\n{}", output.status, log.trim_end())));
    }
    Ok((output.stdout, log))
}

/// The line of `--version` that holds `word`, or else the first.
fn version(program: &Path, word: &str) -> Result<String> {
    let text = String::from_utf8_lossy(&run(Command::new(program).arg("--version"))?.0).into_owned();
    Ok(text.lines().find(|line| line.contains(word)).or(text.lines().next()).unwrap_or_default().to_owned())
}

fn scratch_failure(error: io::Error) -> Error {
    Error::new(ErrorKind::Io, format!("cannot use a temporary folder: {error}"))
}

/// A new folder that holds `files`, and is removed when it is dropped.
fn scratch(files: &[(&str, &str)]) -> Result<tempfile::TempDir> {
    let folder = tempfile::Builder::new().prefix("heddle-").tempdir().map_err(scratch_failure)?;
    files
        .iter()
        .try_for_each(|(name, text)| std::fs::write(folder.path().join(name), text))
        .map_err(scratch_failure)?;
    Ok(folder)
}
