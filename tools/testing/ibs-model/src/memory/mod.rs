// SPDX-License-Identifier: GPL-2.0

//! One CPU's view of memory: its TLBs and private caches, in front of the shared [`Fabric`].

mod fabric;
mod paging;
mod source;
mod tags;

pub use fabric::{Fabric, MAX_CPUS};
pub use paging::{MemoryType, Page, PageSize, Tlb, TlbLevel};
pub use source::Source;

use fastrand::Rng;
use tags::Tags;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Request {
    Load,
    Store,
    StreamingStore,
    Prefetch,
    Fetch,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct AccessResult {
    pub source: Source,
    pub latency: u16,
    /// Another CPU had the line modified.
    pub modified: bool,
    /// A fill of the line was in flight, so no miss address buffer (MAB) was allocated.
    pub in_flight: bool,
    pub tlb: TlbLevel,
    pub size: PageSize,
}

/// The latest non-blocking miss, that of a store or a prefetch.
#[derive(Default)]
struct PendingFill {
    line: u64,
    completion_cycle: u64,
    source: Source,
}

/// One CPU's TLBs and private caches: 32 KiB each of L1 for code and data, and 512 KiB of L2.
pub struct Memory<'a> {
    cpu: usize,
    fabric: &'a Fabric,
    /// Index 0 is for data and index 1 for instructions, as in `l1`.
    pub tlbs: [Tlb; 2],
    l1: [Tags<128>; 2],
    l2: Tags<2048>,
    pending_fill: PendingFill,
    rng: Rng,
}

impl<'a> Memory<'a> {
    pub fn new(cpu: usize, fabric: &'a Fabric, rng: Rng) -> Self {
        Self {
            cpu,
            fabric,
            tlbs: [Tlb::new(), Tlb::new()],
            l1: [Tags::new(), Tags::new()],
            l2: Tags::new(),
            pending_fill: PendingFill::default(),
            rng,
        }
    }

    /// Performs an access at cycle `now`. `walk` translates an address on a page walk.
    #[inline]
    pub fn access(
        &mut self,
        request: Request,
        address: u64,
        now: u64,
        walk: impl FnOnce(u64) -> Option<Page>,
    ) -> AccessResult {
        let port = usize::from(request == Request::Fetch);
        let Some((page, tlb)) = self.tlbs[port].translate(address, walk) else {
            return AccessResult {
                tlb: TlbLevel::Walk,
                ..AccessResult::default()
            };
        };
        let mut result = AccessResult {
            tlb,
            size: page.size,
            ..AccessResult::default()
        };
        let (line, store) = (
            page.physical_address(address) >> 6,
            request == Request::Store,
        );
        if page.memory != MemoryType::WriteBack {
            result.source = Source::Io;
        } else if request == Request::StreamingStore {
            result.source = self.fabric.evict(self.cpu, line);
        } else {
            let permitted = self.fabric.has_permission(self.cpu, line, store);
            if self.l1[port].lookup_or_insert(line) && permitted {
                if line == self.pending_fill.line && now < self.pending_fill.completion_cycle {
                    result.source = self.pending_fill.source;
                    result.latency = (self.pending_fill.completion_cycle - now) as u16;
                    result.in_flight = true;
                    self.pending_fill.completion_cycle *= u64::from(request != Request::Load);
                }
                return result;
            } else if self.l2.lookup_or_insert(line) && permitted {
                result.source = Source::L2;
            } else {
                (result.source, result.modified) = self.fabric.request(self.cpu, line, store);
            }
        }
        result.latency = result.source.random_latency(&mut self.rng);
        if store || request == Request::Prefetch {
            self.pending_fill = PendingFill {
                line,
                completion_cycle: now + u64::from(result.latency),
                source: result.source,
            };
        }
        result
    }
}
