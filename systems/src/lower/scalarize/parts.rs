//! The parts that each split value stands for, and the parts that each type has.
//!
//! A list of parts is an immutable tree. A short one is a single leaf, and a long one shares its unchanged
//! leaves with the list it was made from, so that a chain of `insertvalue`s does not take quadratic time.

use std::ops::Range;

use heddle_components::prelude::*;
use smallvec::SmallVec;

pub type Parts = SmallVec<[Value; 12]>;

const FAN_BITS: u32 = 5;
const FAN: usize = 1 << FAN_BITS;

/// A list in a [`Store`].
#[derive(Clone, Copy, Default)]
pub struct List {
    root: u32,
    len: u32,
}

impl List {
    /// Log2 of how many parts lie under each entry of the root.
    fn shift(self) -> u32 {
        self.len.saturating_sub(1).checked_ilog2().unwrap_or(0) / FAN_BITS * FAN_BITS
    }
}

/// The nodes of all lists. A leaf holds values, and any other node the positions of its children.
#[derive(Default)]
pub struct Store(Vec<u32>);

impl Store {
    pub fn clear(&mut self) {
        self.0.clear();
    }

    pub fn size(&self) -> usize {
        self.0.len()
    }

    pub fn make(&mut self, parts: &[Value]) -> List {
        let mut level = self.0.len();
        self.0.extend(parts.iter().map(|part| part.0));
        while self.0.len() - level > FAN {
            let end = self.0.len();
            self.0.extend((level as u32..end as u32).step_by(FAN));
            level = end;
        }
        List { root: level as u32, len: parts.len() as u32 }
    }

    pub fn get(&self, list: List, index: usize) -> Value {
        let mut node = list.root;
        let mut shift = list.shift();
        loop {
            node = self.0[node as usize + (index >> shift) % FAN];
            if shift == 0 {
                return Value(node);
            }
            shift -= FAN_BITS;
        }
    }

    pub fn read(&self, list: List, range: Range<usize>) -> Parts {
        range.map(|index| self.get(list, index)).collect()
    }

    pub fn read_all(&self, list: List) -> Parts {
        self.read(list, 0..list.len as usize)
    }

    /// `list` with `parts` in place of those from `start` on.
    pub fn with(&mut self, list: List, start: usize, parts: &[Value]) -> List {
        if parts.is_empty() {
            return list;
        }
        List { root: self.copy_node(list.root, list.shift(), list.len as usize, start, parts), ..list }
    }

    fn copy_node(&mut self, node: u32, shift: u32, len: usize, mut start: usize, mut parts: &[Value]) -> u32 {
        let copy = self.0.len();
        let span = 1 << shift;
        self.0.extend_from_within(node as usize..node as usize + len.div_ceil(span));
        while !parts.is_empty() {
            let entry = start >> shift;
            let inside = start % span;
            let (here, rest) = parts.split_at(parts.len().min(span - inside));
            self.0[copy + entry] = match shift {
                0 => here[0].0,
                _ => self.copy_node(self.0[copy + entry], shift - FAN_BITS, span.min(len - entry * span), inside, here),
            };
            start += here.len();
            parts = rest;
        }
        copy as u32
    }
}

/// What is known about one type.
#[derive(Default)]
pub struct Layout {
    parts: Range<usize>,
    leaves: Range<usize>,
    pub undef: Option<List>,
    pub zero: Option<List>,
}

/// The types that the current function has split so far.
#[derive(Default)]
pub struct Layouts {
    known: FastMap<Type, Layout>,
    part_types: Vec<Type>,
    first_parts: Vec<u32>,
}

impl Layouts {
    pub fn clear(&mut self) {
        self.known.clear();
        self.part_types.clear();
        self.first_parts.clear();
    }

    pub fn of(&mut self, types: &Types, ty: Type) -> &mut Layout {
        self.known.entry(ty).or_insert_with(|| {
            let parts = self.part_types.len();
            let leaves = self.first_parts.len();
            types.for_each_leaf(ty, 0, &mut |leaf, _| {
                self.first_parts.push((self.part_types.len() - parts) as u32);
                types.for_each_part(leaf, &mut |part, _| self.part_types.push(part));
            });
            self.first_parts.push((self.part_types.len() - parts) as u32);
            Layout { parts: parts..self.part_types.len(), leaves: leaves..self.first_parts.len(), ..Layout::default() }
        })
    }

    pub fn part_types(&mut self, types: &Types, ty: Type) -> SmallVec<[Type; 12]> {
        let span = self.of(types, ty).parts.clone();
        SmallVec::from_slice(&self.part_types[span])
    }

    /// The number of the first part of an aggregate's leaf.
    pub fn first_part(&mut self, types: &Types, ty: Type, leaf: u32) -> usize {
        if types.leaf_count(ty) == types.part_count(ty) {
            return leaf as usize;
        }
        let span = self.of(types, ty).leaves.clone();
        self.first_parts[span][leaf as usize] as usize
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_update_leaves_the_old_list_as_it_was() {
        for len in [1, 31, 32, 33, 64, 1023, 1024, 1025, 40_000] {
            let mut store = Store::default();
            let mut expected: Vec<_> = (0..len as u32).map(Value).collect();
            let mut list = store.make(&expected);
            for (start, count) in [(0, 1), (len - 1, 1), (len / 3, len / 2), (0, len)] {
                let new = vec![Value((len + start + count) as u32); count];
                let updated = store.with(list, start, &new);
                assert_eq!(store.read_all(list)[..], expected);
                expected[start..start + count].copy_from_slice(&new);
                assert_eq!(store.read_all(updated)[..], expected);
                list = updated;
            }
        }
    }
}
