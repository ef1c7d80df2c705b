//! The instructions on floats, and the conversions.

use super::arithmetic::integer_type;
use super::{Decoder, Markable};
use crate::cubin::instruction::*;
use crate::rounding::{Format, Rounding};

const ROUNDINGS: [Rounding; 4] = [Rounding::Nearest, Rounding::Down, Rounding::Up, Rounding::Zero];
const TO_FLOAT: &[&str] = &["", "RM", "RP", "RZ"];
const TO_INTEGER: &[&str] = &["", "FLOOR", "CEIL", "TRUNC"];

fn words_of(format: Format) -> u8 {
    1 + u8::from(format == Format::F64)
}

impl FloatMode {
    fn of(format: Format) -> Self {
        Self { to: format, from: format, rounding: Rounding::Nearest, flushes: false, saturates: false, is_relu: false }
    }
}

impl Decoder {
    pub(super) fn float(&mut self) -> Option<Op> {
        let (op, mode) = match self.operation() {
            0x009 | 0x00b | 0x020 | 0x021 | 0x023 => self.float_arithmetic(Format::F32)?,
            0x028..=0x02b => self.float_arithmetic(Format::F64)?,
            0x030..=0x032 | 0x040 => self.float_arithmetic(if self.bit(85) { Format::Bf16 } else { Format::F16 })?,
            0x034 => self.float_arithmetic(if self.bit(65) { Format::Bf16 } else { Format::F16 })?,
            0x03e => self.pack()?,
            0x102 => {
                self.name("FCHK", Unit::Function);
                self.gives_predicate(81);
                self.takes_operands([1, 1, 0], Markable::Floats)?;
                (Float::CheckDivision, FloatMode::of(Format::F32))
            }
            0x108 => {
                self.name("MUFU", Unit::Function);
                let function = self.choice(
                    74,
                    4,
                    &["COS", "SIN", "EX2", "LG2", "RCP", "RSQ", "RCP64H", "RSQ64H", "SQRT", "TANH"],
                )?;
                let format =
                    [Format::F32, Format::F16, Format::Bf16][usize::from(self.choice(72, 2, &["", "F16", "BF16"])?)];
                self.gives(1);
                self.takes_operands([0, 1, 0], Markable::Floats)?;
                (Float::Function(function), FloatMode::of(format))
            }
            0x045 | 0x104..=0x107 | 0x110..=0x113 => self.conversion()?,
            _ => return None,
        };
        Some(Op::Float(op, mode))
    }

    fn float_arithmetic(&mut self, format: Format) -> Option<(Float, FloatMode)> {
        let operation = self.operation();
        let (name, unit) = match operation {
            0x009 => ("FMNMX", Unit::Logic),
            0x00b => ("FSETP", Unit::Logic),
            0x020 => ("FMUL", Unit::Multiplier),
            0x021 => ("FADD", Unit::Multiplier),
            0x023 => ("FFMA", Unit::Multiplier),
            0x028 => ("DMUL", Unit::Doubles),
            0x029 => ("DADD", Unit::Doubles),
            0x02a => ("DSETP", Unit::Doubles),
            0x02b => ("DFMA", Unit::Doubles),
            0x030 => ("HADD2", Unit::Halves),
            0x031 => ("HFMA2", Unit::Halves),
            0x032 => ("HMUL2", Unit::Halves),
            0x034 => ("HSETP2", Unit::Logic),
            _ => ("HMNMX2", Unit::Logic),
        };
        self.name(name, unit);
        self.suffix(if format == Format::Bf16 { "BF16_V2" } else { "" });
        let has_halves = matches!(format, Format::F16 | Format::Bf16);
        let (words, marks) = (words_of(format), if has_halves { Markable::Halves } else { Markable::Floats });
        let mut mode = FloatMode::of(format);
        if name.contains("SETP") {
            return self.float_comparison(mode, marks);
        }
        mode.flushes = self.flag(80, "FTZ");
        self.gives(words);
        match &name[1..4] {
            "ADD" if format == Format::F64 => self.takes_operands([words, 0, words], marks)?,
            "ADD" => self.takes_two(words, marks)?,
            "FMA" => self.takes_operands([words; 3], marks)?,
            _ => self.takes_operands([words, words, 0], marks)?,
        }
        if name.contains("MNMX") {
            self.takes_predicate(87);
            return Some((
                Float::Extreme { keeps_nan: self.flag(81, "NAN"), xors_sign: self.flag(82, "XORSIGN") },
                mode,
            ));
        }
        if !has_halves {
            mode.rounding = self.rounding(TO_FLOAT)?;
        } else if self.flag(78, "F32") {
            mode.to = Format::F32;
        }
        mode.is_relu = has_halves && self.flag(79, "RELU");
        mode.saturates = self.flag(77, "SAT");
        match &name[1..4] {
            "ADD" => Some((Float::Add, mode)),
            "FMA" => Some((Float::Fused, mode)),
            // A product that is scaled too is not known.
            _ => (format != Format::F32 || self.field(84, 3) == 4).then_some((Float::Multiply, mode)),
        }
    }

    fn float_comparison(&mut self, mut mode: FloatMode, marks: Markable) -> Option<(Float, FloatMode)> {
        let picks = mode.from == Format::F64 && matches!(self.field(76, 4), 0 | 15);
        let outcomes = if picks { self.choice(76, 1, &["MIN", "MAX"])? } else { self.comparison(true)? };
        mode.flushes = self.flag(80, "FTZ");
        let comparison = self.joined(outcomes, if marks == Markable::Halves { 69 } else { 74 })?;
        if mode.from == Format::F32 {
            self.takes_operands([1, 1, 0], marks)?
        } else {
            self.takes_two(words_of(mode.from), marks)?
        }
        self.takes_predicate(87);
        Some((if picks { Float::Wins { greater: outcomes == 1 } } else { Float::Compare(comparison) }, mode))
    }

    fn rounding(&mut self, suffixes: &[&str]) -> Option<Rounding> {
        self.choice(78, 2, suffixes).map(|index| ROUNDINGS[usize::from(index)])
    }

    fn format(&mut self, at: u32) -> Option<Format> {
        let index = self.choice(at, 3, &["?", "F16", "F32", "F64", "BF16"])?;
        Some([Format::F16, Format::F32, Format::F64, Format::Bf16][usize::from(index) - 1])
    }

    fn integer_format(&mut self, at: u32, sign_at: u32) -> crate::types::Type {
        let ty = integer_type(self.bit(sign_at), 8 << self.field(at, 2));
        self.suffix(&format!("{}{}", if ty.is_signed() { 'S' } else { 'U' }, ty.bits));
        ty
    }

    fn conversion(&mut self) -> Option<(Float, FloatMode)> {
        let operation = self.operation();
        let mut mode = FloatMode::of(Format::F32);
        let (op, result_words, operand_words) = match operation {
            0x105 | 0x111 => {
                self.name("F2I", Unit::Function);
                let ty = self.integer_format(75, 72);
                mode.from = self.format(84)?;
                mode.rounding = self.rounding(TO_INTEGER)?;
                (Float::ToInteger(ty, self.flag(77, "NTZ")), ty.bits.div_ceil(32), words_of(mode.from))
            }
            0x045 | 0x106 | 0x112 => {
                if operation == 0x045 {
                    self.name("I2FP", Unit::Logic)
                } else {
                    self.name("I2F", Unit::Function)
                }
                mode.to = self.format(75)?;
                let ty = self.integer_format(84, 74);
                mode.rounding = self.rounding(TO_FLOAT)?;
                (Float::FromInteger(ty), words_of(mode.to), ty.bits.div_ceil(32))
            }
            _ => {
                let is_integral = matches!(operation, 0x107 | 0x113);
                self.name(if is_integral { "FRND" } else { "F2F" }, Unit::Function);
                (mode.to, mode.from) = (self.format(75)?, self.format(84)?);
                mode.rounding = self.rounding(if is_integral { TO_INTEGER } else { TO_FLOAT })?;
                (
                    if is_integral { Float::RoundToInteger } else { Float::Convert },
                    words_of(mode.to),
                    words_of(mode.from),
                )
            }
        };
        mode.flushes = self.flag(80, "FTZ");
        self.gives(result_words);
        self.takes_operands([0, operand_words, 0], Markable::Floats)?;
        // There is one opcode for 64 bits on either side, and one for fewer.
        ((result_words + operand_words > 2) == (operation >= 0x110)).then_some((op, mode))
    }

    fn pack(&mut self) -> Option<(Float, FloatMode)> {
        use Format::{Bf16, E4m3, E5m2, F16, F32, Tf32};
        const OPTIONS: u32 = 0x1a8;
        self.name("F2FP", Unit::Logic);
        let (stays_finite, is_relu) = (self.flag(77, "SATFINITE"), self.flag(75, "RELU"));
        let (suffix, to, from) = match self.field(72, 19) & !OPTIONS {
            0 => ("F16.F32.PACK_AB", F16, F32),
            0x10 => ("BF16.F32.PACK_AB", Bf16, F32),
            0x24050 => ("TF32.F32.PACK_B", Tf32, F32),
            0x48040 => ("E5M2.F32.PACK_AB_MERGE_C", E5m2, F32),
            0x48050 => ("E4M3.F32.PACK_AB_MERGE_C", E4m3, F32),
            0x48002 => ("E5M2.F16.UNPACK_B_MERGE_C", E5m2, F16),
            0x48012 => ("E4M3.F16.UNPACK_B_MERGE_C", E4m3, F16),
            0x20004 => ("F16.E5M2.UNPACK_B", F16, E5m2),
            0x20006 => ("F16.E4M3.UNPACK_B", F16, E4m3),
            _ => return None,
        };
        self.suffix(suffix);
        let rounding = ROUNDINGS[usize::from(self.choice(79, 2, &["", "?", "?", "RZ"])?)];
        self.gives(1);
        self.takes_operands([1; 3], Markable::No)?;
        Some((Float::Pack(stays_finite), FloatMode { from, rounding, is_relu, ..FloatMode::of(to) }))
    }
}
