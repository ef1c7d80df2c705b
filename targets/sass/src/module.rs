//! What a function's code depends on beyond the function itself.

use heddle_components::prelude::*;
use heddle_target_ptx::registers_allowed;

use crate::isa::abi;

fn kernels(program: &Program) -> impl Iterator<Item = &FunctionInfo> {
    let kernels = program.symbols.iter().filter(|(_, symbol)| symbol.kind == SymbolKind::Kernel);
    kernels.filter_map(|(id, _)| program.function(id))
}

/// A callee is compiled before it is known which kernels reach it, so it keeps to the register limits of them all.
pub fn callee_limit(program: &Program) -> u32 {
    let settings = &program.settings;
    let stated = settings
        .launches
        .iter()
        .map(|launch| LaunchBounds { required_threads: launch.block, ..LaunchBounds::default() });
    let bounds = kernels(program).map(|info| info.bounds).chain(stated);
    let allowed = bounds.map(|bounds| registers_allowed(settings.target, &bounds));
    allowed.chain(settings.max_regs).fold(abi::MOST_REGISTERS, u32::min).max(abi::FEWEST_REGISTERS)
}

/// A kernel's parameter that points to constant memory holds a global address. Such a pointer may meet any other of its
/// space, so then all of that space is global memory, read through the read-only cache.
pub fn constants_are_global(program: &Program) -> bool {
    let mut parameters = kernels(program).flat_map(|info| program.signatures[info.signature].params.iter());
    parameters.any(|parameter| parameter.ty.is_ptr() && parameter.ty.space() == Space::CONSTANT)
}
