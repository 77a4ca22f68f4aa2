// SPDX-License-Identifier: GPL-2.0

//! The address of the current CPU's per-CPU data.
//!
//! C header: `arch/x86/include/asm/percpu.h`

use core::{arch::asm, ptr::with_exposed_provenance_mut};

/// Returns the current CPU's copy of the per-CPU variable `base`.
#[inline]
pub(crate) fn this_cpu_ptr<T>(base: *mut T) -> *mut T {
    let mut address = base.expose_provenance();
    // SAFETY: This only reads `this_cpu_off`, a per-CPU variable that is always valid.
    unsafe {
        asm!(
            "add {}, gs:[rip + this_cpu_off]",
            inout(reg) address,
            options(nostack, readonly, pure),
        );
    }
    with_exposed_provenance_mut(address)
}
