// SPDX-License-Identifier: GPL-2.0

//! Writes perf.data files, as tools/perf/Documentation/perf.data-file-format.txt describes them.

use ibs::uapi::mem::*;
use ibs_analyze::{analyze_file, Report};
use indicatif::ProgressBar;
use perf_events::{field, sys};
use std::path::{Path, PathBuf};
use std::{fs, thread};

pub const PID: u32 = 100;
pub const L1_HIT: u64 = OP_LOAD | LVLNUM_L1;
pub const L2_HIT: u64 = OP_LOAD | LVLNUM_L2;
pub const DRAM: u64 = OP_LOAD | LVLNUM_RAM;
pub const STORE: u64 = OP_STORE | LVLNUM_L1;

const IBS_OP_TYPE: u32 = 11;
const ATTR_SIZE: u64 = 64;
const HEADER_SIZE: u64 = 104;
const COUNT_OPS: u64 = 1 << 19;
const SAMPLE_ID_ALL: u64 = 1 << 18;
const FINISHED_ROUND: u32 = 68;
const REQUIRED_FIELDS: u64 = field::IP | field::TID | field::TIME | field::CPU | field::PERIOD;
pub const MEMORY_FIELDS: u64 =
    field::ADDR | field::WEIGHT | field::DATA_SRC | field::DATA_PAGE_SIZE;

#[derive(Clone, Copy)]
pub struct Sample {
    pub ip: u64,
    pub pid: u32,
    pub tid: u32,
    pub cpu: u32,
    pub period: u64,
    pub address: u64,
    pub latency: u64,
    pub data_src: u64,
    pub page_size: u64,
    /// IbsOpData, IbsOpData2 and IbsOpData3.
    pub registers: [u64; 3],
}

/// An op that does not access memory.
pub const OP: Sample = Sample {
    ip: 0x1000,
    pid: PID,
    tid: PID,
    cpu: 0,
    period: 1000,
    address: 0,
    latency: 0,
    data_src: OP_NA,
    page_size: 4096,
    registers: [0; 3],
};

pub fn create_access(data_src: u64, address: u64, latency: u64) -> Sample {
    Sample {
        data_src,
        address,
        latency,
        ..OP
    }
}

pub struct Writer {
    pub pmu_name: &'static str,
    pub command: Vec<String>,
    /// The time of the next record, which then advances by a microsecond.
    pub time: u64,
    pub data: Vec<u8>,
    fields: u64,
}

fn encode_words(words: &[u64]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}

fn encode_pair(low: u32, high: u32) -> u64 {
    u64::from(low) | (u64::from(high) << 32)
}

fn pad_string(text: &str) -> Vec<u8> {
    let mut bytes = text.as_bytes().to_vec();
    bytes.resize((text.len() + 1).next_multiple_of(8), 0);
    bytes
}

fn encode_string(text: &str) -> Vec<u8> {
    let bytes = pad_string(text);
    [&(bytes.len() as u32).to_le_bytes()[..], &bytes].concat()
}

/// Returns an empty directory that is named after the running test.
pub fn create_test_directory() -> PathBuf {
    let name = thread::current().name().unwrap().replace(':', "-");
    let directory = Path::new(env!("CARGO_TARGET_TMPDIR"))
        .join("ibs-analyze")
        .join(name);
    _ = fs::remove_dir_all(&directory);
    fs::create_dir_all(&directory).unwrap();
    directory
}

pub fn analyze_bytes(directory: &Path, bytes: &[u8]) -> anyhow::Result<Report> {
    let path = directory.join("perf.data");
    fs::write(&path, bytes)?;
    analyze_file(&path, &ProgressBar::hidden())
}

#[track_caller]
pub fn assert_near(actual: f64, expected: f64) {
    assert!(
        (actual - expected).abs() < 1e-9,
        "expected {expected}, got {actual}"
    );
}

#[track_caller]
pub fn assert_has_note(report: &Report, text: &str) {
    let notes = &report.notes;
    assert!(
        notes.iter().any(|note| note.contains(text)),
        "no note has {text:?}: {notes:#?}"
    );
}

impl Writer {
    pub fn new(fields: u64) -> Self {
        Self {
            pmu_name: "ibs_op",
            command: vec!["program".into()],
            time: 1,
            data: Vec::new(),
            fields: REQUIRED_FIELDS | fields,
        }
    }

    fn push_record(&mut self, record_type: u32, misc: u32, body: &[u8]) {
        let size = body.len() as u32 + 8;
        self.data
            .extend(encode_pair(record_type, misc | (size << 16)).to_le_bytes());
        self.data.extend(body);
        self.time += 1000;
    }

    pub fn add_record(&mut self, record_type: u32, misc: u32, words: &[u64], text: Option<&str>) {
        let sample_id = encode_words(&[encode_pair(PID, PID), self.time, 0]);
        let body = [
            encode_words(words),
            text.map(pad_string).unwrap_or_default(),
            sample_id,
        ];
        self.push_record(record_type, misc, &body.concat());
    }

    pub fn finish_round(&mut self) {
        self.push_record(FINISHED_ROUND, 0, &[]);
    }

    /// `permissions` is as in /proc/PID/maps. `range` is the start, the end and the file offset.
    pub fn add_mapping(&mut self, pid: u32, range: [u64; 3], permissions: &str, path: &str) {
        self.add_mapping_with_build_id(pid, range, permissions, path, &[]);
    }

    pub fn add_mapping_with_build_id(
        &mut self,
        pid: u32,
        [start, end, offset]: [u64; 3],
        permissions: &str,
        path: &str,
        build_id: &[u8],
    ) {
        let mut id = [0; 24];
        id[0] = build_id.len() as u8;
        id[4..4 + build_id.len()].copy_from_slice(build_id);
        let protection = if permissions.contains('x') { 5 } else { 3 };
        let flags = if permissions.contains('s') { 1 } else { 2 };
        let mut words = vec![encode_pair(pid, pid), start, end - start, offset];
        words.extend(
            id.chunks(8)
                .map(|bytes| u64::from_le_bytes(bytes.try_into().unwrap())),
        );
        words.push(encode_pair(protection, flags));
        let misc = sys::PERF_RECORD_MISC_USER | sys::PERF_RECORD_MISC_MMAP_BUILD_ID;
        self.add_record(sys::PERF_RECORD_MMAP2, misc, &words, Some(path));
    }

    pub fn add_fork(&mut self, pid: u32, parent_pid: u32) {
        let ids = encode_pair(pid, parent_pid);
        self.add_record(sys::PERF_RECORD_FORK, 0, &[ids, ids, self.time], None);
    }

    pub fn add_exec(&mut self, pid: u32) {
        let misc = sys::PERF_RECORD_MISC_COMM_EXEC;
        self.add_record(
            sys::PERF_RECORD_COMM,
            misc,
            &[encode_pair(pid, pid)],
            Some("program"),
        );
    }

    pub fn add_samples(&mut self, count: usize, sample: Sample) {
        const RAW_SIZE: u32 = 4 + 7 * 8;
        const ZEN5_CAPS: u32 = 0x81bff;
        let [data, data2, data3] = sample.registers;
        let raw = [
            encode_pair(RAW_SIZE, ZEN5_CAPS),
            0,
            sample.ip,
            data,
            data2,
            data3,
            sample.address,
            0,
        ];
        for _ in 0..count {
            let fields: [(u64, &[u64]); 10] = [
                (field::IP, &[sample.ip]),
                (field::TID, &[encode_pair(sample.pid, sample.tid)]),
                (field::TIME, &[self.time]),
                (field::ADDR, &[sample.address]),
                (field::CPU, &[sample.cpu.into()]),
                (field::PERIOD, &[sample.period]),
                (field::RAW, &raw),
                (field::WEIGHT, &[sample.latency]),
                (field::DATA_SRC, &[sample.data_src]),
                (field::DATA_PAGE_SIZE, &[sample.page_size]),
            ];
            let present = fields.iter().filter(|(bit, _)| self.fields & bit != 0);
            let body = Vec::from_iter(present.flat_map(|(_, words)| encode_words(words)));
            self.push_record(sys::PERF_RECORD_SAMPLE, sys::PERF_RECORD_MISC_USER, &body);
        }
    }

    pub fn encode(&self) -> Vec<u8> {
        let type_and_size = encode_pair(IBS_OP_TYPE, ATTR_SIZE as u32);
        let attr = encode_words(&[
            type_and_size,
            COUNT_OPS,
            1000,
            self.fields,
            0,
            SAMPLE_ID_ALL,
            0,
            0,
        ]);
        let arguments = ["perf", "record", "--"]
            .into_iter()
            .chain(self.command.iter().map(String::as_str));
        let mut command_line = (self.command.len() as u32 + 3).to_le_bytes().to_vec();
        command_line.extend(arguments.flat_map(encode_string));
        let event_name = encode_string(&format!("{}//", self.pmu_name));
        let event_counts = encode_words(&[encode_pair(1, ATTR_SIZE as u32)]);
        let pmu_counts = encode_words(&[encode_pair(1, IBS_OP_TYPE)]);
        // HEADER_CPUID, HEADER_CMDLINE, HEADER_EVENT_DESC and HEADER_PMU_MAPPINGS.
        let features = [
            (9, encode_string("AuthenticAMD,26,2,0")),
            (11, command_line),
            (
                12,
                [event_counts, attr.clone(), vec![0; 4], event_name].concat(),
            ),
            (16, [pmu_counts, encode_string(self.pmu_name)].concat()),
        ];

        let (entry_size, data_size) = (ATTR_SIZE + 16, self.data.len() as u64);
        let data_offset = HEADER_SIZE + entry_size;
        let feature_bits = features.iter().map(|(bit, _)| 1 << bit).sum();
        let mut file = b"PERFILE2".to_vec();
        file.extend(encode_words(&[
            HEADER_SIZE,
            entry_size,
            HEADER_SIZE,
            entry_size,
        ]));
        file.extend(encode_words(&[
            data_offset,
            data_size,
            0,
            0,
            feature_bits,
            0,
            0,
            0,
        ]));
        file.extend([&attr[..], &[0; 16], &self.data].concat());
        let mut offset = (file.len() + 16 * features.len()) as u64;
        for (_, section) in &features {
            file.extend(encode_words(&[offset, section.len() as u64]));
            offset += section.len() as u64;
        }
        file.extend(features.into_iter().flat_map(|(_, section)| section));
        file
    }

    pub fn analyze(&self) -> Report {
        analyze_bytes(&create_test_directory(), &self.encode()).unwrap()
    }
}
