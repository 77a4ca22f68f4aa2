// SPDX-License-Identifier: GPL-2.0

//! Chooses the event and its period.

use crate::host::ensure_ready;
use anyhow::{ensure, Result};
use ibs::hw::{round_down, Unit};
use ibs_testkit::process::is_root;
use perf_events::{read_text, sysctl_path, Pmu};
use std::{hint::black_box, thread, time::Instant};

/// Samples per second on one CPU that retires an op in each cycle.
const SAMPLE_RATE: f64 = 20_000.0;
/// The limit for all CPUs together with `--all-cpus`, which is about 35 MB/s.
const SYSTEM_SAMPLE_RATE: f64 = 200_000.0;
/// Code that retires this many ops in a cycle must not be throttled.
const MAX_OPS_PER_CYCLE: f64 = 5.0;
/// The end of each NMI is counted as well, so a shorter period would mostly sample that.
const MIN_PERIOD: u64 = 5000;

pub struct EventChoice {
    event: String,
    period: u64,
}

/// Estimates the cycles per second from a loop that takes one cycle for each iteration.
fn measure_clock_rate() -> f64 {
    const ITERATION_COUNT: u32 = 500_000;
    let time_loop = |_| {
        let start = Instant::now();
        (0..ITERATION_COUNT).for_each(|index| _ = black_box(index));
        f64::from(ITERATION_COUNT) / start.elapsed().as_secs_f64()
    };
    // The fastest run is one that was not preempted.
    (0..20).map(time_loop).fold(0.0, f64::max)
}

fn read_sysctl(name: &str) -> Result<i32> {
    Ok(read_text(sysctl_path(name))?.parse()?)
}

fn select_period(is_system_wide: bool) -> Result<u64> {
    let max_rate = f64::from(read_sysctl("perf_event_max_sample_rate")?);
    let mut rate = SAMPLE_RATE.min(max_rate / MAX_OPS_PER_CYCLE);
    if is_system_wide {
        rate = rate.min(SYSTEM_SAMPLE_RATE / thread::available_parallelism()?.get() as f64);
    }
    Ok(MIN_PERIOD.max((measure_clock_rate() / rate) as u64))
}

impl EventChoice {
    /// Counts ops, so that each op is equally likely to be sampled, and sets no filter, so that the
    /// report can relate each cost to all ops. Both drivers accept that event.
    pub fn select(period: Option<u64>, is_system_wide: bool) -> Result<Self> {
        ensure_ready()?;
        let paranoid = read_sysctl("perf_event_paranoid")?;
        let is_user_only = !is_root() && paranoid >= 2;
        let terms = Pmu::from_name(Unit::Op.name())?.list_files("format");
        ensure!(
            !is_user_only || terms.iter().any(|term| term == "swfilt"),
            "this kernel's IBS driver cannot sample only user mode, which \
             kernel.perf_event_paranoid={paranoid} requires; run as root, or load amd_ibs"
        );
        let suffix = if is_user_only { ",swfilt=1/u" } else { "/" };
        Ok(Self {
            event: format!("ibs_op/cnt_ctl=1{suffix}"),
            period: round_down(period.map_or_else(|| select_period(is_system_wide), Ok)?),
        })
    }

    /// Returns the options for `perf record`.
    pub fn format_arguments(&self) -> impl Iterator<Item = String> {
        // The raw registers add mispredictions, access widths and page walk latencies. The stack
        // pointer identifies the stacks of threads.
        let fields = [
            "--data",
            "--weight",
            "--data-page-size",
            "--sample-cpu",
            "--raw-samples",
            "--user-regs=sp",
            "--no-bpf-event",
        ];
        let event = [
            format!("--event={}", self.event),
            format!("--count={}", self.period),
        ];
        event.into_iter().chain(fields.map(String::from))
    }
}
