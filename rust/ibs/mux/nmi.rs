// SPDX-License-Identifier: GPL-2.0

//! Decides which NMIs IBS claims.
//!
//! An NMI does not identify its source, and arrives some time after its overflow. By then a stop may
//! have cleared the overflow, or the handler may have found it during another source's NMI. The
//! kernel warns or panics on an NMI that nobody claims, but claiming too many would hide those that
//! report hardware errors. Each claim without an overflow therefore needs a cause that expires.

use super::{
    event_state::Event, local_atomic::LocalAtomic, platform::NmiPlatform, state::Multiplexer,
    stats::Stat,
};
use crate::hw::{Fetch, Op, Quirk, UnitType};

/// The maximum delay from an overflow to its NMI. AMD publishes no figure; Linux and FreeBSD allow
/// this much.
pub const MAX_NMI_LATENCY_NS: u64 = 50_000;

/// The minimum interval between two NMIs of one CPU that are attributed to erratum 1215.
const ERRATUM_INTERVAL_NS: u64 = 1_000_000_000;

/// Differences of time stamps are clamped to this, which is minutes, so that their conversion to
/// nanoseconds cannot overflow.
const MAX_TSC_DELTA: u64 = 1 << 40;

/// Limits how many NMIs of one CPU are attributed to erratum 1215.
#[derive(Debug)]
pub struct ErratumRateLimit<A> {
    /// The time of the last one, or 0.
    last_tsc: A,
}

impl<A: LocalAtomic> ErratumRateLimit<A> {
    /// The state before the first such NMI.
    pub const INITIAL: Self = Self { last_tsc: A::ZERO };
}

/// The cause of an NMI on the `NMI_UNKNOWN` list.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UnknownNmiCause {
    /// IBS did not raise it.
    NotIbs,
    /// IBS raised it, and its overflow was handled during an earlier NMI.
    AlreadyHandled,
    /// It may be an overflow that did not set `Val`, because of Zen 2's erratum 1215.
    Erratum1215,
}

/// Both units of the current CPU, in NMI context.
pub struct Multiplexers<'a, F: NmiPlatform, O: NmiPlatform> {
    /// The fetch unit.
    pub fetch: Multiplexer<'a, Fetch, F>,
    /// The op unit.
    pub op: Multiplexer<'a, Op, O>,
}

impl<F: NmiPlatform, O: NmiPlatform> Multiplexers<'_, F, O> {
    /// Handles an NMI on the `NMI_LOCAL` list, and returns the number of IBS interrupts handled.
    ///
    /// It accesses no MSR of an idle unit.
    #[inline(always)]
    pub fn handle_nmi(&self) -> u32 {
        let Self { fetch, op } = *self;
        // A fetch sample can throttle a group with an op event, and so disarm the op unit.
        if fetch.is_armed() && fetch.handle_overflow() {
            return if op.is_armed() && op.handle_overflow() {
                2
            } else {
                1
            };
        }
        u32::from(
            (op.is_armed() && op.handle_overflow())
                || op.handle_late_nmi()
                || fetch.handle_late_nmi(),
        )
    }

    /// Classifies an NMI that no handler on the `NMI_LOCAL` list has claimed.
    pub fn classify_unknown_nmi(
        &self,
        rate_limit: &ErratumRateLimit<O::Atomic>,
    ) -> UnknownNmiCause {
        let Self { fetch, op } = *self;
        let now = op.platform.tsc();
        let is_recent = |tsc: u64, limit_ns: u64| {
            tsc != 0
                && op
                    .platform
                    .cycles_to_ns(now.wrapping_sub(tsc).min(MAX_TSC_DELTA))
                    < limit_ns
        };
        if is_recent(op.state.last_handled_tsc.load(), MAX_NMI_LATENCY_NS)
            || is_recent(fetch.state.last_handled_tsc.load(), MAX_NMI_LATENCY_NS)
        {
            return UnknownNmiCause::AlreadyHandled;
        }
        if (op.is_exposed_to_erratum_1215() || fetch.is_exposed_to_erratum_1215())
            && !is_recent(rate_limit.last_tsc.load(), ERRATUM_INTERVAL_NS)
        {
            rate_limit.last_tsc.store(now);
            return UnknownNmiCause::Erratum1215;
        }
        UnknownNmiCause::NotIbs
    }
}

impl<U: UnitType, P: NmiPlatform> Multiplexer<'_, U, P> {
    /// Claims an NMI that has no overflow if a recent stop may have left one pending.
    #[inline]
    fn handle_late_nmi(self) -> bool {
        let state = self.state;
        let stop_jiffies = state.last_stop_jiffies.load();
        if stop_jiffies == 0 {
            return false;
        }
        // A stop accounts for one NMI. But if this NMI has interrupted the stop before it cleared
        // `En`, the counter can still raise another, so the stop stays on record.
        if state.flags.load() == 0 || !U::UNIT.is_enabled(self.read_ctl()) {
            state.last_stop_jiffies.store(0);
        }
        let is_late_nmi =
            self.platform.jiffies().wrapping_sub(stop_jiffies) <= P::LATE_NMI_TIMEOUT_JIFFIES;
        if is_late_nmi {
            state.stats.increment(Stat::LateNmi);
            state.last_handled_tsc.store(self.platform.tsc());
        }
        is_late_nmi
    }

    /// Returns whether the unit is active on a CPU that has erratum 1215.
    fn is_exposed_to_erratum_1215(self) -> bool {
        let any_event = self.events(self.state.active_mask.load()).next();
        any_event.is_some_and(|(_, event)| event.config().cpu.has_quirk(Quirk::Erratum1215))
    }
}
