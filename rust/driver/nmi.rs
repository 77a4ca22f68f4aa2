// SPDX-License-Identifier: GPL-2.0

//! The two NMI handlers.

use crate::{
    platform::{create_multiplexer, KernelPlatform},
    state::{Atomic, IbsUnit},
};
use core::sync::atomic::{AtomicU64, Ordering::Relaxed};
use ibs::{
    hw::{Fetch, Op},
    mux::{ErratumRateLimit, Multiplexers, UnknownNmiCause},
};
use kernel::prelude::*;
use kernel_ext::{
    context::NmiContext,
    nmi_entry, per_cpu, printk, time,
    x86::nmi::{Handler, NmiReturn, NmiType, Registration},
};

per_cpu! {
    static ERRATUM_RATE_LIMIT: ErratumRateLimit<Atomic> = ErratumRateLimit::INITIAL;
}

pub(crate) fn register_overflow_handler() -> impl PinInit<Registration, Error> {
    let entry = nmi_entry!(amd_ibs_nmi_handler, OverflowHandler);
    Registration::new(NmiType::Local, entry)
}

pub(crate) fn register_unknown_nmi_handler() -> impl PinInit<Registration, Error> {
    let entry = nmi_entry!(amd_ibs_unknown_nmi_handler, UnknownNmiHandler);
    Registration::new(NmiType::Unknown, entry)
}

type NmiPlatform<'a, U> = KernelPlatform<'a, U, NmiContext<'a>>;

#[inline]
fn create_multiplexers(
    nmi: NmiContext<'_>,
) -> Multiplexers<'_, NmiPlatform<'_, Fetch>, NmiPlatform<'_, Op>> {
    Multiplexers {
        fetch: create_multiplexer(Fetch::this_cpu(nmi.irqs_disabled()), nmi),
        op: create_multiplexer(Op::this_cpu(nmi.irqs_disabled()), nmi),
    }
}

/// Checks both units for an overflow, in every NMI.
struct OverflowHandler;

// SAFETY: The `ibs` crate has neither an allocator nor locks, and `KernelPlatform` calls only perf's
// NMI-safe functions. `scripts/check-binary` verifies this, and that nothing can panic.
unsafe impl Handler for OverflowHandler {
    #[inline(always)]
    fn handle(&self, nmi: NmiContext<'_>) -> NmiReturn {
        NmiReturn(create_multiplexers(nmi).handle_nmi())
    }
}

/// Decides whether IBS raised an NMI that no local handler has handled.
struct UnknownNmiHandler;

// SAFETY: As for `OverflowHandler`. `print_warning` is NMI-safe too.
unsafe impl Handler for UnknownNmiHandler {
    #[inline]
    fn handle(&self, nmi: NmiContext<'_>) -> NmiReturn {
        let rate_limit = ERRATUM_RATE_LIMIT.get(nmi.irqs_disabled());
        match create_multiplexers(nmi).classify_unknown_nmi(rate_limit) {
            UnknownNmiCause::NotIbs => return NmiReturn::DONE,
            UnknownNmiCause::AlreadyHandled => {}
            UnknownNmiCause::Erratum1215 => warn_about_erratum_1215(nmi),
        }
        NmiReturn::HANDLED
    }
}

/// Logs at most one warning in each minute. `RateLimit` takes a lock, so an NMI cannot use it.
fn warn_about_erratum_1215(nmi: NmiContext<'_>) {
    static LAST_MINUTE: AtomicU64 = AtomicU64::new(0);
    let minute = time::jiffies() / (60 * time::HZ);
    if LAST_MINUTE.swap(minute, Relaxed) != minute {
        printk::print_warning(
            nmi,
            c"amd_ibs: took an NMI without a sample for Zen 2 erratum 1215; disabling CC6 avoids it",
        );
    }
}
