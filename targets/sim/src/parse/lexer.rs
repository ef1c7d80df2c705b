//! Tokens of PTX.

use crate::program::{excerpt, line_and_column};
use crate::{Failure, FailureKind};

pub type Result<T> = std::result::Result<T, Box<Failure>>;

/// The cursor always stands at the start of a token.
pub struct Lexer<'t> {
    name: &'t str,
    text: &'t str,
    pub position: usize,
}

#[derive(Clone, Copy)]
pub enum Literal {
    Integer(u64),
    Single(u32),
    Double(f64),
}

const IS_IN_NAME: [bool; 256] = {
    let mut table = [false; 256];
    let mut byte = 0u8;
    while byte < 128 {
        table[byte as usize] = byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$' | b'%');
        byte += 1;
    }
    table
};

impl<'t> Lexer<'t> {
    pub fn new(name: &'t str, text: &'t str) -> Self {
        let mut lexer = Self { name, text, position: 0 };
        lexer.advance(0);
        lexer
    }

    /// Zero past the end.
    #[inline]
    fn byte(&self, at: usize) -> u8 {
        self.text.as_bytes().get(at).copied().unwrap_or(0)
    }

    #[inline]
    pub fn peek(&self) -> u8 {
        self.byte(self.position)
    }

    pub fn is_done(&self) -> bool {
        self.position >= self.text.len()
    }

    fn rest(&self) -> &'t str {
        self.text.get(self.position..).unwrap_or_default()
    }

    /// Passes `length` bytes, and then white space and comments.
    #[inline]
    fn advance(&mut self, length: usize) {
        self.position += length;
        loop {
            match self.peek() {
                b' ' | b'\t' | b'\n' | b'\r' => self.position += 1,
                b'/' if self.skip_comment() => {}
                _ => return,
            }
        }
    }

    fn skip_comment(&mut self) -> bool {
        let end = match self.byte(self.position + 1) {
            b'/' => "\n",
            b'*' => "*/",
            _ => return false,
        };
        self.position += 2;
        self.position += self.rest().find(end).map_or(self.rest().len(), |at| at + end.len());
        true
    }

    fn take(&mut self, end: usize) -> &'t str {
        let token = self.text.get(self.position..end).unwrap_or_default();
        self.advance(token.len());
        token
    }

    #[inline]
    pub fn eat(&mut self, byte: u8) -> bool {
        let is_there = self.peek() == byte;
        if is_there {
            self.advance(1);
        }
        is_there
    }

    pub fn expect(&mut self, byte: u8) -> Result<()> {
        if self.eat(byte) { Ok(()) } else { Err(self.expected(&format!("`{}`", byte as char))) }
    }

    /// A name, a number or a whole mnemonic. It is empty if none starts here.
    #[inline]
    pub fn word(&mut self) -> &'t str {
        let mut end = self.position;
        loop {
            match self.byte(end) {
                byte if IS_IN_NAME[usize::from(byte)] => end += 1,
                b'.' if end > self.position => end += 1,
                b':' if self.byte(end + 1) == b':' => end += 2,
                _ => return self.take(end),
            }
        }
    }

    pub fn name(&mut self) -> Result<&'t str> {
        Some(self.word()).filter(|word| !word.is_empty()).ok_or_else(|| self.expected("a name"))
    }

    /// The next directive, without its dot.
    pub fn directive(&mut self) -> Option<&'t str> {
        (self.peek() == b'.').then(|| {
            let length = self.rest().bytes().skip(1).take_while(|&byte| IS_IN_NAME[usize::from(byte)]).count();
            self.take(self.position + 1 + length).get(1..).unwrap_or_default()
        })
    }

    /// What stands between quotes, with its escapes as they are.
    pub fn string(&mut self) -> Result<&'t str> {
        let mut end = self.position + 1;
        while end < self.text.len() && self.byte(end) != b'"' {
            end += if self.byte(end) == b'\\' { 2 } else { 1 };
        }
        if self.peek() != b'"' || end >= self.text.len() {
            return Err(self.expected("a string"));
        }
        let quoted = self.take(end + 1);
        Ok(&quoted[1..quoted.len() - 1])
    }

    pub fn starts_literal(&self) -> bool {
        matches!(self.peek(), b'0'..=b'9' | b'-' | b'+' | b'~')
    }

    pub fn literal(&mut self) -> Result<Literal> {
        self.eat(b'+');
        let is_negative = self.eat(b'-');
        let is_inverted = self.eat(b'~');
        let start = self.position;
        let mut word = self.word();
        let is_decimal = word.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'.' | b'e' | b'E'));
        if is_decimal && word.ends_with(['e', 'E']) && (self.eat(b'-') || self.eat(b'+')) {
            let end = self.position + self.word().len();
            word = self.text.get(start..end).unwrap_or_default();
        }
        let digits = |skip: usize, radix| u64::from_str_radix(word[skip..].trim_end_matches('U'), radix).ok();
        let literal = match word.as_bytes() {
            [b'0', b'x' | b'X', ..] => digits(2, 16).map(Literal::Integer),
            [b'0', b'b' | b'B', ..] => digits(2, 2).map(Literal::Integer),
            [b'0', b'f' | b'F', ..] => digits(2, 16).map(|bits| Literal::Single(bits as u32)),
            [b'0', b'd' | b'D', ..] => digits(2, 16).map(|bits| Literal::Double(f64::from_bits(bits))),
            [first @ b'0'..=b'9', ..] => match digits(0, if *first == b'0' { 8 } else { 10 }) {
                None if word.contains(['.', 'e', 'E']) => word.parse().ok().map(Literal::Double),
                integer => integer.map(Literal::Integer),
            },
            _ => None,
        };
        Ok(match literal {
            Some(Literal::Integer(value)) => {
                let value = if is_inverted { !value } else { value };
                Literal::Integer(if is_negative { value.wrapping_neg() } else { value })
            }
            Some(Literal::Single(bits)) if !is_inverted => Literal::Single(bits ^ u32::from(is_negative) << 31),
            Some(Literal::Double(value)) if !is_inverted => Literal::Double(if is_negative { -value } else { value }),
            _ => {
                self.position = start;
                return Err(self.expected("a number"));
            }
        })
    }

    pub fn integer(&mut self) -> Result<u64> {
        match self.literal()? {
            Literal::Integer(value) => Ok(value),
            _ => Err(self.expected("an integer")),
        }
    }

    /// The sum of terms such as `+4` and `+-4` that follow.
    pub fn offset(&mut self) -> Result<u64> {
        let mut sum = 0u64;
        while matches!(self.peek(), b'+' | b'-') {
            sum = sum.wrapping_add(self.integer()?);
        }
        Ok(sum)
    }

    pub fn skip_past(&mut self, end: u8) -> Result<()> {
        while !self.eat(end) {
            match self.peek() {
                _ if self.is_done() => return self.expect(end),
                b'"' => drop(self.string()?),
                _ => self.advance(1),
            }
        }
        Ok(())
    }

    #[cold]
    pub fn expected(&self, what: &str) -> Box<Failure> {
        match self.rest().split_whitespace().next() {
            Some(found) => self.invalid(&format!("expected {what}, but found `{}`", excerpt(found))),
            None => self.invalid(&format!("expected {what}, but the text ends")),
        }
    }

    #[cold]
    pub fn invalid(&self, message: &str) -> Box<Failure> {
        self.failure(FailureKind::Invalid, message)
    }

    #[cold]
    pub fn failure(&self, kind: FailureKind, message: &str) -> Box<Failure> {
        let (line, column) = line_and_column(self.text, self.position);
        Box::new(Failure::new(kind, format!("{}:{line}:{column}: {message}", self.name)))
    }
}
