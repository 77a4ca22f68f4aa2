// SPDX-License-Identifier: GPL-2.0

//! CPU hotplug and system suspend, in which a CPU loses its IBS and APIC state.

use crate::{platform::create_multiplexer, probe, state::IbsUnit};
use ibs::hw::{Counter, Fetch, Op};
use kernel::prelude::*;
use kernel_ext::{context::IrqsDisabled, cpuhp, syscore, x86::apic::EilvtMode};

/// The hotplug and suspend callbacks of both units.
pub(crate) struct PowerCallbacks;

impl cpuhp::Callbacks for PowerCallbacks {
    fn online(irqs_disabled: IrqsDisabled<'_>) {
        if probe::setup_lvt_entry(irqs_disabled, EilvtMode::Nmi).is_err() {
            pr_warn!("cannot set up the IBS interrupt on a CPU, which will produce no samples\n");
        }
        restore_unit::<Fetch>(irqs_disabled);
        restore_unit::<Op>(irqs_disabled);
    }

    // The units need no attention: perf deletes the CPU's events, which disables them.
    fn offline(irqs_disabled: IrqsDisabled<'_>) {
        // This fails only if `online` failed too, and then the entry is not in use for IBS.
        let _ = probe::setup_lvt_entry(irqs_disabled, EilvtMode::Masked);
    }
}

impl syscore::Operations for PowerCallbacks {
    fn suspend(irqs_disabled: IrqsDisabled<'_>) {
        save_unit::<Fetch>(irqs_disabled);
        save_unit::<Op>(irqs_disabled);
        <Self as cpuhp::Callbacks>::offline(irqs_disabled);
    }

    fn resume(irqs_disabled: IrqsDisabled<'_>) {
        <Self as cpuhp::Callbacks>::online(irqs_disabled);
    }
}

/// Returns the counter of `U`, or `None` if the CPU lacks that unit.
fn find_counter<U: IbsUnit>() -> Option<Counter> {
    let cpu_info = probe::read_cpu_info();
    U::UNIT
        .is_supported(&cpu_info)
        .then(|| Counter::new(U::UNIT, &cpu_info))
}

fn save_unit<U: IbsUnit>(irqs_disabled: IrqsDisabled<'_>) {
    if let Some(counter) = find_counter::<U>() {
        create_multiplexer(U::this_cpu(irqs_disabled), ()).save(&counter);
    }
}

fn restore_unit<U: IbsUnit>(irqs_disabled: IrqsDisabled<'_>) {
    if let Some(counter) = find_counter::<U>() {
        let cpu = U::this_cpu(irqs_disabled);
        cpu.invalidate_sample_clock();
        create_multiplexer(cpu, ()).restore(&counter);
    }
}
