// SPDX-License-Identifier: GPL-2.0

//! The driver's data for each PMU, event and CPU.

use crate::error_log::ErrorLog;
use core::marker::PhantomData;
use ibs::{
    config::{EventConfig, MAX_EVENTS},
    hw::{ClockRates, CpuInfo, Fetch, Op, UnitType},
    mux::{EventState, LocalAtomic, UnitState},
};
use kernel::prelude::*;
use kernel_ext::{
    context::IrqsDisabled,
    hrtimer::PerCpuTimer,
    local64::Local64,
    per_cpu,
    percpu::PerCpu,
    printk::DeferredWarning,
    x86::cpuid::{self, Feature},
};
use perf::{CpuHwEvents, ThisCpu};

/// The PMU of unit `U`.
#[pin_data]
pub(crate) struct IbsPmu<U: IbsUnit> {
    pub(crate) cpu_info: CpuInfo,
    pub(crate) clock_rates: ClockRates,
    pub(crate) has_aperf: bool,
    #[pin]
    pub(crate) error_log: ErrorLog,
    #[pin]
    pub(crate) unscheduled_warning: DeferredWarning,
    #[pin]
    pub(crate) slice_timer: PerCpuTimer<SliceTimer<U>>,
}

impl<U: IbsUnit> IbsPmu<U> {
    pub(crate) fn new(cpu_info: CpuInfo, clock_rates: ClockRates) -> impl PinInit<Self, Error> {
        let slice_timer = SliceTimer {
            clock_rates,
            unit: PhantomData,
        };
        try_pin_init!(Self {
            cpu_info,
            clock_rates,
            has_aperf: cpuid::boot_cpu_has(Feature::AperfMperf),
            error_log <- ErrorLog::new(),
            unscheduled_warning <- DeferredWarning::new(U::UNSCHEDULED_MESSAGE),
            slice_timer <- PerCpuTimer::new(slice_timer),
        })
    }
}

/// The callback of the timer that ends the time slices of unit `U`.
pub(crate) struct SliceTimer<U> {
    pub(crate) clock_rates: ClockRates,
    unit: PhantomData<fn() -> U>,
}

impl<U: IbsUnit> perf::Pmu for IbsPmu<U> {
    type EventData = IbsEvent;
    type CpuData = UnitState<U, Atomic>;

    // A unit has one hardware counter, which the multiplexer shares between this many events.
    const NUM_COUNTERS: u32 = MAX_EVENTS;
}

/// The data of an open event.
pub(crate) struct IbsEvent {
    pub(crate) config: EventConfig,
    pub(crate) state: EventState<Atomic>,
}

/// A unit, with its PMU's name and per-CPU state.
pub(crate) trait IbsUnit: UnitType + Sized {
    const PMU_NAME: &'static CStr;
    /// The warning for the first event that finds the event table full.
    const UNSCHEDULED_MESSAGE: &'static CStr;

    fn cpu_hw_events() -> &'static PerCpu<CpuHwEvents<IbsPmu<Self>>>;

    #[inline]
    fn this_cpu(irqs_disabled: IrqsDisabled<'_>) -> ThisCpu<'_, IbsPmu<Self>> {
        ThisCpu::new(Self::cpu_hw_events(), irqs_disabled)
    }
}

per_cpu! {
    static FETCH_HW_EVENTS: CpuHwEvents<IbsPmu<Fetch>> = CpuHwEvents::new(UnitState::new());
    static OP_HW_EVENTS: CpuHwEvents<IbsPmu<Op>> = CpuHwEvents::new(UnitState::new());
}

impl IbsUnit for Fetch {
    const PMU_NAME: &'static CStr = c"ibs_fetch";
    const UNSCHEDULED_MESSAGE: &'static CStr =
        c"amd_ibs: ibs_fetch: an event cannot run, because its CPU has 8 already; see ibstool info";

    #[inline]
    fn cpu_hw_events() -> &'static PerCpu<CpuHwEvents<IbsPmu<Self>>> {
        &FETCH_HW_EVENTS
    }
}

impl IbsUnit for Op {
    const PMU_NAME: &'static CStr = c"ibs_op";
    const UNSCHEDULED_MESSAGE: &'static CStr =
        c"amd_ibs: ibs_op: an event cannot run, because its CPU has 8 already; see ibstool info";

    #[inline]
    fn cpu_hw_events() -> &'static PerCpu<CpuHwEvents<IbsPmu<Self>>> {
        &OP_HW_EVENTS
    }
}

/// A [`Local64`] that implements [`LocalAtomic`]. The orphan rule requires the wrapper.
pub(crate) struct Atomic(Local64);

impl LocalAtomic for Atomic {
    #[allow(
        clippy::declare_interior_mutable_const,
        reason = "it is an initialiser"
    )]
    const ZERO: Self = Self(Local64::new(0));

    #[inline]
    fn load(&self) -> u64 {
        self.0.load()
    }

    #[inline]
    fn store(&self, value: u64) {
        self.0.store(value);
    }

    #[inline]
    fn xchg(&self, value: u64) -> u64 {
        self.0.xchg(value)
    }

    #[inline]
    fn try_cmpxchg(&self, old: u64, new: u64) -> bool {
        self.0.try_cmpxchg(old, new)
    }
}
