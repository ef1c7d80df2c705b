//! Integers of 64 bits, as pairs of words.

use heddle_components::machine::{DataType, Mode, Modifiers, Operation};

use super::builder::{Builder, Gives};
use super::words::{NOT_EQUAL, immediate, signed_if};
use super::{Pair, Selector, is_signed, pair_of};
use crate::code::*;
use crate::isa::Op;
use crate::isa::modifiers::{compare, scaled, shift};
use crate::source::Extras;

const ZERO: Operand = Operand::ZERO;

#[inline]
fn constant_of([low, high]: Pair) -> Option<u64> {
    Some(u64::from(low.as_immediate()?) | u64::from(high.as_immediate()?) << 32)
}

impl Selector<'_> {
    pub(super) fn select_wide(&mut self) {
        use Operation::*;
        let form = self.form;
        let ty = form.ty();
        if form.has(Modifiers::SATURATE | Modifiers::RELU) {
            return self.refuse();
        }
        if form.extras.intersects(Extras::CARRY_IN | Extras::CARRY_OUT) {
            return self.with_carry();
        }
        let is_signed = is_signed(ty);
        let a = self.pair(1, ty);
        let b = if self.terms.len() > 2 { self.pair(2, ty) } else { [ZERO; 2] };
        let result = match form.operation {
            Add => self.b.add_pairs(a, b),
            Sub => self.b.subtract_pairs(a, b),
            Neg => self.b.subtract_pairs([ZERO; 2], a),
            Abs => self.b.negate_pair_by_sign(a, a[1]),
            Mul | Mad => {
                let c = if form.operation == Mad { self.pair(3, ty) } else { [ZERO; 2] };
                if form.modes[0] == Mode::High {
                    let high = self.b.multiply_high_pairs(a, b, is_signed);
                    self.b.add_pairs(high, c)
                } else {
                    self.b.multiply_add_pairs(a, b, c)
                }
            }
            Div | Rem => self.b.divide_pairs(a, b, is_signed, form.operation == Rem),
            Min | Max => {
                let outcome = if form.operation == Min { compare::LESS } else { compare::GREATER };
                let takes_first = self.b.compare_pairs(outcome, a, b, is_signed);
                [0, 1].map(|word| self.b.choose(takes_first, a[word], b[word]))
            }
            And => [0, 1].map(|word| self.b.and(a[word], b[word])),
            Or => [0, 1].map(|word| self.b.or(a[word], b[word])),
            Xor => [0, 1].map(|word| self.b.xor(a[word], b[word])),
            Not => a.map(|word| self.b.not(word)),
            Shl => self.b.shift_pair_left(a, b[0]),
            Shr => self.b.shift_pair_right(a, b[0], is_signed),
            Brev => [a[1], a[0]].map(|word| self.b.word(Op::Brev, 0, &[word])),
            Bfe => {
                let length = self.word(3, DataType::U32);
                self.b.extract_wide_field(a, b[0], length, is_signed)
            }
            Popc | Clz | Bfind => {
                let count = self.count_bits(a);
                return self.write(self.term(0), &[count], DataType::U32);
            }
            _ => return self.refuse(),
        };
        self.give(&result);
    }

    fn count_bits(&mut self, mut a: Pair) -> Operand {
        let b = &mut self.b;
        if self.form.operation == Operation::Popc {
            let [low, high] = a.map(|word| b.word(Op::Popc, 0, &[word]));
            return b.add(low, high);
        }
        if is_signed(self.form.ty()) {
            let sign = b.sign_of(a[1]);
            a = a.map(|word| b.xor(word, sign));
        }
        let is_long = b.is_not_zero(a[1]);
        let word = b.choose(is_long, a[1], a[0]);
        let in_word = b.word(Op::Flo, 0, &[word]);
        let start = b.choose(is_long, immediate(32), ZERO);
        let highest = b.add(in_word, start);
        if self.form.operation == Operation::Bfind && !self.form.has(Modifiers::SHIFT_AMOUNT) {
            return highest;
        }
        let zeros = b.subtract(immediate(63), highest);
        let has_bit = if self.form.operation == Operation::Clz { Operand::TRUE } else { b.is_not_zero(word) };
        b.choose(has_bit, zeros, immediate(u32::MAX))
    }
}

impl Builder<'_> {
    /// Whether a pair is its low word with the sign extended.
    #[inline]
    fn is_signed_word(&self, [low, high]: Pair) -> bool {
        match constant_of([low, high]) {
            Some(value) => i32::try_from(value as i64).is_ok(),
            None => (high.is_zero() && self.bits(low) < 32) || self.is_sign_of(high, low),
        }
    }

    /// What a pair is a left shift of, and by how much.
    #[inline]
    fn as_shifted(&self, [low, high]: Pair) -> Option<(Pair, u32)> {
        let [unshifted, count, ..] = self.made_by(low, Op::Shf, shift::LEFT_WORD)?;
        let by = count.as_immediate()?;
        if high.is_zero() && self.bits(unshifted) + by <= 32 {
            return Some(([unshifted, ZERO], by));
        }
        let [from_low, high_count, from_high, ..] = self.made_by(high, Op::Shf, shift::U64 | shift::HIGH)?;
        (from_low == unshifted && high_count == count).then_some(([unshifted, from_high], by))
    }

    pub fn add_pairs(&mut self, a: Pair, b: Pair) -> Pair {
        if let (Some(a), Some(b)) = (constant_of(a), constant_of(b)) {
            return pair_of(a.wrapping_add(b));
        }
        if a[0].is_zero() || b[0].is_zero() {
            return [0, 1].map(|word| self.add(a[word], b[word]));
        }
        // The address of a shared or constant variable, or of the frame, is far below 4 GiB. What is added to it may be
        // negative, so only a small constant is sure not to carry.
        let is_near = |[low, high]: Pair| matches!(low.kind, Kind::Link | Kind::Fixed) && high.is_zero();
        let is_small = |pair: Pair| pair[1].is_zero() && self.bits(pair[0]) < 32;
        if (is_near(a) || is_small(a)) && (is_near(b) || is_small(b)) {
            return [self.add(a[0], b[0]), ZERO];
        }
        if let Some(sum) = self.add_scaled(a, b).or_else(|| self.add_scaled(b, a)) {
            return sum;
        }
        let [low, carry] = self.add_with_carry(a[0], b[0], Operand::ABSENT);
        for (short, other) in [(a, b), (b, a)] {
            if self.is_sign_of(short[1], short[0]) {
                let modifiers = scaled::HIGH | scaled::SIGN_EXTENDED | scaled::by(1);
                return [low, self.word(Op::Lea, modifiers, &[short[0], other[1], ZERO, carry])];
            }
        }
        [low, self.word(Op::Iadd3, 0, &[a[1], b[1], ZERO, carry])]
    }

    /// The sum in as few instructions as a plain one takes, where `index` is a shift or a wide product.
    fn add_scaled(&mut self, index: Pair, base: Pair) -> Option<Pair> {
        let base_is_in_registers = base.iter().all(|word| word.kind == Kind::Register);
        if let Some(product) = self.definition(index[0]).filter(|inst| inst.op == Op::ImadWide).copied()
            && product.sources[2].is_zero()
            && index == [product.results[0].word(0), product.results[0].word(1)]
            && (base_is_in_registers || base[0].kind == Kind::Constant)
        {
            let addend = self.vector(&base);
            return Some(self.pair(Op::ImadWide, product.modifiers, &[product.sources[0], product.sources[1], addend]));
        }
        let ([low, high], by) = self.as_shifted(index)?;
        let is_signed = self.is_sign_of(high, low);
        if base_is_in_registers && by < 31 && (is_signed || high.is_zero()) {
            let addend = self.vector(&base);
            return Some(self.pair(Op::ImadWide, signed_if(is_signed), &[low, immediate(1 << by), addend]));
        }
        let [sum, carry] = self.giving(Gives::WordAndPredicate, Op::Lea, scaled::by(by), &[low, base[0], ZERO]);
        let (extension, high) = if is_signed { (scaled::SIGN_EXTENDED, ZERO) } else { (0, high) };
        Some([sum, self.word(Op::Lea, scaled::HIGH | extension | scaled::by(by), &[low, base[1], high, carry])])
    }

    pub fn subtract_pairs(&mut self, a: Pair, b: Pair) -> Pair {
        if let Some(value) = constant_of(b) {
            return self.add_pairs(a, pair_of(value.wrapping_neg()));
        }
        if b[0].is_zero() {
            return [a[0], self.subtract(a[1], b[1])];
        }
        let negative = b[0].as_immediate().map_or(b[0].negated(), |value| immediate(value.wrapping_neg()));
        let [low, carry] = self.add_with_carry(a[0], negative, Operand::ABSENT);
        [low, self.word(Op::Iadd3, 0, &[a[1], Self::complement(b[1]), ZERO, carry])]
    }

    /// `-a` where the word `sign` is negative, and else `a`.
    pub fn negate_pair_by_sign(&mut self, a: Pair, sign: Operand) -> Pair {
        let is_negative = self.compare(compare::LESS, sign, ZERO, true);
        let negative = self.subtract_pairs([ZERO; 2], a);
        [0, 1].map(|word| self.choose(is_negative, negative[word], a[word]))
    }

    /// The product of two words, plus a pair.
    pub fn multiply_add_wide(&mut self, a: Operand, b: Operand, c: Pair, is_signed: bool) -> Pair {
        let widen = |value: u32| if is_signed { value as i32 as u64 } else { value.into() };
        match (a.as_immediate(), b.as_immediate()) {
            (Some(a), Some(b)) => self.add_pairs(c, pair_of(widen(a).wrapping_mul(widen(b)))),
            (Some(_), None) => self.multiply_add_wide(b, a, c, is_signed),
            (_, Some(0)) => c,
            (_, Some(factor)) if widen(factor).is_power_of_two() => {
                let high = if is_signed { self.sign_of(a) } else { ZERO };
                let product = self.shift_pair_left([a, high], immediate(factor.ilog2()));
                self.add_pairs(product, c)
            }
            _ if c.iter().all(|word| matches!(word.kind, Kind::Register | Kind::Constant)) || c == [ZERO; 2] => {
                let addend = self.vector(&c);
                self.pair(Op::ImadWide, signed_if(is_signed), &[a, b, addend])
            }
            _ => {
                let addend = self.register_vector(&c);
                self.pair(Op::ImadWide, signed_if(is_signed), &[a, b, addend])
            }
        }
    }

    pub fn multiply_add_pairs(&mut self, a: Pair, b: Pair, c: Pair) -> Pair {
        if let Some(factor) = constant_of(b).filter(|factor| factor.is_power_of_two()) {
            let product = self.shift_pair_left(a, immediate(factor.ilog2()));
            return self.add_pairs(product, c);
        }
        if self.is_signed_word(a) && self.is_signed_word(b) {
            return self.multiply_add_wide(a[0], b[0], c, true);
        }
        let [low, high] = self.multiply_add_wide(a[0], b[0], c, false);
        // The cross products do not wait for the wide one.
        let cross = self.multiply_add(a[1], b[0], ZERO);
        let cross = self.multiply_add(a[0], b[1], cross);
        let sum = [low, self.add(high, cross)];
        if sum[1] == high || self.definition(low).is_none_or(|inst| inst.op != Op::ImadWide) {
            return sum;
        }
        // Nothing else then reads the product's low word, so the copy will be coalesced.
        let both = self.register_vector(&sum);
        [both.word(0), sum[1]]
    }

    pub fn multiply_high_pairs(&mut self, a: Pair, b: Pair, is_signed: bool) -> Pair {
        let first = self.multiply_add_wide(a[1], b[0], [ZERO; 2], false);
        let first = self.vector(&first);
        let [middle, middle_carry] = self.giving(Gives::PairAndPredicate, Op::ImadWide, 0, &[a[0], b[1], first]);
        let lowest = self.multiply_high(a[0], b[0], false);
        let [_, low_carry] = self.add_with_carry(lowest, middle.word(0), Operand::ABSENT);
        let top = self.choose(middle_carry, immediate(1), ZERO);
        let addend = self.register_vector(&[middle.word(1), top]);
        let mut high = self.pair(Op::ImadWide, 0, &[a[1], b[1], addend, low_carry]);
        // A negative factor was taken for itself plus 2^64, which added the other factor.
        for (factor, other) in [(a, b), (b, a)].into_iter().filter(|_| is_signed) {
            let sign = self.sign_of(factor[1]);
            let excess = other.map(|word| self.and(word, sign));
            high = self.subtract_pairs(high, excess);
        }
        high
    }

    pub fn shift_pair_left(&mut self, a: Pair, count: Operand) -> Pair {
        match (count.as_immediate(), constant_of(a)) {
            (Some(0), _) => a,
            (Some(by @ 32..), _) => [ZERO, self.shift_left(a[0], immediate(by - 32))],
            (Some(by), Some(value)) => pair_of(value << by),
            (Some(by), _) if a[1].is_zero() && self.bits(a[0]) + by <= 32 => [self.shift_left(a[0], count), ZERO],
            _ => [self.shift_left(a[0], count), self.word(Op::Shf, shift::U64 | shift::HIGH, &[a[0], count, a[1]])],
        }
    }

    pub fn shift_pair_right(&mut self, a: Pair, count: Operand, is_signed: bool) -> Pair {
        match count.as_immediate() {
            Some(0) => a,
            _ if a[1].is_zero() => [self.shift_right(a[0], count, false), ZERO],
            Some(by @ 32..) => {
                let low = self.shift_right(a[1], immediate(by - 32), is_signed);
                [low, if is_signed { self.sign_of(a[1]) } else { ZERO }]
            }
            _ => {
                let ty = if is_signed { shift::S64 } else { shift::U64 };
                [self.word(Op::Shf, shift::RIGHT | ty, &[a[0], count, a[1]]), self.shift_right(a[1], count, is_signed)]
            }
        }
    }

    fn extract_wide_field(&mut self, a: Pair, start: Operand, length: Operand, is_signed: bool) -> Pair {
        let (start, length) = (self.extend(start, 8, false), self.extend(length, 8, false));
        let shifted = self.shift_pair_right(a, start, is_signed);
        let kept = self.extreme(length, immediate(64), crate::isa::modifiers::extreme::LEAST, false);
        let spare = self.subtract(immediate(64), kept);
        let at_top = self.shift_pair_left(shifted, spare);
        let field = self.shift_pair_right(at_top, spare, is_signed);
        let has_bits = self.is_not_zero(length);
        field.map(|word| self.choose(has_bits, word, ZERO))
    }

    pub fn compare_pairs(&mut self, outcomes: u32, a: Pair, b: Pair, is_signed: bool) -> Operand {
        if a[1] == b[1] {
            return self.compare(outcomes, a[0], b[0], false);
        }
        if self.is_signed_word(a) && self.is_signed_word(b) {
            return self.compare(outcomes, a[0], b[0], is_signed);
        }
        if b == [ZERO; 2] && (outcomes == compare::EQUAL || outcomes == NOT_EQUAL) {
            let any = self.or(a[0], a[1]);
            return self.compare(outcomes, any, ZERO, false);
        }
        // The low words cannot decide where one is the least or the greatest and equality sides with it.
        let is_decided_above = match b[0].as_immediate() {
            Some(0) => outcomes == compare::LESS || outcomes == compare::GREATER | compare::EQUAL,
            Some(u32::MAX) => outcomes == compare::GREATER || outcomes == compare::LESS | compare::EQUAL,
            _ => false,
        };
        if is_decided_above {
            return self.compare(outcomes, a[1], b[1], is_signed);
        }
        let low = self.predicate(Op::Isetp, outcomes, &[a[0], b[0], Operand::TRUE]);
        self.predicate(
            Op::Isetp,
            outcomes | signed_if(is_signed) | compare::UPPER_WORDS,
            &[a[1], b[1], Operand::TRUE, low],
        )
    }
}
