// SPDX-License-Identifier: GPL-2.0

//! Logging from contexts in which the `pr_*!` macros cannot be used.
//!
//! C headers: `include/linux/printk.h`, `include/linux/irq_work.h`

use crate::{bindings, context::NmiContext};
use core::sync::atomic::{AtomicBool, Ordering::Relaxed};
use kernel::{prelude::*, types::Opaque};

/// Logs `message` as a warning, with a newline appended.
///
/// In an NMI, `printk()` writes to its lockless buffer and defers the consoles. Unlike `pr_warn!`,
/// this runs no formatting code of `core`, whose stack use and indirect calls cannot be checked.
#[inline]
pub fn print_warning(_: NmiContext<'_>, message: &CStr) {
    // SAFETY: `message` is a C string.
    unsafe { bindings::print_warning(message.as_char_ptr()) };
}

/// A warning that is logged at most once, and that can be raised in any context.
///
/// `printk()` can wake a task, and so deadlock if the caller holds a runqueue lock. This type prints
/// from an `irq_work` instead.
///
/// # Invariants
///
/// `work` is initialised, with `work_callback` as its function.
#[pin_data(PinnedDrop)]
pub struct DeferredWarning {
    message: &'static CStr,
    is_raised: AtomicBool,
    #[pin]
    work: Opaque<bindings::irq_work>,
}

// SAFETY: An `irq_work` belongs to no thread.
unsafe impl Send for DeferredWarning {}
// SAFETY: `irq_work_queue()` claims the work atomically.
unsafe impl Sync for DeferredWarning {}

impl DeferredWarning {
    /// Creates the warning. A newline is appended to `message`, and no prefix is added.
    pub fn new(message: &'static CStr) -> impl PinInit<Self> {
        pin_init!(Self {
            message,
            is_raised: AtomicBool::new(false),
            work <- Opaque::ffi_init(|work| {
                // SAFETY: `work` is valid for writes.
                unsafe { bindings::init_irq_work(work, Some(Self::work_callback)) }
            }),
        })
    }

    /// Logs the warning once interrupts are enabled, unless it has been raised before.
    #[inline]
    pub fn print_once(&self) {
        if !self.is_raised.load(Relaxed) && !self.is_raised.swap(true, Relaxed) {
            // SAFETY: `work` is initialised and pinned, and `drop` waits for it.
            unsafe { bindings::irq_work_queue(self.work.get()) };
        }
    }

    /// # Safety
    ///
    /// `work` must point to the field of that name in a live `Self`.
    unsafe extern "C" fn work_callback(work: *mut bindings::irq_work) {
        // SAFETY: The caller guarantees that `work` is embedded in `Self`.
        let this = unsafe { &*kernel::container_of!(Opaque::cast_from(work), Self, work) };
        // SAFETY: `message` is a C string.
        unsafe { bindings::print_warning(this.message.as_char_ptr()) };
    }
}

#[pinned_drop]
impl PinnedDrop for DeferredWarning {
    fn drop(self: Pin<&mut Self>) {
        // SAFETY: `work` is initialised by the type invariant.
        unsafe { bindings::irq_work_sync(self.work.get()) };
    }
}
