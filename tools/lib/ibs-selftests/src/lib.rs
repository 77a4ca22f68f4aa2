// SPDX-License-Identifier: GPL-2.0

//! The tests of an IBS driver that need only `perf_event_open`, sysfs and debugfs.
//!
//! [`list_cases`] gives the cases of `ibstool selftest`, which must pass on any Zen CPU. Under the
//! built-in driver, a case either passes too or is skipped. Messages contain no address, because
//! they are published in reports.
//!
//! Some cases check a number that a `measure_*` function returns. [`PROBES`] gives the differential
//! test the same functions, with the narrower ranges that each driver meets on the hardware model.

mod assertions;
mod bpf;
mod branches;
mod case;
mod clients;
mod counting;
mod fields;
mod filters;
mod frequency;
mod groups;
mod identity;
mod independence;
mod inheritance;
mod interface;
mod overflow_handlers;
mod periods;
mod scopes;
mod sharing;

pub use case::TestCase;

use ibs_testkit::probe::{Probe, UNBOUNDED};
use ibs_testkit::probe_table;

pub fn list_cases() -> Vec<TestCase> {
    let groups = [
        interface::list_cases(),
        periods::list_cases(),
        frequency::list_cases(),
        inheritance::list_cases(),
        counting::list_cases(),
        fields::list_cases(),
        identity::list_cases(),
        filters::list_cases(),
        branches::list_cases(),
        sharing::list_cases(),
        groups::list_cases(),
        independence::list_cases(),
        overflow_handlers::list_cases(),
        clients::list_cases(),
    ];
    groups.into_iter().flatten().collect()
}

pub const PROBES: &[Probe] = probe_table! {
    "fork"              inheritance::measure_successful_forks,          Some(0..=0),           10..=10;
    "inherit-privilege" inheritance::measure_inherited_phys_addrs,      Some(0..=0),           100..=100;
    "live-read"         counting::measure_live_read,                    Some(0..=0),           100..=UNBOUNDED;
    "counting"          counting::measure_counting_event,               Some(0..=0),           100..=UNBOUNDED;
    "shared-unit"       sharing::measure_samples_beside_cpu_wide_event, Some(0..=0),           98..=UNBOUNDED;
    "ioc-period"        periods::measure_samples_after_period_ioctl,    Some(100..=UNBOUNDED), 100..=UNBOUNDED;
    "ioc-refresh"       periods::measure_samples_after_refresh,         Some(8..=8),           8..=8;
    "sigtrap"           overflow_handlers::measure_sigtrap_addresses,   Some(0..=0),           5..=100;
    "bpf"               overflow_handlers::measure_bpf_addresses,       Some(0..=0),           5..=100;
};
