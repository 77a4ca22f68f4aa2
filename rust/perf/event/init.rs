// SPDX-License-Identifier: GPL-2.0

//! An event that is being initialised.

use super::{EventPrivate, PeriodFields};
use crate::{attr::Attr, pmu::Pmu};
use core::marker::PhantomData;
use perf_bindings as bindings;

/// The argument of [`PmuOps::event_init`](crate::PmuOps::event_init).
///
/// # Invariants
///
/// perf is calling `event_init` of `T` for `raw` during all of `'a`. So no other code can reach the
/// event, `pmus_srcu` is held, and so is the mutex of the group leader's context if the event is not
/// the leader.
pub struct EventInit<'a, T: Pmu> {
    raw: *mut bindings::perf_event,
    pmu: PhantomData<&'a mut T>,
}

impl<T: Pmu> EventInit<'_, T> {
    /// # Safety
    ///
    /// The type invariants must hold for `raw`.
    pub(crate) unsafe fn from_raw(raw: *mut bindings::perf_event) -> Self {
        Self {
            raw,
            pmu: PhantomData,
        }
    }

    /// Returns the event's attributes.
    pub fn attr(&self) -> Attr<'_> {
        // SAFETY: The event is valid, and changes only through `&mut self`.
        Attr(unsafe { &(*self.raw).attr })
    }

    /// Returns the data of the event that this one is inherited from.
    ///
    /// The parent was validated with its opener's credentials. The current task, which is forking,
    /// may have others.
    pub fn parent(&self) -> Option<&T::EventData> {
        // SAFETY: The event is valid, and its parent, if any, outlives this call. perf revokes an
        // event only after a grace period of `pmus_srcu`, so if the parent has this PMU, then its
        // private data is alive and has this type.
        unsafe {
            let parent = (*self.raw).parent;
            (!parent.is_null() && (*parent).pmu == (*self.raw).pmu)
                .then(|| &EventPrivate::<T>::from_event(parent).data)
        }
    }

    /// Returns the number of this PMU's events in the group that the event is about to join.
    pub fn group_event_count(&self) -> u32 {
        // SAFETY: The event is valid.
        let (leader, pmu) = unsafe { ((*self.raw).group_leader, (*self.raw).pmu) };
        if leader == self.raw {
            return 0;
        }
        let (mut member, mut event_count) = (leader, 0u32);
        loop {
            // SAFETY: `sibling_list` links the valid events of a group in a ring, and the mutex that
            // protects it is held.
            unsafe {
                event_count = event_count.saturating_add(((*member).pmu == pmu).into());
                let next = (*member).sibling_list.next;
                member = kernel::container_of!(next, bindings::perf_event, sibling_list);
            }
            if member == leader {
                return event_count;
            }
        }
    }

    /// Returns whether the event was opened on another PMU, which forwarded it to this one. It is
    /// `false` for every inherited event.
    pub fn is_forwarded(&self) -> bool {
        // SAFETY: The event is valid.
        unsafe { (*self.raw).orig_type != (*self.raw).attr.type_ }
    }

    /// Returns whether the current task may profile the kernel: `perf_allow_kernel()`.
    pub fn allow_kernel(&self) -> bool {
        // SAFETY: The event is valid, and `event_init` runs in task context.
        unsafe { bindings::can_profile_kernel(self.raw) }
    }

    /// Sets `hw.sample_period`, `hw.last_period` and `hw.period_left` to `period`.
    pub fn set_period(&mut self, period: u64) {
        let fields = PeriodFields {
            sample_period: period,
            last_period: period,
            period_left: period,
        };
        // SAFETY: The event is valid, and no other code can reach it.
        unsafe { PeriodFields::from_event(self.raw).write(fields) };
    }

    /// Sets `attr.sample_period` if the event has neither a period nor a frequency, which makes it a
    /// sampling event.
    pub fn set_default_sample_period(&mut self, sample_period: u64) {
        if self.attr().sample_period_or_freq() == 0 && !self.attr().freq() {
            // SAFETY: No other code can reach the event, and perf has not yet acted on the field.
            unsafe { (*self.raw).attr.__bindgen_anon_1.sample_period = sample_period };
        }
    }

    /// Clears `attr.freq` and sets `attr.sample_period`, so that perf does not adjust the period.
    ///
    /// This is for a driver that converts a frequency to a period itself. Inherited events copy the
    /// new attributes, and `PERF_EVENT_IOC_PERIOD` treats its argument as a period. Call
    /// [`set_period`](Self::set_period) too.
    pub fn clear_freq(&mut self, sample_period: u64) {
        // SAFETY: No other code can reach the event, and perf counts it as a frequency event only
        // after `event_init`. `perf_swevent_init_hrtimer()` makes the same change.
        unsafe {
            (*self.raw).attr.set_freq(0);
            (*self.raw).attr.__bindgen_anon_1.sample_period = sample_period;
        }
    }
}
