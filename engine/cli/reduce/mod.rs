//! `heddle reduce`: shrinks a module for as long as it fails in the same way.
//!
//! Each kind of edit is tried on all its sites at once, then on halves of them, and so on down to single sites.
//! Rounds of all the kinds repeat until one gains nothing.

mod edits;
mod lines;
mod module;
mod symptom;

use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;

use clap::Args;
use heddle::{Emit, Engine, Error, ErrorKind, Options, Result};

use crate::arguments::{Compile, FOR_CLANG, FOR_WRITING};
use crate::claims::Claims;
use crate::kinds::FileKind;
use crate::report::{self, plural};
use crate::request::{OutputFormat, Request};
use crate::toolchain::is_cuda_source;
use crate::{files, usage};
use edits::{EDITS, Edit};
use module::Module;
use symptom::Symptom;

#[derive(Args)]
#[command(mut_arg("inputs", |flag| flag.num_args(1).help("The module that fails, or `-` for standard input")))]
// Changing an argument moves it to the end, and this one must follow the input.
#[command(mut_arg("command", |flag| flag.last(true)))]
#[command(mut_arg("output", |flag| flag.help("Where to write the smaller module [default: standard output]")))]
#[command(mut_args(hide_unused))]
#[command(mut_arg("quiet", |flag| flag.help("Show no progress")))]
pub struct Reduce {
    #[command(flatten)]
    pub compile: Compile,
    /// Keep only a failure whose message, or whose command's output, holds this text
    #[arg(long = "match", value_name = "TEXT")]
    wanted: Option<String>,
    /// A command that fails on the module, with `{}` for its file [default: look for an internal error of Heddle's]
    #[arg(value_name = "COMMAND")]
    command: Vec<OsString>,
}

/// Whether a flag of `heddle compile` has no use here.
fn is_unused(field: &str) -> bool {
    FOR_WRITING.contains(&field) || FOR_CLANG.contains(&field) || field == "jobs"
}

fn hide_unused(flag: clap::Arg) -> clap::Arg {
    let is_hidden = is_unused(flag.get_id().as_str());
    flag.hide(is_hidden)
}

fn check(arguments: &Reduce, request: &Request, output: &Path) -> Result<()> {
    let Reduce { compile, command, .. } = arguments;
    if request.inputs.len() > 1 || request.targets.len() > 1 {
        return Err(usage("`heddle reduce` takes one input and one target".to_owned()));
    }
    if is_cuda_source(&request.inputs[0]) {
        return Err(usage("`heddle reduce` takes LLVM IR, and not a .cu file".to_owned()));
    }
    if compile.emit == Some(OutputFormat::Cubin) {
        return Err(usage("`heddle reduce` runs ptxas only in a COMMAND, and not for --emit cubin".to_owned()));
    }
    if compile.emit == Some(OutputFormat::Sass) || compile.is_given("assembler") {
        return Err(usage("`heddle reduce` runs Heddle's assembler only in a COMMAND".to_owned()));
    }
    compile.refuse_unused(is_unused, "on `heddle reduce`")?;
    if !command.is_empty() {
        let is_own = |field: &str| ["inputs", "output", "quiet", "wanted", "command"].contains(&field);
        compile.refuse_unused(|field| !is_own(field), "on a COMMAND; put it among the command's own words")?;
    }
    request.check_libdevice()?;
    let claims = Claims::default();
    claims.add_input(&request.inputs[0])?;
    // The command's script, and the other files that it names.
    for word in command.iter().filter(|word| *word != "-") {
        claims.add_input(word.as_ref())?;
    }
    claims.add_output(output, "the smaller module")?;
    claims.add_libdevice(request)?;
    FileKind::Llvm.check_name(output)
}

pub fn reduce(arguments: &Reduce) -> Result<ExitCode> {
    let Reduce { compile, wanted, command } = arguments;
    let request = compile.request();
    let output = request.output.as_deref().unwrap_or(Path::new("-"));
    check(arguments, &request, output)?;
    let path = &request.inputs[0];
    let engine = Engine::new();
    // The name from -o says nothing about the compilation that fails.
    let emit = if compile.emit == Some(OutputFormat::Llvm) { Emit::Llvm } else { Emit::Ptx };
    let libraries = vec![engine.add_libdevice(request.libdevice.clone())];
    let options = Options { emit, libraries, ..request.options.clone() };
    options.check()?;

    // The fault is met at every try, and a backtrace for each would bury the progress.
    std::panic::set_hook(Box::new(|_| {}));
    let in_input = |error: Error| error.in_file(&path.display().to_string());
    let text = as_text(&engine, path)?;
    let symptom = Symptom::of(&text, &engine, &options, command, wanted.as_deref()).map_err(in_input)?;
    let mut search = Search { best: Module::parse(&text), symptom, tries: 0 };
    if !search.symptom.is_shown_by(&search.best.to_string())? {
        let message = "it no longer fails without its comments and its layout, or it does not fail every time";
        return Err(in_input(Error::new(ErrorKind::Unsupported, message)));
    }
    let say = |text: String| report::say(if request.quiet { "" } else { &text });
    say(format!("keeping {}\n", search.symptom));
    let is_replaced =
        !files::is_standard(output) && matches!(files::destination(output), files::Destination::Entry(..));
    loop {
        let before = search.best.to_string();
        for edit in EDITS {
            // So that an interrupted run keeps what it has gained.
            if search.try_everywhere(edit)? && is_replaced {
                files::write(output, &search.best.to_string())?;
            }
        }
        let after = search.best.to_string();
        let original_lines = plural(text.lines().count() as u64, "line");
        say(format!("from {original_lines} to {}, in {} tries\n", after.lines().count(), search.tries));
        if after == before {
            return files::write(output, &after).map(|()| ExitCode::SUCCESS);
        }
    }
}

/// Bitcode, and text in another encoding, go by way of Heddle's own reader and printer.
fn as_text(engine: &Engine, path: &Path) -> Result<String> {
    let input = files::read(path)?;
    match std::str::from_utf8(input.bytes()) {
        Ok(text) if !text.trim_end_matches('\0').contains('\0') => Ok(text.trim_matches(['\0', '\u{FEFF}']).to_owned()),
        _ => Ok(engine.compile(&[input], &symptom::only_reading())?.text),
    }
}

struct Search<'a> {
    best: Module,
    symptom: Symptom<'a>,
    tries: usize,
}

impl Search<'_> {
    /// Returns whether it gained anything.
    fn try_everywhere(&mut self, edit: &Edit) -> Result<bool> {
        let mut sites = edit.sites(&self.best);
        let first_size = self.best.size();
        let mut size = first_size;
        let mut chunk = sites.len();
        while chunk > 0 {
            // From the end, since what stands there is used by nothing before it.
            let mut end = sites.len();
            while end > 0 {
                let start = end.saturating_sub(chunk);
                let candidate = edit.apply(&self.best, &sites[start..end]);
                let candidate_size = candidate.size();
                if candidate_size < size && self.still_fails(&candidate)? {
                    sites = edit.sites(&candidate);
                    size = candidate_size;
                    self.best = candidate;
                }
                end = start.min(sites.len());
            }
            chunk = if chunk == 1 { 0 } else { chunk.div_ceil(2).min(sites.len()) };
        }
        Ok(size < first_size)
    }

    fn still_fails(&mut self, candidate: &Module) -> Result<bool> {
        self.tries += 1;
        self.symptom.is_shown_by(&candidate.to_string())
    }
}
