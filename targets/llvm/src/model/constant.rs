//! Constants, as trees that either reader makes.

use heddle_components::prelude::*;

use super::layout::Layout;
use super::types::{member_count, member_type};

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

/// The number that up to eight bytes hold.
pub fn little_endian(bytes: &[u8]) -> u64 {
    bytes.iter().rfold(0, |bits, &byte| bits << 8 | u64::from(byte))
}

impl Constant {
    /// A struct, array or vector, once its members are seen to fit `ty`.
    pub fn members(types: &Types, ty: Type, members: Vec<Constant>) -> Result<Self> {
        let has_length = member_count(types, ty) == Some(members.len() as u64);
        if !has_length || (0..).zip(&members).any(|(index, member)| member.ty != member_type(types, ty, index)) {
            return Err(Error::invalid(format!("a constant's members do not fit its type {}", types.name(ty))));
        }
        Ok(Self { ty, kind: ConstantKind::Members(members) })
    }

    /// An array or vector of scalars of `width` bytes each, which lie side by side in `bytes`.
    pub fn data(layout: Layout, ty: Type, width: u64, bytes: Vec<u8>) -> Result<Self> {
        let fits = |scalar: Type| (scalar.is_int() || scalar.is_float()) && u64::from(scalar.bits()) == width * 8;
        let has_length = member_count(layout.types, ty) == Some(bytes.len() as u64 / width);
        let Some(element) = layout.element(ty).filter(|element| has_length && fits(element.ty)) else {
            return Err(Error::invalid(format!("a constant's length does not fit its type {}", layout.types.name(ty))));
        };
        if element.stride == width {
            return Ok(Self { ty, kind: ConstantKind::Data(bytes) });
        }
        let member = |bytes| Self { ty: element.ty, kind: ConstantKind::Bits(little_endian(bytes)) };
        Ok(Self { ty, kind: ConstantKind::Members(bytes.chunks(width as usize).map(member).collect()) })
    }

    /// The value of a foreign float whose bits have the type `bits`.
    pub fn foreign_float(bits: Type, low: u64, high: u64) -> ConstantKind {
        ConstantKind::Members(vec![Self { ty: bits, kind: ConstantKind::Words(vec![low, high]) }])
    }

    /// Whether a scalar leaves its bytes zero.
    pub fn is_zero(&self) -> bool {
        match &self.kind {
            ConstantKind::Words(words) => words.iter().all(|&word| word == 0),
            ConstantKind::Bits(bits) => *bits == 0,
            kind => matches!(kind, ConstantKind::Zero | ConstantKind::Undef),
        }
    }
}
