// SPDX-License-Identifier: GPL-2.0

//! Instructions with the lock prefix.

use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

#[no_mangle]
static LOCKED_COUNTER: AtomicU64 = AtomicU64::new(0);

#[no_mangle]
#[inline(never)]
pub fn locked_adds(additions: u64) {
    for _ in 0..additions {
        LOCKED_COUNTER.fetch_add(1, SeqCst);
    }
}
