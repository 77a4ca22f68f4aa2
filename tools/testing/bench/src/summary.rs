// SPDX-License-Identifier: GPL-2.0

//! Groups the measured NMIs into rows, and averages each row.

use crate::scenario::{CostUnit, Driver, FLOOR, HELD_OUT, NO_PERIOD, SCALING, SCENARIOS};
use crate::trace::{Cost, Outcome};
use crate::vm::{Measurement, VmRun};
use std::collections::BTreeMap;

/// The mean costs of a row. The stack depths are maxima.
#[derive(Clone, Copy)]
pub struct Summary {
    pub count: u64,
    pub driver: f64,
    /// The instructions of the whole NMI, or 0 for a context switch or a read.
    pub whole: f64,
    /// The same less those of the floor, or 0 if either is not measured.
    pub above_floor: f64,
    pub reads: f64,
    pub writes: f64,
    pub stack: u64,
    pub whole_stack: u64,
}

pub type Column = fn(Summary) -> f64;

/// The costs of one path through one driver.
#[derive(Default)]
pub struct PathCosts<'a> {
    pub costs: Vec<&'a Cost>,
    /// The number of NMIs, context switches, reads or time slices.
    pub count: u64,
    /// The mean instructions of an NMI whose handler only claims it.
    floor: Option<f64>,
}

impl PathCosts<'_> {
    pub fn summary(&self) -> Summary {
        let values =
            |get_value: fn(&Cost) -> u64| self.costs.iter().map(move |cost| get_value(cost));
        let mean = |get_value| values(get_value).sum::<u64>() as f64 / self.count as f64;
        let round_to_tenths = |mean: f64| (10.0 * mean).round() / 10.0;
        let whole = mean(|cost| cost.whole);
        Summary {
            count: self.count,
            driver: mean(|cost| cost.driver),
            whole,
            above_floor: self.floor.map_or(0.0, |floor| (whole - floor).max(0.0)),
            reads: round_to_tenths(mean(|cost| cost.reads)),
            writes: round_to_tenths(mean(|cost| cost.writes)),
            stack: values(|cost| cost.stack).max().unwrap_or(0),
            whole_stack: values(|cost| cost.whole_stack).max().unwrap_or(0),
        }
    }
}

pub fn is_load(nmi: &Cost) -> bool {
    nmi.data3 & 1 != 0
}

/// Classifies the tagged op by the set of registers that the driver must read for it.
fn classify_op(nmi: &Cost) -> &'static str {
    const STORE: u64 = 1 << 1;
    const BEYOND_L2: u64 = (1 << 7) | (1 << 20);
    match is_load(nmi) {
        true if nmi.data3 & BEYOND_L2 == BEYOND_L2 => "far-load",
        false if nmi.data3 & STORE == 0 => "no-access",
        _ => "near-access",
    }
}

/// Returns the names of the rows that include `nmi`.
fn row_names(measurement: &Measurement, nmi: &Cost, by_workload: bool) -> Vec<String> {
    let Measurement {
        scenario, workload, ..
    } = measurement;
    let name = match nmi.outcome {
        Outcome::Delivered if scenario.pmu != "cpu" => scenario.name.to_owned(),
        Outcome::Ignored if scenario.pmu == "cpu" || scenario.name == FLOOR => {
            scenario.name.to_owned()
        }
        // A counting event calls the perf core neither for the ops that it keeps nor for the
        // others.
        Outcome::Rearmed if scenario.rate == NO_PERIOD => scenario.name.to_owned(),
        Outcome::Rejected => format!("{}-rejected", scenario.name),
        Outcome::Rearmed => format!("{}-rearmed", scenario.name),
        _ => return Vec::new(),
    };
    let mut names = Vec::new();
    if workload == HELD_OUT || by_workload && scenario.workloads.len() > 1 {
        names.push(format!("{name}@{workload}"));
    }
    if workload != HELD_OUT {
        if matches!(
            name.as_str(),
            "op-memory" | "op-physical" | "op-raw" | SCALING
        ) {
            names.push(format!("{name}-{}", classify_op(nmi)));
        }
        names.push(name);
    }
    names
}

pub struct Row<'a> {
    pub name: String,
    pub costs_by_driver: BTreeMap<Driver, PathCosts<'a>>,
}

impl Row<'_> {
    pub fn summary(&self, driver: Driver) -> Option<Summary> {
        self.costs_by_driver.get(&driver).map(PathCosts::summary)
    }
}

/// Returns the rows in the order of `SCENARIOS`. A row pools all workloads except `HELD_OUT`.
pub fn build_rows(vm_run: &VmRun, by_workload: bool) -> Vec<Row<'_>> {
    let mut rows: BTreeMap<_, BTreeMap<_, PathCosts<'_>>> = BTreeMap::new();
    for measurement in &vm_run.measurements {
        let order = SCENARIOS
            .iter()
            .position(|s| s.name == measurement.scenario.name);
        let mut add = |name, cost, count| {
            let path_costs = rows.entry((order, name)).or_default();
            let path_costs = path_costs.entry(measurement.driver).or_default();
            path_costs.costs.push(cost);
            path_costs.count += count;
        };
        if !measurement.is_per_nmi() {
            let name = measurement.scenario.name.to_owned();
            let cost = &measurement.window.outside;
            let count = match measurement.scenario.cost_unit {
                CostUnit::TimeSlice => cost.call_count,
                _ => measurement.operations,
            };
            add(name, cost, count);
            continue;
        }
        for nmi in &measurement.window.nmis {
            for name in row_names(measurement, nmi, by_workload) {
                add(name, nmi, 1);
            }
        }
    }
    let row = |((_, name), costs_by_driver)| Row {
        name,
        costs_by_driver,
    };
    let mut rows: Vec<_> = rows.into_iter().map(row).collect();
    let floor = find_summary(&rows, FLOOR, Driver::C).map(|summary| summary.whole);
    for row in rows.iter_mut().filter(|row| !row.name.starts_with(FLOOR)) {
        row.costs_by_driver
            .values_mut()
            .for_each(|costs| costs.floor = floor);
    }
    rows
}

/// Returns the summary of `driver` in the row called `name`.
pub fn find_summary(rows: &[Row<'_>], name: &str, driver: Driver) -> Option<Summary> {
    rows.iter().find(|row| row.name == name)?.summary(driver)
}
