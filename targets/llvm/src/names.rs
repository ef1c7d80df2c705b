//! A table that numbers byte strings densely, with no allocation for each.

use std::hash::Hasher;

#[derive(Default)]
pub struct Names {
    bytes: Vec<u8>,
    spans: Vec<(u32, u32)>,
    /// Open addressing. Each slot has a hash, and one more than the name's number; 0 is free.
    slots: Vec<(u32, u32)>,
}

#[inline(always)]
fn hash(name: &[u8]) -> u32 {
    let mut hasher = ahash::AHasher::default();
    hasher.write(name);
    hasher.finish() as u32
}

impl Names {
    /// Empties the table, and makes room for about `expected` names.
    pub fn reset(&mut self, expected: usize) {
        self.bytes.clear();
        self.spans.clear();
        self.slots.clear();
        self.slots.resize((expected * 2).next_power_of_two().max(16), (0, 0));
    }

    #[inline(always)]
    pub fn get(&self, number: u32) -> &[u8] {
        let (start, end) = self.spans[number as usize];
        &self.bytes[start as usize..end as usize]
    }

    pub fn iter(&self) -> impl Iterator<Item = &[u8]> {
        (0..self.spans.len() as u32).map(|number| self.get(number))
    }

    /// False only if no name holds `piece`.
    pub fn may_hold(&self, piece: &[u8]) -> bool {
        memchr::memmem::find(&self.bytes, piece).is_some()
    }

    /// The name's number, or the free slot where it belongs.
    #[inline(always)]
    fn probe(&self, name: &[u8], hash: u32) -> Result<u32, usize> {
        let mask = self.slots.len().wrapping_sub(1);
        let mut at = hash as usize & mask;
        while let Some(&(seen, number @ 1..)) = self.slots.get(at) {
            if seen == hash && self.get(number - 1) == name {
                return Ok(number - 1);
            }
            at = (at + 1) & mask;
        }
        Err(at)
    }

    #[inline]
    pub fn find(&self, name: &[u8]) -> Option<u32> {
        self.probe(name, hash(name)).ok()
    }

    /// The name's number, and whether it is new.
    #[inline]
    pub fn insert(&mut self, name: &[u8]) -> (u32, bool) {
        if self.spans.len() * 2 >= self.slots.len() {
            self.grow();
        }
        let hash = hash(name);
        match self.probe(name, hash) {
            Ok(number) => (number, false),
            Err(at) => {
                let start = self.bytes.len() as u32;
                self.bytes.extend_from_slice(name);
                self.spans.push((start, self.bytes.len() as u32));
                self.slots[at] = (hash, self.spans.len() as u32);
                (self.spans.len() as u32 - 1, true)
            }
        }
    }

    #[cold]
    fn grow(&mut self) {
        let size = (self.slots.len() * 4).max(64);
        for slot in std::mem::replace(&mut self.slots, vec![(0, 0); size]).into_iter().filter(|slot| slot.1 != 0) {
            let mut at = slot.0 as usize & (size - 1);
            while self.slots[at].1 != 0 {
                at = (at + 1) & (size - 1);
            }
            self.slots[at] = slot;
        }
    }
}
