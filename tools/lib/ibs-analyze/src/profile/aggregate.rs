// SPDX-License-Identifier: GPL-2.0

//! Adds each record to the totals.

use super::cost::{Cost, LevelTallies};
use super::files::Files;
use super::object::{find_object, is_kernel_address, Object, ObjectCost};
use super::process::{AddressSpace, Allocation, Mapping, MappingKind, Process};
use super::sharing::{DataLocation, Domain, SharingDetector};
use crate::heap::{self, HeapEvent, LogReader};
use crate::input::{MapRecord, Op, Record};
use crate::{interner::Interner, symbols::FileId};
use anyhow::Result;
use rustc_hash::FxHashMap;
use std::{
    ffi::OsString,
    os::unix::ffi::OsStringExt,
    path::{Path, PathBuf},
};

/// The lower bound of each histogram bucket, in cycles.
pub const HISTOGRAM_BOUNDS: [u32; 10] = [1, 16, 32, 64, 128, 256, 512, 1024, 2048, 4096];

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Instruction {
    File {
        file: u32,
        offset: u64,
    },
    Kernel {
        address: u64,
    },
    /// In anonymous memory, as JIT code is, or in no known mapping.
    Unknown,
}

/// perf's record of the kernel's text.
pub struct KernelMapping {
    pub build_id: Option<Vec<u8>>,
    pub anchor_name: String,
    pub anchor_address: u64,
}

#[derive(Default)]
pub struct Profile {
    processes: FxHashMap<u32, Process>,
    /// The index in `files` of the preload library.
    heap_library: Option<u32>,
    heap_log_path: PathBuf,
    /// `None` if allocations were not traced.
    pub heap_log: Option<Result<LogReader>>,
    pub files: Files,
    pub kernel: Option<KernelMapping>,

    pub total: Cost,
    pub instructions: Interner<Instruction, Cost>,
    pub objects: Interner<Object, ObjectCost>,
    /// Call stacks, innermost first, with the number of allocations from each.
    pub allocation_sites: Interner<Vec<Instruction>, u64>,
    pub histogram: [LevelTallies; HISTOGRAM_BOUNDS.len()],
    pub sharing: SharingDetector,

    pub access_count: u64,
    pub lost_record_count: u64,
    pub lost_sample_count: u64,
    pub throttle_count: u64,
    pub malformed_count: u64,
    pub heap_library_sample_count: u64,
}

impl Profile {
    pub fn new(data_path: &Path) -> Self {
        Self {
            heap_log_path: heap::get_log_path(data_path),
            ..Self::default()
        }
    }

    pub fn add_record(&mut self, record: Record) {
        match record {
            Record::Sample(op) => {
                self.replay_heap_log(op.time);
                self.add_op(&op);
            }
            Record::Time(time) => self.replay_heap_log(time),
            Record::Map(map) => self.add_mapping(map),
            Record::Exec { pid } => {
                self.processes.entry(pid).or_default().address_space = AddressSpace::default();
            }
            Record::Fork {
                pid,
                tid,
                parent_pid,
            } => self.add_task(pid, tid, parent_pid),
            Record::Exit { pid, tid } => self.remove_task(pid, tid),
            Record::LostRecords(count) => {
                self.lost_record_count = self.lost_record_count.saturating_add(count);
            }
            Record::LostSamples(count) => {
                self.lost_sample_count = self.lost_sample_count.saturating_add(count);
            }
            Record::Throttle => self.throttle_count += 1,
            Record::Malformed => self.malformed_count += 1,
        }
    }

    fn add_task(&mut self, pid: u32, tid: u32, parent_pid: Option<u32>) {
        if let Some(parent_pid) = parent_pid.filter(|&parent_pid| parent_pid != pid) {
            let parent = self.processes.get(&parent_pid);
            let child = Process {
                address_space: parent.map_or_else(Default::default, |p| p.address_space.clone()),
                thread_ids: Default::default(),
            };
            self.processes.insert(pid, child);
        }
        let thread_ids = &mut self.processes.entry(pid).or_default().thread_ids;
        if thread_ids.is_empty() {
            thread_ids.insert(pid);
        }
        thread_ids.insert(tid);
    }

    fn remove_task(&mut self, pid: u32, tid: u32) {
        let thread_ids = self.processes.get_mut(&pid).map(|p| &mut p.thread_ids);
        if thread_ids.is_some_and(|ids| ids.remove(&tid) && ids.is_empty()) {
            self.processes.remove(&pid);
        }
    }

    fn add_mapping(&mut self, map: MapRecord) {
        if map.is_kernel {
            if let Some(anchor_name) = map.path.strip_prefix(b"[kernel.kallsyms]") {
                self.kernel = Some(KernelMapping {
                    build_id: map.build_id,
                    anchor_name: String::from_utf8_lossy(anchor_name).into(),
                    anchor_address: map.file_offset,
                });
            }
            return;
        }
        let Some(end) = map.start.checked_add(map.length).filter(|_| map.length > 0) else {
            self.malformed_count += 1;
            return;
        };
        let kind = match &*map.path {
            b"[heap]" => MappingKind::Heap,
            b"[stack]" => MappingKind::Stack,
            b"//anon" | b"" => MappingKind::Anonymous,
            _ => MappingKind::File,
        };
        let file = self.files.intern(&FileId {
            path: OsString::from_vec(map.path).into(),
            build_id: map.build_id,
            inode: map.inode,
        });
        let log_id = heap::parse_library_path(&self.files.id(file).path);
        if let Some(log_id) = log_id.filter(|_| map.is_executable) {
            self.heap_library = Some(file);
            (self.heap_log).get_or_insert_with(|| LogReader::open(&self.heap_log_path, log_id));
        }
        let mapping = Mapping {
            start: map.start,
            end,
            file_offset: map.file_offset,
            file,
            kind,
            is_shared: map.is_shared,
        };
        let process = self.processes.entry(map.pid).or_default();
        (process.address_space).insert_mapping(mapping, map.is_executable);
    }

    fn replay_heap_log(&mut self, time: u64) {
        let Some(Ok(log)) = &mut self.heap_log else {
            return;
        };
        let had_lost_events = log.has_lost_events();
        while let Some(event) = log.read_until(time) {
            if let Some(process) = self.processes.get_mut(&event.pid) {
                apply_heap_event(
                    event,
                    &mut process.address_space,
                    &mut self.allocation_sites,
                );
            }
        }
        // Any of the allocations may be released and reused from here on.
        if log.has_lost_events() && !had_lost_events {
            for process in self.processes.values_mut() {
                process.address_space.clear_allocations();
            }
        }
    }

    fn add_op(&mut self, op: &Op) {
        let space = &self.processes.entry(op.pid).or_default().address_space;
        let instruction = match op.is_kernel {
            true => Instruction::Kernel { address: op.ip },
            false => find_instruction(space, op.ip),
        };
        if matches!(instruction, Instruction::File { file, .. } if Some(file) == self.heap_library)
        {
            self.heap_library_sample_count += 1;
            return;
        }
        let instruction = self.instructions.intern(&instruction);
        self.instructions.value_mut(instruction).add_op(op);
        self.total.add_op(op);

        let Some(access) = &op.access else { return };
        self.access_count += 1;
        if let Some(bucket) = HISTOGRAM_BOUNDS
            .iter()
            .rposition(|&min| min <= access.latency)
        {
            self.histogram[bucket][access.level as usize].add_sample(op.period, access.latency);
        }
        let Some(address) = access.address else {
            return;
        };
        let mapping = space.find_mapping(address);
        let (object, position) = find_object(&self.files, space, mapping, op, address);
        let object = self.objects.intern(&object);
        self.objects.value_mut(object).add_op(op, position);

        let domain = match mapping.filter(|mapping| mapping.is_shared) {
            _ if is_kernel_address(address) => (Domain::Kernel, address),
            Some(shared) => (
                Domain::SharedFile(shared.file),
                shared.to_file_offset(address),
            ),
            None => (Domain::Process(op.pid), address),
        };
        let location = DataLocation {
            address,
            object,
            position,
        };
        (self.sharing).add_access(domain, (op, access), instruction, location);
    }
}

fn find_instruction(space: &AddressSpace, address: u64) -> Instruction {
    match space.find_mapping(address) {
        Some(mapping) if mapping.kind == MappingKind::File => Instruction::File {
            file: mapping.file,
            offset: mapping.to_file_offset(address),
        },
        _ => Instruction::Unknown,
    }
}

fn apply_heap_event(
    event: &HeapEvent,
    space: &mut AddressSpace,
    sites: &mut Interner<Vec<Instruction>, u64>,
) {
    if event.frames.is_empty() {
        return space.remove_allocation(event.address);
    }
    // The call instruction ends one byte before the return address.
    let find_call = |address: &u64| find_instruction(space, address.wrapping_sub(1));
    let site = sites.intern(&event.frames.iter().map(find_call).collect());
    *sites.value_mut(site) += 1;
    let size = event.size;
    space.insert_allocation(event.address, Allocation { size, site });
}
