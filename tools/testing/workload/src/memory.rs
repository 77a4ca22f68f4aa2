// SPDX-License-Identifier: GPL-2.0

//! The same number of loads from main memory and from the first-level cache.

use std::hint::black_box;

/// Twice the third-level cache of a Zen core complex.
pub const LARGE_WORDS: usize = (64 << 20) / size_of::<usize>();
const PAGE_WORDS: usize = 4096 / size_of::<usize>();
/// Accessing every eighth line suffices, because those lines map to an eighth of the cache sets.
pub const SPACING: usize = 512 / size_of::<usize>();

pub fn allocate_large_buffer() -> Vec<usize> {
    let mut buffer = vec![0; LARGE_WORDS];
    // Unwritten pages would all map the shared zero page.
    buffer
        .iter_mut()
        .step_by(PAGE_WORDS)
        .for_each(|word| *word = 1);
    buffer
}

#[inline(always)]
fn sum<const WORDS: usize>(words: &[usize], stride: usize, loads: u64) -> usize {
    let words = &words[..WORDS];
    let stride = black_box(stride);
    (0..loads as usize).fold(0, |sum, load| {
        sum.rotate_left(1) ^ words[load.wrapping_mul(stride) % WORDS]
    })
}

#[no_mangle]
#[inline(never)]
fn cache_missing(words: &[usize], loads: u64) -> usize {
    // An odd multiple of SPACING visits every such line, and a large one defeats prefetching.
    sum::<LARGE_WORDS>(words, SPACING * 8191, loads)
}

#[no_mangle]
#[inline(never)]
fn cache_friendly(words: &[usize], loads: u64) -> usize {
    sum::<PAGE_WORDS>(words, 1, loads)
}

pub fn run(loads: u64) {
    let buffer = allocate_large_buffer();
    black_box(cache_missing(&buffer, loads));
    black_box(cache_friendly(&buffer, loads));
}
