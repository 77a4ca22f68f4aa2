// SPDX-License-Identifier: GPL-2.0

//! What an event writes to the control registers.

#[cfg_attr(MODULE, kernel::macros::kunit_tests(amd_ibs_settings))]
mod tests {
    use crate::support::*;
    use ibs::{
        config::{EventAttr, EventConfig},
        hw::Unit::{Fetch, Op},
    };

    #[test]
    fn terms_reach_the_control_registers() {
        for (unit, generation, terms, ctl, ctl2) in [
            (Op, 1, "", 0x2_0000, 0),
            (Op, 1, "cnt_ctl", 0xa_0000, 0),
            (Op, 4, "l3missonly", 0x3_0000, 0),
            (Op, 4, "ldlat=256", 0x2_0000, 0),
            (Op, 5, "ldlat=0", 0x2_0000, 0),
            (Op, 5, "ldlat=256", 0x8800_0000_0003_0000, 0),
            (Op, 5, "ldlat=256,l3missonly", 0x8800_0000_0003_0000, 0),
            (Op, 5, "min_latency=256", 0x2_0000, 0),
            (Op, 6, "ldlat=256", 0x8800_0000_0002_0000, 0),
            (Op, 6, "strmst", 0x2_0000, 8),
            (Fetch, 1, "", 1 << 48, 0),
            (Fetch, 1, "rand_en", 0x201 << 48, 0),
            (Fetch, 4, "l3missonly", 0x801 << 48, 0),
            (Fetch, 6, "fetchlat=128", 1 << 48, 0x2),
            (Fetch, 6, "fetchlat=1920", 1 << 48, 0x1e),
        ] {
            let config = build_config(unit, zen(generation), terms, 0);
            let (exclusive, shared) = (config.exclusive_hw_config, config.shared_hw_config);
            check!(
                (exclusive.ctl, exclusive.ctl2),
                (ctl, ctl2),
                generation,
                terms
            );
            // Only `En`, `CntCtl` and `RandEn`.
            check!(
                (shared.ctl, shared.ctl2),
                (ctl & 0x0201_0000_000a_0000, 0),
                generation,
                terms
            );
        }
    }

    #[test]
    fn every_ldlat_has_its_threshold() {
        let mut attr = build_attr(Op, "", 0);
        let mut threshold = 0;
        for ldlat in 0..=0xfff {
            threshold += u64::from((256..=2048).contains(&ldlat) && ldlat % 128 == 0);
            attr.config[1] = ldlat;
            let expected = if ldlat < 128 { 0 } else { 0x10 + threshold };
            let get_top_bits = |generation, attr: &EventAttr| {
                let config = EventConfig::new(Op, &zen(generation), attr).ok()?;
                Some(config.exclusive_hw_config.ctl >> 59)
            };
            check!(
                [4, 5].map(|zen| get_top_bits(zen, &attr)),
                [Some(0), Some(expected)],
                ldlat
            );

            // As in the C driver, which ignores `ldlat` on Zen 4.
            let forwarded = EventAttr {
                forwarded: true,
                ..attr
            };
            let expected = matches!(ldlat, 0 | 128..=2048).then_some(expected);
            check!(
                [4, 5].map(|zen| get_top_bits(zen, &forwarded)),
                [Some(0), expected],
                ldlat
            );
        }
    }

    #[test]
    fn every_fetchlat_has_its_threshold() {
        let mut attr = build_attr(Fetch, "", 0);
        for fetchlat in 0..=0x7ff {
            attr.config[1] = fetchlat;
            let expected = matches!(fetchlat, 0 | 128..=1920).then_some((fetchlat >> 7) << 1);
            let ctl2 = EventConfig::new(Fetch, &zen(6), &attr)
                .map(|config| config.exclusive_hw_config.ctl2);
            check!(ctl2.ok(), expected, fetchlat);
        }
    }

    #[test]
    fn zen6_filters_privilege_in_hardware() {
        for (unit, generation, terms, ctl2) in [
            (Op, 6, "", 0),
            (Op, 6, "k", 0x2),
            (Op, 6, "u", 0x4),
            (Op, 6, "u,strmst", 0xc),
            (Fetch, 6, "u", 0x20),
            (Fetch, 6, "k,fetchlat=256", 0x44),
            (Op, 5, "u,swfilt", 0),
            (Op, 5, "k,swfilt", 0),
        ] {
            check!(
                build_config(unit, zen(generation), terms, 0)
                    .exclusive_hw_config
                    .ctl2,
                ctl2,
                unit,
                terms
            );
        }
    }

    #[test]
    fn a_period_in_config_stays_out_of_the_control_register() {
        let mut attr = build_attr(Op, "period=0", 0);
        attr.config[0] = 0x98_8968;
        let config = EventConfig::new(Op, &zen(5), &attr)
            .map(|config| (config.period, config.exclusive_hw_config.ctl));
        check!(config, Ok((10_000_000, 0xa_0000)));
    }

    #[test]
    fn a_forwarded_event_keeps_only_the_builtin_terms() {
        let mut attr = build_attr(Op, "forwarded", 0);
        attr.config = [1 << 19, !0x1fff | 256, !0, !0, !0];
        check!(
            EventConfig::new(Op, &zen(4), &attr),
            Ok(build_config(Op, zen(4), "cnt_ctl", 0))
        );
        check!(
            EventConfig::new(Op, &zen(5), &attr),
            Ok(build_config(Op, zen(5), "cnt_ctl,ldlat=256", 0))
        );
    }
}
