//! The records of constants.

use heddle_components::limits;
use heddle_components::prelude::*;

use super::codes::constant as code;
use super::decoder::Decoder;
use super::operators::{address_flags, binary_op, cast_op, comparison, operation_flags};
use super::records::{Record, RecordList, bytes_of, signed, string_of, take_range};
use super::stream::damaged;
use crate::build::Assembly;
use crate::model::constant::{Constant, ConstantKind, Operation};
use crate::model::types::too_deep;

/// Among the flags of an address.
const INBOUNDS: u64 = 1;

/// The constants of the function being read, and the number of the first.
#[derive(Clone, Copy)]
pub struct Constants<'a> {
    pub local: &'a RecordList,
    pub first_local: u64,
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
            None => self.index.constant(value),
        }
    }

    pub(super) fn constant(&mut self, constants: Constants, value: u64, depth: u32) -> Result<Constant> {
        if let Some(entry) = self.input.contents().entries.get(value as usize) {
            return Ok(Constant { ty: self.input.pointer(entry.space), kind: ConstantKind::Global(value as u32) });
        }
        let record = self.constant_record(constants, value).ok_or_else(|| damaged("a constant is missing"))?;
        let ty = self.value_type(record.ty.into())?;
        let types = &self.input.program.types;
        let layout = self.input.layout();
        let spent = self.budget.checked_sub(1 + record.operands.len() / 8);
        self.budget = spent.ok_or_else(|| Error::limit("a constant has too many members"))?;
        let kind = match (record.code, record.operands) {
            (code::NULL, _) => ConstantKind::Zero,
            (code::UNDEF | code::POISON, _) => ConstantKind::Undef,
            (code::INTEGER | code::WIDE_INTEGER, [_, ..]) if ty.kind() == TypeKind::Int => {
                splat(ty, integer(record, ty))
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
                let width = layout.element(ty).map_or(1, |element| types.size(element.ty).clamp(1, 8));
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
        Ok(match (record.code, record.operands) {
            (code::CAST, &[op, _type, value]) => (Operation::Cast(cast_op(op)?), vec![value]),
            (code::BINARY, &[op, left, right, ref flags @ ..]) => {
                let op = binary_op(op, ty)?;
                (Operation::Binary(op, operation_flags(op, flags.first().copied())), vec![left, right])
            }
            (code::COMPARE, &[_type, left, right, predicate]) => {
                let (op, condition) = comparison(predicate)?;
                (Operation::Compare(op, condition), vec![left, right])
            }
            (code::EXTRACT_LANE, &[_, vector, _, index]) => (Operation::ExtractLane, vec![vector, index]),
            (code::INSERT_LANE, &[vector, lane, _, index]) => (Operation::InsertLane, vec![vector, lane, index]),
            (code::SHUFFLE, values) | (code::RESIZING_SHUFFLE, [_, values @ ..]) => {
                (Operation::Shuffle, values.to_vec())
            }
            (code::SELECT, values) => (Operation::Select, values.to_vec()),
            (code::OLD_ADDRESS | code::OLD_INBOUNDS_ADDRESS, operands @ &[first, ref rest @ ..]) => {
                let flags = if record.code == code::OLD_INBOUNDS_ADDRESS { INBOUNDS } else { 0 };
                // The oldest form leaves the indexed type to the pointer's.
                if operands.len() % 2 == 1 {
                    self.address(first, flags, rest)?
                } else {
                    self.address(self.pointee(first)?, flags, operands)?
                }
            }
            (code::OLD_RANGED_ADDRESS, &[indexed, flags, ref pairs @ ..]) => {
                self.address(indexed, flags & INBOUNDS, pairs)?
            }
            (code::ADDRESS, &[indexed, flags, ref pairs @ ..]) => self.address(indexed, flags, pairs)?,
            (code::RANGED_ADDRESS, &[indexed, flags, bits, ref rest @ ..]) => {
                let mut pairs = rest;
                take_range(&mut pairs, bits).ok_or_else(|| damaged("a range is malformed"))?;
                self.address(indexed, flags, pairs)?
            }
            (code::BLOCK_ADDRESS, _) => return Err(Error::unsupported("`blockaddress` is not supported")),
            (code, _) => return Err(Error::unsupported(format!("a constant of kind {code} is not supported here"))),
        })
    }

    /// A `getelementptr`. `pairs` has the type and then the value of each operand.
    fn address(&mut self, indexed: u64, flags: u64, pairs: &[u64]) -> Result<(Operation, Vec<u64>)> {
        let operation = Operation::Address(self.value_type(indexed)?, address_flags(flags));
        Ok((operation, pairs.as_chunks().0.iter().map(|&[_type, value]| value).collect()))
    }
}

/// A number of a vector type stands for that number in each lane.
fn splat(ty: Type, kind: ConstantKind) -> ConstantKind {
    if ty.is_vector() { ConstantKind::Splat(Box::new(Constant { ty: ty.scalar(), kind })) } else { kind }
}

/// A record of one word is extended by its sign, and a wide one by zeros.
fn integer(record: Record, ty: Type) -> ConstantKind {
    let lowest = signed(record.field(0));
    if ty.bits() <= 64 {
        return ConstantKind::Bits(lowest as u64);
    }
    let mut words: Vec<u64> = record.operands.iter().map(|&word| signed(word) as u64).collect();
    let fill = if record.code == code::INTEGER && lowest < 0 { u64::MAX } else { 0 };
    words.resize(ty.bits().div_ceil(64) as usize, fill);
    ConstantKind::Words(words)
}
