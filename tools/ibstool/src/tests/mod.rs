// SPDX-License-Identifier: GPL-2.0

//! Tests of the commands that need no IBS. None of them opens an event.

mod decode;
mod explain;
mod fuzz;
mod info;

use crate::{
    commands::{
        decode::decode_registers,
        events::list_events,
        explain::{explain_events, Limits},
    },
    cpu_signature::{CpuSignature, PRESETS},
    output::{CommandOutput, Format},
    Arguments, Command,
};
use anyhow::Result;
use clap::{CommandFactory, Parser};
use serde_json::Value;

/// Runs a command line, and returns whether it exits with status 0, and its text output.
fn try_run(arguments: &[&str], limits: Limits) -> Result<(bool, String)> {
    fn render(output: impl CommandOutput) -> Result<(bool, String)> {
        serde_json::from_str::<Value>(&Format::Json.render(&output)?)?;
        Ok((output.is_success(), Format::Text.render(&output)?))
    }
    match Arguments::try_parse_from(["ibstool"].iter().chain(arguments))?.command {
        Command::Events(options) => render(list_events(&options)?),
        Command::Explain(options) => render(explain_events(&options, limits)?),
        Command::Decode(options) => render(decode_registers(&options)?),
        _ => unreachable!("that command needs IBS"),
    }
}

fn run(line: &str) -> Result<(bool, String)> {
    try_run(&Vec::from_iter(line.split(' ')), Limits::PRIVILEGED)
}

#[track_caller]
fn assert_output(line: &str, expected_success: bool, expected_texts: &[&str]) {
    assert_output_with_limits(line, Limits::PRIVILEGED, expected_success, expected_texts);
}

#[track_caller]
fn assert_output_with_limits(
    line: &str,
    limits: Limits,
    expected_success: bool,
    expected_texts: &[&str],
) {
    let (is_success, text) = try_run(&Vec::from_iter(line.split(' ')), limits).unwrap();
    assert_eq!(is_success, expected_success, "{line}:\n{text}");
    for expected in expected_texts {
        assert!(
            text.contains(expected),
            "{line}: no '{expected}' in:\n{text}"
        );
    }
}

#[test]
fn arguments_are_consistent() {
    Arguments::command().debug_assert();
}

#[test]
fn presets_are_those_of_run_vm() {
    let script = include_str!("../../../../scripts/run-vm");
    for (name, numbers) in PRESETS {
        assert!(script.contains(&format!("[{name}]={numbers}\n")), "{name}");
        assert_eq!(
            name.to_uppercase()
                .parse::<CpuSignature>()
                .unwrap()
                .to_string(),
            numbers
        );
    }
}

#[test]
fn bad_input_is_named() {
    for (line, cause) in [
        ("explain --cpu zen5 ibs_op", "write ibs_op//"),
        ("explain --cpu zen5 ibs_op/ldlat=256", "before and after"),
        ("explain --cpu zen5 ibs_op/ldlat=x/", "not a number"),
        ("explain --cpu zen5 ibs_op/ldlat/", "ldlat needs a value"),
        ("explain --cpu zen5 ibs_op// -F 0", "above 0, or 'max'"),
        ("explain --cpu zen5", "<EVENTS>"),
        ("explain --cpu zen5 ibs_op/LDLAT=128/", "no term 'LDLAT'"),
        ("explain --cpu zen5 ibs_op/swfilt=2/", "maximum is 1"),
        ("explain --cpu zen5 ibs_op/ldlat=4096/", "maximum is 4095"),
        (
            "explain --cpu zen5 ibs_fetch/mem-loads/",
            "no term 'mem-loads'",
        ),
        ("explain --cpu zen5 ibs_op//x", "'x' is not a modifier"),
        ("explain --cpu zen5 {ibs_op//", "never closed"),
        ("explain --cpu zen5 cycles", "only as cycles:p"),
        ("explain --cpu zen5 instructions:p", "not an IBS event"),
        ("explain --cpu zen5 ibs_op// -j all", "'all' is none of"),
        ("events --cpu zen7", "zen1 to zen6"),
        ("events --cpu 0x1a:0x100:1", "the model must be"),
        ("events --cpu 0x15:0x60:0x7ff", "older than Zen"),
        ("events --cpu 0x1a:2:0", "without IBS"),
        ("decode --cpu zen5 12", "REGISTER=VALUE"),
        ("decode --cpu zen5 IbsOpCtl=1 2", "REGISTER=VALUE"),
        (
            "decode --cpu zen5 ibs_op_ctl: 1 En 1 IbsOpDat=2",
            "no such register",
        ),
        ("decode --cpu zen5 ibs_op_ctl:", "1 to 16 hex digits"),
        ("decode --cpu zen5 rax=1", "no such register"),
        (
            "decode --cpu zen5 IbsOpCtl=10000000000000000",
            "16 hex digits",
        ),
        ("decode --cpu zen5 IbsOpCtl=1 0xc0011033=2", "given twice"),
    ] {
        let error = format!("{:#}", run(line).expect_err(line));
        assert!(error.contains(cause), "{line}: {error}");
    }
}

#[test]
fn events_follow_the_cpu() {
    let has = |cpu: &str, name| {
        run(&format!("events --cpu {cpu}"))
            .unwrap()
            .1
            .contains(name)
    };
    assert!(has("zen5", "ibs_ic_miss") && has("zen5", "ex_ret_brn_misp"));
    assert!(!has("zen3", "ibs_ic_miss") && has("zen3", "ibs_ic_l2_miss"));
    assert!(!has("0x19:0x44:0x3fd", "ibs_fetch"));
}
