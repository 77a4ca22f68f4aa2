// SPDX-License-Identifier: GPL-2.0

//! Shares the op counter between events that count cycles and events that count ops.
//!
//! The counter can count only one of the two. While events of both kinds are started, a timer
//! alternates between them: one kind is *active*, and the other is *waiting*, paused as if it were
//! stopped. Each kind gets half of the time, so the virtual count advances at twice the rate of the
//! hardware counter. Every event then keeps its period, its sample rate and its count, on average.
//!
//! The slices are measured in time, because no count is neutral. A slice of a fixed number of ops
//! would last longer in code with a low IPC, and take those cycles from the other kind. The time
//! spent in NMIs is excluded, or the kind with more samples would see less than half of the program.

use super::{
    event_state::{Event, EventExt},
    local_atomic::LocalAtomic,
    platform::Platform,
    state::{bit, Multiplexer, SliceNmis},
};
use crate::hw::{ClockRates, Unit, UnitType};

/// An estimate of the cycles of an NMI outside the handler, where they cannot be timed: some 900
/// instructions, several of which serialise.
const NMI_ENTRY_EXIT_CYCLES: u64 = 2560;

/// The maximum extension of a slice, in ticks. It limits how long a flood of NMIs from one kind of
/// event can starve the other.
const MAX_EXTENSION_TICKS: u64 = 8;

impl<'a, U: UnitType, P: Platform> Multiplexer<'a, U, P> {
    /// Returns whether events of both kinds are added. The caller must then call
    /// [`Self::rotate_time_slice`] from a timer.
    ///
    /// This does not depend on whether they are started, because perf can start an event in an NMI,
    /// where no timer can be queued.
    pub fn needs_time_slices(self) -> bool {
        let used_mask = u64::from(self.platform.used_mask());
        let op_mask = self.select_op_counting_events(used_mask);
        op_mask != 0 && op_mask != used_mask
    }

    /// Chooses the first slice, before the timer is queued. It must be random, or a task that runs
    /// for less than a slice at a time would be sampled by only one kind of event.
    pub fn set_first_time_slice(self, counts_ops: bool) {
        self.state.slice_counts_ops.store(counts_ops.into());
    }

    /// Returns the length of the slice that starts now.
    ///
    /// The base length is a quarter to three quarters of `tick_ns`. It is random so that it cannot
    /// synchronise with the program, and shorter than a tick because perf's frequency controller
    /// ignores a tick in which the event counted nothing. The time that NMIs took from the previous
    /// slice of the same kind is added.
    pub fn compute_slice_ns(self, tick_ns: u64, rates: &ClockRates, random: u16) -> u64 {
        let nmis = self.current_slice_nmis();
        let entry_exit_ns = nmis
            .count
            .xchg(0)
            .saturating_mul(NMI_ENTRY_EXIT_CYCLES * 1_000_000)
            .checked_div(rates.core_khz);
        let nmi_ns = nmis
            .handler_ns
            .xchg(0)
            .saturating_add(entry_exit_ns.unwrap_or(0));
        let base_ns =
            (tick_ns / 4).wrapping_add((tick_ns / 2).wrapping_mul(random.into()) >> u16::BITS);
        base_ns.wrapping_add(nmi_ns.min(tick_ns.wrapping_mul(MAX_EXTENSION_TICKS)))
    }

    /// Records an overflow in the current slice, whose handler took `handler_ns`.
    #[inline]
    pub(super) fn charge_nmi_to_slice(self, handler_ns: u64) {
        let nmis = self.current_slice_nmis();
        nmis.count.store(nmis.count.load().wrapping_add(1));
        nmis.handler_ns
            .store(nmis.handler_ns.load().wrapping_add(handler_ns));
    }

    #[inline]
    fn current_slice_nmis(self) -> &'a SliceNmis<P::Atomic> {
        let [cycle_nmis, op_nmis] = &self.state.slice_nmis;
        match self.state.slice_counts_ops.load() {
            0 => cycle_nmis,
            _ => op_nmis,
        }
    }

    /// Returns the base-2 logarithm of the virtual count per hardware count.
    #[inline]
    pub(super) fn count_shift(self) -> u32 {
        u32::from(U::UNIT == Unit::Op && self.state.waiting_mask.load() != 0)
    }

    /// Activates the waiting events that can be counted in the current slice, and pauses the active
    /// ones that cannot. The counter is stopped at `now`.
    #[inline]
    pub(super) fn schedule_waiting_events(self, now: u64) {
        let state = self.state;
        let waiting_mask = state.waiting_mask.load();
        if waiting_mask == 0 {
            return;
        }
        let active_mask = state.active_mask.load();
        let started_mask = active_mask | waiting_mask;
        let op_mask = self.select_op_counting_events(started_mask);
        let selected_mask = match (op_mask, started_mask ^ op_mask) {
            (0, _) | (_, 0) => started_mask,
            _ if state.slice_counts_ops.load() != 0 => op_mask,
            (_, cycle_mask) => cycle_mask,
        };

        for (_, event) in self.events(active_mask & !selected_mask) {
            event.pause(now);
        }
        for (_, event) in self.events(waiting_mask & selected_mask) {
            if selected_mask != started_mask {
                event.skip_frequency_ramp(U::UNIT);
            }
            event.resume(U::UNIT, now);
        }
        // In this order, an NMI finds each started event in at least one mask.
        state.waiting_mask.store(started_mask);
        state.active_mask.store(selected_mask);
        state.waiting_mask.store(started_mask ^ selected_mask);
    }

    /// Returns the events in `mask` that count ops.
    #[inline]
    fn select_op_counting_events(self, mask: u64) -> u64 {
        let mut op_mask = 0;
        if U::UNIT == Unit::Op {
            for (index, event) in self.events(mask) {
                if event.config().shared_hw_config.is_counting_ops(U::UNIT) {
                    op_mask |= bit(index);
                }
            }
        }
        op_mask
    }
}
