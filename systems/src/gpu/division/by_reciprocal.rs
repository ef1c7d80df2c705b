//! 32-bit division by a variable, through the divisor's reciprocal.
//!
//! ptxas expands `div` in much the same way, but knows no ranges, and makes up a result for a divisor of 0. Here a small
//! or signed dividend needs fewer corrections, and the reciprocal is a value that divisions share and loops leave out.
//!
//! Let Z be 2^32 / d. The estimate z is below Z by less than Z / 2^19 + 1, and a step of Newton's method leaves it below
//! by less than 2. So `mulhi(x, z)` falls short of x / d by at most 2, or by at most 1 where x <= 2^31.

use std::sync::OnceLock;

use heddle_components::prelude::*;

use super::{Operands, Results};

/// Added to the bits of 1 / d, this multiplies by 2^32, and takes off more than the conversion and the reciprocal can
/// have rounded up.
const SCALE_BELOW: u64 = (32 << 23) - 8;
/// Below this, (x + 0.5) / d is farther from an integer than the errors of `f32` can take it.
const SMALL_DIVIDEND: u64 = 1 << 20;

/// The hardware's reciprocal, which is within one unit in the last place.
pub fn reciprocal_intrinsic(f: &Func) -> IntrinsicId {
    let float = AbiParam::plain(Type::F32);
    f.program.intrinsics.intern(Intrinsic {
        text: "llvm.nvvm.rcp.approx.ftz.f".into(),
        constraints: "".into(),
        volatile: false,
        signature: f.program.signatures.intern(Signature { result: float, params: [float].into() }),
        effects: Effects::empty(),
        lowering: OnceLock::new(),
    })
}

/// A division of `i32` values.
pub struct Division {
    pub operands: Operands,
    pub dividend_range: ValueRange,
    pub divisor_range: ValueRange,
}

/// What depends on the divisor alone.
pub struct Reciprocal {
    /// The divisor without its sign.
    magnitude: Value,
    /// For a small dividend, 1 / d as an `f32`. For any other, just under 2^32 / d.
    value: Value,
}

impl Division {
    fn greatest_magnitude(&self) -> u64 {
        if self.operands.is_signed {
            self.dividend_range.magnitude()
        } else {
            self.dividend_range.unsigned(Type::I32).1
        }
    }

    fn may_be_negative(&self, range: ValueRange) -> bool {
        self.operands.is_signed && !range.is_non_negative()
    }

    /// It may run where the division does not.
    pub fn reciprocal(&self, b: &mut Builder, intrinsic: IntrinsicId) -> Reciprocal {
        let divisor = self.operands.divisor;
        let magnitude = if self.may_be_negative(self.divisor_range) { b.unary(Op::Abs, divisor) } else { divisor };
        let as_float = b.cast(Op::UToF, magnitude, Type::F32);
        let call = b.f.list(Op::Intrinsic, Type::F32, &[as_float], &[]).with_imm(intrinsic.0);
        let inverse = b.emit(call);
        if self.greatest_magnitude() < SMALL_DIVIDEND {
            return Reciprocal { magnitude, value: inverse };
        }
        let bits = b.bits_of(inverse);
        let scaled = b.binary_with(Op::Add, bits, SCALE_BELOW);
        let scaled = b.cast(Op::Bitcast, scaled, Type::F32);
        let estimate = b.cast(Op::FToU, scaled, Type::I32);
        let negated = negate(b, magnitude);
        let shortfall = b.binary(Op::Mul, negated, estimate);
        let step = b.binary(Op::MulHiU, estimate, shortfall);
        Reciprocal { magnitude, value: b.binary(Op::Add, estimate, step) }
    }

    /// The results have the type `ty`. As `i64`, even the least integer's quotient by -1 is right.
    pub fn divide(&self, b: &mut Builder, reciprocal: &Reciprocal, ty: Type) -> Results {
        let Operands { dividend, divisor, .. } = self.operands;
        let has_signed_dividend = self.may_be_negative(self.dividend_range);
        let has_signed_divisor = self.may_be_negative(self.divisor_range);
        let magnitude = if has_signed_dividend { b.unary(Op::Abs, dividend) } else { dividend };
        let magnitudes = self.divide_magnitudes(b, magnitude, reciprocal);
        let Results { mut quotient, mut remainder } = magnitudes.map(|result| b.cast(Op::ZExt, result, ty));
        if has_signed_dividend {
            remainder = with_sign_of(b, remainder, dividend);
        }
        if has_signed_dividend || has_signed_divisor {
            let sign = match (has_signed_dividend, has_signed_divisor) {
                (true, true) => b.binary(Op::Xor, dividend, divisor),
                (true, false) => dividend,
                (false, _) => divisor,
            };
            quotient = with_sign_of(b, quotient, sign);
        }
        Results { quotient, remainder }
    }

    fn divide_magnitudes(&self, b: &mut Builder, dividend: Value, reciprocal: &Reciprocal) -> Results {
        let divisor = reciprocal.magnitude;
        let greatest = self.greatest_magnitude();
        let (mut quotient, corrections) = if greatest < SMALL_DIVIDEND {
            let as_float = b.cast(Op::UToF, dividend, Type::F32);
            let half = b.constant(Type::F32, 0.5f32.to_bits().into());
            let centred = b.binary(Op::FAdd, as_float, half);
            let product = b.binary(Op::FMul, centred, reciprocal.value);
            (b.cast(Op::FToU, product, Type::I32), 0)
        } else {
            (b.binary(Op::MulHiU, dividend, reciprocal.value), if greatest <= 1 << 31 { 1 } else { 2 })
        };
        let negated = negate(b, divisor);
        let product = b.binary(Op::Mul, negated, quotient);
        let mut remainder = b.binary(Op::Add, dividend, product);
        for _ in 0..corrections {
            let is_short = b.icmp(Cond::Uge, remainder, divisor);
            let next = b.binary_with(Op::Add, quotient, 1);
            quotient = b.select(is_short, next, quotient);
            // Where it is below the divisor already, the difference wraps to a larger number.
            let reduced = b.binary(Op::Add, remainder, negated);
            remainder = b.binary(Op::UMin, remainder, reduced);
        }
        Results { quotient, remainder }
    }
}

fn negate(b: &mut Builder, value: Value) -> Value {
    let zero = b.constant(b.f.ty(value), 0);
    b.binary(Op::Sub, zero, value)
}

fn with_sign_of(b: &mut Builder, magnitude: Value, sign: Value) -> Value {
    let is_negative = b.icmp_with(Cond::Slt, sign, 0);
    let negated = negate(b, magnitude);
    b.select(is_negative, negated, magnitude)
}
