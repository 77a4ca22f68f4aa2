// SPDX-License-Identifier: GPL-2.0

//! The attributes that an event is opened with.

use super::terms::Term;

/// The fields of `perf_event_attr` that IBS uses, and the context of the open.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct EventAttr {
    /// `config`, then `config1` to `config4`.
    pub config: [u64; 5],
    /// `sample_period`, or `sample_freq` if `freq` is set.
    pub period: u64,
    /// Whether `period` is a frequency in hertz.
    pub freq: bool,
    /// Bits of [`uapi::sample`](crate::uapi::sample).
    pub sample_type: u64,
    /// Bits of [`uapi::branch`](crate::uapi::branch).
    pub branch_sample_type: u64,
    /// Bits of [`uapi::format`](crate::uapi::format).
    pub read_format: u64,
    /// Exclude user mode.
    pub exclude_user: bool,
    /// Exclude kernel mode.
    pub exclude_kernel: bool,
    /// Exclude the hypervisor, which x86 does not distinguish from the kernel.
    pub exclude_hv: bool,
    /// Exclude the host, and sample only its virtual machines.
    pub exclude_host: bool,
    /// Exclude virtual machines.
    pub exclude_guest: bool,
    /// Exclude the idle task.
    pub exclude_idle: bool,
    /// Each sample raises `SIGTRAP`, whose `si_addr` is the data address.
    pub sigtrap: bool,
    /// The event was opened on the core PMU, as `cycles:p` is, which forwarded it to `ibs_op`.
    pub forwarded: bool,
    /// The opening task is permitted to see physical addresses.
    pub allow_phys_addr: bool,
    /// The CPU has `APERF`.
    pub has_aperf: bool,
    /// The number of events of the same PMU that the event's group already has.
    pub group_event_count: u32,
}

impl EventAttr {
    /// Returns the value of `term`.
    #[inline]
    pub fn value(&self, term: &Term) -> u64 {
        let word = self.config.get(term.config_index);
        word.map_or(0, |word| term.bits.get(*word))
    }

    /// Returns whether `term` is nonzero.
    #[inline]
    pub fn is_set(&self, term: &Term) -> bool {
        self.value(term) != 0
    }

    /// Sets `term` to `value`, truncated to the term's width.
    pub fn set(&mut self, term: &Term, value: u64) {
        if let Some(word) = self.config.get_mut(term.config_index) {
            *word = term.bits.replace(*word, value);
        }
    }
}

/// A set of privilege levels.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct PrivilegeLevels {
    /// User mode.
    pub user: bool,
    /// Kernel mode.
    pub kernel: bool,
}

impl PrivilegeLevels {
    /// Returns whether the set contains kernel mode if `is_kernel`, or else user mode.
    #[inline]
    pub fn contains(self, is_kernel: bool) -> bool {
        if is_kernel {
            self.kernel
        } else {
            self.user
        }
    }
}
