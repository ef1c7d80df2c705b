//! `heddle llc`: the command line of LLVM's `llc`, as far as it concerns NVPTX.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use heddle::{Contraction, Engine, ErrorKind, Input, Level, Options, Result};

use crate::arguments::one_of;
use crate::claims::Claims;
use crate::jobs::Jobs;
use crate::kinds::FileKind;
use crate::{files, report, usage};

/// Tools look for the second line, and choose an `opt` of that version.
const VERSION: &str = concat!(
    "Heddle, in the place of llc:\n  LLVM version 22.1.0\n  Heddle version ",
    env!("CARGO_PKG_VERSION"),
    "\n  Default target: nvptx64-nvidia-cuda\n\n  Registered Targets:\n    nvptx64 - NVIDIA PTX 64-bit\n"
);

const HELP: &str = "\
Compile LLVM IR to PTX, with the flags of LLVM's llc. A link to heddle that is named llc does the same.

Usage: heddle llc [OPTIONS] [INPUT]

A flag takes one dash or two, and its value after `=` or as the next word.
  -o FILE                      Where to write [default: INPUT with the ending .s, or standard output]
  -march nvptx64, -mtriple T   Only 64-bit NVPTX is taken; it overrides the module's target
  -mcpu sm_N                   The GPU [default: sm_75]
  -mattr +ptxNN                The PTX version [default: the lowest that fits]
  -O0 to -O3                   How hard to optimise [default: -O2]
  -fp-contract fast|on|off     Which multiplications fuse with an addition [default: on]
  -nvptx-fma-level 0|1|2       0 is -fp-contract=off, and the others are fast
  -nvptx-prec-divf32 0|1|2     Below 2, f32 division is approximate
  -nvptx-prec-sqrtf32=0|1      With 0, f32 square roots are approximate
  -denormal-fp-math-f32 MODE   With preserve-sign, f32 subnormals are flushed
  -nvptx-short-ptr             Pointers to shared, constant and local memory have 32 bits
  -filetype asm|null           With null, no code is written
  -verify-machineinstrs        Verify each function after each pass
  -disable-nvptx-load-store-vectorizer
  --version, --help

These steer parts of LLVM that Heddle does not have, or choose what NVPTX has only one of:
  -asm-verbose, -disable-block-placement, -disable-branch-fold, -disable-tail-duplicate, -disable-verify,
  -dwarf-directory, -frame-pointer, -nvptx-mad-wide-opt, -nvptx-sched4reg, -opaque-pointers, -relocation-model, -x ir
";

/// Switches of LLVM's passes and printer, which do not change what the code computes.
const IGNORED_SWITCHES: [&str; 9] = [
    "asm-verbose",
    "disable-block-placement",
    "disable-branch-fold",
    "disable-tail-duplicate",
    "disable-verify",
    "dwarf-directory",
    "nvptx-mad-wide-opt",
    "nvptx-sched4reg",
    "opaque-pointers",
];

/// Whether the program was started under a name such as `llc` or `llc-22`.
pub fn is_named(program: &OsString) -> bool {
    let stem = Path::new(program).file_stem().and_then(|stem| stem.to_str());
    stem.is_some_and(|stem| stem == "llc" || stem.starts_with("llc-"))
}

#[derive(Default)]
struct Invocation {
    options: Options,
    input: Option<PathBuf>,
    output: Option<PathBuf>,
    discards: bool,
    triple: Option<String>,
    names_architecture: bool,
    short_pointers: bool,
    /// From `-nvptx-fma-level`, which holds at any level and over `-fp-contract`.
    fusion: Option<Contraction>,
    /// A text to print, in place of compiling.
    help_text: Option<&'static str>,
}

pub fn run(words: Vec<OsString>) -> Result<ExitCode> {
    let invocation = parse(words).map_err(usage)?;
    if let Some(text) = invocation.help_text {
        return files::write(Path::new("-"), text).map(|()| ExitCode::SUCCESS);
    }
    let jobs = Jobs::claim(None);
    let input = invocation.input.as_deref().unwrap_or(Path::new("-"));
    let output = match &invocation.output {
        Some(path) => Some(path.clone()),
        None if invocation.discards => None,
        None => Some(default_output(input.to_owned())),
    };
    if let Some(output) = &output {
        let claims = Claims::default();
        claims.add_input(input)?;
        claims.add_output(output, "the module")?;
        FileKind::Ptx.check_name(output)?;
    }
    let module = invocation.retarget(files::read(input)?)?;
    let compiled = Engine::with_threads(jobs.threads).compile(&[module], &invocation.options)?;
    report::say(&compiled.log);
    if let Some(output) = &output {
        files::write(output, if invocation.discards { "" } else { &compiled.text })?;
    }
    Ok(ExitCode::SUCCESS)
}

fn default_output(input: PathBuf) -> PathBuf {
    match input.extension() {
        _ if files::is_standard(&input) => input,
        Some(extension) if extension == "ll" || extension == "bc" => input.with_extension("s"),
        _ => input.with_added_extension("s"),
    }
}

fn parse(words: Vec<OsString>) -> Result<Invocation, String> {
    // llc links nothing, so it leaves calls of libdevice to a later link.
    let options = Options {
        level: Level::O2,
        contraction: Contraction::On,
        keep_variables: true,
        require_libdevice: false,
        resources: false,
        ..Options::default()
    };
    let mut invocation = Invocation { options, ..Invocation::default() };
    let mut words = words.into_iter();
    while let Some(word) = words.next() {
        let Some(flag) = word.to_str().and_then(|word| word.strip_prefix('-')).filter(|flag| !flag.is_empty()) else {
            if let Some(first) = invocation.input.replace(word.into()) {
                return Err(format!("llc takes one input, but another follows {}", first.display()));
            }
            continue;
        };
        let flag = flag.strip_prefix('-').unwrap_or(flag);
        let (name, attached) = match flag.split_once('=') {
            Some((name, value)) => (name, Some(value)),
            None if flag.len() == 2 && flag.starts_with('O') => ("O", Some(&flag[1..])),
            None => (flag, None),
        };
        invocation.apply_flag(name, attached, &mut words).map_err(|problem| format!("-{flag}: {problem}"))?;
    }
    // llc also raises the version to one that can name the target, and does not fuse unless it optimises.
    let options = &mut invocation.options;
    options.ptx_version = options.ptx_version.map(|version| version.max(options.target.least_ptx_version()));
    if options.level == Level::O0 {
        options.contraction = Contraction::Off;
    }
    options.contraction = invocation.fusion.unwrap_or(options.contraction);
    Ok(invocation)
}

impl Invocation {
    /// Where the flags name a target, the module takes its triple and its data layout.
    fn retarget(&self, module: Input) -> Result<Input> {
        if self.triple.is_none() && !self.short_pointers {
            match module.indexed() {
                Err(error) if error.kind == ErrorKind::Unsupported && self.names_architecture => {}
                result => return result,
            }
        }
        let pointers = if self.short_pointers { "p3:32:32-p4:32:32-p5:32:32-p6:32:32-p7:32:32" } else { "p6:32:32" };
        let layout = format!("e-{pointers}-i64:64-i128:128-i256:256-v16:16-v32:32-n16:32:64");
        module.retargeted(self.triple.as_deref().unwrap_or("nvptx64-nvidia-cuda"), &layout)
    }

    /// A flag's value is `attached` to it by `=`, or else is the next of the `rest`.
    fn apply_flag(
        &mut self,
        name: &str,
        attached: Option<&str>,
        rest: &mut impl Iterator<Item = OsString>,
    ) -> Result<(), String> {
        use Contraction::{Fast, Off, On};
        let mut raw_value = || attached.map(OsString::from).or_else(|| rest.next()).ok_or("it needs a value");
        if name == "o" {
            self.output = Some(raw_value()?.into());
            return Ok(());
        }
        let mut value = || raw_value().map(|value| value.to_string_lossy().into_owned());
        let switch = || one_of(attached.unwrap_or("1"), &[("0", false), ("1", true), ("false", false), ("true", true)]);
        let options = &mut self.options;
        match name {
            "version" => self.help_text = Some(VERSION),
            "help" | "h" => self.help_text = Some(HELP),
            "march" | "mtriple" => {
                let target = value()?;
                if target.split('-').next() != Some("nvptx64") {
                    return Err("Heddle compiles only for nvptx64".to_owned());
                }
                self.names_architecture = true;
                if name == "mtriple" {
                    self.triple = Some(target);
                }
            }
            "mcpu" => options.target = value()?.parse()?,
            "mattr" => {
                for feature in value()?.split(',').filter(|feature| !feature.is_empty()) {
                    add_feature(options, feature)?;
                }
            }
            "O" => options.level = one_of(&value()?, &crate::arguments::LEVELS[..4])?,
            "fp-contract" => options.contraction = one_of(&value()?, &[("fast", Fast), ("on", On), ("off", Off)])?,
            "nvptx-fma-level" => self.fusion = Some(one_of(&value()?, &[("0", Off), ("1", Fast), ("2", Fast)])?),
            "nvptx-short-ptr" => self.short_pointers = switch()?,
            "disable-nvptx-load-store-vectorizer" => {
                if switch()? {
                    options.disable.push("vectorize".to_owned());
                }
            }
            "nvptx-prec-divf32" => {
                options.precise_division = one_of(&value()?, &[("0", false), ("1", false), ("2", true)])?;
            }
            "nvptx-prec-sqrtf32" => options.precise_sqrt = switch()?,
            "denormal-fp-math-f32" => options.ftz = one_of(&value()?, &[("ieee", false), ("preserve-sign", true)])?,
            "filetype" => self.discards = one_of(&value()?, &[("asm", false), ("null", true)])?,
            "verify-machineinstrs" => options.verify_each = switch()?,
            // NVPTX has one of each.
            "relocation-model" | "frame-pointer" => _ = value()?,
            "x" => one_of(&value()?, &[("ir", ())])?,
            _ if IGNORED_SWITCHES.contains(&name) => _ = switch()?,
            _ => {
                return Err("Heddle does not take this flag of llc; `heddle llc --help` lists those it does".to_owned());
            }
        }
        Ok(())
    }
}

fn add_feature(options: &mut Options, feature: &str) -> Result<(), String> {
    let name = feature.strip_prefix('+').unwrap_or(feature);
    match name.strip_prefix("ptx").and_then(|number| number.parse().ok()) {
        Some(version) => options.ptx_version = options.ptx_version.max(Some(version)),
        None => options.target = name.parse().map_err(|_| format!("{feature} is neither +ptxNN nor +sm_NN"))?,
    }
    Ok(())
}
