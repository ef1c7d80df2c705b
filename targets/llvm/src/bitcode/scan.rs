//! The one pass over a bitcode file, which keeps all but the functions' blocks.

use std::ops::Range;

use heddle_components::prelude::*;

use super::Index;
use super::codes::{block, constant, metadata, module, name, ty};
use super::metadata::BitcodeNodes;
use super::stream::{Bits, BlockInfo, BlockReader, Extent, Item, Records, bytes_of, damaged, signed};
use crate::metadata::{Attachment, NodeId};
use crate::module::{Contents, Entry, EntryKind, address_space, offset_alias};
use crate::startup::{Phase, Routine};

const MAGIC: &[u8] = b"BC\xc0\xde";
const WRAPPER: &[u8] = b"\xde\xc0\x17\x0b";
const PTX_KERNEL: u64 = 71;
const PRIVATE: u64 = 9;

pub fn is_bitcode(data: &[u8]) -> bool {
    data.starts_with(MAGIC) || data.starts_with(WRAPPER)
}

fn unwrapped(data: &[u8]) -> Option<Range<usize>> {
    if !data.starts_with(WRAPPER) {
        return Some(0..data.len());
    }
    let field = |at: usize| Some(u32::from_le_bytes(*data.get(at..)?.first_chunk()?) as usize);
    let span = field(8)?..field(8)?.checked_add(field(12)?)?;
    data.get(span.clone())?.starts_with(MAGIC).then_some(span)
}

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
    /// From version 2 on, names are in the string table.
    version: u64,
    /// By entry: where its name is, in the string table or before that in `old_names`.
    names: Vec<Range<usize>>,
    old_names: Vec<u8>,
    functions: Vec<Extent>,
    /// The members of named metadata lists.
    lists: Vec<(Vec<u8>, Vec<u64>)>,
}

impl Index {
    pub fn scan(file: &[u8], contents: &mut Contents) -> Result<Self> {
        let span = unwrapped(file).ok_or_else(|| damaged("its wrapper holds no bitcode"))?;
        let data = &file[span.clone()];
        let (mut bits, mut module, mut strings) = (Bits { data, at: 32 }, None, &[][..]);
        // Padding may follow the last block.
        while bits.fixed(2) == 1 {
            let extent = bits.block_header(data.len() * 8)?;
            if extent.id == block::MODULE && module.replace(extent).is_some() {
                return Err(Error::unsupported("the bitcode holds several modules; give each as a file of its own"));
            }
            if extent.id == block::STRING_TABLE {
                let mut reader = BlockReader::new(data, extent);
                reader.record(&BlockInfo::default(), &mut Vec::new())?;
                strings = &data[reader.blob];
            }
        }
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
        scanner.module(module.ok_or_else(|| damaged("it ends before a module"))?)?;
        scanner.add_entries(strings)?;
        scanner.resolve_references()?;
        Ok(scanner.index)
    }

    /// The entry that a constant is, or is a cast of.
    pub(super) fn entry_under_casts(&self, mut value: u64) -> Option<u32> {
        for _ in 0..heddle_components::limits::NESTING {
            let Some(number) = value.checked_sub(self.globals.count()) else { return Some(value as u32) };
            value = *self.constants.get(number).filter(|record| record.code == constant::CAST)?.operands.get(2)?;
        }
        None
    }

    /// The constructor or destructor that a member of their list stands for, unless its function is null.
    fn routine(&self, phase: Phase, member: u64) -> Option<Routine> {
        let record = |value: u64| self.constants.get(value.checked_sub(self.globals.count())?);
        let member = record(member).filter(|member| member.code == constant::AGGREGATE)?;
        let &[priority, function, ..] = member.operands else { return None };
        let priority = record(priority)?.operands.first().map_or(0, |&stored| signed(stored) as u32);
        Some(Routine { phase, priority, entry: self.entry_under_casts(function)? })
    }

    /// Adds the records of a block of constants to `constants`, each with its type.
    pub(super) fn read_constants(
        &self,
        data: &[u8],
        extent: Extent,
        operands: &mut Vec<u64>,
        constants: &mut Records,
    ) -> Result<()> {
        let (mut reader, mut ty) = (BlockReader::new(data, extent), u32::MAX);
        while let Some(code) = reader.record(&self.info, operands)? {
            match (code, &operands[..]) {
                (constant::SET_TYPE, &[number]) => ty = number as u32,
                _ => constants.push(code, ty, operands),
            }
        }
        Ok(())
    }
}

impl Scanner<'_> {
    fn module(&mut self, extent: Extent) -> Result<()> {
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
            (module::VERSION, &[version @ ..=2]) => self.version = version,
            (module::VERSION, _) => return Err(Error::unsupported("the bitcode has a newer format than Heddle knows")),
            (module::TRIPLE, triple) => self.contents.set_triple(&bytes_of(triple))?,
            (module::DATA_LAYOUT, layout) => self.contents.set_layout(&bytes_of(layout))?,
            (module::ASM, text) => self.contents.add_assembly(&bytes_of(text)),
            (module::IFUNC, _) => return Err(Error::unsupported("`ifunc` is not supported")),
            (module::VARIABLE | module::FUNCTION | module::ALIAS | module::OLD_ALIAS, operands) => {
                let (name, rest) = match operands {
                    &[start, length, ref rest @ ..] if self.version == 2 => {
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

    fn block(&mut self, extent: Extent) -> Result<()> {
        let (index, operands) = (&mut self.index, &mut self.operands);
        match extent.id {
            block::FUNCTION => self.functions.push(extent),
            block::INFO => index.info = BlockInfo::read(self.data, extent)?,
            block::CONSTANTS => {
                let mut constants = std::mem::take(&mut index.constants);
                index.read_constants(self.data, extent, operands, &mut constants)?;
                index.constants = constants;
            }
            block::METADATA | block::METADATA_KINDS => {
                let (mut records, mut kinds, mut name) = (std::mem::take(&mut index.metadata), Vec::new(), Vec::new());
                index.read_metadata(self.data, extent, operands, &mut records, |code, operands| {
                    match (code, operands) {
                        (metadata::KIND, &[kind @ ..4096, ref name @ ..]) => {
                            kinds.push((kind as usize, bytes_of(name)))
                        }
                        (metadata::NAME, _) => name = bytes_of(operands),
                        (metadata::NAMED_NODE, _) => self.lists.push((std::mem::take(&mut name), operands.to_vec())),
                        _ => {}
                    }
                })?;
                index.metadata = records;
                for (kind, name) in kinds {
                    index.attachments.resize(index.attachments.len().max(kind + 1), None);
                    index.attachments[kind] = Attachment::named(&name);
                }
            }
            block::VALUE_NAMES if self.version == 2 => {}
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

    fn add_entries(&mut self, strings: &[u8]) -> Result<()> {
        let strings = if self.version == 2 { strings } else { &self.old_names };
        let (mut functions, mut unnamed) = (self.functions.iter().copied(), 0..);
        self.contents.names.reset(self.names.len());
        for (name, record) in self.names.iter().zip((0..).map_while(|value| self.index.globals.get(value))) {
            let (kind, space, defined, number) = match (record.code, record.operands) {
                (module::FUNCTION, &[_, convention, is_declaration, linkage, _, ..]) => {
                    let kind = if convention == PTX_KERNEL { EntryKind::Kernel } else { EntryKind::Function };
                    (kind, 0, is_declaration == 0, linkage)
                }
                (module::VARIABLE, &[_, flags, initializer, linkage, _, ..]) if flags & 2 != 0 => {
                    (EntryKind::Variable, flags >> 2, initializer != 0, linkage)
                }
                (module::ALIAS, &[_, space, target, linkage, ..]) => (
                    EntryKind::Alias(self.index.entry_under_casts(target).ok_or_else(offset_alias)?),
                    space,
                    true,
                    linkage,
                ),
                _ => return Err(damaged("a symbol's record is malformed, or older than LLVM 3.8")),
            };
            let mut entry = Entry::new(kind, linkage(number), address_space(space)?, defined);
            entry.private = number == PRIVATE;
            match strings.get(name.clone()).ok_or_else(|| damaged("it ends before its symbols' names"))? {
                b"" => self.contents.add(format!("@{}", unnamed.next().unwrap_or(0)).as_bytes(), entry)?,
                name => self.contents.add(name, entry)?,
            };
            self.index.bodies.push(match defined && record.code == module::FUNCTION {
                true => Some(functions.next().ok_or_else(|| damaged("a function's body is missing"))?),
                false => None,
            });
        }
        Ok(())
    }

    fn resolve_references(&mut self) -> Result<()> {
        let index = &self.index;
        for (record, entry) in (0..).map_while(|value| index.globals.get(value)).zip(0u32..) {
            if record.code == module::VARIABLE && self.contents.entries[entry as usize].kind == EntryKind::Reserved {
                let list =
                    record.operands[2].checked_sub(1 + index.globals.count()).and_then(|it| index.constants.get(it));
                let members =
                    list.filter(|list| list.code == constant::AGGREGATE).map_or(&[][..], |list| list.operands);
                if let Some(phase) = Phase::of_list(self.contents.names.get(entry)) {
                    self.contents.startup.extend(members.iter().filter_map(|&member| index.routine(phase, member)));
                } else {
                    let members: Vec<_> = members.iter().filter_map(|&it| index.entry_under_casts(it)).collect();
                    self.contents.add_list(entry, &members);
                }
            }
        }
        let nodes = BitcodeNodes { data: self.data, index, local: &Records::default() };
        for (name, members) in &self.lists {
            members.iter().try_for_each(|&member| self.contents.add_named_node(name, NodeId(member as u32), &nodes))?;
        }
        Ok(())
    }
}
