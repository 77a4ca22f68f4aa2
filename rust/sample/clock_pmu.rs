// SPDX-License-Identifier: GPL-2.0

//! A sample PMU driver that counts how far a clock advances while an event is scheduled in.
//!
//! ```text
//! perf stat -e clock/ticks/ -e clock/tsc/ -- COMMAND
//! ```

use kernel::{prelude::*, InPlaceModule};
use kernel_ext::{context::IrqsDisabled, local64::Local64, per_cpu, time, x86::tsc};
use perf::{
    AttributeGroups, Capabilities, CpuHwEvents, Event, EventInit, Pmu, PmuOps, Registration,
    ThisCpu,
};

module! {
    type: ClockModule,
    name: "clock_pmu",
    description: "Sample PMU driver that counts clock ticks",
    license: "GPL",
}

#[pin_data]
struct ClockModule {
    #[pin]
    _pmu: Registration<ClockPmu>,
}

per_cpu! {
    static CPU_HW_EVENTS: CpuHwEvents<ClockPmu> = CpuHwEvents::new(());
}

impl InPlaceModule for ClockModule {
    fn init(module: &'static ThisModule) -> impl PinInit<Self, Error> {
        try_pin_init!(Self {
            _pmu <- Registration::new(
                module,
                c"clock",
                &CPU_HW_EVENTS,
                build_attribute_groups()?,
                Ok::<_, Error>(ClockPmu),
            ),
        })
    }
}

fn build_attribute_groups() -> Result<AttributeGroups> {
    let mut groups = AttributeGroups::new()?;
    groups.add_format("source", 0, 0..=0)?;
    groups.add_event("ticks", "source=0")?;
    groups.add_event("tsc", "source=1")?;
    Ok(groups)
}

struct ClockPmu;

impl Pmu for ClockPmu {
    type EventData = ClockEvent;
    type CpuData = ();

    const NUM_COUNTERS: u32 = 8;
    const CAPABILITIES: Capabilities = Capabilities::NO_INTERRUPT;
}

struct ClockEvent {
    read_clock: fn(IrqsDisabled<'_>) -> u64,
    /// The clock's value when the count was last updated, or `STOPPED`.
    prev_count: Local64,
}

const STOPPED: u64 = 0;

/// Adds the time since the last update to the count of a started event, and stops it if `stop` is set.
///
/// Another PMU's NMI can read or stop the event in the middle of this function. Only the call whose
/// `try_cmpxchg` succeeds adds the difference, so it is added once.
fn update_count(cpu: ThisCpu<'_, ClockPmu>, event: Event<'_, ClockPmu>, stop: bool) {
    let data = event.data();
    loop {
        let prev = data.prev_count.load();
        if prev == STOPPED {
            return;
        }
        let now = (data.read_clock)(cpu.irqs_disabled());
        let next = if stop { STOPPED } else { now };
        if data.prev_count.try_cmpxchg(prev, next) {
            return event.add_count(now.wrapping_sub(prev));
        }
    }
}

// SAFETY: `start`, `stop` and `read` only read a clock and update `Local64` values.
unsafe impl PmuOps for ClockPmu {
    fn event_init(&self, event: &mut EventInit<'_, Self>) -> Result<ClockEvent> {
        // A clock advances in every privilege level.
        let attr = event.attr();
        if attr.exclude_user() || attr.exclude_kernel() {
            return Err(EINVAL);
        }
        Ok(ClockEvent {
            read_clock: match attr.config() {
                [0, 0, 0, 0, 0] => |_| time::jiffies(),
                [1, 0, 0, 0, 0] => tsc::rdtsc,
                _ => return Err(EINVAL),
            },
            prev_count: Local64::new(STOPPED),
        })
    }

    fn start(&self, cpu: ThisCpu<'_, Self>, event: Event<'_, Self>) {
        let data = event.data();
        let now = (data.read_clock)(cpu.irqs_disabled());
        data.prev_count.try_cmpxchg(STOPPED, now);
    }

    fn stop(&self, cpu: ThisCpu<'_, Self>, event: Event<'_, Self>) {
        update_count(cpu, event, true);
    }

    fn read(&self, cpu: ThisCpu<'_, Self>, event: Event<'_, Self>) {
        update_count(cpu, event, false);
    }
}
