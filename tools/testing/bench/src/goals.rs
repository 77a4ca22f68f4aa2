// SPDX-License-Identifier: GPL-2.0

//! The performance goals of amd_ibs, mostly relative to the C driver.

use crate::derived::Figure;
use crate::report::format_ratio;
use crate::scenario::Driver;
use crate::summary::{build_rows, find_summary, Column, Row};
use crate::vm::VmRun;
use std::fmt;

#[derive(Clone, Copy)]
enum Target {
    /// The maximum ratio of amd_ibs's value to the C driver's.
    Ratio(f64),
    AtMost(f64),
}
use Target::{AtMost, Ratio};

pub struct Goal {
    name: String,
    rust: Option<f64>,
    c: Option<f64>,
    target: Target,
}

impl Goal {
    /// A goal that could not be measured is not met.
    fn is_met(&self) -> bool {
        match (self.rust, self.c, self.target) {
            (Some(rust), Some(c), Ratio(ratio)) => c > 0.0 && rust <= c * ratio,
            (Some(rust), _, AtMost(limit)) => rust <= limit,
            _ => false,
        }
    }
}

impl fmt::Display for Goal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [rust, c] = [self.rust, self.c].map(|value| {
            value.map_or("-".into(), |value| {
                ((value * 10.0).round() / 10.0).to_string()
            })
        });
        let target = match self.target {
            Ratio(ratio) => ratio.to_string(),
            AtMost(limit) => format!("ours<={limit}"),
        };
        let status = if self.is_met() { "ok" } else { "short" };
        let ratio = format_ratio(self.rust, self.c);
        write!(f, "goal {} {rust} {c} {ratio} {target} {status}", self.name)
    }
}

/// For each row of delivered samples: its name, the generation if only one has it, and whether it is
/// also measured on the held-out workload.
const DELIVERED: [(&str, Option<&str>, bool); 8] = [
    ("op-plain", None, true),
    ("op-memory", None, true),
    ("op-raw", None, true),
    ("op-ldlat", None, false),
    ("fetch-plain", None, true),
    ("fetch-memory", None, true),
    ("fetch-raw", None, true),
    ("fetch-fetchlat", Some("zen6"), false),
];

/// The minimum number of MSR reads that each path needs.
const MIN_MSR_READS: [(&str, f64); 12] = [
    ("op-plain", 3.0),
    ("op-memory-no-access", 4.0),
    ("op-memory-near-access", 5.0),
    ("op-memory-far-load", 6.0),
    ("op-physical-near-access", 6.0),
    ("op-physical-far-load", 7.0),
    ("op-raw", 8.0),
    ("fetch-plain", 2.0),
    ("fetch-raw", 4.0),
    ("fetch-steps-rearmed", 1.0),
    ("foreign", 0.0),
    ("op-ldlat", 6.0),
];

/// For each row of dropped samples: its name, the generation if only one has it, and the minimum
/// number of MSR reads.
const REJECTED: [(&str, Option<&str>, f64); 4] = [
    ("op-ldlat-rejected", None, 2.0),
    ("op-swfilt-rejected", Some("zen5"), 2.0),
    ("fetch-swfilt-rejected", Some("zen5"), 2.0),
    ("fetch-fetchlat-rejected", Some("zen6"), 1.0),
];

/// The targets of the derived figures, by their IDs.
const DERIVED: [(&str, Target); 4] = [
    ("load-sample/whole", Ratio(0.42)),
    ("8-cpus/driver-percent", AtMost(105.0)),
    ("8-cpus/whole-percent", AtMost(105.0)),
    ("8-cpus/shared-lines-written", AtMost(0.0)),
];

struct Goals<'a> {
    vm_run: &'a VmRun,
    rows: Vec<Row<'a>>,
    goals: Vec<Goal>,
}

impl Goals<'_> {
    fn add(
        &mut self,
        name: &str,
        target: Target,
        get_value: impl Fn(&Self, Driver) -> Option<f64>,
    ) {
        let goal = Goal {
            name: format!("{}/{name}", self.vm_run.cpu),
            rust: get_value(self, Driver::Rust),
            c: get_value(self, Driver::C),
            target,
        };
        self.goals.push(goal);
    }

    fn add_row(&mut self, row: &str, metric: &str, target: Target, get_value: Column) {
        let name = format!("{row}/{metric}");
        self.add(&name, target, |this, driver| {
            find_summary(&this.rows, row, driver).map(get_value)
        });
    }

    fn add_paths(&mut self) {
        for (row, cpu, has_held_out) in DELIVERED {
            if cpu.is_some_and(|cpu| cpu != self.vm_run.cpu) {
                continue;
            }
            for suffix in ["", "@held-out"].iter().take(1 + usize::from(has_held_out)) {
                let name = format!("{row}{suffix}");
                self.add_row(&name, "above-floor", Ratio(0.5), |row| row.above_floor);
                self.add_row(&name, "whole", Ratio(0.66), |row| row.whole);
                if cpu.is_none() {
                    let name = format!("{row}-default{suffix}");
                    self.add_row(&name, "whole", Ratio(0.7), |row| row.whole);
                }
            }
        }
        for (row, cpu, reads) in REJECTED {
            if cpu.is_none_or(|cpu| cpu == self.vm_run.cpu) {
                self.add_row(row, "above-floor", Ratio(0.2), |row| row.above_floor);
                self.add_row(row, "reads", AtMost(reads), |row| row.reads);
            }
        }
        for (row, reads) in MIN_MSR_READS {
            self.add_row(row, "reads", AtMost(reads), |row| row.reads);
        }
        self.add_row("foreign", "writes", AtMost(0.0), |row| row.writes);
        self.add_row("foreign", "driver", Ratio(0.5), |row| row.driver);
        for row in ["op-switch", "fetch-switch"] {
            self.add_row(row, "driver", Ratio(0.5), |row| row.driver);
            self.add_row(row, "msrs", Ratio(1.0), |row| row.reads + row.writes);
        }
    }

    fn add_lifecycle(&mut self) {
        for call in ["perf_event_open", "close"] {
            self.add(&format!("{call}/kernel"), Ratio(1.0), |this, driver| {
                let mut figures = this.vm_run.figures.iter();
                let figure =
                    figures.find(|(name, other, _)| name.starts_with(call) && *other == driver);
                figure.map(|&(.., value)| value as f64)
            });
        }
    }

    fn add_sharing(&mut self) {
        for (name, base_row, row_with_more_events, added_event_count) in [
            ("shared-second-event/driver", "shared-1", "shared-2", 1.0),
            ("shared-further-event/driver", "shared-2", "shared-8", 6.0),
        ] {
            self.add(name, AtMost(40.0), |this, driver| {
                let cost = |row| Some(find_summary(&this.rows, row, driver)?.driver);
                Some((cost(row_with_more_events)? - cost(base_row)?) / added_event_count)
            });
        }
    }
}

/// Returns the goals for `vm_run`. Unless `complete`, it omits those whose scenario did not run.
pub fn evaluate(vm_run: &VmRun, derived: &[Figure], complete: bool) -> Vec<Goal> {
    let mut goals = Goals {
        vm_run,
        rows: build_rows(vm_run, false),
        goals: Vec::new(),
    };
    goals.add_paths();
    goals.add_sharing();
    goals.add_lifecycle();
    for (id, target) in DERIVED {
        let figure = derived.iter().find(|figure| figure.id == id);
        goals.add(id, target, |_, driver| figure?.values[driver as usize]);
    }
    let was_measured = |goal: &Goal| match goal.target {
        Ratio(_) => goal.rust.and(goal.c).is_some(),
        AtMost(_) => goal.rust.is_some(),
    };
    let was_attempted = |goal: &Goal| {
        let mut rust = vm_run
            .measurements
            .iter()
            .filter(|m| m.driver == Driver::Rust);
        rust.any(|m| {
            goal.name.contains(&format!("/{}", m.scenario.name)) && !goal.name.contains('@')
        })
    };
    goals
        .goals
        .retain(|goal| complete || was_measured(goal) || was_attempted(goal));
    goals.goals
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_goal_is_short_above_its_target_or_without_a_figure() {
        for (rust, target, expected) in [
            (Some(50.0), Ratio(0.5), "goal g 50 100 0.500 0.5 ok"),
            (Some(50.1), Ratio(0.5), "goal g 50.1 100 0.501 0.5 short"),
            (Some(3.0), AtMost(2.0), "goal g 3 100 0.030 ours<=2 short"),
            (None, AtMost(2.0), "goal g - 100 - ours<=2 short"),
        ] {
            let (name, c) = ("g".into(), Some(100.0));
            assert_eq!(
                Goal {
                    name,
                    rust,
                    c,
                    target
                }
                .to_string(),
                expected
            );
        }
    }
}
