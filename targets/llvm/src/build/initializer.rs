//! Lays a constant out in memory, as the bytes and relocations of a variable's initialiser.

use heddle_components::prelude::*;

use super::input::Input;
use crate::model::constant::{Constant, ConstantKind, Operation};

/// `None` for `undef`.
pub fn lay_out(constant: &Constant, input: Input) -> Result<Option<Initializer>> {
    if matches!(constant.kind, ConstantKind::Undef) {
        return Ok(None);
    }
    let budget = input.initializer_budget();
    let mut image = Image { input, room: budget.left(), constants_written: 0, result: Initializer::default() };
    image.write(constant, 0)?;
    let last_address = image.result.relocations.last().map_or(0, |relocation| relocation.offset);
    let length = last_address.max(image.result.bytes.len() as u64).max(image.constants_written);
    if length > image.room {
        return Err(budget.exceeded());
    }
    // Another thread may have taken some of the room.
    budget.spend(length)?;
    Ok(Some(image.result))
}

/// The value of a scalar constant: a number, or an address plus a number.
#[derive(Clone, Copy)]
struct Scalar {
    base: Option<Address>,
    bits: u64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
struct Address {
    symbol: SymbolId,
    /// The type of the pointer to it.
    ty: Type,
}

impl Scalar {
    fn number(bits: u64) -> Self {
        Self { base: None, bits }
    }
}

struct Image<'a> {
    input: Input<'a>,
    /// How many bytes it may have.
    room: u64,
    /// Bitcode can repeat one constant without end, so each counts as a byte at least.
    constants_written: u64,
    result: Initializer,
}

impl Image<'_> {
    fn write(&mut self, constant: &Constant, offset: u64) -> Result<()> {
        let ty = constant.ty;
        self.constants_written += 1;
        match &constant.kind {
            ConstantKind::Zero | ConstantKind::Undef => {}
            ConstantKind::Data(bytes) => self.merge_bytes(offset, bytes)?,
            ConstantKind::Words(words) => self.write_words(words, ty, offset, 0)?,
            ConstantKind::Members(members) => {
                for (index, member) in (0..).zip(members) {
                    match self.input.program.types.field(ty, index) {
                        Some(field) => self.write(member, offset + field.offset)?,
                        None => self.write_lane(member, offset, index)?,
                    }
                }
            }
            ConstantKind::Splat(lane) if lane.is_zero() => {}
            ConstantKind::Splat(lane) => {
                for index in 0..ty.lanes() {
                    self.write_lane(lane, offset, index.into())?;
                }
            }
            ConstantKind::Expression(Operation::Cast(op), operands)
                if let [operand] = &operands[..]
                    && keeps_bytes(*op, operand.ty, ty) =>
            {
                self.write(operand, offset)?;
            }
            _ => self.write_scalar(constant, offset)?,
        }
        Ok(())
    }

    fn write_scalar(&mut self, constant: &Constant, offset: u64) -> Result<()> {
        let ty = constant.ty;
        let Scalar { base, bits } = self.evaluate(constant)?;
        let Some(address) = base else {
            return self.merge_bytes(offset, &(bits & ty.mask()).to_le_bytes());
        };
        if address.ty.bits() != ty.bits() {
            return Err(not_expressible());
        }
        let relocation = Relocation { offset, symbol: address.symbol, addend: ty.signed(bits), ty: address.ty };
        self.result.relocations.push(relocation);
        Ok(())
    }

    /// Lanes are packed bit against bit.
    fn write_lane(&mut self, lane: &Constant, vector_offset: u64, index: u64) -> Result<()> {
        let first_bit = index * u64::from(lane.ty.bits());
        let offset = vector_offset + first_bit / 8;
        if lane.ty.bits().is_multiple_of(8) {
            return self.write(lane, offset);
        }
        let shift = first_bit % 8;
        match &lane.kind {
            ConstantKind::Zero | ConstantKind::Undef => Ok(()),
            ConstantKind::Bits(bits) => self.write_words(&[*bits], lane.ty, offset, shift),
            ConstantKind::Words(words) => self.write_words(words, lane.ty, offset, shift),
            _ => self.write_words(&[self.evaluate_number(lane)? as u64], lane.ty, offset, shift),
        }
    }

    /// An integer of type `ty` that starts `shift` bits into the byte at `offset`.
    fn write_words(&mut self, words: &[u64], ty: Type, offset: u64, shift: u64) -> Result<()> {
        for (index, word) in (0..).zip(words) {
            let width = ty.bits().saturating_sub(index * 64).min(64);
            let shifted = u128::from(word & Type::int(width).mask()) << shift;
            self.merge_bytes(offset + u64::from(index) * 8, &shifted.to_le_bytes())?;
        }
        Ok(())
    }

    /// Sets the bits that `bytes` has set. Trailing zeros take no room.
    fn merge_bytes(&mut self, offset: u64, bytes: &[u8]) -> Result<()> {
        let Some(last) = bytes.iter().rposition(|&byte| byte != 0) else { return Ok(()) };
        let end = offset.saturating_add(last as u64 + 1);
        if end > self.room {
            return Err(self.input.initializer_budget().exceeded());
        }
        let image = &mut self.result.bytes;
        image.resize(image.len().max(end as usize), 0);
        for (old, new) in image[offset as usize..].iter_mut().zip(bytes) {
            *old |= new;
        }
        Ok(())
    }

    fn evaluate(&self, constant: &Constant) -> Result<Scalar> {
        let ty = constant.ty;
        if !ty.fits_register() || ty.is_vector() || ty == Type::VOID {
            return Err(not_expressible());
        }
        match &constant.kind {
            ConstantKind::Zero | ConstantKind::Undef => Ok(Scalar::number(0)),
            ConstantKind::Bits(bits) => Ok(Scalar::number(*bits)),
            ConstantKind::Global(entry) => {
                let symbol = self.input.address_of(*entry, ty)?;
                Ok(Scalar { base: Some(Address { symbol, ty }), bits: 0 })
            }
            ConstantKind::Expression(operation, operands) => self.evaluate_expression(*operation, operands, ty),
            _ => Err(not_expressible()),
        }
    }

    fn evaluate_expression(&self, operation: Operation, operands: &[Constant], ty: Type) -> Result<Scalar> {
        let [first, rest @ ..] = operands else { return Err(not_expressible()) };
        let value = self.evaluate(first)?;
        let result = match (operation, rest) {
            (Operation::Cast(op), []) => fold_cast(op, value, first.ty, ty),
            (Operation::Binary(op, _), [second]) => fold_binary(op, value, self.evaluate(second)?),
            (Operation::Address(indexed, _), indices) => {
                let offset = self.indexed_offset(indexed, indices)?;
                Some(Scalar { base: value.base, bits: value.bits.wrapping_add(offset) })
            }
            _ => None,
        };
        result.ok_or_else(not_expressible)
    }

    fn evaluate_number(&self, constant: &Constant) -> Result<i64> {
        match self.evaluate(constant)? {
            Scalar { base: None, bits } => Ok(constant.ty.signed(bits)),
            _ => Err(not_expressible()),
        }
    }

    /// The bytes that a `getelementptr` adds.
    fn indexed_offset(&self, mut ty: Type, indices: &[Constant]) -> Result<u64> {
        let layout = self.input.layout();
        let mut offset = 0u64;
        for (position, index) in indices.iter().enumerate() {
            let index = self.evaluate_number(index)? as u64;
            if let Some(element) = layout.indexed_element(ty, position) {
                ty = element.ty;
                offset = offset.wrapping_add(index.wrapping_mul(element.stride));
            } else {
                let field = layout.types.field(ty, index).ok_or_else(not_expressible)?;
                ty = field.ty;
                offset = offset.wrapping_add(field.offset);
            }
        }
        Ok(offset)
    }
}

fn fold_cast(op: Op, value: Scalar, from: Type, to: Type) -> Option<Scalar> {
    let sign_extended = from.signed(value.bits) as u64;
    match (op, value.base) {
        (Op::SpaceCast, Some(address)) => {
            Some(Scalar { base: Some(Address { ty: to, ..address }), bits: sign_extended })
        }
        (Op::SpaceCast, None) if value.bits == 0 => Some(value),
        (Op::SExt, None) => Some(Scalar::number(sign_extended)),
        (Op::Bitcast | Op::PtrToInt | Op::IntToPtr | Op::Trunc | Op::ZExt, base)
            if base.is_none() || to.bits() == from.bits() =>
        {
            Some(Scalar { base, bits: value.bits & from.mask() })
        }
        _ => None,
    }
}

fn fold_binary(op: Op, left: Scalar, right: Scalar) -> Option<Scalar> {
    match (op, left.base, right.base) {
        (Op::Add, None, base) | (Op::Add, base, None) => {
            Some(Scalar { base, bits: left.bits.wrapping_add(right.bits) })
        }
        (Op::Sub, base, None) => Some(Scalar { base, bits: left.bits.wrapping_sub(right.bits) }),
        (Op::Sub, _, _) if left.base == right.base => Some(Scalar::number(left.bits.wrapping_sub(right.bits))),
        (Op::Mul, None, None) => Some(Scalar::number(left.bits.wrapping_mul(right.bits))),
        (Op::Xor, None, None) => Some(Scalar::number(left.bits ^ right.bits)),
        _ => None,
    }
}

/// Whether a cast leaves its operand's bytes as they are, with zeros above them.
fn keeps_bytes(cast: Op, from: Type, to: Type) -> bool {
    match cast {
        _ if from.is_aggregate() || to.is_aggregate() => false,
        Op::Bitcast => from.total_bits() == to.total_bits(),
        Op::PtrToInt => from.is_ptr() && to.is_int() && from.bits() < to.bits(),
        _ => false,
    }
}

fn not_expressible() -> Error {
    Error::unsupported("an initialiser holds an expression that is neither a number nor a whole address")
}
