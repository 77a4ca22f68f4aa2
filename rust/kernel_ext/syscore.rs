// SPDX-License-Identifier: GPL-2.0

//! System core operations: the last callbacks before system suspend, and the first after it.
//!
//! C header: `include/linux/syscore_ops.h`

use crate::{bindings, context::IrqsDisabled};
use kernel::{prelude::*, types::Opaque};

/// `struct syscore_ops`. Both callbacks run on the boot CPU while all other CPUs are offline.
pub trait Operations: 'static {
    /// Called before the CPU loses its state.
    fn suspend(irqs_disabled: IrqsDisabled<'_>);

    /// Called after wakeup, before interrupts are enabled again.
    fn resume(irqs_disabled: IrqsDisabled<'_>);
}

/// Registered [`Operations`], which are unregistered on drop.
///
/// # Invariants
///
/// `syscore` is registered.
#[pin_data(PinnedDrop)]
pub struct Registration {
    #[pin]
    syscore: Opaque<bindings::syscore_registration>,
}

// SAFETY: The kernel locks the list that `syscore` is on, and any thread can unregister it.
unsafe impl Send for Registration {}
// SAFETY: No method takes `&self`.
unsafe impl Sync for Registration {}

impl Registration {
    /// Registers the operations of `T`.
    pub fn new<T: Operations>() -> impl PinInit<Self> {
        pin_init!(Self {
            syscore <- Opaque::ffi_init(|syscore| {
                let (suspend, resume) = (suspend_callback::<T>, resume_callback::<T>);
                // SAFETY: `syscore` is valid for writes. It is pinned, and `drop` unregisters it.
                unsafe { bindings::syscore_register(syscore, Some(suspend), Some(resume)) };
            }),
        })
    }
}

#[pinned_drop]
impl PinnedDrop for Registration {
    fn drop(self: Pin<&mut Self>) {
        // SAFETY: `syscore` is registered by the type invariant.
        unsafe { bindings::syscore_unregister(self.syscore.get()) };
    }
}

extern "C" fn suspend_callback<T: Operations>(_data: *mut c_void) -> c_int {
    IrqsDisabled::with(T::suspend);
    0
}

extern "C" fn resume_callback<T: Operations>(_data: *mut c_void) {
    IrqsDisabled::with(T::resume);
}
