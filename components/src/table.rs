//! Dense ids, and the flat tables that they index.

use std::marker::PhantomData;
use std::ops::{Index, IndexMut};

/// A 32-bit row number.
pub trait Id: Copy {
    fn new(index: usize) -> Self;
    fn index(self) -> usize;
}

/// Declares a type of [`Id`].
#[macro_export]
macro_rules! id {
    ($(#[$attribute:meta])* $name:ident) => {
        $(#[$attribute])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[repr(transparent)]
        pub struct $name(pub u32);

        impl $crate::table::Id for $name {
            #[inline(always)]
            fn new(index: usize) -> Self {
                Self(index as u32)
            }
            #[inline(always)]
            fn index(self) -> usize {
                self.0 as usize
            }
        }
    };
}

/// A vector indexed by an id. Passes keep theirs in a `Local`, and `reset` it for each function.
#[derive(Clone, Debug)]
pub struct Table<K, V>(pub Vec<V>, PhantomData<fn(K)>);

impl<K, V> Default for Table<K, V> {
    fn default() -> Self {
        Self(Vec::new(), PhantomData)
    }
}

impl<K: Id, V: Clone> Table<K, V> {
    /// Makes the table hold `len` copies of `value`.
    #[inline]
    pub fn reset(&mut self, len: usize, value: V) {
        self.0.clear();
        self.0.resize(len, value);
    }

    /// Lengthens the table to `len` rows, where it is shorter.
    #[inline]
    pub fn grow(&mut self, len: usize, value: V) {
        if self.0.len() < len {
            self.0.resize(len, value);
        }
    }

    /// The row, for a key that may have been made after the table was.
    #[inline]
    pub fn get(&self, key: K) -> Option<&V> {
        self.0.get(key.index())
    }
}

impl<K: Id, V> Index<K> for Table<K, V> {
    type Output = V;
    #[inline(always)]
    fn index(&self, key: K) -> &V {
        &self.0[key.index()]
    }
}

impl<K: Id, V> IndexMut<K> for Table<K, V> {
    #[inline(always)]
    fn index_mut(&mut self, key: K) -> &mut V {
        &mut self.0[key.index()]
    }
}

/// Reuses a set of ids, as `Table::reset` does a table.
pub trait ResetBits {
    /// Empties the set, and gives it room for at least `len` ids.
    fn reset(&mut self, len: usize);
}

impl ResetBits for fixedbitset::FixedBitSet {
    #[inline]
    fn reset(&mut self, len: usize) {
        self.clear();
        self.grow(len);
    }
}

/// A list for each id, all in one vector.
#[derive(Clone, Debug)]
pub struct Lists<K, V> {
    starts: Vec<u32>,
    items: Vec<V>,
    key: PhantomData<fn(K)>,
}

impl<K, V> Default for Lists<K, V> {
    fn default() -> Self {
        Self { starts: Vec::new(), items: Vec::new(), key: PhantomData }
    }
}

impl<K: Id, V: Copy + Default> Lists<K, V> {
    /// Groups `pairs` by key, for keys below `keys`. Each list keeps the order of `pairs`.
    pub fn fill(&mut self, keys: usize, pairs: &[(K, V)]) {
        self.starts.clear();
        self.starts.resize(keys + 2, 0);
        for (key, _) in pairs {
            self.starts[key.index() + 2] += 1;
        }
        let mut total = 0;
        for start in &mut self.starts {
            total += *start;
            *start = total;
        }
        self.items.clear();
        self.items.resize(pairs.len(), V::default());
        for &(key, item) in pairs {
            let next = &mut self.starts[key.index() + 1];
            self.items[*next as usize] = item;
            *next += 1;
        }
    }

    /// The list of `key`; empty for a key made after `fill`.
    #[inline]
    pub fn of(&self, key: K) -> &[V] {
        match self.starts.get(key.index()..key.index() + 2) {
            Some(&[start, end]) => &self.items[start as usize..end as usize],
            _ => &[],
        }
    }
}
