// SPDX-License-Identifier: GPL-2.0

//! Figures that combine several rows, or the runs on one and on eight vCPUs.

use crate::scenario::{Driver, SCALING};
use crate::summary::{build_rows, find_summary, is_load, Column};
use crate::trace::{Cost, Outcome};
use crate::vm::{Measurement, VmRun};
use std::collections::{HashMap, HashSet};

pub struct Figure {
    /// The name in the goal's line.
    pub id: &'static str,
    pub description: &'static str,
    /// Indexed by [`Driver`]. `None` if the scenarios that it needs did not run.
    pub values: [Option<f64>; 2],
}

/// `scaling_run` is the run on eight vCPUs, if there was one.
pub fn compute_figures(vm_run: &VmRun, scaling_run: Option<&VmRun>) -> Vec<Figure> {
    let figure = |id, description, compute: &dyn Fn(Driver) -> Option<f64>| Figure {
        id,
        description,
        values: [Driver::Rust, Driver::C].map(compute),
    };
    let scaling_percent = |driver, get_value: Column| {
        // Compares a single kind of op, because the mix of kinds varies between runs.
        let cost = |vm_run| {
            find_summary(&build_rows(vm_run, false), "scaling-no-access", driver).map(get_value)
        };
        Some(100.0 * cost(scaling_run?)? / cost(vm_run)?)
    };
    vec![
        figure(
            "load-sample/whole",
            "whole-NMI instructions for each load sample",
            &|driver| compute_load_sample_cost(vm_run, driver),
        ),
        figure(
            "watchdog",
            "instructions of a poll for lost interrupts",
            &|driver| {
                let measurements = vm_run.measurements.iter().filter(|m| m.driver == driver);
                let costs = measurements.map(|m| &m.window.outside);
                let (instructions, poll_count) =
                    costs.fold((0, 0), |(instructions, poll_count), cost| {
                        (
                            instructions + cost.poll_instructions,
                            poll_count + cost.poll_count,
                        )
                    });
                (poll_count > 0).then(|| instructions as f64 / poll_count as f64)
            },
        ),
        figure(
            "8-cpus/driver-percent",
            "8 vCPUs, driver instructions as % of 1 vCPU",
            &|driver| scaling_percent(driver, |row| row.driver),
        ),
        figure(
            "8-cpus/whole-percent",
            "8 vCPUs, whole-NMI instructions as % of 1 vCPU",
            &|driver| scaling_percent(driver, |row| row.whole),
        ),
        figure(
            "8-cpus/shared-lines-written",
            "8 vCPUs, shared cache lines that the driver writes",
            &|driver| {
                count_shared_written_lines(filter_nmis(scaling_run?, SCALING, driver).collect())
            },
        ),
    ]
}

/// Returns the instructions of all NMIs divided by the number of load samples: with `mem-loads`
/// under amd_ibs, and with an unfiltered event under the C driver.
fn compute_load_sample_cost(vm_run: &VmRun, driver: Driver) -> Option<f64> {
    // Both drivers use the same fraction of loads, so that its sampling error cancels out.
    let load_fraction = compute_load_fraction(vm_run)?;
    let rows = build_rows(vm_run, false);
    let whole = |row| Some(find_summary(&rows, row, driver)?.whole);
    let per_nmi = match driver {
        Driver::C => whole("op-all-loads")?,
        Driver::Rust => {
            load_fraction * whole("mem-loads")?
                + (1.0 - load_fraction) * whole("mem-loads-rejected")?
        }
    };
    Some(per_nmi / load_fraction)
}

fn filter_nmis<'a>(
    vm_run: &'a VmRun,
    scenario: &'a str,
    driver: Driver,
) -> impl Iterator<Item = &'a Cost> {
    let measurements = vm_run.measurements.iter();
    let matching = measurements.filter(move |m| m.scenario.name == scenario && m.driver == driver);
    matching.flat_map(|measurement| &measurement.window.nmis)
}

/// Returns the fraction of loads among the ops tagged in the awk workload.
pub fn compute_load_fraction(vm_run: &VmRun) -> Option<f64> {
    let is_awk_op = |m: &&Measurement| m.workload == "awk" && m.scenario.pmu == "ibs_op";
    let nmis = vm_run
        .measurements
        .iter()
        .filter(is_awk_op)
        .flat_map(|m| &m.window.nmis);
    let tagged: Vec<_> = nmis
        .filter(|nmi| nmi.outcome <= Outcome::Rejected)
        .collect();
    let loads = tagged.iter().filter(|nmi| is_load(nmi)).count();
    (loads > 0).then(|| loads as f64 / tagged.len() as f64)
}

/// Counts the cache lines that the driver wrote on one CPU and that an NMI accessed on another.
fn count_shared_written_lines(nmis: Vec<&Cost>) -> Option<f64> {
    let mut users: HashMap<u64, HashSet<u64>> = HashMap::new();
    for nmi in &nmis {
        for &line in &nmi.lines_used {
            users.entry(line).or_default().insert(nmi.cpu);
        }
    }
    let written: HashSet<_> = nmis.iter().flat_map(|nmi| &nmi.lines_written).collect();
    let shared = written.iter().filter(|line| users[line].len() > 1);
    (!written.is_empty()).then(|| shared.count() as f64)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_written_line_that_another_cpu_uses_is_shared() {
        let nmi = |cpu, used: &[u64], written: &[u64]| Cost {
            cpu,
            lines_used: used.into(),
            lines_written: written.into(),
            ..Cost::default()
        };
        let (first, second) = (nmi(0, &[1, 2, 3], &[1, 2]), nmi(1, &[2, 3, 4], &[4]));
        assert_eq!(count_shared_written_lines(vec![&first, &first]), Some(0.0));
        assert_eq!(count_shared_written_lines(vec![&first, &second]), Some(1.0));
    }
}
