// SPDX-License-Identifier: GPL-2.0

//! The control register values of an event.

use super::{attr::EventAttr, terms::*};
use crate::hw::{
    regs::{FetchCtl, FetchCtl2, OpCtl, OpCtl2},
    Cap, CpuInfo, Quirk, Unit,
};

/// The hardware's latency thresholds are multiples of this many cycles.
const LATENCY_GRANULARITY: u64 = 128;

/// The highest threshold of the hardware's load latency filter.
const MAX_HW_LDLAT: u64 = 2048;

/// The values of a unit's two control registers, with `En` set and without the counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct HwConfig {
    /// `IbsOpCtl` or `IbsFetchCtl`.
    pub ctl: u64,
    /// `IbsOpCtl2` or `IbsFetchCtl2`.
    pub ctl2: u64,
}

impl HwConfig {
    /// Returns the registers for `attr` with every hardware filter disabled.
    pub(super) fn without_filters(unit: Unit, attr: &EventAttr) -> Self {
        let ctl = match unit {
            Unit::Fetch => {
                FetchCtl(0)
                    .with_en(true)
                    .with_rand_en(attr.is_set(&RAND_EN))
                    .0
            }
            Unit::Op => OpCtl(0).with_en(true).with_cnt_ctl(attr.is_set(&CNT_CTL)).0,
        };
        Self { ctl, ctl2: 0 }
    }

    /// Returns the registers with the filters of `attr` that `cpu` can apply in hardware.
    pub(super) fn with_filters(self, unit: Unit, cpu: &CpuInfo, attr: &EventAttr) -> Self {
        let exclude_user = attr.exclude_user && cpu.has_cap(Cap::Bit63Filter);
        let exclude_kernel = attr.exclude_kernel && cpu.has_cap(Cap::Bit63Filter);
        match unit {
            Unit::Fetch => Self {
                ctl: FetchCtl(self.ctl)
                    .with_l3_miss_only(attr.is_set(&FETCH_L3MISSONLY))
                    .0,
                ctl2: FetchCtl2(self.ctl2)
                    .with_fetch_lat_filter(attr.value(&FETCHLAT) / LATENCY_GRANULARITY)
                    .with_excl_rip63_eq0(exclude_user)
                    .with_excl_rip63_eq1(exclude_kernel)
                    .0,
            },
            Unit::Op => {
                // The threshold is rounded down. The software filter applies the exact value.
                let threshold = (attr.value(&LDLAT).min(MAX_HW_LDLAT) / LATENCY_GRANULARITY)
                    .checked_sub(1)
                    .filter(|_| cpu.has_cap(Cap::OpLdLat));
                let needs_l3_miss = threshold.is_some() && cpu.has_quirk(Quirk::Erratum1606);
                Self {
                    ctl: OpCtl(self.ctl)
                        .with_l3_miss_only(attr.is_set(&OP_L3MISSONLY) || needs_l3_miss)
                        .with_ld_lat_en(threshold.is_some())
                        .with_ld_lat_thrsh(threshold.unwrap_or(0))
                        .0,
                    ctl2: OpCtl2(self.ctl2)
                        .with_strm_st_filter(attr.is_set(&STRMST))
                        .with_excl_rip63_eq0(exclude_user)
                        .with_excl_rip63_eq1(exclude_kernel)
                        .0,
                }
            }
        }
    }

    /// Returns whether `L3MissOnly` is set.
    #[inline]
    pub fn is_l3_miss_only(self, unit: Unit) -> bool {
        match unit {
            Unit::Fetch => FetchCtl(self.ctl).l3_miss_only(),
            Unit::Op => OpCtl(self.ctl).l3_miss_only(),
        }
    }

    /// Returns whether `StrmStFilter` is set.
    #[inline]
    pub fn is_streaming_only(self, unit: Unit) -> bool {
        unit == Unit::Op && OpCtl2(self.ctl2).strm_st_filter()
    }

    /// Returns whether a filter is set that [`filter_sample`](crate::decode::filter_sample) does not
    /// repeat in software: `L3MissOnly` or `StrmStFilter`.
    #[inline]
    pub fn has_source_filter(self, unit: Unit) -> bool {
        self.is_l3_miss_only(unit) || self.is_streaming_only(unit)
    }

    /// Returns whether `CntCtl` is set.
    #[inline]
    pub fn is_counting_ops(self, unit: Unit) -> bool {
        unit == Unit::Op && OpCtl(self.ctl).cnt_ctl()
    }
}
