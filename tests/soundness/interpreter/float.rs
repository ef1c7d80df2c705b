//! Operations on floats. They are done on `f64`, which holds enough digits to round to the narrower types afterwards.
//!
//! Every NaN comes out with the same bits, so a kernel must not look at those.

use num_bigint::BigInt;
use num_traits::{FromPrimitive, One, ToPrimitive};

use super::value::{Scalar, ones};

pub fn decode(x: &Scalar, width: u64) -> f64 {
    let bits = x.bits.to_u64().unwrap();
    match width {
        64 => f64::from_bits(bits),
        32 => f32::from_bits(bits as u32).into(),
        _ => {
            let fraction = (bits & 1023) as f64;
            let magnitude = match bits >> 10 & 31 {
                0 => fraction * 2f64.powi(-24),
                31 if fraction == 0.0 => f64::INFINITY,
                31 => f64::NAN,
                exponent => (1024.0 + fraction) * 2f64.powi(exponent as i32 - 25),
            };
            if bits >> 15 == 1 { -magnitude } else { magnitude }
        }
    }
}

/// Rounds to the nearest, and a tie to even.
pub fn encode(x: f64, width: u64) -> Scalar {
    Scalar::new(match width {
        64 => x.to_bits(),
        32 => (x as f32).to_bits().into(),
        _ if x.is_nan() => 0x7E00,
        _ => {
            let exponent = ((x.abs().to_bits() >> 52) as i32 - 1023).clamp(-14, 16);
            let units = (x.abs() * 2f64.powi(10 - exponent)).round_ties_even().min(2048.0) as u64;
            let magnitude = ((exponent + 14) as u64 * 1024 + units).min(0x7C00);
            u64::from(x.is_sign_negative()) << 15 | magnitude
        }
    })
}

pub fn from_integer(number: &BigInt, width: u64) -> Scalar {
    // Two bits more than the type keeps, of which the lower says whether any was lost, round as the whole number does.
    let kept = if width == 64 { 55 } else { 26 };
    let lost = number.bits().saturating_sub(kept);
    let is_inexact = number.trailing_zeros().is_some_and(|zeros| zeros < lost);
    let digits = (number.magnitude() >> lost).to_u64().unwrap() | u64::from(is_inexact);
    let magnitude = digits as f64 * 2f64.powi(lost as i32);
    encode(if *number < BigInt::ZERO { -magnitude } else { magnitude }, width)
}

/// `llvm.fptosi.sat` and `llvm.fptoui.sat`.
pub fn to_integer(x: f64, width: u64, is_signed: bool) -> Scalar {
    let least = if is_signed { -(BigInt::one() << (width - 1)) } else { BigInt::ZERO };
    let most = &least + BigInt::from(ones(width));
    let whole = BigInt::from_f64(x.clamp(f64::MIN, f64::MAX)).unwrap_or_default();
    Scalar::wrapped(whole.clamp(least, most), width)
}

/// What a function's attributes say about `float`.
#[derive(Clone, Copy)]
pub struct Mode {
    /// Subnormal operands count as zero, and subnormal results may become zero.
    pub flushes: bool,
    /// Any result may be approximate.
    pub is_unsafe: bool,
}

impl Mode {
    pub fn operand(self, x: &Scalar, width: u64) -> f64 {
        let x = decode(x, width);
        if self.flushes && width == 32 && (x as f32).is_subnormal() { 0f64.copysign(x) } else { x }
    }

    /// An instruction or an intrinsic whose operands and result are floats of one type.
    pub fn operation(self, name: &str, operands: &[&Scalar], width: u64) -> Scalar {
        let is_sign_only = matches!(name, "fneg" | "fabs" | "copysign");
        let read = |x: &&Scalar| if is_sign_only { decode(x, width) } else { self.operand(x, width) };
        let [x, y, z] = [0, 1, 2].map(|index| operands.get(index).map_or(0.0, read));
        let [lesser, greater] = if x.total_cmp(&y).is_le() { [x, y] } else { [y, x] };
        let result = match name {
            "fneg" => -x,
            "fabs" => x.abs(),
            "copysign" => x.copysign(y),
            "fadd" => x + y,
            "fsub" => x - y,
            "fmul" => x * y,
            "fdiv" => x / y,
            "fma" if width == 32 => (x as f32).mul_add(y as f32, z as f32).into(),
            "fma" => x.mul_add(y, z),
            "sqrt" => x.sqrt(),
            "floor" => x.floor(),
            "ceil" => x.ceil(),
            "trunc" => x.trunc(),
            "rint" => x.round_ties_even(),
            "round" => x.round(),
            "minimum" | "maximum" if x.is_nan() || y.is_nan() => f64::NAN,
            "minnum" | "maxnum" if x.is_nan() => y,
            "minnum" | "maxnum" if y.is_nan() => x,
            "minimum" | "minnum" => lesser,
            "maximum" | "maxnum" => greater,
            _ => panic!("{name} is not interpreted"),
        };
        let may_flush = self.flushes && width == 32 && (result as f32).is_subnormal();
        if !is_sign_only && (self.is_unsafe || may_flush) { Scalar::undef(width) } else { encode(result, width) }
    }
}

pub fn compare(condition: &str, x: f64, y: f64) -> bool {
    let Some(order) = x.partial_cmp(&y) else { return condition.starts_with('u') };
    match condition {
        "ord" => true,
        "uno" => false,
        _ => super::integer::holds(&condition[1..], order),
    }
}
