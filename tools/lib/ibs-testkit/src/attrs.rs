// SPDX-License-Identifier: GPL-2.0

//! Builds and opens the events that tests use. Every attribute starts disabled.

use crate::{
    cpu::Unit,
    skip::skip_case,
    terms::{Term, SWFILT},
};
use anyhow::{Context, Result};
use perf_events::{field, sys, Attr, Event, Pmu, Target};
use std::io;

/// Short, so that the emulator gives samples quickly, but much longer than an NMI's exit path.
pub const OP_PERIOD: u64 = 0x1810;
pub const FETCH_PERIOD: u64 = 0x610;

/// Bits of `sample_regs_user` and `sample_regs_intr`.
pub mod sample_regs {
    pub const CX: u64 = 1 << 2;
    pub const SI: u64 = 1 << 4;
    pub const DI: u64 = 1 << 5;
    pub const IP: u64 = 1 << 8;
    /// All registers of a 64-bit task.
    pub const ALL: u64 = 0xff_0fff;
}

pub fn find_pmu(unit: Unit) -> Result<Pmu> {
    Pmu::from_name(unit.pmu_name()).or_else(|_| skip_case(format!("there is no {unit} PMU")))
}

/// Builds an attribute with config 0, which is cycles on the core PMU. It samples the IP and `fields`.
pub fn build_base_attr(pmu_type: u32, period: u64, fields: u64) -> Attr {
    let mut attr = Attr {
        type_: pmu_type,
        sample_type: field::IP | fields,
        ..Attr::default()
    };
    attr.sample_period = period;
    attr.set_disabled(1);
    attr
}

/// Builds an attribute for all privilege levels, with `terms` set to 1 even if the driver lacks them.
pub fn build_attr(unit: Unit, terms: &[Term], period: u64, fields: u64) -> Result<Attr> {
    let mut attr = build_base_attr(find_pmu(unit)?.pmu_type, period, fields);
    terms.iter().for_each(|term| term.set(&mut attr, 1));
    Ok(attr)
}

/// Limits an event to user mode, as an ordinary user must.
pub fn restrict_to_user(mut attr: Attr) -> Attr {
    SWFILT.set(&mut attr, 1);
    attr.set_exclude_kernel(1);
    attr
}

/// Builds a user-only attribute that samples the IP, the period and raw data.
///
/// `terms` is resolved through sysfs, as perf does. An unknown term skips the test case.
pub fn build_user_attr(unit: Unit, terms: &str) -> Result<Attr> {
    let pmu = find_pmu(unit)?;
    let period = if unit == Unit::Op {
        OP_PERIOD
    } else {
        FETCH_PERIOD
    };
    let mut attr = build_base_attr(pmu.pmu_type, period, field::PERIOD | field::RAW);
    attr.set_exclude_kernel(1);
    for term in terms.split(',').chain([SWFILT.name]) {
        match pmu.add_terms(&mut attr, term) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                let term = term.split('=').next().unwrap_or_default();
                return skip_case(format!("{unit} has no {term} on this CPU and driver"));
            }
            result => result?,
        }
    }
    Ok(attr)
}

/// Like [`build_user_attr`], with additional sample fields.
pub fn build_user_attr_with(unit: Unit, terms: &str, fields: u64) -> Result<Attr> {
    let mut attr = build_user_attr(unit, terms)?;
    attr.sample_type |= fields;
    Ok(attr)
}

/// Opens an event. A lack of permission skips the test case.
pub fn open_event(attr: Attr, target: Target) -> Result<Event> {
    match Event::open(attr, target) {
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
            skip_case("this needs root, or a lower kernel.perf_event_paranoid")
        }
        result => result.context("perf_event_open"),
    }
}

/// Opens a software event of this task that never overflows.
///
/// While it is open, perf does not treat a child's context as a clone of this task's, so it does not
/// swap the two contexts on a context switch.
pub fn open_dummy_event() -> Result<Event> {
    let mut attr = build_base_attr(sys::PERF_TYPE_SOFTWARE, 0, 0);
    attr.config = sys::PERF_COUNT_SW_DUMMY.into();
    open_event(attr, Target::SELF)
}
