// SPDX-License-Identifier: GPL-2.0

//! CPUs, attributes and register values for the cases.

use core::fmt::{self, Debug, Display, Write};
use ibs::{
    config::{terms, EventAttr, EventConfig},
    decode::{DecodedSample, DropReason, RegisterSnapshot},
    hw::{CpuInfo, Msr, Unit},
};

/// `PERF_SAMPLE_*`.
pub(crate) mod field {
    pub(crate) const ADDR: u64 = 0x8;
    pub(crate) const READ: u64 = 0x10;
    pub(crate) const PERIOD: u64 = 0x100;
    pub(crate) const RAW: u64 = 0x400;
    pub(crate) const BRANCH_STACK: u64 = 0x800;
    pub(crate) const WEIGHT: u64 = 0x4000;
    pub(crate) const DATA_SRC: u64 = 0x8000;
    pub(crate) const IDENTIFIER: u64 = 0x1_0000;
    pub(crate) const PHYS_ADDR: u64 = 0x8_0000;
    pub(crate) const DATA_PAGE_SIZE: u64 = 0x40_0000;
    pub(crate) const WEIGHT_STRUCT: u64 = 0x100_0000;
    /// The fields that `perf mem record` requests.
    pub(crate) const MEMORY: u64 = ADDR | DATA_SRC | WEIGHT_STRUCT;
}

/// Bits of `IbsOpData3`, `IbsOpData` and `IbsFetchCtl`, from `asm/amd/ibs.h`.
pub(crate) mod bits {
    pub(crate) const LOAD: u64 = 0x1;
    pub(crate) const STORE: u64 = 0x2;
    pub(crate) const TLB1_MISS: u64 = 0x4;
    pub(crate) const TLB2_MISS: u64 = 0x8;
    pub(crate) const DC_MISS: u64 = 0x80;
    pub(crate) const UNCACHED: u64 = 0x4000;
    pub(crate) const LOCKED: u64 = 0x8000;
    pub(crate) const NO_MAB: u64 = 0x1_0000;
    pub(crate) const LINEAR: u64 = 0x2_0000;
    pub(crate) const PHYSICAL: u64 = 0x4_0000;
    pub(crate) const L2_MISS: u64 = 0x10_0000;
    pub(crate) const PREFETCH: u64 = 0x20_0000;
    pub(crate) const ADDRESSES: u64 = LINEAR | PHYSICAL;
    pub(crate) const FAR_LOAD: u64 = LOAD | DC_MISS | L2_MISS;

    pub(crate) const RETURN: u64 = 1 << 34;
    pub(crate) const TAKEN: u64 = 1 << 35;
    pub(crate) const MISPREDICTED: u64 = 1 << 36;
    pub(crate) const BRANCH: u64 = 1 << 37;
    pub(crate) const RIP_INVALID: u64 = 1 << 38;
    pub(crate) const FUSED: u64 = 1 << 39;

    pub(crate) const COMPLETE: u64 = 1 << 50;
    pub(crate) const IC_MISS: u64 = 1 << 51;
    pub(crate) const FETCH_PHYSICAL: u64 = 1 << 52;
    pub(crate) const ITLB1_MISS: u64 = 1 << 55;
    pub(crate) const ITLB2_MISS: u64 = 1 << 56;
    pub(crate) const FETCH_L2_MISS: u64 = 1 << 58;
    pub(crate) const FETCH_L3_MISS: u64 = 1 << 61;

    /// `DcMissLat`, and also the latency of a fetch.
    pub(crate) const fn latency(cycles: u64) -> u64 {
        cycles << 32
    }
}

pub(crate) const USER: u64 = 0x40_1000;
pub(crate) const KERNEL: u64 = 0xffff_ffff_8100_0000;

/// A CPU of a Zen generation. Zen 3 is Milan, and the feature bits of Zen 6 are a guess.
pub(crate) fn zen(generation: u32) -> CpuInfo {
    match generation {
        1 => CpuInfo::new(0x17, 0x01, 0x3ff),
        2 => CpuInfo::new(0x17, 0x31, 0x3ff),
        3 => CpuInfo::new(0x19, 0x01, 0x3ff),
        4 => CpuInfo::new(0x19, 0x11, 0xbff),
        5 => CpuInfo::new(0x1a, 0x02, 0x8_1bff),
        _ => CpuInfo::new(0x1a, 0x50, 0x9_fbff),
    }
}

/// A Zen 3 without Milan's errata.
pub(crate) fn vermeer() -> CpuInfo {
    CpuInfo::new(0x19, 0x21, 0x3ff)
}

/// Returns attributes with `sample_type` and a default period of 4096.
///
/// `terms` contains terms in perf's syntax, `period=N` or `freq=N`, the modifiers `u`, `k`, `G`
/// and `H`, `read_format=N`, and `root`, `aperf` or `forwarded` for the context of the open.
pub(crate) fn build_attr(unit: Unit, terms: &str, sample_type: u64) -> EventAttr {
    let mut attr = EventAttr {
        period: 4096,
        sample_type,
        ..EventAttr::default()
    };
    for word in terms.split_terminator(',') {
        let (name, value) = word.split_once('=').unwrap_or((word, "1"));
        let value = value.parse().expect("a number");
        match name {
            "period" | "freq" => (attr.period, attr.freq) = (value, name == "freq"),
            "u" => attr.exclude_kernel = true,
            "k" => attr.exclude_user = true,
            "H" => attr.exclude_guest = true,
            "G" => attr.exclude_host = true,
            "aperf" => attr.has_aperf = true,
            "read_format" => attr.read_format = value,
            "root" => attr.allow_phys_addr = true,
            "forwarded" => attr.forwarded = true,
            _ => {
                let term = terms::list_all(unit).iter().find(|term| term.name == name);
                attr.set(term.expect("a term"), value);
            }
        }
    }
    attr
}

/// Returns the configuration for [`build_attr`], which must be valid.
pub(crate) fn build_config(unit: Unit, cpu: CpuInfo, terms: &str, sample_type: u64) -> EventConfig {
    EventConfig::new(unit, &cpu, &build_attr(unit, terms, sample_type)).expect("a valid event")
}

/// The registers of a tagged op or fetch. Unused ones are nonzero, to expose a wrong read.
#[derive(Clone, Copy, Debug)]
pub(crate) struct SampleRegisters {
    pub(crate) unit: Unit,
    pub(crate) ctl: u64,
    pub(crate) ip: u64,
    pub(crate) data: u64,
    pub(crate) data2: u64,
    pub(crate) data3: u64,
    pub(crate) linear: u64,
    pub(crate) physical: u64,
    pub(crate) target: u64,
}

/// An op in user mode.
pub(crate) const fn op(data: u64, data3: u64) -> SampleRegisters {
    SampleRegisters {
        unit: Unit::Op,
        ctl: 0x6_0100,
        ip: USER,
        data,
        data2: 3,
        data3,
        linear: 0x7f00_0000_1000,
        physical: 0x5000,
        target: 0x40_2000,
    }
}

/// A fetch in user mode.
pub(crate) const fn fetch(status: u64) -> SampleRegisters {
    SampleRegisters {
        unit: Unit::Fetch,
        ctl: 0x3_0000_0100_0100 | status,
        ..op(0, 0)
    }
}

impl SampleRegisters {
    pub(crate) fn registers(&self) -> [(Msr, u64); 13] {
        [
            (Msr::OpCtl, self.ctl),
            (Msr::OpRip, self.ip),
            (Msr::OpData, self.data),
            (Msr::OpData2, self.data2),
            (Msr::OpData3, self.data3),
            (Msr::DcLinAd, self.linear),
            (Msr::DcPhysAd, self.physical),
            (Msr::BrTarget, self.target),
            (Msr::OpData4, 0x44),
            (Msr::FetchCtl, self.ctl),
            (Msr::FetchLinAd, self.ip),
            (Msr::FetchPhysAd, self.physical),
            (Msr::IcExtdCtl, 0x33),
        ]
    }

    /// Returns the sample of an event with `config`, and the number of MSR reads.
    pub(crate) fn decode_with(
        &self,
        config: &EventConfig,
    ) -> (Result<DecodedSample, DropReason>, u32) {
        let registers = self.registers();
        let snapshot = RegisterSnapshot::new(&registers);
        (
            snapshot.read_sample(self.unit, config),
            snapshot.read_count(),
        )
    }

    /// Returns the sample of the event that `terms` describes.
    pub(crate) fn sample(
        &self,
        cpu: CpuInfo,
        terms: &str,
        fields: u64,
    ) -> Result<DecodedSample, DropReason> {
        self.decode_with(&build_config(self.unit, cpu, terms, fields))
            .0
    }
}

/// Returns whether the values are equal, and prints them if not.
pub(crate) fn check_equal<T: PartialEq + Debug>(actual: &T, expected: &T, row: &dyn Debug) -> bool {
    if actual != expected {
        crate::print_failure(format_args!(
            "actual {actual:x?}, expected {expected:x?}, for {row:x?} (in hex)"
        ));
    }
    actual == expected
}

/// Returns whether `value` displays as `text`, and prints both if not.
pub(crate) fn displays_as(value: impl Display, text: &str) -> bool {
    struct Rest<'a>(&'a str);

    impl Write for Rest<'_> {
        fn write_str(&mut self, piece: &str) -> fmt::Result {
            self.0 = self.0.strip_prefix(piece).ok_or(fmt::Error)?;
            Ok(())
        }
    }

    let mut rest = Rest(text);
    let matches = write!(rest, "{value}").is_ok() && rest.0.is_empty();
    if !matches {
        crate::print_failure(format_args!("actual \"{value}\", expected \"{text}\""));
    }
    matches
}

/// Returns the current count in `ctl`, as the multiplexer decodes it.
pub(crate) fn decode_cur_count(unit: Unit, ctl: u64) -> u64 {
    let remaining_count = unit.remaining_count(ctl, 0x7ff_ffff);
    unit.max_count(ctl).wrapping_sub(remaining_count)
}
