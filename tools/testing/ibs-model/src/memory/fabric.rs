// SPDX-License-Identifier: GPL-2.0

//! The shared part of the memory system: the L3 cache, the coherence directory and DRAM.

use super::source::Source;
use crate::bits::{bit, bits, Field};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

pub const MAX_CPUS: usize = 32;

/// A directory entry has these three fields. `SHARERS` has a bit for each CPU that caches the line.
const SHARERS: Field = bits(31, 0);
const DIRTY: Field = bit(32);
/// The fill count of the line's L3 set at its last request. The line is evicted once the set has
/// had more than `WAYS` further fills.
const TIMESTAMP: Field = bits(63, 33);

/// The directory covers 4 GiB of guest memory. The host allocates only the pages that are touched.
const LINES: usize = 1 << 26;
/// The L3 has 4 MiB, less than any Zen, so that small workloads reach DRAM.
const SETS: usize = 4096;
const WAYS: u64 = 16;

/// The coherence directory. Updates are not atomic read-modify-writes: a race between two vCPUs can
/// lose one, which causes one wrong hit or miss.
pub struct Fabric {
    directory: Box<[AtomicU64]>,
    fills: Box<[AtomicU64]>,
    cpu_count: usize,
    node1_base: u64,
}

impl Fabric {
    pub fn new(cpu_count: usize, node1_base: u64) -> Self {
        Self {
            directory: bytemuck::zeroed_slice_box(LINES),
            fills: bytemuck::zeroed_slice_box(SETS),
            cpu_count,
            node1_base,
        }
    }

    /// Returns the node of `cpu` and its CCX in that node. With four or more CPUs there are two
    /// nodes of two CCXs each, and otherwise one CCX.
    fn node_and_ccx(&self, cpu: usize) -> (bool, bool) {
        let half = self.cpu_count / 2;
        let node = cpu >= half;
        let ccx = cpu - half * usize::from(node) >= half / 2;
        (self.cpu_count >= 4 && node, self.cpu_count >= 4 && ccx)
    }

    fn entry(&self, line: u64) -> &AtomicU64 {
        &self.directory[line as usize % LINES]
    }

    /// Whether the private caches of `cpu` may serve the access without a coherence request. A
    /// permitted store marks the line dirty.
    #[inline]
    pub fn has_permission(&self, cpu: usize, line: u64, store: bool) -> bool {
        let entry = self.entry(line);
        let state = entry.load(Relaxed);
        if !store {
            return (state >> cpu) & 1 != 0;
        }
        let exclusive = SHARERS.get(state) == 1 << cpu;
        if exclusive && !DIRTY.is_set(state) {
            entry.store(state | DIRTY.mask(), Relaxed);
        }
        exclusive
    }

    /// Transfers `line` to `cpu`. Returns the data source, and whether another CPU had it modified.
    pub fn request(&self, cpu: usize, line: u64, store: bool) -> (Source, bool) {
        let fills = &self.fills[line as usize % SETS];
        let now = fills.load(Relaxed) & TIMESTAMP.get(u64::MAX);
        let mut state = self.entry(line).load(Relaxed);
        if now.wrapping_sub(TIMESTAMP.get(state)) > WAYS {
            state = 0;
        }
        let (sharers, dirty) = (SHARERS.get(state), DIRTY.is_set(state));
        let modified = dirty && sharers.is_power_of_two() && sharers != 1 << cpu;
        let sharers_after = if store { 0 } else { sharers } | (1 << cpu);
        let state = TIMESTAMP.encode(now) | DIRTY.encode(dirty || store) | sharers_after;
        self.entry(line).store(state, Relaxed);

        let location = self.node_and_ccx(cpu);
        let nearest = (0..self.cpu_count)
            .filter(|other| (sharers >> other) & 1 != 0)
            .map(|other| match self.node_and_ccx(other) {
                other_location if other_location == location => Source::L3,
                other_location if other_location.0 == location.0 => Source::NearCcx,
                _ => Source::FarCcx,
            })
            .min();
        let source = nearest.unwrap_or_else(|| {
            fills.fetch_add(1, Relaxed);
            self.home_memory(cpu, line)
        });
        (source, modified)
    }

    /// Evicts `line` from all caches, as a streaming store does. Returns its home memory.
    pub fn evict(&self, cpu: usize, line: u64) -> Source {
        self.entry(line).store(0, Relaxed);
        self.home_memory(cpu, line)
    }

    fn home_memory(&self, cpu: usize, line: u64) -> Source {
        if self.cpu_count >= 4 && (line << 6 >= self.node1_base) != self.node_and_ccx(cpu).0 {
            Source::RemoteDram
        } else {
            Source::Dram
        }
    }
}
