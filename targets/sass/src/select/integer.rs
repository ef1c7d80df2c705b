//! Statements on integers of up to 32 bits, and on predicates.

use heddle_components::machine::{DataType, Mode, Modifiers, Operation};

use super::words::{NOT_EQUAL, immediate, signed_if};
use super::{Selector, bits_of, is_float, is_signed, value_of};
use crate::code::*;
use crate::isa::Op;
use crate::isa::modifiers::{self, compare, dot, extreme, logic, shift};
use crate::source::{CARRY, Extras, Term};

impl Selector<'_> {
    pub(super) fn select_integer(&mut self) {
        use Operation::*;
        let form = self.form;
        let ty = form.ty();
        if form.has(Modifiers::SATURATE | Modifiers::RELU) || bits_of(ty) > 32 {
            return self.refuse();
        }
        if form.extras.intersects(Extras::CARRY_IN | Extras::CARRY_OUT) {
            return self.with_carry();
        }
        let is_signed = is_signed(ty);
        let result = match form.operation {
            Mul | Mad => return self.select_product(),
            Add | Sub | And | Or | Xor => {
                let (a, b) = (self.word(1, ty), self.word(2, ty));
                match form.operation {
                    Add => self.b.add(a, b),
                    Sub => self.b.subtract(a, b),
                    And => self.b.and(a, b),
                    Or => self.b.or(a, b),
                    _ => self.b.xor(a, b),
                }
            }
            Min | Max | Div | Rem => {
                let (a, b) = (self.extended(1, ty), self.extended(2, ty));
                match form.operation {
                    Min => self.b.extreme(a, b, extreme::LEAST, is_signed),
                    Max => self.b.extreme(a, b, extreme::GREATEST, is_signed),
                    _ => self.b.divide_words(a, b, is_signed, form.operation == Rem),
                }
            }
            Shl => {
                let (a, count) = (self.word(1, ty), self.word(2, DataType::U32));
                self.b.shift_left(a, count)
            }
            Shr => {
                let (a, count) = (self.extended(1, ty), self.word(2, DataType::U32));
                self.b.shift_right(a, count, is_signed)
            }
            Neg | Not => {
                let a = self.word(1, ty);
                if form.operation == Neg { self.b.subtract(Operand::ZERO, a) } else { self.b.not(a) }
            }
            Abs => {
                let a = self.extended(1, ty);
                self.b.word(Op::Iabs, 0, &[a])
            }
            _ => match self.bit_operation() {
                Some(result) => result,
                Option::None => return self.refuse(),
            },
        };
        self.give(&[result]);
    }

    fn select_product(&mut self) {
        let ty = self.form.ty();
        let is_signed = is_signed(ty);
        let has_addend = self.form.operation == Operation::Mad;
        let mode = self.form.modes[0];
        if mode == Mode::Wide && bits_of(ty) == 32 {
            let (a, b) = (self.word(1, ty), self.word(2, ty));
            let c = if has_addend { self.pair(3, DataType::U64) } else { [Operand::ZERO; 2] };
            let result = self.b.multiply_add_wide(a, b, c, is_signed);
            return self.write(self.term(0), &result, DataType::U64);
        }
        let c = if has_addend { self.word(3, DataType::U32) } else { Operand::ZERO };
        if mode == Mode::Low {
            let (a, b) = (self.word(1, ty), self.word(2, ty));
            let result = self.b.multiply_add(a, b, c);
            return self.give(&[result]);
        }
        let (a, b) = (self.extended(1, ty), self.extended(2, ty));
        let high = match (mode, bits_of(ty)) {
            (Mode::Wide, _) => {
                let result = self.b.multiply_add(a, b, c);
                return self.write(self.term(0), &[result], DataType::U32);
            }
            (Mode::High, 32) => self.b.multiply_high(a, b, is_signed),
            (Mode::High, _) => {
                let product = self.b.multiply_add(a, b, Operand::ZERO);
                self.b.shift_right(product, immediate(16), false)
            }
            _ => return self.refuse(),
        };
        let result = self.b.add(high, c);
        self.give(&[result]);
    }

    /// `add.cc`, `addc` and their kin, at any width. After a subtraction, PTX's flag is the opposite of the carry.
    pub(super) fn with_carry(&mut self) {
        let form = self.form;
        let ty = form.ty();
        let subtracts = form.operation == Operation::Sub;
        let (mut left, mut right) = (self.pair(1, ty), self.pair(2, ty));
        if form.operation == Operation::Mad {
            let is_high = form.modes[0] == Mode::High;
            left = match (bits_of(ty), is_high) {
                (64, true) => self.b.multiply_high_pairs(left, right, is_signed(ty)),
                (64, false) => self.b.multiply_add_pairs(left, right, [Operand::ZERO; 2]),
                (_, true) => [self.b.multiply_high(left[0], right[0], is_signed(ty)); 2],
                (_, false) => [self.b.multiply_add(left[0], right[0], Operand::ZERO); 2],
            };
            right = self.pair(3, ty);
        }
        let mut carry = match (form.extras.contains(Extras::CARRY_IN), subtracts) {
            (true, _) => self.predicate_of(Term::Register(CARRY)).negated_if(subtracts),
            (false, true) => Operand::TRUE,
            (false, false) => Operand::ABSENT,
        };
        let words = super::words_of(ty);
        for word in 0..words {
            let addend = if subtracts { super::Builder::complement(right[word]) } else { right[word] };
            [left[word], carry] = self.b.add_with_carry(left[word], addend, carry);
        }
        if form.extras.contains(Extras::CARRY_OUT) {
            self.assign(CARRY, value_of(&[carry.negated_if(subtracts)]));
        }
        self.give(&left[..words]);
    }

    /// The operations that only 32-bit operands have.
    fn bit_operation(&mut self) -> Option<Operand> {
        use Operation::*;
        let form = self.form;
        let ty = form.ty();
        let a = self.word(1, ty);
        let wrap = if form.modes.contains(&Mode::Wrap) { modifiers::WRAP } else { 0 };
        let mut operand = |index| self.word(index, ty);
        let (op, modifiers, operands) = match form.operation {
            Popc => {
                let count = self.b.word(Op::Popc, 0, &[a]);
                return Some(self.b.within(count, 6));
            }
            Clz => return Some(self.b.leading_zeros(a)),
            Bfe => {
                let (start, length) = (operand(2), operand(3));
                return Some(self.extract_field(a, start, length));
            }
            Bfind => {
                let from_top = if form.has(Modifiers::SHIFT_AMOUNT) { modifiers::SHIFT_AMOUNT } else { 0 };
                (Op::Flo, signed_if(is_signed(ty)) | from_top, [a, Operand::ABSENT, Operand::ABSENT])
            }
            Brev => (Op::Brev, 0, [a, Operand::ABSENT, Operand::ABSENT]),
            Bmsk => (Op::Bmsk, wrap, [a, operand(2), Operand::ABSENT]),
            Szext => (Op::Sgxt, wrap | signed_if(is_signed(ty)), [a, operand(2), Operand::ABSENT]),
            Prmt => {
                let (b, selector) = (operand(2), operand(3));
                let result = self.b.word(Op::Prmt, form.permutation(), &[a, selector, b]);
                let is_byte = form.permutation() == 0
                    && b.is_zero()
                    && selector.as_immediate().is_some_and(|bits| bits >> 4 == 0x444);
                return Some(self.b.within(result, if is_byte { 8 } else { 32 }));
            }
            Shf => {
                let direction = if form.modes.contains(&Mode::Left) { shift::HIGH } else { shift::RIGHT };
                (Op::Shf, shift::U32 | direction | wrap, [a, operand(3), operand(2)])
            }
            Dp4a | Dp2a => {
                let signs = [(ty, dot::A_SIGNED), (form.types[1], dot::B_SIGNED)];
                let signs: u32 = signs.iter().filter(|(ty, _)| is_signed(*ty)).map(|(_, bit)| bit).sum();
                let ways = match (form.operation, form.modes[0]) {
                    (Dp4a, _) => 0,
                    (_, Mode::High) => dot::TWO_WAY | dot::HIGH,
                    _ => dot::TWO_WAY,
                };
                (Op::Idp, signs | ways, [a, operand(2), operand(3)])
            }
            _ => return Option::None,
        };
        Some(self.b.word(op, modifiers, &operands))
    }

    fn extract_field(&mut self, a: Operand, start: Operand, length: Operand) -> Operand {
        let is_signed = is_signed(self.form.ty());
        let (start, length) = (self.b.extend(start, 8, false), self.b.extend(length, 8, false));
        let shifted = self.b.shift_right(a, start, is_signed);
        match length.as_immediate() {
            Some(0) => Operand::ZERO,
            Some(length) => self.b.extend(shifted, length, is_signed),
            None => self.b.word(Op::Sgxt, signed_if(is_signed), &[shifted, length]),
        }
    }

    pub(super) fn three_way_logic(&mut self) {
        let operands = [1, 2, 3].map(|index| self.word(index, DataType::B32));
        let table = self.number(4) & 0xff;
        let result = self.b.logic(table, operands);
        self.give(&[result]);
    }

    pub(super) fn predicate_logic(&mut self) {
        let a = self.predicate(1);
        let table = match self.form.operation {
            Operation::Not => return self.give(&[a.negated()]),
            Operation::And => logic::A & logic::B,
            Operation::Or => logic::A | logic::B,
            Operation::Xor => logic::A ^ logic::B,
            _ => return self.refuse(),
        };
        let b = self.predicate(2);
        let result = self.b.join_predicates(table, a, b);
        self.give(&[result]);
    }

    pub(super) fn select_comparison(&mut self) {
        let form = self.form;
        let ty = form.ty();
        let Some(outcomes) = outcomes_of(form.modes[0], is_float(ty)) else { return self.refuse() };
        let results = if is_float(ty) {
            self.compare_floats(outcomes)
        } else {
            let holds = if bits_of(ty) == 64 {
                let (a, b) = (self.pair(1, ty), self.pair(2, ty));
                self.b.compare_pairs(outcomes, a, b, is_signed(ty))
            } else {
                // Either extension keeps equality, and one with zeros is often free.
                let is_equality = outcomes == compare::EQUAL || outcomes == NOT_EQUAL;
                let ty = if is_equality && ty == DataType::S16 { DataType::U16 } else { ty };
                let (a, b) = (self.extended(1, ty), self.extended(2, ty));
                self.b.compare(outcomes, a, b, is_signed(ty))
            };
            [holds, holds.negated()]
        };
        let (table, third) = match form.modes[1] {
            Mode::And => (logic::A & logic::B, self.predicate(3)),
            Mode::Or => (logic::A | logic::B, self.predicate(3)),
            Mode::Xor => (logic::A ^ logic::B, self.predicate(3)),
            _ => (logic::A, Operand::TRUE),
        };
        for (&term, result) in self.members(0).iter().zip(results) {
            let result = if table == logic::A { result } else { self.b.join_predicates(table, result, third) };
            self.write(term, &[result], DataType::Pred);
        }
    }
}

impl super::Builder<'_> {
    pub fn leading_zeros(&mut self, a: Operand) -> Operand {
        let highest = self.word(Op::Flo, 0, &[a]);
        let count = self.subtract(immediate(31), highest);
        self.within(count, 6)
    }
}

fn outcomes_of(mode: Mode, is_float: bool) -> Option<u32> {
    use compare::{EQUAL, GREATER, LESS, ORDERED, UNORDERED};
    let outcomes = match mode {
        Mode::Eq => EQUAL,
        Mode::Ne => LESS | GREATER,
        Mode::Lt | Mode::Low => LESS,
        Mode::Le | Mode::LowerOrSame => LESS | EQUAL,
        Mode::Gt | Mode::High => GREATER,
        Mode::Ge | Mode::HigherOrSame => GREATER | EQUAL,
        _ if !is_float => return None,
        Mode::Equ => EQUAL | UNORDERED,
        Mode::Neu => LESS | GREATER | UNORDERED,
        Mode::Ltu => LESS | UNORDERED,
        Mode::Leu => LESS | EQUAL | UNORDERED,
        Mode::Gtu => GREATER | UNORDERED,
        Mode::Geu => GREATER | EQUAL | UNORDERED,
        Mode::Num => ORDERED,
        Mode::Nan => UNORDERED,
        _ => return None,
    };
    Some(outcomes)
}
