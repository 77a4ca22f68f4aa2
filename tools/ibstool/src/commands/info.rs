// SPDX-License-Identifier: GPL-2.0

//! `ibstool info`.

use crate::{
    host::Processor,
    output::{write_rows, CommandOutput},
};
use anyhow::Result;
use ibs::{
    config::MAX_EVENTS,
    hw::{Cap, Unit},
    mux::MAX_RATE_FACTOR,
};
use ibs_testkit::{counters::Counters, driver::Driver};
use perf_events::{read_text, sysctl_path, Pmu};
use serde::Serialize;
use std::{collections::BTreeMap, fmt};

const FEATURES: [(Cap, &str); 11] = [
    (Cap::FetchSam, "fetch sampling"),
    (Cap::OpSam, "op sampling"),
    (Cap::OpCnt, "op counting"),
    (Cap::BrnTrgt, "branch targets"),
    (Cap::Zen4, "L3 miss filter"),
    (Cap::OpLdLat, "load latency filter"),
    (Cap::OpDtlbPgSize, "data page sizes"),
    (Cap::Dis, "second control registers"),
    (Cap::FetchLat, "fetch latency filter"),
    (Cap::Bit63Filter, "privilege filter"),
    (Cap::StrmStRmtSocket, "streaming store filter"),
];

#[derive(Serialize)]
pub struct Info {
    pub cpu: Processor,
    pub features: Vec<&'static str>,
    pub kernel: String,
    pub driver: Driver,
    /// The terms of each PMU.
    pub pmus: BTreeMap<&'static str, Vec<String>>,
    /// `None` if the kernel has no perf support.
    pub perf_event_paranoid: Option<i64>,
    pub perf_event_max_sample_rate: Option<i64>,
    pub counters: Option<Counters>,
    /// Why IBS cannot be used at all.
    #[serde(rename = "obstacle")]
    pub unavailable_reason: Option<String>,
    pub notes: Vec<String>,
}

pub fn collect_info() -> Result<Info> {
    let cpu = Processor::detect()?;
    let driver = Driver::detect();
    let read_sysctl = |name| read_text(sysctl_path(name)).ok()?.parse().ok();
    let paranoid = read_sysctl("perf_event_paranoid");
    let has_cap = |cap| cpu.has_ibs && cpu.signature.cpu().has_cap(cap);
    let list_terms = |unit: Unit| {
        Some((
            unit.name(),
            Pmu::from_name(unit.name()).ok()?.list_files("format"),
        ))
    };

    let mut notes = collect_notes(&cpu, driver, paranoid);
    let counters = (driver == Driver::AmdIbs).then(Counters::read).transpose();
    match &counters {
        Ok(counters) => notes.extend(counters.iter().flat_map(describe_losses)),
        Err(error) => notes.push(format!("the counters need root and debugfs ({error:#})")),
    }
    Ok(Info {
        features: FEATURES
            .iter()
            .filter(|f| has_cap(f.0))
            .map(|f| f.1)
            .collect(),
        kernel: read_text(sysctl_path("osrelease"))?,
        driver,
        pmus: Unit::ALL.into_iter().filter_map(list_terms).collect(),
        perf_event_paranoid: paranoid,
        perf_event_max_sample_rate: read_sysctl("perf_event_max_sample_rate"),
        counters: counters.unwrap_or_default(),
        unavailable_reason: find_unavailable_reason(&cpu, driver, paranoid),
        notes,
        cpu,
    })
}

pub fn find_unavailable_reason(
    cpu: &Processor,
    driver: Driver,
    paranoid: Option<i64>,
) -> Option<String> {
    const FIRMWARE_HINT: &str = "enable \"IBS\" in the firmware setup \
                            (often under AMD CBS, Zen Common Options)";
    Some(
        if !["AuthenticAMD", "HygonGenuine"].contains(&&*cpu.vendor) {
            format!(
                "IBS is a feature of AMD CPUs, and this one is {}",
                cpu.vendor
            )
        } else if !cpu.has_ibs && cpu.is_virtual {
            "this is a virtual machine, and its hypervisor offers no IBS; profile from the host"
                .into()
        } else if !cpu.has_ibs {
            format!("IBS is switched off; {FIRMWARE_HINT}")
        } else if paranoid.is_none() {
            "this kernel was built without CONFIG_PERF_EVENTS".into()
        } else if driver == Driver::None {
            format!(
                "no driver is active; run 'modprobe amd_ibs', and if that fails, {FIRMWARE_HINT}"
            )
        } else {
            return None;
        },
    )
}

pub fn collect_notes(cpu: &Processor, driver: Driver, paranoid: Option<i64>) -> Vec<String> {
    if !cpu.has_ibs {
        return Vec::new();
    }
    let driver = match (cpu.require_zen(), driver) {
        (Err(error), _) => Some(error.to_string()),
        (_, Driver::BuiltIn) => {
            Some("'modprobe amd_ibs' takes over from the built-in driver".into())
        }
        _ => None,
    };
    let paranoid_note = match paranoid {
        Some(3..) => Some(("on Debian and Ubuntu, only root may sample", 2)),
        Some(2) => Some((
            "ordinary users sample only user mode, and before Zen 6 a plain event needs swfilt=1",
            1,
        )),
        Some(1) => Some(("ordinary users sample only their own tasks", 0)),
        _ => None,
    };
    let paranoid_note = paranoid_note.map(|(limit, level)| {
        format!("{limit}; 'sysctl kernel.perf_event_paranoid={level}' allows more")
    });
    let emulated = "this is a virtual machine, so its IBS may be emulated";
    let emulated = cpu.is_virtual.then(|| emulated.into());
    [driver, paranoid_note, emulated]
        .into_iter()
        .flatten()
        .collect()
}

/// Returns a note for each counter that shows that a profile is incomplete.
pub fn describe_losses(counters: &Counters) -> Vec<String> {
    let mut notes = Vec::new();
    for pmu in Unit::ALL.map(Unit::name) {
        if let Ok(count @ 1..) = counters.get(pmu, "unscheduled") {
            notes.push(format!("{pmu} could not run an event {count} time(s): at most {MAX_EVENTS} share a CPU; stop another profiler"));
        }
        if let Ok(count @ 1..) = counters.get(pmu, "rejected_rate") {
            notes.push(format!("{pmu} dropped {count} sample(s) above {MAX_RATE_FACTOR} times an event's frequency; a period (-c) has no such limit"));
        }
    }
    notes
}

impl CommandOutput for Info {
    fn is_success(&self) -> bool {
        self.unavailable_reason.is_none()
    }
}

impl fmt::Display for Info {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { cpu, .. } = self;
        let signature = format!(
            "{} (family:model:caps), stepping {}, microcode {}",
            cpu.signature, cpu.stepping, cpu.microcode
        );
        write_rows(f, "cpu", [&cpu.name, &signature])?;
        write_rows(f, "features", self.features.chunks(3).map(|c| c.join(", ")))?;
        write_rows(f, "kernel", [&self.kernel])?;
        write_rows(f, "driver", [self.driver])?;
        for (pmu, list_terms) in &self.pmus {
            write_rows(f, pmu, list_terms.chunks(6).map(|line| line.join(" ")))?;
        }
        write_rows(f, "paranoid", self.perf_event_paranoid)?;
        write_rows(f, "max sample rate", self.perf_event_max_sample_rate)?;
        if let Some(counters) = &self.counters {
            write_rows(f, "counters", counters.to_string().lines())?;
        }
        write_rows(f, "notes", &self.notes)?;
        write_rows(f, "obstacle", &self.unavailable_reason)
    }
}
