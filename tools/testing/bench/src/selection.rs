// SPDX-License-Identifier: GPL-2.0

//! The command-line options that select drivers, scenarios and workloads.

use crate::scenario::{Driver, LIFECYCLE, SCENARIOS, SLOWDOWN, WORKLOADS};
use clap::{builder::PossibleValuesParser, Args};

fn scenario_names() -> PossibleValuesParser {
    let names = SCENARIOS.iter().map(|scenario| scenario.name);
    PossibleValuesParser::new(names.chain([LIFECYCLE, SLOWDOWN]))
}

#[derive(Args)]
pub struct Selection {
    /// The drivers to measure
    #[arg(long, value_delimiter = ',', default_values = ["rust", "c"])]
    pub driver: Vec<Driver>,
    /// Only these scenarios
    #[arg(long, value_delimiter = ',', value_parser = scenario_names())]
    pub only: Vec<String>,
    /// Only these workloads
    #[arg(long, value_delimiter = ',',
          value_parser = PossibleValuesParser::new(WORKLOADS.iter().map(|workload| workload.name)))]
    pub workload: Vec<String>,
}

impl Selection {
    pub fn has_scenario(&self, name: &str) -> bool {
        self.only.is_empty() || self.only.iter().any(|chosen| chosen == name)
    }

    pub fn has_workload(&self, name: &str) -> bool {
        self.workload.is_empty() || self.workload.iter().any(|chosen| chosen == name)
    }

    pub fn is_everything(&self) -> bool {
        self.driver.len() == 2 && self.only.is_empty() && self.workload.is_empty()
    }

    /// Returns the options that make the same selection in the guest.
    pub fn to_arguments(&self) -> Vec<String> {
        let drivers = self
            .driver
            .iter()
            .map(|driver| format!("--driver={}", driver.name()));
        let only = self.only.iter().map(|name| format!("--only={name}"));
        let workloads = self
            .workload
            .iter()
            .map(|name| format!("--workload={name}"));
        drivers.chain(only).chain(workloads).collect()
    }
}
