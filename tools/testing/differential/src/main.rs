// SPDX-License-Identifier: GPL-2.0

//! Compares amd_ibs with the kernel's built-in IBS driver. See
//! `Documentation/admin-guide/differences.rst`.
//!
//! All but `replay` run in a guest with one CPU and the built-in driver, and load the module when
//! they need it.

mod compare;
mod fault_injection;
mod probes;
mod sample_stress;
mod sysfs_snapshot;

use anyhow::{ensure, Result};
use clap::Parser;
use ibs_testkit::ktap::{print_to_stdout, TestRunner};
use std::path::PathBuf;

#[derive(Parser)]
#[command(about)]
enum Command {
    /// Writes the replay file that `compare` needs on a CPU with these IBS caps
    Replay {
        #[arg(value_parser = parse_int::parse::<u32>)]
        caps: u32,
        file: PathBuf,
        /// Cross the bits of each data_src field with those of the other fields too
        #[arg(long)]
        crossed: bool,
    },
    /// Compares sysfs, errnos and the samples of that replay under both drivers
    Compare {
        /// How many attributes to open
        attributes: usize,
        /// As for `replay`
        #[arg(long)]
        crossed: bool,
    },
    /// Measures under both drivers, and checks each value
    Probe {
        #[arg(required = true)]
        names: Vec<String>,
        /// Leave the built-in driver out
        #[arg(long)]
        only_ours: bool,
    },
    /// Prints what one probe measures under the current driver
    Measure { name: String },
    /// Checks at least this many samples of amd_ibs under stress; the model must lose interrupts
    SampleStress { sample_count: u64 },
    /// Fails the allocations of loading and unloading in turn
    FailLoading {
        /// Fail one allocation in this many
        #[arg(value_parser = clap::value_parser!(u32).range(1..))]
        stride: u32,
    },
    /// Fails each allocation of opening and inheriting an event in turn
    FailOpening,
    /// Hides each function that the module looks up in turn
    FailLookups,
}

/// Runs `case_count` cases through `run_cases`, and prints KTAP. A skipped case is a failure too,
/// because the suite chose the VM for it.
fn run_with_ktap(
    case_count: usize,
    run_cases: impl FnOnce(&mut TestRunner) -> Result<()>,
) -> Result<()> {
    let mut runner = TestRunner::start(None, case_count, &print_to_stdout)?;
    run_cases(&mut runner)?;
    let totals = runner.finish()?.totals;
    ensure!(
        totals.passed == case_count,
        "{} of {case_count} cases passed",
        totals.passed
    );
    Ok(())
}

fn run_single_case(name: &str, run_case: impl FnOnce() -> Result<()>) -> Result<()> {
    run_with_ktap(1, |runner| runner.add_result(name, run_case()))
}

fn main() -> Result<()> {
    match Command::parse() {
        Command::Replay {
            caps,
            file,
            crossed,
        } => compare::write_replay(caps, crossed, &file),
        Command::Compare {
            attributes,
            crossed,
        } => run_with_ktap(compare::CASE_COUNT, |runner| {
            compare::run(runner, attributes, crossed)
        }),
        Command::Probe { names, only_ours } => {
            let plan = probes::ProbePlan::new(&names, !only_ours)?;
            run_with_ktap(plan.case_count(), |runner| plan.run(runner))
        }
        Command::Measure { name } => probes::print_measurement(&name),
        Command::SampleStress { sample_count } => {
            run_single_case("sample-stress", || sample_stress::run(sample_count))
        }
        Command::FailLoading { stride } => {
            run_single_case("fail-loading", || fault_injection::fail_loading(stride))
        }
        Command::FailOpening => run_single_case("fail-opening", fault_injection::fail_opening),
        Command::FailLookups => run_single_case("fail-lookups", fault_injection::fail_lookups),
    }
}

/// The manual must list what the tests enforce, no more and no less.
#[cfg(test)]
mod manual {
    const PAGE: &str = include_str!("../../../../Documentation/admin-guide/differences.rst");

    /// The words between double backquotes that follow `prefix`, sorted.
    fn find_literals_after(prefix: &str) -> Vec<&'static str> {
        let marker = format!("{prefix}``");
        let rests = PAGE.split(marker.as_str()).skip(1);
        sort_unique(rests.filter_map(|rest| rest.split("``").next()))
    }

    fn sort_unique(names: impl Iterator<Item = &'static str>) -> Vec<&'static str> {
        Vec::from_iter(std::collections::BTreeSet::from_iter(names))
    }

    #[test]
    fn lists_each_difference() {
        let ids = crate::compare::KnownDifference::ALL
            .iter()
            .map(|difference| difference.id());
        assert_eq!(find_literals_after("   * - "), sort_unique(ids));
    }

    #[test]
    fn lists_each_probe() {
        let names = crate::probes::list_probes().map(|probe| probe.id);
        assert_eq!(find_literals_after("probe "), sort_unique(names));
    }
}
