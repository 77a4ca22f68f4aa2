// SPDX-License-Identifier: GPL-2.0

//! A loop under a constant chain of frame pointers, so that every sample has the same call chain.

use std::arch::asm;

pub fn run<const DEPTH: usize>(iterations: u64) {
    // Each frame is the address of the next one, or 0, and a return address.
    let mut frames = [[0, run::<DEPTH> as usize]; DEPTH];
    for index in 1..DEPTH {
        frames[index - 1][0] = frames[index].as_ptr().addr();
    }
    // SAFETY: RBP is restored, and nothing dereferences it in between.
    unsafe {
        asm!(
            "xchg rbp, {frames}",
            "2: sub {count}, 1",
            "ja 2b",
            "mov rbp, {frames}",
            frames = inout(reg) frames.as_ptr() => _,
            count = inout(reg) iterations => _,
        );
    }
}
