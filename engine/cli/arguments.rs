//! The command line's grammar.

use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use clap::builder::BoolishValueParser;
use clap::parser::ValueSource;
use clap::{ArgAction, Args, CommandFactory, FromArgMatches, Parser, ValueEnum};
use heddle::{Contraction, Emit, Launch, Level, Options, Target};

use crate::kinds::Kind;
use crate::usage;

/// A fast compiler from LLVM IR to PTX
#[derive(Parser)]
#[command(name = "heddle", version, args_override_self = true, defer = true)]
pub enum Command {
    /// Compile LLVM IR or CUDA C++ to PTX or to a cubin
    Compile(Box<Compile>),
    /// Compile a kernel, or take PTX, and launch it on the GPU or on the simulator
    Run(Box<crate::run::Run>),
    /// Compile with the flags of LLVM's llc
    #[command(disable_help_flag = true)]
    Llc {
        #[arg(allow_hyphen_values = true, trailing_var_arg = true)]
        words: Vec<OsString>,
    },
    /// Shrink a module that gives an internal error, or that makes a command fail
    Reduce(Box<crate::reduce::Reduce>),
    /// Show which of libdevice, ptxas, clang and a GPU are found, and try each
    Doctor,
    /// Print a script that completes heddle's words in a shell
    Completions { shell: clap_complete::Shell },
    /// List the pipeline, with the options of each pass
    Passes,
    /// List the GPUs that can be compiled for
    Targets,
}

#[derive(Args)]
pub struct Compile {
    /// Files to link, or `-` for standard input; with --out-dir, files and folders to compile one by one
    #[arg(required = true, value_name = "INPUT")]
    pub inputs: Vec<PathBuf>,
    /// Where to write the module [default: standard output]
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,
    /// Compile a batch: write NAME.ptx here for each NAME.ll, NAME.bc or NAME.cu
    #[arg(long, value_name = "FOLDER", conflicts_with = "output")]
    pub out_dir: Option<PathBuf>,
    /// The GPU, from sm_20 to sm_121, as in sm_80 or sm_90a; a list such as sm_80,sm_90 writes NAME.sm_80.ptx and so on
    #[arg(long, default_values_t = [Target::default()], value_delimiter = ',', action = ArgAction::Set)]
    pub arch: Vec<Target>,
    /// How hard to optimise: 0, 1, 2, 3 or s
    #[arg(short = 'O', value_name = "LEVEL", default_value = "3", value_parser = level)]
    level: Level,
    /// NVIDIA's libdevice.10.bc [default: found in a CUDA, pip or conda install]
    #[arg(long, value_name = "FILE")]
    pub libdevice: Option<PathBuf>,
    /// Compile only this function or variable, and what it needs; may be repeated
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    keep: Vec<String>,
    /// What to write [default: what the name from -o ends in, or else ptx]
    #[arg(long, value_name = "FORM")]
    pub emit: Option<Form>,
    /// Write rules for make or Ninja that list what each output was made from
    #[arg(long, value_name = "FILE")]
    pub depfile: Option<PathBuf>,
    /// Write each kernel with what it needs to a file of its own in NAME.kernels/, and the manifest NAME.json
    #[arg(long)]
    pub split_kernels: bool,
    /// Keep PTX and cubins here, and reuse them
    #[arg(long, value_name = "FOLDER")]
    pub cache: Option<PathBuf>,
    /// The most that the cache holds, as in 500M
    #[arg(long, value_name = "BYTES", default_value = "1G", requires = "cache", value_parser = bytes)]
    pub cache_size: u64,
    /// Leave out the input's source locations
    #[arg(long)]
    no_line_info: bool,
    /// The PTX version to write, as in 8.4 [default: the lowest that fits]
    #[arg(long, value_name = "X.Y", value_parser = ptx_version)]
    ptx_version: Option<u16>,
    /// Keep at most K 32-bit registers live, from 15 up, by spilling and recomputing [default: leave it to ptxas]
    #[arg(long, value_name = "K")]
    max_regs: Option<u32>,
    /// Compile for one launch: [KERNEL:]block=X[xY[xZ]],grid=X[xY[xZ]],argN=VALUE[,unchecked]; may be repeated
    #[arg(long, value_name = "LAUNCH")]
    launch: Vec<Launch>,
    /// Threads to use [default: one for each core, or what make's jobserver has free]
    #[arg(short, long, value_name = "N")]
    pub jobs: Option<NonZeroUsize>,
    /// Show no progress and no summary for a batch
    #[arg(short, long)]
    pub quiet: bool,

    /// Look for the headers of a .cu input here too; may be repeated
    #[arg(short = 'I', value_name = "FOLDER", help_heading = TOOLS)]
    include: Vec<OsString>,
    /// Define a macro for a .cu input; may be repeated
    #[arg(short = 'D', value_name = "NAME[=VALUE]", help_heading = TOOLS)]
    define: Vec<OsString>,
    /// The clang for .cu inputs [default: found on the PATH]
    #[arg(long, value_name = "FILE", help_heading = TOOLS)]
    pub clang: Option<PathBuf>,
    /// Pass a word such as -std=c++20 to clang; may be repeated
    #[arg(long, value_name = "WORD", allow_hyphen_values = true, help_heading = TOOLS)]
    clang_arg: Vec<OsString>,
    /// The ptxas for --emit cubin [default: found in a CUDA, pip or conda install]
    #[arg(long, value_name = "FILE", help_heading = TOOLS)]
    pub ptxas: Option<PathBuf>,
    /// Pass a word such as -v to ptxas; may be repeated
    #[arg(long, value_name = "WORD", allow_hyphen_values = true, help_heading = TOOLS)]
    pub ptxas_arg: Vec<OsString>,

    /// Which multiplications fuse with an addition: off, on (those marked `contract`) or fast (all)
    #[arg(long, value_name = "MODE", default_value = "fast", value_parser = contraction, help_heading = FLOATS)]
    pub fp_contract: Contraction,
    /// Flush f32 subnormals to zero [default: off]
    #[arg(long, value_name = "on|off", num_args = 0..=1, require_equals = true, default_missing_value = "on")]
    #[arg(value_parser = BoolishValueParser::new(), hide_possible_values = true, help_heading = FLOATS)]
    ftz: Option<bool>,
    /// Round f32 division as IEEE 754 does
    #[arg(long, value_name = "on|off", default_value = "on", action = ArgAction::Set)]
    #[arg(value_parser = BoolishValueParser::new(), hide_possible_values = true, help_heading = FLOATS)]
    prec_div: bool,
    /// Round f32 square roots as IEEE 754 does
    #[arg(long, value_name = "on|off", default_value = "on", action = ArgAction::Set)]
    #[arg(value_parser = BoolishValueParser::new(), hide_possible_values = true, help_heading = FLOATS)]
    prec_sqrt: bool,

    /// Run these passes in place of the pipeline
    #[arg(long, value_name = "PASS,...", value_delimiter = ',', help_heading = PASSES)]
    passes: Option<Vec<String>>,
    /// Leave these passes out
    #[arg(long, value_name = "PASS,...", value_delimiter = ',', help_heading = PASSES)]
    disable: Vec<String>,
    /// Set an option of a pass; may be repeated
    #[arg(long, value_name = "PASS.OPTION=VALUE", value_parser = assignment, help_heading = PASSES)]
    set: Vec<(String, String)>,
    /// Print each function after these passes, or after `all`
    #[arg(long, value_name = "PASS,...", value_delimiter = ',', help_heading = PASSES)]
    print_after: Vec<String>,
    /// Verify each function after each pass
    #[arg(long, help_heading = PASSES)]
    verify_each: bool,
    /// Stop optimising after N runs of a pass on a function, and name the last
    #[arg(long, value_name = "N", help_heading = PASSES)]
    bisect: Option<u64>,
    /// Report the time that each pass takes
    #[arg(long, value_name = "FORMAT", num_args = 0..=1, require_equals = true, default_missing_value = "table")]
    #[arg(help_heading = PASSES)]
    pub time_passes: Option<Format>,
    /// Count what each pass does
    #[arg(long, help_heading = PASSES)]
    stats: bool,
    /// Say why passes leave code as it is
    #[arg(long, value_name = "FORMAT", num_args = 0..=1, require_equals = true, default_missing_value = "text")]
    #[arg(help_heading = PASSES)]
    pub remarks: Option<Format>,
    /// Write a page that shows the kernel after each pass, with its registers, remarks and times
    #[arg(long, value_name = "FILE", conflicts_with = "out_dir", help_heading = PASSES)]
    pub html: Option<PathBuf>,

    /// The fields above that the command line names.
    #[arg(skip)]
    given: Vec<String>,
}

/// The fields of [`Compile`] that only clang, only ptxas, or only the writing of a module has a use for.
pub const FOR_CLANG: [&str; 4] = ["include", "define", "clang", "clang_arg"];
pub const FOR_PTXAS: [&str; 2] = ["ptxas", "ptxas_arg"];
pub const FOR_WRITING: [&str; 7] = ["out_dir", "depfile", "html", "cache", "cache_size", "ptxas", "ptxas_arg"];

const TOOLS: &str = "Clang and ptxas";
const FLOATS: &str = "Floating point";
const PASSES: &str = "Passes";

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Form {
    Ptx,
    Cubin,
    Llvm,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Format {
    #[value(name = "text", alias = "table")]
    Table,
    Json,
}

impl Command {
    /// Reads the process's arguments, and exits if they are wrong.
    pub fn from_arguments() -> Self {
        let matches = Self::command().get_matches_from(words());
        let mut command = Self::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
        let compile = match &mut command {
            Self::Compile(compile) => &mut **compile,
            Self::Run(run) => &mut run.compile,
            Self::Reduce(reduce) => &mut reduce.compile,
            _ => return command,
        };
        if let Some((_, flags)) = matches.subcommand() {
            // The group that clap makes for each struct has the struct's name.
            let fields = flags.ids().map(clap::Id::as_str).filter(|id| id.starts_with(char::is_lowercase));
            let given = fields.filter(|id| flags.value_source(id) == Some(ValueSource::CommandLine));
            compile.given = given.map(str::to_owned).collect();
        }
        command
    }
}

impl Compile {
    pub fn is_given(&self, field: &str) -> bool {
        self.given.iter().any(|given| given == field)
    }

    /// Refuses the first flag on the command line that `is_idle` picks by the name of its field.
    pub fn refuse_idle(&self, is_idle: impl Fn(&str) -> bool, reason: &str) -> heddle::Result<()> {
        let Some(field) = self.given.iter().find(|field| is_idle(field)) else { return Ok(()) };
        let flag = match field.as_str() {
            "level" => "-O".to_owned(),
            "include" => "-I".to_owned(),
            "define" => "-D".to_owned(),
            field => format!("--{}", field.replace('_', "-")),
        };
        Err(usage(format!("{flag} has no effect {reason}")))
    }

    pub fn form(&self) -> Form {
        let named = self.output.as_deref().filter(|_| !self.split_kernels).and_then(Kind::of);
        self.emit.unwrap_or(match named {
            Some(Kind::Cubin) => Form::Cubin,
            Some(Kind::Llvm) => Form::Llvm,
            _ => Form::Ptx,
        })
    }

    pub fn output_kind(&self) -> Kind {
        match self.form() {
            _ if self.split_kernels => Kind::Manifest,
            Form::Ptx => Kind::Ptx,
            Form::Cubin => Kind::Cubin,
            Form::Llvm => Kind::Llvm,
        }
    }

    /// The libdevice that a compilation would read.
    pub fn find_libdevice(&self) -> Option<PathBuf> {
        self.libdevice.clone().or_else(heddle::find_libdevice).filter(|path| path.is_file())
    }

    pub fn check_libdevice(&self) -> heddle::Result<()> {
        match &self.libdevice {
            Some(path) if !path.is_file() => Err(usage(format!("--libdevice {} is not a file", path.display()))),
            _ => Ok(()),
        }
    }

    pub fn extension(&self) -> &'static str {
        match self.form() {
            _ if self.split_kernels => "json",
            Form::Ptx => "ptx",
            Form::Cubin => "cubin",
            Form::Llvm => "ll",
        }
    }

    pub fn clang_arguments(&self) -> Vec<OsString> {
        let flagged = [("-I", &self.include), ("-D", &self.define)].into_iter();
        let flagged = flagged.flat_map(|(flag, values)| values.iter().flat_map(move |it| [flag.into(), it.clone()]));
        flagged.chain(self.clang_arg.iter().cloned()).collect()
    }

    /// Where the output for `target` goes: to `path`, with the target ahead of the extension if there are several.
    pub fn path_for(&self, path: &Path, target: Target) -> PathBuf {
        match self.arch.len() {
            1 => path.to_owned(),
            _ => {
                let extension = path.extension().unwrap_or(self.extension().as_ref());
                path.with_extension(target.to_string()).with_added_extension(extension)
            }
        }
    }

    pub fn options(&self) -> Options {
        Options {
            target: self.arch[0],
            level: self.level,
            contraction: self.fp_contract,
            ftz: self.ftz.unwrap_or_default(),
            precise_division: self.prec_div,
            precise_sqrt: self.prec_sqrt,
            line_info: !self.no_line_info,
            ptx_version: self.ptx_version,
            max_regs: self.max_regs,
            launches: self.launch.clone(),
            emit: if self.form() == Form::Llvm { Emit::Llvm } else { Emit::Ptx },
            split_kernels: self.split_kernels,
            keep: self.keep.clone(),
            resources: self.stats,
            passes: self.passes.as_ref().map(|names| names.iter().filter(|it| !it.is_empty()).cloned().collect()),
            disable: self.disable.clone(),
            set: self.set.clone(),
            print_after: self.print_after.clone(),
            verify_each: self.verify_each,
            bisect: self.bisect,
            time_passes: self.time_passes.is_some() || self.html.is_some(),
            stats: self.stats,
            remarks: self.remarks.is_some(),
            ..Options::default()
        }
    }
}

/// The process's arguments, with libNVVM's `-nvvm-NAME[=VALUE]` spelt as the `--set` that it stands for.
/// Under the name `llc`, they are those of `heddle llc`.
fn words() -> Vec<OsString> {
    let mut words: Vec<_> = std::env::args_os().collect();
    if words.first().is_some_and(crate::llc::is_named) {
        words.insert(1, "llc".into());
    }
    if words.get(1).is_some_and(|command| command == "llc") {
        return words;
    }
    let mut is_for_tool = false;
    for word in words.iter_mut().take_while(|word| *word != "--") {
        if let Some(option) = word.to_str().filter(|word| !is_for_tool && word.starts_with("-nvvm-")) {
            *word = format!("--set={option}{}", if option.contains('=') { "" } else { "=on" }).into();
        }
        is_for_tool = word == "--clang-arg" || word == "--ptxas-arg";
    }
    words
}

pub const LEVELS: [(&str, Level); 5] =
    [("0", Level::O0), ("1", Level::O1), ("2", Level::O2), ("3", Level::O3), ("s", Level::Os)];

fn bytes(text: &str) -> Result<u64, &'static str> {
    let scaled = [("K", 10), ("M", 20), ("G", 30), ("", 0)].into_iter();
    let mut sizes =
        scaled.filter_map(|(unit, shift)| text.strip_suffix(unit)?.parse::<u64>().ok()?.checked_mul(1 << shift));
    sizes.next().ok_or("expected a size such as 500M or 2G")
}

fn ptx_version(text: &str) -> Result<u16, String> {
    let parts = text.split_once('.').and_then(|(major, minor)| major.parse::<u8>().ok().zip(minor.parse::<u8>().ok()));
    let number = parts.filter(|&(_, minor)| minor < 10).map(|(major, minor)| u16::from(major) * 10 + u16::from(minor));
    number.ok_or_else(|| "expected a version such as 8.4".to_owned())
}

pub fn one_of<T: Copy>(text: &str, choices: &[(&str, T)]) -> Result<T, String> {
    let expected = || format!("it takes {}", choices.iter().map(|(word, _)| *word).collect::<Vec<_>>().join(", "));
    choices.iter().find(|(word, _)| *word == text).map(|&(_, value)| value).ok_or_else(expected)
}

fn level(text: &str) -> Result<Level, String> {
    one_of(text, &LEVELS)
}

fn contraction(text: &str) -> Result<Contraction, String> {
    one_of(text, &[("off", Contraction::Off), ("on", Contraction::On), ("fast", Contraction::Fast)])
}

fn assignment(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(name, value)| (name.into(), value.into())).ok_or("it takes PASS.OPTION=VALUE")
}
