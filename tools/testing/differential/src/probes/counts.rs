// SPDX-License-Identifier: GPL-2.0

//! Counts, and the periods that samples stand for.

use super::cold_memory::ColdMemory;
use anyhow::{ensure, Result};
use ibs_testkit::attrs::{build_attr, build_base_attr, open_dummy_event, sample_regs};
use ibs_testkit::process::{Child, EchoProcess};
use ibs_testkit::terms::{Term, CNT_CTL, OP_L3MISSONLY};
use ibs_testkit::workload::{spin, Workload, SPIN_OPS_PER_ITERATION};
use ibs_testkit::{cpu::Unit, recorder::Recorder, recording::Recording, regs::op};
use perf_events::{field, sys, Event, Sample, Target};
use std::process;

/// The periods in the count that gave no sample, if the task is switched out after each `slice_ops`.
fn count_lost_periods(period: u64, slice_ops: u64, switch_count: u32) -> Result<i64> {
    let mut echo = EchoProcess::start()?;
    let mut rng = fastrand::Rng::with_seed(1);
    let mut recording = Recording::open_large(build_attr(Unit::Op, &[], period, 0)?, Target::SELF)?;
    let samples = recording.record(|| {
        for _ in 0..switch_count {
            spin(slice_ops + rng.u64(..2000));
            echo.switch_context()?;
        }
        Ok(())
    })?;
    ensure!(samples.len() >= 40, "only {} samples", samples.len());
    Ok((recording.event.read_count()? / period) as i64 - samples.len() as i64)
}

pub fn measure_losses_at_short_period() -> Result<i64> {
    count_lost_periods(2000, 1, 500)
}

pub fn measure_losses_at_long_period() -> Result<i64> {
    count_lost_periods(100_000, 25_000, 200)
}

const SPACING_PERIOD: u64 = 4096;

/// Samples of [`spin`] with raw data and the loop's counter.
fn record_with_loop_counter(unit: Unit, terms: &[Term], ops: u64) -> Result<Vec<Sample>> {
    let mut attr = build_attr(unit, terms, SPACING_PERIOD, field::RAW | field::REGS_USER)?;
    attr.sample_regs_user = sample_regs::CX;
    Recording::open_large(attr, Target::SELF)?.record_spin(ops)
}

/// The iterations of the loop from the first of `samples` to the last.
fn count_iterations(samples: &[Sample]) -> Option<i64> {
    let counter = |sample: &Sample| sample.regs_user.values.first().copied();
    Some(counter(samples.first()?)?.wrapping_sub(counter(samples.last()?)?) as i64)
}

/// The median ignores the intervals that had a timer interrupt.
fn compute_median(values: impl Iterator<Item = i64>) -> Result<i64> {
    let mut values = Vec::from_iter(values);
    ensure!(values.len() >= 50, "only {} intervals", values.len());
    values.sort_unstable();
    Ok(values[values.len() / 2])
}

/// The number of ops in each sample's period that did not run.
///
/// The counter restarts at a random value of 0 to 127, which the raw CurCnt shows. A driver that
/// ignores it overcounts by its mean, 64. That is also the difference between the means of its upper
/// and lower halves. So this returns how much shorter two intervals are after a high value than after
/// a low one.
pub fn measure_op_overcount() -> Result<i64> {
    let samples = record_with_loop_counter(Unit::Op, &[CNT_CTL], 3000 * SPACING_PERIOD)?;
    let measure_interval_after = |high: bool| {
        let is_selected = |window: &&[Sample]| (op::CUR_CNT.get(&window[0]) & 64 != 0) == high;
        compute_median(
            samples
                .windows(3)
                .filter(is_selected)
                .filter_map(count_iterations),
        )
    };
    Ok(
        (measure_interval_after(false)? - measure_interval_after(true)?)
            * SPIN_OPS_PER_ITERATION as i64,
    )
}

/// The loop's fetches between two samples, as a percentage of the period. The rest are the NMI's.
pub fn measure_fetch_spacing() -> Result<i64> {
    let samples = record_with_loop_counter(
        Unit::Fetch,
        &[],
        200 * SPACING_PERIOD * SPIN_OPS_PER_ITERATION,
    )?;
    Ok(
        100 * compute_median(samples.windows(2).filter_map(count_iterations))?
            / SPACING_PERIOD as i64,
    )
}

/// The count of `l3missonly` as a percentage of the cycles, when a tenth of them wait for memory.
pub fn measure_filtered_count() -> Result<i64> {
    const OTHER_CYCLES: u64 = 3_600_000;
    // The model stalls about 100 cycles for each.
    let memory = ColdMemory::new(4000);
    let mut recording = Recording::open_large(
        build_attr(Unit::Op, &[OP_L3MISSONLY], 4096, 0)?,
        Target::SELF,
    )?;
    recording.record(|| {
        spin(OTHER_CYCLES);
        memory.load_each_line()
    })?;
    Ok((90 * recording.event.read_count()? / OTHER_CYCLES) as i64)
}

/// The samples of 40 children that each run for less than a period.
pub fn measure_short_task_samples() -> Result<i64> {
    const PERIOD: u64 = 1_000_000;
    let mut attr = build_attr(Unit::Op, &[], PERIOD, field::TID)?;
    attr.set_inherit(1);
    let _prevent_context_swap = open_dummy_event()?;
    let samples = Recording::open_large(attr, Target::TaskOnCpu(0, 0))?.record(|| {
        (0..40).try_for_each(|_| Ok(Child::fork(|| spin(PERIOD / 4))?.wait().map(drop)?))
    })?;
    Ok(samples
        .iter()
        .filter(|sample| sample.pid != process::id())
        .count() as i64)
}

/// The count of a sampling event as a percentage of the core PMU's cycles, with random branches.
pub fn measure_flushed_count(recorder: &mut Recorder) -> Result<i64> {
    let event = Event::open(build_attr(Unit::Op, &[], 100_000, 0)?, Target::SELF)?;
    let cycles = Event::open(build_base_attr(sys::PERF_TYPE_HARDWARE, 0, 0), Target::SELF)?;
    cycles.enable()?;
    event.enable()?;
    recorder.run(Workload::Mixed, 2000)?;
    event.disable()?;
    cycles.disable()?;
    Ok((100 * event.read_count()? / cycles.read_count()?) as i64)
}
