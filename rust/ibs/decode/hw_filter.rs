// SPDX-License-Identifier: GPL-2.0

//! The hardware filters in software, for events that share a unit.

use super::{
    data_src,
    sample::{ensure, DropReason},
};
use crate::{
    config::EventConfig,
    hw::{
        regs::{FetchCtl, OpData2, OpData3},
        ReadMsr, Unit,
    },
};

/// Drops a tagged op or fetch that the event's `L3MissOnly` or `StrmStFilter` would have dropped.
///
/// [`filter_sample`](super::filter_sample) covers the other hardware filters, latency and
/// privilege, whether or not the unit is shared.
#[inline]
pub fn emulate_hw_filters(
    unit: Unit,
    config: &EventConfig,
    msrs: &impl ReadMsr,
    ctl: u64,
) -> Result<(), DropReason> {
    let hw_config = config.exclusive_hw_config;
    if hw_config.is_l3_miss_only(unit) {
        let is_l3_miss = match unit {
            Unit::Fetch => is_fetch_l3_miss(config, FetchCtl(ctl)),
            Unit::Op => is_op_l3_miss(config, msrs),
        };
        ensure(is_l3_miss, DropReason::Filter)?;
    }
    if hw_config.is_streaming_only(unit) {
        let is_streaming = OpData3::read(msrs).st_op() && OpData2::read(msrs).strm_st();
        ensure(is_streaming, DropReason::Filter)?;
    }
    Ok(())
}

#[inline]
fn is_fetch_l3_miss(config: &EventConfig, ctl: FetchCtl) -> bool {
    ctl.fetch_l3_miss() && data_src::has_fetch_status(&config.cpu, ctl)
}

#[inline]
fn is_op_l3_miss(config: &EventConfig, msrs: &impl ReadMsr) -> bool {
    let data3 = OpData3::read(msrs);
    if data3.ld_op() {
        data_src::has_data_source(&config.cpu, data3)
            && data_src::is_beyond_local_ccx(&config.cpu, OpData2::read(msrs))
    } else {
        // IBS reports no data source for a store, so an L2 miss is the nearest condition.
        data3.st_op() && data3.dc_miss() && data3.l2_miss() && !data3.dc_uc_mem_acc()
    }
}
