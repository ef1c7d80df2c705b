//! An ELF file as the CUDA driver takes it: sections, symbols, and segments over the sections that are loaded.

use heddle_components::prelude::{Error, Result};

pub const PROGRAM_DATA: u32 = 1;
pub const RELOCATIONS: u32 = 4;
pub const NOTE: u32 = 7;
pub const NO_BITS: u32 = 8;
const SYMBOL_TABLE: u32 = 2;
const STRING_TABLE: u32 = 3;

pub const WRITABLE: u64 = 1;
pub const ALLOCATED: u64 = 2;
pub const EXECUTABLE: u64 = 4;
/// `Section::info` is the index of a section.
pub const INFO_LINK: u64 = 0x40;

/// The index of the symbol table.
pub const SYMBOLS: u32 = 3;
/// Higher indices have meanings of their own.
const MOST_SECTIONS: usize = 0xff00;

#[derive(Default)]
pub struct Section {
    pub name: String,
    pub kind: u32,
    pub flags: u64,
    pub link: u32,
    pub info: u32,
    pub alignment: u64,
    pub entry_bytes: u64,
    pub bytes: Vec<u8>,
    /// Of a section that has no bytes in the file.
    pub size: u64,
}

impl Section {
    pub fn new(name: impl Into<String>, kind: u32, flags: u64, alignment: u64) -> Self {
        Self { name: name.into(), kind, flags, alignment, ..Self::default() }
    }

    fn size(&self) -> u64 {
        self.size.max(self.bytes.len() as u64)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Binding {
    Local,
    Global,
    Weak,
}

#[derive(Clone, Copy)]
pub enum SymbolType {
    None,
    Object,
    Function,
    Section,
}

pub struct Symbol {
    pub name: String,
    pub binding: Binding,
    pub ty: SymbolType,
    pub other: u8,
    /// 0 for one that the driver supplies.
    pub section: u32,
    pub value: u64,
    pub size: u64,
}

impl Symbol {
    pub fn new(name: impl Into<String>, binding: Binding, ty: SymbolType, section: u32) -> Self {
        Self { name: name.into(), binding, ty, other: 0, section, value: 0, size: 0 }
    }
}

/// Appends numbers in little-endian order.
macro_rules! put {
    ($out:expr, $($number:expr),+ $(,)?) => {{
        $($out.extend_from_slice(&$number.to_le_bytes());)+
    }};
}
pub(crate) use put;

pub struct Elf {
    pub sections: Vec<Section>,
    symbols: Vec<Symbol>,
}

impl Elf {
    pub fn new() -> Self {
        let symbols = Section { link: 2, entry_bytes: 24, ..Section::new(".symtab", SYMBOL_TABLE, 0, 8) };
        let strings = |name| Section::new(name, STRING_TABLE, 0, 1);
        let sections = vec![Section::default(), strings(".shstrtab"), strings(".strtab"), symbols];
        Self { sections, symbols: vec![Symbol::new("", Binding::Local, SymbolType::None, 0)] }
    }

    /// Sections that are loaded with the same permissions should follow each other.
    pub fn add_section(&mut self, section: Section) -> u32 {
        self.sections.push(section);
        self.sections.len() as u32 - 1
    }

    pub fn section(&mut self, index: u32) -> &mut Section {
        &mut self.sections[index as usize]
    }

    /// The local symbols must come first.
    pub fn add_symbol(&mut self, symbol: Symbol) -> u32 {
        self.symbols.push(symbol);
        self.symbols.len() as u32 - 1
    }

    pub fn add_section_symbol(&mut self, section: u32) -> u32 {
        self.add_symbol(Symbol::new(
            self.sections[section as usize].name.clone(),
            Binding::Local,
            SymbolType::Section,
            section,
        ))
    }

    fn write_symbols(&mut self) {
        let mut names = vec![0];
        let mut table = Vec::with_capacity(24 * self.symbols.len());
        for symbol in &self.symbols {
            let kind = (symbol.binding as u8) << 4 | symbol.ty as u8;
            put!(
                table,
                add_string(&mut names, &symbol.name),
                kind,
                symbol.other,
                symbol.section as u16,
                symbol.value,
                symbol.size
            );
        }
        self.sections[2].bytes = names;
        let locals = self.symbols.iter().take_while(|symbol| symbol.binding == Binding::Local).count() as u32;
        let section = self.section(SYMBOLS);
        section.bytes = table;
        section.info = locals;
    }

    /// `target_note` is the index of the section that names the target.
    pub fn write(mut self, target_note: u32) -> Result<Vec<u8>> {
        const HEADER_BYTES: usize = 64;
        if self.sections.len() >= MOST_SECTIONS {
            return Err(Error::limit("the module has more kernels than a cubin has room for"));
        }
        self.write_symbols();
        let mut names = vec![0];
        let name_offsets: Vec<_> = self.sections.iter().map(|section| add_string(&mut names, &section.name)).collect();
        self.sections[1].bytes = names;

        let mut out = Vec::with_capacity(self.sections.iter().map(|section| section.bytes.len() + 256).sum());
        out.resize(HEADER_BYTES, 0);
        let mut offsets = vec![0];
        for section in &self.sections[1..] {
            if section.kind != NO_BITS {
                out.resize(out.len().next_multiple_of(section.alignment.max(1) as usize), 0);
            }
            offsets.push(out.len() as u64);
            out.extend_from_slice(&section.bytes);
        }
        out.resize(out.len().next_multiple_of(8), 0);
        let section_table = out.len() as u64;
        for ((section, name), offset) in self.sections.iter().zip(name_offsets).zip(&offsets) {
            put!(out, name, section.kind, section.flags, 0u64, offset, section.size());
            put!(out, section.link, section.info, section.alignment, section.entry_bytes);
        }
        let segment_table = out.len() as u64;
        let segments = self.segments(&offsets, segment_table);
        for segment in &segments {
            put!(
                out,
                segment.kind,
                segment.permissions,
                segment.offset,
                0u64,
                0u64,
                segment.stored,
                segment.size,
                8u64
            );
        }

        let mut header = Vec::from(*b"\x7fELF\x02\x01\x01\x41\x08\0\0\0\0\0\0\0");
        const EXECUTABLE_FILE: u16 = 2;
        const CUDA_MACHINE: u16 = 190;
        const FLAGS_FOR_SM_90: u32 = 0x5a04;
        let flags = target_note << 24 | FLAGS_FOR_SM_90;
        put!(header, EXECUTABLE_FILE, CUDA_MACHINE, 1u32, 0u64, segment_table, section_table, flags);
        put!(
            header,
            HEADER_BYTES as u16,
            SEGMENT_BYTES as u16,
            segments.len() as u16,
            64u16,
            self.sections.len() as u16,
            1u16
        );
        out[..HEADER_BYTES].copy_from_slice(&header);
        Ok(out)
    }

    /// Two for their own table, and one for each run of loaded sections that have the same permissions.
    fn segments(&self, offsets: &[u64], table: u64) -> Vec<Segment> {
        const LOADED: u32 = 1;
        const TABLE: u32 = 6;
        const READABLE: u32 = 4;
        let mut segments: Vec<_> = [TABLE, LOADED]
            .map(|kind| Segment { kind, permissions: READABLE, offset: table, stored: 0, size: 0 })
            .into();
        let mut previous = None;
        for (section, &offset) in
            self.sections.iter().zip(offsets).filter(|(section, _)| section.flags & ALLOCATED != 0)
        {
            let permissions =
                READABLE | u32::from(section.flags & WRITABLE != 0) << 1 | u32::from(section.flags & EXECUTABLE != 0);
            if previous.replace(permissions) != Some(permissions) {
                segments.push(Segment { kind: LOADED, permissions, offset, stored: 0, size: 0 });
            }
            let Some(segment) = segments.last_mut() else { continue };
            if section.kind == NO_BITS {
                segment.size = segment.size.next_multiple_of(section.alignment) + section.size;
            } else {
                segment.stored = offset - segment.offset + section.size();
                segment.size = segment.stored;
            }
        }
        let bytes = SEGMENT_BYTES * segments.len() as u64;
        for segment in &mut segments[..2] {
            (segment.stored, segment.size) = (bytes, bytes);
        }
        segments
    }
}

const SEGMENT_BYTES: u64 = 56;

struct Segment {
    kind: u32,
    permissions: u32,
    offset: u64,
    stored: u64,
    size: u64,
}

/// Returns its offset in the table.
pub fn add_string(table: &mut Vec<u8>, text: &str) -> u32 {
    if text.is_empty() {
        return 0;
    }
    table.extend_from_slice(text.as_bytes());
    table.push(0);
    (table.len() - text.len() - 1) as u32
}
