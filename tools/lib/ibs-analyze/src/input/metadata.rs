// SPDX-License-Identifier: GPL-2.0

//! What the header of a perf.data file says about the recording.

use crate::heap;
use anyhow::{ensure, Result};
use ibs::hw::{regs::OpCtl, Unit};
use linux_perf_data::linux_perf_event_reader::{AttrFlags, PerfEventType, SamplingPolicy};
use linux_perf_data::{AttributeDescription, PerfFile};
use perf_events::{sys, Attr};
use std::collections::HashMap;

/// The core event that is forwarded to IBS as an op count.
const RETIRED_OPS_EVENT: u64 = 0xc1;

pub struct IbsEvent {
    pub name: String,
    pub unit: Unit,
    /// The fields that determine the layout and the period of a sample.
    pub attr: Attr,
    pub counts_cycles: bool,
}

pub struct Metadata {
    /// One entry for each event of the file; `None` for one that is not analyzed.
    pub events: Vec<Option<IbsEvent>>,
    pub ignored_event_names: Vec<String>,
    pub unit: Unit,
    /// perf 7.3 does not save it.
    pub command: Option<String>,
    pub cpu_name: Option<String>,
    pub family_and_model: Option<(u32, u32)>,
    pub kernel_release: Option<String>,
    /// By path. Recent versions of perf put them in the mmap records instead.
    pub build_ids: HashMap<Vec<u8>, Vec<u8>>,
}

impl Metadata {
    pub fn read(file: &PerfFile) -> Result<Self> {
        let pmus = file.pmu_mappings()?.map(|pmus| pmus.0).unwrap_or_default();
        let find_unit = |pmu_type: u32| {
            let name = pmus.get(&pmu_type)?;
            Unit::ALL.into_iter().find(|unit| unit.name() == name)
        };
        let has_ibs = pmus.values().any(|name| name == Unit::Op.name());
        let descriptions = file.event_attributes();
        let mut events: Vec<_> = (descriptions.iter())
            .map(|description| describe_event(description, find_unit, has_ibs))
            .collect();

        // The latencies of ops and of fetches cannot be added up.
        let has_ops = events.iter().flatten().any(|event| event.unit == Unit::Op);
        let unit = if has_ops { Unit::Op } else { Unit::Fetch };
        let mut ignored_event_names = Vec::new();
        for (event, description) in events.iter_mut().zip(descriptions) {
            event.take_if(|event| event.unit != unit);
            let name = description.name().unwrap_or("unnamed");
            if event.is_none() && !name.starts_with("dummy") {
                ignored_event_names.push(name.to_owned());
            }
        }
        ensure!(
            events.iter().any(Option::is_some),
            "no IBS event was recorded, only {ignored_event_names:?}; record with 'ibstool profile'"
        );

        // These sections are descriptive, so one that is not UTF-8 is left out.
        let arguments = file.cmdline().ok().flatten().unwrap_or_default();
        let separator = arguments.iter().position(|argument| *argument == "--");
        let command = separator.map(|index| &arguments[index + 1..]);
        let build_ids = file.build_ids()?.into_values();
        Ok(Self {
            events,
            ignored_event_names,
            unit,
            command: command.map(|command| heap::strip_command_prefix(command).join(" ")),
            cpu_name: file.cpu_desc().ok().flatten().map(Into::into),
            family_and_model: file.cpu_id().ok().flatten().and_then(parse_cpu_id),
            kernel_release: file.os_release().ok().flatten().map(Into::into),
            build_ids: build_ids.map(|dso| (dso.path, dso.build_id)).collect(),
        })
    }

    pub fn ibs_events(&self) -> impl Iterator<Item = &IbsEvent> {
        self.events.iter().flatten()
    }

    /// Whether any analyzed event has one of the `PERF_SAMPLE_*` bits in `fields`.
    pub fn has_field(&self, fields: u64) -> bool {
        (self.ibs_events()).any(|event| event.attr.sample_type & fields != 0)
    }
}

/// Parses `vendor,family,model,stepping`.
fn parse_cpu_id(text: &str) -> Option<(u32, u32)> {
    let mut numbers = text.split(',').skip(1).map(|number| number.parse().ok());
    Some((numbers.next()??, numbers.next()??))
}

fn describe_event(
    description: &AttributeDescription,
    find_unit: impl Fn(u32) -> Option<Unit>,
    has_ibs: bool,
) -> Option<IbsEvent> {
    let attr = &description.attr;
    // The core PMU of an AMD CPU forwards precise events to ibs_op.
    let is_forwarded = has_ibs && attr.flags.intersects(AttrFlags::PRECISE_IP_BITMASK);
    let (unit, counts_cycles) = match attr.type_ {
        PerfEventType::Hardware(..) if is_forwarded => (Unit::Op, true),
        PerfEventType::DynamicPmu(sys::PERF_TYPE_RAW, config, ..) if is_forwarded => {
            (Unit::Op, config != RETIRED_OPS_EVENT)
        }
        PerfEventType::DynamicPmu(pmu_type, config, ..) => {
            let unit = find_unit(pmu_type)?;
            (unit, unit == Unit::Op && !OpCtl(config).cnt_ctl())
        }
        _ => return None,
    };
    let mut sample_attr = Attr {
        sample_type: attr.sample_format.bits(),
        read_format: attr.read_format.bits(),
        branch_sample_type: attr.branch_sample_format.bits(),
        sample_regs_user: attr.sample_regs_user,
        sample_regs_intr: attr.sample_regs_intr,
        ..Attr::default()
    };
    if let SamplingPolicy::Period(period) = attr.sampling_policy {
        sample_attr.sample_period = period.get();
    }
    Some(IbsEvent {
        name: description.name().unwrap_or(unit.name()).into(),
        unit,
        attr: sample_attr,
        counts_cycles,
    })
}
