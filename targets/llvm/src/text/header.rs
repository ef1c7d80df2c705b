//! The declarations of functions and variables, and attributes wherever they stand.

use heddle_components::prelude::*;

use super::Parser;
use super::constants::is_constant_word;
use super::cursor::Cursor;
use super::types::is_type_word;
use crate::attributes::{FunctionAttributes, Header, Param, Traits, Variable, alignment, range_bound};
use crate::build::OPAQUE;

impl Cursor<'_> {
    /// What follows `align`: a number, perhaps in parentheses.
    #[inline(always)]
    pub fn alignment(&mut self) -> Result<u8> {
        let start = self.at;
        let bytes = if self.peek() == b'(' { self.number_in_parentheses()? } else { self.number()? };
        alignment(bytes).map_err(|error| self.place(start, error))
    }

    /// `"key"` or `"key"="value"`.
    fn string_attribute(&mut self) -> Result<(&[u8], &[u8])> {
        Ok((self.raw_string()?, if self.eat(b'=') { self.raw_string()? } else { b"" }))
    }

    /// The first two numbers in the parentheses at the cursor.
    fn number_pair(&mut self) -> Result<Option<(i64, i64)>> {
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
}

impl Parser<'_> {
    /// A type and the attributes after it.
    #[inline(always)]
    pub fn param(&mut self) -> Result<Param> {
        let start = self.at;
        let mut param = Param::of(self.value_type()?);
        let end = self.at;
        self.eat_word(b"noundef");
        if matches!(self.peek(), b'a'..=b'z' | b'"') {
            self.param_attributes(&mut param, (start, end))?;
        }
        Ok(param)
    }

    /// Attributes, a calling convention among them, and the type after them.
    #[inline(always)]
    pub fn result(&mut self) -> Result<Param> {
        let mut result = Param::default();
        if self.rest().starts_with(b"void @") {
            self.at += 5;
            return Ok(result);
        }
        self.param_attributes(&mut result, (0, 0))?;
        result.ty = self.ty()?;
        Ok(result)
    }

    /// Reads up to the next type, value or punctuation. `spelling` is where the parameter's type is written.
    fn param_attributes(&mut self, param: &mut Param, spelling: (usize, usize)) -> Result<()> {
        loop {
            match self.peek() {
                b'a'..=b'z' => {}
                b'"' => {
                    param.facts.grid_constant |= self.string_attribute()?.0 == b"nvvm.grid_constant";
                    continue;
                }
                _ => return Ok(()),
            }
            let start = self.at;
            match self.word() {
                b"noundef" | b"nonnull" => {}
                b"align" => param.align = Some(self.alignment()?),
                b"dereferenceable" => param.facts.dereferenceable = self.number_in_parentheses()?.min(1 << 31) as u32,
                b"zeroext" => param.extension = Extension::Zero,
                b"signext" => param.extension = Extension::Sign,
                b"noalias" => param.facts.noalias = true,
                b"readonly" | b"readnone" => param.facts.readonly = true,
                b"alignstack" => param.stack_align = Some(self.alignment()?),
                b"byval" if self.eat(b'(') => {
                    param.byval = Some(self.value_type()?);
                    self.expect(b')')?;
                }
                b"byval" => param.byval = Some(self.pointee(spelling.0, spelling.1)?),
                b"range" => param.bound = self.number_pair()?.map_or(0, |(low, high)| range_bound(low, high)),
                b"initializes" => {
                    let (low, high) = self.number_pair()?.unwrap_or_default();
                    param.set_initializes(low, high);
                }
                b"cc" => _ = self.number()?,
                word if is_type_word(word) || is_constant_word(word) => {
                    self.at = start;
                    return Ok(());
                }
                _ if self.peek() == b'(' => self.skip_group()?,
                _ => {}
            }
        }
    }

    /// Reads one attribute of a function, or a group of them.
    pub fn function_attribute(&mut self, attributes: &mut FunctionAttributes) -> Result<()> {
        let start = self.at;
        match self.peek() {
            b'#' => self.group()?.into_iter().for_each(|group| attributes.merge(group)),
            b'"' => {
                let set = self.string_attribute().and_then(|(key, value)| attributes.set(key, value));
                set.map_err(|error| self.place(start, error))?;
            }
            _ => {
                let word = self.word();
                let arguments = self.at;
                match self.peek() {
                    _ if word.is_empty() => return Err(self.expected("an attribute")),
                    b'(' => self.skip_group()?,
                    b'=' => self.advance(1),
                    _ => {}
                }
                let arguments = self.text[arguments..self.at].trim_ascii_end();
                attributes.traits |= match word {
                    b"alwaysinline" => Traits::ALWAYS_INLINE,
                    b"noinline" => Traits::NO_INLINE,
                    b"noreturn" => Traits::NO_RETURN,
                    b"readnone" => Traits::NO_MEMORY,
                    b"memory" if arguments.starts_with(b"(none)") => Traits::NO_MEMORY,
                    b"denormal_fpenv" => {
                        let for_float = memchr::memmem::find(arguments, b"float:").map_or(1, |at| at + 6);
                        let mode = arguments.get(for_float..).unwrap_or_default().trim_ascii_start();
                        if mode.starts_with(b"preservesign") { Traits::FLUSH_F32 } else { Traits::KEEP_F32 }
                    }
                    _ => Traits::empty(),
                };
            }
        }
        Ok(())
    }

    /// The group that `#N` names. As in LLVM, it need not be defined.
    #[inline]
    pub fn group(&mut self) -> Result<Option<&FunctionAttributes>> {
        self.advance(1);
        let (number, bodies) = (self.number()?, &self.index.group_bodies);
        let place = match bodies.get(number as usize) {
            Some(body) if body.0 == number => Some(number as usize),
            _ => bodies.binary_search_by_key(&number, |body| body.0).ok(),
        };
        let Some(place) = place else { return Ok(None) };
        if self.cache.groups[place].is_none() {
            self.cache.groups[place] = Some(self.group_at(bodies[place].1 as usize)?);
        }
        Ok(self.cache.groups[place].as_ref())
    }

    #[cold]
    fn group_at(&mut self, start: usize) -> Result<FunctionAttributes> {
        let (mut attributes, after) = (FunctionAttributes::default(), std::mem::replace(&mut self.cursor.at, start));
        self.expect(b'{')?;
        while !self.eat(b'}') {
            if self.peek() == b'#' {
                return Err(self.expected("an attribute"));
            }
            self.function_attribute(&mut attributes)?;
        }
        self.at = after;
        Ok(attributes)
    }

    pub fn header(&mut self, entry: u32, header: &mut Header) -> Result<()> {
        let extent = self.index.extents[entry as usize];
        header.result = self.result()?;
        if self.peek() != b'@' {
            return Err(self.expected("the function's name"));
        }
        self.seek(extent.params as usize + 1);
        while !self.eat(b')') {
            if !header.params.is_empty() {
                self.expect(b',')?;
            }
            if self.eat_word(b"...") {
                header.variadic = true;
                self.expect(b')')?;
                break;
            }
            header.params.push(self.param()?);
            if self.peek() == b'%' {
                self.name()?;
            }
        }
        while self.at < extent.body as usize && self.peek() != b'!' && !self.is_word(b"personality") {
            if self.is_word(b"prefix") || self.is_word(b"prologue") {
                return Err(self.here(Error::unsupported("prefix and prologue data are not supported")));
            }
            self.function_attribute(&mut header.attributes)?;
        }
        Ok(())
    }

    pub fn variable(&mut self, entry: u32) -> Result<Variable> {
        let mut variable = Variable::default();
        loop {
            match self.word() {
                b"global" | b"" => break,
                b"constant" => {
                    variable.constant = true;
                    break;
                }
                b"externally_initialized" => variable.externally_initialized = true,
                b"thread_local" => variable.thread_local = true,
                _ => {}
            }
            if self.peek() == b'(' {
                self.skip_group()?;
            }
        }
        let defined = self.input.contents().entries[entry as usize].defined;
        variable.ty = match self.value_type() {
            Err(error) if !defined && error.0.message == OPAQUE => self.input.program.types.array(Type::I8, 0)?,
            ty => ty?,
        };
        if defined {
            variable.initializer = Some(self.constant(variable.ty)?);
        }
        while self.eat(b',') {
            if self.eat_word(b"align") {
                variable.align = Some(self.alignment()?);
            } else if self.peek() == b'!' {
                self.name()?;
                self.skip_node()?;
            } else {
                self.word();
                match self.peek() {
                    b'"' => _ = self.raw_string()?,
                    b'(' => self.skip_group()?,
                    _ => {}
                }
            }
        }
        if self.at < self.index.extents[entry as usize].end as usize && !matches!(self.peek(), b'#' | b'"') {
            return Err(self.expected("the end of the variable"));
        }
        Ok(variable)
    }
}
