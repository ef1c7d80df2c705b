//! The records of a module that the scan keeps.

use std::ops::Range;

use heddle_components::limits;
use heddle_components::prelude::*;

use super::codes::constant;
use super::records::{Record, RecordList};
use super::stream::{BlockExtent, BlockInfo, BlockReader};
use crate::model::metadata::Attachment;

#[derive(Default)]
pub struct Index {
    /// The bitcode within any wrapper.
    pub(super) span: Range<usize>,
    pub(super) info: BlockInfo,
    pub(super) types: RecordList,
    /// Each has the ids of its groups.
    pub(super) attribute_lists: RecordList,
    pub(super) attribute_groups: RecordList,
    /// For the id of each group, its number.
    pub(super) group_numbers: FastMap<u64, u64>,
    /// By value: the module's entries, without the place of their names.
    pub(super) globals: RecordList,
    /// The values that follow `globals`.
    pub(super) constants: RecordList,
    pub(super) metadata: RecordList,
    /// By the number of the kind.
    pub(super) attachments: Vec<Option<Attachment>>,
    pub(super) sync_scopes: Vec<Vec<u8>>,
    /// By entry.
    pub(super) bodies: Vec<Option<BlockExtent>>,
}

impl Index {
    /// How many values the module has. A function's own follow them.
    #[inline]
    pub(super) fn value_count(&self) -> u64 {
        self.globals.count() + self.constants.count()
    }

    /// `None` for a value that is not one of the module's constants.
    #[inline]
    pub(super) fn constant(&self, value: u64) -> Option<Record<'_>> {
        self.constants.get(value.checked_sub(self.globals.count())?)
    }

    /// The members of a constant struct or array; none for any other value.
    pub(super) fn members(&self, value: u64) -> &[u64] {
        match self.constant(value) {
            Some(Record { code: constant::AGGREGATE, operands, .. }) => operands,
            _ => &[],
        }
    }

    /// The entry that a constant is, or is a cast of.
    pub(super) fn entry_under_casts(&self, mut value: u64) -> Option<u32> {
        for _ in 0..limits::NESTING {
            if value < self.globals.count() {
                return Some(value as u32);
            }
            let cast = self.constant(value).filter(|record| record.code == constant::CAST)?;
            let &[_op, _type, operand, ..] = cast.operands else { return None };
            value = operand;
        }
        None
    }

    /// Adds the records of a block of constants to `constants`, each with its type.
    pub(super) fn read_constants(
        &self,
        data: &[u8],
        extent: BlockExtent,
        operands: &mut Vec<u64>,
        constants: &mut RecordList,
    ) -> Result<()> {
        let mut reader = BlockReader::new(data, extent);
        let mut ty = u32::MAX;
        while let Some(code) = reader.record(&self.info, operands)? {
            match (code, &operands[..]) {
                (constant::SET_TYPE, &[number]) => ty = number as u32,
                _ => constants.push(code, ty, operands),
            }
        }
        Ok(())
    }
}
