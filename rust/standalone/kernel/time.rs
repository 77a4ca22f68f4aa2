// SPDX-License-Identifier: GPL-2.0

//! Time spans and sleeping.

/// A time span.
#[derive(Clone, Copy)]
pub struct Delta {
    microseconds: i64,
}

impl Delta {
    /// Creates a time span of `milliseconds`.
    pub const fn from_millis(milliseconds: i64) -> Self {
        Self {
            microseconds: milliseconds.saturating_mul(1000),
        }
    }
}

/// Sleeping.
pub mod delay {
    /// Sleeps for at least `delta`.
    pub fn fsleep(delta: super::Delta) {
        // SAFETY: The function accepts any duration.
        unsafe { crate::bindings::fsleep(delta.microseconds.try_into().unwrap_or(0)) }
    }
}
