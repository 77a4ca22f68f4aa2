// SPDX-License-Identifier: GPL-2.0

//! A PMU's per-CPU state.

use crate::{
    clock::SampleClock,
    cpu_events::{Atomic, EventTable},
    event::Event,
    pmu::Pmu,
};
use core::{
    num::NonZeroU64,
    ptr::{with_exposed_provenance_mut, NonNull},
};
use kernel_ext::{
    context::{IrqsDisabled, NmiContext},
    local64::Local64,
    percpu::PerCpu,
};

impl Atomic for Local64 {
    #[allow(
        clippy::declare_interior_mutable_const,
        reason = "it is an initialiser"
    )]
    const ZERO: Self = Local64::new(0);

    #[inline]
    fn load(&self) -> u64 {
        Local64::load(self)
    }

    #[inline]
    fn store(&self, value: u64) {
        Local64::store(self, value);
    }
}

/// The events that a PMU has on one CPU, and the driver's data for that CPU.
///
/// A driver declares one with [`per_cpu!`](kernel_ext::per_cpu) and passes it to
/// [`Registration::new`](crate::Registration::new).
///
/// # Invariants
///
/// Each ID in `table` is the address of an event of `T` that is between `pmu::add` and `pmu::del` on
/// the CPU that owns this copy.
#[repr(C, align(64))]
pub struct CpuHwEvents<T: Pmu> {
    data: T::CpuData,
    clock: SampleClock,
    table: EventTable<Local64>,
}

impl<T: Pmu> CpuHwEvents<T> {
    /// Creates the state of a CPU without events.
    pub const fn new(data: T::CpuData) -> Self {
        // INVARIANT: The table is empty.
        Self {
            data,
            clock: SampleClock::new(),
            table: EventTable::new(),
        }
    }

    /// Returns the driver's data.
    #[inline]
    pub fn data(&self) -> &T::CpuData {
        &self.data
    }
}

/// The current CPU's [`CpuHwEvents`], with interrupts disabled for `'a`.
///
/// `pmu::del` runs on this CPU and never in an NMI, so no event is removed during `'a`.
pub struct ThisCpu<'a, T: Pmu> {
    cpu_hw_events: &'a CpuHwEvents<T>,
    irqs_disabled: IrqsDisabled<'a>,
}

impl<T: Pmu> Clone for ThisCpu<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T: Pmu> Copy for ThisCpu<'_, T> {}

impl<'a, T: Pmu> ThisCpu<'a, T> {
    /// Selects the current CPU's copy of `cpu_hw_events`.
    #[inline]
    pub fn new(
        cpu_hw_events: &'static PerCpu<CpuHwEvents<T>>,
        irqs_disabled: IrqsDisabled<'a>,
    ) -> Self {
        Self {
            cpu_hw_events: cpu_hw_events.get(irqs_disabled),
            irqs_disabled,
        }
    }

    /// Returns the proof that interrupts are disabled.
    #[inline]
    pub fn irqs_disabled(self) -> IrqsDisabled<'a> {
        self.irqs_disabled
    }

    /// Returns the driver's data.
    #[inline]
    pub fn data(self) -> &'a T::CpuData {
        &self.cpu_hw_events.data
    }

    /// Returns a mask with a bit for each index that holds an event.
    #[inline]
    pub fn used_mask(self) -> u32 {
        self.cpu_hw_events.table.used_mask()
    }

    /// Returns the event at `index`.
    #[inline]
    pub fn event(self, index: u32) -> Option<Event<'a, T>> {
        let address = self.cpu_hw_events.table.get(index)? as usize;
        let raw = NonNull::new(with_exposed_provenance_mut(address))?;
        // SAFETY: By the invariant of `CpuHwEvents`, this is an event of `T` in this CPU's table.
        // perf frees it only after `pmu::del`, which cannot run during `'a`.
        Some(unsafe { Event::from_raw(raw) })
    }

    /// Converts a recent value of the TSC to the time of a sample of `event`, for
    /// [`SampleData::set_time`](crate::SampleData::set_time). Returns `None` if the event's clock is not
    /// derived from that counter.
    ///
    /// A driver that uses this must call [`Self::invalidate_sample_clock`] when a CPU resumes or comes
    /// online.
    #[inline(always)]
    pub fn cycles_to_sample_time(
        self,
        nmi: NmiContext<'_>,
        event: Event<'_, T>,
        cycles: u64,
    ) -> Option<NonZeroU64> {
        self.cpu_hw_events.clock.convert(nmi, event, cycles)
    }

    /// Discards this CPU's copy of the conversion, because the counter may have been reset.
    pub fn invalidate_sample_clock(self) {
        self.cpu_hw_events.clock.invalidate();
    }

    /// # Safety
    ///
    /// The caller must uphold the invariant of [`CpuHwEvents`].
    #[inline]
    pub(crate) unsafe fn table(self) -> &'a EventTable<Local64> {
        &self.cpu_hw_events.table
    }
}
