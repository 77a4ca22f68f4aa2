// SPDX-License-Identifier: GPL-2.0

//! The IBS capabilities and errata of a CPU.

/// A capability bit of CPUID `0x8000001B`, register EAX: `IBS_CAPS_*` in `asm/perf_event.h`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum Cap {
    /// The other bits are valid.
    Avail = 0,
    /// The fetch unit exists.
    FetchSam = 1,
    /// The op unit exists.
    OpSam = 2,
    /// The op counter can be read and written.
    RdWrOpCnt = 3,
    /// The op counter can count ops instead of cycles.
    OpCnt = 4,
    /// `IbsBrTarget` exists.
    BrnTrgt = 5,
    /// The op counter has 27 bits instead of 20.
    OpCntExt = 6,
    /// `RipInvalid` is reported.
    RipInvalidChk = 7,
    /// `BrnFuse` is reported.
    OpBrnFuse = 8,
    /// `IcIbsExtdCtl` exists.
    FetchCtlExtd = 9,
    /// `IbsOpData4` exists.
    OpData4 = 10,
    /// The L3 miss filter exists, and data sources have five bits.
    Zen4 = 11,
    /// The load latency filter exists.
    OpLdLat = 12,
    /// `IbsOpCtl2` and `IbsFetchCtl2` exist, with their `Dis` bit.
    Dis = 13,
    /// The fetch latency filter exists.
    FetchLat = 14,
    /// The privilege filter exists, which tests bit 63 of the instruction address.
    Bit63Filter = 15,
    /// The streaming store filter exists, and `RmtSocket` is reported.
    StrmStRmtSocket = 16,
    /// The data page size is reported for every TLB level.
    OpDtlbPgSize = 19,
}

/// An erratum or a model-specific behaviour that CPUID does not report.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum Quirk {
    /// Zen 1 and 2 load the fetch counter only when `En` changes from 0 to 1.
    FetchReloadOnEnable,
    /// Zen 2: an overflow during entry to CC6 can raise its NMI without setting `Val`.
    Erratum1215,
    /// Milan: a fetch after exit from CC6 can report address 0.
    Erratum1197,
    /// Milan: `IcMiss` is unreliable.
    Erratum1238,
    /// Milan: `L2Miss` and `IbsOpData2` are wrong if `SwPf` or `DcMissNoMabAlloc` is set.
    Erratum1293,
    /// Zen 3 does not report `CacheHitSt`.
    NoCacheHitSt,
    /// Zen 5: `LdLatEn` works only together with `L3MissOnly`.
    Erratum1606,
    /// From Zen 6 on, the status of a fetch is valid only if `PhyAddrValid` is set.
    FetchStatusNeedsPhysAddr,
}

/// The capabilities and quirks of a CPU model with IBS.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CpuInfo {
    caps: u32,
    quirks: u32,
}

impl CpuInfo {
    /// The CPUID leaf that describes IBS.
    pub const CAPS_LEAF: u32 = 0x8000_001b;

    /// The oldest supported family: Zen 1.
    pub const FIRST_FAMILY: u32 = 0x17;

    /// Describes a CPU that has IBS. `caps` is 0 if it lacks [`Self::CAPS_LEAF`].
    pub fn new(family: u32, model: u32, caps: u32) -> Self {
        let signature = (family, model);
        let zen2 = matches!(signature, (0x17, 0x30..=0x4f | 0x60..=0xaf));
        let milan = matches!(signature, (0x19, 0x00..=0x0f));
        let zen3 = milan || matches!(signature, (0x19, 0x20..=0x5f));
        let zen5 = matches!(
            signature,
            (0x1a, 0..=0x2f | 0x40..=0x4f | 0x60..=0x7f | 0xd0..=0xd7)
        );
        let quirks = [
            (Quirk::FetchReloadOnEnable, family < 0x19),
            (Quirk::Erratum1215, zen2),
            (Quirk::Erratum1197, milan),
            (Quirk::Erratum1238, milan),
            (Quirk::Erratum1293, milan),
            (Quirk::NoCacheHitSt, zen3),
            (Quirk::Erratum1606, zen5),
            (Quirk::FetchStatusNeedsPhysAddr, family >= 0x1a && !zen5),
        ];
        let default_caps =
            bit(Cap::Avail as u32) | bit(Cap::FetchSam as u32) | bit(Cap::OpSam as u32);

        Self {
            caps: if caps & bit(Cap::Avail as u32) != 0 {
                caps
            } else {
                default_caps
            },
            quirks: quirks
                .iter()
                .filter(|(_, applies)| *applies)
                .fold(0, |mask, (quirk, _)| mask | bit(*quirk as u32)),
        }
    }

    /// Returns the capability bits, which raw samples contain.
    #[inline]
    pub fn caps(&self) -> u32 {
        self.caps
    }

    /// Returns whether the CPU has `cap`.
    #[inline]
    pub fn has_cap(&self, cap: Cap) -> bool {
        self.caps & bit(cap as u32) != 0
    }

    /// Returns whether the CPU has `quirk`.
    #[inline]
    pub fn has_quirk(&self, quirk: Quirk) -> bool {
        self.quirks & bit(quirk as u32) != 0
    }
}

#[inline]
const fn bit(index: u32) -> u32 {
    1u32.wrapping_shl(index)
}
