//! The instructions on floats, for one lane.

use std::f64::consts::TAU;

use super::state::Warp;
use crate::cubin::instruction::*;
use crate::rounding::{Exact, Format, Rounding};
use crate::types::Type;

/// What a cubin gets from the hardware's estimates of a reciprocal and of a reciprocal square root.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Estimates {
    /// The nearest float.
    #[default]
    Exact,
    /// The greatest magnitude that the PTX ISA's bound on their error allows.
    High,
    /// The least.
    Low,
}

fn sign_bit(format: Format) -> u64 {
    match format {
        Format::F64 => 1 << 63,
        Format::F16 | Format::Bf16 => 1 << 15,
        _ => 1 << 31,
    }
}

fn marks_of(operand: Operand) -> Marks {
    if let Operand::Register(.., marks) | Operand::Uniform(.., marks) = operand { marks } else { Marks::default() }
}

impl FloatMode {
    fn round(self, exact: Exact, stays_finite: bool) -> u64 {
        let bits = self.to.round(exact, self.rounding, stays_finite);
        let value = self.to.value(bits);
        let clamped = match value {
            1.0.. if self.saturates => 1.0,
            ..=0.0 if self.saturates || self.is_relu => 0.0,
            _ if self.saturates && value.is_nan() => 0.0,
            _ if self.flushes && self.to != Format::F64 => return self.to.flush(bits),
            _ => return bits,
        };
        self.to.round(Exact::from(clamped), Rounding::Nearest, false)
    }

    fn integral(self, value: f64) -> f64 {
        match self.rounding {
            Rounding::Down => value.floor(),
            Rounding::Up => value.ceil(),
            Rounding::Zero => value.trunc(),
            _ => value.round_ties_even(),
        }
    }
}

/// Whether a minimum or a maximum is its first operand. A NaN loses, and zeros have an order.
fn first_wins(a: f64, b: f64, greater: bool) -> bool {
    b.is_nan() || (!a.is_nan() && a.total_cmp(&b).is_gt() == greater)
}

impl Warp {
    /// The bits of a float operand with its marks applied. Of a pair of halves, it takes the one for this `half`.
    fn float_bits(&self, operand: Operand, mode: FloatMode, half: u32, lane: usize) -> u64 {
        let (marks, sign) = (marks_of(operand), sign_bit(mode.from));
        let mut bits = self.get(operand, lane) as u64;
        match mode.from {
            Format::F64 if matches!(operand, Operand::Immediate(_)) => bits <<= 32,
            Format::F16 | Format::Bf16 => {
                bits = bits >> (16 * if marks.part >= 2 { u32::from(marks.part) - 2 } else { half }) & 0xffff
            }
            _ => {}
        }
        bits = (bits & if marks.is_absolute { !sign } else { u64::MAX }) ^ if marks.is_negated { sign } else { 0 };
        if mode.flushes && mode.from != Format::F64 { mode.from.flush(bits) } else { bits }
    }

    pub fn compute_float(
        &mut self,
        instruction: &Instruction,
        op: Float,
        mode: FloatMode,
        estimates: Estimates,
        lane: usize,
    ) {
        let sources = &instruction.sources;
        let raw = |index: usize| self.get(sources[index], lane) as u64;
        let bits = |index: usize, half| self.float_bits(sources[index], mode, half, lane);
        let value = |index: usize, half| mode.from.value(bits(index, half));
        let has_halves = matches!(mode.from, Format::F16 | Format::Bf16);
        let each_half = |compute: &dyn Fn(u32) -> u64| {
            if has_halves && mode.to == mode.from { compute(0) | compute(1) << 16 } else { compute(0) }
        };
        let result = match op {
            Float::Add => {
                each_half(&|half| mode.round(Exact::fused(value(0, half), 1.0, value(1, half), mode.rounding), false))
            }
            Float::Multiply => each_half(&|half| mode.round(Exact::product(value(0, half), value(1, half)), false)),
            Float::Fused => each_half(&|half| {
                mode.round(Exact::fused(value(0, half), value(1, half), value(2, half), mode.rounding), false)
            }),
            Float::Extreme { keeps_nan, xors_sign } => each_half(&|half| {
                let (a, b) = (value(0, half), value(1, half));
                if (a.is_nan() && b.is_nan()) || (keeps_nan && (a.is_nan() || b.is_nan())) {
                    return mode.to.not_a_number();
                }
                let shift = if marks_of(sources[0]).part == 0 { 16 * half } else { 0 };
                let sign = if xors_sign { (raw(0) ^ raw(1)) >> shift & sign_bit(mode.from) } else { 0 };
                bits(usize::from(!first_wins(a, b, raw(2) == 0)), half) | sign
            }),
            Float::Compare(comparison) => {
                let holds = |half| comparison.holds(value(0, half).partial_cmp(&value(1, half)));
                let results = comparison.joined([holds(0), if has_halves { holds(1) } else { !holds(0) }], raw(2) != 0);
                return self.give(instruction, lane, results);
            }
            Float::Wins { greater } => {
                let (a, b) = (value(0, 0), value(1, 0));
                return self.give(
                    instruction,
                    lane,
                    [first_wins(a, b, greater), a.is_nan() && b.is_nan()].map(u128::from),
                );
            }
            Float::CheckDivision => is_hard_to_divide(bits(0, 0), bits(1, 0)).into(),
            Float::Function(function) => approximate(function, mode.from, bits(0, 0), estimates),
            Float::Convert => mode.round(value(0, 0).into(), false),
            Float::RoundToInteger => mode.round(mode.integral(value(0, 0)).into(), false),
            Float::ToInteger(ty, nan_gives_zero) => match value(0, 0) {
                value if !value.is_nan() => ty.saturate(mode.integral(value) as i128),
                _ if nan_gives_zero => 0,
                _ => ty.top_bit(),
            },
            Float::FromInteger(ty) => mode.round(ty.integer(raw(0)).into(), false),
            Float::Pack(stays_finite) => pack(mode, stays_finite, [raw(0), raw(1), raw(2)]),
        };
        self.set(instruction.results[0], lane, result.into());
    }
}

fn pack(mode: FloatMode, stays_finite: bool, [a, b, c]: [u64; 3]) -> u64 {
    let width = |format| if matches!(format, Format::E4m3 | Format::E5m2) { 8 } else { 16 };
    let convert = |bits| mode.round(mode.from.value(bits).into(), stays_finite);
    let mask = (1 << width(mode.from)) - 1;
    let (upper, lower) = match mode.from {
        _ if mode.to == Format::Tf32 => return convert(b),
        Format::F32 => (a, b),
        packed => (b >> width(packed) & mask, b & mask),
    };
    let merged = if width(mode.to) == 8 { c << 16 } else { 0 };
    merged | convert(upper) << width(mode.to) | convert(lower)
}

/// Whether a step of the short sequence could leave the range of normal floats, where it would be inexact.
fn is_hard_to_divide(a: u64, b: u64) -> bool {
    let [top, bottom] = [a, b].map(|bits| (bits >> 23 & 0xff) as i32);
    !((25..255).contains(&top) && (2..252).contains(&bottom) && (-124..127).contains(&(top - bottom)))
}

/// The function unit takes and gives no subnormal floats.
fn approximate(function: u8, format: Format, bits: u64, estimates: Estimates) -> u64 {
    const TANH: u8 = 9;
    let takes_upper_word = matches!(function, 6 | 7);
    let flush =
        |format: Format, bits| if format == Format::F16 || function == TANH { bits } else { format.flush(bits) };
    let x = if takes_upper_word {
        Format::F64.value(Format::F64.flush(bits << 32))
    } else {
        format.value(flush(format, bits))
    };
    let exact = match function {
        0 => (x * TAU).cos(),
        1 => (x * TAU).sin(),
        2 => x.exp2(),
        3 => x.log2(),
        4 | 6 => 1.0 / x,
        5 | 7 => 1.0 / x.sqrt(),
        8 => x.sqrt(),
        _ => x.tanh(),
    };
    let away = match estimates {
        _ if !(4..8).contains(&function) || !exact.is_normal() => 0,
        Estimates::Exact => 0,
        Estimates::High => 1,
        Estimates::Low => -1,
    };
    if takes_upper_word {
        // It is good to a unit of that word.
        let upper = Format::F64.flush(exact.to_bits()) >> 32;
        return if exact.is_nan() {
            Type::F32.mask() >> 1
        } else {
            upper.wrapping_add_signed(if away < 0 && exact.to_bits() as u32 != 0 { 0 } else { away })
        };
    }
    // A reciprocal is good to a unit in the last place, and a reciprocal square root to 2^-22.9 of itself.
    let unit_below = f64::from_bits(exact.abs().next_down().to_bits() & 0x7ff << 52) * 2f64.powi(-23);
    let error = if function == 4 { unit_below } else { exact.abs() * 2f64.powf(-22.9) };
    let (value, rounding) = match away {
        0 => (exact, Rounding::Nearest),
        1 => (exact + error.copysign(exact), Rounding::Zero),
        _ => (exact - error.copysign(exact), if exact < 0.0 { Rounding::Down } else { Rounding::Up }),
    };
    flush(format, format.round(value.into(), rounding, false))
}
