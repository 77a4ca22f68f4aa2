// SPDX-License-Identifier: GPL-2.0

//! A CPU's state, its cycle and instruction counts, and NMI delivery.

use crate::bits::{bit, bits};
use crate::config::Config;
use crate::counters::{Counters, BASIC_EVENTS};
use crate::decode::Block;
use crate::ibs::{FetchUnit, OpUnit};
use crate::memory::{Fabric, Memory, Page};
use crate::predictor::Predictor;
use crate::sample::Access;
use fastrand::Rng;

/// What the model needs from the emulator.
pub trait Machine {
    /// An address in the page of the current instruction.
    fn rip(&mut self) -> u64;
    fn walk_page_table(&mut self, address: u64) -> Option<Page>;
    fn raise_nmi(&mut self);
}

/// The reset value of an entry of the APIC's local vector table (LVT).
const LVT_MASKED: u64 = 1 << 16;

fn delivers_nmi(lvt: u64) -> bool {
    !bit(16).is_set(lvt) && bits(10, 8).get(lvt) == 4
}

#[derive(Clone, Copy)]
pub struct CurrentBlock<'a> {
    pub block: &'a Block,
    /// The virtual address of the block's page in this execution.
    pub base: u64,
    /// The number of the block's instructions that have retired.
    pub retired: usize,
}

impl CurrentBlock<'_> {
    pub fn address(&self, index: usize) -> u64 {
        self.base + u64::from(self.block.offsets[index])
    }
}

/// One emulated CPU.
pub struct Cpu<'a> {
    pub(super) config: &'a Config,
    pub(super) op: OpUnit<'a>,
    pub(super) fetch: FetchUnit<'a>,
    pub(super) counters: Counters,
    /// The extended LVT. IBS uses entry 0.
    pub(super) extended_lvt: [u64; 4],
    pub(super) counter_lvt: u64,
    pub(super) memory: Memory<'a>,
    pub(super) predictor: Predictor,
    pub(super) rng: Rng,
    observed: bool,
    pub(super) current_block: Option<CurrentBlock<'a>>,
    /// The memory accesses of the current block, at most one for each instruction.
    pub(super) accesses: Vec<Access>,
    /// The cache lines of the last load and of the last store.
    pub(super) last_lines: [u64; 2],
    pub(super) cycles: u64,
    /// The value of `cycles` at which APERF and MPERF were 0.
    pub(super) cycle_count_base: u64,
    pub(super) instructions: u64,
    /// A lower bound on the value of `cycles` at the next core counter overflow.
    counter_deadline: u64,
    /// The value of `instructions` at which the pending NMI is delivered, or `u64::MAX`.
    nmi_deadline: u64,
}

impl<'a> Cpu<'a> {
    pub fn new(index: usize, config: &'a Config, fabric: &'a Fabric) -> Self {
        let mut rng = Rng::with_seed(config.seed ^ ((index as u64) << 56));
        Self {
            config,
            op: OpUnit::new(config, rng.fork()),
            fetch: FetchUnit::new(config, rng.fork()),
            counters: Counters::new(),
            extended_lvt: [LVT_MASKED; 4],
            counter_lvt: LVT_MASKED,
            memory: Memory::new(index, fabric, rng.fork()),
            predictor: Predictor::new(),
            rng,
            observed: false,
            current_block: None,
            accesses: Vec::new(),
            last_lines: [0; 2],
            cycles: 0,
            cycle_count_base: 0,
            instructions: 0,
            counter_deadline: u64::MAX,
            nmi_deadline: u64::MAX,
        }
    }

    /// Clears the state that a core loses when it is powered down.
    pub fn reset(&mut self) {
        self.op = OpUnit::new(self.config, self.rng.fork());
        self.fetch = FetchUnit::new(self.config, self.rng.fork());
        self.counters = Counters::new();
        self.cycle_count_base = self.cycles;
        self.extended_lvt = [LVT_MASKED; 4];
        self.counter_lvt = LVT_MASKED;
        self.nmi_deadline = u64::MAX;
        self.apply_configuration();
    }

    /// Recomputes the state that depends on the MSRs, after a write or a reset.
    pub(super) fn apply_configuration(&mut self) {
        self.update_counters();
        self.observed =
            self.op.is_enabled() || self.fetch.is_enabled() || self.counters.is_detailed();
        if !self.observed {
            self.current_block = None;
            self.accesses.clear();
        }
    }

    pub fn is_observed(&self) -> bool {
        self.observed
    }

    pub fn op_data3(&self) -> u64 {
        self.op.registers.data3
    }

    /// Accounts for instructions that ran while the CPU was not observed, at one cycle each.
    pub fn advance_unobserved(&mut self, instructions: u64) {
        for event in BASIC_EVENTS {
            self.counters.totals(true).add(event, instructions);
        }
        self.cycles += instructions;
        self.instructions += instructions;
    }

    /// The number of instructions until [`Self::deliver_due_nmi`] must be called again.
    pub fn instructions_until_deadline(&self) -> u64 {
        let counters = self.counter_deadline.saturating_sub(self.cycles);
        counters.min(self.nmi_deadline.saturating_sub(self.instructions))
    }

    /// Raises the pending NMI if its deadline has passed.
    #[inline]
    pub fn deliver_due_nmi(&mut self, machine: &mut impl Machine) {
        if self.cycles >= self.counter_deadline {
            self.update_counters();
        }
        if self.instructions >= self.nmi_deadline {
            self.nmi_deadline = u64::MAX;
            machine.raise_nmi();
        }
    }

    /// Handles HLT or MWAIT. The instruction count stops, so a pending NMI is delivered at once.
    pub fn halt(&mut self, machine: &mut impl Machine) {
        self.fetch.has_slept = true;
        self.update_counters();
        if self.nmi_deadline != u64::MAX {
            self.nmi_deadline = 0;
        }
        self.deliver_due_nmi(machine);
    }

    pub fn flush_user_pages(&mut self) {
        for tlb in &mut self.memory.tlbs {
            tlb.flush_user_pages();
        }
    }

    pub fn invalidate_page(&mut self, address: u64) {
        for tlb in &mut self.memory.tlbs {
            tlb.invalidate(address);
        }
    }

    pub(super) fn update_counters(&mut self) {
        if self.counters.update() {
            self.signal_lvt(self.counter_lvt);
        }
        let cycles = self.counters.cycles_to_interrupt();
        self.counter_deadline = cycles.map_or(u64::MAX, |cycles| self.cycles + cycles);
    }

    /// Schedules an NMI after a random delay, if `lvt` is unmasked and in NMI mode. NMIs that are
    /// pending at the same time merge into one.
    pub(super) fn signal_lvt(&mut self, lvt: u64) {
        if delivers_nmi(lvt) {
            let delay = self.rng.u32(..=self.config.nmi_delay);
            self.nmi_deadline = self.nmi_deadline.min(self.instructions + u64::from(delay));
        }
    }
}
