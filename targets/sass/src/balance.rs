//! Moves simple integer instructions from the arithmetic pipe, which takes one every other cycle, to one that is idle.

use crate::code::*;
use crate::isa::Op;
use crate::isa::latency::PIPES;
use crate::isa::modifiers::{self, shift};

#[inline]
pub fn has_alternative(inst: &Inst) -> bool {
    alternative(inst).is_some()
}

/// The same computation as a multiplication, or as `Viadd`.
#[inline(always)]
fn alternative(inst: &Inst) -> Option<(Op, u32, [Operand; 3])> {
    let [a, b, c, carry, _] = inst.sources;
    let one = Operand::immediate(1);
    match inst.op {
        Op::Mov => Some((Op::Imad, 0, [Operand::ZERO, Operand::ZERO, a])),
        Op::Iadd3 if !c.is_zero() || inst.results[1].is_present() => None,
        Op::Iadd3 if !b.fits_register_field() => {
            (a.marks == 0 && b.marks == 0 && !carry.is_present()).then_some((Op::Viadd, 0, [a, b, Operand::ABSENT]))
        }
        Op::Iadd3 if a.marks == 0 => Some((Op::Imad, modifiers::SIGNED, [a, one, b])),
        Op::Iadd3 if b.marks == 0 => Some((Op::Imad, modifiers::SIGNED, [b, one, a])),
        Op::Shf if inst.modifiers == shift::LEFT_WORD && c.is_zero() => {
            Some((Op::Imad, 0, [a, Operand::immediate(1u32.checked_shl(b.as_immediate()?)?), Operand::ZERO]))
        }
        _ => None,
    }
}

pub fn balance_pipes(insts: &mut [Inst]) {
    let mut cycle = 0;
    let mut free_at = [0; PIPES];
    for at in 0..insts.len() {
        let pipe_of = |op: Op| op.row().unit.pipe().0;
        if let Some((op, modifiers, operands)) = alternative(&insts[at]) {
            let own = pipe_of(insts[at].op);
            let is_wanted_next =
                insts.get(at + 1).is_some_and(|next| pipe_of(next.op) == own && !has_alternative(next));
            if free_at[pipe_of(op)].max(cycle) < free_at[own].max(cycle) + u32::from(is_wanted_next) {
                let inst = &mut insts[at];
                inst.sources[..3].copy_from_slice(&operands);
                (inst.op, inst.modifiers) = (op, modifiers);
            }
        }
        let unit = insts[at].op.row().unit;
        if !unit.is_variable() {
            let (pipe, busy) = unit.pipe();
            cycle = cycle.max(free_at[pipe]);
            free_at[pipe] = cycle + busy;
        }
        cycle += 1;
    }
}
