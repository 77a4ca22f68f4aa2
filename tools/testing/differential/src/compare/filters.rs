// SPDX-License-Identifier: GPL-2.0

//! The software filters that amd_ibs adds, as `Documentation/admin-guide/events.rst` defines them.

use super::registers::{FetchRegisters, OpRegisters};
use super::replay_lines::ReplayLine;
use ibs_testkit::cpu::{cap, CpuInfo, Unit};
use ibs_testkit::regs::{
    fetch::{self, fetch_ctl},
    op::{self, data, data3},
};
use ibs_testkit::terms::*;
use perf_events::Attr;

pub fn is_accepted(cpu: CpuInfo, attr: &Attr, line: &ReplayLine) -> bool {
    match line {
        ReplayLine::Op(op) => is_op_accepted(cpu, attr, op),
        ReplayLine::Fetch(fetch) => is_fetch_accepted(cpu, attr, fetch),
    }
}

fn meets_conditions(attr: &Attr, conditions: &[(Term, bool)]) -> bool {
    conditions
        .iter()
        .all(|&(term, met)| met || !term.is_set(attr))
}

fn is_op_accepted(cpu: CpuInfo, attr: &Attr, op: &OpRegisters) -> bool {
    let load = op.is_access_with(data3::LD_OP);
    // The latency of a read-modify-write op is that of its load.
    let has_latency_filter = MIN_LATENCY.is_set(attr) || LDLAT.is_set(attr);
    let kinds = [
        (LOAD_FILTER, load),
        (
            STORE_FILTER,
            op.is_access_with(data3::ST_OP) && !has_latency_filter,
        ),
        (BRANCH_FILTER, op.is_branch_with(0)),
    ];
    let chosen = kinds
        .iter()
        .filter(|kind| kind.0.is_set(attr))
        .map(|kind| kind.1);
    let translated =
        op.is_access_with(data3::DC_PHY_ADDR_VALID) || !cpu.has_cap(cap::OP_DTLB_PGSIZE);
    let meets_min_latency =
        load && op.is_l1_miss() && op::DC_MISS_LAT.extract(op.data3) >= MIN_LATENCY.get(attr);
    let conditions = [
        (MIN_LATENCY, meets_min_latency),
        (L1_MISS, op.is_l1_miss()),
        (L2_MISS, op.is_l2_miss(cpu)),
        (
            TLB_MISS,
            translated && op.is_access_with(data3::DC_LIN_ADDR_VALID | data3::DC_L1_TLB_MISS),
        ),
        (PA_VALID, op.has_physical(cpu)),
        (LOCKED, op.is_access_with(data3::DC_LOCKED_OP)),
        (MISPREDICTED, op.is_branch_with(data::OP_BRN_MISP)),
        (TAKEN, op.is_branch_with(data::OP_BRN_TAKEN)),
        (IP_VALID, op.has_ip()),
    ];
    chosen.max().unwrap_or(true) && meets_conditions(attr, &conditions)
}

fn is_fetch_accepted(cpu: CpuInfo, attr: &Attr, fetch: &FetchRegisters) -> bool {
    let meets_min_latency =
        fetch.has_status(cpu) && fetch::LAT.extract(fetch.ctl) >= MIN_LATENCY.get(attr);
    let conditions = [
        (MIN_LATENCY, meets_min_latency),
        (L1_MISS, fetch.has_status_bits(cpu, fetch_ctl::IC_MISS)),
        (
            L2_MISS,
            fetch.has_status_bits(cpu, fetch_ctl::COMP | fetch_ctl::L2_MISS),
        ),
        (TLB_MISS, fetch.has_status_bits(cpu, fetch_ctl::L1_TLB_MISS)),
        (
            PA_VALID,
            fetch.has_status_bits(cpu, fetch_ctl::PHY_ADDR_VALID),
        ),
    ];
    meets_conditions(attr, &conditions)
}

/// Whether some op that can exist passes all the filters of an `ibs_op` event.
pub fn is_satisfiable(cpu: CpuInfo, attr: &Attr) -> bool {
    let ReplayLine::Op(template) = ReplayLine::passing_all_filters(Unit::Op) else {
        unreachable!("that is an op");
    };
    let access_types = [0, data3::LD_OP, data3::ST_OP, data3::LD_OP | data3::ST_OP];
    let mut candidates = access_types
        .into_iter()
        .flat_map(|access| [(access, false), (access, true)]);
    candidates.any(|(access, branch)| {
        let mut op = template;
        op.data3 = op.data3 & !(data3::LD_OP | data3::ST_OP) | access;
        if !branch {
            op.data &= !data::OP_BRN_RET;
        }
        if branch || STRMST.is_set(attr) {
            op.data3 &= !data3::DC_LOCKED_OP;
        }
        let hardware = [
            (LDLAT, op.is_access_with(data3::LD_OP)),
            (STRMST, access == data3::ST_OP && !branch),
        ];
        meets_conditions(attr, &hardware) && is_op_accepted(cpu, attr, &op)
    })
}

/// Returns the `ldlat` with which the built-in driver programs the hardware as amd_ibs does for
/// `ldlat`. A CPU without the hardware filter ignores it.
pub fn compute_builtin_ldlat(ldlat: u64) -> u64 {
    match ldlat {
        ..128 => 0,
        _ => ldlat.min(2048),
    }
}
