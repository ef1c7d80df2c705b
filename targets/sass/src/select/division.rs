//! Division and square roots: an estimate from the function unit, refined by Newton's method.
//!
//! The sequences for usual operands take the steps that ptxas's take, since only those are known to round rightly with
//! the hardware's own estimates. Other operands, and other roundings, go to a routine.

use heddle_components::machine::{DataType, Modifiers, Operation, RoundingMode};

use super::builder::Builder;
use super::float::{double, magnitude, minus, single};
use super::words::immediate;
use super::{Pair, Selector};
use crate::code::*;
use crate::isa::Op;
use crate::isa::modifiers::{compare, convert, extreme, float, function};
use crate::routines::{Routine, Task};

const ZERO: Operand = Operand::ZERO;
const SIGN: u32 = 1 << 31;

impl Builder<'_> {
    /// The result for a divisor of zero is unspecified, as in PTX.
    pub fn divide_words(&mut self, a: Operand, b: Operand, is_signed: bool, wants_remainder: bool) -> Operand {
        if !is_signed {
            return self.divide_unsigned(a, b, wants_remainder);
        }
        let [top, bottom] =
            [a, b].map(|word| if self.bits(word) < 32 { word } else { self.word(Op::Iabs, 0, &[word]) });
        let unsigned = self.divide_unsigned(top, bottom, wants_remainder);
        let sign = if wants_remainder { a } else { self.xor(a, b) };
        if self.bits(sign) < 32 {
            return unsigned;
        }
        let is_negative = self.compare(compare::LESS, sign, ZERO, true);
        let result = self.copy_of(unsigned);
        let negate = Inst::new(Op::Iadd3, 0, result, &[result.negated(), ZERO, ZERO]);
        match is_negative.kind {
            Kind::True if is_negative.is_negated() => {}
            Kind::True => self.push(negate),
            _ => self.push(Inst { flags: InstFlags::MERGES, ..negate.guarded(is_negative) }),
        }
        result
    }

    /// After one step, a low estimate of 2^32 / b gives a quotient that is at most 2 short.
    fn divide_unsigned(&mut self, a: Operand, b: Operand, wants_remainder: bool) -> Operand {
        /// Multiplies a float by 2^32, and takes off two units, which is more than the function unit's error.
        const SCALE_AND_LOWER: u32 = (32 << 23) - 2;
        let words = convert::between(convert::F32, convert::F32);
        let bound = self.word(Op::I2f, words | float::UP, &[b]);
        let reciprocal = self.function(function::RECIPROCAL, bound);
        let scaled = self.add(reciprocal, immediate(SCALE_AND_LOWER));
        let estimate = self.word(Op::F2i, words | float::TO_ZERO | float::FLUSH | convert::NAN_TO_ZERO, &[scaled]);
        let negative = self.subtract(ZERO, b);
        let error = self.multiply_add(negative, estimate, ZERO);
        let addend = self.register_vector(&[ZERO, estimate]);
        let inverse = self.word(Op::ImadHi, 0, &[estimate, error, addend]);

        let quotient = self.multiply_high(inverse, a, false);
        let remainder = self.multiply_add(quotient, negative, a);
        // Taking off the divisor wraps around, unless the remainder is as large.
        let corrected = self.word(Op::Viaddmnmx, extreme::LEAST, &[remainder, negative, remainder]);
        if wants_remainder {
            return self.word(Op::Viaddmnmx, extreme::LEAST, &[corrected, negative, corrected]);
        }
        [remainder, corrected].into_iter().fold(quotient, |quotient, remainder| {
            let is_short = self.compare(compare::GREATER | compare::EQUAL, remainder, b, false);
            self.word(Op::Iadd3, 0, &[quotient, ZERO, ZERO, is_short])
        })
    }

    pub fn divide_pairs(&mut self, a: Pair, b: Pair, is_signed: bool, wants_remainder: bool) -> Pair {
        if a[1].is_zero() && b[1].is_zero() {
            return [self.divide_unsigned(a[0], b[0], wants_remainder), ZERO];
        }
        let task = match (is_signed, wants_remainder) {
            (false, false) => Task::Quotient,
            (false, true) => Task::Remainder,
            (true, false) => Task::SignedQuotient,
            (true, true) => Task::SignedRemainder,
        };
        let result = self.call_routine(Routine::plain(task), &[a[0], a[1], b[0], b[1]], &[ZERO; 2], Operand::TRUE);
        [result.word(0), result.word(1)]
    }

    /// Gives the routine's result where `condition` holds, and else `usual`.
    fn call_routine(
        &mut self,
        routine: Routine,
        operands: &[Operand],
        usual: &[Operand],
        condition: Operand,
    ) -> Operand {
        let result = self.new_registers(usual.len());
        let mut call = Inst::new(Op::CallRoutine, 0, result, operands).with_extra(routine.number());
        if condition != Operand::TRUE {
            for (index, &word) in usual.iter().enumerate() {
                self.push(Inst::copy(result.word(index), word));
            }
            call = Inst { flags: InstFlags::MERGES, ..call.guarded(condition) };
        }
        if condition != Operand::FALSE {
            self.push(call);
        }
        result
    }

    /// `div.approx`, or over the full range `div.full`. Both operands are scaled so that the reciprocal is normal.
    pub fn divide_roughly(&mut self, mut a: Operand, mut b: Operand, flushes: bool, is_full: bool) -> Operand {
        let flush = if flushes { float::FLUSH } else { 0 };
        let is_large =
            is_full.then(|| self.compare_singles(compare::GREATER, magnitude(b, SIGN), single(2f32.powi(126))));
        let is_small = (!flushes).then(|| self.is_subnormal(b));
        for (condition, scale) in [(is_large, 0.25), (is_small, 2f32.powi(24))] {
            if let Some(condition) = condition {
                [a, b] = [a, b].map(|x| self.apply_where(condition, x, Op::Fmul, flush, single(scale)));
            }
        }
        let reciprocal = self.function(function::RECIPROCAL, b);
        self.multiply_floats(reciprocal, a, flush)
    }

    fn fma(&mut self, a: Operand, b: Operand, c: Operand) -> Operand {
        self.word(Op::Ffma, 0, &[a, b, c])
    }

    /// Each of these gives its result, and whether the operands are beyond it.
    fn divide_singles(&mut self, a: Operand, b: Operand) -> (Operand, Operand) {
        let estimate = self.function(function::RECIPROCAL, b);
        let is_hard = self.predicate(Op::Fchk, 0, &[a, b]);
        let error = self.fma(minus(b), estimate, single(1.0));
        let reciprocal = self.fma(estimate, error, estimate);
        let quotient = self.fma(a, reciprocal, ZERO);
        let remainder = self.fma(minus(b), quotient, a);
        (self.fma(reciprocal, remainder, quotient), is_hard)
    }

    fn invert_single(&mut self, a: Operand) -> (Operand, Operand) {
        // The exponent field is 0, or 253 and above.
        let moved = self.add(a, immediate(3 << 23));
        let exponent = self.and(moved, immediate(0xff << 23));
        let is_hard = self.compare(compare::LESS, exponent, immediate(4 << 23), false);
        let estimate = self.function(function::RECIPROCAL, a);
        let error = self.fma(minus(a), estimate, single(1.0));
        (self.fma(estimate, error, estimate), is_hard)
    }

    fn root_of_single(&mut self, a: Operand) -> (Operand, Operand) {
        const LEAST: u32 = 26 << 23;
        let moved = self.subtract(a, immediate(LEAST));
        let is_hard = self.compare(compare::GREATER, moved, immediate(f32::MAX.to_bits() - LEAST), false);
        let estimate = self.function(function::RECIPROCAL_ROOT, a);
        let root = self.multiply_floats(a, estimate, float::FLUSH);
        let half = self.multiply_floats(estimate, single(0.5), float::FLUSH);
        let remainder = self.fma(minus(root), root, a);
        (self.fma(remainder, half, root), is_hard)
    }

    fn dfma(&mut self, a: Operand, b: Operand, c: Operand) -> Operand {
        self.pair(Op::Dfma, 0, &[a, b, c])[0].wide(2)
    }

    fn dmul(&mut self, a: Operand, b: Operand) -> Operand {
        self.pair(Op::Dmul, 0, &[a, b])[0].wide(2)
    }

    fn divide_doubles(&mut self, a: Pair, b: Pair) -> (Operand, Operand) {
        let (top, bottom) = (self.marked_double(a), self.marked_double(b));
        let upper = self.function(function::RECIPROCAL_64, b[1]);
        let estimate = self.register_vector(&[immediate(1), upper]);
        let error = self.dfma(minus(bottom), estimate, double(1.0));
        let error = self.dfma(error, error, error);
        let closer = self.dfma(estimate, error, estimate);
        let error = self.dfma(minus(bottom), closer, double(1.0));
        let reciprocal = self.dfma(closer, error, closer);
        let quotient = self.dmul(top, reciprocal);
        let remainder = self.dfma(minus(bottom), quotient, top);
        let result = self.dfma(reciprocal, remainder, quotient);

        // The upper words are tested as floats. A divisor that reads as infinite there makes the product a NaN.
        let is_tiny = self.compare_singles(compare::LESS, magnitude(a[1], SIGN), immediate(54 << 20));
        let witness = self.fma(ZERO, b[1], result.word(1));
        let is_normal = self.compare_singles(compare::GREATER, magnitude(witness, SIGN), immediate(1 << 20));
        (result, self.either(is_tiny, is_normal.negated()))
    }

    /// To within a unit. `low` is the lower word of the estimate.
    fn reciprocal_root_of_double(&mut self, a: Pair, low: Operand) -> Operand {
        let whole = self.marked_double(a);
        let upper = self.function(function::RECIPROCAL_ROOT_64, a[1]);
        let estimate = self.register_vector(&[low, upper]);
        let square = self.dmul(estimate, estimate);
        let error = self.dfma(whole, minus(square), double(1.0));
        let series = self.dfma(error, double(0.375), double(0.5));
        let step = self.dmul(estimate, error);
        self.dfma(series, step, estimate)
    }

    fn root_of_double(&mut self, a: Pair) -> (Operand, Operand) {
        const LEAST: u32 = 53 << 20;
        let moved = self.subtract(a[1], immediate(LEAST));
        let is_hard = self.compare(compare::GREATER | compare::EQUAL, moved, immediate((0x7ff << 20) - LEAST), false);
        let inverse = self.reciprocal_root_of_double(a, moved);
        let whole = self.marked_double(a);
        let root = self.dmul(whole, inverse);
        let halved = self.subtract(inverse.word(1), immediate(1 << 20));
        let half = self.register_vector(&[inverse.word(0), halved]);
        let remainder = self.dfma(root, minus(root), whole);
        (self.dfma(remainder, half, root), is_hard)
    }
}

impl Selector<'_> {
    fn routine_for(&self, task: Task) -> Routine {
        Routine {
            task,
            rounding: self.form.rounding,
            flushes: self.form.has(Modifiers::FLUSH) && self.form.ty() == DataType::F32,
        }
    }

    /// `div`, `rcp` or `sqrt`, rounded as IEEE 754 says.
    pub(super) fn divide_or_root_single(&mut self) -> Operand {
        let a = self.word(1, DataType::F32);
        let (task, operands) = match self.form.operation {
            Operation::Div => (Task::DivideSingles, [a, self.word(2, DataType::F32)]),
            Operation::Rcp => (Task::DivideSingles, [single(1.0), a]),
            _ => (Task::RootOfSingle, [a, Operand::ABSENT]),
        };
        let (usual, is_hard) = match self.form.operation {
            _ if self.form.rounding != RoundingMode::Nearest => (ZERO, Operand::TRUE),
            Operation::Div => self.b.divide_singles(a, operands[1]),
            Operation::Rcp => self.b.invert_single(a),
            _ => self.b.root_of_single(a),
        };
        self.b.call_routine(self.routine_for(task), &operands, &[usual], is_hard)
    }

    pub(super) fn divide_or_root_double(&mut self) -> Pair {
        let form = self.form;
        let a = self.pair(1, DataType::F64);
        let is_approximate = form.rounding == RoundingMode::Approximate;
        let (task, a, b) = match form.operation {
            Operation::Rcp if is_approximate => return [ZERO, self.b.function(function::RECIPROCAL_64, a[1])],
            Operation::Rsqrt if form.has(Modifiers::FLUSH) => {
                return [ZERO, self.b.function(function::RECIPROCAL_ROOT_64, a[1])];
            }
            Operation::Div => (Task::DivideDoubles, a, self.pair(2, DataType::F64)),
            Operation::Rcp => (Task::DivideDoubles, super::pair_of(1f64.to_bits()), a),
            Operation::Sqrt => (Task::RootOfDouble, a, [Operand::ABSENT; 2]),
            _ => (Task::ReciprocalRootOfDouble, a, [Operand::ABSENT; 2]),
        };
        let (usual, is_hard) = match task {
            _ if !is_approximate && form.rounding != RoundingMode::Nearest => (ZERO, Operand::TRUE),
            Task::DivideDoubles => self.b.divide_doubles(a, b),
            Task::RootOfDouble => self.b.root_of_double(a),
            _ => {
                let moved = self.b.subtract(a[1], immediate(1 << 20));
                let is_hard = self.b.compare(compare::GREATER | compare::EQUAL, moved, immediate(0x7fe << 20), false);
                (self.b.reciprocal_root_of_double(a, ZERO), is_hard)
            }
        };
        let usual = [usual.word(0), usual.word(1)];
        // In a routine, `.approx` stands for the sequence alone, whose operands the routine has scaled.
        if is_approximate && self.heading.is_routine {
            return usual;
        }
        if is_approximate && task != Task::ReciprocalRootOfDouble {
            self.refuse();
        }
        let result = self.b.call_routine(self.routine_for(task), &[a[0], a[1], b[0], b[1]], &usual, is_hard);
        [result.word(0), result.word(1)]
    }
}
