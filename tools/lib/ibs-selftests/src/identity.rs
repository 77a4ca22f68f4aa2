// SPDX-License-Identifier: GPL-2.0

//! The task, the CPU and the time of a sample, which amd_ibs supplies in place of the perf core.

use crate::assertions::{assert_all, MIN_SAMPLE_COUNT};
use crate::case::{name_cases, TestCase};
use anyhow::{ensure, Result};
use ibs_testkit::attrs::{build_base_attr, build_user_attr_with, restrict_to_user};
use ibs_testkit::{cpu::Unit::Op, recorder::Recorder, recording::Recording};
use ibs_testkit::{thread::get_thread_id, workload::Workload};
use perf_events::{field, sys, Attr, Target};

pub fn list_cases() -> Vec<TestCase> {
    name_cases![task_and_cpu, sample_times, sample_times_of_another_clock]
}

fn task_and_cpu(recorder: &mut Recorder) -> Result<()> {
    let mut attr = build_user_attr_with(
        Op,
        "",
        field::TID | field::CPU | field::ID | field::STREAM_ID,
    )?;
    attr.read_format = sys::PERF_FORMAT_ID.into();
    let recording = recorder.record_until(attr, Workload::Steady, MIN_SAMPLE_COUNT, |_| true)?;
    let id = recording.event.read()?[1];
    let expected = (
        std::process::id(),
        get_thread_id(),
        recorder.cpu as u32,
        id,
        id,
    );
    assert_all(
        &recording.samples,
        "the sample has this thread, CPU and event",
        |s| (s.pid, s.tid, s.cpu, s.id, s.stream_id) == expected,
    )
}

/// Checks that the samples of each burst of work lie between two page faults, which the perf core
/// stamps with the same clock.
fn check_times(recorder: &mut Recorder, select_clock: fn(&mut Attr)) -> Result<()> {
    let mut fault_attr = restrict_to_user(build_base_attr(sys::PERF_TYPE_SOFTWARE, 1, field::TIME));
    fault_attr.config = sys::PERF_COUNT_SW_PAGE_FAULTS.into();
    let mut attr = build_user_attr_with(Op, "", field::TIME)?;
    select_clock(&mut fault_attr);
    select_clock(&mut attr);
    let mut faults = Recording::start(fault_attr, Target::SELF)?;
    let mut read_clock = || -> Result<u64> {
        std::hint::black_box(memmap2::MmapMut::map_anon(1)?)[0] = 1;
        faults.collect_samples()?;
        Ok(faults.samples.last().map_or(0, |fault| fault.time))
    };
    let (mut recording, mut sample_count) = (Recording::open(attr, Target::SELF)?, 0);
    for _ in 0..MIN_SAMPLE_COUNT {
        let start = read_clock()?;
        let samples = recording.record(|| recorder.run(Workload::Steady, 2))?;
        let range = start..=read_clock()?;
        for sample in &samples {
            ensure!(
                range.contains(&sample.time),
                "a sample's time {} is outside {range:?}",
                sample.time
            );
        }
        sample_count += samples.len();
    }
    ensure!(
        sample_count >= 10,
        "got {sample_count} samples, expected at least 10"
    );
    Ok(())
}

fn sample_times(recorder: &mut Recorder) -> Result<()> {
    check_times(recorder, |_| ())
}

fn sample_times_of_another_clock(recorder: &mut Recorder) -> Result<()> {
    check_times(recorder, |attr| {
        attr.set_use_clockid(1);
        attr.clockid = libc::CLOCK_MONOTONIC;
    })
}
