// SPDX-License-Identifier: GPL-2.0

//! The tags of a set-associative cache.

const WAYS: usize = 4;

/// A tag array with LRU replacement. Each set has its most recently used tag first.
pub struct Tags<const SETS: usize>(Box<[[u64; WAYS]; SETS]>);

impl<const SETS: usize> Tags<SETS> {
    pub fn new() -> Self {
        Self(Box::new([[u64::MAX; WAYS]; SETS]))
    }

    /// Returns `true` on a hit. In either case `tag` becomes the most recently used of its set.
    #[inline]
    pub fn lookup_or_insert(&mut self, tag: u64) -> bool {
        let mut evicted = tag;
        for way in &mut self.0[tag as usize % SETS] {
            evicted = std::mem::replace(way, evicted);
            if evicted == tag {
                return true;
            }
        }
        false
    }
}
