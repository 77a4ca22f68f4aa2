// SPDX-License-Identifier: GPL-2.0

//! `ibstool report`.

mod driver_switch;
mod lost_interrupts;
mod measurements;
mod speculation;

use crate::commands::bench::{self, Overhead};
use crate::commands::info::{self, Info};
use crate::commands::selftest;
use crate::output::{CommandOutput, Format};
use anyhow::{ensure, Context, Result};
use driver_switch::DriverSwitch;
use ibs_testkit::{driver::Driver, ktap::TestResults, process::is_root, signals, skip::SkipReason};
use measurements::{measure_hardware, HardwareMeasurement};
use serde::Serialize;
use std::fs::{self, File};
use std::{fmt, path::PathBuf};

/// Run the selftest, the bench and some hardware probes under both drivers, for a bug report
///
/// It needs root. It loads or unloads amd_ibs to reach the other driver, and then restores the
/// previous one, also on Ctrl-C. The report holds no host name and no address.
#[derive(clap::Args)]
pub struct Options {
    /// Write the report to this file and not to standard output
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Load this amd_ibs.ko and not the installed one
    #[arg(long, value_name = "FILE")]
    module: Option<PathBuf>,
    #[command(flatten)]
    bench: bench::Options,
}

#[derive(Serialize)]
struct DriverRun {
    driver: Driver,
    /// `None` if the driver has no user-only events, like the built-in one of Linux 6.12.
    selftest: Option<TestResults>,
    overhead: Overhead,
    hardware: Vec<HardwareMeasurement>,
}

#[derive(Serialize)]
struct Report {
    ibstool: &'static str,
    host: Info,
    runs: Vec<DriverRun>,
    /// The errors that prevented testing a driver.
    problems: Vec<String>,
}

pub fn write(options: &Options, format: Format) -> Result<bool> {
    ensure!(is_root(), "only root can switch drivers; use sudo");
    // Check both paths before the long run.
    let switch = DriverSwitch::new(options.module.as_deref())?;
    let describe_write_error = |path| move || format!("cannot write {path:?}");
    if let Some(path) = &options.output {
        // An earlier report stays until the new one is complete.
        let file = File::options().append(true).create(true).open(path);
        file.with_context(describe_write_error(path))?;
    }

    let report = collect_report(options, &switch)?;
    match &options.output {
        Some(path) => {
            fs::write(path, format.render(&report)?).with_context(describe_write_error(path))?
        }
        None => _ = format.print(&report)?,
    }
    Ok(report.is_success())
}

fn collect_report(options: &Options, switch: &DriverSwitch) -> Result<Report> {
    let mut report = Report {
        ibstool: env!("CARGO_PKG_VERSION"),
        host: info::collect_info()?,
        runs: Vec::new(),
        problems: Vec::new(),
    };
    if let Err(error) = report.host.cpu.require_zen() {
        report.problems.push(error.to_string());
        return Ok(report);
    }

    signals::defer_termination()?;
    report.add_run(&options.bench);
    signals::ensure_not_interrupted()?;
    match switch.toggle_driver() {
        Ok(()) => {
            report.add_run(&options.bench);
            switch
                .toggle_driver()
                .context("cannot restore the previous driver")?;
        }
        Err(error) => report
            .problems
            .push(format!("cannot switch drivers: {error:#}")),
    }
    signals::ensure_not_interrupted()?;
    Ok(report)
}

impl Report {
    fn add_run(&mut self, bench: &bench::Options) {
        let driver = Driver::detect();
        // There is no built-in driver if its initcall was blacklisted.
        if driver == Driver::None {
            return;
        }
        eprintln!("ibstool: testing the {driver} driver");
        let run = || {
            let selftest = match selftest::run(&selftest::Options::default(), &|_| Ok(())) {
                Err(error) if error.is::<SkipReason>() && driver == Driver::BuiltIn => None,
                result => Some(result?),
            };
            anyhow::Ok(DriverRun {
                driver,
                selftest,
                overhead: bench::run(bench)?,
                hardware: measure_hardware()?,
            })
        };
        match run() {
            Ok(run) => self.runs.push(run),
            Err(error) => self.problems.push(format!("{driver} driver: {error:#}")),
        }
    }
}

impl CommandOutput for Report {
    fn is_success(&self) -> bool {
        let mut selftests = self.runs.iter().flat_map(|run| &run.selftest);
        self.problems.is_empty() && selftests.all(TestResults::is_success)
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "== Report of ibstool {}\n\n{}", self.ibstool, self.host)?;
        for problem in &self.problems {
            writeln!(f, "\n== Problem\n\n{problem}")?;
        }
        for DriverRun {
            driver,
            selftest,
            overhead,
            hardware,
        } in &self.runs
        {
            write!(f, "\n== Selftest, {driver} driver\n\n")?;
            match selftest {
                Some(results) => results.fmt(f)?,
                None => writeln!(f, "not run: this driver has no user-only events")?,
            }
            write!(f, "\n== Overhead, {driver} driver\n\n{overhead}")?;
            write!(f, "\n== Hardware, {driver} driver\n\n")?;
            for HardwareMeasurement {
                description,
                result,
            } in hardware
            {
                writeln!(f, "{description}\n    {result}")?;
            }
        }
        Ok(())
    }
}
