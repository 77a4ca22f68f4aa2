// SPDX-License-Identifier: GPL-2.0

//! Abstractions that a PMU driver needs and that the `kernel` crate lacks.
//!
//! Nothing here depends on the `perf` crate. A module can be deleted once every supported kernel
//! provides its API. All architecture-specific code is in [`x86`].

pub mod context;
pub mod cpuhp;
pub mod error;
pub mod hrtimer;
pub mod local64;
pub mod percpu;
pub mod printk;
pub mod random;
pub mod ratelimit;
pub mod syscore;
pub mod time;
pub mod timer;
pub mod x86;

// Generic code reaches the architecture through this name.
use x86 as arch;

pub use arch::ptrace;

#[doc(hidden)]
pub use perf_bindings as bindings;
