//! The one pass over a bitcode file, which keeps all but the functions' blocks.

use std::ops::Range;

use heddle_components::prelude::*;

use super::codes::{block, metadata, module, name, ty};
use super::index::Index;
use super::metadata::BitcodeNodes;
use super::records::{Record, RecordList, bytes_of, signed};
use super::stream::{Bits, BlockExtent, BlockInfo, BlockReader, Item, damaged};
use crate::model::contents::{Contents, Entry, EntryKind, Phase, Routine, offset_alias};
use crate::model::metadata::{Attachment, NodeId};
use crate::model::types::address_space;

const MAGIC: &[u8] = b"BC\xc0\xde";
const WRAPPER: &[u8] = b"\xde\xc0\x17\x0b";
/// The calling convention.
const PTX_KERNEL: u64 = 71;
/// The linkage.
const PRIVATE: u64 = 9;
/// From this version of a module on, names are in the string table.
const STRING_TABLE_VERSION: u64 = 2;
/// LLVM numbers the kinds of attachment densely, so a higher number is passed over.
const MAX_ATTACHMENT_KIND: u64 = 4095;

pub fn is_bitcode(data: &[u8]) -> bool {
    data.starts_with(MAGIC) || data.starts_with(WRAPPER)
}

/// Where the bitcode lies in a file.
fn unwrapped(data: &[u8]) -> Option<Range<usize>> {
    if !data.starts_with(WRAPPER) {
        return Some(0..data.len());
    }
    let &[_magic, _version, offset, size, ..] = data.as_chunks().0 else { return None };
    let start = u32::from_le_bytes(offset) as usize;
    let span = start..start.checked_add(u32::from_le_bytes(size) as usize)?;
    data.get(span.clone())?.starts_with(MAGIC).then_some(span)
}

/// The module's block, and the string table if there is one.
fn top_level(data: &[u8]) -> Result<(BlockExtent, &[u8])> {
    let mut bits = Bits { data, at: MAGIC.len() * 8 };
    let mut module = None;
    let mut strings = &[][..];
    while let Some(extent) = bits.top_level_block()? {
        match extent.id {
            block::MODULE if module.is_some() => {
                return Err(Error::unsupported("the bitcode holds several modules; give each as a file of its own"));
            }
            block::MODULE => module = Some(extent),
            block::STRING_TABLE => {
                let mut reader = BlockReader::new(data, extent);
                reader.record(&BlockInfo::default(), &mut Vec::new())?;
                strings = &data[reader.blob];
            }
            _ => {}
        }
    }
    Ok((module.ok_or_else(|| damaged("it ends before a module"))?, strings))
}

/// Most kinds have an old number and a new one.
fn linkage(number: u64) -> Linkage {
    match number {
        3 | 9 | 13 | 14 => Linkage::Internal,
        1 | 16 => Linkage::Weak,
        10 | 17 => Linkage::WeakOdr,
        4 | 18 => Linkage::LinkOnce,
        11 | 19 => Linkage::LinkOnceOdr,
        7 => Linkage::ExternWeak,
        8 => Linkage::Common,
        12 => Linkage::AvailableExternally,
        _ => Linkage::External,
    }
}

struct Scanner<'a> {
    data: &'a [u8],
    index: Index,
    contents: &'a mut Contents,
    operands: Vec<u64>,

    version: u64,
    /// By entry: where its name is, in the string table or before that in `old_names`.
    names: Vec<Range<usize>>,
    old_names: Vec<u8>,
    functions: Vec<BlockExtent>,
    lists: Vec<NamedList>,
}

/// Named metadata.
struct NamedList {
    name: Vec<u8>,
    members: Vec<u64>,
}

impl Index {
    pub fn scan(file: &[u8], contents: &mut Contents) -> Result<Self> {
        let span = unwrapped(file).ok_or_else(|| damaged("its wrapper holds no bitcode"))?;
        let data = &file[span.clone()];
        let (module, strings) = top_level(data)?;
        let mut scanner = Scanner {
            data,
            index: Self { span, ..Self::default() },
            contents,
            operands: Vec::new(),
            version: 0,
            names: Vec::new(),
            old_names: Vec::new(),
            functions: Vec::new(),
            lists: Vec::new(),
        };
        scanner.module(module)?;
        scanner.add_entries(strings)?;
        scanner.read_reserved_variables();
        scanner.read_named_lists()?;
        Ok(scanner.index)
    }

    /// The constructor or destructor that a member of their list stands for, unless its function is null.
    fn routine(&self, phase: Phase, member: u64) -> Option<Routine> {
        let &[priority, function, ..] = self.members(member) else { return None };
        let priority = signed(self.constant(priority)?.field(0)) as u32;
        Some(Routine { phase, priority, entry: self.entry_under_casts(function)? })
    }

    /// The entry that a record of `globals` stands for.
    fn entry(&self, record: Record) -> Result<Entry> {
        const HAS_EXPLICIT_TYPE: u64 = 1 << 1;
        let new_entry = |kind, stored_linkage, space, defined| {
            let entry = Entry::new(kind, linkage(stored_linkage), address_space(space)?, defined);
            Ok(Entry { private: stored_linkage == PRIVATE, ..entry })
        };
        match (record.code, record.operands) {
            (module::FUNCTION, &[_type, convention, is_declaration, linkage, _attributes, ..]) => {
                let kind = if convention == PTX_KERNEL { EntryKind::Kernel } else { EntryKind::Function };
                new_entry(kind, linkage, 0, is_declaration == 0)
            }
            (module::VARIABLE, &[_type, flags, initializer, linkage, _align, ..]) if flags & HAS_EXPLICIT_TYPE != 0 => {
                let space = flags >> 2;
                new_entry(EntryKind::Variable, linkage, space, initializer != 0)
            }
            (module::ALIAS, &[_type, space, target, linkage, ..]) => {
                let target = self.entry_under_casts(target).ok_or_else(offset_alias)?;
                new_entry(EntryKind::Alias(target), linkage, space, true)
            }
            _ => Err(damaged("a symbol's record is malformed, or older than LLVM 3.8")),
        }
    }
}

impl Scanner<'_> {
    fn module(&mut self, extent: BlockExtent) -> Result<()> {
        let mut reader = BlockReader::new(self.data, extent);
        loop {
            self.operands.clear();
            match reader.next(&self.index.info, &mut self.operands)? {
                Item::End if self.version == 0 => return Err(Error::unsupported("the bitcode is older than LLVM 3.8")),
                Item::End => return Ok(()),
                Item::Block(inner) => self.block(inner)?,
                Item::Record(code) => self.record(code)?,
            }
        }
    }

    fn record(&mut self, code: u32) -> Result<()> {
        match (code, &self.operands[..]) {
            (module::VERSION, &[version @ ..=STRING_TABLE_VERSION]) => self.version = version,
            (module::VERSION, _) => return Err(Error::unsupported("the bitcode has a newer format than Heddle knows")),
            (module::TRIPLE, triple) => self.contents.set_triple(&bytes_of(triple))?,
            (module::DATA_LAYOUT, layout) => self.contents.set_layout(&bytes_of(layout))?,
            (module::ASM, text) => self.contents.add_assembly(&bytes_of(text)),
            (module::IFUNC, _) => return Err(Error::unsupported("`ifunc` is not supported")),
            (module::VARIABLE | module::FUNCTION | module::ALIAS | module::OLD_ALIAS, operands) => {
                let (name, rest) = match operands {
                    &[start, length, ref rest @ ..] if self.version == STRING_TABLE_VERSION => {
                        (start as usize..start.saturating_add(length) as usize, rest)
                    }
                    _ => (0..0, operands),
                };
                self.names.push(name);
                self.index.globals.push(code, 0, rest);
            }
            _ => {}
        }
        Ok(())
    }

    fn block(&mut self, extent: BlockExtent) -> Result<()> {
        let index = &mut self.index;
        let operands = &mut self.operands;
        match extent.id {
            block::FUNCTION => self.functions.push(extent),
            block::INFO => index.info = BlockInfo::read(self.data, extent)?,
            block::CONSTANTS => {
                let mut constants = std::mem::take(&mut index.constants);
                index.read_constants(self.data, extent, operands, &mut constants)?;
                index.constants = constants;
            }
            block::METADATA | block::METADATA_KINDS => self.metadata_block(extent)?,
            block::VALUE_NAMES if self.version == STRING_TABLE_VERSION => {}
            block::TYPES
            | block::ATTRIBUTE_LISTS
            | block::ATTRIBUTE_GROUPS
            | block::SYNC_SCOPES
            | block::VALUE_NAMES => {
                let mut reader = BlockReader::new(self.data, extent);
                while let Some(code) = reader.record(&self.index.info, &mut self.operands)? {
                    self.table_row(extent.id, code)?;
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn metadata_block(&mut self, extent: BlockExtent) -> Result<()> {
        let mut nodes = std::mem::take(&mut self.index.metadata);
        let mut attachments = std::mem::take(&mut self.index.attachments);
        let mut list_name = Vec::new();
        let take_other = |code: u32, operands: &[u64]| match (code, operands) {
            (metadata::KIND, &[kind @ ..=MAX_ATTACHMENT_KIND, ref name @ ..]) => {
                attachments.resize(attachments.len().max(kind as usize + 1), None);
                attachments[kind as usize] = Attachment::named(&bytes_of(name));
            }
            (metadata::NAME, name) => list_name = bytes_of(name),
            (metadata::NAMED_NODE, members) => {
                self.lists.push(NamedList { name: std::mem::take(&mut list_name), members: members.to_vec() });
            }
            _ => {}
        };
        self.index.read_metadata(self.data, extent, &mut self.operands, &mut nodes, take_other)?;
        self.index.metadata = nodes;
        self.index.attachments = attachments;
        Ok(())
    }

    /// Takes in a record of one of the blocks that are plain tables.
    fn table_row(&mut self, table: u64, code: u32) -> Result<()> {
        let index = &mut self.index;
        match (table, code, &self.operands[..]) {
            (block::TYPES, ty::COUNT | ty::STRUCT_NAME, _) => {}
            (block::TYPES, _, operands) => index.types.push(code, 0, operands),
            (block::ATTRIBUTE_LISTS, _, groups) => index.attribute_lists.push(code, 0, groups),
            (block::ATTRIBUTE_GROUPS, _, &[id, ref rest @ ..]) => {
                index.group_numbers.insert(id, index.attribute_groups.count());
                index.attribute_groups.push(code, 0, rest);
            }
            (block::SYNC_SCOPES, _, name) => index.sync_scopes.push(bytes_of(name)),
            (block::VALUE_NAMES, name::VALUE, &[value, ref name @ ..])
            | (block::VALUE_NAMES, name::FUNCTION, &[value, _, ref name @ ..]) => {
                let place = self.names.get_mut(value as usize).ok_or_else(|| damaged("a name belongs to nothing"))?;
                *place = self.old_names.len()..self.old_names.len() + name.len();
                self.old_names.extend(name.iter().map(|&byte| byte as u8));
            }
            _ => {}
        }
        Ok(())
    }

    fn add_entries(&mut self, string_table: &[u8]) -> Result<()> {
        let strings = if self.version == STRING_TABLE_VERSION { string_table } else { &self.old_names };
        let mut function_blocks = self.functions.iter().copied();
        let mut unnamed = 0;
        let mut bodies = Vec::with_capacity(self.names.len());
        self.contents.names.reserve(self.names.len());
        self.contents.entries.reserve(self.names.len());
        for (name, record) in self.names.iter().zip(self.index.globals.iter()) {
            let entry = self.index.entry(record)?;
            let name = strings.get(name.clone()).ok_or_else(|| damaged("it ends before its symbols' names"))?;
            if name.is_empty() {
                self.contents.add(format!("@{unnamed}").as_bytes(), entry)?;
                unnamed += 1;
            } else {
                self.contents.add(name, entry)?;
            }
            let mut body = None;
            if entry.defined && record.code == module::FUNCTION {
                body = Some(function_blocks.next().ok_or_else(|| damaged("a function's body is missing"))?);
            }
            bodies.push(body);
        }
        self.index.bodies = bodies;
        Ok(())
    }

    /// Takes in `llvm.used`, `llvm.global_ctors` and their kin.
    fn read_reserved_variables(&mut self) {
        let index = &self.index;
        for (entry, record) in (0..).zip(index.globals.iter()) {
            if record.code != module::VARIABLE || self.contents.entries[entry as usize].kind != EntryKind::Reserved {
                continue;
            }
            let &[_type, _flags, initializer @ (1..), ..] = record.operands else { continue };
            let members = index.members(initializer - 1).iter().copied();
            if let Some(phase) = Phase::of_list(self.contents.names.get(entry)) {
                self.contents.startup.extend(members.filter_map(|member| index.routine(phase, member)));
            } else {
                let entries: Vec<_> = members.filter_map(|member| index.entry_under_casts(member)).collect();
                self.contents.add_list(entry, &entries);
            }
        }
    }

    fn read_named_lists(&mut self) -> Result<()> {
        let nodes = BitcodeNodes { data: self.data, index: &self.index, local: &RecordList::default() };
        for list in &self.lists {
            for &member in &list.members {
                self.contents.add_named_node(&list.name, NodeId(member as u32), &nodes)?;
            }
        }
        Ok(())
    }
}
