// SPDX-License-Identifier: GPL-2.0

//! The sequences of calls into which the explorer injects faults.

use crate::support::field;
use ibs::hw::Unit;
use Step::*;

/// An action outside NMIs. A `usize` is an index into [`Scenario::events`].
#[derive(Clone, Copy, Debug)]
pub enum Step {
    Add(usize),
    Del(usize),
    Start(usize),
    Stop(usize),
    Read(usize),
    /// `PERF_EVENT_IOC_PERIOD`, or a tick that changes a frequency event's period at once.
    SetPeriod(usize, u64),
    /// The slice timer expires.
    RotateSlice,
    /// The unit overflows, and raises no NMI.
    LoseNmi,
    /// The watchdog polls the unit.
    Poll,
    Online,
    Suspend,
    /// The units count this much, which is less than a period.
    Count(u64),
    /// The unit counts until its overflow is closer than the minimum period.
    AlmostOverflow,
    /// The idle unit is left with `Val` set and `En` clear.
    StaleValid,
}

pub struct EventSpec {
    /// It is on the unit that is not under test.
    pub is_on_other_unit: bool,
    /// On the op unit, it has `cnt_ctl`, which adds jitter to its periods.
    pub counts_ops: bool,
    pub terms: &'static str,
    pub period: u64,
    pub sample_type: u64,
}

const PLAIN: EventSpec = EventSpec {
    is_on_other_unit: false,
    counts_ops: true,
    terms: "",
    period: 4096,
    sample_type: 0,
};
const USER_ONLY: EventSpec = EventSpec {
    terms: "swfilt,u",
    ..PLAIN
};
const FREQUENCY: EventSpec = EventSpec {
    terms: "freq=1000",
    sample_type: field::READ,
    period: 6400,
    ..PLAIN
};
const DROPPING: EventSpec = EventSpec {
    terms: "tlb_miss",
    ..PLAIN
};
const SHORT: EventSpec = EventSpec {
    period: 1920,
    ..PLAIN
};
const OTHER_UNIT: EventSpec = EventSpec {
    is_on_other_unit: true,
    ..FREQUENCY
};
const L3_MISSES: EventSpec = EventSpec {
    terms: "l3missonly",
    ..PLAIN
};
const CYCLES: EventSpec = EventSpec {
    counts_ops: false,
    ..FREQUENCY
};

pub struct Scenario {
    pub name: &'static str,
    pub events: &'static [EventSpec],
    /// These steps run without faults.
    pub setup: &'static [Step],
    pub explored: &'static [Step],
}

macro_rules! scenarios {
    ($($name:literal: $events:tt $setup:tt $explored:tt,)*) => {
        &[$(Scenario { name: $name, events: &$events, setup: &$setup, explored: &$explored },)*]
    };
}

pub const ALL: &[Scenario] = scenarios! {
    "add": [USER_ONLY] [] [Add(0)],
    "stop": [FREQUENCY] [Add(0), Count(1024)] [Stop(0)],
    "stop just before an overflow, and start": [USER_ONLY] [Add(0), AlmostOverflow] [Stop(0), Start(0)],
    "start again": [FREQUENCY] [Add(0), Count(1024)] [Start(0)],
    "del": [DROPPING] [Add(0), Count(1024)] [Del(0)],
    "add over a stale Val": [USER_ONLY] [StaleValid] [Add(0)],
    "read": [FREQUENCY] [Add(0), Count(1024)] [Read(0)],
    "read with dropped samples": [DROPPING] [Add(0), Count(1024)] [Read(0)],
    "period change": [FREQUENCY] [Add(0), Count(1024)] [SetPeriod(0, 8192)],
    "hotplug": [USER_ONLY] [Add(0), Del(0), StaleValid] [Online, Add(0)],
    "suspend": [USER_ONLY] [Add(0), Count(1024)] [Suspend],
    "poll": [FREQUENCY] [Add(0), Count(1024)] [Poll, Poll],
    "lost interrupt, recovery": [USER_ONLY] [Add(0), LoseNmi, Poll] [Poll],
    "lost interrupt, shared recovery": [USER_ONLY, FREQUENCY] [Add(0), Add(1), LoseNmi, Poll] [Poll],
    "lost interrupt, context switch": [USER_ONLY, PLAIN] [Add(0), LoseNmi, Poll] [Del(0), Add(1)],
    "context switch": [USER_ONLY, PLAIN] [Add(0), Count(1024)] [Del(0), Add(1)],
    "shared add": [USER_ONLY, FREQUENCY] [Add(0), Count(1024)] [Add(1)],
    "shared stop, both due": [USER_ONLY, PLAIN] [Add(0), Add(1), Count(1024)] [Stop(1)],
    "shared del": [FREQUENCY, DROPPING] [Add(0), Add(1), Count(1024)] [Del(0)],
    "shared start": [USER_ONLY, FREQUENCY] [Add(0), Add(1), Stop(0), AlmostOverflow] [Start(0)],
    "shared read": [USER_ONLY, PLAIN] [Add(0), Add(1), Count(1024)] [Read(1)],
    "shared period change": [USER_ONLY, FREQUENCY] [Add(0), Add(1), Count(1024)] [SetPeriod(0, 8192)],
    "shared suspend": [USER_ONLY, FREQUENCY] [Add(0), Add(1), Count(1024)] [Suspend],
    "three events, read": [SHORT, FREQUENCY, USER_ONLY] [Add(1), Add(0), Add(2)] [Read(2)],
    "three events, del": [SHORT, DROPPING, USER_ONLY] [Add(0), Add(1), Add(2), Count(1024)] [Del(0)],
    "both units, add": [USER_ONLY, OTHER_UNIT] [Add(1), Count(1024)] [Add(0)],
    "both units, del": [USER_ONLY, OTHER_UNIT] [Add(0), Add(1), Count(1024)] [Del(0)],
    "hardware filter, add beside it": [L3_MISSES, FREQUENCY] [Add(0), Count(1024)] [Add(1)],
    "hardware filter, del beside it": [L3_MISSES, FREQUENCY] [Add(0), Add(1), Count(1024)] [Del(1)],
    "time slices, add": [CYCLES, L3_MISSES] [Add(0), Count(1024)] [Add(1)],
    "time slices, rotate": [CYCLES, USER_ONLY] [Add(0), Add(1), Count(1024)] [RotateSlice],
    "time slices, rotate just before an overflow": [CYCLES, USER_ONLY] [Add(0), Add(1), AlmostOverflow] [RotateSlice],
    "time slices, del the active event": [CYCLES, USER_ONLY] [Add(0), Add(1), Count(1024)] [Del(1)],
    "time slices, stop the waiting event": [CYCLES, USER_ONLY] [Add(0), Add(1), Count(1024)] [Stop(0)],
    "time slices, start": [CYCLES, USER_ONLY] [Add(0), Add(1), Stop(0), RotateSlice, Count(1024)] [Start(0)],
    "time slices, read": [CYCLES, USER_ONLY] [Add(0), Add(1), RotateSlice, Count(1024)] [Read(0)],
    "time slices, suspend": [CYCLES, USER_ONLY] [Add(0), Add(1), Count(1024)] [Suspend],
};

/// A unit, and a generation for each way in which that unit is started and stopped.
pub const HARDWARE: [(Unit, u32); 5] = [
    (Unit::Op, 5),
    (Unit::Op, 6),
    (Unit::Fetch, 1),
    (Unit::Fetch, 5),
    (Unit::Fetch, 6),
];
