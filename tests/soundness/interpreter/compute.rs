//! The instructions and intrinsics that touch neither memory nor control.

use num_traits::{ToPrimitive, Zero};

use super::float::{self, Mode};
use super::integer;
use super::memory::{from_bytes, to_bytes};
use super::parse::Instruction;
use super::types::{Layout, Type};
use super::value::{Scalar, Value, ones};

/// The error is undefined behaviour.
pub fn instruction(inst: &Instruction, values: &[&[Scalar]], layout: &Layout, mode: Mode) -> Result<Value, String> {
    let ty = &inst.operands[0].ty;
    let first = values[0];
    let each = |change: &dyn Fn(&Scalar) -> Scalar| first.iter().map(change).collect();
    Ok(match inst.opcode {
        "add" | "sub" | "mul" | "udiv" | "sdiv" | "urem" | "srem" | "and" | "or" | "xor" | "shl" | "lshr" | "ashr" => {
            let lanes = first.iter().zip(values[1]);
            lanes.map(|(x, y)| integer::binary(inst.opcode, &inst.words, x, y, ty.width())).collect::<Result<_, _>>()?
        }
        "fneg" | "fadd" | "fsub" | "fmul" | "fdiv" => {
            lanewise(values, ty.width(), |lanes| mode.operation(inst.opcode, lanes, ty.width()))
        }
        "icmp" => {
            lanewise(values, 1, |lanes| Scalar::new(integer::compare(inst.words[0], lanes[0], lanes[1], ty.width())))
        }
        "fcmp" => lanewise(values, 1, |lanes| {
            let [x, y] = [0, 1].map(|index| mode.operand(lanes[index], ty.width()));
            Scalar::new(float::compare(inst.words[0], x, y))
        }),
        "zext" | "addrspacecast" | "inttoptr" => first.to_vec(),
        "trunc" | "ptrtoint" => each(&|x| x.map_bits(|bits| bits & ones(inst.types[0].width()))),
        "sext" => each(&|x| x.map_bits(|bits| integer::sign_extended(bits, ty.width(), inst.types[0].width()))),
        "fpext" | "fptrunc" | "uitofp" | "sitofp" => {
            let width = inst.types[0].width();
            lanewise(values, width, |lanes| match inst.opcode {
                "uitofp" => float::from_integer(&lanes[0].unsigned(), width),
                "sitofp" => float::from_integer(&lanes[0].signed(ty.width()), width),
                _ => float::encode(mode.operand(lanes[0], ty.width()), width),
            })
        }
        "bitcast" => reinterpret(layout, first, ty, &inst.types[0]),
        // The value that it picks is not known, so its bits stay undefined.
        "freeze" => each(&|x| if x.is_poison { Scalar::undef(ty.width()) } else { x.clone() }),
        "select" => {
            let choose = |index: usize| select(&first[index % first.len()], &values[1][index], &values[2][index]);
            (0..values[1].len()).map(choose).collect()
        }
        "extractelement" => vec![lane_index(&values[1][0], first).map_or_else(Scalar::poison, |at| first[at].clone())],
        "insertelement" => match lane_index(&values[2][0], first) {
            Some(at) => [&first[..at], values[1], &first[at + 1..]].concat(),
            None => vec![Scalar::poison(); first.len()],
        },
        "shufflevector" => {
            let both = [first, values[1]].concat();
            let lane = |index| lane_index(index, &both).map_or_else(Scalar::poison, |at| both[at].clone());
            values[2].iter().map(lane).collect()
        }
        "extractvalue" => {
            let (member, start) = ty.member(inst.indices[0]);
            first[start..start + member.scalars()].to_vec()
        }
        "insertvalue" => {
            let (member, start) = ty.member(inst.indices[0]);
            [&first[..start], values[1], &first[start + member.scalars()..]].concat()
        }
        opcode => panic!("{opcode} is not interpreted"),
    })
}

/// `name` is without `llvm.` and without the types.
pub fn intrinsic(name: &str, inst: &Instruction, values: &[&[Scalar]], mode: Mode) -> Result<Value, String> {
    let ty = &inst.operands[0].ty;
    let width = ty.width();
    if let Some(operation) = name.strip_prefix("vector.reduce.") {
        let mut lanes = values[0].iter();
        let first = lanes.next().unwrap().clone();
        return Ok(vec![lanes.try_fold(first, |total, lane| combine(operation, &total, lane, width))?]);
    }
    if let Some(operation) = name.strip_suffix(".with.overflow") {
        let part = |index: usize, result_width: u64| {
            lanewise(values, result_width, |lanes| {
                integer::with_overflow(operation, lanes[0], lanes[1], width)[index].clone()
            })
        };
        return Ok([part(0, width), part(1, 1)].concat());
    }
    let result_width = inst.types[0].width();
    Ok(lanewise(values, result_width, |lanes| match name {
        "fptosi.sat" | "fptoui.sat" => {
            float::to_integer(mode.operand(lanes[0], width), result_width, name == "fptosi.sat")
        }
        _ if matches!(ty.lane(), Type::Float(_)) => mode.operation(name, lanes, width),
        _ => integer::intrinsic(name, lanes, width),
    }))
}

/// One step of a reduction, or of an `atomicrmw`.
pub fn combine(operation: &str, old: &Scalar, new: &Scalar, width: u64) -> Result<Scalar, String> {
    let extreme = |name: &str| {
        let values = [old, new].map(std::slice::from_ref);
        lanewise(&values, width, |lanes| integer::intrinsic(name, lanes, width)).remove(0)
    };
    match operation {
        "xchg" => Ok(new.clone()),
        "min" => Ok(extreme("smin")),
        "max" => Ok(extreme("smax")),
        "smin" | "smax" | "umin" | "umax" => Ok(extreme(operation)),
        _ => integer::binary(operation, &[], old, new, width),
    }
}

/// The value of type `to` that has the same bits.
pub fn reinterpret(layout: &Layout, value: &[Scalar], from: &Type, to: &Type) -> Value {
    if from == to { value.to_vec() } else { from_bytes(layout, to, &to_bytes(layout, from, value)) }
}

/// Applies `operation` to each lane whose operands are defined. Poison spreads, and one undefined bit spoils all.
fn lanewise(values: &[&[Scalar]], result_width: u64, operation: impl Fn(&[&Scalar]) -> Scalar) -> Value {
    let lane = |index: usize| {
        // A scalar operand beside vectors stands for every lane.
        let lanes: Vec<_> = values.iter().map(|value| &value[index % value.len()]).collect();
        if lanes.iter().any(|lane| lane.is_poison) {
            Scalar::poison()
        } else if lanes.iter().all(|lane| lane.is_defined()) {
            operation(&lanes)
        } else {
            Scalar::undef(result_width)
        }
    };
    (0..values[0].len()).map(lane).collect()
}

/// Poison in the operand that is not chosen does no harm.
fn select(condition: &Scalar, then: &Scalar, otherwise: &Scalar) -> Scalar {
    if condition.is_defined() {
        return if condition.bits.is_zero() { otherwise.clone() } else { then.clone() };
    }
    if condition.is_poison || then.is_poison || otherwise.is_poison {
        return Scalar::poison();
    }
    let undefined = (&then.bits ^ &otherwise.bits) | &then.undefined | &otherwise.undefined;
    Scalar { bits: &then.bits & &otherwise.bits, undefined, is_poison: false }
}

fn lane_index(index: &Scalar, vector: &[Scalar]) -> Option<usize> {
    index.bits.to_usize().filter(|&at| index.is_defined() && at < vector.len())
}
