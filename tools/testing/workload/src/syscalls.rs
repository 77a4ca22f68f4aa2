// SPDX-License-Identifier: GPL-2.0

//! Frequent changes between user and kernel mode.

use std::{hint::black_box, os::unix::process::parent_id};

#[no_mangle]
#[inline(never)]
pub fn make_syscalls(calls: u64) {
    for _ in 0..calls {
        black_box(parent_id());
    }
}
