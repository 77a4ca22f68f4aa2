// SPDX-License-Identifier: GPL-2.0

//! Describes a `perf_mem_data_src` value in words.

use ibs::uapi::mem::*;

pub fn describe_data_src(data_src: u64) -> String {
    let find_value = |mask: u64, names: &[(u64, &'static str)]| {
        names
            .iter()
            .find(|name| data_src & mask == name.0)
            .map(|name| name.1)
    };
    let find_flags = |names: &'static [(u64, &str)]| {
        names
            .iter()
            .filter(move |name| data_src & name.0 == name.0)
            .map(|name| name.1)
    };
    let operations = find_flags(&[
        (OP_LOAD, "load"),
        (OP_STORE, "store"),
        (OP_PFETCH, "prefetch"),
        (OP_EXEC, "fetch"),
        (LOCK_LOCKED, "locked"),
    ]);
    let levels = [
        (LVLNUM_L1, "L1 hit"),
        (LVLNUM_L2, "L2 hit"),
        (LVLNUM_L3, "L3 hit"),
        (LVLNUM_UNC, "uncached"),
        (LVLNUM_CXL, "CXL hit"),
        (LVLNUM_IO, "I/O"),
        (LVLNUM_ANY_CACHE, "hit in a shared cache"),
        (LVLNUM_LFB, "joined another miss"),
        (LVLNUM_RAM, "RAM hit"),
        (LVLNUM_PMEM, "PMEM hit"),
    ];
    let hops = [
        (HOPS_0, "same node"),
        (HOPS_1, "other node"),
        (HOPS_2, "other socket"),
    ];
    let details = find_flags(&[
        (LVL_MISS | LVL_L1, "L1 miss"),
        (LVL_MISS | LVL_L2, "L2 miss"),
        (LVL_MISS | LVL_L3, "L3 miss"),
        (SNOOP_HITM, "modified there"),
        (SNOOPX_PEER, "peer agent"),
        (TLB_HIT | TLB_L1, "L1 TLB hit"),
        (TLB_HIT | TLB_L2, "L2 TLB hit"),
        (TLB_MISS | TLB_L2, "L2 TLB miss"),
    ]);
    let words = operations
        .chain(find_value(LVLNUM_NA, &levels))
        .chain(find_value(HOPS_2, &hops));
    Vec::from_iter(words.chain(details)).join(", ")
}
