// SPDX-License-Identifier: GPL-2.0

//! Several events on one unit.

use crate::assertions::{assert_all, MIN_SAMPLE_COUNT};
use crate::case::{name_cases, TestCase};
use crate::scopes::list_scopes;
use anyhow::{ensure, Result};
use ibs_testkit::attrs::{build_user_attr, OP_PERIOD};
use ibs_testkit::probe::{assert_in_range, UNBOUNDED};
use ibs_testkit::regs::{is_kernel_address, op};
use ibs_testkit::workload::{Workload, STEADY_INSTRUCTIONS};
use ibs_testkit::{
    counters::Counters,
    cpu::Unit::Op,
    driver::require_amd_ibs,
    recorder::Recorder,
    recording::{collect_all_samples, Recording},
    skip::skip_case,
};
use perf_events::{field, sys, Attr, Target};
use std::slice;

pub fn list_cases() -> Vec<TestCase> {
    name_cases![
        sharing_by_eight_events,
        sharing_keeps_filters_apart,
        sharing_with_a_cpu_wide_event,
        other_settings_take_turns,
        ninth_event_on_a_cpu,
    ]
}

/// Opens all events, and then enables them.
fn start_together(events: impl IntoIterator<Item = (Attr, Target)>) -> Result<Vec<Recording>> {
    let mut recordings = Vec::new();
    for (mut attr, target) in events {
        let times = sys::PERF_FORMAT_TOTAL_TIME_ENABLED | sys::PERF_FORMAT_TOTAL_TIME_RUNNING;
        attr.read_format = times.into();
        // With this field, amd_ibs counts only the periods that can give a sample.
        attr.sample_type |= field::READ;
        recordings.push(Recording::open(attr, target)?);
    }
    recordings
        .iter()
        .try_for_each(|recording| recording.event.enable())?;
    Ok(recordings)
}

/// Runs the events together until each has `min_sample_count` samples.
fn record_together(
    recorder: &mut Recorder,
    events: impl IntoIterator<Item = (Attr, Target)>,
    min_sample_count: usize,
) -> Result<Vec<Recording>> {
    let mut recordings = start_together(events)?;
    recorder.run_until(Workload::Mixed, min_sample_count, || {
        collect_all_samples(&mut recordings)
    })?;
    recordings.iter_mut().try_for_each(Recording::stop)?;
    Ok(recordings)
}

/// Returns `time_running / time_enabled`.
fn read_running_share(recording: &Recording) -> Result<f64> {
    let values = recording.event.read()?;
    Ok(values[2] as f64 / values[1] as f64)
}

/// Checks that an event without any filter has one sample for each period that it counted.
fn check_sample_count(recording: &Recording) -> Result<()> {
    let (sample_count, period_count) = (recording.samples.len(), recording.count_periods()?);
    ensure!(
        (sample_count as f64 - period_count).abs() < (0.1 * period_count).max(1.5),
        "{sample_count} samples in {period_count:.1} periods"
    );
    Ok(())
}

fn check_not_multiplexed(recordings: &[Recording]) -> Result<()> {
    for recording in recordings {
        let (share, period) = (
            read_running_share(recording)?,
            recording.event.attr().sample_period,
        );
        ensure!(
            share > 0.95,
            "time_running is {share:.2} of time_enabled, expected more than 0.95"
        );
        assert_all(&recording.samples, "each event has its own period", |s| {
            s.period == period
        })?;
    }
    Ok(())
}

fn sharing_by_eight_events(recorder: &mut Recorder) -> Result<()> {
    require_amd_ibs()?;
    let base = build_user_attr(Op, "cnt_ctl")?;
    let events = (8..16).map(|factor| {
        let mut attr = base;
        attr.sample_period = factor * OP_PERIOD;
        attr.set_exclude_kernel(0);
        (attr, Target::SELF)
    });
    let recordings = record_together(recorder, events, MIN_SAMPLE_COUNT)?;
    recordings.iter().try_for_each(check_sample_count)?;
    check_not_multiplexed(&recordings)
}

fn sharing_keeps_filters_apart(recorder: &mut Recorder) -> Result<()> {
    let attrs = [
        build_user_attr(Op, "cnt_ctl,load_filter")?,
        build_user_attr(Op, "cnt_ctl,branch_filter")?,
    ];
    let events = attrs.map(|mut attr| {
        attr.sample_period *= 2;
        (attr, Target::SELF)
    });
    let recordings = record_together(recorder, events, MIN_SAMPLE_COUNT)?;
    assert_all(&recordings[0].samples, "one gets only loads", |s| {
        op::LD_OP.is_set(s)
    })?;
    assert_all(
        &recordings[1].samples,
        "the other gets only branches",
        |s| op::OP_BRN_RET.is_set(s),
    )?;
    check_not_multiplexed(&recordings)
}

/// Runs 100 periods of instructions, with a task event beside a CPU-wide one. Returns the number
/// of samples of the task event in the widest scope.
pub fn measure_samples_beside_cpu_wide_event(recorder: &mut Recorder) -> Result<i64> {
    const INSTRUCTION_COUNT: u64 = 100 * 20_000;
    let (mut task_attr, mut cpu_attr) = (build_user_attr(Op, "")?, build_user_attr(Op, "")?);
    (task_attr.sample_period, cpu_attr.sample_period) = (20_000, 30_000);
    cpu_attr.set_exclude_kernel(0);
    let mut sample_count = 0;
    for (attr, target) in list_scopes(task_attr, Target::SELF) {
        let mut recordings =
            start_together([(cpu_attr, Target::Cpu(recorder.cpu)), (attr, target)])?;
        recorder.run(
            Workload::Steady,
            INSTRUCTION_COUNT.div_ceil(STEADY_INSTRUCTIONS) as usize,
        )?;
        sample_count = recordings[1].collect_samples()?;
        recordings.iter_mut().try_for_each(Recording::stop)?;

        let [cpu_wide, task] = &recordings[..] else {
            unreachable!("two events were opened");
        };
        check_not_multiplexed(slice::from_ref(cpu_wide))?;
        check_sample_count(cpu_wide)?;
        // The built-in driver never schedules the task event.
        if sample_count != 0 {
            check_not_multiplexed(slice::from_ref(task))?;
            assert_all(
                &task.samples,
                "a user-only event has no kernel sample",
                |s| attr.exclude_kernel() == 0 || !is_kernel_address(s.ip),
            )?;
            ensure!(
                10 * cpu_wide.samples.len() >= 6 * sample_count.min(100),
                "the CPU-wide event has {} samples, and the task event {sample_count}",
                cpu_wide.samples.len()
            );
        } else {
            break;
        }
    }
    Ok(sample_count as i64)
}

fn sharing_with_a_cpu_wide_event(recorder: &mut Recorder) -> Result<()> {
    require_amd_ibs()?;
    // Hardware runs the four instructions of the loop in as little as one cycle.
    assert_in_range(
        measure_samples_beside_cpu_wide_event(recorder)?,
        &(20..=UNBOUNDED),
    )
}

fn other_settings_take_turns(recorder: &mut Recorder) -> Result<()> {
    let events = [build_user_attr(Op, "")?, build_user_attr(Op, "cnt_ctl")?]
        .map(|attr| (attr, Target::SELF));
    let recordings = record_together(recorder, events, MIN_SAMPLE_COUNT)?;
    assert_all(&recordings[0].samples, "one counts cycles", |s| {
        !op::CNT_CTL.is_set(s)
    })?;
    assert_all(&recordings[1].samples, "the other counts ops", |s| {
        op::CNT_CTL.is_set(s)
    })
}

/// Only eight events run at once. perf rotates them, and the driver counts each one that must wait.
fn ninth_event_on_a_cpu(recorder: &mut Recorder) -> Result<()> {
    require_amd_ibs()?;
    let read_unscheduled_count = || Counters::read()?.get(Op.pmu_name(), "unscheduled");
    if Counters::read().is_err() {
        return skip_case("the counters need root and debugfs");
    }
    let mut attr = build_user_attr(Op, "cnt_ctl")?;
    attr.sample_period = 16 * OP_PERIOD;
    let initial_count = read_unscheduled_count()?;
    record_together(recorder, [(attr, Target::SELF); 8], 1)?;
    let count = read_unscheduled_count()?;
    ensure!(
        count == initial_count,
        "unscheduled rose from {initial_count} to {count} with eight events"
    );

    let recordings = record_together(recorder, [(attr, Target::SELF); 9], 4)?;
    ensure!(
        read_unscheduled_count()? != count,
        "unscheduled stayed at {count} with nine events"
    );
    let shares = Result::<Vec<_>>::from_iter(recordings.iter().map(read_running_share))?;
    ensure!(
        shares.iter().any(|&share| share < 1.0),
        "all nine events ran all the time"
    );
    Ok(())
}
