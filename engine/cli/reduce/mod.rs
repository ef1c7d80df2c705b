//! `heddle reduce`: shrinks a module for as long as it fails in the same way.
//!
//! Each kind of edit is tried on all its places at once, then on halves of them, and so on down to single places.
//! Rounds of all the kinds repeat until one gains nothing.

mod edits;
mod module;
mod symptom;

use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;

use clap::Args;
use heddle::{Emit, Engine, Error, ErrorKind, Options, Result};

use crate::arguments::{Compile, FOR_CLANG, FOR_WRITING, Form};
use crate::claims::Claims;
use crate::kinds::Kind;
use crate::report::{self, plural};
use crate::{files, stages, usage};
use edits::{EDITS, Edit};
use module::Module;
use symptom::Symptom;

#[derive(Args)]
#[command(mut_arg("inputs", |it| it.num_args(1).help("The module that fails, or `-` for standard input")))]
// Changing an argument moves it to the end, and this one must follow the input.
#[command(mut_arg("command", |it| it.last(true)))]
#[command(mut_arg("output", |it| it.help("Where to write the smaller module [default: standard output]")))]
#[command(mut_args(hide_idle))]
#[command(mut_arg("quiet", |it| it.help("Show no progress")))]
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
fn is_idle(field: &str) -> bool {
    FOR_WRITING.contains(&field) || FOR_CLANG.contains(&field) || field == "jobs"
}

fn hide_idle(flag: clap::Arg) -> clap::Arg {
    let is_hidden = is_idle(flag.get_id().as_str());
    flag.hide(is_hidden)
}

fn check(arguments: &Reduce, output: &Path) -> Result<()> {
    let Reduce { compile, command, .. } = arguments;
    if compile.inputs.len() > 1 || compile.arch.len() > 1 {
        return Err(usage("`heddle reduce` takes one input and one target".to_owned()));
    }
    if stages::is_source(&compile.inputs[0]) {
        return Err(usage("`heddle reduce` takes LLVM IR, and not a .cu file".to_owned()));
    }
    if compile.emit == Some(Form::Cubin) {
        return Err(usage("`heddle reduce` runs ptxas only in a COMMAND, and not for --emit cubin".to_owned()));
    }
    compile.refuse_idle(is_idle, "on `heddle reduce`")?;
    if !command.is_empty() {
        let is_own = |field: &str| ["inputs", "output", "quiet", "wanted", "command"].contains(&field);
        compile.refuse_idle(|field| !is_own(field), "on a COMMAND; put it among the command's own words")?;
    }
    compile.check_libdevice()?;
    let claims = Claims::default();
    claims.add_input(&compile.inputs[0])?;
    // The command's script, and the other files that it names.
    command.iter().filter(|word| *word != "-").try_for_each(|word| claims.add_input(word.as_ref()))?;
    claims.add_output(output, "the smaller module")?;
    claims.add_libdevice(compile)?;
    Kind::Llvm.check_name(output)
}

pub fn reduce(arguments: &Reduce) -> Result<ExitCode> {
    let Reduce { compile, wanted, command } = arguments;
    let output = compile.output.as_deref().unwrap_or(Path::new("-"));
    check(arguments, output)?;
    let path = &compile.inputs[0];
    let engine = Engine::new();
    // The name from -o says nothing about the compilation that fails.
    let emit = if compile.emit == Some(Form::Llvm) { Emit::Llvm } else { Emit::Ptx };
    let options =
        Options { emit, libraries: vec![engine.add_libdevice(compile.libdevice.clone())], ..compile.options() };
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
    let say = |text: String| report::say(if compile.quiet { "" } else { &text });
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
        let [first, now] = [&text, &after].map(|text| text.lines().count() as u64);
        say(format!("from {} to {now}, in {} tries\n", plural(first, "line"), search.tries));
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
        let (mut places, mut weight, mut gained) = (edit.places(&self.best), self.best.weight(), false);
        let mut chunk = places.len();
        while chunk > 0 {
            // From the end, since what stands there is used by nothing before it.
            let mut end = places.len();
            while end > 0 {
                let start = end.saturating_sub(chunk);
                let candidate = edit.apply(&self.best, &places[start..end]);
                let candidate_weight = candidate.weight();
                self.tries += usize::from(candidate_weight < weight);
                if candidate_weight < weight && self.symptom.is_shown_by(&candidate.to_string())? {
                    (places, weight, self.best, gained) = (edit.places(&candidate), candidate_weight, candidate, true);
                }
                end = start.min(places.len());
            }
            chunk = if chunk == 1 { 0 } else { chunk.div_ceil(2).min(places.len()) };
        }
        Ok(gained)
    }
}
