//! Comparison and selection.
//!
//! The variant of a comparison is the set of relations for which it holds. Above those bits, it says how the answer is
//! combined with a predicate.

use super::{Decoded, Modifiers, float};
use crate::program::{Flags, Mode, Op};
use crate::types::Type;

const LESS: u8 = 1;
const EQUAL: u8 = 2;
const GREATER: u8 = 4;
const UNORDERED: u8 = 8;

#[rustfmt::skip]
const COMPARISONS: [(&str, u8); 18] = [
    ("eq", EQUAL), ("ne", LESS | GREATER), ("lt", LESS), ("le", LESS | EQUAL), ("gt", GREATER), ("ge", GREATER | EQUAL),
    ("lo", LESS), ("ls", LESS | EQUAL), ("hi", GREATER), ("hs", GREATER | EQUAL),
    ("equ", UNORDERED | EQUAL), ("neu", UNORDERED | LESS | GREATER), ("ltu", UNORDERED | LESS),
    ("leu", UNORDERED | LESS | EQUAL), ("gtu", UNORDERED | GREATER), ("geu", UNORDERED | GREATER | EQUAL),
    ("num", LESS | EQUAL | GREATER), ("nan", UNORDERED),
];

/// `setp` with all that it can have. The second result is the opposite comparison, or that of the upper halves.
pub const GENERAL_SETP: Op = Op::Pair(|m, [a, b, c, _]| {
    let first = compare(m, a, b);
    let second = if m.from.elements == 2 { compare(m, a >> m.from.bits, b >> m.from.bits) } else { !first };
    [first, second].map(|answer| combine(m, answer, c).into())
});

pub(super) fn decode(name: &str, m: &mut Modifiers) -> Decoded {
    let ty = m.ty().filter(|ty| ty.width() <= 64)?;
    if name == "selp" {
        return Some((rows!(|_, a, b, c| if c & 1 != 0 { a } else { b }), "dsss"));
    }
    m.flag("ftz", Flags::FLUSH);
    if name == "slct" {
        m.source_type()?;
        m.mode.variant = GREATER | EQUAL;
        return Some((Op::Scalar(|m, [a, b, c, _]| if compare(m, c, 0) { a } else { b }), "dsss"));
    }
    let combination = m.one_of(&["and", "or", "xor"]).map_or(0, |index| index + 1);
    m.mode.variant = m.choose(&COMPARISONS)? | combination << 4;
    if name == "set" {
        m.source_type().filter(|from| from.elements == 1 || (from.bits == 16 && ty.width() == 32))?;
        return Some((Op::Scalar(set), if combination == 0 { "dss" } else { "dsss" }));
    }
    let op = match ty {
        _ if combination != 0 => return Some((GENERAL_SETP, "psss")),
        _ if m.mode.has(Flags::FLUSH) => GENERAL_SETP,
        Type::F32 => rows!(|m, a, b, _| holds(m, f32::from_bits(a as u32), f32::from_bits(b as u32)).into()),
        Type::F64 => rows!(|m, a, b, _| holds(m, f64::from_bits(a), f64::from_bits(b)).into()),
        _ if ty.format().is_some() => GENERAL_SETP,
        _ => rows!(|m, a, b, _| holds(m, m.ty.rank(a), m.ty.rank(b)).into()),
    };
    Some((op, "pss"))
}

#[inline(always)]
fn holds<T: PartialOrd>(m: &Mode, a: T, b: T) -> bool {
    let relation = (u8::from(a < b) * LESS) | (u8::from(a == b) * EQUAL) | (u8::from(a > b) * GREATER);
    m.variant & if relation == 0 { UNORDERED } else { relation } != 0
}

fn compare(m: &Mode, a: u64, b: u64) -> bool {
    match m.from.format() {
        Some(_) => holds(m, float::read(m, m.from, a), float::read(m, m.from, b)),
        None => holds(m, m.from.rank(a), m.from.rank(b)),
    }
}

fn combine(m: &Mode, answer: bool, predicate: u64) -> bool {
    let other = predicate & 1 != 0;
    [answer, answer & other, answer | other, answer ^ other][usize::from(m.variant >> 4)]
}

fn set(m: &Mode, [a, b, c, _]: [u64; 4]) -> u64 {
    let truth = if m.ty.format().is_some() { float::round(m, 1.0.into()) } else { u64::MAX };
    let answer = |[a, b]: [u64; 2]| if combine(m, compare(m, a, b), c) { truth } else { 0 };
    if m.from.elements == 2 { m.from.map([a, b], answer) } else { answer([a, b]) }
}
