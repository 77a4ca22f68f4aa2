// SPDX-License-Identifier: GPL-2.0

//! The samples that both drivers produce from the same registers.

use super::difference_log::{DifferenceLog, KnownDifference};
use super::registers::{FetchRegisters, OpRegisters};
use super::replay_cases::{decode_ip, LineSamples, ReplayCase};
use super::replay_lines::ReplayLine;
use super::{data_src, filters};
use ibs_testkit::cpu::{cap, CpuInfo, Unit};
use ibs_testkit::regs::{
    fetch::{self, fetch_ctl},
    op::{self, data2, data3},
};
use ibs_testkit::regs::{get_period_mask, is_kernel_address, read_raw_registers, CAPS_SIZE};
use ibs_testkit::terms::{CNT_CTL, FETCHLAT, LDLAT};
use perf_events::{config_words, field::*, sys, Sample};

/// A sample without its timing-dependent values, and with its raw data as registers.
#[derive(Debug, PartialEq)]
struct NormalizedSample {
    sample: Sample,
    raw: Vec<u64>,
    kernel_frames: bool,
}

impl NormalizedSample {
    fn new(unit: Unit, mut sample: Sample) -> Self {
        let mut raw = read_raw_registers(&sample);
        sample.raw.truncate(CAPS_SIZE);
        if let Some(ctl) = raw.get_mut(op::CTL.index) {
            let counter = if unit == Unit::Op {
                op::CUR_CNT.mask
            } else {
                fetch::CNT.mask
            };
            *ctl &= !counter;
        }

        let Sample {
            identifier,
            id,
            stream_id,
            time,
            read,
            ..
        } = &mut sample;
        for value in [identifier, id, stream_id, time].into_iter().chain(read) {
            *value = (*value != 0).into();
        }
        sample.stack_user.fill(0);

        // The NMI interrupts the ioctl at an arbitrary kernel address. Its user caller is fixed.
        let normalize_ip = |ip: &mut u64| {
            if is_kernel_address(*ip) && decode_ip(*ip).is_none() {
                *ip = u64::MAX;
            }
        };
        normalize_ip(&mut sample.ip);
        sample.code_page_size *= u64::from(sample.is_exact());
        sample.regs_intr.values.iter_mut().for_each(normalize_ip);
        let chain = &mut sample.callchain;
        let user = chain
            .iter()
            .position(|&entry| entry == sys::PERF_CONTEXT_USER);
        let kernel_frames = chain.first() == Some(&sys::PERF_CONTEXT_KERNEL);
        let (kernel, user) = chain.split_at(user.unwrap_or(chain.len()));
        let replayed = kernel.iter().filter(|&&ip| decode_ip(ip).is_some());
        *chain = replayed.chain(user.get(1)).copied().collect();
        Self {
            sample,
            raw,
            kernel_frames,
        }
    }
}

/// Converts the built-in driver's samples of one case to those expected of amd_ibs.
struct DifferenceRules<'a> {
    cpu: CpuInfo,
    case: &'a ReplayCase,
    log: &'a mut DifferenceLog,
}

impl DifferenceRules<'_> {
    fn has_sample_type(&self, fields: u64) -> bool {
        self.case.attr.sample_type & fields != 0
    }

    fn is_user_only(&self) -> bool {
        self.case.attr.exclude_kernel() != 0
    }

    /// Overrides an expected field, if the event requested it.
    fn override_field(
        &mut self,
        difference: KnownDifference,
        fields: u64,
        expected: &mut u64,
        value: u64,
    ) {
        if self.has_sample_type(fields) {
            self.log.override_expected(difference, expected, value);
        }
    }

    /// Clears the raw registers that are not valid, if the event has raw data.
    fn clear_invalid_registers(
        &mut self,
        expected: &mut NormalizedSample,
        registers: &[(usize, bool)],
    ) {
        for &(index, valid) in registers {
            if let (Some(register), false) = (expected.raw.get_mut(index), valid) {
                self.log
                    .override_expected(KnownDifference::InvalidRawRegister, register, 0);
            }
        }
    }

    /// Returns the difference by which only amd_ibs drops the line.
    fn find_drop_reason(&self, line: &ReplayLine) -> Option<KnownDifference> {
        let attr = &self.case.attr;
        let reveals_address =
            self.is_user_only() && self.has_sample_type(PHYS_ADDR | DATA_PAGE_SIZE);
        match line {
            _ if !filters::is_accepted(self.cpu, attr, line) => Some(KnownDifference::Filters),
            ReplayLine::Op(op) if self.is_dropped_by_software_ldlat(op) => {
                Some(KnownDifference::Ldlat)
            }
            ReplayLine::Op(op) if LDLAT.is_set(attr) && !op.is_l1_miss() => {
                Some(KnownDifference::InvalidLatency)
            }
            ReplayLine::Op(op) if reveals_address && op.has_kernel_data() => {
                Some(KnownDifference::KernelData)
            }
            ReplayLine::Fetch(fetch) if FETCHLAT.is_set(attr) && !fetch.has_status(self.cpu) => {
                Some(KnownDifference::InvalidLatency)
            }
            _ => None,
        }
    }

    /// Whether `op` fails an `ldlat` that the built-in driver cannot apply on this CPU.
    fn is_dropped_by_software_ldlat(&self, op: &OpRegisters) -> bool {
        let ldlat = LDLAT.get(&self.case.attr);
        let is_builtin =
            LDLAT.is_builtin(self.cpu, Unit::Op) && filters::compute_builtin_ldlat(ldlat) == ldlat;
        let is_slow_load = op.is_access_with(data3::LD_OP)
            && op.is_l1_miss()
            && op::DC_MISS_LAT.extract(op.data3) > ldlat;
        ldlat != 0 && !is_builtin && !is_slow_load
    }

    /// Whether only the built-in driver drops the line.
    fn has_invalid_address(&self, line: &ReplayLine) -> bool {
        let is_invalid = |op: &OpRegisters| {
            !op.is_access_with(0)
                && op.data3 & data3::DC_LIN_ADDR_VALID != 0
                && is_kernel_address(op.linear)
        };
        self.is_user_only()
            && self.has_sample_type(ADDR | RAW)
            && matches!(line, ReplayLine::Op(op) if is_invalid(op))
    }

    fn apply_differences(
        &mut self,
        line: &ReplayLine,
        expected: &mut NormalizedSample,
        actual: Option<&NormalizedSample>,
    ) {
        match line {
            ReplayLine::Op(op) => self.apply_op_differences(op, expected),
            ReplayLine::Fetch(fetch) => self.apply_fetch_differences(fetch, expected),
        }
        if self.is_user_only() {
            self.log.override_expected(
                KnownDifference::UserCallchain,
                &mut expected.kernel_frames,
                false,
            );
        }
        if let Some(ctl) = expected.raw.get_mut(op::CTL.index) {
            let ReplayCase { unit, period, .. } = *self.case;
            let (bits, min) = (get_period_mask(unit), period / 16);
            // With CntCtl, MaxCnt compensates for the previous random start value of up to 127.
            let has_jitter = unit == Unit::Op && *ctl & CNT_CTL.mask() != 0;
            let max = min + 8 * u64::from(has_jitter);
            let actual = actual.map_or(0, |actual| actual.raw[op::CTL.index] & bits);
            self.log.override_expected(
                KnownDifference::RawPeriod,
                ctl,
                *ctl & !bits | actual.clamp(min, max),
            );
        }
    }

    fn apply_op_differences(&mut self, op: &OpRegisters, expected: &mut NormalizedSample) {
        let cpu = self.cpu;
        let sample = &mut expected.sample;
        if op.is_access_with(0) && self.has_sample_type(DATA_SRC) {
            data_src::override_access_data_src(cpu, op, &mut sample.data_src, self.log);
        }
        if op.is_access_with(data3::DC_UC_MEM_ACC) {
            let rest = sample.weight & !0xffff_ffff;
            self.override_field(
                KnownDifference::UncachedWeight,
                WEIGHT | WEIGHT_STRUCT,
                &mut sample.weight,
                rest,
            );
        }
        let weight = sample.weight | ((op.data & 0xffff_0000) << 16);
        self.override_field(
            KnownDifference::TagToRetire,
            WEIGHT_STRUCT,
            &mut sample.weight,
            weight,
        );
        if op.is_access_with(data3::DC_PHY_ADDR_VALID) && !op.has_physical(cpu) {
            self.override_field(
                KnownDifference::InvalidPhysAddr,
                PHYS_ADDR,
                &mut sample.phys_addr,
                0,
            );
        }
        // Of the replayed addresses, only the kernel's are mapped.
        if op.has_kernel_data() {
            self.override_field(
                KnownDifference::PageSize,
                DATA_PAGE_SIZE,
                &mut sample.data_page_size,
                4096,
            );
        }

        let has_streaming_bit =
            cpu.has_cap(cap::STRMST_RMTSOCKET) && op.is_access_with(data3::ST_OP);
        if has_streaming_bit && !op.has_source(cpu) && self.has_sample_type(RAW) {
            let streaming = op.data2 & data2::STRM_ST;
            self.log.override_expected(
                KnownDifference::InvalidRawRegister,
                &mut expected.raw[op::DATA2.index],
                streaming,
            );
        }
        let registers = [
            (op::RIP.index, op.has_ip()),
            (op::DATA2.index, op.has_source(cpu) || has_streaming_bit),
            (op::DATA3.index, op.is_access_with(0)),
            (
                op::DC_LIN_ADDR.index,
                op.is_access_with(data3::DC_LIN_ADDR_VALID),
            ),
            (op::DC_PHYS_ADDR.index, op.has_physical(cpu)),
            (op::BR_TARGET.index, op.is_branch_with(0)),
        ];
        self.clear_invalid_registers(expected, &registers);
    }

    fn apply_fetch_differences(&mut self, fetch: &FetchRegisters, expected: &mut NormalizedSample) {
        let has_status = fetch.has_status(self.cpu);
        let has_physical = fetch.has_status_bits(self.cpu, fetch_ctl::PHY_ADDR_VALID);
        let Sample {
            addr,
            phys_addr,
            weight,
            data_src,
            ..
        } = &mut expected.sample;
        let fields = [
            (ADDR, addr, fetch.ip),
            (
                PHYS_ADDR,
                phys_addr,
                fetch.physical * u64::from(has_physical),
            ),
            (
                WEIGHT | WEIGHT_STRUCT,
                weight,
                fetch::LAT.extract(fetch.ctl) * u64::from(has_status),
            ),
            (
                DATA_SRC,
                data_src,
                data_src::encode_fetch_data_src(self.cpu, fetch),
            ),
        ];
        for (bits, expected, value) in fields {
            self.override_field(KnownDifference::FetchFields, bits, expected, value);
        }
        let registers = [
            (fetch::PHYS_ADDR.index, has_physical),
            (fetch::EXTD_CTL.index, has_status),
        ];
        self.clear_invalid_registers(expected, &registers);
    }

    fn check_buckets(
        &mut self,
        line: &ReplayLine,
        builtin: Option<&NormalizedSample>,
        actual: Option<&NormalizedSample>,
    ) {
        if !self.has_sample_type(DATA_SRC)
            || !matches!(line, ReplayLine::Op(op) if op.is_access_with(0))
        {
            return;
        }
        let is_misclassified = |normalized: Option<&NormalizedSample>| {
            normalized.is_some_and(|normalized| {
                data_src::count_c2c_buckets(normalized.sample.data_src) != 1
            })
        };
        if is_misclassified(builtin) {
            self.log.add_to_total(
                "accesses that c2c misclassifies under the built-in driver",
                1,
            );
        }
        self.log.require(!is_misclassified(actual), || {
            format!("not in one c2c bucket: {line:x?} gave {actual:x?}")
        });
    }

    fn check(
        &mut self,
        line: &ReplayLine,
        mut expected: Option<NormalizedSample>,
        actual: Option<NormalizedSample>,
    ) {
        let case = self.case;
        self.check_buckets(line, expected.as_ref(), actual.as_ref());
        let is_match = if self.has_invalid_address(line) {
            self.log.record_difference(KnownDifference::InvalidAddress);
            let has_no_address = |actual: &NormalizedSample| {
                actual.sample.addr | actual.raw[op::DC_LIN_ADDR.index] == 0
            };
            expected.is_none() && actual.as_ref().is_some_and(has_no_address)
        } else {
            if let Some(difference) = self.find_drop_reason(line) {
                self.log.override_expected(difference, &mut expected, None);
            }
            if let Some(expected) = &mut expected {
                self.apply_differences(line, expected, actual.as_ref());
            }
            expected == actual
        };
        self.log.require(is_match, || {
            let case = case.describe();
            format!("{case}\n  {line:x?}\n  expected {expected:x?}\n  actual   {actual:x?}")
        });
    }
}

pub fn check(
    cpu: CpuInfo,
    case: &ReplayCase,
    builtin: LineSamples,
    actual: LineSamples,
    log: &mut DifferenceLog,
) {
    let (lines, samples) = (case.lines.len(), actual.iter().flatten().count());
    log.add_to_total("events recorded", 1);
    log.add_to_total("lines replayed", lines);
    log.add_to_total("samples compared", samples);
    let attr = &case.attr;
    let unfiltered = case.unit == Unit::Op && config_words(attr) == [0; 5] && case.privileged;
    log.require(samples >= if unfiltered { lines } else { 1 }, || {
        format!(
            "{} gave {samples} samples of {lines} lines",
            case.describe()
        )
    });

    let mut rules = DifferenceRules { cpu, case, log };
    let normalized =
        |sample: Option<Sample>| sample.map(|sample| NormalizedSample::new(case.unit, sample));
    for ((line, builtin), actual) in case.lines.iter().zip(builtin).zip(actual) {
        rules.check(line, normalized(builtin), normalized(actual));
    }
}
