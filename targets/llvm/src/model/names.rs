//! A table that numbers byte strings densely, with no allocation for each.

use std::hash::{BuildHasher, Hasher};
use std::sync::Arc;

use hashbrown::HashTable;
use hashbrown::hash_table::Entry;
use memchr::memmem::Finder;

/// The contents of an input, wherever they are kept.
pub type Bytes = Arc<dyn AsRef<[u8]> + Send + Sync>;

/// A name of up to this many bytes is copied, so that lookups stay in the processor's cache. A longer one stays in the
/// input, since C++ templates have names of kilobytes.
const LONGEST_COPY: usize = 128;

#[derive(Default)]
pub struct Names {
    storage: Storage,
    table: HashTable<HashedName>,
}

#[derive(Clone, Copy)]
struct HashedName {
    hash: u32,
    number: u32,
    /// A copy, which spares a search one miss of the cache.
    span: NameSpan,
}

#[derive(Default)]
struct Storage {
    /// By number.
    spans: Vec<NameSpan>,
    copies: Vec<u8>,
    input: Option<Bytes>,
}

#[derive(Clone, Copy)]
struct NameSpan {
    start: u32,
    end: u32,
    is_copied: bool,
}

/// What [`Names::insert`] did.
pub struct Insertion {
    pub number: u32,
    pub is_new: bool,
}

impl Names {
    /// A table that does not copy the long names that are slices of `input`.
    pub fn within(input: Bytes) -> Self {
        Self { storage: Storage { input: Some(input), ..Storage::default() }, table: HashTable::new() }
    }

    pub fn reserve(&mut self, names: usize) {
        self.storage.spans.reserve(names);
        self.table.reserve(names, |known| table_hash(known.hash));
    }

    pub fn is_empty(&self) -> bool {
        self.storage.spans.is_empty()
    }

    #[inline(always)]
    pub fn get(&self, number: u32) -> &[u8] {
        self.storage.get(number)
    }

    pub fn iter(&self) -> impl Iterator<Item = &[u8]> {
        (0..self.storage.spans.len() as u32).map(|number| self.get(number))
    }

    /// False only if no name contains `piece`.
    pub fn may_contain(&self, piece: &[u8]) -> bool {
        let finder = Finder::new(piece);
        let mut long_names = self.iter().filter(|name| name.len() > LONGEST_COPY);
        finder.find(&self.storage.copies).is_some() || long_names.any(|name| finder.find(name).is_some())
    }

    #[inline]
    pub fn find(&self, name: &[u8]) -> Option<u32> {
        let hash = hash(name);
        let is_match = |known: &HashedName| known.hash == hash && self.storage.at(known.span) == name;
        self.table.find(table_hash(hash), is_match).map(|known| known.number)
    }

    #[inline]
    pub fn insert(&mut self, name: &[u8]) -> Insertion {
        let hash = hash(name);
        let is_match = |known: &HashedName| known.hash == hash && self.storage.at(known.span) == name;
        match self.table.entry(table_hash(hash), is_match, |known| table_hash(known.hash)) {
            Entry::Occupied(known) => Insertion { number: known.get().number, is_new: false },
            Entry::Vacant(vacant) => {
                let number = self.storage.push(name);
                vacant.insert(HashedName { hash, number, span: self.storage.spans[number as usize] });
                Insertion { number, is_new: true }
            }
        }
    }
}

#[inline(always)]
fn hash(name: &[u8]) -> u32 {
    let state = foldhash::fast::FixedState::default();
    let mut hasher = state.build_hasher();
    hasher.write(name);
    hasher.finish() as u32
}

/// The table reads both the lowest and the highest bits of a hash.
#[inline(always)]
fn table_hash(hash: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(hash)
}

impl Storage {
    fn input(&self) -> &[u8] {
        self.input.as_deref().map_or(&[], AsRef::as_ref)
    }

    #[inline(always)]
    fn get(&self, number: u32) -> &[u8] {
        self.at(self.spans[number as usize])
    }

    #[inline]
    fn at(&self, span: NameSpan) -> &[u8] {
        let bytes = if span.is_copied { &self.copies } else { self.input() };
        &bytes[span.start as usize..span.end as usize]
    }

    #[inline]
    fn push(&mut self, name: &[u8]) -> u32 {
        let offset = if name.len() > LONGEST_COPY { self.input().element_offset(&name[0]) } else { None };
        let start = offset.unwrap_or(self.copies.len());
        let is_copied = offset.is_none();
        if is_copied {
            self.copies.extend_from_slice(name);
        }
        self.spans.push(NameSpan { start: start as u32, end: (start + name.len()) as u32, is_copied });
        self.spans.len() as u32 - 1
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn long_names_are_found_inside_and_outside_the_input() {
        let input = Arc::new(format!("@{}_$", "x".repeat(200)));
        let inside = &input.as_bytes()[1..];
        let outside = [b'y'; 200];
        let mut names = Names::within(input.clone());
        for name in [b"short", inside, &outside] {
            assert!(names.insert(name).is_new);
        }
        assert_eq!(names.storage.copies.len(), 205);
        assert_eq!(names.find(input[1..].to_owned().as_bytes()), Some(1));
        assert_eq!(names.get(2), outside);
        assert!(!names.insert(&outside).is_new);
        assert!(names.may_contain(b"_$") && !names.may_contain(b"@"));
    }
}
