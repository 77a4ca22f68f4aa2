// SPDX-License-Identifier: GPL-2.0

//! One event on a fake unit: its samples, its count and its MSR accesses.

#[cfg_attr(MODULE, kernel::macros::kunit_tests(amd_ibs_engine))]
mod tests {
    use crate::{
        fake::{FakeCpu, OverflowResponse},
        support::{bits::*, *},
    };
    use ibs::{
        decode::DropReason::*,
        hw::Unit::{Fetch, Op},
        mux::{LocalAtomic, Stat},
    };

    const THROTTLE: OverflowResponse = OverflowResponse {
        throttle: true,
        stop: None,
        new_period: None,
        limit: false,
        read: None,
    };

    #[test]
    fn a_sample_ends_each_period() {
        for (unit, generation, msr_accesses) in [
            (Op, 5, (3, 1)),
            (Op, 6, (3, 3)),
            (Fetch, 1, (2, 2)),
            (Fetch, 5, (2, 1)),
            (Fetch, 6, (2, 3)),
        ] {
            let mut fake_cpu = FakeCpu::new(generation, ());
            let id = fake_cpu.open_and_add(unit, "period=4096");
            check!(fake_cpu.run_with_nmis(unit, 4095), (0, 0));
            check!(
                fake_cpu.run_with_nmis(unit, 1),
                msr_accesses,
                unit,
                generation
            );
            fake_cpu.run_with_nmis(unit, 9 * 4096 + 32);
            check!(
                (
                    fake_cpu.sample_count(id),
                    fake_cpu.event(id).period_sum.get()
                ),
                (10, 40960)
            );
            check!(fake_cpu.read(id), 40992, unit, generation);
        }
    }

    #[test]
    fn the_remainder_of_a_period_carries_over() {
        for (unit, generation, msr_accesses) in
            [(Op, 5, (1, 2)), (Fetch, 1, (1, 2)), (Op, 6, (1, 3))]
        {
            let mut fake_cpu = FakeCpu::new(generation, ());
            let id = fake_cpu.open_and_add(unit, "period=100000");
            for slice in 1..=10 {
                fake_cpu.run_with_nmis(unit, 30_000);
                fake_cpu.del(id);
                check!(fake_cpu.counter(unit).is_running(), false);
                check!(
                    (fake_cpu.sample_count(id), fake_cpu.read(id)),
                    (slice * 3 / 10, slice * 30_000)
                );
                check!(fake_cpu.add(id), Ok(()));
                check!(
                    (
                        fake_cpu.msr_accesses.take(),
                        fake_cpu.counter(unit).max_count()
                    ),
                    (msr_accesses, 100_000)
                );
            }
        }
    }

    #[test]
    fn a_late_sample_does_not_move_the_next() {
        let mut fake_cpu = FakeCpu::new(5, ());
        let id = fake_cpu.open_and_add(Op, "period=4096");
        fake_cpu.run_with_nmis(Op, 4096 - 48);
        fake_cpu.stop(id);
        fake_cpu.start(id);
        for (count, samples) in [(143, 0), (1, 1), (4096 - 96 - 1, 1), (1, 2)] {
            fake_cpu.run_with_nmis(Op, count);
            check!(fake_cpu.sample_count(id), samples, count);
        }
    }

    #[test]
    fn a_second_stop_touches_no_register() {
        let mut fake_cpu = FakeCpu::new(5, ());
        let id = fake_cpu.open_and_add(Op, "");
        fake_cpu.stop(id);
        fake_cpu.msr_accesses.take();
        fake_cpu.del(id);
        check!(fake_cpu.msr_accesses.get(), (0, 0));
    }

    #[test]
    fn an_overflow_at_a_stop_is_counted_and_sampled_later() {
        let mut fake_cpu = FakeCpu::new(5, ());
        let id = fake_cpu.open_and_add(Op, "period=4096");
        fake_cpu.overflow(Op);
        fake_cpu.stop(id);
        check!((fake_cpu.sample_count(id), fake_cpu.read(id)), (0, 4096));
        fake_cpu.start(id);
        fake_cpu.run_with_nmis(Op, 144);
        check!(fake_cpu.sample_count(id), 1);
    }

    #[test]
    fn a_recording_continues_after_suspend() {
        for generation in [1, 5, 6] {
            let mut fake_cpu = FakeCpu::new(generation, ());
            let id = fake_cpu.open_and_add(Fetch, "period=4096");
            fake_cpu.run_with_nmis(Fetch, 1024);
            fake_cpu.suspend();
            fake_cpu.run_with_nmis(Fetch, 3072);
            check!(
                (fake_cpu.sample_count(id), fake_cpu.read(id)),
                (1, 4096),
                generation
            );
        }
    }

    #[test]
    fn a_throttled_overflow_counts_one_period() {
        for unit in [Op, Fetch] {
            let mut fake_cpu = FakeCpu::new(5, ());
            let id = fake_cpu.open_and_add(unit, "period=4096");
            fake_cpu.response.set(THROTTLE);
            fake_cpu.run_with_nmis(unit, 3 * 4096);
            check!(
                (
                    fake_cpu.sample_count(id),
                    fake_cpu.read(id),
                    fake_cpu.counter(unit).is_running()
                ),
                (1, 4096, false)
            );
        }
    }

    #[test]
    fn a_long_period_takes_nmis_without_samples() {
        let mut fake_cpu = FakeCpu::new(5, ());
        let id = fake_cpu.open_and_add(Fetch, "period=3000000");
        check!(fake_cpu.run_with_nmis(Fetch, 2_999_999), (2, 2));
        fake_cpu.run_with_nmis(Fetch, 1);
        check!(
            (fake_cpu.sample_count(id), fake_cpu.read(id)),
            (1, 3_000_000)
        );
    }

    #[test]
    fn counting_takes_no_sample() {
        let mut fake_cpu = FakeCpu::new(5, ());
        let id = fake_cpu.open_and_add(Op, "counting,period=0");
        fake_cpu.run_with_nmis(Op, 5_000_000_001);
        check!(
            (fake_cpu.sample_count(id), fake_cpu.read(id)),
            (0, 5_000_000_001)
        );
    }

    /// The fake counter reads 158 after an overflow, as a real one did.
    #[test]
    fn counting_ops_restarts_from_the_low_seven_bits() {
        for (terms, start) in [("cnt_ctl", 30), ("", 0)] {
            let mut fake_cpu = FakeCpu::new(5, ());
            let id = fake_cpu.open_and_add(Op, terms);
            fake_cpu.run_with_nmis(Op, 4096);
            check!(
                (fake_cpu.counter(Op).count, fake_cpu.read(id)),
                (start, 4096),
                terms
            );
            fake_cpu.run_with_nmis(Op, 1000 * 4096);
            check!(fake_cpu.sample_count(id), 1001, terms);
        }
    }

    #[test]
    fn a_period_of_ops_can_exceed_the_hardware_maximum() {
        let mut fake_cpu = FakeCpu::new(5, ());
        let id = fake_cpu.open_and_add(Op, "cnt_ctl,period=300000000");
        fake_cpu.run_with_nmis(Op, 1_000_000_000);
        check!(
            (fake_cpu.sample_count(id), fake_cpu.read(id)),
            (3, 1_000_000_000)
        );
    }

    #[test]
    fn a_child_skips_part_of_its_first_period() {
        for (initial_phase, left) in [(0, 4096), (0x4000, 3072), (0x8010, 2032), (0xffff, 144)] {
            let mut fake_cpu = FakeCpu::new(5, ());
            let id = fake_cpu.inherit(Op, build_config(Op, zen(5), "", 0), 4096, initial_phase);
            fake_cpu
                .add(id)
                .and_then(|()| {
                    fake_cpu.del(id);
                    fake_cpu.add(id)
                })
                .expect("a free unit");
            check!(fake_cpu.counter(Op).remaining_count(), left, initial_phase);
            fake_cpu.run_with_nmis(Op, left);
            check!(fake_cpu.event(id).period_sum.get(), 4096);
        }
    }

    #[test]
    fn frequency_mode_clamps_to_the_minimum_period() {
        for (requested, taken, period) in [(1, 144, 144), (143, 144, 144), (1007, 1007, 992)] {
            // The second event drops every op.
            for terms in ["freq=1000", "freq=1000,forwarded,swfilt,k"] {
                let mut fake_cpu = FakeCpu::new(5, ());
                let id = fake_cpu.open_and_add(Op, terms);
                fake_cpu.event(id).sample_period.store(requested);
                fake_cpu.run_with_nmis(Op, 144);
                check!(
                    (
                        fake_cpu.event(id).sample_period.load(),
                        fake_cpu.counter(Op).remaining_count()
                    ),
                    (taken, period),
                    terms
                );
            }
        }
    }

    #[test]
    fn the_host_or_guests_can_be_excluded() {
        for (terms, expected) in [("", [1, 1]), ("H", [1, 0]), ("G", [0, 1]), ("G,H", [0, 0])] {
            let sample_counts = [false, true].map(|is_guest_mode| {
                let mut fake_cpu = FakeCpu::new(5, ());
                let id = fake_cpu.open_and_add(Op, terms);
                fake_cpu.is_guest_mode.set(is_guest_mode);
                fake_cpu.run_with_nmis(Op, 4096);
                fake_cpu.sample_count(id)
            });
            check!(sample_counts, expected, terms);
        }
    }

    #[test]
    fn a_period_beyond_the_counter_has_no_hardware_filter() {
        for (terms, filter_bits) in [
            ("l3missonly,period=1048560", 1 << 59),
            ("l3missonly,period=1048576", 0),
        ] {
            let mut fake_cpu = FakeCpu::new(5, ());
            fake_cpu.open_and_add(Fetch, terms);
            check!(
                fake_cpu.counter(Fetch).filter_bits(),
                (filter_bits, 0),
                terms
            );
        }
    }

    #[test]
    fn a_fixed_period_ignores_dropped_samples() {
        let mut fake_cpu = FakeCpu::new(5, ());
        let id = fake_cpu.open_and_add(Op, "load_filter");
        fake_cpu.run_with_nmis(Op, 100 * 4096);
        fake_cpu.set_period(id, 8192);
        check!(fake_cpu.counter(Op).remaining_count(), 8192);
    }

    #[test]
    fn statistics_count_the_result_of_each_nmi() {
        let mut fake_cpu = FakeCpu::new(3, ());
        let id = fake_cpu.open_and_add(Fetch, "swfilt,u,tlb_miss,min_latency=10");
        let good = fetch(0);
        for (times, status, ip) in [
            (1, ITLB1_MISS | latency(10), USER),
            (2, latency(10), USER),
            (3, ITLB1_MISS, USER),
            (4, ITLB1_MISS | latency(10), KERNEL),
            (5, ITLB1_MISS | latency(10), 0),
        ] {
            fake_cpu.tagged[Fetch as usize].set(SampleRegisters { ip, ..good });
            for _ in 0..times {
                fake_cpu.overflow(Fetch);
                fake_cpu.modify_counter(Fetch, |counter| {
                    counter.write_ctl(counter.read_ctl() | status)
                });
                fake_cpu.deliver_nmi(false);
            }
        }
        // A dropped fetch counts toward throttling too.
        fake_cpu.response.set(THROTTLE);
        fake_cpu.run_with_nmis(Fetch, 2 * 4096);
        for _ in 0..7 {
            fake_cpu.start(id);
            fake_cpu.stop(id);
            fake_cpu.deliver_nmi(false);
        }
        let expected = [
            ("nmis", Stat::Nmi, 16),
            ("delivered", Stat::Delivered, 1),
            ("rejected_filter", Stat::Dropped(Filter), 3),
            ("rejected_latency", Stat::Dropped(Latency), 3),
            ("rejected_privilege", Stat::Dropped(Privilege), 4),
            ("rejected_erratum", Stat::Dropped(Erratum), 5),
            ("late_nmis", Stat::LateNmi, 7),
            ("throttles", Stat::Throttle, 1),
            ("rejected_rate", Stat::Dropped(Rate), 0),
            ("unscheduled", Stat::Unscheduled, 0),
            ("lost_nmis", Stat::LostNmi, 0),
        ];
        check!(
            Stat::ALL.map(|(name, stat)| (name, stat, fake_cpu.stat(Fetch, stat))),
            expected
        );
        check!(fake_cpu.stat(Op, Stat::Nmi), 0);
    }
}
