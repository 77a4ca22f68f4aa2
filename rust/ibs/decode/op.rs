// SPDX-License-Identifier: GPL-2.0

//! Filters and decodes a tagged op.

use super::{
    branch::decode_branch,
    data_src,
    sample::{ensure, is_kernel_address, DropReason, FilteredRegisters, RawData, SampleWriter},
};
use crate::{
    config::EventConfig,
    hw::{
        regs::{OpCtl, OpData, OpData2, OpData3},
        Cap, Msr, ReadMsr,
    },
    uapi::sample::*,
};

/// The registers of a load or store, with 0 for each that is invalid or was not needed.
#[derive(Default)]
struct MemRegisters {
    data2: OpData2,
    data3: OpData3,
    lin_addr: u64,
    phys_addr: u64,
    miss_latency: u64,
}

/// The registers are read in the order that drops most ops after the fewest reads.
#[inline(always)]
pub(super) fn filter_sample(
    config: &EventConfig,
    msrs: &impl ReadMsr,
    is_kernel_mode: impl Fn() -> bool,
) -> Result<FilteredRegisters, DropReason> {
    let filter = &config.filter;
    let (mut data3, mut needs_branch) = (OpData3(0), false);
    if filter.checks_access {
        data3 = OpData3::read(msrs);
        ensure(filter.op_data3_match.matches(data3), DropReason::Filter)?;
        ensure(
            data3.dc_miss_lat() >= filter.min_latency,
            DropReason::Latency,
        )?;
        needs_branch = !filter.accepted_ops.contains(data3);
        ensure(
            !needs_branch || filter.accepted_branch_ops.contains(data3),
            DropReason::Filter,
        )?;
    }

    if !(config.checks_instruction || needs_branch) {
        let (ip, data) = (msrs.read(Msr::OpRip), OpData::read(msrs));
        return Ok(FilteredRegisters { ip, data, data3 });
    }

    // The op's privilege level is that of its address or, if that is invalid, that of the
    // interrupted code.
    let is_excluded = |is_kernel| config.excluded.contains(is_kernel);
    let (ip, data);
    if needs_branch || !filter.op_data_match.is_empty() {
        data = OpData::read(msrs);
        ensure(filter.op_data_match.matches(data), DropReason::Filter)?;
        ensure(!needs_branch || data.brn_ret(), DropReason::Filter)?;
        ip = msrs.read(Msr::OpRip);
    } else {
        ip = msrs.read(Msr::OpRip);
        // If both levels are excluded, `RipInvalid` does not matter and need not be read.
        ensure(
            !(is_excluded(is_kernel_address(ip)) && is_excluded(is_kernel_mode())),
            DropReason::Privilege,
        )?;
        data = OpData::read(msrs);
    }
    let is_kernel = if has_valid_rip(config, data) {
        is_kernel_address(ip)
    } else {
        is_kernel_mode()
    };
    ensure(!is_excluded(is_kernel), DropReason::Privilege)?;
    Ok(FilteredRegisters { ip, data, data3 })
}

#[inline]
fn has_valid_rip(config: &EventConfig, data: OpData) -> bool {
    !(data.rip_invalid() && config.cpu.has_cap(Cap::RipInvalidChk))
}

#[inline(always)]
pub(super) fn decode_sample(
    config: &EventConfig,
    msrs: &impl ReadMsr,
    ctl: OpCtl,
    registers: FilteredRegisters,
    writer: &mut impl SampleWriter,
) -> Result<(), DropReason> {
    let FilteredRegisters {
        ip,
        data,
        mut data3,
    } = registers;
    let ip = has_valid_rip(config, data).then_some(ip);
    if let Some(ip) = ip {
        writer.set_ip(ip);
    }

    let mut sample_type = config.sample_type;
    if sample_type & ADDR == 0 && writer.has_overflow_handler() {
        sample_type |= ADDR;
    }
    if sample_type == 0 {
        return Ok(());
    }
    let has_sample_type = |fields: u64| sample_type & fields != 0;

    let mut mem = MemRegisters::default();
    if has_sample_type(!BRANCH_STACK) {
        if !config.filter.checks_access {
            data3 = OpData3::read(msrs);
        }
        if data_src::is_mem_op(data3) {
            mem = decode_mem_op(config, sample_type, msrs, data3, writer)?;
        }
    }
    if has_sample_type(WEIGHT_STRUCT) {
        writer.set_weight(mem.miss_latency | (data.tag_to_ret_ctr() << 32));
    } else if has_sample_type(WEIGHT) {
        writer.set_weight(mem.miss_latency);
    }
    if !has_sample_type(RAW | BRANCH_STACK) {
        return Ok(());
    }

    let has_target = config.cpu.has_cap(Cap::BrnTrgt);
    let mut target = 0;
    if has_target && data.brn_ret() {
        target = msrs.read(Msr::BrTarget);
        ensure(
            !(config.excluded.kernel && is_kernel_address(target)),
            DropReason::Privilege,
        )?;
    }
    if has_sample_type(BRANCH_STACK) {
        let branch = match ip {
            Some(ip) => decode_branch(config, ip, target, data, writer),
            None => None,
        };
        writer.set_branch(branch);
    }

    if has_sample_type(RAW) {
        let has_data4 = config.cpu.has_cap(Cap::OpData4);
        let data4 = if has_data4 {
            msrs.read(Msr::OpData4)
        } else {
            0
        };
        writer.set_raw(RawData {
            caps: config.cpu.caps(),
            words: [
                ctl.0,
                ip.unwrap_or(0),
                data.0,
                mem.data2.0,
                mem.data3.0,
                mem.lin_addr,
                mem.phys_addr,
                if has_target { target } else { data4 },
                data4,
            ],
            len: usize::from(has_target)
                .wrapping_add(usize::from(has_data4))
                .wrapping_add(7),
        });
    }
    Ok(())
}

#[inline(always)]
fn decode_mem_op(
    config: &EventConfig,
    sample_type: u64,
    msrs: &impl ReadMsr,
    data3: OpData3,
    writer: &mut impl SampleWriter,
) -> Result<MemRegisters, DropReason> {
    let cpu = &config.cpu;
    let has_sample_type = |fields: u64| sample_type & fields != 0;
    let mut mem = MemRegisters {
        data3,
        ..MemRegisters::default()
    };

    if has_sample_type(ADDR) && data3.dc_lin_addr_valid() {
        mem.lin_addr = msrs.read(Msr::DcLinAd);
        ensure(
            !(config.excluded.kernel && is_kernel_address(mem.lin_addr)),
            DropReason::Privilege,
        )?;
        writer.set_addr(mem.lin_addr);
    }

    // The perf core has checked the permission for `PHYS_ADDR`, but does not check it for `RAW`.
    if (has_sample_type(PHYS_ADDR) || (has_sample_type(RAW) && config.allow_phys_addr))
        && data3.dc_phy_addr_valid()
        && (data3.dc_lin_addr_valid() || !cpu.has_cap(Cap::Zen4))
    {
        mem.phys_addr = msrs.read(Msr::DcPhysAd);
        writer.set_phys_addr(mem.phys_addr);
    }

    let mut data2 = OpData2(0);
    if has_sample_type(DATA_SRC | RAW) && data_src::has_data_source(cpu, data3) {
        data2 = OpData2::read(msrs);
        mem.data2 = data2;
    } else if has_sample_type(RAW) && cpu.has_cap(Cap::StrmStRmtSocket) && data3.st_op() {
        mem.data2 = OpData2(0).with_strm_st(OpData2::read(msrs).strm_st());
    }
    if has_sample_type(DATA_SRC) {
        writer.set_data_src(data_src::decode_op_data_src(cpu, data3, data2));
    }

    if data3.ld_op() && data3.dc_miss() && !data3.dc_uc_mem_acc() {
        mem.miss_latency = data3.dc_miss_lat();
    }
    Ok(mem)
}
