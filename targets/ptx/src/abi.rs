//! The CUDA calling convention: how parameters and results are declared, and the heading of a function.

use heddle_components::prelude::*;

use super::text::put;

/// The `.param` variable that carries one parameter or result.
#[derive(Clone, Copy, Debug)]
pub struct Slot {
    pub size: u64,
    /// Log2 of the alignment.
    pub align: u8,
    /// Its PTX type, unless it is an array of bytes.
    pub scalar: Option<&'static str>,
}

/// ptxas takes no larger alignment on a parameter.
const MOST_ALIGNED: u8 = 7;

impl Slot {
    /// A kernel's scalars keep their own size. Those of other functions take at least 32 bits.
    pub fn of(types: &Types, param: &AbiParam, in_kernel: bool) -> Self {
        if let Some(object) = param.byval {
            return Self::bytes(types.size(object), types.align(object).max(param.align.unwrap_or(0)));
        }
        let ty = types.passed(param.ty);
        if ty.is_passed_as_bytes() {
            return Self::bytes(types.size(ty), param.align.unwrap_or(types.align(ty)));
        }
        let align = types.align(ty).max(if in_kernel { 0 } else { 2 });
        let scalar = match ty {
            _ if !in_kernel => ["b32", "b64"][usize::from(align - 2)],
            Type::F32 => "f32",
            Type::F64 => "f64",
            _ => ["u8", "u16", "u32", "u64"][usize::from(align)],
        };
        Self { size: 1 << align, align, scalar: Some(scalar) }
    }

    fn bytes(size: u64, align: u8) -> Self {
        Self { size: size.max(1), align: align.min(MOST_ALIGNED), scalar: None }
    }

    /// Declares the slot under the name that `name` writes.
    pub fn declare(&self, out: &mut Vec<u8>, name: impl FnOnce(&mut Vec<u8>)) {
        match self.scalar {
            Some(scalar) => put!(out, ".param .", scalar, " "),
            None => put!(out, ".param .align ", 1u32 << self.align, " .b8 "),
        }
        name(out);
        if self.scalar.is_none() {
            put!(out, "[", self.size, "]");
        }
    }
}

/// The directive, with a space after it, that says who else can see a symbol.
pub fn linkage_directive(linkage: Linkage, defined: bool) -> &'static str {
    match linkage {
        _ if !defined => ".extern ",
        Linkage::Internal | Linkage::AvailableExternally => "",
        Linkage::External => ".visible ",
        _ => ".weak ",
    }
}

/// The PTX version that `.weak` needs.
pub const WEAK_VERSION: u16 = 31;

/// The PTX version that images and samplers need as parameters; 0 for a function that has none.
pub fn heading_version(info: &FunctionInfo) -> u16 {
    if info.params.iter().any(|facts| facts.role != VariableRole::Plain) { 43 } else { 0 }
}

/// Says what a kernel's parameter points to, where a driver needs to know. OpenCL's allocates shared memory by it.
fn write_pointee(out: &mut Vec<u8>, program: &Program, ty: Type, facts: &ParamAttributes) {
    let space = match facts.role {
        VariableRole::Texture if ty.bits() == 64 => return put!(out, ".ptr .texref "),
        VariableRole::Surface if ty.bits() == 64 => return put!(out, ".ptr .surfref "),
        VariableRole::Sampler if ty.bits() == 64 => return put!(out, ".ptr .samplerref "),
        _ if !ty.is_ptr() => return,
        _ => ty.space(),
    };
    let qualifier = match space {
        Space::GLOBAL if program.for_opencl => ".global",
        Space::SHARED => ".shared",
        Space::CONSTANT => ".const",
        Space::LOCAL => ".local",
        _ => return,
    };
    put!(out, ".ptr ", qualifier, " .align ", 1u32 << facts.align, " ");
}

/// Writes a function's linkage, result, name and parameters.
pub fn write_heading(
    out: &mut Vec<u8>,
    program: &Program,
    symbol: &Symbol,
    name: &str,
    info: &FunctionInfo,
    defined: bool,
) {
    let signature = &program.signatures[info.signature];
    let is_kernel = symbol.kind == SymbolKind::Kernel;
    put!(out, linkage_directive(symbol.linkage, defined), if is_kernel { ".entry " } else { ".func " });
    if signature.result.ty != Type::VOID {
        put!(out, "(");
        Slot::of(&program.types, &signature.result, false).declare(out, |out| put!(out, "func_retval0"));
        put!(out, ") ");
    }
    // Numba looks for a declaration by a pattern that has this space.
    put!(out, name, if defined { "(" } else { " (" });
    for (index, param) in signature.params.iter().enumerate() {
        put!(out, if index == 0 { "\n\t" } else { ",\n\t" });
        let slot = Slot::of(&program.types, param, is_kernel);
        slot.declare(out, |out| {
            if is_kernel && slot.scalar.is_some() {
                write_pointee(out, program, param.ty, &info.params[index]);
            }
            put!(out, name, "_param_", index);
        });
    }
    put!(out, if signature.params.is_empty() { ")" } else { "\n)" });
}
