// SPDX-License-Identifier: GPL-2.0

//! Looks for an overflow that raises no NMI.

use anyhow::Result;
use ibs_testkit::attrs::{build_attr, OP_PERIOD};
use ibs_testkit::workload::Workload;
use ibs_testkit::{counters::Counters, cpu::Unit::Op, recorder::Recorder, recording::Recording};
use perf_events::Target;
use std::thread;
use std::time::{Duration, Instant};

const DURATION: Duration = Duration::from_secs(3);

/// Long enough for a deep idle state.
const SLEEP: Duration = Duration::from_millis(2);

/// Each burst is at least 16 periods long.
const BURST_ITERATIONS: usize = 32;

/// Samples one CPU that alternates between work and sleep. The event is CPU-wide, because a context
/// switch would restart a task's event.
pub fn count_stalls(recorder: &mut Recorder) -> Result<String> {
    let read_recovery_count = || Counters::read()?.get(Op.pmu_name(), "lost_nmis");
    let initial_count = read_recovery_count();
    let attr = build_attr(Op, &[], 4 * OP_PERIOD, 0)?;
    let mut recording = Recording::start(attr, Target::Cpu(recorder.cpu))?;
    let (start, mut burst_count, mut empty_count) = (Instant::now(), 0, 0);
    while start.elapsed() < DURATION {
        let previous_count = recording.collect_samples()?;
        recorder.run(Workload::Steady, BURST_ITERATIONS)?;
        burst_count += 1;
        empty_count += usize::from(recording.collect_samples()? == previous_count);
        thread::sleep(SLEEP);
    }
    let recoveries = match (initial_count, read_recovery_count()) {
        (Ok(before), Ok(after)) => format!(", and the driver recovered {}", after - before),
        _ => String::new(),
    };
    Ok(format!(
        "{empty_count} of {burst_count} bursts of work between sleeps had no sample, in {} samples{recoveries}",
        recording.samples.len()
    ))
}
