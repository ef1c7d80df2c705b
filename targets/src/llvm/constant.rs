//! Constants that are more than one number, and how they lie in memory as an initialiser.

use std::sync::atomic::Ordering::Relaxed;

use heddle_components::limits;
use heddle_components::prelude::*;

use super::source::Input;

pub struct Constant {
    pub ty: Type,
    pub kind: ConstantKind,
}

pub enum ConstantKind {
    Zero,
    Undef,
    /// Of a scalar of up to 64 bits.
    Bits(u64),
    /// Of a wider integer, lowest first.
    Words(Vec<u64>),
    /// An entry of the module.
    Global(u32),
    /// An array or vector of scalars, as they lie in memory.
    Data(Vec<u8>),
    Members(Vec<Constant>),
    Splat(Box<Constant>),
    /// An operation that an instruction could do as well.
    Expression(Operation, Vec<Constant>),
}

#[derive(Clone, Copy)]
pub enum Operation {
    Cast(Op),
    Binary(Op, Flags),
    /// With the type that is indexed.
    Address(Type, Flags),
    Compare(Op, u8),
    Select,
}

/// How many members a struct, array or vector has.
pub fn member_count(types: &Types, ty: Type) -> Option<u64> {
    match types.aggregate(ty).map(|aggregate| &aggregate.shape) {
        Some(Shape::Struct { fields, .. }) => Some(fields.len() as u64),
        Some(Shape::Array { count, .. }) => Some(*count),
        None => ty.is_vector().then(|| ty.lanes().into()),
    }
}

fn member_type(types: &Types, ty: Type, index: u64) -> Type {
    types.field(ty, index).map_or(ty.scalar(), |field| field.ty)
}

/// The type and the size of the elements of an array or vector.
pub fn element(types: &Types, ty: Type) -> Option<(Type, u64)> {
    match types.aggregate(ty).map(|aggregate| &aggregate.shape) {
        Some(&Shape::Array { element, .. }) => Some((element, types.size(element))),
        None if ty.is_vector() && ty.bits().is_multiple_of(8) => Some((ty.scalar(), ty.scalar().bytes().into())),
        _ => None,
    }
}

impl Constant {
    /// A struct, array or vector, once its members are seen to fit `ty`.
    pub fn members(types: &Types, ty: Type, members: Vec<Constant>) -> Result<Self> {
        let fits = |(member, index): (&Constant, u64)| member.ty == member_type(types, ty, index);
        if member_count(types, ty) != Some(members.len() as u64) || !members.iter().zip(0..).all(fits) {
            return Err(Error::invalid(format!("a constant's members do not fit its type {}", types.name(ty))));
        }
        Ok(Self { ty, kind: ConstantKind::Members(members) })
    }

    /// An array or vector of scalars of `width` bytes each.
    pub fn data(types: &Types, ty: Type, width: u64, bytes: Vec<u8>) -> Result<Self> {
        let fits = element(types, ty).is_some_and(|(lane, size)| size == width && (lane.is_int() || lane.is_float()));
        if !fits || member_count(types, ty) != Some(bytes.len() as u64 / width) {
            return Err(Error::invalid(format!("a constant's length does not fit its type {}", types.name(ty))));
        }
        Ok(Self { ty, kind: ConstantKind::Data(bytes) })
    }

    /// `None` for `undef`.
    pub fn to_initializer(&self, input: Input) -> Result<Option<Initializer>> {
        if matches!(self.kind, ConstantKind::Undef) {
            return Ok(None);
        }
        let room = limits::INITIALISER_BYTES.saturating_sub(input.initialised_bytes().load(Relaxed));
        let mut image = Image { input, room, result: Initializer::default() };
        image.write(self, 0)?;
        // Another thread may have taken some of the room.
        let length = image.result.bytes.len() as u64;
        if input.initialised_bytes().fetch_add(length, Relaxed) + length > limits::INITIALISER_BYTES {
            return Err(too_long());
        }
        Ok(Some(image.result))
    }
}

/// A number, or an address: a symbol and the type of the pointer to it, plus a number.
#[derive(Clone, Copy)]
struct Scalar(Option<(SymbolId, Type)>, u64);

struct Image<'a> {
    input: Input<'a>,
    /// How many bytes it may have.
    room: u64,
    result: Initializer,
}

fn too_long() -> Error {
    Error::limit(format!("the initialisers together are longer than {} bytes", limits::INITIALISER_BYTES))
}

fn not_expressible() -> Error {
    Error::unsupported("an initialiser holds an expression that is neither a number nor a whole address")
}

impl Image<'_> {
    fn put(&mut self, offset: u64, bytes: &[u8]) -> Result<()> {
        let Some(last) = bytes.iter().rposition(|&byte| byte != 0) else { return Ok(()) };
        let end = offset.saturating_add(last as u64 + 1);
        if end > self.room {
            return Err(too_long());
        }
        let image = &mut self.result.bytes;
        image.resize(image.len().max(end as usize), 0);
        image[offset as usize..].iter_mut().zip(bytes).for_each(|(old, new)| *old |= new);
        Ok(())
    }

    fn write(&mut self, constant: &Constant, offset: u64) -> Result<()> {
        let (ty, types) = (constant.ty, &self.input.program.types);
        match &constant.kind {
            ConstantKind::Zero | ConstantKind::Undef => Ok(()),
            ConstantKind::Data(bytes) => self.put(offset, bytes),
            ConstantKind::Words(words) => words.iter().zip(0..).try_for_each(|(word, index)| {
                let kept = Type::int(ty.bits().saturating_sub(index * 64).min(64)).mask();
                self.put(offset + u64::from(index) * 8, &(word & kept).to_le_bytes())
            }),
            ConstantKind::Members(members) => {
                members.iter().zip(0..).try_for_each(|(member, index)| match types.field(ty, index) {
                    Some(field) => self.write(member, offset + field.offset),
                    None => self.write_lane(member, offset, index),
                })
            }
            ConstantKind::Splat(lane) => (0..ty.lanes()).try_for_each(|at| self.write_lane(lane, offset, at.into())),
            _ => match self.evaluate(constant)? {
                Scalar(None, bits) => self.put(offset, &(bits & ty.mask()).to_le_bytes()),
                Scalar(Some((symbol, pointer)), addend) if pointer.bits() == ty.bits() => {
                    self.result.relocations.push(Relocation { offset, symbol, addend: ty.signed(addend), ty: pointer });
                    Ok(())
                }
                _ => Err(not_expressible()),
            },
        }
    }

    /// Lanes are packed bit against bit.
    fn write_lane(&mut self, lane: &Constant, vector: u64, index: u64) -> Result<()> {
        let bit = index * u64::from(lane.ty.bits());
        if lane.ty.bits().is_multiple_of(8) {
            return self.write(lane, vector + bit / 8);
        }
        let Scalar(None, bits) = self.evaluate(lane)? else { return Err(not_expressible()) };
        self.put(vector + bit / 8, &(u128::from(bits & lane.ty.mask()) << (bit % 8)).to_le_bytes())
    }

    fn number(&self, constant: &Constant) -> Result<i64> {
        match self.evaluate(constant)? {
            Scalar(None, bits) => Ok(constant.ty.signed(bits)),
            _ => Err(not_expressible()),
        }
    }

    fn evaluate(&self, constant: &Constant) -> Result<Scalar> {
        let ty = constant.ty;
        if !ty.is_simple() || ty.is_vector() || ty == Type::VOID {
            return Err(not_expressible());
        }
        let (operation, operands) = match &constant.kind {
            ConstantKind::Zero | ConstantKind::Undef => return Ok(Scalar(None, 0)),
            ConstantKind::Bits(bits) => return Ok(Scalar(None, *bits)),
            ConstantKind::Global(entry) => return Ok(Scalar(Some((self.input.address_of(*entry, ty)?, ty)), 0)),
            ConstantKind::Expression(operation, operands) => (*operation, &operands[..]),
            _ => return Err(not_expressible()),
        };
        let [first, rest @ ..] = operands else { return Err(not_expressible()) };
        let Scalar(base, bits) = self.evaluate(first)?;
        match (operation, rest) {
            (Operation::Cast(Op::SpaceCast), []) => match base {
                Some((symbol, _)) => Ok(Scalar(Some((symbol, ty)), first.ty.signed(bits) as u64)),
                None if bits == 0 => Ok(Scalar(None, 0)),
                None => Err(not_expressible()),
            },
            (Operation::Cast(Op::SExt), []) if base.is_none() => Ok(Scalar(None, first.ty.signed(bits) as u64)),
            (Operation::Cast(Op::Bitcast | Op::PtrToInt | Op::IntToPtr | Op::Trunc | Op::ZExt), [])
                if base.is_none() || ty.bits() == first.ty.bits() =>
            {
                Ok(Scalar(base, bits & first.ty.mask()))
            }
            (Operation::Address(indexed, _), _) => Ok(Scalar(base, bits.wrapping_add(self.offset(indexed, rest)?))),
            (Operation::Binary(op, _), [second]) => match (op, base, self.evaluate(second)?) {
                (Op::Add, None, Scalar(base, other)) | (Op::Add, base, Scalar(None, other)) => {
                    Ok(Scalar(base, bits.wrapping_add(other)))
                }
                (Op::Sub, _, Scalar(None, other)) => Ok(Scalar(base, bits.wrapping_sub(other))),
                (Op::Sub, _, Scalar(same, other)) if same == base => Ok(Scalar(None, bits.wrapping_sub(other))),
                (Op::Mul, None, Scalar(None, other)) => Ok(Scalar(None, bits.wrapping_mul(other))),
                (Op::Xor, None, Scalar(None, other)) => Ok(Scalar(None, bits ^ other)),
                _ => Err(not_expressible()),
            },
            _ => Err(not_expressible()),
        }
    }

    fn offset(&self, mut ty: Type, indices: &[Constant]) -> Result<u64> {
        let types = &self.input.program.types;
        let mut offset = 0u64;
        for (at, index) in indices.iter().enumerate() {
            let index = self.number(index)? as u64;
            let step;
            (ty, step) = match if at == 0 { Some((ty, types.size(ty))) } else { element(types, ty) } {
                Some((element, size)) => (element, index.wrapping_mul(size)),
                None => types.field(ty, index).map(|field| (field.ty, field.offset)).ok_or_else(not_expressible)?,
            };
            offset = offset.wrapping_add(step);
        }
        Ok(offset)
    }
}
