// SPDX-License-Identifier: GPL-2.0

//! Arms, disarms and re-arms the counter, and maintains the virtual count.

use super::{
    deadline::NextOverflow,
    event_state::{Event, EventExt},
    local_atomic::LocalAtomic,
    platform::Platform,
    state::{bit, ArmState, Multiplexer},
};
use crate::{
    config::HwConfig,
    hw::{round_down, round_up, Counter, EnableMode, HwPeriod, UnitType},
};

impl<U: UnitType, P: Platform> Multiplexer<'_, U, P> {
    #[inline]
    pub(super) fn read_ctl(self) -> u64 {
        self.platform.read(U::UNIT.ctl_msr())
    }

    /// Returns the count that remains until the overflow, given the control register.
    #[inline]
    pub(super) fn remaining_count(counter: &Counter, ctl: u64) -> u64 {
        if U::UNIT.is_enabled(ctl) && !U::UNIT.is_valid(ctl) {
            U::UNIT.remaining_count(ctl, counter.cur_count_mask)
        } else {
            0
        }
    }

    /// Stops the armed counter, and returns the hardware count that remained until its overflow.
    ///
    /// An overflow that the handler has not seen is counted, but its sample is discarded, because
    /// the tagged op may belong to another task. The expired events are sampled at the next overflow.
    #[inline]
    pub(super) fn disarm(self, counter: &Counter) -> u64 {
        let state = self.state;
        // The handler ignores a disarmed unit, so a pending NMI must already be claimable as late.
        let jiffies = self.platform.jiffies();
        let previous_jiffies = if counter.enable_mode == EnableMode::Ctl2 {
            state.last_stop_jiffies.xchg(jiffies)
        } else {
            // The stop cannot rule out an NMI, so this saves a locked instruction.
            state.last_stop_jiffies.store(jiffies);
            jiffies
        };
        state.arm_state.store(ArmState::DISARMED);

        let (ctl, nmi_may_be_pending) = counter.stop(U::UNIT, &self.platform);
        if !nmi_may_be_pending {
            // This fails if a late NMI was claimed in between. That was the previous stop's.
            state
                .last_stop_jiffies
                .try_cmpxchg(jiffies, previous_jiffies);
        }
        Self::remaining_count(counter, ctl)
    }

    /// Stops the counter if it is armed, and returns the virtual count.
    #[inline]
    pub(super) fn disarm_if_armed(self, counter: &Counter) -> u64 {
        let remaining = if self.is_armed() {
            self.disarm(counter)
        } else {
            0
        };
        self.state
            .overflow_count
            .load()
            .wrapping_sub(remaining.wrapping_shl(self.count_shift()))
    }

    /// Starts the disarmed counter. `event` is any active event.
    #[inline]
    pub(super) fn arm(self, event: P::Event, overflow: NextOverflow) {
        let ctl = self.compute_ctl(event, overflow, 0);
        let counter = &event.config().counter;
        counter.start(U::UNIT, &self.platform, ctl, overflow.hw_config.ctl2);
    }

    /// Commits the hardware period for `overflow`, and returns the control register for it.
    #[inline(always)]
    fn compute_ctl(self, event: P::Event, overflow: NextOverflow, jitter: u64) -> u64 {
        let config = event.config();
        // The deadline has passed if `disarm` discarded an overflow.
        let left = (overflow.deadline.wrapping_sub(overflow.now) as i64).max(0) as u64;
        // The jitter is scaled too, or the overflow could come before the deadline has expired.
        let [left, jitter] = [left, jitter].map(|count| count.wrapping_shr(overflow.count_shift));
        let hw_period = config
            .counter
            .compute_period(U::UNIT, left, overflow.period, jitter);
        self.commit_period(overflow, hw_period)
    }

    /// Stores the state for `overflow` with `hw_period`, and returns the control register for it.
    ///
    /// The unit counts as armed before that register is written. This is harmless, because until
    /// then either `Val` is clear or the caller is the NMI handler.
    #[inline]
    pub(super) fn commit_period(self, overflow: NextOverflow, hw_period: HwPeriod) -> u64 {
        let HwPeriod {
            cur_count,
            max_count,
        } = hw_period;
        let length = max_count
            .wrapping_sub(cur_count)
            .wrapping_shl(overflow.count_shift);
        self.state
            .overflow_count
            .store(overflow.now.wrapping_add(length));
        self.state.arm_state.store(overflow.arm_state);
        overflow.hw_config.ctl | U::UNIT.encode_counts(max_count, cur_count)
    }

    /// Restarts the counter after an overflow, or disables it if no event is started. `any_event` is
    /// any event of the unit.
    ///
    /// This is correct in every state. [`Self::rearm_exclusive`] and [`Self::rearm_next`] are fast
    /// paths with the same result.
    #[inline]
    pub(super) fn rearm_slow_path(self, (any_event, random_bits): (P::Event, u64)) {
        match self.compute_next_overflow(self.state.overflow_count.load()) {
            Some((event, overflow)) => self.rearm(event, overflow, random_bits),
            None => {
                any_event.config().counter.reset(U::UNIT, &self.platform);
                self.state.arm_state.store(ArmState::DISARMED);
            }
        }
    }

    /// Restarts the counter after an overflow for `event`, which is the only started event.
    #[inline(always)]
    pub(super) fn rearm_exclusive(self, event: P::Event, random_bits: u64) {
        let config = event.config();
        let (now, deadline) = (self.state.overflow_count.load(), event.deadline());
        let period = event.last_period();
        let left = deadline.wrapping_sub(now);
        if left == period && period <= config.max_period_without_jitter {
            self.restart_from_zero(&config.counter, &config.exclusive_hw_config, now, period);
        } else if (period..=config.counter.max_period).contains(&left) && config.jitter_mask != 0 {
            // The previous overflow was early by its jitter.
            let (max_count, jitter) = (round_up(left), random_bits & config.jitter_mask);
            self.state
                .overflow_count
                .store(deadline.wrapping_sub(jitter));
            let cur_count = max_count.wrapping_sub(left).wrapping_add(jitter);
            let HwConfig { ctl, ctl2 } = config.exclusive_hw_config;
            let ctl = ctl | U::UNIT.encode_counts(max_count, cur_count);
            config.counter.restart(U::UNIT, &self.platform, ctl, ctl2);
        } else {
            let overflow =
                Self::compute_exclusive_overflow(event.index(), config, period, deadline, now);
            self.rearm(event, overflow, random_bits);
        }
    }

    /// Restarts the counter after an overflow for `event`, which shares the unit. The other events
    /// are examined only if one of them may be due first.
    #[inline(always)]
    pub(super) fn rearm_next(self, event: P::Event, random_bits: u64) {
        let (state, config) = (self.state, event.config());
        let (now, deadline) = (state.overflow_count.load(), event.deadline());
        let length = deadline.wrapping_sub(now);
        if Self::are_deadlines_separated(deadline, state.second_deadline.load())
            && (U::UNIT.min_period()..=config.max_period_without_jitter).contains(&length)
        {
            return self.restart_from_zero(
                &config.counter,
                &config.shared_hw_config,
                now,
                round_down(length),
            );
        }
        let index = event.index();
        let other_mask = state.active_mask.load() ^ bit(index);
        let overflow = self.compute_shared_overflow(index, event, other_mask, now);
        self.rearm(event, overflow, random_bits);
    }

    #[inline(always)]
    fn rearm(self, event: P::Event, overflow: NextOverflow, random_bits: u64) {
        let config = event.config();
        let ctl = self.compute_ctl(event, overflow, random_bits & config.jitter_mask);
        config
            .counter
            .restart(U::UNIT, &self.platform, ctl, overflow.hw_config.ctl2);
    }

    /// Restarts the counter from 0, with an unchanged [`ArmState`]. `length` is a valid `MaxCnt`.
    #[inline(always)]
    fn restart_from_zero(self, counter: &Counter, hw_config: &HwConfig, now: u64, length: u64) {
        self.state.overflow_count.store(now.wrapping_add(length));
        let ctl = hw_config.ctl | U::UNIT.encode_counts(length, 0);
        counter.restart(U::UNIT, &self.platform, ctl, hw_config.ctl2);
    }
}
