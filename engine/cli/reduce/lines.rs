//! The parts of an instruction's text that the reducer needs.

use crate::ir_text::names;

/// The name that a line defines, and the rest of it.
pub fn split_result(line: &str) -> (Option<&str>, &str) {
    if let Some((0, result)) = names(line, "%").next()
        && let Some(operation) = line[result.len()..].trim_start().strip_prefix('=')
    {
        return (Some(result), operation.trim_start());
    }
    (None, line)
}

/// The blocks that a terminator names.
pub fn targets(line: &str) -> impl Iterator<Item = &str> {
    names(line, "%").filter(|&(start, _)| line[..start].trim_end().ends_with("label")).map(|(_, name)| name)
}

pub struct Phi<'t> {
    /// The text up to the first incoming value.
    pub head: &'t str,
    /// At least one.
    pub incoming: Vec<Incoming<'t>>,
}

pub struct Incoming<'t> {
    pub value: &'t str,
    pub block: &'t str,
}

impl<'t> Phi<'t> {
    pub fn parse(line: &'t str) -> Option<Self> {
        let (_, operation) = split_result(line);
        if !operation.starts_with("phi ") {
            return None;
        }
        let mut head = None;
        let mut incoming = Vec::new();
        // Array types and constants have brackets too, so only an outermost pair that ends in a label counts.
        let mut open_brackets = Vec::new();
        for (position, bracket) in line.match_indices(['[', ']']) {
            if bracket == "[" {
                open_brackets.push(position);
            } else if let Some(start) = open_brackets.pop()
                && open_brackets.is_empty()
                && let Some((value, block)) = line[start + 1..position].rsplit_once(',')
                && block.trim_start().starts_with('%')
            {
                head.get_or_insert(&line[..start]);
                incoming.push(Incoming { value: value.trim(), block: block.trim() });
            }
        }
        Some(Self { head: head?, incoming })
    }
}
