//! Atomic operations that the target lacks become loops around a 32- or 64-bit compare-and-swap.

use heddle_components::prelude::*;

use crate::opcodes::{atomic_opcode, needs_of};

/// Expands the atomics of a block, from last to first so that no instruction moves twice.
pub fn expand_block(f: &mut Func, block: Block) {
    let mut value = f.terminator(block);
    while value.is_some() {
        let previous = f.previous(value);
        if matches!(f[value].op, Op::Rmw | Op::CmpXchg) && f.ty(value).fits_register() {
            f.resolve_operands(value);
            expand(f, value);
        }
        value = previous;
    }
}

fn expand(f: &mut Func, value: Value) {
    let inst = f[value];
    if inst.op == Op::CmpXchg {
        if inst.ty.total_bits() < 32 {
            retry_loop(f, value);
        }
        return;
    }
    // `atom` has no subtraction, but can add the negation.
    let op = match inst.rmw_op() {
        RmwOp::Sub => RmwOp::Add,
        RmwOp::FSub => RmwOp::FAdd,
        other => other,
    };
    if !atomic_opcode(op, inst.ty).is_some_and(|opcode| needs_of(opcode).are_met(f.settings())) {
        return retry_loop(f, value);
    }
    if op != inst.rmw_op() {
        let [pointer, operand, _] = inst.args;
        let b = &mut f.before(value);
        let negated = if op == RmwOp::FAdd {
            b.unary(Op::FNeg, operand)
        } else {
            let zero = b.constant(inst.ty, 0);
            b.binary(Op::Sub, zero, operand)
        };
        f.set(value, Inst { args: [pointer, negated, Value::NONE], ..inst.with_imm(op as u32) });
    }
}

/// Reads the word that holds the operand, then swaps in the new one until no other thread has come between.
fn retry_loop(f: &mut Func, value: Value) {
    let inst = f[value];
    let loc = f.loc(value);
    let head = f.block_of(value);
    let ty = inst.ty;
    let mut pointer = inst.args[0];
    let word = if ty.total_bits() <= 32 { Type::I32 } else { Type::I64 };
    let align = word.bytes().ilog2() as u8;
    let tail = f.split_block(value);
    let body = f.add_block();

    let b = &mut f.at_end(head, loc);
    // Where a narrow operand lies in its word.
    let mut shift = Value::NONE;
    if ty.total_bits() < 32 {
        let address = b.bits_of(pointer);
        let byte = b.binary_with(Op::And, address, 3);
        let start = b.binary(Op::Xor, address, byte);
        pointer = b.cast(Op::IntToPtr, start, b.f.ty(pointer));
        let byte = b.cast(Op::Trunc, byte, word);
        shift = b.binary_with(Op::Shl, byte, 3);
    }
    let first = b.emit(Inst::load(word, pointer, align).with_flags(Flags::VOLATILE));
    b.emit(Inst::br(body));

    let expected = f.add_phi(body, word, &[first, first], &[head, body]);
    let b = &mut f.at_end(body, loc);
    let low = if shift.is_some() { b.binary(Op::LShr, expected, shift) } else { expected };
    let old = b.reinterpret(low, ty);
    let new = updated(b, &inst, old);
    let mut desired = b.reinterpret(new, word);
    if shift.is_some() {
        let changed = b.binary(Op::Xor, desired, low);
        let changed = b.binary_with(Op::And, changed, ty.mask());
        let changed = b.binary(Op::Shl, changed, shift);
        desired = b.binary(Op::Xor, expected, changed);
    }
    let found =
        b.emit(Inst::new(Op::CmpXchg, word, [pointer, expected, desired]).with_aux(align).with_flags(inst.flags));
    let again = b.icmp(Cond::Ne, found, expected);
    b.emit(Inst::cond_br(again, body, tail));
    f.operands_mut(expected)[1] = found;
    f.replace(value, old);
}

/// What the atomic instruction leaves in memory that held `old`.
pub(super) fn updated(b: &mut Builder, inst: &Inst, old: Value) -> Value {
    let operand = inst.args[1];
    if inst.op == Op::CmpXchg {
        let equal = b.icmp(Cond::Eq, old, operand);
        return b.select(equal, inst.args[2], old);
    }
    match inst.rmw_op() {
        RmwOp::Nand => {
            let both = b.binary(Op::And, old, operand);
            b.binary_with(Op::Xor, both, u64::MAX)
        }
        RmwOp::UIncWrap => {
            let wraps = b.icmp(Cond::Uge, old, operand);
            let zero = b.constant(inst.ty, 0);
            let next = b.binary_with(Op::Add, old, 1);
            b.select(wraps, zero, next)
        }
        RmwOp::UDecWrap => {
            // Zero wraps round to the largest number, which is never below the operand.
            let next = b.binary_with(Op::Sub, old, 1);
            b.binary(Op::UMin, next, operand)
        }
        RmwOp::USubCond | RmwOp::USubSat => {
            let fits = b.icmp(Cond::Uge, old, operand);
            let difference = b.binary(Op::Sub, old, operand);
            let otherwise = if inst.rmw_op() == RmwOp::USubCond { old } else { b.constant(inst.ty, 0) };
            b.select(fits, difference, otherwise)
        }
        // An exchange has no operation.
        other => other.operation().map_or(operand, |op| b.binary(op, old, operand)),
    }
}
