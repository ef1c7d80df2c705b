//! Splits PTX text into tokens, as far as finding its opcodes, qualifiers and operands needs.

/// An iterator over names, numbers, qualifiers with their dots, strings with their quotes, and single signs.
#[derive(Clone, Default)]
pub struct Tokens<'t> {
    /// The text after the last token.
    pub rest: &'t str,
}

impl<'t> Tokens<'t> {
    pub fn peek(&self) -> Option<&'t str> {
        self.clone().next()
    }

    /// Moves past spaces and comments.
    pub fn skip_blanks(&mut self) {
        loop {
            self.rest = self.rest.trim_start();
            let end = match self.rest.as_bytes() {
                [b'/', b'/', ..] | [b'#', ..] => "\n",
                [b'/', b'*', ..] => "*/",
                _ => return,
            };
            self.rest = self.rest.split_once(end).map_or("", |(_, after)| after);
        }
    }
}

impl<'t> Iterator for Tokens<'t> {
    type Item = &'t str;

    fn next(&mut self) -> Option<&'t str> {
        self.skip_blanks();
        let first = self.rest.chars().next()?;
        let length = match first {
            '"' => self.rest[1..].find('"').map_or(self.rest.len(), |inside| inside + 2),
            _ if first == '.' || first == '%' || is_in_name(first) => 1 + name_length(&self.rest[1..]),
            _ => first.len_utf8(),
        };
        let (token, rest) = self.rest.split_at(length);
        self.rest = rest;
        Some(token)
    }
}

fn is_in_name(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || letter == '_' || letter == '$'
}

/// The length of the name that starts `text`, with any parts that `::` joins to it.
fn name_length(text: &str) -> usize {
    let mut rest = text.trim_start_matches(is_in_name);
    while let Some(part) = rest.strip_prefix("::") {
        rest = part.trim_start_matches(is_in_name);
    }
    text.len() - rest.len()
}
