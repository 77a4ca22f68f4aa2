// SPDX-License-Identifier: GPL-2.0

//! Detaches a built-in PMU by unregistering it, on kernels where `perf_pmu_unregister()` checks for
//! open events. The module's PMUs then get the same type numbers.

use core::ptr::{null_mut, NonNull};
use kernel::{error::to_result, prelude::*};
use perf_bindings as bindings;

/// Returns whether `pmu` has an open event at this moment.
///
/// # Safety
///
/// `pmu` must be registered.
pub(super) unsafe fn is_busy(pmu: NonNull<bindings::pmu>) -> bool {
    // SAFETY: The PMU is registered, and the first test is the kernel's lockless `list_empty()`.
    unsafe {
        let events = &raw mut (*pmu.as_ptr()).events;
        (&raw const (*events).next).read_volatile() != events
            || bindings::pmu_has_contexts(pmu.as_ptr())
    }
}

/// Unregisters `pmu`. If it has an open event, this fails with `EBUSY` and changes nothing.
///
/// # Safety
///
/// `pmu` must be static and registered, and no other code may unregister or register it.
pub(super) unsafe fn detach(pmu: NonNull<bindings::pmu>) -> Result {
    extern "C" fn do_nothing(_: *mut bindings::perf_event, _: *mut bindings::mm_struct) {}

    // `perf_pmu_unregister()` revokes open events, unless the PMU has an `event_unmapped`
    // callback. Then it fails with `EBUSY` instead, and that check is atomic.
    let pmu = pmu.as_ptr();
    // SAFETY: The PMU is valid and registered. perf reads the callback once for each use.
    let result = unsafe {
        let callback = &raw mut (*pmu).event_unmapped;
        let original = *callback;
        callback.write_volatile(original.or(Some(do_nothing)));
        let result = to_result(bindings::perf_pmu_unregister(pmu));
        callback.write_volatile(original);
        result
    };
    if result.is_err() {
        // The module is about to be freed, so wait for any task that is calling `do_nothing`.
        // SAFETY: This needs only task context.
        unsafe { bindings::synchronize_rcu_tasks() };
    }
    result
}

/// Overwrites `pmu::type`, which `forward_event_to_ibs()` copies into each event it forwards.
///
/// # Safety
///
/// `pmu` must be detached.
pub(super) unsafe fn set_forward_type(pmu: NonNull<bindings::pmu>, pmu_type: c_int) {
    // SAFETY: While the PMU is unregistered, the field is only copied into the attributes of
    // events, and perf validates the number that it finds there.
    unsafe { (&raw mut (*pmu.as_ptr()).type_).write_volatile(pmu_type) };
}

/// Registers `pmu` with the lowest free type number. It can be called again after an error.
///
/// # Safety
///
/// `pmu` must be detached.
pub(super) unsafe fn restore(pmu: NonNull<bindings::pmu>) -> Result {
    let pmu = pmu.as_ptr();
    // SAFETY: The PMU is static and unregistered. Unregistering freed what these two fields point
    // to, and registering would use them if they were not null.
    to_result(unsafe {
        (*pmu).dev = null_mut();
        (*pmu).cpu_pmu_context = null_mut();
        bindings::perf_pmu_register(pmu, (*pmu).name, -1)
    })
}
