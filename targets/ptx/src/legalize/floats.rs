//! Floating-point operations that the target lacks: pairs go lane by lane, and 16-bit floats through `f32`.

use heddle_components::prelude::*;

use super::RAW;
use super::integers::word_for;
use crate::kind::Kind;
use crate::patterns::{KEEPS_SUBNORMALS, ROUND_TO_ODD};

fn is_short(ty: Type) -> bool {
    matches!(ty, Type::F16 | Type::BF16)
}

fn compare(b: &mut Builder, cond: FloatCond, left: Value, right: Value) -> Value {
    b.emit(Inst::new(Op::FCmp, Type::I1, [left, right]).with_aux(cond as u8))
}

fn number(b: &mut Builder, ty: Type, value: f32) -> Value {
    b.constant(ty, if ty == Type::F32 { value.to_bits().into() } else { f64::from(value).to_bits() })
}

pub fn expand(b: &mut Builder, inst: Inst) -> Option<Value> {
    let (op, source, to) = (inst.op, inst.args[0], inst.ty);
    let from = b.f.ty(source);
    let count = usize::from(op.operand_count()).min(3);
    if to.is_packed() && op.is_float_arithmetic() {
        let lanes = [0, 1].map(|lane| {
            let (mut single, index) = (Inst { ty: to.scalar(), ..inst }, b.constant(Type::I32, lane));
            for operand in &mut single.args[..count] {
                *operand = b.emit(Inst::new(Op::ExtractLane, to.scalar(), [*operand, index]));
            }
            b.emit(single)
        });
        let pair = b.f.list(Op::Build, to, &lanes, &[]);
        return Some(b.emit(pair));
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
        _ if is_short(from) && (op, to) != (Op::FExt, Type::F32) => {
            let mut wide = Inst { ty: if is_short(to) { Type::F32 } else { to }, ..inst };
            if from == Type::BF16 {
                wide.imm = KEEPS_SUBNORMALS;
            }
            wide.args[..count].iter_mut().for_each(|operand| *operand = b.cast(Op::FExt, *operand, Type::F32));
            if op == Op::Fma {
                wide.aux = ROUND_TO_ODD;
            }
            let result = b.emit(wide);
            b.cast(Op::FTrunc, result, to)
        }
        _ => return None,
    })
}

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
    let measured = operand_if(Op::FAbs, negated.unwrap_or(value));
    let source = measured.or(negated).unwrap_or(value);
    let mut bits = b.emit(Inst::new(Op::Bitcast, Type::int(ty.total_bits()), [source]).with_aux(RAW));
    if measured.is_some() {
        bits = b.binary_with(Op::And, bits, !signs);
    }
    if negated.is_some() { b.binary_with(Op::Xor, bits, signs) } else { bits }
}

/// `llvm.round`, whose halves go away from zero. The difference from the truncated value is exact.
pub fn round_away(b: &mut Builder, inst: Inst) -> Value {
    let ty = if is_short(inst.ty) { Type::F32 } else { inst.ty };
    let x = b.cast(Op::FExt, inst.args[0], ty);
    let whole = b.emit(Inst::new(Op::FRound, ty, [x]).with_aux(Rounding::Trunc as u8));
    // Through the magnitudes, so that a product in `x` cannot fuse with the subtraction.
    let (size, whole_size) = (b.unary(Op::FAbs, x), b.unary(Op::FAbs, whole));
    let fraction = b.binary(Op::FSub, size, whole_size);
    let (half, one) = (number(b, ty, 0.5), number(b, ty, 1.0));
    let goes_up = compare(b, FloatCond::Oge, fraction, half);
    let step = b.binary(Op::CopySign, one, x);
    let next = b.binary(Op::FAdd, whole, step);
    let result = b.select(goes_up, next, whole);
    b.cast(Op::FTrunc, result, inst.ty)
}

/// `llvm.fptosi.sat` and its unsigned twin. `cvt` clamps, but gives 0 for NaN only where neither side has 64 bits.
pub fn saturate(b: &mut Builder, inst: Inst) -> Value {
    let (source, to, word) = (inst.args[0], inst.ty, word_for(inst.ty));
    let mut result = b.cast(inst.op, source, word);
    if word == Type::I64 || b.f.ty(source) == Type::F64 {
        let (is_nan, zero) = (compare(b, FloatCond::Uno, source, source), b.constant(word, 0));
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
