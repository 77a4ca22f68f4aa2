// SPDX-License-Identifier: GPL-2.0

//! Invalid attributes, with their error numbers and messages.

#[cfg_attr(MODULE, kernel::macros::kunit_tests(amd_ibs_refusals))]
mod tests {
    use crate::support::{field::*, *};
    use ibs::{
        config::{
            ConfigError::{self, *},
            Errno, EventAttr, EventConfig,
        },
        hw::{
            CpuInfo,
            Unit::{self, Fetch, Op},
        },
    };

    fn get_error(unit: Unit, generation: u32, attr: &EventAttr) -> Option<ConfigError> {
        EventConfig::new(unit, &zen(generation), attr).err()
    }

    #[rustfmt::skip]
const TEXTS: &[(Unit, u32, &str, &str)] = &[
        (Fetch, 5, "fetchlat=256", "fetchlat=256 needs CPUID 0x8000001B bit 14, which this CPU lacks \
            (elsewhere it takes 128 to 1920); min_latency=256 works on every CPU"),
        (Op, 5, "counting", "counting=1 takes no samples, but there is a period or frequency; \
            remove counting=1, or use perf stat"),
        (Fetch, 6, "fetchlat=1921", "fetchlat=1921 is out of range: it takes 128 to 1920, or 0 \
            for off; min_latency=1921 works on every CPU"),
        (Op, 5, "strmst", "strmst=1 needs CPUID 0x8000001B bit 16, which this CPU lacks; remove it"),
        (Fetch, 3, "l1_miss", "l1_miss=1 is unreliable on this CPU (erratum 1238); remove it"),
        (Op, 5, "u", "this CPU cannot tell user from kernel mode in hardware; add swfilt=1"),
        (Op, 5, "period=100", "period 100 is too short; use 144 or more"),
        (Op, 5, "period=0",
            "there is no period or frequency; give one, or add counting=1 for perf stat"),
    ];

    #[test]
    fn messages_name_the_cause_and_the_fix() {
        for &(unit, generation, terms, text) in TEXTS {
            let error = get_error(unit, generation, &build_attr(unit, terms, 0));
            assert!(error.is_some_and(|error| displays_as(error, text)));
            check!(
                error.map(|error| error.errno()),
                Some(Errno::Invalid),
                terms
            );
        }
        assert!(displays_as(
            UnknownBits {
                config_index: 0,
                bits: 0x2_0000
            },
            "config bits 0x20000 belong to no term on this CPU; clear them"
        ));
        assert!(displays_as(
            UnknownBits {
                config_index: 4,
                bits: 1
            },
            "config4 bits 0x1 belong to no term on this CPU; clear them"
        ));
    }

    #[test]
    fn only_the_bits_of_terms_and_periods_are_accepted() {
        for (unit, generation, accepted) in [
            (
                Op,
                1,
                [0x7f8_ffff_u64, 0xfff, (0xffff_07ff << 32) | 1, 0, 0],
            ),
            (Op, 4, [0x7f9_ffff, 0xfff, (0xffff_07ff << 32) | 1, 0, 0]),
            (Op, 5, [0x7f9_ffff, 0xfff, (0xffff_07ff << 32) | 1, 0, 0]),
            (Op, 6, [0x7f9_ffff, 0x1fff, (0xffff_07ff << 32) | 1, 0, 0]),
            (
                Fetch,
                1,
                [0x0200_0000_0000_ffff, 0, (0xffff_0238 << 32) | 1, 0, 0],
            ),
            (
                Fetch,
                3,
                [0x0200_0000_0000_ffff, 0, (0xffff_0230 << 32) | 1, 0, 0],
            ),
            (
                Fetch,
                6,
                [0x0a00_0000_0000_ffff, 0x780, (0xffff_0238 << 32) | 1, 0, 0],
            ),
        ] {
            for (word, accepted) in accepted.into_iter().enumerate() {
                for bit in 0..64 {
                    let mut attr = EventAttr {
                        config: [0x10, 0, 0, 0, 0],
                        ..EventAttr::default()
                    };
                    attr.config[word] |= 1 << bit;
                    let opens = get_error(unit, generation, &attr).is_none();
                    check!(
                        opens,
                        (accepted >> bit) & 1 != 0,
                        unit,
                        generation,
                        word,
                        bit
                    );
                }
            }
        }
    }

    /// perf's fallbacks depend on the error number, which must be that of `perf_ibs_init()`.
    #[test]
    fn the_first_error_decides() {
        let mut attr = build_attr(Op, "forwarded,u,period=100", BRANCH_STACK);
        (attr.exclude_guest, attr.group_event_count, attr.config[0]) = (true, 1, 1 << 17);
        let mut next = |fix: fn(&mut EventAttr)| {
            fix(&mut attr);
            get_error(Op, 5, &attr).map(|error| (error, error.errno()))
        };
        let invalid = |error| Some((error, Errno::Invalid));
        check!(
            next(|_| ()),
            invalid(UnknownBits {
                config_index: 0,
                bits: 1 << 17
            })
        );
        check!(
            next(|r| r.config[0] = 0),
            Some((BranchStackUnsupported, Errno::NotSupported))
        );
        check!(next(|r| r.sample_type = 0), invalid(ExcludeContext));
        check!(
            next(|r| r.exclude_guest = false),
            invalid(GroupTooLarge { maximum: 1 })
        );
        check!(
            next(|r| r.group_event_count = 0),
            invalid(PeriodTooSmall {
                period: 100,
                minimum: 144
            })
        );
        check!(next(|r| r.period = 144), invalid(NeedsSwfilt));
        check!(next(|r| r.config[2] = 1), None);
    }

    #[test]
    fn excluding_a_mode_needs_swfilt_before_zen6() {
        let hypervisor = EventAttr {
            exclude_hv: true,
            ..build_attr(Op, "", 0)
        };
        for mut attr in [build_attr(Op, "u", 0), build_attr(Op, "k", 0), hypervisor] {
            check!(
                [5, 6].map(|zen| get_error(Op, zen, &attr)),
                [Some(NeedsSwfilt), None]
            );
            attr.config[2] = 1;
            check!(get_error(Op, 5, &attr), None);
        }
    }

    #[test]
    fn unsatisfiable_filters_are_refused() {
        for (terms, refused) in [
            ("store_filter,min_latency=1", true),
            ("store_filter,ldlat=128", true),
            ("locked,mispredicted", true),
            ("locked,taken", true),
            ("locked,branch_filter", true),
            ("strmst,ldlat=128", true),
            ("strmst,load_filter", true),
            ("strmst,branch_filter", true),
            ("strmst,locked", true),
            ("strmst,store_filter,l2_miss", false),
            ("store_filter,load_filter,min_latency=1", false),
            ("locked,branch_filter,store_filter", false),
            ("branch_filter,min_latency=1", false),
            ("strmst,ldlat=128,forwarded", false),
        ] {
            check!(
                get_error(Op, 6, &build_attr(Op, terms, 0)),
                refused.then_some(Unsatisfiable),
                terms
            );
        }
    }

    #[test]
    fn swfilt_is_implied_by_more_than_a_plain_sample() {
        for (unit, terms, sample_type, is_implied) in [
            (Op, "u", 0x1a7, false),
            (Op, "u,cnt_ctl,ldlat=0", RAW, false),
            (Fetch, "u,rand_en", 0, false),
            (Op, "u,ldlat=256,forwarded", MEMORY, false),
            (Op, "u,ldlat=30", 0, true),
            (Op, "k,l3missonly", 0, true),
            (Op, "u,ip_valid", 0, true),
            (Op, "u,counting,period=0", 0, true),
            (Fetch, "u,l3missonly", 0, true),
            (Fetch, "u,tlb_miss", 0, true),
            (Op, "u", ADDR, true),
            (Op, "u", PHYS_ADDR, true),
            (Op, "u", DATA_SRC, true),
            (Op, "u", WEIGHT, true),
            (Op, "u", WEIGHT_STRUCT, true),
            (Op, "u", DATA_PAGE_SIZE, true),
            (Op, "u", BRANCH_STACK, true),
        ] {
            let error = get_error(unit, 5, &build_attr(unit, terms, sample_type));
            check!(
                error,
                (!is_implied).then_some(NeedsSwfilt),
                terms,
                sample_type
            );
        }
    }

    #[test]
    fn a_group_holds_eight_events() {
        for (group_event_count, expected) in [(7, None), (8, Some(GroupTooLarge { maximum: 8 }))] {
            let attr = EventAttr {
                group_event_count,
                ..build_attr(Op, "", 0)
            };
            check!(get_error(Op, 5, &attr), expected);
        }
    }

    #[test]
    fn only_a_direct_open_can_exclude_the_host_or_guests() {
        for (terms, expected) in [
            ("G", None),
            ("H", None),
            ("G,forwarded", Some(ExcludeContext)),
            ("H,forwarded", Some(ExcludeContext)),
        ] {
            check!(get_error(Op, 5, &build_attr(Op, terms, 0)), expected, terms);
        }
        let idle = EventAttr {
            exclude_idle: true,
            ..build_attr(Op, "", 0)
        };
        check!(get_error(Op, 5, &idle), Some(ExcludeContext));
    }

    /// Each row is a refused event, and the same event after the change that its message advises.
    #[test]
    fn following_a_hint_opens_the_event() {
        for (unit, generation, refused, advised) in [
            (Op, 5, "period=0", "period=0,counting"),
            (Op, 5, "period=0,swfilt,u", "period=0,swfilt,u,counting"),
            (Op, 5, "period=0,u", "period=0,u,counting"),
            (Op, 5, "load_filter,counting", "load_filter"),
            (
                Op,
                5,
                "load_filter,counting",
                "load_filter,counting,period=0",
            ),
            (Op, 5, "u", "u,swfilt"),
            (Op, 5, "period=100", "period=144"),
            (Fetch, 1, "fetchlat=256", "min_latency=256"),
            (Fetch, 6, "fetchlat=30", "min_latency=30"),
        ] {
            let opens = |terms| get_error(unit, generation, &build_attr(unit, terms, 0)).is_none();
            check!([refused, advised].map(opens), [false, true], refused);
        }
    }

    #[test]
    fn branch_records_need_ops_with_targets() {
        let mut attr = build_attr(Op, "", BRANCH_STACK);
        check!(get_error(Fetch, 5, &attr), Some(BranchStackUnsupported));
        check!(
            EventConfig::new(Op, &CpuInfo::new(0x17, 1, 0x3df), &attr).err(),
            Some(BranchStackUnsupported)
        );
        // u, k, hv, any, any_ret, no_flags, no_cycles, save_type, hw_index and priv.
        for bit in 0..64 {
            attr.branch_sample_type = 0x8 | (1 << bit);
            let known = matches!(bit, 0..=3 | 5 | 14..=18);
            check!(
                get_error(Op, 5, &attr),
                (!known).then_some(UnsupportedBranchTypes(1 << bit))
            );
        }
        check!(UnsupportedBranchTypes(0x10).errno(), Errno::NotSupported);
    }
}
