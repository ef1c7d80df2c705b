//! `vadd4` and its kin, which work on packed bytes or halves. Selectors on the operands are not covered.

use super::{Decoded, Modifiers};
use crate::program::{Flags, Mode, Op, Scalar};
use crate::types::{Kind, Type};

/// `name` lacks its `v`. The mode's two types are those of the two sources.
pub(super) fn decode(name: &str, modifiers: &mut Modifiers) -> Decoded {
    let name = if let Some(name) = name.strip_suffix('4') {
        modifiers.mode.count = 4;
        name
    } else {
        modifiers.mode.count = 2;
        name.strip_suffix('2')?
    };
    let operation = if name == "set" {
        comparison(modifiers)?
    } else {
        let is_signed = modifiers.integer()?.is_signed();
        modifiers.mode.flags.set(Flags::SIGNED_RESULT, is_signed);
        arithmetic(name)?
    };
    modifiers.integer()?;
    modifiers.source_type()?;
    modifiers.any_flag(&[("sat", Flags::SATURATE), ("add", Flags::ACCUMULATE)]);
    Some((Op::Scalar(operation), "dsss"))
}

fn arithmetic(name: &str) -> Option<Scalar> {
    Some(match name {
        "add" => |mode, sources| apply(mode, sources, |a, b| a + b),
        "sub" => |mode, sources| apply(mode, sources, |a, b| a - b),
        // A half rounds away from zero.
        "avrg" => |mode, sources| apply(mode, sources, |a, b| (a + b + (a + b).signum()) / 2),
        "absdiff" => |mode, sources| apply(mode, sources, |a, b| (a - b).abs()),
        "min" => |mode, sources| apply(mode, sources, i64::min),
        "max" => |mode, sources| apply(mode, sources, i64::max),
        _ => return None,
    })
}

fn comparison(modifiers: &mut Modifiers) -> Option<Scalar> {
    Some(match modifiers.one_of(&["eq", "ne", "lt", "le", "gt", "ge"])? {
        "eq" => |mode, sources| apply(mode, sources, |a, b| (a == b).into()),
        "ne" => |mode, sources| apply(mode, sources, |a, b| (a != b).into()),
        "lt" => |mode, sources| apply(mode, sources, |a, b| (a < b).into()),
        "le" => |mode, sources| apply(mode, sources, |a, b| (a <= b).into()),
        "gt" => |mode, sources| apply(mode, sources, |a, b| (a > b).into()),
        _ => |mode, sources| apply(mode, sources, |a, b| (a >= b).into()),
    })
}

/// Applies `operation` to each pair of elements, and packs the results or adds them to the third source.
fn apply(mode: &Mode, [a, b, c, _]: [u64; 4], operation: fn(i64, i64) -> i64) -> u64 {
    let kind = if mode.has(Flags::SIGNED_RESULT) { Kind::Signed } else { Kind::Unsigned };
    let ty = Type::scalar(kind, 32 / mode.count);
    let mut sum = c;
    let mut packed = 0;
    for index in 0..mode.count {
        let exact =
            operation(mode.ty.packed_element(a, mode.count, index), mode.from.packed_element(b, mode.count, index));
        let result = if mode.has(Flags::SATURATE) { ty.saturate(exact.into()) } else { exact as u64 };
        sum = sum.wrapping_add(result);
        packed |= (result & ty.mask()) << (ty.bits * index);
    }
    if mode.has(Flags::ACCUMULATE) { sum } else { packed }
}
