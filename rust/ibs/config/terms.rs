// SPDX-License-Identifier: GPL-2.0

//! The format terms of an event, such as `ldlat` in `ibs_op/ldlat=256/`.
//!
//! Each is declared once. sysfs, validation and `ibstool` all derive from these tables.

use crate::hw::{BitRange, Cap, CpuInfo, Quirk, Unit};

/// A format term.
#[derive(Debug, PartialEq, Eq)]
pub struct Term {
    /// Its name, which is also that of its file under `format/`.
    pub name: &'static str,
    /// The config word that contains it: 0 for `config`, 1 for `config1` and so on.
    pub config_index: usize,
    /// Its bits in that word.
    pub bits: BitRange,
    /// The capability that it requires.
    pub required_cap: Cap,
    /// The quirk that makes it unavailable.
    pub disabled_by_quirk: Option<Quirk>,
    /// Its minimum and maximum, if its bits can hold other values. 0 always disables the term.
    pub range: Option<(u64, u64)>,
    /// Whether `caps/` has a file of the same name.
    pub has_caps_file: bool,
    /// What it does.
    pub description: &'static str,
}

impl Term {
    const fn new(
        name: &'static str,
        config_index: usize,
        bits: BitRange,
        description: &'static str,
    ) -> Self {
        Self {
            name,
            config_index,
            bits,
            required_cap: Cap::Avail,
            disabled_by_quirk: None,
            range: None,
            has_caps_file: false,
            description,
        }
    }

    /// Declares a term that the kernel's C driver lacks. Upstream allocates config bits from bit 0,
    /// so extensions use the upper half of their word.
    const fn new_extension(name: &'static str, bits: BitRange, description: &'static str) -> Self {
        Self::new(name, EXTENSION_CONFIG_INDEX, bits, description).with_caps_file()
    }

    const fn with_required_cap(self, required_cap: Cap) -> Self {
        Self {
            required_cap,
            ..self
        }
    }

    const fn with_caps_file(self) -> Self {
        Self {
            has_caps_file: true,
            ..self
        }
    }

    const fn with_range(self, minimum: u64, maximum: u64) -> Self {
        Self {
            range: Some((minimum, maximum)),
            ..self
        }
    }

    /// Returns whether the term is one that the kernel's C driver lacks.
    pub const fn is_extension(&self) -> bool {
        self.config_index == EXTENSION_CONFIG_INDEX && self.bits.lsb >= 32
    }

    /// Returns whether the term is available on `cpu`.
    pub fn is_supported(&self, cpu: &CpuInfo) -> bool {
        cpu.has_cap(self.required_cap)
            && !self
                .disabled_by_quirk
                .is_some_and(|quirk| cpu.has_quirk(quirk))
    }
}

/// The config word of the terms that this driver adds. Some clients parse no word after `config2`.
const EXTENSION_CONFIG_INDEX: usize = 2;

macro_rules! terms {
    ($($term:ident = $value:expr;)*) => {
        $(
            #[doc = "A term; see its [`Term::description`]."]
            pub const $term: Term = $value;
        )*
    };
}

terms! {
    SWFILT = Term::new("swfilt", 2, BitRange::bit(0), "filter user and kernel mode in software");
    CNT_CTL = Term::new("cnt_ctl", 0, BitRange::bit(19), "count ops instead of cycles")
        .with_required_cap(Cap::OpCnt);
    OP_L3MISSONLY = Term::new("l3missonly", 0, BitRange::bit(16), "only L3 misses")
        .with_required_cap(Cap::Zen4);
    LDLAT = Term::new("ldlat", 1, BitRange::new(11, 0), "only loads slower than this many cycles")
        .with_caps_file();
    BUILTIN_LDLAT = LDLAT.with_required_cap(Cap::OpLdLat).with_range(128, 2048);
    STRMST = Term::new("strmst", 1, BitRange::bit(12), "only streaming stores")
        .with_required_cap(Cap::StrmStRmtSocket).with_caps_file();
    RAND_EN = Term::new("rand_en", 0, BitRange::bit(57), "shorten each period by 0 to 15");
    FETCH_L3MISSONLY = Term { bits: BitRange::bit(59), ..OP_L3MISSONLY };
    FETCHLAT = Term::new("fetchlat", 1, BitRange::new(10, 0), "only fetches of this many cycles or more")
        .with_required_cap(Cap::FetchLat).with_range(128, 1920).with_caps_file();

    LOAD_FILTER = Term::new_extension("load_filter", BitRange::bit(32), "keep loads");
    STORE_FILTER = Term::new_extension("store_filter", BitRange::bit(33), "keep stores");
    BRANCH_FILTER = Term::new_extension("branch_filter", BitRange::bit(34), "keep branches");
    L1_MISS = Term::new_extension("l1_miss", BitRange::bit(35), "only L1 cache misses");
    FETCH_L1_MISS = Term { disabled_by_quirk: Some(Quirk::Erratum1238), ..L1_MISS };
    L2_MISS = Term::new_extension("l2_miss", BitRange::bit(36), "only L2 cache misses");
    TLB_MISS = Term::new_extension("tlb_miss", BitRange::bit(37), "only L1 TLB misses");
    LOCKED = Term::new_extension("locked", BitRange::bit(38), "only locked ops");
    MISPREDICTED = Term::new_extension("mispredicted", BitRange::bit(39), "only mispredicted branches");
    TAKEN = Term::new_extension("taken", BitRange::bit(40), "only taken branches");
    PA_VALID = Term::new_extension("pa_valid", BitRange::bit(41), "only accesses with a physical address");
    IP_VALID = Term::new_extension("ip_valid", BitRange::bit(42), "only ops with an exact instruction address");
    COUNTING = Term::new_extension("counting", BitRange::bit(47), "count without sampling, for perf stat");
    MIN_LATENCY = Term::new_extension("min_latency", BitRange::new(63, 48), "only weights of this many cycles or more");
}

const OP_TERMS: &[Term] = &[
    SWFILT,
    CNT_CTL,
    OP_L3MISSONLY,
    LDLAT,
    STRMST,
    LOAD_FILTER,
    STORE_FILTER,
    BRANCH_FILTER,
    L1_MISS,
    L2_MISS,
    TLB_MISS,
    LOCKED,
    MISPREDICTED,
    TAKEN,
    PA_VALID,
    IP_VALID,
    COUNTING,
    MIN_LATENCY,
];

const FETCH_TERMS: &[Term] = &[
    SWFILT,
    RAND_EN,
    FETCH_L3MISSONLY,
    FETCHLAT,
    FETCH_L1_MISS,
    L2_MISS,
    TLB_MISS,
    PA_VALID,
    COUNTING,
    MIN_LATENCY,
];

/// The files under `caps/` that do not correspond to a term.
const OP_FEATURES: &[(&str, Cap)] = &[
    ("zen4_ibs_extensions", Cap::Zen4),
    ("ldlat_hw", Cap::OpLdLat),
    ("rmtsocket", Cap::StrmStRmtSocket),
    ("dtlb_pgsize", Cap::OpDtlbPgSize),
    ("branch_stack", Cap::BrnTrgt),
];

const FETCH_FEATURES: &[(&str, Cap)] = &[("zen4_ibs_extensions", Cap::Zen4)];

/// Returns the terms that `unit` has on any CPU.
pub fn list_all(unit: Unit) -> &'static [Term] {
    match unit {
        Unit::Fetch => FETCH_TERMS,
        Unit::Op => OP_TERMS,
    }
}

/// Returns the terms that `unit` has on `cpu`.
pub fn list_supported(unit: Unit, cpu: CpuInfo) -> impl Iterator<Item = &'static Term> {
    list_all(unit)
        .iter()
        .filter(move |term| term.is_supported(&cpu))
}

/// Returns the names of the files under `caps/`, each of which contains 1.
pub fn list_caps_files(unit: Unit, cpu: CpuInfo) -> impl Iterator<Item = &'static str> {
    let features = match unit {
        Unit::Fetch => FETCH_FEATURES,
        Unit::Op => OP_FEATURES,
    };
    let features = features.iter().filter(move |(_, cap)| cpu.has_cap(*cap));
    let terms = list_supported(unit, cpu).filter(|term| term.has_caps_file);
    features
        .map(|(name, _)| *name)
        .chain(terms.map(|term| term.name))
}
