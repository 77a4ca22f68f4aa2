// SPDX-License-Identifier: GPL-2.0

//! Limits the sample rate of an event with a steady period.

use super::local_atomic::LocalAtomic;

/// The maximum sample rate, as a multiple of the requested frequency.
pub const MAX_RATE_FACTOR: u64 = 4;

/// A token bucket that holds one second of samples at the maximum rate.
///
/// A steady period is derived from an estimate of the counter's rate, so a program for which that
/// is far too low would otherwise flood the ring buffer. A sample costs `hz` tokens, so that each
/// jiffy adds a whole number of them.
#[derive(Debug)]
pub(super) struct SampleRateLimit<A> {
    token_count: A,
    /// The time of the last refill, or 0 before the first sample.
    refill_jiffies: A,
}

impl<A: LocalAtomic> SampleRateLimit<A> {
    pub(super) const INITIAL: Self = Self {
        token_count: A::ZERO,
        refill_jiffies: A::ZERO,
    };

    /// Takes the tokens for one sample, or returns `false` if there are too few.
    #[inline(always)]
    pub(super) fn try_acquire(&self, frequency: u64, jiffies: u64, hz: u64) -> bool {
        let mut token_count = self.token_count.load();
        if token_count < hz {
            let tokens_per_jiffy = frequency.saturating_mul(MAX_RATE_FACTOR);
            let refill = match self.refill_jiffies.load() {
                // The first sample passes, and so does the rest of its jiffy's share.
                0 => tokens_per_jiffy.max(hz),
                last => jiffies
                    .wrapping_sub(last)
                    .min(hz)
                    .saturating_mul(tokens_per_jiffy),
            };
            token_count = token_count.saturating_add(refill);
            self.refill_jiffies.store(jiffies);
        }
        let remainder = token_count.checked_sub(hz);
        self.token_count.store(remainder.unwrap_or(token_count));
        remainder.is_some()
    }
}
