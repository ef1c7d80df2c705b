//! `heddle run`: compiles a kernel, or takes PTX or a cubin, launches it, and shows what it did.

mod array;
mod compare;
mod counts;
mod npy;
mod values;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::{Args, ValueEnum};
use heddle::run::{Counts, Device, Failure, FailureKind, Launch, Module, Report};
use heddle::{Assembler, Contraction, Engine, Error, ErrorKind, Input, Options, Output, Result};

use crate::arguments::{Compile, FOR_WRITING};
use crate::outputs::Outputs;
use crate::request::Request;
use crate::toolchain::Toolchain;
use crate::totals::Totals;
use crate::{files, report, usage};
use values::Values;

const LAUNCH: &str = "Launch";
const ARGUMENTS: &str = "\
The kernel's arguments:
  i32=4  f32=1.5  null    a scalar: i8 to i64, u8 to u64, f16, bf16, f32, f64 or bool
  f32:2x4                 a buffer of zeros with this shape
  f32:4=1,2,3,4           a buffer of these values; also =VALUE, =iota and =random
  input.npy               a buffer from a file
  f32:2x4@output.npy      any buffer, saved when the kernel has ended
  ptr=0+16                a pointer to byte 16 of the first buffer
  '{i32=1 f32:8}'         a struct of any of these, in C layout";
/// The fields of [`Run`] that say how to launch, and not how to compile.
const LAUNCHING: [&str; 12] = [
    "inputs",
    "values",
    "quiet",
    "kernel",
    "grid",
    "block",
    "shared",
    "shared_align",
    "device",
    "max_steps",
    "compare",
    "tolerance",
];
const FOR_SIMULATOR: [&str; 2] = ["max_steps", "shared_align"];

/// Whether a flag of `heddle compile` says what to write, or where.
fn is_for_writing(field: &str) -> bool {
    FOR_WRITING.contains(&field) || ["output", "emit", "split_kernels"].contains(&field)
}

#[derive(Args)]
#[command(after_help = ARGUMENTS, mut_args(adapt_help))]
pub struct Run {
    #[command(flatten)]
    pub compile: Compile,
    /// The kernel's arguments, as listed below
    #[arg(last = true, value_name = "ARGUMENT")]
    values: Vec<String>,
    /// The kernel, by its name in the PTX or in the source [default: the only one]
    #[arg(short, long, value_name = "NAME", help_heading = LAUNCH)]
    kernel: Option<String>,
    /// How many blocks
    #[arg(long, value_name = "X[xY[xZ]]", default_value = "1", value_parser = dimensions, help_heading = LAUNCH)]
    grid: [u32; 3],
    /// How many threads in a block
    #[arg(long, value_name = "X[xY[xZ]]", default_value = "1", value_parser = dimensions, help_heading = LAUNCH)]
    block: [u32; 3],
    /// The dynamic shared memory of a block
    #[arg(long, value_name = "BYTES", default_value = "0", help_heading = LAUNCH)]
    shared: u32,
    /// Let the simulator take shared variables to be aligned so, for code that counts on more than it declares
    #[arg(long, value_name = "BYTES", default_value = "1", help_heading = LAUNCH)]
    shared_align: u32,
    /// Where to run it
    #[arg(long, default_value = "auto", help_heading = LAUNCH)]
    device: DeviceChoice,
    /// Stop the simulator after so many instructions, summed over all threads [default: 10000000000]
    #[arg(long, value_name = "N", help_heading = LAUNCH)]
    max_steps: Option<u64>,
    /// Run -O0 too, and if the results differ, find the pass and the function; with --assembler, run the PTX too
    #[arg(long, help_heading = LAUNCH)]
    compare: bool,
    /// Let floats differ by this fraction of the buffer's largest value, and leave fusing as --fp-contract says
    #[arg(long, value_name = "FRACTION", requires = "compare", help_heading = LAUNCH)]
    tolerance: Option<f64>,
}

#[derive(Clone, Copy, ValueEnum)]
enum DeviceChoice {
    Auto,
    Simulator,
    Gpu,
}

fn adapt_help(flag: clap::Arg) -> clap::Arg {
    match flag.get_id().as_str() {
        "inputs" => flag.help("Files to compile and link, or one file of PTX, or one cubin; `-` is standard input"),
        "arch" => flag.help("The GPU to compile for, as in sm_80 or sm_90a"),
        "assembler" => flag.help("What makes the machine code: ptxas, in the driver; heddle, for sm_90; or auto"),
        "quiet" => flag.help("Show no counts"),
        id if is_for_writing(id) => flag.hide(true),
        _ => flag,
    }
}

fn dimensions(text: &str) -> Result<[u32; 3], &'static str> {
    let numbers: Option<Vec<u32>> = text.split('x').map(|number| number.parse().ok()).collect();
    let numbers = numbers.filter(|numbers| numbers.len() <= 3).ok_or("it takes X, XxY or XxYxZ, as in 16x16")?;
    Ok(std::array::from_fn(|axis| numbers.get(axis).copied().unwrap_or(1)))
}

/// What stays the same from one run of a kernel to the next.
struct Session<'r> {
    flags: &'r Run,
    request: &'r Request,
    engine: Engine,
    inputs: Vec<Input>,
    /// Stands for the module in messages.
    name: String,
    values: Values,
}

/// How a launch ended, and what the buffers held then.
struct Outcome {
    report: Result<Report, Failure>,
    buffers: Vec<Vec<u8>>,
}

pub fn run(flags: &Run) -> Result<ExitCode> {
    let compile = &flags.compile;
    let request = &compile.request();
    compile.refuse_unused(is_for_writing, "on `heddle run`, which writes no module")?;
    if request.targets.len() > 1 {
        return Err(usage("heddle run takes one target".to_owned()));
    }
    if let DeviceChoice::Gpu = flags.device {
        compile.refuse_unused(|field| FOR_SIMULATOR.contains(&field), "on a GPU")?;
    }
    request.options.check()?;
    let values = Values::parse(&flags.values)?;
    let inputs: Vec<_> = request.inputs.iter().map(PathBuf::as_path).collect();
    let outputs = Outputs::new(request, &inputs)?;
    outputs.claims.add_output(Path::new("-"), "what the kernel prints")?;
    values.claim(&outputs.claims)?;
    outputs.claims.add_libdevice(request)?;
    let engine = request.threads.map_or_else(Engine::new, Engine::with_threads);
    let toolchain = Toolchain::new(request, &inputs, &engine, None, outputs)?;
    let mut options = toolchain.options(request, &inputs);
    if flags.compare && flags.tolerance.is_none() && options.contraction != Contraction::Off {
        compile.refuse_unused(|field| field == "fp_contract", "with --compare, unless --tolerance is given")?;
        options.contraction = Contraction::Off;
    }
    let name = request.inputs[0].display().to_string();
    let mut session = Session { flags, request, engine, inputs: Vec::new(), name, values };
    let module = session.read(&toolchain, &options)?;
    let outcome = session.launch(&module, flags.max_steps)?;
    if flags.compare && !outcome.is_refused() {
        return match module.cubin {
            Some(_) => compare::compare_assemblers(&session, module, &outcome),
            None => compare::compare(&session, &Options { assembler: Assembler::Ptxas, ..options }, &outcome),
        };
    }
    session.show(&outcome, &[("", &outcome)])
}

fn is_ptx(path: &Path, input: &Input) -> bool {
    const HEADER_LINES: usize = 50;
    let mut first_lines = input.bytes().split(|&byte| byte == b'\n').take(HEADER_LINES);
    files::has_extension(path, "ptx") || first_lines.any(|line| line.starts_with(b".version"))
}

fn is_cubin(input: &Input) -> bool {
    input.bytes().starts_with(b"\x7fELF")
}

impl Outcome {
    /// Whether the launch did not fit the kernel, so that nothing ran.
    fn is_refused(&self) -> bool {
        self.report.as_ref().is_err_and(|failure| failure.kind == FailureKind::Launch)
    }

    fn printed(&self) -> &str {
        self.report.as_ref().map_or_else(|failure| &failure.printed, |report| &report.printed)
    }

    fn counts(&self) -> Option<Counts> {
        self.report.as_ref().ok()?.counts
    }
}

impl Session<'_> {
    /// Reads the inputs, and compiles them unless that has been done.
    fn read(&mut self, toolchain: &Toolchain, options: &Options) -> Result<Output> {
        let request = self.request;
        self.inputs = request.inputs.iter().map(|path| toolchain.open(path, options)).collect::<Result<_>>()?;
        let has_cubin = self.inputs.iter().any(is_cubin);
        if has_cubin || request.inputs.iter().zip(&self.inputs).any(|(path, input)| is_ptx(path, input)) {
            let what = if has_cubin { "a cubin" } else { "PTX" };
            self.flags
                .compile
                .refuse_unused(|field| !LAUNCHING.contains(&field), &format!("on {what}, which is already compiled"))?;
            let mut module = Output::default();
            match self.inputs.as_slice() {
                _ if self.flags.compare => {
                    return Err(usage(format!("--compare needs LLVM IR or CUDA C++, and not {what}")));
                }
                [input] if has_cubin => module.cubin = Some(input.bytes().to_vec()),
                [input] => module.text = String::from_utf8_lossy(input.bytes()).into_owned(),
                _ => return Err(usage(format!("{what} cannot be linked with another input"))),
            }
            return Ok(module);
        }
        self.name = "the PTX".to_owned();
        let output = self.compile(options)?;
        let mut totals = Totals::default();
        totals.add(&output);
        report::say(&(report::notes(&output, request.remarks) + &totals.tables(request.time_passes)));
        Ok(output)
    }

    fn compile(&self, options: &Options) -> Result<Output> {
        self.engine.compile(&self.inputs, options)
    }

    /// Runs the module's cubin if it has one, and else its PTX.
    fn launch(&self, module: &Output, step_limit: Option<u64>) -> Result<Outcome> {
        let module = match &module.cubin {
            Some(cubin) => Module::load(&self.name, cubin),
            None => Module::parse(&self.name, &module.text),
        };
        let module = module.map_err(|failure| Error::new(ErrorKind::Invalid, failure.message))?;
        let flags = self.flags;
        let mut launch = Launch::new(self.kernel(&module)?, flags.grid, flags.block);
        launch.shared_bytes = flags.shared;
        launch.shared_alignment = flags.shared_align;
        launch.step_limit = step_limit.unwrap_or(launch.step_limit);
        launch.device = match flags.device {
            DeviceChoice::Auto if FOR_SIMULATOR.iter().any(|field| flags.compile.is_given(field)) => Device::Simulator,
            DeviceChoice::Auto => Device::Auto,
            DeviceChoice::Simulator => Device::Simulator,
            DeviceChoice::Gpu => Device::Gpu,
        };
        let mut buffers: Vec<_> = self.values.buffers.iter().map(|buffer| buffer.array.bytes.clone()).collect();
        let report = module.launch(&launch, &mut self.values.arguments(&mut buffers));
        Ok(Outcome { report, buffers })
    }

    /// The one that `--kernel` names, or else the only one.
    fn kernel<'m>(&self, module: &'m Module) -> Result<&'m str> {
        const MOST_LISTED: usize = 20;
        let names: Vec<_> = module.kernels().collect();
        let list = || {
            let ellipsis = if names.len() > MOST_LISTED { ", ..." } else { "" };
            heddle::demangle(&names[..names.len().min(MOST_LISTED)].join(", ")).into_owned() + ellipsis
        };
        match (self.flags.kernel.as_deref(), &names[..]) {
            (_, []) => Err(usage("the module has no kernel".to_owned())),
            (None, &[only]) => Ok(only),
            (None, _) => Err(usage(format!("name one of the module's kernels with --kernel: {}", list()))),
            (Some(wanted), _) if heddle::symbols_named(wanted, module.kernels()).is_empty() => {
                Err(usage(format!("the module has no kernel named {wanted}; it has {}", list())))
            }
            (Some(wanted), _) => module.kernel_named(wanted).map_err(|failure| usage(failure.message)),
        }
    }

    /// Prints what the kernel printed and changed, saves buffers, and gives the counts of `runs`.
    fn show(&self, outcome: &Outcome, runs: &[(&str, &Outcome)]) -> Result<ExitCode> {
        let mut text = outcome.printed().to_owned();
        if !text.is_empty() && !text.ends_with('\n') {
            text.push('\n');
        }
        for (index, (buffer, bytes)) in self.values.buffers.iter().zip(&outcome.buffers).enumerate() {
            match &buffer.saved_to {
                Some(path) if outcome.report.is_ok() => files::write(path, &npy::write(&buffer.array, bytes))?,
                None if *bytes != buffer.array.bytes => {
                    text += &format!("buffer {index} ={}\n", buffer.array.show(bytes))
                }
                _ => {}
            }
        }
        files::write(Path::new("-"), &text)?;
        let kind = if outcome.is_refused() { ErrorKind::Options } else { ErrorKind::Invalid };
        let ran = outcome.report.as_ref().map_err(|failure| Error::new(kind, &failure.message))?;
        if !self.request.quiet {
            let counted: Vec<_> = runs.iter().filter_map(|&(title, run)| Some((title, run.counts()?))).collect();
            report::say(&counts::table(&ran.device, &counted));
        }
        Ok(ExitCode::SUCCESS)
    }
}
