// SPDX-License-Identifier: GPL-2.0

//! The parts of perf's user ABI that IBS uses, from `uapi/linux/perf_event.h`.

#![allow(missing_docs, reason = "the names are perf's own")]

/// `PERF_SAMPLE_*`: bits of `perf_event_attr::sample_type`.
pub mod sample {
    pub const IP: u64 = 1 << 0;
    pub const ADDR: u64 = 1 << 3;
    pub const READ: u64 = 1 << 4;
    pub const RAW: u64 = 1 << 10;
    pub const BRANCH_STACK: u64 = 1 << 11;
    pub const WEIGHT: u64 = 1 << 14;
    pub const DATA_SRC: u64 = 1 << 15;
    pub const IDENTIFIER: u64 = 1 << 16;
    pub const PHYS_ADDR: u64 = 1 << 19;
    pub const DATA_PAGE_SIZE: u64 = 1 << 22;
    pub const WEIGHT_STRUCT: u64 = 1 << 24;
}

/// `PERF_FORMAT_*`: bits of `perf_event_attr::read_format`.
pub mod format {
    pub const TOTAL_TIME_ENABLED: u64 = 1 << 0;
}

/// `PERF_SAMPLE_BRANCH_*`: bits of `perf_event_attr::branch_sample_type`.
pub mod branch {
    pub const USER: u64 = 1 << 0;
    pub const KERNEL: u64 = 1 << 1;
    pub const HV: u64 = 1 << 2;
    pub const ANY: u64 = 1 << 3;
    pub const ANY_RETURN: u64 = 1 << 5;
    pub const NO_FLAGS: u64 = 1 << 14;
    pub const NO_CYCLES: u64 = 1 << 15;
    pub const TYPE_SAVE: u64 = 1 << 16;
    pub const HW_INDEX: u64 = 1 << 17;
    pub const PRIV_SAVE: u64 = 1 << 18;
}

/// `PERF_MEM_*`: the values in `perf_mem_data_src`, each shifted into its field.
pub mod mem {
    macro_rules! field {
        ($shift:literal: $($name:ident = $value:literal),* $(,)?) => {
            $(pub const $name: u64 = $value << $shift;)*
        };
    }

    field!(0: OP_NA = 0x1, OP_LOAD = 0x2, OP_STORE = 0x4, OP_PFETCH = 0x8, OP_EXEC = 0x10);
    field!(5:
        LVL_NA = 0x1, LVL_HIT = 0x2, LVL_MISS = 0x4, LVL_L1 = 0x8, LVL_LFB = 0x10, LVL_L2 = 0x20,
        LVL_L3 = 0x40, LVL_LOC_RAM = 0x80, LVL_REM_RAM1 = 0x100, LVL_REM_RAM2 = 0x200,
        LVL_REM_CCE1 = 0x400, LVL_REM_CCE2 = 0x800, LVL_IO = 0x1000, LVL_UNC = 0x2000,
    );
    field!(19: SNOOP_NA = 0x1, SNOOP_HIT = 0x4, SNOOP_HITM = 0x10);
    field!(24: LOCK_NA = 0x1, LOCK_LOCKED = 0x2);
    field!(26: TLB_NA = 0x1, TLB_HIT = 0x2, TLB_MISS = 0x4, TLB_L1 = 0x8, TLB_L2 = 0x10);
    field!(33:
        LVLNUM_L1 = 0x1, LVLNUM_L2 = 0x2, LVLNUM_L3 = 0x3, LVLNUM_UNC = 0x8, LVLNUM_CXL = 0x9,
        LVLNUM_IO = 0xa, LVLNUM_ANY_CACHE = 0xb, LVLNUM_LFB = 0xc, LVLNUM_RAM = 0xd,
        LVLNUM_PMEM = 0xe, LVLNUM_NA = 0xf,
    );
    field!(37: REMOTE = 0x1);
    field!(38: SNOOPX_PEER = 0x2);
    field!(43: HOPS_0 = 0x1, HOPS_1 = 0x2, HOPS_2 = 0x3);
}
