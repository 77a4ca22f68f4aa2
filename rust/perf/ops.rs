// SPDX-License-Identifier: GPL-2.0

//! The callbacks of a PMU driver.

use crate::{
    event::{init::EventInit, Event},
    pmu::Pmu,
    this_cpu::ThisCpu,
};
use kernel::prelude::*;

/// The callbacks of `struct pmu`.
///
/// perf initialises an event once. It then adds the event to a CPU and deletes it again each time
/// that it schedules the event, and starts and stops it in between. Every callback that takes a
/// [`ThisCpu`] runs on the event's CPU with interrupts disabled, possibly under a runqueue lock,
/// where `printk()` can deadlock.
///
/// # Safety
///
/// [`start`](Self::start), [`stop`](Self::stop) and [`read`](Self::read) must be NMI-safe: they must
/// not allocate or free memory, take a lock, sleep or panic. This also applies to a PMU that raises
/// no NMI itself. perf stops a throttled group and reads a group for a sample from the NMI of any
/// member, and a BPF program can read any event.
///
/// # Examples
///
/// A PMU that counts how often its events are scheduled in:
///
/// ```
/// use kernel::prelude::*;
/// use kernel_ext::per_cpu;
/// use perf::{
///     AttributeGroups, Capabilities, CpuHwEvents, Event, EventInit, Pmu, PmuOps, Registration,
///     ThisCpu,
/// };
///
/// struct StartPmu;
///
/// impl Pmu for StartPmu {
///     type EventData = ();
///     type CpuData = ();
///     const NUM_COUNTERS: u32 = 4;
///     const CAPABILITIES: Capabilities = Capabilities::NO_INTERRUPT.union(Capabilities::NO_EXCLUDE);
/// }
///
/// // SAFETY: `start` only adds to the count, and `stop` and `read` do nothing.
/// unsafe impl PmuOps for StartPmu {
///     fn event_init(&self, event: &mut EventInit<'_, Self>) -> Result {
///         match event.attr().config() {
///             [0, ..] => Ok(()),
///             _ => Err(EINVAL),
///         }
///     }
///
///     fn start(&self, _: ThisCpu<'_, Self>, event: Event<'_, Self>) {
///         event.add_count(1);
///     }
///
///     fn stop(&self, _: ThisCpu<'_, Self>, _: Event<'_, Self>) {}
///
///     fn read(&self, _: ThisCpu<'_, Self>, _: Event<'_, Self>) {}
/// }
///
/// per_cpu! {
///     static CPU_HW_EVENTS: CpuHwEvents<StartPmu> = CpuHwEvents::new(());
/// }
///
/// fn register_pmu(module: &'static ThisModule) -> Result<Pin<KBox<Registration<StartPmu>>>> {
///     let mut groups = AttributeGroups::new()?;
///     groups.add_format("event", 0, 0..=7)?;
///     groups.add_event("starts", "event=0")?;
///     let pmu = Ok::<_, Error>(StartPmu);
///     KBox::pin_init(Registration::new(module, c"start", &CPU_HW_EVENTS, groups, pmu), GFP_KERNEL)
/// }
/// ```
///
/// Safe code cannot provide the callbacks, so it cannot allocate or free in one:
///
/// ```compile_fail,E0200
/// # use kernel::prelude::*;
/// # use perf::{Event, EventInit, Pmu, PmuOps, ThisCpu};
/// # struct Allocating;
/// # impl Pmu for Allocating {
/// #     type EventData = ();
/// #     type CpuData = ();
/// #     const NUM_COUNTERS: u32 = 1;
/// # }
/// impl PmuOps for Allocating {
///     fn stop(&self, _: ThisCpu<'_, Self>, _: Event<'_, Self>) {
///         drop(KBox::new(0u64, GFP_ATOMIC));
///     }
/// #   fn event_init(&self, _: &mut EventInit<'_, Self>) -> Result { Ok(()) }
/// #   fn start(&self, _: ThisCpu<'_, Self>, _: Event<'_, Self>) {}
/// #   fn read(&self, _: ThisCpu<'_, Self>, _: Event<'_, Self>) {}
/// }
/// ```
pub unsafe trait PmuOps: Pmu {
    /// Validates a new event and its group, and returns the event's data. It may sleep.
    fn event_init(&self, event: &mut EventInit<'_, Self>) -> Result<Self::EventData>;

    /// Accepts `event` on this CPU, where it has just been given an index. It never runs in an NMI.
    ///
    /// `other_mask` has a bit for the index of each other event on the CPU. After an error, perf
    /// multiplexes the events. After a success, it usually calls [`start`](Self::start) at once.
    fn add(&self, _cpu: ThisCpu<'_, Self>, _event: Event<'_, Self>, _other_mask: u32) -> Result {
        Ok(())
    }

    /// Called instead of [`add`](Self::add) if the CPU has [`Pmu::NUM_COUNTERS`] events already.
    fn handle_no_free_counter(&self, _cpu: ThisCpu<'_, Self>) {}

    /// Starts counting for `event`, which may be started already.
    fn start(&self, cpu: ThisCpu<'_, Self>, event: Event<'_, Self>);

    /// Stops counting for `event`, which may be stopped already, and updates its count.
    ///
    /// This is also the driver's part of `pmu::del`.
    fn stop(&self, cpu: ThisCpu<'_, Self>, event: Event<'_, Self>);

    /// Updates the count of `event`, which may be stopped.
    fn read(&self, cpu: ThisCpu<'_, Self>, event: Event<'_, Self>);

    /// Validates the argument of `PERF_EVENT_IOC_PERIOD`. The event may be running on another CPU.
    fn check_period(&self, _event: &Self::EventData, _period: u64) -> Result {
        Ok(())
    }
}
