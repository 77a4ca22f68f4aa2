// SPDX-License-Identifier: GPL-2.0

//! The guest side: it opens the events, and tells the model when to trace.
//!
//! It prints `window NUMBER DRIVER SCENARIO WORKLOAD OPERATIONS` for each trace window, `figure
//! DRIVER VALUE NAME` for each value that it measures itself, and then /proc/kallsyms.

mod lifecycle;
mod process;
pub mod timing;

use crate::scenario::{
    CostUnit, Driver, Scenario, Workload, FLOOR, LIFECYCLE, SCALING, SCENARIOS, WORKLOADS,
};
use crate::{selection::Selection, symbols::Symbols};
use anyhow::{ensure, Result};
use ibs_testkit::module::{self, ModuleFile, GUEST_PATH};
use perf_events::{Event, SysctlGuard, Target};
use process::{run_command, wait_until, WorkloadProcess};
use std::time::{Duration, Instant};
use std::{arch::x86_64::__cpuid_count, fs, thread};

// The model's CPUID leaves and flags.
const SET_NMI_ENTRY: u32 = 0x1b50_0000;
const OPEN_WINDOW: u32 = 0x1b50_0001;
const GET_REMAINING_NMIS: u32 = 0x1b50_0002;
const TRACE_ACCESSES: u32 = 1 << 16;
const TRACE_OUTSIDE_NMIS: u32 = 1 << 17;
const FROM_USER_ONLY: u32 = 1 << 18;

const MIN_OPERATION_COUNT: u64 = 100;
const TIME_SLICE_WINDOW: Duration = Duration::from_millis(500);
/// Room for ten times the samples of the longest window.
const RING_PAGES: usize = 64;

fn call_model(leaf: u32, argument: u32) -> u32 {
    // SAFETY: Every x86-64 CPU has CPUID.
    unsafe { __cpuid_count(leaf, argument) }.eax
}

/// Traces one scenario. Returns the window number, and the count of context switches or reads in
/// the window.
fn measure(
    scenario: &Scenario,
    workload: &Workload,
    processes: &[WorkloadProcess],
) -> Result<(u32, u64)> {
    let mut events = Vec::new();
    for (index, process) in processes.iter().enumerate() {
        let (cpu, task) = (Target::Cpu(index), Target::Task(process.pid()));
        let target = match scenario.cost_unit {
            _ if scenario.is_inherited => Target::TaskOnCpu(0, index),
            CostUnit::Nmi(_) | CostUnit::TimeSlice => cpu,
            CostUnit::Switch => task,
            CostUnit::Read => Target::SELF,
            CostUnit::OpenClose => continue,
        };
        let companions = scenario
            .build_companion_attrs()?
            .into_iter()
            .map(|attr| (attr, cpu));
        for (attr, target) in [(scenario.build_attr(scenario.rate)?, target)]
            .into_iter()
            .chain(companions)
        {
            let event = Event::open(attr, target)?;
            events.push((event.map(RING_PAGES)?, event));
        }
    }
    let child = scenario
        .is_inherited
        .then(|| WorkloadProcess::start(workload, 0))
        .transpose()?;
    if let Some(child) = &child {
        child.wait_until_steady()?;
        events[0].0.discard_records();
    }
    let mut disabled_attr = scenario.build_attr(scenario.rate)?;
    disabled_attr.set_disabled(1);
    let initial_switch_count = processes[0].count_context_switches()?;
    let request = match scenario.cost_unit {
        CostUnit::Nmi(nmis) if scenario.from_user_only => u32::from(nmis) | FROM_USER_ONLY,
        CostUnit::Nmi(nmis) => {
            u32::from(nmis) | (TRACE_ACCESSES * u32::from(scenario.name == SCALING))
        }
        _ => TRACE_OUTSIDE_NMIS,
    };
    let window = call_model(OPEN_WINDOW, request);
    let (start, mut operations) = (Instant::now(), 0);
    wait_until("the end of the measurement", || {
        match scenario.cost_unit {
            CostUnit::Nmi(_) => return Ok(call_model(GET_REMAINING_NMIS, 0) == 0),
            CostUnit::Switch => {
                operations = processes[0].count_context_switches()? - initial_switch_count
            }
            // The guest cannot see the slices. The host counts them in the trace.
            CostUnit::TimeSlice => return Ok(start.elapsed() >= TIME_SLICE_WINDOW),
            CostUnit::Read => {
                (0..MIN_OPERATION_COUNT).try_for_each(|_| events[0].1.read_count().map(drop))?;
                operations = MIN_OPERATION_COUNT;
            }
            CostUnit::OpenClose => {
                (0..MIN_OPERATION_COUNT)
                    .try_for_each(|_| Event::open(disabled_attr, Target::SELF).map(drop))?;
                operations = MIN_OPERATION_COUNT;
            }
        }
        Ok(operations >= MIN_OPERATION_COUNT)
    })?;
    call_model(OPEN_WINDOW, 0);
    Ok((window, operations))
}

/// Measures either the floor or all other scenarios.
fn measure_driver(driver: Driver, cpu: &str, selection: &Selection, is_floor: bool) -> Result<()> {
    let cpus = thread::available_parallelism()?.get();
    for workload in WORKLOADS {
        let is_selected = |scenario: &&Scenario| {
            scenario.workloads.contains(&workload.name)
                && (scenario.name == FLOOR) == is_floor
                && (driver == Driver::Rust || !scenario.rust_only)
                && scenario.only_on.is_none_or(|only| only == cpu)
                && (cpus == 1 || scenario.name == SCALING)
                && selection.has_scenario(scenario.name)
                && selection.has_workload(workload.name)
        };
        let mut processes = Vec::new();
        for scenario in SCENARIOS.iter().filter(is_selected) {
            if processes.is_empty() {
                processes = (0..cpus)
                    .map(|cpu| WorkloadProcess::start(workload, cpu))
                    .collect::<Result<_>>()?;
                processes
                    .iter()
                    .try_for_each(WorkloadProcess::wait_until_steady)?;
            }
            let names = format!("{} {} {}", driver.name(), scenario.name, workload.name);
            match measure(scenario, workload, &processes) {
                Ok((window, operations)) => println!("window {window} {names} {operations}"),
                Err(error) => println!("error {names}: {error:#}"),
            }
        }
    }
    if cpus == 1 && !is_floor && selection.has_scenario(LIFECYCLE) {
        lifecycle::measure_events(driver)?;
    }
    Ok(())
}

fn configure_guest() -> Result<()> {
    // Otherwise the cost of the "NMI handler took too long" message would be measured.
    fs::write("/sys/kernel/debug/x86/nmi_longest_ns", i64::MAX.to_string())?;
    // Keeps khugepaged from running during the measurements.
    fs::write("/sys/kernel/mm/transparent_hugepage/enabled", "never")?;
    // With real-time priority, the workloads run only while this program sleeps.
    run_command(&[
        "chrt",
        "--fifo",
        "--reset-on-fork",
        "--pid",
        "1",
        &std::process::id().to_string(),
    ])
}

pub fn main(cpu: &str, selection: &Selection) -> Result<()> {
    let _watchdog = SysctlGuard::set_kernel("nmi_watchdog", 0)?;
    let _rate = SysctlGuard::set_kernel(SysctlGuard::MAX_SAMPLE_RATE, 100_000)?;
    configure_guest()?;
    let mut kallsyms = fs::read_to_string("/proc/kallsyms")?;
    let nmi_entry = Symbols::parse(&kallsyms).find_address("asm_exc_nmi")?;
    let eax = call_model(SET_NMI_ENTRY, nmi_entry as u32);
    ensure!(
        eax == SET_NMI_ENTRY,
        "the model is not tracing; start this program with scripts/bench"
    );
    if selection.driver.contains(&Driver::C) {
        measure_driver(Driver::C, cpu, selection, false)?;
    }
    if selection.driver.contains(&Driver::Rust) {
        let module_file = ModuleFile::open(GUEST_PATH)?;
        if selection.has_scenario(LIFECYCLE) {
            lifecycle::measure_module(&module_file)?;
        }
        module_file.load()?;
        measure_driver(Driver::Rust, cpu, selection, false)?;
        kallsyms = fs::read_to_string("/proc/kallsyms")?;
        module::unload()?;
    }
    if selection.driver.contains(&Driver::C) && selection.has_scenario(FLOOR) {
        run_command(&["insmod", "nmi_floor.ko"])?;
        measure_driver(Driver::C, cpu, selection, true)?;
    }
    print!("{kallsyms}");
    Ok(())
}
