// SPDX-License-Identifier: GPL-2.0

//! Branch records.
//!
//! C header: `include/uapi/linux/perf_event.h`

use kernel_ext::ptrace::is_kernel_address;
use perf_bindings as bindings;

/// The type of a branch: `PERF_BR_*`.
#[derive(Clone, Copy)]
#[repr(u32)]
pub enum BranchType {
    /// The hardware does not report the type.
    Unknown = bindings::PERF_BR_UNKNOWN,
    /// A conditional jump.
    Conditional = bindings::PERF_BR_COND,
    /// A return from a function.
    Return = bindings::PERF_BR_RET,
}

/// `struct perf_branch_entry`.
#[derive(Clone, Copy)]
pub struct BranchEntry {
    /// The address of the branch instruction.
    pub from: u64,
    /// The address of its target.
    pub to: u64,
    /// Whether the branch was mispredicted.
    pub mispredicted: bool,
    /// The type of the branch.
    pub branch_type: BranchType,
}

impl BranchEntry {
    /// Returns the words of the C structure. `save_privilege` is `PERF_SAMPLE_BRANCH_PRIV_SAVE`.
    ///
    /// bindgen's setters would write the bit fields one bit at a time. `rust/bindings/asserts.c`
    /// checks their positions.
    #[inline]
    pub(crate) fn encode(&self, save_privilege: bool) -> [u64; 3] {
        const MISPRED: u64 = 1 << 0;
        const PREDICTED: u64 = 1 << 1;
        const TYPE_SHIFT: u32 = 20;
        const PRIV_SHIFT: u32 = 30;

        let privilege = match (save_privilege, is_kernel_address(self.to)) {
            (false, _) => bindings::PERF_BR_PRIV_UNKNOWN,
            (true, false) => bindings::PERF_BR_PRIV_USER,
            (true, true) => bindings::PERF_BR_PRIV_KERNEL,
        };
        let flags = if self.mispredicted {
            MISPRED
        } else {
            PREDICTED
        } | ((self.branch_type as u64) << TYPE_SHIFT)
            | (u64::from(privilege) << PRIV_SHIFT);
        [self.from, self.to, flags]
    }
}
