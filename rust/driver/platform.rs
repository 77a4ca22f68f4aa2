// SPDX-License-Identifier: GPL-2.0

//! Implements the traits of `ibs::mux` with the `perf` and `kernel_ext` crates.

use crate::{
    msr::IbsMsrs,
    sample::{self, SampleStorage},
    state::{Atomic, IbsPmu, IbsUnit},
};
use ibs::{
    config::EventConfig,
    decode::DropReason,
    hw::{Msr, ReadMsr, WriteMsr},
    mux::{EventState, Multiplexer, NmiPlatform, OverflowAction, PendingSample, Platform},
};
use kernel_ext::{
    context::NmiContext,
    time,
    x86::{msr, tsc},
};
use perf::ThisCpu;

/// Unit `U` on the current CPU. `C` is [`NmiContext`] in an NMI handler, and otherwise `()`.
#[derive(Clone, Copy)]
pub(crate) struct KernelPlatform<'a, U: IbsUnit, C> {
    cpu: ThisCpu<'a, IbsPmu<U>>,
    context: C,
}

/// Returns the multiplexer of unit `U` on the current CPU. It only borrows the unit's state.
#[inline]
pub(crate) fn create_multiplexer<U: IbsUnit, C: Copy>(
    cpu: ThisCpu<'_, IbsPmu<U>>,
    context: C,
) -> Multiplexer<'_, U, KernelPlatform<'_, U, C>> {
    Multiplexer::new(cpu.data(), KernelPlatform { cpu, context })
}

impl<U: IbsUnit, C> ReadMsr for KernelPlatform<'_, U, C> {
    #[inline]
    fn read(&self, msr: Msr) -> u64 {
        IbsMsrs(self.cpu.irqs_disabled()).read(msr)
    }
}

impl<U: IbsUnit, C> WriteMsr for KernelPlatform<'_, U, C> {
    #[inline]
    fn write(&self, msr: Msr, value: u64) {
        IbsMsrs(self.cpu.irqs_disabled()).write(msr, value);
    }
}

impl<'a, U: IbsUnit, C: Copy> Platform for KernelPlatform<'a, U, C> {
    type Atomic = Atomic;
    type Event = PerfEvent<'a, U>;

    const HZ: u64 = time::HZ;

    /// 100 ms, which is also the window for late NMIs in `arch/x86/events/amd/core.c`.
    const LATE_NMI_TIMEOUT_JIFFIES: u64 = time::HZ / 10;

    #[inline]
    fn used_mask(&self) -> u32 {
        self.cpu.used_mask()
    }

    #[inline]
    fn event(&self, index: u32) -> Option<Self::Event> {
        self.cpu.event(index).map(PerfEvent)
    }

    #[inline]
    fn jiffies(&self) -> u64 {
        time::jiffies()
    }

    #[inline]
    fn read_aperf(&self) -> u64 {
        msr::read_aperf(self.cpu.irqs_disabled())
    }
}

impl<'a, U: IbsUnit> NmiPlatform for KernelPlatform<'a, U, NmiContext<'a>> {
    type SampleStorage = SampleStorage;

    #[inline]
    fn tsc(&self) -> u64 {
        tsc::rdtsc(self.context.irqs_disabled())
    }

    #[inline]
    fn cycles_to_ns(&self, cycles: u64) -> u64 {
        tsc::cycles_to_ns(cycles)
    }

    #[inline]
    fn report_nmi_duration(&self, nanoseconds: u64) {
        perf::sample_event_took(self.context, nanoseconds);
    }

    #[inline]
    fn is_kernel_mode(&self) -> bool {
        self.context.interrupt().is_kernel_mode()
    }

    #[inline]
    fn is_guest_mode(&self) -> bool {
        self.context.interrupt().is_vcpu_running()
    }

    #[inline]
    fn skip_frequency_adjustment(&self, PerfEvent(event): Self::Event) {
        event.reset_freq_time_stamp();
    }

    #[inline(always)]
    fn output_sample(
        &self,
        PerfEvent(event): Self::Event,
        msrs: &impl ReadMsr,
        sample: PendingSample,
        storage: &mut SampleStorage,
    ) -> Result<OverflowAction, DropReason> {
        let time = self
            .cpu
            .cycles_to_sample_time(self.context, event, sample.tsc);
        sample::output_sample(event, self.context, msrs, sample, time, storage)
    }

    #[inline]
    fn account_interrupt(&self, PerfEvent(event): Self::Event, _period: u64) -> OverflowAction {
        sample::to_overflow_action(event.account_interrupt(self.context.interrupt()))
    }
}

/// A perf event that implements [`ibs::mux::Event`]. The orphan rule requires the wrapper.
#[derive(Clone, Copy)]
pub(crate) struct PerfEvent<'a, U: IbsUnit>(pub(crate) perf::Event<'a, IbsPmu<U>>);

/// Forwards each method to the one with the same signature on `self.0`.
macro_rules! delegate {
    ($(fn $name:ident($($argument:ident: $type:ty),*) $(-> $result:ty)?;)*) => {$(
        #[inline]
        fn $name(&self $(, $argument: $type)*) $(-> $result)? {
            self.0.$name($($argument),*)
        }
    )*};
}

impl<U: IbsUnit> ibs::mux::Event for PerfEvent<'_, U> {
    type Atomic = Atomic;

    #[inline]
    fn config(&self) -> &EventConfig {
        &self.0.data().config
    }

    #[inline]
    fn state(&self) -> &EventState<Atomic> {
        &self.0.data().state
    }

    delegate! {
        fn index() -> u32;
        fn sample_period() -> u64;
        fn set_sample_period(period: u64);
        fn last_period() -> u64;
        fn set_last_period(period: u64);
        fn period_left() -> u64;
        fn set_period_left(period_left: u64);
        fn add_count(delta: u64);
        fn has_ring_buffer() -> bool;
    }
}
