// SPDX-License-Identifier: GPL-2.0

//! Detaches the PMUs and the NMI handler of the kernel's built-in IBS driver, and restores them.
//!
//! That driver, `arch/x86/events/amd/ibs.c`, cannot be configured out or unloaded. It keeps both
//! PMUs and its NMI action in statics, and registers each once at boot. After that it reads only the
//! type number of `ibs_op`. Without events its hardware is disabled, so it needs no NMI handler.

#[cfg_attr(HAVE_PERF_PMU_REVOKE, path = "takeover/unregister.rs")]
#[cfg_attr(not(HAVE_PERF_PMU_REVOKE), path = "takeover/disable.rs")]
mod method;

use core::ptr::{null_mut, NonNull};
use kernel::{
    error::from_err_ptr,
    prelude::*,
    sync::rcu,
    time::{delay::fsleep, Delta},
};
use kernel_ext::{
    context::NmiContext,
    nmi_entry,
    x86::nmi::{self, NmiReturn, NmiType},
};
use perf_bindings as bindings;

/// Returns whether the built-in driver found IBS at boot.
pub(crate) fn is_builtin_initialized() -> bool {
    // SAFETY: The function only returns a variable.
    unsafe { bindings::get_ibs_caps() != 0 }
}

/// The detached parts of the built-in driver. All are `None` if it was never initialised.
///
/// Dropping the fields restores them in this order: the handler before any event can be opened, and
/// then the PMUs in the order of their type numbers.
pub(crate) struct BuiltinDriver {
    _handler: Option<UnregisteredHandler>,
    _fetch: Option<DetachedPmu>,
    op: Option<DetachedPmu>,
}

impl BuiltinDriver {
    /// Unregisters the built-in driver. After an error it is registered as before.
    ///
    /// `own_handler` must be the module's `NMI_LOCAL` handler.
    pub(crate) fn unregister(own_handler: &nmi::Registration) -> Result<Self> {
        Self::try_unregister(own_handler).inspect_err(|&error| {
            if error == EBUSY {
                pr_err!(
                    "an IBS event is open; stop what uses ibs_op, ibs_fetch or cycles:p \
                     (plain perf record and perf top do), then load again\n"
                );
            } else if error == EEXIST {
                pr_err!("another module provides ibs_op or ibs_fetch; unload it first\n");
            }
        })
    }

    fn try_unregister(own_handler: &nmi::Registration) -> Result<Self> {
        // SAFETY: The built-in driver meets the requirements, as this module's documentation
        // explains. Only an administrator can unload a module.
        let (fetch, op, handler) = unsafe {
            (
                BuiltinPmu::find(c"ibs_fetch")?,
                BuiltinPmu::find(c"ibs_op")?,
                BuiltinHandler::find(c"perf_ibs", own_handler)?,
            )
        };
        // Even a failed `detach` hides the PMU for a moment, so check first.
        if [&fetch, &op].into_iter().flatten().any(BuiltinPmu::is_busy) {
            return Err(EBUSY);
        }

        let fetch = fetch.map(BuiltinPmu::detach).transpose()?;
        let op = op.map(BuiltinPmu::detach).transpose()?;
        Ok(Self {
            // Detaching a PMU waits for an RCU grace period, so its last NMI has arrived.
            _handler: handler.map(BuiltinHandler::unregister),
            _fetch: fetch,
            op,
        })
    }

    /// Makes the core PMU forward precise events, such as `cycles:p`, to the PMU of type `pmu_type`.
    pub(crate) fn set_forward_type(&self, pmu_type: c_int) {
        if let Some(op) = &self.op {
            op.set_forward_type(pmu_type);
        }
    }

    /// Returns the end of the message that the module logs when it has loaded.
    pub(crate) fn log_suffix(&self) -> &'static str {
        match self.op {
            Some(_) => ", taken over from the built-in driver",
            None => "; the built-in driver never started, so cycles:p does not reach IBS",
        }
    }
}

/// A registered PMU that is built into the kernel.
///
/// # Invariants
///
/// `pmu` points to a static `struct pmu` that no other code will unregister, register or modify.
struct BuiltinPmu {
    pmu: NonNull<bindings::pmu>,
    name: &'static CStr,
}

impl BuiltinPmu {
    /// Finds the PMU `name`. Fails with `EEXIST` if it belongs to a module.
    ///
    /// # Safety
    ///
    /// A built-in PMU of that name must be static, and its driver must tolerate being unregistered
    /// while it has no events. A module's PMU of that name must not be freed during the call.
    unsafe fn find(name: &'static CStr) -> Result<Option<Self>> {
        let bus = find_event_source_bus()?;
        // SAFETY: The bus is static, and the match function takes a string.
        let device = unsafe {
            let name = name.as_char_ptr().cast();
            bindings::bus_find_device(bus, null_mut(), name, Some(bindings::device_match_name))
        };
        if device.is_null() {
            return Ok(None);
        }
        // SAFETY: `bus_find_device()` took a reference to the device. On this bus the driver data is
        // the `struct pmu`, which the caller guarantees to stay valid.
        let (pmu, module) = unsafe {
            let pmu = (*device).driver_data.cast::<bindings::pmu>();
            let module = (*pmu).module;
            bindings::put_device(device);
            (pmu, module)
        };
        if module.is_null() {
            // INVARIANT: The PMU is built in, so the caller guarantees it.
            Ok(NonNull::new(pmu).map(|pmu| Self { pmu, name }))
        } else {
            Err(EEXIST)
        }
    }

    /// Returns whether the PMU has an open event at this moment.
    fn is_busy(&self) -> bool {
        // SAFETY: The PMU is registered by the type invariant.
        unsafe { method::is_busy(self.pmu) }
    }

    /// Detaches the PMU. If it has an open event, this fails with `EBUSY` and changes nothing.
    fn detach(self) -> Result<DetachedPmu> {
        // SAFETY: By the type invariant. Only loading and unloading the module get here.
        unsafe { method::detach(self.pmu) }.map(|()| DetachedPmu(self))
    }
}

/// Returns `pmu_bus`, which is not exported, through the PMU of a temporary software event.
fn find_event_source_bus() -> Result<*const bindings::bus_type> {
    // SAFETY: All zeroes is a valid `perf_event_attr`.
    let mut attr: bindings::perf_event_attr = unsafe { core::mem::zeroed() };
    attr.size = size_of_val(&attr) as u32;
    attr.type_ = bindings::PERF_TYPE_SOFTWARE;
    attr.config = bindings::PERF_COUNT_SW_DUMMY.into();
    attr.set_disabled(1);

    // SAFETY: `attr` is valid, and CPU 0 cannot go offline on x86. The event is valid until it is
    // released, and the software PMU got its device before any module could load.
    unsafe {
        let event =
            bindings::perf_event_create_kernel_counter(&mut attr, 0, null_mut(), None, null_mut());
        let event = from_err_ptr(event)?;
        let device = (*(*event).pmu).dev;
        bindings::perf_event_release_kernel(event);
        device.as_ref().map(|device| device.bus).ok_or(ENODEV)
    }
}

/// A [`BuiltinPmu`] that accepts no events and is not in sysfs. Dropping it restores the PMU.
struct DetachedPmu(BuiltinPmu);

// SAFETY: The PMU is static, and any thread can restore it.
unsafe impl Send for DetachedPmu {}
// SAFETY: The one method that takes `&self` makes a single store.
unsafe impl Sync for DetachedPmu {}

impl DetachedPmu {
    /// Redirects the events that `forward_event_to_ibs()` sends to this PMU.
    fn set_forward_type(&self, pmu_type: c_int) {
        // SAFETY: The PMU is detached.
        unsafe { method::set_forward_type(self.0.pmu, pmu_type) };
    }
}

impl Drop for DetachedPmu {
    fn drop(&mut self) {
        const MAX_ATTEMPTS: u32 = 10;
        // Restoring can fail only with `ENOMEM`, which may be temporary.
        for _ in 0..MAX_ATTEMPTS {
            // SAFETY: The PMU is detached until this succeeds.
            if unsafe { method::restore(self.0.pmu) }.is_ok() {
                return;
            }
            fsleep(Delta::from_millis(100));
        }
        let name = self.0.name.to_str().unwrap_or_default();
        pr_err!("cannot register the built-in {name} again; it is gone until the next boot\n");
    }
}

/// A registered `NMI_LOCAL` handler that is built into the kernel.
///
/// # Invariants
///
/// The pointer is to a static action with a unique name, which no other code will unregister.
struct BuiltinHandler(NonNull<bindings::nmiaction>);

/// A handler whose only purpose is to mark the start of the `NMI_LOCAL` list.
struct ListMarker;

// SAFETY: `handle` does nothing.
unsafe impl nmi::Handler for ListMarker {
    fn handle(&self, _: NmiContext<'_>) -> NmiReturn {
        NmiReturn::DONE
    }
}

impl BuiltinHandler {
    /// Finds the handler `name` among those that precede `own_handler` on the `NMI_LOCAL` list.
    ///
    /// # Safety
    ///
    /// A handler of that name must be static and unique, no other code may unregister it, and its
    /// driver must tolerate its absence.
    unsafe fn find(name: &CStr, own_handler: &nmi::Registration) -> Result<Option<Self>> {
        if own_handler.nmi_type() != NmiType::Local {
            return Err(EINVAL);
        }
        // The list's head is not exported, and cannot be told from an action. A walk from a marker
        // at the front of the list to `own_handler` never reaches the head.
        let entry = nmi_entry!(amd_ibs_nmi_list_marker, ListMarker);
        let marker = nmi::Registration::new_first(NmiType::Local, entry);
        let marker = KBox::pin_init(marker, GFP_KERNEL)?;

        let _guard = rcu::read_lock();
        let mut action = marker.as_raw();
        while action != own_handler.as_raw() {
            // SAFETY: Each entry up to `own_handler` is an action. RCU keeps it and its name valid.
            unsafe {
                if bindings::strcmp((*action).name, name.as_char_ptr()) == 0 {
                    // INVARIANT: The caller guarantees it.
                    return Ok(NonNull::new(action).map(Self));
                }
                let next = (&raw const (*action).list.next).read_volatile();
                action = kernel::container_of!(next, bindings::nmiaction, list);
            }
        }
        Ok(None)
    }

    fn unregister(self) -> UnregisteredHandler {
        // SAFETY: The action is valid, and its name is unique by the type invariant.
        unsafe { bindings::unregister_nmi_handler(bindings::NMI_LOCAL, (*self.0.as_ptr()).name) };
        UnregisteredHandler(self.0)
    }
}

/// A [`BuiltinHandler`] that is unregistered. Dropping it registers it again.
struct UnregisteredHandler(NonNull<bindings::nmiaction>);

// SAFETY: The action is static, and any thread can register it.
unsafe impl Send for UnregisteredHandler {}
// SAFETY: No method takes `&self`.
unsafe impl Sync for UnregisteredHandler {}

impl Drop for UnregisteredHandler {
    fn drop(&mut self) {
        // SAFETY: The action is static, and `unregister_nmi_handler()` reinitialised its list entry.
        unsafe { bindings::__register_nmi_handler(bindings::NMI_LOCAL, self.0.as_ptr()) };
    }
}
