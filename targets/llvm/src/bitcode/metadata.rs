//! Metadata nodes in bitcode. A node's handle is its number, and a function's own nodes follow the module's.

use heddle_components::prelude::*;

use super::codes::{constant, metadata as code, ty};
use super::index::Index;
use super::records::{Record, RecordList, signed, string_of};
use super::stream::{Bits, BlockExtent, BlockReader, damaged};
use crate::model::metadata::{Described, Node, NodeId, Nodes, Operand, SourceLocation};

pub struct BitcodeNodes<'a> {
    pub data: &'a [u8],
    pub index: &'a Index,
    pub local: &'a RecordList,
}

/// Most references are one more than the node's number, so that 0 can be null.
pub fn optional(reference: u64) -> Option<NodeId> {
    reference.checked_sub(1).map(|number| NodeId(number as u32))
}

fn makes_no_node(code: u32) -> bool {
    matches!(
        code,
        code::NAME | code::KIND | code::NAMED_NODE | code::GLOBAL_ATTACHMENT | code::INDEX_OFFSET | code::INDEX
    )
}

/// Whether anything reads the operands of this kind of node.
fn is_interpreted(code: u32) -> bool {
    matches!(code, code::OLD_STRING..=code::LOCATION | code::SUBRANGE..=code::LEXICAL_BLOCK_FILE | code::LOCAL_VARIABLE | code::EXPRESSION)
}

impl Index {
    /// Adds a record to `nodes` for each node of a block, and gives `other` the records that make none.
    pub(super) fn read_metadata(
        &self,
        data: &[u8],
        extent: BlockExtent,
        operands: &mut Vec<u64>,
        nodes: &mut RecordList,
        mut other: impl FnMut(u32, &[u64]),
    ) -> Result<()> {
        let mut reader = BlockReader::new(data, extent);
        while let Some(code) = reader.record(&self.info, operands)? {
            match (code, &operands[..]) {
                // The blob has the lengths, then the letters. Each string is kept as its start and its end.
                (code::STRINGS, &[count, letters]) if letters <= reader.blob.len() as u64 && count <= letters * 2 => {
                    let mut lengths = Bits { data, at: reader.blob.start * 8 };
                    let mut start = reader.blob.start as u64 + letters;
                    for _ in 0..count {
                        let end = start.saturating_add(lengths.variable(6));
                        nodes.push(code, 0, &[start, end]);
                        start = end;
                    }
                }
                (code::STRINGS, _) => return Err(damaged("its metadata strings are malformed")),
                _ if makes_no_node(code) => other(code, operands),
                _ if is_interpreted(code) => nodes.push(code, 0, operands),
                _ => nodes.push(code, 0, &[]),
            }
        }
        Ok(())
    }
}

impl BitcodeNodes<'_> {
    pub(super) fn record(&self, NodeId(number): NodeId) -> Result<Record<'_>> {
        let module = &self.index.metadata;
        let number = u64::from(number);
        let record = module.get(number).or_else(|| self.local.get(number - module.count()));
        record.ok_or_else(|| damaged("a metadata node is missing"))
    }

    pub(super) fn operand(&self, reference: u64) -> Result<Operand> {
        let Some(id) = optional(reference) else { return Ok(Operand::Other) };
        let Record { code, operands, .. } = self.record(id)?;
        Ok(match (code, operands) {
            (code::OLD_STRING, _) => Operand::Text(string_of(operands)),
            (code::STRINGS, &[start, end]) => {
                let text =
                    self.data.get(start as usize..end as usize).ok_or_else(|| damaged("a string runs past the end"))?;
                Operand::Text(String::from_utf8_lossy(text).into_owned())
            }
            (code::VALUE, &[_, value]) => self.value(value).unwrap_or(Operand::Other),
            _ => Operand::Node(id),
        })
    }

    fn value(&self, value: u64) -> Option<Operand> {
        if let Some(entry) = self.index.entry_under_casts(value) {
            return Some(Operand::Global(entry));
        }
        let record = self.index.constant(value)?;
        match (record.code, record.operands) {
            (constant::INTEGER, &[number]) => Some(Operand::Int(signed(number))),
            (constant::NULL, _) if self.index.types.get(record.ty.into())?.code == ty::INTEGER => Some(Operand::Int(0)),
            _ => None,
        }
    }

    pub(super) fn string(&self, reference: u64) -> Result<String> {
        Ok(if let Operand::Text(text) = self.operand(reference)? { text } else { String::new() })
    }
}

impl Nodes for BitcodeNodes<'_> {
    fn describe(&self, id: NodeId) -> Result<Described> {
        self.description(id)
    }

    fn node(&self, id: NodeId) -> Result<Node> {
        let Record { code, operands, .. } = self.record(id)?;
        Ok(match (code, operands) {
            (code::NODE | code::DISTINCT_NODE, _) => {
                Node::Tuple(operands.iter().map(|&reference| self.operand(reference)).collect::<Result<_>>()?)
            }
            (code::LOCATION, &[_, line, column, scope, inlined_at, ..]) => Node::Location(SourceLocation {
                line: line as u32,
                column: column as u32,
                scope: Some(NodeId(scope as u32)),
                inlined_at: optional(inlined_at),
            }),
            (code::SUBPROGRAM, &[_, _, name, linkage_name, file, ..]) => Node::Subprogram {
                file: optional(file),
                name: self.string(if linkage_name == 0 { name } else { linkage_name })?,
            },
            (code::LEXICAL_BLOCK | code::LEXICAL_BLOCK_FILE, &[_, scope, file, ..]) => {
                Node::LexicalBlock { file: optional(file), parent: optional(scope) }
            }
            (code::FILE, &[_, name, directory, ..]) => {
                Node::File { directory: self.string(directory)?, name: self.string(name)? }
            }
            _ => Node::Other,
        })
    }

    fn is_local(&self, id: NodeId) -> bool {
        u64::from(id.0) >= self.index.metadata.count()
    }
}
