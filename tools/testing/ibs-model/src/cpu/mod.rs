// SPDX-License-Identifier: GPL-2.0

//! One emulated CPU: its IBS units, core counters and APIC entries.
//!
//! While IBS is enabled or a core counter needs it, the CPU is *observed*: QEMU reports each
//! translation block and each memory access to it. Otherwise it gets only instruction counts.

mod msr;
mod pipeline;
mod state;

pub use msr::Msr;
pub use state::{Cpu, Machine};
