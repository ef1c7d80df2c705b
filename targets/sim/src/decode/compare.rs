//! Comparison and selection.

use std::cmp::Ordering;

use super::{Decoded, Modifiers, float};
use crate::program::{Combination, Flags, Mode, Op, Relations};
use crate::types::Type;

/// The relations for which a comparison holds.
fn relations(word: &str) -> Option<Relations> {
    Some(match word {
        "eq" => Relations::EQUAL,
        "ne" => Relations::LESS | Relations::GREATER,
        "lt" | "lo" => Relations::LESS,
        "le" | "ls" => Relations::LESS | Relations::EQUAL,
        "gt" | "hi" => Relations::GREATER,
        "ge" | "hs" => Relations::GREATER | Relations::EQUAL,
        "equ" | "neu" | "ltu" | "leu" | "gtu" | "geu" => relations(&word[..2])? | Relations::UNORDERED,
        "num" => Relations::UNORDERED.complement(),
        "nan" => Relations::UNORDERED,
        _ => return None,
    })
}

/// `setp` with all that it can have. The second result is the opposite comparison, or that of the upper halves.
pub const GENERAL_SETP: Op = Op::Pair(|mode, [a, b, c, _]| {
    let first = compare(mode, a, b);
    let second = if mode.from.elements == 2 { compare(mode, a >> mode.from.bits, b >> mode.from.bits) } else { !first };
    [first, second].map(|answer| combine(mode, answer, c).into())
});

pub(super) fn decode(name: &str, modifiers: &mut Modifiers) -> Decoded {
    let ty = modifiers.ty().filter(|ty| ty.width() <= 64)?;
    if name == "selp" {
        return Some((rows!(|_, a, b, c| if c & 1 != 0 { a } else { b }), "dsss"));
    }
    modifiers.flag("ftz", Flags::FLUSH);
    if name == "slct" {
        modifiers.source_type()?;
        modifiers.mode.relations = Relations::GREATER | Relations::EQUAL;
        return Some((Op::Scalar(|mode, [a, b, c, _]| if compare(mode, c, 0) { a } else { b }), "dsss"));
    }
    let combination =
        modifiers.choose(&[("and", Combination::And), ("or", Combination::Or), ("xor", Combination::Xor)]);
    modifiers.mode.combination = combination.unwrap_or_default();
    modifiers.mode.relations = modifiers.find(relations)?;
    if name == "set" {
        modifiers.source_type().filter(|from| from.elements == 1 || (from.bits == 16 && ty.width() == 32))?;
        return Some((Op::Scalar(set), if combination.is_none() { "dss" } else { "dsss" }));
    }
    let op = match ty {
        _ if combination.is_some() => return Some((GENERAL_SETP, "psss")),
        _ if modifiers.mode.has(Flags::FLUSH) => GENERAL_SETP,
        Type::F32 => rows!(|mode, a, b, _| holds(mode, f32::from_bits(a as u32), f32::from_bits(b as u32)).into()),
        Type::F64 => rows!(|mode, a, b, _| holds(mode, f64::from_bits(a), f64::from_bits(b)).into()),
        _ if ty.format().is_some() => GENERAL_SETP,
        _ => rows!(|mode, a, b, _| holds(mode, mode.ty.rank(a), mode.ty.rank(b)).into()),
    };
    Some((op, "pss"))
}

#[inline(always)]
fn holds<T: PartialOrd>(mode: &Mode, a: T, b: T) -> bool {
    mode.relations.intersects(match a.partial_cmp(&b) {
        Some(Ordering::Less) => Relations::LESS,
        Some(Ordering::Equal) => Relations::EQUAL,
        Some(Ordering::Greater) => Relations::GREATER,
        None => Relations::UNORDERED,
    })
}

fn compare(mode: &Mode, a: u64, b: u64) -> bool {
    match mode.from.format() {
        Some(_) => holds(mode, float::read(mode, mode.from, a), float::read(mode, mode.from, b)),
        None => holds(mode, mode.from.rank(a), mode.from.rank(b)),
    }
}

fn combine(mode: &Mode, answer: bool, predicate: u64) -> bool {
    let other = predicate & 1 != 0;
    match mode.combination {
        Combination::None => answer,
        Combination::And => answer && other,
        Combination::Or => answer || other,
        Combination::Xor => answer != other,
    }
}

fn set(mode: &Mode, [a, b, c, _]: [u64; 4]) -> u64 {
    let if_true = if mode.ty.format().is_some() { float::round(mode, 1.0.into()) } else { u64::MAX };
    let answer = |[a, b]: [u64; 2]| if combine(mode, compare(mode, a, b), c) { if_true } else { 0 };
    if mode.from.elements == 2 { mode.from.map([a, b], answer) } else { answer([a, b]) }
}
