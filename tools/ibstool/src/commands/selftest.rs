// SPDX-License-Identifier: GPL-2.0

//! `ibstool selftest`.

use crate::{
    host,
    output::{create_progress_bar, CommandOutput, Format},
};
use anyhow::{ensure, Result};
use ibs_selftests::TestCase;
use ibs_testkit::attrs::{build_user_attr, open_event};
use ibs_testkit::ktap::{print_to_stdout, Printer, TestResults, TestRunner};
use ibs_testkit::{cpu::Unit, driver::Driver, recorder::Recorder, signals};
use perf_events::Target;
use std::fmt::Display;

/// Test the active driver, and print KTAP
///
/// It samples its own thread and its children. If the kernel lowers
/// kernel.perf_event_max_sample_rate meanwhile, root gets it restored. A case is skipped, with the
/// reason, if the CPU or the driver lacks its feature, or if it needs root.
#[derive(clap::Args, Default)]
pub struct Options {
    /// Run only the cases whose names contain one of these
    #[arg(value_name = "CASE")]
    patterns: Vec<String>,
}

fn select_cases(patterns: &[String]) -> Result<Vec<TestCase>> {
    let mut cases = ibs_selftests::list_cases();
    for pattern in patterns {
        let has_match = cases.iter().any(|case| case.name.contains(pattern));
        ensure!(has_match, "no case has '{pattern}' in its name");
    }
    if !patterns.is_empty() {
        cases.retain(|case| patterns.iter().any(|pattern| case.name.contains(pattern)));
    }
    Ok(cases)
}

pub fn run(options: &Options, print: Printer<'_>) -> Result<TestResults> {
    let cases = select_cases(&options.patterns)?;
    host::ensure_ready()?;
    // A run in which every case is skipped must not look like a pass.
    open_event(build_user_attr(Unit::Op, "")?, Target::SELF)?;

    signals::defer_termination()?;
    let mut recorder = Recorder::new()?;
    let bar = create_progress_bar("selftest", cases.len() as u64);
    let print = |text: &dyn Display| bar.suspend(|| print(text));
    let mut runner = TestRunner::start(Some(Driver::detect()), cases.len(), &print)?;
    for case in cases {
        bar.set_message(case.name.clone());
        runner.add_result(&case.name, case.run(&mut recorder))?;
        bar.inc(1);
    }
    bar.finish_and_clear();
    runner.finish()
}

pub fn run_and_print(options: &Options, format: Format) -> Result<bool> {
    match format {
        Format::Text => Ok(run(options, &print_to_stdout)?.is_success()),
        Format::Json => format.print(&run(options, &|_| Ok(()))?),
    }
}

impl CommandOutput for TestResults {
    fn is_success(&self) -> bool {
        self.totals.failed == 0
    }
}
