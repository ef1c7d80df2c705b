//! Where the parts of a module are, as offsets into its text.

use heddle_components::prelude::*;

use crate::model::names::Names;

#[derive(Default)]
pub struct Index {
    /// By entry.
    pub(super) spans: Vec<EntrySpan>,
    pub(super) type_names: Names,
    /// What follows `type`, by the number of its name.
    pub(super) type_bodies: Vec<u32>,
    /// Sorted by number.
    pub(super) groups: Vec<AttributeGroup>,
    /// What follows the `=` of each numbered metadata node; 0 where there is none.
    pub(super) nodes: Vec<u32>,
    /// The same for numbers too large to index by.
    pub(super) far_nodes: FastMap<u64, u32>,
}

#[derive(Clone, Copy, Default)]
pub struct EntrySpan {
    /// The first word that the scan did not take in.
    pub start: u32,
    /// The `(` of a function's parameters.
    pub params: u32,
    /// The `{` of a function's body; otherwise the end.
    pub body: u32,
    pub end: u32,
}

/// `attributes #N = { ... }`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct AttributeGroup {
    pub number: u64,
    /// The `{`.
    pub body: u32,
}

impl Index {
    pub fn position(&self, text: &[u8], entry: u32) -> Position {
        Position::in_text(text, self.spans[entry as usize].start as usize)
    }

    /// Where `#number` is in `groups`.
    #[inline]
    pub(super) fn find_group(&self, number: u64) -> Option<usize> {
        match self.groups.get(number as usize) {
            Some(group) if group.number == number => Some(number as usize),
            _ => self.groups.binary_search_by_key(&number, |group| group.number).ok(),
        }
    }
}
