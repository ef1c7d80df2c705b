//! Division by a constant, through multiplication (Granlund and Montgomery).

use heddle_components::prelude::*;

/// `x / divisor`, for a divisor that is not 0. `range` is that of `x`.
pub fn quotient(b: &mut Builder, x: Value, divisor: u64, signed: bool, range: ValueRange) -> Value {
    let narrow = b.f.ty(x);
    let ty = if narrow.bits() > 32 { Type::I64 } else { Type::I32 };
    let x = b.resize(if signed { Op::SExt } else { Op::ZExt }, x, ty);
    let quotient = match narrow.signed(divisor) {
        divisor if signed => {
            let quotient = signed_quotient(b, x, divisor.unsigned_abs());
            let zero = b.constant(ty, 0);
            if divisor < 0 { b.binary(Op::Sub, zero, quotient) } else { quotient }
        }
        _ => unsigned_quotient(b, x, divisor, range.unsigned(narrow).1),
    };
    b.resize(Op::ZExt, quotient, narrow)
}

/// The least `shift` from `least` up, with the factor, for which `x * factor >> shift` is `x / divisor` up to `most`.
fn magic(divisor: u64, most: u64, least: u32) -> (u128, u32) {
    let exact = |shift: u32| {
        // The factor is 2^shift / divisor rounded up, and its excess must not add up to a whole step.
        let below = u128::MAX >> (128 - shift);
        let excess = u128::from(divisor - 1) - below % u128::from(divisor);
        (excess * u128::from(most) <= below).then(|| (below / u128::from(divisor) + 1, shift))
    };
    (least..=128).find_map(exact).unwrap_or_default()
}

fn unsigned_quotient(b: &mut Builder, x: Value, divisor: u64, most: u64) -> Value {
    let bits = b.f.ty(x).bits();
    if divisor.is_power_of_two() {
        return b.binary_with(Op::LShr, x, divisor.ilog2().into());
    }
    if most <= u16::MAX.into()
        && let (factor, shift) = magic(divisor, most, 1)
        && shift < bits
        && (factor * u128::from(most)) >> bits == 0
    {
        let product = b.binary_with(Op::Mul, x, factor as u64);
        return b.binary_with(Op::LShr, product, shift.into());
    }
    let (factor, shift) = magic(divisor, most, bits);
    if factor >> bits != 0 && divisor.is_multiple_of(2) {
        let twos = divisor.trailing_zeros();
        let x = b.binary_with(Op::LShr, x, twos.into());
        return unsigned_quotient(b, x, divisor >> twos, most >> twos);
    }
    let high = b.binary_with(Op::MulHiU, x, factor as u64);
    if factor >> bits == 0 {
        return b.binary_with(Op::LShr, high, (shift - bits).into());
    }
    // The factor has one bit too many: add x back in, halving first so that the sum cannot overflow.
    let difference = b.binary(Op::Sub, x, high);
    let half = b.binary_with(Op::LShr, difference, 1);
    let sum = b.binary(Op::Add, half, high);
    b.binary_with(Op::LShr, sum, (shift - bits - 1).into())
}

fn signed_quotient(b: &mut Builder, x: Value, divisor: u64) -> Value {
    let bits = b.f.ty(x).bits();
    if divisor == 1 {
        return x;
    }
    if divisor.is_power_of_two() {
        let sign = if divisor == 2 { x } else { b.binary_with(Op::AShr, x, (bits - 1).into()) };
        let bias = b.binary_with(Op::LShr, sign, (bits - divisor.ilog2()).into());
        let biased = b.binary(Op::Add, x, bias);
        return b.binary_with(Op::AShr, biased, divisor.ilog2().into());
    }
    let (factor, shift) = magic(divisor, 1 << (bits - 1), bits);
    let mut high = b.binary_with(Op::MulHiS, x, factor as u64);
    if factor >> (bits - 1) != 0 {
        high = b.binary(Op::Add, high, x);
    }
    let floor = b.binary_with(Op::AShr, high, (shift - bits).into());
    let is_negative = b.binary_with(Op::LShr, x, (bits - 1).into());
    b.binary(Op::Add, floor, is_negative)
}

#[cfg(test)]
mod tests {
    use super::magic;

    #[test]
    fn factors_give_exact_quotients() {
        for divisor in 3..300u64 {
            for most in [255, 1000, 4095] {
                let (factor, shift) = magic(divisor, most, 1);
                assert!(
                    (0..=most).all(|x| (u128::from(x) * factor) >> shift == u128::from(x / divisor)),
                    "{divisor} {most}"
                );
            }
        }
        assert_eq!(magic(7, u32::MAX.into(), 32), (0x1_2492_4925, 35));
        assert_eq!(magic(7, 1 << 31, 32), (0x9249_2493, 34));
        assert_eq!(magic(10, u64::MAX, 64), (0xcccc_cccc_cccc_cccd, 67));
    }
}
