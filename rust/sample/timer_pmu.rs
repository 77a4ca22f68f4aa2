// SPDX-License-Identifier: GPL-2.0

//! A sample PMU driver that has package scope and samples from a timer interrupt.
//!
//! It has the structure of a driver for an uncore PMU without an overflow interrupt: a timer polls
//! the counters on one CPU of each package. The one event counts these polls, at most 1000 a second.
//!
//! ```text
//! perf stat -e timer/polls/ -a -- sleep 1
//! perf record -e timer/polls/ -a -c 10 -- sleep 1
//! ```

use kernel::{prelude::*, InPlaceModule};
use kernel_ext::{
    context::{InterruptContext, IrqsDisabled},
    hrtimer::{PerCpuTimer, TimerCallback},
    local64::Local64,
    per_cpu,
};
use perf::{
    AttributeGroups, Capabilities, CpuHwEvents, Event, EventInit, Pmu, PmuOps, Registration,
    SampleBuffer, SampleData, Scope, ThisCpu,
};

module! {
    type: TimerModule,
    name: "timer_pmu",
    description: "Sample PMU driver with package scope that samples from a timer",
    license: "GPL",
}

const POLLS_PER_SECOND: u64 = 1000;
const POLL_INTERVAL_NS: u64 = 1_000_000_000 / POLLS_PER_SECOND;

#[pin_data]
struct TimerModule {
    #[pin]
    _pmu: Registration<TimerPmu>,
}

per_cpu! {
    static CPU_HW_EVENTS: CpuHwEvents<TimerPmu> = CpuHwEvents::new(());
}

impl InPlaceModule for TimerModule {
    fn init(module: &'static ThisModule) -> impl PinInit<Self, Error> {
        pin_init::pin_init_scope(move || {
            let mut groups = AttributeGroups::new()?;
            groups.add_format("event", 0, 0..=7)?;
            groups.add_event("polls", "event=0")?;
            let pmu = try_pin_init!(TimerPmu {
                timer <- PerCpuTimer::new(Poll),
            });
            Ok(try_pin_init!(Self {
                _pmu <- Registration::new(module, c"timer", &CPU_HW_EVENTS, groups, pmu),
            }))
        })
    }
}

#[pin_data]
struct TimerPmu {
    #[pin]
    timer: PerCpuTimer<Poll>,
}

impl Pmu for TimerPmu {
    type EventData = TimerEvent;
    type CpuData = ();

    const NUM_COUNTERS: u32 = 2;
    const SCOPE: Scope = Scope::Package;
    const CAPABILITIES: Capabilities = Capabilities::NO_EXCLUDE;
}

struct TimerEvent {
    /// 1 between `start` and `stop`, and otherwise 0.
    is_started: Local64,
    /// Stands in for a hardware counter: the polls that have not been added to the event's count.
    counter: Local64,
}

// SAFETY: `start`, `stop` and `read` only update `Local64` values.
unsafe impl PmuOps for TimerPmu {
    fn event_init(&self, event: &mut EventInit<'_, Self>) -> Result<TimerEvent> {
        let attr = event.attr();
        if attr.config() != [0; 5] {
            return Err(EINVAL);
        }
        // The rate is known, so perf need not search for the period that gives a frequency.
        if attr.freq() {
            let period = POLLS_PER_SECOND.checked_div(attr.sample_period_or_freq());
            let period = period.ok_or(EINVAL)?.max(1);
            event.clear_freq(period);
            event.set_period(period);
        }
        Ok(TimerEvent {
            is_started: Local64::new(0),
            counter: Local64::new(0),
        })
    }

    // Starting a timer takes a lock, which `start` must not do.
    fn add(&self, cpu: ThisCpu<'_, Self>, _: Event<'_, Self>, _other_mask: u32) -> Result {
        if !self.timer.is_queued(cpu.irqs_disabled()) {
            self.timer.start(cpu.irqs_disabled(), POLL_INTERVAL_NS);
        }
        Ok(())
    }

    fn start(&self, _: ThisCpu<'_, Self>, event: Event<'_, Self>) {
        event.data().is_started.store(1);
    }

    fn stop(&self, _: ThisCpu<'_, Self>, event: Event<'_, Self>) {
        event.data().is_started.store(0);
        update_count(event);
    }

    fn read(&self, _: ThisCpu<'_, Self>, event: Event<'_, Self>) {
        update_count(event);
    }
}

fn update_count(event: Event<'_, TimerPmu>) {
    event.add_count(event.data().counter.xchg(0));
}

/// The timer's callback. It runs for as long as its CPU has an event.
struct Poll;

impl TimerCallback for Poll {
    fn run(
        &self,
        irqs_disabled: IrqsDisabled<'_>,
        interrupt: Option<InterruptContext<'_>>,
    ) -> Option<u64> {
        let cpu = ThisCpu::new(&CPU_HW_EVENTS, irqs_disabled);
        for event in (0..TimerPmu::NUM_COUNTERS).filter_map(|index| cpu.event(index)) {
            if event.data().is_started.load() != 0 {
                count_poll(event, interrupt);
            }
        }
        (cpu.used_mask() != 0).then_some(POLL_INTERVAL_NS)
    }
}

/// Counts one poll for `event`, and outputs a sample if that ends its period.
fn count_poll(event: Event<'_, TimerPmu>, interrupt: Option<InterruptContext<'_>>) {
    // An NMI can reset the counter between the load and the store.
    let counter = &event.data().counter;
    loop {
        let value = counter.load();
        if counter.try_cmpxchg(value, value.wrapping_add(1)) {
            break;
        }
    }

    let period = event.sample_period();
    if period == 0 {
        return;
    }
    // `PERF_EVENT_IOC_PERIOD` sets `period_left` to 0, which starts a new period.
    let period_left = match event.period_left() {
        0 => period,
        period_left => period_left,
    };
    event.set_period_left(period_left.wrapping_sub(1));

    if let (1, Some(interrupt)) = (period_left, interrupt) {
        update_count(event);
        let mut buffer: SampleBuffer = SampleBuffer::uninit();
        if SampleData::new(event, interrupt, period, &mut buffer).output_sample() {
            event.data().is_started.store(0);
        }
    }
}
