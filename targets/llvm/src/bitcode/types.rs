//! The records of types.

use heddle_components::limits;
use heddle_components::prelude::*;

use super::codes::ty;
use super::decoder::Decoder;
use super::records::Record;
use super::stream::damaged;
use crate::model::layout::ForeignFloat;
use crate::model::types::{OPAQUE, integer_type, too_deep, unsupported_type};

/// Its result and parameters are the numbers of types.
pub struct FunctionType<'a> {
    pub variadic: bool,
    pub result: u64,
    pub params: &'a [u64],
}

impl<'a> Decoder<'a> {
    fn type_record(&self, number: u64) -> Result<Record<'a>> {
        self.index.types.get(number).ok_or_else(|| damaged("a type is missing"))
    }

    #[inline]
    pub(super) fn ty(&mut self, number: u64) -> Result<Type> {
        match self.cache.types.get(number as usize) {
            Some(&Some(ty)) => Ok(ty),
            _ => self.nested_type(number, 0),
        }
    }

    /// A type that a value can have.
    #[inline]
    pub(super) fn value_type(&mut self, number: u64) -> Result<Type> {
        match self.ty(number)? {
            Type::VOID => Err(damaged("a value is void")),
            ty => Ok(ty),
        }
    }

    fn nested_type(&mut self, number: u64, depth: u32) -> Result<Type> {
        let Record { code, operands, .. } = self.type_record(number)?;
        if let Some(ty) = self.cache.types[number as usize] {
            return Ok(ty);
        }
        let layout = self.input.layout();
        let ty = match (code, operands) {
            (ty::VOID, _) => Type::VOID,
            (ty::HALF, _) => Type::F16,
            (ty::BFLOAT, _) => Type::BF16,
            (ty::FLOAT, _) => Type::F32,
            (ty::DOUBLE, _) => Type::F64,
            (ty::X86_FP80, _) => layout.foreign_float(ForeignFloat::Extended)?,
            (ty::FP128, _) => layout.foreign_float(ForeignFloat::Quad)?,
            (ty::PPC_FP128, _) => layout.foreign_float(ForeignFloat::DoubleDouble)?,
            (ty::TOKEN, _) => layout.token()?,
            (ty::INTEGER, &[bits]) => integer_type(bits)?,
            (ty::POINTER, &[space]) | (ty::TYPED_POINTER, &[_, space]) => self.input.pointer_in(space)?,
            (ty::ARRAY, &[count, element]) => layout.array(self.member_type(element, depth)?, count)?,
            // A third operand says whether it is scalable.
            (ty::VECTOR, &[count, lane] | &[count, lane, 0]) => layout.vector(self.member_type(lane, depth)?, count)?,
            (ty::STRUCT | ty::NAMED_STRUCT, &[packed, ref members @ ..]) => {
                let members: Result<Vec<_>> = members.iter().map(|&member| self.member_type(member, depth)).collect();
                layout.structure(&members?, packed != 0)?
            }
            (ty::OPAQUE, _) => return Err(Error::invalid(OPAQUE)),
            (ty::LABEL, _) => return Err(unsupported_type("label")),
            (ty::METADATA, _) => return Err(unsupported_type("metadata")),
            (ty::VECTOR, _) => return Err(unsupported_type("<vscale x ...>")),
            _ => return Err(Error::unsupported(format!("a type of kind {code} is not supported here"))),
        };
        self.cache.types[number as usize] = Some(ty);
        Ok(ty)
    }

    /// A member of a type that lies `depth` levels deep.
    fn member_type(&mut self, number: u64, depth: u32) -> Result<Type> {
        if depth >= limits::NESTING {
            return Err(too_deep());
        }
        match self.nested_type(number, depth + 1)? {
            Type::VOID => Err(damaged("a member is void")),
            ty => Ok(ty),
        }
    }

    #[inline]
    pub(super) fn is_metadata(&self, number: u64) -> bool {
        !matches!(self.cache.types.get(number as usize), Some(Some(_)))
            && self.index.types.get(number).is_some_and(|record| record.code == ty::METADATA)
    }

    /// What a typed pointer points to.
    pub(super) fn pointee(&self, pointer: u64) -> Result<u64> {
        match self.type_record(pointer)? {
            Record { code: ty::TYPED_POINTER, operands: &[pointee, ..], .. } => Ok(pointee),
            _ => Err(damaged("a typed pointer is needed")),
        }
    }

    #[inline]
    pub(super) fn function_type(&self, number: u64) -> Result<FunctionType<'a>> {
        match self.type_record(number)? {
            Record { code: ty::FUNCTION, operands: &[variadic, result, ref params @ ..], .. } => {
                Ok(FunctionType { variadic: variadic != 0, result, params })
            }
            _ => Err(damaged("a function type is needed")),
        }
    }
}
