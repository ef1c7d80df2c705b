//! Integer operations at widths that PTX lacks, and arithmetic on predicates.

use heddle_components::prelude::*;

use super::{Kept, Legalized, RAW, Replaced};
use crate::kind::Kind;

/// The type of the 32- or 64-bit register that an integer is worked on in.
pub fn word_for(ty: Type) -> Type {
    if ty.bits() <= 32 { Type::I32 } else { Type::I64 }
}

/// `value` in a wider type, with anything in the new bits.
fn any_extend(b: &mut Builder, value: Value, to: Type) -> Value {
    b.emit(Inst::new(Op::ZExt, to, [value]).with_aux(RAW))
}

/// Whether the bits of the register above an odd value's width are known to be zero.
fn has_zeros_above(f: &Func, value: Value) -> bool {
    let inst = &f[value];
    let loads = |inst: &Inst| inst.op == Op::Load;
    inst.ty == Type::I8 && (loads(inst) || (inst.op == Op::Part && loads(&f[f.resolve(inst.args[0])])))
}

/// `Trunc`, `ZExt` and `SExt`.
#[inline]
pub fn resize(b: &mut Builder, inst: Inst) -> Legalized {
    let source = inst.args[0];
    let from = b.f.ty(inst.args[0]);
    let to = inst.ty;
    if matches!(b.f[source].op, Op::Const | Op::Undef) {
        let bits = b.f.constant(source).unwrap_or(0);
        return Replaced(b.constant(to, if inst.op == Op::SExt { from.signed(bits) as u64 } else { bits }));
    }
    let is_odd = matches!(Kind::of(from), Kind::Odd | Kind::OddLong);
    Replaced(match inst.op {
        Op::Trunc if to == Type::I1 => {
            let word = if is_odd { any_extend(b, source, word_for(from)) } else { source };
            let low = b.binary_with(Op::And, word, 1);
            b.icmp_with(Cond::Ne, low, 0)
        }
        Op::ZExt if is_odd && inst.aux != RAW && !has_zeros_above(b.f, source) => {
            let word = any_extend(b, source, word_for(from));
            let word = b.binary_with(Op::And, word, from.mask());
            b.resize(Op::ZExt, word, to)
        }
        Op::SExt if is_odd && (from, to) != (Type::I8, Type::I32) => {
            let word = if from == Type::I8 {
                b.cast(Op::SExt, source, Type::I32)
            } else {
                let spare = u64::from(word_for(from).bits() - from.bits());
                let word = any_extend(b, source, word_for(from));
                let high = b.binary_with(Op::Shl, word, spare);
                b.binary_with(Op::AShr, high, spare)
            };
            b.resize(Op::SExt, word, to)
        }
        _ => return Kept,
    })
}

/// Makes a switch compare whole registers.
pub fn switch(f: &mut Func, switch: Value) -> Legalized {
    let ty = f.ty(f.operands(switch)[0]);
    if Kind::of(ty).is_narrow() {
        f.map_operands(switch, |f, operand| match f.constant(operand) {
            Some(bits) => f.add_constant(word_for(ty), bits),
            None => f.before(switch).cast(Op::ZExt, operand, word_for(ty)),
        });
    }
    Kept
}

/// None where no rule applies.
pub fn expand(b: &mut Builder, inst: Inst) -> Option<Value> {
    let [left, right, _] = inst.args;
    let ty = b.f.ty(left);
    if !inst.ty.fits_register() || !ty.is_int() {
        return None;
    }
    Some(match inst.op {
        Op::Select => select_predicate(b, inst),
        Op::Add | Op::Sub if ty == Type::I1 => b.binary(Op::Xor, left, right),
        Op::Mul if ty == Type::I1 => b.binary(Op::And, left, right),
        Op::ICmp if ty == Type::I1 && inst.cond().is_equality() => {
            let differ = b.binary(Op::Xor, left, right);
            if inst.cond() == Cond::Ne { differ } else { not(b, differ) }
        }
        Op::ICmp => {
            let extend = if inst.cond().is_signed() { Op::SExt } else { Op::ZExt };
            let left = b.cast(extend, left, word_for(ty));
            let right = b.cast(extend, right, word_for(ty));
            b.icmp(inst.cond(), left, right)
        }
        Op::Fshl | Op::Fshr => funnel_shift(b, inst),
        _ if ty == word_for(ty) => return None,
        _ => {
            let result = in_word(b, inst);
            b.cast(Op::Trunc, result, ty)
        }
    })
}

fn not(b: &mut Builder, predicate: Value) -> Value {
    b.binary_with(Op::Xor, predicate, 1)
}

/// `selp` takes every other type.
fn select_predicate(b: &mut Builder, inst: Inst) -> Value {
    let [condition, if_true, if_false] = inst.args;
    if b.f.constant(if_true) == Some(1) {
        return b.binary(Op::Or, condition, if_false);
    }
    if b.f.constant(if_false) == Some(0) {
        return b.binary(Op::And, condition, if_true);
    }
    let opposite = not(b, condition);
    if b.f.constant(if_true) == Some(0) {
        return b.binary(Op::And, opposite, if_false);
    }
    if b.f.constant(if_false) == Some(1) {
        return b.binary(Op::Or, opposite, if_true);
    }
    let when_true = b.binary(Op::And, condition, if_true);
    let when_false = b.binary(Op::And, opposite, if_false);
    b.binary(Op::Or, when_true, when_false)
}

/// The result of a narrow operation, in the low bits of a word.
fn in_word(b: &mut Builder, inst: Inst) -> Value {
    let Inst { op, ty, args: [left, right, _], .. } = inst;
    let word = word_for(ty);
    let spare = u64::from(word.bits() - ty.bits());
    let is_signed = matches!(op, Op::SDiv | Op::SRem | Op::AShr | Op::SMin | Op::SMax | Op::Abs | Op::MulHiS);
    let extend = |b: &mut Builder, value| b.cast(if is_signed { Op::SExt } else { Op::ZExt }, value, word);
    match op {
        Op::Add | Op::Sub | Op::Mul | Op::And | Op::Or | Op::Xor => {
            let left = any_extend(b, left, word);
            let right = any_extend(b, right, word);
            b.binary(op, left, right)
        }
        Op::Shl | Op::LShr | Op::AShr => {
            let left = if op == Op::Shl { any_extend(b, left, word) } else { extend(b, left) };
            let count = b.cast(Op::ZExt, right, word);
            b.binary(op, left, count)
        }
        Op::MulHiU | Op::MulHiS => {
            let left = any_extend(b, left, word);
            let right = extend(b, right);
            let high = b.binary_with(Op::Shl, left, spare);
            b.binary(op, high, right)
        }
        Op::Abs | Op::Ctpop | Op::Ctlz => {
            let left = extend(b, left);
            let result = b.unary(op, left);
            b.binary_with(Op::Sub, result, if op == Op::Ctlz { spare } else { 0 })
        }
        Op::Cttz => {
            let left = any_extend(b, left, word);
            let stopped = b.binary_with(Op::Or, left, 1 << ty.bits());
            b.unary(op, stopped)
        }
        Op::Bswap | Op::BitReverse => {
            let left = any_extend(b, left, word);
            let reversed = b.unary(op, left);
            b.binary_with(Op::LShr, reversed, spare)
        }
        _ => {
            let left = extend(b, left);
            let right = extend(b, right);
            b.binary(op, left, right)
        }
    }
}

/// The near operand is shifted toward one end, and the far one fills in behind it.
fn funnel_shift(b: &mut Builder, inst: Inst) -> Value {
    let [high, low, count] = inst.args;
    let width = u64::from(inst.ty.bits());
    let (near, far) = if inst.op == Op::Fshl { (high, low) } else { (low, high) };
    let (toward, away) = if inst.op == Op::Fshl { (Op::Shl, Op::LShr) } else { (Op::LShr, Op::Shl) };
    let constant = b.f.constant(count).map(|count| count % width);
    if width == 1 || constant == Some(0) {
        return near;
    }
    if let Some(count) = constant {
        let near = b.binary_with(toward, near, count);
        let far = b.binary_with(away, far, width - count);
        return b.binary(Op::Or, near, far);
    }
    let count = if width.is_power_of_two() {
        b.binary_with(Op::And, count, width - 1)
    } else {
        b.binary_with(Op::URem, count, width)
    };
    let last = b.constant(inst.ty, width - 1);
    let rest = b.binary(Op::Sub, last, count);
    // In two steps, since one by the whole width would be out of range.
    let far = b.binary_with(away, far, 1);
    let near = b.binary(toward, near, count);
    let far = b.binary(away, far, rest);
    b.binary(Op::Or, near, far)
}
