// SPDX-License-Identifier: GPL-2.0

//! The ways to choose an event's period.

/// How an event's period is chosen.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PeriodMode {
    /// The user set it.
    Fixed,
    /// perf's controller adjusts it to reach a frequency.
    Frequency,
    /// It is the counter's rate divided by a frequency, and does not adapt to the program.
    ///
    /// Filtered events use this instead of [`Self::Frequency`]. `perf mem report` and `perf c2c`
    /// ignore the periods of samples, so each sample must stand for the same amount of work, and
    /// perf's controller would follow the filter's pass rate.
    Steady,
    /// The driver chooses it, and outputs no samples. The event's count is that of the hardware counter.
    Counting,
    /// The driver chooses it, and outputs no samples. The event's count is the sum of the periods
    /// that end in an op or fetch that passes the filters.
    Estimating,
}
