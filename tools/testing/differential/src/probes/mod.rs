// SPDX-License-Identifier: GPL-2.0

//! Runs probes under both drivers.
//!
//! The probes here depend on the hardware model or change the system's state. The others are in the
//! `ibs-selftests` crate.

mod cold_memory;
mod counts;
mod guest;
mod leaks;
mod nmi_frames;
mod nmis;
mod opening;
mod rates;

use anyhow::{Context, Result};
use ibs_testkit::module::{self, ModuleFile, GUEST_PATH};
use ibs_testkit::probe::{assert_in_range, Probe, UNBOUNDED};
use ibs_testkit::{driver::Driver, ktap::TestRunner, probe_table, recorder::Recorder};
use std::ops::RangeInclusive;

// The comment of each function defines its result.
const PROBES: &[Probe] = probe_table! {
    "reasons"            |_| opening::count_logged_reasons(),          Some(0..=0),           5..=5;
    "ninth-event"        |_| opening::count_ninth_event_reports(),     None,                  1..=1;
    "raw-size"           |_| opening::measure_raw_size(),              None,                  76..=76;
    "switch-losses"      |_| counts::measure_losses_at_short_period(), Some(4..=UNBOUNDED),   -1..=1;
    "remainder"          |_| counts::measure_losses_at_long_period(),  Some(-1..=6),          -1..=1;
    "op-overcount"       |_| counts::measure_op_overcount(),           Some(35..=95),         -30..=30;
    "fetch-spacing"      |_| counts::measure_fetch_spacing(),          Some(80..=100),        80..=100;
    "hardware-filter"    |_| counts::measure_filtered_count(),         Some(1..=50),          1..=50;
    "flushed-count"      counts::measure_flushed_count,                Some(1..=90),          98..=102;
    "short-tasks"        |_| counts::measure_short_task_samples(),     Some(0..=2),           5..=UNBOUNDED;
    "shortest-period"    |_| rates::measure_shortest_period(),         Some(1..=143),         144..=UNBOUNDED;
    "filtered-frequency" |_| rates::measure_period_spread(),           Some(110..=UNBOUNDED), 100..=100;
    "zen6-frequency"     |_| rates::measure_period_spread(),           Some(110..=UNBOUNDED), 100..=100;
    "throttle-rejected"  |_| rates::count_throttles(),                 Some(1..=UNBOUNDED),   1..=UNBOUNDED;
    "governor"           |_| rates::count_governor_reports(),          Some(190..=UNBOUNDED), 100..=150;
    "nmi-frame"          |_| nmi_frames::count_wrong_frames(),         Some(0..=1),           0..=1;
    "guest-ip"           |_| guest::measure_wrong_exact_ips(),         Some(1..=100),         0..=0;
    "guest-host-ip"      |_| guest::count_exact_host_ips(),            Some(0..=0),           0..=0;
    "suspend"            |_| nmis::count_samples_after_resume(),       Some(0..=0),           90..=UNBOUNDED;
    "foreign-nmi"        |_| nmis::count_unknown_nmi_reports(),        Some(0..=0),           1..=1;
    "lost-valid"         |_| nmis::count_erratum_1215_reports(),       None,                  1..=1;
    "weight-padding"     |_| leaks::measure_weight_padding(),          Some(1..=100),         0..=0;
    "leak-op"            |_| leaks::measure_op_leaks(),                Some(1..=100),         0..=0;
    "leak-fetch"         |_| leaks::measure_fetch_leaks(),             Some(0..=0),           0..=0;
    "leak-root"          |_| leaks::measure_root_leaks(),              Some(1..=100),         0..=0;
    "leak-branches"      |_| leaks::measure_branch_leaks(),            None,                  0..=0;
    "leak-shared"        |_| leaks::measure_shared_unit_leaks(),       None,                  0..=0;
};

pub fn list_probes() -> impl Iterator<Item = &'static Probe> {
    ibs_selftests::PROBES.iter().chain(PROBES)
}

fn find_probe(id: &str) -> Result<&'static Probe> {
    let probe = list_probes().find(|probe| probe.id == id);
    probe.with_context(|| format!("there is no probe {id:?}"))
}

fn measure_probe(probe: &Probe) -> Result<i64> {
    (probe.measure)(&mut Recorder::with_pages(2)?)
}

pub fn print_measurement(id: &str) -> Result<()> {
    println!("{}", measure_probe(find_probe(id)?)?);
    Ok(())
}

type Expectation = (&'static Probe, &'static RangeInclusive<i64>);

/// The probes to run under each driver.
pub struct ProbePlan {
    builtin: Vec<Expectation>,
    amd_ibs: Vec<Expectation>,
}

impl ProbePlan {
    pub fn new(ids: &[String], include_builtin: bool) -> Result<Self> {
        let probes = Result::<Vec<_>>::from_iter(ids.iter().map(|id| find_probe(id)))?;
        let builtin = probes.iter().filter(|_| include_builtin);
        Ok(Self {
            builtin: builtin
                .filter_map(|&probe| Some((probe, probe.expected_builtin.as_ref()?)))
                .collect(),
            amd_ibs: probes
                .iter()
                .map(|&probe| (probe, &probe.expected_amd_ibs))
                .collect(),
        })
    }

    pub fn case_count(&self) -> usize {
        self.builtin.len() + self.amd_ibs.len()
    }

    pub fn run(&self, runner: &mut TestRunner) -> Result<()> {
        module::ensure_not_loaded()?;
        check_expectations(runner, &self.builtin)?;
        let _module = ModuleFile::open(GUEST_PATH)?.load_scoped()?;
        check_expectations(runner, &self.amd_ibs)
    }
}

fn check_expectations(runner: &mut TestRunner, expectations: &[Expectation]) -> Result<()> {
    for (probe, expected) in expectations {
        let name = format!("{}, {}", probe.id, Driver::detect());
        let result = measure_probe(probe).and_then(|value| {
            println!("# {name}: {value}");
            assert_in_range(value, expected)
        });
        runner.add_result(name, result)?;
    }
    Ok(())
}
