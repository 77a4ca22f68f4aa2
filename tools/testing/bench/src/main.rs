// SPDX-License-Identifier: GPL-2.0

//! Compares the costs of amd_ibs and the C driver. See Documentation/dev/performance.rst.

mod baseline;
mod chart;
mod derived;
mod goals;
mod guest;
mod report;
mod scenario;
mod selection;
mod summary;
mod symbols;
mod trace;
mod vm;

use anyhow::{ensure, Context, Result};
use clap::{Parser, Subcommand};
use report::{Profile, ALL_COLUMN_COUNT, SHORT_COLUMN_COUNT};
use scenario::{Driver, FLOOR, LINUX_6_12_SCENARIOS, SCALING, SLOWDOWN};
use selection::Selection;
use std::fmt::Write;
use std::fs;
use vm::{Machine, VmRun};

const CPUS: [&str; 2] = ["zen5", "zen6"];
const RESULTS_PATH: &str = "tools/testing/bench/results.txt";
const SUMMARY_PATH: &str = "Documentation/dev/performance.txt";
const CHART_PATH: &str = "Documentation/dev/performance.svg";

/// The rows that the manual shows, for the first of `CPUS`.
const SUMMARY_ROWS: [&str; 11] = [
    "op-plain",
    "op-plain-default",
    "op-memory",
    "op-raw",
    "op-callchain",
    "op-ldlat",
    "op-ldlat-rejected",
    "op-switch",
    "fetch-plain",
    "fetch-memory",
    "fetch-raw",
];

/// Counts the instructions and MSR accesses of amd_ibs and of the C driver, in the VM
#[derive(Parser)]
#[command(name = "scripts/bench", bin_name = "scripts/bench")]
struct Options {
    /// The generations to emulate
    #[arg(long, value_delimiter = ',', default_values = CPUS, value_parser = CPUS)]
    cpu: Vec<String>,
    #[command(flatten)]
    selection: Selection,
    /// Add a row for each workload
    #[arg(long)]
    by_workload: bool,
    /// Print where the instructions of each row go
    #[arg(long)]
    profile: Option<Profile>,
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(Subcommand)]
enum Action {
    /// Fail if amd_ibs costs more than the baseline allows
    Check,
    /// Write the baseline
    Record,
    /// Measure everything, and write the results table and the manual's summary and chart
    Publish,
    #[command(hide = true)]
    Guest { cpu: String },
    #[command(hide = true)]
    Timing,
}

fn ensure_no_errors<'a>(vm_runs: impl IntoIterator<Item = &'a VmRun>) -> Result<()> {
    let errors: Vec<_> = vm_runs
        .into_iter()
        .flat_map(|vm_run| vm_run.errors.clone())
        .collect();
    ensure!(
        errors.is_empty(),
        "some scenarios failed:\n{}",
        errors.join("\n")
    );
    Ok(())
}

/// Compares the standalone module with that kernel's C driver, and appends the tables to `results`.
fn measure_linux_6_12(results: &mut String) -> Result<VmRun> {
    let machine = Machine {
        linux: Some("6.12"),
        ..Machine::new(CPUS[0], 1)
    };
    let selection = Selection {
        driver: vec![Driver::Rust, Driver::C],
        only: LINUX_6_12_SCENARIOS.map(String::from).into(),
        workload: Vec::new(),
    };
    let vm_run = vm::measure(machine, &selection)?;
    let rows = summary::build_rows(&vm_run, false);
    report::write_table(results, &vm_run, &Vec::from_iter(&rows), ALL_COLUMN_COUNT)?;
    report::write_figures(results, &vm_run, &[])?;
    Ok(vm_run)
}

fn compare_drivers(options: &Options, publish: bool) -> Result<()> {
    let selection = &options.selection;
    let is_complete = selection.is_everything() && options.cpu == CPUS;
    ensure!(
        is_complete || !publish,
        "publish measures everything, and takes no selection"
    );
    let [mut results, mut manual_summary, mut svg] = [const { String::new() }; 3];
    let mut goals = Vec::new();
    let cpus = if selection.only == [SLOWDOWN] {
        &[]
    } else {
        &options.cpu[..]
    };
    let vm_runs = vm::measure_each(cpus, 1, selection)?;
    let mut measurements = vm_runs.iter().flat_map(|vm_run| &vm_run.measurements);
    let has_scaling = measurements.any(|measurement| measurement.scenario.name == SCALING);
    let scaling_runs = vm::measure_each(if has_scaling { cpus } else { &[] }, 8, selection)?;
    for (index, vm_run) in vm_runs.iter().enumerate() {
        let all_rows = summary::build_rows(vm_run, options.by_workload);
        if let Some(profile) = options.profile {
            report::write_profiles(&mut results, vm_run, &all_rows, profile)?;
        }
        let derived = derived::compute_figures(vm_run, scaling_runs.get(index));
        let mut rows = Vec::from_iter(&all_rows);
        let floor = summary::find_summary(&all_rows, FLOOR, Driver::C).map_or(0.0, |row| row.whole);
        report::write_table(&mut results, vm_run, &rows, ALL_COLUMN_COUNT)?;
        report::write_figures(&mut results, vm_run, &derived)?;
        if index == 0 {
            rows.retain(|row| SUMMARY_ROWS.contains(&row.name.as_str()));
            report::write_table(&mut manual_summary, vm_run, &rows, SHORT_COLUMN_COUNT)?;
            rows.retain(|row| row.summary(Driver::C).is_some_and(|row| row.whole > 0.0));
            chart::draw(&mut svg, &vm_run.cpu, &rows, floor)?;
        }
        goals.extend(goals::evaluate(vm_run, &derived, selection.is_everything()));
    }
    let old_kernel_run = is_complete
        .then(|| measure_linux_6_12(&mut results))
        .transpose()?;
    let mut slowdown = String::new();
    if selection.has_scenario(SLOWDOWN) {
        writeln!(
            slowdown,
            "CPU time with the model, divided by that on plain QEMU"
        )?;
        for (phase, factor) in vm::measure_slowdown()? {
            writeln!(slowdown, "{phase:30}{factor:6.1}")?;
        }
    }
    println!("{results}{slowdown}");
    goals.iter().for_each(|goal| println!("{goal}"));
    ensure_no_errors(vm_runs.iter().chain(&scaling_runs).chain(&old_kernel_run))?;
    if publish {
        fs::write(RESULTS_PATH, results + &slowdown)?;
        fs::write(SUMMARY_PATH, manual_summary.trim_end().to_owned() + "\n")?;
        fs::write(CHART_PATH, svg)?;
    }
    Ok(())
}

fn check_or_record_baseline(record: bool) -> Result<()> {
    let selection = Selection {
        driver: vec![Driver::Rust],
        only: baseline::SCENARIOS.map(String::from).into(),
        workload: baseline::WORKLOADS.map(String::from).into(),
    };
    let vm_runs = vm::measure_each(&CPUS.map(String::from), 1, &selection)?;
    ensure_no_errors(&vm_runs)?;
    let summaries = baseline::summarize(&vm_runs);
    if record {
        return Ok(fs::write(baseline::PATH, baseline::format(&summaries))?);
    }
    let recorded = fs::read_to_string(baseline::PATH).context(baseline::PATH)?;
    let regressions = baseline::check(&recorded, &summaries)?;
    ensure!(
        regressions.is_empty(),
        "amd_ibs costs more than the baseline allows; if that is intended, run `scripts/bench record`\n{}",
        regressions.join("\n")
    );
    println!("No count is above the baseline.");
    Ok(())
}

fn main() -> Result<()> {
    let options = Options::parse();
    match &options.action {
        None => compare_drivers(&options, false),
        Some(Action::Publish) => compare_drivers(&options, true),
        Some(Action::Check) => check_or_record_baseline(false),
        Some(Action::Record) => check_or_record_baseline(true),
        Some(Action::Guest { cpu }) => guest::main(cpu, &options.selection),
        Some(Action::Timing) => guest::timing::main(),
    }
}
