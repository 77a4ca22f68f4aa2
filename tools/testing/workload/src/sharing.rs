// SPDX-License-Identifier: GPL-2.0

//! False sharing, and the same code with padding. Use `taskset` to select the two CPUs.

use crate::pair;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

#[repr(align(64))]
struct CacheLine<T>(T);

#[no_mangle]
static PACKED_COUNTERS: CacheLine<[AtomicU64; 2]> = CacheLine([const { AtomicU64::new(0) }; 2]);

#[no_mangle]
static PADDED_COUNTERS: [CacheLine<AtomicU64>; 2] = [const { CacheLine(AtomicU64::new(0)) }; 2];

#[no_mangle]
#[inline(never)]
fn increment_counter(counter: &AtomicU64, iterations: u64) {
    for _ in 0..iterations {
        // A separate load and store, because IBS reports the data source only for loads.
        counter.store(std::hint::black_box(counter.load(Relaxed)) + 1, Relaxed);
    }
}

pub fn run_packed(iterations: u64) {
    pair::run_pinned([0, 1], |index| {
        increment_counter(&PACKED_COUNTERS.0[index], iterations)
    });
}

pub fn run_padded(iterations: u64) {
    pair::run_pinned([0, 1], |index| {
        increment_counter(&PADDED_COUNTERS[index].0, iterations)
    });
}

pub fn run_shared(iterations: u64) {
    pair::run_pinned([0, 1], |_| {
        increment_counter(&PACKED_COUNTERS.0[0], iterations)
    });
}
