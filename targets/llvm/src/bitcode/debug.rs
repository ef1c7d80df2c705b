//! The records of types, scopes and variables in bitcode's debug metadata.

use heddle_components::debug::{DebugFlags, tag};
use heddle_components::prelude::*;

use super::codes::metadata as code;
use super::metadata::{BitcodeNodes, optional};
use super::stream::{Record, signed};
use crate::metadata::{Described, Expression, NodeId, links};

impl BitcodeNodes<'_> {
    pub(super) fn description(&self, id: NodeId) -> Result<Described> {
        let Record { code, operands, .. } = self.record(id)?;
        let field = |at: usize| operands.get(at).copied().unwrap_or(0);
        let has = |bit: u64| field(0) & bit != 0;
        // Newer records refer to a constant where older ones hold the number itself.
        let number = |at, is_reference| match is_reference {
            true => self.operand(field(at)).map(|operand| operand.int()),
            false => Ok(Some(field(at) as i64)),
        };
        let bits = |at, is_reference| number(at, is_reference).map(|it| it.unwrap_or(0) as u64);
        let flags = |at| DebugFlags::from_bits_truncate(field(at) as u32 & (DebugFlags::LOCAL.bits() - 1));
        let mut it = Described::default();
        match code {
            code::COMPILE_UNIT => {
                (it.tag, it.file, it.name) = (tag::UNIT, optional(field(2)), self.string(field(3))?);
                it.number = Some(field(1) as i64).filter(|&language| language > 0);
                it.flags.set(DebugFlags::FULL, field(8) == 1);
            }
            code::SUBPROGRAM => {
                (it.tag, it.name, it.linkage_name) = (tag::FUNCTION, self.string(field(2))?, self.string(field(3))?);
                (it.file, it.line, it.ty) = (optional(field(4)), field(5) as u32, optional(field(6)));
                it.parent = optional(field(if has(4) { 12 } else { 15 })).filter(|_| has(2));
                it.flags.set(DebugFlags::LOCAL, if has(4) { field(9) & 4 != 0 } else { field(7) != 0 });
            }
            code::LEXICAL_BLOCK | code::LEXICAL_BLOCK_FILE => (it.tag, it.parent) = (tag::BLOCK, optional(field(1))),
            code::LOCAL_VARIABLE => {
                (it.tag, it.parent, it.name) = (tag::VARIABLE, optional(field(1)), self.string(field(2))?);
                (it.file, it.line, it.ty) = (optional(field(3)), field(4) as u32, optional(field(5)));
                (it.number, it.flags) = (Some(field(6) as i64), flags(7));
            }
            code::BASIC_TYPE => {
                (it.tag, it.name, it.size) = (field(1) as u16, self.string(field(2))?, bits(3, has(2))?);
                it.number = Some(field(5) as i64);
            }
            code::DERIVED_TYPE | code::COMPOSITE_TYPE => {
                let refers = has(if code == code::DERIVED_TYPE { 2 } else { 4 });
                (it.tag, it.name, it.flags) = (field(1) as u16, self.string(field(2))?, flags(10));
                (it.file, it.line, it.ty) = (optional(field(3)), field(4) as u32, optional(field(6)));
                (it.size, it.offset) = (bits(7, refers)?, bits(9, refers)?);
                if code == code::COMPOSITE_TYPE {
                    (it.elements, it.parent) = (links(self, optional(field(11)))?, optional(field(16)));
                } else {
                    it.number = field(12).checked_sub(1).map(|class| class as i64).or(number(11, true)?);
                }
            }
            code::SUBROUTINE_TYPE => (it.tag, it.elements) = (tag::FUNCTION_TYPE, links(self, optional(field(2)))?),
            code::SUBRANGE => (it.tag, it.number) = (tag::SUBRANGE, number(1, field(0) >= 2)?),
            code::ENUMERATOR => {
                (it.tag, it.name) = (tag::ENUMERATOR, self.string(field(2))?);
                let (value, spare) = if has(4) { (field(3), 64 - field(1).clamp(1, 64)) } else { (field(1), 0) };
                it.number = Some(if has(2) { signed(value) } else { signed(value) << spare >> spare });
                it.flags.set(DebugFlags::UNSIGNED, has(2));
            }
            _ => {}
        }
        Ok(it)
    }

    pub(super) fn expression(&self, id: NodeId) -> Result<Expression> {
        const DEREFERENCE: u64 = 6;
        let record = self.record(id)?;
        Ok(match (record.code, record.operands) {
            (code::EXPRESSION, [_]) => Expression::Empty,
            (code::EXPRESSION, [_, DEREFERENCE]) => Expression::Dereference,
            _ => Expression::Other,
        })
    }

    /// The type and the number of the value that a node wraps.
    pub(super) fn wrapped_value(&self, id: NodeId) -> Result<Option<[u64; 2]>> {
        let record = self.record(id)?;
        Ok(record.operands.first_chunk().copied().filter(|_| record.code == code::VALUE))
    }
}
