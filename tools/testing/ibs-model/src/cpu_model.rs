// SPDX-License-Identifier: GPL-2.0

//! The emulated CPU's IBS features and errata.

/// Bit numbers in CPUID 0x8000001b EAX, named after Linux's `IBS_CAPS_*`.
#[derive(Clone, Copy)]
pub enum Cap {
    Avail = 0,
    FetchSam = 1,
    OpSam = 2,
    RdWrOpCnt = 3,
    OpCnt = 4,
    BrnTrgt = 5,
    OpCntExt = 6,
    RipInvalidChk = 7,
    OpBrnFuse = 8,
    FetchCtlExtd = 9,
    OpData4 = 10,
    Zen4 = 11,
    OpLdLat = 12,
    Dis = 13,
    FetchLat = 14,
    Bit63Filter = 15,
    StrmStRmtSocket = 16,
    OpDtlbPgSize = 19,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct CpuModel {
    pub family: u8,
    pub model: u8,
    /// CPUID 0x8000001b EAX, or 0 for a processor without IBS.
    pub caps: u32,
}

impl CpuModel {
    pub const ZEN5: Self = Self {
        family: 0x1a,
        model: 0x02,
        caps: 0x81bff,
    };

    pub fn has_ibs(self) -> bool {
        self.caps != 0
    }

    pub fn has(self, cap: Cap) -> bool {
        let is_set = |cap| (self.caps >> cap as u32) & 1 != 0;
        if is_set(Cap::Avail) {
            is_set(cap)
        } else {
            self.has_ibs() && matches!(cap, Cap::FetchSam | Cap::OpSam)
        }
    }

    /// Whether the CPU is Milan, which has errata 1197, 1238, 1293 and 1347.
    pub fn is_milan(self) -> bool {
        self.family == 0x19 && self.model < 0x10
    }

    pub fn is_zen3(self) -> bool {
        self.family == 0x19 && matches!(self.model, 0..=0xf | 0x20..=0x5f)
    }

    /// Whether the CPU is Zen 5, where LdLatEn works only with L3MissOnly set (erratum 1606).
    pub fn is_zen5(self) -> bool {
        self.family == 0x1a && matches!(self.model, 0..=0x2f | 0x40..=0x4f | 0x60..=0x7f)
    }

    pub fn reloads_fetch_count_only_on_enable(self) -> bool {
        (0x16..=0x18).contains(&self.family)
    }

    /// Adds IBS, APERF and the core counters to QEMU's result for CPUID `leaf`.
    pub fn patch_cpuid(self, leaf: u32, [eax, _, ecx, _]: &mut [u32; 4]) {
        const APERF_MPERF: u32 = 1;
        const IBS: u32 = 1 << 10;
        const PERFCTR_CORE: u32 = 1 << 23;
        match leaf {
            6 => *ecx |= APERF_MPERF,
            0x8000_0001 => *ecx |= PERFCTR_CORE | (IBS * u32::from(self.has_ibs())),
            0x8000_001b => *eax = self.caps,
            _ => {}
        }
    }
}
