// SPDX-License-Identifier: GPL-2.0

//! The calls that the perf core (`kernel/events/core.c`), CPU hotplug and suspend make.

use super::{
    counter::FakeCounter,
    cpu::{Call, FakeCpu, Observer, TableAtomic, TraceEvent},
    cpu_events::{EventTable, TableEvent},
    event::FakeEvent,
    platform::{FakeEventRef, Handle},
};
use crate::support;
use core::cell::Cell;
use ibs::{
    config::{EventConfig, MAX_EVENTS},
    hw::{ClockRates, Counter, Unit},
    mux::{EventState, LocalAtomic, Multiplexers, OverflowAction},
};

/// A 1 GHz core, with a time stamp counter that counts nanoseconds.
const CLOCK_RATES: ClockRates = ClockRates {
    core_khz: 1_000_000,
    tsc_khz: 1_000_000,
};

/// `ENOSPC`.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct TableFull;

/// Evaluates `$body` with `$multiplexer` bound to the multiplexer of `$unit`.
macro_rules! with_multiplexer {
    ($fake_cpu:expr, $unit:expr, $multiplexer:ident => $body:expr) => {
        match ($unit, $fake_cpu.multiplexers()) {
            (
                Unit::Fetch,
                Multiplexers {
                    fetch: $multiplexer,
                    ..
                },
            ) => $body,
            (
                Unit::Op,
                Multiplexers {
                    op: $multiplexer, ..
                },
            ) => $body,
        }
    };
}

/// The callbacks of `rust/driver/pmu.rs`. The real event table decides the order of the calls.
impl<O: Observer> TableEvent for FakeEventRef<'_, O> {
    type Error = TableFull;

    const NUM_COUNTERS: u32 = MAX_EVENTS;

    fn id(self) -> u64 {
        self.1 as u64 + 1
    }

    fn index(self) -> u32 {
        self.0.event(self.1).index.get()
    }

    #[track_caller]
    fn set_index(self, index: u32) {
        O::step(self.0, false);
        self.0.event(self.1).index.set(index);
    }

    fn add(self, other_mask: u32) -> Result<(), TableFull> {
        with_multiplexer!(self.0, self.unit(), mux => {
            if other_mask != 0 && mux.needs_time_slices() && !self.0.is_slice_timer_queued.replace(true) {
                mux.set_first_time_slice(true);
            }
        });
        Ok(())
    }

    fn handle_no_free_counter(self) -> TableFull {
        with_multiplexer!(self.0, self.unit(), mux => mux.count_unscheduled_event());
        TableFull
    }

    fn start(self) {
        let start = || with_multiplexer!(self.0, self.unit(), mux => mux.start(self));
        self.0.trace_call(Call::Start(self.1), start);
    }

    fn stop(self) {
        let stop = || with_multiplexer!(self.0, self.unit(), mux => mux.stop(self));
        self.0.trace_call(Call::Stop(self.1), stop);
    }

    fn read(self) {
        let read = || with_multiplexer!(self.0, self.unit(), mux => mux.read(self));
        self.0.trace_call(Call::Read(self.1), read);
    }

    fn update_userpage(self) {}
}

impl<O: Observer> FakeEventRef<'_, O> {
    fn unit(self) -> Unit {
        self.0.event(self.1).unit
    }
}

impl<O: Observer> FakeCpu<O> {
    /// Opens the event that `terms` describes (see [`support::build_attr`]), and returns its id.
    pub(crate) fn open(&mut self, unit: Unit, terms: &str) -> usize {
        let config = support::build_config(unit, self.cpu, terms, 0);
        self.inherit(unit, config, config.period, 0)
    }

    pub(crate) fn open_and_add(&mut self, unit: Unit, terms: &str) -> usize {
        let id = self.open(unit, terms);
        self.add(id).expect("a free index");
        id
    }

    /// Opens a child of an event whose current period is `period`.
    pub(crate) fn inherit(
        &mut self,
        unit: Unit,
        config: EventConfig,
        period: u64,
        initial_phase: u16,
    ) -> usize {
        let new_period = || {
            let field = O::Atomic::ZERO;
            field.store(period);
            field
        };
        let id = self.events.iter().flatten().count();
        self.events[id] = Some(FakeEvent {
            unit,
            config,
            state: EventState::new(unit, &config, &CLOCK_RATES, initial_phase),
            index: Cell::new(0),
            sample_period: new_period(),
            last_period: new_period(),
            period_left: new_period(),
            count: Cell::new(0),
            has_ring_buffer: Cell::new(false),
            sample_count: Cell::new(0),
            period_sum: Cell::new(0),
            skipped_adjustment_count: Cell::new(0),
        });
        id
    }

    /// `pmu::add`, with `PERF_EF_START`.
    pub(crate) fn add(&self, id: usize) -> Result<(), TableFull> {
        let table = self.table(id);
        let other_mask = if table.is_empty() {
            0
        } else {
            table.used_mask()
        };
        table.add(Handle(self, id), other_mask, true)
    }

    pub(crate) fn del(&self, id: usize) {
        self.table(id).del(Handle(self, id));
    }

    #[cfg_attr(MODULE, allow(dead_code, reason = "only the host tests use it"))]
    pub(crate) fn is_added(&self, id: usize) -> bool {
        self.table(id).contains(Handle(self, id))
    }

    fn table(&self, id: usize) -> &EventTable<TableAtomic<O::Atomic>> {
        &self.tables[self.event(id).unit as usize]
    }

    fn trace_call<T>(&self, call: Call, body: impl FnOnce() -> T) -> T {
        O::on_event(self, TraceEvent::Called(call));
        let result = body();
        O::on_event(self, TraceEvent::Returned(call));
        result
    }

    pub(crate) fn start(&self, id: usize) {
        self.table(id).start(Handle(self, id));
    }

    pub(crate) fn stop(&self, id: usize) {
        self.table(id).stop(Handle(self, id));
    }

    pub(crate) fn read(&self, id: usize) -> u64 {
        self.table(id).read(Handle(self, id));
        self.event(id).count.get()
    }

    /// `__perf_event_period()`, and `perf_adjust_period()` when it shortens a period at once.
    pub(crate) fn set_period(&self, id: usize, period: u64) {
        self.event(id).sample_period.store(period);
        self.stop(id);
        self.event(id).period_left.store(0);
        O::on_event(self, TraceEvent::Reloaded(id));
        self.start(id);
    }

    /// `__perf_event_overflow()` with a sample at `ip`, or else `perf_event_account_interrupt()`.
    pub(super) fn respond_to_overflow(
        &self,
        id: usize,
        period: u64,
        ip: Option<u64>,
    ) -> OverflowAction {
        O::on_event(
            self,
            TraceEvent::PeriodExpired {
                event: id,
                period,
                ip,
            },
        );
        let response = self.response.take();
        if response.throttle {
            self.stop(id);
        }
        if let Some(sibling) = response.stop {
            self.stop(sibling);
        }
        if let Some(period) = response.new_period {
            self.set_period(id, period);
        }
        if response.limit {
            self.stop(id);
        }
        if let Some(other) = response.read {
            self.read(other);
        }
        if response.throttle || response.limit {
            O::on_event(self, TraceEvent::StopRequested(id));
            return OverflowAction::Stop;
        }
        OverflowAction::Continue
    }

    /// The callback of `rust/driver/slice_timer.rs`, if that timer is queued.
    pub(crate) fn expire_slice_timer(&self) {
        if self.is_slice_timer_queued.get() {
            let mux = self.multiplexers().op;
            self.trace_call(Call::RotateSlice, || mux.rotate_time_slice());
            self.is_slice_timer_queued.set(mux.needs_time_slices());
        }
    }

    /// The poll of `rust/driver/watchdog.rs`. Returns whether the next one must come soon.
    pub(crate) fn poll(&self, unit: Unit) -> bool {
        let poll = || with_multiplexer!(self, unit, mux => mux.poll_for_lost_interrupt());
        self.trace_call(Call::Poll(unit), poll)
    }

    /// Returns the length of the slice that has just started, with a tick of 4 ms.
    pub(crate) fn compute_slice_ns(&self, random: u16) -> u64 {
        self.multiplexers()
            .op
            .compute_slice_ns(4_000_000, &CLOCK_RATES, random)
    }

    fn restore_units(&self) {
        for unit in Unit::ALL {
            with_multiplexer!(self, unit, mux => mux.restore(&Counter::new(unit, &self.cpu)));
        }
    }

    pub(crate) fn online(&self) {
        self.trace_call(Call::Online, || self.restore_units());
    }

    pub(crate) fn suspend(&self) {
        self.trace_call(Call::Suspend, || {
            for unit in Unit::ALL {
                with_multiplexer!(self, unit, mux => mux.save(&Counter::new(unit, &self.cpu)));
            }
            O::on_event(self, TraceEvent::PoweringOff);
            for unit in Unit::ALL {
                self.modify_counter(unit, FakeCounter::reset);
            }
            self.aperf.set(1);
            self.restore_units();
        });
    }
}
