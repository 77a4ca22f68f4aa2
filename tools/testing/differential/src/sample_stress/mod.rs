// SPDX-License-Identifier: GPL-2.0

//! Delivers many samples through shared units, and checks each sample and each event's total.
//!
//! Each round starts two trees of processes that fork without pause. It samples each tree and each CPU
//! with several random events, and sometimes takes a CPU offline.

mod check;
mod events;
mod workers;

use anyhow::{ensure, Context, Result};
use check::{CheckedEvent, Totals};
use fastrand::Rng;
use ibs_testkit::{counters::Counters, thread::list_allowed_cpus};
use perf_events::{SysctlGuard, Target};
use std::time::{Duration, Instant};
use std::{iter, thread};
use workers::{Workers, WORKER_COUNT};

const ROUND_DURATION: Duration = Duration::from_secs(2);
const DRAIN_INTERVAL: Duration = Duration::from_millis(100);

/// Low enough that perf throttles the events with the shortest period.
const MAX_SAMPLE_RATE: u32 = 4000;

/// The op events of a CPU and of the task on it, together one fewer than a unit can run.
const CPU_EVENT_COUNT: usize = 3;
const TASK_EVENT_COUNT: usize = 4;

fn open_events(
    cpus: &[usize],
    workers: &Workers,
    round: u32,
    rng: &mut Rng,
) -> Result<Vec<CheckedEvent>> {
    let (mixes_ops, has_fetches) = (round % 2 == 1, round % 3 == 2);
    // With short periods, the NMIs leave little time for forks.
    let period_factor = if round % 5 == 0 { 8 } else { 1 };
    let mut checked_events = Vec::new();
    for &cpu in cpus {
        let tasks = (0..WORKER_COUNT).map(|worker| {
            let target = Target::TaskOnCpu(workers.get_pid(worker), cpu);
            (Some(worker), target, TASK_EVENT_COUNT)
        });
        for (worker, target, count) in tasks.chain([(None, Target::Cpu(cpu), CPU_EVENT_COUNT)]) {
            let op_specs =
                iter::repeat_with(|| events::choose_op_event(rng, mixes_ops, period_factor));
            let fetch_spec = has_fetches.then_some(events::FETCH_EVENT);
            for spec in op_specs.take(count).chain(fetch_spec) {
                // After a lost interrupt, the other unit's NMI can deliver the sample in another task.
                let checks_task = worker.is_some() || !has_fetches;
                checked_events.push(CheckedEvent::open(spec, target, cpu, worker, checks_task)?);
            }
        }
    }
    Ok(checked_events)
}

fn run_round(cpus: &[usize], round: u32, rng: &mut Rng, totals: &mut Totals) -> Result<()> {
    let workers = Workers::start()?;
    let mut events = open_events(cpus, &workers, round, rng)?;
    workers.resume()?;
    let start = Instant::now();
    let mut hotplug_cpu = cpus.get(1).filter(|_| round % 4 == 1);
    while start.elapsed() < ROUND_DURATION {
        thread::sleep(DRAIN_INTERVAL);
        events
            .iter_mut()
            .try_for_each(|event| event.drain(&workers))?;
        if let Some(cpu) = hotplug_cpu.take_if(|_| start.elapsed() > ROUND_DURATION / 2) {
            SysctlGuard::set(format!("/sys/devices/system/cpu/cpu{cpu}/online"), 0)?.restore()?;
            totals.hotplug_count += 1;
        }
    }
    let fork_count = workers.stop()?;
    totals.fork_count += fork_count;
    events.iter().try_for_each(CheckedEvent::disable)?;
    events
        .iter_mut()
        .try_for_each(|event| event.finish(&workers, fork_count, totals))
}

/// Runs until `min_sample_count` samples are checked, and for at least one round of each kind.
pub fn run(min_sample_count: u64) -> Result<()> {
    let _watchdog = SysctlGuard::set_kernel("nmi_watchdog", 0)?;
    let _rate = SysctlGuard::set_kernel(SysctlGuard::MAX_SAMPLE_RATE, MAX_SAMPLE_RATE)?;
    let read_lost_count = || Counters::read()?.get("ibs_op", "lost_nmis");
    let (cpus, initial_lost_count) = (list_allowed_cpus()?, read_lost_count()?);
    let (mut rng, mut totals, mut round) = (Rng::with_seed(1), Totals::default(), 0);
    // A context switch or another unit's NMI ends most stalls before the driver counts them.
    while round < 3
        || totals.sample_count < min_sample_count
        || (read_lost_count()? == initial_lost_count && round < 30)
    {
        run_round(&cpus, round, &mut rng, &mut totals).with_context(|| format!("round {round}"))?;
        round += 1;
    }
    let lost_count = read_lost_count()? - initial_lost_count;
    println!("# {round} rounds, {lost_count} lost interrupts, {totals:?}");
    for (name, count) in [
        ("identified sample", totals.identified_count),
        ("compared estimate", totals.compared_count),
        ("throttle", totals.throttle_count),
        ("fork", totals.fork_count),
        ("hotplug", totals.hotplug_count),
        ("lost interrupt", lost_count),
    ] {
        ensure!(count > 0, "the run had no {name}");
    }
    Ok(())
}
