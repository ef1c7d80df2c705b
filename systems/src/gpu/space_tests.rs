//! The intrinsics that test which address space a generic pointer is in.

use heddle_components::prelude::*;

/// What `inst` gives for a pointer into `space`, if it is such a test.
pub fn outcome(f: &Func, inst: &Inst, space: Space) -> Option<bool> {
    if inst.op != Op::Intrinsic {
        return None;
    }
    let tested = match f.program.intrinsics[inst.intrinsic()].text.strip_prefix("llvm.nvvm.isspacep.")? {
        "global" => Space::GLOBAL,
        // A block's own shared memory is part of its cluster's.
        "shared" | "shared.cluster" => Space::SHARED,
        "local" => Space::LOCAL,
        "const" => Space::CONSTANT,
        _ => return None,
    };
    Some(tested == space)
}
