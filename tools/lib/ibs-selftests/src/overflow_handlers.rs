// SPDX-License-Identifier: GPL-2.0

//! Consumers of samples other than the ring buffer: signals and BPF programs.

use crate::assertions::assert_all;
use crate::bpf::{attach_program, Instruction};
use crate::case::{name_cases, TestCase};
use anyhow::{ensure, Result};
use ibs_testkit::attrs::{build_attr, restrict_to_user, sample_regs};
use ibs_testkit::probe::{assert_in_range, compute_percentage};
use ibs_testkit::workload::SPIN_VARIABLE;
use ibs_testkit::{
    attrs::build_user_attr_with,
    cpu::{cap, CpuInfo},
    driver::Driver,
    workload::Workload,
};
use ibs_testkit::{
    cpu::Unit::Op, driver::require_amd_ibs, recorder::Recorder, recording::Recording,
    terms::CNT_CTL,
};
use nix::sys::signal::{sigaction, SaFlags, SigAction, SigHandler, SigSet, Signal};
use perf_events::{field, sys, Attr, Sample, Target};
use std::ffi::{c_int, c_void};
use std::ptr;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

pub fn list_cases() -> Vec<TestCase> {
    name_cases![sigtrap_address, bpf_address, bpf_stack]
}

const PERIOD: u64 = 10_000;

/// At least 80 periods of ops, even if the CPU fuses two of the loop's three instructions.
const INSTRUCTION_COUNT: u64 = 120 * PERIOD;

/// Returns the percentage of SIGTRAPs whose `si_addr` is the address that the loop loads. The
/// event does not request `PERF_SAMPLE_ADDR`.
pub fn measure_sigtrap_addresses(_: &mut Recorder) -> Result<i64> {
    /// Indexed by whether `si_addr` is the expected address.
    static SIGNAL_COUNTS: [AtomicUsize; 2] = [const { AtomicUsize::new(0) }; 2];

    extern "C" fn count_signal(_: c_int, info: *mut libc::siginfo_t, _: *mut c_void) {
        // SAFETY: With `SA_SIGINFO` the kernel passes a valid `info`, and a SIGTRAP has an address.
        let is_expected = ptr::eq(unsafe { (*info).si_addr() }.cast(), &SPIN_VARIABLE);
        SIGNAL_COUNTS[usize::from(is_expected)].fetch_add(1, Relaxed);
    }

    let handler = SigHandler::SigAction(count_signal);
    // SAFETY: `count_signal` is async-signal-safe.
    unsafe {
        sigaction(
            Signal::SIGTRAP,
            &SigAction::new(handler, SaFlags::SA_RESTART, SigSet::empty()),
        )
    }?;
    let mut attr = restrict_to_user(build_attr(Op, &[CNT_CTL], PERIOD, 0)?);
    attr.set_sigtrap(1);
    attr.set_remove_on_exec(1);
    Recording::open(attr, Target::SELF)?.record_spin(INSTRUCTION_COUNT)?;
    let [other_count, match_count] = SIGNAL_COUNTS.each_ref().map(|count| count.swap(0, Relaxed));
    compute_percentage(match_count, match_count + other_count)
}

fn sigtrap_address(recorder: &mut Recorder) -> Result<()> {
    require_amd_ibs()?;
    assert_in_range(measure_sigtrap_addresses(recorder)?, &(5..=100))
}

/// Returns 1 if `ctx->addr` equals `ctx->regs.r12`, and `ctx->regs.ip` is in user space.
const MATCH_ADDRESS: [Instruction; 9] = [
    [0xb7, 0x00, 0, 0, 0, 0, 0, 0],   // r0 = 0
    [0x79, 0x12, 176, 0, 0, 0, 0, 0], // r2 = ctx->addr
    [0x79, 0x13, 24, 0, 0, 0, 0, 0],  // r3 = ctx->regs.r12
    [0x79, 0x14, 128, 0, 0, 0, 0, 0], // r4 = ctx->regs.ip
    [0x15, 0x02, 3, 0, 0, 0, 0, 0],   // if r2 == 0, exit
    [0x5d, 0x32, 2, 0, 0, 0, 0, 0],   // if r2 != r3, exit
    [0xd5, 0x04, 1, 0, 0, 0, 0, 0],   // if r4 <= 0, signed, exit
    [0xb7, 0x00, 0, 0, 1, 0, 0, 0],   // r0 = 1
    [0x95, 0x00, 0, 0, 0, 0, 0, 0],   // exit
];

/// Returns the percentage of overflows in which a BPF program finds the address that the loop
/// loads, both in the sample and in R12. The event does not request `PERF_SAMPLE_ADDR`.
pub fn measure_bpf_addresses(_: &mut Recorder) -> Result<i64> {
    let measure_matches = |fields| {
        let mut recording =
            Recording::open(build_attr(Op, &[CNT_CTL], PERIOD, fields)?, Target::SELF)?;
        attach_program(&recording.event, &MATCH_ADDRESS)?;
        let samples = recording.record_spin(INSTRUCTION_COUNT)?;
        if !samples.is_empty() {
            assert_all(&samples, "the IP is exact", Sample::is_exact)?;
        }
        compute_percentage(samples.len(), recording.count_periods()? as usize)
    };
    let percentage = measure_matches(field::ADDR)?;
    ensure!(
        percentage >= 5,
        "{percentage}% match with PERF_SAMPLE_ADDR, expected at least 5%"
    );
    measure_matches(0)
}

fn bpf_address(recorder: &mut Recorder) -> Result<()> {
    require_amd_ibs()?;
    assert_in_range(measure_bpf_addresses(recorder)?, &(5..=100))
}

const BPF_F_USER_STACK: u16 = 1 << 8;

/// Builds a program that returns 1 if `bpf_get_stack()` with `flags` gives at least one frame.
fn build_stack_program(flags: u16) -> [Instruction; 10] {
    let [flags_low, flags_high] = flags.to_le_bytes();
    [
        [0xbf, 0xa2, 0, 0, 0, 0, 0, 0],                  // r2 = r10
        [0x07, 0x02, 0, 0, 0xc0, 0xff, 0xff, 0xff],      // r2 += -64
        [0xb7, 0x03, 0, 0, 64, 0, 0, 0],                 // r3 = 64
        [0xb7, 0x04, 0, 0, flags_low, flags_high, 0, 0], // r4 = flags
        [0x85, 0x00, 0, 0, 67, 0, 0, 0],                 // r0 = bpf_get_stack()
        [0xbf, 0x01, 0, 0, 0, 0, 0, 0],                  // r1 = r0
        [0xb7, 0x00, 0, 0, 0, 0, 0, 0],                  // r0 = 0
        [0xd5, 0x01, 1, 0, 0, 0, 0, 0],                  // if r1 <= 0, signed, exit
        [0xb7, 0x00, 0, 0, 1, 0, 0, 0],                  // r0 = 1
        [0x95, 0x00, 0, 0, 0, 0, 0, 0],                  // exit
    ]
}

/// Runs system calls under the program of [`build_stack_program`], at least `min_run_count` times and
/// until `is_complete` accepts the samples. Returns those, and the number of runs.
fn record_stacks(
    recorder: &mut Recorder,
    attr: Attr,
    flags: u16,
    min_run_count: usize,
    is_complete: impl Fn(&[Sample]) -> bool,
) -> Result<(Vec<Sample>, usize)> {
    let mut recording = Recording::open(attr, Target::SELF)?;
    attach_program(&recording.event, &build_stack_program(flags))?;
    recording.event.enable()?;
    let mut run_count = 0;
    recorder.run_until(Workload::Syscalls, 1, || {
        run_count += 1;
        recording.collect_samples()?;
        Ok((run_count >= min_run_count && is_complete(&recording.samples)).into())
    })?;
    Ok((recording.samples, run_count))
}

/// A stack profiler attaches to a user-only event, and gets user frames but no kernel frame, even
/// from an NMI that interrupts the kernel.
fn bpf_stack(recorder: &mut Recorder) -> Result<()> {
    let has_samples = |samples: &[Sample]| !samples.is_empty();
    // A user-only event gets no registers from an NMI that interrupts the kernel.
    let has_kernel_mode_nmis =
        |samples: &[Sample]| samples.iter().filter(|s| s.regs_intr.abi == 0).count() >= 4;
    let is_amd_ibs = Driver::detect() == Driver::AmdIbs;

    // bpf_get_stack() copies the sample's call chain if there is one, and otherwise unwinds the stack.
    for (precise_ip, fields) in [(2, field::CALLCHAIN), (0, 0)] {
        let mut attr = build_user_attr_with(Op, "cnt_ctl", fields | field::REGS_INTR)?;
        attr.set_precise_ip(precise_ip);
        attr.sample_regs_intr = sample_regs::IP;
        // Linux 7.2 corrupts the record if the call chain does not fit in the program's buffer.
        attr.sample_max_stack = 4;
        // The program does find kernel frames in an event that includes the kernel. Without a call
        // chain it would unwind from the exact IP, which can make the kernel warn under either driver.
        if fields != 0 {
            let mut unrestricted_attr = attr;
            unrestricted_attr.set_exclude_kernel(0);
            record_stacks(recorder, unrestricted_attr, 0, 0, has_samples)?;
        }
        if !is_amd_ibs {
            // The built-in driver gives root the kernel frames of a user-only event too.
            record_stacks(recorder, attr, BPF_F_USER_STACK, 0, has_samples)?;
            continue;
        }

        let (_, run_count) =
            record_stacks(recorder, attr, BPF_F_USER_STACK, 0, has_kernel_mode_nmis)?;
        let sample_count = record_stacks(recorder, attr, 0, run_count, |_| true)?
            .0
            .len();
        ensure!(
            sample_count == 0,
            "{sample_count} overflows of a user-only event with sample type {:#x} had kernel frames",
            attr.sample_type
        );
        // cycles:upp, which only a CPU with the privilege filter forwards.
        if precise_ip != 0 && CpuInfo::detect().has_cap(cap::BIT63_FILTER) {
            (attr.type_, attr.config, attr.config2) = (sys::PERF_TYPE_HARDWARE, 0, 0);
            record_stacks(recorder, attr, BPF_F_USER_STACK, 0, has_samples)?;
        }
    }
    Ok(())
}
