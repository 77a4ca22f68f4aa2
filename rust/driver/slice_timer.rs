// SPDX-License-Identifier: GPL-2.0

//! The timer that alternates a unit between counting cycles and counting ops.
//!
//! It runs on a CPU only while events of both kinds are added there.

use crate::{
    platform::create_multiplexer,
    state::{IbsPmu, IbsUnit, SliceTimer},
};

use kernel_ext::{
    context::{InterruptContext, IrqsDisabled},
    hrtimer::TimerCallback,
    time::HZ,
    x86::tsc,
};

const TICK_NS: u64 = 1_000_000_000 / HZ;

/// Starts this CPU's timer if the unit needs time slices and the timer is not running.
#[inline(never)]
pub(crate) fn start_if_needed<U: IbsUnit>(pmu: &IbsPmu<U>, irqs_disabled: IrqsDisabled<'_>) {
    let multiplexer = create_multiplexer(U::this_cpu(irqs_disabled), ());
    if multiplexer.needs_time_slices() && !pmu.slice_timer.is_queued(irqs_disabled) {
        let random = hash_tsc(irqs_disabled);
        multiplexer.set_first_time_slice(random & 1 != 0);
        let slice_ns = multiplexer.compute_slice_ns(TICK_NS, &pmu.clock_rates, random);
        pmu.slice_timer.start(irqs_disabled, slice_ns);
    }
}

impl<U: IbsUnit> TimerCallback for SliceTimer<U> {
    fn run(&self, irqs_disabled: IrqsDisabled<'_>, _: Option<InterruptContext<'_>>) -> Option<u64> {
        let multiplexer = create_multiplexer(U::this_cpu(irqs_disabled), ());
        multiplexer.rotate_time_slice();
        multiplexer.needs_time_slices().then(|| {
            multiplexer.compute_slice_ns(TICK_NS, &self.clock_rates, hash_tsc(irqs_disabled))
        })
    }
}

/// Returns a pseudo-random number, as `hash_64()` of the TSC. `get_random_u16()` can take a lock,
/// which `pmu::add` must not.
fn hash_tsc(irqs_disabled: IrqsDisabled<'_>) -> u16 {
    const GOLDEN_RATIO_64: u64 = 0x61c8_8646_80b5_83eb;
    (tsc::rdtsc(irqs_disabled).wrapping_mul(GOLDEN_RATIO_64) >> 48) as u16
}
