// SPDX-License-Identifier: GPL-2.0

//! Random event attributes.

use anyhow::{ensure, Result};
use fastrand::Rng;
use ibs_testkit::cpu::{CpuInfo, Unit};
use ibs_testkit::terms::{self, Term};
use ibs_testkit::{process::is_root, regs::encode_period};
use perf_events::{config_word, field::*, sys, Attr, Pmu, CONFIG_WORDS};

const FIELDS: [u64; 16] = [
    TID,
    TIME,
    ADDR,
    READ,
    CALLCHAIN,
    CPU,
    PERIOD,
    RAW,
    REGS_USER,
    STACK_USER,
    DATA_SRC,
    REGS_INTR,
    PHYS_ADDR,
    DATA_PAGE_SIZE,
    CODE_PAGE_SIZE,
    WEIGHT_STRUCT,
];

/// A PMU, and the terms that the active driver gives it.
struct PmuTerms {
    unit: Unit,
    pmu_type: u32,
    terms: Vec<Term>,
}

pub struct AttrGenerator(Vec<PmuTerms>);

pub fn is_one_in(rng: &mut Rng, chances: u32) -> bool {
    rng.u32(..chances) == 0
}

pub fn choose_one<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}

/// A period that leaves even an emulated CPU most of its time. Some exceed the maximum
/// period of the fetch counter.
pub fn generate_long_period(rng: &mut Rng) -> u64 {
    let min_period = 1 << rng.u32(14..22);
    rng.u64(min_period..2 * min_period) & !0xf
}

/// Whether `attr` names an IBS PMU itself.
pub fn is_direct(attr: &Attr) -> bool {
    attr.type_ >= sys::PERF_TYPE_MAX
}

impl AttrGenerator {
    pub fn new(cpu: CpuInfo) -> Result<Self> {
        let source = |unit: Unit| {
            let pmu = Pmu::from_name(unit.pmu_name()).ok()?;
            let names = pmu.list_files("format");
            let terms =
                terms::list_available(cpu, unit).filter(|t| names.iter().any(|n| n == t.name));
            Some(PmuTerms {
                unit,
                pmu_type: pmu.pmu_type,
                terms: terms.collect(),
            })
        };
        let sources = [Unit::Op, Unit::Op, Unit::Fetch].into_iter();
        let sources: Vec<_> = sources.filter_map(source).collect();
        ensure!(!sources.is_empty(), "there is no IBS PMU");
        Ok(Self(sources))
    }

    /// An event that every driver accepts from every user, with the shortest period.
    pub fn generate_shortest_period(&self, rng: &mut Rng) -> Attr {
        let source = &self.0[rng.usize(..self.0.len())];
        let mut attr = Attr {
            type_: source.pmu_type,
            sample_type: IP | PERIOD | choose_one(rng, &[0, RAW, ADDR | DATA_SRC]),
            ..Attr::default()
        };
        attr.sample_period = source.unit.min_period();
        terms::SWFILT.set(&mut attr, 1);
        attr.set_exclude_kernel((rng.bool() || !is_root()).into());
        attr
    }

    /// An event of IBS, of the core PMU, or forwarded from one to the other. Most are valid.
    pub fn generate_any(&self, rng: &mut Rng) -> Attr {
        let mut attr = generate_common_fields(rng);
        if is_one_in(rng, 6) {
            let events = [
                (sys::PERF_TYPE_HARDWARE, sys::PERF_COUNT_HW_CPU_CYCLES),
                (sys::PERF_TYPE_RAW, 0x76),
                (sys::PERF_TYPE_RAW, 0xc1),
            ];
            let (pmu_type, config) = choose_one(rng, &events);
            (attr.type_, attr.config) = (pmu_type, config.into());
            attr.set_precise_ip(choose_one(rng, &[0, 0, 1, 2, 3]));
        } else {
            self.0[rng.usize(..self.0.len())].add_terms(&mut attr, rng);
        }
        if is_one_in(rng, 4) {
            corrupt_attr(&mut attr, rng);
        }
        attr
    }
}

impl PmuTerms {
    fn add_terms(&self, attr: &mut Attr, rng: &mut Rng) {
        attr.type_ = self.pmu_type;
        terms::SWFILT.set(attr, 1);
        for _ in 0..rng.u32(..3) {
            let term = choose_one(rng, &self.terms);
            let value = match term {
                _ if term.is_flag() => 1,
                terms::LDLAT | terms::FETCHLAT => rng.u64(1..=2048),
                _ => rng.u64(1..=500),
            };
            term.set(attr, value);
            if term == terms::COUNTING {
                attr.set_freq(0);
                attr.sample_period = 0;
            }
        }
        if attr.freq() == 0 && is_one_in(rng, 16) {
            attr.config |= encode_period(self.unit, attr.sample_period);
            attr.sample_period = 0;
        }
    }
}

/// Generates the fields that do not depend on the PMU.
fn generate_common_fields(rng: &mut Rng) -> Attr {
    let fields = FIELDS.iter().filter(|_| is_one_in(rng, 4));
    let mut attr = Attr {
        sample_type: fields.fold(IP, |all, field| all | field),
        read_format: rng.u64(..16),
        sample_regs_user: rng.u64(1..1 << 12),
        sample_regs_intr: rng.u64(1..1 << 12),
        sample_stack_user: 8 * rng.u32(..32),
        ..Attr::default()
    };
    if is_one_in(rng, 8) {
        attr.sample_type |= BRANCH_STACK;
        let kinds = [
            sys::PERF_SAMPLE_BRANCH_ANY,
            sys::PERF_SAMPLE_BRANCH_ANY_RETURN,
        ];
        attr.branch_sample_type = choose_one(rng, &kinds).into();
    }
    attr.set_freq(is_one_in(rng, 5).into());
    attr.sample_period = match attr.freq() {
        0 => generate_long_period(rng),
        _ => rng.u64(1..100),
    };
    attr.set_exclude_kernel(is_one_in(rng, 3).into());
    attr.set_exclude_user(is_one_in(rng, 8).into());
    attr.set_inherit(is_one_in(rng, 4).into());
    attr.set_pinned(is_one_in(rng, 16).into());
    attr.set_exclusive(is_one_in(rng, 32).into());
    attr.set_disabled(is_one_in(rng, 8).into());
    attr
}

/// Makes a change that is likely to be refused.
fn corrupt_attr(attr: &mut Attr, rng: &mut Rng) {
    match rng.u32(..8) {
        0 => attr.sample_period = rng.u64(..16),
        1 => attr.sample_period = u64::MAX >> rng.u32(..8),
        2 => attr.set_exclude_guest(1),
        3 => attr.set_exclude_idle(1),
        4 => attr.config2 = 0,
        5 => {
            attr.sample_type |= BRANCH_STACK;
            attr.branch_sample_type = 1 << rng.u32(..19);
        }
        // A random bit could turn a core event into any other, so only IBS events get one.
        _ if is_direct(attr) => {
            *config_word(attr, rng.usize(..CONFIG_WORDS.len())) ^= 1 << rng.u32(..64);
        }
        _ => attr.set_exclude_host(1),
    }
}
