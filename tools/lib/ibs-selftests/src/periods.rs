// SPDX-License-Identifier: GPL-2.0

//! Periods, and the ioctls that change or limit them.

use crate::assertions::{assert_all, assert_majority, MIN_SAMPLE_COUNT};
use crate::case::{name_cases, TestCase};
use crate::scopes::list_scopes;
use anyhow::{ensure, Result};
use ibs_testkit::attrs::{build_user_attr, FETCH_PERIOD, OP_PERIOD};
use ibs_testkit::cpu::Unit::{Fetch, Op};
use ibs_testkit::probe::{assert_in_range, UNBOUNDED};
use ibs_testkit::regs::{fetch, op};
use ibs_testkit::workload::{Workload, STEADY_INSTRUCTIONS};
use ibs_testkit::{recorder::Recorder, recording::Recording};
use perf_events::{Attr, Sample, Target};

pub fn list_cases() -> Vec<TestCase> {
    name_cases![
        op_period,
        op_period_beyond_20_bits,
        fetch_period,
        fetch_period_in_steps,
        period_ioctl,
        refresh_ioctl,
    ]
}

/// A driver may adjust MaxCnt to compensate for a slightly early or late sample.
fn is_near(max_count: u64, period: u64) -> bool {
    max_count.abs_diff(period) <= 256
}

fn get_op_max_count(sample: &Sample) -> u64 {
    (op::MAX_CNT_EXT.get(sample) << 20) | (op::MAX_CNT.get(sample) << 4)
}

fn op_period(recorder: &mut Recorder) -> Result<()> {
    for (terms, counts_ops) in [("", false), ("cnt_ctl", true)] {
        let mut attr = build_user_attr(Op, terms)?;
        attr.sample_period += 15;
        let samples = recorder.record(attr, Workload::Steady, MIN_SAMPLE_COUNT)?;
        assert_all(&samples, "the period is rounded down", |s| {
            s.period == OP_PERIOD
        })?;
        assert_all(
            &samples,
            "En, Val and CntCtl are right, and no filter is on",
            |s| {
                let filtered = op::L3_MISS_ONLY.is_set(s) || op::LD_LAT_EN.is_set(s);
                op::EN.is_set(s)
                    && op::VAL.is_set(s)
                    && op::CNT_CTL.is_set(s) == counts_ops
                    && !filtered
            },
        )?;
        assert_majority(&samples, "MaxCnt is the period", |s| {
            is_near(get_op_max_count(s), OP_PERIOD)
        })?;
    }
    Ok(())
}

/// Takes a few samples of a period that does not fit in 20 bits, and compares the count with them.
fn check_long_period(
    recorder: &mut Recorder,
    mut attr: Attr,
    min_sample_count: usize,
) -> Result<()> {
    const PERIOD: u64 = 0x10_8000;
    attr.sample_period = PERIOD;
    let recording = recorder.record_until(attr, Workload::Steady, min_sample_count, |_| true)?;
    assert_all(&recording.samples, "the period is not split", |s| {
        s.period == PERIOD
    })?;
    let (samples, periods) = (recording.samples.len(), recording.count_periods()?);
    ensure!(
        periods > samples as f64 - 0.1,
        "{samples} samples in {periods:.2} periods"
    );
    Ok(())
}

fn op_period_beyond_20_bits(recorder: &mut Recorder) -> Result<()> {
    check_long_period(recorder, build_user_attr(Op, "")?, 2)
}

fn fetch_period(recorder: &mut Recorder) -> Result<()> {
    for (terms, random) in [("", false), ("rand_en", true)] {
        let samples = recorder.record(
            build_user_attr(Fetch, terms)?,
            Workload::Steady,
            MIN_SAMPLE_COUNT,
        )?;
        assert_all(&samples, "the period is the requested one", |s| {
            s.period == FETCH_PERIOD
        })?;
        assert_all(&samples, "En, Val and RandEn are right", |s| {
            fetch::EN.is_set(s) && fetch::VAL.is_set(s) && fetch::RAND_EN.is_set(s) == random
        })?;
        assert_all(&samples, "the IP is the fetch's", |s| {
            s.is_exact() && s.ip == fetch::LIN_ADDR.get(s)
        })?;
        assert_majority(&samples, "MaxCnt is the period", |s| {
            is_near(fetch::MAX_CNT.get(s) << 4, FETCH_PERIOD)
        })?;
    }
    Ok(())
}

fn fetch_period_in_steps(recorder: &mut Recorder) -> Result<()> {
    check_long_period(recorder, build_user_attr(Fetch, "")?, 1)
}

/// Shortens the period of a running event, and runs 100 new periods of instructions. Returns the
/// number of samples in the widest scope, all of which must have the new period.
pub fn measure_samples_after_period_ioctl(recorder: &mut Recorder) -> Result<i64> {
    const PERIOD: u64 = 20_000;
    let mut attr = build_user_attr(Op, "")?;
    attr.sample_period = 100_000_000;
    let mut sample_count = 0;
    for (attr, target) in list_scopes(attr, Target::Cpu(recorder.cpu)) {
        let mut recording = Recording::start(attr, target)?;
        for invalid_period in [0x80, PERIOD + 1] {
            let result = recording.event.set_period(invalid_period);
            ensure!(result.is_err(), "period {invalid_period} was accepted");
        }
        recording.event.set_period(PERIOD)?;
        recorder.run(
            Workload::Steady,
            (100 * PERIOD).div_ceil(STEADY_INSTRUCTIONS) as usize,
        )?;
        sample_count = recording.collect_samples()?;
        recorder.run_until(Workload::Steady, MIN_SAMPLE_COUNT, || {
            recording.collect_samples()
        })?;
        recording.stop()?;

        let (samples, count) = (&recording.samples, recording.event.read_count()?);
        assert_all(samples, "the period is the new one", |s| s.period == PERIOD)?;
        assert_majority(samples, "MaxCnt is the new period", |s| {
            is_near(get_op_max_count(s), PERIOD)
        })?;
        ensure!(
            samples.len() as u64 <= count / PERIOD,
            "{} samples with period {PERIOD} for a count of {count}",
            samples.len()
        );
    }
    Ok(sample_count as i64)
}

fn period_ioctl(recorder: &mut Recorder) -> Result<()> {
    // Hardware runs several instructions in a cycle, and perf may throttle the event.
    assert_in_range(
        measure_samples_after_period_ioctl(recorder)?,
        &(1..=UNBOUNDED),
    )
}

/// Returns the number of samples after `PERF_EVENT_IOC_REFRESH` with 5 and then with 3.
pub fn measure_samples_after_refresh(recorder: &mut Recorder) -> Result<i64> {
    let mut sample_count = 0;
    for (attr, target) in list_scopes(build_user_attr(Op, "")?, Target::SELF) {
        let mut recording = Recording::open(attr, target)?;
        for (limit, expected_count) in [(5, 5), (3, 8)] {
            recording.event.refresh(limit)?;
            recorder.run_until(Workload::Steady, expected_count, || {
                recording.collect_samples()
            })?;
            recorder.run(Workload::Steady, 16)?;
            sample_count = recording.collect_samples()?;
            ensure!(
                sample_count == expected_count,
                "got {sample_count} samples, expected {expected_count}"
            );
        }
    }
    Ok(sample_count as i64)
}

fn refresh_ioctl(recorder: &mut Recorder) -> Result<()> {
    assert_in_range(measure_samples_after_refresh(recorder)?, &(8..=8))
}
