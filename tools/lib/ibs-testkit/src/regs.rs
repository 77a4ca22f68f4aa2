// SPDX-License-Identifier: GPL-2.0

//! The layout of the IBS registers and of a raw sample, with AMD's field names.
//!
//! Each field has two constants: `op::LD_OP` reads it from a sample, and `op::data3::LD_OP` is its
//! mask within its register.

use crate::cpu::Unit;
use perf_events::Sample;

/// A bit field of one register in a raw sample.
#[derive(Clone, Copy)]
pub struct Field {
    /// The index of the register in [`read_raw_registers`].
    pub index: usize,
    pub mask: u64,
}

impl Field {
    /// Returns the value of the field, or 0 if the raw data is too short to contain it.
    pub fn get(self, sample: &Sample) -> u64 {
        let bytes = sample.raw.get(CAPS_SIZE + 8 * self.index..);
        let register = bytes.and_then(<[u8]>::first_chunk).copied();
        self.extract(u64::from_le_bytes(register.unwrap_or_default()))
    }

    pub fn is_set(self, sample: &Sample) -> bool {
        self.get(sample) != 0
    }

    /// Returns the value of the field in a value of its register.
    pub fn extract(self, register: u64) -> u64 {
        (register & self.mask) >> self.mask.trailing_zeros()
    }
}

/// Returns the mask of the bits from `lsb` to `msb`, inclusive.
pub const fn build_mask(lsb: u32, msb: u32) -> u64 {
    (u64::MAX >> (63 - msb)) & (u64::MAX << lsb)
}

macro_rules! define_registers {
    ($($index:literal $register:ident
        $($masks:ident { $($field:ident $lsb:literal $msb:literal,)* })?;)*) => {$(
        pub const $register: super::Field = super::Field { index: $index, mask: u64::MAX };
        $(
            pub mod $masks {
                $(pub const $field: u64 = $crate::regs::build_mask($lsb, $msb);)*
            }
            $(pub const $field: super::Field = super::Field { mask: $masks::$field, ..$register };)*
        )?
    )*};
}

pub mod op {
    define_registers! {
        0 CTL ctl {
            MAX_CNT 0 15, L3_MISS_ONLY 16 16, EN 17 17, VAL 18 18, CNT_CTL 19 19, MAX_CNT_EXT 20 26,
            CUR_CNT 32 58, LD_LAT_THRSH 59 62, LD_LAT_EN 63 63,
        };
        1 RIP;
        2 DATA data {
            TAG_TO_RET_CTR 16 31, OP_RETURN 34 34, OP_BRN_TAKEN 35 35, OP_BRN_MISP 36 36,
            OP_BRN_RET 37 37, RIP_INVALID 38 38, OP_BRN_FUSE 39 39,
        };
        3 DATA2 data2 {
            DATA_SRC_LO 0 2, RMT_NODE 4 4, CACHE_HIT_ST 5 5, DATA_SRC_HI 6 7, STRM_ST 8 8,
            RMT_SOCKET 9 9,
        };
        4 DATA3 data3 {
            LD_OP 0 0, ST_OP 1 1, LD_OR_ST_OP 0 1, DC_L1_TLB_MISS 2 2, DC_L2_TLB_MISS 3 3,
            DC_MISS 7 7, DC_UC_MEM_ACC 14 14, DC_LOCKED_OP 15 15, DC_MISS_NO_MAB_ALLOC 16 16,
            DC_LIN_ADDR_VALID 17 17, DC_PHY_ADDR_VALID 18 18, L2_MISS 20 20, SW_PF 21 21,
            DC_MISS_LAT 32 47,
        };
        5 DC_LIN_ADDR;
        6 DC_PHYS_ADDR;
        7 BR_TARGET;
    }
}

pub mod fetch {
    define_registers! {
        0 CTL fetch_ctl {
            MAX_CNT 0 15, CNT 16 31, LAT 32 47, EN 48 48, VAL 49 49, COMP 50 50, IC_MISS 51 51,
            PHY_ADDR_VALID 52 52, L1_TLB_MISS 55 55, L2_TLB_MISS 56 56, RAND_EN 57 57,
            L2_MISS 58 58, L3_MISS_ONLY 59 59, L3_MISS 61 61,
        };
        1 LIN_ADDR;
        2 PHYS_ADDR;
        3 EXTD_CTL;
    }
}

/// Raw data starts with a copy of CPUID `0x8000001B` EAX.
pub const CAPS_SIZE: usize = 4;

/// Returns the bits of the control register, and of `attr.config`, that hold the period.
pub fn get_period_mask(unit: Unit) -> u64 {
    match unit {
        Unit::Fetch => fetch::fetch_ctl::MAX_CNT,
        Unit::Op => op::ctl::MAX_CNT | op::ctl::MAX_CNT_EXT,
    }
}

/// Returns `period` in the bits of [`get_period_mask`].
pub fn encode_period(unit: Unit, period: u64) -> u64 {
    ((period >> 4) & op::ctl::MAX_CNT | period & op::ctl::MAX_CNT_EXT) & get_period_mask(unit)
}

pub fn read_raw_registers(sample: &Sample) -> Vec<u64> {
    parse_u64_values(sample.raw.get(CAPS_SIZE..).unwrap_or_default())
}

pub fn parse_u64_values(bytes: &[u8]) -> Vec<u64> {
    let parse = |bytes: &[u8]| u64::from_le_bytes(bytes.try_into().expect("a chunk has 8 bytes"));
    bytes.chunks_exact(8).map(parse).collect()
}

/// Formats the registers that contain no address, for a message that may be published in a report.
pub fn format_registers(sample: &Sample) -> String {
    let is_op = sample.raw.len() >= CAPS_SIZE + 7 * 8;
    let registers = [
        ("ctl", op::CTL),
        ("data", op::DATA),
        ("data2", op::DATA2),
        ("data3", op::DATA3),
    ];
    let registers = &registers[..if is_op { registers.len() } else { 1 }];
    let values = registers
        .iter()
        .map(|(name, register)| format!("{name}={:#x}", register.get(sample)));
    Vec::from_iter(values).join(" ")
}

pub fn is_kernel_address(address: u64) -> bool {
    address >> 63 != 0
}
