// SPDX-License-Identifier: GPL-2.0

//! Samples of a KVM guest, on the SVM that QEMU emulates.

use anyhow::{ensure, Context, Result};
use ibs_testkit::{
    attrs::build_attr,
    cpu::Unit,
    probe::compute_percentage,
    recording::Recording,
    regs::{is_kernel_address, op},
};
use memmap2::MmapMut;
use nix::errno::Errno;
use perf_events::{field, sys, Sample, Target};
use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, FromRawFd};

const CREATE_VM: libc::Ioctl = 0xae01;
const CREATE_VCPU: libc::Ioctl = 0xae41;
const SET_USER_MEMORY_REGION: libc::Ioctl = 0x4020_ae46;
const RUN: libc::Ioctl = 0xae80;

/// The last page below 4 GiB, at whose end a CPU starts.
const PAGE: u64 = 0xffff_f000;
const NOP_LOOP: [u8; 16] = [
    0x66, 0xb9, 0x00, 0x00, 0x08, 0x00, // mov ecx, 0x80000
    0x90, 0x90, 0x90, 0x90, 0x90, // nop
    0x66, 0x49, // dec ecx
    0x75, 0xf7, // jnz to the first nop
    0xf4, // hlt
];

/// CPUID exits to the host.
const EXIT_LOOP: [u8; 16] = [
    0x66, 0xbe, 0x00, 0x20, 0x00, 0x00, // mov esi, 0x2000
    0x66, 0x31, 0xc0, // xor eax, eax
    0x0f, 0xa2, // cpuid
    0x66, 0x4e, // dec esi
    0x75, 0xf7, // jnz to the xor
    0xf4, // hlt
];

/// Runs `code` in a guest, and returns the samples that perf labels as the guest's.
fn record_guest(code: [u8; 16]) -> Result<Vec<Sample>> {
    let mut memory = MmapMut::map_anon(4096)?;
    memory[4096 - code.len()..].copy_from_slice(&code);
    let region = [0, PAGE, 4096, memory.as_mut_ptr() as u64];

    let ioctl = |file: &File, request, argument: u64| {
        // SAFETY: The one pointer is to `region`, and its memory outlives the guest.
        Errno::result(unsafe { libc::ioctl(file.as_raw_fd(), request, argument) })
    };
    let create = |file: &File, request| {
        // SAFETY: These requests return a new descriptor.
        io::Result::Ok(unsafe { File::from_raw_fd(ioctl(file, request, 0)?) })
    };
    let machine = create(&File::open("/dev/kvm").context("/dev/kvm")?, CREATE_VM)?;
    ioctl(&machine, SET_USER_MEMORY_REGION, region.as_ptr() as u64)?;
    let cpu = create(&machine, CREATE_VCPU)?;

    let attr = build_attr(Unit::Op, &[], 20_000, field::RAW)?;
    let mut samples =
        Recording::open_large(attr, Target::SELF)?.record(|| Ok(ioctl(&cpu, RUN, 0).map(drop)?))?;
    samples.retain(|sample| sample.cpu_mode() == sys::PERF_RECORD_MISC_GUEST_KERNEL);
    Ok(samples)
}

/// The number of exact guest samples whose IP is the host's. The guest has no kernel address.
pub fn count_exact_host_ips() -> Result<i64> {
    let mut samples = record_guest(EXIT_LOOP)?;
    samples.retain(|sample| is_kernel_address(op::RIP.get(sample)));
    ensure!(
        samples.len() >= 5,
        "got {} guest samples of the host's ops, expected at least 5",
        samples.len()
    );
    samples.retain(|sample| sample.is_exact() && is_kernel_address(sample.ip));
    Ok(samples.len() as i64)
}

/// The percentage of a guest's samples that are marked exact, but do not have the tagged op's IP.
pub fn measure_wrong_exact_ips() -> Result<i64> {
    let samples = record_guest(NOP_LOOP)?;
    // KVM adds the base of the code segment, so compare the offsets in the page.
    let skidded = samples
        .iter()
        .filter(|sample| (sample.ip ^ op::RIP.get(sample)) & 0xfff != 0);
    compute_percentage(
        skidded.filter(|sample| sample.is_exact()).count(),
        samples.len(),
    )
}
