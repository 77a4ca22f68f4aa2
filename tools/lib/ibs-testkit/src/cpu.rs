// SPDX-License-Identifier: GPL-2.0

//! The IBS capabilities of the CPU, and its two sampling units.

use std::arch::x86_64::__cpuid;
use std::fmt;

/// `IBS_CAPS_*`: the bits of CPUID `0x8000001B` EAX.
pub mod cap {
    pub const AVAIL: u32 = 1 << 0;
    pub const FETCH_SAM: u32 = 1 << 1;
    pub const OP_CNT: u32 = 1 << 4;
    pub const BRN_TRGT: u32 = 1 << 5;
    pub const OP_DATA4: u32 = 1 << 10;
    pub const ZEN4: u32 = 1 << 11;
    pub const OP_LDLAT: u32 = 1 << 12;
    pub const FETCH_LAT: u32 = 1 << 14;
    pub const BIT63_FILTER: u32 = 1 << 15;
    pub const STRMST_RMTSOCKET: u32 = 1 << 16;
    pub const OP_DTLB_PGSIZE: u32 = 1 << 19;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    Fetch,
    Op,
}

impl Unit {
    pub fn pmu_name(self) -> &'static str {
        match self {
            Self::Fetch => "ibs_fetch",
            Self::Op => "ibs_op",
        }
    }

    pub fn min_period(self) -> u64 {
        match self {
            Self::Fetch => 0x10,
            Self::Op => 0x90,
        }
    }
}

impl fmt::Display for Unit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.pmu_name())
    }
}

#[derive(Clone, Copy, Debug)]
pub struct CpuInfo {
    pub caps: u32,
    /// Family 19h, models 0 to 0xf, which have errata 1197, 1238 and 1293.
    pub is_milan: bool,
}

impl CpuInfo {
    /// Reads CPUID. The result is meaningful only on a CPU with IBS.
    pub fn detect() -> Self {
        // SAFETY: Every x86-64 CPU has CPUID.
        let [signature, caps] = [1, 0x8000_001b].map(|leaf| unsafe { __cpuid(leaf) }.eax);
        Self {
            caps,
            is_milan: signature & 0x0fff_0f00 == 0x00a0_0f00,
        }
    }

    pub fn has_cap(self, cap: u32) -> bool {
        self.caps & cap != 0
    }

    pub fn units(self) -> &'static [Unit] {
        match self.has_cap(cap::FETCH_SAM) {
            true => &[Unit::Fetch, Unit::Op],
            false => &[Unit::Op],
        }
    }
}
