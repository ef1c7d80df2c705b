//! Floating-point arithmetic. Negation and magnitude become marks on the operands of whatever reads them.

use heddle_components::machine::{DataType, Modifiers, Operation, RoundingMode};

use super::builder::{Builder, Gives};
use super::words::immediate;
use super::{Pair, Selector, bits_of};
use crate::code::*;
use crate::isa::Op;
use crate::isa::modifiers::{compare, extreme, float, function, logic};
use crate::source::{Extras, Form};

pub const NEGATIVE_ZERO: Operand = Operand::ZERO.negated();
const SIGN: u32 = 1 << 31;
const HALF_SIGNS: u32 = 0x8000_8000;

#[inline]
pub fn single(value: f32) -> Operand {
    immediate(value.to_bits())
}

/// A double whose lower word is zero.
#[inline]
pub fn double(value: f64) -> Operand {
    immediate((value.to_bits() >> 32) as u32).wide(2)
}

/// `signs` has the sign bits of an immediate.
#[inline]
fn negative(x: Operand, signs: u32) -> Operand {
    if x.kind == Kind::Immediate && x.value != 0 { Operand { value: x.value ^ signs, ..x } } else { x.negated() }
}

#[inline]
pub fn minus(x: Operand) -> Operand {
    negative(x, SIGN)
}

#[inline]
pub fn magnitude(x: Operand, signs: u32) -> Operand {
    if x.kind == Kind::Immediate {
        Operand { value: x.value & !signs, marks: 0, ..x }
    } else {
        Operand { marks: ABSOLUTE, ..x }
    }
}

pub fn rounding_of(mode: RoundingMode) -> u32 {
    match mode {
        RoundingMode::Zero | RoundingMode::ZeroInteger => float::TO_ZERO,
        RoundingMode::Down | RoundingMode::DownInteger => float::DOWN,
        RoundingMode::Up | RoundingMode::UpInteger => float::UP,
        _ => float::NEAREST,
    }
}

#[inline]
pub fn flush_of(form: &Form) -> u32 {
    if form.has(Modifiers::FLUSH) { float::FLUSH } else { 0 }
}

#[inline]
fn arithmetic_modifiers(form: &Form) -> u32 {
    rounding_of(form.rounding) | flush_of(form) | if form.has(Modifiers::SATURATE) { float::SATURATE } else { 0 }
}

fn extreme_modifiers(form: &Form) -> u32 {
    let which = if form.operation == Operation::Min { extreme::LEAST } else { extreme::GREATEST };
    let nan = if form.has(Modifiers::PROPAGATE_NAN) { float::PROPAGATE_NAN } else { 0 };
    which | nan | flush_of(form) | if form.extras.contains(Extras::XOR_SIGN) { float::XOR_SIGN } else { 0 }
}

impl Builder<'_> {
    /// A float as the operand of an instruction that takes marks. `flush` is that instruction's modifier.
    #[inline]
    pub fn marked(&self, x: Operand, flush: u32) -> Operand {
        match self.made_by(x, Op::Fadd, 0).or_else(|| self.made_by(x, Op::Fadd, flush & float::FLUSH)) {
            Some([inner, NEGATIVE_ZERO, ..]) => inner,
            _ => x,
        }
    }

    /// A double as one operand.
    pub fn marked_double(&mut self, x: Pair) -> Operand {
        if x[0].is_zero() && x[1].kind == Kind::Immediate {
            return x[1].wide(2);
        }
        match self.made_by(x[0], Op::Dadd, 0) {
            Some([zero, inner, ..])
                if zero == NEGATIVE_ZERO.wide(2)
                    && x[1] == x[0].word(1)
                    && self.code.registers[x[0].value as usize].place == 0 =>
            {
                inner
            }
            _ => self.vector(&x),
        }
    }

    /// A half as an operand that gives it to both lanes.
    pub fn half(&self, x: Operand) -> Operand {
        match (x.as_immediate(), self.origin_of_bytes(x, 2)) {
            (Some(bits), _) => immediate((bits & 0xffff) * 0x1_0001),
            (_, (whole, 0)) => Operand { part: LOWER_HALF, ..whole },
            (_, (whole, 2)) => Operand { part: UPPER_HALF, ..whole },
            _ => Operand { part: LOWER_HALF, ..x },
        }
    }

    pub fn function(&mut self, which: u32, x: Operand) -> Operand {
        self.word(Op::Mufu, which, &[x])
    }

    pub fn multiply_floats(&mut self, a: Operand, b: Operand, modifiers: u32) -> Operand {
        self.word(Op::Fmul, modifiers, &[a, b])
    }

    pub fn compare_singles(&mut self, outcomes: u32, a: Operand, b: Operand) -> Operand {
        self.predicate(Op::Fsetp, outcomes, &[a, b, Operand::TRUE])
    }

    /// `x` with an instruction on it and `operand` applied where `condition` holds.
    pub fn apply_where(&mut self, condition: Operand, x: Operand, op: Op, modifiers: u32, operand: Operand) -> Operand {
        let x = if x.marks == 0 { x } else { self.word(Op::Fadd, 0, &[x, NEGATIVE_ZERO]) };
        let result = self.copy_of(x);
        let operand = if operand == x { result } else { operand };
        let inst = Inst::new(op, modifiers, result, &[result, operand]).guarded(condition);
        self.push(Inst { flags: InstFlags::MERGES, ..inst });
        result
    }

    pub fn is_subnormal(&mut self, x: Operand) -> Operand {
        self.compare_singles(compare::LESS, magnitude(x, SIGN), single(f32::MIN_POSITIVE))
    }

    /// The function unit flushes subnormals, so unless that is wanted, a small operand or result is scaled.
    fn approximate(&mut self, which: u32, x: Operand, flushes: bool) -> Operand {
        const UP: f32 = (1 << 24) as f32;
        const TURNS_PER_RADIAN: u32 = 0x3e22_f983;
        match which {
            function::SIN | function::COS => {
                let turns = self.multiply_floats(x, immediate(TURNS_PER_RADIAN), float::TO_ZERO);
                self.function(which, turns)
            }
            _ if flushes || which == function::TANH => self.function(which, x),
            function::EXP2 => {
                let is_small = self.compare_singles(compare::LESS, x, single(-126.0));
                let halved = self.apply_where(is_small, x, Op::Fmul, 0, single(0.5));
                let root = self.function(which, halved);
                self.apply_where(is_small, root, Op::Fmul, 0, root)
            }
            _ => {
                let is_small = self.is_subnormal(x);
                let scaled = self.apply_where(is_small, x, Op::Fmul, 0, single(UP));
                let result = self.function(which, scaled);
                match which {
                    function::LOG2 => self.apply_where(is_small, result, Op::Fadd, 0, single(-24.0)),
                    function::ROOT => self.apply_where(is_small, result, Op::Fmul, 0, single(1.0 / 4096.0)),
                    _ => self.apply_where(is_small, result, Op::Fmul, 0, single(4096.0)),
                }
            }
        }
    }

    /// The word that has the sign of `sign` and the rest of `rest`.
    fn copy_sign(&mut self, sign: Operand, rest: Operand) -> Operand {
        self.logic(logic::A & logic::B | logic::C & !logic::B, [sign, immediate(SIGN), rest])
    }
}

impl Selector<'_> {
    pub(super) fn select_float(&mut self) {
        let is_plain = !self.form.has(Modifiers::SATURATE_FINITE) && self.terms.len() <= 4;
        let has_three = matches!(self.form.operation, Operation::Min | Operation::Max) && self.terms.len() > 3;
        match self.form.ty() {
            _ if !is_plain || has_three || self.form.types[1] != DataType::None => self.refuse(),
            DataType::F32 => self.select_single(),
            DataType::F64 => self.select_double(),
            DataType::F16 | DataType::F16x2 | DataType::Bf16 | DataType::Bf16x2 => self.select_half(),
            _ => self.refuse(),
        }
    }

    #[inline]
    pub(super) fn single(&mut self, index: usize) -> Operand {
        let word = self.word(index, DataType::F32);
        self.b.marked(word, flush_of(self.form))
    }

    pub(super) fn double(&mut self, index: usize) -> Operand {
        let pair = self.pair(index, DataType::F64);
        self.b.marked_double(pair)
    }

    fn half(&mut self, index: usize) -> Operand {
        let word = self.word(index, self.form.ty());
        if bits_of(self.form.ty()) == 16 { self.b.half(word) } else { word }
    }

    fn select_single(&mut self) {
        use Operation::*;
        let form = self.form;
        let modifiers = arithmetic_modifiers(form);
        let flushes = form.has(Modifiers::FLUSH);
        let is_approximate = matches!(form.rounding, RoundingMode::Approximate | RoundingMode::FullRange);
        let a = self.single(1);
        let b = if self.terms.len() > 2 { self.single(2) } else { Operand::ZERO };
        let result = match form.operation {
            Add => self.b.word(Op::Fadd, modifiers, &[a, b]),
            Sub => self.b.word(Op::Fadd, modifiers, &[a, minus(b)]),
            Mul => self.b.word(Op::Fmul, modifiers, &[a, b]),
            Fma | Mad => {
                let c = self.single(3);
                self.b.word(Op::Ffma, modifiers, &[a, b, c])
            }
            Neg => self.b.word(Op::Fadd, modifiers, &[minus(a), NEGATIVE_ZERO]),
            Abs => self.b.word(Op::Fadd, modifiers, &[magnitude(a, SIGN), NEGATIVE_ZERO]),
            Min | Max => {
                let operands = if form.extras.contains(Extras::XOR_SIGN) {
                    [1, 2].map(|index| Operand { marks: ABSOLUTE, ..self.register_operand(index) })
                } else {
                    [a, b]
                };
                self.b.word(Op::Fmnmx, extreme_modifiers(form), &operands)
            }
            CopySign => {
                let (sign, rest) = (self.word(1, DataType::F32), self.word(2, DataType::F32));
                self.b.copy_sign(sign, rest)
            }
            Div if is_approximate => self.b.divide_roughly(a, b, flushes, form.rounding == RoundingMode::FullRange),
            Rcp if is_approximate && flushes => self.b.function(function::RECIPROCAL, a),
            Rcp if is_approximate => self.b.divide_roughly(single(1.0), a, false, true),
            Div | Rcp | Sqrt if !is_approximate => self.divide_or_root_single(),
            Sqrt | Rsqrt | Ex2 | Lg2 | Sin | Cos | Tanh => self.b.approximate(function_of(form.operation), a, flushes),
            _ => return self.refuse(),
        };
        self.give(&[result]);
    }

    /// For an instruction that reads an operand's sign besides its magnitude.
    fn register_operand(&mut self, index: usize) -> Operand {
        let word = self.word(index, self.form.ty());
        if word.kind == Kind::Immediate { self.b.copy_of(word) } else { word }
    }

    fn select_double(&mut self) {
        use Operation::*;
        let form = self.form;
        if matches!(form.operation, Div | Rcp | Sqrt | Rsqrt) {
            let result = self.divide_or_root_double();
            return self.give(&result);
        }
        if matches!(form.operation, CopySign | Min | Max) {
            let (a, b) = (self.pair(1, DataType::F64), self.pair(2, DataType::F64));
            let result = if form.operation == CopySign {
                [b[0], self.b.copy_sign(a[1], b[1])]
            } else {
                self.extreme_double(a, b)
            };
            return self.give(&result);
        }
        let rounding = rounding_of(form.rounding);
        let a = self.double(1);
        let b = if self.terms.len() > 2 { self.double(2) } else { Operand::ZERO };
        let result = match form.operation {
            Add => self.b.pair(Op::Dadd, rounding, &[a, b]),
            Sub => self.b.pair(Op::Dadd, rounding, &[a, minus(b)]),
            Mul => self.b.pair(Op::Dmul, rounding, &[a, b]),
            Fma | Mad => {
                let c = self.double(3);
                self.b.pair(Op::Dfma, rounding, &[a, b, c])
            }
            Neg => self.b.pair(Op::Dadd, 0, &[NEGATIVE_ZERO.wide(2), minus(a)]),
            Abs => self.b.pair(Op::Dadd, 0, &[NEGATIVE_ZERO.wide(2), magnitude(a, SIGN)]),
            _ => return self.refuse(),
        };
        self.give(&result);
    }

    /// `Dsetp` says which operand wins, and whether both are NaNs, of which the result is then a quiet one.
    fn extreme_double(&mut self, a: Pair, b: Pair) -> Pair {
        const QUIET: u32 = 1 << 19;
        let which = if self.form.operation == Operation::Min { 0 } else { compare::ORDERED | compare::UNORDERED };
        let operands = [self.b.register_vector(&a), self.b.register_vector(&b), Operand::TRUE];
        let [takes_first, both_are_nans] = self.b.giving(Gives::TwoPredicates, Op::Dsetp, which, &operands);
        let [low, high] = [0, 1].map(|word| self.b.choose(takes_first, a[word], b[word]));
        [low, self.b.apply_where(both_are_nans, high, Op::Lop3, logic::A | logic::B, immediate(QUIET))]
    }

    fn select_half(&mut self) {
        use Operation::*;
        let form = self.form;
        let ty = form.ty();
        let is_bfloat = matches!(ty, DataType::Bf16 | DataType::Bf16x2);
        if matches!(form.operation, Ex2 | Tanh) {
            return self.approximate_half(is_bfloat);
        }
        let format = if is_bfloat { float::BFLOAT } else { 0 };
        let modifiers = format | arithmetic_modifiers(form);
        let a = self.half(1);
        let b = if self.terms.len() > 2 { self.half(2) } else { Operand::ZERO };
        let result = match form.operation {
            Add => self.b.word(Op::Hadd2, modifiers, &[a, b]),
            Sub => self.b.word(Op::Hadd2, modifiers, &[a, negative(b, HALF_SIGNS)]),
            Mul => self.b.word(Op::Hmul2, modifiers, &[a, b]),
            Fma => {
                let c = self.half(3);
                self.b.word(Op::Hfma2, modifiers | if form.has(Modifiers::RELU) { float::RELU } else { 0 }, &[a, b, c])
            }
            Neg => self.b.word(Op::Hadd2, modifiers, &[negative(a, HALF_SIGNS), NEGATIVE_ZERO]),
            Abs => self.b.word(Op::Hadd2, modifiers, &[magnitude(a, HALF_SIGNS), NEGATIVE_ZERO]),
            Min | Max => {
                let operands = if form.extras.contains(Extras::XOR_SIGN) {
                    let part = if bits_of(ty) == 16 { LOWER_HALF } else { 0 };
                    [1, 2].map(|index| Operand { marks: ABSOLUTE, part, ..self.register_operand(index) })
                } else {
                    [a, b]
                };
                self.b.word(Op::Hmnmx2, format | extreme_modifiers(form), &operands)
            }
            _ => return self.refuse(),
        };
        self.give(&[result]);
    }

    fn approximate_half(&mut self, is_bfloat: bool) {
        let which = function_of(self.form.operation) | if is_bfloat { function::BFLOAT } else { function::HALF };
        let both = self.word(1, self.form.ty());
        let mut result = self.b.function(which, both);
        if bits_of(self.form.ty()) == 32 {
            let upper = self.b.shift_right(both, immediate(16), false);
            let upper = self.b.function(which, upper);
            result = self.b.join_bytes(result, 2, upper, 2);
        }
        self.give(&[result]);
    }

    /// The two results of `setp`, before they are joined with its third operand.
    pub(super) fn compare_floats(&mut self, outcomes: u32) -> [Operand; 2] {
        let form = self.form;
        let modifiers = outcomes | flush_of(form);
        let holds = match form.ty() {
            DataType::F32 => {
                let (a, b) = (self.single(1), self.single(2));
                self.b.compare_singles(modifiers, a, b)
            }
            DataType::F64 => {
                let operands = [self.double(1), self.double(2), Operand::TRUE];
                self.b.predicate(Op::Dsetp, outcomes, &operands)
            }
            ty => {
                let operands = [self.half(1), self.half(2), Operand::TRUE];
                let format = if matches!(ty, DataType::Bf16 | DataType::Bf16x2) { compare::BFLOAT } else { 0 };
                let inst = Inst::new(Op::Hsetp2, modifiers, Operand::ABSENT, &operands).with_extra(format);
                if bits_of(ty) == 32 {
                    return self.b.compute(Gives::TwoPredicates, inst);
                }
                self.b.compute(Gives::Predicate, inst)[0]
            }
        };
        [holds, holds.negated()]
    }
}

fn function_of(operation: Operation) -> u32 {
    match operation {
        Operation::Sqrt => function::ROOT,
        Operation::Rsqrt => function::RECIPROCAL_ROOT,
        Operation::Ex2 => function::EXP2,
        Operation::Lg2 => function::LOG2,
        Operation::Sin => function::SIN,
        Operation::Cos => function::COS,
        _ => function::TANH,
    }
}
