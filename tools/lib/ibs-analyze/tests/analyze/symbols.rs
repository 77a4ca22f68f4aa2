// SPDX-License-Identifier: GPL-2.0

//! Function names, source lines, global variables, and binaries that lack them.

use crate::program::{run_command, Program, SOURCE};
use crate::writer::*;
use ibs_analyze::{render_html, ObjectKind};
use std::{fs, process::Command};

const FUNCTION: &str = "shop::get_price(long const*)";

fn record_program(name: &str, function: &str) -> Program {
    let mut program = Program::run(create_test_directory(), name, &[]);
    // This far into .bss, the address is in an anonymous mapping.
    program.add_loads(30, function, "totals", 0x7_0008);
    program
}

fn find_location(comment: &str) -> String {
    let index = SOURCE.lines().position(|line| line.ends_with(comment));
    format!("program.cpp:{}", index.unwrap() + 1)
}

#[test]
fn code_and_globals_are_named() {
    let report = record_program("shop", "get_price").analyze();
    assert_eq!(report.functions[0].name, FUNCTION);
    let frames = report.lines[0].frames.iter();
    let frames = Vec::from_iter(frames.map(|frame| (&*frame.function, frame.location.clone())));
    let expected = [
        ("read_price", find_location("innermost line")),
        (FUNCTION, find_location("calling line")),
    ];
    assert_eq!(frames, expected);
    let object = &report.objects[0];
    assert_eq!(
        (object.kind, &*object.name),
        (ObjectKind::Global, "shop::totals (shop)")
    );
    assert_eq!(object.offsets[0].label, "+0x70000..0x78000");
}

#[test]
fn a_stripped_binary_gets_addresses_or_its_debug_file() {
    let program = record_program("shop", "get_price");
    let objcopy = |options: &[&str]| {
        run_command(
            Command::new("objcopy")
                .args(options)
                .current_dir(&program.directory),
        );
    };
    objcopy(&["--only-keep-debug", "shop", "shop.debug"]);
    objcopy(&["--strip-all", "shop"]);
    let report = program.analyze();
    assert_eq!(report.functions[0].name, "[no symbol]");
    assert!(report.lines[0].frames[0].location.starts_with("shop+0x"));
    assert_has_note(&report, "shop, without symbols: it is stripped");

    objcopy(&["--add-gnu-debuglink=shop.debug", "shop"]);
    let report = program.analyze();
    assert_eq!(report.functions[0].name, FUNCTION);
    assert_eq!(
        report.lines[0].frames[0].location,
        find_location("innermost line")
    );
}

#[test]
fn a_replaced_or_missing_binary_gives_no_names() {
    let program = record_program("shop", "get_price");
    fs::copy("/bin/sh", &program.path).unwrap();
    assert_has_note(&program.analyze(), "build ID differs");
    fs::remove_file(&program.path).unwrap();
    let report = program.analyze();
    assert_has_note(&report, "not on this machine");
    assert_near(report.functions[0].figures.latency_share, 1.0);
}

#[test]
fn markup_and_escapes_in_names_stay_text() {
    let name = format!("<img src=x>\x1b]0;\u{9b}\u{202e}{}", "表".repeat(70));
    let report = record_program(&name, "hostile").analyze();
    assert_eq!(
        report.functions[0].name,
        r"<script>alert(1)</script>\u{1b}[2J"
    );

    let (text, page) = (report.to_string(), render_html(&report).unwrap());
    for output in [&text, &page] {
        assert!(!output.contains(['\x1b', '\u{9b}', '\u{202e}']), "{output}");
    }
    assert!(
        text.lines()
            .all(|line| textwrap::core::display_width(line) <= 100),
        "{text}"
    );
    assert!(page.contains("&lt;script&gt;alert(1)") && page.contains("&lt;img src=x&gt;"));
    assert!(!page.contains("<script>alert") && !page.contains("<img"));
}
