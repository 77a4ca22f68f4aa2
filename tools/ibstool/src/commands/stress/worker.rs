// SPDX-License-Identifier: GPL-2.0

//! One thread of the stress test.

use super::attributes::{choose_one, generate_long_period, is_direct, is_one_in};
use super::shared::SharedState;
use anyhow::{ensure, Context, Result};
use fastrand::Rng;
use ibs_testkit::thread::{get_thread_id, migrate_to_cpu};
use ibs_testkit::workload::{Workload, WorkloadRunner};
use ibs_testkit::{process::Child, regs::is_kernel_address};
use nix::sys::wait::WaitStatus;
use perf_events::{config_words, field, Attr, Event, Record, Ring, Sample, Target};
use std::sync::atomic::Ordering::Relaxed;
use std::thread;

/// Two more than can share a unit.
const MAX_EVENTS: usize = 10;

const WORKLOADS: [Workload; 5] = [
    Workload::Steady,
    Workload::Mixed,
    Workload::LoadMisses,
    Workload::StoreMisses,
    Workload::Syscalls,
];

struct OpenEvent {
    event: Event,
    ring: Option<Ring>,
    /// Nothing reads the ring, so it fills up, and other events may write to it.
    is_unread: bool,
    /// False for a CPU-wide event on a CPU that goes offline. The perf core then detaches the event
    /// from its group, but still accepts new members, which use it after it is freed.
    can_lead_group: bool,
}

struct Worker<'a> {
    shared: &'a SharedState,
    rng: Rng,
    runner: WorkloadRunner,
    events: Vec<OpenEvent>,
}

/// Runs every action once in each round, and at least one round.
pub fn run(shared: &SharedState, rng: Rng) -> Result<()> {
    let mut worker = Worker {
        shared,
        rng,
        runner: WorkloadRunner::new(16)?,
        events: Vec::new(),
    };
    worker.threads().push(get_thread_id());
    let mut actions = [
        Worker::replace_events,
        Worker::open_and_close,
        Worker::sample_at_shortest_period,
        Worker::send_ioctl_burst,
        Worker::fork,
        Worker::migrate,
    ];
    let mut first_round = true;
    loop {
        for action in actions {
            action(&mut worker)?;
            worker.run_workload()?;
            worker.drain_ring_buffers()?;
            if !first_round {
                worker.open_until_on_schedule()?;
                if shared.stop.load(Relaxed) {
                    return Ok(());
                }
            }
        }
        first_round = false;
        worker.rng.shuffle(&mut actions);
    }
}

impl Worker<'_> {
    fn threads(&self) -> std::sync::MutexGuard<'_, Vec<u32>> {
        self.shared.threads.lock().expect("no holder panics")
    }

    fn run_workload(&mut self) -> Result<()> {
        Ok(self.runner.run(choose_one(&mut self.rng, &WORKLOADS))?)
    }

    fn drain_ring_buffers(&mut self) -> Result<()> {
        let mut read_events = self.events.iter_mut().filter(|open| !open.is_unread);
        read_events.try_for_each(|open| open.drain_ring(self.shared))
    }

    /// Only opens and closes events, which an emulator does much faster while few events run.
    fn open_until_on_schedule(&mut self) -> Result<()> {
        while self.shared.is_behind_schedule.load(Relaxed) && !self.shared.stop.load(Relaxed) {
            self.events.clear();
            self.open_and_close()?;
        }
        Ok(())
    }

    fn open(&self, attr: Attr, target: Target, leader: Option<&Event>) -> Option<Event> {
        self.shared.statistics.opens.fetch_add(1, Relaxed);
        let event = Event::open_in_group(attr, target, leader).ok()?;
        self.shared.statistics.accepted.fetch_add(1, Relaxed);
        Some(event)
    }

    fn replace_events(&mut self) -> Result<()> {
        for _ in 0..4 {
            let threads = self.threads().clone();
            let rng = &mut self.rng;
            let attr = self.shared.attributes.generate_any(rng);
            let (cpu, thread) = (
                choose_one(rng, &self.shared.cpus),
                choose_one(rng, &threads),
            );
            let target = match rng.u32(..8) {
                0 | 1 => Target::Cpu(cpu),
                2 => Target::Task(thread),
                3 => Target::TaskOnCpu(0, cpu),
                _ => Target::SELF,
            };
            let leader = rng
                .choice(&self.events)
                .filter(|open| is_one_in(rng, 4) && open.can_lead_group);
            let Some(event) = self.open(attr, target, leader.map(|open| &open.event)) else {
                continue;
            };

            let rng = &mut self.rng;
            let sink = rng.choice(&self.events).filter(|open| open.is_unread);
            let redirected = sink.is_some_and(|sink| event.set_output(&sink.event).is_ok());
            self.events.push(OpenEvent {
                ring: (!redirected)
                    .then(|| event.map(1 << rng.u32(..2)).ok())
                    .flatten(),
                event,
                is_unread: is_one_in(rng, 4),
                can_lead_group: target != Target::Cpu(cpu)
                    || !self.shared.hotplug_cpus.contains(&cpu),
            });
            if self.events.len() > MAX_EVENTS {
                self.events.swap_remove(rng.usize(..MAX_EVENTS));
            }
        }
        Ok(())
    }

    /// Most of these never run, which makes them cheap enough to try many attributes.
    fn open_and_close(&mut self) -> Result<()> {
        for _ in 0..16 {
            let mut attr = self.shared.attributes.generate_any(&mut self.rng);
            attr.set_disabled((!is_one_in(&mut self.rng, 4)).into());
            self.open(attr, Target::SELF, None);
        }
        Ok(())
    }

    fn sample_at_shortest_period(&mut self) -> Result<()> {
        let attr = self
            .shared
            .attributes
            .generate_shortest_period(&mut self.rng);
        let event = self.open(attr, Target::SELF, None);
        let event = event.context("a valid event was refused; 'ibstool info' may say why")?;
        let mut open = OpenEvent {
            ring: event.map(1).ok(),
            event,
            is_unread: false,
            can_lead_group: true,
        };
        for _ in 0..4 {
            self.run_workload()?;
            self.send_random_ioctl(&open.event, attr.sample_period);
        }
        open.drain_ring(self.shared)
    }

    fn send_ioctl_burst(&mut self) -> Result<()> {
        let events = std::mem::take(&mut self.events);
        for _ in 0..16 {
            if let Some(OpenEvent { event, .. }) = self.rng.choice(&events) {
                let period = match event.attr().freq() {
                    0 => generate_long_period(&mut self.rng),
                    _ => self.rng.u64(1..100),
                };
                self.send_random_ioctl(event, period);
            }
        }
        self.events = events;
        Ok(())
    }

    /// Errors are ignored, because invalid ioctls are part of the test.
    fn send_random_ioctl(&mut self, event: &Event, period: u64) {
        self.shared.statistics.ioctls.fetch_add(1, Relaxed);
        let rng = &mut self.rng;
        _ = match rng.u32(..10) {
            0 => event.disable(),
            1 => event.disable().and_then(|()| event.enable()),
            2 | 3 => event.enable(),
            4 => event.reset(),
            5 => event.refresh(rng.i32(1..8)),
            6 => event.set_period(period),
            7 => event.set_period(choose_one(rng, &[0, 1, period + 1, u64::MAX])),
            8 => event.pause_output(is_one_in(rng, 4)),
            _ => event.read().map(drop),
        };
    }

    /// The child inherits some events, and ends while they run.
    fn fork(&mut self) -> Result<()> {
        self.shared.statistics.forks.fetch_add(1, Relaxed);
        if !is_one_in(&mut self.rng, 4) {
            let child = thread::Builder::new()
                .spawn(|| WorkloadRunner::new(2)?.run(Workload::Mixed).context("work"));
            let child = child.context("cannot start a thread under inherited events")?;
            return child.join().expect("the loops do not panic");
        }
        let child = Child::fork(|| _ = self.run_workload())
            .context("cannot fork under inherited events")?;
        let attr = self.shared.attributes.generate_any(&mut self.rng);
        let _event = self.open(attr, Target::Task(child.id()), None);
        let status = child.wait()?;
        ensure!(
            matches!(status, WaitStatus::Exited(_, 0)),
            "a child ended with {status:?}, expected exit status 0"
        );
        Ok(())
    }

    /// This fails for a CPU that is offline just now.
    fn migrate(&mut self) -> Result<()> {
        migrate_to_cpu(choose_one(&mut self.rng, &self.shared.cpus));
        Ok(())
    }
}

impl OpenEvent {
    fn drain_ring(&mut self, SharedState { statistics, .. }: &SharedState) -> Result<()> {
        let (Some(ring), attr) = (&mut self.ring, self.event.attr()) else {
            return Ok(());
        };
        for record in ring
            .read_records()
            .context("a record does not match its event's attribute")?
        {
            match record {
                Record::Sample(sample) if is_direct(attr) || attr.precise_ip() != 0 => {
                    check_sample(attr, &sample).with_context(|| describe_attr(attr))?;
                    statistics.samples.fetch_add(1, Relaxed)
                }
                Record::Sample(_) => statistics.core_samples.fetch_add(1, Relaxed),
                Record::Lost(records) => statistics.lost.fetch_add(records, Relaxed),
                Record::Throttle => statistics.throttles.fetch_add(1, Relaxed),
                Record::Unthrottle | Record::Other(_) => 0,
            };
        }
        Ok(())
    }
}

/// Checks the invariants of every sample.
fn check_sample(attr: &Attr, sample: &Sample) -> Result<()> {
    let branch_addresses = sample
        .branches
        .iter()
        .flat_map(|branch| [branch.from, branch.to]);
    ensure!(
        attr.exclude_kernel() == 0
            || !branch_addresses
                .chain([sample.ip, sample.addr])
                .any(is_kernel_address),
        "a user-only sample has a kernel address"
    );
    ensure!(
        attr.exclude_user() == 0 || is_kernel_address(sample.ip),
        "a kernel-only sample is from user mode"
    );
    ensure!(
        attr.sample_type & field::PERIOD == 0 || sample.period != 0,
        "a sample has no period"
    );
    Ok(())
}

fn describe_attr(attr: &Attr) -> String {
    let configs = config_words(attr);
    format!(
        "event of type {}, config words {configs:x?}, sample_type {:#x}, freq {}, period {}",
        attr.type_,
        attr.sample_type,
        attr.freq(),
        attr.sample_period
    )
}
