// SPDX-License-Identifier: GPL-2.0

//! Handles an overflow of one unit, in NMI context.

use super::{
    event_state::{Event, EventExt},
    local_atomic::LocalAtomic,
    platform::{NmiPlatform, OverflowAction, PendingSample},
    state::{Multiplexer, IN_NMI},
    stats::Stat,
};
use crate::{
    config::PeriodMode,
    decode::{emulate_hw_filters, filter_sample, DropReason},
    hw::{Msr, ReadMsr, UnitType},
};
use core::cell::Cell;

impl<U: UnitType, P: NmiPlatform> Multiplexer<'_, U, P> {
    /// Handles the overflow of the armed unit and returns `true`, or returns `false` if it has none.
    #[inline(always)]
    pub(super) fn handle_overflow(self) -> bool {
        let (state, platform) = (self.state, &self.platform);
        let start_tsc = platform.tsc();
        let ctl = self.read_ctl();
        if !U::UNIT.has_overflow(ctl) {
            return false;
        }
        state.flags.store(state.flags.load() | IN_NMI);
        state.stats.increment(Stat::Nmi);
        state.last_handled_tsc.store(start_tsc);

        // Both paths borrow this, so that their nested frames need room for only one sample.
        let storage = &mut P::SampleStorage::default();
        match self.platform.event(state.arm_state.load().index()) {
            Some(event) if state.pending_stop_mask.load() == 0 => {
                self.handle_single_event(event, ctl, storage)
            }
            _ => self.call_out_of_line(Self::handle_all_events, (ctl, storage)),
        }
        state.flags.store(state.flags.load() & !IN_NMI);

        // Only overflows are reported. Other sources' NMIs would lower perf's average duration.
        let end_tsc = platform.tsc();
        let start_tsc = state.last_handled_tsc.load();
        state.last_handled_tsc.store(end_tsc);
        platform.report_nmi_duration(platform.cycles_to_ns(end_tsc.wrapping_sub(start_tsc)));
        true
    }

    /// Handles an overflow at which only `event` can be due.
    #[inline(always)]
    fn handle_single_event(self, event: P::Event, ctl: u64, storage: &mut P::SampleStorage) {
        let random_bits = U::UNIT.random_bits(ctl);
        self.handle_event_if_expired(event, &self.platform, ctl, false, storage);

        // A nested call from perf may have changed the arm state.
        if self.state.arm_state.load().is_exclusive() {
            self.rearm_exclusive(event, random_bits);
        } else if self.state.arm_state.load().is_next() {
            self.rearm_next(event, random_bits);
        } else {
            self.call_out_of_line(Self::rearm_slow_path, (event, random_bits));
        }
    }

    /// Handles an overflow in any state, with the hardware filters in software.
    #[inline]
    fn handle_all_events(self, (ctl, storage): (u64, &mut P::SampleStorage)) {
        let state = self.state;
        let arm_state = state.arm_state.load();
        let has_pending_stops = state.pending_stop_mask.load() != 0;
        let due_mask = match arm_state.is_next() && !has_pending_stops {
            true => arm_state.next_mask(),
            false => state.active_mask.load(),
        };
        let Some((_, first_event)) = self.events(due_mask).next() else {
            return;
        };
        if has_pending_stops {
            self.apply_pending_stops(state.overflow_count.load());
        }
        let (platform, is_time_sliced) = (&self.platform, self.count_shift() != 0);
        let start_tsc = if is_time_sliced { platform.tsc() } else { 0 };
        let msrs = MsrCache::new(platform);
        for (_, event) in self.events(due_mask) {
            // The sample of one event can throttle another in its group.
            if !self.is_active(event) {
                continue;
            }
            // In a slice, samples come at twice the mean rate, and the controller would halve it.
            if is_time_sliced && event.config().mode == PeriodMode::Frequency {
                platform.skip_frequency_adjustment(event);
            }
            self.handle_event_if_expired(event, &msrs, ctl, true, storage);
        }
        let random_bits = U::UNIT.random_bits(ctl);
        if !has_pending_stops && state.arm_state.load().is_next() {
            return self.rearm_next(first_event, random_bits);
        }
        self.call_out_of_line(Self::rearm_slow_path, (first_event, random_bits));
        if is_time_sliced {
            self.charge_nmi_to_slice(platform.cycles_to_ns(platform.tsc().wrapping_sub(start_tsc)));
        }
    }

    /// Starts the next period of `event` if its deadline has expired, and outputs a sample if the
    /// tagged op or fetch passes its filters.
    #[inline(always)]
    fn handle_event_if_expired(
        self,
        event: P::Event,
        msrs: &impl ReadMsr,
        ctl: u64,
        emulates_hw_filters: bool,
        storage: &mut P::SampleStorage,
    ) {
        let (stats, now) = (&self.state.stats, self.state.overflow_count.load());
        let Some(period) = event.advance_if_expired(U::UNIT, now) else {
            return;
        };
        let result = match emulates_hw_filters {
            true => emulate_hw_filters(U::UNIT, event.config(), msrs, ctl),
            false => Ok(()),
        };
        let result = match result {
            Ok(()) => self.filter_and_output(event, msrs, ctl, period, now, storage),
            Err(reason) => Err(reason),
        };
        let action = match result {
            Ok(action) => {
                stats.increment(Stat::Delivered);
                action
            }
            Err(reason) => {
                stats.increment_dropped(reason);
                match event.config().mode {
                    // Its period is long, and throttling would silently lower the count.
                    PeriodMode::Estimating => OverflowAction::Continue,
                    _ => self.platform.account_interrupt(event, period),
                }
            }
        };
        if action == OverflowAction::Stop {
            self.call_out_of_line(Self::throttle_event, event);
        }
    }

    /// Applies the software filters of `event`, whose `period` has expired at `now`, and outputs the
    /// sample.
    #[inline(always)]
    fn filter_and_output(
        self,
        event: P::Event,
        msrs: &impl ReadMsr,
        ctl: u64,
        period: u64,
        now: u64,
        storage: &mut P::SampleStorage,
    ) -> Result<OverflowAction, DropReason> {
        let (platform, config) = (&self.platform, event.config());
        let registers = filter_sample(U::UNIT, config, msrs, ctl, || platform.is_kernel_mode())?;
        if config.has_output_checks {
            let is_excluded = match (config.exclude_host, config.exclude_guest) {
                (false, false) => false,
                _ if platform.is_guest_mode() => config.exclude_guest,
                _ => config.exclude_host,
            };
            if is_excluded {
                return Err(DropReason::Privilege);
            }
            if config.mode == PeriodMode::Estimating {
                event.add_count(period);
                return Ok(OverflowAction::Continue);
            }
            let rate_limit = &event.state().rate_limit;
            if config.mode == PeriodMode::Steady
                && !rate_limit.try_acquire(event.sample_period(), platform.jiffies(), P::HZ)
            {
                return Err(DropReason::Rate);
            }
            if config.samples_count {
                event.update_count(now);
            }
        }
        let sample = PendingSample {
            ctl,
            period,
            tsc: self.state.last_handled_tsc.load(),
            registers,
        };
        platform.output_sample(event, msrs, sample, storage)
    }

    /// Stops `event` at perf's request. perf may have stopped it already, but older kernels do not,
    /// and a period change in the same overflow starts it again.
    #[cold]
    fn throttle_event(self, event: P::Event) {
        self.state.stats.increment(Stat::Throttle);

        self.deactivate_event(event, self.state.overflow_count.load());
    }
}

/// Reads each MSR at most once, for events that sample the same tagged op or fetch.
struct MsrCache<'a, M> {
    msrs: &'a M,
    valid_mask: Cell<u32>,
    values: [Cell<u64>; Msr::COUNT],
}

impl<'a, M> MsrCache<'a, M> {
    #[inline]
    fn new(msrs: &'a M) -> Self {
        Self {
            msrs,
            valid_mask: Cell::new(0),
            values: [const { Cell::new(0) }; Msr::COUNT],
        }
    }
}

impl<M: ReadMsr> ReadMsr for MsrCache<'_, M> {
    #[inline]
    fn read(&self, msr: Msr) -> u64 {
        let bit = 1u32.wrapping_shl(msr.index() as u32);
        let Some(value) = self.values.get(msr.index()) else {
            return 0;
        };
        if self.valid_mask.get() & bit == 0 {
            self.valid_mask.set(self.valid_mask.get() | bit);
            value.set(self.msrs.read(msr));
        }
        value.get()
    }
}
