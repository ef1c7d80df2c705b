//! The preprocessor's directives in a file of C++, found without expanding a macro or deciding a condition.

/// What [`Scan::of`] found in a file.
#[derive(Default)]
pub struct Scan {
    pub directives: Vec<Directive>,
    /// The bytes outside comments and white space: a measure of what it costs to parse.
    pub weight: u64,
    ends_with_code: bool,
}

pub struct Directive {
    /// Such as `include`.
    pub name: String,
    /// What follows the name, on one line and without comments.
    pub rest: String,
    /// The offset of the next line.
    pub end: usize,
    /// Whether there is code between the directive before it, or the start, and this one.
    pub follows_code: bool,
}

/// A header as a directive names it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct HeaderName<'t> {
    pub text: &'t str,
    pub is_quoted: bool,
}

impl<'t> HeaderName<'t> {
    /// The one that `text` starts with.
    fn at(text: &'t str) -> Option<Self> {
        let text = text.trim_start();
        let is_quoted = text.starts_with('"');
        let (name, _) = text.strip_prefix(['"', '<'])?.split_once(if is_quoted { '"' } else { '>' })?;
        (!name.is_empty()).then_some(Self { text: name, is_quoted })
    }
}

impl Directive {
    pub fn reads_file(&self) -> bool {
        matches!(self.name.as_str(), "include" | "include_next" | "import" | "embed")
    }

    /// The file that it reads, unless a macro names it.
    pub fn header(&self) -> Option<HeaderName<'_>> {
        HeaderName::at(&self.rest).filter(|_| self.reads_file())
    }

    /// Each name that may be an operand of `__has_include`, or of a macro that stands for it.
    pub fn tested_headers(&self) -> impl Iterator<Item = HeaderName<'_>> {
        let text = if matches!(self.name.as_str(), "if" | "elif" | "define") { self.rest.as_str() } else { "" };
        text.match_indices('(').filter_map(|(offset, _)| HeaderName::at(&text[offset + 1..]))
    }

    /// Whether it asks if a file exists whose name comes from a macro.
    pub fn tests_computed_header(&self) -> bool {
        let operands = self.rest.split("__has_include").skip(1);
        let mut operands =
            operands.filter_map(|after| after.trim_start_matches("_next").trim_start().strip_prefix('('));
        matches!(self.name.as_str(), "if" | "elif") && operands.any(|operand| HeaderName::at(operand).is_none())
    }

    pub fn is_pragma_once(&self) -> bool {
        self.name == "pragma" && self.rest == "once"
    }

    /// The macro that a `#define` defines.
    pub fn defined_macro(&self) -> Option<&str> {
        let name = self.rest.split(|letter: char| !letter.is_alphanumeric() && letter != '_').next();
        name.filter(|_| self.name == "define")
    }

    /// `X`, for `#ifndef X` and `#if !defined(X)`.
    fn macro_tested_absent(&self) -> Option<&str> {
        match self.name.as_str() {
            "ifndef" => Some(&self.rest),
            "if" => Some(self.rest.strip_prefix('!')?.trim().strip_prefix("defined")?.trim_matches([' ', '(', ')'])),
            _ => None,
        }
    }
}

impl Scan {
    pub fn of(text: &[u8]) -> Self {
        let mut scan = Self::default();
        let mut offset = if text.starts_with("\u{feff}".as_bytes()) { 3 } else { 0 };
        let mut line = Vec::new();
        while offset < text.len() {
            offset = read_line(text, offset, &mut line);
            let trimmed = line.trim_ascii();
            scan.weight += trimmed.len() as u64;
            let Some(body) = trimmed.strip_prefix(b"#") else {
                scan.ends_with_code |= !trimmed.is_empty();
                continue;
            };
            let body = String::from_utf8_lossy(body.trim_ascii());
            let name_length = body.find(|letter: char| !letter.is_ascii_alphabetic() && letter != '_');
            let (name, rest) = body.split_at(name_length.unwrap_or(body.len()));
            let follows_code = std::mem::take(&mut scan.ends_with_code);
            scan.directives.push(Directive { name: name.into(), rest: rest.trim().into(), end: offset, follows_code });
        }
        scan
    }

    /// The directives ahead of all code.
    pub fn leading(&self) -> impl Iterator<Item = &Directive> {
        self.directives.iter().take_while(|directive| !directive.follows_code)
    }

    /// The macro of an include guard that spans the whole file.
    pub fn guard_macro(&self) -> Option<&str> {
        let mut leading = self.leading().filter(|directive| !directive.is_pragma_once());
        let name = leading.next()?.macro_tested_absent()?;
        if leading.next()?.defined_macro()? != name || self.ends_with_code {
            return None;
        }
        let mut depth = 0;
        for (index, directive) in self.directives.iter().enumerate() {
            match directive.name.as_str() {
                "if" | "ifdef" | "ifndef" => depth += 1,
                "else" | "elif" | "elifdef" | "elifndef" if depth == 1 => return None,
                "undef" if directive.rest == name => return None,
                "endif" if depth == 1 => return (index + 1 == self.directives.len()).then_some(name),
                "endif" => depth -= 1,
                _ => {}
            }
        }
        None
    }

    /// Whether including the file again does nothing.
    pub fn is_guarded(&self) -> bool {
        let mut unconditional = self.directives.iter().take_while(|directive| !directive.name.starts_with("if"));
        unconditional.any(Directive::is_pragma_once) || self.guard_macro().is_some()
    }
}

/// Copies the logical line at `offset`, with a space for each comment, and gives the offset of the next.
fn read_line(text: &[u8], mut offset: usize, line: &mut Vec<u8>) -> usize {
    let end_of = |start: usize, mark: &[u8]| {
        memchr::memmem::find(&text[start..], mark).map_or(text.len(), |found| start + found + mark.len())
    };
    line.clear();
    let mut quote = None;
    let mut in_line_comment = false;
    while let Some(&byte) = text.get(offset) {
        let next = text.get(offset + 1).copied();
        offset += 1;
        match byte {
            b'\n' => break,
            b'\\' if next == Some(b'\n') => offset += 1,
            b'\\' if text[offset..].starts_with(b"\r\n") => offset += 2,
            _ if in_line_comment => {}
            b'\\' if quote.is_some() => {
                line.push(byte);
                line.extend(next);
                offset += 1;
            }
            _ if quote.is_some() => {
                line.push(byte);
                quote = quote.filter(|&mark| mark != byte);
            }
            b'/' if next == Some(b'/') => in_line_comment = true,
            b'/' if next == Some(b'*') => {
                line.push(b' ');
                offset = end_of(offset + 1, b"*/");
            }
            b'"' if let Some(closing) = raw_string_end(line, &text[offset..]) => {
                let end = end_of(offset, &closing);
                line.extend_from_slice(&text[offset - 1..end]);
                offset = end;
            }
            b'"' => {
                line.push(byte);
                quote = Some(byte);
            }
            b'\'' => {
                quote = (!last_word(line).first().is_some_and(u8::is_ascii_digit)).then_some(byte);
                line.push(byte);
            }
            _ => line.push(byte),
        }
    }
    offset.min(text.len())
}

/// The name or the number that `line` ends with.
fn last_word(line: &[u8]) -> &[u8] {
    /// No number and no prefix of a literal is longer.
    const LONGEST: usize = 100;
    let tail = &line[line.len().saturating_sub(LONGEST)..];
    tail.rsplit(|byte| !byte.is_ascii_alphanumeric() && !b"_'".contains(byte)).next().unwrap_or_default()
}

/// What closes the string whose quote stands between `before` and `after`, if it is a raw one.
fn raw_string_end(before: &[u8], after: &[u8]) -> Option<Vec<u8>> {
    const LONGEST_DELIMITER: usize = 16;
    if !matches!(last_word(before), b"R" | b"LR" | b"uR" | b"UR" | b"u8R") {
        return None;
    }
    let length = after.iter().take(LONGEST_DELIMITER + 1).position(|&byte| byte == b'(')?;
    Some([b")", &after[..length], b"\""].concat())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn comments_and_literals_hide_no_directive_and_make_none() {
        let text = "\u{feff}/* #include <no> */ # /**/ include \\\r\n <a.h> // b \\\n#include <no>\n\
            int n = 1'000; /*\n#include <no>\n*/ char c = '\"'; auto s = \"/*\", r = R\"x(\n#include <no>\n/*)x\";\n\
            #include\"b.h\"";
        let scan = Scan::of(text.as_bytes());
        let names: Vec<_> = scan.directives.iter().map(|directive| directive.header().unwrap().text).collect();
        assert_eq!(names, ["a.h", "b.h"]);
        assert_eq!(scan.leading().count(), 1);
        assert!(text[scan.directives[0].end..].starts_with("int n"));
    }

    #[test]
    fn a_guard_spans_the_file() {
        let is_guarded = |text: &str| Scan::of(text.as_bytes()).is_guarded();
        assert!(is_guarded("// A header.\n#if !defined(A)\n#define A 1\n#if B\n#else\n#endif\nint a;\n#endif // A\n"));
        assert!(is_guarded("#include <a>\n#pragma once\nint a;"));
        assert!(!is_guarded("#ifndef A\n#define A\n#endif\nint a;"));
        assert!(!is_guarded("#ifndef A\n#define A\n#endif\n#define B"));
        assert!(!is_guarded("#ifndef A\n#define A\n#else\nint a;\n#endif"));
        assert!(!is_guarded("#ifndef A\n#define B\n#endif"));
        assert!(!is_guarded("#ifdef A\n#pragma once\n#endif"));
    }
}
