//! Calls and returns. The caller keeps what is live, on the stack, and only around the call itself. So a call that is
//! seldom made costs the rest of the function no register and no access.

use smallvec::SmallVec;

use super::{STACK, Writer, add_to_stack};
use crate::code::*;
use crate::isa::Op;
use crate::isa::abi::{self, bank};
use crate::isa::modifiers::{access, logic};
use crate::liveness::Liveness;

const ALL_PREDICATES: Operand = Operand::immediate((1 << abi::PREDICATES) - 1);
const RETURN_ADDRESS: Operand = Operand::register(abi::RETURN_ADDRESS);
const TARGET: Operand = Operand::register(abi::CALL_TARGET);

/// Registers and predicates, by their numbers.
#[derive(Clone, Copy, Default)]
pub struct Set([u64; 5]);

impl Set {
    fn set(&mut self, number: usize, is_in: bool) {
        self.0[number / 64] = self.0[number / 64] & !(1 << (number % 64)) | u64::from(is_in) << (number % 64);
    }

    fn has(&self, number: usize) -> bool {
        self.0[number / 64] >> (number % 64) & 1 != 0
    }

    fn has_predicates(&self) -> bool {
        self.0[FIRST_PREDICATE as usize / 64] != 0
    }
}

/// What is live across each call, with the first call last.
#[derive(Default)]
pub struct SavedSets(Vec<Set>);

impl SavedSets {
    pub fn compute(&mut self, code: &Code, liveness: &mut Liveness) {
        self.0.clear();
        let is_call = |inst: &Inst| matches!(inst.op, Op::Call | Op::CallRoutine);
        if !code.insts.iter().any(is_call) {
            return;
        }
        liveness.compute(code, (FIRST_PREDICATE + abi::PREDICATES) as usize);
        for (index, block) in code.blocks.iter().enumerate().rev() {
            let insts = &code.insts[block.span()];
            let Some(first_call) = insts.iter().position(is_call) else { continue };
            let mut live = Set::default();
            liveness.live_out.of(index).iter().for_each(|&number| live.set(number as usize, true));
            for inst in insts[first_call..].iter().rev() {
                inst.for_each_write(|number| live.set(number, false));
                if is_call(inst) {
                    self.0.push(live);
                }
                inst.for_each_read(|number| live.set(number, true));
            }
        }
    }

    pub fn next(&mut self) -> Set {
        self.0.pop().unwrap_or_default()
    }
}

type Moves = SmallVec<[(u32, Operand); 16]>;

/// The moves that put these operands, word after word, where arguments and results go.
fn passing(operands: &[Operand]) -> Moves {
    let words = operands.iter().flat_map(|operand| (0..operand.width.into()).map(|word| operand.word(word)));
    (abi::FIRST_ARGUMENT..).zip(words).collect()
}

/// The moves that take an instruction's results from there.
fn taking(inst: &Inst) -> Moves {
    let vectors = inst.results.iter().zip((abi::FIRST_ARGUMENT..).step_by(4));
    vectors
        .flat_map(|(result, first)| {
            result.numbers().zip(first..).map(|(to, from)| (to as u32, Operand::register(from)))
        })
        .collect()
}

impl Writer<'_> {
    pub(super) fn receive(&mut self, inst: &Inst) {
        self.move_at_once(taking(inst));
    }

    pub(super) fn leave(&mut self, inst: &Inst) {
        self.move_at_once(passing(&inst.sources));
        self.epilogue();
        self.push(Inst::copy(RETURN_ADDRESS.word(1), Operand::ZERO));
        let start = self.code.link(Link::KernelStart);
        self.push(Inst::plain(Op::Ret, &[start, RETURN_ADDRESS.wide(2)]));
    }

    pub(super) fn call(&mut self, inst: &Inst, live: Set) {
        let is_indirect = inst.op == Op::Call && inst.sources[3].kind == Kind::Register;
        if !inst.guard().is_present() && !is_indirect {
            return self.make_call(inst, live);
        }
        let (join, after) = (self.new_label(), self.new_label());
        self.push(Inst::plain(Op::Bssy, &[after]).with_extra(abi::INNERMOST_BARRIER));
        if is_indirect {
            self.make_call(inst, live);
        } else {
            let start = self.new_label();
            self.push(Inst::plain(Op::Bra, &[start]).guarded(inst.guard()));
            self.out_of_line(|writer| {
                writer.place(start);
                writer.make_call(inst, live);
                // The common path should have nothing to wait for on this one's account.
                writer.push(Inst::plain(Op::Nop, &[]));
                writer.push(Inst::plain(Op::Bra, &[join]));
            });
        }
        self.place(join);
        self.push(Inst::plain(Op::Bsync, &[]).with_extra(abi::INNERMOST_BARRIER));
        self.place(after);
    }

    fn make_call(&mut self, inst: &Inst, mut live: Set) {
        for reserved in self.code.reserved_registers() {
            live.set(reserved as usize, reserved != abi::STACK_POINTER);
        }
        let overwritten = if inst.op == Op::CallRoutine { abi::FEWEST_REGISTERS } else { abi::MOST_REGISTERS };
        let (saved, predicates_at) = slots_for(live, (overwritten - abi::HIDDEN_REGISTERS) as usize);
        let bytes = (predicates_at + 4 * u32::from(live.has_predicates())).next_multiple_of(abi::STACK_ALIGNMENT);
        self.call_bytes = self.call_bytes.max(bytes);
        let store = |registers: Operand, offset| {
            Inst::new(
                Op::Stl,
                access::of_words(registers.width.into()),
                Operand::ABSENT,
                &[STACK, Operand::immediate(offset), registers],
            )
        };
        let load = |registers: Operand, offset| {
            Inst::new(
                Op::Ldl,
                access::of_words(registers.width.into()),
                registers,
                &[STACK, Operand::immediate(offset)],
            )
        };

        if bytes != 0 {
            self.push(add_to_stack(-(bytes as i32)));
        }
        saved.iter().for_each(|&(registers, offset)| self.push(store(registers, offset)));
        let mut moves = passing(&inst.sources[..if inst.op == Op::Call { 3 } else { 4 }]);
        if inst.op == Op::Call && inst.sources[3].kind == Kind::Register {
            moves.push((abi::CALL_TARGET, inst.sources[3]));
        }
        self.move_at_once(moves);
        if live.has_predicates() {
            self.push(Inst::new(Op::P2r, 0, RETURN_ADDRESS, &[Operand::ZERO, ALL_PREDICATES]));
            self.push(store(RETURN_ADDRESS, predicates_at));
        }

        self.transfer(inst);

        if live.has_predicates() {
            self.push(load(RETURN_ADDRESS, predicates_at));
            self.push(Inst::plain(Op::R2p, &[RETURN_ADDRESS, ALL_PREDICATES]));
        }
        self.move_at_once(taking(inst));
        saved.iter().for_each(|&(registers, offset)| self.push(load(registers, offset)));
        if bytes != 0 {
            self.push(add_to_stack(bytes as i32));
        }
    }

    /// Sets the return address, and goes to the callee.
    fn transfer(&mut self, inst: &Inst) {
        let back = self.new_label();
        let target =
            if inst.op == Op::CallRoutine { self.code.link(Link::Routine(inst.extra)) } else { inst.sources[3] };
        if target.kind == Kind::Link && matches!(self.code.links[target.value as usize], Link::Slot(_)) {
            self.push(
                Inst::new(Op::Ldc, access::PAIR, TARGET.wide(2), &[Operand::ZERO, target]).with_extra(bank::ADDRESSES),
            );
            self.push(Inst::new(Op::Lepc, 0, RETURN_ADDRESS.wide(2), &[back]));
            self.push(Inst::plain(Op::CallAbs, &[TARGET.wide(2)]));
            return self.place(back);
        }
        let offset = self.code.link(Link::Label(back.value));
        self.push(Inst::copy(RETURN_ADDRESS, offset));
        if target.kind == Kind::Link {
            self.push(Inst::plain(Op::CallRel, &[target]));
        } else {
            self.push(
                Inst::new(Op::Ldc, access::PAIR, TARGET.wide(2), &[TARGET, Operand::ZERO]).with_extra(bank::FUNCTIONS),
            );
            let start = self.code.link(Link::KernelStart);
            self.push(Inst::plain(Op::CallIndirect, &[start, TARGET.wide(2)]));
        }
        self.place(back);
    }

    /// Gives each register its value, as if at once. A cycle is broken by exchanging two, which needs no third.
    fn move_at_once(&mut self, mut moves: Moves) {
        loop {
            moves.retain(|&mut (to, from)| from != Operand::register(to));
            let is_free = |&(to, _): &(u32, Operand)| moves.iter().all(|&(_, from)| from != Operand::register(to));
            match moves.iter().position(is_free) {
                Some(free) => {
                    let (to, from) = moves.remove(free);
                    self.push(match from.kind {
                        Kind::Constant => Inst::new(
                            Op::Ldc,
                            access::WORD,
                            Operand::register(to),
                            &[Operand::ZERO, Operand::immediate(from.value)],
                        ),
                        _ => Inst::copy(Operand::register(to), from),
                    });
                }
                None => {
                    let Some((to, from)) = moves.pop() else { return };
                    let to = Operand::register(to);
                    for result in [to, from, to] {
                        self.push(Inst::new(Op::Lop3, logic::A ^ logic::B, result, &[to, from, Operand::ZERO]));
                    }
                    for (_, source) in moves.iter_mut().filter(|(_, source)| *source == to) {
                        *source = from;
                    }
                }
            }
        }
    }
}

/// The live registers below `end`, as aligned runs with the widest first, each with its offset. Then the bytes in all.
fn slots_for(mut live: Set, end: usize) -> (Vec<(Operand, u32)>, u32) {
    let mut slots = Vec::new();
    let mut offset = 0;
    for width in [4, 2, 1] {
        for first in (0..(end + 1).saturating_sub(width)).step_by(width) {
            if (first..first + width).all(|number| live.has(number)) {
                (first..first + width).for_each(|number| live.set(number, false));
                slots.push((Operand::register(first as u32).wide(width), offset));
                offset += 4 * width as u32;
            }
        }
    }
    (slots, offset)
}
