//! The sections and symbols of an ELF file. Each function gives `None` where the file is not as it should be.

use std::collections::HashMap;
use std::ffi::CStr;

const SYMBOL_TABLE: u32 = 2;
const NO_BITS: u32 = 8;
const CUDA_MACHINE: u16 = 190;

/// Takes little-endian numbers from the front of some bytes.
pub struct Reader<'b>(pub &'b [u8]);

impl<'b> Reader<'b> {
    fn take(&mut self, count: usize) -> Option<&'b [u8]> {
        self.0.split_off(..count)
    }

    fn array<const N: usize>(&mut self) -> Option<[u8; N]> {
        self.take(N)?.try_into().ok()
    }

    pub fn half(&mut self) -> Option<u16> {
        self.array().map(u16::from_le_bytes)
    }

    pub fn word(&mut self) -> Option<u32> {
        self.array().map(u32::from_le_bytes)
    }

    pub fn long(&mut self) -> Option<u64> {
        self.array().map(u64::from_le_bytes)
    }
}

pub struct Section<'b> {
    pub name: &'b str,
    pub bytes: &'b [u8],
    size: u64,
    name_offset: u32,
    kind: u32,
    link: u32,
}

pub struct Symbol<'b> {
    pub name: &'b str,
    pub is_function: bool,
    pub other: u8,
    pub section: usize,
    pub value: u64,
    pub size: u64,
}

pub struct Elf<'b> {
    pub sections: Vec<Section<'b>>,
    pub symbols: Vec<Symbol<'b>>,
    by_name: HashMap<&'b str, usize>,
}

fn string_at(table: &[u8], offset: u32) -> Option<&str> {
    CStr::from_bytes_until_nul(table.get(offset as usize..)?).ok()?.to_str().ok()
}

impl<'b> Elf<'b> {
    pub fn read(file: &'b [u8]) -> Option<Self> {
        let at = |offset: usize| file.get(offset..).map(Reader);
        let architecture = at(0x30)?.word()? >> 8 & 0xff;
        if !file.starts_with(b"\x7fELF\x02\x01") || at(0x12)?.half()? != CUDA_MACHINE || architecture != 90 {
            return None;
        }
        let mut table = at(at(0x28)?.long()? as usize)?;
        let mut sections = Vec::new();
        for _ in 0..at(0x3c)?.half()? {
            let mut header = Reader(table.take(64)?);
            let (name_offset, kind, _, _) = (header.word()?, header.word()?, header.long()?, header.long()?);
            let (offset, size, link) = (header.long()?, header.long()?, header.word()?);
            let bytes = if kind == NO_BITS { &[] } else { at(offset as usize)?.take(size as usize)? };
            sections.push(Section { name: "", bytes, size, name_offset, kind, link });
        }
        let names = sections.get(usize::from(at(0x3e)?.half()?))?.bytes;
        for section in &mut sections {
            section.name = string_at(names, section.name_offset)?;
        }

        let table = sections.iter().find(|section| section.kind == SYMBOL_TABLE)?;
        let names = sections.get(table.link as usize)?.bytes;
        let mut symbols = Vec::new();
        for mut entry in table.bytes.chunks(24).map(Reader) {
            let (name, [kind, other]) = (string_at(names, entry.word()?)?, entry.array()?);
            let (section, value, size) = (entry.half()?.into(), entry.long()?, entry.long()?);
            symbols.push(Symbol { name, is_function: kind & 15 == 2, other, section, value, size });
        }
        let by_name = sections.iter().map(|section| section.name).zip(0..).collect();
        Some(Self { sections, symbols, by_name })
    }

    /// Empty where there is no such section.
    pub fn bytes_of(&self, name: &str) -> &'b [u8] {
        self.by_name.get(name).map_or(&[], |&index| self.sections[index].bytes)
    }

    pub fn size_of(&self, name: &str) -> u64 {
        self.by_name.get(name).map_or(0, |&index| self.sections[index].size)
    }

    /// The number and the value of each record in a section such as `.nv.info`.
    pub fn records(&self, name: &str) -> Option<Vec<(u8, Reader<'b>)>> {
        const HAS_LENGTH: u8 = 4;
        let mut rest = Reader(self.bytes_of(name));
        let mut records = Vec::new();
        while !rest.0.is_empty() {
            let [form, attribute] = rest.array()?;
            let length = if form == HAS_LENGTH { rest.half()? } else { 2 };
            records.push((attribute, Reader(rest.take(length.into())?)));
        }
        Some(records)
    }
}
