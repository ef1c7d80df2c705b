//! Integer division, which a GPU has no instruction for.
//!
//! - By a constant it becomes a multiplication (Granlund and Montgomery).
//! - A remainder is taken from the quotient of the same operands, where there is one.
//! - A 64-bit division first tests whether both operands fit 32 bits, which costs a fifth as much.

use heddle_components::prelude::*;
use heddle_components::system;

pub static SHORT_PATH: Knob = Knob::switch("division.short-path", true, "Try 64-bit divisions in 32 bits first");

pub static PASS: Pass = Pass {
    name: "division",
    summary: "Divide by constants through multiplication, share quotients, and give 64-bit division a short path",
    needs: &["cfg"],
    knobs: &[&SHORT_PATH],
    wanted: |state, _| state.ops.has_any(&[Op::UDiv, Op::SDiv, Op::URem, Op::SRem]),
    install: system!(rewrite_divisions),
    ..Pass::BASE
};

/// The divisions and remainders of one pair of operands, of which `first` dominates the rest.
#[derive(Clone, Copy)]
struct Pair {
    first: Value,
    quotient: Value,
    remainder: Value,
}

#[derive(Default)]
struct Pairs {
    list: Vec<Pair>,
    by_operands: FastMap<(bool, Value, Value), usize>,
}

fn is_signed(op: Op) -> bool {
    matches!(op, Op::SDiv | Op::SRem)
}

fn rewrite_divisions(mut function: Function, facts: Read<Facts>, cfg: Single<&Cfg>, mut pairs: Local<Pairs>) {
    let (f, facts, Pairs { list, by_operands }) = (&mut function.open(), facts.open(), &mut *pairs);
    by_operands.clear();
    for &block in &cfg.order {
        for value in
            f.values_of(block).filter(|&value| matches!(f[value].op, Op::UDiv | Op::SDiv | Op::URem | Op::SRem))
        {
            let Inst { op, args: [x, y, _], .. } = f[value];
            let slot = |pair: &Pair| if matches!(op, Op::UDiv | Op::SDiv) { pair.quotient } else { pair.remainder };
            let index = by_operands.entry((is_signed(op), x, y)).or_insert(list.len());
            if !list
                .get(*index)
                .is_some_and(|pair| slot(pair).is_none() && cfg.dominates(f.block_of(pair.first), block))
            {
                *index = list.len();
                list.push(Pair { first: value, quotient: Value::NONE, remainder: Value::NONE });
            }
            let pair = &mut list[*index];
            *(if matches!(op, Op::UDiv | Op::SDiv) { &mut pair.quotient } else { &mut pair.remainder }) = value;
        }
    }
    // Last to first, so that splitting a block moves each instruction once.
    while let Some(pair) = list.pop() {
        let Inst { op, ty, args: [x, y, _], .. } = f[pair.first];
        let (known, signed) = ([x, y].map(|value| f.facts_of(facts, value)), is_signed(op));
        let (quotient, remainder) = match f.constant(y) {
            Some(0) => continue,
            Some(divisor) => {
                let mut b = f.before(pair.first);
                let quotient = by_constant(&mut b, x, divisor, signed, known[0]);
                (quotient, remainder_of(&mut b, x, y, quotient))
            }
            None if ty == Type::I64
                && f.constant(x).is_none_or(|bits| bits >> 32 == 0)
                && f.settings().is_on(&SHORT_PATH)
                && f.settings().level != Level::Os =>
            {
                with_short_path(f, &pair, known)
            }
            None if pair.quotient.is_none() || pair.remainder.is_none() => continue,
            None => divide(&mut f.before(pair.first), &pair, x, y, signed),
        };
        for (old, new) in [(pair.quotient, quotient), (pair.remainder, remainder)] {
            if old.is_some() {
                f.replace(old, new);
            }
        }
        f.count("division.rewritten", 1);
    }
}

fn remainder_of(b: &mut Builder, x: Value, y: Value, quotient: Value) -> Value {
    let product = b.binary(Op::Mul, quotient, y);
    b.binary(Op::Sub, x, product)
}

/// The results that the pair needs, by one division.
fn divide(b: &mut Builder, pair: &Pair, x: Value, y: Value, signed: bool) -> (Value, Value) {
    if pair.quotient.is_none() {
        return (Value::NONE, b.binary(if signed { Op::SRem } else { Op::URem }, x, y));
    }
    let quotient = b.binary(if signed { Op::SDiv } else { Op::UDiv }, x, y);
    (quotient, if pair.remainder.is_some() { remainder_of(b, x, y, quotient) } else { Value::NONE })
}

fn with_short_path(f: &mut Func, pair: &Pair, known: [Facts; 2]) -> (Value, Value) {
    let (Inst { op, args: [x, y, _], .. }, loc) = (f[pair.first], f.loc(pair.first));
    let [x_is_short, y_is_short] = known.map(|facts| facts.low >= 0 && facts.high <= u32::MAX.into());
    let (head, short, long) = (f.block_of(pair.first), f.add_block(), f.add_block());
    let tail = f.split_block(pair.first);

    // A short dividend leaves nothing for the long path to divide, unless the divisor can be negative.
    let is_trivial = x_is_short && (!is_signed(op) || known[1].low >= 0);
    let mut b = f.at_end(head, loc);
    let both = if x_is_short {
        y
    } else if y_is_short {
        x
    } else {
        b.binary(Op::Or, x, y)
    };
    let high = b.binary_with(Op::LShr, both, 32);
    let high = b.cast(Op::Trunc, high, Type::I32);
    let fits = b.icmp_with(Cond::Eq, high, 0);
    b.emit(Inst::cond_br(fits, short, long));

    let mut b = f.at_end(short, loc);
    let [narrow_x, narrow_y] = [x, y].map(|value| b.cast(Op::Trunc, value, Type::I32));
    let (quotient, remainder) = divide(&mut b, pair, narrow_x, narrow_y, false);
    let quick =
        [quotient, remainder].map(|value| if value.is_some() { b.cast(Op::ZExt, value, Type::I64) } else { value });
    b.emit(Inst::br(tail));

    let mut b = f.at_end(long, loc);
    let slow = if is_trivial { (b.constant(Type::I64, 0), x) } else { divide(&mut b, pair, x, y, is_signed(op)) };
    b.emit(Inst::br(tail));
    let mut join = |quick: Value, slow| {
        if quick.is_some() { f.add_phi(tail, Type::I64, &[quick, slow], &[short, long]) } else { quick }
    };
    (join(quick[0], slow.0), join(quick[1], slow.1))
}

fn by_constant(b: &mut Builder, x: Value, divisor: u64, signed: bool, known: Facts) -> Value {
    let narrow = b.f.ty(x);
    let ty = if narrow.bits() > 32 { Type::I64 } else { Type::I32 };
    let x = b.resize(if signed { Op::SExt } else { Op::ZExt }, x, ty);
    let quotient = match narrow.signed(divisor) {
        divisor if signed => {
            let quotient = signed_quotient(b, x, divisor.unsigned_abs());
            let zero = b.constant(ty, 0);
            if divisor < 0 { b.binary(Op::Sub, zero, quotient) } else { quotient }
        }
        _ => unsigned_quotient(b, x, divisor, known.unsigned(narrow).1),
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
        let sign = b.binary_with(Op::AShr, x, (bits - 1).into());
        let bias = b.binary_with(Op::LShr, sign, (bits - divisor.ilog2()).into());
        let biased = b.binary(Op::Add, x, bias);
        return b.binary_with(Op::AShr, biased, divisor.ilog2().into());
    }
    let (factor, shift) = magic(divisor, 1 << (bits - 1), bits);
    let mut high = b.binary_with(Op::MulHiS, x, factor as u64);
    if factor >> (bits - 1) != 0 {
        high = b.binary(Op::Add, high, x);
    }
    let (floor, is_negative) =
        (b.binary_with(Op::AShr, high, (shift - bits).into()), b.binary_with(Op::LShr, x, (bits - 1).into()));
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
