//! `cvt`.

use heddle_components::machine::{DataType, Modifiers, RoundingMode};

use super::float::{NEGATIVE_ZERO, flush_of, rounding_of, single};
use super::words::immediate;
use super::{Pair, Selector, bits_of, is_float, is_signed, pair_of, words_of};
use crate::code::*;
use crate::isa::Op;
use crate::isa::modifiers::{compare, convert, extreme, float, pack};

const ZERO: Operand = Operand::ZERO;

/// How the conversion instructions name a type.
fn format_of(ty: DataType) -> Option<u32> {
    use DataType::*;
    match ty {
        Bf16 => Some(convert::BF16),
        U8 | S8 | U16 | S16 | U32 | S32 | U64 | S64 | F16 | F32 | F64 => Some((bits_of(ty) / 8).ilog2()),
        _ => Option::None,
    }
}

impl Selector<'_> {
    pub(super) fn select_conversion(&mut self) {
        use DataType::*;
        let [to, from, ..] = self.form.types;
        let is_packed = matches!(to, F16x2 | Bf16x2 | E4m3x2 | E5m2x2 | Tf32);
        let is_quick = matches!(to, F16 | Bf16)
            && from == F32
            && matches!(self.form.rounding, RoundingMode::Nearest | RoundingMode::Zero);
        let result = if is_packed || is_quick {
            self.pack_floats(to, from).map(|word| [word, ZERO])
        } else if self.form.has(Modifiers::RELU | Modifiers::SATURATE_FINITE)
            || format_of(to).and(format_of(from)).is_none()
        {
            Option::None
        } else {
            Some(match (is_float(to), is_float(from)) {
                (false, false) => self.convert_integer(to, from),
                (false, true) => self.float_to_integer(to, from),
                (true, false) => self.integer_to_float(to, from),
                (true, true) => self.convert_float(to, from),
            })
        };
        let Some(mut result) = result else { return self.refuse() };
        if self.form.has(Modifiers::SATURATE) && is_float(to) {
            result[0] = match to {
                F32 => self.b.word(Op::Fadd, float::SATURATE | flush_of(self.form), &[result[0], ZERO]),
                F16 => self.b.word(Op::Hadd2, float::SATURATE, &[self.b.half(result[0]), ZERO]),
                _ => return self.refuse(),
            };
        }
        self.give(&result[..words_of(to)]);
    }

    /// The operand, extended to 64 bits.
    fn integer_operand(&mut self, ty: DataType) -> Pair {
        if bits_of(ty) == 64 {
            return self.pair(1, ty);
        }
        let low = self.extended(1, ty);
        [low, if is_signed(ty) { self.b.sign_of(low) } else { ZERO }]
    }

    fn convert_integer(&mut self, to: DataType, from: DataType) -> Pair {
        let saturates = self.form.has(Modifiers::SATURATE);
        if !saturates && bits_of(to) <= bits_of(from) {
            return self.pair(1, from);
        }
        if !saturates && bits_of(to) <= 32 {
            return [self.extended(1, from), ZERO];
        }
        let mut value = self.integer_operand(from);
        let range = |ty| {
            if is_signed(ty) {
                (-1i128 << (bits_of(ty) - 1), (1 << (bits_of(ty) - 1)) - 1)
            } else {
                (0, (1 << bits_of(ty)) - 1)
            }
        };
        let ((least, most), (least_given, most_given)) = (range(to), range(from));
        let bounds = [
            (least > least_given, least, compare::LESS, extreme::GREATEST),
            (most < most_given, most, compare::GREATER, extreme::LEAST),
        ];
        for (_, bound, beyond, which) in bounds.into_iter().filter(|&(applies, ..)| applies && saturates) {
            let bound = pair_of(bound as u64);
            if bits_of(from) <= 32 {
                value = [self.b.extreme(value[0], bound[0], which, is_signed(from)), ZERO];
            } else {
                let is_beyond = self.b.compare_pairs(beyond, value, bound, is_signed(from));
                value = [0, 1].map(|word| self.b.choose(is_beyond, bound[word], value[word]));
            }
        }
        value
    }

    /// Adds one of the slow conversions, of which there is a second for 64 bits on either side.
    fn convert_by(
        &mut self,
        [narrow, wide]: [Op; 2],
        modifiers: u32,
        to: DataType,
        from: DataType,
        operand: Operand,
    ) -> Pair {
        let formats = convert::between(format_of(to).unwrap_or(0), format_of(from).unwrap_or(0));
        let modifiers = modifiers | formats | rounding_of(self.form.rounding);
        match (bits_of(to), bits_of(from)) {
            (64, _) => self.b.pair(wide, modifiers, &[operand]),
            (_, 64) => [self.b.word(wide, modifiers, &[operand]), ZERO],
            _ => [self.b.word(narrow, modifiers, &[operand]), ZERO],
        }
    }

    fn float_operand(&mut self, ty: DataType) -> Operand {
        match ty {
            DataType::F64 => self.double(1),
            DataType::F32 => self.single(1),
            _ => self.word(1, ty),
        }
    }

    fn float_to_integer(&mut self, to: DataType, from: DataType) -> Pair {
        let operand = self.float_operand(from);
        let sign = if is_signed(to) { convert::TO_SIGNED } else { 0 };
        let nan = if bits_of(to) < 64 && bits_of(from) < 64 { convert::NAN_TO_ZERO } else { 0 };
        self.convert_by([Op::F2i, Op::F2i64], sign | nan | flush_of(self.form), to, from, operand)
    }

    fn integer_to_float(&mut self, to: DataType, from: DataType) -> Pair {
        let [low, high] = self.integer_operand(from);
        let is_signed = is_signed(from) && !high.is_zero();
        let sign = if is_signed { convert::FROM_SIGNED } else { 0 };
        if bits_of(from) == 64 && !high.is_zero() && !(is_signed && self.b.is_sign_of(high, low)) {
            let operand = self.b.vector(&[low, high]);
            return self.convert_by([Op::I2f, Op::I2f64], sign, to, from, operand);
        }
        let is_quick = to == DataType::F32 && matches!(self.form.rounding, RoundingMode::Nearest | RoundingMode::Zero);
        self.convert_by([if is_quick { Op::I2fp } else { Op::I2f }, Op::I2f64], sign, to, DataType::U32, low)
    }

    fn convert_float(&mut self, to: DataType, from: DataType) -> Pair {
        use DataType::*;
        let flush = flush_of(self.form);
        if to == from && self.form.rounding != RoundingMode::None {
            let operand = self.float_operand(from);
            return self.convert_by([Op::Frnd, Op::Frnd64], flush, to, from, operand);
        }
        let word = self.word(1, from);
        let mut result = match (to, from) {
            (F32, F32) if self.form.has(Modifiers::SATURATE) => return [self.single(1), ZERO],
            _ if to == from => self.pair(1, from),
            (F32, F16) => return [self.b.word(Op::Hadd2F32, 0, &[NEGATIVE_ZERO, self.b.half(word)]), ZERO],
            (F32, Bf16) => match self.b.origin_of_bytes(word, 2) {
                (whole, 2) => [self.b.and(whole, immediate(0xffff_0000)), ZERO],
                _ => [self.b.shift_left(word, immediate(16)), ZERO],
            },
            _ => {
                let mut operand = self.float_operand(from);
                if from == F32 && flush != 0 {
                    operand = self.b.multiply_floats(operand, single(1.0), flush);
                }
                self.convert_by([Op::F2f, Op::F2f64], 0, to, from, operand)
            }
        };
        if to == F32 && flush != 0 {
            result[0] = self.b.multiply_floats(result[0], single(1.0), flush);
        }
        result
    }

    /// The conversions that `F2fp` does.
    fn pack_floats(&mut self, to: DataType, from: DataType) -> Option<Operand> {
        use DataType::*;
        let form = self.form;
        let mut modifiers = match form.rounding {
            RoundingMode::Nearest => 0,
            RoundingMode::Zero => pack::TO_ZERO,
            _ => return Option::None,
        };
        modifiers |= if form.has(Modifiers::RELU) { pack::RELU } else { 0 };
        modifiers |= if form.has(Modifiers::SATURATE_FINITE) { pack::FINITE } else { 0 };
        let to_e4m3 = if to == E4m3x2 { pack::TO_E4M3 } else { 0 };
        let (kind, has_two) = match (to, from) {
            (F16 | F16x2, F32) => (pack::F16, to == F16x2),
            (Bf16 | Bf16x2, F32) => (pack::BF16, to == Bf16x2),
            (Tf32, F32) => (pack::TF32, false),
            (E4m3x2 | E5m2x2, F32) => (pack::BYTES_FROM_F32 | to_e4m3, true),
            (E4m3x2 | E5m2x2, F16x2) => (pack::BYTES_FROM_F16 | to_e4m3, false),
            (F16x2, E4m3x2) => (pack::F16_FROM_BYTES | pack::FROM_E4M3, false),
            (F16x2, E5m2x2) => (pack::F16_FROM_BYTES, false),
            _ => return Option::None,
        };
        if [to, from].iter().any(|ty| matches!(ty, E4m3x2 | E5m2x2)) {
            self.b.needs(InstructionSet::ByteFloats);
        }
        let mut first = self.word(1, from);
        // Only a `bfloat` can tell a subnormal float from zero.
        if to == Bf16 && form.has(Modifiers::FLUSH) {
            first = self.b.multiply_floats(first, single(1.0), float::FLUSH);
        }
        let operands = if has_two { [first, self.word(2, from), ZERO] } else { [ZERO, first, ZERO] };
        let result = self.b.word(Op::F2fp, modifiers | kind, &operands);
        Some(self.b.within(result, bits_of(to)))
    }
}
