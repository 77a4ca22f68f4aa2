// SPDX-License-Identifier: GPL-2.0

//! The IBS hardware: registers, capabilities, errata and counters.

mod bitfield;
mod clock;
mod counter;
mod cpu_info;
pub mod regs;
mod unit;

pub use bitfield::{BitRange, FieldInfo};
pub use clock::ClockRates;
pub use counter::{round_down, round_up, Counter, EnableMode, HwPeriod, PERIOD_GRANULARITY};
pub use cpu_info::{Cap, CpuInfo, Quirk};
pub use regs::{Msr, ReadMsr, WriteMsr};
pub use unit::{Fetch, Op, Unit, UnitType};
