//! The cost model: what each instruction is taken to cost on a GPU, by every pass that has to weigh one.
//!
//! The figures are relative to a 32-bit addition. Patterns in the back end rank only the ways to write one instruction,
//! and so have costs of their own.

use crate::ecs::Func;
use crate::ir::{Inst, Op, Space, Type, Value};
use crate::symbol::LaunchBounds;

#[derive(Clone, Copy)]
struct Cost {
    /// Machine instructions.
    size: u8,
    /// Time until the result is there.
    latency: u8,
}

/// From this latency on, an instruction must not run on a path that does not need it.
const SLOW: usize = 20;

/// The latency that is worth one more register across a loop.
pub const LIVE_ACROSS_LOOP: usize = 2;

/// By opcode.
static COSTS: [Cost; Op::ALL.len()] = {
    let mut costs = [cost_of(Op::None); Op::ALL.len()];
    let mut index = 0;
    while index < costs.len() {
        costs[index] = cost_of(Op::ALL[index]);
        index += 1;
    }
    costs
};

#[inline(always)]
fn cost(op: Op) -> Cost {
    COSTS[op as usize]
}

const fn cost_of(op: Op) -> Cost {
    use Op::*;
    let (size, latency) = match op {
        Add | Sub | And | Or | Xor | Shl | LShr | AShr | PtrAdd | Store => (1, 1),
        Mul | FMul => (1, 3),
        Load => (1, 4),
        Sqrt => (1, 20),
        UDiv | SDiv | URem | SRem | FDiv | FRem => (4, 20),
        Call => (4, 100),
        // These only name registers, or leave nothing in the output.
        Phi | Br | Bitcast | Part | Pack | PtrToInt | IntToPtr | Trunc | LifetimeStart | LifetimeEnd | Assume => (0, 2),
        _ => (1, 2),
    };
    Cost { size, latency }
}

/// Roughly the machine instructions that an instruction becomes.
#[inline]
pub fn size(f: &Func, value: Value) -> usize {
    let inst = &f[value];
    let has_constant_operand = || f[inst.args[1]].op == Op::Const;
    match inst.op {
        // It ends up inside its access.
        Op::PtrAdd if has_constant_operand() => 0,
        // It becomes a multiplication and a shift.
        Op::UDiv | Op::SDiv | Op::URem | Op::SRem if has_constant_operand() => 2,
        op => cost(op).size.into(),
    }
}

/// The size of integer arithmetic of type `ty`, which the hardware does 32 bits at a time.
#[inline]
pub fn size_at_width(op: Op, ty: Type) -> usize {
    let words = ty.bits().div_ceil(32) as usize;
    let steps = if op == Op::Mul { words * words } else { words };
    steps * usize::from(cost(op).size)
}

/// The 32-bit registers that a value of this type holds. Predicates have their own, and the results of a value with
/// several are counted as its `Part`s.
#[inline]
pub fn registers(ty: Type) -> usize {
    if ty == Type::VOID || ty == Type::I1 || !ty.fits_register() { 0 } else { ty.total_bits().div_ceil(32) as usize }
}

/// The cost of running an instruction once.
#[inline]
pub fn latency(inst: &Inst) -> usize {
    cost(inst.op).latency.into()
}

#[inline]
pub fn is_slow(inst: &Inst) -> bool {
    latency(inst) >= SLOW
}

/// Whether an access through `pointer` may take hundreds of cycles.
#[inline]
pub fn is_distant(pointer: Type) -> bool {
    matches!(pointer.space(), Space::GLOBAL | Space::GENERIC)
}

/// The cost of running an instruction on a path that does not need it, or `None` where that is never worth it.
#[inline]
pub fn speculation(inst: &Inst) -> Option<usize> {
    match inst.op {
        Op::Intrinsic | Op::Asm => Some(3),
        Op::Bitcast | Op::PtrToInt | Op::IntToPtr | Op::Trunc | Op::ZExt => Some(0),
        _ if is_slow(inst) => None,
        _ => Some(1),
    }
}

/// The registers that a thread can have at the occupancy that its launch bounds ask for, or else with two blocks of 256
/// threads on an SM.
pub fn registers_per_thread(bounds: &LaunchBounds) -> usize {
    registers_for_blocks(bounds, 2)
}

/// The registers past which a thread must spill.
pub fn register_limit(bounds: &LaunchBounds) -> usize {
    registers_for_blocks(bounds, 1)
}

/// With so many blocks on an SM, unless the bounds say how many.
fn registers_for_blocks(bounds: &LaunchBounds, blocks: u32) -> usize {
    const REGISTERS_PER_SM: usize = 65_536;
    const WARP_SIZE: usize = 32;
    /// A warp gets its registers in units of so many.
    const ALLOCATION_UNIT: usize = 256;
    let product =
        |extents: [u32; 3]| extents.into_iter().fold(1usize, |product, extent| product.saturating_mul(extent as usize));
    let threads = bounds.required_threads.or(bounds.max_threads).map_or(256, product);
    let warps = threads.div_ceil(WARP_SIZE).saturating_mul(bounds.min_blocks.unwrap_or(blocks) as usize).max(1);
    let per_warp = REGISTERS_PER_SM / warps / ALLOCATION_UNIT * ALLOCATION_UNIT;
    (per_warp / WARP_SIZE).min(bounds.max_registers.unwrap_or(255) as usize)
}
