//! The records of types, scopes and variables in bitcode's debug metadata.
//!
//! A record's first operand holds flags, most of which say what layout the rest has.

use heddle_components::debug::{DebugFlags, tag};
use heddle_components::prelude::*;

use super::codes::metadata as code;
use super::metadata::{BitcodeNodes, optional};
use super::records::{Record, signed};
use crate::model::metadata::{Described, Expression, NodeId, member_nodes};

/// The first operands of a record, with zeros for those that it lacks.
fn fields<const N: usize>(record: Record) -> [u64; N] {
    std::array::from_fn(|index| record.field(index))
}

/// Those of LLVM's `DIFlags` that are kept.
fn debug_flags(stored: u64) -> DebugFlags {
    DebugFlags::from_bits_truncate(stored as u32) - (DebugFlags::LOCAL | DebugFlags::UNSIGNED | DebugFlags::FULL)
}

/// The value that a node wraps.
pub struct WrappedValue {
    pub ty: u64,
    pub number: u64,
}

impl BitcodeNodes<'_> {
    pub(super) fn description(&self, id: NodeId) -> Result<Described> {
        let record = self.record(id)?;
        let blank = Described::default();
        Ok(match record.code {
            code::COMPILE_UNIT => self.compile_unit(record)?,
            code::SUBPROGRAM => self.subprogram(record)?,
            code::LEXICAL_BLOCK | code::LEXICAL_BLOCK_FILE => {
                let [_, scope] = fields(record);
                Described { tag: tag::BLOCK, parent: optional(scope), ..blank }
            }
            code::LOCAL_VARIABLE => self.local_variable(record)?,
            code::BASIC_TYPE => {
                const SIZE_IS_NODE: u64 = 1 << 1;
                let [layout, tag, name, size, _align, encoding] = fields(record);
                let name = self.string(name)?;
                let size = self.bit_count(size, layout & SIZE_IS_NODE != 0)?;
                Described { tag: tag as u16, name, size, number: Some(encoding as i64), ..blank }
            }
            code::DERIVED_TYPE => {
                const SIZES_ARE_NODES: u64 = 1 << 1;
                let [.., extra_data, address_class] = fields::<13>(record);
                let common = self.compound_type(record, SIZES_ARE_NODES)?;
                let address_class = address_class.checked_sub(1).map(|class| class as i64);
                Described { number: address_class.or(self.operand(extra_data)?.int()), ..common }
            }
            code::COMPOSITE_TYPE => {
                const SIZES_ARE_NODES: u64 = 1 << 2;
                let [.., elements, _language, _vtable, _templates, _identifier, discriminator] = fields::<17>(record);
                let common = self.compound_type(record, SIZES_ARE_NODES)?;
                Described {
                    elements: member_nodes(self, optional(elements))?,
                    parent: optional(discriminator),
                    ..common
                }
            }
            code::SUBROUTINE_TYPE => {
                let [_, _flags, types] = fields(record);
                Described { tag: tag::FUNCTION_TYPE, elements: member_nodes(self, optional(types))?, ..blank }
            }
            code::SUBRANGE => {
                let [layout, count] = fields(record);
                let version = layout >> 1;
                Described { tag: tag::SUBRANGE, number: self.number(count, version > 0)?, ..blank }
            }
            code::ENUMERATOR => self.enumerator(record)?,
            _ => blank,
        })
    }

    fn compile_unit(&self, record: Record) -> Result<Described> {
        const FULL_DEBUG: u64 = 1;
        let [_, language, file, producer, _optimized, _flags, _runtime, _split_file, emission_kind] = fields(record);
        Ok(Described {
            tag: tag::UNIT,
            file: optional(file),
            name: self.string(producer)?,
            number: Some(language as i64).filter(|&language| language > 0),
            flags: if emission_kind == FULL_DEBUG { DebugFlags::FULL } else { DebugFlags::empty() },
            ..Described::default()
        })
    }

    fn subprogram(&self, record: Record) -> Result<Described> {
        const HAS_UNIT: u64 = 1 << 1;
        const HAS_PACKED_FLAGS: u64 = 1 << 2;
        const LOCAL_TO_UNIT: u64 = 1 << 2;
        let [layout, _scope, name, linkage_name, file, line, ty] = fields(record);
        let (is_local, unit) = if layout & HAS_PACKED_FLAGS != 0 {
            let [.., packed_flags, _virtual_index, _flags, unit] = fields::<13>(record);
            (packed_flags & LOCAL_TO_UNIT != 0, unit)
        } else {
            let [.., is_local] = fields::<8>(record);
            let [.., unit] = fields::<16>(record);
            (is_local != 0, unit)
        };
        Ok(Described {
            tag: tag::FUNCTION,
            name: self.string(name)?,
            linkage_name: self.string(linkage_name)?,
            file: optional(file),
            line: line as u32,
            ty: optional(ty),
            parent: if layout & HAS_UNIT != 0 { optional(unit) } else { None },
            flags: if is_local { DebugFlags::LOCAL } else { DebugFlags::empty() },
            ..Described::default()
        })
    }

    fn local_variable(&self, record: Record) -> Result<Described> {
        let [_, scope, name, file, line, ty, argument, flags] = fields(record);
        Ok(Described {
            tag: tag::VARIABLE,
            parent: optional(scope),
            name: self.string(name)?,
            file: optional(file),
            line: line as u32,
            ty: optional(ty),
            number: Some(argument as i64),
            flags: debug_flags(flags),
            ..Described::default()
        })
    }

    /// What derived and composite types share. The flag `sizes_are_nodes` differs between them.
    fn compound_type(&self, record: Record, sizes_are_nodes: u64) -> Result<Described> {
        let [layout, tag, name, file, line, _scope, base, size, _align, offset, flags] = fields(record);
        let is_node = layout & sizes_are_nodes != 0;
        Ok(Described {
            tag: tag as u16,
            name: self.string(name)?,
            flags: debug_flags(flags),
            file: optional(file),
            line: line as u32,
            ty: optional(base),
            size: self.bit_count(size, is_node)?,
            offset: self.bit_count(offset, is_node)?,
            ..Described::default()
        })
    }

    fn enumerator(&self, record: Record) -> Result<Described> {
        const IS_UNSIGNED: u64 = 1 << 1;
        const HAS_WIDTH: u64 = 1 << 2;
        let [layout, width_or_value, name, lowest_word] = fields(record);
        let (stored, width) =
            if layout & HAS_WIDTH != 0 { (lowest_word, width_or_value) } else { (width_or_value, 64) };
        let is_unsigned = layout & IS_UNSIGNED != 0;
        let unused_bits = if is_unsigned { 0 } else { 64 - width.clamp(1, 64) };
        Ok(Described {
            tag: tag::ENUMERATOR,
            name: self.string(name)?,
            number: Some((signed(stored) << unused_bits) >> unused_bits),
            flags: if is_unsigned { DebugFlags::UNSIGNED } else { DebugFlags::empty() },
            ..Described::default()
        })
    }

    /// Newer records refer to a constant's node where older ones hold the number itself.
    fn number(&self, field: u64, is_node: bool) -> Result<Option<i64>> {
        Ok(if is_node { self.operand(field)?.int() } else { Some(field as i64) })
    }

    fn bit_count(&self, field: u64, is_node: bool) -> Result<u64> {
        Ok(self.number(field, is_node)?.unwrap_or(0) as u64)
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

    /// None for a node that is not one value.
    pub(super) fn wrapped_value(&self, id: NodeId) -> Result<Option<WrappedValue>> {
        Ok(match self.record(id)? {
            Record { code: code::VALUE, operands: &[ty, number, ..], .. } => Some(WrappedValue { ty, number }),
            _ => None,
        })
    }
}
