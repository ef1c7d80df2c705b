//! `cvt`.

use super::{Decoded, Modifiers, float};
use crate::program::{Flags, Mode, Op};
use crate::rounding::{Format, Rounding};
use crate::types::Type;

const TO_INTEGER: [(&str, Rounding); 4] =
    [("rni", Rounding::Nearest), ("rzi", Rounding::Zero), ("rmi", Rounding::Down), ("rpi", Rounding::Up)];

/// The variant is 1 where the value is first rounded to an integer.
pub(super) fn decode(m: &mut Modifiers) -> Decoded {
    let (to, from) = (m.ty().filter(|ty| ty.bits <= 64)?, m.source_type()?);
    let saturates = m.flag("sat", Flags::SATURATE);
    if m.take("pack") {
        let has_rest = m.take("b32");
        return (saturates && to.bits <= 16).then_some((Op::Scalar(pack), if has_rest { "dsss" } else { "dss" }));
    }
    if to.format().is_none() && from.format().is_none() {
        let op = match saturates {
            true => Op::Scalar(|m, [a, ..]| m.ty.saturate(m.from.integer(a))),
            false => rows!(|m, a, _, _| m.ty.extend(m.from.extend(a))),
        };
        return (to.elements == 1 && from.elements == 1).then_some((op, "ds"));
    }
    m.flag("ftz", Flags::FLUSH);
    m.flag("relu", Flags::RELU);
    m.flag("satfinite", Flags::FINITE);
    if let Some(rounding) = m.choose(&TO_INTEGER) {
        (m.mode.rounding, m.mode.variant) = (rounding, 1);
    } else if m.take("rna") {
        m.mode.rounding = Rounding::Away;
    } else {
        m.rounding();
    }
    Some(match (to.elements, from.elements) {
        (1, 1) if to.format().is_none() => (m.mode.variant == 1).then_some((Op::Scalar(to_integer), "ds"))?,
        (1, 1) => (Op::Scalar(|m, [a, ..]| to_float(m, a)), "ds"),
        _ if to.format().is_none() => return None,
        (2, 1) => (Op::Scalar(|m, [a, b, ..]| to_float(m, a) << m.ty.bits | to_float(m, b)), "dss"),
        (2, 2) => (Op::Scalar(|m, [a, ..]| to_float(m, a >> m.from.bits) << m.ty.bits | to_float(m, a)), "ds"),
        _ => return None,
    })
}

/// Here `.ftz` applies only to what is `f32`.
fn flushed(m: &Mode, ty: Type, bits: u64) -> u64 {
    if m.has(Flags::FLUSH) && ty == Type::F32 { Format::F32.flush(bits) } else { bits }
}

fn source(m: &Mode, a: u64) -> Option<f64> {
    let value = m.from.format()?.value(flushed(m, m.from, a));
    Some(match m.rounding {
        _ if m.variant == 0 => value,
        Rounding::Zero => value.trunc(),
        Rounding::Down => value.floor(),
        Rounding::Up => value.ceil(),
        _ => value.round_ties_even(),
    })
}

fn to_float(m: &Mode, a: u64) -> u64 {
    let bits = match source(m, a) {
        Some(value) => float::round_value(m, value),
        None if m.from.bits <= 32 => float::round_value(m, m.from.extend(a) as i64 as f64),
        None => float::round(m, m.from.integer(a).into()),
    };
    flushed(m, m.ty, bits)
}

fn to_integer(m: &Mode, [a, ..]: [u64; 4]) -> u64 {
    match source(m, a).filter(|value| !value.is_nan()) {
        Some(value) => m.ty.saturate(value as i128),
        None if m.from == Type::F64 || m.ty.bits == 64 => m.ty.extend(m.ty.top_bit()),
        None => 0,
    }
}

fn pack(m: &Mode, [a, b, rest, _]: [u64; 4]) -> u64 {
    [a, b].iter().fold(rest, |packed, &value| packed << m.ty.bits | m.ty.saturate(m.from.integer(value)) & m.ty.mask())
}
