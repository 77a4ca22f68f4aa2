// SPDX-License-Identifier: GPL-2.0

//! `ibstool events`.

use crate::{cpu_option::CpuOption, output::CommandOutput};
use anyhow::Result;
use ibs::{config::aliases, hw::Unit};
use serde::Serialize;
use std::fmt;

/// List the named events of amd_ibs by topic, each with its nearest Zen 5 core event
///
/// perf record samples each of them, and perf stat estimates its count.
#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    cpu: CpuOption,
}

#[derive(Serialize)]
struct Entry {
    name: &'static str,
    pmu: &'static str,
    topic: &'static str,
    #[serde(rename = "about")]
    description: &'static str,
    #[serde(rename = "counterpart")]
    core_event: &'static str,
    terms: String,
}

#[derive(Serialize)]
pub struct EventList(Vec<Entry>);

pub fn list_events(options: &Options) -> Result<EventList> {
    let cpu = options.cpu.resolve()?.cpu();
    let units = [Unit::Op, Unit::Fetch].into_iter();
    let events = units
        .filter(|unit| unit.is_supported(&cpu))
        .flat_map(|unit| aliases::list_supported(unit, cpu));
    let entries = events.map(|event| Entry {
        name: event.name,
        pmu: event.unit.name(),
        topic: event.topic,
        description: event.description,
        core_event: event.core_event,
        terms: event.to_string(),
    });
    Ok(EventList(entries.collect()))
}

impl CommandOutput for EventList {}

impl fmt::Display for EventList {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for topic in self.0.chunk_by(|a, b| a.topic == b.topic) {
            let heading = format!("{} ({})", topic[0].topic, topic[0].pmu);
            writeln!(f, "{heading:<63}core counterpart")?;
            for event in topic {
                let Entry {
                    name, description, ..
                } = event;
                writeln!(f, "  {name:<24} {description:<35} {}", event.core_event)?;
            }
        }
        Ok(())
    }
}
