// SPDX-License-Identifier: GPL-2.0

//! A chained hash table with large nodes. `insert_keys` takes most of the instructions, and
//! `lookup_keys` most of the cache misses.
//!
//! Every store goes to a line that was just loaded, so the core PMU's count of cache fills in each
//! function is its number of load misses.

use std::hint::black_box;

const NODE_COUNT: usize = 1 << 15;
const BUCKET_COUNT: usize = NODE_COUNT / 4;
const LOOKUPS_PER_ROUND: usize = 2 * NODE_COUNT;
const END_OF_CHAIN: usize = usize::MAX;

#[repr(C, align(512))]
struct Node {
    key: usize,
    next: usize,
    checksum: usize,
}

struct HashTable {
    buckets: Vec<usize>,
    nodes: Vec<Node>,
}

impl HashTable {
    #[inline(always)]
    fn find(&self, key: usize) -> Option<&Node> {
        let mut node = self.nodes.get(self.buckets[key % BUCKET_COUNT])?;
        while node.key != key {
            node = self.nodes.get(node.next)?;
        }
        Some(node)
    }
}

#[inline(always)]
fn compute_checksum(key: usize) -> usize {
    (0..200).fold(key, |sum, _| (sum ^ (sum >> 7)).wrapping_mul(0x9e37_79b9))
}

#[no_mangle]
#[inline(never)]
fn insert_keys(table: &mut HashTable) {
    for index in 0..NODE_COUNT {
        let key = table.nodes[index].key;
        if table.find(key).is_none() {
            let node = &mut table.nodes[index];
            node.checksum = compute_checksum(key);
            node.next = std::mem::replace(&mut table.buckets[key % BUCKET_COUNT], index);
        }
    }
}

#[no_mangle]
#[inline(never)]
fn lookup_keys(table: &HashTable, rng: &mut fastrand::Rng) -> usize {
    let mut sum = 0;
    for _ in 0..LOOKUPS_PER_ROUND {
        sum ^= table
            .find(rng.usize(..NODE_COUNT))
            .map_or(0, |node| node.checksum);
    }
    sum
}

pub fn run(rounds: u64) {
    let mut rng = fastrand::Rng::with_seed(1);
    let mut keys: Vec<usize> = (0..NODE_COUNT).collect();
    rng.shuffle(&mut keys);
    let create_node = |key| Node {
        key,
        next: END_OF_CHAIN,
        checksum: 0,
    };
    let mut table = HashTable {
        buckets: vec![END_OF_CHAIN; BUCKET_COUNT],
        nodes: keys.into_iter().map(create_node).collect(),
    };
    for _ in 0..rounds {
        table.buckets.fill(END_OF_CHAIN);
        insert_keys(&mut table);
        black_box(lookup_keys(&table, &mut rng));
    }
}
