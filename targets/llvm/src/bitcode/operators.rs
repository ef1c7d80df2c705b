//! The numbers of operators and of their flags, which instructions and constant expressions share.

use heddle_components::prelude::*;

use super::stream::damaged;

#[inline]
pub fn fast_math(stored: u64) -> Flags {
    /// The old flag that stood for all the others.
    const UNSAFE_ALGEBRA: u64 = 1;
    if stored & UNSAFE_ALGEBRA != 0 {
        return Flags::FAST;
    }
    // `Flags` has the other seven in the same order.
    Flags::from_bits_retain((stored as u16) << 7) & Flags::FAST
}

/// `flags[n]` for each bit `n` that is set.
#[inline]
fn flags_of<const N: usize>(stored: u64, flags: [Flags; N]) -> Flags {
    let mut set = Flags::empty();
    for (bit, &flag) in flags.iter().enumerate() {
        if stored & 1 << bit != 0 {
            set |= flag;
        }
    }
    set
}

#[inline]
pub fn address_flags(stored: u64) -> Flags {
    flags_of(stored, [Flags::INBOUNDS | Flags::NSW, Flags::NSW, Flags::NUW])
}

#[inline]
pub fn operation_flags(op: Op, stored: Option<u64>) -> Flags {
    let Some(stored) = stored else { return Flags::empty() };
    match op {
        Op::Add | Op::Sub | Op::Mul | Op::Shl | Op::Trunc => flags_of(stored, [Flags::NUW, Flags::NSW]),
        Op::UDiv | Op::SDiv | Op::LShr | Op::AShr => flags_of(stored, [Flags::EXACT]),
        Op::Or => flags_of(stored, [Flags::DISJOINT]),
        Op::ZExt | Op::UToF => flags_of(stored, [Flags::NNEG]),
        _ if op.is_float_arithmetic() || matches!(op, Op::FTrunc | Op::FExt | Op::FCmp | Op::Select) => {
            fast_math(stored)
        }
        _ => Flags::empty(),
    }
}

/// Floats share the numbers of the signed operations.
#[inline]
pub fn binary_op(number: u64, ty: Type) -> Result<Op> {
    use Op::*;
    const ON_INTEGERS: [Op; 13] = [Add, Sub, Mul, UDiv, SDiv, URem, SRem, Shl, LShr, AShr, And, Or, Xor];
    match ON_INTEGERS.get(number as usize) {
        Some(&op) if !ty.scalar().is_float() => Ok(op),
        Some(Add) => Ok(FAdd),
        Some(Sub) => Ok(FSub),
        Some(Mul) => Ok(FMul),
        Some(SDiv) => Ok(FDiv),
        Some(SRem) => Ok(FRem),
        _ => Err(damaged("an unknown operator")),
    }
}

#[inline]
pub fn cast_op(number: u64) -> Result<Op> {
    use Op::*;
    const OPS: [Op; 14] =
        [Trunc, ZExt, SExt, FToU, FToS, UToF, SToF, FTrunc, FExt, PtrToInt, IntToPtr, Bitcast, SpaceCast, PtrToInt];
    OPS.get(number as usize).copied().ok_or_else(|| damaged("an unknown cast"))
}

/// The opcode and the condition.
#[inline]
pub fn comparison(predicate: u64) -> Result<(Op, u8)> {
    match predicate {
        0..16 => Ok((Op::FCmp, predicate as u8)),
        32..42 => Ok((Op::ICmp, predicate as u8 - 32)),
        _ => Err(damaged("an unknown comparison")),
    }
}
