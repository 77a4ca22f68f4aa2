// SPDX-License-Identifier: GPL-2.0

//! The format terms and their bits in `perf_event_attr`.
//!
//! Unlike sysfs, this table also gives the terms that the active driver or the CPU lacks.

use crate::cpu::{cap, CpuInfo, Unit};
use crate::regs::build_mask;
use perf_events::{config_word, config_words, Attr, CONFIG_WORDS};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Term {
    pub name: &'static str,
    /// The index of its config word.
    pub config_index: usize,
    lsb: u32,
    msb: u32,
    units: &'static [Unit],
    /// The capability with which the built-in driver has the term. `None` if amd_ibs adds it.
    builtin_cap: Option<u32>,
}

const OP: &[Unit] = &[Unit::Op];
const FETCH: &[Unit] = &[Unit::Fetch];
const BOTH: &[Unit] = &[Unit::Fetch, Unit::Op];

macro_rules! define_terms {
    ($($term:ident $name:literal $units:ident $index:literal: $lsb:literal $msb:literal $cap:expr;)*) => {
        $(pub const $term: Term = Term {
            name: $name, config_index: $index, lsb: $lsb, msb: $msb, units: $units, builtin_cap: $cap,
        };)*
        pub const ALL: &[Term] = &[$($term),*];
    };
}

define_terms! {
    OP_L3MISSONLY    "l3missonly"    OP    0: 16 16 Some(cap::ZEN4);
    CNT_CTL          "cnt_ctl"       OP    0: 19 19 Some(cap::OP_CNT);
    RAND_EN          "rand_en"       FETCH 0: 57 57 Some(cap::AVAIL);
    FETCH_L3MISSONLY "l3missonly"    FETCH 0: 59 59 Some(cap::ZEN4);
    LDLAT            "ldlat"         OP    1:  0 11 Some(cap::OP_LDLAT);
    STRMST           "strmst"        OP    1: 12 12 Some(cap::STRMST_RMTSOCKET);
    FETCHLAT         "fetchlat"      FETCH 1:  0 10 Some(cap::FETCH_LAT);
    SWFILT           "swfilt"        BOTH  2:  0  0 Some(cap::AVAIL);
    LOAD_FILTER      "load_filter"   OP    2: 32 32 None;
    STORE_FILTER     "store_filter"  OP    2: 33 33 None;
    BRANCH_FILTER    "branch_filter" OP    2: 34 34 None;
    L1_MISS          "l1_miss"       BOTH  2: 35 35 None;
    L2_MISS          "l2_miss"       BOTH  2: 36 36 None;
    TLB_MISS         "tlb_miss"      BOTH  2: 37 37 None;
    LOCKED           "locked"        OP    2: 38 38 None;
    MISPREDICTED     "mispredicted"  OP    2: 39 39 None;
    TAKEN            "taken"         OP    2: 40 40 None;
    PA_VALID         "pa_valid"      BOTH  2: 41 41 None;
    IP_VALID         "ip_valid"      OP    2: 42 42 None;
    COUNTING         "counting"      BOTH  2: 47 47 None;
    MIN_LATENCY      "min_latency"   BOTH  2: 48 63 None;
}

pub const HARDWARE_FILTERS: [Term; 5] = [OP_L3MISSONLY, FETCH_L3MISSONLY, LDLAT, STRMST, FETCHLAT];

impl Term {
    pub fn mask(self) -> u64 {
        build_mask(self.lsb, self.msb)
    }

    pub fn is_flag(self) -> bool {
        self.lsb == self.msb
    }

    /// Whether the term selects which ops or fetches become samples.
    pub fn is_filter(self) -> bool {
        HARDWARE_FILTERS.contains(&self) || (self.is_extension() && self != COUNTING)
    }

    /// Whether the built-in driver lacks the term on every CPU.
    pub fn is_extension(self) -> bool {
        self.builtin_cap.is_none()
    }

    /// Returns the text of its file in `format/`, without the newline.
    pub fn format_bits(self) -> String {
        let word = CONFIG_WORDS[self.config_index];
        match self.is_flag() {
            true => format!("{word}:{}", self.lsb),
            false => format!("{word}:{}-{}", self.lsb, self.msb),
        }
    }

    pub fn get(self, attr: &Attr) -> u64 {
        (config_words(attr)[self.config_index] & self.mask()) >> self.lsb
    }

    pub fn is_set(self, attr: &Attr) -> bool {
        self.get(attr) != 0
    }

    pub fn set(self, attr: &mut Attr, value: u64) {
        let word = config_word(attr, self.config_index);
        *word = *word & !self.mask() | (value << self.lsb) & self.mask();
    }

    pub fn belongs_to(self, unit: Unit) -> bool {
        self.units.contains(&unit)
    }

    /// Whether the built-in driver has the term for `unit` on `cpu`.
    pub fn is_builtin(self, cpu: CpuInfo, unit: Unit) -> bool {
        self.belongs_to(unit) && self.builtin_cap.is_some_and(|cap| cpu.has_cap(cap))
    }

    /// Whether amd_ibs has the term for `unit` on `cpu`.
    pub fn is_available(self, cpu: CpuInfo, unit: Unit) -> bool {
        let has_erratum_1238 = cpu.is_milan && unit == Unit::Fetch && self == L1_MISS;
        let is_added = self.belongs_to(unit) && (self.is_extension() || self == LDLAT);
        (self.is_builtin(cpu, unit) || is_added) && !has_erratum_1238
    }
}

pub fn list_available(cpu: CpuInfo, unit: Unit) -> impl Iterator<Item = Term> {
    ALL.iter()
        .copied()
        .filter(move |term| term.is_available(cpu, unit))
}
