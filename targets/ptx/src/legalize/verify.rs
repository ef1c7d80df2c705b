//! Checks that `legalize` left nothing that it should have rewritten. It runs under `--verify-each`.
//!
//! What no rule rewrites and no pattern covers is no fault of the pass: `select` refuses it by name.

use heddle_components::prelude::*;

use super::memory::is_whole_bytes;
use crate::kind::Kind;
use crate::opcodes::{atomic_opcode, needs_of};

pub static PASS: Pass = Pass {
    name: "verify-legal",
    summary: "Check the form that legalize leaves",
    install: |_| boxed(verify),
    ..Pass::BASE
};

fn verify(mut function: Function) {
    let f = &mut function.open();
    let mut values = f.all_blocks().flat_map(|block| f.values_of(block));
    let found = values.find_map(|value| Some((value, fault(f, value)?)));
    drop(values);
    if let Some((value, fault)) = found {
        f.fail(value, Error::new(ErrorKind::Internal, format!("a {} {fault}", f[value].op.name())));
    }
}

fn fault(f: &Func, value: Value) -> Option<&'static str> {
    let inst = &f[value];
    let is_odd_size = |ty: Type| ty.fits_register() && !is_whole_bytes(ty);
    let is_native = |opcode| needs_of(opcode).are_met(f.settings());
    Some(match inst.op {
        Op::Load if is_odd_size(inst.ty) => "has a size that no access has",
        Op::Store if is_odd_size(f.ty(inst.args[1])) => "has a size that no access has",
        Op::Rmw if inst.ty.fits_register() && !atomic_opcode(inst.rmw_op(), inst.ty).is_some_and(is_native) => {
            "has an operation that the target lacks"
        }
        Op::CmpXchg if inst.ty.total_bits() < 32 => "is narrower than a word",
        Op::Switch if Kind::of(f.ty(f.operands(value)[0])).is_narrow() => "tests less than a register",
        Op::Trunc if inst.ty == Type::I1 => "gives a predicate",
        Op::FRound if inst.rounding() == Rounding::NearestAway => "rounds away from zero",
        Op::FToS | Op::FToU if inst.has(Flags::SATURATE) => "saturates",
        Op::FCmp if matches!(inst.float_cond(), FloatCond::False | FloatCond::True) => "is constant",
        Op::DynAlloca if f.ty(inst.args[0]) != Type::I64 => "has a size that is no i64",
        _ => return None,
    })
}
