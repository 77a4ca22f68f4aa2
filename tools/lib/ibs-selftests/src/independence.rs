// SPDX-License-Identifier: GPL-2.0

//! The samples of an event do not depend on which other events share its unit.

use crate::assertions::assert_all;
use crate::case::{name_cases, TestCase};
use anyhow::{ensure, Result};
use ibs_testkit::attrs::{build_user_attr, build_user_attr_with, open_event};
use ibs_testkit::workload::{label, Workload, STEADY_INSTRUCTIONS, TLB_MISS_PAGE_COUNT};
use ibs_testkit::{cpu::Unit::Op, driver::require_amd_ibs};
use ibs_testkit::{recorder::Recorder, recording::Recording, regs::op};
use perf_events::{field, Attr, Event, Target};
use std::time::{Duration, Instant};

pub fn list_cases() -> Vec<TestCase> {
    name_cases![hardware_filter_beside_idle_event, sharing_cycles_and_ops]
}

/// Starts an event that uses the unit, but whose period is too long to give a sample.
fn start_idle_event(mut attr: Attr) -> Result<Event> {
    attr.sample_period = 1 << 40;
    let event = open_event(attr, Target::SELF)?;
    event.enable()?;
    Ok(event)
}

/// Two workloads have equally many L3 misses. The event is rescheduled before each short run of
/// misses, as in a context switch, but not during the long runs. If a hardware filter repeated the
/// remainder of the interrupted period, the short runs would get several times too many samples.
fn hardware_filter_beside_idle_event(recorder: &mut Recorder) -> Result<()> {
    const SHORT_RUN_COUNT: usize = 4;
    require_amd_ibs()?;
    let attr = build_user_attr_with(Op, "cnt_ctl,l3missonly", field::ADDR)?;
    let mut short_runs = Recorder::with_pages(TLB_MISS_PAGE_COUNT / SHORT_RUN_COUNT)?;
    let (long_arena, short_arena) = (recorder.arena_range(), short_runs.arena_range());

    // Returns the number of samples of the long and of the short runs so far.
    let mut run_round = |recording: &mut Recording| {
        for _ in 0..8 * SHORT_RUN_COUNT {
            recording.event.disable()?;
            recording.event.enable()?;
            short_runs.run(Workload::LoadMisses, 1)?;
        }
        recorder.run(Workload::LoadMisses, 8)?;
        recording.collect_samples()?;
        anyhow::Ok([&long_arena, &short_arena].map(|arena| {
            let samples = recording.samples.iter();
            samples
                .filter(|s| s.ip == label::missing_load() && arena.contains(&s.addr))
                .count()
        }))
    };

    let mut recording = Recording::start(attr, Target::SELF)?;
    let (mut round_count, mut alone) = (0, [0; 2]);
    while alone[0] + alone[1] < 64 {
        ensure!(
            round_count < 10_000,
            "timed out with {alone:?} samples in {round_count} rounds"
        );
        alone = run_round(&mut recording)?;
        round_count += 1;
    }
    drop(recording);

    let _idle_event = start_idle_event(attr)?;
    let mut recording = Recording::start(attr, Target::SELF)?;
    let shared = (0..round_count).try_fold([0; 2], |_, _| run_round(&mut recording))?;
    // Four standard deviations, and 20% for the NMIs' own ops, which use up part of each period.
    let are_similar =
        |a: usize, b: usize| a.abs_diff(b) as f64 <= 4.0 * ((a + b) as f64).sqrt() + 0.2 * a as f64;
    ensure!(
        are_similar(alone[0], shared[0])
            && are_similar(alone[1], shared[1])
            && are_similar(alone[0] + alone[1], shared[0] + shared[1]),
        "long and short runs have {shared:?} samples beside an idle event, and {alone:?} alone"
    );
    assert_all(&recording.samples, "they missed L2", |s| {
        op::L2_MISS.is_set(s)
    })
}

/// Returns the number of runs of [`Workload::Steady`] in `duration`, while the op unit is enabled.
fn count_runs_in(recorder: &mut Recorder, duration: Duration) -> Result<usize> {
    let _idle_event = start_idle_event(build_user_attr(Op, "")?)?;
    let (start, mut run_count) = (Instant::now(), 0);
    while start.elapsed() < duration {
        recorder.run(Workload::Steady, 1)?;
        run_count += 1;
    }
    Ok(run_count)
}

/// An event that counts cycles and one that counts ops each get as many samples together as alone.
fn sharing_cycles_and_ops(recorder: &mut Recorder) -> Result<()> {
    const EXPECTED_PERIOD_COUNT: u64 = 256;
    require_amd_ibs()?;
    // The run must span many time slices of the driver, each of which is half a tick.
    let run_count = count_runs_in(recorder, Duration::from_millis(50))?.max(64) * 8;
    let instruction_count = run_count as u64 * STEADY_INSTRUCTIONS;
    let mut attrs = [build_user_attr(Op, "")?, build_user_attr(Op, "cnt_ctl")?];
    attrs
        .iter_mut()
        .for_each(|attr| attr.sample_period = (instruction_count / EXPECTED_PERIOD_COUNT) & !0xf);

    // Returns, for each event, the sum of its samples' periods for each instruction of the loop.
    let mut estimate = |attrs: &[Attr], run_count: usize| {
        let start = |&attr| Recording::start(attr, Target::SELF);
        let mut recordings = Result::<Vec<_>>::from_iter(attrs.iter().map(start))?;
        for _ in 0..8 {
            recorder.run(Workload::Steady, run_count / 8)?;
            recordings
                .iter_mut()
                .try_for_each(|recording| recording.collect_samples().map(drop))?;
        }
        let sums = recordings
            .iter()
            .map(|recording| recording.samples.iter().map(|s| s.period).sum::<u64>());
        let instruction_count = (run_count / 8 * 8) as u64 * STEADY_INSTRUCTIONS;
        anyhow::Ok(Vec::from_iter(
            sums.map(|sum| sum as f64 / instruction_count as f64),
        ))
    };
    let shared = estimate(&attrs, run_count)?;
    for (index, name) in ["cycles", "ops"].into_iter().enumerate() {
        let alone = estimate(&attrs[index..=index], run_count / 4)?[0];
        ensure!(
            (0.7..1.4).contains(&(shared[index] / alone)),
            "estimated {:.2} {name} per instruction while sharing, and {alone:.2} alone",
            shared[index]
        );
    }
    // Each instruction of the loop is one op.
    ensure!(
        (0.6..1.4).contains(&shared[1]),
        "estimated {:.2} ops per instruction, expected 1",
        shared[1]
    );
    Ok(())
}
