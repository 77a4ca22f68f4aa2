// SPDX-License-Identifier: GPL-2.0

//! Injects overflows and NMIs between any two steps of the multiplexer.

use super::{
    choices::Choices,
    oracle::{CheckResult, Oracle},
};
use crate::{
    fake::{FakeCpu, Observer, OverflowResponse, TraceEvent},
    support::{SampleRegisters, USER},
};
use ibs::{
    config::PeriodMode,
    hw::Unit,
    mux::{LocalAtomic, MAX_NMI_LATENCY_NS},
};
use std::{
    cell::{Cell, RefCell},
    fmt::Debug,
    panic::Location,
    rc::Rc,
};

thread_local! {
    /// The CPU under exploration. It is global because a [`LocalAtomic`] has no reference to it.
    pub static EXPLORED: RefCell<Option<Rc<FakeCpu<FaultInjector>>>> = const { RefCell::new(None) };
}

/// An atomic value whose every access is a step.
pub struct SteppedAtomic(Cell<u64>);

impl SteppedAtomic {
    /// Takes a step, after which `access` returns its result and whether it changed the value.
    #[track_caller]
    fn step<T>(access: impl FnOnce() -> (T, bool)) -> T {
        let location = Location::caller();
        EXPLORED.with_borrow(|fake_cpu| {
            fake_cpu
                .iter()
                .for_each(|fake_cpu| fake_cpu.inject_actions(location, false));
            let (result, changed) = access();
            fake_cpu
                .iter()
                .filter(|_| changed)
                .for_each(|fake_cpu| fake_cpu.observer.changed.set(true));
            result
        })
    }
}

impl LocalAtomic for SteppedAtomic {
    #[allow(clippy::declare_interior_mutable_const, reason = "it only initialises")]
    const ZERO: Self = Self(Cell::new(0));

    #[track_caller]
    fn load(&self) -> u64 {
        Self::step(|| (self.0.get(), false))
    }

    #[track_caller]
    fn store(&self, value: u64) {
        self.xchg(value);
    }

    #[track_caller]
    fn xchg(&self, value: u64) -> u64 {
        Self::step(|| {
            let held = self.0.replace(value);
            (held, held != value)
        })
    }

    #[track_caller]
    fn try_cmpxchg(&self, old: u64, new: u64) -> bool {
        Self::step(|| match self.0.get() == old {
            true => (true, self.0.replace(new) != new),
            false => (false, false),
        })
    }
}

/// The source of an NMI.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Source {
    /// The oldest overflow whose NMI is pending.
    Ibs,
    Unclaimed,
    /// Another PMU, which throttles a group with this event in it.
    Throttling(usize),
    /// Another PMU, whose sample reads this event.
    Reading(usize),
}

#[derive(Clone, Copy, Debug)]
enum InjectedAction {
    Pass,
    Nmi(Source),
    Overflow(Unit),
    /// The unit overflows, and raises no NMI.
    LoseNmi(Unit),
    /// The unit tags an op that is flushed or filtered, and begins the period again.
    DropTag(Unit),
}

/// More steps than any schedule takes.
const MAX_STEP_COUNT: u32 = 20_000;

#[derive(Default)]
pub struct FaultInjector {
    pub choices: RefCell<Choices>,
    pub oracle: RefCell<Oracle>,
    /// The number of disturbances that remain. The delivery of a pending IBS NMI is free.
    pub budget: Cell<u32>,
    pub violation: Cell<Option<&'static str>>,
    /// A disturbance changed nothing, so the rest is a schedule that is explored anyway.
    pub redundant: Cell<bool>,
    /// The log of the schedule, if it is enabled.
    pub trace: Option<RefCell<Vec<String>>>,
    pub lost_nmi_count: Cell<u64>,
    /// The time at which each pending NMI was raised.
    pending_nmi_times: RefCell<Vec<u64>>,
    /// The current NMI is IBS's, but its overflow is cleared. It counts as pending until it returns.
    nmi_without_overflow: Cell<bool>,
    /// An overflow is visible only in a control register, so one injection point between two accesses
    /// to those is enough.
    may_overflow: Cell<bool>,
    changed: Cell<bool>,
    tags: Cell<u64>,
    steps: Cell<u32>,
}

impl FaultInjector {
    pub fn log(&self, what: impl Debug) {
        if let Some(trace) = &self.trace {
            let indent = if self.oracle.borrow().in_nmi { 8 } else { 4 };
            trace.borrow_mut().push(format!("{:indent$}{what:?}", ""));
        }
    }

    pub fn record_violation(&self, result: CheckResult) {
        if let (Err(violation), None) = (result, self.violation.get()) {
            self.violation.set(Some(violation));
            self.log(format_args!("VIOLATION: {violation}"));
        }
    }

    pub fn is_finished(&self) -> bool {
        self.redundant.get() || self.violation.get().is_some()
    }

    /// Chooses an option. All but the first `free` cost a disturbance.
    fn choose_option<T: Copy>(&self, options: &[T], free: usize) -> T {
        let option_count = if self.budget.get() == 0 {
            free
        } else {
            options.len()
        };
        if option_count == 1 || self.is_finished() {
            return options[0];
        }
        let choice = self.choices.borrow_mut().choose(option_count);
        self.budget
            .set(self.budget.get() - u32::from(choice >= free));
        options[choice]
    }
}

impl Observer for FaultInjector {
    type Atomic = SteppedAtomic;

    #[track_caller]
    fn step(fake_cpu: &FakeCpu<Self>, control_register: bool) {
        if EXPLORED.with_borrow(Option::is_some) {
            fake_cpu.inject_actions(Location::caller(), control_register);
        }
    }

    fn on_event(fake_cpu: &FakeCpu<Self>, event: TraceEvent) {
        let this = &fake_cpu.observer;
        this.log(event);
        match event {
            TraceEvent::Tagging(unit) => {
                let tagged = &fake_cpu.tagged[unit as usize];
                this.tags.set(this.tags.get() + 1);
                tagged.set(SampleRegisters {
                    ip: USER + this.tags.get(),
                    ..tagged.get()
                });
                this.pending_nmi_times.borrow_mut().push(fake_cpu.now.get());
            }
            TraceEvent::PeriodExpired { event: id, ip, .. } => {
                fake_cpu.choose_response(id, ip.is_some())
            }
            TraceEvent::WroteControl(..) | TraceEvent::CountIncreased(_) => this.changed.set(true),
            TraceEvent::PoweringOff => fake_cpu.deliver_pending_nmis(),
            _ => {}
        }
        let result = this.oracle.borrow_mut().on_event(fake_cpu, event);
        this.record_violation(result);
    }
}

impl FakeCpu<FaultInjector> {
    /// Enables the injection of up to `budget` disturbances.
    pub fn enable_injection(&self, budget: u32) {
        self.observer.budget.set(budget);
        self.observer.may_overflow.set(true);
    }

    /// Injects any number of actions before the step at `location`.
    pub fn inject_actions(&self, location: &Location<'_>, control_register: bool) {
        let this = &self.observer;
        this.steps.set(this.steps.get() + 1);
        assert!(
            this.steps.get() < MAX_STEP_COUNT,
            "the multiplexer does not return"
        );
        // An NMI that is raised inside another waits for its end.
        let in_nmi = this.oracle.borrow().in_nmi;
        if in_nmi && !control_register {
            return;
        }
        loop {
            let next = self.choose_action(in_nmi);
            if !matches!(next, InjectedAction::Pass) {
                this.log(format_args!("{next:?} before {location}"));
            }
            match next {
                InjectedAction::Pass => break,
                InjectedAction::Nmi(source) => self.inject_nmi(source),
                InjectedAction::Overflow(unit) => {
                    // An SMI can delay the CPU anywhere, so that an earlier claim has expired.
                    if this.pending_nmi_times.borrow().is_empty()
                        && !this.nmi_without_overflow.get()
                    {
                        self.advance_time(2 * MAX_NMI_LATENCY_NS);
                    }
                    self.overflow(unit);
                }
                InjectedAction::LoseNmi(unit) => self.lose_nmi(unit),
                InjectedAction::DropTag(unit) => {
                    FaultInjector::on_event(
                        self,
                        TraceEvent::Counted(unit, self.counter(unit).remaining_count()),
                    );
                    self.modify_counter(unit, |counter| {
                        counter.count = (counter.max_count() / 2).min(0x60) & !0xf
                    });
                    this.oracle.borrow_mut().on_tag_dropped(self, unit);
                }
            }
            this.may_overflow.set(true);
        }
        if !in_nmi {
            this.may_overflow.set(control_register);
            if control_register {
                // The fetch counter hides its low four bits.
                self.advance(Unit::Fetch, 16);
                self.advance(Unit::Op, 7);
            }
        }
    }

    fn choose_action(&self, in_nmi: bool) -> InjectedAction {
        let this = &self.observer;
        let (mut actions, mut count) = ([InjectedAction::Pass; 15], 1);
        let can_deliver = !in_nmi && !this.pending_nmi_times.borrow().is_empty();
        let mut add_option = |next| {
            actions[count] = next;
            count += 1;
        };
        if can_deliver {
            add_option(InjectedAction::Nmi(Source::Ibs));
        }
        if this.budget.get() != 0 {
            for unit in Unit::ALL {
                if self.counter(unit).is_counting() && (in_nmi || this.may_overflow.get()) {
                    add_option(InjectedAction::Overflow(unit));
                    add_option(InjectedAction::DropTag(unit));
                    add_option(InjectedAction::LoseNmi(unit));
                }
            }
            if !in_nmi {
                add_option(InjectedAction::Nmi(Source::Unclaimed));
                for id in self.added_ids() {
                    add_option(InjectedAction::Nmi(Source::Throttling(id)));
                    add_option(InjectedAction::Nmi(Source::Reading(id)));
                }
            }
        }
        this.choose_option(&actions[..count], 1 + usize::from(can_deliver))
    }

    pub fn added_ids(&self) -> impl Iterator<Item = usize> + '_ {
        let events = self.observer.oracle.borrow().event_count;
        (0..events).filter(|id| self.is_added(*id))
    }

    fn choose_response(&self, id: usize, has_sample: bool) {
        if self.observer.budget.get() == 0 {
            return;
        }
        let nothing = OverflowResponse::default();
        let throttle = OverflowResponse {
            throttle: true,
            ..nothing
        };
        let mut responses = vec![nothing, throttle];
        if self.event(id).config.mode == PeriodMode::Frequency {
            responses.extend([nothing, throttle].map(|response| OverflowResponse {
                new_period: Some(4800),
                ..response
            }));
        }
        for other in self.added_ids().filter(|other| *other != id) {
            responses.push(OverflowResponse {
                stop: Some(other),
                ..throttle
            });
        }
        if has_sample {
            responses.push(OverflowResponse {
                limit: true,
                ..nothing
            });
            responses.extend(self.added_ids().map(|id| OverflowResponse {
                read: Some(id),
                ..nothing
            }));
        }
        self.response
            .set(self.observer.choose_option(&responses, 1));
    }

    pub fn inject_nmi(&self, source: Source) {
        let this = &self.observer;
        this.oracle.borrow_mut().in_nmi = true;
        this.changed.set(false);
        self.advance_time(1);
        match source {
            Source::Ibs => {
                // The maximum delay, less a margin for the duration of each NMI.
                let raised = this.pending_nmi_times.borrow_mut().remove(0);
                self.now
                    .set(self.now.get().max(raised + MAX_NMI_LATENCY_NS - 100));
                let valid = |unit| self.counter(unit).is_valid();
                this.nmi_without_overflow
                    .set(!Unit::ALL.into_iter().any(valid));
            }
            Source::Unclaimed => {}
            Source::Throttling(id) => self.stop(id),
            Source::Reading(id) => _ = self.read(id),
        }
        let claim = self.deliver_nmi(matches!(source, Source::Throttling(_) | Source::Reading(_)));
        this.nmi_without_overflow.set(false);
        this.log(format_args!(
            "{source:?} at {} ns: {claim:?}",
            self.now.get()
        ));
        let result = this
            .oracle
            .borrow_mut()
            .on_nmi_return(self, source == Source::Ibs, claim);
        this.record_violation(result);

        // A throttling NMI is never redundant: a lost stop also changes nothing at first.
        let is_read_only = matches!(source, Source::Unclaimed | Source::Reading(_));
        if is_read_only && !this.changed.get() && EXPLORED.with_borrow(Option::is_some) {
            this.redundant.set(true);
        }
    }

    /// Advances `unit` to its overflow, and discards the NMI.
    pub fn lose_nmi(&self, unit: Unit) {
        let this = &self.observer;
        self.overflow(unit);
        this.pending_nmi_times.borrow_mut().pop();
        this.lost_nmi_count.set(this.lost_nmi_count.get() + 1);
    }

    /// Polls `unit` as the watchdog does, which is long after each NMI that is pending now.
    pub fn poll_after_nmis(&self, unit: Unit) {
        self.deliver_pending_nmis();
        self.poll(unit);
    }

    /// Delivers every pending NMI.
    pub fn deliver_pending_nmis(&self) {
        while !self.observer.pending_nmi_times.borrow().is_empty() {
            self.inject_nmi(Source::Ibs);
        }
    }
}
