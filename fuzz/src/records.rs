//! Mutating bitcode by whole records and operands. Mutating its bytes mostly breaks the container, and gets no further.

use std::collections::HashMap;

use fastrand::Rng;

const MAGIC: &[u8] = b"BC\xC0\xDE";
const BLOCK_INFO: u64 = 0;
/// The width of an abbreviation's id in what is written.
const ID_BITS: u32 = 8;

#[derive(Clone)]
enum Item {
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

pub fn mutate(bytes: &[u8], random: &mut Rng) -> Option<Vec<u8>> {
    let mut items = Reader { bytes: bytes.strip_prefix(MAGIC)?, at: 0 }.items()?;
    let records: Vec<_> = (0..items.len()).filter(|&index| matches!(items[index], Item::Record(_))).collect();
    let (one, other) = (*random.choice(&records)?, *random.choice(&records)?);
    match random.u8(..12) {
        0 => _ = items.remove(one),
        1 => items.insert(other, items[one].clone()),
        2 => items.swap(one, other),
        _ => {
            let Item::Record(record) = &mut items[one] else { return None };
            let at = random.usize(..record.len());
            match random.u8(..10) {
                0 => record.truncate(at + 1),
                1 => record.insert(at + 1, random.u64(..8)),
                2 => record[at] = (1u64 << random.u32(..64)).wrapping_sub(random.u64(..2)),
                3 => record[at] = u64::MAX >> (32 * random.u32(..2)),
                4 | 5 => record[at] = random.u64(..70),
                6 => record[at] ^= 1 << random.u32(..20),
                _ => record[at] = record[at].wrapping_add_signed(random.i64(-3..4)),
            }
        }
    }
    Writer::default().items(&items)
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
        let (mut value, mut shift, payload) = (0, 0, bits.checked_sub(1)?);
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

    /// All but the blocks that only name things, which would draw most of the mutations.
    fn items(&mut self) -> Option<Vec<Item>> {
        let (mut items, mut outer, mut shared) = (Vec::new(), Vec::new(), HashMap::<u64, Vec<Vec<Field>>>::new());
        let (mut block, mut id_bits, mut abbreviations, mut described) = (u64::MAX, 2, Vec::new(), 0);
        while !outer.is_empty() || self.at / 8 + 8 < self.bytes.len() {
            let item = match self.fixed(id_bits)? {
                0 => {
                    self.align();
                    items.extend((block != BLOCK_INFO).then_some(Item::End));
                    (block, id_bits, abbreviations) = outer.pop()?;
                    continue;
                }
                1 => {
                    outer.push((block, id_bits, abbreviations));
                    (block, id_bits) = (self.variable(8)?, self.variable(4)? as u32);
                    abbreviations = shared.get(&block).cloned().unwrap_or_default();
                    self.align();
                    self.fixed(32)?;
                    Item::Enter(block)
                }
                2 => {
                    let list =
                        if block == BLOCK_INFO { shared.entry(described).or_default() } else { &mut abbreviations };
                    list.push((0..self.variable(5)?).map(|_| self.field()).collect::<Option<_>>()?);
                    continue;
                }
                3 => {
                    let code = self.variable(6);
                    let operands = (0..self.count()?).map(|_| self.variable(6));
                    Item::Record([code].into_iter().chain(operands).collect::<Option<_>>()?)
                }
                id => self.abbreviated(abbreviations.get(id as usize - 4)?)?,
            };
            match (block, &item) {
                (BLOCK_INFO, Item::Record(record)) if record[0] == 1 => described = *record.get(1)?,
                (BLOCK_INFO, _) => {}
                // The names of operand bundles, and of the kinds of metadata that no instruction here has.
                (21, Item::Record(_)) => {}
                (22, Item::Record(record)) if record.get(1) > Some(&18) => {}
                _ => items.push(item),
            }
        }
        Some(items)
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
            5 => Some(Field::Blob),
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
        // For each open block: where its contents start, and the id of its next abbreviation.
        let mut open = Vec::<(usize, u64)>::new();
        for item in items {
            let id_bits = if open.is_empty() { 2 } else { ID_BITS };
            match item {
                Item::Enter(block) => {
                    self.fixed(id_bits, 1);
                    self.variable(8, *block);
                    self.variable(4, ID_BITS.into());
                    self.align();
                    self.fixed(32, 0);
                    open.push((self.bytes.len(), 4));
                }
                Item::End => {
                    self.fixed(id_bits, 0);
                    self.align();
                    let (start, _) = open.pop()?;
                    let words = (self.bytes.len() - start) as u32 / 4;
                    self.bytes[start - 4..start].copy_from_slice(&words.to_le_bytes());
                }
                Item::Record(record) => {
                    self.fixed(id_bits, 3);
                    self.variable(6, record[0]);
                    self.variable(6, record.len() as u64 - 1);
                    record[1..].iter().for_each(|&operand| self.variable(6, operand));
                }
                Item::Blob(record, blob) => {
                    self.fixed(id_bits, 2);
                    self.variable(5, record.len() as u64 + 1);
                    for &literal in record {
                        self.fixed(1, 1);
                        self.variable(8, literal);
                    }
                    self.fixed(4, 5 << 1);
                    let (_, id) = open.last_mut()?;
                    self.fixed(id_bits, *id);
                    *id += 1;
                    self.variable(6, blob.len() as u64);
                    self.align();
                    blob.iter().for_each(|&byte| self.fixed(8, byte.into()));
                    self.align();
                }
            }
        }
        Some([MAGIC, &self.bytes].concat())
    }
}
