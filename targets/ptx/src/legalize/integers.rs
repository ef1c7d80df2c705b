//! Integer operations at widths that PTX lacks, and arithmetic on predicates.

use heddle_components::prelude::*;

use super::{Kept, Outcome, RAW, Replaced};
use crate::kind::Kind;

/// The type of the 32- or 64-bit register that an integer is worked on in.
pub fn word_for(ty: Type) -> Type {
    if ty.bits() <= 32 { Type::I32 } else { Type::I64 }
}

/// `value` in a wider type, with anything in the new bits.
fn loose(b: &mut Builder, value: Value, to: Type) -> Value {
    b.emit(Inst::new(Op::ZExt, to, [value]).with_aux(RAW))
}

/// Whether the bits of the register above an odd value's width are known to be zero.
fn is_clean(f: &Func, value: Value) -> bool {
    let inst = &f[value];
    let loads = |inst: &Inst| inst.op == Op::Load;
    inst.ty == Type::I8 && (loads(inst) || (inst.op == Op::Part && loads(&f[f.resolve(inst.args[0])])))
}

/// `Trunc`, `ZExt` and `SExt`.
#[inline]
pub fn resize(b: &mut Builder, inst: Inst) -> Outcome {
    let (source, from, to) = (inst.args[0], b.f.ty(inst.args[0]), inst.ty);
    if matches!(b.f[source].op, Op::Const | Op::Undef) {
        let bits = b.f.constant(source).unwrap_or(0);
        return Replaced(b.constant(to, if inst.op == Op::SExt { from.signed(bits) as u64 } else { bits }));
    }
    let is_odd = matches!(Kind::of(from), Kind::Odd | Kind::OddLong);
    Replaced(match inst.op {
        Op::Trunc if to == Type::I1 => {
            let word = if is_odd { loose(b, source, word_for(from)) } else { source };
            let low = b.binary_with(Op::And, word, 1);
            b.icmp_with(Cond::Ne, low, 0)
        }
        Op::ZExt if is_odd && inst.aux != RAW && !is_clean(b.f, source) => {
            let word = loose(b, source, word_for(from));
            let word = b.binary_with(Op::And, word, from.mask());
            b.resize(Op::ZExt, word, to)
        }
        Op::SExt if is_odd && (from, to) != (Type::I8, Type::I32) => {
            let word = if from == Type::I8 {
                b.cast(Op::SExt, source, Type::I32)
            } else {
                let spare = u64::from(word_for(from).bits() - from.bits());
                let word = loose(b, source, word_for(from));
                let high = b.binary_with(Op::Shl, word, spare);
                b.binary_with(Op::AShr, high, spare)
            };
            b.resize(Op::SExt, word, to)
        }
        _ => return Kept,
    })
}

/// Makes a switch compare whole registers.
pub fn switch(f: &mut Func, switch: Value) -> Outcome {
    let ty = f.ty(f.operands(switch)[0]);
    if Kind::of(ty).is_narrow() {
        f.map_operands(switch, |f, operand| match f.constant(operand) {
            Some(bits) => f.add_constant(word_for(ty), bits),
            None => f.before(switch).cast(Op::ZExt, operand, word_for(ty)),
        });
    }
    Kept
}

pub fn expand(b: &mut Builder, inst: Inst) -> Option<Value> {
    let [x, y, z] = inst.args;
    let ty = b.f.ty(x);
    if !inst.ty.fits_register() || !ty.is_int() {
        return None;
    }
    let not = |b: &mut Builder, value| b.binary_with(Op::Xor, value, 1);
    Some(match inst.op {
        Op::Select => match (b.f.constant(y), b.f.constant(z)) {
            (Some(1), _) => b.binary(Op::Or, x, z),
            (_, Some(0)) => b.binary(Op::And, x, y),
            (if_true, if_false) => {
                let opposite = not(b, x);
                match (if_true, if_false) {
                    (Some(_), _) => b.binary(Op::And, opposite, z),
                    (_, Some(_)) => b.binary(Op::Or, opposite, y),
                    _ => {
                        let (first, second) = (b.binary(Op::And, x, y), b.binary(Op::And, opposite, z));
                        b.binary(Op::Or, first, second)
                    }
                }
            }
        },
        Op::Add | Op::Sub if ty == Type::I1 => b.binary(Op::Xor, x, y),
        Op::Mul if ty == Type::I1 => b.binary(Op::And, x, y),
        Op::ICmp if ty == Type::I1 && inst.cond().is_equality() => {
            let differ = b.binary(Op::Xor, x, y);
            if inst.cond() == Cond::Ne { differ } else { not(b, differ) }
        }
        Op::ICmp => {
            let extend = if inst.cond().is_signed() { Op::SExt } else { Op::ZExt };
            let (x, y) = (b.cast(extend, x, word_for(ty)), b.cast(extend, y, word_for(ty)));
            b.icmp(inst.cond(), x, y)
        }
        Op::Fshl | Op::Fshr => funnel_shift(b, inst),
        _ if ty == word_for(ty) => return None,
        _ => {
            let result = in_word(b, inst);
            b.cast(Op::Trunc, result, ty)
        }
    })
}

/// The result of a narrow operation, in the low bits of a word.
fn in_word(b: &mut Builder, inst: Inst) -> Value {
    let (op, ty, [x, y, _]) = (inst.op, inst.ty, inst.args);
    let word = word_for(ty);
    let spare = u64::from(word.bits() - ty.bits());
    let is_signed = matches!(op, Op::SDiv | Op::SRem | Op::AShr | Op::SMin | Op::SMax | Op::Abs | Op::MulHiS);
    let exact = |b: &mut Builder, value| b.cast(if is_signed { Op::SExt } else { Op::ZExt }, value, word);
    match op {
        Op::Add | Op::Sub | Op::Mul | Op::And | Op::Or | Op::Xor => {
            let (x, y) = (loose(b, x, word), loose(b, y, word));
            b.binary(op, x, y)
        }
        Op::Shl | Op::LShr | Op::AShr => {
            let x = if op == Op::Shl { loose(b, x, word) } else { exact(b, x) };
            let count = b.cast(Op::ZExt, y, word);
            b.binary(op, x, count)
        }
        Op::MulHiU | Op::MulHiS => {
            let (x, y) = (loose(b, x, word), exact(b, y));
            let high = b.binary_with(Op::Shl, x, spare);
            b.binary(op, high, y)
        }
        Op::Abs | Op::Ctpop | Op::Ctlz => {
            let x = exact(b, x);
            let result = b.unary(op, x);
            b.binary_with(Op::Sub, result, if op == Op::Ctlz { spare } else { 0 })
        }
        Op::Cttz => {
            let x = loose(b, x, word);
            let stopped = b.binary_with(Op::Or, x, 1 << ty.bits());
            b.unary(op, stopped)
        }
        Op::Bswap | Op::BitReverse => {
            let x = loose(b, x, word);
            let reversed = b.unary(op, x);
            b.binary_with(Op::LShr, reversed, spare)
        }
        _ => {
            let (x, y) = (exact(b, x), exact(b, y));
            b.binary(op, x, y)
        }
    }
}

fn funnel_shift(b: &mut Builder, inst: Inst) -> Value {
    let ([high, low, count], width) = (inst.args, u64::from(inst.ty.bits()));
    let (near, far, toward, away) =
        if inst.op == Op::Fshl { (high, low, Op::Shl, Op::LShr) } else { (low, high, Op::LShr, Op::Shl) };
    let (near, far) = match b.f.constant(count).map(|count| count % width) {
        _ if width == 1 => return near,
        Some(0) => return near,
        Some(count) => (b.binary_with(toward, near, count), b.binary_with(away, far, width - count)),
        None => {
            let (op, by) = if width.is_power_of_two() { (Op::And, width - 1) } else { (Op::URem, width) };
            let count = b.binary_with(op, count, by);
            let last = b.constant(inst.ty, width - 1);
            let rest = b.binary(Op::Sub, last, count);
            // In two steps, since one by the whole width would be out of range.
            let far = b.binary_with(away, far, 1);
            (b.binary(toward, near, count), b.binary(away, far, rest))
        }
    };
    b.binary(Op::Or, near, far)
}
