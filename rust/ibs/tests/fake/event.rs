// SPDX-License-Identifier: GPL-2.0

//! A fake `struct perf_event`.

use core::cell::Cell;
use ibs::{config::EventConfig, hw::Unit, mux::EventState};

pub(crate) struct FakeEvent<A> {
    pub(crate) unit: Unit,
    pub(crate) config: EventConfig,
    pub(super) state: EventState<A>,
    pub(super) index: Cell<u32>,
    pub(crate) sample_period: A,
    pub(crate) last_period: A,
    pub(crate) period_left: A,
    pub(crate) count: Cell<u64>,
    pub(crate) has_ring_buffer: Cell<bool>,
    pub(crate) sample_count: Cell<u64>,
    /// The sum of the periods of the samples.
    pub(crate) period_sum: Cell<u64>,
    /// The number of overflows that perf's frequency controller was told to ignore.
    pub(crate) skipped_adjustment_count: Cell<u64>,
}

/// The calls that `__perf_event_overflow()` makes to the PMU, in the order of the fields.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct OverflowResponse {
    /// Throttle the event.
    pub(crate) throttle: bool,
    /// Also stop this member of its group.
    pub(crate) stop: Option<usize>,
    /// Restart the event with this period, as `perf_adjust_period()` can.
    pub(crate) new_period: Option<u64>,
    /// Stop the event at its `PERF_EVENT_IOC_REFRESH` limit.
    pub(crate) limit: bool,
    /// Read this event, for the sample or for a BPF program.
    pub(crate) read: Option<usize>,
}
