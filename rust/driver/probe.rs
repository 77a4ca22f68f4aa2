// SPDX-License-Identifier: GPL-2.0

//! Detection of IBS and of the clock rates, and the setup of its entry in the extended LVT.

use crate::{msr::IbsMsrs, takeover};
use ibs::hw::{regs::IbsCtl, ClockRates, CpuInfo, Unit};
use kernel::prelude::*;
use kernel_ext::{
    context::IrqsDisabled,
    x86::{
        apic::{self, EilvtMode},
        cpuid::{self, Feature},
        tsc,
    },
};

/// Reads the family, the model and the IBS capabilities, without validating them.
pub(crate) fn read_cpu_info() -> CpuInfo {
    let (family, model) = cpuid::family_and_model();
    CpuInfo::new(family, model, cpuid::extended_cpuid_eax(CpuInfo::CAPS_LEAF))
}

/// Returns the CPU's description, or logs why the driver cannot run on it.
pub(crate) fn probe_cpu() -> Result<CpuInfo> {
    let cpu_info = read_cpu_info();
    if !cpuid::boot_cpu_has(Feature::Ibs)
        || !Unit::ALL.iter().any(|unit| unit.is_supported(&cpu_info))
    {
        pr_err!(
            "this CPU offers no IBS; it takes an AMD Zen CPU, outside a virtual machine, \
             with \"IBS\" enabled in the firmware setup (often under AMD CBS, Zen Common Options)\n"
        );
        return Err(ENODEV);
    }

    let (family, _) = cpuid::family_and_model();
    if family < CpuInfo::FIRST_FAMILY {
        pr_err!("family {family:#x} is older than Zen (0x17); keep the built-in driver\n");
        return Err(ENODEV);
    }

    if !IrqsDisabled::with(is_lvt_entry_usable) {
        pr_err!("the firmware gave IBS no free interrupt (see IBSCTL); enable IBS there, or update it\n");
        return Err(ENODEV);
    }
    Ok(cpu_info)
}

/// Measures the core clock. The built-in driver must be unregistered, and no PMU of this one
/// registered yet.
pub(crate) fn measure_clock_rates(cpu_info: &CpuInfo) -> ClockRates {
    IrqsDisabled::with(|irqs_disabled| {
        let rdtsc = || tsc::rdtsc(irqs_disabled);
        ClockRates::measure(
            cpu_info,
            &IbsMsrs(irqs_disabled),
            tsc::tsc_khz().into(),
            rdtsc,
        )
    })
}

fn is_lvt_entry_usable(irqs_disabled: IrqsDisabled<'_>) -> bool {
    read_lvt_offset(irqs_disabled).is_some()
        && setup_lvt_entry(irqs_disabled, EilvtMode::Nmi)
            .and_then(|()| setup_lvt_entry(irqs_disabled, EilvtMode::Masked))
            .is_ok()
}

/// Returns the extended LVT entry that the firmware assigned to IBS.
fn read_lvt_offset(irqs_disabled: IrqsDisabled<'_>) -> Option<u8> {
    let ibs_ctl = IbsCtl::read(&IbsMsrs(irqs_disabled));
    let offset = ibs_ctl.lvt_offset() as u8;
    ibs_ctl.lvt_offset_val().then_some(offset)
}

/// Programs the IBS entry in the current CPU's extended LVT.
pub(crate) fn setup_lvt_entry(irqs_disabled: IrqsDisabled<'_>, mode: EilvtMode) -> Result {
    // The built-in driver's hotplug and suspend callbacks stay registered, and program the entry.
    if takeover::is_builtin_initialized() {
        return Ok(());
    }
    let offset = read_lvt_offset(irqs_disabled).ok_or(ENODEV)?;
    apic::setup_apic_eilvt(irqs_disabled, offset, mode)
}
