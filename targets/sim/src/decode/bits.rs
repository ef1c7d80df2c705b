//! Logic, shifts and bit fields.

use super::{Decoded, Modifiers, NOT};
use crate::program::{Flags, Mode, Op};
use crate::types::Type;

pub(super) fn decode(name: &str, m: &mut Modifiers) -> Decoded {
    let is_logic = matches!(name, "and" | "or" | "xor" | "not");
    let ty = if is_logic { m.ty().filter(|ty| ty.width() <= 64)? } else { m.integer()? };
    if matches!(name, "shf" | "bmsk" | "szext") && !m.flag("clamp", Flags::CLAMP) && !m.take("wrap") {
        return None;
    }
    let scalar = Op::Scalar;
    Some(match name {
        "and" => (rows!(|_, a, b, _| a & b), "dss"),
        "or" => (rows!(|_, a, b, _| a | b), "dss"),
        "xor" => (rows!(|_, a, b, _| a ^ b), "dss"),
        "not" => (NOT, "ds"),
        "cnot" => (scalar(|m, [a, ..]| u64::from(a & m.ty.mask() == 0)), "ds"),
        "lop3" => (scalar(look_up), "dssss"),
        "shl" => (rows!(|_, a, b, _| a.unbounded_shl(b as u32)), "dss"),
        "shr" if ty.is_signed() => (rows!(|m, a, b, _| (m.ty.extend(a) as i64).unbounded_shr(b as u32) as u64), "dss"),
        "shr" => (rows!(|m, a, b, _| (a & m.ty.mask()).unbounded_shr(b as u32)), "dss"),
        "shf" if m.take("l") => (scalar(|m, [a, b, c, _]| joined(a, b) << amount(m, c) >> 32), "dsss"),
        "shf" if m.take("r") => (scalar(|m, [a, b, c, _]| joined(a, b) >> amount(m, c)), "dsss"),
        "popc" => (scalar(|m, [a, ..]| (a & m.ty.mask()).count_ones().into()), "ds"),
        "clz" => (scalar(|m, [a, ..]| ((a & m.ty.mask()).leading_zeros() + m.ty.width() - 64).into()), "ds"),
        "brev" => (scalar(|m, [a, ..]| a.reverse_bits() >> (64 - m.ty.bits)), "ds"),
        "bfind" => {
            m.flag("shiftamt", Flags::HIGH);
            (scalar(find_highest), "ds")
        }
        "fns" => (scalar(find_nth), "dsss"),
        "bfe" => (scalar(extract), "dsss"),
        "bfi" => (scalar(insert), "dssss"),
        "bmsk" => (scalar(|m, [a, b, ..]| ones(amount(m, b)) << amount(m, a)), "dss"),
        "szext" => (scalar(|m, [a, b, ..]| extract(m, [a, 0, amount(m, b).into(), 0])), "dss"),
        "prmt" => {
            m.mode.variant = m.one_of(&["f4e", "b4e", "rc8", "ecl", "ecr", "rc16"]).map_or(0, |index| index + 1);
            (scalar(permute), "dsss")
        }
        _ => return None,
    })
}

fn ones(count: u32) -> u64 {
    !u64::MAX.unbounded_shl(count)
}

fn joined(low: u64, high: u64) -> u64 {
    high << 32 | low & ones(32)
}

fn amount(m: &Mode, value: u64) -> u32 {
    if m.has(Flags::CLAMP) { (value as u32).min(32) } else { value as u32 & 31 }
}

fn look_up(_: &Mode, [a, b, c, table]: [u64; 4]) -> u64 {
    let either = |value: u64, is_set: u32| if is_set == 0 { !value } else { value };
    let entries = (0..8).filter(|entry| table >> entry & 1 != 0);
    entries.fold(0, |result, entry| result | either(a, entry & 4) & either(b, entry & 2) & either(c, entry & 1))
}

fn find_highest(m: &Mode, [a, ..]: [u64; 4]) -> u64 {
    let value = if m.ty.integer(a) < 0 { !a } else { a } & m.ty.mask();
    let answer = |place| if m.has(Flags::HIGH) { m.ty.width() - 1 - place } else { place };
    value.checked_ilog2().map_or(u32::MAX, answer).into()
}

fn find_nth(_: &Mode, [mask, base, offset, _]: [u64; 4]) -> u64 {
    let (base, offset, is_set) = (base & 31, offset as i32, |place: &u64| mask >> place & 1 != 0);
    let found = match offset {
        0 => Some(base).filter(is_set),
        1.. => (base..32).filter(is_set).nth(offset as usize - 1),
        _ => (0..=base).rev().filter(is_set).nth(offset.unsigned_abs() as usize - 1),
    };
    found.unwrap_or(u64::MAX)
}

fn extract(m: &Mode, [a, start, length, _]: [u64; 4]) -> u64 {
    match length as u8 {
        0 => 0,
        length => {
            Type::scalar(m.ty.kind, length.min(64)).extend(m.ty.integer(a).unbounded_shr(start as u32 & 255) as u64)
        }
    }
}

fn insert(_: &Mode, [field, base, start, length]: [u64; 4]) -> u64 {
    let start = start as u32 & 255;
    let mask = ones(length as u32 & 255).unbounded_shl(start);
    base & !mask | field.unbounded_shl(start) & mask
}

fn permute(m: &Mode, [a, b, c, _]: [u64; 4]) -> u64 {
    let (bytes, start) = (joined(a, b).to_le_bytes(), c & 3);
    let byte = |index: u64| {
        let selector = match m.variant {
            0 => c >> (4 * index),
            1 => start + index,
            2 => start.wrapping_sub(index) & 7,
            3 => start,
            4 => index.max(start),
            5 => index.min(start),
            _ => (start & 1) * 2 + (index & 1),
        };
        let byte = bytes[selector as usize & 7];
        u64::from(if selector & 8 == 0 { byte } else { (byte as i8 >> 7) as u8 }) << (8 * index)
    };
    (0..4).map(byte).sum()
}
