// SPDX-License-Identifier: GPL-2.0

//! An event that is on the current CPU.

pub(crate) mod init;

use crate::{cpu_events::MAX_COUNTERS, pmu::Pmu};
use core::{cell::UnsafeCell, marker::PhantomData, mem::offset_of, ptr::NonNull};
use kernel_ext::{
    context::{InterruptContext, IrqsDisabled},
    local64::Local64,
};
use perf_bindings as bindings;

/// `perf_event::owner` of an event that the kernel created. `kernel/events/core.c` defines it
/// privately, so no assertion can check it.
const TASK_TOMBSTONE: usize = usize::MAX;

/// What `perf_event::pmu_private` points to, from `pmu::event_init` until `perf_event::destroy`.
#[repr(C)]
pub(crate) struct EventPrivate<T: Pmu> {
    /// The registers that perf is given with an exact sample. Only NMI handlers access them.
    pub(crate) sample_regs: UnsafeCell<bindings::pt_regs>,
    pub(crate) data: T::EventData,
    /// The event's index in the table of the CPU that it was last added to.
    pub(crate) index: Local64,
    /// The event's parent if it was inherited, and otherwise the event itself. A parent outlives its
    /// children.
    pub(crate) primary_event: *const bindings::perf_event,
}

impl<T: Pmu> EventPrivate<T> {
    pub(crate) fn new(data: T::EventData, primary_event: *const bindings::perf_event) -> Self {
        Self {
            sample_regs: UnsafeCell::new(pin_init::zeroed()),
            data,
            index: Local64::new(0),
            primary_event,
        }
    }

    /// # Safety
    ///
    /// `event_init` of `T` must have accepted `event`, which must not be destroyed during `'a`.
    #[inline]
    pub(crate) unsafe fn from_event<'a>(event: *const bindings::perf_event) -> &'a Self {
        // SAFETY: `event_init` stored this pointer, and only `destroy` frees it.
        unsafe { &*(*event).pmu_private.cast::<Self>() }
    }
}

/// Three consecutive fields of `struct hw_perf_event`. bindgen nests the last two in anonymous types.
#[repr(C)]
struct PeriodFields {
    sample_period: u64,
    last_period: u64,
    period_left: u64,
}

impl PeriodFields {
    const OFFSET: usize = offset_of!(bindings::perf_event, hw.sample_period);

    #[inline]
    fn from_event(event: *mut bindings::perf_event) -> *mut Self {
        event.wrapping_byte_add(Self::OFFSET).cast()
    }
}

/// Defines the getter and the setter of a field of [`PeriodFields`].
macro_rules! period_accessors {
    ($(#[$doc:meta])* $field:ident, $setter:ident) => {
        $(#[$doc])*
        #[inline]
        pub fn $field(self) -> u64 {
            let fields = PeriodFields::from_event(self.as_raw());
            // SAFETY: The event is valid, and this is the kernel's `READ_ONCE()`.
            unsafe { (&raw const (*fields).$field).read_volatile() }
        }

        #[doc = concat!("Sets [`Self::", stringify!($field), "`].")]
        #[inline]
        pub fn $setter(self, value: u64) {
            let fields = PeriodFields::from_event(self.as_raw());
            // SAFETY: The event is valid, and this is the kernel's `WRITE_ONCE()`. perf only does
            // arithmetic on the field, so any value is valid.
            unsafe { (&raw mut (*fields).$field).write_volatile(value) }
        }
    };
}

/// A `struct perf_event` of the PMU `T` that is active on the current CPU.
///
/// # Invariants
///
/// `raw` is valid for `'a`, `private` is its private data, and interrupts are disabled for `'a`. If
/// driver code can reach `self`, the event is in the current CPU's table or is being added to it.
///
/// # Examples
///
/// An event cannot be kept after the callback that received it:
///
/// ```compile_fail,E0521
/// use perf::{Event, Pmu};
///
/// fn keep_event<T: Pmu>(event: Event<'_, T>, keep: fn(Event<'static, T>)) {
///     keep(event);
/// }
/// ```
pub struct Event<'a, T: Pmu> {
    raw: NonNull<bindings::perf_event>,
    private: &'a EventPrivate<T>,
    irqs_disabled: PhantomData<IrqsDisabled<'a>>,
}

impl<T: Pmu> Clone for Event<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T: Pmu> Copy for Event<'_, T> {}

impl<'a, T: Pmu> Event<'a, T> {
    /// # Safety
    ///
    /// `raw` must be an event of `T` for which the type invariants hold.
    #[inline]
    pub(crate) unsafe fn from_raw(raw: NonNull<bindings::perf_event>) -> Self {
        // INVARIANT: The caller guarantees it.
        Self {
            raw,
            // SAFETY: The event belongs to `T` and is valid for `'a`.
            private: unsafe { EventPrivate::from_event(raw.as_ptr()) },
            irqs_disabled: PhantomData,
        }
    }

    #[inline]
    pub(crate) fn as_raw(self) -> *mut bindings::perf_event {
        self.raw.as_ptr()
    }

    #[inline]
    pub(crate) fn private(self) -> &'a EventPrivate<T> {
        self.private
    }

    /// Returns the result of [`PmuOps::event_init`](crate::PmuOps::event_init).
    #[inline]
    pub fn data(self) -> &'a T::EventData {
        &self.private.data
    }

    /// Returns the event's index on this CPU, which is less than [`Pmu::NUM_COUNTERS`].
    #[inline]
    pub fn index(self) -> u32 {
        let index = self.private.index.load();
        // SAFETY: The field is 0, or an index at which the table has stored the event.
        unsafe { core::hint::assert_unchecked(index < MAX_COUNTERS.into()) };
        index as u32
    }

    period_accessors!(
        /// Returns `hw.sample_period`, the length that perf requests for the next period.
        sample_period, set_sample_period
    );
    period_accessors!(
        /// Returns `hw.last_period`, the length of the current period.
        last_period, set_last_period
    );
    period_accessors!(
        /// Returns `hw.period_left`, the rest of the current period. To discard that period, perf
        /// stops the event and sets this to 0.
        period_left, set_period_left
    );

    /// Adds `delta` to the count that `read(2)` returns, atomically against NMIs.
    #[inline]
    pub fn add_count(self, delta: u64) {
        const COUNT_OFFSET: usize = offset_of!(bindings::perf_event, count);
        // SAFETY: The event is valid, and `count` is a `local64_t`.
        unsafe { Local64::add_to_field::<_, COUNT_OFFSET>(self.as_raw(), delta) };
    }

    /// Keeps the next overflow from changing the period of an event in frequency mode.
    ///
    /// perf derives the period from the time since `hw.freq_time_stamp`, unless that is more than
    /// two ticks. This sets the time stamp to 0.
    #[inline]
    pub fn reset_freq_time_stamp(self) {
        // SAFETY: The event is valid, and this is the kernel's `WRITE_ONCE()`. perf only does
        // arithmetic on the field.
        unsafe { (&raw mut (*self.as_raw()).hw.freq_time_stamp).write_volatile(0) };
    }

    /// Counts an overflow that produced no sample toward throttling and frequency adjustment.
    ///
    /// perf may call [`PmuOps::stop`](crate::PmuOps::stop) and
    /// [`PmuOps::start`](crate::PmuOps::start) before this returns. Returns `true` if perf has
    /// throttled the event, which must then stay stopped.
    #[inline]
    pub fn account_interrupt(self, _: InterruptContext<'_>) -> bool {
        // SAFETY: The event is active on this CPU, and its registration has resolved the symbol.
        unsafe { bindings::perf_event_account_interrupt(self.as_raw()) != 0 }
    }

    /// Returns whether the event's samples go to a ring buffer.
    #[inline]
    pub fn has_ring_buffer(self) -> bool {
        // SAFETY: The primary event is valid. Other CPUs write this field, hence `READ_ONCE()`.
        !unsafe { (&raw const (*self.private.primary_event).rb).read_volatile() }.is_null()
    }

    /// Returns whether a BPF program or an in-kernel callback receives the event's samples.
    #[inline]
    pub(crate) fn has_overflow_handler(self) -> bool {
        // SAFETY: Both events are valid. Other CPUs write these fields, hence `READ_ONCE()`.
        unsafe {
            !(&raw const (*self.as_raw()).prog).read_volatile().is_null()
                || (&raw const (*self.private.primary_event).owner)
                    .read_volatile()
                    .addr()
                    == TASK_TOMBSTONE
        }
    }

    /// Copies the count and the times to `struct perf_event_mmap_page`.
    #[inline]
    pub(crate) fn update_userpage(self) {
        // SAFETY: The event is on this CPU, and the function can be called in any context.
        unsafe { bindings::perf_event_update_userpage(self.as_raw()) }
    }
}
