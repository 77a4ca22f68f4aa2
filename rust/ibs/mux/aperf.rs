// SPDX-License-Identifier: GPL-2.0

//! Counts an event's cycles with `APERF`; see [`CountSource`].

use super::{
    event_state::{compute_delta, Event},
    local_atomic::LocalAtomic,
    platform::Platform,
    state::Multiplexer,
};
use crate::{
    config::CountSource,
    hw::{Unit, UnitType},
};

impl<U: UnitType, P: Platform> Multiplexer<'_, U, P> {
    /// Returns whether the count of `event` comes from `APERF`.
    #[inline]
    pub(super) fn uses_aperf(event: P::Event) -> bool {
        U::UNIT == Unit::Op && event.state().uses_aperf.load() != 0
    }

    /// Starts counting with `APERF`, or switches `event` to the IBS counter for good.
    #[inline]
    pub(super) fn start_aperf(self, event: P::Event) {
        let state = event.state();
        if !Self::uses_aperf(event) || state.prev_aperf.load() != 0 {
            return;
        }
        if event.config().count_source == CountSource::AperfUntilMapped && event.has_ring_buffer() {
            state.count_mask.store(u64::MAX);
            state.uses_aperf.store(0);
        } else {
            state.prev_aperf.store(self.platform.read_aperf());
        }
    }

    /// Stops counting with `APERF`, and updates the count.
    #[inline]
    pub(super) fn stop_aperf(self, event: P::Event) {
        if Self::uses_aperf(event) {
            self.update_aperf_count(event);
            event.state().prev_aperf.store(0);
        }
    }

    /// Updates the count of `event`, if it is counting with `APERF`.
    #[inline]
    pub(super) fn update_aperf_count(self, event: P::Event) {
        let prev_aperf = &event.state().prev_aperf;
        let previous = if Self::uses_aperf(event) {
            prev_aperf.load()
        } else {
            0
        };
        if previous == 0 {
            return;
        }
        // If the exchange fails, an NMI has updated the count. The register is reset in a suspend.
        let now = self.platform.read_aperf();
        if prev_aperf.try_cmpxchg(previous, now) {
            event.add_count(compute_delta(previous, now).unwrap_or(0));
        }
    }

    /// Updates the count of each event that is counting with `APERF`.
    pub(super) fn update_aperf_counts(self) {
        for (_, event) in self.events(self.platform.used_mask().into()) {
            self.update_aperf_count(event);
        }
    }
}
