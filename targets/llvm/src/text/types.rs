//! Types. What a typed pointer points to is skipped unread, so it may be recursive, opaque or unsupported.

use heddle_components::prelude::*;

use super::Parser;
use super::cursor::is_name_byte;
use crate::build::{OPAQUE, integer_type, unsupported_type};
use crate::layout::ForeignFloat;

pub fn is_type_word(word: &[u8]) -> bool {
    matches!(word, [b'i', b'0'..=b'9', ..] | b"ptr" | b"void" | b"float" | b"double" | b"half" | b"bfloat")
        || matches!(word, b"x86_fp80" | b"fp128" | b"ppc_fp128" | b"token")
        || is_unsupported_type(word)
}

fn is_unsupported_type(word: &[u8]) -> bool {
    matches!(word, b"x86_mmx" | b"x86_amx" | b"metadata" | b"label" | b"target")
}

impl Parser<'_> {
    /// A type. Of a function type that is not pointed to, only the result is read.
    #[inline(always)]
    pub fn ty(&mut self) -> Result<Type> {
        // The commonest types, where a space or a comma follows them.
        if let Some(&chunk) = self.rest().first_chunk() {
            let (ty, length) = match chunk {
                [b'p', b't', b'r', b' ' | b',', _, _] => (Type::PTR, 3),
                [b'i', b'3', b'2', b' ' | b',', _, _] => (Type::I32, 3),
                [b'i', b'6', b'4', b' ' | b',', _, _] => (Type::I64, 3),
                [b'f', b'l', b'o', b'a', b't', b' ' | b','] => (Type::F32, 5),
                _ => return self.any_type(),
            };
            let start = self.at;
            self.advance(length);
            if !matches!(self.peek(), b'*' | b'a' | b'(') {
                return Ok(ty);
            }
            self.at = start;
        }
        self.any_type()
    }

    /// A type that a value can have.
    #[inline(always)]
    pub fn value_type(&mut self) -> Result<Type> {
        let start = self.at;
        match self.ty()? {
            Type::VOID => Err(self.error_at(start, "a value cannot have the type void")),
            ty => Ok(ty),
        }
    }

    fn any_type(&mut self) -> Result<Type> {
        let start = self.at;
        let ty = match self.peek() {
            b'%' => {
                let name = self.name()?;
                if let Some(pointer) = self.pointer_suffixes()? {
                    return Ok(pointer);
                }
                let undefined = || self.error_at(start, format!("the type {} is not defined", self.token_at(start)));
                return self.named_type(self.index.type_names.find(&name).ok_or_else(undefined)? as usize, start);
            }
            b'{' | b'[' | b'<' => {
                let end = self.group_end()?;
                self.seek(end);
                return self.pointer_suffixes()?.map_or_else(|| self.literal_type(start, end), Ok);
            }
            _ => match self.word() {
                b"ptr" if self.eat_word(b"addrspace") => self.pointer_in_space()?,
                b"ptr" => Type::PTR,
                b"void" => Type::VOID,
                b"float" => Type::F32,
                b"double" => Type::F64,
                b"half" => Type::F16,
                b"bfloat" => Type::BF16,
                b"x86_fp80" => self.input.layout().foreign_float(ForeignFloat::Extended)?,
                b"fp128" => self.input.layout().foreign_float(ForeignFloat::Quad)?,
                b"ppc_fp128" => self.input.layout().foreign_float(ForeignFloat::DoubleDouble)?,
                b"token" => self.input.layout().token()?,
                word => match self.digits_at(start + 1) {
                    Some((bits, end)) if self.text[start] == b'i' && !is_name_byte(self.byte(end)) => {
                        integer_type(bits).map_err(|error| self.place(start, error))?
                    }
                    _ if is_unsupported_type(word) => {
                        let unsupported = |this: &Self| this.place(start, unsupported_type(&this.token_at(start)));
                        return self.pointer_suffixes()?.ok_or_else(|| unsupported(self));
                    }
                    _ => {
                        self.at = start;
                        return Err(self.expected("a type"));
                    }
                },
            },
        };
        Ok(self.pointer_suffixes()?.unwrap_or(ty))
    }

    /// The pointer type for the `(N)` that follows `addrspace`.
    fn pointer_in_space(&mut self) -> Result<Type> {
        let (start, number) = (self.at, self.number_in_parentheses()?);
        self.input.pointer_in(number).map_err(|error| self.place(start, error))
    }

    /// Reads what makes a typed pointer of the type before it, if anything does.
    #[inline]
    fn pointer_suffixes(&mut self) -> Result<Option<Type>> {
        let (mut pointer, mut end) = (None, self.at);
        loop {
            match self.peek() {
                b'*' => pointer = Some(Type::PTR),
                b'a' if self.eat_word(b"addrspace") => pointer = Some(self.pointer_in_space()?),
                b'(' => {
                    self.skip_group()?;
                    continue;
                }
                _ => break,
            }
            self.expect(b'*')?;
            end = self.at;
        }
        self.at = end;
        Ok(pointer)
    }

    /// What the typed pointer type from `start` to `end` points to.
    pub fn pointee(&mut self, start: usize, end: usize) -> Result<Type> {
        let (whole, mut spelling) = (self.cursor, self.text[start..end].trim_ascii_end());
        spelling = spelling.strip_suffix(b"*").ok_or_else(|| self.expected("the type of a `byval` object"))?;
        if spelling.trim_ascii_end().ends_with(b")") {
            spelling = &spelling[..memchr::memmem::rfind(spelling, b"addrspace").unwrap_or(0)];
        }
        (self.text, self.at) = (&whole.text[..start + spelling.len()], start);
        let pointee = self.value_type();
        self.cursor = whole;
        pointee
    }

    #[inline]
    fn named_type(&mut self, number: usize, used_at: usize) -> Result<Type> {
        if self.cache.named_types[number] == Type::VOID {
            let after = std::mem::replace(&mut self.cursor.at, self.index.type_bodies[number] as usize);
            let ty = match self.is_word(b"opaque") {
                true => Err(self.error_at(used_at, OPAQUE)),
                false => self.nested(Self::value_type),
            };
            self.at = after;
            self.cache.named_types[number] = ty?;
        }
        Ok(self.cache.named_types[number])
    }

    /// Each spelling is parsed once, which also keeps threads away from the lock on the program's types.
    fn literal_type(&mut self, start: usize, end: usize) -> Result<Type> {
        let spelling = &self.text[start..end];
        if let Some(number) = self.cache.spellings.find(spelling) {
            return Ok(self.cache.literal_types[number as usize]);
        }
        let after = std::mem::replace(&mut self.cursor.at, start);
        let ty = self.nested(Self::bracketed_type).map_err(|error| self.place(start, error))?;
        self.at = after;
        if self.cache.spellings.insert(spelling).1 {
            self.cache.literal_types.push(ty);
        }
        Ok(ty)
    }

    fn bracketed_type(&mut self) -> Result<Type> {
        let layout = self.input.layout();
        let (is_array, is_angled) = (self.eat(b'['), self.eat(b'<'));
        if self.peek() == b'{' && !is_array {
            let mut members = Vec::new();
            self.advance(1);
            while !self.eat(b'}') {
                if !members.is_empty() {
                    self.expect(b',')?;
                }
                members.push(self.value_type()?);
            }
            return layout.structure(&members, is_angled);
        }
        if self.is_word(b"vscale") {
            return Err(unsupported_type("<vscale x ...>"));
        }
        let count = self.number()?;
        self.expect(b'x')?;
        let element = self.value_type()?;
        self.expect(if is_array { b']' } else { b'>' })?;
        if is_array { layout.array(element, count) } else { layout.vector(element, count) }
    }
}
