// SPDX-License-Identifier: GPL-2.0

//! Translates IBS registers into perf's `data_src`.
//!
//! `perf c2c` sorts accesses by the old `mem_lvl` bits and `perf mem` prints `mem_lvl_num`, so both
//! are filled in, such that each access falls in exactly one c2c bucket.

use crate::{
    hw::{
        regs::{FetchCtl, OpData2, OpData3},
        Cap, CpuInfo, Quirk,
    },
    uapi::mem::*,
};

const L1_HIT: u64 = LVL_HIT | LVL_L1 | LVLNUM_L1;
const L2_HIT: u64 = LVL_HIT | LVL_L2 | LVLNUM_L2;
/// `perf c2c` counts a store as an L1 hit, an L1 miss or "N/A", and `perf mem` would print an L1
/// miss with this level number as "L2 miss". `LVL_NA` keeps both right.
const STORE_L2_HIT: u64 = L2_HIT | LVL_NA;
const L3_HIT: u64 = LVL_HIT | LVL_L3 | LVLNUM_L3;
const LFB_HIT: u64 = LVL_HIT | LVL_LFB | LVLNUM_LFB;
const UNCACHED: u64 = LVL_HIT | LVL_UNC | LVLNUM_UNC;
const IO: u64 = LVL_HIT | LVL_IO | LVLNUM_IO;
const UNKNOWN_LEVEL: u64 = LVL_NA | LVLNUM_NA;

/// Encodes a miss in `levels` whose data source is unknown. It has no `mem_lvl_num`, because perf
/// would count a hit at that level.
const fn encode_miss(levels: u64) -> u64 {
    LVL_MISS | levels | LVLNUM_NA
}

/// The data source of a load that missed the L2 cache.
#[derive(Clone, Copy, PartialEq, Eq)]
enum DataSource {
    Unknown,
    /// The L3 of the core's CCX, or the L1 or L2 of another core in it.
    LocalCcx,
    /// Before Zen 4: any cache in the core's node.
    NodeCache,
    /// Another CCX in the core's node.
    NearCcx,
    /// A CCX in another node.
    FarCcx,
    /// Before Zen 4: a cache in another node.
    RemoteCache,
    Dram,
    Pmem,
    Cxl,
    /// The memory of another coherent agent, such as an accelerator.
    PeerAgent,
    Io,
}

impl DataSource {
    #[inline(always)]
    fn decode(cpu: &CpuInfo, data2: OpData2) -> Self {
        let low = data2.data_src_lo();
        if cpu.has_cap(Cap::Zen4) {
            match (data2.data_src_hi() << 3) | low {
                1 => Self::LocalCcx,
                2 => Self::NearCcx,
                3 => Self::Dram,
                5 => Self::FarCcx,
                6 => Self::Pmem,
                7 => Self::Io,
                8 => Self::Cxl,
                12 => Self::PeerAgent,
                _ => Self::Unknown,
            }
        } else {
            match low {
                2 => Self::NodeCache,
                3 => Self::Dram,
                4 => Self::RemoteCache,
                7 => Self::Io,
                _ => Self::Unknown,
            }
        }
    }
}

/// Returns whether the op read or wrote memory. If not, the rest of `data3` is invalid.
#[inline]
pub(super) fn is_mem_op(data3: OpData3) -> bool {
    data3.ld_op() || data3.st_op()
}

#[inline]
fn is_l2_miss_unreliable(cpu: &CpuInfo, data3: OpData3) -> bool {
    cpu.has_quirk(Quirk::Erratum1293) && (data3.sw_pf() || data3.dc_miss_no_mab_alloc())
}

/// Returns whether the data source in `IbsOpData2` is valid for this op.
#[inline(always)]
pub fn has_data_source(cpu: &CpuInfo, data3: OpData3) -> bool {
    let missed_l2 = data3.dc_miss() && data3.l2_miss();
    data3.ld_op() && (missed_l2 || data3.dc_uc_mem_acc()) && !is_l2_miss_unreliable(cpu, data3)
}

/// Returns whether the data came from outside the core's CCX, which is an L3 miss to the hardware.
#[inline]
pub(super) fn is_beyond_local_ccx(cpu: &CpuInfo, data2: OpData2) -> bool {
    !matches!(
        DataSource::decode(cpu, data2),
        DataSource::Unknown | DataSource::LocalCcx
    )
}

/// Returns the `data_src` of a load or store. `data2` is 0 unless [`has_data_source`].
#[inline(always)]
pub fn decode_op_data_src(cpu: &CpuInfo, data3: OpData3, data2: OpData2) -> u64 {
    let flag = |set: bool, bits: u64| if set { bits } else { 0 };
    let operation = flag(data3.ld_op(), OP_LOAD)
        | flag(data3.st_op(), OP_STORE)
        | flag(data3.sw_pf(), OP_PFETCH);

    let lock = if data3.dc_locked_op() {
        LOCK_LOCKED
    } else {
        LOCK_NA
    };

    let translated =
        data3.dc_lin_addr_valid() && (data3.dc_phy_addr_valid() || !cpu.has_cap(Cap::OpDtlbPgSize));
    let tlb = encode_tlb(translated, data3.dc_l1_tlb_miss(), data3.dc_l2_tlb_miss());

    operation | lock | tlb | decode_level_and_snoop(cpu, data3, data2)
}

#[inline(always)]
fn decode_level_and_snoop(cpu: &CpuInfo, data3: OpData3, data2: OpData2) -> u64 {
    let load = data3.ld_op();
    let level = if data3.dc_uc_mem_acc() {
        match DataSource::decode(cpu, data2) {
            DataSource::Io => IO,
            _ => UNCACHED,
        }
    } else if !data3.dc_miss() {
        L1_HIT
    } else if let Some(level) = decode_data2_source(cpu, data2) {
        return level;
    } else {
        let l2_known = !is_l2_miss_unreliable(cpu, data3);
        let l2_miss = data3.l2_miss();
        if l2_known && !l2_miss {
            if load {
                L2_HIT
            } else {
                STORE_L2_HIT
            }
        } else if load && data3.dc_miss_no_mab_alloc() {
            LFB_HIT
        } else if l2_known && l2_miss {
            encode_miss(LVL_L1 | LVL_L2)
        } else {
            encode_miss(LVL_L1)
        }
    };
    level | SNOOP_NA
}

/// Returns the level and snoop result of a load that missed the L2, if its source is known.
#[inline(always)]
fn decode_data2_source(cpu: &CpuInfo, data2: OpData2) -> Option<u64> {
    let snoop = |if_clean| {
        if data2.cache_hit_st() || cpu.has_quirk(Quirk::NoCacheHitSt) {
            if_clean
        } else {
            SNOOP_HITM
        }
    };
    let level = match DataSource::decode(cpu, data2) {
        DataSource::Unknown => return None,
        DataSource::LocalCcx => L3_HIT | snoop(SNOOP_NA),
        DataSource::NodeCache => LVL_L3 | LVLNUM_ANY_CACHE | HOPS_0 | snoop(SNOOP_NA),
        DataSource::NearCcx => LVL_REM_CCE1 | LVLNUM_ANY_CACHE | REMOTE | HOPS_0 | snoop(SNOOP_HIT),
        DataSource::FarCcx => {
            LVL_REM_CCE2 | LVLNUM_ANY_CACHE | encode_far_hops(cpu, data2) | snoop(SNOOP_HIT)
        }
        DataSource::RemoteCache => {
            LVL_REM_CCE2 | LVLNUM_ANY_CACHE | encode_far_hops(cpu, data2) | SNOOP_HIT
        }
        DataSource::Dram => encode_memory(cpu, data2) | LVLNUM_RAM | SNOOP_NA,
        DataSource::Pmem => encode_memory(cpu, data2) | LVLNUM_PMEM | SNOOP_NA,
        DataSource::Cxl => encode_memory(cpu, data2) | LVLNUM_CXL | SNOOP_NA,
        DataSource::PeerAgent => {
            encode_far_memory(cpu, data2) | LVLNUM_RAM | SNOOP_NA | SNOOPX_PEER
        }
        DataSource::Io => IO | SNOOP_NA,
    };
    Some(level | LVL_HIT)
}

#[inline(always)]
fn is_other_socket(cpu: &CpuInfo, data2: OpData2) -> bool {
    data2.rmt_socket() && cpu.has_cap(Cap::StrmStRmtSocket)
}

#[inline(always)]
fn encode_far_hops(cpu: &CpuInfo, data2: OpData2) -> u64 {
    REMOTE
        | if is_other_socket(cpu, data2) {
            HOPS_2
        } else {
            HOPS_1
        }
}

#[inline(always)]
fn encode_far_memory(cpu: &CpuInfo, data2: OpData2) -> u64 {
    encode_far_hops(cpu, data2)
        | if is_other_socket(cpu, data2) {
            LVL_REM_RAM2
        } else {
            LVL_REM_RAM1
        }
}

#[inline(always)]
fn encode_memory(cpu: &CpuInfo, data2: OpData2) -> u64 {
    if data2.rmt_node() || is_other_socket(cpu, data2) {
        encode_far_memory(cpu, data2)
    } else {
        LVL_LOC_RAM
    }
}

#[inline]
fn encode_tlb(known: bool, l1_miss: bool, l2_miss: bool) -> u64 {
    match (known, l1_miss, l2_miss) {
        (false, _, _) => TLB_NA,
        (true, false, _) => TLB_L1 | TLB_HIT,
        (true, true, false) => TLB_L2 | TLB_HIT,
        (true, true, true) => TLB_L2 | TLB_MISS,
    }
}

/// Returns whether the latency and the miss bits in a fetch's `ctl` are valid.
#[inline]
pub(super) fn has_fetch_status(cpu: &CpuInfo, ctl: FetchCtl) -> bool {
    ctl.phy_addr_valid() || !cpu.has_quirk(Quirk::FetchStatusNeedsPhysAddr)
}

/// Returns the `data_src` of a fetch.
#[inline(always)]
pub(super) fn decode_fetch_data_src(cpu: &CpuInfo, ctl: FetchCtl) -> u64 {
    let known = has_fetch_status(cpu, ctl);
    let complete = ctl.comp();
    let l1_known = !cpu.has_quirk(Quirk::Erratum1238);

    let level = if !known {
        UNKNOWN_LEVEL
    } else if l1_known && !ctl.ic_miss() {
        // An aborted fetch may not have reached the cache.
        if complete {
            L1_HIT
        } else {
            UNKNOWN_LEVEL
        }
    } else if complete && ctl.l2_miss() {
        match (cpu.has_cap(Cap::Zen4), ctl.fetch_l3_miss()) {
            (false, _) => encode_miss(LVL_L2),
            (true, false) => L3_HIT,
            (true, true) => encode_miss(LVL_L3),
        }
    } else {
        match (l1_known, complete) {
            (false, _) => UNKNOWN_LEVEL,
            (true, true) => L2_HIT,
            (true, false) => encode_miss(LVL_L1),
        }
    };

    let tlb = encode_tlb(known, ctl.l1_tlb_miss(), ctl.l2_tlb_miss());
    OP_EXEC | level | tlb | SNOOP_NA | LOCK_NA
}
