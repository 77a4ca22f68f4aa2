// SPDX-License-Identifier: GPL-2.0

//! The cases that both KUnit and `cargo test` run.
//!
//! Expected values are literals, from the kernel's headers, perf's source and the manual. None is
//! computed with the crate's own constants.

/// Like `assert_eq!`, but a failure prints both values and the row of the table under KUnit too.
macro_rules! check {
    ($actual:expr, $expected:expr $(, $row:expr)* $(,)?) => {
        assert!($crate::support::check_equal(&$actual, &$expected, &($(&$row,)*)))
    };
}

mod counts;
mod cpus;
mod data_src;
mod errors;
mod filters;
mod fused_branches;
mod hw_config;
mod lost_interrupts;
mod msr_reads;
mod nmis;
mod periods;
mod real_samples;
mod registers;
mod samples;
mod sharing;
mod single_event;
mod steady_period;
mod sysfs;
mod time_slices;
