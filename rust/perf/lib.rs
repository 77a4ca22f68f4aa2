// SPDX-License-Identifier: GPL-2.0

//! Abstractions for perf PMU drivers.
//!
//! A driver describes itself with [`Pmu`], implements the callbacks in [`PmuOps`], and keeps a
//! [`Registration`] in its module. To sample, it builds a [`SampleData`] in its IRQ or NMI handler.
//!
//! An NMI can interrupt any callback, and perf can call the driver again from that NMI. So this
//! crate never hands out `&mut` to an event or to per-CPU data. Keep mutable state in
//! [`Local64`](kernel_ext::local64::Local64).
//!
//! # Limitations
//!
//! AUX buffers, address filters and transactions are not supported.
//!
//! C header: `include/linux/perf_event.h`

mod attr;
mod branch;
mod clock;
mod cpu_events;
mod event;
mod ops;
mod pmu;
mod registration;
mod sample;
mod sysfs;
mod this_cpu;

pub use attr::Attr;
pub use branch::{BranchEntry, BranchType};
pub use cpu_events::MAX_COUNTERS;
pub use event::{init::EventInit, Event};
pub use ops::PmuOps;
pub use pmu::{Capabilities, Pmu, Scope};
pub use registration::{resolve_unexported_symbols, Registration};
pub use sample::{sample_event_took, SampleBuffer, SampleData};
pub use sysfs::AttributeGroups;
pub use this_cpu::{CpuHwEvents, ThisCpu};
