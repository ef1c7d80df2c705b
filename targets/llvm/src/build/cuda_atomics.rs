//! What CUDA's atomic functions mean, where clang's IR for them says something else.
//!
//! `atomicAdd` and its kin call functions of clang's headers with reserved names such as `__iAtomicAdd`, and each of
//! those holds one atomic operation. Clang writes it as `seq_cst` over the whole system, though CUDA defines it as
//! relaxed over the device. Only the name of that function tells it from an order that the source asked for, so
//! nothing is changed once an optimiser has inlined the function.

use heddle_components::prelude::*;

use super::Builder;

/// One of those functions.
#[derive(Debug, PartialEq, Eq)]
struct AtomicFunction {
    is_unsigned: bool,
    /// Whether it ends in `_block` or `_system`.
    is_scoped: bool,
}

impl AtomicFunction {
    fn named(symbol: &[u8]) -> Option<Self> {
        const TYPES: [&str; 8] = ["i", "u", "us", "ll", "ill", "ull", "f", "d"];
        const OPERATIONS: [&str; 10] = ["Add", "And", "CAS", "Dec", "Exch", "Inc", "Max", "Min", "Or", "Xor"];
        let name = source_name(symbol)?.strip_prefix(b"__")?;
        let (ty, rest) = str::from_utf8(name).ok()?.split_once("Atomic")?;
        let scoped = rest.strip_suffix("_block").or_else(|| rest.strip_suffix("_system"));
        let is_known = TYPES.contains(&ty) && OPERATIONS.contains(&scoped.unwrap_or(rest));
        is_known.then_some(Self { is_unsigned: ty.starts_with('u'), is_scoped: scoped.is_some() })
    }
}

/// The name in the source of a C function, or of a static C++ function outside any namespace.
fn source_name(symbol: &[u8]) -> Option<&[u8]> {
    let Some(mangled) = symbol.strip_prefix(b"_ZL") else { return Some(symbol) };
    let (length, rest) = mangled.split_at(mangled.iter().position(|byte| !byte.is_ascii_digit())?);
    rest.get(..str::from_utf8(length).ok()?.parse().ok()?)
}

impl Builder<'_> {
    pub(super) fn correct_cuda_atomics(&mut self) {
        let name = self.input.contents().names.get(self.input.origin.entry);
        let Some(function) = AtomicFunction::named(name) else { return };
        for inst in self.body.insts.iter_mut().filter(|inst| matches!(inst.op, Op::Rmw | Op::CmpXchg)) {
            if !function.is_scoped && inst.flags == Flags::atomic(MemoryOrder::SeqCst, Scope::System) {
                inst.flags = Flags::atomic(MemoryOrder::Relaxed, Scope::Device);
            }
            // Clang has one intrinsic for each scoped minimum and maximum, and it is the signed one.
            if function.is_unsigned && inst.op == Op::Rmw {
                inst.imm = match inst.rmw_op() {
                    RmwOp::Max => RmwOp::UMax,
                    RmwOp::Min => RmwOp::UMin,
                    other => other,
                } as u32;
            }
        }
    }
}
