// SPDX-License-Identifier: GPL-2.0

//! Read-modify-write instructions that are atomic against interrupts on the same CPU.
//!
//! C header: `arch/x86/include/asm/local.h`

use core::arch::asm;

/// Stores `value` and returns the previous value. `xchg` always locks the cache line.
///
/// # Safety
///
/// `target` must be aligned, and valid for reads and writes.
#[inline]
pub(crate) unsafe fn xchg(target: *mut u64, mut value: u64) -> u64 {
    // SAFETY: The instruction accesses only `target`, which the caller guarantees.
    unsafe {
        asm!("xchg [{}], {}", in(reg) target, inout(reg) value, options(nostack, preserves_flags));
    }
    value
}

/// Stores `new` if the value equals `old`, and returns the previous value. There is no `lock` prefix.
///
/// # Safety
///
/// `target` must be aligned, and valid for reads and writes.
#[inline]
pub(crate) unsafe fn cmpxchg(target: *mut u64, old: u64, new: u64) -> u64 {
    let previous;
    // SAFETY: The instruction accesses only `target`, which the caller guarantees.
    unsafe {
        asm!("cmpxchg [{}], {}", in(reg) target, in(reg) new, inout("rax") old => previous, options(nostack));
    }
    previous
}

/// Adds `delta` to the `u64` at `base + OFFSET`. There is no `lock` prefix.
///
/// # Safety
///
/// That address must be aligned, and valid for reads and writes.
#[inline]
pub(crate) unsafe fn add<const OFFSET: usize>(base: *mut u8, delta: u64) {
    // SAFETY: The instruction accesses only that address, which the caller guarantees.
    unsafe {
        asm!("add [{} + {}], {}", in(reg) base, const OFFSET, in(reg) delta, options(nostack));
    }
}
