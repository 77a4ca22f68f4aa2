// SPDX-License-Identifier: GPL-2.0

//! Converts the architecture's cycle counter to the time of a sample.
//!
//! This is the conversion that perf publishes in each event's user page. It gives the result of
//! `local_clock()` in a tenth of the instructions.

use crate::{event::Event, pmu::Pmu};
use core::{mem::MaybeUninit, num::NonZeroU64};
use kernel_ext::{context::NmiContext, local64::Local64};
use perf_bindings as bindings;

/// The conversion changes slightly when the kernel recalibrates the counter or finds it unstable. So
/// a copy expires after this many cycles, which is under a second.
const MAX_AGE_CYCLES: u64 = 1 << 30;

/// A value of `update_cycles` that the counter never reaches.
const EXPIRED: u64 = 1 << 63;

/// One CPU's copy of the conversion. Only NMI handlers use it, and they do not nest.
pub(crate) struct SampleClock {
    update_cycles: Local64,
    zero: Local64,
    multiplier: Local64,
    shift: Local64,
}

impl SampleClock {
    pub(crate) const fn new() -> Self {
        Self {
            update_cycles: Local64::new(EXPIRED),
            zero: Local64::new(0),
            multiplier: Local64::new(0),
            shift: Local64::new(0),
        }
    }

    pub(crate) fn invalidate(&self) {
        self.update_cycles.store(EXPIRED);
    }

    /// See [`ThisCpu::cycles_to_sample_time`](crate::ThisCpu::cycles_to_sample_time).
    #[inline(always)]
    pub(crate) fn convert<T: Pmu>(
        &self,
        _: NmiContext<'_>,
        event: Event<'_, T>,
        cycles: u64,
    ) -> Option<NonZeroU64> {
        // SAFETY: The event is valid, and this field is constant after `event_init`.
        if unsafe { bindings::perf_event_attr::use_clockid_raw(&raw const (*event.as_raw()).attr) }
            != 0
        {
            return None;
        }
        if cycles.wrapping_sub(self.update_cycles.load()) >= MAX_AGE_CYCLES {
            self.update(event, cycles);
        }
        let product = u128::from(cycles).wrapping_mul(self.multiplier.load().into());
        let elapsed_ns = product.wrapping_shr(self.shift.load() as u32 % u64::BITS) as u64;
        NonZeroU64::new(self.zero.load().wrapping_add(elapsed_ns))
    }

    #[cold]
    #[inline(never)]
    fn update<T: Pmu>(&self, event: Event<'_, T>, cycles: u64) {
        let mut conversion = MaybeUninit::uninit();
        // SAFETY: The event is active on this CPU, and its registration has resolved the symbol. The
        // helper initialises `conversion`.
        let conversion = unsafe {
            bindings::read_time_conversion(event.as_raw(), conversion.as_mut_ptr());
            conversion.assume_init()
        };
        self.zero.store(conversion.zero);
        self.multiplier.store(conversion.multiplier);
        self.shift.store(conversion.shift);
        self.update_cycles.store(cycles);
    }
}
