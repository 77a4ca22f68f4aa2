// SPDX-License-Identifier: GPL-2.0

//! The software filters of an event, compiled to masks.

use super::{attr::EventAttr, error::ConfigError, terms::*};
use crate::hw::{
    regs::{FetchCtl, OpData, OpData3},
    Cap, CpuInfo, Quirk,
};

/// Flags of register `R` that must be set, and flags that must be clear.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct BitMatch<R> {
    mask: R,
    value: R,
}

impl<R: Copy + Into<u64>> BitMatch<R> {
    /// Returns whether `register` meets every requirement.
    #[inline]
    pub fn matches(&self, register: R) -> bool {
        register.into() & self.mask.into() == self.value.into()
    }

    /// Returns whether there is no requirement.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.mask.into() == 0
    }

    /// Requires the flag that `with_flag` sets to be set, if `condition` is true.
    #[inline]
    fn require_set(&mut self, condition: bool, with_flag: impl Fn(R, bool) -> R) {
        if condition {
            self.mask = with_flag(self.mask, true);
            self.value = with_flag(self.value, true);
        }
    }

    /// Requires the flag that `with_flag` sets to be clear, if `condition` is true.
    #[inline]
    fn require_clear(&mut self, condition: bool, with_flag: impl Fn(R, bool) -> R) {
        if condition {
            self.mask = with_flag(self.mask, true);
        }
    }
}

/// A set of the four combinations of `LdOp` and `StOp`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct MemOpSet(u32);

impl MemOpSet {
    /// `LdOp` and `StOp`, which are bits 0 and 1.
    const MASK: u64 = OpData3(0).with_ld_op(true).with_st_op(true).0;

    /// Returns the set of combinations for which `predicate(ld_op, st_op)` is true.
    fn from_predicate(predicate: impl Fn(bool, bool) -> bool) -> Self {
        let combinations = (0..=Self::MASK).map(OpData3);
        let members = combinations.filter(|data3| predicate(data3.ld_op(), data3.st_op()));
        Self(members.fold(0, |set, data3| set | 1u32.wrapping_shl(data3.0 as u32)))
    }

    /// Returns whether the set contains the combination in `data3`.
    #[inline]
    pub fn contains(self, data3: OpData3) -> bool {
        self.0.wrapping_shr((data3.0 & Self::MASK) as u32) & 1 != 0
    }

    fn is_empty(self) -> bool {
        self.0 == 0
    }
}

/// The conditions that a tagged op or fetch must meet. The default accepts everything.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Filter {
    /// Whether any condition is on `IbsOpData3` or `IbsFetchCtl`.
    pub checks_access: bool,
    /// The minimum `DcMissLat` of an op, or `Lat` of a fetch.
    pub min_latency: u64,
    /// The conditions on a fetch.
    pub fetch_ctl_match: BitMatch<FetchCtl>,
    /// The conditions on an op's `IbsOpData3`.
    pub op_data3_match: BitMatch<OpData3>,
    /// The conditions on an op's `IbsOpData`.
    pub op_data_match: BitMatch<OpData>,
    /// The kinds of op that are accepted whether or not they are branches.
    pub accepted_ops: MemOpSet,
    /// The kinds of op that are accepted if they are branches.
    pub accepted_branch_ops: MemOpSet,
}

impl Filter {
    /// Compiles the filter terms of an `ibs_op` event.
    pub(super) fn for_op(attr: &EventAttr, cpu: &CpuInfo) -> Result<Self, ConfigError> {
        let [_, config1, config2, ..] = attr.config;
        if config1 | (config2 & !(SWFILT.bits.mask() | COUNTING.bits.mask())) == 0 {
            return Ok(Self::default());
        }
        let loads = attr.is_set(&LOAD_FILTER);
        let stores = attr.is_set(&STORE_FILTER);
        let branches = attr.is_set(&BRANCH_FILTER);
        let l2_miss = attr.is_set(&L2_MISS);
        let tlb_miss = attr.is_set(&TLB_MISS);
        let locked = attr.is_set(&LOCKED);
        let pa_valid = attr.is_set(&PA_VALID);
        let mispredicted = attr.is_set(&MISPREDICTED);
        let taken = attr.is_set(&TAKEN);

        // `ldlat` is exclusive, like the hardware's threshold. `min_latency` is inclusive.
        let ldlat = attr.value(&LDLAT);
        let min_latency = ldlat
            .saturating_add(u64::from(ldlat != 0))
            .max(attr.value(&MIN_LATENCY));
        let has_min_latency = min_latency != 0;
        let l1_miss = attr.is_set(&L1_MISS) || l2_miss || has_min_latency;
        let l2_miss_unreliable = l2_miss && cpu.has_quirk(Quirk::Erratum1293);

        // Each condition also requires the flags that make its field valid.
        let mut data3 = BitMatch::default();
        data3.require_set(l1_miss, OpData3::with_dc_miss);
        data3.require_clear(l1_miss, OpData3::with_dc_uc_mem_acc);
        data3.require_set(l2_miss, OpData3::with_l2_miss);
        data3.require_clear(l2_miss_unreliable, OpData3::with_sw_pf);
        data3.require_clear(l2_miss_unreliable, OpData3::with_dc_miss_no_mab_alloc);
        data3.require_set(tlb_miss, OpData3::with_dc_l1_tlb_miss);
        data3.require_set(
            tlb_miss || (pa_valid && cpu.has_cap(Cap::Zen4)),
            OpData3::with_dc_lin_addr_valid,
        );
        data3.require_set(
            pa_valid || (tlb_miss && cpu.has_cap(Cap::OpDtlbPgSize)),
            OpData3::with_dc_phy_addr_valid,
        );
        data3.require_set(locked, OpData3::with_dc_locked_op);
        let needs_mem_op = !data3.is_empty();

        let needs_branch = mispredicted || taken || (branches && !loads && !stores);
        let mut data = BitMatch::default();
        data.require_set(needs_branch, OpData::with_brn_ret);
        data.require_set(mispredicted, OpData::with_op_brn_misp);
        data.require_set(taken, OpData::with_op_brn_taken);
        data.require_clear(
            attr.is_set(&IP_VALID) && cpu.has_cap(Cap::RipInvalidChk),
            OpData::with_rip_invalid,
        );

        let can_pass = |load: bool, store: bool, branch: bool| {
            // The latency of a read-modify-write op is that of its load.
            let is_selected =
                (loads && load) || (stores && store && !has_min_latency) || (branches && branch);
            (is_selected || !(loads || stores || branches))
                && (load || store || !needs_mem_op)
                && (load || !has_min_latency)
                && (if branch { !locked } else { !needs_branch })
        };
        let accepted_ops = MemOpSet::from_predicate(|load, store| can_pass(load, store, false));
        let accepted_branch_ops =
            MemOpSet::from_predicate(|load, store| can_pass(load, store, true));

        // The sets imply this, but the mask rejects most ops of `mem-loads` and `mem-stores` sooner.
        data3.require_set(loads && !stores && !branches, OpData3::with_ld_op);
        data3.require_set(stores && !loads && !branches, OpData3::with_st_op);

        let is_satisfiable = if attr.is_set(&STRMST) {
            accepted_ops.contains(OpData3(0).with_st_op(true)) && !locked
        } else {
            !(accepted_ops.is_empty() && accepted_branch_ops.is_empty())
        };
        // perf's fallbacks for a forwarded event rely on exactly the C driver's errors.
        if !is_satisfiable && !attr.forwarded {
            return Err(ConfigError::Unsatisfiable);
        }

        Ok(Self {
            checks_access: needs_mem_op || loads || stores,
            min_latency,
            op_data3_match: data3,
            op_data_match: data,
            accepted_ops,
            accepted_branch_ops,
            ..Self::default()
        })
    }

    /// Compiles the filter terms of an `ibs_fetch` event.
    pub(super) fn for_fetch(attr: &EventAttr, cpu: &CpuInfo) -> Self {
        let min_latency = attr.value(&FETCHLAT).max(attr.value(&MIN_LATENCY));

        let mut ctl = BitMatch::default();
        ctl.require_set(attr.is_set(&L1_MISS), FetchCtl::with_ic_miss);
        ctl.require_set(attr.is_set(&L2_MISS), FetchCtl::with_l2_miss);
        ctl.require_set(attr.is_set(&L2_MISS), FetchCtl::with_comp);
        ctl.require_set(attr.is_set(&TLB_MISS), FetchCtl::with_l1_tlb_miss);
        ctl.require_set(attr.is_set(&PA_VALID), FetchCtl::with_phy_addr_valid);
        let checks_access = !ctl.is_empty() || min_latency != 0;
        ctl.require_set(
            checks_access && cpu.has_quirk(Quirk::FetchStatusNeedsPhysAddr),
            FetchCtl::with_phy_addr_valid,
        );

        Self {
            checks_access,
            min_latency,
            fetch_ctl_match: ctl,
            ..Self::default()
        }
    }

    /// Returns whether the filter can drop anything.
    pub fn is_active(&self) -> bool {
        self.checks_access || !self.op_data_match.is_empty()
    }
}
