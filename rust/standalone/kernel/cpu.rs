// SPDX-License-Identifier: GPL-2.0

//! CPU numbers.

/// Returns the highest possible CPU number plus one.
pub fn nr_cpu_ids() -> u32 {
    // SAFETY: The helper has no preconditions.
    unsafe { crate::bindings::get_nr_cpu_ids() }
}
