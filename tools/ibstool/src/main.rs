// SPDX-License-Identifier: GPL-2.0

//! Inspects, explains and tests AMD Instruction-Based Sampling, on real hosts and in the VM.

mod backup;
mod commands;
mod cpu_option;
mod cpu_signature;
mod data_src;
mod event_syntax;
mod host;
mod manual;
mod output;
mod register;
#[cfg(test)]
mod tests;

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};
use commands::{analyze, bench, decode, events, explain, info, profile, report, selftest, stress};
use output::Format;
use std::{io, process::ExitCode};

/// Inspect, explain and test AMD Instruction-Based Sampling (IBS)
#[derive(Parser)]
#[command(
    name = "ibstool",
    version,
    after_help = "\
The exit status is 0 on success, 1 for a negative result (IBS is unavailable, an event is refused,
a test fails), and 2 for an error that prevented the command from running."
)]
struct Arguments {
    /// Print JSON instead of text
    #[arg(long, global = true, display_order = 100)]
    json: bool,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Profile(profile::Options),
    Analyze(analyze::Options),
    /// Show this machine's IBS features, the active driver and its counters, and why IBS is unavailable
    Info,
    Events(events::Options),
    Explain(explain::Options),
    Decode(decode::Options),
    Selftest(selftest::Options),
    Stress(stress::Options),
    Bench(bench::Options),
    Report(report::Options),
    /// Print the manual page
    #[command(hide = true)]
    Man,
    /// Print the completions for a shell
    #[command(hide = true)]
    Completions {
        shell: clap_complete::Shell,
    },
}

fn run(Arguments { json, command }: Arguments) -> Result<bool> {
    let format = if json { Format::Json } else { Format::Text };
    match command {
        Command::Profile(options) => profile::profile(&options, format),
        Command::Analyze(options) => analyze::analyze(&options, format),
        Command::Info => format.print(&info::collect_info()?),
        Command::Events(options) => format.print(&events::list_events(&options)?),
        Command::Explain(options) => format.print(&explain::explain_events(
            &options,
            explain::Limits::detect()?,
        )?),
        Command::Decode(options) => format.print(&decode::decode_registers(&options)?),
        Command::Selftest(options) => selftest::run_and_print(&options, format),
        Command::Stress(options) => format.print(&stress::run(&options)?),
        Command::Bench(options) => format.print(&bench::run(&options)?),
        Command::Report(options) => report::write(&options, format),
        Command::Man => manual::print_man_page(Arguments::command()).map(|()| true),
        Command::Completions { shell } => {
            manual::print_completions(Arguments::command(), shell).map(|()| true)
        }
    }
}

fn main() -> ExitCode {
    let result = match Arguments::try_parse() {
        Ok(arguments) => run(arguments),
        Err(error) if error.use_stderr() => error.exit(),
        // For --help and --version, `exit` would ignore a failed write.
        Err(help) => help.print().map(|()| true).map_err(Into::into),
    };
    match result {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::FAILURE,
        Err(error) => {
            let kind = error.downcast_ref().map(io::Error::kind);
            if kind != Some(io::ErrorKind::BrokenPipe) {
                eprintln!("ibstool: {error:#}");
            }
            ExitCode::from(2)
        }
    }
}
