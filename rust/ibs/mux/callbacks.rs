// SPDX-License-Identifier: GPL-2.0

//! The operations that perf's callbacks, the slice timer, CPU hotplug and suspend call.

use super::{
    event_state::{Event, EventExt},
    local_atomic::LocalAtomic,
    platform::Platform,
    state::{bit, ArmState, Multiplexer, IN_NMI, IN_UPDATE},
    stats::Stat,
};
use crate::hw::{Counter, UnitType};

/// The index of an event that was added to an empty table. Only that one takes the fast paths.
const FIRST_INDEX: u32 = 0;

/// Any value above 0 would do.
const INITIAL_VIRTUAL_COUNT: u64 = 1 << 32;

impl<U: UnitType, P: Platform> Multiplexer<'_, U, P> {
    /// Records that `pmu::add` failed because the event table is full.
    pub fn count_unscheduled_event(self) {
        self.state.stats.increment(Stat::Unscheduled);
    }

    /// Implements `pmu::start`. It does nothing if `event` is already started.
    #[inline(always)]
    pub fn start(self, event: P::Event) {
        if self.is_armed() || event.index() != FIRST_INDEX || Self::uses_aperf(event) {
            return self.call_out_of_line(Self::start_slow_path, event);
        }
        let (config, left) = (event.config(), event.saved_period_left());
        let counter = &config.counter;
        let hw_period = counter.try_exact_period(U::UNIT, left, event.last_period());
        let Some(hw_period) = hw_period.filter(|hw_period| left < hw_period.max_count) else {
            return self.call_out_of_line(Self::start_slow_path, event);
        };
        // No event depends on the virtual count of an idle unit, so it can restart from any value
        // above 0.
        let (index, now) = (FIRST_INDEX, hw_period.cur_count);
        self.begin_update();
        event.set_deadline(now, left);
        self.state.active_mask.store(bit(index));
        let overflow = Self::compute_exclusive_overflow(
            index,
            config,
            hw_period.max_count,
            hw_period.max_count,
            now,
        );
        let ctl = self.commit_period(overflow, hw_period);
        counter.start(
            U::UNIT,
            &self.platform,
            ctl,
            config.exclusive_hw_config.ctl2,
        );
        self.end_update(counter);
    }

    #[inline]
    fn start_slow_path(self, event: P::Event) {
        self.start_aperf(event);
        self.update_active_events(&event.config().counter, |_| {
            if !self.is_started(event) {
                let waiting_mask = &self.state.waiting_mask;
                self.update_mask(waiting_mask, waiting_mask.load() | bit(event.index()));
            }
        });
    }

    /// Implements `pmu::stop`, and updates the count. It does nothing if `event` is already stopped.
    #[inline(always)]
    pub fn stop(self, event: P::Event) {
        let state = self.state;
        if state.flags.load() != 0
            || state.arm_state.load() != ArmState::exclusive(FIRST_INDEX)
            || event.index() != FIRST_INDEX
            || Self::uses_aperf(event)
        {
            return self.call_out_of_line(Self::stop_slow_path, event);
        }
        let counter = &event.config().counter;
        self.begin_update();
        let remaining = self.disarm(counter);
        // The NMI handler may have throttled the event just before the unit was disarmed.
        if state.active_mask.load() != 0 {
            state.active_mask.store(0);
            event.pause(state.overflow_count.load().wrapping_sub(remaining));
        }
        self.end_update(counter);
    }

    #[inline]
    fn stop_slow_path(self, event: P::Event) {
        self.stop_aperf(event);
        if !self.is_started(event) {
            return;
        }
        if self.state.flags.load() == IN_UPDATE {
            // This is another PMU's NMI, which has interrupted an update.
            let pending_mask = &self.state.pending_stop_mask;
            return pending_mask.store(pending_mask.load() | bit(event.index()));
        }
        self.update_active_events(&event.config().counter, |now| {
            self.deactivate_event(event, now)
        });
    }

    /// Implements `pmu::read`: updates the count of `event` without stopping the counter.
    #[inline]
    pub fn read(self, event: P::Event) {
        if Self::uses_aperf(event) {
            return self.update_aperf_count(event);
        }
        let (state, counter) = (self.state, &event.config().counter);
        // Only an NMI causes a retry, so in NMI context there is one iteration.
        loop {
            let previous = event.prev_count();
            let (overflow_count, count_shift) = (state.overflow_count.load(), self.count_shift());
            let now = match state.flags.load() {
                _ if !self.is_active(event) => return,
                0 => {
                    let remaining = Self::remaining_count(counter, self.read_ctl());
                    overflow_count.wrapping_sub(remaining.wrapping_shl(count_shift))
                }
                // The virtual count is inconsistent during an update.
                IN_UPDATE => return,
                _ => overflow_count,
            };
            if self.is_active(event)
                && state.overflow_count.load() == overflow_count
                && self.count_shift() == count_shift
                && event.try_update_count(previous, now)
            {
                return;
            }
        }
    }

    /// Switches between counting cycles and counting ops; see [`Self::needs_time_slices`].
    pub fn rotate_time_slice(self) {
        let state = self.state;
        state
            .slice_counts_ops
            .store(state.slice_counts_ops.load() ^ 1);
        if let Some((_, event)) = self.events(state.waiting_mask.load()).next() {
            self.update_active_events(&event.config().counter, |_| ());
        }
    }

    /// Stops the counter before the CPU loses its registers. [`Self::restore`] must be called next.
    pub fn save(self, counter: &Counter) {
        self.update_aperf_counts();
        self.begin_update();
        let now = self.disarm_if_armed(counter);
        self.state.overflow_count.store(now);
    }

    /// Resets the hardware, and arms it for the started events.
    pub fn restore(self, counter: &Counter) {
        self.update_aperf_counts();
        let overflow_count = &self.state.overflow_count;
        if self.platform.used_mask() == 0 {
            overflow_count.store(INITIAL_VIRTUAL_COUNT);
        }
        self.update_active_events(counter, |_| counter.reset(U::UNIT, &self.platform));
    }

    #[inline]
    fn begin_update(self) {
        self.state.flags.store(IN_UPDATE);
    }

    #[inline]
    fn end_update(self, counter: &Counter) {
        self.state.flags.store(0);
        if self.state.pending_stop_mask.load() != 0 {
            self.call_out_of_line(Self::drain_pending_stops, counter);
        }
    }

    /// The loop is bounded: each iteration stops at least one event, and none starts one.
    #[cold]
    fn drain_pending_stops(self, counter: &Counter) {
        while self.state.pending_stop_mask.load() != 0 {
            self.begin_update();
            self.with_counter_stopped(counter, |now| self.apply_pending_stops(now));
            self.state.flags.store(0);
        }
    }

    /// Calls `update` with the virtual count, while the counter is stopped.
    #[inline]
    pub(super) fn update_active_events(self, counter: &Counter, update: impl Fn(u64)) {
        // In a nested call, the overflow has stopped the counter and the handler re-arms it.
        if self.state.flags.load() & IN_NMI != 0 {
            return update(self.state.overflow_count.load());
        }
        self.begin_update();
        self.with_counter_stopped(counter, update);
        self.end_update(counter);
    }

    /// Disarms the counter, calls `update`, and arms it for the events that are then started.
    #[inline]
    fn with_counter_stopped(self, counter: &Counter, update: impl Fn(u64)) {
        let now = self.disarm_if_armed(counter);
        update(now);
        if let Some((event, overflow)) = self.compute_next_overflow(now) {
            self.arm(event, overflow);
        }
    }
}
