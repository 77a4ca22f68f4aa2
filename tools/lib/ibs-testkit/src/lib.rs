// SPDX-License-Identifier: GPL-2.0

//! Support for black-box tests of an IBS driver, on hardware and in the VM.
//!
//! The register layout and the term table are written independently of the `ibs` crate, from the
//! AMD64 manual, `asm/amd/ibs.h` and `Documentation/admin-guide/events.rst`.

pub mod attrs;
pub mod counters;
pub mod cpu;
pub mod driver;
pub mod kernel_log;
pub mod ktap;
pub mod module;
pub mod probe;
pub mod process;
pub mod recorder;
pub mod recording;
pub mod regs;
pub mod signals;
pub mod skip;
pub mod terms;
pub mod thread;
pub mod workload;
