// SPDX-License-Identifier: GPL-2.0

//! Loads BPF programs for perf events.

use anyhow::{Context, Result};
use ibs_testkit::skip::skip_case;
use nix::errno::Errno;
use perf_events::Event;
use std::ffi::c_int;
use std::os::fd::{AsFd, FromRawFd, OwnedFd};

/// `struct bpf_insn`: the opcode, the source and destination registers in one nibble each, a 16-bit
/// offset and a 32-bit immediate.
pub type Instruction = [u8; 8];

/// Loads `program` and attaches it to `event`, which then outputs a sample only if it returns 1.
pub fn attach_program(event: &Event, program: &[Instruction]) -> Result<()> {
    const BPF_PROG_LOAD: c_int = 5;
    const BPF_PROG_TYPE_PERF_EVENT: u64 = 7;
    let bpf_attr = [
        BPF_PROG_TYPE_PERF_EVENT | ((program.len() as u64) << 32),
        program.as_ptr() as u64,
        c"GPL".as_ptr() as u64,
    ];
    // SAFETY: This is the start of a `union bpf_attr`, and the kernel only reads what it points to.
    let result = unsafe {
        libc::syscall(
            libc::SYS_bpf,
            BPF_PROG_LOAD,
            &bpf_attr,
            size_of_val(&bpf_attr),
        )
    };
    let fd = match Errno::result(result) {
        Err(Errno::EPERM | Errno::ENOSYS) => return skip_case("this needs root and BPF"),
        result => result.context("BPF_PROG_LOAD")?,
    };
    // SAFETY: The descriptor is new, so nothing else owns it.
    let fd = unsafe { OwnedFd::from_raw_fd(fd as c_int) };
    event.set_bpf(fd.as_fd()).context("PERF_EVENT_IOC_SET_BPF")
}
