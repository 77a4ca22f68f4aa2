// SPDX-License-Identifier: GPL-2.0

//! What is measured: events, and the programs that run under them.

use perf_events::{field, sys, Attr, Pmu};
use std::io;

#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd, clap::ValueEnum)]
pub enum Driver {
    Rust,
    C,
}

impl Driver {
    pub fn name(self) -> &'static str {
        match self {
            Self::Rust => "rust",
            Self::C => "c",
        }
    }
}

/// A program that runs until it is killed.
pub struct Workload {
    pub name: &'static str,
    pub command: &'static [&'static str],
}

/// The workload that is excluded from the pooled rows, to show that the driver is not tuned to the
/// others.
pub const HELD_OUT: &str = "held-out";

const ENDLESS_ITERATIONS: &str = "1000000000000";

#[rustfmt::skip]
pub const WORKLOADS: &[Workload] = &[
    Workload { name: "chase", command: &["workload", "chase", ENDLESS_ITERATIONS] },
    Workload { name: "stream", command: &["workload", "stream", ENDLESS_ITERATIONS] },
    Workload { name: "branches", command: &["workload", "branches", ENDLESS_ITERATIONS] },
    Workload { name: "syscalls", command: &["workload", "syscalls", ENDLESS_ITERATIONS] },
    Workload { name: "switches", command: &["workload", "switches", ENDLESS_ITERATIONS] },
    Workload { name: "locked", command: &["workload", "locked", ENDLESS_ITERATIONS] },
    Workload { name: "awk", command: &["gawk", "BEGIN { for (;;) seen[++i % 999] += length(i) }"] },
    Workload { name: "frames-8", command: &["workload", "frames-8", ENDLESS_ITERATIONS] },
    Workload { name: "frames-64", command: &["workload", "frames-64", ENDLESS_ITERATIONS] },
    Workload { name: "exec", command: &["sh", "-c", "while perf version; do :; done"] },
    Workload { name: HELD_OUT, command: &["sh", "-c", "exec gzip </dev/vda"] },
];

const GENERAL_WORKLOADS: &[&str] = &[
    "chase", "stream", "branches", "syscalls", "switches", "awk", HELD_OUT,
];

#[derive(Clone, Copy, PartialEq)]
pub enum Rate {
    Period(u64),
    Frequency(u64),
}

/// A period so long that the event never overflows during a measurement.
pub const NO_OVERFLOW_PERIOD: Rate = Rate::Period(1 << 40);

/// No period, as `perf stat` opens an event.
pub const NO_PERIOD: Rate = Rate::Period(0);

/// The operation by whose count a scenario's costs are divided.
#[derive(Clone, Copy, PartialEq)]
pub enum CostUnit {
    /// An NMI. The value is the number of NMIs to trace on each CPU.
    Nmi(u16),
    /// The workload's first thread, which has the event, is switched out and in again.
    Switch,
    /// A task reads its own event.
    Read,
    /// A task opens and closes a disabled event.
    OpenClose,
    /// The timer switches the unit between counting cycles and counting ops.
    TimeSlice,
}

#[derive(Clone, Copy)]
pub struct Scenario {
    pub name: &'static str,
    pub pmu: &'static str,
    /// Format terms and event names, as perf takes them between slashes.
    pub terms: &'static str,
    pub kernel_only: bool,
    /// Whether only the NMIs that interrupt user mode are measured.
    pub from_user_only: bool,
    /// Whether the workload inherits the event, as from `perf record`. NMIs otherwise come from a
    /// CPU-wide one.
    pub is_inherited: bool,
    pub read_format: u64,
    pub sample_type: u64,
    pub rate: Rate,
    /// The number and the rate of additional CPU-wide events that share the unit.
    pub companions: (usize, Rate),
    /// The terms of those events, if they differ from `terms`.
    pub companion_terms: Option<&'static str>,
    pub cost_unit: CostUnit,
    pub workloads: &'static [&'static str],
    /// Whether only amd_ibs supports the scenario.
    pub rust_only: bool,
    /// Restricts the scenario to one generation, if the others lack its code path.
    pub only_on: Option<&'static str>,
}

impl Scenario {
    /// Returns the attributes of each additional event that shares the unit.
    pub fn build_companion_attrs(&self) -> io::Result<Vec<Attr>> {
        let (count, rate) = self.companions;
        let terms = self.companion_terms.unwrap_or(self.terms);
        Ok(vec![Self { terms, ..*self }.build_attr(rate)?; count])
    }

    pub fn build_attr(&self, rate: Rate) -> io::Result<Attr> {
        let mut attr = Pmu::from_name(self.pmu)?.build_attr(self.terms)?;
        attr.sample_type = self.sample_type;
        attr.read_format = self.read_format;
        attr.set_inherit(self.is_inherited.into());
        if self.sample_type & field::BRANCH_STACK != 0 {
            attr.branch_sample_type = sys::PERF_SAMPLE_BRANCH_ANY.into();
        }
        attr.set_exclude_user(self.kernel_only.into());
        let (Rate::Period(value) | Rate::Frequency(value)) = rate;
        attr.set_freq((rate == Rate::Frequency(value)).into());
        attr.sample_period = value;
        attr.sample_type |= field::PERIOD * attr.freq();
        Ok(attr)
    }
}

const PLAIN: u64 = field::IP | field::TID | field::TIME;
/// `perf record -d -W`
const MEMORY: u64 = PLAIN | field::ADDR | field::DATA_SRC | field::WEIGHT_STRUCT;
const PHYSICAL: u64 = MEMORY | field::PHYS_ADDR;
const RAW: u64 = PLAIN | field::RAW;
const CALLCHAIN: u64 = PLAIN | field::CALLCHAIN;
const BRANCHES: u64 = PLAIN | field::BRANCH_STACK;

const OP: Scenario = Scenario {
    name: "",
    pmu: "ibs_op",
    terms: "",
    kernel_only: false,
    from_user_only: false,
    is_inherited: false,
    read_format: 0,
    sample_type: PLAIN,
    // Long enough that most samples hit the workload, not the timer interrupt or this program, even
    // on a busy host.
    rate: Rate::Period(100_000),
    companions: (0, NO_OVERFLOW_PERIOD),
    companion_terms: None,
    cost_unit: CostUnit::Nmi(48),
    workloads: &["awk"],
    rust_only: false,
    only_on: None,
};
const FETCH: Scenario = Scenario {
    pmu: "ibs_fetch",
    rate: Rate::Period(16384),
    ..OP
};
const OP_ALL_WORKLOADS: Scenario = Scenario {
    cost_unit: CostUnit::Nmi(32),
    workloads: GENERAL_WORKLOADS,
    ..OP
};
const FETCH_ALL_WORKLOADS: Scenario = Scenario {
    cost_unit: CostUnit::Nmi(16),
    workloads: GENERAL_WORKLOADS,
    ..FETCH
};
/// With `perf record`'s defaults.
const OP_DEFAULT: Scenario = Scenario {
    rate: Rate::Frequency(4000),
    is_inherited: true,
    workloads: &["awk", HELD_OUT],
    ..OP
};
const FETCH_DEFAULT: Scenario = Scenario {
    pmu: "ibs_fetch",
    ..OP_DEFAULT
};
/// Both drivers get the same stack in every sample.
const OP_CALLCHAIN: Scenario = Scenario {
    sample_type: CALLCHAIN,
    from_user_only: true,
    cost_unit: CostUnit::Nmi(16),
    workloads: &["frames-8"],
    ..OP
};
const FILTER: Scenario = Scenario {
    sample_type: MEMORY,
    cost_unit: CostUnit::Nmi(96),
    rust_only: true,
    ..OP
};
const SHARED: Scenario = Scenario {
    cost_unit: CostUnit::Nmi(128),
    rust_only: true,
    ..OP
};

#[rustfmt::skip]
pub const SCENARIOS: &[Scenario] = &[
    Scenario { name: "op-plain", ..OP_ALL_WORKLOADS },
    Scenario { name: "op-memory", sample_type: MEMORY, ..OP_ALL_WORKLOADS },
    Scenario { name: "op-physical", sample_type: PHYSICAL, workloads: &["chase", "awk"], ..OP },
    Scenario { name: "op-raw", sample_type: RAW, ..OP_ALL_WORKLOADS },
    Scenario { name: "op-callchain", ..OP_CALLCHAIN },
    Scenario { name: "op-callchain-64", workloads: &["frames-64"], ..OP_CALLCHAIN },
    // The hardware drops latencies up to 256, and the driver those up to 383.
    Scenario { name: "op-ldlat", terms: "ldlat=383", sample_type: MEMORY, cost_unit: CostUnit::Nmi(96), workloads: &["chase"], ..OP },
    // Zen 6 filters privilege in hardware. On a busy host, every sample could be of the timer interrupt.
    Scenario { name: "op-swfilt", terms: "swfilt", kernel_only: true, from_user_only: true, only_on: Some("zen5"), ..OP },
    Scenario { name: "op-short", rate: Rate::Period(4096), ..OP },
    Scenario { name: "op-long", rate: Rate::Period(1 << 20), cost_unit: CostUnit::Nmi(16), ..OP },
    Scenario { name: "op-plain-default", ..OP_DEFAULT },
    Scenario { name: "op-memory-default", sample_type: MEMORY, ..OP_DEFAULT },
    Scenario { name: "op-raw-default", sample_type: RAW, ..OP_DEFAULT },
    Scenario { name: "op-ldlat-default", terms: "ldlat=256", sample_type: MEMORY, workloads: &["chase"], ..OP_DEFAULT },
    Scenario { name: "op-all-loads", sample_type: MEMORY, cost_unit: CostUnit::Nmi(200), ..OP },
    Scenario { name: "op-switch", rate: Rate::Period(1 << 26), cost_unit: CostUnit::Switch, workloads: &["switches"], ..OP },
    Scenario { name: "op-counted-switch", read_format: sys::PERF_FORMAT_TOTAL_TIME_ENABLED as u64, rate: Rate::Period(1 << 26), cost_unit: CostUnit::Switch, workloads: &["switches"], ..OP },
    Scenario { name: "op-open-close", cost_unit: CostUnit::OpenClose, ..OP },
    Scenario { name: "op-read", rate: Rate::Period(1 << 26), cost_unit: CostUnit::Read, ..OP },

    Scenario { name: "fetch-plain", ..FETCH_ALL_WORKLOADS },
    Scenario { name: "fetch-memory", sample_type: MEMORY, ..FETCH_ALL_WORKLOADS },
    Scenario { name: "fetch-raw", sample_type: RAW, ..FETCH_ALL_WORKLOADS },
    Scenario { name: "fetch-callchain", pmu: FETCH.pmu, rate: FETCH.rate, ..OP_CALLCHAIN },
    Scenario { name: "fetch-fetchlat", terms: "fetchlat=383", rate: Rate::Period(512), workloads: &["exec"], only_on: Some("zen6"), ..FETCH },
    Scenario { name: "fetch-swfilt", terms: "swfilt", kernel_only: true, from_user_only: true, only_on: Some("zen5"), ..FETCH },
    Scenario { name: "fetch-plain-default", ..FETCH_DEFAULT },
    Scenario { name: "fetch-memory-default", sample_type: MEMORY, ..FETCH_DEFAULT },
    Scenario { name: "fetch-raw-default", sample_type: RAW, ..FETCH_DEFAULT },
    Scenario { name: "fetch-steps", rate: NO_OVERFLOW_PERIOD, cost_unit: CostUnit::Nmi(4), ..FETCH },
    Scenario { name: "fetch-switch", rate: Rate::Period(0xffff0), cost_unit: CostUnit::Switch, workloads: &["switches"], ..FETCH },

    // Nothing restarts the counter after such an NMI, until the workload is switched out and in again.
    Scenario { name: FLOOR, is_inherited: true, cost_unit: CostUnit::Nmi(16), ..OP_ALL_WORKLOADS },
    Scenario { name: "foreign", pmu: "cpu", terms: "event=0x76", rate: Rate::Period(100_000), ..OP },

    Scenario { name: "mem-loads", terms: "mem-loads", cost_unit: CostUnit::Nmi(200), ..FILTER },
    Scenario { name: "mem-stores", terms: "mem-stores", ..FILTER },
    Scenario { name: "load_filter", terms: "load_filter", ..FILTER },
    Scenario { name: "store_filter", terms: "store_filter", ..FILTER },
    Scenario { name: "branch_filter", terms: "branch_filter", sample_type: PLAIN, ..FILTER },
    Scenario { name: "min_latency", terms: "min_latency=400", workloads: &["chase"], ..FILTER },
    Scenario { name: "l1_miss", terms: "l1_miss", workloads: &["stream"], ..FILTER },
    Scenario { name: "l2_miss", terms: "l2_miss", workloads: &["stream"], ..FILTER },
    Scenario { name: "tlb_miss", terms: "tlb_miss", workloads: &["chase", "awk"], ..FILTER },
    Scenario { name: "locked", terms: "locked", workloads: &["locked"], ..FILTER },
    Scenario { name: "mispredicted", terms: "mispredicted", sample_type: PLAIN, workloads: &["branches"], ..FILTER },
    Scenario { name: "pa_valid", terms: "pa_valid", sample_type: PHYSICAL, ..FILTER },
    Scenario { name: "branch-records", terms: "branch_filter", sample_type: BRANCHES, ..FILTER },
    // 127 is below the hardware's minimum threshold.
    Scenario { name: "ldlat-software", terms: "ldlat=127", workloads: &["chase", "awk"], ..FILTER },
    Scenario { name: "steady-frequency", terms: "mem-loads", rate: Rate::Frequency(1000), ..FILTER },
    Scenario { name: "filtered-counting", terms: "mem-loads", sample_type: 0, rate: NO_PERIOD, ..FILTER },
    Scenario { name: "shared-1", ..SHARED },
    Scenario { name: "shared-2", companions: (1, NO_OVERFLOW_PERIOD), ..SHARED },
    Scenario { name: "shared-2-sampling", companions: (1, OP.rate), ..SHARED },
    Scenario { name: "shared-8", companions: (7, NO_OVERFLOW_PERIOD), ..SHARED },
    Scenario { name: "shared-8-sampling", companions: (7, OP.rate), ..SHARED },
    Scenario { name: "shared-ldlat", terms: "ldlat=383", companions: (1, NO_OVERFLOW_PERIOD), companion_terms: Some(""), workloads: &["chase"], ..FILTER },
    Scenario { name: "shared-cycles-ops", companions: (1, OP.rate), companion_terms: Some("cnt_ctl"), ..SHARED },
    Scenario { name: "shared-time-slice", rate: NO_OVERFLOW_PERIOD, companions: (1, NO_OVERFLOW_PERIOD), companion_terms: Some("cnt_ctl"), cost_unit: CostUnit::TimeSlice, ..SHARED },
    Scenario { name: "shared-switch", companions: (1, NO_OVERFLOW_PERIOD), rate: Rate::Period(1 << 26), cost_unit: CostUnit::Switch, workloads: &["switches"], ..SHARED },

    // Run on one CPU and on eight, with every memory access traced.
    Scenario { name: SCALING, sample_type: MEMORY, cost_unit: CostUnit::Nmi(96), workloads: &["branches"], ..OP },
];

pub const SCALING: &str = "scaling";

/// An NMI whose handler only claims it. It is measured with the C driver's events.
pub const FLOOR: &str = "floor";

/// The scenarios that are also measured on Linux 6.12, whose C driver has no filters.
pub const LINUX_6_12_SCENARIOS: [&str; 9] = [
    "op-plain",
    "op-memory",
    "op-raw",
    "op-plain-default",
    "op-switch",
    "fetch-plain",
    "fetch-raw",
    FLOOR,
    LIFECYCLE,
];

// `--only` also takes these two measurements, which are not in `SCENARIOS`.
pub const LIFECYCLE: &str = "lifecycle";
pub const SLOWDOWN: &str = "slowdown";
