// SPDX-License-Identifier: GPL-2.0

//! The invariants. They use only what the hardware and perf can observe, never the multiplexer's
//! state.
//!
//! A call takes effect when it first writes a control register, or else when it returns. A *run* of
//! the counter lasts from the write that starts it to the next stop. It belongs to the events that
//! are started at that write and count what the counter counts.

mod claims;

use crate::fake::{
    Call, FakeCounter, FakeCpu, Observer, TraceEvent, JIFFY_NS, LATE_NMI_TIMEOUT_JIFFIES,
};
use ibs::hw::{Msr, Unit};

/// The first invariant that does not hold.
pub type CheckResult = Result<(), &'static str>;

fn ensure(condition: bool, violation: &'static str) -> CheckResult {
    condition.then_some(()).ok_or(violation)
}

fn counts_ops<O: Observer>(fake_cpu: &FakeCpu<O>, id: usize) -> bool {
    let event = fake_cpu.event(id);
    event.unit == Unit::Op && event.config.shared_hw_config.ctl & (1 << 19) != 0
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Tristate {
    #[default]
    No,
    /// A `stop` from an NMI raced with another call, and either order is right.
    Either,
    Yes,
}
use Tristate::*;

#[derive(Clone, Copy, Default)]
struct EventRecord {
    started: Tristate,
    owns_run: Tristate,
    /// Whether it shares the current run with a started event of the other kind, so that each count
    /// of the run stands for two.
    is_time_sliced: Tristate,
    /// An NMI stopped it during the current call.
    stopped_during_call: bool,
    /// The bounds of its true count. They differ only after a race; see [`Either`].
    min_count: u64,
    max_count: u64,
    /// The hardware dropped a tagged op, and with it counts that no driver can see.
    has_lost_counts: bool,
    /// The sum of its expired periods.
    period_sum: u64,
    /// How far its count may be from `period_sum` at a sample, beyond twice the minimum period.
    tolerance: u64,
    last_tag: u64,
}

#[derive(Clone, Copy, Default)]
struct UnitRecord {
    /// Counts since the control register was last read.
    unread_count: u64,
    /// The instruction address of the pending sample, or 0.
    tag: u64,
    /// The current call has read the final count, and has yet to stop the counter.
    being_stopped: bool,
    /// The handler of this NMI has cleared a sample.
    overflow_handled: bool,
    /// It was running at some time during the current call.
    was_running_in_call: bool,
    /// The last jiffy in which its last stop can account for one NMI.
    late_nmi_deadline: Option<u64>,
}

#[derive(Default)]
pub struct Oracle {
    events: [EventRecord; 3],
    units: [UnitRecord; 2],
    pub event_count: usize,
    pub in_nmi: bool,
    /// The current call outside NMIs, and whether it has taken effect.
    outer_call: Option<(Call, bool)>,
    nested: bool,
    /// The next read of a control register outside an NMI only looks for an overflow.
    is_polling: bool,
    /// The minimum result of the `read` outside NMIs, and of the one inside.
    min_read_count: [u64; 2],
    last_claim_ns: Option<u64>,
    /// Whether the op unit counted ops when the slice timer last expired.
    was_counting_ops: bool,
}

impl Oracle {
    fn unit_events<'a, O: Observer>(
        &'a mut self,
        fake_cpu: &'a FakeCpu<O>,
        unit: Unit,
    ) -> impl Iterator<Item = (usize, &'a mut EventRecord)> {
        let events = self.events.iter_mut().take(self.event_count).enumerate();
        events.filter(move |(id, _)| fake_cpu.event(*id).unit == unit)
    }

    /// Adds the count that the driver can have read to the events that own the run.
    fn attribute_counts<O: Observer>(&mut self, fake_cpu: &FakeCpu<O>, unit: Unit) {
        let count = std::mem::take(&mut self.units[unit as usize].unread_count);
        for (_, event) in self.unit_events(fake_cpu, unit) {
            let min_shift = u32::from(event.is_time_sliced == Yes);
            let max_shift = u32::from(event.is_time_sliced != No);
            event.min_count += if event.owns_run == Yes {
                count << min_shift
            } else {
                0
            };
            event.max_count += if event.owns_run != No {
                count << max_shift
            } else {
                0
            };
        }
    }

    /// Determines the owners of the current run of `unit`.
    fn assign_run<O: Observer>(&mut self, fake_cpu: &FakeCpu<O>, unit: Unit) {
        let is_counting_ops = fake_cpu.counter(unit).is_counting_ops();
        let is_counted = |id| counts_ops(fake_cpu, id) == is_counting_ops;
        let mut is_time_sliced = No;
        for (id, event) in self.unit_events(fake_cpu, unit) {
            let started = if event.stopped_during_call {
                Either
            } else {
                event.started
            };
            if is_counted(id) {
                event.owns_run = started;
            } else {
                event.owns_run = No;
                is_time_sliced = is_time_sliced.max(started);
            }
        }
        for (_, event) in self.unit_events(fake_cpu, unit) {
            event.is_time_sliced = is_time_sliced;
        }
    }

    /// Returns whether events of both kinds are certainly started.
    fn is_time_sliced(&self) -> bool {
        self.events
            .iter()
            .any(|event| event.owns_run == Yes && event.is_time_sliced == Yes)
    }

    fn take_effect(&mut self) {
        match self.outer_call {
            Some((Call::Start(id), false)) => {
                let event = &mut self.events[id];
                event.started = if event.stopped_during_call {
                    Either
                } else {
                    Yes
                };
            }
            Some((Call::Stop(id), false)) => self.events[id].started = No,
            _ => {}
        }
        self.outer_call = self.outer_call.map(|(call, _)| (call, true));
    }

    fn stop_from_nmi(&mut self, id: usize) {
        let races_with_start = self
            .outer_call
            .is_some_and(|(call, _)| call == Call::Start(id));
        let event = &mut self.events[id];
        event.stopped_during_call |=
            self.outer_call.is_some() && (races_with_start || event.started != No);
        event.started = if races_with_start { Either } else { No };
    }

    pub fn on_event<O: Observer>(
        &mut self,
        fake_cpu: &FakeCpu<O>,
        event: TraceEvent,
    ) -> CheckResult {
        match event {
            TraceEvent::Called(call) => self.on_call(fake_cpu, call),
            TraceEvent::Returned(call) => return self.on_return(fake_cpu, call),
            TraceEvent::Counted(unit, count) => self.units[unit as usize].unread_count += count,
            TraceEvent::Tagging(unit) => {
                self.units[unit as usize].tag = fake_cpu.tagged[unit as usize].get().ip
            }
            TraceEvent::ReadControl(unit) => {
                let counter = &mut self.units[unit as usize];
                counter.being_stopped |= !self.in_nmi
                    && !std::mem::take(&mut self.is_polling)
                    && !matches!(self.outer_call, Some((Call::Read(_), _)));
                if !(self.in_nmi && counter.being_stopped) {
                    self.attribute_counts(fake_cpu, unit);
                }
            }
            TraceEvent::WroteControl(unit, msr, before) => {
                return self.on_control_write(fake_cpu, unit, msr, before)
            }
            TraceEvent::PoweringOff => {
                let on = Unit::ALL
                    .iter()
                    .any(|unit| fake_cpu.counter(*unit).is_running());
                return ensure(!on, "a unit is on after save");
            }
            TraceEvent::PeriodExpired { event, period, ip } => {
                return self.on_period_expired(fake_cpu, event, period, ip)
            }
            TraceEvent::StopRequested(id) => self.stop_from_nmi(id),
            TraceEvent::Reloaded(id) => {
                // An interrupted `read` may have yet to add its part.
                let event = &mut self.events[id];
                event.period_sum = fake_cpu.event(id).count.get().max(event.min_count);
            }
            TraceEvent::CountIncreased(id) => {
                return ensure(
                    fake_cpu.event(id).count.get() <= self.events[id].max_count,
                    "the count is too high",
                );
            }
        }
        Ok(())
    }

    fn on_call<O: Observer>(&mut self, fake_cpu: &FakeCpu<O>, call: Call) {
        if self.outer_call.is_none() {
            Unit::ALL
                .into_iter()
                .for_each(|unit| self.attribute_counts(fake_cpu, unit));
        }
        if self.in_nmi {
            self.nested = true;
        } else {
            self.outer_call = Some((call, false));
            self.is_polling = matches!(call, Call::Poll(_));
            for unit in Unit::ALL {
                let is_affected = match call {
                    Call::Start(id) | Call::Stop(id) => fake_cpu.event(id).unit == unit,
                    Call::Read(_) => false,
                    Call::Poll(polled) => unit == polled,
                    Call::RotateSlice => unit == Unit::Op,
                    Call::Online | Call::Suspend => true,
                };
                self.units[unit as usize].was_running_in_call =
                    is_affected && fake_cpu.counter(unit).is_running();
            }
        }
        match call {
            Call::Start(id) if self.in_nmi => self.events[id].started = Yes,
            Call::Stop(id) => {
                self.events[id].tolerance += 2 * fake_cpu.event(id).unit.min_period();
                if self.in_nmi {
                    self.stop_from_nmi(id);
                }
            }
            Call::RotateSlice => {
                self.was_counting_ops = fake_cpu.counter(Unit::Op).is_counting_ops();
                // It pauses events, which can delay a sample as a stop does.
                for (_, event) in self.unit_events(fake_cpu, Unit::Op) {
                    event.tolerance += 2 * Unit::Op.min_period();
                }
            }
            Call::Poll(unit) => {
                // A recovery delays a sample as a stop does.
                for (_, event) in self.unit_events(fake_cpu, unit) {
                    event.tolerance += 2 * unit.min_period();
                }
            }
            Call::Read(id) => {
                self.min_read_count[usize::from(self.in_nmi)] = self.events[id].min_count
            }
            _ => {}
        }
    }

    fn on_return<O: Observer>(&mut self, fake_cpu: &FakeCpu<O>, call: Call) -> CheckResult {
        if self.in_nmi {
            self.nested = false;
        } else {
            self.take_effect();
            self.outer_call = None;
        }
        if let (Call::Read(id), None) = (call, self.outer_call) {
            let is_complete =
                fake_cpu.event(id).count.get() >= self.min_read_count[usize::from(self.in_nmi)];
            ensure(
                is_complete || self.events[id].has_lost_counts,
                "read left the count behind",
            )?;
        }
        self.check_quiescent(fake_cpu)?;
        let has_rotated = fake_cpu.counter(Unit::Op).is_counting_ops() != self.was_counting_ops;
        ensure(
            call != Call::RotateSlice || has_rotated || !self.is_time_sliced(),
            "the time slice did not change",
        )
    }

    fn on_control_write<O: Observer>(
        &mut self,
        fake_cpu: &FakeCpu<O>,
        unit: Unit,
        msr: Msr,
        before: FakeCounter,
    ) -> CheckResult {
        let counter = fake_cpu.counter(unit);
        let first_register = matches!(msr, Msr::OpCtl | Msr::FetchCtl);
        if !first_register {
            self.attribute_counts(fake_cpu, unit);
        }
        if !self.in_nmi {
            self.take_effect();
        }
        let in_call = self.nested || !self.in_nmi;
        let record = &mut self.units[unit as usize];
        record.being_stopped &= !first_register && !counter.is_counting();
        if first_register {
            record.overflow_handled |= !in_call && record.tag != 0;
            // Without the second register, what is counted between the read and the write is lost.
            (record.unread_count, record.tag) = (0, 0);
            if in_call && !counter.is_enabled() {
                record.late_nmi_deadline =
                    Some(fake_cpu.now.get() / JIFFY_NS + LATE_NMI_TIMEOUT_JIFFIES);
            }
        }
        if !counter.is_counting() || (before.is_counting() && !first_register) {
            return Ok(());
        }
        record.was_running_in_call |= !self.in_nmi;

        let legal = counter.count < counter.max_count() && counter.max_count() >= unit.min_period();
        ensure(
            legal,
            "the counter was started at or past its maximum count",
        )?;
        self.assign_run(fake_cpu, unit);

        let (ctl_filters, ctl2_filters) = counter.filter_bits();
        let mut started_count = 0;
        for (id, event) in self.unit_events(fake_cpu, unit) {
            if event.started == Yes && !event.stopped_during_call {
                started_count += 1;
                let own = fake_cpu.event(id).config.exclusive_hw_config;
                let foreign_filters = (ctl_filters & !own.ctl) | (ctl2_filters & !own.ctl2);
                ensure(
                    foreign_filters == 0,
                    "another event's hardware filter is enabled",
                )?;
            }
        }
        ensure(
            started_count < 2 || (ctl_filters | ctl2_filters) == 0,
            "a hardware filter is enabled on a shared unit",
        )
    }

    fn on_period_expired<O: Observer>(
        &mut self,
        fake_cpu: &FakeCpu<O>,
        id: usize,
        period: u64,
        ip: Option<u64>,
    ) -> CheckResult {
        let unit = fake_cpu.event(id).unit;
        let (tag, event) = (self.units[unit as usize].tag, &mut self.events[id]);
        ensure(
            tag != 0 && ip.is_none_or(|ip| ip == tag),
            "a sample has no overflow",
        )?;
        ensure(event.last_tag != tag, "a sample was delivered twice")?;
        ensure(event.started != No, "a stopped event got a sample")?;
        ensure(event.owns_run != No, "an event got the sample of another")?;
        // The fake unit tags no L3 miss, so only its hardware filter, which it ignores, lets one pass.
        let needs_l3_miss = fake_cpu
            .event(id)
            .config
            .exclusive_hw_config
            .is_l3_miss_only(unit);
        ensure(
            ip.is_none() || !needs_l3_miss || fake_cpu.counter(unit).filter_bits().0 != 0,
            "neither hardware nor software applied l3missonly",
        )?;
        event.last_tag = tag;
        event.period_sum += period;

        let tolerance = event.tolerance + 2 * unit.min_period();
        ensure(
            event.period_sum <= event.max_count + tolerance,
            "a sample came too early",
        )?;
        if event.has_lost_counts {
            return Ok(());
        }
        // On a shared unit, a sample is delayed by up to an eighth of a period after another NMI.
        let periods = (0..self.event_count).map(|id| fake_cpu.event(id).config.period);
        let wait = if self.event_count > 1 {
            periods.max().unwrap_or(0).max(period) / 8
        } else {
            0
        };
        ensure(
            event.period_sum + tolerance + wait.min(unit.nmi_exit_count()) >= event.min_count,
            "a sample came too late",
        )?;
        let complete = fake_cpu.event(id).count.get() >= event.min_count;
        ensure(
            complete
                || !fake_cpu.event(id).config.samples_count
                || ip.is_none()
                || self.outer_call.is_some(),
            "a sample carries an old count",
        )
    }

    /// The hardware has dropped what it tagged, and restarted the period.
    pub fn on_tag_dropped<O: Observer>(&mut self, fake_cpu: &FakeCpu<O>, unit: Unit) {
        self.unit_events(fake_cpu, unit)
            .for_each(|(_, event)| event.has_lost_counts = true);
    }

    /// Checks what must hold when no call and no NMI is in progress.
    fn check_quiescent<O: Observer>(&mut self, fake_cpu: &FakeCpu<O>) -> CheckResult {
        if self.in_nmi || self.outer_call.is_some() {
            return Ok(());
        }
        for unit in Unit::ALL {
            self.attribute_counts(fake_cpu, unit);
            self.units[unit as usize].being_stopped = false;
            let (mut needed, mut allowed) = (false, false);
            for (id, event) in self.unit_events(fake_cpu, unit) {
                event.stopped_during_call = false;
                needed |= event.started == Yes;
                allowed |= event.started != No;
                let complete =
                    fake_cpu.event(id).count.get() >= event.min_count || event.has_lost_counts;
                ensure(
                    complete || event.started != No,
                    "the count of a stopped event is too low",
                )?;
            }
            self.assign_run(fake_cpu, unit);
            let on = fake_cpu.counter(unit).is_running();
            ensure(allowed || !on, "the hardware is on after the last stop")?;
            let is_counted = self
                .unit_events(fake_cpu, unit)
                .any(|(_, event)| event.owns_run != No);
            ensure(
                (on && is_counted) || !needed,
                "the hardware counts for no started event",
            )?;
        }
        ensure(
            fake_cpu.is_slice_timer_queued.get() || !self.is_time_sliced(),
            "an event waits for a time slice, but the timer is not queued",
        )
    }

    /// Checks what must hold once every pending NMI has been delivered.
    pub fn check_drained<O: Observer>(&self, fake_cpu: &FakeCpu<O>) -> CheckResult {
        let stuck = |unit| fake_cpu.counter(unit).is_running() && fake_cpu.counter(unit).is_valid();
        ensure(
            !Unit::ALL.into_iter().any(stuck),
            "an overflow was never handled",
        )
    }

    /// Checks that no sample is overdue.
    pub fn check_sampling(&self, max_period: u64) -> CheckResult {
        let is_overdue =
            |event: &EventRecord| event.min_count > event.period_sum + max_period + event.tolerance;
        ensure(
            !self
                .events
                .iter()
                .any(|event| !event.has_lost_counts && is_overdue(event)),
            "samples have stopped coming",
        )
    }
}
