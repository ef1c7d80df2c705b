//! `cvt`.

use super::{Decoded, Modifiers, float};
use crate::program::{Flags, Mode, Op};
use crate::rounding::{Format, Rounding};
use crate::types::Type;

const TO_INTEGER: [(&str, Rounding); 4] =
    [("rni", Rounding::Nearest), ("rzi", Rounding::Zero), ("rmi", Rounding::Down), ("rpi", Rounding::Up)];

pub(super) fn decode(modifiers: &mut Modifiers) -> Decoded {
    let to = modifiers.ty().filter(|ty| ty.bits <= 64)?;
    let from = modifiers.source_type()?;
    let saturates = modifiers.flag("sat", Flags::SATURATE);
    if modifiers.take("pack") {
        let has_rest = modifiers.take("b32");
        return (saturates && to.bits <= 16).then_some((Op::Scalar(pack), if has_rest { "dsss" } else { "dss" }));
    }
    if to.format().is_none() && from.format().is_none() {
        let op = if saturates {
            Op::Scalar(|mode, [a, ..]| mode.ty.saturate(mode.from.integer(a)))
        } else {
            rows!(|mode, a, _, _| mode.ty.extend(mode.from.extend(a)))
        };
        return (to.elements == 1 && from.elements == 1).then_some((op, "ds"));
    }
    modifiers.flag("ftz", Flags::FLUSH);
    modifiers.flag("relu", Flags::RELU);
    modifiers.flag("satfinite", Flags::FINITE);
    if let Some(rounding) = modifiers.choose(&TO_INTEGER) {
        modifiers.mode.rounding = rounding;
        modifiers.mode.flags |= Flags::INTEGRAL;
    } else if modifiers.take("rna") {
        modifiers.mode.rounding = Rounding::Away;
    } else {
        modifiers.rounding();
    }
    Some(match (to.elements, from.elements) {
        (1, 1) if to.format().is_none() && modifiers.mode.has(Flags::INTEGRAL) => (Op::Scalar(to_integer), "ds"),
        _ if to.format().is_none() => return None,
        (1, 1) => (Op::Scalar(|mode, [a, ..]| to_float(mode, a)), "ds"),
        (2, 1) => (Op::Scalar(|mode, [a, b, ..]| to_float(mode, a) << mode.ty.bits | to_float(mode, b)), "dss"),
        (2, 2) => {
            (Op::Scalar(|mode, [a, ..]| to_float(mode, a >> mode.from.bits) << mode.ty.bits | to_float(mode, a)), "ds")
        }
        _ => return None,
    })
}

/// Here `.ftz` applies only to what is `f32`.
fn flushed(mode: &Mode, ty: Type, bits: u64) -> u64 {
    if mode.has(Flags::FLUSH) && ty == Type::F32 { Format::F32.flush(bits) } else { bits }
}

fn source(mode: &Mode, a: u64) -> Option<f64> {
    let value = mode.from.format()?.value(flushed(mode, mode.from, a));
    Some(match mode.rounding {
        _ if !mode.has(Flags::INTEGRAL) => value,
        Rounding::Zero => value.trunc(),
        Rounding::Down => value.floor(),
        Rounding::Up => value.ceil(),
        _ => value.round_ties_even(),
    })
}

fn to_float(mode: &Mode, a: u64) -> u64 {
    let bits = match source(mode, a) {
        Some(value) => float::round_value(mode, value),
        None if mode.from.bits <= 32 => float::round_value(mode, mode.from.extend(a) as i64 as f64),
        None => float::round(mode, mode.from.integer(a).into()),
    };
    flushed(mode, mode.ty, bits)
}

fn to_integer(mode: &Mode, [a, ..]: [u64; 4]) -> u64 {
    match source(mode, a).filter(|value| !value.is_nan()) {
        Some(value) => mode.ty.saturate(value as i128),
        None if mode.from == Type::F64 || mode.ty.bits == 64 => mode.ty.extend(mode.ty.top_bit()),
        None => 0,
    }
}

fn pack(mode: &Mode, [a, b, rest, _]: [u64; 4]) -> u64 {
    let narrowed = |value| mode.ty.saturate(mode.from.integer(value)) & mode.ty.mask();
    (((rest << mode.ty.bits) | narrowed(a)) << mode.ty.bits) | narrowed(b)
}
