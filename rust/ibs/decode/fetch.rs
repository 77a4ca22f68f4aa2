// SPDX-License-Identifier: GPL-2.0

//! Filters and decodes a tagged fetch.

use super::{
    data_src,
    sample::{ensure, is_kernel_address, DropReason, FilteredRegisters, RawData, SampleWriter},
};
use crate::{
    config::EventConfig,
    hw::{regs::FetchCtl, Cap, Msr, Quirk, ReadMsr},
    uapi::sample::*,
};

#[inline(always)]
pub(super) fn filter_sample(
    config: &EventConfig,
    msrs: &impl ReadMsr,
    ctl: FetchCtl,
) -> Result<FilteredRegisters, DropReason> {
    let EventConfig { cpu, filter, .. } = config;
    if filter.checks_access {
        ensure(filter.fetch_ctl_match.matches(ctl), DropReason::Filter)?;
        ensure(ctl.lat() >= filter.min_latency, DropReason::Latency)?;
    }

    let ip = msrs.read(Msr::FetchLinAd);
    ensure(
        !(config.checks_instruction && config.excluded.contains(is_kernel_address(ip))),
        DropReason::Privilege,
    )?;
    ensure(
        ip != 0 || !cpu.has_quirk(Quirk::Erratum1197),
        DropReason::Erratum,
    )?;
    Ok(FilteredRegisters {
        ip,
        ..FilteredRegisters::default()
    })
}

#[inline(always)]
pub(super) fn decode_sample(
    config: &EventConfig,
    msrs: &impl ReadMsr,
    ctl: FetchCtl,
    lin_addr: u64,
    writer: &mut impl SampleWriter,
) {
    writer.set_ip(lin_addr);
    writer.set_addr(lin_addr);
    if config.sample_type == 0 {
        return;
    }
    let cpu = &config.cpu;
    let has_sample_type = |fields: u64| config.sample_type & fields != 0;

    let has_status = || data_src::has_fetch_status(cpu, ctl);
    if has_sample_type(WEIGHT | WEIGHT_STRUCT | DATA_SRC) {
        if has_sample_type(WEIGHT | WEIGHT_STRUCT) && has_status() {
            writer.set_weight(ctl.lat());
        }
        if has_sample_type(DATA_SRC) {
            writer.set_data_src(data_src::decode_fetch_data_src(cpu, ctl));
        }
    }
    if !has_sample_type(PHYS_ADDR | RAW) {
        return;
    }

    let mut phys_addr = 0;
    if ctl.phy_addr_valid() && (config.allow_phys_addr || has_sample_type(PHYS_ADDR)) {
        phys_addr = msrs.read(Msr::FetchPhysAd);
        writer.set_phys_addr(phys_addr);
    }

    if has_sample_type(RAW) {
        let has_extd_ctl = cpu.has_cap(Cap::FetchCtlExtd);
        let extd_ctl = if has_extd_ctl && has_status() {
            msrs.read(Msr::IcExtdCtl)
        } else {
            0
        };
        writer.set_raw(RawData {
            caps: cpu.caps(),
            words: [ctl.0, lin_addr, phys_addr, extd_ctl, 0, 0, 0, 0, 0],
            len: if has_extd_ctl { 4 } else { 3 },
        });
    }
}
