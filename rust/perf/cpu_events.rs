// SPDX-License-Identifier: GPL-2.0

//! The table of events that a PMU has on one CPU, and the order in which `pmu::add` and `pmu::del`
//! update it and call the driver.
//!
//! An NMI can arrive between any two of these steps and call `pmu::stop` or `pmu::read`. This file
//! depends on `core` alone, so that tests can include it and inject an NMI at each step.

/// The capacity of an event table, and so the limit for a PMU's number of counters.
pub const MAX_COUNTERS: u32 = 16;

/// A 64-bit value whose loads and stores an NMI on the same CPU observes in program order.
pub(crate) trait Atomic {
    /// The initial value, 0.
    const ZERO: Self;

    fn load(&self) -> u64;
    fn store(&self, value: u64);
}

/// An event, together with the callbacks of its driver.
pub(crate) trait TableEvent: Copy {
    type Error;

    /// How many entries of the table the PMU uses. At most [`MAX_COUNTERS`].
    const NUM_COUNTERS: u32;

    /// Returns the non-zero value that identifies the event in the table.
    fn id(self) -> u64;
    /// Returns the index that [`Self::set_index`] last stored, or any value before that.
    fn index(self) -> u32;
    fn set_index(self, index: u32);

    /// Asks the driver to accept the event, which is in the table already. `other_mask` has a bit
    /// for the index of each other event.
    fn add(self, other_mask: u32) -> Result<(), Self::Error>;
    /// Tells the driver that the table is full, and returns the error for `pmu::add`.
    fn handle_no_free_counter(self) -> Self::Error;
    fn start(self);
    fn stop(self);
    fn read(self);
    fn update_userpage(self);
}

/// The events between `pmu::add` and `pmu::del` on one CPU.
///
/// perf calls neither of those in an NMI, so updates of the table never interrupt each other.
#[repr(C)]
pub(crate) struct EventTable<A> {
    used_mask: A,
    /// The [`TableEvent::id`] at each index, or 0.
    ids: [A; MAX_COUNTERS as usize],
}

impl<A: Atomic> EventTable<A> {
    pub(crate) const fn new() -> Self {
        Self {
            used_mask: A::ZERO,
            ids: [const { A::ZERO }; MAX_COUNTERS as usize],
        }
    }

    /// Returns a mask with a bit for each index that holds an event.
    #[inline]
    pub(crate) fn used_mask(&self) -> u32 {
        self.used_mask.load() as u32
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.used_mask.load() == 0
    }

    /// Returns the [`TableEvent::id`] of the event at `index`.
    #[inline]
    pub(crate) fn get(&self, index: u32) -> Option<u64> {
        Some(self.ids.get(index as usize)?.load()).filter(|&id| id != 0)
    }

    /// `pmu::add`. Inserts `event` at the lowest free index, and starts it if `start` is set.
    ///
    /// `other_mask` must be [`Self::used_mask`]. The caller passes it so that it can be a constant.
    #[inline(always)]
    pub(crate) fn add<E: TableEvent>(
        &self,
        event: E,
        other_mask: u32,
        start: bool,
    ) -> Result<(), E::Error> {
        const { assert!(E::NUM_COUNTERS >= 1 && E::NUM_COUNTERS <= MAX_COUNTERS) };
        self.insert_event(event, other_mask)?;
        if start {
            event.start();
        }
        Ok(())
    }

    /// `pmu::del`, for an event that [`Self::add`] accepted.
    ///
    /// Only this updates the user page. These PMUs have no counter that user space can read, so the
    /// page can give only the count of an event that is not running.
    #[inline(always)]
    pub(crate) fn del(&self, event: impl TableEvent) {
        event.stop();
        self.remove_event(event);
        event.update_userpage();
    }

    /// `pmu::start`.
    #[inline(always)]
    pub(crate) fn start(&self, event: impl TableEvent) {
        if self.contains(event) {
            event.start();
        }
    }

    /// `pmu::stop`.
    #[inline(always)]
    pub(crate) fn stop(&self, event: impl TableEvent) {
        if self.contains(event) {
            event.stop();
        }
    }

    /// `pmu::read`.
    #[inline]
    pub(crate) fn read(&self, event: impl TableEvent) {
        if self.contains(event) {
            event.read();
        }
    }

    /// Returns whether `event` is in the table.
    ///
    /// perf marks an event active before `pmu::add` and inactive after `pmu::del`, so an NMI can
    /// stop or read an event whose index is stale.
    #[inline]
    pub(crate) fn contains(&self, event: impl TableEvent) -> bool {
        self.get(event.index()) == Some(event.id())
    }

    #[inline]
    fn insert_event<E: TableEvent>(&self, event: E, other_mask: u32) -> Result<(), E::Error> {
        let index = other_mask.trailing_ones();
        let entry = match self.ids.get(index as usize) {
            Some(entry) if index < E::NUM_COUNTERS => entry,
            _ => return Err(event.handle_no_free_counter()),
        };
        entry.store(event.id());
        event.set_index(index);
        self.used_mask
            .store((other_mask | 1u32.wrapping_shl(index)).into());
        event
            .add(other_mask)
            .inspect_err(|_| self.remove_event(event))
    }

    #[inline]
    fn remove_event(&self, event: impl TableEvent) {
        let index = event.index() % MAX_COUNTERS;
        if let Some(entry) = self.ids.get(index as usize) {
            entry.store(0);
        }
        self.used_mask.store(self.used_mask.load() & !(1 << index));
    }
}
