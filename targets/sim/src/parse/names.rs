//! What each name stands for, in nested scopes.

use super::{Map, map};
use crate::address::Space;
use crate::program::FIXED_ROWS;

#[derive(Clone, Copy)]
pub enum Name {
    Register(Register),
    Symbol(Symbol),
    Label(u32),
    /// A jump table: its start in `lists`, and its length.
    Table(u32, u32),
    /// A texture, a vector register or the like.
    Unsupported,
    /// Registers such as `%r<9>`, as an index into `ranges`.
    Range(usize),
}

#[derive(Clone, Copy)]
pub struct Register {
    pub row: u32,
    /// One of 128 bits has two rows.
    pub bits: u8,
}

/// A variable, or in the generic space a function. On the stack, the address is an offset in the frame.
#[derive(Clone, Copy)]
pub struct Symbol {
    pub space: Space,
    pub address: u64,
    pub size: u64,
}

struct RegisterRange {
    count: u64,
    bits: u8,
    /// A register gets its row when it is first named. Zero until then.
    rows: Vec<u32>,
}

/// A meaning, and the depth of the scope that gave it.
type Entry = (Name, usize);

pub struct Names<'t> {
    /// Plain names, and the prefixes of ranges.
    maps: [Map<&'t str, Entry>; 2],
    ranges: Vec<RegisterRange>,
    /// For each definition in an open scope: its map, its name, and what it hides.
    hidden: Vec<(usize, &'t str, Option<Entry>)>,
    /// Where each open scope starts in `hidden`.
    scopes: Vec<usize>,
    /// How many rows the function has so far.
    pub rows: u32,
}

impl<'t> Names<'t> {
    pub fn new() -> Self {
        Self { maps: [map(64), map(8)], ranges: Vec::new(), hidden: Vec::new(), scopes: Vec::new(), rows: FIXED_ROWS }
    }

    pub fn depth(&self) -> usize {
        self.scopes.len()
    }

    pub fn open(&mut self) {
        if self.scopes.is_empty() {
            self.ranges.clear();
            self.rows = FIXED_ROWS;
        }
        self.scopes.push(self.hidden.len());
    }

    pub fn close(&mut self) {
        for (map, name, entry) in self.hidden.drain(self.scopes.pop().unwrap_or(0)..).rev() {
            match entry {
                Some(entry) => self.maps[map].insert(name, entry),
                None => self.maps[map].remove(name),
            };
        }
    }

    pub fn define(&mut self, name: &'t str, meaning: Name) {
        let (map, depth) = (usize::from(matches!(meaning, Name::Range(_))), self.depth());
        let old = self.maps[map].insert(name, (meaning, depth));
        if depth > 0 {
            self.hidden.push((map, name, old));
        }
    }

    pub fn define_range(&mut self, prefix: &'t str, count: u64, bits: u8) {
        self.define(prefix, Name::Range(self.ranges.len()));
        self.ranges.push(RegisterRange { count, bits, rows: Vec::new() });
    }

    pub fn new_register(&mut self, bits: u8) -> Register {
        let row = self.rows;
        self.rows += u32::from(bits.div_ceil(64));
        Register { row, bits }
    }

    /// What the innermost scope itself has defined.
    pub fn get_here(&self, name: &str) -> Option<Name> {
        self.maps[0].get(name).filter(|entry| entry.1 == self.depth()).map(|entry| entry.0)
    }

    pub fn get(&mut self, name: &str) -> Option<Name> {
        let digits = name.bytes().rev().take_while(u8::is_ascii_digit).count();
        let (prefix, number) = name.split_at(name.len() - digits);
        if let Ok(number) = number.parse::<usize>()
            && let Some(&(Name::Range(index), depth)) = self.maps[1].get(prefix)
            && (number as u64) < self.ranges[index].count
            && (depth == self.depth() || self.maps[0].get(name).is_none_or(|plain| plain.1 < depth))
        {
            let RegisterRange { bits, ref mut rows, .. } = self.ranges[index];
            if rows.len() <= number {
                rows.resize(number + 1, 0);
            }
            if rows[number] == 0 {
                self.ranges[index].rows[number] = self.new_register(bits).row;
            }
            return Some(Name::Register(Register { row: self.ranges[index].rows[number], bits }));
        }
        self.maps[0].get(name).map(|entry| entry.0)
    }
}
