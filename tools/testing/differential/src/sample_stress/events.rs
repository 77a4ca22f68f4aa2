// SPDX-License-Identifier: GPL-2.0

//! The settings of the events.

use anyhow::Result;
use fastrand::Rng;
use ibs_testkit::{attrs::find_pmu, cpu::Unit};
use perf_events::{field, Attr};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Filter {
    None,
    Loads,
    UserMode,
}

#[derive(Clone, Copy, Debug)]
pub struct EventSpec {
    pub unit: Unit,
    pub filter: Filter,
    counts_ops: bool,
    /// The period, or `None` for frequency mode.
    pub period: Option<u64>,
}

const FREQUENCY: u64 = 1000;

pub const FETCH_EVENT: EventSpec = EventSpec {
    unit: Unit::Fetch,
    filter: Filter::None,
    counts_ops: false,
    period: Some(8192),
};

pub fn choose_op_event(rng: &mut Rng, may_count_ops: bool, period_factor: u64) -> EventSpec {
    EventSpec {
        unit: Unit::Op,
        filter: match rng.u32(..6) {
            0 => Filter::Loads,
            1 => Filter::UserMode,
            _ => Filter::None,
        },
        counts_ops: may_count_ops && rng.bool(),
        period: match rng.u32(..8) {
            0 => None,
            1 => Some(8192 * period_factor),
            // Events with equal periods often sample the same op.
            2..5 => Some(24_000 * period_factor),
            _ => Some(16 * rng.u64(1000..3000) * period_factor),
        },
    }
}

impl EventSpec {
    pub fn build_attr(self) -> Result<Attr> {
        let pmu = find_pmu(self.unit)?;
        let mut attr = pmu.build_attr(if self.counts_ops { "cnt_ctl" } else { "" })?;
        match self.filter {
            Filter::None => {}
            Filter::Loads => pmu.add_terms(&mut attr, "load_filter")?,
            Filter::UserMode => attr.set_exclude_kernel(1),
        }
        attr.sample_type = field::IP
            | field::TID
            | field::ADDR
            | field::ID
            | field::CPU
            | field::PERIOD
            | field::DATA_SRC;
        attr.read_format = perf_events::sys::PERF_FORMAT_ID.into();
        attr.sample_period = self.period.unwrap_or(FREQUENCY);
        attr.set_freq(self.period.is_none().into());
        attr.set_inherit(1);
        attr.set_disabled(1);
        Ok(attr)
    }
}
