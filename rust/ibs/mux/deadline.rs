// SPDX-License-Identifier: GPL-2.0

//! Chooses the deadline at which the counter overflows next.

use super::{
    event_state::{Event, EventExt},
    local_atomic::LocalAtomic,
    platform::Platform,
    state::{bit, ArmState, Multiplexer, IN_NMI},
};
use crate::{
    config::{EventConfig, HwConfig},
    hw::{round_down, UnitType},
};

/// The parameters of the next hardware period.
#[derive(Clone, Copy)]
pub(super) struct NextOverflow {
    /// The virtual count at its start.
    pub(super) now: u64,
    /// The virtual count at which the next sample is due.
    pub(super) deadline: u64,
    /// The events that can be due then.
    pub(super) arm_state: ArmState,
    /// The minimum `MaxCnt`, which is what a flushed or filtered op repeats.
    pub(super) period: u64,
    /// The control registers.
    pub(super) hw_config: HwConfig,
    /// See [`Multiplexer::count_shift`].
    pub(super) count_shift: u32,
}

impl<U: UnitType, P: Platform> Multiplexer<'_, U, P> {
    /// Schedules the started events, and returns their next overflow and one of the active events.
    /// Returns `None` if no event is started.
    #[inline(always)]
    pub(super) fn compute_next_overflow(self, now: u64) -> Option<(P::Event, NextOverflow)> {
        self.schedule_waiting_events(now);
        let active_mask = self.state.active_mask.load();
        let (index, event) = self.events(active_mask).next()?;
        let overflow = match active_mask & !bit(index) {
            0 if self.count_shift() == 0
                && event.last_period() <= event.config().max_exclusive_period =>
            {
                Self::compute_exclusive_overflow(
                    index,
                    event.config(),
                    event.last_period(),
                    event.deadline(),
                    now,
                )
            }
            other_mask => self.compute_shared_overflow(index, event, other_mask, now),
        };
        Some((event, overflow))
    }

    /// Returns the next overflow for the event at `index`, which is the only started event.
    #[inline]
    pub(super) fn compute_exclusive_overflow(
        index: u32,
        config: &EventConfig,
        period: u64,
        deadline: u64,
        now: u64,
    ) -> NextOverflow {
        NextOverflow {
            now,
            deadline,
            arm_state: ArmState::exclusive(index),
            period,
            hw_config: config.exclusive_hw_config,
            count_shift: 0,
        }
    }

    /// Returns the next overflow for `event`, at `index`, and the events in `other_mask`.
    #[inline(always)]
    pub(super) fn compute_shared_overflow(
        self,
        mut index: u32,
        mut event: P::Event,
        other_mask: u64,
        now: u64,
    ) -> NextOverflow {
        let (mut first, mut second) = (event.remaining_count(now), i64::MAX);
        for (other_index, other) in self.events(other_mask) {
            let remaining = other.remaining_count(now);
            second = second.min(remaining.max(first));
            if remaining < first {
                (index, event, first) = (other_index, other, remaining);
            }
        }
        let mut period = 0;
        if self.state.flags.load() & IN_NMI != 0 {
            first = first.max(Self::min_delay_after_nmi(event) as i64);
        } else {
            period = self.compute_interrupted_period(event.deadline(), now);
        }
        let deadline = now.wrapping_add_signed(first);
        let second_deadline = now.wrapping_add_signed(second);
        self.state.second_deadline.store(second_deadline);
        // The handler's path for `ArmState::next` omits time slices and emulated filters, so that
        // they cost an exclusive event, which shares that path, nothing.
        let (config, count_shift) = (event.config(), self.count_shift());
        let arm_state =
            if count_shift != 0 || !Self::are_deadlines_separated(deadline, second_deadline) {
                ArmState::SHARED
            } else if config.exclusive_hw_config.has_source_filter(U::UNIT) {
                ArmState::next_filtered(index)
            } else {
                ArmState::next(index)
            };
        NextOverflow {
            now,
            deadline,
            arm_state,
            period: round_down(period.wrapping_shr(count_shift)),
            hw_config: config.shared_hw_config,
            count_shift,
        }
    }

    /// Returns the count from the latest past deadline of any active event to `deadline`.
    ///
    /// That is the hardware period which the counter resumes after a stop. If a flushed op repeated
    /// only its remainder, the code after each context switch would be sampled too often.
    #[inline]
    fn compute_interrupted_period(self, deadline: u64, now: u64) -> u64 {
        let events = self.events(self.state.active_mask.load());
        let elapsed = events
            .map(|(_, event)| {
                event
                    .last_period()
                    .wrapping_add_signed(event.remaining_count(now).wrapping_neg())
                    as i64
            })
            .min();
        (deadline.wrapping_sub(now) as i64)
            .saturating_add(elapsed.unwrap_or(0).max(0))
            .max(0) as u64
    }

    /// Returns the minimum count between another event's overflow and that of `event`.
    ///
    /// Two events with equal periods have a constant phase offset. If that offset were small, the
    /// later one would always sample the exit path of the other's NMI. The deadline itself does not
    /// move, so the delays do not accumulate.
    #[inline]
    fn min_delay_after_nmi(event: P::Event) -> u64 {
        round_down(event.last_period() / 8).min(U::UNIT.nmi_exit_count())
    }

    /// Returns whether `second_deadline` cannot have expired at an overflow for `deadline`.
    ///
    /// That overflow can be late by one minimum period, and a deadline expires one minimum period
    /// early.
    #[inline]
    pub(super) fn are_deadlines_separated(deadline: u64, second_deadline: u64) -> bool {
        second_deadline.wrapping_sub(deadline) as i64 >= U::UNIT.min_period().wrapping_mul(2) as i64
    }
}
