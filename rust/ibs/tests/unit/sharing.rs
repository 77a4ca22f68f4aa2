// SPDX-License-Identifier: GPL-2.0

//! Several events on one unit.

#[cfg_attr(MODULE, kernel::macros::kunit_tests(amd_ibs_sharing))]
mod tests {
    use crate::{
        fake::{FakeCpu, OverflowResponse},
        support::{bits::*, *},
    };
    use ibs::{
        hw::Unit::{Fetch, Op},
        mux::Stat,
    };

    #[test]
    fn a_ninth_event_is_counted_as_unscheduled() {
        let mut fake_cpu = FakeCpu::new(6, ());
        for terms in [
            "",
            "cnt_ctl",
            "l3missonly",
            "ldlat=256",
            "ldlat=384",
            "strmst",
            "u",
            "counting,period=0",
        ] {
            fake_cpu.open_and_add(Op, terms);
        }
        let ninth = fake_cpu.open(Op, "");
        check!(
            (
                fake_cpu.add(ninth).is_ok(),
                fake_cpu.stat(Op, Stat::Unscheduled)
            ),
            (false, 1)
        );
        fake_cpu.del(3);
        check!(
            (
                fake_cpu.add(ninth).is_ok(),
                fake_cpu.stat(Op, Stat::Unscheduled)
            ),
            (true, 1)
        );
    }

    #[test]
    fn eight_events_keep_their_own_periods() {
        for unit in [Op, Fetch] {
            let mut fake_cpu = FakeCpu::new(5, ());
            let events = [
                "period=1600",
                "period=4096",
                "period=4096",
                "period=4112",
                "period=10000",
                "period=30000",
                "period=999984",
                "period=2000000",
            ]
            .map(|terms| fake_cpu.open_and_add(unit, terms));
            fake_cpu.run_with_nmis(unit, 1_007_296);
            check!(
                events.map(|id| fake_cpu.sample_count(id)),
                [629, 245, 245, 244, 100, 33, 1, 0],
                unit
            );
            check!(events.map(|id| fake_cpu.read(id)), [1_007_296; 8]);
        }
    }

    /// A flushed op repeats `MaxCnt`, so that must not shrink to the remainder of the period.
    #[test]
    fn a_context_switch_resumes_the_interrupted_hardware_period() {
        let mut fake_cpu = FakeCpu::new(5, ());
        fake_cpu.open_and_add(Op, "period=4096");
        let id = fake_cpu.open_and_add(Op, "period=100000");
        fake_cpu.run_with_nmis(Op, 4096 + 3000);
        fake_cpu.del(id);
        check!(fake_cpu.add(id), Ok(()));
        let counter = fake_cpu.counter(Op);
        check!((counter.max_count(), counter.count), (4096, 3000));
    }

    #[test]
    fn a_sample_is_delayed_after_another_events_nmi() {
        for (unit, period, min_delay, extra_event_count) in [
            (Op, "period=65536", 4096, 0),
            (Op, "period=65536", 4096, 1),
            (Op, "period=16384", 2048, 0),
            (Fetch, "period=65536", 512, 0),
        ] {
            let mut fake_cpu = FakeCpu::new(5, ());
            let first = fake_cpu.open_and_add(unit, period);
            fake_cpu.run_with_nmis(unit, 320);
            let second = fake_cpu.open_and_add(unit, period);
            for _ in 0..extra_event_count {
                fake_cpu.open_and_add(unit, "period=1048576");
            }
            let length = fake_cpu.event(first).config.period;
            fake_cpu.run_with_nmis(unit, length - 320);
            for round in 1..=3 {
                fake_cpu.run_with_nmis(unit, min_delay - 16);
                check!(
                    [first, second].map(|id| fake_cpu.sample_count(id)),
                    [round, round - 1],
                    period
                );
                fake_cpu.run_with_nmis(unit, 16);
                check!(fake_cpu.sample_count(second), round, period);
                fake_cpu.run_with_nmis(unit, length - min_delay);
            }
        }
    }

    #[test]
    fn deadlines_can_be_further_apart_than_the_maximum_period() {
        const HALF: u64 = 0x18_0000;
        let mut fake_cpu = FakeCpu::new(5, ());
        let first = fake_cpu.open_and_add(Fetch, "period=3145728");
        fake_cpu.run_with_nmis(Fetch, HALF);
        let second = fake_cpu.open_and_add(Fetch, "period=3145728");
        let mut before = [0, 0];
        for after in [[1, 0], [1, 1], [2, 1], [2, 2]] {
            fake_cpu.run_with_nmis(Fetch, HALF - 16);
            check!([first, second].map(|id| fake_cpu.sample_count(id)), before);
            fake_cpu.run_with_nmis(Fetch, 16);
            check!([first, second].map(|id| fake_cpu.sample_count(id)), after);
            before = after;
        }
    }

    /// The handler looks up the event that is due, and searches only if another is due next.
    #[test]
    fn the_fast_paths_look_up_one_event() {
        for (others, nmis, lookup_count) in [
            (&[][..], 1, 1),
            (&["period=16777216"; 7], 1, 1),
            (&["period=65536"], 2, 4),
        ] {
            let mut fake_cpu = FakeCpu::new(5, ());
            fake_cpu.open_and_add(Op, "period=65536");

            fake_cpu.run_with_nmis(Op, 32768);
            for terms in others {
                fake_cpu.open_and_add(Op, terms);
            }
            fake_cpu.lookup_count.set(0);
            fake_cpu.run_with_nmis(Op, 65536);
            check!(fake_cpu.stat(Op, Stat::Nmi), nmis, others);
            check!(fake_cpu.lookup_count.get(), lookup_count, others);
        }
    }

    #[test]
    fn samples_that_are_due_together_take_one_nmi_and_one_set_of_reads() {
        for (second, samples) in [("period=4096", 1), ("period=4224", 1), ("period=4240", 0)] {
            let mut fake_cpu = FakeCpu::new(5, ());
            let events = [
                fake_cpu.open_and_add(Op, "period=4096"),
                fake_cpu.open_and_add(Op, second),
            ];
            check!(fake_cpu.run_with_nmis(Op, 4096), (3, 1));
            check!(
                events.map(|id| fake_cpu.sample_count(id)),
                [1, samples],
                second
            );
            check!(fake_cpu.stat(Op, Stat::Nmi), 1);
        }
    }

    #[test]
    fn each_event_has_its_own_filters_and_throttling() {
        let mut fake_cpu = FakeCpu::new(5, ());
        let events = ["", "swfilt,u", "swfilt,k", "load_filter"]
            .map(|terms| fake_cpu.open_and_add(Op, terms));
        fake_cpu.tagged[Op as usize].set(SampleRegisters {
            ip: KERNEL,
            ..op(0, 0)
        });
        fake_cpu.response.set(OverflowResponse {
            throttle: true,
            ..OverflowResponse::default()
        });
        fake_cpu.run_with_nmis(Op, 5 * 4096);
        check!(events.map(|id| fake_cpu.sample_count(id)), [1, 0, 5, 0]);
        check!(
            events.map(|id| fake_cpu.read(id)),
            [4096, 20480, 20480, 20480]
        );
    }

    #[test]
    fn hardware_filters_are_enabled_only_for_an_exclusive_event() {
        for (unit, terms, filter_bits) in [
            (Op, "u,strmst", (0, 0xc)),
            (Op, "ldlat=256,l3missonly", (0x8800_0000_0001_0000, 0)),
            (Fetch, "l3missonly,fetchlat=256,k", (1 << 59, 0x44)),
        ] {
            let mut fake_cpu = FakeCpu::new(6, ());
            fake_cpu.open_and_add(unit, terms);
            check!(fake_cpu.counter(unit).filter_bits(), filter_bits, terms);
            let other = fake_cpu.open_and_add(unit, terms);
            fake_cpu.run_with_nmis(unit, 4096);
            check!(fake_cpu.counter(unit).filter_bits(), (0, 0), terms);
            fake_cpu.del(other);
            check!(fake_cpu.counter(unit).filter_bits(), filter_bits, terms);
        }
    }

    #[test]
    fn software_applies_the_hardware_filters_of_a_shared_unit() {
        const SLOW_LOAD: u64 = FAR_LOAD | latency(300);
        const FAR_STORE: u64 = STORE | DC_MISS | L2_MISS;
        for (generation, terms, data3, data2, is_kept) in [
            (4, "l3missonly", FAR_LOAD, 3, true),
            (4, "l3missonly", FAR_LOAD, 2, true),
            (4, "l3missonly", FAR_LOAD, 0x40, true),
            (4, "l3missonly", FAR_LOAD, 1, false),
            (4, "l3missonly", FAR_LOAD, 0, false),
            (4, "l3missonly", LOAD | DC_MISS, 3, false),
            (4, "l3missonly", DC_MISS | L2_MISS, 3, false),
            (4, "l3missonly", FAR_STORE, 0, true),
            (4, "l3missonly", STORE | DC_MISS, 3, false),
            (4, "l3missonly", STORE | L2_MISS, 3, false),
            (4, "l3missonly", FAR_STORE | UNCACHED, 3, false),
            // Erratum 1606 makes `ldlat` imply `l3missonly` on Zen 5 alone.
            (5, "ldlat=256", SLOW_LOAD, 3, true),
            (5, "ldlat=256", SLOW_LOAD, 1, false),
            (6, "ldlat=256", SLOW_LOAD, 1, true),
            (6, "ldlat=384", SLOW_LOAD, 3, false),
            (6, "strmst", STORE, 0x100, true),
            (6, "strmst", STORE, 0, false),
            (6, "strmst", LOAD, 0x100, false),
        ] {
            let mut fake_cpu = FakeCpu::new(generation, ());
            fake_cpu.open_and_add(Op, "period=100000000");
            let id = fake_cpu.open_and_add(Op, terms);
            fake_cpu.tagged[Op as usize].set(SampleRegisters {
                data2,
                ..op(0, data3)
            });
            fake_cpu.run_with_nmis(Op, 2 * 4096);
            check!(
                fake_cpu.sample_count(id),
                2 * u64::from(is_kept),
                terms,
                data3,
                data2
            );
        }
    }

    #[test]
    fn software_applies_l3missonly_to_the_fetches_of_a_shared_unit() {
        for (generation, status, sample_count) in [
            (5, FETCH_L3_MISS, 1),
            (5, FETCH_L2_MISS, 0),
            (6, FETCH_L3_MISS, 0),
            (6, FETCH_L3_MISS | FETCH_PHYSICAL, 1),
        ] {
            let mut fake_cpu = FakeCpu::new(generation, ());
            let id = fake_cpu.open_and_add(Fetch, "l3missonly");
            fake_cpu.open_and_add(Fetch, "rand_en,period=100000");
            fake_cpu.overflow(Fetch);
            fake_cpu.modify_counter(Fetch, |counter| {
                counter.write_ctl(counter.read_ctl() | status)
            });
            fake_cpu.deliver_nmi(false);
            check!(fake_cpu.sample_count(id), sample_count, generation, status);
        }
    }
}
