//! Floating-point arithmetic.
//!
//! Plain `f32` and `f64` operations are the host's. Every other format, rounding mode and modifier takes the exact way.
//! An approximate instruction gives the rounded true value, which is within its stated error.

use super::{Decoded, Modifiers};
use crate::program::{Flags, Mode, Op, Scalar};
use crate::rounding::{Exact, Format, Rounding};
use crate::types::Type;

pub(super) fn decode(name: &str, m: &mut Modifiers) -> Decoded {
    let is_arithmetic = |format| matches!(format, Format::F16 | Format::Bf16 | Format::F32 | Format::F64);
    let ty = m.ty().filter(|ty| ty.format().is_some_and(is_arithmetic))?;
    m.flag("ftz", Flags::FLUSH);
    let operands = match name {
        "fma" | "mad" => "dsss",
        "min" | "max" => "dsso",
        "add" | "sub" | "mul" | "div" | "copysign" => "dss",
        _ => "ds",
    };
    if matches!(name, "add" | "sub" | "mul" | "fma" | "mad") {
        let _ = m.flag("sat", Flags::SATURATE) || m.flag("relu", Flags::RELU);
        m.rounding();
    }
    let is_approximate = m.take("approx");
    if matches!(name, "div" | "rcp" | "sqrt") && !is_approximate && !m.rounding() && !m.take("full") {
        return None;
    }
    if !is_approximate && m.mode.flags.is_empty() && m.mode.rounding == Rounding::Nearest {
        let native =
            if ty == Type::F32 { native_single(name) } else { native_double(name).filter(|_| ty == Type::F64) };
        if let Some(op) = native {
            return Some((op, operands));
        }
    }
    let is_gross = ty == Type::F64 && m.mode.has(Flags::FLUSH);
    let operation: Scalar = match (name, is_approximate) {
        ("add", false) => SUM,
        ("sub", false) => |m, [a, b, ..]| exactly(m, [a, b], |[a, b]| Exact::fused(a, 1.0, -b, m.rounding)),
        ("mul", false) => |m, [a, b, ..]| exactly(m, [a, b], |[a, b]| Exact::product(a, b)),
        ("fma" | "mad", false) => {
            |m, [a, b, c, _]| exactly(m, [a, b, c], |[a, b, c]| Exact::fused(a, b, c, m.rounding))
        }
        ("div", false) => |m, [a, b, ..]| exactly(m, [a, b], |[a, b]| Exact::quotient(a, b)),
        ("div", true) => |m, [a, b, ..]| exactly(m, [a, b], |[a, b]| approximate_quotient(a, b)),
        ("rcp", true) if is_gross => |m, [a, ..]| grossly(m, a, |a| 1.0 / a),
        ("rsqrt", true) if is_gross => |m, [a, ..]| grossly(m, a, |a| 1.0 / a.sqrt()),
        ("rcp", _) => |m, [a, ..]| exactly(m, [a], |[a]| Exact::quotient(1.0, a)),
        ("sqrt", _) => |m, [a, ..]| exactly(m, [a], |[a]| Exact::root(a)),
        ("rsqrt", true) => |m, [a, ..]| nearly(m, a, |a| 1.0 / a.sqrt()),
        ("sin", true) => |m, [a, ..]| nearly(m, a, f64::sin),
        ("cos", true) => |m, [a, ..]| nearly(m, a, f64::cos),
        ("lg2", true) => |m, [a, ..]| nearly(m, a, f64::log2),
        ("ex2", true) => |m, [a, ..]| nearly(m, a, f64::exp2),
        ("tanh", true) => |m, [a, ..]| nearly(m, a, f64::tanh),
        ("neg", false) => |m, [a, ..]| m.ty.map([a], |[a]| flushed(m, m.ty, a) ^ m.ty.top_bit()),
        ("abs", false) => |m, [a, ..]| m.ty.map([a], |[a]| flushed(m, m.ty, a) & !m.ty.top_bit()),
        ("copysign", false) => |m, [a, b, ..]| a & m.ty.top_bit() | b & !m.ty.top_bit(),
        ("min" | "max", false) => {
            m.mode.flags.set(Flags::HIGH, name == "max");
            m.flag("NaN", Flags::KEEP_NAN);
            m.flag("abs", Flags::ABSOLUTE);
            m.flag("xorsign", Flags::XOR_SIGN);
            |m, [a, b, c, _]| if m.given == 3 { extreme(m, extreme(m, a, b), c) } else { extreme(m, a, b) }
        }
        ("testp", false) => {
            m.mode.variant = m.one_of(&["finite", "infinite", "number", "notanumber", "normal", "subnormal"])?;
            classify
        }
        _ => return None,
    };
    Some((Op::Scalar(operation), operands))
}

pub const SUM: Scalar = |m, [a, b, ..]| exactly(m, [a, b], |[a, b]| Exact::fused(a, 1.0, b, m.rounding));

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
                "neg" => rows!(|m, a, _, _| a ^ m.ty.top_bit()),
                "abs" => rows!(|m, a, _, _| a & !m.ty.top_bit()),
                _ => return None,
            })
        }
    };
}

native!(native_single, f32, i32::MAX as u64);
native!(native_double, f64, i64::MAX as u64);

#[inline]
fn flushed(m: &Mode, ty: Type, bits: u64) -> u64 {
    ty.format().filter(|_| m.has(Flags::FLUSH)).map_or(bits, |format| format.flush(bits))
}

/// The value of an operand of type `ty`.
#[inline]
pub fn read(m: &Mode, ty: Type, bits: u64) -> f64 {
    ty.format().map_or(f64::NAN, |format| format.value(flushed(m, ty, bits)))
}

/// Rounds to the mode's type, and applies the modifiers that clamp.
pub fn round(m: &Mode, exact: Exact) -> u64 {
    let Some(format) = m.ty.format() else { return 0 };
    let bits = format.round(exact, m.rounding, m.has(Flags::FINITE));
    if !m.flags.intersects(Flags::SATURATE | Flags::RELU) {
        return bits;
    }
    match format.value(bits) {
        value if value <= 0.0 => 0,
        _ if m.has(Flags::RELU) => bits,
        value if value.is_nan() => 0,
        value => format.round(value.min(1.0).into(), m.rounding, false),
    }
}

/// The same for a value that needs no more than an `f64`, which the host can often round.
#[inline]
pub fn round_value(m: &Mode, value: f64) -> u64 {
    let is_plain = m.rounding == Rounding::Nearest && (m.flags - Flags::FLUSH).is_empty() && !value.is_nan();
    match m.ty {
        Type::F32 if is_plain => (value as f32).to_bits().into(),
        Type::F64 if is_plain => value.to_bits(),
        _ => round(m, value.into()),
    }
}

fn exactly<const N: usize>(m: &Mode, operands: [u64; N], operation: impl Fn([f64; N]) -> Exact) -> u64 {
    m.ty.map(operands, |operands| flushed(m, m.ty, round(m, operation(operands.map(|bits| read(m, m.ty, bits))))))
}

fn nearly(m: &Mode, a: u64, function: fn(f64) -> f64) -> u64 {
    m.ty.map([a], |[a]| flushed(m, m.ty, round_value(m, function(read(m, m.ty, a)))))
}

/// The approximations on `f64` that see and give only the upper word.
fn grossly(m: &Mode, a: u64, function: fn(f64) -> f64) -> u64 {
    const UPPER: u64 = u64::MAX << 32;
    nearly(m, a & UPPER, function) & UPPER
}

/// The reciprocal of a divisor above 2^126 is taken as zero.
fn approximate_quotient(a: f64, b: f64) -> Exact {
    if b.abs() > 1.0 / f64::from(f32::MIN_POSITIVE) { (a * 0f64.copysign(b)).into() } else { Exact::quotient(a, b) }
}

/// `min`, or with `Flags::HIGH`, `max`.
pub fn extreme(m: &Mode, a: u64, b: u64) -> u64 {
    let (x, y) = (f32::from_bits(a as u32), f32::from_bits(b as u32));
    if m.ty == Type::F32 && (m.flags - Flags::HIGH).is_empty() && !x.is_nan() && !y.is_nan() {
        return if x.total_cmp(&y).is_gt() == m.has(Flags::HIGH) { a } else { b };
    }
    m.ty.map([a, b], |[a, b]| {
        let sign = if m.has(Flags::XOR_SIGN) { (a ^ b) & m.ty.top_bit() } else { 0 };
        let kept = if m.has(Flags::ABSOLUTE) { !m.ty.top_bit() } else { u64::MAX };
        let [a, b] = [a, b].map(|bits| flushed(m, m.ty, bits) & kept);
        let [x, y] = [a, b].map(|bits| read(m, m.ty, bits));
        match (x.is_nan(), y.is_nan()) {
            (false, false) => sign | if x.total_cmp(&y).is_gt() == m.has(Flags::HIGH) { a } else { b },
            (true, false) if !m.has(Flags::KEEP_NAN) => sign | b,
            (false, true) if !m.has(Flags::KEEP_NAN) => sign | a,
            _ => round(m, Exact::NotANumber),
        }
    })
}

fn classify(m: &Mode, [a, ..]: [u64; 4]) -> u64 {
    let value = read(m, m.ty, a);
    let is_subnormal = m.ty.format().is_some_and(|format| format.flush(a & m.ty.mask()) != a & m.ty.mask());
    // PTX counts the zeros as normal.
    let is_normal = value.is_finite() && !is_subnormal;
    let classes = [value.is_finite(), value.is_infinite(), !value.is_nan(), value.is_nan(), is_normal, is_subnormal];
    classes[usize::from(m.variant)].into()
}
