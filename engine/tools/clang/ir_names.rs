//! The global names in a line of the IR that clang prints.

use std::ops::Range;

/// The place of each name, with its `@` and any quotes. Text within a string has none.
pub fn places(line: &str) -> Vec<Range<usize>> {
    let closing_quote = |opening: usize| line[opening + 1..].find('"').map_or(line.len(), |end| opening + end + 2);
    let is_in_name = |letter: char| letter.is_ascii_alphanumeric() || "$._-".contains(letter);
    let mut places = Vec::new();
    let mut offset = 0;
    while let Some(start) = line[offset..].find(['@', '"']).map(|found| offset + found) {
        let rest = &line[start + 1..];
        if line[start..].starts_with('"') {
            offset = closing_quote(start);
            continue;
        }
        offset = if rest.starts_with('"') {
            closing_quote(start + 1)
        } else {
            start + 1 + rest.find(|letter| !is_in_name(letter)).unwrap_or(rest.len())
        };
        places.push(start..offset);
    }
    places
}

pub fn names(line: &str) -> Vec<&str> {
    places(line).into_iter().map(|place| &line[place]).collect()
}

/// The name of the variable that a line declares, and what follows its `=`.
pub fn variable(line: &str) -> Option<(&str, &str)> {
    line.split_once(" = ").filter(|_| line.starts_with('@'))
}
