// SPDX-License-Identifier: GPL-2.0

//! One fake CPU around the real multiplexer and event table: both counters, the perf core and the NMI dispatch.

mod counter;
mod cpu;
#[path = "../../../perf/cpu_events.rs"]
#[allow(unreachable_pub, reason = "the `perf` crate exports part of it")]
mod cpu_events;
mod event;
mod nmi;
mod perf_core;
mod platform;

#[cfg_attr(
    MODULE,
    allow(unused_imports, reason = "only the host tests use all of these")
)]
pub(crate) use {
    counter::FakeCounter,
    cpu::{Call, FakeCpu, Observer, TraceEvent, JIFFY_NS, LATE_NMI_TIMEOUT_JIFFIES},
    event::OverflowResponse,
    nmi::NmiResult,
};
