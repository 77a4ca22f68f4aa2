// SPDX-License-Identifier: GPL-2.0

//! Saved registers (`struct pt_regs`), and the split of the address space.
//!
//! C header: `arch/x86/include/asm/ptrace.h`

use crate::bindings;
use kernel::ffi::c_ulong;

/// The offset of the 8-byte slot `pt_regs::cs`, whose Rust path differs between kernels.
const CS_OFFSET: usize = bindings::PT_REGS_CS_OFFSET as usize;

/// Returns whether `address` is in the kernel's half of the address space.
#[inline]
pub fn is_kernel_address(address: u64) -> bool {
    (address as i64) < 0
}

/// Returns whether `regs` was saved in user mode.
///
/// # Safety
///
/// `regs` must be valid for reads.
#[inline]
pub(crate) unsafe fn user_mode(regs: *const bindings::pt_regs) -> bool {
    // SAFETY: The caller guarantees `regs`, and the selector is at that offset.
    let cs = unsafe { regs.byte_add(CS_OFFSET).cast::<u16>().read() };
    u32::from(cs) & bindings::SEGMENT_RPL_MASK != 0
}

/// Makes `regs` describe an exact sample at `ip`, in the privilege level that `ip` implies.
///
/// The other registers are copied from `source` if there is one, and otherwise left unchanged.
///
/// # Safety
///
/// `regs` must be valid for writes. `source` must be valid for reads and must not overlap `regs`.
#[inline]
pub unsafe fn set_exact_ip(
    regs: *mut bindings::pt_regs,
    source: Option<*const bindings::pt_regs>,
    ip: u64,
) {
    let cs = if is_kernel_address(ip) {
        bindings::__KERNEL_CS
    } else {
        bindings::__USER_CS
    };
    // SAFETY: The caller guarantees both pointers.
    unsafe {
        let mut flags = 0;
        if let Some(source) = source {
            regs.copy_from_nonoverlapping(source, 1);
            flags = (*regs).flags;
        }
        (*regs).ip = ip as c_ulong;
        regs.byte_add(CS_OFFSET).cast::<u64>().write(cs.into());
        (*regs).flags = flags | bindings::PERF_EFLAGS_EXACT as c_ulong;
    }
}
