//! Floating-point arithmetic.
//!
//! Plain `f32` and `f64` operations are the host's. Every other format, rounding mode and modifier takes the exact way.
//! An approximate instruction gives the rounded true value, which is within its stated error.

use super::{Decoded, Modifiers};
use crate::program::{Flags, Mode, Op, Scalar};
use crate::rounding::{Exact, Format, Rounding};
use crate::types::Type;

pub(super) fn decode(name: &str, modifiers: &mut Modifiers) -> Decoded {
    let is_arithmetic = |format| matches!(format, Format::F16 | Format::Bf16 | Format::F32 | Format::F64);
    let ty = modifiers.ty().filter(|ty| ty.format().is_some_and(is_arithmetic))?;
    modifiers.flag("ftz", Flags::FLUSH);
    let operands = match name {
        "fma" | "mad" => "dsss",
        "min" | "max" => "dsso",
        "add" | "sub" | "mul" | "div" | "copysign" => "dss",
        _ => "ds",
    };
    if matches!(name, "add" | "sub" | "mul" | "fma" | "mad") {
        modifiers.any_flag(&[("sat", Flags::SATURATE), ("relu", Flags::RELU)]);
        modifiers.rounding();
    }
    let is_approximate = modifiers.take("approx");
    if matches!(name, "div" | "rcp" | "sqrt") && !is_approximate && !modifiers.rounding() && !modifiers.take("full") {
        return None;
    }
    if !is_approximate && modifiers.mode.flags.is_empty() && modifiers.mode.rounding == Rounding::Nearest {
        let native = match ty {
            Type::F32 => native_single(name),
            Type::F64 => native_double(name),
            _ => None,
        };
        if let Some(op) = native {
            return Some((op, operands));
        }
    }
    let uses_upper_word = ty == Type::F64 && modifiers.mode.has(Flags::FLUSH);
    let operation: Scalar = match (name, is_approximate) {
        ("add", false) => SUM,
        ("sub", false) => |mode, [a, b, ..]| exactly(mode, [a, b], |[a, b]| Exact::fused(a, 1.0, -b, mode.rounding)),
        ("mul", false) => |mode, [a, b, ..]| exactly(mode, [a, b], |[a, b]| Exact::product(a, b)),
        ("fma" | "mad", false) => {
            |mode, [a, b, c, _]| exactly(mode, [a, b, c], |[a, b, c]| Exact::fused(a, b, c, mode.rounding))
        }
        ("div", false) => |mode, [a, b, ..]| exactly(mode, [a, b], |[a, b]| Exact::quotient(a, b)),
        ("div", true) => |mode, [a, b, ..]| exactly(mode, [a, b], |[a, b]| approximate_quotient(a, b)),
        ("rcp", true) if uses_upper_word => |mode, [a, ..]| approximate_upper_word(mode, a, |a| 1.0 / a),
        ("rsqrt", true) if uses_upper_word => |mode, [a, ..]| approximate_upper_word(mode, a, |a| 1.0 / a.sqrt()),
        ("rcp", _) => |mode, [a, ..]| exactly(mode, [a], |[a]| Exact::quotient(1.0, a)),
        ("sqrt", _) => |mode, [a, ..]| exactly(mode, [a], |[a]| Exact::root(a)),
        ("rsqrt", true) => |mode, [a, ..]| approximate(mode, a, |a| 1.0 / a.sqrt()),
        ("sin", true) => |mode, [a, ..]| approximate(mode, a, f64::sin),
        ("cos", true) => |mode, [a, ..]| approximate(mode, a, f64::cos),
        ("lg2", true) => |mode, [a, ..]| approximate(mode, a, f64::log2),
        ("ex2", true) => |mode, [a, ..]| approximate(mode, a, f64::exp2),
        ("tanh", true) => |mode, [a, ..]| approximate(mode, a, f64::tanh),
        ("neg", false) => |mode, [a, ..]| mode.ty.map([a], |[a]| flushed(mode, mode.ty, a) ^ mode.ty.top_bit()),
        ("abs", false) => |mode, [a, ..]| mode.ty.map([a], |[a]| flushed(mode, mode.ty, a) & !mode.ty.top_bit()),
        ("copysign", false) => |mode, [a, b, ..]| a & mode.ty.top_bit() | b & !mode.ty.top_bit(),
        ("min" | "max", false) => {
            modifiers.mode.flags.set(Flags::HIGH, name == "max");
            modifiers.flag("NaN", Flags::KEEP_NAN);
            modifiers.flag("abs", Flags::ABSOLUTE);
            modifiers.flag("xorsign", Flags::XOR_SIGN);
            |mode, [a, b, c, _]| {
                if mode.source_count == 3 {
                    min_or_max(mode, min_or_max(mode, a, b), c)
                } else {
                    min_or_max(mode, a, b)
                }
            }
        }
        ("testp", false) => class_test(modifiers)?,
        _ => return None,
    };
    Some((Op::Scalar(operation), operands))
}

pub const SUM: Scalar = |mode, [a, b, ..]| exactly(mode, [a, b], |[a, b]| Exact::fused(a, 1.0, b, mode.rounding));

macro_rules! native {
    ($name:ident, $float:ty, $not_a_number:expr) => {
        fn $name(name: &str) -> Option<Op> {
            fn get(bits: u64) -> $float {
                <$float>::from_bits(bits as _)
            }
            fn put(value: $float) -> u64 {
                if value.is_nan() { $not_a_number } else { value.to_bits() as _ }
            }
            Some(match name {
                "add" => rows!(|_, a, b, _| put(get(a) + get(b))),
                "sub" => rows!(|_, a, b, _| put(get(a) - get(b))),
                "mul" => rows!(|_, a, b, _| put(get(a) * get(b))),
                "div" => rows!(|_, a, b, _| put(get(a) / get(b))),
                "fma" | "mad" => Op::Scalar(|_, [a, b, c, _]| put(get(a).mul_add(get(b), get(c)))),
                "sqrt" => Op::Scalar(|_, [a, ..]| put(get(a).sqrt())),
                "neg" => rows!(|mode, a, _, _| a ^ mode.ty.top_bit()),
                "abs" => rows!(|mode, a, _, _| a & !mode.ty.top_bit()),
                _ => return None,
            })
        }
    };
}

native!(native_single, f32, i32::MAX as u64);
native!(native_double, f64, i64::MAX as u64);

#[inline]
fn flushed(mode: &Mode, ty: Type, bits: u64) -> u64 {
    ty.format().filter(|_| mode.has(Flags::FLUSH)).map_or(bits, |format| format.flush(bits))
}

/// The value of an operand of type `ty`.
#[inline]
pub fn read(mode: &Mode, ty: Type, bits: u64) -> f64 {
    ty.format().map_or(f64::NAN, |format| format.value(flushed(mode, ty, bits)))
}

/// Rounds to the mode's type, and applies the modifiers that clamp.
pub fn round(mode: &Mode, exact: Exact) -> u64 {
    let Some(format) = mode.ty.format() else { return 0 };
    let bits = format.round(exact, mode.rounding, mode.has(Flags::FINITE));
    if !mode.flags.intersects(Flags::SATURATE | Flags::RELU) {
        return bits;
    }
    match format.value(bits) {
        value if value <= 0.0 => 0,
        _ if mode.has(Flags::RELU) => bits,
        value if value.is_nan() => 0,
        value => format.round(value.min(1.0).into(), mode.rounding, false),
    }
}

/// The same for a value that needs no more than an `f64`, which the host can often round.
#[inline]
pub fn round_value(mode: &Mode, value: f64) -> u64 {
    let is_plain = mode.rounding == Rounding::Nearest
        && (mode.flags - Flags::FLUSH - Flags::INTEGRAL).is_empty()
        && !value.is_nan();
    match mode.ty {
        Type::F32 if is_plain => (value as f32).to_bits().into(),
        Type::F64 if is_plain => value.to_bits(),
        _ => round(mode, value.into()),
    }
}

fn exactly<const N: usize>(mode: &Mode, operands: [u64; N], operation: impl Fn([f64; N]) -> Exact) -> u64 {
    mode.ty.map(operands, |operands| {
        flushed(mode, mode.ty, round(mode, operation(operands.map(|bits| read(mode, mode.ty, bits)))))
    })
}

fn approximate(mode: &Mode, a: u64, function: fn(f64) -> f64) -> u64 {
    mode.ty.map([a], |[a]| flushed(mode, mode.ty, round_value(mode, function(read(mode, mode.ty, a)))))
}

/// The approximations on `f64` that see and give only the upper word.
fn approximate_upper_word(mode: &Mode, a: u64, function: fn(f64) -> f64) -> u64 {
    const UPPER: u64 = u64::MAX << 32;
    approximate(mode, a & UPPER, function) & UPPER
}

/// The reciprocal of a divisor above 2^126 is taken as zero.
fn approximate_quotient(a: f64, b: f64) -> Exact {
    if b.abs() > 1.0 / f64::from(f32::MIN_POSITIVE) { (a * 0f64.copysign(b)).into() } else { Exact::quotient(a, b) }
}

/// `min`, or with `Flags::HIGH`, `max`.
pub fn min_or_max(mode: &Mode, a: u64, b: u64) -> u64 {
    let x = f32::from_bits(a as u32);
    let y = f32::from_bits(b as u32);
    if mode.ty == Type::F32 && (mode.flags - Flags::HIGH).is_empty() && !x.is_nan() && !y.is_nan() {
        return if x.total_cmp(&y).is_gt() == mode.has(Flags::HIGH) { a } else { b };
    }
    mode.ty.map([a, b], |[a, b]| {
        let sign = if mode.has(Flags::XOR_SIGN) { (a ^ b) & mode.ty.top_bit() } else { 0 };
        let kept = if mode.has(Flags::ABSOLUTE) { !mode.ty.top_bit() } else { u64::MAX };
        let [a, b] = [a, b].map(|bits| flushed(mode, mode.ty, bits) & kept);
        let [x, y] = [a, b].map(|bits| read(mode, mode.ty, bits));
        match (x.is_nan(), y.is_nan()) {
            (false, false) => sign | if x.total_cmp(&y).is_gt() == mode.has(Flags::HIGH) { a } else { b },
            (true, false) if !mode.has(Flags::KEEP_NAN) => sign | b,
            (false, true) if !mode.has(Flags::KEEP_NAN) => sign | a,
            _ => round(mode, Exact::NotANumber),
        }
    })
}

fn class_test(modifiers: &mut Modifiers) -> Option<Scalar> {
    Some(match modifiers.one_of(&["finite", "infinite", "number", "notanumber", "normal", "subnormal"])? {
        "finite" => |mode, [a, ..]| read(mode, mode.ty, a).is_finite().into(),
        "infinite" => |mode, [a, ..]| read(mode, mode.ty, a).is_infinite().into(),
        "number" => |mode, [a, ..]| (!read(mode, mode.ty, a).is_nan()).into(),
        "notanumber" => |mode, [a, ..]| read(mode, mode.ty, a).is_nan().into(),
        // PTX counts the zeros as normal.
        "normal" => |mode, [a, ..]| (read(mode, mode.ty, a).is_finite() && !is_subnormal(mode.ty, a)).into(),
        _ => |mode, [a, ..]| is_subnormal(mode.ty, a).into(),
    })
}

fn is_subnormal(ty: Type, value: u64) -> bool {
    let bits = value & ty.mask();
    ty.format().is_some_and(|format| format.flush(bits) != bits)
}
