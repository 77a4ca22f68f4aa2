// SPDX-License-Identifier: GPL-2.0

//! The IBS registers.
//!
//! The layouts are those of the AMD64 manual, volume 2, section 13.3, and for the later additions
//! those of the kernel's `asm/amd/ibs.h`. Fields have AMD's names.

use super::bitfield::{bitfield, BitRange, FieldInfo};

/// A model-specific register of IBS.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum Msr {
    /// See [`FetchCtl`].
    FetchCtl = 0xc001_1030,
    /// The linear address of the tagged fetch.
    FetchLinAd = 0xc001_1031,
    /// The physical address of the tagged fetch.
    FetchPhysAd = 0xc001_1032,
    /// See [`OpCtl`].
    OpCtl = 0xc001_1033,
    /// The address of the tagged op's instruction.
    OpRip = 0xc001_1034,
    /// See [`OpData`].
    OpData = 0xc001_1035,
    /// See [`OpData2`].
    OpData2 = 0xc001_1036,
    /// See [`OpData3`].
    OpData3 = 0xc001_1037,
    /// The linear address that the tagged op accessed.
    DcLinAd = 0xc001_1038,
    /// The physical address that the tagged op accessed.
    DcPhysAd = 0xc001_1039,
    /// See [`IbsCtl`].
    IbsCtl = 0xc001_103a,
    /// The target of the tagged branch.
    BrTarget = 0xc001_103b,
    /// See [`IcExtdCtl`].
    IcExtdCtl = 0xc001_103c,
    /// Further op data, which only raw samples carry.
    OpData4 = 0xc001_103d,
    /// See [`OpCtl2`].
    OpCtl2 = 0xc001_103e,
    /// See [`FetchCtl2`].
    FetchCtl2 = 0xc001_103f,
}

impl Msr {
    /// The number of registers.
    pub const COUNT: usize = 16;

    /// Returns the register's index, which is below [`Self::COUNT`].
    #[inline]
    pub const fn index(self) -> usize {
        self as usize % Self::COUNT
    }
}

/// Reads the IBS registers of one CPU.
pub trait ReadMsr {
    /// Returns the value of `msr`.
    fn read(&self, msr: Msr) -> u64;
}

/// Writes the IBS registers of one CPU.
pub trait WriteMsr: ReadMsr {
    /// Writes `value` to `msr`.
    fn write(&self, msr: Msr, value: u64);
}

bitfield! {
    /// `IbsOpCtl`: the op counter and its hardware filters.
    pub struct OpCtl(u64) {
        /// Bits 4 to 19 of the count at which an op is tagged.
        15:0 max_cnt, with_max_cnt;
        /// Interrupt only for ops that missed the L3.
        16:16 l3_miss_only => bool, with_l3_miss_only;
        /// The counter is enabled.
        17:17 en => bool, with_en;
        /// A sample is ready, and the counter has stopped.
        18:18 val => bool;
        /// Count ops instead of cycles.
        19:19 cnt_ctl => bool, with_cnt_ctl;
        /// Bits 20 to 26 of the count at which an op is tagged.
        26:20 max_cnt_ext, with_max_cnt_ext;
        /// The counter. A write loads it.
        58:32 cur_cnt, with_cur_cnt;
        /// Interrupt only for loads with a latency above `(ld_lat_thrsh + 1) * 128` cycles.
        62:59 ld_lat_thrsh, with_ld_lat_thrsh;
        /// Apply the latency threshold.
        63:63 ld_lat_en => bool, with_ld_lat_en;
    }
}

bitfield! {
    /// `IbsOpCtl2`: the op unit's disable bit and additional hardware filters.
    pub struct OpCtl2(u64) {
        /// Stop the unit and leave `IbsOpCtl` as it is.
        0:0 dis => bool, with_dis;
        /// Skip ops whose address has bit 63 clear.
        1:1 excl_rip63_eq0 => bool, with_excl_rip63_eq0;
        /// Skip ops whose address has bit 63 set.
        2:2 excl_rip63_eq1 => bool, with_excl_rip63_eq1;
        /// Interrupt only for streaming stores.
        3:3 strm_st_filter => bool, with_strm_st_filter;
    }
}

bitfield! {
    /// `IbsOpData`: timing and branch outcome.
    pub struct OpData(u64) {
        /// Cycles from completion to retirement.
        15:0 comp_to_ret_ctr;
        /// Cycles from tagging to retirement.
        31:16 tag_to_ret_ctr;
        /// The branch was a return.
        34:34 op_return => bool;
        /// The branch was taken.
        35:35 op_brn_taken => bool, with_op_brn_taken;
        /// The branch was mispredicted.
        36:36 op_brn_misp => bool, with_op_brn_misp;
        /// The op was a branch. Bits 36:34 and `IbsBrTarget` are valid only if this is set.
        37:37 brn_ret => bool, with_brn_ret;
        /// The instruction address is not valid.
        38:38 rip_invalid => bool, with_rip_invalid;
        /// The branch was fused with the op before it.
        39:39 brn_fuse => bool;
        /// The op came from microcode.
        40:40 microcode => bool;
    }
}

bitfield! {
    /// `IbsOpData2`: the data source of a load that missed the L2 cache.
    pub struct OpData2(u64) {
        /// Bits 0 to 2 of the source.
        2:0 data_src_lo;
        /// The source is in another node.
        4:4 rmt_node => bool;
        /// The line was in the owned state, and not in the modified one.
        5:5 cache_hit_st => bool;
        /// Bits 3 and 4 of the source, from Zen 4 on.
        7:6 data_src_hi;
        /// The op was a streaming store.
        8:8 strm_st => bool, with_strm_st;
        /// The source is in another socket.
        9:9 rmt_socket => bool;
    }
}

bitfield! {
    /// `IbsOpData3`: the cache and TLB status of a load or store.
    pub struct OpData3(u64) {
        /// The op read memory.
        0:0 ld_op => bool, with_ld_op;
        /// The op wrote memory.
        1:1 st_op => bool, with_st_op;
        /// It missed the L1 data TLB.
        2:2 dc_l1_tlb_miss => bool, with_dc_l1_tlb_miss;
        /// It missed the L2 data TLB.
        3:3 dc_l2_tlb_miss => bool;
        /// The page size: 4 KiB, 2 MiB or 1 GiB. Before Zen 5, only for an L1 TLB hit.
        5:4 dc_page_size;
        /// It hit a 2 MiB page in the L2 data TLB, before Zen 5.
        6:6 dc_l2_tlb_hit_2m => bool;
        /// It missed the L1 data cache.
        7:7 dc_miss => bool, with_dc_miss;
        /// It was misaligned.
        8:8 dc_mis_acc => bool;
        /// The memory is write-combining.
        13:13 dc_wc_mem_acc => bool;
        /// The memory is uncacheable, so the miss bits and the latency are invalid.
        14:14 dc_uc_mem_acc => bool, with_dc_uc_mem_acc;
        /// It was a locked op.
        15:15 dc_locked_op => bool, with_dc_locked_op;
        /// It missed on a line that an earlier miss was already fetching.
        16:16 dc_miss_no_mab_alloc => bool, with_dc_miss_no_mab_alloc;
        /// The linear address is valid.
        17:17 dc_lin_addr_valid => bool, with_dc_lin_addr_valid;
        /// The physical address is valid.
        18:18 dc_phy_addr_valid => bool, with_dc_phy_addr_valid;
        /// It hit a 1 GiB page in the L2 data TLB, before Zen 5.
        19:19 dc_l2_tlb_hit_1g => bool;
        /// It missed the L2 cache.
        20:20 l2_miss => bool, with_l2_miss;
        /// It was a software prefetch.
        21:21 sw_pf => bool, with_sw_pf;
        /// One more than the base-2 logarithm of its size in bytes.
        25:22 op_mem_width;
        /// How many other misses were outstanding.
        31:26 op_dc_miss_open_mem_reqs;
        /// Cycles from the miss to the data, for a load that missed.
        47:32 dc_miss_lat;
        /// Cycles taken to refill the L1 data TLB.
        63:48 tlb_refill_lat;
    }
}

bitfield! {
    /// `IbsFetchCtl`: the fetch counter, and the status of the tagged fetch.
    pub struct FetchCtl(u64) {
        /// Bits 4 to 19 of the count at which a fetch is tagged.
        15:0 max_cnt, with_max_cnt;
        /// Bits 4 to 19 of the counter. A write loads them.
        31:16 cnt, with_cnt;
        /// Cycles that the fetch took.
        47:32 lat;
        /// The counter is enabled.
        48:48 en => bool, with_en;
        /// A sample is ready, and the counter has stopped.
        49:49 val => bool;
        /// The fetch completed, and was not aborted.
        50:50 comp => bool, with_comp;
        /// It missed the instruction cache.
        51:51 ic_miss => bool, with_ic_miss;
        /// The physical address and the page size are valid.
        52:52 phy_addr_valid => bool, with_phy_addr_valid;
        /// The page size.
        54:53 l1_tlb_pg_sz;
        /// It missed the L1 instruction TLB.
        55:55 l1_tlb_miss => bool, with_l1_tlb_miss;
        /// It missed the L2 instruction TLB.
        56:56 l2_tlb_miss => bool;
        /// Start the counter's low four bits at random.
        57:57 rand_en => bool, with_rand_en;
        /// It missed the L2 cache. Valid for a completed fetch.
        58:58 l2_miss => bool, with_l2_miss;
        /// Interrupt only for fetches that missed the L3.
        59:59 l3_miss_only => bool, with_l3_miss_only;
        /// It missed the op cache, from Zen 4 on.
        60:60 fetch_oc_miss => bool;
        /// It missed the L3 cache, from Zen 4 on.
        61:61 fetch_l3_miss => bool;
    }
}

bitfield! {
    /// `IbsFetchCtl2`: the fetch unit's disable bit and additional hardware filters.
    pub struct FetchCtl2(u64) {
        /// Stop the unit and leave `IbsFetchCtl` as it is.
        0:0 dis => bool, with_dis;
        /// Interrupt only for fetches with a latency of at least `fetch_lat_filter * 128` cycles.
        4:1 fetch_lat_filter, with_fetch_lat_filter;
        /// Skip fetches whose address has bit 63 set.
        5:5 excl_rip63_eq1 => bool, with_excl_rip63_eq1;
        /// Skip fetches whose address has bit 63 clear.
        6:6 excl_rip63_eq0 => bool, with_excl_rip63_eq0;
    }
}

bitfield! {
    /// `IcIbsExtdCtl`: extended status of the tagged fetch.
    pub struct IcExtdCtl(u64) {
        /// Cycles taken to refill the instruction TLB.
        15:0 itlb_refill_lat;
    }
}

bitfield! {
    /// `IbsCtl`: which extended LVT entry of the local APIC both units signal.
    pub struct IbsCtl(u64) {
        /// The index of the entry.
        3:0 lvt_offset;
        /// The firmware has assigned an entry.
        8:8 lvt_offset_val => bool;
    }
}
