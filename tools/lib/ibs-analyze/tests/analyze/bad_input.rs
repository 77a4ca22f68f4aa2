// SPDX-License-Identifier: GPL-2.0

//! Files that are not complete IBS recordings, and seeded mutation fuzzing.

use crate::{heap::trace_program, writer::*};
use ibs_analyze::{heap::MAX_LOG_SIZE, render_html, Report};
use perf_events::field;
use std::{env, fs};

const DATA_SIZE_BYTES: std::ops::Range<usize> = 48..56;

#[track_caller]
fn assert_rejected(bytes: &[u8], expected: &str) {
    let error = analyze_bytes(&create_test_directory(), bytes)
        .err()
        .expect("an error");
    let message = format!("{error:#}");
    assert!(
        message.contains("perf.data: ") && message.contains(expected),
        "{message}"
    );
}

fn create_recording() -> Writer {
    let mut writer = Writer::new(MEMORY_FIELDS | field::RAW);
    writer.add_mapping(PID, [0x1000, 0x2000, 0], "x", "/bin/sh");
    writer.add_mapping(PID, [0x8000, 0x9000, 0], "", "//anon");
    writer.add_fork(200, PID);
    writer.add_exec(200);
    for cpu in [0, 1].repeat(4) {
        let store = create_access(STORE, 0x8000, 0);
        writer.add_samples(
            1,
            Sample {
                cpu,
                tid: cpu + 1,
                ..store
            },
        );
        writer.add_samples(1, create_access(DRAM, 0x8100, 300));
        writer.finish_round();
    }
    writer
}

#[test]
fn each_kind_of_bad_file_has_its_message() {
    assert_rejected(b"", "the file is empty");
    assert_rejected(b"# perf report output\n", "not a perf.data file");
    let mut writer = create_recording();
    let mut unfinished = writer.encode();
    unfinished[DATA_SIZE_BYTES].fill(0);
    assert_rejected(&unfinished, "perf record is still running, or was killed");
    writer.pmu_name = "cpu";
    assert_rejected(
        &writer.encode(),
        r#"no IBS event was recorded, only ["cpu//"]"#,
    );
}

#[test]
fn truncation_is_detected_at_any_length() {
    let bytes = create_recording().encode();
    for length in (8..bytes.len()).rev().step_by(7) {
        assert_rejected(&bytes[..length], "the file is truncated");
    }
}

/// Set `AMD_IBS_FUZZ_CASES` for a longer run.
fn list_seeds() -> std::ops::Range<u64> {
    0..env::var("AMD_IBS_FUZZ_CASES").map_or(100, |count| count.parse().unwrap())
}

/// Changes a few bits, or replaces a few aligned words with boundary values.
fn mutate_bytes(original: &[u8], seed: u64) -> Vec<u8> {
    let (mut bytes, mut rng) = (original.to_vec(), fastrand::Rng::with_seed(seed));
    for _ in 0..rng.usize(1..6) {
        let index = rng.usize(..bytes.len() / 8 * 8);
        let value = rng
            .choice([0, 1, 1 << 63, u64::MAX, u64::MAX - 63])
            .unwrap();
        match rng.bool() {
            true => bytes[index] ^= 1 << rng.u8(..8),
            false => bytes[index / 8 * 8..][..8].copy_from_slice(&u64::to_le_bytes(value)),
        }
    }
    bytes
}

fn check_report(report: &Report) {
    let shares = report.functions.iter().map(|row| row.figures.latency_share);
    let sum: f64 = shares.sum();
    assert!(
        sum == 0.0 || (sum - 1.0).abs() < 1e-9,
        "the shares add up to {sum}"
    );
    let text = report.to_string();
    assert!(
        !text.contains(|c: char| c.is_control() && c != '\n'),
        "{text:?}"
    );
    assert!(
        text.lines()
            .all(|line| textwrap::core::display_width(line) <= 100),
        "{text}"
    );
    render_html(report).unwrap();
}

#[test]
fn fuzz_records() {
    let (directory, mut writer) = (create_test_directory(), create_recording());
    let (original, mut report_count) = (writer.data.clone(), 0);
    for seed in list_seeds() {
        writer.data = mutate_bytes(&original, seed);
        if let Ok(report) = analyze_bytes(&directory, &writer.encode()) {
            check_report(&report);
            report_count += 1;
        }
    }
    assert!(
        report_count > list_seeds().end / 2,
        "only {report_count} files were readable"
    );
}

#[test]
fn fuzz_header() {
    let (directory, original) = (create_test_directory(), create_recording().encode());
    let (header, rest) = original.split_at(104);
    for seed in list_seeds() {
        let result = analyze_bytes(&directory, &[&mutate_bytes(header, seed), rest].concat());
        result.iter().for_each(check_report);
    }
}

#[test]
fn fuzz_heap_log() {
    let (mut program, log_path) = trace_program(MAX_LOG_SIZE);
    // Without the binary, no case spends time on DWARF.
    fs::remove_file(&program.path).unwrap();
    program.add_loads(1, "get_price", "create_first", 8);
    program.add_loads(1, "get_price", "create_vector", 8);
    let original = fs::read(&log_path).unwrap();
    // Each case reads the symbols of the C and C++ libraries, which is slow.
    for seed in list_seeds().take(list_seeds().count() / 4) {
        fs::write(&log_path, mutate_bytes(&original, seed)).unwrap();
        check_report(&program.analyze());
    }
}
