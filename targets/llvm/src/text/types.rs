//! Types. What a typed pointer points to is skipped unread, so it may be recursive, opaque or unsupported.

use std::ops::Range;

use heddle_components::prelude::*;

use super::characters::is_name_byte;
use super::parser::Parser;
use crate::model::layout::ForeignFloat;
use crate::model::types::{OPAQUE, integer_type, unsupported_type};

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
        if let Some(&chunk) = self.chunk_at(self.at) {
            let (ty, length) = match chunk {
                [b'p', b't', b'r', b' ' | b',', _, _] => (Type::PTR, 3),
                [b'i', b'3', b'2', b' ' | b',', _, _] => (Type::I32, 3),
                [b'i', b'6', b'4', b' ' | b',', _, _] => (Type::I64, 3),
                [b'f', b'l', b'o', b'a', b't', b' ' | b','] => (Type::F32, 5),
                [b'i', b'8', b' ' | b',', ..] => (Type::I8, 2),
                _ => return self.any_type(),
            };
            let start = self.at;
            self.advance(length);
            // Unless `*`, `addrspace` or a function's parameters make another type of it.
            if !matches!(self.peek(), b'*' | b'a' | b'(') || self.is_word(b"align") {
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
        match self.peek() {
            b'%' => {
                let name = self.name()?;
                match self.pointer_suffixes()? {
                    Some(pointer) => Ok(pointer),
                    None => self.named_type(&name, start),
                }
            }
            b'{' | b'[' | b'<' => {
                let end = self.bracketed_type_end()?;
                self.seek(end);
                match self.pointer_suffixes()? {
                    Some(pointer) => Ok(pointer),
                    None => self.literal_type(start..end),
                }
            }
            _ => {
                let ty = self.keyword_type()?;
                let pointer = self.pointer_suffixes()?;
                pointer.or(ty).ok_or_else(|| self.place(start, unsupported_type(&self.token_at(start))))
            }
        }
    }

    /// Numba spells out a long struct again and again, and comparing is much quicker than matching brackets.
    #[inline]
    fn bracketed_type_end(&mut self) -> Result<usize> {
        let (text, rest) = (self.text, self.rest());
        let recent = &mut self.cache.recent_spellings;
        let is_repeated = |known: &&Range<usize>| {
            !known.is_empty() && text.get((*known).clone()).is_some_and(|spelling| rest.starts_with(spelling))
        };
        if let Some(known) = recent.iter().find(is_repeated) {
            return Ok(self.cursor.at + known.len());
        }
        let end = self.cursor.group_end()?;
        recent.rotate_right(1);
        recent[0] = self.cursor.at..end;
        Ok(end)
    }

    /// None for a type that can only be pointed to.
    #[inline]
    fn keyword_type(&mut self) -> Result<Option<Type>> {
        let start = self.at;
        let ty = match self.word() {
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
            [b'i', ..]
                if let Some((bits, end)) = self.digits_at(start + 1)
                    && !is_name_byte(self.byte(end)) =>
            {
                integer_type(bits).map_err(|error| self.place(start, error))?
            }
            word if is_unsupported_type(word) => return Ok(None),
            _ => {
                self.at = start;
                return Err(self.expected("a type"));
            }
        };
        Ok(Some(ty))
    }

    /// The pointer type for the `(N)` that follows `addrspace`.
    fn pointer_in_space(&mut self) -> Result<Type> {
        let start = self.at;
        let number = self.number_in_parentheses()?;
        self.input.pointer_in(number).map_err(|error| self.place(start, error))
    }

    /// Reads what makes a typed pointer of the type before it, if anything does.
    #[inline]
    fn pointer_suffixes(&mut self) -> Result<Option<Type>> {
        if matches!(self.peek(), b'*' | b'a' | b'(') { self.any_pointer_suffixes() } else { Ok(None) }
    }

    fn any_pointer_suffixes(&mut self) -> Result<Option<Type>> {
        let mut pointer = None;
        let mut end = self.at;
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

    /// What the typed pointer type that is written at `pointer` points to.
    pub fn pointee(&mut self, pointer: Range<usize>) -> Result<Type> {
        let resume = self.cursor;
        let start = pointer.start;
        let spelling = self.text[pointer].trim_ascii_end();
        let mut pointee = spelling.strip_suffix(b"*").ok_or_else(|| self.expected("the type of a `byval` object"))?;
        if pointee.trim_ascii_end().ends_with(b")") {
            pointee = &pointee[..memchr::memmem::rfind(pointee, b"addrspace").unwrap_or(0)];
        }
        // With the text cut short, the type is not read as a pointer again.
        self.text = &resume.text[..start + pointee.len()];
        self.at = start;
        let ty = self.value_type();
        self.cursor = resume;
        ty
    }

    #[inline]
    fn named_type(&mut self, name: &[u8], used_at: usize) -> Result<Type> {
        let undefined = || self.error_at(used_at, format!("the type {} is not defined", self.token_at(used_at)));
        let number = self.index.type_names.find(name).ok_or_else(undefined)? as usize;
        if self.cache.named_types[number] == Type::VOID {
            self.cache.named_types[number] = self.parse_at(self.index.type_bodies[number] as usize, |this| {
                if this.is_word(b"opaque") {
                    Err(this.error_at(used_at, OPAQUE))
                } else {
                    this.nested(Self::value_type)
                }
            })?;
        }
        Ok(self.cache.named_types[number])
    }

    /// Each spelling is parsed once, which also keeps threads away from the lock on the program's types.
    fn literal_type(&mut self, written: Range<usize>) -> Result<Type> {
        let start = written.start;
        let spelling = &self.text[written];
        if let Some(number) = self.cache.spellings.find(spelling) {
            return Ok(self.cache.literal_types[number as usize]);
        }
        let parsed = self.parse_at(start, |this| this.nested(Self::bracketed_type));
        let ty = parsed.map_err(|error| self.place(start, error))?;
        if self.cache.spellings.insert(spelling).is_new {
            self.cache.literal_types.push(ty);
        }
        Ok(ty)
    }

    fn bracketed_type(&mut self) -> Result<Type> {
        let layout = self.input.layout();
        let is_array = self.eat(b'[');
        let is_angled = self.eat(b'<');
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
