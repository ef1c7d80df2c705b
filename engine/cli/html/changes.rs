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

pub struct Row<'s> {
    pub mark: Mark,
    pub line: &'s Line,
}

/// Past this, the rest of a long function is marked more coarsely.
const PATIENCE: Duration = Duration::from_millis(500);

pub fn between<'s>(before: &'s [Line], after: &'s [Line]) -> Vec<Row<'s>> {
    let [old, new] = [before, after].map(|lines| lines.iter().map(|line| shape(&line.text)).collect::<Vec<_>>());
    let steps = capture_diff_slices_deadline(Algorithm::Patience, &old, &new, Some(Instant::now() + PATIENCE));
    let matched = || steps.iter().filter(|step| step.tag() == DiffTag::Equal);
    let pairs = matched().flat_map(|step| before[step.old_range()].iter().zip(&after[step.new_range()]));
    let renamed: HashMap<_, _> = pairs.filter_map(|(old, new)| defined(&old.text).zip(defined(&new.text))).collect();

    // A line of the same shape has changed if it now uses another of the values that stayed.
    let is_same = |old: &Line, new: &Line| {
        let mut operands = ir_text::names(&old.text, "%").zip(ir_text::names(&new.text, "%"));
        operands.all(|((_, old), (_, new))| match renamed.get(&old[1..]) {
            Some(now) => **now == new[1..],
            None => !old.starts_with("%p") || old == new,
        })
    };
    let (mut rows, rows_of) = (Vec::new(), |mark, lines: &'s [Line]| lines.iter().map(move |line| Row { mark, line }));
    for step in &steps {
        let (old, new) = (&before[step.old_range()], &after[step.new_range()]);
        if step.tag() != DiffTag::Equal {
            rows.extend(rows_of(Mark::Removed, old).chain(rows_of(Mark::Added, new)));
            continue;
        }
        for (old, line) in old.iter().zip(new) {
            match is_same(old, line) {
                true => rows.push(Row { mark: Mark::Kept, line }),
                false => rows.extend([Row { mark: Mark::Removed, line: old }, Row { mark: Mark::Added, line }]),
            }
        }
    }
    rows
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
