// SPDX-License-Identifier: GPL-2.0

//! The driver's counters in debugfs, summed over the CPUs.

use anyhow::{ensure, Context, Result};
use serde::Serialize;
use std::{collections::BTreeMap, fmt};

/// The sums, by PMU name and then by counter name.
#[derive(Debug, Default, Serialize)]
pub struct Counters(BTreeMap<String, BTreeMap<String, u64>>);

impl Counters {
    pub fn read() -> Result<Self> {
        Self::parse(&perf_events::read_text(
            "/sys/kernel/debug/amd_ibs/counters",
        )?)
    }

    /// A line of column names comes first. The first two columns are the PMU and the CPU.
    pub fn parse(text: &str) -> Result<Self> {
        let mut lines = text
            .lines()
            .map(|line| Vec::from_iter(line.split_whitespace()));
        let names = lines.next().context("the counters file is empty")?;
        let mut counters = Self::default();
        for line in lines {
            ensure!(
                line.len() == names.len() && line.len() > 2,
                "a line of the counters file has a different number of columns than its header"
            );
            let sums = counters.0.entry(line[0].into()).or_default();
            for (&name, value) in names.iter().zip(line).skip(2) {
                let value: u64 = value.parse().with_context(|| format!("counter {name}"))?;
                let sum = sums.entry(name.into()).or_default();
                *sum = sum.wrapping_add(value);
            }
        }
        Ok(counters)
    }

    pub fn get(&self, pmu: &str, name: &str) -> Result<u64> {
        let found = self.0.get(pmu).and_then(|sums| sums.get(name)).copied();
        found.with_context(|| format!("{pmu} has no counter {name}"))
    }
}

impl fmt::Display for Counters {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let header = String::from_iter(self.0.keys().map(|pmu| format!("{pmu:>14}")));
        let names = self.0.values().take(1).flat_map(BTreeMap::keys);
        let mut lines = names.map(|name| {
            let sums = self.0.values().map(|sums| format!("{:>14}", sums[name]));
            format!("{name:<18}{}", String::from_iter(sums))
        });
        writeln!(f, "{:18}{header}", "")?;
        lines.try_for_each(|line| writeln!(f, "{line}"))
    }
}
