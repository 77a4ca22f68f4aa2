// SPDX-License-Identifier: GPL-2.0

//! A 64-bit value that a CPU shares with its own NMI handlers.
//!
//! C header: `include/asm-generic/local64.h`

use crate::arch;
use core::cell::UnsafeCell;

/// `local64_t`: atomic against interrupts and NMIs on the same CPU, at the cost of a plain variable.
///
/// Accesses take effect in program order on the CPU that makes them. Other CPUs may access the value
/// too, but without ordering, and their updates can be lost.
///
/// # Examples
///
/// ```
/// use kernel_ext::local64::Local64;
///
/// /// Returns the increase since the last call, even if an NMI calls this in between.
/// fn take_delta(prev_count: &Local64, read_counter: fn() -> u64) -> u64 {
///     loop {
///         let (prev, now) = (prev_count.load(), read_counter());
///         if prev_count.try_cmpxchg(prev, now) {
///             return now.wrapping_sub(prev);
///         }
///     }
/// }
/// ```
#[repr(transparent)]
pub struct Local64(UnsafeCell<u64>);

// SAFETY: Every access is one aligned 64-bit instruction, which the kernel's memory model allows to
// race, and any value is valid.
unsafe impl Sync for Local64 {}

impl Local64 {
    /// Creates a variable with the initial `value`.
    #[inline]
    pub const fn new(value: u64) -> Self {
        Self(UnsafeCell::new(value))
    }

    /// Returns the current value.
    #[inline]
    pub fn load(&self) -> u64 {
        // SAFETY: The pointer is valid, and this is the kernel's `READ_ONCE()`.
        unsafe { self.0.get().read_volatile() }
    }

    /// Stores `value`.
    #[inline]
    pub fn store(&self, value: u64) {
        // SAFETY: The pointer is valid, and this is the kernel's `WRITE_ONCE()`.
        unsafe { self.0.get().write_volatile(value) }
    }

    /// Stores `value` and returns the previous value, atomically.
    #[inline]
    pub fn xchg(&self, value: u64) -> u64 {
        // SAFETY: The pointer is valid and aligned.
        unsafe { arch::local::xchg(self.0.get(), value) }
    }

    /// Stores `new` if the current value equals `old`, atomically. Returns `true` on success.
    #[inline]
    pub fn try_cmpxchg(&self, old: u64, new: u64) -> bool {
        // SAFETY: The pointer is valid and aligned.
        unsafe { arch::local::cmpxchg(self.0.get(), old, new) == old }
    }

    /// `local64_add()` on the field at byte `OFFSET` of the C structure at `base`.
    ///
    /// The offset is a constant so that it becomes part of the instruction.
    ///
    /// # Safety
    ///
    /// That field must be a valid `local64_t`.
    #[inline]
    pub unsafe fn add_to_field<T, const OFFSET: usize>(base: *mut T, delta: u64) {
        // SAFETY: The caller guarantees that the field is valid and aligned.
        unsafe { arch::local::add::<OFFSET>(base.cast(), delta) }
    }
}
