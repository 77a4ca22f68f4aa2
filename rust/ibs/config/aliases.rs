// SPDX-License-Identifier: GPL-2.0

//! Event aliases, which the manual calls named events: the files under `events/`.
//!
//! Apart from `mem-loads` and `mem-stores`, which perf users know from Intel, each name starts with
//! `ibs_` and AMD's prefix for the unit of the core, so that none collides with a core event.

use super::terms::{
    Term, BRANCH_FILTER, CNT_CTL, FETCH_L1_MISS, IP_VALID, L1_MISS, L2_MISS, LOAD_FILTER, LOCKED,
    MISPREDICTED, STORE_FILTER, SWFILT, TAKEN, TLB_MISS,
};
use crate::hw::{CpuInfo, Unit};
use core::fmt;

/// An event alias. It displays as its terms.
#[derive(Debug)]
pub struct EventAlias {
    /// The name to give to `perf record -e`.
    pub name: &'static str,
    /// The PMU that it belongs to.
    pub unit: Unit,
    /// The heading to list it under.
    pub topic: &'static str,
    /// The nearest event of the Zen 5 core PMU.
    pub core_event: &'static str,
    /// What it samples.
    pub description: &'static str,
    filter_terms: &'static [Term],
}

impl EventAlias {
    /// Returns the terms that the alias sets to 1.
    ///
    /// `swfilt` lets `:u` and ordinary users open it. Counting ops makes the sum of the periods an
    /// estimate of the core event's count.
    pub fn terms(&self) -> impl Iterator<Item = &'static Term> {
        let common: &[Term] = match self.unit {
            Unit::Fetch => &[SWFILT],
            Unit::Op => &[CNT_CTL, IP_VALID, SWFILT],
        };
        self.filter_terms.iter().chain(common)
    }
}

impl fmt::Display for EventAlias {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut separator = "";
        for term in self.terms() {
            write!(f, "{separator}{}=1", term.name)?;
            separator = ",";
        }
        Ok(())
    }
}

macro_rules! events {
    ($($unit:ident $topic:literal {
        $($name:literal $filter_terms:tt $core_event:literal $description:literal,)*
    })*) => {
        &[$($(EventAlias {
            name: $name,
            unit: Unit::$unit,
            topic: $topic,
            core_event: $core_event,
            description: $description,
            filter_terms: &$filter_terms,
        },)*)*]
    };
}

/// Every alias, grouped by topic.
pub const ALL: &[EventAlias] = events! {
    Op "Memory" {
        "mem-loads" [LOAD_FILTER] "ls_dispatch.ld_dispatch" "loads, and read-modify-write ops",
        "mem-stores" [STORE_FILTER] "ls_dispatch.store_dispatch" "stores, and read-modify-write ops",
        "ibs_ls_dispatch" [LOAD_FILTER, STORE_FILTER] "ls_dispatch.all" "loads and stores",
        "ibs_ls_dc_miss" [L1_MISS] "ls_mab_alloc.load_store_allocations" "L1 data cache misses",
        "ibs_ls_l2_miss" [L2_MISS] "l2_cache_req_stat.ls_rd_blk_c" "data misses in the L2 cache",
        "ibs_ls_l1_d_tlb_miss" [TLB_MISS] "ls_l1_d_tlb_miss.all" "L1 data TLB misses",
        "ibs_ls_locks" [LOCKED] "ls_locks.all" "locked ops",
    }
    Op "Execution" {
        "ibs_ex_ret_ops" [] "ex_ret_ops" "retired ops",
        "ibs_ex_ret_brn" [BRANCH_FILTER] "ex_ret_brn" "retired branches",
        "ibs_ex_ret_brn_misp" [MISPREDICTED] "ex_ret_brn_misp" "mispredicted branches",
        "ibs_ex_ret_brn_tkn" [TAKEN] "ex_ret_brn_tkn" "taken branches",
        "ibs_ex_ret_brn_tkn_misp" [TAKEN, MISPREDICTED] "ex_ret_brn_tkn_misp" "mispredicted taken branches",
    }
    Fetch "Front end" {
        "ibs_ic_miss" [FETCH_L1_MISS] "ic_tag_hit_miss.instruction_cache_miss" "instruction cache misses",
        "ibs_ic_l2_miss" [L2_MISS] "ic_cache_fill_sys" "instruction misses in the L2 cache",
        "ibs_ic_l1_tlb_miss" [TLB_MISS] "bp_l1_tlb_miss_l2_tlb_hit" "L1 instruction TLB misses",
    }
};

/// Returns the aliases that `unit` has on `cpu`.
pub fn list_supported(unit: Unit, cpu: CpuInfo) -> impl Iterator<Item = &'static EventAlias> {
    ALL.iter().filter(move |event| {
        event.unit == unit && event.terms().all(|term| term.is_supported(&cpu))
    })
}
