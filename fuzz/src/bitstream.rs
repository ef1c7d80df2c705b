//! Reads LLVM's bitstream into a flat list of items, and writes such a list back.

use std::collections::HashMap;

const MAGIC: &[u8] = b"BC\xC0\xDE";
/// The width of an item's id outside all blocks, and within the blocks that are written.
const TOP_ID_BITS: u32 = 2;
const ID_BITS: u32 = 8;

// The ids of items.
const END_BLOCK: u64 = 0;
const ENTER_BLOCK: u64 = 1;
const DEFINE_ABBREVIATION: u64 = 2;
const PLAIN_RECORD: u64 = 3;
const FIRST_ABBREVIATION: u64 = 4;

/// The block that defines abbreviations for others, and its record that says for which.
const BLOCK_INFO: u64 = 0;
const SET_BLOCK: u64 = 1;
/// The encoding of a blob in an abbreviation.
const BLOB: u64 = 5;

#[derive(Clone)]
pub enum Item {
    Enter(u64),
    End,
    /// The code, and then the operands.
    Record(Vec<u64>),
    Blob(Vec<u64>, Vec<u8>),
}

#[derive(Clone, Copy)]
enum Field {
    Literal(u64),
    Fixed(u32),
    Variable(u32),
    Array,
    Letter,
    Blob,
}

type Abbreviation = Vec<Field>;

struct BlockBeingRead {
    /// None outside all blocks.
    id: Option<u64>,
    id_bits: u32,
    abbreviations: Vec<Abbreviation>,
}

struct BlockBeingWritten {
    /// In bytes.
    start: usize,
    next_abbreviation: u64,
}

/// Keeps the records for which `is_wanted` holds, given the id of their block. Abbreviations are expanded.
pub fn read(bytes: &[u8], is_wanted: impl Fn(u64, &[u64]) -> bool) -> Option<Vec<Item>> {
    Reader { bytes: bytes.strip_prefix(MAGIC)?, at: 0 }.items(is_wanted)
}

pub fn write(items: &[Item]) -> Option<Vec<u8>> {
    Writer::default().items(items)
}

struct Reader<'b> {
    bytes: &'b [u8],
    /// In bits.
    at: usize,
}

impl Reader<'_> {
    fn fixed(&mut self, bits: u32) -> Option<u64> {
        (0..bits.min(64)).try_fold(0, |value, bit| {
            let byte = self.bytes.get(self.at / 8)? >> (self.at % 8);
            self.at += 1;
            Some(value | u64::from(byte & 1) << bit)
        })
    }

    fn variable(&mut self, bits: u32) -> Option<u64> {
        let mut value = 0;
        let mut shift = 0;
        let payload = bits.checked_sub(1)?;
        loop {
            value |= self.fixed(payload)?.checked_shl(shift)?;
            shift += payload;
            if self.fixed(1)? == 0 {
                return Some(value);
            }
        }
    }

    fn count(&mut self) -> Option<u64> {
        self.variable(6).filter(|&count| count < 1 << 14)
    }

    fn align(&mut self) {
        self.at = self.at.next_multiple_of(32);
    }

    /// Gives `is_wanted` each record's block and the record.
    fn items(&mut self, is_wanted: impl Fn(u64, &[u64]) -> bool) -> Option<Vec<Item>> {
        let mut items = Vec::new();
        let mut block = BlockBeingRead { id: None, id_bits: TOP_ID_BITS, abbreviations: Vec::new() };
        let mut outer = Vec::new();
        // What `BLOCK_INFO` has defined for each block, and the block that it is about.
        let mut inherited = HashMap::<u64, Vec<Abbreviation>>::new();
        let mut described = 0;
        while !outer.is_empty() || self.at / 8 + 8 < self.bytes.len() {
            let item = match self.fixed(block.id_bits)? {
                END_BLOCK => {
                    self.align();
                    if block.id != Some(BLOCK_INFO) {
                        items.push(Item::End);
                    }
                    block = outer.pop()?;
                    continue;
                }
                ENTER_BLOCK => {
                    let id = self.variable(8)?;
                    let id_bits = self.variable(4)? as u32;
                    self.align();
                    let _length = self.fixed(32)?;
                    let abbreviations = inherited.get(&id).cloned().unwrap_or_default();
                    outer.push(std::mem::replace(&mut block, BlockBeingRead { id: Some(id), id_bits, abbreviations }));
                    Item::Enter(id)
                }
                DEFINE_ABBREVIATION => {
                    let abbreviation = (0..self.variable(5)?).map(|_| self.field()).collect::<Option<_>>()?;
                    match block.id {
                        Some(BLOCK_INFO) => inherited.entry(described).or_default().push(abbreviation),
                        _ => block.abbreviations.push(abbreviation),
                    }
                    continue;
                }
                PLAIN_RECORD => self.plain_record()?,
                id => self.abbreviated(block.abbreviations.get((id - FIRST_ABBREVIATION) as usize)?)?,
            };
            match (block.id, &item) {
                (Some(BLOCK_INFO), Item::Record(record)) if record[0] == SET_BLOCK => described = *record.get(1)?,
                (Some(BLOCK_INFO), _) => {}
                (Some(id), Item::Record(record)) if !is_wanted(id, record) => {}
                _ => items.push(item),
            }
        }
        Some(items)
    }

    fn plain_record(&mut self) -> Option<Item> {
        let mut record = vec![self.variable(6)?];
        for _ in 0..self.count()? {
            record.push(self.variable(6)?);
        }
        Some(Item::Record(record))
    }

    fn field(&mut self) -> Option<Field> {
        if self.fixed(1)? == 1 {
            return self.variable(8).map(Field::Literal);
        }
        match self.fixed(3)? {
            1 => Some(Field::Fixed(self.variable(5)? as u32)),
            2 => Some(Field::Variable(self.variable(5).filter(|&bits| bits <= 32)? as u32)),
            3 => Some(Field::Array),
            4 => Some(Field::Letter),
            BLOB => Some(Field::Blob),
            _ => None,
        }
    }

    fn scalar(&mut self, field: Field) -> Option<u64> {
        const LETTERS: &[u8] = b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._";
        match field {
            Field::Literal(value) => Some(value),
            Field::Fixed(bits) => self.fixed(bits),
            Field::Variable(bits) => self.variable(bits),
            Field::Letter => Some(LETTERS[self.fixed(6)? as usize].into()),
            Field::Array | Field::Blob => None,
        }
    }

    fn abbreviated(&mut self, fields: &[Field]) -> Option<Item> {
        let mut record = Vec::new();
        for (index, &field) in fields.iter().enumerate() {
            match field {
                Field::Array => {
                    for _ in 0..self.count()? {
                        record.push(self.scalar(*fields.get(index + 1)?)?);
                    }
                    break;
                }
                Field::Blob => {
                    let length = self.count()? as usize;
                    self.align();
                    let blob = self.bytes.get(self.at / 8..)?.get(..length)?.to_vec();
                    self.at += length * 8;
                    self.align();
                    return Some(Item::Blob(record, blob));
                }
                _ => record.push(self.scalar(field)?),
            }
        }
        (!record.is_empty()).then_some(Item::Record(record))
    }
}

#[derive(Default)]
struct Writer {
    bytes: Vec<u8>,
    /// In bits.
    at: usize,
}

impl Writer {
    fn fixed(&mut self, bits: u32, value: u64) {
        self.bytes.resize((self.at + bits as usize).div_ceil(8), 0);
        for bit in 0..bits {
            self.bytes[self.at / 8] |= ((value >> bit & 1) as u8) << (self.at % 8);
            self.at += 1;
        }
    }

    fn variable(&mut self, bits: u32, mut value: u64) {
        loop {
            self.fixed(bits - 1, value);
            value >>= bits - 1;
            self.fixed(1, (value != 0).into());
            if value == 0 {
                return;
            }
        }
    }

    fn align(&mut self) {
        self.fixed((self.at.next_multiple_of(32) - self.at) as u32, 0);
    }

    /// Only a blob is abbreviated, since it has no other form.
    fn items(mut self, items: &[Item]) -> Option<Vec<u8>> {
        let mut open = Vec::new();
        for item in items {
            let id_bits = if open.is_empty() { TOP_ID_BITS } else { ID_BITS };
            match item {
                Item::Enter(block) => {
                    self.fixed(id_bits, ENTER_BLOCK);
                    self.variable(8, *block);
                    self.variable(4, ID_BITS.into());
                    self.align();
                    // The length, which is filled in at the block's end.
                    self.fixed(32, 0);
                    open.push(BlockBeingWritten { start: self.bytes.len(), next_abbreviation: FIRST_ABBREVIATION });
                }
                Item::End => {
                    self.fixed(id_bits, END_BLOCK);
                    self.align();
                    let start = open.pop()?.start;
                    let words = (self.bytes.len() - start) as u32 / 4;
                    self.bytes[start - 4..start].copy_from_slice(&words.to_le_bytes());
                }
                Item::Record(record) => {
                    self.fixed(id_bits, PLAIN_RECORD);
                    self.variable(6, record[0]);
                    self.variable(6, record.len() as u64 - 1);
                    for &operand in &record[1..] {
                        self.variable(6, operand);
                    }
                }
                Item::Blob(record, blob) => self.blob(open.last_mut()?, record, blob),
            }
        }
        Some([MAGIC, &self.bytes].concat())
    }

    /// Defines an abbreviation with the record's numbers as literals, and uses it.
    fn blob(&mut self, block: &mut BlockBeingWritten, record: &[u64], blob: &[u8]) {
        self.fixed(ID_BITS, DEFINE_ABBREVIATION);
        self.variable(5, record.len() as u64 + 1);
        for &literal in record {
            self.fixed(1, 1);
            self.variable(8, literal);
        }
        self.fixed(1, 0);
        self.fixed(3, BLOB);

        self.fixed(ID_BITS, block.next_abbreviation);
        block.next_abbreviation += 1;
        self.variable(6, blob.len() as u64);
        self.align();
        for &byte in blob {
            self.fixed(8, byte.into());
        }
        self.align();
    }
}
