// SPDX-License-Identifier: GPL-2.0

//! The NMI statistics of one unit on one CPU, which debugfs shows.

use crate::decode::DropReason;
use core::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// One statistic.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stat {
    /// An overflow was handled.
    Nmi,
    /// A sample was passed to perf, or added to an estimated count.
    Delivered,
    /// A tagged op or fetch was dropped.
    Dropped(DropReason),
    /// An NMI arrived after a stop had cleared its overflow.
    LateNmi,
    /// perf stopped an event: it was throttled, or reached its `PERF_EVENT_IOC_REFRESH` limit.
    Throttle,
    /// perf could not add an event, because the unit had the maximum number of events.
    Unscheduled,
    /// An overflow raised no NMI, and the watchdog restarted the counter.
    LostNmi,
}

impl Stat {
    /// Every statistic, with the name of its column in debugfs.
    pub const ALL: [(&'static str, Self); 11] = [
        ("nmis", Self::Nmi),
        ("delivered", Self::Delivered),
        ("rejected_filter", Self::Dropped(DropReason::Filter)),
        ("rejected_latency", Self::Dropped(DropReason::Latency)),
        ("rejected_privilege", Self::Dropped(DropReason::Privilege)),
        ("rejected_erratum", Self::Dropped(DropReason::Erratum)),
        ("late_nmis", Self::LateNmi),
        ("throttles", Self::Throttle),
        ("rejected_rate", Self::Dropped(DropReason::Rate)),
        ("unscheduled", Self::Unscheduled),
        ("lost_nmis", Self::LostNmi),
    ];

    #[inline]
    fn index(self) -> usize {
        match self {
            Self::Dropped(reason) => reason as usize,
            Self::Nmi => 5,
            Self::Delivered => 6,
            Self::LateNmi => 7,
            Self::Throttle => 8,
            Self::Unscheduled => 9,
            Self::LostNmi => 10,
        }
    }
}

/// The value of each [`Stat`].
///
/// Each has one writer, on the unit's CPU, so an increment needs no atomic read-modify-write. Any
/// CPU may read them.
#[derive(Debug, Default)]
pub struct Stats([AtomicU64; Stat::ALL.len()]);

impl Stats {
    pub(super) const fn new() -> Self {
        Self([const { AtomicU64::new(0) }; Stat::ALL.len()])
    }

    /// Returns the value of `stat`.
    pub fn get(&self, stat: Stat) -> u64 {
        self.0
            .get(stat.index())
            .map_or(0, |count| count.load(Relaxed))
    }

    #[inline]
    pub(super) fn increment(&self, stat: Stat) {
        self.increment_index(stat.index());
    }

    /// Increments `Stat::Dropped(reason)` without a branch on `reason`.
    #[inline]
    pub(super) fn increment_dropped(&self, reason: DropReason) {
        self.increment_index(reason as usize);
    }

    #[inline]
    fn increment_index(&self, index: usize) {
        if let Some(count) = self.0.get(index) {
            count.store(count.load(Relaxed).wrapping_add(1), Relaxed);
        }
    }
}
