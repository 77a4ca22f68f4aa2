// SPDX-License-Identifier: GPL-2.0

//! One IBS counter, after section 13.3 of the AMD64 manual, volume 2, and for the second control
//! register after Linux commit efa5700ec0da. It shares no definition with the driver.

use ibs::hw::Unit;

#[derive(Clone, Copy, Debug)]
pub(crate) struct FakeCounter {
    unit: Unit,
    /// Whether a write loads the counter only as `En` rises.
    reloads_on_enable: bool,
    /// The control register, without the counter.
    ctl: u64,
    pub(crate) ctl2: u64,
    pub(crate) count: u64,
}

impl FakeCounter {
    /// The state after a reset.
    pub(crate) fn new(unit: Unit, reloads_on_enable: bool) -> Self {
        Self {
            unit,
            reloads_on_enable,
            ctl: 0,
            ctl2: 0,
            count: 0,
        }
    }

    pub(crate) fn reset(&mut self) {
        *self = Self::new(self.unit, self.reloads_on_enable);
    }

    fn select_by_unit(&self, fetch: u64, op: u64) -> u64 {
        match self.unit {
            Unit::Fetch => fetch,
            Unit::Op => op,
        }
    }

    pub(crate) fn is_enabled(&self) -> bool {
        self.ctl & self.select_by_unit(1 << 48, 1 << 17) != 0
    }

    pub(crate) fn is_valid(&self) -> bool {
        self.ctl & self.select_by_unit(1 << 49, 1 << 18) != 0
    }

    /// Returns whether it is enabled and not stopped by `Dis`, whatever `Val` is.
    pub(crate) fn is_running(&self) -> bool {
        self.is_enabled() && self.ctl2 & 1 == 0
    }

    pub(crate) fn is_counting(&self) -> bool {
        self.is_running() && !self.is_valid()
    }

    /// Returns whether `CntCtl` is set.
    pub(crate) fn is_counting_ops(&self) -> bool {
        self.ctl & self.select_by_unit(0, 1 << 19) != 0
    }

    /// Returns the bits of both control registers that belong to hardware filters.
    pub(crate) fn filter_bits(&self) -> (u64, u64) {
        (
            self.ctl & self.select_by_unit(1 << 59, (0x1f << 59) | (1 << 16)),
            self.ctl2 & !1,
        )
    }

    pub(crate) fn max_count(&self) -> u64 {
        ((self.ctl & 0xffff) << 4) | (self.ctl & self.select_by_unit(0, 0x7f0_0000))
    }

    /// Returns the count until it tags. The comparison is for equality, so a count at or above the
    /// maximum wraps around first.
    pub(crate) fn remaining_count(&self) -> u64 {
        let width = self.select_by_unit(1 << 20, 1 << 27);
        (self.max_count() + width - self.count - 1) % width + 1
    }

    /// Advances by less than [`Self::remaining_count`].
    pub(crate) fn advance(&mut self, count: u64) {
        self.count = (self.count + count) % self.select_by_unit(1 << 20, 1 << 27);
    }

    /// Tags, and sets `Val`. The op counter reaches `cur_count_after_overflow` before the op retires.
    pub(crate) fn overflow(&mut self, cur_count_after_overflow: u64) {
        self.count = self.select_by_unit(self.max_count(), cur_count_after_overflow);
        self.ctl |= self.select_by_unit(1 << 49, 1 << 18);
    }

    pub(crate) fn read_ctl(&self) -> u64 {
        self.ctl | self.select_by_unit((self.count >> 4) << 16, self.count << 32)
    }

    pub(crate) fn write_ctl(&mut self, value: u64) {
        let was_enabled = self.is_enabled();
        let counter = self.select_by_unit(0xffff << 16, 0x7ff_ffff << 32);
        self.ctl = value & !counter;
        if !self.reloads_on_enable || (self.is_enabled() && !was_enabled) {
            self.count = self.select_by_unit((value & counter) >> 12, (value & counter) >> 32);
        }
    }
}
