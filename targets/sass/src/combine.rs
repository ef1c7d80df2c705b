//! Merges an instruction into its one reader, where the hardware does both at once.
//!
//! | Before | After |
//! | --- | --- |
//! | Two additions; a shift or a product, and an addition | `IADD3`; `LEA` or `IMAD` |
//! | Two logic operations on three operands in all | `LOP3` or `PLOP3` |
//! | A logic operation, and a test for zero | `LOP3` with a predicate |
//! | A comparison, and logic on its result | `ISETP` or `FSETP` with a third operand |
//! | A sum and a minimum or maximum | `VIADDMNMX` |
//! | Float arithmetic, and saturation | The same with `.SAT` |
//! | A narrow load, and an extension of its sign | A signed load |
//!
//! Both must be in one block, where selection's registers do not change once they are written.

use smallvec::SmallVec;

use crate::code::*;
use crate::isa::Op;
use crate::isa::modifiers::{access, compare, float, logic, scaled, shift};

const ZERO: Operand = Operand::ZERO;
/// In place of a definition.
const SEVERAL: u32 = NONE - 1;

#[derive(Default)]
pub struct CombineBuffers {
    reads: Vec<u32>,
    definitions: Vec<u32>,
}

struct Combiner<'c> {
    insts: &'c mut [Inst],
    registers: &'c [VirtualRegister],
    reads: &'c mut [u32],
    definitions: &'c [u32],
    /// From the start of the block up to the instruction at hand.
    earlier: std::ops::Range<usize>,
}

pub fn combine(code: &mut Code, CombineBuffers { reads, definitions }: &mut CombineBuffers) {
    reset(reads, code.registers.len(), 0);
    reset(definitions, code.registers.len(), NONE);
    for (inst, at) in code.insts.iter().zip(0..) {
        inst.for_each_read(|number| reads[number] += 1);
        inst.for_each_write(|number| definitions[number] = if definitions[number] == NONE { at } else { SEVERAL });
    }
    let mut combiner =
        Combiner { insts: &mut code.insts, registers: &code.registers, reads, definitions, earlier: 0..0 };
    for block in &code.blocks {
        for at in block.span() {
            combiner.earlier = block.start as usize..at;
            combiner.visit(at);
        }
    }
}

/// An instruction has room for one operand that is no register.
fn has_room_for(operands: &[Operand]) -> bool {
    operands.iter().filter(|operand| !operand.fits_register_field()).count() <= 1
}

impl Combiner<'_> {
    #[inline]
    fn visit(&mut self, at: usize) {
        let inst = &self.insts[at];
        if inst.guard().is_present() {
            return;
        }
        match inst.op {
            Op::Iadd3 if inst.sources[2] == ZERO && !inst.sources[3].is_present() && !inst.results[1].is_present() => {
                _ = self.merge_addend(at, 0) || self.merge_addend(at, 1)
            }
            Op::Lop3 | Op::Plop3 => self.merge_logic(at),
            Op::Isetp => self.merge_test(at),
            Op::Vimnmx => _ = self.merge_sum_into_extreme(at, 0) || self.merge_sum_into_extreme(at, 1),
            Op::Fadd if inst.modifiers & !float::FLUSH == float::SATURATE && inst.sources[1] == ZERO => {
                self.merge_saturation(at)
            }
            Op::Prmt if inst.modifiers == 0 => self.merge_extension(at),
            _ => {}
        }
    }

    /// The earlier instruction of this block that gives an operand and nothing else.
    #[inline]
    fn definition(&self, operand: Operand) -> Option<(usize, Inst)> {
        if !operand.is_allocated() || self.registers[operand.value as usize].is_variable {
            return None;
        }
        let at = self.definitions[operand.value as usize] as usize;
        let inst = self.insts.get(at).filter(|_| self.earlier.contains(&at))?;
        (inst.results == [operand.unmarked(), Operand::ABSENT] && !inst.guard().is_present()).then_some((at, *inst))
    }

    /// The same, where nothing else reads the operand.
    #[inline]
    fn sole_definition(&self, operand: Operand) -> Option<(usize, Inst)> {
        if operand.is_allocated() && self.reads[operand.value as usize] == 1 { self.definition(operand) } else { None }
    }

    /// Makes the instruction `at` compute something else, and removes the one that it read if nothing reads that now.
    fn replace(&mut self, at: usize, merged: usize, op: Op, modifiers: u32, operands: &[Operand]) {
        let old = self.insts[at];
        let new = Inst {
            results: old.results,
            location: old.location,
            ..Inst::new(op, modifiers, Operand::ABSENT, operands)
        };
        old.for_each_read(|number| self.reads[number] -= 1);
        new.for_each_read(|number| self.reads[number] += 1);
        self.insts[at] = new;
        let merged = &mut self.insts[merged];
        if self.reads[merged.results[0].value as usize] == 0 {
            merged.for_each_read(|number| self.reads[number] -= 1);
            merged.remove();
        }
    }

    fn merge_addend(&mut self, at: usize, side: usize) -> bool {
        let (own, other) = (self.insts[at].sources[side], self.insts[at].sources[1 - side]);
        let Some((from, made)) = self.definition(own) else { return false };
        let is_sole = self.reads[own.value as usize] == 1;
        let [a, b, c, carry, _] = made.sources;
        match (made.op, made.modifiers, b.as_immediate()) {
            (Op::Iadd3, ..) if is_sole && c == ZERO && !carry.is_present() => {
                let negate = |x: Operand| match x.as_immediate() {
                    Some(value) if own.is_negated() => Operand::immediate(value.wrapping_neg()),
                    _ => x.negated_if(own.is_negated()),
                };
                let operands = [negate(a), negate(b), other];
                if !has_room_for(&operands) || operands.iter().filter(|operand| operand.is_negated()).count() > 1 {
                    return false;
                }
                self.replace(at, from, Op::Iadd3, 0, &operands);
            }
            _ if own.is_negated() => return false,
            (Op::Imad, modifiers, _)
                if is_sole && c.is_zero() && !carry.is_present() && has_room_for(&[a, b, other]) =>
            {
                self.replace(at, from, Op::Imad, modifiers, &[a, b, other]);
            }
            (Op::Shf, shift::LEFT_WORD, Some(by @ ..32)) if a.kind == Kind::Register => {
                self.replace(at, from, Op::Lea, scaled::by(by), &[a, other, ZERO]);
            }
            (Op::Shf, shift::RIGHT_WORD, Some(by @ 1..32)) if is_sole && c.kind == Kind::Register => {
                self.replace(at, from, Op::Lea, scaled::HIGH | scaled::by(32 - by), &[c, other, ZERO]);
            }
            (Op::Shf, shift::RIGHT_SIGNED_WORD, Some(by @ 1..32)) if is_sole && c.kind == Kind::Register => {
                self.replace(
                    at,
                    from,
                    Op::Lea,
                    scaled::HIGH | scaled::SIGN_EXTENDED | scaled::by(32 - by),
                    &[c, other, ZERO],
                );
            }
            _ => return false,
        }
        true
    }

    fn merge_sum_into_extreme(&mut self, at: usize, side: usize) -> bool {
        let Inst { sources, modifiers, .. } = self.insts[at];
        let Some((from, Inst { op: Op::Iadd3, sources: [a, b, ZERO, Operand::ABSENT, _], .. })) =
            self.sole_definition(sources[side])
        else {
            return false;
        };
        let operands = [a, b, sources[1 - side]];
        let fits = a.kind == Kind::Register && !a.is_negated() && has_room_for(&operands);
        if fits {
            self.replace(at, from, Op::Viaddmnmx, modifiers, &operands);
        }
        fits
    }

    fn merge_logic(&mut self, at: usize) {
        let inst = self.insts[at];
        // A copy to a variable stands after the others, which may have changed what a comparison reads.
        if inst.op == Op::Plop3 && inst.sources[3].value == logic::A {
            return self.invert_in_place(at);
        }
        if inst.op == Op::Plop3 && self.merge_comparison(at) {
            return;
        }
        for side in 0..3 {
            if let Some((from, made)) =
                self.sole_definition(self.insts[at].sources[side]).filter(|(_, made)| made.op == inst.op)
            {
                self.merge_tables(at, side, from, &made);
            }
        }
    }

    fn merge_tables(&mut self, at: usize, side: usize, from: usize, made: &Inst) {
        let inst = self.insts[at];
        let table_of = |inst: &Inst| if inst.op == Op::Lop3 { inst.modifiers } else { inst.sources[3].value };
        let mut leaves = SmallVec::<[Operand; 8]>::new();
        let mut column = |operand: Operand| {
            let plain = match operand.kind {
                Kind::True => 0xff,
                _ if operand.is_zero() => 0,
                _ => {
                    let place = leaves.iter().position(|&leaf| leaf == operand.unmarked()).unwrap_or_else(|| {
                        leaves.push(operand.unmarked());
                        leaves.len() - 1
                    });
                    [logic::A, logic::B, logic::C][place.min(2)]
                }
            };
            if operand.is_negated() { !plain } else { plain }
        };
        let inner = logic::compose(table_of(made), [0, 1, 2].map(|index| column(made.sources[index])));
        let inner = if inst.sources[side].is_negated() { !inner } else { inner };
        let table = logic::compose(
            table_of(&inst),
            [0, 1, 2].map(|index| if index == side { inner } else { column(inst.sources[index]) }),
        );
        if leaves.len() > 3 {
            return;
        }
        if inst.op == Op::Plop3 {
            leaves.resize(3, Operand::TRUE);
            leaves.push(Operand::immediate(table));
            self.replace(at, from, Op::Plop3, 0, &leaves);
        } else if has_room_for(&leaves) {
            leaves.resize(3, ZERO);
            self.replace(at, from, Op::Lop3, table, &leaves);
        }
    }

    /// A comparison that is joined with nothing yet, or its opposite.
    fn comparison(&self, operand: Operand, is_opposite: bool) -> Option<(usize, Inst)> {
        let (at, mut made) = self.sole_definition(operand)?;
        let outcomes = match made.op {
            Op::Isetp => compare::ORDERED,
            Op::Fsetp | Op::Dsetp => compare::ORDERED | compare::UNORDERED,
            _ => return None,
        };
        let has_two_words = made.op == Op::Isetp && made.modifiers & compare::UPPER_WORDS != 0;
        if is_opposite {
            made.modifiers ^= outcomes;
            made.sources[3] = made.sources[3].negated_if(has_two_words);
        }
        (made.sources[2] == Operand::TRUE && made.modifiers & (compare::OR | compare::XOR) == 0).then_some((at, made))
    }

    fn invert_in_place(&mut self, at: usize) {
        let copied = self.insts[at].sources[0];
        if let Some((from, made)) = self.comparison(copied, true).filter(|_| copied.is_negated()) {
            self.insts[from] = made;
            self.insts[at].sources[0] = copied.unmarked();
        }
    }

    fn merge_comparison(&mut self, at: usize) -> bool {
        let [a, b, Operand::TRUE, table, _] = self.insts[at].sources else { return false };
        // The later of the two, whose operands then live the least longer.
        let place = |operand| self.comparison(operand, false).map(|(at, _)| at);
        let (own, other, own_column, other_column) =
            if place(a) > place(b) { (a, b, logic::A, logic::B) } else { (b, a, logic::B, logic::A) };
        for (is_opposite, other_is_opposite) in [(false, false), (false, true), (true, false), (true, true)] {
            let x = if is_opposite { !own_column } else { own_column };
            let y = if other_is_opposite { !other_column } else { other_column };
            let joins = [(x & y, 0), (x | y, compare::OR), (x ^ y, compare::XOR)];
            if let Some(&(_, join)) = joins.iter().find(|(joined, _)| joined & 0xff == table.value)
                && let Some((from, mut made)) = self.comparison(own, is_opposite)
            {
                made.sources[2] = other.negated_if(other_is_opposite);
                self.replace(at, from, made.op, made.modifiers | join, &made.sources[..4]);
                return true;
            }
        }
        false
    }

    fn merge_test(&mut self, at: usize) {
        let inst = self.insts[at];
        let is_not_zero = inst.modifiers & !crate::isa::modifiers::SIGNED == compare::LESS | compare::GREATER;
        if is_not_zero
            && inst.sources[1..3] == [ZERO, Operand::TRUE]
            && let Some((from, made @ Inst { op: Op::Lop3, .. })) = self.sole_definition(inst.sources[0])
        {
            self.replace(at, from, Op::Lop3, made.modifiers, &made.sources[..3]);
            self.insts[at].results = [Operand::ABSENT, inst.results[0]];
        }
    }

    fn merge_saturation(&mut self, at: usize) {
        let inst = self.insts[at];
        if let Some((from, made @ Inst { op: Op::Fadd | Op::Fmul | Op::Ffma, .. })) =
            self.sole_definition(inst.sources[0])
            && inst.sources[0].marks == 0
            && inst.modifiers & !made.modifiers & float::FLUSH == 0
        {
            self.replace(at, from, made.op, made.modifiers | float::SATURATE, &made.sources[..3]);
        }
    }

    fn merge_extension(&mut self, at: usize) {
        let inst = self.insts[at];
        let size = match inst.sources[1].as_immediate() {
            Some(0x8880) => access::U8,
            Some(0x9910) => access::U16,
            _ => return,
        };
        if let Some((from, made @ Inst { op: Op::Ld | Op::Ldg | Op::Lds | Op::Ldl | Op::Ldc, .. })) =
            self.sole_definition(inst.sources[0])
            && made.modifiers & access::SIZE == size
        {
            self.insts[from].modifiers |= access::SIGNED;
            self.replace(at, from, Op::Mov, 0, &inst.sources[..1]);
        }
    }
}
