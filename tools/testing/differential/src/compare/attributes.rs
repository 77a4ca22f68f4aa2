// SPDX-License-Identifier: GPL-2.0

//! Seeded attributes. Each has few invalid fields, so that every check of the driver is the only
//! one that fails for some attribute.

use fastrand::Rng;
use ibs_testkit::attrs::{build_base_attr, sample_regs};
use ibs_testkit::cpu::{CpuInfo, Unit};
use ibs_testkit::terms;
use perf_events::{config_word, field, sys, Attr};

#[derive(Clone, Copy, Debug)]
pub enum Leader {
    Software,
    Core,
    Ibs(Unit),
}

#[derive(Clone, Copy)]
pub struct OpenRequest {
    /// If there is a `unit`, `type_` is set when it is opened.
    pub attr: Attr,
    /// None for an event of the core PMU, which may forward it.
    pub unit: Option<Unit>,
    pub leader: Option<Leader>,
    pub privileged: bool,
    /// For `PERF_EVENT_IOC_PERIOD`.
    pub new_period: u64,
}

const PERIODS: [u64; 16] = [
    0,
    1,
    15,
    16,
    17,
    0x80,
    0x8f,
    0x90,
    0x91,
    0xf_fff0,
    0x10_0000,
    0x7ff_fff0,
    0x800_0000,
    1 << 40,
    u64::MAX >> 1,
    1 << 63,
];
const LATENCIES: [u64; 12] = [
    1, 30, 127, 128, 129, 256, 1920, 1921, 2047, 2048, 2049, 4095,
];
const FIRST_XMM_REGISTER: u64 = 3 << 32;

struct AttrGenerator(Rng);

impl AttrGenerator {
    fn is_one_in(&mut self, n: u32) -> bool {
        self.0.u32(..n) == 0
    }

    fn generate_flag(&mut self, n: u32) -> u64 {
        self.is_one_in(n).into()
    }

    fn choose<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.0.usize(..choices.len())]
    }

    fn generate_period(&mut self) -> u64 {
        match self.is_one_in(4) {
            true => self.choose(&PERIODS),
            false => self.0.u64(0x90..100_000) & self.choose(&[!0, !0xf]),
        }
    }
}

/// The seed depends only on the CPU.
pub fn generate_requests(cpu: CpuInfo) -> impl Iterator<Item = OpenRequest> {
    let mut generator = AttrGenerator(Rng::with_seed(
        u64::from(cpu.caps) * 2 + u64::from(cpu.is_milan),
    ));
    std::iter::repeat_with(move || generate_request(cpu, &mut generator))
}

fn generate_request(cpu: CpuInfo, generator: &mut AttrGenerator) -> OpenRequest {
    let privileged = !generator.is_one_in(8);
    let unit = generator.choose(cpu.units());
    let mut attr = build_base_attr(0, generator.generate_period(), 0);
    choose_terms(cpu, unit, &mut attr, generator);
    choose_fields(&mut attr, generator);
    choose_flags(&mut attr, generator);
    if !privileged && !generator.is_one_in(8) {
        attr.set_exclude_kernel(1);
        attr.set_exclude_callchain_kernel(1);
        attr.sample_type &= !field::PHYS_ADDR;
    }

    let forwarded = generator.is_one_in(8);
    if forwarded {
        let (hardware, raw) = (sys::PERF_TYPE_HARDWARE, sys::PERF_TYPE_RAW);
        let events = [
            (hardware, 0),
            (hardware, 1),
            (raw, 0x76),
            (raw, 0xc0),
            (raw, 0xc1),
        ];
        (attr.type_, attr.config) = generator.choose(&events);
        attr.set_precise_ip(generator.choose(&[1, 2, 2, 3]));
    }
    let leaders = [
        Leader::Software,
        Leader::Core,
        Leader::Ibs(generator.choose(cpu.units())),
    ];
    OpenRequest {
        attr,
        unit: (!forwarded).then_some(unit),
        leader: generator.is_one_in(8).then(|| generator.choose(&leaders)),
        privileged,
        new_period: generator.generate_period(),
    }
}

fn choose_terms(cpu: CpuInfo, unit: Unit, attr: &mut Attr, generator: &mut AttrGenerator) {
    let has_extensions = generator.is_one_in(3);
    for &term in terms::ALL {
        let odds = match term {
            _ if !term.is_available(cpu, unit) => 100,
            terms::SWFILT => 2,
            _ if term.is_extension() && !has_extensions => continue,
            _ => 6,
        };
        if generator.is_one_in(odds) {
            let value = if term.is_flag() {
                1
            } else {
                generator.choose(&LATENCIES)
            };
            term.set(attr, value);
        }
    }
    if generator.is_one_in(12) {
        *config_word(attr, generator.0.usize(..5)) |= 1 << generator.0.u32(..64);
    }
    if generator.is_one_in(8) {
        attr.config |= generator.choose(&[1, 8, 9, 0x1000, 0xffff, 1 << 20, 0x7f0_ffff]);
        attr.sample_period *= generator.generate_flag(4);
    } else if generator.is_one_in(12) {
        terms::COUNTING.set(attr, 1 - generator.generate_flag(3));
        attr.sample_period = 0;
    }
}

fn choose_fields(attr: &mut Attr, generator: &mut AttrGenerator) {
    let rare = field::BRANCH_STACK | field::WEIGHT | field::CALLCHAIN | field::AUX;
    let all = field::WEIGHT_STRUCT * 2 - 1;
    attr.sample_type = generator.0.u64(..) & generator.0.u64(..) & all;
    attr.sample_type &= !(rare & generator.0.u64(..));
    attr.sample_regs_user = sample_regs::IP;
    attr.sample_regs_intr = sample_regs::IP | (FIRST_XMM_REGISTER * generator.generate_flag(8));
    attr.sample_stack_user = 64;
    attr.branch_sample_type =
        u64::from(sys::PERF_SAMPLE_BRANCH_ANY) * (1 - generator.generate_flag(4));
    for _ in 0..2 {
        attr.branch_sample_type |=
            generator.generate_flag(2) << generator.0.u32(..sys::PERF_SAMPLE_BRANCH_MAX_SHIFT);
    }
}

fn choose_flags(attr: &mut Attr, generator: &mut AttrGenerator) {
    attr.set_freq(generator.generate_flag(6));
    attr.set_exclude_user(generator.generate_flag(10));
    attr.set_exclude_kernel(generator.generate_flag(10));
    attr.set_exclude_hv(generator.generate_flag(10));
    attr.set_exclude_idle(generator.generate_flag(50));
    attr.set_exclude_host(generator.generate_flag(50));
    attr.set_exclude_guest(generator.generate_flag(50));
    attr.set_inherit(generator.generate_flag(10));
    attr.set_pinned(generator.generate_flag(20));
    attr.set_exclusive(generator.generate_flag(20));
    attr.set_precise_ip(generator.0.u64(..4));
    attr.set_sigtrap(generator.generate_flag(20));
    attr.set_remove_on_exec(attr.sigtrap());
}
