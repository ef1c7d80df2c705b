//! Attributes. A function or a call names a list, which names a group for each part that has any.

use std::ops::Range;

use heddle_components::prelude::*;

use super::codes::{attribute, attribute_form as form};
use super::decoder::{AttributeGroup, Decoder, GroupSubject};
use super::records::{bytes_of, take_range};
use super::stream::damaged;
use super::types::FunctionType;
use crate::model::attributes::{FunctionAttributes, FunctionFlags, Param, alignment, range_bound};

impl Decoder<'_> {
    /// Applies attribute list `list` (0 is none) to a function or a call of this type, and gives `function` the rest.
    #[inline]
    pub(super) fn apply_attributes(
        &mut self,
        list: u64,
        ty: &FunctionType,
        result: &mut Param,
        params: &mut [Param],
        mut function: impl FnMut(&FunctionAttributes),
    ) -> Result<()> {
        let Some(list) = list.checked_sub(1) else { return Ok(()) };
        let index = self.index;
        for &id in index.attribute_lists.get(list).ok_or_else(missing)?.operands {
            let group = self.group(id)?;
            match group.subject {
                GroupSubject::Function => function(&group.function),
                GroupSubject::Result => *result = Param { ty: result.ty, byval: None, ..group.param },
                GroupSubject::Param(position) => {
                    let Some(param) = params.get_mut(position) else { continue };
                    *param = Param { ty: param.ty, ..group.param };
                    if group.byval_pointee {
                        let pointee = self.pointee(*ty.params.get(position).ok_or_else(missing)?)?;
                        param.byval = Some(self.value_type(pointee)?);
                    }
                }
            }
        }
        Ok(())
    }

    #[inline]
    fn group(&mut self, id: u64) -> Result<&AttributeGroup> {
        let index = self.index;
        let number = *index.group_numbers.get(&id).ok_or_else(missing)?;
        if self.cache.groups[number as usize].is_none() {
            let group = self.decode_group(index.attribute_groups.get(number).ok_or_else(missing)?.operands)?;
            self.cache.groups[number as usize] = Some(Box::new(group));
        }
        self.cache.groups[number as usize].as_deref().ok_or_else(missing)
    }

    fn decode_group(&mut self, operands: &[u64]) -> Result<AttributeGroup> {
        let mut fields = GroupFields(operands);
        let subject = match fields.take()? as u32 {
            u32::MAX => GroupSubject::Function,
            0 => GroupSubject::Result,
            number => GroupSubject::Param(number as usize - 1),
        };
        let mut group = AttributeGroup { subject, ..AttributeGroup::default() };
        while let Some(&form) = fields.0.split_off_first() {
            if matches!(form, form::KEY | form::KEY_AND_VALUE) {
                let key = fields.string()?;
                let value = if form == form::KEY_AND_VALUE { fields.string()? } else { Vec::new() };
                group.param.attributes.grid_constant |= key == b"nvvm.grid_constant";
                group.function.set(&key, &value)?;
                continue;
            }
            let kind = fields.take()?;
            match form {
                form::FLAG | form::WITHOUT_TYPE => add_flag(&mut group, kind),
                form::NUMBER | form::TYPE => self.add_number(&mut group, kind, fields.take()?)?,
                form::RANGE => add_range(&mut group.param, kind, fields.first_range(1)?),
                form::RANGE_LIST => {
                    let count = fields.take()?;
                    add_range(&mut group.param, kind, fields.first_range(count)?);
                }
                _ => return Err(Error::unsupported("an attribute has a newer form than Heddle knows")),
            }
        }
        Ok(group)
    }

    /// An attribute whose value is a number, or the number of a type.
    fn add_number(&mut self, group: &mut AttributeGroup, kind: u64, value: u64) -> Result<()> {
        const PRESERVE_SIGN: u64 = 1;
        let param = &mut group.param;
        match kind {
            // Zig writes 0 where it states none.
            attribute::ALIGN | attribute::STACK_ALIGN if value == 0 => {}
            attribute::ALIGN => param.align = Some(alignment(value)?),
            attribute::STACK_ALIGN => param.stack_align = Some(alignment(value)?),
            attribute::DEREFERENCEABLE => param.set_dereferenceable(value),
            attribute::BYVAL => param.byval = Some(self.value_type(value)?),
            attribute::MEMORY if value as u32 == 0 => group.function.flags |= FunctionFlags::NO_MEMORY,
            // Bits 4 and 5 are the mode for `float` results.
            attribute::DENORMALS if (value >> 4) & 3 == PRESERVE_SIGN => {
                group.function.flags |= FunctionFlags::FLUSH_F32;
            }
            _ => add_flag(group, kind),
        }
        Ok(())
    }
}

/// An attribute without a value.
fn add_flag(group: &mut AttributeGroup, kind: u64) {
    let param = &mut group.param;
    let flags = &mut group.function.flags;
    match kind {
        attribute::BYVAL => group.byval_pointee = true,
        attribute::ZERO_EXTEND => param.extension = Extension::Zero,
        attribute::SIGN_EXTEND => param.extension = Extension::Sign,
        attribute::NO_ALIAS => param.attributes.noalias = true,
        attribute::READ_ONLY => param.attributes.readonly = true,
        attribute::READ_NONE => {
            param.attributes.readonly = true;
            *flags |= FunctionFlags::NO_MEMORY;
        }
        attribute::ALWAYS_INLINE => *flags |= FunctionFlags::ALWAYS_INLINE,
        attribute::NO_INLINE => *flags |= FunctionFlags::NO_INLINE,
        attribute::NO_RETURN => *flags |= FunctionFlags::NO_RETURN,
        _ => {}
    }
}

fn add_range(param: &mut Param, kind: u64, range: Range<i64>) {
    match kind {
        attribute::RANGE => param.bound = range_bound(range.start, range.end),
        attribute::INITIALIZES => param.set_initializes(range.start, range.end),
        _ => {}
    }
}

/// What is left of a group's record.
struct GroupFields<'a>(&'a [u64]);

impl GroupFields<'_> {
    fn take(&mut self) -> Result<u64> {
        self.0.split_off_first().copied().ok_or_else(malformed)
    }

    /// It ends with a zero.
    fn string(&mut self) -> Result<Vec<u8>> {
        let length = self.0.iter().position(|&letter| letter == 0).ok_or_else(malformed)?;
        let text = bytes_of(&self.0[..length]);
        self.0 = &self.0[length + 1..];
        Ok(text)
    }

    /// Takes a width and `count` ranges of that width.
    fn first_range(&mut self, count: u64) -> Result<Range<i64>> {
        let bits = self.take()?;
        let mut first = None;
        for _ in 0..count {
            first.get_or_insert(take_range(&mut self.0, bits).ok_or_else(malformed)?);
        }
        Ok(first.unwrap_or_default())
    }
}

fn missing() -> Error {
    damaged("an attribute is missing")
}

fn malformed() -> Error {
    damaged("an attribute is malformed")
}
