// SPDX-License-Identifier: GPL-2.0

//! The two sampling units, and the control register fields that both have.
//!
//! Code that serves both units passes their control registers as `u64`. The methods of [`Unit`]
//! select the register type.

use super::{
    cpu_info::{Cap, CpuInfo},
    regs::{FetchCtl, FetchCtl2, Msr, OpCtl, OpCtl2},
};

/// A sampling unit. Each is one PMU.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    /// Samples instruction fetches.
    Fetch,
    /// Samples ops, from dispatch to retirement.
    Op,
}

impl Unit {
    /// Both units, in the order of their registration.
    pub const ALL: [Self; 2] = [Self::Fetch, Self::Op];

    /// Returns the name of the PMU.
    #[inline]
    pub const fn name(self) -> &'static str {
        match self {
            Self::Fetch => "ibs_fetch",
            Self::Op => "ibs_op",
        }
    }

    /// Returns whether `cpu` has this unit.
    #[inline]
    pub fn is_supported(self, cpu: &CpuInfo) -> bool {
        cpu.has_cap(match self {
            Self::Fetch => Cap::FetchSam,
            Self::Op => Cap::OpSam,
        })
    }

    /// Returns the control register, which contains the counter.
    #[inline]
    pub const fn ctl_msr(self) -> Msr {
        match self {
            Self::Fetch => Msr::FetchCtl,
            Self::Op => Msr::OpCtl,
        }
    }

    /// Returns the second control register, which exists with [`Cap::Dis`].
    #[inline]
    pub const fn ctl2_msr(self) -> Msr {
        match self {
            Self::Fetch => Msr::FetchCtl2,
            Self::Op => Msr::OpCtl2,
        }
    }

    /// Returns the value of the second control register that stops the unit.
    #[inline]
    pub const fn disabled_ctl2(self) -> u64 {
        match self {
            Self::Fetch => FetchCtl2(0).with_dis(true).0,
            Self::Op => OpCtl2(0).with_dis(true).0,
        }
    }

    /// Returns whether `En` is set in `ctl`.
    #[inline]
    pub const fn is_enabled(self, ctl: u64) -> bool {
        match self {
            Self::Fetch => FetchCtl(ctl).en(),
            Self::Op => OpCtl(ctl).en(),
        }
    }

    /// Returns whether `Val` is set in `ctl`.
    #[inline]
    pub const fn is_valid(self, ctl: u64) -> bool {
        match self {
            Self::Fetch => FetchCtl(ctl).val(),
            Self::Op => OpCtl(ctl).val(),
        }
    }

    /// Returns whether `ctl` has an overflow to handle. Without `En`, `Val` is stale from before the
    /// last stop.
    #[inline]
    pub const fn has_overflow(self, ctl: u64) -> bool {
        self.is_valid(ctl) && self.is_enabled(ctl)
    }

    /// Returns the minimum period. The op counter restarts at up to 127, which must stay below its
    /// maximum count.
    #[inline]
    pub const fn min_period(self) -> u64 {
        match self {
            Self::Fetch => 0x10,
            Self::Op => 0x90,
        }
    }

    /// Returns an upper estimate of what the unit counts between being re-armed in an NMI and the
    /// return from that NMI.
    #[inline]
    pub const fn nmi_exit_count(self) -> u64 {
        match self {
            Self::Fetch => 0x200,
            Self::Op => 0x1000,
        }
    }

    /// Returns the bits of the control register for a counter that runs from `cur_count` to
    /// `max_count`.
    #[inline]
    pub const fn encode_counts(self, max_count: u64, cur_count: u64) -> u64 {
        match self {
            Self::Fetch => {
                let ctl = FetchCtl(0).with_max_cnt(max_count >> 4);
                ctl.with_cnt(cur_count >> 4).0
            }
            Self::Op => {
                let ctl = OpCtl(0).with_max_cnt(max_count >> 4);
                ctl.with_max_cnt_ext(max_count >> 20)
                    .with_cur_cnt(cur_count)
                    .0
            }
        }
    }

    /// Returns the count at which `ctl` tags an op or a fetch.
    #[inline]
    pub const fn max_count(self, ctl: u64) -> u64 {
        match self {
            Self::Fetch => FetchCtl(ctl).max_cnt() << 4,
            Self::Op => (OpCtl(ctl).max_cnt() << 4) | (OpCtl(ctl).max_cnt_ext() << 20),
        }
    }

    /// Returns a value whose low seven bits are random, given `ctl` after an overflow. The fetch
    /// unit has none, and returns 0.
    #[inline]
    pub const fn random_bits(self, ctl: u64) -> u64 {
        match self {
            Self::Fetch => 0,
            Self::Op => OpCtl(ctl).cur_cnt(),
        }
    }

    /// Returns the count that remains until `ctl` tags. `cur_count_mask` has the implemented bits
    /// of the op counter.
    #[inline]
    pub const fn remaining_count(self, ctl: u64, cur_count_mask: u64) -> u64 {
        match self {
            Self::Fetch => FetchCtl(ctl).max_cnt().wrapping_sub(FetchCtl(ctl).cnt()) << 4,
            Self::Op => {
                // `cur_cnt()` would apply a second mask, in every context switch.
                let cur_count =
                    (ctl >> OpCtl(0).with_cur_cnt(1).0.trailing_zeros()) & cur_count_mask;
                self.max_count(ctl).wrapping_sub(cur_count)
            }
        }
    }
}

/// A [`Unit`] as a type, so that the hot paths are compiled once for each unit.
pub trait UnitType: Copy + 'static {
    /// The unit.
    const UNIT: Unit;
}

/// [`Unit::Fetch`] as a type.
#[derive(Clone, Copy, Debug)]
pub enum Fetch {}

impl UnitType for Fetch {
    const UNIT: Unit = Unit::Fetch;
}

/// [`Unit::Op`] as a type.
#[derive(Clone, Copy, Debug)]
pub enum Op {}

impl UnitType for Op {
    const UNIT: Unit = Unit::Op;
}
