// SPDX-License-Identifier: GPL-2.0

//! A chained hash table whose nodes are separate allocations, with each field in its own line.
//!
//! A lookup visits 2.5 nodes on average. It loads 2.5 keys, 1.5 links and one value, so the fields
//! at offsets 0, 128 and 256 have 50%, 30% and 20% of the loads.

use std::hint::black_box;

const BUCKET_COUNT: u64 = 1 << 16;
const CHAIN_LENGTH: u64 = 4;

#[repr(C)]
struct Node {
    key: u64,
    name: [u8; 120],
    next: Option<Box<Node>>,
    description: [u8; 120],
    value: u64,
    comment: [u8; 64],
}

#[no_mangle]
#[inline(never)]
fn insert_node(buckets: &mut [Option<Box<Node>>], key: u64) {
    let bucket = &mut buckets[(key % BUCKET_COUNT) as usize];
    *bucket = Some(Box::new(Node {
        key,
        name: [0; 120],
        next: bucket.take(),
        description: [0; 120],
        value: key,
        comment: [0; 64],
    }));
}

#[no_mangle]
#[inline(never)]
fn find_value(buckets: &[Option<Box<Node>>], key: u64) -> Option<u64> {
    let mut node = buckets[(key % BUCKET_COUNT) as usize].as_ref()?;
    while node.key != key {
        node = node.next.as_ref()?;
    }
    Some(node.value)
}

pub fn run(lookups: u64) {
    let key_count = BUCKET_COUNT * CHAIN_LENGTH;
    let mut buckets = Vec::from_iter((0..BUCKET_COUNT).map(|_| None));
    (0..key_count).for_each(|key| insert_node(&mut buckets, key));
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..lookups {
        black_box(find_value(&buckets, rng.u64(..key_count)));
    }
    // Freeing the nodes would load each link once more.
    std::mem::forget(buckets);
}
