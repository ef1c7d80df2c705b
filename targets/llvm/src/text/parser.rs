//! The state of parsing one entry. The files beside this one give it a method for each piece of the grammar.

use std::ops::{Deref, DerefMut, Range};

use fixedbitset::FixedBitSet;
use heddle_components::limits;
use heddle_components::prelude::*;

use super::cursor::Cursor;
use super::index::{EntrySpan, Index};
use crate::build::Input;
use crate::model::attributes::FunctionAttributes;
use crate::model::names::Names;
use crate::model::types::too_deep;

/// What one thread has parsed of one module.
#[derive(Default)]
pub struct Cache {
    /// By the number of its name; void where it is not parsed yet.
    pub(super) named_types: Vec<Type>,
    /// The spellings of the types in `literal_types`.
    pub(super) spellings: Names,
    pub(super) literal_types: Vec<Type>,
    /// Where the latest few types in brackets are written.
    pub(super) recent_spellings: [Range<usize>; 3],
    /// The functions whose parameters are known to be named `%0`, `%1` and so on, and so need not be parsed again.
    pub(super) plain_parameters: FixedBitSet,
    /// As `Index::groups`.
    pub(super) groups: Vec<Option<FunctionAttributes>>,
}

/// A cursor that knows its module and program, and so can read types and constants.
pub struct Parser<'a> {
    pub(super) cursor: Cursor<'a>,
    pub(super) index: &'a Index,
    pub(super) input: Input<'a>,
    pub(super) cache: &'a mut Cache,
    /// Of the entry being read.
    pub(super) span: EntrySpan,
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
    /// A parser at the start of the input's entry.
    #[inline]
    pub fn parser<'a>(&'a self, text: &'a [u8], input: Input<'a>, cache: &'a mut Cache) -> Parser<'a> {
        if cache.plain_parameters.len() != self.spans.len() {
            cache.plain_parameters.grow(self.spans.len());
            cache.named_types.resize(self.type_bodies.len(), Type::VOID);
            cache.groups.resize(self.groups.len(), None);
        }
        let span = self.spans[input.origin.entry as usize];
        Parser { cursor: Cursor::new(text, span.start as usize), index: self, input, cache, span, depth: 0 }
    }
}

impl Parser<'_> {
    /// Runs `parse` one level deeper in a type or constant.
    pub(super) fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth >= limits::NESTING {
            return Err(self.here(too_deep()));
        }
        self.depth += 1;
        let result = parse(self);
        self.depth -= 1;
        result
    }

    /// Runs `parse` at another offset, and comes back.
    pub(super) fn parse_at<T>(&mut self, offset: usize, parse: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let resume = std::mem::replace(&mut self.cursor.at, offset);
        let result = parse(self);
        self.cursor.at = resume;
        result
    }
}
