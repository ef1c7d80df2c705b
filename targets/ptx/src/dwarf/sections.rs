//! The encoding of DWARF 2: entries and their abbreviations, printed as PTX's `.section` directives.
//!
//! ptxas fills in addresses from labels, which no library that writes whole sections can leave room for.

use gimli::constants::*;
use gimli::leb128::write::Leb128;
use heddle_components::prelude::*;

use crate::emitted::{FRAME_NAME, ScopeLabel};
use crate::text::put;

/// The value of an attribute.
#[derive(Clone, Copy)]
pub enum Datum<'a> {
    Number(u64),
    Signed(i64),
    Flag,
    Text(&'a str),
    /// Another entry, by the number that it is given with [`Sections::define`].
    Entry(usize),
    Code(ScopeLabel),
    LineTable,
    /// An offset in the frame with this number.
    Stack {
        frame: usize,
        offset: u64,
    },
    /// An offset from the start of a struct.
    Member(u64),
    /// The function's canonical frame address.
    FrameBase,
}

pub type DwarfAttribute<'a> = (DwAt, Datum<'a>);

impl Datum<'_> {
    fn form(self) -> DwForm {
        match self {
            Self::Code(_) => DW_FORM_addr,
            Self::Number(0..0x100) => DW_FORM_data1,
            Self::Number(0x100..0x1_0000) => DW_FORM_data2,
            Self::Number(_) => DW_FORM_udata,
            Self::LineTable => DW_FORM_data4,
            Self::Text(_) => DW_FORM_string,
            Self::Stack { .. } | Self::Member(_) | Self::FrameBase => DW_FORM_block1,
            Self::Flag => DW_FORM_flag,
            Self::Signed(_) => DW_FORM_sdata,
            Self::Entry(_) => DW_FORM_ref4,
        }
    }
}

/// What ptxas fills in.
#[derive(Clone, Copy)]
enum Symbolic {
    Abbreviations,
    LineTable,
    Code(ScopeLabel),
    Frame(usize),
}

const ADDRESS_BYTES: usize = 8;
/// Of an offset in a section, and of the unit's length.
const OFFSET_BYTES: usize = 4;

impl Symbolic {
    fn size(self) -> usize {
        if matches!(self, Self::Abbreviations | Self::LineTable) { OFFSET_BYTES } else { ADDRESS_BYTES }
    }
}

#[derive(Default)]
pub struct Sections {
    info: Vec<u8>,
    /// Each after its place in `info`.
    symbolic: Vec<(usize, Symbolic)>,
    abbreviations: Vec<u8>,
    /// The code of each abbreviation, by its bytes.
    codes: FastMap<Vec<u8>, u64>,
    /// By number: where each entry starts.
    entries: Vec<u32>,
    references: Vec<EntryReference>,
}

struct EntryReference {
    at: usize,
    entry: usize,
}

fn put_unsigned(out: &mut Vec<u8>, number: impl Into<u64>) {
    out.extend_from_slice(Leb128::unsigned(number.into()).bytes());
}

fn put_bytes(out: &mut Vec<u8>, bytes: &[u8]) {
    const PER_LINE: usize = 32;
    for line in bytes.chunks(PER_LINE) {
        for (index, &byte) in line.iter().enumerate() {
            put!(out, if index == 0 { ".b8 " } else { "," }, u32::from(byte));
        }
        put!(out, "\n");
    }
}

impl Sections {
    /// Starts with the unit's header.
    pub fn new() -> Self {
        const VERSION: u16 = 2;
        let mut sections = Self::default();
        // The length is written last.
        sections.info.extend([0; OFFSET_BYTES]);
        sections.info.extend(VERSION.to_le_bytes());
        sections.leave_room(Symbolic::Abbreviations);
        sections.info.push(ADDRESS_BYTES as u8);
        sections
    }

    /// Gives the next entry a number.
    pub fn define(&mut self, number: usize) {
        self.entries.resize(self.entries.len().max(number + 1), 0);
        self.entries[number] = self.info.len() as u32;
    }

    /// Writes an entry. One that has children is ended by [`Self::close`].
    pub fn entry(&mut self, tag: u16, has_children: bool, attributes: &[DwarfAttribute]) {
        let mut abbreviation = Vec::new();
        put_unsigned(&mut abbreviation, tag);
        abbreviation.push(if has_children { DW_CHILDREN_yes.0 } else { DW_CHILDREN_no.0 });
        for &(name, datum) in attributes {
            put_unsigned(&mut abbreviation, name.0);
            put_unsigned(&mut abbreviation, datum.form().0);
        }
        abbreviation.extend([0, 0]);
        let next_code = self.codes.len() as u64 + 1;
        let code = *self.codes.entry(abbreviation).or_insert_with_key(|abbreviation| {
            put_unsigned(&mut self.abbreviations, next_code);
            self.abbreviations.extend(abbreviation);
            next_code
        });
        put_unsigned(&mut self.info, code);
        for &(_, datum) in attributes {
            self.datum(datum);
        }
    }

    pub fn close(&mut self) {
        self.info.push(0);
    }

    fn datum(&mut self, datum: Datum) {
        match datum {
            Datum::Number(number @ 0..0x100) => self.info.push(number as u8),
            Datum::Number(number @ 0x100..0x1_0000) => self.info.extend((number as u16).to_le_bytes()),
            Datum::Number(number) => put_unsigned(&mut self.info, number),
            Datum::Signed(number) => self.info.extend_from_slice(Leb128::signed(number).bytes()),
            Datum::Flag => self.info.push(1),
            Datum::Text(text) => self.info.extend(text.bytes().filter(|&byte| byte != 0).chain([0])),
            Datum::Entry(entry) => {
                self.references.push(EntryReference { at: self.info.len(), entry });
                self.info.extend([0; OFFSET_BYTES]);
            }
            Datum::Code(label) => self.leave_room(Symbolic::Code(label)),
            Datum::LineTable => self.leave_room(Symbolic::LineTable),
            Datum::FrameBase => self.info.extend([1, DW_OP_call_frame_cfa.0]),
            Datum::Stack { frame, offset } => self.location(Some(frame), offset),
            Datum::Member(offset) => self.location(None, offset),
        }
    }

    /// A block with an expression that adds `offset` to a frame's address, or else to the one that it is given.
    fn location(&mut self, frame: Option<usize>, offset: u64) {
        let length_at = self.info.len();
        self.info.push(0);
        if let Some(frame) = frame {
            self.info.push(DW_OP_addr.0);
            self.leave_room(Symbolic::Frame(frame));
        }
        self.info.push(DW_OP_plus_uconst.0);
        put_unsigned(&mut self.info, offset);
        self.info[length_at] = (self.info.len() - length_at - 1) as u8;
    }

    fn leave_room(&mut self, symbolic: Symbolic) {
        self.symbolic.push((self.info.len(), symbolic));
        self.info.resize(self.info.len() + symbolic.size(), 0);
    }

    pub fn print(mut self, out: &mut Vec<u8>) {
        for &EntryReference { at, entry } in &self.references {
            self.info[at..at + OFFSET_BYTES].copy_from_slice(&self.entries[entry].to_le_bytes());
        }
        self.abbreviations.push(0);
        put!(out, ".section .debug_abbrev\n{\n");
        put_bytes(out, &self.abbreviations);
        put!(out, "}\n.section .debug_info\n{\n.b32 ", self.info.len() - OFFSET_BYTES, "\n");
        let mut done = OFFSET_BYTES;
        for &(at, symbolic) in &self.symbolic {
            put_bytes(out, &self.info[done..at]);
            done = at + symbolic.size();
            match symbolic {
                Symbolic::Abbreviations => put!(out, ".b32 .debug_abbrev\n"),
                Symbolic::LineTable => put!(out, ".b32 .debug_line\n"),
                Symbolic::Code(label) => put!(out, ".b64 ", label, "\n"),
                Symbolic::Frame(number) => put!(out, ".b64 ", FRAME_NAME, number, "\n"),
            }
        }
        put_bytes(out, &self.info[done..]);
        put!(out, "}\n");
    }
}
