//! What each name stands for, in nested scopes.

use super::{Map, map};
use crate::address::Space;
use crate::program::FIXED_ROWS;

#[derive(Clone, Copy)]
pub enum Name {
    Register(Register),
    Symbol(Symbol),
    Label(u32),
    /// A jump table, in `Program::lists`.
    Table {
        start: u32,
        length: u32,
    },
    /// A texture, a vector register or the like.
    Unsupported,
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

/// Registers such as `%r<9>`.
struct RegisterRange {
    count: u64,
    bits: u8,
    /// A register gets its row when it is first named. Zero until then.
    rows: Vec<u32>,
}

#[derive(Clone, Copy)]
struct Definition<T> {
    meaning: T,
    /// Of the scope that gave it.
    depth: usize,
}

/// A map whose definitions last until their scope closes.
struct ScopedMap<'t, T> {
    visible: Map<&'t str, Definition<T>>,
    /// For each open scope, the names that it defines.
    scopes: Vec<Vec<Shadow<'t, T>>>,
}

/// A name that a scope defines, and the definition that this hides.
struct Shadow<'t, T> {
    name: &'t str,
    hidden: Option<Definition<T>>,
}

impl<'t, T: Copy> ScopedMap<'t, T> {
    fn new() -> Self {
        Self { visible: map(64), scopes: Vec::new() }
    }

    fn define(&mut self, name: &'t str, meaning: T) {
        let hidden = self.visible.insert(name, Definition { meaning, depth: self.scopes.len() });
        if let Some(scope) = self.scopes.last_mut() {
            scope.push(Shadow { name, hidden });
        }
    }

    fn get(&self, name: &str) -> Option<Definition<T>> {
        self.visible.get(name).copied()
    }

    fn open(&mut self) {
        self.scopes.push(Vec::new());
    }

    fn close(&mut self) {
        for Shadow { name, hidden } in self.scopes.pop().unwrap_or_default().into_iter().rev() {
            match hidden {
                Some(definition) => self.visible.insert(name, definition),
                None => self.visible.remove(name),
            };
        }
    }
}

pub struct Names<'t> {
    plain: ScopedMap<'t, Name>,
    /// For the prefix of each range, its index in `ranges`.
    prefixes: ScopedMap<'t, usize>,
    ranges: Vec<RegisterRange>,
    /// How many rows the function has so far.
    pub rows: u32,
}

impl<'t> Names<'t> {
    pub fn new() -> Self {
        Self { plain: ScopedMap::new(), prefixes: ScopedMap::new(), ranges: Vec::new(), rows: FIXED_ROWS }
    }

    pub fn depth(&self) -> usize {
        self.plain.scopes.len()
    }

    /// The outermost scope is a function's.
    pub fn open(&mut self) {
        if self.depth() == 0 {
            self.ranges.clear();
            self.rows = FIXED_ROWS;
        }
        self.plain.open();
        self.prefixes.open();
    }

    pub fn close(&mut self) {
        self.plain.close();
        self.prefixes.close();
    }

    pub fn define(&mut self, name: &'t str, meaning: Name) {
        self.plain.define(name, meaning);
    }

    pub fn define_range(&mut self, prefix: &'t str, count: u64, bits: u8) {
        self.prefixes.define(prefix, self.ranges.len());
        self.ranges.push(RegisterRange { count, bits, rows: Vec::new() });
    }

    pub fn new_register(&mut self, bits: u8) -> Register {
        let row = self.rows;
        self.rows += u32::from(bits.div_ceil(64));
        Register { row, bits }
    }

    /// What the innermost scope itself has defined.
    pub fn get_here(&self, name: &str) -> Option<Name> {
        self.plain.get(name).filter(|found| found.depth == self.depth()).map(|found| found.meaning)
    }

    pub fn get(&mut self, name: &str) -> Option<Name> {
        let digits = name.bytes().rev().take_while(u8::is_ascii_digit).count();
        let (prefix, number) = name.split_at(name.len() - digits);
        if let Ok(number) = number.parse::<usize>()
            && let Some(range) = self.prefixes.get(prefix)
            && (number as u64) < self.ranges[range.meaning].count
            && (range.depth == self.depth() || self.plain.get(name).is_none_or(|plain| plain.depth < range.depth))
        {
            return Some(Name::Register(self.range_member(range.meaning, number)));
        }
        self.plain.get(name).map(|found| found.meaning)
    }

    fn range_member(&mut self, range: usize, number: usize) -> Register {
        let RegisterRange { bits, ref mut rows, .. } = self.ranges[range];
        if rows.len() <= number {
            rows.resize(number + 1, 0);
        }
        if rows[number] == 0 {
            self.ranges[range].rows[number] = self.new_register(bits).row;
        }
        Register { row: self.ranges[range].rows[number], bits }
    }
}
