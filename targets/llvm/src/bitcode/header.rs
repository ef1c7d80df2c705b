//! Types, attributes, and the declarations of functions and variables.

use heddle_components::limits;
use heddle_components::prelude::*;

use super::Decoder;
use super::codes::{attribute, ty};
use super::constants::Constants;
use super::stream::{Record, Records, bytes_of, damaged, signed};
use crate::attributes::{FunctionAttributes, Header, Param, Traits, Variable, alignment, range_bound};
use crate::build::{OPAQUE, integer_type, unsupported_type};
use crate::layout::ForeignFloat;
use crate::metadata::too_deep;

/// The attributes of one place in a function or a call.
#[derive(Default)]
pub struct Group {
    /// 0 for the result, then the parameters; all ones for the function.
    place: u32,
    param: Param,
    /// `byval` of what a typed pointer points to.
    byval_pointee: bool,
    function: FunctionAttributes,
}

pub struct FunctionType<'a> {
    pub variadic: bool,
    pub result: u64,
    pub params: &'a [u64],
}

/// An alignment as records hold it: one more than its log2, or 0 for none.
#[inline]
pub fn stored_alignment(stored: u64) -> Result<Option<u8>> {
    match stored {
        0 => Ok(None),
        1..=33 => alignment(1 << (stored - 1)).map(Some),
        _ => Err(damaged("an alignment is too large")),
    }
}

/// Takes a range of integers of this width from the front of `operands`. Gives its ends if they fit 64 bits.
pub fn take_range(operands: &mut &[u64], bits: u64) -> Option<Option<(i64, i64)>> {
    let first = *operands.split_off_first()?;
    if bits <= 64 {
        return Some(Some((signed(first), signed(*operands.split_off_first()?))));
    }
    operands.split_off(..((first & 0xffff_ffff) + (first >> 32)) as usize).map(|_| None)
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

    #[inline]
    pub(super) fn value_type(&mut self, number: u64) -> Result<Type> {
        self.ty(number).and_then(|ty| if ty == Type::VOID { Err(damaged("a value is void")) } else { Ok(ty) })
    }

    fn nested_type(&mut self, number: u64, depth: u32) -> Result<Type> {
        let (Record { code, operands, .. }, input) = (self.type_record(number)?, self.input);
        if let Some(ty) = self.cache.types[number as usize] {
            return Ok(ty);
        }
        let mut member = |&number: &u64| match depth {
            limits::NESTING.. => Err(too_deep()),
            _ => Some(self.nested_type(number, depth + 1)?)
                .filter(|&it| it != Type::VOID)
                .ok_or_else(|| damaged("a member is void")),
        };
        let ty = match (code, operands) {
            (ty::VOID, _) => Type::VOID,
            (ty::HALF, _) => Type::F16,
            (ty::BFLOAT, _) => Type::BF16,
            (ty::FLOAT, _) => Type::F32,
            (ty::DOUBLE, _) => Type::F64,
            (ty::X86_FP80, _) => input.layout().foreign_float(ForeignFloat::Extended)?,
            (ty::FP128, _) => input.layout().foreign_float(ForeignFloat::Quad)?,
            (ty::PPC_FP128, _) => input.layout().foreign_float(ForeignFloat::DoubleDouble)?,
            (ty::TOKEN, _) => input.layout().token()?,
            (ty::INTEGER, &[bits]) => integer_type(bits)?,
            (ty::POINTER, &[space]) | (ty::TYPED_POINTER, &[_, space]) => input.pointer_in(space)?,
            (ty::ARRAY, [count, element]) => input.layout().array(member(element)?, *count)?,
            (ty::VECTOR, [count, lane] | [count, lane, 0]) => input.layout().vector(member(lane)?, *count)?,
            (ty::STRUCT | ty::NAMED_STRUCT, [packed, members @ ..]) => {
                input.layout().structure(&members.iter().map(member).collect::<Result<Vec<_>>>()?, *packed != 0)?
            }
            (ty::OPAQUE, _) => return Err(Error::invalid(OPAQUE)),
            _ => {
                return Err(unsupported_type(match code {
                    ty::LABEL => "label",
                    ty::METADATA => "metadata",
                    ty::VECTOR => "<vscale x ...>",
                    _ => return Err(Error::unsupported(format!("a type of kind {code} is not supported here"))),
                }));
            }
        };
        self.cache.types[number as usize] = Some(ty);
        Ok(ty)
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

    /// Applies attribute list `list` (0 is none) to a function or a call of this type, and gives `function` the rest.
    #[inline]
    pub(super) fn apply_attributes(
        &mut self,
        list: u64,
        ty: &FunctionType,
        (result, params): (&mut Param, &mut [Param]),
        mut function: impl FnMut(&FunctionAttributes),
    ) -> Result<()> {
        let (index, missing) = (self.index, || damaged("an attribute is missing"));
        let Some(list) = list.checked_sub(1) else { return Ok(()) };
        for id in index.attribute_lists.get(list).ok_or_else(missing)?.operands {
            let number = *index.group_numbers.get(id).ok_or_else(missing)?;
            if self.cache.groups[number as usize].is_none() {
                let group = self.group(index.attribute_groups.get(number).ok_or_else(missing)?.operands)?;
                self.cache.groups[number as usize] = Some(Box::new(group));
            }
            let group = self.cache.groups[number as usize].as_deref().ok_or_else(missing)?;
            let (at, byval_pointee) = ((group.place as usize).wrapping_sub(1), group.byval_pointee);
            match (group.place, params.get_mut(at)) {
                (0, _) => *result = Param { ty: result.ty, byval: None, ..group.param },
                (u32::MAX, _) => function(&group.function),
                (_, Some(param)) => {
                    *param = Param { ty: param.ty, ..group.param };
                    if byval_pointee {
                        let pointee = self.pointee(*ty.params.get(at).ok_or_else(missing)?)?;
                        param.byval = Some(self.value_type(pointee)?);
                    }
                }
                (_, None) => {}
            }
        }
        Ok(())
    }

    fn group(&mut self, mut operands: &[u64]) -> Result<Group> {
        let malformed = || damaged("an attribute is malformed");
        let take = |operands: &mut &[u64]| operands.split_off_first().copied().ok_or_else(malformed);
        let take_string = |operands: &mut &[u64]| {
            let (text, rest) = operands.split_at(operands.iter().position(|&it| it == 0).ok_or_else(malformed)?);
            *operands = &rest[1..];
            Ok::<_, Error>(bytes_of(text))
        };
        let operands = &mut operands;
        let mut group = Group { place: take(operands)? as u32, ..Group::default() };
        while let Some(&form) = operands.split_off_first() {
            if let 3 | 4 = form {
                let (key, value) =
                    (take_string(operands)?, if form == 4 { take_string(operands)? } else { Vec::new() });
                group.param.facts.grid_constant |= key == b"nvvm.grid_constant";
                group.function.set(&key, &value)?;
                continue;
            }
            let kind = take(operands)?;
            let (mut value, mut range) = (None, None);
            match form {
                0 | 5 => {}
                1 | 6 => value = Some(take(operands)?),
                7 | 8 => {
                    let (count, bits) = (if form == 8 { take(operands)? } else { 1 }, take(operands)?);
                    for _ in 0..count {
                        range = range.or(take_range(operands, bits).ok_or_else(malformed)?);
                    }
                }
                _ => return Err(Error::unsupported("an attribute has a newer form than Heddle knows")),
            }
            let (param, traits, (low, high)) =
                (&mut group.param, &mut group.function.traits, range.unwrap_or_default());
            match (kind, value) {
                // Zig writes 0 where it states none.
                (attribute::ALIGN | attribute::STACK_ALIGN, Some(0)) => {}
                (attribute::ALIGN, Some(bytes)) => param.align = Some(alignment(bytes)?),
                (attribute::STACK_ALIGN, Some(bytes)) => param.stack_align = Some(alignment(bytes)?),
                (attribute::DEREFERENCEABLE, Some(bytes)) => param.facts.dereferenceable = bytes.min(1 << 31) as u32,
                (attribute::BYVAL, Some(object)) => param.byval = Some(self.value_type(object)?),
                (attribute::BYVAL, None) => group.byval_pointee = true,
                (attribute::ZERO_EXTEND, _) => param.extension = Extension::Zero,
                (attribute::SIGN_EXTEND, _) => param.extension = Extension::Sign,
                (attribute::NO_ALIAS, _) => param.facts.noalias = true,
                (attribute::READ_ONLY, _) => param.facts.readonly = true,
                (attribute::READ_NONE, _) => (param.facts.readonly, *traits) = (true, *traits | Traits::NO_MEMORY),
                (attribute::MEMORY, Some(effects)) if effects as u32 == 0 => *traits |= Traits::NO_MEMORY,
                // Bits 4 and 5 are the mode for `float` results, and 1 is `preservesign`.
                (attribute::DENORMALS, Some(modes)) if modes >> 4 & 3 == 1 => *traits |= Traits::FLUSH_F32,
                (attribute::RANGE, _) => param.bound = range_bound(low, high),
                (attribute::INITIALIZES, _) => param.set_initializes(low, high),
                (attribute::ALWAYS_INLINE, _) => *traits |= Traits::ALWAYS_INLINE,
                (attribute::NO_INLINE, _) => *traits |= Traits::NO_INLINE,
                (attribute::NO_RETURN, _) => *traits |= Traits::NO_RETURN,
                _ => {}
            }
        }
        Ok(group)
    }

    /// The operands of an entry's record, of which the scan saw at least five. Later ones are 0 where absent.
    pub(super) fn entry_field(&self, entry: u32, at: usize) -> u64 {
        self.index.globals.get(entry.into()).and_then(|record| record.operands.get(at).copied()).unwrap_or(0)
    }

    pub fn header(&mut self, entry: u32, header: &mut Header) -> Result<()> {
        let [ty, attributes, prologue, prefix] = [0, 4, 10, 13].map(|at| self.entry_field(entry, at));
        if prologue != 0 || prefix != 0 {
            return Err(Error::unsupported("prefix and prologue data are not supported"));
        }
        let ty = self.function_type(ty)?;
        (header.result, header.variadic) = (Param::of(self.ty(ty.result)?), ty.variadic);
        for &param in ty.params {
            header.params.push(Param::of(self.value_type(param)?));
        }
        let places = (&mut header.result, &mut header.params[..]);
        self.apply_attributes(attributes, &ty, places, |function| header.attributes.merge(function))
    }

    pub fn variable(&mut self, entry: u32) -> Result<Variable> {
        let [ty, flags, initializer, align, thread_local, external] =
            [0, 1, 2, 4, 7, 9].map(|at| self.entry_field(entry, at));
        let ty = match self.value_type(ty) {
            Err(error) if initializer == 0 && error.0.message == OPAQUE => {
                self.input.program.types.array(Type::I8, 0)?
            }
            ty => ty?,
        };
        let constants = Constants { local: &Records::default(), first_local: u64::MAX };
        let initializer = initializer.checked_sub(1).map(|value| self.constant(constants, value, 0)).transpose()?;
        if initializer.as_ref().is_some_and(|initializer| initializer.ty != ty) {
            return Err(damaged("an initialiser has the wrong type"));
        }
        Ok(Variable {
            ty,
            align: stored_alignment(align)?,
            constant: flags & 1 != 0,
            externally_initialized: external != 0,
            thread_local: thread_local != 0,
            initializer,
        })
    }
}
