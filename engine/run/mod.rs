//! Runs a kernel, on the GPU or on Heddle's simulator.
//!
//! ```
//! use heddle::run::{Argument, Launch, Module};
//! use heddle::{Engine, Input, Options};
//!
//! let kernel = "define ptx_kernel void @fill(ptr %out, i8 %value) {\n store i8 %value, ptr %out\n ret void\n}";
//! let ptx = Engine::new().compile(&[Input::new("fill.ll", kernel)], &Options::default())?.text;
//! let mut out = [0];
//! let arguments = &mut [Argument::Buffer(&mut out), Argument::Value(vec![7])];
//! Module::parse("fill.ptx", &ptx)?.launch(&Launch::new("fill", [1, 1, 1], [1, 1, 1]), arguments)?;
//! assert_eq!(out, [7]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod arguments;
mod gpu;

use std::sync::OnceLock;

use heddle_sim::{Cubin, Grid, Kernel, Machine, Program};

use crate::stack::Stack;
use arguments::Parameters;
use gpu::{Gpu, Image};
pub use heddle_sim::{Accesses, Counts, Estimates, Failure, FailureKind};

/// PTX or a cubin that is ready to launch, any number of times and from any thread.
pub struct Module {
    code: Code,
    /// Opened by the first launch that may use it.
    gpu: OnceLock<Result<Option<Gpu>, Failure>>,
}

enum Code {
    Ptx(Program),
    /// With its bytes.
    Cubin(Cubin, Vec<u8>),
}

/// Where a kernel runs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Device {
    /// The GPU if the CUDA driver finds one, and otherwise the simulator.
    #[default]
    Auto,
    /// Heddle's simulator.
    Simulator,
    /// The first GPU that the CUDA driver lists.
    Gpu,
}

/// Which kernel to run, and how.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Launch {
    /// The kernel's name in the PTX, or [demangled](crate::symbols_named).
    pub kernel: String,
    /// How many blocks.
    pub grid: [u32; 3],
    /// How many threads in a block.
    pub block: [u32; 3],
    /// The dynamic shared memory of a block.
    pub shared_bytes: u32,
    /// The simulator takes shared variables to be aligned to this many bytes, even if they declare less.
    pub shared_alignment: u32,
    /// Where to run it.
    pub device: Device,
    /// The simulator gives up after about this many instructions, summed over all threads.
    pub step_limit: u64,
    /// How far off the simulator makes the hardware's estimates for a cubin.
    pub estimates: Estimates,
}

impl Launch {
    /// A launch on [`Device::Auto`], with no dynamic shared memory and a limit of 10<sup>10</sup> steps.
    pub fn new(kernel: impl Into<String>, grid: [u32; 3], block: [u32; 3]) -> Self {
        Self {
            kernel: kernel.into(),
            grid,
            block,
            shared_bytes: 0,
            shared_alignment: 1,
            device: Device::Auto,
            step_limit: 10_000_000_000,
            estimates: Estimates::Exact,
        }
    }
}

/// What is passed for one parameter of a kernel, or for one field of a struct.
#[derive(Debug)]
pub enum Argument<'a> {
    /// The little-endian bytes of a scalar, or of a struct that holds no pointer.
    Value(Vec<u8>),
    /// A pointer to a copy of these bytes on the device. They are copied back when the kernel ends.
    Buffer(&'a mut [u8]),
    /// Another pointer into one of the buffers.
    Pointer {
        /// Which [`Argument::Buffer`], counted from 0 in order, with those in structs.
        buffer: usize,
        /// In bytes from its start.
        offset: usize,
    },
    /// A struct in C layout. A value in it is aligned to the largest power of two that divides its size, up to 16.
    Struct(Vec<Argument<'a>>),
}

/// What a finished launch has to tell, beside the contents of its buffers.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Report {
    /// The name of the GPU, or `simulator`.
    pub device: String,
    /// What `printf` wrote on the simulator. On a GPU, the driver writes that to standard output.
    pub printed: String,
    /// What the simulator executed. A GPU gives none.
    pub counts: Option<Counts>,
}

impl Module {
    /// Reads PTX. `name` stands for it in messages.
    pub fn parse(name: &str, ptx: &str) -> Result<Self, Failure> {
        Ok(Self { code: Code::Ptx(Stack::default().run(|| Program::parse(name, ptx))?), gpu: OnceLock::new() })
    }

    /// Reads a cubin for sm_90. The simulator covers those that [Heddle's assembler](crate::Assembler) writes.
    pub fn load(name: &str, cubin: &[u8]) -> Result<Self, Failure> {
        Ok(Self { code: Code::Cubin(Cubin::read(name, cubin)?, cubin.to_vec()), gpu: OnceLock::new() })
    }

    /// The PTX, or the cubin's instructions with their stalls and scoreboard barriers.
    pub fn listing(&self) -> String {
        match &self.code {
            Code::Ptx(program) => program.text().to_owned(),
            Code::Cubin(cubin, _) => cubin.listing(),
        }
    }

    fn program(&self) -> &Program {
        match &self.code {
            Code::Ptx(program) => program,
            Code::Cubin(cubin, _) => cubin.program(),
        }
    }

    /// The names of its kernels, in order.
    pub fn kernels(&self) -> impl Iterator<Item = &str> {
        self.program().kernels().iter().map(|kernel| kernel.name.as_str())
    }

    /// The name in the PTX of the one kernel that `name` [means](crate::symbols_named).
    pub fn kernel_named(&self, name: &str) -> Result<&str, Failure> {
        let message = match crate::symbols_named(name, self.kernels())[..] {
            [only] => return Ok(only),
            [] => format!("the module has no kernel named {name}"),
            ref several => format!("{name} could be any of {}", crate::demangle(&several.join("; "))),
        };
        Err(Failure::new(FailureKind::Launch, message))
    }

    /// Runs a kernel to its end. Each launch starts from the module's variables as it initialises them.
    /// If it fails, the buffers stay as they were.
    pub fn launch(&self, launch: &Launch, arguments: &mut [Argument<'_>]) -> Result<Report, Failure> {
        let launch = &Launch { kernel: self.kernel_named(&launch.kernel)?.to_owned(), ..launch.clone() };
        let index = self.kernels().take_while(|name| *name != launch.kernel).count();
        let kernel = &self.program().kernels()[index];
        let &Launch { grid: blocks, block: threads, shared_bytes, shared_alignment, .. } = launch;
        let grid = Grid { blocks, threads, shared_bytes, shared_alignment };
        kernel.check(&grid)?;
        let parameters = Parameters::new(kernel, arguments)?;
        if launch.device == Device::Simulator {
            return self.simulate(kernel, grid, parameters, launch);
        }
        match self.gpu.get_or_init(Gpu::open).as_ref().map_err(Failure::clone)? {
            Some(gpu) => match &self.code {
                Code::Ptx(program) => gpu.launch(Image::Ptx(program.text()), launch, parameters),
                Code::Cubin(_, bytes) => gpu.launch(Image::Cubin(bytes), launch, parameters),
            },
            None if launch.device == Device::Auto => self.simulate(kernel, grid, parameters, launch),
            None => Err(Failure::new(FailureKind::Driver, "there is no CUDA driver, or it finds no GPU")),
        }
    }

    fn simulate(
        &self,
        kernel: &Kernel,
        grid: Grid,
        parameters: Parameters,
        launch: &Launch,
    ) -> Result<Report, Failure> {
        let mut machine = Machine::new(self.program(), grid);
        let mut addresses = Vec::new();
        for (index, bytes) in parameters.buffers.iter().enumerate() {
            addresses.push(machine.add_buffer(format!("buffer {index}"), bytes));
        }
        let values = parameters.values(&addresses);
        Stack::default().run(|| match &self.code {
            Code::Ptx(_) => machine.run(kernel, &values, launch.step_limit),
            Code::Cubin(cubin, _) => machine.run_native(cubin, kernel, &values, launch.estimates, launch.step_limit),
        })?;
        for (buffer, address) in parameters.buffers.into_iter().zip(addresses) {
            buffer.copy_from_slice(machine.buffer(address));
        }
        Ok(Report { device: "simulator".to_owned(), printed: machine.printed(), counts: Some(machine.counts()) })
    }
}
