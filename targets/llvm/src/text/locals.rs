//! The table of a function's local names, which every operand goes through.

use heddle_components::prelude::*;

use crate::names::Names;

/// A row of the table.
#[derive(Clone, Copy)]
pub enum Local {
    Numbered(u32),
    Keyed(u32),
}

/// What a local name stands for.
#[derive(Clone, Copy, Default)]
pub struct Slot {
    /// None for a block.
    pub value: Value,
    /// One more than the block's number by first mention; 0 for a value.
    pub block: u32,
    /// The offset of the first use, while there is no definition; otherwise 0.
    pub awaited_at: u32,
}

/// A name of up to 16 bytes is its own key, padded with zeros, and is found without a loop or a call. The other
/// keys start with a zero, which no name has: they have one of these, and a number in their upper half.
const LONG_NAME: u128 = 1 << 8;
const FAR_NUMBER: u128 = 2 << 8;

#[derive(Default)]
pub struct Locals {
    numbered: Vec<Slot>,
    /// Numbers from here on have keys, so that a huge one costs nothing.
    number_limit: u64,
    keyed: Vec<(u128, Slot)>,
    /// Open addressing: one more than an index of `keyed`, or 0.
    places: Vec<u32>,
    long_names: Names,
}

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
        self.places.clear();
        self.places.resize((length / 32).next_power_of_two().max(16), 0);
        self.long_names.reset(0);
    }

    #[inline(always)]
    pub fn slot(&mut self, local: Local) -> &mut Slot {
        match local {
            Local::Numbered(number) => &mut self.numbered[number as usize],
            Local::Keyed(index) => &mut self.keyed[index as usize].1,
        }
    }

    pub fn slots(&self) -> impl Iterator<Item = &Slot> {
        self.numbered.iter().chain(self.keyed.iter().map(|row| &row.1))
    }

    /// The number of a local that has no name.
    #[inline(always)]
    pub fn number_of(&self, local: Local) -> Option<u64> {
        match local {
            Local::Numbered(number) => Some(number.into()),
            Local::Keyed(index) => {
                let key = self.keyed[index as usize].0;
                (key as u64 == FAR_NUMBER as u64).then_some((key >> 64) as u64)
            }
        }
    }

    #[inline(always)]
    pub fn numbered(&mut self, number: u64) -> Local {
        if number >= self.numbered.len() as u64 {
            return self.new_number(number);
        }
        Local::Numbered(number as u32)
    }

    #[cold]
    fn new_number(&mut self, number: u64) -> Local {
        if number >= self.number_limit {
            return self.keyed(u128::from(number) << 64 | FAR_NUMBER);
        }
        self.numbered.resize((number + 32).min(self.number_limit) as usize, Slot::default());
        Local::Numbered(number as u32)
    }

    /// The local whose name is the first `length` bytes of `text`.
    #[inline(always)]
    pub fn named(&mut self, text: &[u8], length: usize) -> Local {
        match text.first_chunk() {
            Some(&chunk) if (1..=16).contains(&length) => {
                self.keyed(u128::from_le_bytes(chunk) & (u128::MAX >> (128 - 8 * length)))
            }
            _ => self.named_exactly(&text[..length]),
        }
    }

    pub fn named_exactly(&mut self, name: &[u8]) -> Local {
        let key = match name.len() <= 16 && !name.contains(&0) {
            true => name.iter().rfold(0, |key, &byte| key << 8 | u128::from(byte)),
            false => u128::from(self.long_names.insert(name).0) << 64 | LONG_NAME,
        };
        self.keyed(key)
    }

    #[inline(always)]
    fn keyed(&mut self, key: u128) -> Local {
        let mask = self.places.len() - 1;
        let mut at = hash(key) & mask;
        while let Some(index) = self.places[at].checked_sub(1) {
            if self.keyed[index as usize].0 == key {
                return Local::Keyed(index);
            }
            at = (at + 1) & mask;
        }
        self.keyed.push((key, Slot::default()));
        self.places[at] = self.keyed.len() as u32;
        if self.keyed.len() * 2 > mask {
            self.grow();
        }
        Local::Keyed(self.keyed.len() as u32 - 1)
    }

    #[cold]
    fn grow(&mut self) {
        let size = self.places.len() * 4;
        self.places.clear();
        self.places.resize(size, 0);
        for (&(key, _), number) in self.keyed.iter().zip(1..) {
            let mut at = hash(key) & (size - 1);
            while self.places[at] != 0 {
                at = (at + 1) & (size - 1);
            }
            self.places[at] = number;
        }
    }
}
