//! LLVM's bitstream container: blocks, abbreviations and records.

use std::ops::Range;

use heddle_components::prelude::*;

#[cold]
pub fn damaged(what: &str) -> Error {
    Error::invalid(format!("the bitcode is damaged: {what}"))
}

#[cold]
fn truncated() -> Error {
    damaged("a block or record runs past its end")
}

#[cold]
fn malformed_abbreviation() -> Error {
    damaged("an abbreviation is malformed")
}

/// What is left of a 64-bit load that starts at any bit.
const PEEKED_BITS: u8 = 57;

/// The characters of `Encoding::Letter`.
const LETTERS: &[u8; 64] = b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._";

// What a block's next item is. The higher ids are those of abbreviations.
const END_BLOCK: u64 = 0;
const ENTER_BLOCK: u64 = 1;
const DEFINE_ABBREVIATION: u64 = 2;
const PLAIN_RECORD: u64 = 3;
const FIRST_ABBREVIATION: u64 = 4;

/// Reads zeros past its end; [`BlockReader`] checks the position after each record.
#[derive(Clone, Copy)]
pub struct Bits<'a> {
    pub data: &'a [u8],
    pub at: usize,
}

impl Bits<'_> {
    /// At least the next `PEEKED_BITS`.
    #[inline(always)]
    fn peek(&self) -> u64 {
        let rest = self.data.get(self.at / 8..).unwrap_or_default();
        let bytes = rest.first_chunk().copied().unwrap_or_else(|| {
            std::hint::cold_path();
            std::array::from_fn(|at| rest.get(at).copied().unwrap_or(0))
        });
        u64::from_le_bytes(bytes) >> (self.at % 8)
    }

    /// `width` is at most 32.
    #[inline(always)]
    pub fn fixed(&mut self, width: u8) -> u64 {
        let value = self.peek() & ((1 << width) - 1);
        self.at += usize::from(width);
        value
    }

    /// A number in chunks of `width` bits, of which the highest says that another follows.
    #[inline(always)]
    pub fn variable(&mut self, width: u8) -> u64 {
        let more = 1 << (width - 1);
        let mut window = self.peek();
        let mut value = window & (more - 1);
        let mut used = width;
        let mut shift = width - 1;
        while window & more != 0 && shift < 64 {
            window >>= width;
            if used + width > PEEKED_BITS {
                self.at += usize::from(used);
                window = self.peek();
                used = 0;
            }
            value |= (window & (more - 1)) << shift;
            used += width;
            shift += width - 1;
        }
        self.at += usize::from(used);
        value
    }

    fn align(&mut self) {
        self.at = self.at.next_multiple_of(32);
    }

    #[inline(always)]
    fn scalar(&mut self, encoding: Encoding) -> u64 {
        match encoding {
            Encoding::Literal(value) => value,
            Encoding::Fixed(width) => self.fixed(width),
            Encoding::Variable(width) => self.variable(width),
            Encoding::Letter => LETTERS[self.fixed(6) as usize].into(),
        }
    }

    /// The next block at the top level of a file, which padding may follow.
    pub fn top_level_block(&mut self) -> Result<Option<BlockExtent>> {
        if self.fixed(2) == ENTER_BLOCK { self.block_header(self.data.len() * 8).map(Some) } else { Ok(None) }
    }

    /// Adds `count` operands of one encoding.
    #[inline(always)]
    fn array(&mut self, encoding: Encoding, count: usize, operands: &mut Vec<u64>) {
        let start = operands.len();
        operands.resize(start + count, 0);
        let added = &mut operands[start..];
        match encoding {
            Encoding::Literal(value) => added.fill(value),
            Encoding::Fixed(width) => self.fill(added, width, 0),
            Encoding::Variable(width) => self.fill(added, width, 1 << (width - 1)),
            Encoding::Letter => {
                self.fill(added, 6, 0);
                for operand in added {
                    *operand = LETTERS[*operand as usize % LETTERS.len()].into();
                }
            }
        }
    }

    /// Reads numbers of `width` bits, several from each load. One that has the bit `more` set goes on in more chunks.
    #[inline(always)]
    fn fill(&mut self, operands: &mut [u64], width: u8, more: u64) {
        let mask = (1 << width) - 1;
        // A copy stays in registers.
        let mut bits = *self;
        let mut window = 0;
        let mut window_end = 0;
        for operand in operands {
            let end = bits.at + usize::from(width);
            if end > window_end {
                window = bits.peek();
                window_end = bits.at + usize::from(PEEKED_BITS);
            }
            if window & more == 0 {
                *operand = window & mask;
                window >>= width;
                bits.at = end;
            } else {
                *operand = bits.variable(width);
                window_end = 0;
            }
        }
        self.at = bits.at;
    }

    /// What follows the id that enters a block.
    fn block_header(&mut self, limit: usize) -> Result<BlockExtent> {
        let id = self.variable(8);
        let width = self.variable(4);
        self.align();
        let words = self.fixed(32);
        let start = self.at;
        self.at = self.at.saturating_add((words as usize).saturating_mul(32));
        match width {
            _ if self.at > limit => Err(truncated()),
            2..=32 => Ok(BlockExtent { id, width: width as u8, start, end: self.at }),
            _ => Err(damaged("a block has no proper header")),
        }
    }
}

#[derive(Clone, Copy)]
enum Encoding {
    Literal(u64),
    Fixed(u8),
    Variable(u8),
    Letter,
}

#[derive(Clone, Copy)]
enum Tail {
    None,
    Array(Encoding),
    Blob,
    /// An array or a blob is not in its place. As in LLVM, that is a fault only in a record that uses it.
    Misplaced,
}

/// How a record is laid out. The first scalar is its code.
pub struct Abbreviation {
    scalars: Vec<Encoding>,
    tail: Tail,
}

/// Where a block is, in bits.
#[derive(Clone, Copy, Default)]
pub struct BlockExtent {
    pub id: u64,
    width: u8,
    start: usize,
    end: usize,
}

/// By block id, the abbreviations that every such block starts with.
#[derive(Default)]
pub struct BlockInfo([Vec<Abbreviation>; 32]);

impl BlockInfo {
    pub fn read(data: &[u8], extent: BlockExtent) -> Result<Self> {
        const SET_BLOCK: u32 = 1;
        let mut info = Self::default();
        let mut operands = Vec::new();
        let mut target = None;
        let mut reader = BlockReader::new(data, extent);
        loop {
            operands.clear();
            let item = reader.next(&Self::default(), &mut operands)?;
            if let Some(list) = target.and_then(|id: u64| info.0.get_mut(id as usize)) {
                list.append(&mut reader.own);
            }
            reader.own.clear();
            match item {
                Item::End => return Ok(info),
                Item::Record(SET_BLOCK) => target = operands.first().copied(),
                _ => {}
            }
        }
    }
}

pub enum Item {
    End,
    /// A block within this one, which the reader has moved past.
    Block(BlockExtent),
    Record(u32),
}

pub struct BlockReader<'a> {
    bits: Bits<'a>,
    extent: BlockExtent,
    own: Vec<Abbreviation>,
    /// The bytes of the last record that had a blob.
    pub blob: Range<usize>,
}

impl<'a> BlockReader<'a> {
    pub fn new(data: &'a [u8], extent: BlockExtent) -> Self {
        Self { bits: Bits { data, at: extent.start }, extent, own: Vec::new(), blob: 0..0 }
    }

    /// Adds the operands of a record to `operands`.
    #[inline]
    pub fn next(&mut self, info: &BlockInfo, operands: &mut Vec<u64>) -> Result<Item> {
        loop {
            // A copy stays in registers.
            let mut bits = self.bits;
            let code = match bits.fixed(self.extent.width) {
                END_BLOCK if bits.at.next_multiple_of(32) == self.extent.end => return Ok(Item::End),
                END_BLOCK => return Err(damaged("a block ends before its stated length")),
                ENTER_BLOCK => {
                    self.bits = bits;
                    return self.bits.block_header(self.extent.end).map(Item::Block);
                }
                DEFINE_ABBREVIATION => {
                    self.bits = bits;
                    self.define_abbreviation()?;
                    continue;
                }
                PLAIN_RECORD => {
                    let code = bits.variable(6);
                    let count = self.length(&mut bits)?;
                    bits.array(Encoding::Variable(6), count, operands);
                    code
                }
                id => self.abbreviated_record(id, info, &mut bits, operands)?,
            };
            self.bits = bits;
            return if bits.at <= self.extent.end { Ok(Item::Record(code as u32)) } else { Err(truncated()) };
        }
    }

    /// Returns its code.
    #[inline(always)]
    fn abbreviated_record(
        &mut self,
        id: u64,
        info: &BlockInfo,
        bits: &mut Bits,
        operands: &mut Vec<u64>,
    ) -> Result<u64> {
        let inherited = info.0.get(self.extent.id as usize).map_or(&[][..], Vec::as_slice);
        let index = (id - FIRST_ABBREVIATION) as usize;
        let abbreviation = inherited.get(index).or_else(|| self.own.get(index - inherited.len()));
        let abbreviation = abbreviation.ok_or_else(|| damaged("an unknown abbreviation"))?;
        let (&code, scalars) = abbreviation.scalars.split_first().ok_or_else(malformed_abbreviation)?;
        let code = bits.scalar(code);
        for &encoding in scalars {
            operands.push(bits.scalar(encoding));
        }
        match abbreviation.tail {
            Tail::None => {}
            Tail::Misplaced => return Err(malformed_abbreviation()),
            Tail::Array(encoding) => {
                let count = self.length(bits)?;
                bits.array(encoding, count, operands);
            }
            Tail::Blob => {
                let bytes = self.length(bits)?;
                bits.align();
                self.blob = bits.at / 8..bits.at / 8 + bytes;
                bits.at += bytes.next_multiple_of(4) * 8;
            }
        }
        Ok(code)
    }

    /// The next record's code, with `operands` replaced by its own; `None` at the end. Inner blocks are skipped.
    pub fn record(&mut self, info: &BlockInfo, operands: &mut Vec<u64>) -> Result<Option<u32>> {
        operands.clear();
        loop {
            match self.next(info, operands)? {
                Item::End => return Ok(None),
                Item::Block(_) => {}
                Item::Record(code) => return Ok(Some(code)),
            }
        }
    }

    /// A count of things that take at least a bit each.
    #[inline(always)]
    fn length(&self, bits: &mut Bits) -> Result<usize> {
        let count = bits.variable(6);
        if count <= self.extent.end.saturating_sub(bits.at) as u64 { Ok(count as usize) } else { Err(truncated()) }
    }

    fn define_abbreviation(&mut self) -> Result<()> {
        const FIXED: u64 = 1;
        const VARIABLE: u64 = 2;
        const ARRAY: u64 = 3;
        const LETTER: u64 = 4;
        const BLOB: u64 = 5;
        let bits = &mut self.bits;
        let count = bits.variable(5);
        let mut scalars = Vec::new();
        let mut tail = Tail::None;
        let mut in_array = false;
        let mut is_misplaced = false;
        // A literal takes no bits in a record, so this bounds the operands that a few bits can stand for.
        if count > 64 {
            return Err(malformed_abbreviation());
        }
        for left in (0..count).rev() {
            let is_literal = bits.fixed(1) == 1;
            let kind = if is_literal { None } else { Some(bits.fixed(3)) };
            let encoding = match kind {
                None => Encoding::Literal(bits.variable(8)),
                Some(kind @ (FIXED | VARIABLE)) => match (kind, bits.variable(5)) {
                    (_, 0) => Encoding::Literal(0),
                    (FIXED, width @ ..=32) => Encoding::Fixed(width as u8),
                    (VARIABLE, width @ 2..=32) => Encoding::Variable(width as u8),
                    _ => return Err(malformed_abbreviation()),
                },
                Some(LETTER) => Encoding::Letter,
                Some(ARRAY) => {
                    is_misplaced |= left != 1;
                    in_array = true;
                    continue;
                }
                Some(BLOB) => {
                    is_misplaced |= left != 0 || in_array;
                    tail = Tail::Blob;
                    continue;
                }
                Some(_) => return Err(malformed_abbreviation()),
            };
            if in_array { tail = Tail::Array(encoding) } else { scalars.push(encoding) }
        }
        self.own.push(Abbreviation { scalars, tail: if is_misplaced { Tail::Misplaced } else { tail } });
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Reads the first record of a block that is made of these fields, each a value and its width.
    fn first_record(fields: &[(u64, usize)]) -> Result<(Option<u32>, Vec<u64>)> {
        let bits = fields.iter().flat_map(|&(value, width)| (0..width).map(move |bit| value >> bit & 1));
        let mut data = [0u8; 16];
        for (at, bit) in bits.enumerate() {
            data[at / 8] |= (bit as u8) << (at % 8);
        }
        let extent = BlockExtent { id: 31, width: 3, start: 0, end: 128 };
        let mut operands = Vec::new();
        Ok((BlockReader::new(&data, extent).record(&BlockInfo::default(), &mut operands)?, operands))
    }

    /// Zig defines such abbreviations in every module.
    #[test]
    fn a_misplaced_array_is_a_fault_only_where_it_is_used() {
        let literal = (7 << 1 | 1, 9);
        let array = (3 << 1, 4);
        let letter = (4 << 1, 4);
        let definition = [(2, 3), (4, 5), literal, array, letter, letter];
        let plain_record = [(3, 3), (9, 6), (1, 6), (5, 6)];
        assert_eq!(first_record(&[&definition[..], &plain_record].concat()).unwrap(), (Some(9), vec![5]));
        assert!(first_record(&[&definition[..], &[(4, 3)]].concat()).is_err());
    }
}
