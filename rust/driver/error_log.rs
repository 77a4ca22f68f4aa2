// SPDX-License-Identifier: GPL-2.0

//! Logs why an event was rejected, because `perf_event_open(2)` can return only an error number.

use ibs::config::{ConfigError, EventAttr};
use kernel::{new_mutex, prelude::*, sync::Mutex, task::Pid};
use kernel_ext::{ratelimit::RateLimit, time};

const BURST_MESSAGES: u8 = 20;
const BURST_INTERVAL_SECONDS: u8 = 5;

/// How long after a message the same task's further errors count as retries.
const RETRY_INTERVAL_JIFFIES: u64 = time::HZ;

struct LoggedError {
    pid: Pid,
    error: ConfigError,
    jiffies: u64,
}

/// The rate-limited log of one PMU.
#[pin_data]
pub(crate) struct ErrorLog {
    #[pin]
    rate_limit: RateLimit,
    #[pin]
    last_logged: Mutex<Option<LoggedError>>,
}

impl ErrorLog {
    pub(crate) fn new() -> impl PinInit<Self> {
        pin_init!(Self {
            rate_limit <- RateLimit::new(BURST_MESSAGES, BURST_INTERVAL_SECONDS),
            last_logged <- new_mutex!(None),
        })
    }

    pub(crate) fn log_error(&self, pmu_name: &CStr, attr: &EventAttr, error: ConfigError) {
        // The perf tool finds the highest usable `precise_ip` by trial, so errors for forwarded
        // events are routine.
        if attr.forwarded {
            return;
        }

        // After an error the perf tool retries, and probes for kernel features with events that have
        // no period. A message for each attempt would hide the first one.
        let (pid, jiffies) = (current!().pid(), time::jiffies());
        let mut last_logged = self.last_logged.lock();
        let is_retry = last_logged.as_ref().is_some_and(|last| {
            last.pid == pid
                && jiffies.wrapping_sub(last.jiffies) < RETRY_INTERVAL_JIFFIES
                && (last.error == error || attr.period == 0)
        });
        if !is_retry && self.rate_limit.check_limit(pmu_name) {
            *last_logged = Some(LoggedError {
                pid,
                error,
                jiffies,
            });
            let pmu_name = pmu_name.to_str().unwrap_or_default();
            pr_info!("{pmu_name}: {}\n", format_args!("{error}"));
        }
    }
}
