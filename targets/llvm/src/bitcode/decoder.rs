//! The state of decoding one entry. The files beside this one give it a method for each kind of record.

use heddle_components::prelude::*;

use super::index::Index;
use super::metadata::BitcodeNodes;
use super::records::RecordList;
use crate::build::Input;
use crate::model::attributes::{FunctionAttributes, Param};

/// How many constants an entry may expand into, besides two for each byte of the module.
const BASE_CONSTANT_BUDGET: usize = 1 << 22;

/// What one thread has interpreted of one module.
#[derive(Default)]
pub struct Cache {
    pub(super) types: Vec<Option<Type>>,
    pub(super) groups: Vec<Option<Box<AttributeGroup>>>,
}

/// The attributes of one part of a function or a call.
#[derive(Default)]
pub struct AttributeGroup {
    pub subject: GroupSubject,
    pub param: Param,
    /// `byval` of what a typed pointer points to.
    pub byval_pointee: bool,
    pub function: FunctionAttributes,
}

#[derive(Clone, Copy, Default)]
pub enum GroupSubject {
    #[default]
    Function,
    Result,
    Param(usize),
}

/// Interprets a module's records within one program.
pub struct Decoder<'a> {
    pub(super) data: &'a [u8],
    pub(super) index: &'a Index,
    pub(super) input: Input<'a>,
    pub(super) cache: &'a mut Cache,
    /// How many more constants may be expanded. Records can share members, which a tree has to repeat.
    pub(super) budget: usize,
}

impl Index {
    pub fn decoder<'a>(&'a self, file: &'a [u8], input: Input<'a>, cache: &'a mut Cache) -> Decoder<'a> {
        cache.types.resize(self.types.count() as usize, None);
        cache.groups.resize_with(self.attribute_groups.count() as usize, || None);
        let data = &file[self.span.clone()];
        Decoder { data, index: self, input, cache, budget: BASE_CONSTANT_BUDGET + data.len() * 2 }
    }
}

impl<'a> Decoder<'a> {
    /// The module's metadata, followed by a function's own.
    pub(super) fn nodes<'b>(&self, local: &'b RecordList) -> BitcodeNodes<'b>
    where
        'a: 'b,
    {
        BitcodeNodes { data: self.data, index: self.index, local }
    }
}
