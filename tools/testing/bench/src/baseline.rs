// SPDX-License-Identifier: GPL-2.0

//! The counts that amd_ibs must not exceed.

use crate::scenario::Driver;
use crate::summary::{build_rows, Summary};
use crate::vm::VmRun;
use anyhow::{bail, Result};
use std::collections::BTreeMap;

pub const PATH: &str = "tools/testing/bench/baseline.txt";

/// The scenarios whose rows each take a single code path and appear in every run.
pub const SCENARIOS: [&str; 14] = [
    "op-plain",
    "op-memory",
    "op-raw",
    "op-callchain",
    "op-ldlat",
    "op-swfilt",
    "op-switch",
    "fetch-plain",
    "fetch-raw",
    "fetch-swfilt",
    "foreign",
    "mem-loads",
    "branch-records",
    "shared-8",
];
pub const WORKLOADS: [&str; 4] = ["awk", "chase", "switches", "frames-8"];

/// A row with fewer NMIs is not recorded, because the next run may not have it.
const MIN_NMI_COUNT: u64 = 12;
const MAX_INSTRUCTION_RATIO: f64 = 1.1;
/// The registers that a sample needs depend on the op, so the mean varies by a few tenths.
const MSR_ACCESS_TOLERANCE: f64 = 0.5;

const HEADER: &str = "# SPDX-License-Identifier: GPL-2.0\n\
                      # Written by `scripts/bench record`.\n\
                      # cpu/row, the driver's instructions, MSR reads, MSR writes, the whole NMI's instructions\n";

pub fn summarize(vm_runs: &[VmRun]) -> BTreeMap<String, Summary> {
    let mut summaries = BTreeMap::new();
    for vm_run in vm_runs {
        for row in build_rows(vm_run, false) {
            let name = format!("{}/{}", vm_run.cpu, row.name);
            summaries.extend(row.summary(Driver::Rust).map(|summary| (name, summary)));
        }
    }
    summaries
}

pub fn format(summaries: &BTreeMap<String, Summary>) -> String {
    // These rows mix code paths in varying proportions. Each path has its own row.
    let mixes_paths = |name: &str| name.ends_with("/op-memory") || name.ends_with("/op-raw");
    // The samples that pass a kernel-only filter depend on when timer interrupts arrive.
    let is_reproducible = |name: &str| !mixes_paths(name) && !name.ends_with("swfilt");
    let lines = summaries
        .iter()
        .filter(|(name, s)| s.count >= MIN_NMI_COUNT && is_reproducible(name));
    lines.fold(HEADER.into(), |text, (name, s)| {
        format!(
            "{text}{name} {:.0} {} {} {:.0}\n",
            s.driver, s.reads, s.writes, s.whole
        )
    })
}

/// Returns a line for each regression.
pub fn check(baseline: &str, summaries: &BTreeMap<String, Summary>) -> Result<Vec<String>> {
    let mut regressions = Vec::new();
    for line in baseline.lines().filter(|line| !line.starts_with('#')) {
        let [name, driver, reads, writes, whole] = line.split_whitespace().collect::<Vec<_>>()[..]
        else {
            bail!("{PATH}: expected a name and four numbers, found {line:?}");
        };
        let Some(measured) = summaries.get(name) else {
            regressions.push(format!("{name} was not measured"));
            continue;
        };
        for (metric, measured, recorded, factor, margin) in [
            (
                "instructions",
                measured.driver,
                driver,
                MAX_INSTRUCTION_RATIO,
                0.0,
            ),
            (
                "whole-NMI instructions",
                measured.whole,
                whole,
                MAX_INSTRUCTION_RATIO,
                0.0,
            ),
            (
                "MSR reads",
                measured.reads,
                reads,
                1.0,
                MSR_ACCESS_TOLERANCE,
            ),
            (
                "MSR writes",
                measured.writes,
                writes,
                1.0,
                MSR_ACCESS_TOLERANCE,
            ),
        ] {
            if measured > recorded.parse::<f64>()? * factor + margin {
                regressions.push(format!(
                    "{name}: {metric} rose from {recorded} to {measured:.1}"
                ));
            }
        }
    }
    Ok(regressions)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn create_summaries(driver: f64, reads: f64, writes: f64) -> BTreeMap<String, Summary> {
        let summary = Summary {
            count: 100,
            driver,
            whole: 0.0,
            above_floor: 0.0,
            reads,
            writes,
            stack: 0,
            whole_stack: 0,
        };
        [("zen5/op-plain".into(), summary)].into()
    }

    #[test]
    fn a_tenth_more_instructions_or_any_more_msr_accesses_fail() {
        let baseline = format(&create_summaries(200.0, 3.0, 1.0));
        let regressions = |measured| check(&baseline, &measured).unwrap().len();
        assert_eq!(regressions(create_summaries(219.0, 3.0, 1.0)), 0);
        assert_eq!(regressions(create_summaries(221.0, 3.0, 1.0)), 1);
        assert_eq!(regressions(create_summaries(100.0, 4.0, 2.0)), 2);
        assert_eq!(regressions(BTreeMap::new()), 1);
    }
}
