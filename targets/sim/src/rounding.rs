//! Floating point in every format and rounding mode.
//!
//! An `f64` holds any value of any format. An operation on such values is done exactly on integers, and then rounded
//! once.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    F16,
    Bf16,
    /// Lies in the upper 19 bits of 32.
    Tf32,
    F32,
    F64,
    E4m3,
    E5m2,
    E2m3,
    E3m2,
    E2m1,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Rounding {
    #[default]
    Nearest,
    /// To the nearest, with ties away from zero.
    Away,
    Zero,
    Down,
    Up,
}

/// A result before it is rounded.
#[derive(Clone, Copy)]
pub enum Exact {
    /// `mantissa * 2^exponent`. Where bits were lost, far below any format's last, the lowest is set.
    Finite {
        negative: bool,
        mantissa: u128,
        exponent: i32,
    },
    Infinite {
        negative: bool,
    },
    NotANumber,
}

impl Format {
    fn exponent_bits(self) -> u32 {
        match self {
            Self::E2m3 | Self::E2m1 => 2,
            Self::E3m2 => 3,
            Self::E4m3 => 4,
            Self::F16 | Self::E5m2 => 5,
            Self::Bf16 | Self::Tf32 | Self::F32 => 8,
            Self::F64 => 11,
        }
    }

    fn fraction_bits(self) -> u32 {
        match self {
            Self::E2m1 => 1,
            Self::E5m2 | Self::E3m2 => 2,
            Self::E4m3 | Self::E2m3 => 3,
            Self::Bf16 => 7,
            Self::F16 | Self::Tf32 => 10,
            Self::F32 => 23,
            Self::F64 => 52,
        }
    }

    /// The unused bits below the fraction.
    fn padding(self) -> u32 {
        if self == Self::Tf32 { 13 } else { 0 }
    }

    fn sign(self) -> u64 {
        1 << (self.exponent_bits() + self.fraction_bits())
    }

    /// The exponent of the least subnormal.
    fn least_exponent(self) -> i32 {
        2 - (1 << (self.exponent_bits() - 1)) - self.fraction_bits() as i32
    }

    /// The encoding of the largest finite value.
    fn largest(self) -> u64 {
        match self {
            Self::E2m3 | Self::E3m2 | Self::E2m1 => self.sign() - 1,
            Self::E4m3 => self.sign() - 2,
            _ => self.sign() - (1 << self.fraction_bits()) - 1,
        }
    }

    /// PTX's canonical NaN, or the largest value of a format that has none.
    pub fn not_a_number(self) -> u64 {
        (self.sign() - 1) << self.padding()
    }

    #[inline]
    pub fn value(self, bits: u64) -> f64 {
        match self {
            Self::F64 => return f64::from_bits(bits),
            Self::F32 => return f32::from_bits(bits as u32).into(),
            _ => {}
        }
        let bits = bits >> self.padding();
        let fraction = self.fraction_bits();
        let magnitude = bits & (self.sign() - 1);
        let size = match magnitude.checked_sub(self.largest() + 1) {
            Some(0) if self != Self::E4m3 => f64::INFINITY,
            Some(_) => f64::NAN,
            None => {
                let steps = (magnitude >> fraction).saturating_sub(1);
                let scale = f64::from_bits(((1023 + self.least_exponent()) as u64 + steps) << 52);
                (magnitude - (steps << fraction)) as f64 * scale
            }
        };
        if bits & self.sign() == 0 { size } else { -size }
    }

    /// Makes a subnormal a zero of the same sign.
    pub fn flush(self, bits: u64) -> u64 {
        let is_subnormal = (bits & (self.sign() - 1)) >> self.fraction_bits() == 0;
        if is_subnormal { bits & self.sign() } else { bits }
    }

    /// With `stays_finite`, what is too large gives the largest finite value.
    pub fn round(self, exact: Exact, rounding: Rounding, stays_finite: bool) -> u64 {
        let (negative, magnitude) = match exact {
            Exact::NotANumber => return self.not_a_number(),
            Exact::Infinite { negative } => (negative, self.largest() + 1),
            Exact::Finite { negative, mantissa: 0, .. } => (negative, 0),
            Exact::Finite { negative, mantissa, exponent } => {
                (negative, self.round_magnitude(negative, mantissa, exponent, rounding))
            }
        };
        let magnitude = if stays_finite { magnitude.min(self.largest()) } else { magnitude };
        let sign = if negative { self.sign() } else { 0 };
        (sign | magnitude) << self.padding()
    }

    fn round_magnitude(self, negative: bool, mantissa: u128, exponent: i32, rounding: Rounding) -> u64 {
        let fraction = self.fraction_bits();
        let last_place = (exponent + mantissa.ilog2() as i32 - fraction as i32).max(self.least_exponent());
        // Two more bits: the half, and whether anything lies below it.
        let extended = shift_right(mantissa, last_place - exponent - 2);
        let kept = extended >> 2;
        let has_half = extended & 2 != 0;
        let has_rest = extended & 1 != 0;
        let outward = if negative { Rounding::Down } else { Rounding::Up };
        let goes_up = match rounding {
            Rounding::Nearest => has_half && (has_rest || kept % 2 == 1),
            Rounding::Away => has_half,
            _ => rounding == outward && (has_half || has_rest),
        };
        let rounded = if goes_up { kept + 1 } else { kept };
        // The leading bit, and any carry out of it, add to the exponent's field.
        let encoded = (((last_place - self.least_exponent()) as u128) << fraction) + rounded;
        let may_overflow = rounding == outward || matches!(rounding, Rounding::Nearest | Rounding::Away);
        let limit = if may_overflow { self.largest() + 1 } else { self.largest() };
        encoded.min(limit.into()) as u64
    }
}

/// Sets the lowest bit if any bit is shifted out. A negative amount shifts left.
fn shift_right(value: u128, amount: i32) -> u128 {
    match amount {
        ..=0 => value << -amount,
        1..128 => value >> amount | u128::from(value << (128 - amount) != 0),
        _ => u128::from(value != 0),
    }
}

/// `mantissa * 2^exponent`.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
struct Magnitude {
    exponent: i32,
    mantissa: u128,
}

impl Magnitude {
    /// Of a finite value.
    fn of(value: f64) -> Self {
        let bits = value.abs().to_bits();
        let steps = (bits >> 52).saturating_sub(1);
        Self { mantissa: (bits - (steps << 52)).into(), exponent: steps as i32 - 1074 }
    }

    /// The same number, which is not zero, with its highest bit at `place`. Such magnitudes compare as numbers do.
    fn normalised(self, place: u32) -> Self {
        let shift = place - self.mantissa.ilog2();
        Self { mantissa: self.mantissa << shift, exponent: self.exponent - shift as i32 }
    }
}

fn is_ordinary(value: f64) -> bool {
    value.is_finite() && value != 0.0
}

impl From<f64> for Exact {
    fn from(value: f64) -> Self {
        let negative = value.is_sign_negative();
        if value.is_nan() {
            Self::NotANumber
        } else if value.is_infinite() {
            Self::Infinite { negative }
        } else {
            let Magnitude { mantissa, exponent } = Magnitude::of(value);
            Self::Finite { negative, mantissa, exponent }
        }
    }
}

impl From<i128> for Exact {
    fn from(value: i128) -> Self {
        Self::Finite { negative: value < 0, mantissa: value.unsigned_abs(), exponent: 0 }
    }
}

impl Exact {
    pub fn product(a: f64, b: f64) -> Self {
        if !is_ordinary(a) || !is_ordinary(b) {
            return (a * b).into();
        }
        let left = Magnitude::of(a);
        let right = Magnitude::of(b);
        Self::Finite {
            negative: (a < 0.0) != (b < 0.0),
            mantissa: left.mantissa * right.mantissa,
            exponent: left.exponent + right.exponent,
        }
    }

    /// `a * b + c`. The rounding mode decides only the sign of a zero.
    pub fn fused(a: f64, b: f64, c: f64, rounding: Rounding) -> Self {
        let cancelled = Self::from(if rounding == Rounding::Down { -0.0 } else { 0.0 });
        let product = Self::product(a, b);
        let Self::Finite { negative, mantissa, exponent } = product else { return (a * b + c).into() };
        match (mantissa, c) {
            (0, 0.0) if negative != c.is_sign_negative() => return cancelled,
            (0, _) => return c.into(),
            (_, 0.0) => return product,
            _ if !c.is_finite() => return c.into(),
            _ => {}
        }
        let product = Magnitude { mantissa, exponent }.normalised(125);
        let addend = Magnitude::of(c).normalised(125);
        let has_same_sign = negative == (c < 0.0);
        let (large, small, negative) =
            if product >= addend { (product, addend, negative) } else { (addend, product, c < 0.0) };
        let aligned = shift_right(small.mantissa, large.exponent - small.exponent);
        let mantissa = if has_same_sign { large.mantissa + aligned } else { large.mantissa - aligned };
        if mantissa == 0 { cancelled } else { Self::Finite { negative, mantissa, exponent: large.exponent } }
    }

    pub fn quotient(a: f64, b: f64) -> Self {
        if !is_ordinary(a) || !is_ordinary(b) {
            return (a / b).into();
        }
        let dividend = Magnitude::of(a).normalised(126);
        let divisor = Magnitude::of(b);
        let is_inexact = !dividend.mantissa.is_multiple_of(divisor.mantissa);
        let mantissa = (dividend.mantissa / divisor.mantissa) | u128::from(is_inexact);
        Self::Finite { negative: (a < 0.0) != (b < 0.0), mantissa, exponent: dividend.exponent - divisor.exponent }
    }

    pub fn root(a: f64) -> Self {
        if !is_ordinary(a) || a < 0.0 {
            return a.sqrt().into();
        }
        let Magnitude { mantissa, exponent } = Magnitude::of(a).normalised(124);
        let square = mantissa << (exponent & 1);
        let root = square.isqrt();
        Self::Finite { negative: false, mantissa: root | u128::from(root * root != square), exponent: exponent >> 1 }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Bit patterns that are often near each other, near the ends of the range, or short.
    fn samples() -> impl Iterator<Item = [u64; 3]> {
        let mut state = 1u64;
        let mut next = move || {
            state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
            let bits = state ^ state >> 29;
            match state >> 61 {
                0 => bits & 0x800F_FFFF_807F_FFFF,
                1 => bits & 0xFFF0_0000_FF80_0000,
                2..=4 => bits & 0x803F_0001_81F0_0001 | 0x3FC0_0000_3E00_0000,
                _ => bits.rotate_left(9),
            }
        };
        (0..50_000).map(move |_| [next(), next(), next()])
    }

    macro_rules! agrees_with_the_host {
        ($name:ident, $float:ty, $format:expr) => {
            #[test]
            fn $name() {
                for bits in samples() {
                    let [a, b, c] = bits.map(|bits| <$float>::from_bits(bits as _));
                    let [x, y, z] = [a, b, c].map(f64::from);
                    let results = [
                        (Exact::fused(x, 1.0, y, Rounding::Nearest), a + b),
                        (Exact::fused(x, y, z, Rounding::Nearest), a.mul_add(b, c)),
                        (Exact::product(x, y), a * b),
                        (Exact::quotient(x, y), a / b),
                        (Exact::root(x), a.sqrt()),
                        (Exact::from(f64::from_bits(bits[0])), f64::from_bits(bits[0]) as $float),
                        (Exact::from(i128::from(bits[0])), bits[0] as $float),
                    ];
                    for (exact, host) in results {
                        let [nearest, down, up, zero] =
                            [Rounding::Nearest, Rounding::Down, Rounding::Up, Rounding::Zero]
                                .map(|rounding| <$float>::from_bits($format.round(exact, rounding, false) as _));
                        if host.is_nan() {
                            assert!(nearest.is_nan(), "{a:e} {b:e} {c:e}");
                            continue;
                        }
                        assert_eq!(nearest.to_bits(), host.to_bits(), "{a:e} {b:e} {c:e}");
                        assert!((host == down || host == up) && (down == up || down.next_up() == up));
                        assert_eq!(zero, if host.is_sign_negative() { up } else { down });
                    }
                }
            }
        };
    }

    agrees_with_the_host!(single_precision_agrees_with_the_host, f32, Format::F32);
    agrees_with_the_host!(double_precision_agrees_with_the_host, f64, Format::F64);

    #[test]
    fn small_formats_keep_every_value_and_have_their_stated_range() {
        use Format::*;
        let ranges = [(F16, 65504.0), (E4m3, 448.0), (E5m2, 57344.0), (E2m3, 7.5), (E3m2, 28.0), (E2m1, 6.0)];
        for (format, largest) in ranges.into_iter().chain([(Bf16, f32::from_bits(0x7F7F_0000).into())]) {
            assert_eq!(format.value(format.round(f64::INFINITY.into(), Rounding::Nearest, true)), largest);
            for bits in (0..format.sign() * 2).filter(|&bits| !format.value(bits).is_nan()) {
                assert_eq!(format.round(format.value(bits).into(), Rounding::Up, false), bits);
            }
        }
    }
}
