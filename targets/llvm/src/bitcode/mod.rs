//! The reader of bitcode, from LLVM 3.8 (which wrote libdevice) on.
//!
//! `scan` keeps the module's records and jumps over each function's block. Types, attributes, constants and metadata
//! are interpreted when something uses them.

mod body;
mod codes;
mod constants;
mod debug;
mod header;
mod metadata;
mod scan;
mod stream;

use std::ops::Range;

use heddle_components::prelude::*;

pub use self::body::{Buffers, read_body};
pub use self::scan::is_bitcode;
use self::stream::{BlockInfo, Extent, Records};
use super::metadata::Attachment;
use super::source::Input;

#[derive(Default)]
pub struct Index {
    /// The bitcode within any wrapper.
    span: Range<usize>,
    info: BlockInfo,
    types: Records,
    /// Each has the numbers of its groups.
    attribute_lists: Records,
    attribute_groups: Records,
    /// For the id of each group, its number.
    group_numbers: FastMap<u64, u64>,
    /// By value: the module's entries, without the place of their names.
    globals: Records,
    /// The values that follow `globals`.
    constants: Records,
    metadata: Records,
    /// By the number of the kind.
    attachments: Vec<Option<Attachment>>,
    sync_scopes: Vec<Vec<u8>>,
    /// By entry.
    bodies: Vec<Option<Extent>>,
}

/// What one thread has interpreted of one module.
#[derive(Default)]
pub struct Cache {
    types: Vec<Option<Type>>,
    groups: Vec<Option<Box<header::Group>>>,
}

/// Interprets a module's records within one program.
pub struct Decoder<'a> {
    data: &'a [u8],
    index: &'a Index,
    input: Input<'a>,
    cache: &'a mut Cache,
    /// How many more constants may be expanded. Records can share members, which a tree has to repeat.
    budget: usize,
}

impl Index {
    pub fn decoder<'a>(&'a self, input: Input<'a>, cache: &'a mut Cache) -> Decoder<'a> {
        cache.types.resize(self.types.count() as usize, None);
        cache.groups.resize_with(self.attribute_groups.count() as usize, || None);
        let data = &input.unit.module.bytes()[self.span.clone()];
        Decoder { data, index: self, input, cache, budget: (1 << 22) + data.len() * 2 }
    }

    /// How many values the module has. A function's own follow them.
    #[inline]
    fn value_count(&self) -> u64 {
        self.globals.count() + self.constants.count()
    }
}
