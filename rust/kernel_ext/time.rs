// SPDX-License-Identifier: GPL-2.0

//! The tick counter, which can be read in an NMI.
//!
//! C header: `include/linux/jiffies.h`

use crate::bindings;

/// The number of jiffies in a second.
pub const HZ: u64 = bindings::CONFIG_HZ as u64;

/// Returns the current value of `jiffies`.
#[inline]
pub fn jiffies() -> u64 {
    // SAFETY: The variable is aligned and always valid, and this is the kernel's `READ_ONCE()`.
    unsafe { (&raw const bindings::jiffies).read_volatile() as u64 }
}
