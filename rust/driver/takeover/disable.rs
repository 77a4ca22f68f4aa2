// SPDX-License-Identifier: GPL-2.0

//! Detaches a built-in PMU on kernels where `perf_pmu_unregister()` ignores open events.
//!
//! There, unregistering frees memory that open events use, and no search for them is exact. So the
//! PMU stays registered: it loses its sysfs device, and its `event_init` and `add` callbacks are
//! replaced with ones that fail. An event that the search misses gets no samples until the PMU is
//! restored, but nothing that it uses is freed. The module's PMUs get new type numbers.

use core::{
    ptr::NonNull,
    sync::atomic::{AtomicI32, Ordering::Relaxed},
};
use kernel::{error::to_result, prelude::*};
use perf_bindings as bindings;

type EventInitFn = unsafe extern "C" fn(*mut bindings::perf_event) -> c_int;
type AddFn = unsafe extern "C" fn(*mut bindings::perf_event, c_int) -> c_int;

/// The original callbacks, which both built-in PMUs share. Written once, by the first [`detach`],
/// before any replacement is installed.
static mut ORIGINAL_CALLBACKS: Option<(EventInitFn, AddFn)> = None;

/// The type number that forwarded events are passed on to, or 0 while there is none.
static FORWARD_TYPE: AtomicI32 = AtomicI32::new(0);

/// Returns whether `pmu` has an open event on a CPU or on a live task at this moment.
///
/// # Safety
///
/// `pmu` must be registered.
pub(super) unsafe fn is_busy(pmu: NonNull<bindings::pmu>) -> bool {
    // SAFETY: The PMU is registered.
    unsafe { bindings::pmu_has_contexts(pmu.as_ptr()) }
}

/// Disables `pmu`. If it has an open event, this fails with `EBUSY` and changes nothing.
///
/// # Safety
///
/// `pmu` must be static and registered, and no other code may modify its callbacks or its device.
/// Calls of this function and of [`restore`] must not run concurrently.
pub(super) unsafe fn detach(pmu: NonNull<bindings::pmu>) -> Result {
    let raw = pmu.as_ptr();
    // SAFETY: The PMU is valid. No replacement that reads the static is installed while it is `None`.
    unsafe {
        let callbacks = (*raw).event_init.zip((*raw).add).ok_or(ENODEV)?;
        let to_addresses = |(event_init, add)| (event_init as *const (), add as *const ());
        match ORIGINAL_CALLBACKS {
            None => ORIGINAL_CALLBACKS = Some(callbacks),
            Some(original) if to_addresses(original) == to_addresses(callbacks) => {}
            Some(_) => return Err(ENODEV),
        }
    }

    // `add` is replaced only after a first search has found nothing, so that a load which fails
    // does not deschedule an event. The second search is exact for events that are on a CPU.
    // SAFETY: The PMU is valid, perf reads a callback once for each use, and the replacements are
    // removed before the module is freed. Waiting needs only task context.
    unsafe {
        (&raw mut (*raw).event_init).write_volatile(Some(disabled_event_init));
        bindings::synchronize_rcu_tasks();
        if !is_busy(pmu) {
            (&raw mut (*raw).add).write_volatile(Some(disabled_add));
            bindings::synchronize_rcu();
            if !is_busy(pmu) {
                bindings::device_del((*raw).dev);
                return Ok(());
            }
        }
        restore_callbacks(pmu);
    }
    Err(EBUSY)
}

/// Passes the events that the core PMU forwards on to the PMU of type `pmu_type`.
///
/// # Safety
///
/// The PMU must be detached.
pub(super) unsafe fn set_forward_type(_: NonNull<bindings::pmu>, pmu_type: c_int) {
    FORWARD_TYPE.store(pmu_type, Relaxed);
}

/// Enables `pmu` again, and gives it a new sysfs device. It can be called again after an error.
///
/// # Safety
///
/// `pmu` must be detached.
pub(super) unsafe fn restore(pmu: NonNull<bindings::pmu>) -> Result {
    // SAFETY: `detach` has saved the callbacks and deleted the device.
    to_result(unsafe {
        restore_callbacks(pmu);
        bindings::pmu_recreate_device(pmu.as_ptr())
    })
}

/// # Safety
///
/// [`detach`] must have saved the callbacks of `pmu`.
unsafe fn restore_callbacks(pmu: NonNull<bindings::pmu>) {
    let raw = pmu.as_ptr();
    // SAFETY: The static is no longer written, the PMU is valid, and perf reads a callback once for
    // each use. The replacements never sleep, so no task is in one after the grace period.
    unsafe {
        if let Some((event_init, add)) = ORIGINAL_CALLBACKS {
            (&raw mut (*raw).add).write_volatile(Some(add));
            (&raw mut (*raw).event_init).write_volatile(Some(event_init));
        }
        bindings::synchronize_rcu_tasks();
    }
}

/// # Safety
///
/// Only perf may call this, as `pmu::event_init` of a PMU that [`detach`] has modified.
unsafe extern "C" fn disabled_event_init(event: *mut bindings::perf_event) -> c_int {
    // SAFETY: perf has set `event.pmu`, and no other code can reach the event yet. The static was
    // written before this callback was installed, and holds the PMU's own `event_init`.
    unsafe {
        // Rejecting the child of an event that the search missed would make `fork()` fail.
        if let (false, Some((event_init, _))) = ((*event).parent.is_null(), ORIGINAL_CALLBACKS) {
            return event_init(event);
        }

        // After `ENOENT`, perf retries with the new type if the callback has changed it.
        let event_type = (*event).attr.type_;
        let is_forwarded =
            event_type != (*event).orig_type && event_type as c_int == (*(*event).pmu).type_;
        let forward_type = FORWARD_TYPE.load(Relaxed);
        if is_forwarded && forward_type != 0 {
            (*event).attr.type_ = forward_type as u32;
        }
    }
    ENOENT.to_errno()
}

extern "C" fn disabled_add(_event: *mut bindings::perf_event, _flags: c_int) -> c_int {
    EBUSY.to_errno()
}
