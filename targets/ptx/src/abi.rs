//! The CUDA calling convention: how parameters and results are declared, and the heading of a function.

use heddle_components::machine::{DataType, ParamLayout};
use heddle_components::prelude::*;

use crate::text::put;

/// Log2 of the largest alignment that ptxas takes on a parameter.
const MOST_ALIGNED: u8 = 7;
/// The PTX version that `.weak` needs.
pub const WEAK_VERSION: u16 = 31;
/// The PTX version that images and samplers need as parameters.
const HANDLE_PARAMS_VERSION: u16 = 43;

/// A kernel's scalars keep their own size. Those of other functions take at least 32 bits.
pub fn param_layout(types: &Types, param: &AbiParam, in_kernel: bool) -> ParamLayout {
    let bytes = |size: u64, align: u8| ParamLayout { size: size.max(1), align: align.min(MOST_ALIGNED), scalar: None };
    if let Some(object) = param.byval {
        return bytes(types.size(object), types.align(object).max(param.align.unwrap_or(0)));
    }
    let ty = types.passed(param.ty);
    if ty.is_passed_as_bytes() {
        return bytes(types.size(ty), param.align.unwrap_or(types.align(ty)));
    }
    let align = if in_kernel { types.align(ty) } else { types.align(ty).max(2) };
    let size = 1 << align;
    let scalar = match size {
        4 if !in_kernel => DataType::B32,
        _ if !in_kernel => DataType::B64,
        _ if ty == Type::F32 => DataType::F32,
        _ if ty == Type::F64 => DataType::F64,
        1 => DataType::U8,
        2 => DataType::U16,
        4 => DataType::U32,
        _ => DataType::U64,
    };
    ParamLayout { size, align, scalar: Some(scalar) }
}

/// Declares a `.param` variable under the name that `put_name` writes.
pub fn declare_param(out: &mut Vec<u8>, layout: ParamLayout, put_name: impl FnOnce(&mut Vec<u8>)) {
    if let Some(scalar) = layout.scalar {
        put!(out, ".param .", scalar.word(), " ");
        put_name(out);
    } else {
        put!(out, ".param .align ", 1u32 << layout.align, " .b8 ");
        put_name(out);
        put!(out, "[", layout.size, "]");
    }
}

/// Whether a definition with this linkage is `.weak`.
pub fn is_weak(linkage: Linkage) -> bool {
    !matches!(linkage, Linkage::Internal | Linkage::AvailableExternally | Linkage::External)
}

/// The directive, with a space after it, that says who else can see a symbol.
pub fn linkage_directive(linkage: Linkage, is_defined: bool) -> &'static str {
    if !is_defined {
        ".extern "
    } else if is_weak(linkage) {
        ".weak "
    } else if linkage == Linkage::External {
        ".visible "
    } else {
        ""
    }
}

/// The PTX version that a function's parameters need, or 0.
pub fn heading_version(info: &FunctionInfo) -> u16 {
    if info.params.iter().any(|param| param.role != VariableRole::Plain) { HANDLE_PARAMS_VERSION } else { 0 }
}

/// Writes a function's linkage, result, name and parameters.
pub fn write_heading(
    out: &mut Vec<u8>,
    program: &Program,
    symbol: &Symbol,
    name: &str,
    info: &FunctionInfo,
    is_defined: bool,
) {
    let signature = &program.signatures[info.signature];
    let is_kernel = symbol.kind == SymbolKind::Kernel;
    put!(out, linkage_directive(symbol.linkage, is_defined), if is_kernel { ".entry " } else { ".func " });
    if signature.result.ty != Type::VOID {
        put!(out, "(");
        declare_param(out, param_layout(&program.types, &signature.result, false), |out| put!(out, "func_retval0"));
        put!(out, ") ");
    }
    // Numba looks for a declaration by a pattern that has this space.
    put!(out, name, if is_defined { "(" } else { " (" });
    for (index, param) in signature.params.iter().enumerate() {
        put!(out, if index == 0 { "\n\t" } else { ",\n\t" });
        let layout = param_layout(&program.types, param, is_kernel);
        declare_param(out, layout, |out| {
            if is_kernel && layout.scalar.is_some() {
                write_pointee(out, program, param.ty, &info.params[index]);
            }
            put!(out, name, "_param_", index);
        });
    }
    put!(out, if signature.params.is_empty() { ")" } else { "\n)" });
}

/// Says what a kernel's parameter points to, where a driver needs to know. OpenCL's allocates shared memory by it.
fn write_pointee(out: &mut Vec<u8>, program: &Program, ty: Type, attributes: &ParamAttributes) {
    if let Some(handle) = handle_type(attributes.role).filter(|_| ty.bits() == 64) {
        return put!(out, ".ptr ", handle, " ");
    }
    if !ty.is_ptr() {
        return;
    }
    let qualifier = match ty.space() {
        Space::GLOBAL if program.for_opencl => ".global",
        Space::SHARED => ".shared",
        Space::CONSTANT => ".const",
        Space::LOCAL => ".local",
        _ => return,
    };
    put!(out, ".ptr ", qualifier, " .align ", 1u32 << attributes.align, " ");
}

/// The opaque type of a texture, a surface or a sampler.
pub fn handle_type(role: VariableRole) -> Option<&'static str> {
    match role {
        VariableRole::Plain | VariableRole::Managed => None,
        VariableRole::Texture => Some(".texref"),
        VariableRole::Surface => Some(".surfref"),
        VariableRole::Sampler => Some(".samplerref"),
    }
}
