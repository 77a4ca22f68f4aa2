// SPDX-License-Identifier: GPL-2.0

//! A deep call chain. Each caller uses its callee's result, so that no call becomes a jump.

use std::hint::black_box;

const DEPTH: u32 = 16;

#[no_mangle]
#[inline(never)]
fn call_leaf(iterations: u64) -> u64 {
    (0..iterations).fold(0, |sum, iteration| sum ^ black_box(iteration))
}

#[no_mangle]
#[inline(never)]
fn call_nested(depth: u32, iterations: u64) -> u64 {
    black_box(match depth {
        1 => call_leaf(iterations),
        _ => call_nested(depth - 1, iterations),
    })
}

#[no_mangle]
#[inline(never)]
pub fn call_outer(iterations: u64) {
    black_box(call_nested(black_box(DEPTH), iterations));
}
