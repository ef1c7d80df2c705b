//! The tokens of preprocessed C++.

use std::ops::Range;

use memchr::{memchr, memmem};

/// Words, literals and single marks.
pub struct Tokens<'t> {
    text: &'t [u8],
    /// The end of the last token.
    pub at: usize,
    pub is_in_system_header: bool,
}

impl<'t> Tokens<'t> {
    pub fn of(text: &'t [u8]) -> Self {
        Self { text, at: 0, is_in_system_header: false }
    }

    pub fn next(&mut self) -> Option<Range<usize>> {
        loop {
            let start = self.at;
            let rest = self.text.get(start..)?;
            match *rest.first()? {
                b'#' => self.skip_directive(rest),
                byte if byte.is_ascii_whitespace() => self.at += 1,
                _ => {
                    self.at += token_length(rest).min(rest.len());
                    return Some(start..self.at);
                }
            }
        }
    }

    /// A line marker such as `# 7 "file" 1 3` has the flag 3 in a system header.
    fn skip_directive(&mut self, rest: &[u8]) {
        let line = &rest[..memchr(b'\n', rest).unwrap_or(rest.len())];
        if is_line_marker(line) {
            let flags = line.rsplit(|&byte| byte == b'"').next().unwrap_or_default();
            self.is_in_system_header = flags.contains(&b'3');
        }
        self.at += line.len();
    }

    /// Moves past the bracket that closes the last token, and gives the tokens between them.
    pub fn rest_of_group(&mut self, open: &[u8], close: &[u8]) -> Option<Vec<Range<usize>>> {
        let mut inside = Vec::new();
        let mut depth = 1;
        loop {
            let span = self.next()?;
            let token = &self.text[span.clone()];
            depth += i32::from(token == open) - i32::from(token == close);
            if depth == 0 {
                return Some(inside);
            }
            inside.push(span);
        }
    }
}

pub fn is_line_marker(line: &[u8]) -> bool {
    matches!(line, [b'#', b' ', b'0'..=b'9', ..])
}

fn token_length(text: &[u8]) -> usize {
    if let quote @ (b'"' | b'\'') = text[0] {
        let mut length = 1;
        while let Some(&byte) = text.get(length).filter(|&&byte| byte != quote) {
            length += if byte == b'\\' { 2 } else { 1 };
        }
        return length + 1;
    }
    let is_number = text[0].is_ascii_digit();
    let is_in_word = |&&byte: &&u8| byte.is_ascii_alphanumeric() || byte == b'_' || is_number && byte == b'\'';
    let (word, after) = text.split_at(text.iter().take_while(is_in_word).count());
    if matches!(word, b"R" | b"LR" | b"uR" | b"UR" | b"u8R")
        && let [b'"', raw @ ..] = after
        && let Some(open) = memchr(b'(', raw)
    {
        let closing = [b")", &raw[..open], b"\""].concat();
        return memmem::find(raw, &closing).map_or(text.len(), |end| word.len() + 1 + end + closing.len());
    }
    word.len().max(1)
}
