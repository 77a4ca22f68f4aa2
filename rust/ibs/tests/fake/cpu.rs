// SPDX-License-Identifier: GPL-2.0

//! The state of the fake CPU, and the hooks through which a test observes it.

use super::{
    counter::FakeCounter,
    cpu_events::{self, EventTable},
    event::{FakeEvent, OverflowResponse},
};
use crate::support::{self, fetch, op, SampleRegisters};
use core::cell::Cell;
use ibs::{
    hw::{CpuInfo, Fetch, Msr, Op, Unit},
    mux::{ErratumRateLimit, LocalAtomic, Stat, UnitState},
};

pub(crate) const JIFFY_NS: u64 = 1_000_000;

pub(crate) const LATE_NMI_TIMEOUT_JIFFIES: u64 = 100;

/// The number of events that a test can open: one more than a unit can run.
const MAX_OPEN_EVENTS: usize = 9;

/// A call into the multiplexer. An event's id is its index in the order of opening.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Call {
    Start(usize),
    Stop(usize),
    Read(usize),
    /// The expiry of the slice timer.
    RotateSlice,
    /// The watchdog's poll of one unit.
    Poll(Unit),
    /// `restore`, for both units.
    Online,
    /// `save`, the loss of the registers and `restore`, for both units.
    Suspend,
}

/// What an [`Observer`] is notified of.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(
    MODULE,
    allow(dead_code, reason = "only the host tests have an observer")
)]
pub(crate) enum TraceEvent {
    Called(Call),
    Returned(Call),
    /// The unit's counter advanced by this much.
    Counted(Unit, u64),
    /// The unit is about to overflow, with the registers in [`FakeCpu::tagged`].
    Tagging(Unit),
    ReadControl(Unit),
    /// A control register was written. The last field is the counter before the write.
    WroteControl(Unit, Msr, FakeCounter),
    /// The CPU is about to lose its registers in a suspend.
    PoweringOff,
    /// A period expired, with a sample at `ip` or without one. [`FakeCpu::response`] follows.
    PeriodExpired {
        event: usize,
        period: u64,
        ip: Option<u64>,
    },
    /// perf told the handler to leave the event stopped.
    StopRequested(usize),
    /// perf discarded the remainder of the event's period.
    Reloaded(usize),
    CountIncreased(usize),
}

/// Observes a [`FakeCpu`], and can inject overflows and NMIs.
pub(crate) trait Observer: Sized {
    type Atomic: LocalAtomic;

    /// Runs before each access that an NMI could observe, except those to a [`Self::Atomic`].
    #[track_caller]
    fn step(_fake_cpu: &FakeCpu<Self>, _is_control_register: bool) {}

    fn on_event(_fake_cpu: &FakeCpu<Self>, _event: TraceEvent) {}
}

/// No observer.
impl Observer for () {
    type Atomic = PlainAtomic;
}

pub(crate) struct PlainAtomic(Cell<u64>);

impl LocalAtomic for PlainAtomic {
    #[allow(clippy::declare_interior_mutable_const, reason = "it only initialises")]
    const ZERO: Self = Self(Cell::new(0));

    fn load(&self) -> u64 {
        self.0.get()
    }

    fn store(&self, value: u64) {
        self.0.set(value);
    }

    fn xchg(&self, value: u64) -> u64 {
        self.0.replace(value)
    }

    fn try_cmpxchg(&self, old: u64, new: u64) -> bool {
        let is_equal = self.load() == old;
        if is_equal {
            self.store(new);
        }
        is_equal
    }
}

/// An entry of the event table. Only a store is a step, because no NMI changes the table.
pub(super) struct TableAtomic<A> {
    value: Cell<u64>,
    observed: A,
}

impl<A: LocalAtomic> cpu_events::Atomic for TableAtomic<A> {
    #[allow(clippy::declare_interior_mutable_const, reason = "it only initialises")]
    const ZERO: Self = Self {
        value: Cell::new(0),
        observed: A::ZERO,
    };

    fn load(&self) -> u64 {
        self.value.get()
    }

    #[track_caller]
    fn store(&self, value: u64) {
        self.observed.store(value);
        self.value.set(value);
    }
}

pub(crate) struct FakeCpu<O: Observer = ()> {
    #[cfg_attr(MODULE, allow(dead_code, reason = "as for `TraceEvent`"))]
    pub(crate) observer: O,
    pub(super) cpu: CpuInfo,
    /// The time in nanoseconds, which is also the time stamp counter.
    pub(crate) now: Cell<u64>,
    /// `APERF`, which only a test advances.
    pub(crate) aperf: Cell<u64>,
    /// The time stamp of the last sample.
    pub(crate) sample_tsc: Cell<u64>,
    /// The NMI time that has been reported to perf.
    pub(crate) nmi_time_ns: Cell<u64>,
    /// How long perf takes to output a sample.
    pub(crate) sample_ns: u64,
    /// The numbers of MSR reads and writes.
    pub(crate) msr_accesses: Cell<(u32, u32)>,
    /// The number of lookups in the event tables.
    pub(crate) lookup_count: Cell<u32>,
    /// The sample registers of each unit after an overflow.
    pub(crate) tagged: [Cell<SampleRegisters>; 2],
    pub(crate) cur_count_after_overflow: Cell<u64>,
    /// What perf does at the next overflow.
    pub(crate) response: Cell<OverflowResponse>,
    counters: [Cell<FakeCounter>; 2],
    /// Whether NMIs interrupt a virtual machine.
    pub(crate) is_guest_mode: Cell<bool>,
    pub(crate) is_slice_timer_queued: Cell<bool>,
    /// The event table of each unit. It stores an event's id plus one.
    pub(super) tables: [EventTable<TableAtomic<O::Atomic>>; 2],
    pub(super) events: [Option<FakeEvent<O::Atomic>>; MAX_OPEN_EVENTS],
    pub(super) fetch: UnitState<Fetch, O::Atomic>,
    pub(super) op: UnitState<Op, O::Atomic>,
    pub(super) erratum_rate_limit: ErratumRateLimit<O::Atomic>,
}

impl<O: Observer> FakeCpu<O> {
    /// Returns a CPU of a Zen generation that has just come online.
    pub(crate) fn new(generation: u32, observer: O) -> Self {
        let new_counter = |unit| FakeCounter::new(unit, unit == Unit::Fetch && generation <= 2);
        let fake_cpu = Self {
            observer,
            cpu: support::zen(generation),
            now: Cell::new(JIFFY_NS),
            aperf: Cell::new(1),
            sample_tsc: Cell::new(0),
            nmi_time_ns: Cell::new(0),
            sample_ns: 0,
            msr_accesses: Cell::default(),
            lookup_count: Cell::new(0),
            tagged: [fetch(0), op(0, 0)].map(Cell::new),
            cur_count_after_overflow: Cell::new(158),
            response: Cell::default(),
            counters: Unit::ALL.map(new_counter).map(Cell::new),
            is_guest_mode: Cell::new(false),
            is_slice_timer_queued: Cell::new(false),
            tables: [EventTable::new(), EventTable::new()],
            events: [const { None }; MAX_OPEN_EVENTS],
            fetch: UnitState::default(),
            op: UnitState::default(),
            erratum_rate_limit: ErratumRateLimit::INITIAL,
        };
        fake_cpu.online();
        fake_cpu
    }

    pub(crate) fn event(&self, id: usize) -> &FakeEvent<O::Atomic> {
        self.events[id].as_ref().expect("an open event")
    }

    pub(crate) fn sample_count(&self, id: usize) -> u64 {
        self.event(id).sample_count.get()
    }

    pub(crate) fn stat(&self, unit: Unit, stat: Stat) -> u64 {
        [&self.fetch.stats, &self.op.stats][unit as usize].get(stat)
    }

    pub(crate) fn counter(&self, unit: Unit) -> FakeCounter {
        self.counters[unit as usize].get()
    }

    pub(crate) fn modify_counter(&self, unit: Unit, modify: impl FnOnce(&mut FakeCounter)) {
        let mut counter = self.counter(unit);
        modify(&mut counter);
        self.counters[unit as usize].set(counter);
    }

    pub(crate) fn advance_time(&self, nanoseconds: u64) {
        self.now.set(self.now.get() + nanoseconds);
    }

    /// Advances the counter of `unit` by `count`, unless it would overflow.
    pub(crate) fn advance(&self, unit: Unit, count: u64) {
        if self.counter(unit).is_counting() && count < self.counter(unit).remaining_count() {
            self.modify_counter(unit, |counter| counter.advance(count));
            O::on_event(self, TraceEvent::Counted(unit, count));
        }
    }

    /// Advances the counter of `unit` to its overflow. The caller delivers the NMI.
    pub(crate) fn overflow(&self, unit: Unit) {
        O::on_event(
            self,
            TraceEvent::Counted(unit, self.counter(unit).remaining_count()),
        );
        O::on_event(self, TraceEvent::Tagging(unit));
        self.modify_counter(unit, |counter| {
            counter.overflow(self.cur_count_after_overflow.get())
        });
    }

    /// Advances the counter of `unit` by `count` or until it is disabled, and calls `deliver_nmi`
    /// at each overflow.
    pub(crate) fn run(&self, unit: Unit, mut count: u64, mut deliver_nmi: impl FnMut()) {
        while self.counter(unit).is_counting() && count >= self.counter(unit).remaining_count() {
            count -= self.counter(unit).remaining_count();
            self.overflow(unit);
            deliver_nmi();
        }
        self.advance(unit, count);
    }
}
