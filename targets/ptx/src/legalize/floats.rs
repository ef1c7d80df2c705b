//! Floating-point operations that the target lacks: pairs go lane by lane, and 16-bit floats through `f32`.

use heddle_components::prelude::*;

use super::RAW;
use super::integers::word_for;
use crate::kind::Kind;
use crate::patterns::{KEEPS_SUBNORMALS, ROUND_TO_ODD};

fn is_16_bit(ty: Type) -> bool {
    matches!(ty, Type::F16 | Type::BF16)
}

fn compare(b: &mut Builder, cond: FloatCond, left: Value, right: Value) -> Value {
    b.emit(Inst::new(Op::FCmp, Type::I1, [left, right]).with_aux(cond as u8))
}

fn number(b: &mut Builder, ty: Type, value: f32) -> Value {
    b.constant(ty, if ty == Type::F32 { value.to_bits().into() } else { f64::from(value).to_bits() })
}

/// None where no rule applies.
pub fn expand(b: &mut Builder, inst: Inst) -> Option<Value> {
    let op = inst.op;
    let source = inst.args[0];
    let to = inst.ty;
    let from = b.f.ty(source);
    if to.is_packed() && op.is_float_arithmetic() {
        return Some(lane_by_lane(b, inst));
    }
    if !to.fits_register() || !from.fits_register() {
        return None;
    }
    let odd_then_narrow = |b: &mut Builder, operand| {
        let odd = b.emit(Inst::new(op, Type::F32, [operand]).with_aux(ROUND_TO_ODD));
        b.cast(Op::FTrunc, odd, to)
    };
    let extend = if op == Op::SToF { Op::SExt } else { Op::ZExt };
    Some(match op {
        Op::UToF | Op::SToF if Kind::of(from).is_narrow() => {
            let word = b.cast(extend, source, word_for(from));
            b.cast(op, word, to)
        }
        Op::UToF | Op::SToF => {
            let long = b.cast(extend, source, Type::I64);
            odd_then_narrow(b, long)
        }
        Op::FToU | Op::FToS if Kind::of(to).is_narrow() => {
            let word = b.cast(op, source, word_for(to));
            b.cast(Op::Trunc, word, to)
        }
        Op::FTrunc if from == Type::F64 => odd_then_narrow(b, source),
        Op::FExt if to == Type::F32 => return None,
        _ if is_16_bit(from) => through_f32(b, inst),
        _ => return None,
    })
}

fn operands_of(inst: &mut Inst) -> &mut [Value] {
    let count = usize::from(inst.op.operand_count()).min(inst.args.len());
    &mut inst.args[..count]
}

fn lane_by_lane(b: &mut Builder, inst: Inst) -> Value {
    let ty = inst.ty.scalar();
    let lanes = [0, 1].map(|lane| {
        let index = b.constant(Type::I32, lane);
        let mut single = Inst { ty, ..inst };
        for operand in operands_of(&mut single) {
            *operand = b.emit(Inst::new(Op::ExtractLane, ty, [*operand, index]));
        }
        b.emit(single)
    });
    let pair = b.f.list(Op::Build, inst.ty, &lanes, &[]);
    b.emit(pair)
}

/// For an operation on 16-bit floats. `f32` has enough bits that only a fused multiply-add could round twice.
fn through_f32(b: &mut Builder, inst: Inst) -> Value {
    let mut wide = Inst { ty: if is_16_bit(inst.ty) { Type::F32 } else { inst.ty }, ..inst };
    if b.f.ty(inst.args[0]) == Type::BF16 {
        wide.imm = KEEPS_SUBNORMALS;
    }
    if inst.op == Op::Fma {
        wide.aux = ROUND_TO_ODD;
    }
    for operand in operands_of(&mut wide) {
        *operand = b.cast(Op::FExt, *operand, Type::F32);
    }
    let result = b.emit(wide);
    b.cast(Op::FTrunc, result, inst.ty)
}

/// Whether it is an `FNeg` or an `FAbs`.
#[inline]
pub fn sets_sign(f: &Func, value: Value) -> bool {
    matches!(f[value].op, Op::FNeg | Op::FAbs)
}

/// The bits of an `FNeg` or `FAbs`. PTX's `neg` and `abs` cost nothing ahead of arithmetic, but turn a NaN into any
/// other, so they will not do where the bits show.
pub fn set_sign_in_bits(b: &mut Builder, value: Value) -> Value {
    let ty = b.f.ty(value);
    let top_bit = 1u64 << (ty.total_bits() - 1);
    let signs = if ty.is_packed() { top_bit | top_bit >> 16 } else { top_bit };
    // `gvn` leaves no longer chain than the negation of a magnitude, and following one to its end would be quadratic.
    let operand_if = |op: Op, value: Value| (b.f[value].op == op).then(|| b.f.resolve(b.f[value].args[0]));
    let negated = operand_if(Op::FNeg, value);
    let absolute = operand_if(Op::FAbs, negated.unwrap_or(value));
    let source = absolute.or(negated).unwrap_or(value);
    let mut bits = b.emit(Inst::new(Op::Bitcast, Type::int(ty.total_bits()), [source]).with_aux(RAW));
    if absolute.is_some() {
        bits = b.binary_with(Op::And, bits, !signs);
    }
    if negated.is_some() { b.binary_with(Op::Xor, bits, signs) } else { bits }
}

/// `llvm.round`, whose halves go away from zero. The difference from the truncated value is exact.
pub fn round_away(b: &mut Builder, inst: Inst) -> Value {
    let ty = if is_16_bit(inst.ty) { Type::F32 } else { inst.ty };
    let operand = b.cast(Op::FExt, inst.args[0], ty);
    let whole = b.emit(Inst::new(Op::FRound, ty, [operand]).with_aux(Rounding::Trunc as u8));
    // Through the magnitudes, so that a product in `operand` cannot fuse with the subtraction.
    let size = b.unary(Op::FAbs, operand);
    let whole_size = b.unary(Op::FAbs, whole);
    let fraction = b.binary(Op::FSub, size, whole_size);
    let half = number(b, ty, 0.5);
    let one = number(b, ty, 1.0);
    let goes_up = compare(b, FloatCond::Oge, fraction, half);
    let step = b.binary(Op::CopySign, one, operand);
    let next = b.binary(Op::FAdd, whole, step);
    let result = b.select(goes_up, next, whole);
    b.cast(Op::FTrunc, result, inst.ty)
}

/// `llvm.fptosi.sat` and its unsigned twin. `cvt` clamps, but gives 0 for NaN only where neither side has 64 bits.
pub fn saturate(b: &mut Builder, inst: Inst) -> Value {
    let source = inst.args[0];
    let to = inst.ty;
    let word = word_for(inst.ty);
    let mut result = b.cast(inst.op, source, word);
    if word == Type::I64 || b.f.ty(source) == Type::F64 {
        let is_nan = compare(b, FloatCond::Uno, source, source);
        let zero = b.constant(word, 0);
        result = b.select(is_nan, zero, result);
    }
    if to != word && inst.op == Op::FToU {
        result = b.binary_with(Op::UMin, result, to.mask());
    } else if to != word {
        result = b.binary_with(Op::SMin, result, to.mask() >> 1);
        result = b.binary_with(Op::SMax, result, !(to.mask() >> 1));
    }
    b.cast(Op::Trunc, result, to)
}
