// SPDX-License-Identifier: GPL-2.0

//! The per-CPU state of a unit, and the [`Multiplexer`] that operates on it.

use super::{
    event_state::{Event, EventExt},
    local_atomic::LocalAtomic,
    platform::Platform,
    stats::Stats,
};
use crate::hw::UnitType;
use core::{marker::PhantomData, num::NonZeroU64};

/// Whether the counter is enabled and, if so, which events can be due at its next overflow.
///
/// It is packed into one word, so that an NMI never sees half of an update.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct ArmState(u64);

impl ArmState {
    const INDEX_MASK: u64 = 31;
    /// No event has an index with this bit, so the handler's fast path finds none.
    const FILTERED_BIT: u64 = 16;
    const EXCLUSIVE_BIT: u64 = 32;
    const NEXT_BIT: u64 = 64;

    /// The counter is disabled.
    pub(super) const DISARMED: Self = Self(0);

    /// Any active event can be due, and may need a hardware filter in software. No event has this
    /// index.
    pub(super) const SHARED: Self = Self(Self::INDEX_MASK);

    /// The event at `index` is the only started one, and its hardware filters are enabled.
    #[inline]
    pub(super) fn exclusive(index: u32) -> Self {
        Self(Self::EXCLUSIVE_BIT | u64::from(index))
    }

    /// Only the event at `index` can be due. No event is waiting.
    #[inline]
    pub(super) fn next(index: u32) -> Self {
        Self(Self::NEXT_BIT | u64::from(index))
    }

    /// Like [`Self::next`], for an event that needs a hardware filter in software.
    #[inline]
    pub(super) fn next_filtered(index: u32) -> Self {
        Self(Self::next(index).0 | Self::FILTERED_BIT)
    }

    /// Returns the mask of the event that [`Self::next_filtered`] was given.
    #[inline]
    pub(super) fn next_mask(self) -> u64 {
        bit(self.index() & !(Self::FILTERED_BIT as u32))
    }

    #[inline]
    pub(super) fn is_exclusive(self) -> bool {
        self.0 & Self::EXCLUSIVE_BIT != 0
    }

    #[inline]
    pub(super) fn is_next(self) -> bool {
        self.0 & Self::NEXT_BIT != 0
    }

    /// Returns the argument of [`Self::exclusive`] or [`Self::next`].
    #[inline]
    pub(super) fn index(self) -> u32 {
        (self.0 & Self::INDEX_MASK) as u32
    }
}

/// An [`ArmState`] that is shared with NMIs.
#[derive(Debug)]
pub(super) struct AtomicArmState<A>(A);

impl<A: LocalAtomic> AtomicArmState<A> {
    #[inline]
    pub(super) fn load(&self) -> ArmState {
        ArmState(self.0.load())
    }

    #[inline]
    pub(super) fn store(&self, state: ArmState) {
        self.0.store(state.0);
    }
}

/// The overflows that were handled in one time slice.
#[derive(Debug)]
pub(super) struct SliceNmis<A> {
    pub(super) count: A,
    pub(super) handler_ns: A,
}

/// In `UnitState::flags`: a call outside NMI context is updating the unit.
pub(super) const IN_UPDATE: u64 = 1;
/// In `UnitState::flags`: the NMI handler is handling an overflow.
pub(super) const IN_NMI: u64 = 2;

/// The state of unit `U` on one CPU. A mask has one bit for each index of the event table.
#[derive(Debug)]
pub struct UnitState<U, A> {
    pub(super) arm_state: AtomicArmState<A>,
    /// `IN_UPDATE` and `IN_NMI`.
    pub(super) flags: A,
    /// The started events that are being counted.
    pub(super) active_mask: A,
    /// The started events that are not: between updates, those that wait for their time slice.
    pub(super) waiting_mask: A,
    /// Nonzero if the current time slice is for events that count ops.
    pub(super) slice_counts_ops: A,
    /// The NMIs of the last slice for cycles, and of the last slice for ops.
    pub(super) slice_nmis: [SliceNmis<A>; 2],
    /// The virtual count at which the counter overflows, or at which it was saved for suspend.
    pub(super) overflow_count: A,
    /// With `ArmState::next`, the earliest deadline of the other events.
    pub(super) second_deadline: A,
    /// The events that an NMI tried to stop during an update.
    pub(super) pending_stop_mask: A,
    /// The time of the last stop that may have left an NMI pending, or 0.
    pub(super) last_stop_jiffies: A,
    /// The time at which the unit last claimed an NMI, or 0. In the handler, it is the handler's start.
    pub(super) last_handled_tsc: A,
    /// The sequence number of the overflow that the last poll found unhandled, or 0.
    pub(super) unhandled_overflow: A,
    /// The statistics for debugfs.
    pub stats: Stats,
    unit: PhantomData<fn() -> U>,
}

impl<U, A: LocalAtomic> UnitState<U, A> {
    /// Returns the state of an idle unit.
    pub const fn new() -> Self {
        Self {
            arm_state: AtomicArmState(A::ZERO),
            flags: A::ZERO,
            active_mask: A::ZERO,
            waiting_mask: A::ZERO,
            slice_counts_ops: A::ZERO,
            slice_nmis: [const {
                SliceNmis {
                    count: A::ZERO,
                    handler_ns: A::ZERO,
                }
            }; 2],
            overflow_count: A::ZERO,
            second_deadline: A::ZERO,
            pending_stop_mask: A::ZERO,
            last_stop_jiffies: A::ZERO,
            last_handled_tsc: A::ZERO,
            unhandled_overflow: A::ZERO,
            stats: Stats::new(),
            unit: PhantomData,
        }
    }
}

impl<U, A: LocalAtomic> Default for UnitState<U, A> {
    fn default() -> Self {
        Self::new()
    }
}

/// Runs the events of unit `U` on the current CPU. See the [module documentation](super).
pub struct Multiplexer<'a, U, P: Platform> {
    pub(super) state: &'a UnitState<U, P::Atomic>,
    pub(super) platform: P,
}

impl<U, P: Platform> Clone for Multiplexer<'_, U, P> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<U, P: Platform> Copy for Multiplexer<'_, U, P> {}

/// The events in a mask, each with its index.
pub(super) struct Events<P> {
    platform: P,
    mask: u64,
}

impl<P: Platform> Iterator for Events<P> {
    type Item = (u32, P::Event);

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        let index = NonZeroU64::new(self.mask)?.trailing_zeros();
        self.mask &= self.mask.wrapping_sub(1);
        Some((index, self.platform.event(index)?))
    }
}

/// Returns the mask of the event at `index`.
#[inline]
pub(super) fn bit(index: u32) -> u64 {
    1u64.wrapping_shl(index)
}

impl<'a, U: UnitType, P: Platform> Multiplexer<'a, U, P> {
    /// Combines `state` with the `platform` of the same CPU.
    #[inline]
    pub fn new(state: &'a UnitState<U, P::Atomic>, platform: P) -> Self {
        Self { state, platform }
    }

    /// Calls `slow_path` out of line.
    ///
    /// The fields are passed separately so that they stay in registers. Passing `self` would make
    /// the fast path of the caller store it on the stack.
    #[inline]
    pub(super) fn call_out_of_line<T>(self, slow_path: impl FnOnce(Self, T), argument: T) {
        #[inline(never)]
        fn call<'a, U, P: Platform, T>(
            state: &'a UnitState<U, P::Atomic>,
            platform: P,
            argument: T,
            slow_path: impl FnOnce(Multiplexer<'a, U, P>, T),
        ) {
            slow_path(Multiplexer { state, platform }, argument);
        }
        call(self.state, self.platform, argument, slow_path);
    }

    #[inline]
    pub(super) fn is_armed(self) -> bool {
        self.state.arm_state.load() != ArmState::DISARMED
    }

    #[inline]
    pub(super) fn is_active(self, event: P::Event) -> bool {
        self.state.active_mask.load() & bit(event.index()) != 0
    }

    #[inline]
    pub(super) fn is_started(self, event: P::Event) -> bool {
        // An NMI can move an event from waiting to active, but not back, so the order matters.
        self.state.waiting_mask.load() & bit(event.index()) != 0 || self.is_active(event)
    }

    /// Returns the events in `mask`, each with its index.
    #[inline]
    pub(super) fn events(self, mask: u64) -> Events<P> {
        Events {
            platform: self.platform,
            mask,
        }
    }

    /// Stores `value` in `active_mask` or `waiting_mask`, while the counter is stopped.
    ///
    /// The unit is armed only if this is a nested call from the NMI handler, which then must not
    /// re-arm through a fast path.
    #[inline]
    pub(super) fn update_mask(self, mask: &P::Atomic, value: u64) {
        mask.store(value);
        if self.is_armed() {
            self.state.arm_state.store(ArmState::SHARED);
        }
    }

    /// Stops `event` if it is started, while the counter is stopped at `now`.
    #[inline]
    pub(super) fn deactivate_event(self, event: P::Event, now: u64) {
        let (state, event_bit) = (self.state, bit(event.index()));
        if self.is_active(event) {
            self.update_mask(&state.active_mask, state.active_mask.load() & !event_bit);
            event.pause(now);
        } else {
            self.update_mask(&state.waiting_mask, state.waiting_mask.load() & !event_bit);
        }
    }

    /// Deactivates the events in `pending_stop_mask`, while the counter is stopped at `now`.
    #[cold]
    #[inline(never)]
    pub(super) fn apply_pending_stops(self, now: u64) {
        let pending_mask = self.state.pending_stop_mask.load();
        for (_, event) in self.events(pending_mask) {
            self.deactivate_event(event, now);
        }
        // If an NMI has added an event, the mask stays, and the caller applies all of it again.
        self.state.pending_stop_mask.try_cmpxchg(pending_mask, 0);
    }
}
