// SPDX-License-Identifier: GPL-2.0

//! Logic that the op unit and the fetch unit share.

use crate::bits::{bit, is_kernel_address, Field};
use crate::Result;
use fastrand::Rng;

/// Disables the unit. The bit is the same in IbsOpCtl2 and IbsFetchCtl2.
pub const DIS: Field = bit(0);

/// The result of tagging an op or a fetch. All but `Filtered` raise an interrupt.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TagResult {
    Filtered,
    Valid,
    /// The interrupt is raised with Val clear (erratum 1215).
    ValLost,
}

impl TagResult {
    pub fn new(passes_filters: bool, lose_val: u32, rng: &mut Rng) -> Self {
        if !passes_filters {
            Self::Filtered
        } else if lose_val != 0 && rng.u32(..lose_val) == 0 {
            Self::ValLost
        } else {
            Self::Valid
        }
    }
}

/// Returns `entries[*replay_index]` and advances the index, which wraps. `None` if `entries` is
/// empty.
pub fn next_replay_entry<T: Copy>(entries: &[T], replay_index: &mut usize) -> Option<T> {
    let entry = *entries.get(*replay_index)?;
    *replay_index = (*replay_index + 1) % entries.len();
    Some(entry)
}

/// Whether the privilege filter in `ctl2` excludes `address`.
pub fn is_excluded(ctl2: u64, [user, kernel]: [Field; 2], address: u64) -> bool {
    if is_kernel_address(address) {
        kernel
    } else {
        user
    }
    .is_set(ctl2)
}

pub fn check_reserved(value: u64, implemented: u64) -> Result<u64> {
    match value & !implemented {
        0 => Ok(value),
        reserved => Err(format!("bits {reserved:#x} are reserved on this CPU")),
    }
}
