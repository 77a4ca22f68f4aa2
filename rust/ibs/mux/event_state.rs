// SPDX-License-Identifier: GPL-2.0

//! The deadline and the count of one event, relative to its unit's virtual count.

use super::{local_atomic::LocalAtomic, rate_limit::SampleRateLimit};
use crate::{
    config::{CountSource, EventConfig, PeriodMode},
    hw::{round_down, ClockRates, Unit, PERIOD_GRANULARITY},
};

/// Fractions are fixed-point numbers with this many fractional bits.
const FRACTION_BITS: u32 = 16;
const FIXED_POINT_ONE: u64 = 1 << FRACTION_BITS;

/// The rate of overflows in [`PeriodMode::Estimating`], which is perf's default frequency.
const ESTIMATING_FREQUENCY: u64 = 4000;

/// The minimum period in that mode, in multiples of [`Unit::nmi_exit_count`]. The end of each NMI is
/// counted but never tagged, so a shorter period would inflate the estimate.
const MIN_ESTIMATING_PERIOD_FACTOR: u64 = 16;

/// A handle to a perf event. The periods are the fields of `struct hw_perf_event`.
pub trait Event: Copy {
    /// The atomic type of its state.
    type Atomic: LocalAtomic;

    /// Returns its index in the per-CPU event table.
    fn index(&self) -> u32;
    /// Returns its configuration.
    fn config(&self) -> &EventConfig;
    /// Returns its mutable state.
    fn state(&self) -> &EventState<Self::Atomic>;

    /// Returns the period that perf requests next or, in [`PeriodMode::Steady`], the frequency.
    fn sample_period(&self) -> u64;
    /// Sets [`Self::sample_period`].
    fn set_sample_period(&self, period: u64);
    /// Returns the length of the current period.
    fn last_period(&self) -> u64;
    /// Sets [`Self::last_period`].
    fn set_last_period(&self, period: u64);
    /// Returns the remainder of the current period, while the event is stopped. perf sets it to 0
    /// to request a new period.
    fn period_left(&self) -> u64;
    /// Sets [`Self::period_left`].
    fn set_period_left(&self, left: u64);
    /// Adds `delta` to the count that `read()` returns, atomically against NMIs.
    fn add_count(&self, delta: u64);
    /// Returns whether its samples go to a ring buffer.
    fn has_ring_buffer(&self) -> bool;
}

/// The part of an event's state that changes while it is active.
#[derive(Debug)]
pub struct EventState<A> {
    /// The virtual count at which its next sample is due.
    deadline: A,
    /// The virtual count at the last update of its count, like `hw_perf_event::prev_count`. While the
    /// event is stopped, it is relative to the stop, and 0 unless a period has just restarted.
    prev_count: A,
    /// The fraction of the first period that is counted. It is 0 once the event has started.
    first_period_fraction: A,
    /// The expected counts per second.
    count_rate: u64,
    /// The bits of the virtual count's increments that are added to the event's count: all or none.
    pub(super) count_mask: A,
    /// Nonzero if the event's count comes from `APERF`.
    pub(super) uses_aperf: A,
    /// `APERF` at the last update of that count, or 0 while the event is stopped.
    pub(super) prev_aperf: A,
    pub(super) rate_limit: SampleRateLimit<A>,
}

impl<A: LocalAtomic> EventState<A> {
    /// Returns the state of an event that skips `initial_phase / 65536` of its first period.
    ///
    /// That should be random for an inherited event or an estimated count. Otherwise a task that
    /// exits within one period is never sampled.
    #[inline]
    pub fn new(unit: Unit, config: &EventConfig, rates: &ClockRates, initial_phase: u16) -> Self {
        let is_counting_ops = config.shared_hw_config.is_counting_ops(unit);
        let state = Self {
            deadline: A::ZERO,
            prev_count: A::ZERO,
            first_period_fraction: A::ZERO,
            count_rate: rates.estimate_count_rate(unit, is_counting_ops),
            count_mask: A::ZERO,
            uses_aperf: A::ZERO,
            prev_aperf: A::ZERO,
            rate_limit: SampleRateLimit::INITIAL,
        };
        if config.count_source != CountSource::Ibs {
            state.uses_aperf.store(1);
        } else if config.mode != PeriodMode::Estimating {
            state.count_mask.store(u64::MAX);
        }
        // Otherwise, the `period_left` that the event starts with is right.
        if initial_phase != 0 || matches!(config.mode, PeriodMode::Steady | PeriodMode::Estimating)
        {
            state
                .first_period_fraction
                .store(FIXED_POINT_ONE.wrapping_sub(initial_phase.into()));
        }
        state
    }

    /// Returns the period that gives `frequency` overflows per second.
    #[inline]
    fn compute_period(&self, frequency: u64) -> u64 {
        self.count_rate
            .checked_div(frequency)
            .unwrap_or(self.count_rate)
    }
}

/// The operations on an event's [`EventState`]. `now` is always the unit's virtual count.
pub(super) trait EventExt: Event {
    /// Returns the virtual count at which the next sample is due.
    #[inline]
    fn deadline(&self) -> u64 {
        self.state().deadline.load()
    }

    /// Returns the count from `now` to the deadline, which is negative if that has passed.
    #[inline]
    fn remaining_count(&self, now: u64) -> i64 {
        self.deadline().wrapping_sub(now) as i64
    }

    /// Adds `delta` of the virtual count to the event's count, unless that has another source.
    #[inline(always)]
    fn add_ibs_count(&self, delta: u64) {
        self.add_count(delta & self.state().count_mask.load());
    }

    /// Updates the event's count to `now`. No NMI may update it concurrently.
    #[inline]
    fn update_count(&self, now: u64) {
        let prev_count = &self.state().prev_count;
        if let Some(delta) = compute_delta(prev_count.load(), now) {
            prev_count.store(now);
            self.add_ibs_count(delta);
        }
    }

    /// Returns the virtual count at the last update of the event's count.
    #[inline]
    fn prev_count(&self) -> u64 {
        self.state().prev_count.load()
    }

    /// Updates the event's count from `previous` to `now`, or returns `false` if an NMI has updated it
    /// or stopped the event since `previous` was read.
    #[inline]
    fn try_update_count(&self, previous: u64, now: u64) -> bool {
        let prev_count = &self.state().prev_count;
        // A stop stores 0, so it could not be detected. The virtual count starts above that.
        let Some(delta) = compute_delta(previous, now).filter(|_| previous != 0) else {
            return true;
        };
        let is_updated = prev_count.try_cmpxchg(previous, now);
        if is_updated {
            self.add_ibs_count(delta);
        }
        is_updated
    }

    /// Returns the remainder of a stopped event's period, or 0 if it needs a new period. The value
    /// is negative, in two's complement, if the sample is overdue.
    #[inline]
    fn saved_period_left(&self) -> u64 {
        match self.state().first_period_fraction.load() {
            0 => self.period_left(),
            _ => 0,
        }
    }

    /// Starts counting for a stopped event at `now`, with its deadline `left` counts later.
    #[inline]
    fn set_deadline(&self, now: u64, left: u64) {
        let prev_count = &self.state().prev_count;
        prev_count.store(prev_count.load().wrapping_add(now));
        self.state().deadline.store(now.wrapping_add(left));
    }

    /// Starts counting for a stopped event at `now`, with the remainder of its period or a new one.
    #[inline]
    fn resume(&self, unit: Unit, now: u64) {
        let left = match self.saved_period_left() {
            0 => self.start_period(unit),
            left => left,
        };
        self.set_deadline(now, left);
    }

    /// Stops counting for the event at `now`, and saves the remainder of its period.
    #[inline(always)]
    fn pause(&self, now: u64) {
        let prev_count = &self.state().prev_count;
        let previous = prev_count.load();
        prev_count.store(0);
        let delta = compute_delta(previous, now).unwrap_or_else(|| {
            // What was counted before the restart must not be counted again.
            prev_count.store(previous.wrapping_sub(now));
            0
        });
        self.add_ibs_count(delta);
        // 0 would request a new period.
        let left = self.remaining_count(now) as u64;
        self.set_period_left(if left == 0 { PERIOD_GRANULARITY } else { left });
    }

    /// Starts a new period, and returns its length less the initial phase.
    #[inline]
    fn start_period(&self, unit: Unit) -> u64 {
        let state = self.state();
        let period = match self.config().mode {
            PeriodMode::Steady => state.compute_period(self.sample_period()),
            PeriodMode::Estimating => state.compute_period(ESTIMATING_FREQUENCY).max(
                unit.nmi_exit_count()
                    .wrapping_mul(MIN_ESTIMATING_PERIOD_FACTOR),
            ),
            _ => self.clamp_sample_period(unit),
        };
        let period = self.set_current_period(period.max(unit.min_period()));
        match state.first_period_fraction.load() {
            0 => period,
            fraction => {
                state.first_period_fraction.store(0);
                let left = u128::from(period).wrapping_mul(fraction.into()) >> FRACTION_BITS;
                round_down(left as u64).max(PERIOD_GRANULARITY)
            }
        }
    }

    /// Starts the next period if the deadline is less than the minimum hardware period after `now`,
    /// and returns the length of the period that expired, unless the event only counts.
    ///
    /// The new deadline is relative to the old one, so early and late samples cancel out.
    #[inline]
    fn advance_if_expired(&self, unit: Unit, now: u64) -> Option<u64> {
        let deadline = self.deadline();
        if deadline.wrapping_sub(now) as i64 >= unit.min_period() as i64 {
            return None;
        }
        let expired_period = self.last_period();
        let next_period = match self.config().mode {
            PeriodMode::Frequency => self.set_current_period(self.clamp_sample_period(unit)),
            _ => expired_period,
        };
        self.state()
            .deadline
            .store(deadline.wrapping_add(next_period));
        (self.config().mode != PeriodMode::Counting).then_some(expired_period)
    }

    /// Returns the period that perf requests, after raising it to the unit's minimum.
    #[inline]
    fn clamp_sample_period(&self, unit: Unit) -> u64 {
        let requested_period = self.sample_period();
        if requested_period < unit.min_period() {
            self.set_sample_period(unit.min_period());
        }
        requested_period.max(unit.min_period())
    }

    /// Rounds `period` down, makes it the current period, and returns it.
    #[inline]
    fn set_current_period(&self, period: u64) -> u64 {
        let period = round_down(period);
        self.set_last_period(period);
        self.set_period_left(period);
        period
    }

    /// Gives a stopped event a realistic period if perf's controller has not yet raised it from the
    /// minimum. In time slices the controller runs only once in a tick, and would take many ticks.
    #[inline]
    fn skip_frequency_ramp(&self, unit: Unit) {
        let config = self.config();
        if config.mode == PeriodMode::Frequency && self.sample_period() <= unit.min_period() {
            self.set_sample_period(self.state().compute_period(config.frequency));
            self.set_period_left(0);
        }
    }
}

impl<E: Event> EventExt for E {}

/// Returns `now - previous`, or `None` if that is negative. The virtual count appears to decrease
/// when the hardware discards a tagged op and restarts its period.
#[inline]
pub(super) fn compute_delta(previous: u64, now: u64) -> Option<u64> {
    u64::try_from(now.wrapping_sub(previous) as i64).ok()
}
