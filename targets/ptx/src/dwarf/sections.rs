//! The encoding of DWARF 2: entries and their abbreviations, printed as PTX's `.section` directives.

use heddle_components::prelude::*;

use crate::emitted::{FRAME_NAME, ScopeLabel};
use crate::text::put;

/// DWARF's numbers for attributes.
pub mod at {
    pub const LOCATION: u16 = 0x02;
    pub const NAME: u16 = 0x03;
    pub const BYTE_SIZE: u16 = 0x0b;
    pub const BIT_SIZE: u16 = 0x0d;
    pub const LINE_TABLE: u16 = 0x10;
    pub const LOW_PC: u16 = 0x11;
    pub const HIGH_PC: u16 = 0x12;
    pub const LANGUAGE: u16 = 0x13;
    pub const DISCRIMINATOR: u16 = 0x15;
    pub const DISCRIMINATOR_VALUE: u16 = 0x16;
    pub const CONSTANT: u16 = 0x1c;
    pub const INLINE: u16 = 0x20;
    pub const PRODUCER: u16 = 0x25;
    pub const ORIGIN: u16 = 0x31;
    pub const ADDRESS_CLASS: u16 = 0x33;
    pub const ARTIFICIAL: u16 = 0x34;
    pub const COUNT: u16 = 0x37;
    pub const MEMBER_LOCATION: u16 = 0x38;
    pub const FILE: u16 = 0x3a;
    pub const LINE: u16 = 0x3b;
    pub const DECLARATION: u16 = 0x3c;
    pub const ENCODING: u16 = 0x3e;
    pub const EXTERNAL: u16 = 0x3f;
    pub const FRAME_BASE: u16 = 0x40;
    pub const TYPE: u16 = 0x49;
    pub const CALL_FILE: u16 = 0x58;
    pub const CALL_LINE: u16 = 0x59;
    pub const BIT_OFFSET: u16 = 0x6b;
    pub const LINKAGE_NAME: u16 = 0x2007;
}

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
    Stack(usize, u64),
    /// An offset from the start of a struct.
    Member(u64),
    /// The function's canonical frame address.
    FrameBase,
}

/// What ptxas fills in.
#[derive(Clone, Copy)]
enum Address {
    Abbreviations,
    LineTable,
    Code(ScopeLabel),
    Frame(usize),
}

pub struct Sections {
    info: Vec<u8>,
    addresses: Vec<(usize, Address)>,
    abbreviations: Vec<u8>,
    codes: FastMap<Vec<u8>, u64>,
    /// By number, where each entry starts; and where entries are referred to.
    entries: Vec<u32>,
    references: Vec<(usize, usize)>,
}

fn put_unsigned(out: &mut Vec<u8>, mut number: u64) {
    while number >= 0x80 {
        out.push(number as u8 | 0x80);
        number >>= 7;
    }
    out.push(number as u8);
}

fn put_signed(out: &mut Vec<u8>, mut number: i64) {
    while !(-0x40..0x40).contains(&number) {
        out.push(number as u8 | 0x80);
        number >>= 7;
    }
    out.push(number as u8 & 0x7f);
}

fn put_bytes(out: &mut Vec<u8>, bytes: &[u8]) {
    for line in bytes.chunks(32) {
        line.iter().enumerate().for_each(|(at, &byte)| put!(out, if at == 0 { ".b8 " } else { "," }, u32::from(byte)));
        put!(out, "\n");
    }
}

impl Datum<'_> {
    fn form(self) -> u8 {
        match self {
            Self::Code(_) => 0x01,
            Self::Number(0..0x100) => 0x0b,
            Self::Number(0x100..0x1_0000) => 0x05,
            Self::Number(_) => 0x0f,
            Self::LineTable => 0x06,
            Self::Text(_) => 0x08,
            Self::Stack(..) | Self::Member(_) | Self::FrameBase => 0x0a,
            Self::Flag => 0x0c,
            Self::Signed(_) => 0x0d,
            Self::Entry(_) => 0x13,
        }
    }
}

impl Sections {
    /// Starts with the unit's header: its length, the version, where the abbreviations are, and an address's size.
    pub fn new() -> Self {
        let (info, addresses) = (vec![0, 0, 0, 0, 2, 0, 0, 0, 0, 0, 8], vec![(6, Address::Abbreviations)]);
        let (abbreviations, codes, entries, references) = Default::default();
        Self { info, addresses, abbreviations, codes, entries, references }
    }

    /// Gives the next entry a number.
    pub fn define(&mut self, number: usize) {
        self.entries.resize(self.entries.len().max(number + 1), 0);
        self.entries[number] = self.info.len() as u32;
    }

    /// Writes an entry. One that has children is ended by [`Self::close`].
    pub fn entry(&mut self, tag: u16, has_children: bool, attributes: &[(u16, Datum)]) {
        let mut shape = Vec::new();
        put_unsigned(&mut shape, tag.into());
        shape.push(has_children.into());
        for &(attribute, datum) in attributes {
            put_unsigned(&mut shape, attribute.into());
            shape.push(datum.form());
        }
        let next = self.codes.len() as u64 + 1;
        let code = *self.codes.entry(shape).or_insert_with_key(|shape| {
            put_unsigned(&mut self.abbreviations, next);
            self.abbreviations.extend(shape.iter().chain(&[0, 0]));
            next
        });
        put_unsigned(&mut self.info, code);
        attributes.iter().for_each(|&(_, datum)| self.datum(datum));
    }

    pub fn close(&mut self) {
        self.info.push(0);
    }

    fn datum(&mut self, datum: Datum) {
        const ADDRESS: u8 = 0x03;
        const PLUS: u8 = 0x23;
        const FRAME_ADDRESS: u8 = 0x9c;
        let start = self.info.len();
        match datum {
            Datum::Number(number @ 0..0x100) => self.info.push(number as u8),
            Datum::Number(number @ 0x100..0x1_0000) => self.info.extend((number as u16).to_le_bytes()),
            Datum::Number(number) => put_unsigned(&mut self.info, number),
            Datum::Signed(number) => put_signed(&mut self.info, number),
            Datum::Flag => self.info.push(1),
            Datum::Text(text) => self.info.extend(text.bytes().filter(|&byte| byte != 0).chain([0])),
            Datum::Entry(number) => {
                self.references.push((start, number));
                self.info.extend([0; 4]);
            }
            Datum::Code(label) => self.address(Address::Code(label)),
            Datum::LineTable => self.address(Address::LineTable),
            Datum::FrameBase => self.info.extend([1, FRAME_ADDRESS]),
            Datum::Stack(_, offset) | Datum::Member(offset) => {
                self.info.push(0);
                if let Datum::Stack(frame, _) = datum {
                    self.info.push(ADDRESS);
                    self.address(Address::Frame(frame));
                }
                self.info.push(PLUS);
                put_unsigned(&mut self.info, offset);
                self.info[start] = (self.info.len() - start - 1) as u8;
            }
        }
    }

    fn address(&mut self, address: Address) {
        self.addresses.push((self.info.len(), address));
        self.info.resize(self.info.len() + address.size(), 0);
    }

    pub fn print(mut self, out: &mut Vec<u8>) {
        for &(at, number) in &self.references {
            self.info[at..at + 4].copy_from_slice(&self.entries[number].to_le_bytes());
        }
        self.abbreviations.push(0);
        put!(out, ".section .debug_abbrev\n{\n");
        put_bytes(out, &self.abbreviations);
        put!(out, "}\n.section .debug_info\n{\n.b32 ", self.info.len() - 4, "\n");
        let mut done = 4;
        for &(at, address) in &self.addresses {
            put_bytes(out, &self.info[done..at]);
            done = at + address.size();
            match address {
                Address::Abbreviations => put!(out, ".b32 .debug_abbrev\n"),
                Address::LineTable => put!(out, ".b32 .debug_line\n"),
                Address::Code(label) => put!(out, ".b64 ", label, "\n"),
                Address::Frame(number) => put!(out, ".b64 ", FRAME_NAME, number, "\n"),
            }
        }
        put_bytes(out, &self.info[done..]);
        put!(out, "}\n");
    }
}

impl Address {
    fn size(self) -> usize {
        if matches!(self, Self::Abbreviations | Self::LineTable) { 4 } else { 8 }
    }
}
