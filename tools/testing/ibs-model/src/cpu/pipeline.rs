// SPDX-License-Identifier: GPL-2.0

//! Converts the blocks that an observed CPU executes into ops, cycles and fetches.
//!
//! A block retires when the next one starts, because only then is its branch's outcome known.

use super::state::{Cpu, CurrentBlock, Machine};
use crate::bits::is_kernel_address;
use crate::counters::{Event, EventTotals};
use crate::decode::{Block, Branch, Kind, PAGE_MASK};
use crate::ibs::TagResult;
use crate::memory::{PageSize, Request, Source, TlbLevel};
use crate::sample::{Access, BranchOutcome, Fetch, Op};
use std::{mem::replace, ops::Range};

/// In each of these cycles, one op is dispatched on the wrong path.
const MISPREDICTION_CYCLES: u64 = 16;
/// A load stalls the CPU for its latency divided by this. Out-of-order execution hides the rest.
const EXPOSED_LATENCY_DIVISOR: u16 = 4;
const FETCH_BLOCK_BYTES: u64 = 32;

/// Instructions that retire together.
struct RetireGroup<'a> {
    current_block: CurrentBlock<'a>,
    indices: Range<usize>,
    /// The outcome of the last instruction, if it is a branch.
    branch: Option<BranchOutcome>,
    /// The number of additional microcode ops of the last instruction.
    microcode: u64,
}

impl RetireGroup<'_> {
    /// Returns whether the last two instructions are one op.
    fn ends_fused(&self) -> bool {
        self.current_block.block.ends_fused && self.branch.is_some() && self.indices.len() >= 2
    }

    /// Returns the number of ops that retire.
    fn op_count(&self) -> u64 {
        self.indices.len() as u64 + self.microcode - u64::from(self.ends_fused())
    }

    fn is_mispredicted(&self) -> bool {
        self.branch.is_some_and(|branch| branch.mispredicted)
    }

    fn penalty_cycles(&self) -> u64 {
        MISPREDICTION_CYCLES * u64::from(self.is_mispredicted())
    }
}

impl<'a> Cpu<'a> {
    #[inline]
    pub fn enter_block(&mut self, block: &'a Block, machine: &mut impl Machine) {
        let base = match self.current_block {
            _ if is_kernel_address(block.address) => block.address & !PAGE_MASK,
            Some(current_block) if current_block.block.page == block.page => current_block.base,
            _ => machine.rip() & !PAGE_MASK,
        };
        let next = CurrentBlock {
            block,
            base,
            retired: 0,
        };
        self.exit_block(next.address(0), machine);
        self.current_block = Some(next);
    }

    /// Retires the rest of the current block. `next` is the address of the next instruction.
    #[inline]
    pub fn exit_block(&mut self, next: u64, machine: &mut impl Machine) {
        let Some(current_block) = self.current_block.take() else {
            return;
        };
        let count = current_block.block.instruction_count();
        let mut group = RetireGroup {
            current_block,
            indices: current_block.retired..count,
            branch: None,
            microcode: 0,
        };
        if let Kind::Branch(kind) = current_block.block.last_kind {
            let end = current_block.address(count);
            group.branch = Some(BranchOutcome {
                kind,
                target: next,
                taken: next != end || kind != Branch::Conditional,
                mispredicted: self.predictor.predict_and_update(kind, end, next),
            });
            // The random length also prevents a fixed phase between the period and the interrupted
            // loop.
            if kind == Branch::Iret {
                group.microcode = self.rng.u64(..128);
            }
        }
        self.retire(&group, machine);
    }

    /// Retires the instructions of the current block that start before the page offset `offset`.
    pub fn retire_until(&mut self, offset: u16, machine: &mut impl Machine) {
        let Some(current_block) = &mut self.current_block else {
            return;
        };
        let end = current_block.block.index_of(offset);
        let end = end.clamp(
            current_block.retired,
            current_block.block.instruction_count(),
        );
        let group = RetireGroup {
            current_block: *current_block,
            indices: current_block.retired..end,
            branch: None,
            microcode: 0,
        };
        current_block.retired = end;
        self.retire(&group, machine);
    }

    /// Ends the current block at an exception. QEMU does not report the faulting instruction, so
    /// this retires those up to the last completed memory access.
    pub fn abort_block(&mut self, machine: &mut impl Machine) {
        if let Some(access) = self.accesses.last() {
            self.retire_until(access.offset + 1, machine);
        }
        self.current_block = None;
    }

    /// Runs `access` through the TLBs and caches, and records its result for the current block.
    #[inline]
    pub fn access(&mut self, mut access: Access, machine: &mut impl Machine) {
        if self.current_block.is_none() {
            return;
        }
        // A string instruction accesses a cache line byte by byte. Only the first access counts.
        let line = access.address >> 6;
        let same_line = replace(&mut self.last_lines[usize::from(access.store)], line) == line;
        let same_kind = |last: &Access| last.store >= access.store && last.offset == access.offset;
        if same_line && self.accesses.last().is_some_and(same_kind) {
            return;
        }
        let request = match access {
            Access { prefetch: true, .. } => Request::Prefetch,
            Access { store: false, .. } => Request::Load,
            Access {
                streaming: true, ..
            } => Request::StreamingStore,
            _ => Request::Store,
        };
        let walk = |address| machine.walk_page_table(address);
        access.result = self
            .memory
            .access(request, access.address, self.cycles, walk);
        let blocking_latency = access.result.latency * u16::from(request == Request::Load);
        access.stall =
            ((blocking_latency + access.result.tlb.latency()) / EXPOSED_LATENCY_DIVISOR).into();
        match self.accesses.last_mut() {
            Some(first) if first.offset == access.offset => {
                first.load |= access.load;
                first.store |= access.store;
                first.stall += access.stall;
            }
            _ => self.accesses.push(access),
        }
    }

    #[inline]
    fn retire(&mut self, group: &RetireGroup<'_>, machine: &mut impl Machine) {
        let stalls: u64 = self.accesses.iter().map(|a| u64::from(a.stall)).sum();
        let cycles = group.indices.len() as u64 + group.microcode + stalls + group.penalty_cycles();
        self.cycles += cycles;
        self.instructions += group.indices.len() as u64;

        let detailed = self.counters.is_detailed();
        let totals = self
            .counters
            .totals(is_kernel_address(group.current_block.base));
        totals.add(Event::CYCLES, cycles);
        totals.add(Event::INSTRUCTIONS, group.indices.len() as u64);
        if detailed {
            totals.add(Event::OPS, group.op_count());
            count_detailed_events(totals, group.branch, &self.accesses);
        }

        let wrong_path_count = group.penalty_cycles() * u64::from(self.config.flush);
        let event_count = if self.op.counts_ops() {
            group.op_count() + wrong_path_count
        } else {
            cycles
        };
        let mut events = event_count;
        while self.op.is_counting() && self.op.count(&mut events) {
            self.tag_op(group, event_count, wrong_path_count, machine);
        }
        if self.fetch.is_enabled() && !group.indices.is_empty() {
            self.run_fetches(group, machine);
        }
        self.accesses.clear();
    }

    /// Tags a random op of `group`, weighted by its share of the group's `events` (cycles or ops).
    /// Tagging the exact op would bias the profile: QEMU takes interrupts only between blocks, so
    /// counting always resumes at a block boundary.
    ///
    /// The last `wrong_path_count` events are ops that are flushed. Such a tag has no effect, except
    /// that the counter has restarted.
    #[cold]
    fn tag_op(
        &mut self,
        group: &RetireGroup<'_>,
        events: u64,
        wrong_path_count: u64,
        machine: &mut impl Machine,
    ) {
        let CurrentBlock { block, base, .. } = group.current_block;
        let mut remaining = self.rng.u64(..events);
        if remaining >= events - wrong_path_count {
            let totals = self.counters.totals(is_kernel_address(base));
            return totals.add(Event::OPS_TAGGED, true);
        }
        let find_access = |index| {
            let mut accesses = self.accesses.iter().copied();
            accesses.find(|access| access.offset == block.offsets[index])
        };
        let last = group.indices.end.max(1) - 1;
        let tagged_index = group.indices.clone().find(|&index| {
            let stall = find_access(index).map_or(0, |access| access.stall.into())
                + group.penalty_cycles() * u64::from(index == last);
            let share = match self.op.counts_ops() {
                true => u64::from(index != last || !group.ends_fused()),
                false => 1 + stall,
            };
            remaining
                .checked_sub(share)
                .map(|rest| remaining = rest)
                .is_none()
        });
        // A fused op has the address and the access of its first instruction.
        let fused = group.ends_fused() && tagged_index.is_some_and(|index| index + 1 >= last);
        let is_last = fused || tagged_index == Some(last);
        let tagged_index = if fused { Some(last - 1) } else { tagged_index };
        let index = tagged_index.unwrap_or(last);
        let access = tagged_index.and_then(find_access);
        let microcoded = matches!(
            block.last_kind,
            Kind::Repeated | Kind::WriteMsr | Kind::Branch(Branch::Far | Branch::Iret)
        );
        let result = self.op.retire(&Op {
            rip: group.current_block.address(index),
            microcode: microcoded && index + 1 == block.instruction_count(),
            branch: group.branch.filter(|_| is_last),
            fused,
            page: access.and_then(|access| machine.walk_page_table(access.address)),
            access,
        });
        let totals = self.counters.totals(is_kernel_address(base));
        totals.add(Event::OPS_TAGGED_RETIRED, true);
        let events = [Event::OPS_TAGGED, Event::OPS_FILTERED, Event::OPS_VALID];
        self.report_tag_result(group, result, events);
    }

    fn run_fetches(&mut self, group: &RetireGroup<'_>, machine: &mut impl Machine) {
        let mut address = group.current_block.address(group.indices.start);
        let end = group.current_block.address(group.indices.end);
        while address < end {
            let walk = |address| machine.walk_page_table(address);
            let result = self
                .memory
                .access(Request::Fetch, address, self.cycles, walk);
            let next = (address | (FETCH_BLOCK_BYTES - 1)) + 1;
            if self.fetch.count() {
                // The redirect after a misprediction may abort the block's last fetch.
                let aborted = group.is_mispredicted() && next >= end && self.rng.bool();
                let tag_result = self.fetch.complete(&Fetch {
                    address,
                    result,
                    page: machine.walk_page_table(address).filter(|_| !aborted),
                });
                let events = [
                    Event::FETCHES_TAGGED,
                    Event::FETCHES_FILTERED,
                    Event::FETCHES_VALID,
                ];
                self.report_tag_result(group, tag_result, events);
            }
            address = next;
        }
    }

    fn report_tag_result(
        &mut self,
        group: &RetireGroup<'_>,
        result: TagResult,
        events: [Event; 3],
    ) {
        let [tagged, filtered, valid] = events;
        let totals = self
            .counters
            .totals(is_kernel_address(group.current_block.base));
        totals.add(tagged, true);
        totals.add(filtered, result == TagResult::Filtered);
        totals.add(valid, result == TagResult::Valid);
        let is_lost = self.config.lose_nmi != 0 && self.rng.u32(..self.config.lose_nmi) == 0;
        if result != TagResult::Filtered && !is_lost {
            self.signal_lvt(self.extended_lvt[0]);
        }
    }
}

fn count_detailed_events(
    totals: &mut EventTotals,
    branch: Option<BranchOutcome>,
    accesses: &[Access],
) {
    if let Some(branch) = branch {
        totals.add(Event::BRANCHES, true);
        totals.add(Event::MISPREDICTED, branch.mispredicted);
        totals.add(Event::TAKEN, branch.taken);
        totals.add(
            Event::TAKEN_MISPREDICTED,
            branch.taken && branch.mispredicted,
        );
        totals.add(Event::RETURNS, branch.kind == Branch::Return);
    }
    for access in accesses {
        let result = access.result;
        let dispatch = match (access.load, access.store) {
            (true, true) => Event::LOAD_STORES,
            (true, false) => Event::LOADS,
            (false, _) => Event::STORES,
        };
        totals.add(dispatch, true);
        totals.add(Event::LOCKS, access.locked);
        totals.add(Event::PREFETCHES, access.prefetch);
        let fill = match result.source {
            _ if result.in_flight => None,
            Source::L1 => None,
            Source::L2 => Some(Event::FILLS_L2),
            Source::L3 => Some(Event::FILLS_L3),
            Source::NearCcx => Some(Event::FILLS_NEAR_CCX),
            Source::FarCcx => Some(Event::FILLS_FAR_CCX),
            Source::Dram | Source::Io => Some(Event::FILLS_DRAM),
            Source::RemoteDram => Some(Event::FILLS_REMOTE_DRAM),
        };
        if let Some(fill) = fill {
            totals.add(fill, !access.prefetch);
            totals.add(Event::MISS_BUFFERS, true);
        }
        let reload = match (result.tlb, result.size) {
            (TlbLevel::L1, _) => continue,
            (TlbLevel::L2, PageSize::Size4K) => Event::TLB_L2_HITS_4K,
            (TlbLevel::L2, PageSize::Size2M) => Event::TLB_L2_HITS_2M,
            (TlbLevel::L2, PageSize::Size1G) => Event::TLB_L2_HITS_1G,
            (TlbLevel::Walk, PageSize::Size4K) => Event::TLB_WALKS_4K,
            (TlbLevel::Walk, PageSize::Size2M) => Event::TLB_WALKS_2M,
            (TlbLevel::Walk, PageSize::Size1G) => Event::TLB_WALKS_1G,
        };
        totals.add(reload, true);
    }
}
