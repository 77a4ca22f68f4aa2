// SPDX-License-Identifier: GPL-2.0

//! Shares, the histogram, findings and notes.

use crate::writer::*;
use ibs::uapi::mem::*;
use ibs_analyze::{FindingKind, Level, Report};
use perf_events::{field, sys};

const PAGE_WALK: u64 = L1_HIT | TLB_L2 | TLB_MISS;
const MISPREDICTED_BRANCH: Sample = Sample {
    registers: [3 << 36, 0, 0],
    ..OP
};

fn list_findings(groups: &[(usize, Sample)]) -> Vec<FindingKind> {
    let mut writer = Writer::new(MEMORY_FIELDS | field::RAW);
    groups
        .iter()
        .for_each(|&(count, sample)| writer.add_samples(count, sample));
    writer
        .analyze()
        .findings
        .iter()
        .map(|finding| finding.kind)
        .collect()
}

fn list_objects(report: &Report) -> Vec<(&str, u64)> {
    let objects = report.objects.iter();
    objects
        .map(|object| (&*object.name, object.figures.samples))
        .collect()
}

#[test]
fn samples_are_weighted_by_period_and_latency() {
    let mut writer = Writer::new(MEMORY_FIELDS);
    writer.add_mapping(PID, [0x1000, 0x2000, 0], "x", "/absent/first");
    writer.add_mapping(PID, [0x2000, 0x3000, 0], "x", "/absent/second");
    writer.add_samples(
        100,
        Sample {
            period: 10,
            ..create_access(L2_HIT, 8, 10)
        },
    );
    writer.add_samples(
        50,
        Sample {
            period: 10,
            ..create_access(DRAM, 8, 300)
        },
    );
    writer.add_samples(
        2,
        Sample {
            ip: 0x2000,
            period: 1000,
            ..create_access(DRAM, 8, 320)
        },
    );
    writer.add_samples(7, create_access(L1_HIT, 8, 0));
    writer.add_samples(9, create_access(DRAM | OP_PFETCH, 8, 900));
    let report = writer.analyze();

    let [second, first] = &report.functions[..] else {
        panic!("expected two functions")
    };
    assert_eq!(second.binary, "second");
    assert_near(second.figures.latency_share, 0.8);
    assert_near(first.figures.latency_share, 0.2);
    assert_eq!(
        (first.figures.samples, first.figures.miss_samples),
        (166, 150)
    );
    let levels = Vec::from_iter(
        first
            .figures
            .levels
            .iter()
            .map(|part| (part.level, part.share)),
    );
    assert_eq!(
        levels,
        [(Level::L1, 0.0), (Level::L2, 0.0625), (Level::Dram, 0.9375)]
    );

    let buckets = Vec::from_iter(report.histogram.iter().map(|b| (b.min_latency, b.samples)));
    assert_eq!(
        buckets,
        [(1, 100), (16, 0), (32, 0), (64, 0), (128, 0), (256, 52)]
    );
    assert_near(report.histogram[5].load_share, 2500.0 / 3500.0);
}

#[test]
fn findings_are_ranked_by_cost() {
    let findings = list_findings(&[
        (1000, OP),
        (20, create_access(DRAM, 8, 300)),
        (20, create_access(DRAM | REMOTE, 8, 600)),
        (100, create_access(PAGE_WALK, 8, 0)),
        (500, MISPREDICTED_BRANCH),
    ]);
    use FindingKind::*;
    assert_eq!(findings, [RemoteNuma, Mispredictions, Dram, Tlb]);
}

#[test]
fn small_costs_and_few_samples_are_no_finding() {
    let dram = create_access(DRAM, 8, 300);
    assert_eq!(
        list_findings(&[(30_000, OP), (20, dram), (20, MISPREDICTED_BRANCH)]),
        []
    );
    assert_eq!(list_findings(&[(19, dram)]), []);
    let huge_page_walk = Sample {
        page_size: 2 << 20,
        ..create_access(PAGE_WALK, 8, 0)
    };
    assert_eq!(list_findings(&[(100, huge_page_walk)]), []);
}

#[test]
fn raw_registers_replace_missing_fields() {
    // A load with a valid address that missed L1 and L2, and waited 700 cycles for remote DRAM.
    let data3 = 1 | (1 << 7) | (1 << 17) | (1 << 20) | (700 << 32);
    let mut writer = Writer::new(field::RAW);
    writer.add_mapping(PID, [0x8000, 0x9000, 0], "", "[heap]");
    writer.add_samples(
        30,
        Sample {
            registers: [0, 0x13, data3],
            address: 0x8008,
            ..OP
        },
    );
    let report = writer.analyze();
    assert_eq!(report.findings[0].kind, FindingKind::RemoteNuma);
    assert_near(report.total.mean_latency, 700.0);
    assert_eq!(list_objects(&report), [("[heap]", 30)]);
}

#[test]
fn a_recording_without_latency_is_ranked_by_period() {
    let mut writer = Writer::new(0);
    writer.add_mapping(PID, [0x2000, 0x3000, 0], "x", "/absent/program");
    writer.add_samples(3, OP);
    writer.add_samples(
        1,
        Sample {
            ip: 0x2000,
            period: 9000,
            ..OP
        },
    );
    let report = writer.analyze();
    assert_eq!(report.functions[0].binary, "program");
    assert_near(report.functions[0].figures.sample_share, 0.75);
    assert_has_note(&report, "no latency");
    assert_has_note(&report, "Too few samples (4)");
    assert!(report.to_string().contains("75.0%"));
}

#[test]
fn lost_and_throttled_samples_are_reported() {
    let mut writer = Writer::new(MEMORY_FIELDS);
    writer.add_record(sys::PERF_RECORD_LOST, 0, &[0, 30], None);
    writer.add_record(sys::PERF_RECORD_LOST, 0, &[0, 12], None);
    writer.add_record(sys::PERF_RECORD_LOST_SAMPLES, 0, &[42], None);
    writer.add_record(sys::PERF_RECORD_THROTTLE, 0, &[0, 0, 0], None);
    let report = writer.analyze();
    assert_has_note(&report, "42 samples were lost");
    assert_has_note(&report, "throttled sampling 1 time");
}

#[test]
fn mappings_follow_fork_exec_and_replacement() {
    let mut writer = Writer::new(MEMORY_FIELDS);
    let load = create_access(DRAM, 0x8000, 300);
    writer.add_mapping(PID, [0x8000, 0x9000, 0], "", "/old");
    writer.add_fork(200, PID);
    writer.add_mapping(PID, [0x7000, 0xa000, 0], "", "[stack]");
    writer.add_samples(4, load);
    writer.add_samples(3, Sample { pid: 200, ..load });
    writer.add_exec(200);
    writer.add_samples(2, Sample { pid: 200, ..load });
    writer.add_samples(
        1,
        Sample {
            address: !0xfff,
            ..load
        },
    );
    let expected = [
        ("[stack]", 4),
        ("old", 3),
        ("[unrecorded mapping]", 2),
        ("[kernel]", 1),
    ];
    assert_eq!(list_objects(&writer.analyze()), expected);
}
