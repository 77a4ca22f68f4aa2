// SPDX-License-Identifier: GPL-2.0

//! Iterates over the records of a perf.data file.

use super::layout::{check_layout, Layout};
use super::{metadata::Metadata, op::Op};
use anyhow::{ensure, Context, Result};
use byteorder::LittleEndian;
use indicatif::ProgressBar;
use linux_perf_data::linux_perf_event_reader::{
    CpuMode, EventRecord, Mmap2FileId, RawData, RawEventRecord, RecordType,
};
use linux_perf_data::{Feature, PerfFileReader, PerfFileRecord};
use perf_events::{sys, Sample};
use std::fs::{self, File};
use std::io::{self, BufReader, Seek};
use std::path::Path;

const RECORDS_PER_PROGRESS_UPDATE: u64 = 1 << 14;
const PROT_EXEC: u32 = 4;
const MAP_SHARED: u32 = 1;
/// The offset of `build_id_size` in the body of `PERF_RECORD_MMAP2`, and its maximum.
const BUILD_ID_SIZE_OFFSET: usize = 32;
const MAX_BUILD_ID_SIZE: u8 = 20;

pub struct MapRecord {
    pub pid: u32,
    pub start: u64,
    pub length: u64,
    pub file_offset: u64,
    pub path: Vec<u8>,
    pub build_id: Option<Vec<u8>>,
    /// 0 if the record has a build ID instead.
    pub inode: u64,
    pub is_executable: bool,
    pub is_shared: bool,
    pub is_kernel: bool,
}

pub enum Record {
    Sample(Op),
    /// The time of the record that follows, which changes a process.
    Time(u64),
    Map(MapRecord),
    Exec {
        pid: u32,
    },
    /// `parent_pid` is `None` for a task that was running before the recording began.
    Fork {
        pid: u32,
        tid: u32,
        parent_pid: Option<u32>,
    },
    Exit {
        pid: u32,
        tid: u32,
    },
    /// The kernel's count of records that did not fit in the ring buffer.
    LostRecords(u64),
    /// perf's total for one event, which includes those.
    LostSamples(u64),
    Throttle,
    Malformed,
}

pub struct Recording {
    pub metadata: Metadata,
    reader: PerfFileReader<BufReader<File>>,
    /// Shares its file offset with `reader`.
    file: File,
}

impl Recording {
    pub fn open(path: &Path) -> Result<Self> {
        const THREADS_HINT: &str = "perf record --threads is not supported";
        let file_type = fs::metadata(path)?.file_type();
        ensure!(!file_type.is_dir(), "it is a directory; {THREADS_HINT}");
        ensure!(file_type.is_file(), "not a regular file");
        let mut file = File::open(path)?;
        let layout = check_layout(&mut file)?;
        file.rewind()?;
        let buffered = BufReader::with_capacity(1 << 16, file.try_clone()?);
        let reader = match layout {
            Layout::File => PerfFileReader::parse_file(buffered),
            Layout::Pipe => PerfFileReader::parse_pipe(buffered),
        };
        let reader = reader.context("the header is corrupt or truncated")?;
        let features = reader.perf_file.features();
        ensure!(!features.has_feature(Feature::DIR_FORMAT), THREADS_HINT);
        Ok(Self {
            metadata: Metadata::read(&reader.perf_file)?,
            reader,
            file,
        })
    }

    pub fn read_records(
        &mut self,
        progress: &ProgressBar,
        mut visit: impl FnMut(Record),
    ) -> Result<()> {
        progress.set_length(self.file.metadata()?.len() >> 20);
        let PerfFileReader {
            perf_file,
            record_iter,
        } = &mut self.reader;
        for index in 0u64.. {
            if index % RECORDS_PER_PROGRESS_UPDATE == 0 {
                progress.set_position(self.file.stream_position()? >> 20);
            }
            let next = record_iter.next_record(perf_file);
            match next.with_context(|| format!("the data is corrupt after {index} records"))? {
                Some(PerfFileRecord::EventRecord { attr_index, record }) => {
                    if convert_record(&self.metadata, attr_index, &record, &mut visit).is_err() {
                        visit(Record::Malformed);
                    }
                }
                Some(PerfFileRecord::UserRecord(_)) => {}
                None => break,
            }
        }
        Ok(())
    }
}

fn convert_record(
    metadata: &Metadata,
    event_index: usize,
    record: &RawEventRecord<'_>,
    visit: &mut impl FnMut(Record),
) -> io::Result<()> {
    let (event, body) = (&metadata.events[event_index], record.data.as_slice());
    let has_flag = |flag: u32| u32::from(record.misc) & flag != 0;
    match (record.record_type, event) {
        // The crate's SampleRecord has neither the weight nor the data source.
        (RecordType::SAMPLE, Some(event)) => {
            let sample = Sample::parse(&event.attr, record.misc, &body)?;
            visit(Record::Sample(Op::decode(metadata, event, &sample)));
        }
        (RecordType::LOST_SAMPLES, Some(_)) => {
            let count = RawData::from(&*body).read_u64::<LittleEndian>()?;
            visit(Record::LostSamples(count));
        }
        (RecordType::THROTTLE, Some(_)) => visit(Record::Throttle),
        (RecordType::SAMPLE, None) => {}
        // The crate would panic.
        (RecordType::MMAP2, _)
            if has_flag(sys::PERF_RECORD_MISC_MMAP_BUILD_ID)
                && body.get(BUILD_ID_SIZE_OFFSET) > Some(&MAX_BUILD_ID_SIZE) =>
        {
            return Err(io::ErrorKind::InvalidData.into());
        }
        _ => {
            let is_synthesized = has_flag(sys::PERF_RECORD_MISC_FORK_EXEC);
            if let Some(converted) = convert_side_band(metadata, record.parse()?, is_synthesized) {
                visit(Record::Time(record.timestamp().unwrap_or(0)));
                visit(converted);
            }
        }
    }
    Ok(())
}

fn convert_side_band(
    metadata: &Metadata,
    record: EventRecord<'_>,
    is_synthesized: bool,
) -> Option<Record> {
    let find_build_id = |path: RawData<'_>| metadata.build_ids.get(&*path.as_slice()).cloned();
    Some(match record {
        EventRecord::Mmap(map) => Record::Map(MapRecord {
            pid: map.pid as u32,
            start: map.address,
            length: map.length,
            file_offset: map.page_offset,
            path: map.path.as_slice().into(),
            build_id: find_build_id(map.path),
            inode: 0,
            is_executable: map.is_executable,
            is_shared: false,
            is_kernel: map.cpu_mode == CpuMode::Kernel,
        }),
        EventRecord::Mmap2(map) => {
            let (build_id, inode) = match map.file_id {
                Mmap2FileId::BuildId(id) => (Some(id).filter(|id| !id.is_empty()), 0),
                Mmap2FileId::InodeAndVersion(id) => (find_build_id(map.path), id.inode),
            };
            Record::Map(MapRecord {
                pid: map.pid as u32,
                start: map.address,
                length: map.length,
                file_offset: map.page_offset,
                path: map.path.as_slice().into(),
                build_id,
                inode,
                is_executable: map.protection & PROT_EXEC != 0,
                is_shared: map.flags & MAP_SHARED != 0,
                is_kernel: map.cpu_mode == CpuMode::Kernel,
            })
        }
        EventRecord::Comm(comm) if comm.is_execve => Record::Exec {
            pid: comm.pid as u32,
        },
        EventRecord::Fork(task) => Record::Fork {
            pid: task.pid as u32,
            tid: task.tid as u32,
            parent_pid: (!is_synthesized).then_some(task.ppid as u32),
        },
        EventRecord::Exit(task) => Record::Exit {
            pid: task.pid as u32,
            tid: task.tid as u32,
        },
        EventRecord::Lost(lost) => Record::LostRecords(lost.count),
        _ => return None,
    })
}
