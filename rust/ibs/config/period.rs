// SPDX-License-Identifier: GPL-2.0

//! Validation of an event's period or frequency.

use super::{
    attr::EventAttr, count_source::CountSource, error::ConfigError, period_mode::PeriodMode,
    terms::COUNTING,
};
use crate::{
    hw::{round_down, Unit},
    uapi::sample,
};

/// The period of an event that only counts, unless it needs a short one. It never expires.
const COUNTING_PERIOD: u64 = 1 << 62;

/// The period of an event that only counts, and does so with the op counter.
///
/// With many short periods, the lost ones are those of the ops that do not retire, so the count is an
/// accurate estimate of the others. One lost period of the maximum length would be 134 million.
/// A period must also continue across a context switch, or its first part could never be lost.
const OP_COUNTING_PERIOD: u64 = 1 << 18;

/// Returns whether `attr` requests fields for samples of its own.
///
/// `perf stat` sets `IDENTIFIER`, and the members of a group with `:S` get the leader's fields.
fn expects_samples(attr: &EventAttr) -> bool {
    attr.sample_type & !sample::IDENTIFIER != 0 && attr.sample_type & sample::READ == 0
}

/// Returns the period mode of an event, and the initial value of `hw_perf_event::sample_period`.
pub(super) fn parse_period(
    unit: Unit,
    attr: &EventAttr,
    has_filter_term: bool,
) -> Result<(PeriodMode, u64), ConfigError> {
    let minimum = unit.min_period();
    let has_filter_term = has_filter_term && !attr.forwarded;
    let is_filtered =
        has_filter_term || (!attr.forwarded && (attr.exclude_user || attr.exclude_kernel));
    // perf's test "AMD IBS sample period" requires that a plain event without a period fails, and
    // so does one with `l3missonly` that expects samples.
    let can_count =
        !attr.freq && (attr.is_set(&COUNTING) || (has_filter_term && !expects_samples(attr)));

    let [config, ..] = attr.config;
    let period = match (attr.period, unit.max_count(config)) {
        // `exclude_guest` does not make the count an estimate, because perf 6.12 sets it by default.
        (0, 0) if can_count && (is_filtered || attr.exclude_host) => {
            return Ok((PeriodMode::Estimating, minimum))
        }
        (0, 0) if can_count => {
            let period = match (unit, CountSource::new(unit, attr, PeriodMode::Counting)) {
                (Unit::Op, CountSource::Ibs) => OP_COUNTING_PERIOD,
                _ => COUNTING_PERIOD,
            };
            return Ok((PeriodMode::Counting, period));
        }
        _ if attr.is_set(&COUNTING) => return Err(ConfigError::CountingAndSampling),
        (0, 0) => return Err(ConfigError::NoPeriod),
        (0, _) if attr.freq => return Err(ConfigError::ConflictingPeriods),
        (frequency, 0) if attr.freq && is_filtered => return Ok((PeriodMode::Steady, frequency)),
        (_, 0) if attr.freq => return Ok((PeriodMode::Frequency, minimum)),
        (period, 0) | (0, period) => period,
        _ => return Err(ConfigError::ConflictingPeriods),
    };
    if period < minimum {
        return Err(ConfigError::PeriodTooSmall { period, minimum });
    }
    Ok((PeriodMode::Fixed, round_down(period)))
}

/// Returns whether `unit` can use `period` without rounding, as `PERF_EVENT_IOC_PERIOD` requires.
#[inline]
pub fn is_exact_period(unit: Unit, period: u64) -> bool {
    period >= unit.min_period() && round_down(period) == period
}
