// SPDX-License-Identifier: GPL-2.0

//! The replay file is a sequence of cases. Each has lines of register values, and an event.
//!
//! Both drivers must consume every line of a case exactly once, whichever lines they drop. So the
//! IP of a line encodes its number, and the event is enabled for one batch of samples at a time,
//! until a sample comes from the end marker. That is a line that passes every filter, repeated so
//! that no batch reaches the next case.
//!
//! The period is so short that the next NMI is pending before the previous one returns. So all NMIs
//! interrupt the ioctl that enabled the event, where no context switch can discard a line, and
//! where both drivers see the same general-purpose registers.

use super::filters::compute_builtin_ldlat;
use super::replay_lines::{self, ReplayLine};
use anyhow::{ensure, Context, Result};
use fastrand::Rng;
use ibs_testkit::attrs::{build_base_attr, sample_regs};
use ibs_testkit::cpu::{cap, CpuInfo, Unit};
use ibs_testkit::terms::{self, *};
use ibs_testkit::{module, process::run_with_privilege, recording::Recording};
use perf_events::{config_words, field::*, sys, Attr, Event, Pmu, Sample, Target};
use std::iter;
use std::time::{Duration, Instant};

/// Nothing is mapped at either.
const USER_CODE: u64 = 0x1000_0000_0000;
const KERNEL_CODE: u64 = 0xffff_8100_0000_0000;
const END_MARKER: usize = u32::MAX as usize;

const MEMORY: u64 = ADDR | DATA_SRC | WEIGHT_STRUCT;
/// The fields that describe the context that the NMI interrupted.
const CONTEXT: u64 = TID | CALLCHAIN | REGS_USER | REGS_INTR | STACK_USER | CGROUP;
const ALL_FIELDS: u64 = (WEIGHT_STRUCT * 2 - 1) & !(BRANCH_STACK | AUX | WEIGHT);

pub struct ReplayCase {
    number: u64,
    pub unit: Unit,
    /// [`Self::record`] sets `type_`, unless this is a precise core event, which is forwarded.
    pub attr: Attr,
    pub period: u64,
    pub privileged: bool,
    pub lines: Vec<ReplayLine>,
}

/// The sample of each line of a case, if it gave one.
pub type LineSamples = Vec<Option<Sample>>;

/// Returns the numbers of the case and the line that `ip` belongs to.
pub fn decode_ip(ip: u64) -> Option<(u64, usize)> {
    let mut offsets = [USER_CODE, KERNEL_CODE]
        .into_iter()
        .map(|base| ip.wrapping_sub(base));
    let offset = offsets.find(|offset| offset >> 40 == 0)?;
    Some((offset >> 32, offset as u32 as usize))
}

impl ReplayCase {
    fn encode_ip(&self, line: usize, excluded: bool) -> u64 {
        let kernel = (self.attr.exclude_user() != 0) != excluded;
        (if kernel { KERNEL_CODE } else { USER_CODE }) + (self.number << 32) + line as u64
    }

    /// The task keeps running while the hardware drops ops, so it may be switched out.
    fn has_hardware_filter(&self) -> bool {
        HARDWARE_FILTERS.iter().any(|term| term.is_set(&self.attr))
    }

    fn batch_size(&self) -> usize {
        (self.lines.len() / 16).clamp(16, 256)
    }

    fn push(&mut self, line: ReplayLine, other_mode: bool) {
        self.lines
            .push(line.with_ip(self.encode_ip(self.lines.len(), other_mode)));
    }

    fn fill(&mut self, rng: &mut Rng) {
        let passing_line = ReplayLine::passing_all_filters(self.unit);
        for _ in 0..40 {
            self.push(ReplayLine::random(self.unit, rng), rng.u8(..4) == 0);
        }
        for threshold in [LDLAT, MIN_LATENCY].map(|term| term.get(&self.attr)) {
            if threshold != 0 {
                self.push(passing_line.with_invalid_latency(), false);
                for cycles in [128, 129, threshold - 1, threshold, threshold + 1] {
                    self.push(passing_line.with_latency(cycles), false);
                }
            }
        }
        // A line without an IP is identified by the one before it, which must not be dropped.
        for other_mode in [false, true] {
            self.push(passing_line, false);
            if !self.has_hardware_filter() {
                let ip = self.encode_ip(0, other_mode);
                self.lines
                    .push(ReplayLine::random(self.unit, rng).with_ip(ip).without_ip());
            }
        }
    }

    pub fn list_replayed_lines(&self) -> impl Iterator<Item = ReplayLine> + '_ {
        let end_marker =
            ReplayLine::passing_all_filters(self.unit).with_ip(self.encode_ip(END_MARKER, false));
        self.lines
            .iter()
            .copied()
            .chain(iter::repeat_n(end_marker, self.batch_size()))
    }

    pub fn record(&self) -> Result<LineSamples> {
        self.try_record().with_context(|| self.describe())
    }

    fn try_record(&self) -> Result<LineSamples> {
        let mut attr = self.attr;
        if attr.precise_ip() == 0 {
            attr.type_ = Pmu::from_name(self.unit.pmu_name())?.pmu_type;
        }
        if self.unit == Unit::Op && !module::is_loaded() {
            LDLAT.set(&mut attr, compute_builtin_ldlat(LDLAT.get(&self.attr)));
        }
        let target = if self.has_hardware_filter() {
            Target::Cpu(0)
        } else {
            Target::SELF
        };
        let event = run_with_privilege(self.privileged, || Event::open(attr, target))?;
        let mut recording = Recording::from_event(event, 8)?;

        let mut line_samples = vec![None; self.lines.len()];
        let mut next = 0;
        while next <= END_MARKER {
            for sample in record_batch(&mut recording, self.batch_size())? {
                let line = match decode_ip(sample.ip) {
                    Some((case, line)) if case == self.number => line,
                    Some((_, END_MARKER)) if next == 0 => continue,
                    Some(other) => {
                        anyhow::bail!("got a sample of another case and line, {other:?}")
                    }
                    None => next,
                };
                ensure!(
                    line >= next || line == END_MARKER,
                    "got a second sample of line {line}"
                );
                if let Some(slot) = line_samples.get_mut(line) {
                    *slot = Some(sample);
                }
                next = line + 1;
            }
        }
        Ok(line_samples)
    }

    pub fn describe(&self) -> String {
        let Self {
            number,
            unit,
            attr,
            privileged,
            ..
        } = self;
        format!(
            "case {number} ({unit:?}, words {:x?}, fields {:#x}, exclude_user {}, \
             exclude_kernel {}, privileged {privileged})",
            config_words(attr),
            attr.sample_type,
            attr.exclude_user(),
            attr.exclude_kernel(),
        )
    }
}

fn record_batch(recording: &mut Recording, count: usize) -> Result<Vec<Sample>> {
    let deadline = Instant::now() + Duration::from_secs(60);
    let mut samples = Vec::new();
    recording.event.refresh(count as i32)?;
    while samples.len() < count {
        ensure!(
            Instant::now() < deadline,
            "timed out waiting for {count} samples; boot the VM with --replay"
        );
        samples.extend(recording.ring.read_samples()?);
    }
    Ok(samples)
}

#[derive(Clone, Copy, PartialEq)]
enum Mode {
    Both,
    Kernel,
    User,
    Unprivileged,
}

struct CaseListBuilder {
    cpu: CpuInfo,
    rng: Rng,
    cases: Vec<ReplayCase>,
}

impl CaseListBuilder {
    /// Adds a case without lines, if the CPU has the terms.
    fn add_empty_case(
        &mut self,
        unit: Unit,
        terms: &[(Term, u64)],
        fields: u64,
        mode: Mode,
    ) -> Option<&mut ReplayCase> {
        // A replay depends on the caps alone.
        let cpu = CpuInfo {
            is_milan: false,
            ..self.cpu
        };
        if !cpu.units().contains(&unit) || !terms.iter().all(|term| term.0.is_available(cpu, unit))
        {
            return None;
        }
        let period = if unit == Unit::Op { 160 } else { 16 };
        let mut attr = build_base_attr(0, period, fields);
        for &(term, value) in terms
            .iter()
            .filter(|term| term.0.is_available(self.cpu, unit))
        {
            term.set(&mut attr, value);
        }
        SWFILT.set(&mut attr, (mode != Mode::Both).into());
        attr.set_exclude_user((mode == Mode::Kernel).into());
        attr.set_exclude_kernel(matches!(mode, Mode::User | Mode::Unprivileged).into());
        attr.sample_regs_user = sample_regs::IP;
        attr.sample_regs_intr = sample_regs::IP;
        attr.sample_stack_user = 16;
        if mode == Mode::Unprivileged {
            attr.sample_type &= !PHYS_ADDR;
            attr.set_exclude_callchain_kernel(1);
        }
        self.cases.push(ReplayCase {
            number: self.cases.len() as u64,
            unit,
            attr,
            period,
            privileged: mode != Mode::Unprivileged,
            lines: Vec::new(),
        });
        self.cases.last_mut()
    }

    /// Adds a case of random lines.
    fn add(
        &mut self,
        unit: Unit,
        terms: &[(Term, u64)],
        fields: u64,
        mode: Mode,
    ) -> Option<&mut ReplayCase> {
        let mut rng = self.rng.fork();
        let case = self.add_empty_case(unit, terms, fields, mode)?;
        case.fill(&mut rng);
        Some(case)
    }

    fn add_lines(&mut self, unit: Unit, fields: u64, mode: Mode, lines: Vec<ReplayLine>) {
        if let Some(case) = self.add_empty_case(unit, &[], fields, mode) {
            lines.into_iter().for_each(|line| case.push(line, false));
        }
    }

    /// Each field that the driver fills in alone, so that none depends on another, and then all.
    fn add_fields(&mut self, unit: Unit) {
        let single_fields = [
            0,
            ADDR,
            PHYS_ADDR,
            DATA_PAGE_SIZE,
            DATA_SRC,
            WEIGHT,
            WEIGHT_STRUCT,
            RAW,
        ];
        for fields in single_fields {
            self.add(unit, &[], fields, Mode::Both);
            self.add(unit, &[], fields, Mode::User);
        }
        for mode in [Mode::Both, Mode::Kernel, Mode::User, Mode::Unprivileged] {
            self.add(unit, &[], ALL_FIELDS, mode);
        }
    }

    fn add_terms(&mut self, unit: Unit) {
        let fields = ALL_FIELDS & !CONTEXT;
        for &term in terms::ALL
            .iter()
            .filter(|term| ![SWFILT, COUNTING].contains(term))
        {
            let value = if term.is_flag() { 1 } else { 200 };
            self.add(unit, &[(term, value)], fields, Mode::Both);
        }
        let pairs = [
            [(LDLAT, 128), (CNT_CTL, 1)],
            [(LDLAT, 1), (CNT_CTL, 1)],
            [(LDLAT, 30), (L2_MISS, 1)],
            [(LDLAT, 4095), (CNT_CTL, 1)],
            [(LDLAT, 2048), (OP_L3MISSONLY, 1)],
            [(FETCHLAT, 1920), (FETCH_L3MISSONLY, 1)],
            [(LOAD_FILTER, 1), (STORE_FILTER, 1)],
            [(STORE_FILTER, 1), (BRANCH_FILTER, 1)],
            [(BRANCH_FILTER, 1), (L1_MISS, 1)],
            [(TAKEN, 1), (MISPREDICTED, 1)],
            [(MIN_LATENCY, 300), (TLB_MISS, 1)],
        ];
        for pair in pairs {
            self.add(unit, &pair, MEMORY | RAW, Mode::User);
        }
    }

    /// Adds a period in `config`, an unaligned period, forwarded events, and `:u` without `swfilt`.
    fn add_alternative_encodings(&mut self) {
        let fields = MEMORY | RAW | PERIOD;
        for unit in [Unit::Fetch, Unit::Op] {
            if let Some(case) = self.add(unit, &[], fields, Mode::Both) {
                case.attr.config = case.period / 16;
                case.attr.sample_period = 0;
            }
            if let Some(case) = self.add(unit, &[], fields, Mode::Both) {
                case.attr.sample_period += 15;
            }
        }
        let raw = sys::PERF_TYPE_RAW;
        for (kind, config) in [(sys::PERF_TYPE_HARDWARE, 0), (raw, 0x76), (raw, 0xc1)] {
            if let Some(case) = self.add(Unit::Op, &[], fields, Mode::Both) {
                (case.attr.type_, case.attr.config) = (kind, config);
                case.attr.set_precise_ip(2);
            }
        }
        // A CPU with this capability also has the hardware privilege filter.
        if self.cpu.has_cap(cap::FETCH_LAT) {
            for unit in [Unit::Fetch, Unit::Op] {
                if let Some(case) = self.add(unit, &[], fields, Mode::Unprivileged) {
                    SWFILT.set(&mut case.attr, 0);
                }
            }
        }
    }
}

pub fn list_cases(cpu: CpuInfo, crossed: bool) -> Vec<ReplayCase> {
    let mut rng = Rng::with_seed(cpu.caps.into());
    let mut builder = CaseListBuilder {
        cpu,
        rng: rng.fork(),
        cases: Vec::new(),
    };
    for unit in [Unit::Fetch, Unit::Op] {
        builder.add_fields(unit);
        builder.add_terms(unit);
    }
    builder.add_alternative_encodings();
    builder.add_lines(
        Unit::Op,
        MEMORY | RAW,
        Mode::User,
        replay_lines::generate_invalid_addresses(&mut rng),
    );
    builder.add_lines(
        Unit::Fetch,
        MEMORY,
        Mode::Both,
        replay_lines::enumerate_fetch_statuses(&mut rng),
    );
    builder.add_lines(
        Unit::Op,
        DATA_SRC,
        Mode::Both,
        replay_lines::enumerate_data_sources(cpu, crossed, &mut rng),
    );
    builder.cases
}
