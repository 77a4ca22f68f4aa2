// SPDX-License-Identifier: GPL-2.0

//! The options, and the steps from recording to report.

use super::{event::EventChoice, heap_trace::HeapTrace, record::run_perf};
use crate::backup::{check_output_path, Backup};
use crate::commands::analyze::{read_report, ReportOptions};
use crate::output::Format;
use anyhow::{bail, Result};
use clap::{value_parser, ArgGroup, Args};
use ibs_analyze::{heap, sanitize_text, Report};
use std::process::{Command, ExitStatus};
use std::{ffi::OsString, fs, io, path::PathBuf};

/// Record a program with IBS, and report what is slow and why
///
/// Chooses the event and the period, records with perf record, and keeps the recording for
/// 'ibstool analyze' and perf's own reports. Ctrl-C ends the recording and prints the report.
#[derive(Args)]
#[command(group = ArgGroup::new("target").required(true).multiple(true))]
pub struct Options {
    /// Where to keep the recording; an existing FILE is renamed to FILE.N
    #[arg(short, long, value_name = "FILE", default_value = "perf.data")]
    output: PathBuf,
    #[command(flatten)]
    report: ReportOptions,
    /// Trace malloc, to report the allocation site and the offset within the allocation
    #[arg(long, requires = "command", conflicts_with = "pid")]
    heap: bool,
    /// Sample one in every OPS ops, instead of choosing a period for this CPU
    #[arg(short = 'c', long, value_name = "OPS", value_parser = value_parser!(u64).range(1000..1 << 63))]
    period: Option<u64>,
    /// Profile a running process, until it or COMMAND exits
    #[arg(short, long, group = "target", value_parser = value_parser!(u32).range(1..1 << 31))]
    pid: Option<u32>,
    /// Profile all CPUs, until COMMAND exits
    #[arg(short, long, group = "target", conflicts_with = "pid")]
    all_cpus: bool,
    /// The command to run, with its arguments
    #[arg(group = "target", trailing_var_arg = true)]
    command: Vec<OsString>,
}

fn record(options: &Options, event: &EventChoice, format: Format) -> Result<ExitStatus> {
    let mut perf = Command::new("perf");
    perf.arg("record").args(event.format_arguments());
    // A relative path gets a prefix, because perf takes "-" for standard output.
    perf.arg("--output")
        .arg(PathBuf::from(".").join(&options.output));
    perf.args(options.all_cpus.then_some("--all-cpus"));
    perf.args(options.pid.map(|pid| format!("--pid={pid}")));
    if format == Format::Json {
        perf.stdout(io::stderr());
    }

    let trace = options
        .heap
        .then(|| HeapTrace::start(&options.output))
        .transpose()?;
    perf.args(trace.as_ref().map(|_| "--clockid=monotonic"));
    if options.command.is_empty() {
        eprintln!("ibstool: recording; press Ctrl-C to stop");
    } else {
        let prefix = trace.iter().flat_map(HeapTrace::build_command_prefix);
        perf.arg("--").args(prefix).args(&options.command);
    }
    let status = run_perf(perf);
    trace.into_iter().for_each(HeapTrace::finish);
    status
}

/// The exit status of `perf record` after an error of its own.
const PERF_ERROR_STATUS: i32 = 255;

/// Returns `Err` if there is no recording to keep, and `Ok(Err)` if one cannot be analyzed.
fn record_and_analyze(
    options: &Options,
    event: &EventChoice,
    format: Format,
) -> Result<Result<Report>> {
    let status = record(options, event, format)?;
    let is_empty = fs::metadata(&options.output).map_or(true, |file| file.len() == 0);
    let report = read_report(&options.output);
    // perf passes on the exit status of the command, which may fail and still be worth a report.
    if !status.success() {
        let has_no_samples = match &report {
            Ok(report) => report.total.samples == 0,
            // perf leaves an unfinished file if it cannot start the command.
            Err(_) => is_empty || status.code() == Some(PERF_ERROR_STATUS),
        };
        if has_no_samples {
            bail!("nothing was recorded: perf record ended with {status}");
        }
        if let Some(code) = status.code() {
            eprintln!("ibstool: the recording ended with exit status {code}");
        }
    }
    Ok(report)
}

/// Adds what the recording itself does not show.
fn add_context(report: &mut Report, options: &Options) {
    let command = options.command.join(" ".as_ref());
    report.command = (!command.is_empty()).then(|| sanitize_text(&command.to_string_lossy()));
    if options.heap && report.allocations == 0 {
        report.notes.retain(|note| !note.contains("--heap"));
        let note = "No allocation was traced. --heap needs a dynamically linked program that \
                    calls the malloc of a shared library.";
        report.notes.push(note.into());
    }
}

pub fn profile(options: &Options, format: Format) -> Result<bool> {
    let paths = [&*options.output, &heap::get_log_path(&options.output)];
    paths.into_iter().try_for_each(check_output_path)?;
    options.report.validate(&options.output)?;
    let event = EventChoice::select(options.period, options.all_cpus)?;

    let backup = Backup::create(&paths)?;
    match record_and_analyze(options, &event, format) {
        Ok(report) => {
            backup.keep();
            let mut report = report?;
            add_context(&mut report, options);
            options.report.print_report(&report, format)
        }
        Err(error) => {
            for path in paths.into_iter().filter(|path| path.exists()) {
                fs::remove_file(path)?;
            }
            backup.restore()?;
            Err(error)
        }
    }
}
