//! Searches that pass over text without parsing it. They know only brackets, strings and comments.

use heddle_components::prelude::*;
use memchr::{memchr, memchr_iter, memchr3, memmem, memrchr};

use super::cursor::Cursor;

/// The offset of the `{` that opens the body of the function whose parameter list opens at the cursor.
#[inline]
pub fn body_start(cursor: &Cursor) -> Result<usize> {
    // Most headers have no string, no comment and no literal struct type. Such a type would start a parameter, or
    // follow `<`, the `x` of an array, or a block comment.
    let rest = cursor.rest();
    if let Some(length) = memchr3(b'{', b'"', b';', rest)
        && rest[length] == b'{'
        && let Some(before) = rest[..length].trim_ascii_end().last()
        && !matches!(before, b'(' | b',' | b'<' | b'x' | b'/')
    {
        return Ok(cursor.at + length);
    }
    cursor.find(b'{', parameters_end(cursor)?, cursor.text.len())
}

/// The offset just past the parameter list that opens at the cursor.
fn parameters_end(cursor: &Cursor) -> Result<usize> {
    let mut at = cursor.at;
    let mut depth = 0usize;
    while let Some(found) = memchr3(b'(', b')', b'"', &cursor.text[at..]) {
        at += found + 1;
        match cursor.text[at - 1] {
            b'(' => depth += 1,
            b'"' => at = cursor.string_end(at - 1)?,
            _ if depth > 1 => depth -= 1,
            // A comment may hold any of these, so a list that has one is walked again with more care.
            _ if memchr(b';', &cursor.text[cursor.at..at]).is_none() => return Ok(at),
            _ => break,
        }
    }
    cursor.group_end()
}

/// The offset just past the `}` that closes the `{` at `open`.
pub fn body_end(cursor: &Cursor, open: usize) -> Result<Option<usize>> {
    let mut at = open + 1;
    let mut depth = 1usize;
    while let Some(rest) = cursor.text.get(at..)
        && let Some(length) = memchr3(b'{', b'}', b';', rest)
    {
        // Quoted type names are too common to stop at. An odd number of quotes shows that the mark is in a string.
        let before = &rest[..length];
        if memchr_iter(b'"', before).count() % 2 == 1 {
            at = cursor.string_end(at + memrchr(b'"', before).unwrap_or(0))?;
            continue;
        }
        at += length + 1;
        match rest[length] {
            b'{' => depth += 1,
            b'}' if depth == 1 => return Ok(Some(at)),
            b'}' => depth -= 1,
            _ => at += memchr(b'\n', &rest[length..]).unwrap_or(rest.len()),
        }
    }
    Ok(None)
}

/// The names of the intrinsics in a text, which need not be declared. One in a comment or a string is included.
pub fn intrinsic_names(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    memmem::find_iter(text, b"@llvm.").map(|at| Cursor { text, at }.word_at(at + 1))
}

/// The text with spaces in place of its `/* */` comments, if it has any. The scan skips only those between tokens.
pub fn without_block_comments(text: &[u8]) -> Option<Vec<u8>> {
    let cursor = Cursor { text, at: 0 };
    let mut blanked = None;
    let mut at = 0;
    loop {
        at = cursor.find(b'/', at, text.len()).ok()?;
        match text.get(at + 1) {
            None => return blanked,
            Some(b'*') => {
                let end = at + "/**/".len() + memmem::find(&text[at + 2..], b"*/")?;
                let comment = &mut blanked.get_or_insert_with(|| text.to_vec())[at..end];
                for byte in comment.iter_mut().filter(|byte| **byte != b'\n') {
                    *byte = b' ';
                }
                at = end;
            }
            Some(_) => at += 1,
        }
    }
}
