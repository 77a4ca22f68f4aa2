// SPDX-License-Identifier: GPL-2.0

//! The six core performance counters.

use crate::bits::{bit, bits, Field};

pub const NUM_COUNTERS: usize = 6;

const COUNTER_VALUE: Field = bits(47, 0);
const EVENT_SELECT_LO: Field = bits(7, 0);
const UNIT_MASK: Field = bits(15, 8);
const USR: Field = bit(16);
const OS: Field = bit(17);
const INT: Field = bit(20);
const EN: Field = bit(22);
const EVENT_SELECT_HI: Field = bits(35, 32);
const HOST_GUEST_ONLY: Field = bits(41, 40);
const GUEST_ONLY: u64 = 1;

/// An event that a core counter can count. The value is an index into `SELECTORS`, which holds its
/// event select and its unit mask bit (0 if it has none).
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Event(usize);

macro_rules! events {
    ($($name:ident = $select:literal $(/ $unit:literal)?,)*) => {
        #[allow(non_camel_case_types, clippy::upper_case_acronyms)]
        enum Index { $($name),* }
        impl Event { $(pub const $name: Self = Self(Index::$name as usize);)* }
        const SELECTORS: &[(u64, u64)] = &[$(($select, 0 $(| $unit)?)),*];
    };
}

events! {
    CYCLES = 0x76,
    INSTRUCTIONS = 0xc0,
    OPS = 0xc1,
    BRANCHES = 0xc2,
    MISPREDICTED = 0xc3,
    TAKEN = 0xc4,
    TAKEN_MISPREDICTED = 0xc5,
    RETURNS = 0xc8,
    LOCKS = 0x25 / 0x02,
    LOADS = 0x29 / 0x01,
    STORES = 0x29 / 0x02,
    LOAD_STORES = 0x29 / 0x04,
    MISS_BUFFERS = 0x41 / 0x01,
    FILLS_L2 = 0x43 / 0x01,
    FILLS_L3 = 0x43 / 0x02,
    FILLS_NEAR_CCX = 0x43 / 0x04,
    FILLS_DRAM = 0x43 / 0x08,
    FILLS_FAR_CCX = 0x43 / 0x10,
    FILLS_REMOTE_DRAM = 0x43 / 0x40,
    TLB_L2_HITS_4K = 0x45 / 0x01,
    TLB_L2_HITS_2M = 0x45 / 0x04,
    TLB_L2_HITS_1G = 0x45 / 0x08,
    TLB_WALKS_4K = 0x45 / 0x10,
    TLB_WALKS_2M = 0x45 / 0x40,
    TLB_WALKS_1G = 0x45 / 0x80,
    PREFETCHES = 0x4b / 0x01,
    FETCHES_TAGGED = 0x188 / 0x02,
    FETCHES_FILTERED = 0x188 / 0x08,
    FETCHES_VALID = 0x188 / 0x10,
    OPS_TAGGED = 0x1cf / 0x01,
    OPS_TAGGED_RETIRED = 0x1cf / 0x02,
    OPS_FILTERED = 0x1cf / 0x08,
    OPS_VALID = 0x1cf / 0x10,
}

/// The events that follow from the instruction count alone, so the CPU need not be observed. They
/// are the first entries of `SELECTORS`.
pub const BASIC_EVENTS: [Event; 2] = [Event::CYCLES, Event::INSTRUCTIONS];

/// The running total of each event at one privilege level.
pub struct EventTotals([u64; SELECTORS.len()]);

impl EventTotals {
    pub fn add(&mut self, event: Event, count: impl Into<u64>) {
        self.0[event.0] += count.into();
    }
}

#[derive(Clone, Copy, Default)]
struct Counter {
    control: u64,
    value: u64,
    /// The events that the counter selects: bit N stands for `Event(N)`.
    event_mask: u64,
    /// The sum of the selected events' totals when `value` was last updated.
    last_total: u64,
}

pub struct Counters {
    counters: [Counter; NUM_COUNTERS],
    /// Index 0 is user mode, and index 1 kernel mode.
    totals: [EventTotals; 2],
    detailed: bool,
}

impl Counters {
    pub fn new() -> Self {
        Self {
            counters: Default::default(),
            totals: [(); 2].map(|()| EventTotals([0; SELECTORS.len()])),
            detailed: false,
        }
    }

    pub fn totals(&mut self, kernel: bool) -> &mut EventTotals {
        &mut self.totals[usize::from(kernel)]
    }

    /// Whether any counter selects an event outside [`BASIC_EVENTS`], or only one privilege level.
    /// The CPU must then be observed.
    pub fn is_detailed(&self) -> bool {
        self.detailed
    }

    fn sum_totals(&self, counter: &Counter) -> u64 {
        let (mut total, mut event_mask) = (0, counter.event_mask);
        while event_mask != 0 {
            let event = event_mask.trailing_zeros() as usize;
            event_mask &= event_mask - 1;
            total += self.totals[0].0[event] * USR.get(counter.control);
            total += self.totals[1].0[event] * OS.get(counter.control);
        }
        total
    }

    /// Adds the events since the last update to each counter. Returns `true` if a counter with
    /// `INT` set overflowed.
    pub fn update(&mut self) -> bool {
        let mut interrupt = false;
        for index in 0..NUM_COUNTERS {
            let total = self.sum_totals(&self.counters[index]);
            let counter = &mut self.counters[index];
            let value = counter.value + (total - counter.last_total);
            interrupt |= value > COUNTER_VALUE.mask() && INT.is_set(counter.control);
            (counter.value, counter.last_total) = (COUNTER_VALUE.get(value), total);
        }
        interrupt
    }

    /// A lower bound on the cycles from the last update to the next overflow interrupt, or `None`
    /// if no counter can interrupt.
    pub fn cycles_to_interrupt(&self) -> Option<u64> {
        self.counters
            .iter()
            .filter(|counter| counter.event_mask != 0 && INT.is_set(counter.control))
            .map(|counter| COUNTER_VALUE.mask() + 1 - counter.value)
            .min()
    }

    pub fn value(&self, index: usize) -> u64 {
        self.counters[index].value
    }

    pub fn set_value(&mut self, index: usize, value: u64) {
        self.counters[index].value = COUNTER_VALUE.get(value);
    }

    pub fn control(&self, index: usize) -> u64 {
        self.counters[index].control
    }

    pub fn set_control(&mut self, index: usize, control: u64) {
        let event_select = (EVENT_SELECT_HI.get(control) << 8) | EVENT_SELECT_LO.get(control);
        let enabled = EN.is_set(control) && HOST_GUEST_ONLY.get(control) != GUEST_ONLY;
        let mut counter = Counter {
            control,
            event_mask: 0,
            ..self.counters[index]
        };
        for (event, &(select, unit)) in SELECTORS.iter().enumerate() {
            let is_selected =
                enabled && select == event_select && unit & !UNIT_MASK.get(control) == 0;
            counter.event_mask |= u64::from(is_selected) << event;
        }
        counter.last_total = self.sum_totals(&counter);
        self.counters[index] = counter;
        self.detailed = self.counters.iter().any(|counter| {
            let counts_both_modes = USR.is_set(counter.control) && OS.is_set(counter.control);
            counter.event_mask >> (BASIC_EVENTS.len() * usize::from(counts_both_modes)) != 0
        });
    }
}
