//! Tokens, read straight from the text. A cursor always rests on the start of one.

use std::borrow::Cow;

use heddle_components::prelude::*;
use memchr::{memchr, memchr2, memchr3};

use super::characters::{CHUNK, is_name_byte, leading_name_bytes, starts_token, unescape};
use crate::model::names::Names;

#[derive(Clone, Copy)]
pub struct Cursor<'a> {
    pub text: &'a [u8],
    pub at: usize,
}

impl<'a> Cursor<'a> {
    pub fn new(text: &'a [u8], at: usize) -> Self {
        let mut cursor = Self { text, at };
        cursor.skip_space();
        cursor
    }

    /// 0 past the end.
    #[inline(always)]
    pub fn byte(&self, at: usize) -> u8 {
        self.text.get(at).copied().unwrap_or(0)
    }

    #[inline(always)]
    pub fn peek(&self) -> u8 {
        self.byte(self.at)
    }

    #[inline(always)]
    pub fn rest(&self) -> &'a [u8] {
        self.text.get(self.at..).unwrap_or_default()
    }

    pub fn at_end(&self) -> bool {
        self.at >= self.text.len()
    }

    /// The `N` bytes from `at` on, unless the text ends first.
    #[inline(always)]
    pub fn chunk_at<const N: usize>(&self, at: usize) -> Option<&'a [u8; N]> {
        // An offset fits 32 bits, and saying so leaves one comparison of the two.
        let at = at as u32 as usize;
        self.text.get(at..at + N)?.as_array()
    }

    #[inline(always)]
    fn skip_space(&mut self) {
        // Nearly always there is one space or none, or a line ends and the next is indented by two.
        match self.chunk_at::<4>(self.at) {
            Some(&[next, ..]) if starts_token(next) => {}
            Some(&[b' ', next, ..]) if starts_token(next) => self.at += 1,
            Some(&[b'\n', b' ', b' ', next]) if starts_token(next) => self.at += 3,
            _ => self.skip_more_space(),
        }
    }

    fn skip_more_space(&mut self) {
        loop {
            match self.peek() {
                // Up to eight spaces at once.
                b' ' => {
                    let chunk = self.rest().first_chunk().map_or(0, |&chunk| u64::from_le_bytes(chunk));
                    self.at += ((chunk ^ u64::from_le_bytes([b' '; 8])).trailing_zeros() as usize / 8).max(1);
                }
                b'\n' | b'\t' | b'\r' => self.at += 1,
                b';' => self.at += memchr(b'\n', self.rest()).unwrap_or(self.rest().len()),
                b'/' if self.byte(self.at + 1) == b'*' => {
                    self.at += memchr::memmem::find(self.rest(), b"*/").map_or(self.rest().len(), |at| at + 2);
                }
                0 if !self.at_end() => self.at += 1,
                _ => return,
            }
        }
    }

    /// Moves to the first token at or after `at`.
    #[inline(always)]
    pub fn seek(&mut self, at: usize) {
        self.at = at;
        self.skip_space();
    }

    #[inline(always)]
    pub fn advance(&mut self, bytes: usize) {
        self.seek(self.at + bytes);
    }

    #[inline(always)]
    pub fn eat(&mut self, byte: u8) -> bool {
        let found = self.peek() == byte;
        if found {
            self.advance(1);
        }
        found
    }

    #[inline(always)]
    pub fn expect(&mut self, byte: u8) -> Result<()> {
        if self.eat(byte) { Ok(()) } else { Err(self.expected_word(&[byte])) }
    }

    #[inline(always)]
    pub fn has_bytes_at<const N: usize>(&self, at: usize, bytes: &[u8; N]) -> bool {
        self.chunk_at(at) == Some(bytes)
    }

    /// Moves past tokens that are spaced just so, to the byte after them. The caller sees to what follows there.
    #[inline(always)]
    pub fn eat_exactly<const N: usize>(&mut self, bytes: &[u8; N]) -> bool {
        let found = self.has_bytes_at(self.at, bytes);
        if found {
            self.at += N;
        }
        found
    }

    #[inline(always)]
    pub fn is_word<const N: usize>(&self, word: &[u8; N]) -> bool {
        self.has_bytes_at(self.at, word) && !is_name_byte(self.byte(self.at + N))
    }

    #[inline(always)]
    pub fn eat_word<const N: usize>(&mut self, word: &[u8; N]) -> bool {
        let found = self.is_word(word);
        if found {
            self.advance(word.len());
        }
        found
    }

    #[inline(always)]
    pub fn expect_word<const N: usize>(&mut self, word: &[u8; N]) -> Result<()> {
        if self.eat_word(word) { Ok(()) } else { Err(self.expected_word(word)) }
    }

    /// The run of name bytes that starts at `start`, which may be empty.
    #[inline(always)]
    pub fn word_at(&self, start: usize) -> &'a [u8] {
        if let Some(chunk) = self.chunk_at(start)
            && let length @ ..CHUNK = leading_name_bytes(chunk)
        {
            return &chunk[..length];
        }
        self.long_word_at(start)
    }

    fn long_word_at(&self, start: usize) -> &'a [u8] {
        let rest = self.text.get(start..).unwrap_or_default();
        let mut length = 0;
        while let Some(chunk) = rest[length..].first_chunk() {
            let count = leading_name_bytes(chunk);
            length += count;
            if count < CHUNK {
                return &rest[..length];
            }
        }
        length += rest[length..].iter().take_while(|&&byte| is_name_byte(byte)).count();
        &rest[..length]
    }

    #[inline(always)]
    pub fn peek_word(&self) -> &'a [u8] {
        self.word_at(self.at)
    }

    #[inline(always)]
    pub fn word(&mut self) -> &'a [u8] {
        let word = self.peek_word();
        self.advance(word.len());
        word
    }

    /// The decimal number at `start` and where it ends, if there is one of at most 19 digits.
    #[inline(always)]
    pub fn digits_at(&self, start: usize) -> Option<(u64, usize)> {
        let mut number = 0u64;
        let mut end = start;
        while let digit @ b'0'..=b'9' = self.byte(end) {
            number = number.wrapping_mul(10).wrapping_add(u64::from(digit - b'0'));
            end += 1;
        }
        (1..20).contains(&(end - start)).then_some((number, end))
    }

    #[inline(always)]
    pub fn number(&mut self) -> Result<u64> {
        let Some((number, end)) = self.digits_at(self.at) else { return Err(self.expected("a number")) };
        self.seek(end);
        Ok(number)
    }

    /// A number that may have a sign; `None`, with the cursor unmoved, where there is none that fits.
    pub fn signed_number(&mut self) -> Option<i64> {
        let word = self.peek_word();
        let number = str::from_utf8(word).ok()?.parse().ok()?;
        self.advance(word.len());
        Some(number)
    }

    /// `(N)`.
    pub fn number_in_parentheses(&mut self) -> Result<u64> {
        self.expect(b'(')?;
        let number = self.number()?;
        self.expect(b')')?;
        Ok(number)
    }

    /// The offset just past the string that opens at `quote`.
    #[inline]
    pub fn string_end(&self, quote: usize) -> Result<usize> {
        let close = memchr(b'"', &self.text[quote + 1..]);
        close.map(|at| quote + at + 2).ok_or_else(|| self.error_at(quote, "the file ends inside this string"))
    }

    /// A string, with its escapes left in.
    #[inline]
    pub fn raw_string(&mut self) -> Result<&'a [u8]> {
        if self.peek() != b'"' {
            return Err(self.expected("a string"));
        }
        let start = self.at;
        let end = self.string_end(self.at)?;
        self.seek(end);
        Ok(&self.text[start + 1..end - 1])
    }

    pub fn string(&mut self) -> Result<String> {
        Ok(String::from_utf8_lossy(&unescape(self.raw_string()?)).into_owned())
    }

    /// The name after the sigil that the cursor is on. A number keeps the sigil, which sets it apart from a
    /// quoted name of the same digits.
    #[inline]
    pub fn name(&mut self) -> Result<Cow<'a, [u8]>> {
        let start = self.at;
        if self.byte(start + 1) == b'"' {
            return self.quoted_name();
        }
        let word = self.word_at(start + 1);
        let name = match word {
            [] => return Err(self.expected("a name")),
            [b'0'..=b'9', ..] => &self.text[start..=start + word.len()],
            _ => word,
        };
        self.advance(word.len() + 1);
        Ok(name.into())
    }

    fn quoted_name(&mut self) -> Result<Cow<'a, [u8]>> {
        // Few names have an escape, so one search usually does.
        let inside = &self.text[self.at + 2..];
        if let Some(length) = memchr2(b'"', b'\\', inside)
            && inside[length] == b'"'
        {
            self.advance(length + 3);
            return Ok(inside[..length].into());
        }
        self.at += 1;
        Ok(unescape(self.raw_string()?))
    }

    /// The entry that the `@name` at the cursor means.
    #[inline]
    pub fn entry(&mut self, names: &Names) -> Result<u32> {
        let start = self.at;
        names.find(&self.name()?).ok_or_else(|| self.undeclared(start))
    }

    /// The offset just past the bracket that closes the one at the cursor.
    pub fn group_end(&self) -> Result<usize> {
        let mut at = self.at;
        let mut depth = 0usize;
        loop {
            match self.text.get(at) {
                Some(b'(' | b'[' | b'{' | b'<') => depth += 1,
                Some(b')' | b']' | b'}' | b'>') if depth <= 1 => return Ok(at + 1),
                Some(b')' | b']' | b'}' | b'>') => depth -= 1,
                Some(b'"') => at = self.string_end(at)? - 1,
                Some(b';') => at += memchr(b'\n', &self.text[at..]).unwrap_or(0),
                Some(_) => {}
                None => return Err(self.error_at(self.at, "the file ends before this bracket is closed")),
            }
            at += 1;
        }
    }

    pub fn skip_group(&mut self) -> Result<()> {
        self.seek(self.group_end()?);
        Ok(())
    }

    /// Moves past a word, or else one byte.
    pub fn skip_word_or_mark(&mut self) {
        self.advance(self.peek_word().len().max(1));
    }

    /// Moves past a word, a string, a mark, or a pair of brackets with all that is in them.
    pub fn skip_token(&mut self) -> Result<()> {
        let end = match self.peek() {
            _ if self.at_end() => return Err(self.expected("more")),
            b'(' | b'[' | b'{' | b'<' => self.group_end()?,
            b'"' => self.string_end(self.at)?,
            _ => self.at + self.peek_word().len().max(1),
        };
        self.seek(end);
        Ok(())
    }

    /// The offset of the next `wanted` from `at` on that is in no string or comment, or else of the end.
    #[inline]
    pub fn find(&self, wanted: u8, mut at: usize, end: usize) -> Result<usize> {
        while let Some(found) = self.text.get(at..end).and_then(|text| memchr3(wanted, b'"', b';', text)) {
            at += found;
            at = match self.text[at] {
                b'"' => self.string_end(at)?,
                b';' => memchr(b'\n', &self.text[at..]).map_or(self.text.len(), |length| at + length),
                _ => return Ok(at),
            };
        }
        Ok(at.max(end))
    }

    /// Whether the token at the cursor is the first on its line.
    pub fn starts_line(&self) -> bool {
        let before = self.text[..self.at.min(self.text.len())].iter().rev();
        before.copied().find(|byte| !matches!(byte, b' ' | b'\t')).is_none_or(|byte| byte == b'\n')
    }

    /// The token at `at`, for a message.
    pub fn token_at(&self, at: usize) -> String {
        const LONGEST_TOKEN: usize = 400;
        let text_up_to = |end: usize| String::from_utf8_lossy(self.text.get(at..end).unwrap_or_default());
        let has_sigil = matches!(self.byte(at), b'%' | b'@' | b'!' | b'#');
        let start = if has_sigil { at + 1 } else { at };
        let end = match self.byte(start) {
            b'"' => self.string_end(start).unwrap_or(start + 1),
            0..b' ' | 0x7f.. if !has_sigil => {
                let letters = text_up_to(self.text.len().min(at + char::MAX.len_utf8()));
                return letters.chars().take(1).flat_map(char::escape_debug).collect();
            }
            _ => (start + self.word_at(start).len()).max(at + 1),
        };
        text_up_to(end.min(at + LONGEST_TOKEN)).into_owned()
    }

    /// Gives `error` the position of the offset `at`, unless it has one.
    #[cold]
    pub fn place(&self, at: usize, error: Error) -> Error {
        if error.0.position.is_some() || error.0.file.is_some() {
            error
        } else {
            error.at(Position::in_text(self.text, at))
        }
    }

    #[cold]
    pub fn here(&self, error: Error) -> Error {
        self.place(self.at, error)
    }

    #[cold]
    pub fn error_at(&self, at: usize, message: impl Into<String>) -> Error {
        self.place(at, Error::invalid(message))
    }

    #[cold]
    pub fn expected(&self, what: &str) -> Error {
        if self.at_end() {
            let end = self.text.trim_ascii_end().len();
            return self.error_at(end, format!("expected {what}, but met the end of the file"));
        }
        self.error_at(self.at, format!("expected {what}, but found `{}`", self.token_at(self.at)))
    }

    #[cold]
    pub fn undeclared(&self, at: usize) -> Error {
        self.error_at(at, format!("{} is neither declared nor defined", self.token_at(at)))
    }

    #[cold]
    fn expected_word(&self, word: &[u8]) -> Error {
        self.expected(&format!("`{}`", word.escape_ascii()))
    }
}
