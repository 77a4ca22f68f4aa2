// SPDX-License-Identifier: GPL-2.0

//! Frequency mode and throttling.

use super::cold_memory::ColdMemory;
use anyhow::{ensure, Context, Result};
use ibs_testkit::attrs::{build_attr, build_base_attr, restrict_to_user};
use ibs_testkit::{
    cpu::Unit, probe::compute_percentage, recording::Recording, terms::LDLAT, workload::spin,
};
use perf_events::{field, sys, Event, Pmu, Record, SysctlGuard, Target};
use std::os::unix::process::parent_id;
use std::time::{Duration, Instant};

/// The shortest period in any sample, at a rate that cannot be met, while software rejects some.
pub fn measure_shortest_period() -> Result<i64> {
    let memory = ColdMemory::new(2000);
    let mut attr = build_attr(Unit::Op, &[], 100_000, field::PERIOD)?;
    attr.set_freq(1);
    LDLAT.set(&mut attr, 380);
    let samples = Recording::open_large(attr, Target::SELF)?.record(|| memory.load_each_line())?;
    let shortest = samples.iter().map(|sample| sample.period as i64).min();
    shortest.context("no samples")
}

/// The longest period of a user-only event at 500 Hz, as a percentage of the shortest, in a task that
/// alternates between user mode and system calls.
pub fn measure_period_spread() -> Result<i64> {
    const PHASE_DURATION: Duration = Duration::from_millis(300);
    let mut attr = restrict_to_user(build_attr(Unit::Op, &[], 500, field::PERIOD)?);
    attr.set_freq(1);
    let mut recording = Recording::open_large(attr, Target::SELF)?;
    let mut record_phases = || {
        recording.record(|| {
            for user_op_count in [60, 60_000].repeat(3) {
                let start = Instant::now();
                while start.elapsed() < PHASE_DURATION {
                    spin(user_op_count);
                    std::hint::black_box(parent_id());
                }
            }
            Ok(())
        })
    };
    // perf's controller starts at the minimum period, so the first recording is discarded.
    record_phases()?;
    let mut samples = Vec::new();
    for round_count in 0.. {
        if samples.len() >= 50 {
            break;
        }
        ensure!(
            round_count < 20,
            "timed out with {} of 50 samples",
            samples.len()
        );
        samples.extend(record_phases()?);
    }
    let periods = || samples.iter().map(|sample| sample.period as usize);
    compute_percentage(periods().max().unwrap_or(0), periods().min().unwrap_or(0))
}

/// How often an event is throttled that has the minimum period and rejects nearly every sample.
pub fn count_throttles() -> Result<i64> {
    let _rate = SysctlGuard::set_kernel(SysctlGuard::MAX_SAMPLE_RATE, 2000)?;
    let mut attr = restrict_to_user(build_attr(Unit::Op, &[], 144, 0)?);
    attr.set_exclude_user(1);
    let mut recording = Recording::open_large(attr, Target::SELF)?;
    recording.event.enable()?;
    spin(100_000);
    recording.event.disable()?;
    let records = recording.ring.read_records()?;
    Ok(records
        .iter()
        .filter(|&record| *record == Record::Throttle)
        .count() as i64)
}

/// The durations that reach perf's overhead governor for 100 NMIs of the core PMU, with IBS idle.
pub fn count_governor_reports() -> Result<i64> {
    let mut kprobe = Pmu::from_name("kprobe")?.build_attr("")?;
    kprobe.config1 = c"perf_sample_event_took".as_ptr() as u64;
    let reports = Event::open(kprobe, Target::Cpu(0)).context("cannot set the kprobe")?;
    let cycles = build_base_attr(sys::PERF_TYPE_HARDWARE, 50_000, 0);
    let samples = Recording::open_large(cycles, Target::Cpu(0))?.record_spin(5_000_000)?;
    compute_percentage(reports.read_count()? as usize, samples.len())
}
