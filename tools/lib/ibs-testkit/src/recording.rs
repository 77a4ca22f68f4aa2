// SPDX-License-Identifier: GPL-2.0

//! An event with its ring buffer.

use crate::{attrs::open_event, workload::spin};
use anyhow::{Context, Result};
use perf_events::{Attr, Event, Ring, Sample, Target};
use std::mem;

pub struct Recording {
    pub event: Event,
    pub ring: Ring,
    /// The samples that have been read from the ring buffer.
    pub samples: Vec<Sample>,
}

impl Recording {
    pub fn from_event(event: Event, page_count: usize) -> Result<Self> {
        Ok(Self {
            ring: event
                .map(page_count)
                .context("cannot map the ring buffer")?,
            event,
            samples: Vec::new(),
        })
    }

    /// Opens an event with a small ring buffer, for a caller that reads it often.
    pub fn open(attr: Attr, target: Target) -> Result<Self> {
        Self::from_event(open_event(attr, target)?, 8)
    }

    /// Opens an event with a ring buffer of 1 MiB, for a caller that reads it only at the end.
    pub fn open_large(attr: Attr, target: Target) -> Result<Self> {
        Self::from_event(open_event(attr, target)?, 256)
    }

    /// Like [`Self::open`], and enables the event.
    pub fn start(attr: Attr, target: Target) -> Result<Self> {
        let recording = Self::open(attr, target)?;
        recording.event.enable()?;
        Ok(recording)
    }

    /// Moves the samples from the ring buffer to `samples`, and returns its new length.
    pub fn collect_samples(&mut self) -> Result<usize> {
        self.samples.extend(self.ring.read_samples()?);
        Ok(self.samples.len())
    }

    pub fn stop(&mut self) -> Result<()> {
        self.event.disable()?;
        self.collect_samples().map(drop)
    }

    /// Enables the event while `workload` runs, and takes all samples.
    pub fn record(&mut self, workload: impl FnOnce() -> Result<()>) -> Result<Vec<Sample>> {
        self.event.enable()?;
        workload()?;
        self.stop()?;
        Ok(mem::take(&mut self.samples))
    }

    /// Records [`spin`].
    pub fn record_spin(&mut self, op_count: u64) -> Result<Vec<Sample>> {
        self.record(|| {
            spin(op_count);
            Ok(())
        })
    }

    /// Returns the event's count in periods, which includes those whose sample was dropped.
    pub fn count_periods(&self) -> Result<f64> {
        Ok(self.event.read_count()? as f64 / self.event.attr().sample_period as f64)
    }
}

/// Collects the samples of each recording, and returns the lowest number that any has.
pub fn collect_all_samples(recordings: &mut [Recording]) -> Result<usize> {
    let mut counts = recordings.iter_mut().map(Recording::collect_samples);
    counts.try_fold(usize::MAX, |min_count, count| Ok(min_count.min(count?)))
}
