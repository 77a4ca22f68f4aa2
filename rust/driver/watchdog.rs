// SPDX-License-Identifier: GPL-2.0

//! The timer that polls both units for a lost interrupt.
//!
//! It is independent of the events, so that it adds nothing to an NMI or a context switch. It is
//! deferrable, because an idle CPU has nothing to sample.

use crate::{platform::create_multiplexer, state::IbsUnit};
use ibs::hw::{Fetch, Op};
use kernel_ext::{
    context::IrqsDisabled,
    per_cpu,
    percpu::PerCpu,
    time::HZ,
    timer::{DeferrableTimer, Poll},
};

const INTERVAL_JIFFIES: u64 = HZ / 10;

/// The time that an overflow's NMI is given to arrive: at least one whole tick.
const CONFIRMATION_JIFFIES: u64 = 2;

per_cpu! {
    static TIMERS: DeferrableTimer = DeferrableTimer::new();
}

pub(crate) struct Watchdog;

fn poll_unit<U: IbsUnit>(irqs_disabled: IrqsDisabled<'_>) -> bool {
    create_multiplexer(U::this_cpu(irqs_disabled), ()).poll_for_lost_interrupt()
}

impl Poll for Watchdog {
    fn timers() -> &'static PerCpu<DeferrableTimer> {
        &TIMERS
    }

    fn poll(irqs_disabled: IrqsDisabled<'_>) -> u64 {
        match (
            poll_unit::<Fetch>(irqs_disabled),
            poll_unit::<Op>(irqs_disabled),
        ) {
            (false, false) => INTERVAL_JIFFIES,
            _ => CONFIRMATION_JIFFIES,
        }
    }
}
