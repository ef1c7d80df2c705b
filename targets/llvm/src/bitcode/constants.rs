//! Constants, and the opcodes and flags that constant expressions share with instructions.

use heddle_components::limits;
use heddle_components::prelude::*;

use super::Decoder;
use super::codes::constant as code;
use super::header::take_range;
use super::stream::{Record, Records, bytes_of, damaged, signed, string_of};
use crate::build::Assembly;
use crate::constant::{Constant, ConstantKind, Operation};
use crate::metadata::too_deep;

/// The constants of the function being read, and the number of the first.
#[derive(Clone, Copy)]
pub struct Constants<'a> {
    pub local: &'a Records,
    pub first_local: u64,
}

#[inline]
pub fn fast_math(stored: u64) -> Flags {
    // The lowest bit is the old flag that stood for all the others.
    if stored & 1 != 0 { Flags::FAST } else { Flags::from_bits_retain((stored as u16) << 7) & Flags::FAST }
}

/// `flags[n]` for each bit `n` that is set.
#[inline]
fn flags_of<const N: usize>(stored: u64, flags: [Flags; N]) -> Flags {
    flags.into_iter().zip(0..).filter(|(_, bit)| stored >> bit & 1 != 0).map(|(flag, _)| flag).collect()
}

#[inline]
pub fn address_flags(stored: u64) -> Flags {
    flags_of(stored, [Flags::INBOUNDS | Flags::NSW, Flags::NSW, Flags::NUW])
}

#[inline]
pub fn operation_flags(op: Op, stored: Option<u64>) -> Flags {
    let Some(stored) = stored else { return Flags::empty() };
    match op {
        Op::Add | Op::Sub | Op::Mul | Op::Shl | Op::Trunc => flags_of(stored, [Flags::NUW, Flags::NSW]),
        Op::UDiv | Op::SDiv | Op::LShr | Op::AShr => flags_of(stored, [Flags::EXACT]),
        Op::Or => flags_of(stored, [Flags::DISJOINT]),
        Op::ZExt | Op::UToF => flags_of(stored, [Flags::NNEG]),
        _ if op.is_float_arithmetic() || matches!(op, Op::FTrunc | Op::FExt | Op::FCmp | Op::Select) => {
            fast_math(stored)
        }
        _ => Flags::empty(),
    }
}

#[inline]
pub fn binary_op(number: u64, ty: Type) -> Result<Op> {
    use Op::*;
    let ops: &[Op] = match ty.scalar().is_float() {
        true => &[FAdd, FSub, FMul, None, FDiv, None, FRem],
        false => &[Add, Sub, Mul, UDiv, SDiv, URem, SRem, Shl, LShr, AShr, And, Or, Xor],
    };
    ops.get(number as usize).copied().filter(|&op| op != None).ok_or_else(|| damaged("an unknown operator"))
}

#[inline]
pub fn cast_op(number: u64) -> Result<Op> {
    use Op::*;
    const OPS: [Op; 14] =
        [Trunc, ZExt, SExt, FToU, FToS, UToF, SToF, FTrunc, FExt, PtrToInt, IntToPtr, Bitcast, SpaceCast, PtrToInt];
    OPS.get(number as usize).copied().ok_or_else(|| damaged("an unknown cast"))
}

#[inline]
pub fn comparison(predicate: u64) -> Result<(Op, u8)> {
    match predicate {
        0..16 => Ok((Op::FCmp, predicate as u8)),
        32..42 => Ok((Op::ICmp, predicate as u8 - 32)),
        _ => Err(damaged("an unknown comparison")),
    }
}

/// `None` for any other kind of constant.
pub fn assembly(record: Record) -> Option<Assembly> {
    let mut operands = match record.code {
        code::ASM => record.operands.get(1..)?,
        code::ASM_1 | code::ASM_2 | code::ASM_3 => record.operands,
        _ => return None,
    };
    let volatile = operands.split_off_first()? & 1 != 0;
    let mut string = || {
        let length = *operands.split_off_first()?;
        Some(string_of(operands.split_off(..length as usize)?).into())
    };
    Some(Assembly { text: string()?, constraints: string()?, volatile })
}

impl<'a> Decoder<'a> {
    /// `None` for a value that is no constant, or is a symbol.
    #[inline]
    pub(super) fn constant_record<'b>(&self, constants: Constants<'b>, value: u64) -> Option<Record<'b>>
    where
        'a: 'b,
    {
        match value.checked_sub(constants.first_local) {
            Some(number) => constants.local.get(number),
            None => self.index.constants.get(value.checked_sub(self.index.globals.count())?),
        }
    }

    pub(super) fn constant(&mut self, constants: Constants, value: u64, depth: u32) -> Result<Constant> {
        if let Some(entry) = self.input.contents().entries.get(value as usize) {
            return Ok(Constant { ty: self.input.pointer(entry.space), kind: ConstantKind::Global(value as u32) });
        }
        let record = self.constant_record(constants, value).ok_or_else(|| damaged("a constant is missing"))?;
        let (ty, types) = (self.value_type(record.ty.into())?, &self.input.program.types);
        let layout = self.input.layout();
        let spent = self.budget.checked_sub(1 + record.operands.len() / 8);
        self.budget = spent.ok_or_else(|| Error::limit("a constant has too many members"))?;
        let kind = match (record.code, record.operands) {
            (code::NULL, _) => ConstantKind::Zero,
            (code::UNDEF | code::POISON, _) => ConstantKind::Undef,
            (code::INTEGER | code::WIDE_INTEGER, words @ &[first, ..]) if ty.kind() == TypeKind::Int => {
                let mut words: smallvec::SmallVec<[u64; 2]> = words.iter().map(|&word| signed(word) as u64).collect();
                let fill = if record.code == code::INTEGER { signed(first) >> 63 } else { 0 };
                words.resize(ty.bits().div_ceil(64) as usize, fill as u64);
                splat(
                    ty,
                    if let [bits] = words[..] {
                        ConstantKind::Bits(bits)
                    } else {
                        ConstantKind::Words(words.into_vec())
                    },
                )
            }
            (code::FLOAT, &[bits]) if ty.scalar().is_float() => splat(ty, ConstantKind::Bits(bits)),
            (code::FLOAT, &[first, second])
                if let Some(bits) = layout.foreign_bits(ty).filter(|bits| bits.is_int()) =>
            {
                match bits {
                    Type::I128 => Constant::foreign_float(bits, first, second),
                    // An `x86_fp80` has its upper 64 bits first.
                    _ => Constant::foreign_float(bits, first << 16 | second & 0xffff, first >> 48),
                }
            }
            (code::STRING, letters) => return Constant::data(layout, ty, 1, bytes_of(letters)),
            (code::C_STRING, letters) => return Constant::data(layout, ty, 1, [bytes_of(letters), vec![0]].concat()),
            (code::DATA, elements) => {
                let width = layout.element(ty).map_or(1, |(lane, _)| types.size(lane).clamp(1, 8));
                let bytes = elements.iter().flat_map(|element| element.to_le_bytes().into_iter().take(width as usize));
                return Constant::data(layout, ty, width, bytes.collect());
            }
            _ if depth >= limits::NESTING => return Err(too_deep()),
            (code::DSO_LOCAL | code::NO_CFI, &[_, function]) => return self.constant(constants, function, depth + 1),
            (code::AGGREGATE, members) => {
                let members = members.iter().map(|&member| self.constant(constants, member, depth + 1));
                return Constant::members(types, ty, members.collect::<Result<_>>()?);
            }
            _ => {
                let (operation, operands) = self.expression(record, ty)?;
                let operands = operands.into_iter().map(|operand| self.constant(constants, operand, depth + 1));
                ConstantKind::Expression(operation, operands.collect::<Result<_>>()?)
            }
        };
        Ok(Constant { ty, kind })
    }

    /// The operation of a constant expression, and the values that it takes.
    fn expression(&mut self, record: Record, ty: Type) -> Result<(Operation, Vec<u64>)> {
        // Each operand of an address follows its type.
        let (indexed, flags, pairs) = match (record.code, record.operands) {
            (code::CAST, &[op, _, value]) => return Ok((Operation::Cast(cast_op(op)?), vec![value])),
            (code::BINARY, &[op, left, right, ref flags @ ..]) => {
                let op = binary_op(op, ty)?;
                return Ok((Operation::Binary(op, operation_flags(op, flags.first().copied())), vec![left, right]));
            }
            (code::COMPARE, &[_, left, right, predicate]) => {
                let (op, cond) = comparison(predicate)?;
                return Ok((Operation::Compare(op, cond), vec![left, right]));
            }
            (code::EXTRACT_LANE, &[_, vector, _, index]) => return Ok((Operation::ExtractLane, vec![vector, index])),
            (code::INSERT_LANE, &[vector, lane, _, index]) => {
                return Ok((Operation::InsertLane, vec![vector, lane, index]));
            }
            (code::SHUFFLE, operands) | (code::RESIZING_SHUFFLE, [_, operands @ ..]) => {
                return Ok((Operation::Shuffle, operands.to_vec()));
            }
            (code::SELECT, operands) => return Ok((Operation::Select, operands.to_vec())),
            (code::OLD_ADDRESS | code::OLD_INBOUNDS_ADDRESS, operands @ &[first, ..]) => {
                let indexed = if operands.len() % 2 == 1 { first } else { self.pointee(first)? };
                (indexed, (record.code == code::OLD_INBOUNDS_ADDRESS).into(), &operands[operands.len() % 2..])
            }
            (code::OLD_RANGED_ADDRESS, &[indexed, flags, ref pairs @ ..]) => (indexed, flags & 1, pairs),
            (code::ADDRESS, &[indexed, flags, ref pairs @ ..]) => (indexed, flags, pairs),
            (code::RANGED_ADDRESS, &[indexed, flags, bits, ref rest @ ..]) => {
                let mut pairs = rest;
                take_range(&mut pairs, bits).ok_or_else(|| damaged("a range is malformed"))?;
                (indexed, flags, pairs)
            }
            (code::BLOCK_ADDRESS, _) => return Err(Error::unsupported("`blockaddress` is not supported")),
            (code, _) => return Err(Error::unsupported(format!("a constant of kind {code} is not supported here"))),
        };
        let operation = Operation::Address(self.value_type(indexed)?, address_flags(flags));
        Ok((operation, pairs.iter().copied().skip(1).step_by(2).collect()))
    }
}

/// A number of a vector type stands for that number in each lane.
fn splat(ty: Type, kind: ConstantKind) -> ConstantKind {
    if ty.is_vector() { ConstantKind::Splat(Box::new(Constant { ty: ty.scalar(), kind })) } else { kind }
}
