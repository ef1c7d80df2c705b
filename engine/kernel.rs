//! What a host needs to know of a compiled kernel in order to launch it.

use heddle_components::prelude::{AbiParam, Inlining, LaunchBounds, Program, SymbolId, Type, TypeKind};
use heddle_target_ptx::{self as ptx, Emitted, KernelUsage};
use heddle_target_sass::KernelResources;

/// A kernel of a compiled module.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Kernel {
    /// Its name in the PTX, which is the one that the driver knows it by.
    pub name: String,
    /// In order.
    pub parameters: Vec<Parameter>,
    /// The block size that the IR or a [`Launch`](crate::Launch) requires.
    pub required_threads: Option<[u32; 3]>,
    /// The largest block that the IR allows; only the product matters.
    pub max_threads: Option<[u32; 3]>,
    /// The blocks in a cluster, where the IR fixes that.
    pub cluster: Option<[u32; 3]>,
    /// Whether the IR marks it `noinline`, which has no effect on a kernel.
    pub marked_noinline: bool,
    /// Known for PTX, unless [`Options::resources`](crate::Options::resources) is off.
    pub resources: Option<Resources>,
}

/// A parameter of a kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Parameter {
    /// What it holds.
    pub kind: ParameterKind,
    /// In bytes.
    pub size: u64,
    /// In bytes.
    pub align: u64,
    /// Its place in the block of all parameters, as `CU_LAUNCH_PARAM_BUFFER_POINTER` takes them.
    pub offset: u64,
}

/// What a parameter holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ParameterKind {
    /// An integer, signed or not. A Boolean takes one byte.
    Integer,
    /// An IEEE 754 number of 2, 4 or 8 bytes.
    Float,
    /// A `bfloat`.
    BFloat,
    /// An address on the device.
    Pointer,
    /// A struct, an array or a vector.
    Aggregate,
}

/// What a kernel takes of the GPU, together with the functions that it calls.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Resources {
    /// Static shared memory for each block, without what the launch adds.
    pub shared_bytes: u64,
    /// Stack for each thread: the frames of the functions, each counted once. In a cubin of Heddle's it is the
    /// deepest that the stack gets, where that is known.
    pub local_bytes: u64,
    /// Measured under [`Options::stats`](crate::Options::stats) or [`Options::max_regs`](crate::Options::max_regs),
    /// and for a cubin of Heddle's.
    pub registers: Option<Registers>,
}

/// Heddle's count of a kernel's registers. It is exact for a cubin of Heddle's. ptxas allocates them again, so its own
/// figures will differ.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Registers {
    /// The most 32-bit units that are live at once in any one of the functions, or the number that the cubin declares.
    pub pressure: u32,
    /// How many instructions store a register that did not fit.
    pub spills: u32,
    /// How many load one again.
    pub reloads: u32,
    /// An estimate, in percent, of how many of a multiprocessor's warps can be resident.
    pub occupancy: u32,
}

/// Describes `kernels`. `emitted` holds all functions, in the same order, if the resources are wanted.
/// `assembled` has what each takes in a cubin of Heddle's.
pub(crate) fn describe(
    program: &Program,
    kernels: &[SymbolId],
    emitted: &[(SymbolId, &Emitted)],
    assembled: Option<&[KernelResources]>,
) -> Vec<Kernel> {
    let mut usage = ptx::kernel_usage(program, emitted).into_iter();
    let mut assembled = assembled.unwrap_or_default().iter();
    let describe = |&kernel: &SymbolId| {
        let name = &*program.symbols[kernel].name;
        let info = program.function(kernel)?;
        let stated = program.settings.launch_of(name);
        let required_threads = stated.and_then(|launch| launch.block).or(info.bounds.required_threads);
        let estimated = usage.next().map(|usage| resources(program, &usage));
        let bounds = LaunchBounds { required_threads, ..info.bounds };
        let exact =
            |estimated| assembled.next().map_or(estimated, |exact| exact_resources(program, &bounds, exact, estimated));
        Some(Kernel {
            name: ptx::identifier(name).into_owned(),
            parameters: parameters(program, &program.signatures[info.signature].params),
            required_threads,
            max_threads: info.bounds.max_threads,
            cluster: info.bounds.cluster,
            marked_noinline: info.inlining == Inlining::Never,
            resources: estimated.map(exact),
        })
    };
    kernels.iter().filter_map(describe).collect()
}

fn parameters(program: &Program, params: &[AbiParam]) -> Vec<Parameter> {
    let mut end = 0u64;
    let describe = |param: &AbiParam| {
        let layout = ptx::param_layout(&program.types, param, true);
        let align = 1 << layout.align;
        let offset = end.next_multiple_of(align);
        end = offset.saturating_add(layout.size).min(u64::MAX / 2);
        Parameter { kind: kind(param.byval.unwrap_or(param.ty)), size: layout.size, align, offset }
    };
    params.iter().map(describe).collect()
}

fn kind(ty: Type) -> ParameterKind {
    match ty.kind() {
        _ if ty.is_vector() => ParameterKind::Aggregate,
        TypeKind::Int => ParameterKind::Integer,
        TypeKind::Half | TypeKind::Float | TypeKind::Double => ParameterKind::Float,
        TypeKind::BFloat => ParameterKind::BFloat,
        TypeKind::Ptr => ParameterKind::Pointer,
        TypeKind::Aggregate | TypeKind::Void => ParameterKind::Aggregate,
    }
}

fn resources(program: &Program, usage: &KernelUsage) -> Resources {
    let &KernelUsage { pressure, spills, reloads, occupancy, shared_bytes, local_bytes } = usage;
    let measured = program.settings.stats || program.settings.max_regs.is_some();
    let registers = measured.then_some(Registers { pressure, spills, reloads, occupancy });
    Resources { shared_bytes, local_bytes, registers }
}

fn exact_resources(
    program: &Program,
    bounds: &LaunchBounds,
    exact: &KernelResources,
    estimated: Resources,
) -> Resources {
    let &KernelResources { registers, spills, reloads, stack_bytes, shared_bytes } = exact;
    let occupancy = ptx::occupancy(program.settings.target, registers, shared_bytes, ptx::usual_block_threads(bounds));
    let registers = Some(Registers { pressure: registers, spills, reloads, occupancy });
    Resources { shared_bytes, local_bytes: stack_bytes.map_or(estimated.local_bytes, u64::from), registers }
}
