//! The records by which a cubin describes itself and its kernels to the driver.

use heddle_components::prelude::*;
use heddle_target_ptx::param_layout;

use super::elf::{add_string, put};
use super::kernel::Kernel;
use crate::isa::abi::driver;
use crate::select::kernel_parameter_offsets;

/// The numbers of the records of `.nv.info`.
mod attribute {
    pub const MOST_THREADS: u8 = 0x05;
    pub const PARAMETER_BANK: u8 = 0x0a;
    pub const EXTERNS: u8 = 0x0f;
    pub const EXACT_THREADS: u8 = 0x10;
    pub const FRAME_BYTES: u8 = 0x11;
    pub const STACK_BYTES: u8 = 0x12;
    pub const PARAMETER: u8 = 0x17;
    pub const PARAMETER_BYTES: u8 = 0x19;
    pub const REGISTER_LIMIT: u8 = 0x1b;
    pub const EXITS: u8 = 0x1c;
    pub const CALL_STACK_BYTES: u8 = 0x1e;
    pub const USES_WMMA: u8 = 0x2b;
    pub const REGISTERS: u8 = 0x2f;
    pub const WORKAROUNDS: u8 = 0x36;
    pub const CUDA_VERSION: u8 = 0x37;
    pub const USES_RESERVED_SHARED: u8 = 0x41;
    pub const LARGE_PARAMETER: u8 = 0x45;
    pub const DRIVER_CALLS: u8 = 0x46;
    pub const BARRIERS: u8 = 0x4c;
    pub const SPARSE_MMA: u8 = 0x50;
    pub const INSTRUCTION_SET_VERSION: u8 = 0x5f;
    pub const LANGUAGE: u8 = 0x66;
    /// nvdisasm names none for this one, and ptxas always gives it 1.
    pub const UNNAMED: u8 = 0x6b;
    pub const LAUNCHES_DEPENDENTS: u8 = 0x6d;
}

/// The file has the form that this version of CUDA, 13.5, gives it.
const CUDA_VERSION: u32 = 135;
/// A stack of this size has no bound that is known.
const UNBOUNDED: u32 = u32::MAX;
/// With more bytes of parameters than this, each has another kind of record.
const SMALL_PARAMETER_BYTES: u64 = 4352;

#[derive(Default)]
struct Records(Vec<u8>);

impl Records {
    fn flag(&mut self, attribute: u8) {
        put!(self.0, 1u8, attribute, 0u16);
    }

    fn byte(&mut self, attribute: u8, value: u8) {
        put!(self.0, 2u8, attribute, u16::from(value));
    }

    fn half(&mut self, attribute: u8, value: u16) {
        put!(self.0, 3u8, attribute, value);
    }

    /// A record's length has 16 bits, so a long list takes several, and an empty one none.
    fn words(&mut self, attribute: u8, words: &[u32]) {
        for words in words.chunks(usize::from(u16::MAX / 4)) {
            put!(self.0, 4u8, attribute, 4 * words.len() as u16);
            words.iter().for_each(|word| put!(self.0, word));
        }
    }
}

/// `.nv.info`, from each kernel and its symbol.
pub fn of_module<'k>(kernels: impl Iterator<Item = (&'k Kernel<'k>, u32)>) -> Vec<u8> {
    let mut records = Records::default();
    for (kernel, symbol) in kernels {
        records.words(attribute::REGISTERS, &[symbol, kernel.resources.registers]);
        records.words(attribute::FRAME_BYTES, &[symbol, kernel.parts[0].object.frame.bytes]);
        records.words(attribute::STACK_BYTES, &[symbol, kernel.resources.stack_bytes.unwrap_or(UNBOUNDED)]);
    }
    records.0
}

/// The offset in bank 0 of each of a kernel's parameters, and then the size of the bank.
pub fn parameter_offsets(program: &Program, info: &FunctionInfo) -> Vec<u64> {
    let params = &program.signatures[info.signature].params;
    kernel_parameter_offsets(&params.iter().map(|param| param_layout(&program.types, param, true)).collect::<Vec<_>>())
}

/// `.nv.info.KERNEL`. `bank` is the symbol of its bank 0, and `externs` has those of the driver's functions that it calls.
pub fn of_kernel(program: &Program, kernel: &Kernel, info: &FunctionInfo, bank: u32, externs: &[u32]) -> Vec<u8> {
    let mut records = Records::default();
    records.words(attribute::LANGUAGE, &[3]);
    records.words(attribute::CUDA_VERSION, &[CUDA_VERSION]);
    let parameter_bytes = describe_parameters(&mut records, program, info);
    if kernel.features.uses_reserved_shared {
        records.flag(attribute::USES_RESERVED_SHARED);
    }
    records.half(attribute::SPARSE_MMA, 0);
    if kernel.features.uses_wmma {
        records.flag(attribute::USES_WMMA);
    }
    records.half(attribute::REGISTER_LIMIT, kernel.parts[0].object.register_limit as u16);
    if kernel.features.barriers != 0 {
        records.byte(attribute::BARRIERS, kernel.features.barriers);
    }
    records.words(attribute::EXTERNS, externs);
    records.half(attribute::INSTRUCTION_SET_VERSION, 0x101);
    records.words(attribute::DRIVER_CALLS, &kernel.offsets(|object| &object.driver_calls));
    records.words(attribute::EXITS, &kernel.offsets(|object| &object.exits));
    let bounds = kernel.parts[0].object.bounds;
    match (bounds.required_threads, bounds.max_threads) {
        (Some(threads), _) => records.words(attribute::EXACT_THREADS, &threads),
        (_, Some(threads)) => records.words(attribute::MOST_THREADS, &threads),
        _ => {}
    }
    records.words(attribute::CALL_STACK_BYTES, &[if kernel.resources.stack_bytes.is_some() { 0 } else { UNBOUNDED }]);
    if parameter_bytes != 0 {
        records.half(attribute::PARAMETER_BYTES, parameter_bytes as u16);
        records.words(attribute::PARAMETER_BANK, &[bank, parameter_bytes << 16 | driver::PARAMETERS]);
    }
    records.words(attribute::WORKAROUNDS, &[8]);
    records.half(attribute::UNNAMED, 1);
    records.byte(attribute::LAUNCHES_DEPENDENTS, kernel.features.launches_dependents.into());
    records.0
}

/// Returns their size in all.
fn describe_parameters(records: &mut Records, program: &Program, info: &FunctionInfo) -> u32 {
    const IN_BANK: u32 = 0x1f << 12;
    let params = &program.signatures[info.signature].params;
    let offsets = parameter_offsets(program, info);
    let total = offsets[params.len()] - u64::from(driver::PARAMETERS);
    for (index, param) in params.iter().enumerate().rev() {
        let layout = param_layout(&program.types, param, true);
        let space = match Some(param.ty).filter(|ty| ty.is_ptr() && layout.scalar.is_some()).map(|ty| ty.space()) {
            Some(Space::LOCAL) => 1,
            Some(Space::SHARED) => 2,
            Some(Space::CONSTANT) => 4,
            Some(Space::GLOBAL) if program.for_opencl => 4,
            _ => 0,
        };
        let pointee = if space == 0 { 0 } else { space << 8 | u32::from(info.params[index].align) };
        let place = index as u32 | (offsets[index] as u32 - driver::PARAMETERS) << 16;
        if total > SMALL_PARAMETER_BYTES {
            records.words(attribute::LARGE_PARAMETER, &[0, place, layout.size as u32 | pointee << 16]);
        } else {
            records.words(attribute::PARAMETER, &[0, place, (layout.size as u32) << 18 | IN_BANK | pointee]);
        }
    }
    total as u32
}

/// `.nv.compat`: what a GPU must have to run the code.
pub fn compatibility(target: Target, kernels: &[Kernel]) -> Vec<u8> {
    let instruction_set = kernels.iter().map(|kernel| kernel.features.instruction_set).max().unwrap_or_default();
    let mut records = Records::default();
    records.byte(0x9, (target.variant == Variant::Specific).into());
    records.byte(0xc, 0);
    records.byte(0x2, instruction_set as u8);
    records.half(0xd, 0x101);
    records.byte(0x3, 0);
    records.words(0xb, &[0, 0]);
    records.half(0xe, 0x440);
    records.0
}

/// `.nv.callgraph`, from the symbols of each kernel and of a function of the driver's that it calls.
pub fn call_graph(calls: &[(u32, u32)]) -> Vec<u8> {
    let mut bytes = Vec::new();
    put!(bytes, 0u32, -1i32);
    calls.iter().for_each(|(caller, callee)| put!(bytes, caller, callee));
    put!(bytes, 0u32, -2i32, 0u32, -3i32, 0u32, -4i32);
    bytes
}

/// The driver finds a note by this name for its owner.
fn note(kind: u32, mut body: Vec<u8>) -> Vec<u8> {
    const OWNER: &[u8; 12] = b"NVIDIA Corp\0";
    body.resize(body.len().next_multiple_of(4), 0);
    let mut bytes = Vec::new();
    put!(bytes, OWNER.len() as u32, body.len() as u32, kind);
    [bytes, OWNER.into(), body].concat()
}

/// `.note.nv.tkinfo`: the tool that wrote the file, its version, its build and its options.
pub fn tool_note(target: Target) -> Vec<u8> {
    let mut strings = vec![0];
    let mut body = Vec::new();
    put!(body, 2u32, 0u32);
    for text in ["heddle", env!("CARGO_PKG_VERSION"), "", &format!("-arch {target}")] {
        put!(body, add_string(&mut strings, text));
    }
    note(2000, [body, strings].concat())
}

/// `.note.nv.cuinfo`.
pub fn target_note(target: Target) -> Vec<u8> {
    let mut body = Vec::new();
    put!(body, 2u16, target.sm, CUDA_VERSION);
    note(1000, body)
}
