// SPDX-License-Identifier: GPL-2.0

//! Restarts a unit whose interrupt was lost.
//!
//! The counter stops when it sets `Val`, and only the NMI handler restarts it. Without the NMI, the
//! unit would produce no sample until its events change.

use super::{
    event_state::Event, local_atomic::LocalAtomic, platform::Platform, state::Multiplexer,
    stats::Stat,
};
use crate::hw::UnitType;

impl<U: UnitType, P: Platform> Multiplexer<'_, U, P> {
    /// Restarts the counter if its overflow has been unhandled since the previous call. The sample is
    /// discarded, because its task may no longer be running.
    ///
    /// Returns `true` if there is a new overflow, whose NMI may still arrive. The next call should
    /// then come soon, but later than [`MAX_NMI_LATENCY_NS`](super::MAX_NMI_LATENCY_NS).
    pub fn poll_for_lost_interrupt(self) -> bool {
        let state = self.state;
        let previous_overflow = state.unhandled_overflow.xchg(0);
        let Some((_, event)) = self.events(state.active_mask.load()).next() else {
            return false;
        };
        let overflow = state.stats.get(Stat::Nmi).wrapping_add(1);
        if !U::UNIT.has_overflow(self.read_ctl()) {
            return false;
        }
        if overflow != previous_overflow {
            state.unhandled_overflow.store(overflow);
            return true;
        }
        state.stats.increment(Stat::LostNmi);
        self.update_active_events(&event.config().counter, |_| ());
        false
    }
}
