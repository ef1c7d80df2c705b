//! What a pass changed. Values and blocks are numbered anew each time, so lines are matched without their numbers.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use similar::{Algorithm, DiffTag, capture_diff_slices_deadline};

use super::stages::Line;
use crate::ir_text;

#[derive(Clone, Copy, PartialEq)]
pub enum Mark {
    Kept,
    Added,
    Removed,
}

pub struct DiffLine<'s> {
    pub mark: Mark,
    pub line: &'s Line,
}

/// Past this, the rest of a long function is marked more coarsely.
const TIME_LIMIT: Duration = Duration::from_millis(500);

/// The lines of both, in the order of a unified diff.
pub fn between<'s>(before: &'s [Line], after: &'s [Line]) -> Vec<DiffLine<'s>> {
    let shapes = |lines: &[Line]| lines.iter().map(|line| shape(&line.text)).collect::<Vec<_>>();
    let deadline = Some(Instant::now() + TIME_LIMIT);
    let steps = capture_diff_slices_deadline(Algorithm::Patience, &shapes(before), &shapes(after), deadline);

    let mut new_names = HashMap::new();
    for step in steps.iter().filter(|step| step.tag() == DiffTag::Equal) {
        for (old, new) in before[step.old_range()].iter().zip(&after[step.new_range()]) {
            new_names.extend(defined(&old.text).zip(defined(&new.text)));
        }
    }

    let mut diff = Vec::new();
    for step in &steps {
        let old_lines = &before[step.old_range()];
        let new_lines = &after[step.new_range()];
        if step.tag() != DiffTag::Equal {
            diff.extend(old_lines.iter().map(|line| DiffLine { mark: Mark::Removed, line }));
            diff.extend(new_lines.iter().map(|line| DiffLine { mark: Mark::Added, line }));
            continue;
        }
        for (old, new) in old_lines.iter().zip(new_lines) {
            if has_same_operands(old, new, &new_names) {
                diff.push(DiffLine { mark: Mark::Kept, line: new });
            } else {
                diff.push(DiffLine { mark: Mark::Removed, line: old });
                diff.push(DiffLine { mark: Mark::Added, line: new });
            }
        }
    }
    diff
}

/// A line of the same shape has changed if it now uses another parameter, or another of the values that stayed.
fn has_same_operands(old: &Line, new: &Line, new_names: &HashMap<&str, &str>) -> bool {
    let mut operands = ir_text::names(&old.text, "%").zip(ir_text::names(&new.text, "%"));
    operands.all(|((_, old), (_, new))| match new_names.get(&old[1..]) {
        Some(renamed) => **renamed == new[1..],
        None => !old.starts_with("%p") || old == new,
    })
}

/// The value or the block that a line starts, without its `%`.
fn defined(text: &str) -> Option<&str> {
    text.strip_suffix(':').or_else(|| Some(text.strip_prefix("  %")?.split_once(" = ")?.0))
}

/// A line without the numbers of its values and blocks.
fn shape(text: &str) -> String {
    if text.ends_with(':') {
        return ":".to_owned();
    }
    ir_text::rename(text, |name| (!name.starts_with("%p")).then_some("%"))
}
