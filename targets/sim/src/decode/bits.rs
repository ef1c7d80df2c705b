//! Logic, shifts and bit fields.

use super::{Decoded, Modifiers, NOT};
use crate::program::{Flags, Mode, Op, Scalar};
use crate::types::Type;

pub(super) fn decode(name: &str, modifiers: &mut Modifiers) -> Decoded {
    let is_logic = matches!(name, "and" | "or" | "xor" | "not");
    let ty = if is_logic { modifiers.ty().filter(|ty| ty.width() <= 64)? } else { modifiers.integer()? };
    if matches!(name, "shf" | "bmsk" | "szext") && !modifiers.flag("clamp", Flags::CLAMP) && !modifiers.take("wrap") {
        return None;
    }
    let scalar = Op::Scalar;
    Some(match name {
        "and" => (rows!(|_, a, b, _| a & b), "dss"),
        "or" => (rows!(|_, a, b, _| a | b), "dss"),
        "xor" => (rows!(|_, a, b, _| a ^ b), "dss"),
        "not" => (NOT, "ds"),
        "cnot" => (scalar(|mode, [a, ..]| u64::from(a & mode.ty.mask() == 0)), "ds"),
        "lop3" => (scalar(look_up), "dssss"),
        "shl" => (rows!(|_, a, b, _| a.unbounded_shl(b as u32)), "dss"),
        "shr" if ty.is_signed() => {
            (rows!(|mode, a, b, _| (mode.ty.extend(a) as i64).unbounded_shr(b as u32) as u64), "dss")
        }
        "shr" => (rows!(|mode, a, b, _| (a & mode.ty.mask()).unbounded_shr(b as u32)), "dss"),
        "shf" if modifiers.take("l") => (scalar(|mode, [a, b, c, _]| joined(a, b) << amount(mode, c) >> 32), "dsss"),
        "shf" if modifiers.take("r") => (scalar(|mode, [a, b, c, _]| joined(a, b) >> amount(mode, c)), "dsss"),
        "popc" => (scalar(|mode, [a, ..]| (a & mode.ty.mask()).count_ones().into()), "ds"),
        "clz" => (scalar(|mode, [a, ..]| ((a & mode.ty.mask()).leading_zeros() + mode.ty.width() - 64).into()), "ds"),
        "brev" => (scalar(|mode, [a, ..]| a.reverse_bits() >> (64 - mode.ty.bits)), "ds"),
        "bfind" => {
            modifiers.flag("shiftamt", Flags::HIGH);
            (scalar(find_highest), "ds")
        }
        "fns" => (scalar(find_nth), "dsss"),
        "bfe" => (scalar(extract), "dsss"),
        "bfi" => (scalar(insert), "dssss"),
        "bmsk" => (scalar(|mode, [a, b, ..]| ones(amount(mode, b)) << amount(mode, a)), "dss"),
        "szext" => (scalar(|mode, [a, b, ..]| extract(mode, [a, 0, amount(mode, b).into(), 0])), "dss"),
        "prmt" => (scalar(permutation(modifiers)), "dsss"),
        _ => return None,
    })
}

fn ones(count: u32) -> u64 {
    !u64::MAX.unbounded_shl(count)
}

fn joined(low: u64, high: u64) -> u64 {
    high << 32 | low & ones(32)
}

fn amount(mode: &Mode, value: u64) -> u32 {
    if mode.has(Flags::CLAMP) { (value as u32).min(32) } else { value as u32 & 31 }
}

/// `lop3`. Each bit of `table` is the result for one combination of the three inputs.
fn look_up(_: &Mode, [a, b, c, table]: [u64; 4]) -> u64 {
    let mut result = 0;
    for entry in (0..8).filter(|entry| table & (1 << entry) != 0) {
        let matching = |input: u64, bit: u32| if entry & bit == 0 { !input } else { input };
        result |= matching(a, 4) & matching(b, 2) & matching(c, 1);
    }
    result
}

fn find_highest(mode: &Mode, [a, ..]: [u64; 4]) -> u64 {
    let without_sign = if mode.ty.integer(a) < 0 { !a } else { a };
    let value = without_sign & mode.ty.mask();
    let answer = |place| if mode.has(Flags::HIGH) { mode.ty.width() - 1 - place } else { place };
    value.checked_ilog2().map_or(u32::MAX, answer).into()
}

fn find_nth(_: &Mode, [mask, base, offset, _]: [u64; 4]) -> u64 {
    let base = base & 31;
    let offset = offset as i32;
    let is_set = |place: &u64| mask >> place & 1 != 0;
    let found = match offset {
        0 => Some(base).filter(is_set),
        1.. => (base..32).filter(is_set).nth(offset as usize - 1),
        _ => (0..=base).rev().filter(is_set).nth(offset.unsigned_abs() as usize - 1),
    };
    found.unwrap_or(u64::MAX)
}

fn extract(mode: &Mode, [a, start, length, _]: [u64; 4]) -> u64 {
    let length = length as u8;
    if length == 0 {
        return 0;
    }
    let shifted = mode.ty.integer(a).unbounded_shr(start as u32 & 255);
    Type::scalar(mode.ty.kind, length.min(64)).extend(shifted as u64)
}

fn insert(_: &Mode, [field, base, start, length]: [u64; 4]) -> u64 {
    let start = start as u32 & 255;
    let mask = ones(length as u32 & 255).unbounded_shl(start);
    base & !mask | field.unbounded_shl(start) & mask
}

fn permutation(modifiers: &mut Modifiers) -> Scalar {
    match modifiers.one_of(&["f4e", "b4e", "rc8", "ecl", "ecr", "rc16"]) {
        Some("f4e") => |_, [a, b, c, _]| permute(a, b, |index| (c & 3) + index),
        Some("b4e") => |_, [a, b, c, _]| permute(a, b, |index| (c & 3).wrapping_sub(index) & 7),
        Some("rc8") => |_, [a, b, c, _]| permute(a, b, |_| c & 3),
        Some("ecl") => |_, [a, b, c, _]| permute(a, b, |index| index.max(c & 3)),
        Some("ecr") => |_, [a, b, c, _]| permute(a, b, |index| index.min(c & 3)),
        Some(_) => |_, [a, b, c, _]| permute(a, b, |index| (c & 1) * 2 + (index & 1)),
        None => |_, [a, b, c, _]| permute(a, b, |index| c >> (4 * index)),
    }
}

/// For each byte of the result, three bits of `selector` pick a byte of `a` and `b`, and a fourth asks for its sign.
fn permute(a: u64, b: u64, selector: impl Fn(u64) -> u64) -> u64 {
    let bytes = joined(a, b).to_le_bytes();
    let mut result = 0;
    for index in 0..4 {
        let selector = selector(index);
        let byte = bytes[selector as usize & 7];
        let chosen = if selector & 8 == 0 { byte } else { (byte as i8 >> 7) as u8 };
        result |= u64::from(chosen) << (8 * index);
    }
    result
}
