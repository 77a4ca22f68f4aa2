// SPDX-License-Identifier: GPL-2.0

//! The preload library, its log, and the attribution of samples to allocations.

use crate::{program::Program, writer::*};
use ibs_analyze::heap::{self, LogFile};
use ibs_analyze::{ObjectKind, Report};
use std::{fs, path::PathBuf};

const LOG_ID: u64 = 7;

pub fn trace_program(log_size: u64) -> (Program, PathBuf) {
    let directory = create_test_directory();
    let (library_path, log_path) = (
        directory.join(heap::format_library_name(LOG_ID)),
        directory.join("perf.data.heap"),
    );
    fs::write(&library_path, heap::LIBRARY).unwrap();
    let log = LogFile::create(&log_path, LOG_ID, log_size).unwrap();
    let prefix = heap::build_command_prefix(&library_path, &log_path);
    let program = Program::run(directory, "shop", &prefix);
    log.finish().unwrap();
    (program, log_path)
}

/// Returns the allocating function and the first offset of each object, or "-" and 0.
fn list_sites(report: &Report) -> Vec<(&str, u64)> {
    (report.objects.iter())
        .map(|object| match object.kind {
            ObjectKind::Allocation => (
                object.name.split(' ').nth(2).unwrap(),
                object.offsets[0].offset,
            ),
            _ => ("-", 0),
        })
        .collect()
}

#[test]
fn each_allocator_gives_its_call_site_and_the_offset() {
    let (mut program, _) = trace_program(heap::MAX_LOG_SIZE);
    let expected = [
        ("create_zeroed", 199),
        ("create_aligned", 0),
        ("create_resized", 2000),
        ("create_object", 128),
        ("create_vector", 0x3_0000),
    ];
    for (index, (site, offset)) in expected.into_iter().enumerate() {
        program.add_loads(10 - index, "get_price", site, offset);
    }
    let report = program.analyze();
    assert_eq!(list_sites(&report), expected);
    assert_eq!(report.command.as_deref(), program.path.to_str());
}

#[test]
fn a_reused_address_belongs_to_the_allocation_of_its_time() {
    let (mut program, _) = trace_program(heap::MAX_LOG_SIZE);
    assert_eq!(
        program.values["create_first"].0,
        program.values["create_second"].0
    );
    program.add_loads(3, "get_price", "create_first", 8);
    program.add_loads(2, "get_price", "freed", 8);
    program.add_loads(1, "get_price", "create_second", 16);
    assert_eq!(
        list_sites(&program.analyze()),
        [("create_first", 8), ("-", 0), ("create_second", 16)]
    );
}

#[test]
fn a_forked_child_has_its_own_and_its_parents_allocations() {
    let (mut program, _) = trace_program(heap::MAX_LOG_SIZE);
    let ((child_pid, fork_time), (address, time)) = (
        program.values["child_pid"],
        program.values["child_allocation"],
    );
    program.writer.time = fork_time;
    program
        .writer
        .add_fork(child_pid as u32, program.values["pid"].0 as u32);
    program.writer.time = time;
    for (count, address) in [(2, address), (1, program.values["create_second"].0)] {
        let load = create_access(DRAM, address, 300);
        program.writer.add_samples(
            count,
            Sample {
                pid: child_pid as u32,
                ..load
            },
        );
    }
    assert_eq!(
        list_sites(&program.analyze()),
        [("create_first", 0), ("create_second", 0)]
    );
}

#[test]
fn a_full_log_attributes_nothing_after_its_end() {
    let (mut program, _) = trace_program(256);
    program.add_loads(1, "get_price", "create_vector", 0);
    let report = program.analyze();
    assert_eq!(list_sites(&report), [("-", 0)]);
    assert_has_note(&report, "incomplete");
}

#[test]
fn a_missing_or_foreign_log_is_reported() {
    let (program, log_path) = trace_program(heap::MAX_LOG_SIZE);
    fs::remove_file(&log_path).unwrap();
    assert_has_note(&program.analyze(), "it does not exist");
    LogFile::create(&log_path, LOG_ID + 1, 4096).unwrap();
    assert_has_note(&program.analyze(), "another recording");
}
