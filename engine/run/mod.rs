//! Runs a kernel, on the GPU or on Heddle's PTX simulator.

pub use heddle_sim::{Accesses, Counts, Failure, FailureKind};

/// PTX that is ready to launch, any number of times and from any thread.
pub struct Module {
    name: String,
}

/// Where a kernel runs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Device {
    /// The GPU if the CUDA driver finds one, and otherwise the simulator.
    #[default]
    Auto,
    /// Heddle's PTX simulator.
    Simulator,
    /// The first GPU that the CUDA driver lists.
    Gpu,
}

/// Which kernel to run, and how.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Launch {
    /// The kernel's name in the PTX.
    pub kernel: String,
    /// How many blocks.
    pub grid: [u32; 3],
    /// How many threads in a block.
    pub block: [u32; 3],
    /// The dynamic shared memory of a block.
    pub shared_bytes: u32,
    /// Where to run it.
    pub device: Device,
    /// The simulator gives up after about this many instructions, summed over all threads.
    pub step_limit: u64,
}

impl Launch {
    /// A launch on [`Device::Auto`], with no dynamic shared memory and a limit of 10<sup>10</sup> steps.
    pub fn new(kernel: impl Into<String>, grid: [u32; 3], block: [u32; 3]) -> Self {
        Self { kernel: kernel.into(), grid, block, shared_bytes: 0, device: Device::Auto, step_limit: 10_000_000_000 }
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
        let _ = ptx;
        Ok(Self { name: name.to_owned() })
    }

    /// Runs a kernel to its end. Each launch starts from the module's variables as the PTX initialises them.
    pub fn launch(&self, launch: &Launch, arguments: &mut [Argument<'_>]) -> Result<Report, Failure> {
        let _ = arguments;
        Err(Failure::new(FailureKind::Unsupported, format!("{}: nothing can run {} yet", self.name, launch.kernel)))
    }
}
