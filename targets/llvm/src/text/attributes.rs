//! Attributes, of parameters, results, functions and calls.

use std::ops::Range;

use heddle_components::prelude::*;

use super::constants::is_constant_word;
use super::cursor::Cursor;
use super::parser::Parser;
use super::types::is_type_word;
use crate::model::attributes::{FunctionAttributes, FunctionFlags, Param, alignment, range_bound};

impl<'a> Cursor<'a> {
    /// What follows `align`: a number, perhaps in parentheses.
    #[inline(always)]
    pub fn alignment(&mut self) -> Result<u8> {
        let start = self.at;
        let bytes = if self.peek() == b'(' { self.number_in_parentheses()? } else { self.number()? };
        alignment(bytes).map_err(|error| self.place(start, error))
    }

    /// `"key"` or `"key"="value"`.
    fn string_attribute(&mut self) -> Result<(&'a [u8], &'a [u8])> {
        let key = self.raw_string()?;
        let value = if self.eat(b'=') { self.raw_string()? } else { b"" };
        Ok((key, value))
    }

    /// The ends of the first range in `(i32 0, 8)` or `((0, 8), ...)`.
    fn first_range(&mut self) -> Result<Option<(i64, i64)>> {
        let mut inside = *self;
        self.skip_group()?;
        inside.eat(b'(');
        if !inside.eat(b'(') {
            inside.word();
        }
        let low = inside.signed_number();
        inside.eat(b',');
        Ok(low.zip(inside.signed_number()))
    }

    /// Takes in `nonnull align A dereferenceable(N)` at one go, if it is there. Clang writes it for every reference
    /// and every `this`, which makes it a sixth of the text of a template library.
    #[inline(always)]
    fn reference_attributes(&mut self, param: &mut Param) {
        const FIRST: &[u8; 14] = b"nonnull align ";
        const SECOND: &[u8; 17] = b" dereferenceable(";
        if self.has_bytes_at(self.at, FIRST)
            && let Some((align, end)) = self.digits_at(self.at + FIRST.len())
            && self.has_bytes_at(end, SECOND)
            && let Some((bytes, end)) = self.digits_at(end + SECOND.len())
            && self.byte(end) == b')'
            && let Ok(align) = alignment(align)
        {
            param.align = Some(align);
            param.set_dereferenceable(bytes);
            self.seek(end + 1);
        }
    }

    #[inline(always)]
    fn may_start_attribute(&self) -> bool {
        matches!(self.peek(), b'a'..=b'z' | b'"')
    }
}

impl Parser<'_> {
    /// A type and the attributes after it.
    #[inline(always)]
    pub fn param(&mut self) -> Result<Param> {
        let start = self.at;
        let (mut param, written_type);
        if self.eat_exactly(b"ptr noundef ") {
            (param, written_type) = (Param::of(Type::PTR), start..start + "ptr".len());
            self.advance(0);
            self.reference_attributes(&mut param);
        } else {
            (param, written_type) = (Param::of(self.value_type()?), start..self.at);
            self.eat_word(b"noundef");
        }
        if self.may_start_attribute() {
            self.param_attributes(&mut param, written_type)?;
        }
        Ok(param)
    }

    /// Attributes, a calling convention among them, and the type after them.
    #[inline(always)]
    pub fn result(&mut self) -> Result<Param> {
        let mut result = Param::default();
        if self.has_bytes_at(self.at, b"void @") {
            self.at += "void ".len();
            return Ok(result);
        }
        self.eat_word(b"noundef");
        if self.may_start_attribute() {
            self.reference_attributes(&mut result);
            self.param_attributes(&mut result, 0..0)?;
        }
        result.ty = self.ty()?;
        Ok(result)
    }

    /// Reads up to the next type, value or punctuation.
    fn param_attributes(&mut self, param: &mut Param, written_type: Range<usize>) -> Result<()> {
        while self.may_start_attribute() {
            if self.peek() == b'"' {
                let (key, _) = self.string_attribute()?;
                param.attributes.grid_constant |= key == b"nvvm.grid_constant";
                continue;
            }
            let start = self.at;
            match self.word() {
                b"noundef" | b"nonnull" => {}
                b"align" => param.align = Some(self.alignment()?),
                b"dereferenceable" => param.set_dereferenceable(self.number_in_parentheses()?),
                b"zeroext" => param.extension = Extension::Zero,
                b"signext" => param.extension = Extension::Sign,
                b"noalias" => param.attributes.noalias = true,
                b"readonly" | b"readnone" => param.attributes.readonly = true,
                b"alignstack" => param.stack_align = Some(self.alignment()?),
                b"byval" if self.eat(b'(') => {
                    param.byval = Some(self.value_type()?);
                    self.expect(b')')?;
                }
                b"byval" => param.byval = Some(self.pointee(written_type.clone())?),
                b"range" => param.bound = self.first_range()?.map_or(0, |(low, high)| range_bound(low, high)),
                b"initializes" => {
                    let (low, high) = self.first_range()?.unwrap_or_default();
                    param.set_initializes(low, high);
                }
                b"cc" => _ = self.number()?,
                word if is_type_word(word) || is_constant_word(word) => {
                    self.at = start;
                    break;
                }
                _ if self.peek() == b'(' => self.skip_group()?,
                _ => {}
            }
        }
        Ok(())
    }

    /// Reads one attribute of a function, or a group of them.
    pub fn function_attribute(&mut self, attributes: &mut FunctionAttributes) -> Result<()> {
        let start = self.at;
        match self.peek() {
            b'#' => {
                if let Some(group) = self.group()? {
                    attributes.merge(group);
                }
            }
            b'"' => {
                let (key, value) = self.string_attribute()?;
                attributes.set(key, value).map_err(|error| self.place(start, error))?;
            }
            _ => attributes.flags |= self.keyword_attribute()?,
        }
        Ok(())
    }

    fn keyword_attribute(&mut self) -> Result<FunctionFlags> {
        let word = self.word();
        if word.is_empty() {
            return Err(self.expected("an attribute"));
        }
        let start = self.at;
        match self.peek() {
            b'(' => self.skip_group()?,
            b'=' => self.advance(1),
            _ => {}
        }
        let arguments = &self.text[start..self.at];
        Ok(match word {
            b"alwaysinline" => FunctionFlags::ALWAYS_INLINE,
            b"noinline" => FunctionFlags::NO_INLINE,
            b"noreturn" => FunctionFlags::NO_RETURN,
            b"readnone" => FunctionFlags::NO_MEMORY,
            b"memory" if arguments.starts_with(b"(none)") => FunctionFlags::NO_MEMORY,
            b"denormal_fpenv" => denormal_mode(arguments),
            _ => FunctionFlags::empty(),
        })
    }

    /// The group that `#N` names. As in LLVM, it need not be defined.
    #[inline]
    pub fn group(&mut self) -> Result<Option<&FunctionAttributes>> {
        self.advance(1);
        let number = self.number()?;
        let Some(group) = self.index.find_group(number) else { return Ok(None) };
        if self.cache.groups[group].is_none() {
            self.cache.groups[group] = Some(self.parse_at(self.index.groups[group].body as usize, Self::group_body)?);
        }
        Ok(self.cache.groups[group].as_ref())
    }

    #[cold]
    fn group_body(&mut self) -> Result<FunctionAttributes> {
        let mut attributes = FunctionAttributes::default();
        self.expect(b'{')?;
        while !self.eat(b'}') {
            if self.peek() == b'#' {
                return Err(self.expected("an attribute"));
            }
            self.function_attribute(&mut attributes)?;
        }
        Ok(attributes)
    }
}

/// What `(MODE)` or `(MODE, float: MODE)` says of `float`.
fn denormal_mode(arguments: &[u8]) -> FunctionFlags {
    let start = memchr::memmem::find(arguments, b"float:").map_or("(".len(), |at| at + "float:".len());
    let mode = arguments.get(start..).unwrap_or_default().trim_ascii_start();
    if mode.starts_with(b"preservesign") { FunctionFlags::FLUSH_F32 } else { FunctionFlags::KEEP_F32 }
}
