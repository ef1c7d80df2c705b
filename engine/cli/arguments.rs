//! The flags of `heddle compile`, which `heddle run` and `heddle reduce` share.

use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::builder::BoolishValueParser;
use clap::parser::ValueSource;
use clap::{ArgAction, ArgMatches, Args};
use heddle::{Assembler, Contraction, Emit, Launch, Level, Options, Target};

use crate::kinds::FileKind;
use crate::report::ReportFormat;
use crate::request::{OutputFormat, Request, ToolRequest, refuse_flag};

#[derive(Args)]
pub struct Compile {
    /// Files to link, or `-` for standard input; with --out-dir, files and folders to compile one by one
    #[arg(required = true, value_name = "INPUT")]
    inputs: Vec<PathBuf>,
    /// Where to write the module [default: standard output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Compile a batch: write NAME.ptx here for each NAME.ll, NAME.bc or NAME.cu
    #[arg(long, value_name = "FOLDER", conflicts_with = "output")]
    out_dir: Option<PathBuf>,
    /// The GPU, from sm_20 to sm_121, as in sm_80 or sm_90a; a list such as sm_80,sm_90 writes NAME.sm_80.ptx and so on
    #[arg(long, default_values_t = [Target::default()], value_delimiter = ',', action = ArgAction::Set)]
    arch: Vec<Target>,
    /// How hard to optimise: 0, 1, 2, 3 or s
    #[arg(short = 'O', value_name = "LEVEL", default_value = "3", value_parser = level)]
    level: Level,
    /// NVIDIA's libdevice.10.bc [default: found in a CUDA, pip or conda install]
    #[arg(long, value_name = "FILE")]
    libdevice: Option<PathBuf>,
    /// Compile only this function or variable, and what it needs; may be repeated
    #[arg(long, value_name = "NAME")]
    keep: Vec<String>,
    /// What to write [default: what the name from -o ends in, or else ptx]
    #[arg(long, value_name = "FORM")]
    pub emit: Option<OutputFormat>,
    /// What makes a cubin: ptxas; heddle, for sm_90 and not yet tried on a GPU; or auto, which is heddle where it can
    #[arg(long, value_name = "NAME", default_value_t = Assembler::Ptxas)]
    assembler: Assembler,
    /// Write rules for make or Ninja that list what each output was made from
    #[arg(long, value_name = "FILE")]
    depfile: Option<PathBuf>,
    /// Write each kernel with what it needs to a file of its own in NAME.kernels/, and the manifest NAME.json
    #[arg(long)]
    split_kernels: bool,
    /// Keep PTX and cubins here, and reuse them
    #[arg(long, value_name = "FOLDER")]
    cache: Option<PathBuf>,
    /// The most that the cache holds, as in 500M
    #[arg(long, value_name = "BYTES", default_value = "1G", requires = "cache", value_parser = heddle::tools::Cache::parse_size)]
    cache_size: u64,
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
    jobs: Option<NonZeroUsize>,
    /// Show no progress and no summary for a batch
    #[arg(short, long)]
    quiet: bool,

    /// Look for the headers of a .cu input here too; may be repeated
    #[arg(short = 'I', value_name = "FOLDER", help_heading = TOOLS)]
    include: Vec<OsString>,
    /// Define a macro for a .cu input; may be repeated
    #[arg(short = 'D', value_name = "NAME[=VALUE]", help_heading = TOOLS)]
    define: Vec<OsString>,
    /// Write the __device__ functions of a .cu input that no kernel calls too, for a later link
    #[arg(long, help_heading = TOOLS)]
    keep_device_functions: bool,
    /// The clang for .cu inputs [default: found on the PATH]
    #[arg(long, value_name = "FILE", help_heading = TOOLS)]
    clang: Option<PathBuf>,
    /// Pass a word such as -std=c++20 to clang; may be repeated
    #[arg(long, value_name = "WORD", allow_hyphen_values = true, help_heading = TOOLS)]
    clang_arg: Vec<OsString>,
    /// The ptxas for --emit cubin [default: found in a CUDA, pip or conda install]
    #[arg(long, value_name = "FILE", help_heading = TOOLS)]
    ptxas: Option<PathBuf>,
    /// Pass a word such as -v to ptxas; may be repeated
    #[arg(long, value_name = "WORD", allow_hyphen_values = true, help_heading = TOOLS)]
    ptxas_arg: Vec<OsString>,

    /// Which multiplications fuse with an addition: off, on (those marked `contract`) or fast (all)
    #[arg(long, value_name = "MODE", default_value = "fast", value_parser = contraction, help_heading = FLOATS)]
    fp_contract: Contraction,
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
    time_passes: Option<ReportFormat>,
    /// Count what each pass does
    #[arg(long, help_heading = PASSES)]
    stats: bool,
    /// Say why passes leave code as it is
    #[arg(long, value_name = "FORMAT", num_args = 0..=1, require_equals = true, default_missing_value = "text")]
    #[arg(help_heading = PASSES)]
    remarks: Option<ReportFormat>,
    /// Write a page that shows the kernel after each pass, with its registers, remarks and times
    #[arg(long, value_name = "FILE", conflicts_with = "out_dir", help_heading = PASSES)]
    html: Option<PathBuf>,

    /// The fields above that the command line names.
    #[arg(skip)]
    given: Vec<String>,
}

/// The fields of [`Compile`] that only clang, only ptxas, or only the writing of a module has a use for.
pub const FOR_CLANG: [&str; 5] = ["include", "define", "keep_device_functions", "clang", "clang_arg"];
const FOR_PTXAS: [&str; 2] = ["ptxas", "ptxas_arg"];
pub const FOR_WRITING: [&str; 7] = ["out_dir", "depfile", "html", "cache", "cache_size", "ptxas", "ptxas_arg"];

const TOOLS: &str = "Clang and ptxas";
const FLOATS: &str = "Floating point";
const PASSES: &str = "Passes";

impl Compile {
    /// Notes which flags were given, as against left at their defaults.
    pub fn record_given(&mut self, flags: &ArgMatches) {
        for field in flags.ids().map(clap::Id::as_str) {
            // The group that clap makes for each struct has the struct's name.
            let is_group = field.starts_with(char::is_uppercase);
            if !is_group && flags.value_source(field) == Some(ValueSource::CommandLine) {
                self.given.push(field.to_owned());
            }
        }
    }

    pub fn is_given(&self, field: &str) -> bool {
        self.given.iter().any(|given| given == field)
    }

    /// Refuses the first flag on the command line that `is_unused` picks by the name of its field.
    pub fn refuse_unused(&self, is_unused: impl Fn(&str) -> bool, reason: &str) -> heddle::Result<()> {
        refuse_flag(self.first_flag(is_unused).as_deref(), reason)
    }

    fn first_flag(&self, is_wanted: impl Fn(&str) -> bool) -> Option<String> {
        let field = self.given.iter().find(|field| is_wanted(field))?;
        Some(match field.as_str() {
            "level" => "-O".to_owned(),
            "include" => "-I".to_owned(),
            "define" => "-D".to_owned(),
            field => format!("--{}", field.replace('_', "-")),
        })
    }

    pub fn request(&self) -> Request {
        Request {
            inputs: self.inputs.clone(),
            output: self.output.clone(),
            out_dir: self.out_dir.clone(),
            targets: self.arch.clone(),
            options: self.options(),
            format: self.format(),
            libdevice: self.libdevice.clone(),
            clang: ToolRequest {
                program: self.clang.clone(),
                arguments: self.clang_arguments(),
                first_flag: self.first_flag(|field| FOR_CLANG.contains(&field)),
            },
            ptxas: ToolRequest {
                program: self.ptxas.clone(),
                arguments: self.ptxas_arg.clone(),
                first_flag: self.first_flag(|field| FOR_PTXAS.contains(&field)),
            },
            keeps_device_functions: self.keep_device_functions || self.clang_arg.iter().any(|word| word == "-fgpu-rdc"),
            cache: self.cache.clone(),
            cache_bytes: self.cache_size,
            depfile: self.depfile.clone(),
            html: self.html.clone(),
            threads: self.jobs,
            quiet: self.quiet,
            time_passes: self.time_passes,
            remarks: self.remarks,
        }
    }

    /// What `--emit` says, or else the name from `-o`.
    fn format(&self) -> OutputFormat {
        if let Some(format) = self.emit {
            return format;
        }
        match self.output.as_deref().and_then(FileKind::of) {
            Some(FileKind::Cubin) if !self.split_kernels => OutputFormat::Cubin,
            Some(FileKind::Sass) if !self.split_kernels => OutputFormat::Sass,
            Some(FileKind::Llvm) if !self.split_kernels => OutputFormat::Llvm,
            _ => OutputFormat::Ptx,
        }
    }

    fn clang_arguments(&self) -> Vec<OsString> {
        let mut arguments = Vec::new();
        for folder in &self.include {
            arguments.extend(["-I".into(), folder.clone()]);
        }
        for definition in &self.define {
            arguments.extend(["-D".into(), definition.clone()]);
        }
        arguments.extend_from_slice(&self.clang_arg);
        arguments
    }

    fn options(&self) -> Options {
        // `--passes ''` asks for no pass at all.
        let mut passes = self.passes.clone();
        if let Some(names) = &mut passes {
            names.retain(|name| !name.is_empty());
        }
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
            emit: if self.format() == OutputFormat::Llvm { Emit::Llvm } else { Emit::Ptx },
            // Only Heddle's own machine code can be listed.
            assembler: if self.format() == OutputFormat::Sass && !self.is_given("assembler") {
                Assembler::Heddle
            } else {
                self.assembler
            },
            split_kernels: self.split_kernels,
            keep: self.keep.iter().flat_map(|list| split_names(list)).collect(),
            resources: self.stats,
            passes,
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

pub const LEVELS: [(&str, Level); 5] =
    [("0", Level::O0), ("1", Level::O1), ("2", Level::O2), ("3", Level::O3), ("s", Level::Os)];

/// Splits a list at its commas, but for those within a name such as `scale<float, 4>`.
fn split_names(list: &str) -> Vec<String> {
    let mut depth = 0;
    let is_separator = |letter| {
        depth += i32::from(matches!(letter, '<' | '(')) - i32::from(matches!(letter, '>' | ')'));
        letter == ',' && depth <= 0
    };
    list.split(is_separator).map(String::from).collect()
}

fn ptx_version(text: &str) -> Result<u16, &'static str> {
    const EXPECTED: &str = "expected a version such as 8.4";
    let (major, minor) = text.split_once('.').ok_or(EXPECTED)?;
    match (major.parse::<u8>(), minor.parse::<u8>()) {
        (Ok(major), Ok(minor @ 0..=9)) => Ok(u16::from(major) * 10 + u16::from(minor)),
        _ => Err(EXPECTED),
    }
}

pub fn one_of<T: Copy>(text: &str, choices: &[(&str, T)]) -> Result<T, String> {
    if let Some(&(_, value)) = choices.iter().find(|(word, _)| *word == text) {
        return Ok(value);
    }
    let words: Vec<_> = choices.iter().map(|(word, _)| *word).collect();
    Err(format!("it takes {}", words.join(", ")))
}

fn level(text: &str) -> Result<Level, String> {
    one_of(text, &LEVELS)
}

fn contraction(text: &str) -> Result<Contraction, String> {
    one_of(text, &[("off", Contraction::Off), ("on", Contraction::On), ("fast", Contraction::Fast)])
}

fn assignment(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once('=').ok_or("it takes PASS.OPTION=VALUE")?;
    Ok((name.to_owned(), value.to_owned()))
}
