// SPDX-License-Identifier: GPL-2.0

//! Runs this program in the VM, and matches its report with the model's trace.

use crate::guest::timing::{BOOT, IBS_UNUSED};
use crate::scenario::{CostUnit, Driver, Scenario, SCENARIOS};
use crate::trace::{self, Listing, Window};
use crate::{selection::Selection, symbols::Symbols};
use anyhow::{ensure, Context, Result};
use clap::ValueEnum;
use std::collections::BTreeMap;
use std::io::{BufRead, BufReader};
use std::process::{self, Command, Stdio};
use std::{
    fs::{self, File},
    os::unix::fs::OpenOptionsExt,
};
use std::{os::fd::AsRawFd, thread};

/// One scenario on one workload.
pub struct Measurement {
    pub driver: Driver,
    pub scenario: &'static Scenario,
    pub workload: String,
    pub operations: u64,
    pub window: Window,
}

impl Measurement {
    pub fn is_per_nmi(&self) -> bool {
        matches!(self.scenario.cost_unit, CostUnit::Nmi(_))
    }
}

/// What is booted.
#[derive(Clone, Copy)]
pub struct Machine<'a> {
    pub cpu: &'a str,
    pub cpu_count: usize,
    /// A value for `AMD_IBS_LINUX`, in place of the caller's.
    pub linux: Option<&'a str>,
}

impl<'a> Machine<'a> {
    pub fn new(cpu: &'a str, cpu_count: usize) -> Self {
        Self {
            cpu,
            cpu_count,
            linux: None,
        }
    }

    fn create_command(&self, script: &str) -> Command {
        let mut command = Command::new(script);
        command.envs(self.linux.map(|linux| ("AMD_IBS_LINUX", linux)));
        command
    }

    /// Builds nmi_floor.ko, and returns its path.
    fn build_floor_module(&self) -> Result<String> {
        let mut build = self.create_command("scripts/build");
        let output = build.arg("floor").stderr(Stdio::inherit()).output();
        let output = output.context("cannot run scripts/build; use scripts/bench")?;
        ensure!(output.status.success(), "cannot build nmi_floor.ko");
        Ok(String::from_utf8(output.stdout)?.trim_end().into())
    }
}

/// The results of one boot of the VM.
pub struct VmRun {
    pub cpu: String,
    pub measurements: Vec<Measurement>,
    /// A name, a driver and a value.
    pub figures: Vec<(String, Driver, u64)>,
    /// A message for each scenario that failed.
    pub errors: Vec<String>,
    pub symbols: Symbols,
    pub listing: Listing,
}

/// Boots with the built-in driver, runs this program in the guest with `arguments`, and calls
/// `on_line` for each line of its output.
fn run_vm(
    machine: Machine<'_>,
    model: &str,
    arguments: &[String],
    mut on_line: impl FnMut(String),
) -> Result<()> {
    let mut vm = machine
        .create_command("scripts/run-vm")
        .args([
            "--cpu",
            machine.cpu,
            "--driver",
            "c",
            "--smp",
            &machine.cpu_count.to_string(),
        ])
        .args(["--add", &machine.build_floor_module()?, "--", "bench"])
        .args(arguments)
        .env("AMD_IBS_MODEL", model)
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .spawn()
        .context("cannot run scripts/run-vm")?;
    for line in BufReader::new(vm.stdout.take().unwrap()).lines() {
        on_line(line?);
    }
    ensure!(vm.wait()?.success(), "the run in the VM failed");
    Ok(())
}

/// Boots all `generations` in parallel. The counts do not depend on the host's load.
pub fn measure_each(
    generations: &[String],
    cpus: usize,
    selection: &Selection,
) -> Result<Vec<VmRun>> {
    thread::scope(|scope| {
        let start = |cpu| scope.spawn(move || measure(Machine::new(cpu, cpus), selection));
        let vm_runs: Vec<_> = generations.iter().map(String::as_str).map(start).collect();
        vm_runs
            .into_iter()
            .map(|vm_run| vm_run.join().unwrap())
            .collect()
    })
}

pub fn measure(machine: Machine<'_>, selection: &Selection) -> Result<VmRun> {
    let Machine {
        cpu,
        cpu_count,
        linux,
    } = machine;
    let label = linux.map_or(cpu.into(), |linux| format!("{cpu}, Linux {linux}"));
    eprintln!("==> Measuring on {label} with {cpu_count} vCPU");
    // The trace has hundreds of megabytes. O_TMPFILE ensures that it is deleted on any exit.
    let trace = File::options()
        .read(true)
        .write(true)
        .custom_flags(nix::fcntl::OFlag::O_TMPFILE.bits())
        .open("build")?;
    let path = format!("/proc/{}/fd/{}", process::id(), trace.as_raw_fd());
    let mut arguments = selection.to_arguments();
    arguments.extend(["guest".into(), cpu.into()]);
    let mut report = String::new();
    run_vm(machine, &format!("trace={path}"), &arguments, |line| {
        report += &(line + "\n")
    })?;

    let symbols = Symbols::parse(&report);
    let (mut windows, listing) = trace::read(BufReader::new(trace), &symbols)?;
    let mut vm_run = VmRun {
        cpu: label,
        measurements: Vec::new(),
        figures: Vec::new(),
        errors: Vec::new(),
        symbols,
        listing,
    };
    let parse_driver = |name| Driver::from_str(name, false).map_err(anyhow::Error::msg);
    for line in report.lines() {
        match line.split(' ').collect::<Vec<_>>()[..] {
            ["window", number, driver, scenario, workload, operations] => {
                vm_run.measurements.push(Measurement {
                    driver: parse_driver(driver)?,
                    scenario: SCENARIOS
                        .iter()
                        .find(|s| s.name == scenario)
                        .context("the guest reported an unknown scenario")?,
                    workload: workload.into(),
                    operations: operations.parse()?,
                    window: windows
                        .remove(&number.parse()?)
                        .context("the trace has no records for a reported window")?,
                });
            }
            ["figure", driver, value, ref name @ ..] => {
                vm_run
                    .figures
                    .push((name.join(" "), parse_driver(driver)?, value.parse()?));
            }
            ["error", ref message @ ..] => {
                vm_run.errors.push(format!("{cpu} {}", message.join(" ")))
            }
            _ => {}
        }
    }
    Ok(vm_run)
}

/// Returns the CPU time of the sandbox's QEMU process. It depends far less on the host's load than
/// wall-clock time does.
fn read_qemu_cpu_ticks() -> Option<u64> {
    let stats = fs::read_dir("/proc").ok()?.flatten();
    let mut stats =
        stats.filter_map(|process| fs::read_to_string(process.path().join("stat")).ok());
    let stat = stats.find(|stat| stat.contains("(qemu-system-x86)"))?;
    stat.split(' ')
        .skip(13)
        .take(2)
        .map(|ticks| ticks.parse::<u64>().ok())
        .sum()
}

/// Returns each phase's CPU time with the model, divided by that on plain QEMU.
pub fn measure_slowdown() -> Result<Vec<(String, f64)>> {
    eprintln!("==> Timing QEMU with and without the model");
    let time_phases = |model| -> Result<BTreeMap<String, f64>> {
        let mut checkpoints = Vec::new();
        run_vm(
            Machine::new("zen5", 1),
            model,
            &["timing".into()],
            |phase| checkpoints.push((phase, read_qemu_cpu_ticks())),
        )?;
        let mut previous_ticks = 0;
        // Each phase runs twice, and the map keeps the second run.
        let to_duration = |(phase, ticks): (_, Option<u64>)| {
            let ticks = ticks.context("QEMU had ended before it could be timed")?;
            Ok((
                phase,
                (ticks - std::mem::replace(&mut previous_ticks, ticks)) as f64,
            ))
        };
        checkpoints.into_iter().map(to_duration).collect()
    };
    let plain = time_phases("off=1")?;
    let relative = |(phase, ticks): (String, f64)| {
        let factor = ticks / plain[if phase == BOOT { BOOT } else { IBS_UNUSED }];
        (phase, factor)
    };
    Ok(time_phases("off=0")?.into_iter().map(relative).collect())
}
