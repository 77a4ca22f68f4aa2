// SPDX-License-Identifier: GPL-2.0

//! Errors that terminate QEMU.

use std::{ffi::c_int, fmt::Display, io};

/// Prints `message` and exits with status 1.
pub fn exit_with_error(message: impl Display) -> ! {
    eprintln!("ibs-model: {message}");
    // `exit` would deadlock, because QEMU's exit handlers wait for the calling vCPU.
    extern "C" {
        fn _exit(status: c_int) -> !;
    }
    // SAFETY: `_exit` has no preconditions.
    unsafe { _exit(1) }
}

/// Unwraps the result of a write to the trace file, and exits if it failed.
pub fn check_trace_io<T>(result: io::Result<T>) -> T {
    result.unwrap_or_else(|error| exit_with_error(format!("cannot write the trace: {error}")))
}
