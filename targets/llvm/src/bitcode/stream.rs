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

/// Reads zeros past its end; [`BlockReader`] checks the position after each record.
#[derive(Clone, Copy)]
pub struct Bits<'a> {
    pub data: &'a [u8],
    pub at: usize,
}

impl Bits<'_> {
    /// At least the next 57 bits.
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
        let mut chunk = self.fixed(width);
        let (mut value, mut shift) = (chunk & (more - 1), width - 1);
        while chunk & more != 0 && shift < 64 {
            chunk = self.fixed(width);
            value |= (chunk & (more - 1)) << shift;
            shift += width - 1;
        }
        value
    }

    fn align(&mut self) {
        self.at = self.at.next_multiple_of(32);
    }

    #[inline(always)]
    fn scalar(&mut self, encoding: Encoding) -> u64 {
        const LETTERS: &[u8; 64] = b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._";
        match encoding {
            Encoding::Literal(value) => value,
            Encoding::Fixed(width) => self.fixed(width),
            Encoding::Variable(width) => self.variable(width),
            Encoding::Letter => LETTERS[self.fixed(6) as usize].into(),
        }
    }

    /// What follows the id that enters a block.
    pub fn block_header(&mut self, limit: usize) -> Result<Extent> {
        let (id, width) = (self.variable(8), self.variable(4));
        self.align();
        let (words, start) = (self.fixed(32), self.at);
        self.at = self.at.saturating_add((words as usize).saturating_mul(32));
        match width {
            _ if self.at > limit => Err(truncated()),
            2..=32 => Ok(Extent { id, width: width as u8, start, end: self.at }),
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
pub struct Extent {
    pub id: u64,
    width: u8,
    start: usize,
    end: usize,
}

/// By block id, the abbreviations that every such block starts with.
#[derive(Default)]
pub struct BlockInfo([Vec<Abbreviation>; 32]);

impl BlockInfo {
    pub fn read(data: &[u8], extent: Extent) -> Result<Self> {
        const SET_BLOCK: u32 = 1;
        let (mut info, mut operands, mut target) = (Self::default(), Vec::new(), None);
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
    Block(Extent),
    Record(u32),
}

pub struct BlockReader<'a> {
    bits: Bits<'a>,
    extent: Extent,
    own: Vec<Abbreviation>,
    /// The bytes of the last record that had a blob.
    pub blob: Range<usize>,
}

impl<'a> BlockReader<'a> {
    pub fn new(data: &'a [u8], extent: Extent) -> Self {
        Self { bits: Bits { data, at: extent.start }, extent, own: Vec::new(), blob: 0..0 }
    }

    /// Adds the operands of a record to `operands`.
    #[inline]
    pub fn next(&mut self, info: &BlockInfo, operands: &mut Vec<u64>) -> Result<Item> {
        loop {
            let mut bits = self.bits;
            let code = match bits.fixed(self.extent.width) {
                0 if bits.at.next_multiple_of(32) == self.extent.end => return Ok(Item::End),
                0 => return Err(damaged("a block ends before its stated length")),
                1 => {
                    self.bits = bits;
                    return self.bits.block_header(self.extent.end).map(Item::Block);
                }
                2 => {
                    self.bits = bits;
                    self.define_abbreviation()?;
                    continue;
                }
                3 => {
                    let (code, count) = (bits.variable(6), self.length(&mut bits)?);
                    operands.extend((0..count).map(|_| bits.variable(6)));
                    code
                }
                id => {
                    let (inherited, at) =
                        (info.0.get(self.extent.id as usize).map_or(&[][..], |it| it), id as usize - 4);
                    let abbreviation = inherited.get(at).or_else(|| self.own.get(at - inherited.len()));
                    let Abbreviation { scalars, tail } =
                        abbreviation.ok_or_else(|| damaged("an unknown abbreviation"))?;
                    let Some((&code, scalars)) = scalars.split_first() else { return Err(malformed_abbreviation()) };
                    let code = bits.scalar(code);
                    operands.extend(scalars.iter().map(|&encoding| bits.scalar(encoding)));
                    match *tail {
                        Tail::None => {}
                        Tail::Misplaced => return Err(malformed_abbreviation()),
                        Tail::Array(encoding) => {
                            let count = self.length(&mut bits)?;
                            operands.extend((0..count).map(|_| bits.scalar(encoding)));
                        }
                        Tail::Blob => {
                            let count = self.length(&mut bits)?;
                            bits.align();
                            self.blob = bits.at / 8..bits.at / 8 + count;
                            bits.at += count.next_multiple_of(4) * 8;
                        }
                    }
                    code
                }
            };
            self.bits = bits;
            return if bits.at <= self.extent.end { Ok(Item::Record(code as u32)) } else { Err(truncated()) };
        }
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
        let (count, mut scalars, mut tail) = (bits.variable(5), Vec::new(), Tail::None);
        let (mut in_array, mut is_misplaced) = (false, false);
        // A literal takes no bits in a record, so this bounds the operands that a few bits can stand for.
        if count > 64 {
            return Err(malformed_abbreviation());
        }
        for left in (0..count).rev() {
            let encoding = match if bits.fixed(1) == 1 { None } else { Some(bits.fixed(3)) } {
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

/// Records that are kept to be interpreted on demand.
#[derive(Default)]
pub struct Records {
    /// The code, the type of a constant, and the end in `operands`.
    heads: Vec<(u32, u32, usize)>,
    operands: Vec<u64>,
}

#[derive(Clone, Copy)]
pub struct Record<'a> {
    pub code: u32,
    pub ty: u32,
    pub operands: &'a [u64],
}

impl Records {
    pub fn clear(&mut self) {
        self.heads.clear();
        self.operands.clear();
    }

    #[inline]
    pub fn count(&self) -> u64 {
        self.heads.len() as u64
    }

    #[inline]
    pub fn push(&mut self, code: u32, ty: u32, operands: &[u64]) {
        self.operands.extend_from_slice(operands);
        self.heads.push((code, ty, self.operands.len()));
    }

    #[inline]
    pub fn get(&self, number: u64) -> Option<Record<'_>> {
        let number = usize::try_from(number).ok()?;
        let &(code, ty, end) = self.heads.get(number)?;
        let start = number.checked_sub(1).map_or(0, |before| self.heads[before].2);
        Some(Record { code, ty, operands: &self.operands[start..end] })
    }
}

/// A number whose sign is in its lowest bit.
#[inline]
pub fn signed(operand: u64) -> i64 {
    match operand {
        1 => i64::MIN,
        _ if operand & 1 == 0 => (operand >> 1) as i64,
        _ => -((operand >> 1) as i64),
    }
}

pub fn bytes_of(operands: &[u64]) -> Vec<u8> {
    operands.iter().map(|&operand| operand as u8).collect()
}

pub fn string_of(operands: &[u64]) -> String {
    String::from_utf8(bytes_of(operands)).unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Reads the first record of a block that is made of these fields, each a value and its width.
    fn first_record(fields: &[(u64, usize)]) -> Result<(Option<u32>, Vec<u64>)> {
        let bits = fields.iter().flat_map(|&(value, width)| (0..width).map(move |bit| value >> bit & 1));
        let mut data = [0u8; 16];
        bits.enumerate().for_each(|(at, bit)| data[at / 8] |= (bit as u8) << (at % 8));
        let (extent, mut operands) = (Extent { id: 31, width: 3, start: 0, end: 128 }, Vec::new());
        Ok((BlockReader::new(&data, extent).record(&BlockInfo::default(), &mut operands)?, operands))
    }

    /// Zig defines such abbreviations in every module.
    #[test]
    fn a_misplaced_array_is_a_fault_only_where_it_is_used() {
        let (literal, array, letter) = ((7 << 1 | 1, 9), (3 << 1, 4), (4 << 1, 4));
        let definition = [(2, 3), (4, 5), literal, array, letter, letter];
        let plain_record = [(3, 3), (9, 6), (1, 6), (5, 6)];
        assert_eq!(first_record(&[&definition[..], &plain_record].concat()).unwrap(), (Some(9), vec![5]));
        assert!(first_record(&[&definition[..], &[(4, 3)]].concat()).is_err());
    }
}
