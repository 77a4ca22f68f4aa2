// SPDX-License-Identifier: GPL-2.0

//! NMI handlers.
//!
//! C header: `arch/x86/include/asm/nmi.h`

use crate::{bindings, context::NmiContext};
use kernel::{error::to_result, prelude::*, str::CString, types::Opaque};

/// Selects a list of handlers. The kernel calls every handler on the list.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u32)]
pub enum NmiType {
    /// `NMI_LOCAL`: called for every NMI.
    Local = bindings::NMI_LOCAL,
    /// `NMI_UNKNOWN`: called if no local handler handled the NMI and the chipset reports no error.
    Unknown = bindings::NMI_UNKNOWN,
}

/// The result of a [`Handler`]: how many of its interrupt sources it found pending.
///
/// The CPU latches only one NMI, so the kernel uses a count above 1 to recognise a following NMI
/// whose source has been handled already.
#[derive(Clone, Copy)]
pub struct NmiReturn(pub u32);

impl NmiReturn {
    /// `NMI_DONE`: the NMI has another source.
    pub const DONE: Self = Self(0);
    /// `NMI_HANDLED`.
    pub const HANDLED: Self = Self(1);
}

/// An NMI handler.
///
/// # Safety
///
/// [`handle`](Self::handle) must be NMI-safe: it must not allocate or free memory, take a lock,
/// sleep or panic. An NMI can interrupt the allocator or the holder of any lock, even with
/// interrupts disabled.
///
/// # Examples
///
/// ```
/// use kernel::prelude::*;
/// use kernel_ext::{
///     context::NmiContext,
///     local64::Local64,
///     nmi_entry,
///     x86::{
///         nmi::{Handler, NmiReturn, NmiType, Registration},
///         tsc,
///     },
/// };
///
/// struct LastNmi(Local64);
///
/// // SAFETY: `handle` only reads the TSC and stores to a `Local64`.
/// unsafe impl Handler for LastNmi {
///     fn handle(&self, nmi: NmiContext<'_>) -> NmiReturn {
///         self.0.store(tsc::rdtsc(nmi.irqs_disabled()));
///         NmiReturn::DONE
///     }
/// }
///
/// static LAST_NMI: LastNmi = LastNmi(Local64::new(0));
///
/// fn register_handler() -> impl PinInit<Registration, Error> {
///     Registration::new(NmiType::Local, nmi_entry!(example_nmi_handler, LAST_NMI))
/// }
/// ```
///
/// Safe code cannot provide a handler, so it cannot allocate in one:
///
/// ```compile_fail,E0200
/// use kernel::prelude::*;
/// use kernel_ext::{context::NmiContext, x86::nmi::{Handler, NmiReturn}};
///
/// struct Allocating;
///
/// impl Handler for Allocating {
///     fn handle(&self, _: NmiContext<'_>) -> NmiReturn {
///         drop(KBox::new(0u64, GFP_ATOMIC));
///         NmiReturn::DONE
///     }
/// }
/// ```
pub unsafe trait Handler: Sync {
    /// Checks whether the handler's device raised the NMI, and services it if so.
    fn handle(&self, nmi: NmiContext<'_>) -> NmiReturn;
}

type EntryFunction = unsafe extern "C" fn(c_uint, *mut bindings::pt_regs) -> c_int;

/// The C function that calls a [`Handler`]. Create it with [`nmi_entry!`](crate::nmi_entry).
pub struct Entry(EntryFunction);

impl Entry {
    /// # Safety
    ///
    /// `function` must be sound to call as `nmiaction::handler`.
    #[doc(hidden)]
    pub unsafe fn new(function: EntryFunction) -> Self {
        Self(function)
    }
}

/// Defines the function `$symbol`, which calls `$handler`, and returns it as an [`Entry`].
///
/// `$handler` is a static or a unit struct that implements [`Handler`]: the kernel passes no data
/// pointer to an NMI handler, so each instance needs a function of its own. `$symbol` is what
/// backtraces and the "NMI handler took too long" message show.
///
/// The function is on the kprobe blacklist, because the return from a probe's trap would unblock
/// NMIs before the handler has serviced their source.
#[macro_export]
macro_rules! nmi_entry {
    ($symbol:ident, $handler:path) => {{
        /// # Safety
        ///
        /// Only the kernel may call this, as `nmiaction::handler`.
        #[no_mangle]
        #[link_section = ".kprobes.text"]
        unsafe extern "C" fn $symbol(
            _nmi_type: ::kernel::ffi::c_uint,
            regs: *mut $crate::bindings::pt_regs,
        ) -> ::kernel::ffi::c_int {
            // SAFETY: The kernel passes the registers of the NMI, which outlasts this call.
            let nmi = unsafe { $crate::context::NmiContext::from_regs(regs) };
            $crate::x86::nmi::Handler::handle(&$handler, nmi).0 as ::kernel::ffi::c_int
        }
        // SAFETY: The function only calls a `Handler`, whose contract makes it NMI-safe.
        unsafe { $crate::x86::nmi::Entry::new($symbol) }
    }};
}

/// A registered NMI handler, which is unregistered on drop.
///
/// # Invariants
///
/// `action` is on the list for `nmi_type`, and no other action there has its `name`.
#[pin_data(PinnedDrop)]
pub struct Registration {
    nmi_type: NmiType,
    name: CString,
    #[pin]
    action: Opaque<bindings::nmiaction>,
}

// SAFETY: The kernel locks the list that the action is on, and any thread can unregister it.
unsafe impl Send for Registration {}
// SAFETY: No method writes through `&self`.
unsafe impl Sync for Registration {}

impl Registration {
    /// Appends `entry` to the list for `nmi_type`.
    pub fn new(nmi_type: NmiType, entry: Entry) -> impl PinInit<Self, Error> {
        Self::with_flags(nmi_type, entry, 0)
    }

    /// Prepends `entry` to the list for `nmi_type`: `NMI_FLAG_FIRST`.
    pub fn new_first(nmi_type: NmiType, entry: Entry) -> impl PinInit<Self, Error> {
        Self::with_flags(nmi_type, entry, bindings::NMI_FLAG_FIRST)
    }

    fn with_flags(nmi_type: NmiType, entry: Entry, flags: u32) -> impl PinInit<Self, Error> {
        try_pin_init!(&this in Self {
            nmi_type,
            // INVARIANT: The address makes the name unique. The kernel unregisters by name.
            name: CString::try_from_fmt(format_args!("rust@{:x}", this.addr()))?,
            action <- Opaque::try_ffi_init(|action: *mut bindings::nmiaction| {
                // SAFETY: `nmi_type` and `name` are initialised. `action` is valid for writes, and
                // all zeroes is a valid value. It is pinned, and `drop` unregisters it before `name`
                // is freed.
                to_result(unsafe {
                    let this = this.as_ptr();
                    action.write_bytes(0, 1);
                    let list = &raw mut (*action).list;
                    list.write(bindings::list_head { next: list, prev: list });
                    (*action).handler = Some(entry.0);
                    (*action).flags = flags as c_ulong;
                    (*action).name = (*this).name.as_char_ptr();
                    bindings::__register_nmi_handler((*this).nmi_type as u32, action)
                })
            }),
        })
    }

    /// Returns the list that the handler is on.
    pub fn nmi_type(&self) -> NmiType {
        self.nmi_type
    }

    /// Returns the `struct nmiaction`, which is on that list while `self` lives.
    pub fn as_raw(&self) -> *mut bindings::nmiaction {
        self.action.get()
    }
}

#[pinned_drop]
impl PinnedDrop for Registration {
    fn drop(self: Pin<&mut Self>) {
        // SAFETY: The name finds `action` by the type invariant. The call waits for running handlers.
        unsafe { bindings::unregister_nmi_handler(self.nmi_type as u32, self.name.as_char_ptr()) };
    }
}
