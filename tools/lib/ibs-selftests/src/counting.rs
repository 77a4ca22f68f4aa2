// SPDX-License-Identifier: GPL-2.0

//! The count that `read()` returns.

use crate::case::{name_cases, TestCase};
use crate::scopes::list_scopes;
use anyhow::{ensure, Result};
use ibs_testkit::attrs::{build_attr, build_user_attr, open_event};
use ibs_testkit::probe::{assert_in_range, UNBOUNDED};
use ibs_testkit::terms::{CNT_CTL, COUNTING};
use ibs_testkit::workload::{Workload, STEADY_INSTRUCTIONS, STEADY_ITERATIONS};
use ibs_testkit::{
    cpu::Unit::Op, driver::require_amd_ibs, process::is_root, recorder::Recorder, skip::skip_case,
};
use perf_events::{Attr, Event, Target};
use std::ops::RangeInclusive;

pub fn list_cases() -> Vec<TestCase> {
    name_cases![live_read, counting, filtered_counting]
}

/// Each iteration of the loop has four instructions, and takes at least one cycle and one op.
const MIN_PERCENTAGE: i64 = 25;

/// Reads a running event after each of eight loops that are far shorter than its period, counting
/// cycles and then ops. Returns the smallest increase as a percentage of the loop's instructions,
/// or 0 if an event does not open.
fn measure_min_increase(
    recorder: &mut Recorder,
    events: impl IntoIterator<Item = (Attr, Target)>,
) -> Result<i64> {
    let mut min_increase = u64::MAX;
    for (mut attr, target) in events {
        for cnt_ctl in [0, 1] {
            CNT_CTL.set(&mut attr, cnt_ctl);
            let Ok(event) = Event::open(attr, target) else {
                return Ok(0);
            };
            event.enable()?;
            let mut previous_count = event.read_count()?;
            for _ in 0..8 {
                recorder.run(Workload::Steady, 1)?;
                let count = event.read_count()?;
                ensure!(
                    count >= previous_count,
                    "the count fell from {previous_count} to {count}"
                );
                min_increase = min_increase.min(count - previous_count);
                previous_count = count;
            }
        }
    }
    Ok((100 * min_increase / STEADY_INSTRUCTIONS) as i64)
}

/// [`measure_min_increase`] of sampling events.
pub fn measure_live_read(recorder: &mut Recorder) -> Result<i64> {
    let mut attr = build_user_attr(Op, "")?;
    attr.sample_period = 100_000_000;
    measure_min_increase(recorder, list_scopes(attr, Target::Cpu(recorder.cpu)))
}

fn live_read(recorder: &mut Recorder) -> Result<()> {
    require_amd_ibs()?;
    assert_in_range(measure_live_read(recorder)?, &(MIN_PERCENTAGE..=UNBOUNDED))
}

/// [`measure_min_increase`] of events with `counting` and no period.
pub fn measure_counting_event(recorder: &mut Recorder) -> Result<i64> {
    let mut attr = build_attr(Op, &[COUNTING], 0, 0)?;
    attr.sample_type = 0;
    let targets = [Target::SELF, Target::Cpu(recorder.cpu)];
    measure_min_increase(recorder, targets.map(|target| (attr, target)))
}

fn counting(recorder: &mut Recorder) -> Result<()> {
    require_amd_ibs()?;
    if !is_root() {
        return skip_case("this needs root");
    }
    assert_in_range(
        measure_counting_event(recorder)?,
        &(MIN_PERCENTAGE..=UNBOUNDED),
    )
}

/// An event with a filter and no period counts an estimate of the ops that pass the filter.
fn filtered_counting(recorder: &mut Recorder) -> Result<()> {
    // Each tagged load increases the count once, so the standard error is 9%.
    const INCREASE_COUNT: usize = 96;
    require_amd_ibs()?;
    let start_counter = |terms| {
        let mut attr = build_user_attr(Op, terms)?;
        (attr.sample_period, attr.sample_type) = (0, 0);
        attr.set_disabled(0);
        open_event(attr, Target::SELF)
    };
    // Each iteration of the loop has one load and no store.
    let check_count = |name: &str, count: u64, run_count: usize, expected: RangeInclusive<u64>| {
        let iteration_count = (run_count * STEADY_ITERATIONS) as u64;
        ensure!(
            expected.contains(&(100 * count / iteration_count)),
            "{name} counted {count} in {iteration_count} iterations, expected {expected:?} percent of that"
        );
        Ok(())
    };

    let loads = start_counter("mem-loads")?;
    let (mut run_count, mut count, mut increase_count) = (0, 0, 0);
    recorder.run_until(Workload::Steady, INCREASE_COUNT, || {
        let new_count = loads.read_count()?;
        increase_count += usize::from(new_count != count);
        (count, run_count) = (new_count, run_count + 1);
        Ok(increase_count)
    })?;
    drop(loads);
    check_count("mem-loads", count, run_count, 60..=150)?;

    let stores = start_counter("mem-stores,counting")?;
    recorder.run(Workload::Steady, run_count / 4)?;
    check_count("mem-stores", stores.read_count()?, run_count / 4, 0..=20)
}
