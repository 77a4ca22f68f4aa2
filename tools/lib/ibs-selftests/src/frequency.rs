// SPDX-License-Identifier: GPL-2.0

//! Frequency mode.

use crate::assertions::{assert_all, MIN_SAMPLE_COUNT};
use crate::case::{name_cases, TestCase};
use crate::scopes::list_scopes;
use anyhow::{ensure, Result};
use ibs_testkit::attrs::{build_user_attr_with, open_dummy_event};
use ibs_testkit::workload::{spin, Workload};
use ibs_testkit::{counters::Counters, cpu::Unit::Op, driver::require_amd_ibs, process::Child};
use ibs_testkit::{recorder::Recorder, recording::Recording};
use perf_events::{field, Attr, Target};
use std::process;
use std::time::{Duration, Instant};

pub fn list_cases() -> Vec<TestCase> {
    name_cases![
        frequency,
        steady_period,
        steady_period_ioctl,
        steady_period_is_inherited,
        frequency_cap
    ]
}

const FREQUENCY: u64 = 800;

fn build_frequency_attr(terms: &str, frequency: u64) -> Result<Attr> {
    let mut attr = build_user_attr_with(Op, terms, field::TID)?;
    attr.set_freq(1);
    attr.sample_period = frequency;
    Ok(attr)
}

fn frequency(recorder: &mut Recorder) -> Result<()> {
    for (attr, _) in list_scopes(build_frequency_attr("", FREQUENCY / 2)?, Target::SELF) {
        let samples = recorder.record(attr, Workload::Steady, MIN_SAMPLE_COUNT / 2)?;
        assert_all(&samples, "no period is below the minimum", |s| {
            s.period >= Op.min_period()
        })?;
        ensure!(
            samples.iter().any(|s| s.period > Op.min_period()),
            "the period stayed at its minimum"
        );
        // Without any filter, perf's controller sets the period.
        ensure!(
            attr.exclude_kernel() != 0 || samples.iter().any(|s| s.period != samples[0].period),
            "an event without a filter kept its first period, {}",
            samples[0].period
        );
    }
    Ok(())
}

/// Runs `workload` for `sample_count` new samples, and returns their common period.
fn measure_period(
    recorder: &mut Recorder,
    recording: &mut Recording,
    workload: Workload,
    sample_count: usize,
) -> Result<u64> {
    recording.collect_samples()?;
    recording.samples.clear();
    recorder.run_until(workload, sample_count, || recording.collect_samples())?;
    let period = recording.samples[0].period;
    assert_all(&recording.samples, "the period is constant", |s| {
        s.period == period
    })?;
    Ok(period)
}

/// Fails unless `period` is `factor` times `base_period`, allowing for rounding to 16.
fn assert_period_ratio(period: u64, factor: u64, base_period: u64) -> Result<()> {
    ensure!(
        period.abs_diff(factor * base_period) <= 16 * (factor - 1),
        "the period is {period}, expected {factor} times {base_period}"
    );
    Ok(())
}

/// The period depends only on the frequency, and not on the filter or on how many ops pass it.
fn steady_period(recorder: &mut Recorder) -> Result<()> {
    require_amd_ibs()?;
    let mut periods = Vec::new();
    let mut loads = build_frequency_attr("cnt_ctl,load_filter", FREQUENCY)?;
    // A filter term alone must be enough, if this user may sample the kernel.
    (loads, _) = list_scopes(loads, Target::SELF)
        .last()
        .expect("there is a user scope");
    for attr in [loads, build_frequency_attr("cnt_ctl", FREQUENCY)?] {
        let mut recording = Recording::start(attr, Target::SELF)?;
        for workload in [Workload::Steady, Workload::LoadMisses, Workload::Steady] {
            periods.push(measure_period(recorder, &mut recording, workload, 4)?);
        }
    }
    ensure!(
        periods.iter().all(|&period| period == periods[0]),
        "the periods differ: {periods:?}"
    );
    Ok(())
}

fn steady_period_ioctl(recorder: &mut Recorder) -> Result<()> {
    require_amd_ibs()?;
    let mut recording =
        Recording::start(build_frequency_attr("cnt_ctl", FREQUENCY)?, Target::SELF)?;
    let base_period = measure_period(recorder, &mut recording, Workload::Steady, 4)?;
    recording.event.set_period(FREQUENCY / 2)?;
    // The period that was running during the ioctl may still be the old one.
    measure_period(recorder, &mut recording, Workload::Steady, 1)?;
    assert_period_ratio(
        measure_period(recorder, &mut recording, Workload::Steady, 4)?,
        2,
        base_period,
    )?;
    drop(recording);

    let mut recording = Recording::start(
        build_frequency_attr("cnt_ctl", FREQUENCY / 4)?,
        Target::SELF,
    )?;
    assert_period_ratio(
        measure_period(recorder, &mut recording, Workload::Steady, 4)?,
        4,
        base_period,
    )
}

fn steady_period_is_inherited(recorder: &mut Recorder) -> Result<()> {
    require_amd_ibs()?;
    let mut attr = build_frequency_attr("cnt_ctl", FREQUENCY)?;
    attr.set_inherit(1);
    let _prevent_context_swap = open_dummy_event()?;
    let mut recording = Recording::start(attr, Target::TaskOnCpu(0, recorder.cpu))?;
    let period = measure_period(recorder, &mut recording, Workload::Steady, 1)?;
    Child::fork(|| spin(8 * period))?.wait()?;
    recording.stop()?;
    let child_samples = recording.samples.iter().filter(|s| s.pid != process::id());
    assert_all(child_samples, "a child has its parent's period", |s| {
        s.period == period
    })
}

/// The cap applies only if the counter runs much faster than it did when the module was loaded. On
/// the hardware model, cycles run fastest in a loop of cache misses.
fn frequency_cap(recorder: &mut Recorder) -> Result<()> {
    const CAPPED_FREQUENCY: u64 = 100;
    // The number of samples by which a short recording may exceed the cap.
    const BURST_SIZE: usize = 8;
    const DURATION: Duration = Duration::from_millis(400);
    require_amd_ibs()?;
    let read_dropped_count = || Counters::read()?.get(Op.pmu_name(), "rejected_rate");
    let initial_dropped_count = read_dropped_count();
    recorder.run(Workload::LoadMisses, 1)?;
    let start = Instant::now();
    let mut recording =
        Recording::start(build_frequency_attr("", CAPPED_FREQUENCY)?, Target::SELF)?;
    while start.elapsed() < DURATION
        || recording.samples.is_empty() && start.elapsed() < 50 * DURATION
    {
        recorder.run(Workload::LoadMisses, 1)?;
        recording.collect_samples()?;
    }
    recording.stop()?;
    let (elapsed, sample_count) = (start.elapsed(), recording.samples.len());
    let max_sample_count =
        (4.0 * CAPPED_FREQUENCY as f64 * elapsed.as_secs_f64()) as usize + BURST_SIZE;
    ensure!(
        (1..=max_sample_count).contains(&sample_count),
        "{sample_count} samples in {elapsed:.2?} at {CAPPED_FREQUENCY} Hz, expected 1 to {max_sample_count}"
    );

    // Only root can read the counters. Most tagged ops are in user mode, and so pass the filter.
    let tagged_count = recording.event.read_count()? / recording.samples[0].period;
    if let (Ok(initial_count), true) = (
        initial_dropped_count,
        tagged_count > 2 * max_sample_count as u64,
    ) {
        ensure!(
            read_dropped_count()? != initial_count,
            "rejected_rate did not increase for {sample_count} samples of {tagged_count} tagged ops"
        );
    }
    Ok(())
}
