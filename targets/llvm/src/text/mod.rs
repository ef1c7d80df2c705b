//! The reader of textual IR. `scan` finds where things are; the rest parse one thing each, on demand.

mod body;
mod constants;
mod cursor;
mod debug;
mod header;
mod instructions;
mod locals;
mod metadata;
mod scan;
mod types;

use std::ops::{Deref, DerefMut};

use heddle_components::prelude::*;

pub use self::body::{Buffers, read_body};
pub use self::constants::{binary_op, cast_op};
use self::cursor::Cursor;
use super::attributes::FunctionAttributes;
use super::names::Names;
use super::source::Input;

/// Where the parts of a module are, as offsets into its text.
#[derive(Default)]
pub struct Index {
    /// By entry.
    extents: Vec<Extent>,
    type_names: Names,
    /// What follows `type`, by the number of its name.
    type_bodies: Vec<u32>,
    /// The number of each attribute group, and what follows its `=`; sorted.
    group_bodies: Vec<(u64, u32)>,
    /// What follows the `=` of each numbered metadata node; 0 where there is none.
    nodes: Vec<u32>,
    /// The same for numbers too large to index by.
    far_nodes: FastMap<u64, u32>,
}

#[derive(Clone, Copy, Default)]
struct Extent {
    /// The first word that the scan did not take in.
    start: u32,
    /// The `(` of a function's parameters.
    params: u32,
    /// The `{` of a function's body; otherwise the end.
    body: u32,
    end: u32,
}

/// What one thread has parsed of one module.
#[derive(Default)]
pub struct Cache {
    /// By the number of its name; void where it is not parsed yet.
    named_types: Vec<Type>,
    /// The spellings of the types in `literal_types`.
    spellings: Names,
    literal_types: Vec<Type>,
    /// As `Index::group_bodies`.
    groups: Vec<Option<FunctionAttributes>>,
}

/// A cursor that knows its module and program, and so can read types and constants.
pub struct Parser<'a> {
    cursor: Cursor<'a>,
    index: &'a Index,
    input: Input<'a>,
    cache: &'a mut Cache,
    /// How many types or constants are open.
    depth: u32,
}

impl<'a> Deref for Parser<'a> {
    type Target = Cursor<'a>;
    #[inline(always)]
    fn deref(&self) -> &Cursor<'a> {
        &self.cursor
    }
}

impl DerefMut for Parser<'_> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.cursor
    }
}

impl Index {
    pub fn parser<'a>(&'a self, input: Input<'a>, entry: u32, cache: &'a mut Cache) -> Parser<'a> {
        cache.named_types.resize(self.type_bodies.len(), Type::VOID);
        cache.groups.resize(self.group_bodies.len(), None);
        let cursor = Cursor::new(input.unit.module.bytes(), self.extents[entry as usize].start as usize);
        Parser { cursor, index: self, input, cache, depth: 0 }
    }

    pub fn position(&self, text: &[u8], entry: u32) -> Position {
        Position::in_text(text, self.extents[entry as usize].start as usize)
    }
}

/// The names of the intrinsics in a text, which need not be declared. One in a comment or a string is included.
pub fn intrinsic_names(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    memchr::memmem::find_iter(text, b"@llvm.").map(|at| Cursor { text, at }.word_at(at + 1))
}

/// The text with spaces in place of its `/* */` comments, if it has any. The scan skips only those between tokens.
pub fn without_block_comments(text: &[u8]) -> Option<Vec<u8>> {
    let cursor = Cursor { text, at: 0 };
    let (mut blanked, mut at) = (None, 0);
    loop {
        at = cursor.find(b'/', at, text.len()).ok()?;
        match text.get(at + 1) {
            None => return blanked,
            Some(b'*') => {
                let end = at + 4 + memchr::memmem::find(&text[at + 2..], b"*/")?;
                let comment = &mut blanked.get_or_insert_with(|| text.to_vec())[at..end];
                comment.iter_mut().filter(|byte| **byte != b'\n').for_each(|byte| *byte = b' ');
                at = end;
            }
            Some(_) => at += 1,
        }
    }
}

impl Parser<'_> {
    /// Runs `parse` one level deeper in a type or constant.
    fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth >= heddle_components::limits::NESTING {
            return Err(self.here(super::metadata::too_deep()));
        }
        self.depth += 1;
        let result = parse(self);
        self.depth -= 1;
        result
    }
}
