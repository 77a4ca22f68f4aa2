// SPDX-License-Identifier: GPL-2.0

//! A table that gives each distinct key a dense index.

use rustc_hash::FxHashMap;
use std::hash::Hash;

pub struct Interner<K, V> {
    indices: FxHashMap<K, u32>,
    entries: Vec<(K, V)>,
}

impl<K, V> Default for Interner<K, V> {
    fn default() -> Self {
        Self {
            indices: FxHashMap::default(),
            entries: Vec::new(),
        }
    }
}

impl<K: Clone + Eq + Hash, V: Default> Interner<K, V> {
    /// Returns the index of `key`, which gets a default value if it is new.
    pub fn intern(&mut self, key: &K) -> u32 {
        if let Some(&index) = self.indices.get(key) {
            return index;
        }
        let index = self.entries.len() as u32;
        self.indices.insert(key.clone(), index);
        self.entries.push((key.clone(), V::default()));
        index
    }

    pub fn key(&self, index: u32) -> &K {
        &self.entries[index as usize].0
    }

    pub fn value(&self, index: u32) -> &V {
        &self.entries[index as usize].1
    }

    pub fn value_mut(&mut self, index: u32) -> &mut V {
        &mut self.entries[index as usize].1
    }

    /// The keys and values, in index order.
    pub fn entries(&self) -> &[(K, V)] {
        &self.entries
    }
}
