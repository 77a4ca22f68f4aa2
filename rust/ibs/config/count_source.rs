// SPDX-License-Identifier: GPL-2.0

//! Chooses the counter behind the count that `read()` returns.
//!
//! If a tagged op is flushed or a hardware filter drops it, the op counter restarts without an
//! interrupt, so that its period is lost. `APERF` counts every cycle, but costs two MSR reads in each
//! context switch.

use super::{attr::EventAttr, period_mode::PeriodMode, terms::CNT_CTL};
use crate::{hw::Unit, uapi};

/// The counter behind an event's count.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CountSource {
    /// The IBS counter.
    Ibs,
    /// `APERF`.
    Aperf,
    /// `APERF` until the event has a ring buffer. A profiler reads the samples, and not the count.
    AperfUntilMapped,
}

impl CountSource {
    pub(super) fn new(unit: Unit, attr: &EventAttr, mode: PeriodMode) -> Self {
        let counts_cycles = unit == Unit::Op && !attr.is_set(&CNT_CTL);
        match mode {
            _ if !(counts_cycles && attr.has_aperf) => Self::Ibs,
            // perf's controller needs a count that agrees with the periods.
            PeriodMode::Frequency | PeriodMode::Estimating => Self::Ibs,
            PeriodMode::Counting => Self::Aperf,
            // Each sample would need an MSR read.
            _ if attr.sample_type & uapi::sample::READ != 0 => Self::Ibs,
            // A client that wants the count requests this, to scale it. `perf record -s` is one.
            _ if attr.read_format & uapi::format::TOTAL_TIME_ENABLED != 0 => Self::Aperf,
            _ => Self::AperfUntilMapped,
        }
    }
}
