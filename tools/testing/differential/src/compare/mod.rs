// SPDX-License-Identifier: GPL-2.0

//! The differential test.
//!
//! The results of the built-in driver are recorded first. Each row of the manual's table is a rule
//! that modifies them, and amd_ibs must give exactly the modified results.

mod attributes;
mod data_src;
mod difference_log;
mod errnos;
mod filters;
mod registers;
mod replay_cases;
mod replay_lines;
mod samples;
mod sysfs;

#[cfg(test)]
pub use difference_log::KnownDifference;

use crate::sysfs_snapshot::read_sysfs;
use anyhow::Result;
use difference_log::DifferenceLog;
use ibs_testkit::module::{self, ModuleFile, GUEST_PATH};
use ibs_testkit::{cpu::CpuInfo, ktap::TestRunner, process::allow_unprivileged_profiling};
use perf_events::SysctlGuard;
use replay_cases::ReplayCase;
use std::{fs, path::Path, process};

/// The number of results that [`run`] adds.
pub const CASE_COUNT: usize = 4;

pub fn write_replay(caps: u32, crossed: bool, file: &Path) -> Result<()> {
    let cases = replay_cases::list_cases(
        CpuInfo {
            caps,
            is_milan: false,
        },
        crossed,
    );
    let lines = cases.iter().flat_map(ReplayCase::list_replayed_lines);
    // Replace the file atomically, because another VM may be reading it.
    let temporary_file = file.with_extension(process::id().to_string());
    fs::write(
        &temporary_file,
        String::from_iter(lines.map(|line| line.format())),
    )?;
    Ok(fs::rename(temporary_file, file)?)
}

pub fn run(runner: &mut TestRunner, attr_count: usize, crossed: bool) -> Result<()> {
    module::ensure_not_loaded()?;
    let cpu = CpuInfo::detect();
    let cases = replay_cases::list_cases(cpu, crossed);
    let generate_requests = || attributes::generate_requests(cpu).take(attr_count);
    let record_cases = || Result::<Vec<_>>::from_iter(cases.iter().map(ReplayCase::record));
    let _paranoid = allow_unprivileged_profiling()?;
    // With throttling, the task would return from the ioctl between its samples.
    let _rate = SysctlGuard::set_kernel(SysctlGuard::MAX_SAMPLE_RATE, 10_000_000)?;
    let mut log = DifferenceLog::default();

    let expected_sysfs = sysfs::compute_expected(cpu, read_sysfs()?, &mut log);
    let expected_errnos = errnos::compute_expected(cpu, generate_requests(), &mut log)?;
    let builtin_samples = record_cases()?;

    let _module = ModuleFile::open(GUEST_PATH)?.load_scoped()?;
    sysfs::check(&expected_sysfs, &read_sysfs()?, &mut log);
    runner.add_result("sysfs", log.take_result())?;
    errnos::check(generate_requests(), &expected_errnos, &mut log)?;
    runner.add_result("errnos", log.take_result())?;
    for ((case, builtin), actual) in cases.iter().zip(builtin_samples).zip(record_cases()?) {
        samples::check(cpu, case, builtin, actual, &mut log);
    }
    runner.add_result("samples", log.take_result())?;
    runner.add_result("known-differences", log.finish(cpu))
}
