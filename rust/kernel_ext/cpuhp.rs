// SPDX-License-Identifier: GPL-2.0

//! CPU hotplug callbacks.
//!
//! C header: `include/linux/cpuhotplug.h`

use crate::{bindings, context::IrqsDisabled};
use kernel::{error::to_result, prelude::*};

/// The callbacks of a dynamic hotplug state (`CPUHP_AP_ONLINE_DYN`).
///
/// Each runs on the CPU that changes state. perf can have events on that CPU during either.
pub trait Callbacks: 'static {
    /// Called when the CPU has come online, and for each online CPU at registration.
    fn online(irqs_disabled: IrqsDisabled<'_>);

    /// Called before the CPU goes offline, and for each online CPU when the registration is dropped.
    fn offline(irqs_disabled: IrqsDisabled<'_>);
}

/// A hotplug state, which is removed on drop.
///
/// # Invariants
///
/// `state` was returned by `__cpuhp_setup_state()` and has not been removed.
pub struct Registration {
    state: c_int,
}

impl Registration {
    /// Registers the callbacks of `T`. `name` appears in `/sys/devices/system/cpu/hotplug/states`.
    pub fn new<T: Callbacks>(name: &'static CStr) -> Result<Self> {
        // SAFETY: `name` and the callbacks are static.
        let state = unsafe {
            bindings::__cpuhp_setup_state(
                bindings::cpuhp_state_CPUHP_AP_ONLINE_DYN,
                name.as_char_ptr(),
                true,
                Some(online_callback::<T>),
                Some(offline_callback::<T>),
                false,
            )
        };
        to_result(state)?;
        // INVARIANT: A result that is not negative is the state that was allocated.
        Ok(Self { state })
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        // SAFETY: The state is registered by the type invariant.
        unsafe { bindings::__cpuhp_remove_state(self.state, true) };
    }
}

extern "C" fn online_callback<T: Callbacks>(_cpu: c_uint) -> c_int {
    IrqsDisabled::with(T::online);
    0
}

extern "C" fn offline_callback<T: Callbacks>(_cpu: c_uint) -> c_int {
    IrqsDisabled::with(T::offline);
    0
}
