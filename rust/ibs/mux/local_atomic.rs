// SPDX-License-Identifier: GPL-2.0

//! The interface to state that is shared with NMIs.

/// A 64-bit value that code on one CPU shares with the NMIs of that CPU, like `local64_t`.
///
/// Each method is atomic against NMIs, and calls take effect in program order. This is a trait so
/// that tests can inject an NMI between any two calls.
pub trait LocalAtomic {
    /// A value of 0.
    const ZERO: Self;

    /// Returns the value.
    fn load(&self) -> u64;

    /// Stores `value`.
    fn store(&self, value: u64);

    /// Stores `value`, and returns the previous value.
    fn xchg(&self, value: u64) -> u64;

    /// Stores `new` if the current value equals `old`, and returns `true` on success.
    fn try_cmpxchg(&self, old: u64, new: u64) -> bool;
}
