//! What a caller can ask of a compilation.

use std::fmt;
use std::str::FromStr;

use crate::{Cancel, Contraction, Launch, Level, LibraryId, Target};

/// What to write.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Emit {
    /// PTX text.
    #[default]
    Ptx,
    /// LLVM IR text, as it stands before the back end.
    Llvm,
}

/// What makes machine code.
///
/// Heddle's assembler covers sm_90, and what it writes has not run on a GPU yet.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Assembler {
    /// NVIDIA's: a compilation gives only PTX, for the driver or for [`Ptxas`](crate::tools::Ptxas).
    #[default]
    Ptxas,
    /// Heddle's: a compilation also gives [`Output::cubin`](crate::Output::cubin), or fails with what is not covered.
    Heddle,
    /// Heddle's where that covers the module. Elsewhere there is no cubin, and a remark says why.
    Auto,
}

const NAMES: [(&str, Assembler); 3] =
    [("ptxas", Assembler::Ptxas), ("heddle", Assembler::Heddle), ("auto", Assembler::Auto)];

impl FromStr for Assembler {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let found = NAMES.iter().find(|(name, _)| *name == text);
        found
            .map(|&(_, assembler)| assembler)
            .ok_or_else(|| format!("the assembler is ptxas, heddle or auto, and not `{text}`"))
    }
}

impl fmt::Display for Assembler {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(NAMES[*self as usize].0)
    }
}

/// Only this crate can make one, so no other can list all fields of [`Options`].
#[derive(Clone, Debug)]
pub struct MoreToCome(());

/// The options of a compilation. The defaults are libNVVM's.
///
/// Fields will be added, so one can be made only from another: `Options { ftz: true, ..Options::default() }`.
#[derive(Clone, Debug)]
pub struct Options {
    /// The GPU to compile for.
    pub target: Target,
    /// How hard to optimise.
    pub level: Level,
    /// Which multiplications may fuse with an addition.
    pub contraction: Contraction,
    /// Flush `f32` subnormals to zero.
    pub ftz: bool,
    /// Round `f32` division as IEEE 754 does.
    pub precise_division: bool,
    /// Round `f32` square roots as IEEE 754 does.
    pub precise_sqrt: bool,
    /// Keep the input's source locations.
    pub line_info: bool,
    /// The PTX version to write, where 78 is 7.8. Without one, it is the lowest that fits.
    pub ptx_version: Option<u16>,
    /// Allocate registers so that at most this many 32-bit units are live, from 15 up. Without it, ptxas does.
    pub max_regs: Option<u32>,
    /// How kernels will be launched, so that they can be compiled for that alone.
    pub launches: Vec<Launch>,
    /// What to write.
    pub emit: Emit,
    /// For PTX, whether to fill [`Output::cubin`](crate::Output::cubin) too.
    pub assembler: Assembler,
    /// For PTX, fill [`Output::units`](crate::Output::units) too.
    pub split_kernels: bool,
    /// Compile only these symbols and what they need. If it is empty, compile all that the inputs export.
    /// Here and in a launch, a name may be [demangled](crate::symbols_named).
    pub keep: Vec<String>,
    /// No later link will add callers, so write only the functions that a kernel can reach, as nvcc does without
    /// `-rdc`. A module without a kernel keeps its functions.
    pub whole_program: bool,
    /// Let the host write the inputs' internal variables too: none is removed, or replaced by its initial value.
    pub keep_variables: bool,
    /// Where to look for functions that the inputs do not define. Only what is used is taken.
    pub libraries: Vec<LibraryId>,
    /// Refuse a call of an `__nv_` function where there is no library. Otherwise it is left to a later link.
    pub require_libdevice: bool,
    /// Also read and verify what the inputs hold but do not use, as [`Engine::verify`](crate::Engine::verify) does.
    pub verify_unused: bool,
    /// Fill [`Kernel::resources`](crate::Kernel::resources), at the cost of a walk over what each kernel calls.
    pub resources: bool,
    /// Stop with [`ErrorKind::Cancelled`](crate::ErrorKind::Cancelled) once this is cancelled.
    pub cancel: Option<Cancel>,

    /// Run these passes in place of the pipeline. For PTX, those that it requires follow.
    pub passes: Option<Vec<String>>,
    /// Passes to leave out.
    pub disable: Vec<String>,
    /// Options of passes, as `("pass.option", "value")`. [`passes`](crate::passes) lists them.
    /// libNVVM's names for the options of range propagation, such as `-nvvm-range-precision`, work too.
    pub set: Vec<(String, String)>,
    /// Write each function to [`Output::log`](crate::Output::log) after these passes, or after `all`.
    pub print_after: Vec<String>,
    /// Verify each function after each pass, and also the functions that nothing uses.
    pub verify_each: bool,
    /// Stop optimising after this many runs of a pass on a function, and name the last run in the log.
    pub bisect: Option<u64>,
    /// Fill [`Output::timings`](crate::Output::timings).
    pub time_passes: bool,
    /// Fill [`Output::counters`](crate::Output::counters) and [`Resources::registers`](crate::Resources::registers).
    pub stats: bool,
    /// Fill [`Output::remarks`](crate::Output::remarks).
    pub remarks: bool,
    #[doc(hidden)]
    pub more_to_come: MoreToCome,
}

impl Default for Options {
    fn default() -> Self {
        let settings = heddle_components::settings::Settings::default();
        Self {
            target: settings.target,
            level: settings.level,
            contraction: settings.contraction,
            ftz: settings.ftz,
            precise_division: settings.precise_division,
            precise_sqrt: settings.precise_sqrt,
            line_info: settings.line_info,
            ptx_version: settings.ptx_version,
            max_regs: settings.max_regs,
            launches: Vec::new(),
            emit: Emit::default(),
            assembler: Assembler::default(),
            split_kernels: false,
            keep: Vec::new(),
            whole_program: false,
            keep_variables: false,
            libraries: Vec::new(),
            require_libdevice: true,
            verify_unused: false,
            resources: true,
            cancel: None,
            passes: None,
            disable: Vec::new(),
            set: Vec::new(),
            print_after: Vec::new(),
            verify_each: false,
            bisect: None,
            time_passes: false,
            stats: false,
            remarks: false,
            more_to_come: MoreToCome(()),
        }
    }
}
