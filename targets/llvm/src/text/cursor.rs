//! Tokens, read straight from the text. A cursor always rests on the start of one.

use std::borrow::Cow;

use heddle_components::prelude::*;
use memchr::{memchr, memchr3};

#[derive(Clone, Copy)]
pub struct Cursor<'a> {
    pub text: &'a [u8],
    pub at: usize,
}

#[inline(always)]
pub fn is_name_byte(byte: u8) -> bool {
    const TABLE: [bool; 256] = {
        let (mut table, mut byte) = ([false; 256], 0u8);
        while byte < 128 {
            table[byte as usize] = byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'$' | b'.' | b'_');
            byte += 1;
        }
        table
    };
    TABLE[usize::from(byte)]
}

/// How many of the bytes, from the first, can be part of a name. It takes no branch, where a loop over the bytes
/// would be mispredicted once for every name.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
fn name_bytes(chunk: &[u8; CHUNK]) -> usize {
    use std::arch::x86_64::*;
    // SAFETY: every x86-64 processor has SSE2, and the load reads just the 16 bytes of `chunk`.
    // Against the portable form below, this reads text 4% faster.
    unsafe {
        let bytes = _mm_loadu_si128(chunk.as_ptr().cast());
        let equal = |byte: u8| _mm_cmpeq_epi8(bytes, _mm_set1_epi8(byte as i8));
        let within = |bytes, from: u8, to: u8| {
            let shifted = _mm_add_epi8(bytes, _mm_set1_epi8((0x7f - to) as i8));
            _mm_cmpgt_epi8(shifted, _mm_set1_epi8((0x7e - to + from) as i8))
        };
        let letters = within(_mm_or_si128(bytes, _mm_set1_epi8(0x20)), b'a', b'z');
        let ranges = _mm_or_si128(within(bytes, b'0', b'9'), within(bytes, b'-', b'.'));
        let all = _mm_or_si128(_mm_or_si128(letters, ranges), _mm_or_si128(equal(b'_'), equal(b'$')));
        _mm_movemask_epi8(all).trailing_ones() as usize
    }
}

#[cfg(not(target_arch = "x86_64"))]
#[inline(always)]
fn name_bytes(chunk: &[u8; CHUNK]) -> usize {
    const ONES: u64 = u64::MAX / 255;
    let bytes = u64::from_le_bytes(*chunk);
    let low = bytes & (ONES * 0x7f);
    let within =
        |bytes: u64, from: u8, to: u8| (bytes + ONES * u64::from(0x80 - from)) & !(bytes + ONES * u64::from(0x7f - to));
    let letters = within(low | (ONES * 0x20), b'a', b'z');
    let others = within(low, b'0', b'9') | within(low, b'-', b'.') | within(low, b'_', b'_') | within(low, b'$', b'$');
    ((!(letters | others) | bytes) & (ONES * 0x80)).trailing_zeros() as usize / 8
}

const CHUNK: usize = if cfg!(target_arch = "x86_64") { 16 } else { 8 };

/// Undoes `\\` and `\XX`.
#[inline]
pub fn unescape(raw: &[u8]) -> Cow<'_, [u8]> {
    if memchr(b'\\', raw).is_none() {
        return raw.into();
    }
    let (mut bytes, mut rest) = (Vec::with_capacity(raw.len()), raw);
    let digit = |byte: &u8| char::from(*byte).to_digit(16).unwrap_or(0) as u8;
    loop {
        let byte;
        (byte, rest) = match rest {
            [b'\\', b'\\', rest @ ..] => (b'\\', rest),
            [b'\\', high, low, rest @ ..] if high.is_ascii_hexdigit() && low.is_ascii_hexdigit() => {
                (digit(high) << 4 | digit(low), rest)
            }
            [byte, rest @ ..] => (*byte, rest),
            [] => return bytes.into(),
        };
        bytes.push(byte);
    }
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

    #[inline(always)]
    fn skip_space(&mut self) {
        // Nearly always there is one space or none, or a line ends and the next is indented by two.
        const STARTS_TOKEN: [bool; 256] = {
            let (mut table, mut byte) = ([false; 256], b'!');
            while byte != 0 {
                table[byte as usize] = byte != b';' && byte != b'/';
                byte = byte.wrapping_add(1);
            }
            table
        };
        let starts_token = |byte: u8| STARTS_TOKEN[usize::from(byte)];
        match self.text.get(self.at..self.at.wrapping_add(4)) {
            Some(&[next, ..]) if starts_token(next) => {}
            Some(&[b' ', next, ..]) if starts_token(next) => self.at += 1,
            Some(&[b'\n', b' ', b' ', next]) if starts_token(next) => self.at += 3,
            _ => self.skip_more_space(),
        }
    }

    fn skip_more_space(&mut self) {
        loop {
            match self.peek() {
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
    pub fn is_word(&self, word: &[u8]) -> bool {
        self.rest().starts_with(word) && !is_name_byte(self.byte(self.at + word.len()))
    }

    #[inline(always)]
    pub fn eat_word(&mut self, word: &[u8]) -> bool {
        let found = self.is_word(word);
        if found {
            self.advance(word.len());
        }
        found
    }

    #[inline(always)]
    pub fn expect_word(&mut self, word: &[u8]) -> Result<()> {
        if self.eat_word(word) { Ok(()) } else { Err(self.expected_word(word)) }
    }

    /// The run of name bytes that starts at `start`, which may be empty.
    #[inline(always)]
    pub fn word_at(&self, start: usize) -> &'a [u8] {
        let rest = self.text.get(start..).unwrap_or_default();
        let mut length = 0;
        while let Some(chunk) = rest[length..].first_chunk() {
            let count = name_bytes(chunk);
            length += count;
            if count < CHUNK {
                return &rest[..length];
            }
        }
        &rest[..length + rest[length..].iter().take_while(|&&byte| is_name_byte(byte)).count()]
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
        let (mut number, mut end) = (0u64, start);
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
        let (start, end) = (self.at, self.string_end(self.at)?);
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
            self.at += 1;
            return Ok(unescape(self.raw_string()?));
        }
        let word = self.word_at(start + 1);
        if word.is_empty() {
            return Err(self.expected("a name"));
        }
        self.advance(word.len() + 1);
        Ok(if word[0].is_ascii_digit() { &self.text[start..=start + word.len()] } else { word }.into())
    }

    /// The offset just past the bracket that closes the one at the cursor.
    pub fn group_end(&self) -> Result<usize> {
        let (mut at, mut depth) = (self.at, 0usize);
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
        self.group_end().map(|end| self.seek(end))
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
        let start = at + usize::from(matches!(self.byte(at), b'%' | b'@' | b'!' | b'#'));
        let end = match self.byte(start) {
            b'"' => self.string_end(start).unwrap_or(start + 1),
            0..b' ' | 0x7f.. if start == at => {
                let letters =
                    String::from_utf8_lossy(self.text.get(at..self.text.len().min(at + 4)).unwrap_or_default());
                return letters.chars().take(1).flat_map(char::escape_debug).collect();
            }
            _ => (start + self.word_at(start).len()).max(at + 1),
        };
        String::from_utf8_lossy(self.text.get(at..end.min(at + 400)).unwrap_or_default()).into_owned()
    }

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
        match self.at_end() {
            true => {
                self.error_at(self.text.trim_ascii_end().len(), format!("expected {what}, but met the end of the file"))
            }
            false => self.error_at(self.at, format!("expected {what}, but found `{}`", self.token_at(self.at))),
        }
    }

    #[cold]
    fn expected_word(&self, word: &[u8]) -> Error {
        self.expected(&format!("`{}`", word.escape_ascii()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_tests_of_name_bytes_agree() {
        for byte in 0..=255 {
            let mut chunk = [b' '; CHUNK];
            chunk[..3].copy_from_slice(&[b'a', b'0', byte]);
            assert_eq!(name_bytes(&chunk), 2 + usize::from(is_name_byte(byte)), "{byte}");
        }
    }
}
