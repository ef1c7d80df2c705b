//! Integer arithmetic: plain, with a carry, and on packed bytes and halves.

use super::{ADD, Decoded, Modifiers};
use crate::program::{Flags, Mode, Op, Scalar};
use crate::types::Type;

pub(super) fn decode(name: &str, m: &mut Modifiers) -> Decoded {
    if let Some(name) = name.strip_prefix('v') {
        return video(name, m);
    }
    if m.words.iter().any(|word| word.ends_with("16x2")) || m.words.contains(&"relu") {
        return packed(name, m);
    }
    m.integer()?;
    let sets_carry = m.take("cc");
    if sets_carry || matches!(name, "addc" | "subc" | "madc") {
        return with_carry(name, sets_carry, m);
    }
    let saturates = matches!(name, "add" | "sub" | "mad" | "mad24") && m.flag("sat", Flags::SATURATE);
    let scalar = Op::Scalar;
    Some(match name {
        "add" if saturates => (scalar(|m, [a, b, ..]| m.ty.saturate(m.ty.integer(a) + m.ty.integer(b))), "dss"),
        "sub" if saturates => (scalar(|m, [a, b, ..]| m.ty.saturate(m.ty.integer(a) - m.ty.integer(b))), "dss"),
        "add" => (ADD, "dss"),
        "sub" => (rows!(|_, a, b, _| a.wrapping_sub(b)), "dss"),
        "neg" => (rows!(|_, a, _, _| a.wrapping_neg()), "ds"),
        "abs" => (rows!(|m, a, _, _| (m.ty.extend(a) as i64).unsigned_abs()), "ds"),
        "min" => (rows!(|m, a, b, _| if m.ty.rank(a) < m.ty.rank(b) { a } else { b }), "dss"),
        "max" => (rows!(|m, a, b, _| if m.ty.rank(a) > m.ty.rank(b) { a } else { b }), "dss"),
        "sad" => (scalar(|m, [a, b, c, _]| c.wrapping_add(m.ty.rank(a).abs_diff(m.ty.rank(b)))), "dsss"),
        "div" => (scalar(|m, [a, b, ..]| divide(m.ty, a, b).0), "dss"),
        "rem" => (scalar(|m, [a, b, ..]| divide(m.ty, a, b).1), "dss"),
        // A source that is not written is zero, so `mul` is `mad`.
        "mul" | "mad" | "mul24" | "mad24" => {
            let op = match (name.ends_with("24"), m.one_of(&["lo", "hi", "wide"])?) {
                (false, 1) => scalar(|m, [a, b, c, _]| add_to(m, high_half(m.ty, a, b), c)),
                (true, 1) => scalar(|m, [a, b, c, _]| add_to(m, product_24(m.ty, a, b) >> 16, c)),
                _ if saturates => return None,
                (false, 0) => rows!(|_, a, b, c| a.wrapping_mul(b).wrapping_add(c)),
                (false, _) => rows!(|m, a, b, c| m.ty.extend(a).wrapping_mul(m.ty.extend(b)).wrapping_add(c)),
                (true, 0) => scalar(|m, [a, b, c, _]| product_24(m.ty, a, b).wrapping_add(c)),
                (true, _) => return None,
            };
            (op, if name.starts_with("mul") { "dss" } else { "dsss" })
        }
        "dp4a" | "dp2a" => {
            m.source_type()?;
            m.mode.count = if name == "dp4a" { 4 } else { 2 };
            m.mode.variant = if name == "dp4a" { 0 } else { m.one_of(&["lo", "hi"])? * 2 };
            (scalar(dot_product), "dsss")
        }
        _ => return None,
    })
}

/// The quotient and the remainder. PTX leaves those of a division by zero open.
fn divide(ty: Type, a: u64, b: u64) -> (u64, u64) {
    match (ty.extend(a), ty.extend(b)) {
        (_, 0) => (u64::MAX, u64::MAX),
        (a, b) if ty.is_signed() => {
            ((a as i64).wrapping_div(b as i64) as u64, (a as i64).wrapping_rem(b as i64) as u64)
        }
        (a, b) => (a / b, a % b),
    }
}

fn high_half(ty: Type, a: u64, b: u64) -> u64 {
    (ty.integer(a).wrapping_mul(ty.integer(b)) >> ty.bits) as u64
}

fn product_24(ty: Type, a: u64, b: u64) -> u64 {
    let narrow = Type::scalar(ty.kind, 24);
    narrow.extend(a).wrapping_mul(narrow.extend(b))
}

fn add_to(m: &Mode, a: u64, b: u64) -> u64 {
    if m.has(Flags::SATURATE) { m.ty.saturate(m.ty.integer(a) + m.ty.integer(b)) } else { a.wrapping_add(b) }
}

/// The element at `index`, where 32 bits hold `count` of them, signed as `ty` is.
fn element(ty: Type, count: u8, value: u64, index: u8) -> i64 {
    Type::scalar(ty.kind, 32 / count).extend(value >> (32 / count * index)) as i64
}

fn dot_product(m: &Mode, [a, b, c, _]: [u64; 4]) -> u64 {
    let term = |index| element(m.ty, m.count, a, index) * element(m.from, 4, b, m.variant + index);
    c.wrapping_add_signed((0..m.count).map(term).sum())
}

/// A subtraction adds the complement, so it sets the flag where it does not borrow. The ISA says the opposite, which
/// shows only if an addition reads that flag, and libNVVM's 128-bit division counts on it being as it is here.
fn with_carry(name: &str, sets_carry: bool, m: &mut Modifiers) -> Decoded {
    fn sum(m: &Mode, a: u64, b: u64, without_carry: u64, carry: u64) -> [u64; 2] {
        let carry = if m.has(Flags::CARRY_IN) { carry & 1 } else { without_carry };
        let total = u128::from(a & m.ty.mask()) + u128::from(b & m.ty.mask()) + u128::from(carry);
        [total as u64, (total >> m.ty.bits) as u64 & 1]
    }
    m.mode.flags.set(Flags::CARRY_IN, name.ends_with('c'));
    let pair = Op::Pair;
    let (op, operands) = match name {
        "add" | "addc" => (pair(|m, [a, b, _, carry]| sum(m, a, b, 0, carry)), "Cdssc"),
        "sub" | "subc" => (pair(|m, [a, b, _, carry]| sum(m, a, !b, 1, carry)), "Cdssc"),
        "mad" | "madc" => match m.one_of(&["lo", "hi"])? {
            0 => (pair(|m, [a, b, c, carry]| sum(m, a.wrapping_mul(b), c, 0, carry)), "Cdsssc"),
            _ => (pair(|m, [a, b, c, carry]| sum(m, high_half(m.ty, a, b), c, 0, carry)), "Cdsssc"),
        },
        _ => return None,
    };
    Some((op, if sets_carry { operands } else { &operands[1..] }))
}

fn packed(name: &str, m: &mut Modifiers) -> Decoded {
    fn pick(m: &Mode, operands: [u64; 2], choice: fn(i128, i128) -> i128) -> u64 {
        let floor = if m.has(Flags::RELU) { 0 } else { i128::MIN };
        m.ty.map(operands, |[a, b]| choice(m.ty.integer(a), m.ty.integer(b)).max(floor) as u64)
    }
    m.ty().filter(|ty| ty.width() == 32)?;
    let relu = m.flag("relu", Flags::RELU);
    let operation: Scalar = match name {
        "add" if !relu => |m, [a, b, ..]| m.ty.map([a, b], |[a, b]| a + b),
        "min" => |m, [a, b, ..]| pick(m, [a, b], i128::min),
        "max" => |m, [a, b, ..]| pick(m, [a, b], i128::max),
        _ => return None,
    };
    Some((Op::Scalar(operation), "dss"))
}

const VIDEO: [&str; 6] = ["add", "sub", "avrg", "absdiff", "min", "max"];
const VIDEO_COMPARISONS: [&str; 6] = ["eq", "ne", "lt", "le", "gt", "ge"];
/// In the variant of a video instruction.
const SIGNED_RESULT: u8 = 16;

/// `vadd4` and its kin, without selectors on the operands. The mode's two types are those of the two sources.
fn video(name: &str, m: &mut Modifiers) -> Decoded {
    let (name, count) =
        name.strip_suffix('4').map(|name| (name, 4)).or(name.strip_suffix('2').map(|name| (name, 2)))?;
    m.mode.count = count;
    m.mode.variant = match name {
        "set" => VIDEO.len() as u8 + m.one_of(&VIDEO_COMPARISONS)?,
        _ => VIDEO.iter().position(|known| *known == name)? as u8 + SIGNED_RESULT * u8::from(m.integer()?.is_signed()),
    };
    m.integer()?;
    m.source_type()?;
    let _ = m.flag("sat", Flags::SATURATE) || m.flag("add", Flags::ACCUMULATE);
    Some((Op::Scalar(video_result), "dsss"))
}

fn video_result(m: &Mode, [a, b, c, _]: [u64; 4]) -> u64 {
    let kind = if m.variant & SIGNED_RESULT == 0 { Type::B64.kind } else { Type::S32.kind };
    let ty = Type::scalar(kind, 32 / m.count);
    let results = (0..m.count).map(|index| {
        let (a, b) = (element(m.ty, m.count, a, index), element(m.from, m.count, b, index));
        let comparisons = [a == b, a != b, a < b, a <= b, a > b, a >= b].map(i64::from);
        let arithmetic = [a + b, a - b, (a + b + i64::from(a + b >= 0)) >> 1, (a - b).abs(), a.min(b), a.max(b)];
        let result = [arithmetic, comparisons].as_flattened()[usize::from(m.variant & !SIGNED_RESULT)];
        if m.has(Flags::SATURATE) { ty.saturate(result.into()) } else { result as u64 }
    });
    match m.has(Flags::ACCUMULATE) {
        true => results.fold(c, u64::wrapping_add),
        false => results.rev().fold(0, |packed, result| packed << ty.bits | result & ty.mask()),
    }
}
