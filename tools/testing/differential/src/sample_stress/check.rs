// SPDX-License-Identifier: GPL-2.0

//! Checks the samples and the count of one event.

use super::events::{EventSpec, Filter};
use super::workers::Workers;
use anyhow::{bail, ensure, Context, Result};
use ibs_testkit::{cpu::Unit, regs::is_kernel_address};
use perf_events::{sys, Event, Record, Ring, Sample, Target};

const RING_PAGE_COUNT: usize = 256;

const TOLERANCE_PERCENT: u64 = 1;

#[derive(Debug, Default)]
pub struct Totals {
    pub sample_count: u64,
    /// The samples whose data address showed which tree had run the op.
    pub identified_count: u64,
    /// The events whose estimate was compared with their count from both sides.
    pub compared_count: u64,
    pub throttle_count: u64,
    pub fork_count: u64,
    pub hotplug_count: u64,
}

pub struct CheckedEvent {
    spec: EventSpec,
    event: Event,
    ring: Ring,
    id: u64,
    cpu: usize,
    /// The worker whose tree it samples, or `None` if it is CPU-wide.
    worker: Option<usize>,
    checks_task: bool,
    period_sum: u64,
    max_period: u64,
    totals: Totals,
}

impl CheckedEvent {
    pub fn open(
        spec: EventSpec,
        target: Target,
        cpu: usize,
        worker: Option<usize>,
        checks_task: bool,
    ) -> Result<Self> {
        let event = Event::open(spec.build_attr()?, target).with_context(|| format!("{spec:?}"))?;
        let (ring, id) = (event.map(RING_PAGE_COUNT)?, event.read()?[1]);
        event.enable()?;
        Ok(Self {
            spec,
            event,
            ring,
            id,
            cpu,
            worker,
            checks_task,
            period_sum: 0,
            max_period: 0,
            totals: Totals::default(),
        })
    }

    pub fn disable(&self) -> Result<()> {
        Ok(self.event.disable()?)
    }

    pub fn drain(&mut self, workers: &Workers) -> Result<()> {
        for record in self.ring.read_records()? {
            match record {
                Record::Sample(sample) => self
                    .check_sample(&sample, workers)
                    .with_context(|| format!("{}: {sample:x?}", self.describe()))?,
                Record::Throttle => self.totals.throttle_count += 1,
                Record::Lost(count) => {
                    bail!("{}: the ring buffer lost {count} records", self.describe())
                }
                Record::Unthrottle | Record::Other(_) => {}
            }
        }
        Ok(())
    }

    fn describe(&self) -> String {
        format!(
            "{:?} of worker {:?} on CPU {}",
            self.spec, self.worker, self.cpu
        )
    }

    fn check_sample(&mut self, sample: &Sample, workers: &Workers) -> Result<()> {
        ensure!(
            sample.id == self.id && sample.cpu as usize == self.cpu,
            "the sample is another event's"
        );
        ensure!(
            self.spec
                .period
                .is_none_or(|period| period == sample.period),
            "the period is another event's"
        );
        let passes_filter = match self.spec.filter {
            Filter::None => true,
            Filter::Loads => sample.data_src & u64::from(sys::PERF_MEM_OP_LOAD) != 0,
            Filter::UserMode => !is_kernel_address(sample.ip),
        };
        ensure!(passes_filter, "the sample does not pass the filter");

        let task_worker = workers.find_by_pid(sample.pid);
        ensure!(
            self.worker
                .zip(task_worker)
                .is_none_or(|(expected, actual)| expected == actual),
            "the task is in the other tree"
        );
        let marker_worker = workers
            .find_by_marker(sample.addr)
            .filter(|_| self.spec.unit == Unit::Op);
        if marker_worker.is_some() && self.checks_task {
            ensure!(
                marker_worker == task_worker,
                "the op is that of another task"
            );
            self.totals.identified_count += 1;
        }
        self.totals.sample_count += 1;
        self.period_sum += sample.period;
        self.max_period = self.max_period.max(sample.period);
        Ok(())
    }

    /// Compares the sum of the periods with the count, and adds this event to `totals`.
    pub fn finish(
        &mut self,
        workers: &Workers,
        fork_count: u64,
        totals: &mut Totals,
    ) -> Result<()> {
        self.drain(workers)?;
        let (estimate, count) = (self.period_sum, self.event.read()?[0]);
        // Each child starts at a random phase, which adds a variance of at most a quarter of a period.
        let period_count = 2 + 2 * fork_count.isqrt() * u64::from(self.worker.is_some());
        let period = self.spec.period.unwrap_or(self.max_period);
        let tolerance = count * TOLERANCE_PERCENT / 100 + period_count * period;
        // A filter drops periods, and perf's frequency controller discards parts of some.
        let is_complete = self.spec.filter == Filter::None && self.spec.period.is_some();
        ensure!(
            estimate <= count + tolerance && (estimate + tolerance >= count || !is_complete),
            "{}: the periods add up to {estimate}, but the count is {count}",
            self.describe()
        );
        totals.compared_count += u64::from(is_complete);
        totals.sample_count += self.totals.sample_count;
        totals.identified_count += self.totals.identified_count;
        totals.throttle_count += self.totals.throttle_count;
        Ok(())
    }
}
