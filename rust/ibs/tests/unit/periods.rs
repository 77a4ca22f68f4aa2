// SPDX-License-Identifier: GPL-2.0

//! Periods, and the hardware periods that they are split into.

#[cfg_attr(MODULE, kernel::macros::kunit_tests(amd_ibs_periods))]
mod tests {
    use crate::support::*;
    use ibs::{
        config::{
            is_exact_period,
            ConfigError::{self, *},
            EventConfig, PeriodMode,
        },
        hw::{
            Counter, CpuInfo,
            Unit::{Fetch, Op},
        },
    };

    const fn build_too_small_error(
        period: u64,
        minimum: u64,
    ) -> Result<(PeriodMode, u64), ConfigError> {
        Err(PeriodTooSmall { period, minimum })
    }

    #[test]
    fn an_event_that_expects_samples_needs_a_period() {
        for (terms, sample_type, expected) in [
            ("l3missonly,period=0", field::PERIOD, Err(NoPeriod)),
            (
                "load_filter,period=0",
                field::MEMORY | field::IDENTIFIER,
                Err(NoPeriod),
            ),
            ("l3missonly,period=0", field::IDENTIFIER, Ok(())),
            ("l3missonly,period=0", field::PERIOD | field::READ, Ok(())),
            ("l3missonly,counting,period=0", field::PERIOD, Ok(())),
        ] {
            let attr = build_attr(Op, terms, sample_type);
            check!(
                EventConfig::new(Op, &zen(5), &attr).map(drop),
                expected,
                terms,
                sample_type
            );
        }
    }

    /// The first rows are among those of perf's "AMD IBS sample period" test.
    #[test]
    fn first_period() {
        for (unit, terms, config, expected) in [
            (Op, "period=143", 0, build_too_small_error(143, 144)),
            (Op, "period=144", 0, Ok((PeriodMode::Fixed, 144))),
            (Op, "period=159", 0, Ok((PeriodMode::Fixed, 144))),
            (
                Op,
                "period=134217728",
                0,
                Ok((PeriodMode::Fixed, 0x800_0000)),
            ),
            (Op, "period=0", 0, Err(NoPeriod)),
            (Op, "period=0", 0x8, build_too_small_error(128, 144)),
            (Op, "period=0", 0x9, Ok((PeriodMode::Fixed, 144))),
            (
                Op,
                "period=0",
                0x7f0_ffff,
                Ok((PeriodMode::Fixed, 0x7ff_fff0)),
            ),
            (Op, "period=144", 0x9, Err(ConflictingPeriods)),
            (Op, "freq=1", 0, Ok((PeriodMode::Frequency, 144))),
            (Op, "freq=1", 0x9, Err(ConflictingPeriods)),
            (Op, "freq=0", 0, Err(NoPeriod)),
            (Op, "freq=0", 0x9, Err(ConflictingPeriods)),
            (Fetch, "period=15", 0, build_too_small_error(15, 16)),
            (Fetch, "period=16", 0, Ok((PeriodMode::Fixed, 16))),
            (Fetch, "period=0", 0xffff, Ok((PeriodMode::Fixed, 0xf_fff0))),
            (Fetch, "freq=4000", 0, Ok((PeriodMode::Frequency, 16))),
            (
                Op,
                "aperf,counting,period=0",
                0,
                Ok((PeriodMode::Counting, 0x4000_0000_0000_0000)),
            ),
            (Op, "counting,period=0", 0x9, Err(CountingAndSampling)),
            (Op, "counting,freq=0", 0, Err(CountingAndSampling)),
            (Op, "counting", 0, Err(CountingAndSampling)),
            (
                Op,
                "counting,H,period=0",
                0,
                Ok((PeriodMode::Counting, 0x4_0000)),
            ),
            (
                Op,
                "counting,G,period=0",
                0,
                Ok((PeriodMode::Estimating, 144)),
            ),
            (
                Op,
                "counting,u,period=0",
                0,
                Ok((PeriodMode::Estimating, 144)),
            ),
            (
                Op,
                "load_filter,period=0",
                0,
                Ok((PeriodMode::Estimating, 144)),
            ),
            (Op, "ldlat=256,period=0,forwarded", 0, Err(NoPeriod)),
            (Op, "load_filter,freq=0", 0, Err(NoPeriod)),
            (Op, "swfilt,u,period=0", 0, Err(NoPeriod)),
            (
                Op,
                "load_filter,period=0",
                0x9,
                Ok((PeriodMode::Fixed, 144)),
            ),
            (Op, "ldlat=30,freq=999", 0, Ok((PeriodMode::Steady, 999))),
            (Op, "freq=999", 1 << 16, Ok((PeriodMode::Steady, 999))),
            (Op, "swfilt,k,freq=999", 0, Ok((PeriodMode::Steady, 999))),
            (Fetch, "tlb_miss,freq=999", 0, Ok((PeriodMode::Steady, 999))),
            (
                Op,
                "swfilt,H,freq=999",
                1 << 19,
                Ok((PeriodMode::Frequency, 144)),
            ),
            (
                Op,
                "swfilt,u,ldlat=256,forwarded,freq=999",
                0,
                Ok((PeriodMode::Frequency, 144)),
            ),
        ] {
            let mut attr = build_attr(unit, terms, 0);
            attr.config[0] = config;
            let actual =
                EventConfig::new(unit, &zen(5), &attr).map(|config| (config.mode, config.period));
            check!(actual, expected, unit, terms, config);
        }
    }

    #[test]
    fn a_new_period_must_be_exact() {
        for period in 0..=192 {
            check!(
                is_exact_period(Op, period),
                [144, 160, 176, 192].contains(&period),
                period
            );
            check!(
                is_exact_period(Fetch, period),
                period != 0 && period % 16 == 0,
                period
            );
        }
    }

    #[test]
    fn hardware_periods() {
        const MAX_PERIOD: u64 = 0x7ff_fff0;
        for (unit, left, period, jitter, expected) in [
            (Op, 4096, 4096, 0, (0, 4096)),
            (Op, 4096, 4096, 30, (30, 4096)),
            // A remainder starts part of the way to the whole period.
            (Op, 1000, 4096, 0, (3096, 4096)),
            (Op, 4126, 4096, 5, (7, 4128)),
            (Op, 1000, 0, 0, (8, 1008)),
            (Op, 1008, 0, 0, (0, 1008)),
            // No hardware period is below the minimum.
            (Op, 0, 4096, 0, (3952, 4096)),
            (Op, 143, 0, 127, (127, 144)),
            (Fetch, 0, 0, 0, (0, 16)),
            // The last hardware period of a long period has the maximum length.
            (Op, MAX_PERIOD, MAX_PERIOD, 0, (0, MAX_PERIOD)),
            (
                Op,
                MAX_PERIOD + 1000,
                MAX_PERIOD + 1000,
                0,
                (MAX_PERIOD - 1000, MAX_PERIOD),
            ),
            (Op, MAX_PERIOD, 3 * MAX_PERIOD, 0, (0, MAX_PERIOD)),
            (Op, 3 * MAX_PERIOD, 3 * MAX_PERIOD, 0, (0, MAX_PERIOD)),
            (Op, 1000, 3 * MAX_PERIOD, 0, (MAX_PERIOD - 1000, MAX_PERIOD)),
            (Fetch, 0x10_0000, 0x10_0000, 0, (0xf_ffe0, 0xf_fff0)),
        ] {
            let hw_period = Counter::new(unit, &zen(5)).compute_period(unit, left, period, jitter);
            check!(
                (hw_period.cur_count, hw_period.max_count),
                expected,
                unit,
                left,
                period
            );
        }
    }

    #[test]
    fn a_counter_that_cannot_be_loaded_starts_at_zero() {
        let hw_period =
            Counter::new(Op, &CpuInfo::new(0x17, 1, 0x7)).compute_period(Op, 1000, 4096, 0);
        check!((hw_period.cur_count, hw_period.max_count), (0, 1008));
    }
}
