// SPDX-License-Identifier: GPL-2.0

//! x86-64 support.
//!
//! Inline assembly replaces a C helper only on the paths that run in every NMI or context switch.
//! `rust/bindings/asserts.c` checks the kernel definitions that it depends on.

pub mod apic;
pub mod cpuid;
pub(crate) mod local;
pub mod msr;
pub mod nmi;
pub(crate) mod percpu;
pub mod ptrace;
pub mod tsc;
