// SPDX-License-Identifier: GPL-2.0

//! Samples the calling thread while it runs a known loop.

use crate::workload::{Workload, WorkloadRunner, TLB_MISS_PAGE_COUNT};
use crate::{recording::Recording, signals, skip::skip_case, thread};
use anyhow::{ensure, Context, Result};
use perf_events::{sysctl_path, Attr, Sample, SysctlGuard, Target};
use std::ops::Range;
use std::time::{Duration, Instant};

/// A wait fails when it exceeds both limits. The iterations take longer on a busy emulator, and
/// the timeout on a fast CPU whose event perf throttles.
const MIN_ITERATIONS: usize = 20_000;
const TIMEOUT: Duration = Duration::from_secs(5);

/// Pins the calling thread to one CPU, and runs workloads on it.
pub struct Recorder {
    pub cpu: usize,
    runner: WorkloadRunner,
    /// The kernel lowers this limit permanently if NMIs are slow, and tests cause many NMIs.
    _max_sample_rate: SysctlGuard,
}

impl Recorder {
    pub fn new() -> Result<Self> {
        Self::with_pages(TLB_MISS_PAGE_COUNT)
    }

    /// `page_count` is the size of the arena, and at least 2.
    pub fn with_pages(page_count: usize) -> Result<Self> {
        Ok(Self {
            cpu: thread::pin_to_one_cpu()?,
            runner: WorkloadRunner::new(page_count)?,
            _max_sample_rate: SysctlGuard::preserve(sysctl_path(SysctlGuard::MAX_SAMPLE_RATE))?,
        })
    }

    pub fn arena_range(&self) -> Range<u64> {
        self.runner.arena_range()
    }

    pub fn run(&mut self, workload: Workload, iteration_count: usize) -> Result<()> {
        signals::ensure_not_interrupted()?;
        let result = (0..iteration_count).try_for_each(|_| self.runner.run(workload));
        result.or_else(|error| skip_case(format!("cannot map writable code: {error}")))
    }

    /// Repeats `workload` until `count_samples` returns at least `min_sample_count`.
    pub fn run_until(
        &mut self,
        workload: Workload,
        min_sample_count: usize,
        mut count_samples: impl FnMut() -> Result<usize>,
    ) -> Result<()> {
        let start = Instant::now();
        for iteration_count in 1.. {
            self.run(workload, 1)?;
            let sample_count = count_samples()?;
            if sample_count >= min_sample_count {
                break;
            }
            ensure!(
                iteration_count <= MIN_ITERATIONS || start.elapsed() <= TIMEOUT,
                "timed out after {:.1?} and {iteration_count} iterations with {sample_count} of \
                 {min_sample_count} samples; stop other users of IBS",
                start.elapsed()
            );
        }
        Ok(())
    }

    /// Records until `min_sample_count` samples satisfy `predicate`.
    pub fn record_until(
        &mut self,
        attr: Attr,
        workload: Workload,
        min_sample_count: usize,
        predicate: impl Fn(&Sample) -> bool,
    ) -> Result<Recording> {
        let mut recording = self.start_recording(attr, workload)?;
        let (mut checked_count, mut match_count) = (0, 0);
        self.run_until(workload, min_sample_count, || {
            recording.collect_samples()?;
            let new_samples = &recording.samples[checked_count..];
            match_count += new_samples.iter().filter(|s| predicate(s)).count();
            checked_count = recording.samples.len();
            Ok(match_count)
        })?;
        recording.stop()?;
        Ok(recording)
    }

    /// Returns at least `min_sample_count` samples.
    pub fn record(
        &mut self,
        attr: Attr,
        workload: Workload,
        min_sample_count: usize,
    ) -> Result<Vec<Sample>> {
        Ok(self
            .record_until(attr, workload, min_sample_count, |_| true)?
            .samples)
    }

    /// Records a fixed number of iterations, which may give no sample.
    pub fn record_iterations(
        &mut self,
        attr: Attr,
        workload: Workload,
        iteration_count: usize,
    ) -> Result<Recording> {
        let mut recording = self.start_recording(attr, workload)?;
        for _ in 0..iteration_count {
            self.run(workload, 1)?;
            recording.collect_samples()?;
        }
        recording.stop().context("cannot stop the recording")?;
        Ok(recording)
    }

    fn start_recording(&mut self, attr: Attr, workload: Workload) -> Result<Recording> {
        // The first iteration takes the page faults, so it is not recorded.
        self.run(workload, 1)?;
        Recording::start(attr, Target::SELF)
    }
}
