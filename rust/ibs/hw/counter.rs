// SPDX-License-Identifier: GPL-2.0

//! A unit's hardware counter: its period limits, and the MSR writes that start and stop it.

use super::{
    cpu_info::{Cap, CpuInfo, Quirk},
    regs::{FetchCtl, WriteMsr},
    unit::Unit,
};

/// Periods are multiples of this, because `MaxCnt` omits the low four bits.
pub const PERIOD_GRANULARITY: u64 = 16;

/// Rounds `count` down to a multiple of [`PERIOD_GRANULARITY`].
#[inline]
pub const fn round_down(count: u64) -> u64 {
    count & !(PERIOD_GRANULARITY - 1)
}

/// Rounds `count` up to a multiple of [`PERIOD_GRANULARITY`].
#[inline]
pub const fn round_up(count: u64) -> u64 {
    round_down(count.wrapping_add(PERIOD_GRANULARITY - 1))
}

/// How a counter is enabled and disabled.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EnableMode {
    /// By one write of the control register.
    SingleWrite,
    /// The same, but the count is loaded only when `En` changes from 0 to 1.
    ReloadOnEnable,
    /// By `Dis` in the second control register, which preserves the first.
    Ctl2,
}

/// A hardware period: one run of the counter, from being loaded to its overflow.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct HwPeriod {
    /// The initial count, `CurCnt`.
    pub cur_count: u64,
    /// The count at which it overflows, `MaxCnt`.
    pub max_count: u64,
}

/// The properties of one unit's counter on one CPU model.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Counter {
    /// How it is enabled and disabled.
    pub enable_mode: EnableMode,
    /// The maximum hardware period. A longer sample period is split into several.
    pub max_period: u64,
    /// The bits of the count that software can read and write.
    pub cur_count_mask: u64,
}

impl Counter {
    /// Describes the counter of `unit` on `cpu`.
    pub fn new(unit: Unit, cpu: &CpuInfo) -> Self {
        let (reloads_on_enable, is_extended, is_accessible) = match unit {
            Unit::Fetch => (cpu.has_quirk(Quirk::FetchReloadOnEnable), false, true),
            Unit::Op => (
                false,
                cpu.has_cap(Cap::OpCntExt),
                cpu.has_cap(Cap::RdWrOpCnt),
            ),
        };
        let count_mask = if is_extended { 0x7ff_ffff } else { 0xf_ffff };
        Self {
            enable_mode: match (cpu.has_cap(Cap::Dis), reloads_on_enable) {
                (true, _) => EnableMode::Ctl2,
                (false, true) => EnableMode::ReloadOnEnable,
                (false, false) => EnableMode::SingleWrite,
            },
            max_period: round_down(count_mask),
            cur_count_mask: if is_accessible { count_mask } else { 0 },
        }
    }

    /// Returns the next hardware period for a sample that is due in `left` counts, shortened by
    /// `jitter`, which must be below [`Unit::min_period`].
    ///
    /// `max_count` is at least `period`, a multiple of [`PERIOD_GRANULARITY`], and a shorter `left`
    /// starts from a nonzero `cur_count`. The reason is that a hardware filter restarts the counter
    /// for each op that it drops. With a short `max_count` it would retry at short intervals, and
    /// bias the sample toward the first code that passes.
    #[inline(always)]
    pub fn compute_period(&self, unit: Unit, left: u64, period: u64, jitter: u64) -> HwPeriod {
        let max_count = if left > period {
            round_up(left)
        } else {
            period
        };
        let hw_period = match self.try_exact_period(unit, left, max_count) {
            Some(exact) => exact,
            None => self.clamp_period(unit, left, max_count),
        };
        HwPeriod {
            cur_count: hw_period.cur_count.wrapping_add(jitter),
            ..hw_period
        }
    }

    /// Returns the hardware period that overflows at `max_count` after `left` counts, or `None` if
    /// the counter cannot be programmed with it.
    #[inline]
    pub fn try_exact_period(&self, unit: Unit, left: u64, max_count: u64) -> Option<HwPeriod> {
        if left < unit.min_period() || max_count > self.cur_count_mask {
            return None;
        }
        Some(HwPeriod {
            cur_count: max_count.checked_sub(left)?,
            max_count,
        })
    }

    /// Returns the nearest valid hardware period if `left` is out of the counter's range, or if
    /// `CurCnt` cannot be written.
    #[inline]
    fn clamp_period(&self, unit: Unit, left: u64, max_count: u64) -> HwPeriod {
        // The last hardware period of a long sample period has the maximum length, and the
        // remainder comes before it. A short one would sample the exit of the NMI that started it.
        let length = match left.checked_sub(self.max_period) {
            None | Some(0) => left,
            Some(excess) => excess.min(self.max_period),
        };
        let length = length.max(unit.min_period());
        let max_count = match self.cur_count_mask {
            0 => round_up(length),
            _ => max_count.min(self.max_period).max(unit.min_period()),
        };
        HwPeriod {
            cur_count: max_count.wrapping_sub(length) & self.cur_count_mask,
            max_count,
        }
    }

    /// Starts a disabled counter. `ctl` has `En` set.
    #[inline(always)]
    pub fn start(&self, unit: Unit, msrs: &impl WriteMsr, ctl: u64, ctl2: u64) {
        msrs.write(unit.ctl_msr(), ctl);
        if self.enable_mode == EnableMode::Ctl2 {
            msrs.write(unit.ctl2_msr(), ctl2);
        }
    }

    /// Restarts a counter after its overflow.
    #[inline(always)]
    pub fn restart(&self, unit: Unit, msrs: &impl WriteMsr, ctl: u64, ctl2: u64) {
        match self.enable_mode {
            EnableMode::SingleWrite => return msrs.write(unit.ctl_msr(), ctl),
            // AMD's own driver sets `Dis` around the write. No manual says that it can be omitted.
            EnableMode::Ctl2 => msrs.write(unit.ctl2_msr(), unit.disabled_ctl2()),
            EnableMode::ReloadOnEnable if unit == Unit::Fetch => {
                msrs.write(unit.ctl_msr(), FetchCtl(ctl).with_en(false).0);
            }
            _ => {}
        }
        self.start(unit, msrs, ctl, ctl2);
    }

    /// Stops the counter and discards its sample, if any. Returns the last value of the control
    /// register, and whether an NMI may be pending.
    #[inline]
    pub fn stop(&self, unit: Unit, msrs: &impl WriteMsr) -> (u64, bool) {
        let stopped_by_ctl2 = self.enable_mode == EnableMode::Ctl2;
        if stopped_by_ctl2 {
            msrs.write(unit.ctl2_msr(), unit.disabled_ctl2());
        }
        let ctl = msrs.read(unit.ctl_msr());

        // A counter that is still running can overflow between that read and this write.
        let nmi_may_be_pending = !stopped_by_ctl2 || unit.is_valid(ctl);
        if nmi_may_be_pending {
            msrs.write(unit.ctl_msr(), 0);
        }
        (ctl, nmi_may_be_pending)
    }

    /// Disables the unit, whatever its state.
    #[inline]
    pub fn reset(&self, unit: Unit, msrs: &impl WriteMsr) {
        if self.enable_mode == EnableMode::Ctl2 {
            msrs.write(unit.ctl2_msr(), unit.disabled_ctl2());
        }
        msrs.write(unit.ctl_msr(), 0);
    }
}
