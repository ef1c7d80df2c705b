//! Arithmetic on words and predicates, which folds constants and looks through what it has built before.

use super::builder::{Builder, Gives};
use crate::code::*;
use crate::isa::Op;
use crate::isa::modifiers::{self, compare, extreme, logic, shift};

const ZERO: Operand = Operand::ZERO;

#[inline(always)]
pub fn immediate(value: u32) -> Operand {
    Operand::immediate(value)
}

impl Builder<'_> {
    /// `x` as an addend: itself, or with a mark what it is the negative of.
    #[inline]
    fn addend(&self, x: Operand) -> Operand {
        match self.made_by(x, Op::Iadd3, 0) {
            Some([a, ZERO, ZERO, Operand::ABSENT, _]) if a.is_negated() => a,
            _ => x,
        }
    }

    pub fn add(&mut self, a: Operand, b: Operand) -> Operand {
        match (a.kind, b.kind) {
            _ if a.is_zero() => b,
            _ if b.is_zero() => a,
            (Kind::Immediate, Kind::Immediate) => immediate(a.value.wrapping_add(b.value)),
            (Kind::Link, Kind::Immediate) => self.offset_link(a, b.value as i32),
            (Kind::Immediate, _) | (Kind::Link, Kind::Register) => self.add(b, a),
            _ => {
                let bits = self.bits(a).max(self.bits(b)) + 1;
                let b = self.addend(b);
                let a = if b.is_negated() { a } else { self.addend(a) };
                let sum = self.word(Op::Iadd3, 0, &[a, b, ZERO]);
                self.within(sum, bits)
            }
        }
    }

    pub fn offset_link(&mut self, link: Operand, by: i32) -> Operand {
        match self.code.links[link.value as usize] {
            Link::Address(symbol, offset) if by != 0 => self.code.link(Link::Address(symbol, offset.wrapping_add(by))),
            _ => link,
        }
    }

    pub fn subtract(&mut self, a: Operand, b: Operand) -> Operand {
        match b.kind {
            Kind::Immediate => self.add(a, immediate(b.value.wrapping_neg())),
            _ if a.is_zero() => self.word(Op::Iadd3, 0, &[b.negated(), ZERO, ZERO]),
            _ => self.word(Op::Iadd3, 0, &[a, b.negated(), ZERO]),
        }
    }

    /// The sum and its carry. `carry` may be absent.
    pub fn add_with_carry(&mut self, a: Operand, b: Operand, carry: Operand) -> [Operand; 2] {
        self.giving(Gives::WordAndPredicate, Op::Iadd3, 0, &[a, b, ZERO, carry])
    }

    /// The operand that subtracts `b` in an addition that takes a carry.
    pub fn complement(b: Operand) -> Operand {
        b.as_immediate().map_or(b.negated(), |value| immediate(!value))
    }

    pub fn multiply_add(&mut self, a: Operand, b: Operand, c: Operand) -> Operand {
        match (a.as_immediate(), b.as_immediate()) {
            (Some(a), Some(b)) => self.add(c, immediate(a.wrapping_mul(b))),
            (Some(_), None) => self.multiply_add(b, a, c),
            (_, Some(0)) => c,
            (_, Some(factor)) if factor.is_power_of_two() => {
                let product = self.shift_left(a, immediate(factor.ilog2()));
                self.add(product, c)
            }
            _ => {
                let bits = (self.bits(a) + self.bits(b)).max(self.bits(c)) + u32::from(!c.is_zero());
                let c = self.addend(c);
                let result = self.word(Op::Imad, modifiers::SIGNED, &[a, b, c]);
                self.within(result, bits)
            }
        }
    }

    pub fn multiply_high(&mut self, a: Operand, b: Operand, is_signed: bool) -> Operand {
        self.word(Op::ImadHi, signed_if(is_signed), &[a, b, ZERO.wide(2)])
    }

    /// Applies a truth table to each bit.
    pub fn logic(&mut self, table: u32, operands: [Operand; 3]) -> Operand {
        let [a, b, c] = operands;
        if let [Some(a), Some(b), Some(c)] = operands.map(Operand::as_immediate) {
            return immediate(logic::evaluate(table, a, b, c));
        }
        let mut columns = [logic::A, logic::B, logic::C];
        for (column, operand) in columns.iter_mut().zip(operands) {
            if let Some(bits @ (0 | u32::MAX)) = operand.as_immediate() {
                *column = bits;
            }
        }
        match logic::compose(table, columns) {
            0 => ZERO,
            0xff => immediate(u32::MAX),
            logic::A => a,
            logic::B => b,
            logic::C => c,
            table => {
                let operands = operands.map(|operand| if operand == immediate(u32::MAX) { ZERO } else { operand });
                self.word(Op::Lop3, table, &operands)
            }
        }
    }

    pub fn and(&mut self, a: Operand, b: Operand) -> Operand {
        let bits = self.bits(a);
        if b.as_immediate().is_some_and(|mask| mask.trailing_ones() >= bits) {
            return a;
        }
        let result = self.logic(logic::A & logic::B, [a, b, ZERO]);
        if result == a || result == b { result } else { self.within(result, bits.min(self.bits(b))) }
    }

    pub fn or(&mut self, a: Operand, b: Operand) -> Operand {
        self.merge_bits(logic::A | logic::B, a, b)
    }

    pub fn xor(&mut self, a: Operand, b: Operand) -> Operand {
        self.merge_bits(logic::A ^ logic::B, a, b)
    }

    fn merge_bits(&mut self, table: u32, a: Operand, b: Operand) -> Operand {
        let result = self.logic(table, [a, b, ZERO]);
        self.within(result, self.bits(a).max(self.bits(b)))
    }

    pub fn not(&mut self, a: Operand) -> Operand {
        self.logic(!logic::A & 0xff, [a, ZERO, ZERO])
    }

    /// A count above 32 acts as 32.
    pub fn shift_left(&mut self, a: Operand, count: Operand) -> Operand {
        match (a.as_immediate(), count.as_immediate()) {
            (_, Some(0)) | (Some(0), _) => a,
            (_, Some(32..)) => ZERO,
            (Some(a), Some(count)) => immediate(a << count),
            (_, known) => {
                let result = self.word(Op::Shf, shift::LEFT_WORD, &[a, count, ZERO]);
                self.within(result, self.bits(a) + known.unwrap_or(32))
            }
        }
    }

    pub fn shift_right(&mut self, a: Operand, count: Operand, is_signed: bool) -> Operand {
        let bits = self.bits(a);
        match (a.as_immediate(), count.as_immediate()) {
            (_, Some(0)) | (Some(0), _) => a,
            (Some(a), Some(count)) if is_signed => immediate((a as i32 >> count.min(31)) as u32),
            _ if is_signed && bits == 32 => self.word(Op::Shf, shift::RIGHT_SIGNED_WORD, &[ZERO, count, a]),
            (_, Some(count)) if count >= bits => ZERO,
            (Some(a), Some(count)) => immediate(a >> count),
            (_, known) => {
                let result = self.word(Op::Shf, shift::RIGHT_WORD, &[ZERO, count, a]);
                self.within(result, bits - known.unwrap_or(0))
            }
        }
    }

    pub fn sign_of(&mut self, a: Operand) -> Operand {
        self.shift_right(a, immediate(31), true)
    }

    pub fn is_sign_of(&self, high: Operand, low: Operand) -> bool {
        matches!(self.made_by(high, Op::Shf, shift::RIGHT_SIGNED_WORD), Some([_, count, of, ..]) if count == immediate(31) && of == low)
    }

    /// A word and a byte in it, from which on it holds the low `bytes` of `x`.
    #[inline]
    pub fn origin_of_bytes(&self, x: Operand, bytes: u32) -> (Operand, u32) {
        let shifted =
            self.made_by(x, Op::Shf, shift::RIGHT_WORD).or_else(|| self.made_by(x, Op::Shf, shift::RIGHT_SIGNED_WORD));
        if let Some([_, count, whole, ..]) = shifted
            && let Some(count @ (8 | 16 | 24)) = count.as_immediate()
            && count / 8 + bytes <= 4
        {
            return (whole, count / 8);
        }
        match self.made_by(x, Op::Lop3, logic::A & logic::B) {
            Some([whole, mask, ZERO, ..])
                if mask.as_immediate().is_some_and(|mask| mask.trailing_ones() >= 8 * bytes) =>
            {
                (whole, 0)
            }
            _ => (x, 0),
        }
    }

    /// Fills a word above its low `bits` with zeros or with their sign.
    #[inline]
    pub fn extend(&mut self, x: Operand, bits: u32, is_signed: bool) -> Operand {
        if bits >= 32 || self.bits(x) + u32::from(is_signed) <= bits {
            x
        } else {
            self.extend_slowly(x, bits, is_signed)
        }
    }

    fn extend_slowly(&mut self, x: Operand, bits: u32, is_signed: bool) -> Operand {
        let spare = 32 - bits;
        if let Some(value) = x.as_immediate() {
            return immediate(if is_signed {
                ((value << spare) as i32 >> spare) as u32
            } else {
                value << spare >> spare
            });
        }
        if is_signed && self.is_sign_extended(x, bits) {
            return x;
        }
        let (whole, first) = if bits.is_multiple_of(8) { self.origin_of_bytes(x, bits / 8) } else { (x, 0) };
        if !is_signed && first == 0 {
            return self.and(whole, immediate(u32::MAX >> spare));
        }
        if !bits.is_multiple_of(8) {
            return self.word(Op::Sgxt, modifiers::SIGNED, &[x, immediate(bits)]);
        }
        // A selector of 4 takes a zero, and one with 8 added takes a byte's sign.
        let fill = if is_signed { 8 | (first + bits / 8 - 1) } else { 4 };
        let selector = (0..4).map(|byte| (if byte < bits / 8 { first + byte } else { fill }) << (4 * byte)).sum();
        let result = self.word(Op::Prmt, 0, &[whole, immediate(selector), ZERO]);
        self.within(result, if is_signed { 32 } else { bits })
    }

    fn is_sign_extended(&self, x: Operand, bits: u32) -> bool {
        use modifiers::access;
        self.definition(x).is_some_and(|inst| match inst.op {
            Op::Ld | Op::Ldg | Op::Lds | Op::Ldl | Op::Ldc => {
                let bytes = access::bytes(inst.modifiers);
                bytes < 4 && bytes * 8 <= bits && inst.modifiers & access::SIGNED != 0
            }
            Op::Prmt if inst.modifiers == 0 => inst.sources[1].as_immediate().is_some_and(|selector| {
                let sign = selector >> (bits / 2 - 4) & 15 | 8;
                bits.is_multiple_of(8) && (bits / 8..4).all(|byte| selector >> (4 * byte) & 15 == sign)
            }),
            _ => false,
        })
    }

    /// The low `bytes` of `low`, and above them the low bytes of `high`.
    pub fn join_bytes(&mut self, low: Operand, bytes: u32, high: Operand, high_bytes: u32) -> Operand {
        if high.is_zero() {
            return self.extend(low, 8 * bytes, false);
        }
        if let (Some(low), Some(high)) = (low.as_immediate(), high.as_immediate()) {
            return immediate(low & !(u32::MAX << (8 * bytes)) | high << (8 * bytes));
        }
        let (low, low_first) = self.origin_of_bytes(low, bytes);
        let (high, high_first) = self.origin_of_bytes(high, high_bytes);
        if low == high && low_first == 0 && high_first == bytes {
            return low;
        }
        let source = |byte: u32| if byte < bytes { low_first + byte } else { (4 + high_first + byte - bytes).min(7) };
        self.word(Op::Prmt, 0, &[low, immediate((0..4u32).map(|byte| source(byte) << (4 * byte)).sum()), high])
    }

    pub fn extreme(&mut self, a: Operand, b: Operand, which: u32, is_signed: bool) -> Operand {
        let result = self.word(Op::Vimnmx, which | if is_signed { extreme::SIGNED } else { 0 }, &[a, b]);
        self.within(result, self.bits(a).max(self.bits(b)))
    }

    pub fn choose(&mut self, condition: Operand, a: Operand, b: Operand) -> Operand {
        if a == b || condition == Operand::TRUE {
            return a;
        }
        if condition == Operand::FALSE {
            return b;
        }
        let result = self.word(Op::Sel, 0, &[a, b, condition]);
        self.within(result, self.bits(a).max(self.bits(b)))
    }

    /// `outcomes` is a set of those in `compare`.
    pub fn compare(&mut self, outcomes: u32, a: Operand, b: Operand, is_signed: bool) -> Operand {
        if let (Some(a), Some(b)) = (a.as_immediate(), b.as_immediate()) {
            let order = if is_signed { (a as i32).cmp(&(b as i32)) } else { a.cmp(&b) };
            return Operand::TRUE.negated_if(outcomes & compare::LESS << (order as i32 + 1) == 0);
        }
        if b.is_zero() && (outcomes == compare::EQUAL || outcomes == NOT_EQUAL) {
            return self.is_not_zero(a).negated_if(outcomes == compare::EQUAL);
        }
        self.predicate(Op::Isetp, outcomes | signed_if(is_signed), &[a, b, Operand::TRUE])
    }

    pub fn is_not_zero(&mut self, a: Operand) -> Operand {
        if let Some(value) = a.as_immediate() {
            return Operand::TRUE.negated_if(value == 0);
        }
        match self.made_by(a, Op::Sel, 0) {
            Some([x, y, condition, ..])
                if x.kind == Kind::Immediate && y.kind == Kind::Immediate && x.is_zero() != y.is_zero() =>
            {
                condition.negated_if(x.is_zero())
            }
            _ => self.predicate(Op::Isetp, NOT_EQUAL | modifiers::SIGNED, &[a, ZERO, Operand::TRUE]),
        }
    }

    /// Applies a truth table of A and B to two predicates.
    pub fn join_predicates(&mut self, table: u32, a: Operand, b: Operand) -> Operand {
        let column = |operand: Operand, own: u32| {
            let plain = if operand.kind == Kind::True { 0xff } else { own };
            if operand.is_negated() { !plain } else { plain }
        };
        let table = logic::compose(table, [column(a, logic::A), column(b, logic::B), 0]);
        let (a, b) = (a.unmarked(), b.unmarked());
        match (table, !table & 0xff) {
            (0 | 0xff, _) => Operand::TRUE.negated_if(table == 0),
            (logic::A, _) | (_, logic::A) => a.negated_if(table != logic::A),
            (logic::B, _) | (_, logic::B) => b.negated_if(table != logic::B),
            _ => self.predicate(Op::Plop3, 0, &[a, b, Operand::TRUE, immediate(table)]),
        }
    }

    pub fn either(&mut self, a: Operand, b: Operand) -> Operand {
        self.join_predicates(logic::A | logic::B, a, b)
    }
}

pub const NOT_EQUAL: u32 = compare::LESS | compare::GREATER;

#[inline(always)]
pub fn signed_if(is_signed: bool) -> u32 {
    if is_signed { modifiers::SIGNED } else { 0 }
}
