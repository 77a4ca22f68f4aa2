// SPDX-License-Identifier: GPL-2.0

//! How `data_src` differs, and how `perf c2c` classifies it.

use super::difference_log::{DifferenceLog, KnownDifference};
use super::registers::{FetchRegisters, OpRegisters};
use ibs_testkit::cpu::{cap, CpuInfo};
use ibs_testkit::regs::{
    fetch::fetch_ctl,
    op::{data2, data3},
};
use perf_events::sys;

macro_rules! define_values {
    ($shift:ident: $($name:ident = $value:ident),*) => {
        $(const $name: u64 = (sys::$value as u64) << sys::$shift;)*
    };
}

define_values!(PERF_MEM_OP_SHIFT: LOAD = PERF_MEM_OP_LOAD, STORE = PERF_MEM_OP_STORE,
    PREFETCH = PERF_MEM_OP_PFETCH, EXECUTE = PERF_MEM_OP_EXEC);
define_values!(PERF_MEM_LVL_SHIFT: NO_LEVEL = PERF_MEM_LVL_NA, HIT = PERF_MEM_LVL_HIT,
    MISS = PERF_MEM_LVL_MISS, L1 = PERF_MEM_LVL_L1, LFB = PERF_MEM_LVL_LFB, L2 = PERF_MEM_LVL_L2,
    L3 = PERF_MEM_LVL_L3, LOC_RAM = PERF_MEM_LVL_LOC_RAM, REM_RAM1 = PERF_MEM_LVL_REM_RAM1,
    REM_RAM2 = PERF_MEM_LVL_REM_RAM2, REM_CCE1 = PERF_MEM_LVL_REM_CCE1,
    REM_CCE2 = PERF_MEM_LVL_REM_CCE2, IO = PERF_MEM_LVL_IO, UNC = PERF_MEM_LVL_UNC);
define_values!(PERF_MEM_LVLNUM_SHIFT: NUMBER_L1 = PERF_MEM_LVLNUM_L1, NUMBER_L2 = PERF_MEM_LVLNUM_L2,
    NUMBER_L3 = PERF_MEM_LVLNUM_L3, NUMBER_UNC = PERF_MEM_LVLNUM_UNC,
    NUMBER_IO = PERF_MEM_LVLNUM_IO, NUMBER_RAM = PERF_MEM_LVLNUM_RAM,
    NO_NUMBER = PERF_MEM_LVLNUM_NA);
define_values!(PERF_MEM_SNOOP_SHIFT: NO_SNOOP = PERF_MEM_SNOOP_NA, SNOOP_HIT = PERF_MEM_SNOOP_HIT,
    HITM = PERF_MEM_SNOOP_HITM);
define_values!(PERF_MEM_SNOOPX_SHIFT: PEER = PERF_MEM_SNOOPX_PEER);
define_values!(PERF_MEM_REMOTE_SHIFT: REMOTE = PERF_MEM_REMOTE_REMOTE);
define_values!(PERF_MEM_HOPS_SHIFT: HOPS_1 = PERF_MEM_HOPS_1, HOPS_2 = PERF_MEM_HOPS_2);
define_values!(PERF_MEM_LOCK_SHIFT: NO_LOCK = PERF_MEM_LOCK_NA);
define_values!(PERF_MEM_TLB_SHIFT: NO_TLB = PERF_MEM_TLB_NA, TLB_HIT = PERF_MEM_TLB_HIT,
    TLB_MISS = PERF_MEM_TLB_MISS, TLB_L1 = PERF_MEM_TLB_L1, TLB_L2 = PERF_MEM_TLB_L2);

const HOPS: u64 = 7 << sys::PERF_MEM_HOPS_SHIFT;
/// The operation, lock and TLB fields. All the others say where the data was.
const NON_LOCATION_FIELDS: u64 = (0x1f << sys::PERF_MEM_OP_SHIFT)
    | (3 << sys::PERF_MEM_LOCK_SHIFT)
    | (0x7f << sys::PERF_MEM_TLB_SHIFT);

/// Converts the built-in driver's `data_src` of a load or store to that of amd_ibs.
pub fn override_access_data_src(
    cpu: CpuInfo,
    op: &OpRegisters,
    expected: &mut u64,
    log: &mut DifferenceLog,
) {
    let flag = |bit, value| value * u64::from(op.is_access_with(bit));
    let operation = *expected | flag(data3::ST_OP, STORE) | flag(data3::SW_PF, PREFETCH);
    log.override_expected(KnownDifference::Operation, expected, operation);

    let zen4 = cpu.has_cap(cap::ZEN4);
    let high = if zen4 {
        (op.data2 & data2::DATA_SRC_HI) >> 3
    } else {
        0
    };
    let source = (high | op.data2 & data2::DATA_SRC_LO) * u64::from(op.has_source(cpu));
    let (builtin, rest) = (*expected, *expected & NON_LOCATION_FIELDS | NO_SNOOP);
    let missed = rest | MISS | L1 | (L2 * u64::from(op.is_l2_miss(cpu))) | NO_NUMBER;
    let l2_hit = !op.is_access_with(data3::L2_MISS) && !op.has_erratum_1293(cpu);
    let memory = if op.data2 & data2::RMT_NODE == 0 {
        LOC_RAM
    } else {
        REM_RAM1
    };
    let location = match (zen4, source) {
        (_, 7) if op.is_access_with(data3::DC_UC_MEM_ACC) => {
            Some((KnownDifference::Uncached, rest | HIT | IO | NUMBER_IO))
        }
        _ if op.is_access_with(data3::DC_UC_MEM_ACC) => {
            Some((KnownDifference::Uncached, rest | HIT | UNC | NUMBER_UNC))
        }
        _ if !op.is_l1_miss() => None,
        _ if !op.is_access_with(data3::LD_OP) && l2_hit => Some((
            KnownDifference::StoreL2Hit,
            rest | HIT | L2 | NO_LEVEL | NUMBER_L2,
        )),
        _ if !op.is_access_with(data3::LD_OP) => Some((KnownDifference::StoreMiss, missed)),
        _ if l2_hit => None,
        (_, 3 | 7) | (true, 1) => None,
        (false, 2) => Some((KnownDifference::NodeCache, builtin & !REM_CCE1)),
        (false, 4) | (true, 2 | 5) if builtin & HITM != 0 => None,
        (false, 4) | (true, 2 | 5) => {
            Some((KnownDifference::RemoteHit, builtin & !NO_SNOOP | SNOOP_HIT))
        }
        (true, 6 | 8) => Some((KnownDifference::SlowMemory, builtin | HIT | memory)),
        (true, 12) => Some((
            KnownDifference::PeerAgent,
            rest | HIT | REM_RAM1 | NUMBER_RAM | REMOTE | HOPS_1 | PEER,
        )),
        _ if op.is_access_with(data3::DC_MISS_NO_MAB_ALLOC) => None,
        _ => Some((KnownDifference::UnknownSource, missed)),
    };
    if let Some((difference, location)) = location {
        log.override_expected(difference, expected, location);
    }

    let other_socket = cpu.has_cap(cap::STRMST_RMTSOCKET) && op.data2 & data2::RMT_SOCKET != 0;
    if other_socket && *expected & (LOC_RAM | REM_RAM1 | REM_CCE2) != 0 {
        let level = if *expected & REM_CCE2 == 0 {
            REM_RAM2
        } else {
            0
        };
        let far = *expected & !(LOC_RAM | REM_RAM1 | HOPS) | level | REMOTE | HOPS_2;
        log.override_expected(KnownDifference::OtherSocket, expected, far);
    }
}

pub fn encode_fetch_data_src(cpu: CpuInfo, fetch: &FetchRegisters) -> u64 {
    let has_status_bits = |bits| fetch.has_status_bits(cpu, bits);
    let l1_missed = (!cpu.is_milan).then(|| has_status_bits(fetch_ctl::IC_MISS));
    let level = match (
        has_status_bits(fetch_ctl::COMP),
        l1_missed,
        has_status_bits(fetch_ctl::L2_MISS),
    ) {
        (true, Some(false), _) => HIT | L1 | NUMBER_L1,
        (true, Some(true), false) => HIT | L2 | NUMBER_L2,
        (true, _, true) if !cpu.has_cap(cap::ZEN4) => MISS | L2 | NO_NUMBER,
        (true, _, true) if has_status_bits(fetch_ctl::L3_MISS) => MISS | L3 | NO_NUMBER,
        (true, _, true) => HIT | L3 | NUMBER_L3,
        (false, Some(true), _) => MISS | L1 | NO_NUMBER,
        _ => NO_LEVEL | NO_NUMBER,
    };
    let tlb = match (
        has_status_bits(fetch_ctl::L1_TLB_MISS),
        has_status_bits(fetch_ctl::L2_TLB_MISS),
    ) {
        _ if !fetch.has_status(cpu) => NO_TLB,
        (false, _) => TLB_L1 | TLB_HIT,
        (true, false) => TLB_L2 | TLB_HIT,
        (true, true) => TLB_L2 | TLB_MISS,
    };
    EXECUTE | level | tlb | NO_SNOOP | NO_LOCK
}

/// How many of its columns `perf c2c` adds an access to: `c2c_decode_stats()` in
/// `tools/perf/util/mem-events.c`.
pub fn count_c2c_buckets(data_src: u64) -> u32 {
    let any = |bits| data_src & bits != 0;
    let hits = |levels: u64| (data_src & levels).count_ones() * u32::from(any(HIT));
    if !any(LOAD) {
        return hits(UNC | L1) + u32::from(any(MISS) && any(L1)) + u32::from(any(NO_LEVEL));
    }
    let far = any(REMOTE) && !any(HOPS);
    let remote_memory = any(HIT) && (far || any(REM_RAM1 | REM_RAM2));
    let remote_cache = (far || any(REM_CCE1 | REM_CCE2)) && any(SNOOP_HIT | HITM | PEER);
    let others = [remote_memory, remote_cache, any(MISS)].map(u32::from);
    hits(UNC | IO | LFB | L1 | L2 | L3 | LOC_RAM) + others.iter().sum::<u32>()
}
