// SPDX-License-Identifier: GPL-2.0

//! Random numbers.
//!
//! C header: `include/linux/random.h`

use crate::bindings;

/// Returns a random number. It can take a lock, so it is not for NMIs or scheduler callbacks.
pub fn get_random_u16() -> u16 {
    // SAFETY: `get_random_u16()` has no precondition.
    unsafe { bindings::get_random_u16() }
}
