// SPDX-License-Identifier: GPL-2.0

//! One cache line in each of many pages: the data fits in the caches, but not in the TLB.

use memmap2::{Advice, MmapMut};
use std::hint::black_box;

const PAGE_SIZE: usize = 4096;
const LINE_SIZE: usize = 64;
/// Twice the second-level TLB of Zen 5.
const PAGE_COUNT: usize = 8192;

/// The line's offset varies, so that the lines spread over the cache sets.
fn compute_offset(page: usize) -> usize {
    page * PAGE_SIZE + (page + page / LINE_SIZE) % (PAGE_SIZE / LINE_SIZE) * LINE_SIZE
}

#[no_mangle]
#[inline(never)]
fn read_pages(bytes: &[u8], loads: u64) -> u8 {
    (0..loads as usize).fold(0, |sum, load| {
        sum ^ bytes[compute_offset(load % PAGE_COUNT)]
    })
}

fn run(advice: Advice, loads: u64) {
    let mut bytes = MmapMut::map_anon(PAGE_COUNT * PAGE_SIZE).expect("32 MiB can be mapped");
    bytes
        .advise(advice)
        .expect("the kernel has transparent huge pages");
    (0..PAGE_COUNT).for_each(|page| bytes[compute_offset(page)] = 1);
    black_box(read_pages(&bytes, loads));
}

pub fn run_small_pages(loads: u64) {
    run(Advice::NoHugePage, loads);
}

pub fn run_huge_pages(loads: u64) {
    run(Advice::HugePage, loads);
}
