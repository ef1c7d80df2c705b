//! Constants that are more than one number, and how they lie in memory as an initialiser.

use std::sync::atomic::Ordering::Relaxed;

use heddle_components::prelude::*;

use super::layout::Layout;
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
    ExtractLane,
    InsertLane,
    Shuffle,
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

/// The number that up to eight bytes hold.
pub fn little_endian(bytes: &[u8]) -> u64 {
    bytes.iter().rfold(0, |bits, &byte| bits << 8 | u64::from(byte))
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

    /// An array or vector of scalars of `width` bytes each, which lie side by side in `bytes`.
    pub fn data(layout: Layout, ty: Type, width: u64, bytes: Vec<u8>) -> Result<Self> {
        let fits = |&(lane, _): &(Type, u64)| (lane.is_int() || lane.is_float()) && u64::from(lane.bits()) == width * 8;
        let has_length = member_count(layout.types, ty) == Some(bytes.len() as u64 / width);
        let Some((lane, stride)) = layout.element(ty).filter(|element| has_length && fits(element)) else {
            return Err(Error::invalid(format!("a constant's length does not fit its type {}", layout.types.name(ty))));
        };
        if stride == width {
            return Ok(Self { ty, kind: ConstantKind::Data(bytes) });
        }
        let member = |bytes| Self { ty: lane, kind: ConstantKind::Bits(little_endian(bytes)) };
        Ok(Self { ty, kind: ConstantKind::Members(bytes.chunks(width as usize).map(member).collect()) })
    }

    /// The value of a foreign float whose bits have the type `bits`.
    pub fn foreign_float(bits: Type, low: u64, high: u64) -> ConstantKind {
        ConstantKind::Members(vec![Self { ty: bits, kind: ConstantKind::Words(vec![low, high]) }])
    }

    /// Whether a scalar leaves its bytes zero.
    fn is_zero(&self) -> bool {
        match &self.kind {
            ConstantKind::Words(words) => words.iter().all(|&word| word == 0),
            ConstantKind::Bits(bits) => *bits == 0,
            kind => matches!(kind, ConstantKind::Zero | ConstantKind::Undef),
        }
    }

    /// `None` for `undef`.
    pub fn to_initializer(&self, input: Input) -> Result<Option<Initializer>> {
        if matches!(self.kind, ConstantKind::Undef) {
            return Ok(None);
        }
        let room = input.initialiser_limit().saturating_sub(input.initialised_bytes().load(Relaxed));
        let mut image = Image { input, room, written: 0, result: Initializer::default() };
        image.write(self, 0)?;
        // Another thread may have taken some of the room.
        let last_address = image.result.relocations.last().map_or(0, |relocation| relocation.offset);
        let length = last_address.max(image.result.bytes.len() as u64).max(image.written);
        if length > room || input.initialised_bytes().fetch_add(length, Relaxed) + length > input.initialiser_limit() {
            return Err(too_long(input));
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
    /// How many constants it is made of. Bitcode can repeat one without end, so each counts as a byte at least.
    written: u64,
    result: Initializer,
}

fn too_long(input: Input) -> Error {
    let limit = input.initialiser_limit();
    Error::limit(format!("the initialisers together, without their trailing zeros, are longer than {limit} bytes"))
}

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

impl Image<'_> {
    fn put(&mut self, offset: u64, bytes: &[u8]) -> Result<()> {
        let Some(last) = bytes.iter().rposition(|&byte| byte != 0) else { return Ok(()) };
        let end = offset.saturating_add(last as u64 + 1);
        if end > self.room {
            return Err(too_long(self.input));
        }
        let image = &mut self.result.bytes;
        image.resize(image.len().max(end as usize), 0);
        image[offset as usize..].iter_mut().zip(bytes).for_each(|(old, new)| *old |= new);
        Ok(())
    }

    fn write(&mut self, constant: &Constant, offset: u64) -> Result<()> {
        let (ty, types) = (constant.ty, &self.input.program.types);
        self.written += 1;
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
            ConstantKind::Splat(lane) if lane.is_zero() => Ok(()),
            ConstantKind::Splat(lane) => (0..ty.lanes()).try_for_each(|at| self.write_lane(lane, offset, at.into())),
            // These leave the bytes as they are, with zeros above them.
            ConstantKind::Expression(Operation::Cast(op), operands)
                if let [operand] = &operands[..]
                    && keeps_bytes(*op, operand.ty, ty) =>
            {
                self.write(operand, offset)
            }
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
        let width = lane.ty.bits();
        let mut put_word = |index: u32, word: u64| {
            let kept = word & Type::int(width.saturating_sub(index * 64).min(64)).mask();
            self.put(vector + bit / 8 + u64::from(index) * 8, &(u128::from(kept) << (bit % 8)).to_le_bytes())
        };
        match &lane.kind {
            ConstantKind::Zero | ConstantKind::Undef => Ok(()),
            ConstantKind::Bits(bits) => put_word(0, *bits),
            ConstantKind::Words(words) => (0..).zip(words).try_for_each(|(index, &word)| put_word(index, word)),
            _ => {
                let bits = self.number(lane)? as u64;
                self.write_lane(&Constant { ty: lane.ty, kind: ConstantKind::Bits(bits) }, vector, index)
            }
        }
    }

    fn number(&self, constant: &Constant) -> Result<i64> {
        match self.evaluate(constant)? {
            Scalar(None, bits) => Ok(constant.ty.signed(bits)),
            _ => Err(not_expressible()),
        }
    }

    fn evaluate(&self, constant: &Constant) -> Result<Scalar> {
        let ty = constant.ty;
        if !ty.fits_register() || ty.is_vector() || ty == Type::VOID {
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
        let (types, layout) = (&self.input.program.types, self.input.layout());
        let mut offset = 0u64;
        for (at, index) in indices.iter().enumerate() {
            let index = self.number(index)? as u64;
            let step;
            (ty, step) = match if at == 0 { Some((ty, layout.size(ty))) } else { layout.element(ty) } {
                Some((element, size)) => (element, index.wrapping_mul(size)),
                None => types.field(ty, index).map(|field| (field.ty, field.offset)).ok_or_else(not_expressible)?,
            };
            offset = offset.wrapping_add(step);
        }
        Ok(offset)
    }
}
