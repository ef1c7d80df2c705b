//! Tables that give equal items one id, and that threads share.

use std::hash::Hash;
use std::ops::Index;
use std::sync::{Arc, Mutex, PoisonError};

use crate::table::Id;

/// A hash map with fixed keys for its hasher, which is free to make.
pub type FastMap<K, V> = std::collections::HashMap<K, V, std::hash::BuildHasherDefault<ahash::AHasher>>;

/// Gives equal items one id. Reading takes no lock; callers on a hot path cache what they intern.
pub struct Interner<K, T> {
    items: boxcar::Vec<Arc<T>>,
    ids: Mutex<FastMap<Arc<T>, K>>,
}

impl<K, T> Default for Interner<K, T> {
    fn default() -> Self {
        Self { items: boxcar::Vec::new(), ids: Mutex::default() }
    }
}

impl<K: Id, T: Eq + Hash> Interner<K, T> {
    /// An interner in which `first` has the id 0.
    pub fn starting_with(first: T) -> Self {
        let interner = Self::default();
        interner.intern(first);
        interner
    }

    pub fn intern(&self, item: T) -> K {
        let mut ids = self.ids.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(&id) = ids.get(&item) {
            return id;
        }
        let item = Arc::new(item);
        let id = K::new(self.items.push(item.clone()));
        ids.insert(item, id);
        id
    }
}

impl<K: Id, T> Index<K> for Interner<K, T> {
    type Output = T;
    #[inline]
    fn index(&self, id: K) -> &T {
        &self.items[id.index()]
    }
}
