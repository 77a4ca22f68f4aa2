// SPDX-License-Identifier: GPL-2.0

//! A timer on each online CPU that never wakes that CPU.
//!
//! C header: `include/linux/timer.h`

use crate::{bindings, context::IrqsDisabled, cpuhp, percpu::PerCpu, time};
use core::{cell::UnsafeCell, marker::PhantomData, mem::MaybeUninit};
use kernel::prelude::*;

/// A pinned, deferrable `struct timer_list`. Declare it with [`per_cpu!`](crate::per_cpu).
///
/// # Invariants
///
/// It is either all zeroes or set up. Only its own CPU accesses it, with interrupts disabled.
pub struct DeferrableTimer(UnsafeCell<MaybeUninit<bindings::timer_list>>);

// SAFETY: The type has no method that accesses the timer.
unsafe impl Sync for DeferrableTimer {}

impl DeferrableTimer {
    /// Creates a timer that is not started.
    #[allow(clippy::new_without_default, reason = "it only initialises statics")]
    pub const fn new() -> Self {
        Self(UnsafeCell::new(MaybeUninit::zeroed()))
    }
}

/// Work that each CPU repeats while its tick runs.
pub trait Poll: 'static {
    /// Returns the timers that call [`poll`](Self::poll).
    fn timers() -> &'static PerCpu<DeferrableTimer>;

    /// Does the work for the current CPU, and returns the number of jiffies until the next call.
    fn poll(irqs_disabled: IrqsDisabled<'_>) -> u64;
}

/// Starts polling on each CPU that is or comes online, until the result is dropped.
///
/// `name` is that of the hotplug state.
pub fn register<T: Poll>(name: &'static CStr) -> Result<cpuhp::Registration> {
    cpuhp::Registration::new::<Poller<T>>(name)
}

struct Poller<T>(PhantomData<T>);

impl<T: Poll> Poller<T> {
    fn this_cpu_timer(irqs_disabled: IrqsDisabled<'_>) -> *mut bindings::timer_list {
        T::timers().get(irqs_disabled).0.get().cast()
    }

    /// # Safety
    ///
    /// `timer` must be the current CPU's timer and set up, and interrupts must be disabled.
    unsafe extern "C" fn poll_and_restart(timer: *mut bindings::timer_list) {
        // SAFETY: The caller guarantees both.
        unsafe {
            let delay_jiffies = T::poll(IrqsDisabled::assume_disabled());
            let expiry = time::jiffies().wrapping_add(delay_jiffies);
            bindings::mod_timer(timer, expiry as c_ulong);
        }
    }
}

impl<T: Poll> cpuhp::Callbacks for Poller<T> {
    fn online(irqs_disabled: IrqsDisabled<'_>) {
        let timer = Self::this_cpu_timer(irqs_disabled);
        // SAFETY: The helper accepts a timer that is all zeroes or set up. It sets `TIMER_IRQSAFE`
        // and `TIMER_PINNED`, and `offline` deletes the timer before the kernel would migrate it, so
        // the timer core meets the requirements of `poll_and_restart` too.
        unsafe {
            bindings::timer_setup_deferrable(timer, Some(Self::poll_and_restart));
            Self::poll_and_restart(timer);
        }
    }

    fn offline(irqs_disabled: IrqsDisabled<'_>) {
        // SAFETY: `online` has set up the timer. Its callback is not running, because it runs on this
        // CPU with interrupts disabled.
        unsafe { bindings::timer_delete(Self::this_cpu_timer(irqs_disabled)) };
    }
}
