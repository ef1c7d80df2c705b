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
    kind: Kind<'a>,
}

enum Kind<'a> {
    Refusal { options: &'a Options, kind: ErrorKind, gist: String },
    Exit { trial: Trial<'a>, status: ExitStatus, patience: Duration },
}

pub fn only_reading() -> Options {
    Options { emit: Emit::Llvm, passes: Some(vec!["verify".to_owned()]), verify_each: true, ..Options::default() }
}

fn refusal(engine: &Engine, text: &str, options: &Options) -> Option<Error> {
    engine.compile(&[Input::new("input", text.to_owned())], options).err()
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
        let nothing = |why: String| Error::new(ErrorKind::Unsupported, format!("there is nothing to reduce: {why}"));
        let (kind, said) = if command.is_empty() {
            let error = refusal(engine, text, options).ok_or_else(|| nothing("it compiles".to_owned()))?;
            if error.kind != ErrorKind::Internal && wanted.is_none() {
                let why = format!("`{}` is no internal error. To keep it even so, give --match", error.message);
                return Err(nothing(why));
            }
            (Kind::Refusal { options, kind: error.kind, gist: gist(&error) }, error.message.clone())
        } else {
            let (trial, started) = (Trial { words: command }, Instant::now());
            let (status, said) = trial.run(text, Duration::MAX)?.filter(|(status, _)| !status.success()).unzip();
            let status = status.ok_or_else(|| nothing("the command succeeds".to_owned()))?;
            let patience = started.elapsed() * 10 + Duration::from_secs(2);
            (Kind::Exit { trial, status, patience }, said.unwrap_or_default())
        };
        let wanted = wanted.unwrap_or_default();
        if !said.contains(wanted) {
            return Err(nothing(format!("it fails without saying `{wanted}`")));
        }
        Ok(Self { engine, wanted, stays_valid: refusal(engine, text, &only_reading()).is_none(), kind })
    }

    pub fn is_shown_by(&self, text: &str) -> Result<bool> {
        if self.stays_valid && refusal(self.engine, text, &only_reading()).is_some() {
            return Ok(false);
        }
        Ok(match &self.kind {
            Kind::Refusal { options, kind, gist: first } => refusal(self.engine, text, options).is_some_and(|error| {
                let is_same =
                    if self.wanted.is_empty() { gist(&error) == *first } else { error.message.contains(self.wanted) };
                error.kind == *kind && is_same
            }),
            Kind::Exit { trial, status, patience } => {
                trial.run(text, *patience)?.is_some_and(|(ended, said)| ended == *status && said.contains(self.wanted))
            }
        })
    }
}

impl fmt::Display for Symptom<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.kind {
            Kind::Refusal { .. } if !self.wanted.is_empty() => write!(out, "the error `{}`", self.wanted),
            Kind::Refusal { gist, .. } => write!(out, "the {gist}"),
            Kind::Exit { status, .. } => write!(out, "the command's {status}"),
        }
    }
}

/// A user's command.
struct Trial<'a> {
    words: &'a [OsString],
}

impl Trial<'_> {
    /// How the command ended and all that it printed, unless it took too long. A smaller kernel may loop for ever.
    fn run(&self, text: &str, patience: Duration) -> Result<Option<(ExitStatus, String)>> {
        interrupts::put_off(|| {
            let unwritable = |error| files::failure("write in", &std::env::temp_dir(), &error);
            let folder = TempDir::with_prefix("heddle-reduce-").map_err(unwritable)?;
            let [module, log] = ["module.ll", "output"].map(|name| folder.path().join(name));
            fs::write(&module, text).map_err(unwritable)?;
            let output = fs::File::create(&log).map_err(unwritable)?;
            let mut command = self.command(&module);
            command.stdin(Stdio::null()).stdout(output.try_clone().map_err(unwritable)?).stderr(output);

            let cancel = interrupts::cancel();
            let started = Instant::now();
            let status = run_until(&mut command, || cancel.is_cancelled() || started.elapsed() > patience);
            let status = status.map_err(|error| files::failure("run", self.words[0].as_ref(), &error))?;
            let said = fs::read(&log).map_err(|error| files::failure("read", &log, &error))?;
            Ok(status.map(|status| (status, String::from_utf8_lossy(&said).into_owned())))
        })
    }

    fn command(&self, module: &Path) -> Command {
        let with_path = |word: &OsString| match word.to_str() {
            Some(word) => word.replace("{}", &module.to_string_lossy()).into(),
            None => word.clone(),
        };
        let words: Vec<_> = self.words.iter().map(with_path).collect();
        let mut command = Command::new(&words[0]);
        command.args(&words[1..]).args((words == self.words).then_some(module));
        command
    }
}
