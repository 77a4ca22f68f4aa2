// SPDX-License-Identifier: GPL-2.0

//! Finds the cache lines that one CPU writes while another one uses them.
//!
//! This needs only addresses and times, so it also works on Zen 3, which reports no HITM.

use super::{cost::Tally, object::Position};
use crate::input::{Access, Op};
use rustc_hash::FxHashMap;

pub const LINE_SIZE: u64 = 64;
/// Two samples further apart than this, in nanoseconds, are not considered concurrent.
const WINDOW: u64 = 100_000_000;
const MIN_PRUNE_LENGTH: usize = 1 << 12;

/// What an address is relative to. Processes can share kernel memory and `MAP_SHARED` files.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Domain {
    Kernel,
    Process(u32),
    SharedFile(u32),
}

/// One kind of access to a line.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Accessor {
    pub offset: u8,
    pub width: u8,
    /// The thread ID. Each CPU's idle task gets its own.
    pub thread: u32,
    pub cpu: Option<u32>,
    /// An index into `Profile::instructions`.
    pub instruction: u32,
    pub is_store: bool,
}

impl Accessor {
    /// One bit for each byte that is accessed.
    pub fn byte_mask(&self) -> u64 {
        (u64::MAX >> (64 - self.width)) << self.offset
    }
}

#[derive(Clone, Copy)]
struct Store {
    time: u64,
    accessor: Accessor,
}

impl Store {
    /// Excludes a thread that migrates, and threads that are time-sliced on one CPU.
    fn conflicts_with(&self, time: u64, other: &Accessor) -> bool {
        time.saturating_sub(self.time) <= WINDOW
            && self.accessor.thread != other.thread
            && (other.cpu.is_none() || self.accessor.cpu != other.cpu)
    }
}

/// Where an access is, in terms that a programmer can use.
#[derive(Clone, Copy)]
pub struct DataLocation {
    pub address: u64,
    /// An index into `Profile::objects`.
    pub object: u32,
    pub position: Option<Position>,
}

/// The samples of a line, from its first conflict on.
pub struct SharedLine {
    pub location: DataLocation,
    last_store: Store,
    pub sample_counts: FxHashMap<Accessor, u64>,
    /// Accesses that conflict with the preceding store.
    pub conflict_count: u64,
    /// Those of them that are stores.
    pub writer_change_count: u64,
    pub hitm_count: u64,
    pub stores: Tally,
    pub misses: Tally,
}

#[derive(Default)]
pub struct SharingDetector {
    /// The last store to each line that is not known to be shared.
    recent_stores: FxHashMap<(Domain, u64), Store>,
    prune_length: usize,
    pub shared_lines: FxHashMap<(Domain, u64), SharedLine>,
}

impl SharingDetector {
    pub fn add_access(
        &mut self,
        (domain, domain_address): (Domain, u64),
        (op, access): (&Op, &Access),
        instruction: u32,
        location: DataLocation,
    ) {
        let key = (domain, domain_address / LINE_SIZE);
        let accessor = Accessor {
            offset: (domain_address % LINE_SIZE) as u8,
            width: access.width,
            thread: op.cpu.filter(|_| op.tid == 0).map_or(op.tid, |cpu| !cpu),
            cpu: op.cpu,
            instruction,
            is_store: access.is_store,
        };
        let time = op.time;
        let conflicts = |store: &&Store| store.conflicts_with(time, &accessor);
        if let Some(&store) = self.recent_stores.get(&key).filter(conflicts) {
            self.recent_stores.remove(&key);
            (self.shared_lines).insert(key, SharedLine::new(location, store));
        }
        match self.shared_lines.get_mut(&key) {
            Some(line) => line.add_access(op, access, accessor),
            None if access.is_store => self.insert_store(key, Store { time, accessor }),
            None => {}
        }
    }

    fn insert_store(&mut self, key: (Domain, u64), store: Store) {
        if self.recent_stores.len() > self.prune_length.max(MIN_PRUNE_LENGTH) {
            (self.recent_stores).retain(|_, old| store.time.saturating_sub(old.time) <= WINDOW);
            self.prune_length = 2 * self.recent_stores.len();
        }
        self.recent_stores.insert(key, store);
    }
}

impl SharedLine {
    fn new(location: DataLocation, first_store: Store) -> Self {
        Self {
            location,
            last_store: first_store,
            sample_counts: FxHashMap::from_iter([(first_store.accessor, 1)]),
            conflict_count: 0,
            writer_change_count: 0,
            hitm_count: 0,
            stores: Tally::default(),
            misses: Tally::default(),
        }
    }

    fn add_access(&mut self, op: &Op, access: &Access, accessor: Accessor) {
        let has_conflict = self.last_store.conflicts_with(op.time, &accessor);
        *self.sample_counts.entry(accessor).or_default() += 1;
        self.conflict_count += u64::from(has_conflict);
        self.hitm_count += u64::from(access.is_hitm);
        if access.latency > 0 {
            self.misses.add_sample(op.period, access.latency);
        }
        if access.is_store {
            self.writer_change_count += u64::from(has_conflict);
            self.stores.add_sample(op.period, 0);
            let time = op.time;
            self.last_store = Store { time, accessor };
        }
    }
}
