// SPDX-License-Identifier: GPL-2.0

//! The registers, stack and call chain of a sample, which are those of the interrupted context.

use anyhow::{ensure, Result};
use ibs_testkit::attrs::{build_attr, restrict_to_user, sample_regs};
use ibs_testkit::{cpu::Unit, recording::Recording, regs::parse_u64_values};
use perf_events::{field, sys, Sample, Target};
use std::arch::asm;

const MARKER: u64 = 0x1234_5678;

/// Makes system calls with [`MARKER`] on top of the stack. Returns the addresses of the loop.
fn run_syscall_loop() -> std::ops::Range<u64> {
    let (start, end);
    // SAFETY: getppid touches no memory, and the stack ends as it began.
    unsafe {
        asm!(
            "lea {start}, [rip + 2f]",
            "lea {end}, [rip + 3f]",
            "push {marker}",
            "2: .fill 100, 1, 0x90",
            "mov eax, {getppid}",
            "syscall",
            "dec {iterations}",
            "jnz 2b",
            ".fill 200, 1, 0x90",
            "3: pop rax",
            start = out(reg) start,
            end = out(reg) end,
            iterations = inout(reg) 4000_u64 => _,
            marker = const MARKER,
            getppid = const libc::SYS_getppid,
            out("rax") _, out("rcx") _, out("r11") _,
        );
    }
    start..end
}

/// The samples of a user-only event whose call chain, registers and stack are not those of the NMI.
/// Many of its NMIs interrupt the kernel. During the first system call, perf may report the user
/// registers of an earlier one.
pub fn count_wrong_frames() -> Result<i64> {
    let fields = field::CALLCHAIN | field::REGS_USER | field::REGS_INTR | field::STACK_USER;
    let mut attr = restrict_to_user(build_attr(Unit::Op, &[], 2000, fields)?);
    attr.sample_regs_user = sample_regs::IP;
    attr.sample_regs_intr = sample_regs::IP;
    attr.sample_stack_user = 8;
    let mut code = 0..0;
    let mut samples = Recording::open_large(attr, Target::SELF)?.record(|| {
        code = run_syscall_loop();
        Ok(())
    })?;
    // An NMI for the last instructions arrives after the loop.
    samples.retain(|sample| {
        (code.start..code.end - 200).contains(&sample.ip) && sample.regs_user.abi != 0
    });

    let in_kernel = samples
        .iter()
        .filter(|sample| sample.regs_intr.abi == 0)
        .count();
    let skidded = samples
        .iter()
        .filter(|sample| sample.regs_user.values != [sample.ip])
        .count();
    ensure!(
        in_kernel >= 5 && skidded >= 50,
        "{in_kernel} NMIs in the kernel, {skidded} skidded"
    );
    let is_correct = |sample: &&Sample| {
        let ip = sample.regs_user.values[0];
        let chain = sample
            .callchain
            .iter()
            .skip_while(|&&entry| entry != sys::PERF_CONTEXT_USER);
        sample.is_exact()
            && sample.cpu_mode() == sys::PERF_RECORD_MISC_USER
            && code.contains(&ip)
            && chain.copied().nth(1) == Some(ip)
            && sample.regs_intr.values.iter().all(|&other| other == ip)
            && parse_u64_values(&sample.stack_user) == [MARKER]
    };
    Ok((samples.len() - samples.iter().filter(is_correct).count()) as i64)
}
