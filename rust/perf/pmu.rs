// SPDX-License-Identifier: GPL-2.0

//! The static description of a PMU.

use perf_bindings as bindings;

/// The properties and data types of a PMU. Its callbacks are in [`PmuOps`](crate::PmuOps).
pub trait Pmu: Sized + Send + Sync + 'static {
    /// The driver's data for each event.
    type EventData: Send + Sync;

    /// The driver's data for each CPU.
    type CpuData: Sync;

    /// How many events can be on one CPU at a time, from 1 to [`MAX_COUNTERS`](crate::MAX_COUNTERS).
    ///
    /// perf multiplexes any further events. Opening a group with more events fails with `EINVAL`.
    const NUM_COUNTERS: u32;

    /// What the PMU's counters observe.
    const SCOPE: Scope = Scope::Task;

    /// Restrictions that perf enforces for the driver.
    const CAPABILITIES: Capabilities = Capabilities::NONE;
}

/// What a PMU's counters observe: `pmu::task_ctx_nr` and `pmu::scope`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scope {
    /// Each CPU has its own counters. An event can be bound to a CPU, or follow a task.
    Task,
    /// Each package has one set of counters, and an event cannot follow a task.
    ///
    /// perf lists one CPU of each package in the PMU's `cpumask` file. If that CPU goes offline,
    /// perf moves its events to another CPU of the package.
    Package,
}

/// A set of `PERF_PMU_CAP_*` flags.
#[derive(Clone, Copy)]
pub struct Capabilities(pub(crate) u32);

impl Capabilities {
    /// The empty set.
    pub const NONE: Self = Self(0);
    /// The PMU cannot sample. Opening a sampling event fails with `EOPNOTSUPP`.
    pub const NO_INTERRUPT: Self = Self(bindings::PERF_PMU_CAP_NO_INTERRUPT);
    /// The PMU cannot filter by context. Opening an event with an `exclude_*` flag fails with
    /// `EINVAL`.
    pub const NO_EXCLUDE: Self = Self(bindings::PERF_PMU_CAP_NO_EXCLUDE);

    /// Returns the flags that are in `self` or in `other`.
    pub const fn union(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}
