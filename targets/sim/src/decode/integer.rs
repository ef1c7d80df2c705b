//! Integer arithmetic: plain, with a carry, and on packed bytes and halves.

use super::{ADD, Decoded, Modifiers};
use crate::program::{Flags, Mode, Op, Scalar};
use crate::types::Type;

pub(super) fn decode(name: &str, modifiers: &mut Modifiers) -> Decoded {
    if modifiers.words.iter().any(|word| word.ends_with("16x2")) || modifiers.words.contains(&"relu") {
        return packed(name, modifiers);
    }
    modifiers.integer()?;
    let sets_carry = modifiers.take("cc");
    if sets_carry || matches!(name, "addc" | "subc" | "madc") {
        return with_carry(name, sets_carry, modifiers);
    }
    let saturates = matches!(name, "add" | "sub" | "mad" | "mad24") && modifiers.flag("sat", Flags::SATURATE);
    let scalar = Op::Scalar;
    Some(match name {
        "add" if saturates => {
            (scalar(|mode, [a, b, ..]| mode.ty.saturate(mode.ty.integer(a) + mode.ty.integer(b))), "dss")
        }
        "sub" if saturates => {
            (scalar(|mode, [a, b, ..]| mode.ty.saturate(mode.ty.integer(a) - mode.ty.integer(b))), "dss")
        }
        "add" => (ADD, "dss"),
        "sub" => (rows!(|_, a, b, _| a.wrapping_sub(b)), "dss"),
        "neg" => (rows!(|_, a, _, _| a.wrapping_neg()), "ds"),
        "abs" => (rows!(|mode, a, _, _| (mode.ty.extend(a) as i64).unsigned_abs()), "ds"),
        "min" => (rows!(|mode, a, b, _| if mode.ty.rank(a) < mode.ty.rank(b) { a } else { b }), "dss"),
        "max" => (rows!(|mode, a, b, _| if mode.ty.rank(a) > mode.ty.rank(b) { a } else { b }), "dss"),
        "sad" => (scalar(|mode, [a, b, c, _]| c.wrapping_add(mode.ty.rank(a).abs_diff(mode.ty.rank(b)))), "dsss"),
        "div" => (scalar(|mode, [a, b, ..]| divide(mode.ty, a, b, i128::wrapping_div)), "dss"),
        "rem" => (scalar(|mode, [a, b, ..]| divide(mode.ty, a, b, i128::wrapping_rem)), "dss"),
        // A source that is not written is zero, so `mul` is `mad`.
        "mul" | "mul24" => (multiply_add(name == "mul24", modifiers)?, "dss"),
        "mad" | "mad24" => (multiply_add(name == "mad24", modifiers)?, "dsss"),
        "dp4a" | "dp2a" => {
            modifiers.source_type()?;
            modifiers.mode.count = if name == "dp4a" { 4 } else { 2 };
            if name == "dp2a" && modifiers.one_of(&["lo", "hi"])? == "hi" {
                modifiers.mode.flags |= Flags::HIGH;
            }
            (scalar(dot_product), "dsss")
        }
        _ => return None,
    })
}

/// `is_narrow` where the factors have 24 bits.
fn multiply_add(is_narrow: bool, modifiers: &mut Modifiers) -> Option<Op> {
    Some(match modifiers.one_of(&["lo", "hi", "wide"])? {
        "hi" if is_narrow => Op::Scalar(|mode, [a, b, c, _]| add_to(mode, product_24(mode.ty, a, b) >> 16, c)),
        "hi" => Op::Scalar(|mode, [a, b, c, _]| add_to(mode, high_half(mode.ty, a, b), c)),
        _ if modifiers.mode.has(Flags::SATURATE) => return None,
        "lo" if is_narrow => Op::Scalar(|mode, [a, b, c, _]| product_24(mode.ty, a, b).wrapping_add(c)),
        "lo" => rows!(|_, a, b, c| a.wrapping_mul(b).wrapping_add(c)),
        _ if is_narrow => return None,
        _ => rows!(|mode, a, b, c| mode.ty.extend(a).wrapping_mul(mode.ty.extend(b)).wrapping_add(c)),
    })
}

/// The quotient or the remainder. PTX leaves those of a division by zero open.
fn divide(ty: Type, a: u64, b: u64, operation: impl Fn(i128, i128) -> i128) -> u64 {
    match ty.integer(b) {
        0 => u64::MAX,
        divisor => operation(ty.integer(a), divisor) as u64,
    }
}

fn high_half(ty: Type, a: u64, b: u64) -> u64 {
    (ty.integer(a).wrapping_mul(ty.integer(b)) >> ty.bits) as u64
}

fn product_24(ty: Type, a: u64, b: u64) -> u64 {
    let narrow = Type::scalar(ty.kind, 24);
    narrow.extend(a).wrapping_mul(narrow.extend(b))
}

fn add_to(mode: &Mode, a: u64, b: u64) -> u64 {
    if mode.has(Flags::SATURATE) {
        mode.ty.saturate(mode.ty.integer(a) + mode.ty.integer(b))
    } else {
        a.wrapping_add(b)
    }
}

fn dot_product(mode: &Mode, [a, b, c, _]: [u64; 4]) -> u64 {
    let first_byte = if mode.has(Flags::HIGH) { 2 } else { 0 };
    let term =
        |index| mode.ty.packed_element(a, mode.count, index) * mode.from.packed_element(b, 4, first_byte + index);
    c.wrapping_add_signed((0..mode.count).map(term).sum())
}

/// A subtraction adds the complement, so it sets the flag where it does not borrow. The ISA says the opposite, which
/// shows only if an addition reads that flag, and libNVVM's 128-bit division counts on it being as it is here.
fn with_carry(name: &str, sets_carry: bool, modifiers: &mut Modifiers) -> Decoded {
    fn sum(mode: &Mode, a: u64, b: u64, without_carry: u64, carry: u64) -> [u64; 2] {
        let carry = if mode.has(Flags::CARRY_IN) { carry & 1 } else { without_carry };
        let total = u128::from(a & mode.ty.mask()) + u128::from(b & mode.ty.mask()) + u128::from(carry);
        [total as u64, (total >> mode.ty.bits) as u64 & 1]
    }
    modifiers.mode.flags.set(Flags::CARRY_IN, name.ends_with('c'));
    let pair = Op::Pair;
    let (op, operands) = match name {
        "add" | "addc" => (pair(|mode, [a, b, _, carry]| sum(mode, a, b, 0, carry)), "Cdssc"),
        "sub" | "subc" => (pair(|mode, [a, b, _, carry]| sum(mode, a, !b, 1, carry)), "Cdssc"),
        "mad" | "madc" => match modifiers.one_of(&["lo", "hi"])? {
            "lo" => (pair(|mode, [a, b, c, carry]| sum(mode, a.wrapping_mul(b), c, 0, carry)), "Cdsssc"),
            _ => (pair(|mode, [a, b, c, carry]| sum(mode, high_half(mode.ty, a, b), c, 0, carry)), "Cdsssc"),
        },
        _ => return None,
    };
    Some((op, if sets_carry { operands } else { &operands[1..] }))
}

fn packed(name: &str, modifiers: &mut Modifiers) -> Decoded {
    fn pick(mode: &Mode, operands: [u64; 2], choice: fn(i128, i128) -> i128) -> u64 {
        let floor = if mode.has(Flags::RELU) { 0 } else { i128::MIN };
        mode.ty.map(operands, |[a, b]| choice(mode.ty.integer(a), mode.ty.integer(b)).max(floor) as u64)
    }
    modifiers.ty().filter(|ty| ty.width() == 32)?;
    let relu = modifiers.flag("relu", Flags::RELU);
    let operation: Scalar = match name {
        "add" if !relu => |mode, [a, b, ..]| mode.ty.map([a, b], |[a, b]| a + b),
        "min" => |mode, [a, b, ..]| pick(mode, [a, b], i128::min),
        "max" => |mode, [a, b, ..]| pick(mode, [a, b], i128::max),
        _ => return None,
    };
    Some((Op::Scalar(operation), "dss"))
}
