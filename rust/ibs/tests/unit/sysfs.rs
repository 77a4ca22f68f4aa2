// SPDX-License-Identifier: GPL-2.0

//! The files under `format/`, `caps/` and `events/`.

#[cfg_attr(MODULE, kernel::macros::kunit_tests(amd_ibs_sysfs))]
mod tests {
    use crate::support::*;
    use ibs::{
        config::{aliases, terms, EventAttr},
        hw::Unit::{self, Fetch, Op},
    };

    /// The name, the config word, the least and most significant bit, and the first generation.
    type Format = (&'static str, usize, u32, u32, u32);

    #[rustfmt::skip]
const FORMATS: [(Unit, &[Format]); 2] = [
        (Op, &[
            ("swfilt", 2, 0, 0, 1), ("cnt_ctl", 0, 19, 19, 1), ("l3missonly", 0, 16, 16, 4),
            ("ldlat", 1, 0, 11, 1), ("strmst", 1, 12, 12, 6), ("load_filter", 2, 32, 32, 1),
            ("store_filter", 2, 33, 33, 1), ("branch_filter", 2, 34, 34, 1),
            ("l1_miss", 2, 35, 35, 1), ("l2_miss", 2, 36, 36, 1), ("tlb_miss", 2, 37, 37, 1),
            ("locked", 2, 38, 38, 1), ("mispredicted", 2, 39, 39, 1), ("taken", 2, 40, 40, 1),
            ("pa_valid", 2, 41, 41, 1), ("ip_valid", 2, 42, 42, 1), ("counting", 2, 47, 47, 1),
            ("min_latency", 2, 48, 63, 1),
        ]),
        (Fetch, &[
            ("swfilt", 2, 0, 0, 1), ("rand_en", 0, 57, 57, 1), ("l3missonly", 0, 59, 59, 4),
            ("fetchlat", 1, 0, 10, 6), ("l1_miss", 2, 35, 35, 1), ("l2_miss", 2, 36, 36, 1),
            ("tlb_miss", 2, 37, 37, 1), ("pa_valid", 2, 41, 41, 1), ("counting", 2, 47, 47, 1),
            ("min_latency", 2, 48, 63, 1),
        ]),
    ];

    #[test]
    fn formats_by_generation() {
        for (unit, formats) in FORMATS {
            for generation in [1, 2, 4, 5, 6] {
                let mut terms = terms::list_supported(unit, zen(generation))
                    .map(|term| (term.name, term.config_index, term.bits.lsb, term.bits.msb));
                for &(name, word, low, high, _) in formats.iter().filter(|row| row.4 <= generation)
                {
                    check!(terms.next(), Some((name, word, low, high)), generation);
                }
                check!(terms.next(), None, generation);
            }
        }
    }

    #[test]
    fn caps_by_generation() {
        for (unit, generation, hardware) in [
            (Op, 1, "branch_stack ldlat"),
            (Op, 4, "branch_stack ldlat zen4_ibs_extensions"),
            (
                Op,
                5,
                "branch_stack zen4_ibs_extensions ldlat ldlat_hw dtlb_pgsize",
            ),
            (
                Op,
                6,
                "branch_stack zen4_ibs_extensions ldlat ldlat_hw dtlb_pgsize strmst rmtsocket",
            ),
            (Fetch, 1, ""),
            (Fetch, 5, "zen4_ibs_extensions"),
            (Fetch, 6, "zen4_ibs_extensions fetchlat"),
        ] {
            let files = || terms::list_caps_files(unit, zen(generation));
            let added = FORMATS[usize::from(unit == Fetch)]
                .1
                .iter()
                .filter(|row| row.1 == 2 && row.2 >= 32);
            let expected = hardware.split_whitespace().chain(added.map(|row| row.0));
            check!(files().count(), expected.clone().count(), unit, generation);
            for name in expected {
                check!(
                    files().any(|file| file == name),
                    true,
                    unit,
                    generation,
                    name
                );
            }
        }
    }

    #[test]
    fn setting_a_term_touches_only_its_bits() {
        let mut attr = EventAttr {
            config: [!0; 5],
            ..EventAttr::default()
        };
        attr.set(&terms::LDLAT, 0x1100);
        check!(attr.config, [!0, !0xeff, !0, !0, !0]);
        check!(attr.value(&terms::LDLAT), 0x100);
    }

    #[test]
    fn named_events() {
        let mut all =
            aliases::list_supported(Op, zen(5)).chain(aliases::list_supported(Fetch, zen(5)));
        for (name, terms) in [
            ("mem-loads", "load_filter=1,cnt_ctl=1,ip_valid=1,swfilt=1"),
            ("mem-stores", "store_filter=1,cnt_ctl=1,ip_valid=1,swfilt=1"),
            (
                "ibs_ls_dispatch",
                "load_filter=1,store_filter=1,cnt_ctl=1,ip_valid=1,swfilt=1",
            ),
            ("ibs_ls_dc_miss", "l1_miss=1,cnt_ctl=1,ip_valid=1,swfilt=1"),
            ("ibs_ls_l2_miss", "l2_miss=1,cnt_ctl=1,ip_valid=1,swfilt=1"),
            (
                "ibs_ls_l1_d_tlb_miss",
                "tlb_miss=1,cnt_ctl=1,ip_valid=1,swfilt=1",
            ),
            ("ibs_ls_locks", "locked=1,cnt_ctl=1,ip_valid=1,swfilt=1"),
            ("ibs_ex_ret_ops", "cnt_ctl=1,ip_valid=1,swfilt=1"),
            (
                "ibs_ex_ret_brn",
                "branch_filter=1,cnt_ctl=1,ip_valid=1,swfilt=1",
            ),
            (
                "ibs_ex_ret_brn_misp",
                "mispredicted=1,cnt_ctl=1,ip_valid=1,swfilt=1",
            ),
            (
                "ibs_ex_ret_brn_tkn",
                "taken=1,cnt_ctl=1,ip_valid=1,swfilt=1",
            ),
            (
                "ibs_ex_ret_brn_tkn_misp",
                "taken=1,mispredicted=1,cnt_ctl=1,ip_valid=1,swfilt=1",
            ),
            ("ibs_ic_miss", "l1_miss=1,swfilt=1"),
            ("ibs_ic_l2_miss", "l2_miss=1,swfilt=1"),
            ("ibs_ic_l1_tlb_miss", "tlb_miss=1,swfilt=1"),
        ] {
            let event = all.next();
            check!(event.map(|event| event.name), Some(name));
            assert!(event.is_some_and(|event| displays_as(event, terms)));
        }
        assert!(all.next().is_none());
    }

    #[test]
    fn every_named_event_opens_for_an_ordinary_user() {
        for (generation, count) in [(1, 15), (2, 15), (3, 14), (4, 15), (5, 15), (6, 15)] {
            let cpu = zen(generation);
            let named = Unit::ALL
                .into_iter()
                .flat_map(|unit| aliases::list_supported(unit, cpu));
            let opens = |event: &&aliases::EventAlias| {
                let mut attr = build_attr(event.unit, "u", field::MEMORY);
                event.terms().for_each(|term| attr.set(term, 1));
                ibs::config::EventConfig::new(event.unit, &cpu, &attr).is_ok()
            };
            check!(named.filter(opens).count(), count, generation);
        }
    }
}
