// SPDX-License-Identifier: GPL-2.0

//! Sequential access to arrays that are larger than the L2 cache.

use std::{arch::x86_64, hint::black_box};

const WORDS: usize = (2 << 20) / size_of::<u64>();

#[no_mangle]
#[inline(never)]
fn stream_copy(destination: &mut [u64], source: &[u64], words: u64) {
    let (destination, source) = (&mut destination[..WORDS], &source[..WORDS]);
    for word in 0..words as usize {
        destination[word % WORDS] = source[word % WORDS].wrapping_mul(3);
    }
}

pub fn run(words: u64) {
    let (mut destination, source) = (vec![0; WORDS], vec![1; WORDS]);
    stream_copy(&mut destination, &source, words);
    black_box(destination);
}

#[no_mangle]
#[inline(never)]
fn stream_stores(destination: &mut [i64], words: u64) {
    for word in 0..words as usize {
        // SAFETY: the pointer is a mutable reference, and the fence precedes any other access.
        unsafe { x86_64::_mm_stream_si64(&mut destination[word % WORDS], 1) };
    }
    // SAFETY: every x86-64 CPU has SSE.
    unsafe { x86_64::_mm_sfence() };
}

pub fn run_non_temporal(words: u64) {
    stream_stores(black_box(&mut vec![0; WORDS]), words);
}
