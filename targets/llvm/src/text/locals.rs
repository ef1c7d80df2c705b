//! The table of a function's local names, which every operand goes through.

use heddle_components::prelude::*;

use crate::model::names::Names;

/// A row of the table.
#[derive(Clone, Copy)]
pub enum LocalId {
    Numbered(u32),
    Keyed(u32),
}

/// What a local name stands for.
#[derive(Clone, Copy)]
pub struct Definition {
    /// None for a block.
    pub value: Value,
    /// The block's number in the order of first mention; none for a value.
    pub block: Block,
    /// The offset of the first use, while there is no definition; otherwise 0.
    pub forward_use: u32,
}

impl Definition {
    /// Of a name that has not been mentioned.
    pub const UNKNOWN: Self = Self { value: Value::NONE, block: Block::NONE, forward_use: 0 };

    #[inline(always)]
    pub fn is_block(self) -> bool {
        self.block != Block::NONE
    }

    #[inline(always)]
    pub fn is_mentioned(self) -> bool {
        self.value.is_some() || self.is_block()
    }

    #[inline(always)]
    pub fn is_forward_reference(self) -> bool {
        self.forward_use != 0
    }
}

struct KeyedLocal {
    key: u128,
    definition: Definition,
}

/// A name of up to 16 bytes is its own key, padded with zeros, and is found without a loop or a call. The other
/// keys start with a zero, which no name has: they have one of these, and a number in their upper half.
const LONG_NAME: u128 = 1 << 8;
const FAR_NUMBER: u128 = 2 << 8;

#[derive(Default)]
pub struct Locals {
    numbered: Vec<Definition>,
    /// Numbers from here on have keys, so that a huge one costs nothing.
    number_limit: u64,
    keyed: Vec<KeyedLocal>,
    /// Open addressing: one more than an index of `keyed`, or 0.
    buckets: Vec<u32>,
    long_names: Names,
}

/// The two halves, multiplied and folded.
#[inline(always)]
fn hash(key: u128) -> usize {
    let product =
        u128::from(key as u64 ^ 0x9e37_79b9_7f4a_7c15) * u128::from((key >> 64) as u64 ^ 0xd1b5_4a32_d192_ed03);
    (product ^ product >> 64) as usize
}

impl Locals {
    /// Empties the table, for a function of `length` bytes.
    pub fn reset(&mut self, length: usize) {
        self.numbered.clear();
        self.number_limit = length as u64;
        self.keyed.clear();
        self.buckets.clear();
        self.buckets.resize((length / 32).next_power_of_two().max(16), 0);
        if !self.long_names.is_empty() {
            self.long_names = Names::default();
        }
    }

    #[inline(always)]
    pub fn definition(&mut self, local: LocalId) -> &mut Definition {
        match local {
            LocalId::Numbered(number) => &mut self.numbered[number as usize],
            LocalId::Keyed(index) => &mut self.keyed[index as usize].definition,
        }
    }

    /// Of the names that are used but not defined, the one that is used first.
    pub fn first_undefined(&self) -> Option<Definition> {
        let all = self.numbered.iter().copied().chain(self.keyed.iter().map(|local| local.definition));
        all.filter(|local| local.is_forward_reference()).min_by_key(|local| local.forward_use)
    }

    /// The number of a local that has no name.
    #[inline(always)]
    pub fn number_of(&self, local: LocalId) -> Option<u64> {
        match local {
            LocalId::Numbered(number) => Some(number.into()),
            LocalId::Keyed(index) => {
                let key = self.keyed[index as usize].key;
                (key as u64 == FAR_NUMBER as u64).then_some((key >> 64) as u64)
            }
        }
    }

    #[inline(always)]
    pub fn numbered(&mut self, number: u64) -> LocalId {
        if number >= self.numbered.len() as u64 {
            return self.new_number(number);
        }
        LocalId::Numbered(number as u32)
    }

    #[cold]
    fn new_number(&mut self, number: u64) -> LocalId {
        if number >= self.number_limit {
            return self.keyed(u128::from(number) << 64 | FAR_NUMBER);
        }
        self.numbered.resize((number + 32).min(self.number_limit) as usize, Definition::UNKNOWN);
        LocalId::Numbered(number as u32)
    }

    /// The local whose name is the first `length` bytes of `text`.
    #[inline(always)]
    pub fn named(&mut self, text: &[u8], length: usize) -> LocalId {
        match text.first_chunk() {
            Some(&chunk) if (1..=16).contains(&length) => {
                self.keyed(u128::from_le_bytes(chunk) & (u128::MAX >> (128 - 8 * length)))
            }
            _ => self.named_exactly(&text[..length]),
        }
    }

    pub fn named_exactly(&mut self, name: &[u8]) -> LocalId {
        let key = if name.len() <= 16 && !name.contains(&0) {
            name.iter().rfold(0, |key, &byte| key << 8 | u128::from(byte))
        } else {
            u128::from(self.long_names.insert(name).number) << 64 | LONG_NAME
        };
        self.keyed(key)
    }

    #[inline(always)]
    fn keyed(&mut self, key: u128) -> LocalId {
        let mask = self.buckets.len() - 1;
        let mut at = hash(key) & mask;
        while let Some(index) = self.buckets[at].checked_sub(1) {
            if self.keyed[index as usize].key == key {
                return LocalId::Keyed(index);
            }
            at = (at + 1) & mask;
        }
        self.keyed.push(KeyedLocal { key, definition: Definition::UNKNOWN });
        self.buckets[at] = self.keyed.len() as u32;
        if self.keyed.len() * 2 > mask {
            self.grow();
        }
        LocalId::Keyed(self.keyed.len() as u32 - 1)
    }

    #[cold]
    fn grow(&mut self) {
        let size = self.buckets.len() * 4;
        self.buckets.clear();
        self.buckets.resize(size, 0);
        for (local, number) in self.keyed.iter().zip(1..) {
            let mut at = hash(local.key) & (size - 1);
            while self.buckets[at] != 0 {
                at = (at + 1) & (size - 1);
            }
            self.buckets[at] = number;
        }
    }
}
