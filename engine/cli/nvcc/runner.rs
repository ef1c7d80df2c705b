//! Running the driver's steps, or under `--dryrun` only listing them.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::path::Path;
use std::process::{Command, ExitStatus};
use std::sync::{Mutex, PoisonError};

use heddle::tools::run_until;
use heddle::{Error, ErrorKind, Result};

use crate::{files, interrupts, report};

pub struct Runner {
    pub is_dry: bool,
    pub is_verbose: bool,
    /// The warnings that were shown, since each target and the host give the same.
    shown: Mutex<HashSet<String>>,
}

/// A folder for the files of one step.
pub struct Scratch<'s>(&'s Path);

impl Scratch<'_> {
    pub fn path(&self, name: &str) -> std::path::PathBuf {
        self.0.join(name)
    }

    pub fn write(&self, name: &str, contents: &[u8]) -> Result<std::path::PathBuf> {
        let path = self.path(name);
        files::make_folder(files::folder_of(&path))?;
        std::fs::write(&path, contents).map_err(|error| files::failure("write", &path, &error))?;
        Ok(path)
    }
}

/// Words as a shell would take them.
pub fn quote<W: AsRef<OsStr>>(words: impl IntoIterator<Item = W>) -> String {
    let quote_word = |word: W| {
        let word = word.as_ref().to_string_lossy().into_owned();
        if !word.is_empty() && word.chars().all(|letter| letter.is_ascii_alphanumeric() || "+,-./:=@_".contains(letter))
        {
            return word;
        }
        let escape = |letter| "\"$\\`".contains(letter).then_some('\\').into_iter().chain([letter]);
        format!("\"{}\"", String::from_iter(word.chars().flat_map(escape)))
    };
    words.into_iter().map(quote_word).collect::<Vec<_>>().join(" ")
}

impl Runner {
    pub fn new(is_dry: bool, is_verbose: bool) -> Self {
        Self { is_dry, is_verbose: is_dry || is_verbose, shown: Mutex::default() }
    }

    pub fn list(&self, line: impl FnOnce() -> String) {
        if self.is_verbose {
            report::say(&format!("#$ {}\n", line()));
        }
    }

    /// A signal ends the process only once the folder is gone.
    pub fn in_scratch<R>(&self, work: impl FnOnce(&Scratch) -> Result<R>) -> Result<R> {
        interrupts::defer_during(|| {
            let folder = tempfile::Builder::new().prefix("heddle-").tempdir();
            work(&Scratch(folder.map_err(|error| files::failure("use", &std::env::temp_dir(), &error))?.path()))
        })
    }

    /// Call it within [`in_scratch`](Self::in_scratch). The program writes to this process's own streams.
    pub fn run(&self, command: &mut Command) -> Result<()> {
        self.list_command(command);
        if self.is_dry {
            return Ok(());
        }
        let cancel = interrupts::cancel();
        let status = run_until(command, || cancel.is_cancelled());
        match status.map_err(|error| cannot_run(command, &error))? {
            Some(status) if status.success() => Ok(()),
            Some(status) => Err(failed(command, status)),
            None => Err(Error::new(ErrorKind::Cancelled, "the build was interrupted")),
        }
    }

    pub fn list_command(&self, command: &Command) {
        self.list(|| quote([command.get_program()].into_iter().chain(command.get_args())));
    }

    /// What a program has just written.
    pub fn read(&self, path: &Path) -> Result<Vec<u8>> {
        if self.is_dry {
            return Ok(Vec::new());
        }
        std::fs::read(path).map_err(|error| files::failure("read", path, &error))
    }

    /// Shows those of clang's warnings that are new.
    pub fn warn(&self, log: &str) {
        let mut warnings = Vec::<String>::new();
        // Where a header was included from depends on whether it was precompiled.
        let is_telling = |line: &&str| {
            !line.starts_with("In file included from ") && !line.contains(" generated when compiling for ")
        };
        for line in log.split_inclusive('\n').filter(is_telling) {
            match warnings.last_mut() {
                Some(warning) if !line.contains("warning: ") => *warning += line,
                _ => warnings.push(line.to_owned()),
            }
        }
        let mut shown = self.shown.lock().unwrap_or_else(PoisonError::into_inner);
        for warning in warnings.into_iter().filter(|warning| shown.insert(warning.clone())) {
            report::say(&warning);
        }
    }
}

pub fn cannot_run(command: &Command, error: &std::io::Error) -> Error {
    Error::new(ErrorKind::Tool, format!("cannot run {}: {error}", command.get_program().display()))
}

fn failed(command: &Command, status: ExitStatus) -> Error {
    Error::new(ErrorKind::Tool, format!("{} failed ({status})", command.get_program().display()))
}
