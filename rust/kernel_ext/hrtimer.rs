// SPDX-License-Identifier: GPL-2.0

//! A high-resolution timer for each CPU.
//!
//! `kernel::time::hrtimer` starts a timer by taking ownership of a pointer, and cancels it when the
//! resulting handle is dropped. Neither fits a callback of the scheduler, which has only `&self`.
//!
//! C header: `include/linux/hrtimer.h`

use crate::{
    arch, bindings,
    context::{InterruptContext, IrqsDisabled},
    percpu,
};
use core::{marker::PhantomPinned, ptr::NonNull};
use kernel::prelude::*;

/// The callback of a [`PerCpuTimer`].
pub trait TimerCallback: Send + Sync + 'static {
    /// Called in hard IRQ context, on the CPU that started the timer.
    ///
    /// `interrupt` is `None` if the kernel recorded no registers for this IRQ, which is the case
    /// for a tick broadcast. Returns the delay from now until the next call, in nanoseconds, or
    /// `None` to leave the timer stopped.
    fn run(
        &self,
        irqs_disabled: IrqsDisabled<'_>,
        interrupt: Option<InterruptContext<'_>>,
    ) -> Option<u64>;
}

/// One CPU's part of a [`PerCpuTimer`].
#[repr(C)]
struct CpuTimer<T: TimerCallback> {
    timer: bindings::hrtimer,
    owner: *const PerCpuTimer<T>,
}

/// One pinned, hard-IRQ `struct hrtimer` for each CPU. All are cancelled on drop.
///
/// When a CPU goes offline, the kernel moves its queued timer to another CPU. It expires there
/// without a call of `T`.
///
/// # Invariants
///
/// `timers` is a per-CPU allocation. Each copy is initialised, and its `owner` points to `self`.
///
/// # Examples
///
/// ```
/// use kernel_ext::{
///     context::{InterruptContext, IrqsDisabled},
///     hrtimer::{PerCpuTimer, TimerCallback},
/// };
///
/// const INTERVAL_NS: u64 = 1_000_000;
///
/// struct Poll;
///
/// impl TimerCallback for Poll {
///     fn run(&self, _: IrqsDisabled<'_>, _: Option<InterruptContext<'_>>) -> Option<u64> {
///         Some(INTERVAL_NS)
///     }
/// }
///
/// fn start_polling(timer: &PerCpuTimer<Poll>, irqs_disabled: IrqsDisabled<'_>) {
///     if !timer.is_queued(irqs_disabled) {
///         timer.start(irqs_disabled, INTERVAL_NS);
///     }
/// }
/// ```
#[pin_data(PinnedDrop)]
pub struct PerCpuTimer<T: TimerCallback> {
    callback: T,
    timers: NonNull<CpuTimer<T>>,
    #[pin]
    _pin: PhantomPinned,
}

// SAFETY: Any thread can cancel and free the timers, and `T` is `Send`.
unsafe impl<T: TimerCallback> Send for PerCpuTimer<T> {}
// SAFETY: The hrtimer core locks each timer, and `T` is `Sync`.
unsafe impl<T: TimerCallback> Sync for PerCpuTimer<T> {}

impl<T: TimerCallback> PerCpuTimer<T> {
    /// Allocates the timers, none of which is started.
    pub fn new(callback: T) -> impl PinInit<Self, Error> {
        try_pin_init!(&this in Self {
            callback,
            _pin: PhantomPinned,
            // INVARIANT: `this` is the final address of the value.
            timers: Self::allocate_timers(this.as_ptr())?,
        })
    }

    fn allocate_timers(owner: *const Self) -> Result<NonNull<CpuTimer<T>>> {
        // SAFETY: The size and the alignment are those of a type.
        let timers =
            unsafe { bindings::alloc_percpu(size_of::<CpuTimer<T>>(), align_of::<CpuTimer<T>>()) };
        let timers = NonNull::new(timers.cast::<CpuTimer<T>>()).ok_or(ENOMEM)?;
        for (_, copy) in percpu::for_each_possible_cpu(timers.as_ptr()) {
            // SAFETY: `copy` is part of the new allocation, so it is valid for writes.
            unsafe {
                (*copy).owner = owner;
                bindings::hrtimer_setup_pinned(copy.cast(), Some(Self::timer_callback));
            }
        }
        Ok(timers)
    }

    #[inline]
    fn this_cpu_timer(&self, _: IrqsDisabled<'_>) -> *mut bindings::hrtimer {
        arch::percpu::this_cpu_ptr(self.timers.as_ptr()).cast()
    }

    /// Returns whether this CPU's timer is queued on this CPU. It is not while its callback runs.
    #[inline]
    pub fn is_queued(&self, irqs_disabled: IrqsDisabled<'_>) -> bool {
        // SAFETY: The timer is initialised by the type invariant, and interrupts are disabled.
        unsafe { bindings::hrtimer_is_queued_on_this_cpu(self.this_cpu_timer(irqs_disabled)) }
    }

    /// Makes this CPU's timer expire in `delay_ns` nanoseconds, whether or not it is queued.
    ///
    /// The caller may hold a runqueue lock. This takes the lock of the hrtimer base, so code that
    /// can run in an NMI must not call it.
    #[inline]
    pub fn start(&self, irqs_disabled: IrqsDisabled<'_>, delay_ns: u64) {
        // SAFETY: The timer is initialised by the type invariant, and `drop` cancels it.
        unsafe { bindings::hrtimer_start_pinned(self.this_cpu_timer(irqs_disabled), delay_ns) };
    }

    /// # Safety
    ///
    /// Only the hrtimer core may call this, for a timer that [`Self::allocate_timers`] set up.
    unsafe extern "C" fn timer_callback(
        timer: *mut bindings::hrtimer,
    ) -> bindings::hrtimer_restart {
        // SAFETY: `timer` is the first field of a `CpuTimer`, and its owner's `drop` waits for this
        // call. A hard-IRQ timer runs with interrupts disabled.
        let (this, irqs_disabled) = unsafe {
            (
                &*(*timer.cast::<CpuTimer<T>>()).owner,
                IrqsDisabled::assume_disabled(),
            )
        };
        if timer == this.this_cpu_timer(irqs_disabled) {
            // SAFETY: Unless it is null, `get_irq_regs()` belongs to the IRQ that runs this call.
            let interrupt = unsafe {
                let regs = bindings::get_irq_regs();
                (!regs.is_null()).then(|| InterruptContext::from_regs(regs))
            };
            // `hrtimer_forward()` would warn if `run` had called `start`.
            if let Some(delay_ns) = this.callback.run(irqs_disabled, interrupt) {
                this.start(irqs_disabled, delay_ns);
            }
        }
        // SAFETY: This is `HRTIMER_NORESTART`, whose Rust name and type depend on the kernel version.
        unsafe { core::mem::zeroed() }
    }
}

#[pinned_drop]
impl<T: TimerCallback> PinnedDrop for PerCpuTimer<T> {
    fn drop(self: Pin<&mut Self>) {
        for (_, copy) in percpu::for_each_possible_cpu(self.timers.as_ptr()) {
            // SAFETY: The timer is initialised by the type invariant.
            unsafe { bindings::hrtimer_cancel(copy.cast()) };
        }
        // SAFETY: `timers` is a per-CPU allocation, and no timer in it is queued or running.
        unsafe { bindings::free_percpu(self.timers.as_ptr().cast()) };
    }
}
