//! What it means for a smaller module to fail in the same way.

use std::ffi::OsString;
use std::fmt;
use std::fs;
use std::path::Path;
use std::process::{Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use heddle::tools::run_until;
use heddle::{Emit, Engine, Error, ErrorKind, Input, Options, Result};
use tempfile::TempDir;

use crate::{files, interrupts};

pub struct Symptom<'a> {
    engine: &'a Engine,
    /// What the message or the output must hold.
    wanted: &'a str,
    /// Whether the first module was valid. If so, a broken one must not pass for a smaller case.
    stays_valid: bool,
    failure: Failure<'a>,
}

enum Failure<'a> {
    CompileError { options: &'a Options, kind: ErrorKind, gist: String },
    Exit { command: UserCommand<'a>, status: ExitStatus, timeout: Duration },
}

pub fn only_reading() -> Options {
    Options { emit: Emit::Llvm, passes: Some(vec!["verify".to_owned()]), verify_each: true, ..Options::default() }
}

fn compile_error(engine: &Engine, text: &str, options: &Options) -> Option<Error> {
    engine.compile(&[Input::new("input", text.to_owned())], options).err()
}

fn nothing_to_reduce(why: &str) -> Error {
    Error::new(ErrorKind::Unsupported, format!("there is nothing to reduce: {why}"))
}

/// A message without its numbers, which shift as the module shrinks.
fn gist(error: &Error) -> String {
    error.message.replace(|letter: char| letter.is_ascii_digit(), "")
}

impl<'a> Symptom<'a> {
    pub fn of(
        text: &str,
        engine: &'a Engine,
        options: &'a Options,
        command: &'a [OsString],
        wanted: Option<&'a str>,
    ) -> Result<Self> {
        let (failure, message) = if command.is_empty() {
            let error = compile_error(engine, text, options).ok_or_else(|| nothing_to_reduce("it compiles"))?;
            if error.kind != ErrorKind::Internal && wanted.is_none() {
                let why = format!("`{}` is no internal error. To keep it even so, give --match", error.message);
                return Err(nothing_to_reduce(&why));
            }
            (Failure::CompileError { options, kind: error.kind, gist: gist(&error) }, error.message.clone())
        } else {
            let command = UserCommand { words: command };
            let started = Instant::now();
            let ended = command.run(text, Duration::MAX)?.filter(|ended| !ended.status.success());
            let Ended { status, output } = ended.ok_or_else(|| nothing_to_reduce("the command succeeds"))?;
            let timeout = started.elapsed() * 10 + Duration::from_secs(2);
            (Failure::Exit { command, status, timeout }, output)
        };
        let wanted = wanted.unwrap_or_default();
        if !message.contains(wanted) {
            return Err(nothing_to_reduce(&format!("it fails without saying `{wanted}`")));
        }
        let stays_valid = compile_error(engine, text, &only_reading()).is_none();
        Ok(Self { engine, wanted, stays_valid, failure })
    }

    pub fn is_shown_by(&self, text: &str) -> Result<bool> {
        if self.stays_valid && compile_error(self.engine, text, &only_reading()).is_some() {
            return Ok(false);
        }
        match &self.failure {
            Failure::CompileError { options, kind, gist: first_gist } => {
                let Some(error) = compile_error(self.engine, text, options) else { return Ok(false) };
                let has_same_message = if self.wanted.is_empty() {
                    gist(&error) == *first_gist
                } else {
                    error.message.contains(self.wanted)
                };
                Ok(error.kind == *kind && has_same_message)
            }
            Failure::Exit { command, status, timeout } => {
                let Some(ended) = command.run(text, *timeout)? else { return Ok(false) };
                Ok(ended.status == *status && ended.output.contains(self.wanted))
            }
        }
    }
}

impl fmt::Display for Symptom<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.failure {
            Failure::CompileError { .. } if !self.wanted.is_empty() => write!(out, "the error `{}`", self.wanted),
            Failure::CompileError { gist, .. } => write!(out, "the {gist}"),
            Failure::Exit { status, .. } => write!(out, "the command's {status}"),
        }
    }
}

/// How a command ended.
struct Ended {
    status: ExitStatus,
    /// All that it printed.
    output: String,
}
struct UserCommand<'a> {
    words: &'a [OsString],
}

impl UserCommand<'_> {
    /// `None` if it took too long. A smaller kernel may loop for ever.
    fn run(&self, text: &str, timeout: Duration) -> Result<Option<Ended>> {
        interrupts::defer_during(|| {
            let unwritable = |error| files::failure("write in", &std::env::temp_dir(), &error);
            let folder = TempDir::with_prefix("heddle-reduce-").map_err(unwritable)?;
            let [module, log] = ["module.ll", "output"].map(|name| folder.path().join(name));
            fs::write(&module, text).map_err(unwritable)?;
            let output = fs::File::create(&log).map_err(unwritable)?;
            let mut command = self.command(&module);
            command.stdin(Stdio::null()).stdout(output.try_clone().map_err(unwritable)?).stderr(output);

            let cancel = interrupts::cancel();
            let started = Instant::now();
            let status = run_until(&mut command, || cancel.is_cancelled() || started.elapsed() > timeout);
            let status = status.map_err(|error| files::failure("run", self.words[0].as_ref(), &error))?;
            let printed = fs::read(&log).map_err(|error| files::failure("read", &log, &error))?;
            Ok(status.map(|status| Ended { status, output: String::from_utf8_lossy(&printed).into_owned() }))
        })
    }

    fn command(&self, module: &Path) -> Command {
        let with_path = |word: &OsString| match word.to_str() {
            Some(word) => word.replace("{}", &module.to_string_lossy()).into(),
            None => word.clone(),
        };
        let words: Vec<_> = self.words.iter().map(with_path).collect();
        let mut command = Command::new(&words[0]);
        command.args(&words[1..]);
        let has_placeholder = words != self.words;
        if !has_placeholder {
            command.arg(module);
        }
        command
    }
}
