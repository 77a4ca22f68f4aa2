// SPDX-License-Identifier: GPL-2.0

//! Rate limiting for log messages that a user can trigger.
//!
//! C header: `include/linux/ratelimit.h`

use crate::{bindings, time::HZ};
use kernel::{prelude::*, types::Opaque};

/// `struct ratelimit_state`. It allows a burst of messages in each interval, and logs how many it
/// suppressed.
#[pin_data]
pub struct RateLimit {
    #[pin]
    state: Opaque<bindings::ratelimit_state>,
}

// SAFETY: The state belongs to no thread.
unsafe impl Send for RateLimit {}
// SAFETY: The state has its own lock.
unsafe impl Sync for RateLimit {}

impl RateLimit {
    /// Allows `burst` messages every `interval_seconds`.
    pub fn new(burst: u8, interval_seconds: u8) -> impl PinInit<Self> {
        let interval = HZ.wrapping_mul(interval_seconds.into()) as c_int;
        pin_init!(Self {
            state <- Opaque::ffi_init(move |state| {
                // SAFETY: `state` is valid for writes, and pinned.
                unsafe { bindings::ratelimit_state_init(state, interval, burst.into()) }
            }),
        })
    }

    /// Returns whether one more message may be logged. `source` prefixes the line that reports
    /// suppressed messages.
    pub fn check_limit(&self, source: &CStr) -> bool {
        // SAFETY: The state is initialised, and `source` is used only during the call.
        unsafe { bindings::___ratelimit(self.state.get(), source.as_char_ptr()) != 0 }
    }
}
