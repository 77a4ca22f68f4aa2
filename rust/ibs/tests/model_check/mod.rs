// SPDX-License-Identifier: GPL-2.0

//! Runs the real multiplexer through every schedule of each scenario that has at most
//! `AMD_IBS_DISTURBANCES` disturbances, by default 2. `Documentation/dev/safety.rst` has the rules.

mod choices;
mod injector;
mod oracle;
mod scenarios;

use crate::{
    fake::{FakeCpu, JIFFY_NS, LATE_NMI_TIMEOUT_JIFFIES},
    support,
};
use choices::Choices;
use ibs::{
    config::{ConfigError, EventConfig},
    hw::Unit,
    mux::{Stat, MAX_NMI_LATENCY_NS},
};
use injector::{FaultInjector, Source, EXPLORED};
use scenarios::{Scenario, Step};
use std::{io::Write, panic::Location, rc::Rc};

/// No event of a scenario has a longer period.
const MAX_PERIOD: u64 = 8192;

/// A scenario on one kind of hardware.
struct TestConfig {
    scenario: &'static Scenario,
    unit: Unit,
    generation: u32,
    events: Vec<(Unit, EventConfig, u64)>,
}

impl TestConfig {
    /// Returns `None` if the hardware lacks a term that `scenario` needs.
    fn new(scenario: &'static Scenario, (unit, generation): (Unit, u32)) -> Option<Self> {
        let events = scenario.events.iter().map(|spec| {
            let unit = Unit::ALL[unit as usize ^ usize::from(spec.is_on_other_unit)];
            let cnt_ctl = match (unit, spec.counts_ops) {
                (Unit::Op, true) => "cnt_ctl,",
                (Unit::Fetch, false) => return None,
                _ => "",
            };
            let attr =
                support::build_attr(unit, &format!("{cnt_ctl}{}", spec.terms), spec.sample_type);
            match EventConfig::new(unit, &support::zen(generation), &attr) {
                Err(ConfigError::UnsupportedTerm(..)) => None,
                config => Some((unit, config.expect("a valid event"), spec.period)),
            }
        });
        Some(Self {
            scenario,
            unit,
            generation,
            events: events.collect::<Option<_>>()?,
        })
    }

    fn run_step(&self, fake_cpu: &FakeCpu<FaultInjector>, step: Step) {
        fake_cpu.observer.log(step);
        match step {
            Step::Add(id) => fake_cpu.add(id).expect("a free index"),
            Step::Del(id) => fake_cpu.del(id),
            Step::Start(id) => fake_cpu.start(id),
            Step::Stop(id) => fake_cpu.stop(id),
            Step::Read(id) => _ = fake_cpu.read(id),
            Step::SetPeriod(id, period) => fake_cpu.set_period(id, period),
            Step::RotateSlice => fake_cpu.expire_slice_timer(),
            Step::LoseNmi => fake_cpu.lose_nmi(self.unit),
            Step::Poll => fake_cpu.poll_after_nmis(self.unit),
            Step::Online => fake_cpu.online(),
            Step::Suspend => fake_cpu.suspend(),
            Step::Count(count) => Unit::ALL
                .into_iter()
                .for_each(|unit| fake_cpu.advance(unit, count)),
            Step::AlmostOverflow => fake_cpu.advance(
                self.unit,
                fake_cpu.counter(self.unit).remaining_count() - 48,
            ),
            Step::StaleValid => fake_cpu.modify_counter(self.unit, |counter| {
                counter.write_ctl(0x100);
                counter.overflow(0);
            }),
        }
    }

    /// Runs one schedule.
    fn run(&self, choices: Choices, budget: u32, traced: bool) -> FaultInjector {
        let mut injector = FaultInjector::default();
        (injector.choices, injector.trace) = (choices.into(), traced.then(Default::default));
        let mut fake_cpu = FakeCpu::new(self.generation, injector);
        for &(unit, config, period) in &self.events {
            fake_cpu.observer.oracle.get_mut().event_count =
                fake_cpu.inherit(unit, config, period, 0) + 1;
        }
        self.scenario
            .setup
            .iter()
            .for_each(|step| self.run_step(&fake_cpu, *step));
        fake_cpu.advance_time(2 * LATE_NMI_TIMEOUT_JIFFIES * JIFFY_NS);

        let fake_cpu = Rc::new(fake_cpu);
        fake_cpu.enable_injection(budget);
        EXPLORED.set(Some(fake_cpu.clone()));
        self.scenario
            .explored
            .iter()
            .for_each(|step| self.run_step(&fake_cpu, *step));
        fake_cpu.inject_actions(Location::caller(), false);
        fake_cpu.deliver_pending_nmis();
        EXPLORED.set(None);

        fake_cpu.enable_injection(0);
        if !fake_cpu.observer.is_finished() {
            self.run_final_checks(&fake_cpu);
        }
        Rc::into_inner(fake_cpu)
            .expect("the only reference")
            .observer
    }

    /// Continues without faults, to expose state that is corrupt but has had no effect yet.
    fn run_final_checks(&self, fake_cpu: &FakeCpu<FaultInjector>) {
        let observer = &fake_cpu.observer;
        let inject_unclaimed_nmi_after = |nanoseconds| {
            fake_cpu.advance_time(nanoseconds);
            fake_cpu.inject_nmi(Source::Unclaimed);
        };
        observer.log(format_args!("undisturbed from here"));
        let lost_nmi_count = observer.lost_nmi_count.get();
        if lost_nmi_count != 0 {
            for unit in [Unit::ALL; 2].concat() {
                fake_cpu.poll_after_nmis(unit);
            }
        }
        let recovery_counts = Unit::ALL.map(|unit| fake_cpu.stat(unit, Stat::LostNmi));
        if recovery_counts.iter().sum::<u64>() > lost_nmi_count {
            observer.record_violation(Err("the watchdog recovered an interrupt that was not lost"));
        }
        let drained = observer.oracle.borrow().check_drained(fake_cpu);
        observer.record_violation(drained);
        inject_unclaimed_nmi_after(2 * MAX_NMI_LATENCY_NS);
        inject_unclaimed_nmi_after(2 * MAX_NMI_LATENCY_NS);

        for unit in Unit::ALL {
            fake_cpu.run(unit, MAX_PERIOD, || fake_cpu.deliver_pending_nmis());
        }
        // This is how the next tick ends a throttle.
        fake_cpu.added_ids().for_each(|id| fake_cpu.start(id));
        fake_cpu.expire_slice_timer();
        for unit in Unit::ALL {
            fake_cpu.run(unit, MAX_PERIOD, || fake_cpu.deliver_pending_nmis());
        }
        fake_cpu.added_ids().for_each(|id| fake_cpu.del(id));
        let sampling = observer.oracle.borrow().check_sampling(MAX_PERIOD);
        observer.record_violation(sampling);
        inject_unclaimed_nmi_after((LATE_NMI_TIMEOUT_JIFFIES + 1) * JIFFY_NS);
    }

    /// Returns the number of schedules, or panics with the first that breaks an invariant.
    fn explore(&self, budget: u32) -> u64 {
        let (mut choices, mut schedules) = (Choices::default(), 0);
        loop {
            let run = self.run(choices, budget, false);
            choices = run.choices.into_inner();
            if let Some(violation) = run.violation.get() {
                choices.rewind();
                let trace = self
                    .run(choices, budget, true)
                    .trace
                    .unwrap_or_default()
                    .take()
                    .join("\n");
                let (before, _) = trace.split_once(violation).unwrap_or_default();
                let Self {
                    scenario,
                    unit,
                    generation,
                    ..
                } = self;
                panic!(
                    "{}, {unit:?} on Zen {generation}:\n{before}{violation}",
                    scenario.name
                );
            }
            schedules += u64::from(!run.redundant.get());
            if !choices.advance() {
                return schedules;
            }
        }
    }
}

/// Explores the scenarios that have this many events.
fn explore_scenarios(events: usize) {
    let max_disturbances: u32 = std::env::var("AMD_IBS_DISTURBANCES").map_or(2, |value| {
        value
            .parse()
            .expect("AMD_IBS_DISTURBANCES must be a number")
    });
    // The fewest disturbances that break an invariant make the clearest report.
    for budget in 0..=max_disturbances {
        let mut schedules = 0;
        for scenario in scenarios::ALL
            .iter()
            .filter(|scenario| scenario.events.len() == events)
        {
            for hardware in scenarios::HARDWARE {
                schedules +=
                    TestConfig::new(scenario, hardware).map_or(0, |config| config.explore(budget));
            }
        }
        if budget == max_disturbances {
            let line = format!(
                "explorer: {events} event(s), {max_disturbances} disturbances: {schedules} schedules\n"
            );
            // The test harness does not capture this.
            std::io::stderr()
                .write_all(line.as_bytes())
                .expect("standard error is open");
        }
    }
}

#[test]
fn one_event() {
    explore_scenarios(1);
}

#[test]
fn two_events() {
    explore_scenarios(2);
}

#[test]
fn three_events() {
    explore_scenarios(3);
}
