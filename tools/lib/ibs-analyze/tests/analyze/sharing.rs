// SPDX-License-Identifier: GPL-2.0

//! Shared cache lines. No sample here has the HITM bit, as on Zen 3.

use crate::writer::*;
use ibs_analyze::{FindingKind, Report, Sharing};
use perf_events::field;

const LINE: u64 = 0x8000;

/// Returns an 8-byte store by the thread on `cpu`.
fn create_store(cpu: u32, offset: u64) -> Sample {
    let registers = [0, 0, 4 << 22];
    Sample {
        cpu,
        tid: PID + cpu,
        registers,
        ..create_access(STORE, LINE + offset, 0)
    }
}

fn analyze_cycle(mut writer: Writer, samples: &[Sample]) -> Report {
    for _ in 0..50 {
        writer.add_samples(10, OP);
        samples
            .iter()
            .for_each(|&sample| writer.add_samples(1, sample));
    }
    writer.analyze()
}

fn classify_lines(samples: &[Sample]) -> (Vec<Sharing>, Vec<FindingKind>) {
    let report = analyze_cycle(Writer::new(MEMORY_FIELDS | field::RAW), samples);
    let kinds = report.findings.iter().map(|finding| finding.kind).collect();
    (
        report.cache_lines.iter().map(|line| line.sharing).collect(),
        kinds,
    )
}

#[test]
fn false_sharing_lists_offsets_and_cpus() {
    let report = analyze_cycle(
        Writer::new(MEMORY_FIELDS),
        &[create_store(0, 0), create_store(1, 8)],
    );
    assert_eq!(report.findings[0].kind, FindingKind::FalseSharing);
    let line = &report.cache_lines[0];
    assert_eq!(
        (&*line.address, &*line.writer_cpus, line.writer_changes),
        ("0x8000", &[0, 1][..], 99)
    );
    let accesses = Vec::from_iter(
        line.accesses
            .iter()
            .map(|a| (a.offset, &*a.cpus, a.store_samples)),
    );
    assert_eq!(accesses, [(0, &[0][..], 50), (8, &[1][..], 50)]);
}

#[test]
fn overlapping_bytes_are_true_sharing() {
    let expected = (vec![Sharing::True], vec![FindingKind::TrueSharing]);
    assert_eq!(
        classify_lines(&[create_store(0, 8), create_store(1, 8)]),
        expected
    );
    assert_eq!(
        classify_lines(&[create_store(0, 8), create_store(1, 12)]),
        expected
    );
    let stores = [create_store(0, 0), create_store(1, 0), create_store(0, 32)];
    assert_eq!(classify_lines(&stores).0, [Sharing::Mixed]);
}

#[test]
fn a_reader_beside_a_writer_is_false_sharing() {
    let load = Sample {
        data_src: L2_HIT,
        latency: 100,
        ..create_store(1, 32)
    };
    let expected = (vec![Sharing::False], vec![FindingKind::FalseSharing]);
    assert_eq!(classify_lines(&[create_store(0, 0), load]), expected);
}

#[test]
fn lines_without_concurrent_users_are_not_reported() {
    let first = create_store(0, 0);
    let second = create_store(1, 8);
    let padded = create_store(1, 64);
    let migrated = Sample {
        tid: first.tid,
        ..second
    };
    let time_sliced = Sample {
        cpu: first.cpu,
        ..second
    };
    let other_process = Sample { pid: 200, ..second };
    for other in [padded, migrated, time_sliced, other_process] {
        assert_eq!(classify_lines(&[first, other]), (vec![], vec![]));
    }

    let mut writer = Writer::new(MEMORY_FIELDS);
    for &store in [first, second].iter().cycle().take(100) {
        writer.add_samples(1, store);
        writer.time += 1_000_000_000;
    }
    assert!(writer.analyze().cache_lines.is_empty());
}

#[test]
fn processes_share_lines_through_shared_mappings() {
    let mut writer = Writer::new(MEMORY_FIELDS);
    writer.add_mapping(PID, [LINE, LINE + 0x1000, 0], "s", "/dev/shm/counters");
    writer.add_mapping(
        200,
        [LINE + 0x1000, LINE + 0x2000, 0],
        "s",
        "/dev/shm/counters",
    );
    let stores = [
        create_store(0, 0),
        Sample {
            pid: 200,
            ..create_store(1, 0x1008)
        },
    ];
    let line = &analyze_cycle(writer, &stores).cache_lines[0];
    assert_eq!((&*line.object, line.sharing), ("counters", Sharing::False));
}
