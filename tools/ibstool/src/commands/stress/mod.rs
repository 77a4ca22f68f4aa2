// SPDX-License-Identifier: GPL-2.0

//! `ibstool stress`.

mod attributes;
mod shared;
mod system;
mod worker;

use crate::{
    host,
    output::{create_progress_bar, write_rows, CommandOutput},
};
use anyhow::Result;
use attributes::AttrGenerator;
use ibs_testkit::{cpu::CpuInfo, driver::Driver, signals, thread::list_allowed_cpus};
use perf_events::SysctlGuard;
use serde::Serialize;
use shared::{SharedState, Statistics};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::Mutex;
use std::time::{Duration, Instant, SystemTime};
use std::{fmt, thread};

/// Stress the active driver from many threads at once
///
/// It opens random events, valid and not, with the shortest periods, bursts of ioctls, forks, full
/// rings and core PMU sampling alongside. As root it also samples whole CPUs, turns on the NMI
/// watchdog, and takes CPUs offline and back. It restores what it changed, also on Ctrl-C.
///
/// This slows the machine down, and a faulty driver can crash it.
#[derive(clap::Args)]
pub struct Options {
    /// How long to run
    #[arg(long, value_name = "N", default_value_t = 60)]
    seconds: u32,
    /// The seed of each thread's choices; by default, the time
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// Make at least this many calls of perf_event_open, by giving them up to a third of the time, or else running longer
    #[arg(long, value_name = "N", default_value_t = 0)]
    opens: u64,
    /// kernel.perf_event_max_sample_rate for the run; an emulator needs about 1000
    #[arg(long, value_name = "HZ", value_parser = clap::value_parser!(u32).range(1..1 << 31))]
    max_rate: Option<u32>,
    /// Leave all CPUs online; a CPU that goes offline loses its IRQ affinities and its cgroup v1 cpusets
    #[arg(long)]
    no_hotplug: bool,
}

/// More threads than this would only run out of locked memory for their rings.
const MAX_WORKERS: usize = 16;

#[derive(Serialize)]
pub struct Summary {
    driver: Driver,
    seed: u64,
    seconds: u64,
    #[serde(flatten)]
    statistics: Statistics,
    #[serde(rename = "left_out")]
    skipped_features: Vec<String>,
    interrupted: bool,
    #[serde(rename = "faults")]
    failures: Vec<String>,
}

pub fn run(options: &Options) -> Result<Summary> {
    host::ensure_ready()?;
    let now = SystemTime::UNIX_EPOCH.elapsed()?.as_secs();
    let seed = options.seed.unwrap_or(now);
    // Print the seed first, in case the machine crashes.
    eprintln!("ibstool: stress with --seed {seed}");
    let cpus = list_allowed_cpus()?;
    let hotplug_cpus = if options.no_hotplug {
        vec![]
    } else {
        system::list_hotpluggable_cpus(&cpus)
    };
    let shared = SharedState {
        attributes: AttrGenerator::new(CpuInfo::detect())?,
        cpus,
        hotplug_cpus,
        threads: Mutex::default(),
        statistics: Statistics::default(),
        is_behind_schedule: AtomicBool::new(false),
        stop: AtomicBool::new(false),
    };

    signals::defer_termination()?;
    let warning_count = system::read_warning_count();
    let mut skipped_features = Vec::new();
    let mut sysctl_guards = vec![system::set_max_sample_rate(options.max_rate)?];
    match SysctlGuard::set_kernel("nmi_watchdog", 1) {
        Ok(watchdog) => sysctl_guards.push(watchdog),
        Err(error) => skipped_features.push(format!("the NMI watchdog: {error}")),
    }
    if shared.hotplug_cpus.is_empty() {
        skipped_features.push("CPU hotplug: no CPU may go offline".into());
    }

    let start = Instant::now();
    let mut failures = run_threads(options, &shared, seed);
    let restore_errors = sysctl_guards
        .iter_mut()
        .filter_map(|guard| guard.restore().err());
    failures.extend(restore_errors.map(|error| error.to_string()));
    if system::read_warning_count() != warning_count {
        failures.push("the kernel warned; see dmesg".into());
    }
    if shared.statistics.samples.load(Relaxed) == 0 && !signals::is_interrupted() {
        failures.push("there was no IBS sample; 'ibstool info' may say why".into());
    }
    Ok(Summary {
        driver: Driver::detect(),
        seed,
        seconds: start.elapsed().as_secs(),
        statistics: shared.statistics,
        skipped_features,
        interrupted: signals::is_interrupted(),
        failures,
    })
}

/// Returns the errors of the threads. The first error ends the run.
fn run_threads(options: &Options, shared: &SharedState, seed: u64) -> Vec<String> {
    let mut rng = fastrand::Rng::with_seed(seed);
    thread::scope(|scope| {
        let mut threads = Vec::new();
        for _ in 0..shared.cpus.len().clamp(2, MAX_WORKERS) {
            let rng = rng.fork();
            threads.push(scope.spawn(move || worker::run(shared, rng)));
        }
        if !shared.hotplug_cpus.is_empty() {
            threads.push(scope.spawn(move || system::run_hotplug_loop(shared, rng)));
        }

        let (start, bar) = (
            Instant::now(),
            create_progress_bar("stress", options.seconds.into()),
        );
        while !signals::is_interrupted() && !threads.iter().any(|thread| thread.is_finished()) {
            let seconds = start.elapsed().as_secs();
            let (opens, samples) = (&shared.statistics.opens, &shared.statistics.samples);
            if seconds >= options.seconds.into() && opens.load(Relaxed) >= options.opens {
                break;
            }
            let expected_opens =
                options.opens.saturating_mul(seconds) / u64::from(options.seconds.max(1));
            // At most a third of the time goes to extra opens.
            let may_catch_up = seconds % 60 >= 40 || seconds >= options.seconds.into();
            shared.is_behind_schedule.store(
                may_catch_up && opens.load(Relaxed) < expected_opens,
                Relaxed,
            );
            bar.set_position(seconds);
            bar.set_message(format!("s, {opens:?} opens, {samples:?} samples"));
            thread::sleep(Duration::from_millis(250));
        }
        shared.stop.store(true, Relaxed);

        let failures = threads
            .into_iter()
            .filter_map(|thread| match thread.join() {
                Ok(result) => result.err().map(|error| format!("{error:#}")),
                Err(_) => Some("a thread panicked".into()),
            });
        failures.collect()
    })
}

impl CommandOutput for Summary {
    fn is_success(&self) -> bool {
        self.failures.is_empty() && !self.interrupted
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_rows(f, "driver", [self.driver])?;
        write_rows(f, "seed", [self.seed])?;
        write_rows(f, "seconds", [self.seconds])?;
        self.statistics.fmt(f)?;
        write_rows(f, "left out", &self.skipped_features)?;
        write_rows(f, "faults", &self.failures)?;
        let result = match (self.failures.is_empty(), self.interrupted) {
            (false, _) => "failed",
            (true, true) => "interrupted",
            (true, false) => "passed",
        };
        write_rows(f, "result", [result])
    }
}
