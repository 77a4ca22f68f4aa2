// SPDX-License-Identifier: GPL-2.0

//! The periods that the driver derives from the clock: steady frequency mode and estimated counts.

#[cfg_attr(MODULE, kernel::macros::kunit_tests(amd_ibs_steady_period))]
mod tests {
    use crate::{
        fake::{FakeCounter, FakeCpu, OverflowResponse, JIFFY_NS},
        support::{bits::*, *},
    };
    use core::cell::Cell;
    use ibs::{
        decode::DropReason,
        hw::{
            ClockRates, CpuInfo, Msr, ReadMsr,
            Unit::{Fetch, Op},
            WriteMsr,
        },
        mux::Stat,
    };

    /// An op counter that advances by 30000 between each start and the next read.
    struct TimedCounter(Cell<FakeCounter>);

    impl ReadMsr for TimedCounter {
        fn read(&self, _: Msr) -> u64 {
            let mut counter = self.0.get();
            counter.advance(if counter.is_counting() { 30_000 } else { 0 });
            counter.read_ctl()
        }
    }

    impl WriteMsr for TimedCounter {
        fn write(&self, msr: Msr, value: u64) {
            let mut counter = self.0.get();
            match msr {
                Msr::OpCtl => counter.write_ctl(value),
                _ => counter.ctl2 = value,
            }
            self.0.set(counter);
        }
    }

    #[test]
    fn the_fastest_measurement_gives_the_core_clock() {
        let unreadable = CpuInfo::new(0x17, 1, 0x7);
        for (cpu, core_khz) in [
            (zen(5), 3_000_000),
            (zen(6), 3_000_000),
            (unreadable, 2_000_000),
        ] {
            let counter = TimedCounter(Cell::new(FakeCounter::new(Op, false)));
            let (tsc, read_count) = (Cell::new(0), Cell::new(0));
            // Every measurement but the third is preempted.
            let rdtsc = || {
                read_count.set(read_count.get() + 1);
                tsc.set(
                    tsc.get()
                        + if read_count.get() == 6 {
                            20_000
                        } else {
                            90_000
                        },
                );
                tsc.get()
            };
            let rates = ClockRates::measure(&cpu, &counter, 2_000_000, rdtsc);
            check!(
                (rates.core_khz, counter.0.get().is_running()),
                (core_khz, false),
                cpu
            );
        }
    }

    #[test]
    fn count_rates_follow_the_core_clock() {
        for (core_khz, expected_mhz) in
            [(3_000_000, [3000, 3000, 750]), (400_000, [1000, 400, 100])]
        {
            let rates = ClockRates {
                core_khz,
                tsc_khz: 4_000_000,
            };
            let mhz = [(Op, false), (Op, true), (Fetch, false)].map(|(unit, is_counting_ops)| {
                rates.estimate_count_rate(unit, is_counting_ops) / 1_000_000
            });
            check!(mhz, expected_mhz);
        }
    }

    /// The fake core runs at 1 GHz.
    #[test]
    fn the_period_is_the_count_rate_divided_by_the_frequency() {
        for (unit, terms, period) in [
            (Op, "ldlat=256,freq=4000", 250_000),
            (Op, "load_filter,cnt_ctl,freq=3000", 333_328),
            (Op, "load_filter,freq=100000000", 144),
            (Fetch, "tlb_miss,freq=1000", 250_000),
        ] {
            let mut fake_cpu = FakeCpu::new(5, ());
            fake_cpu.open_and_add(unit, terms);
            check!(fake_cpu.counter(unit).remaining_count(), period, terms);
        }
    }

    #[test]
    fn only_a_new_frequency_changes_the_period() {
        let mut fake_cpu = FakeCpu::new(5, ());
        let id = fake_cpu.open_and_add(Op, "load_filter,freq=10000");
        for data3 in [0, LOAD, 0, LOAD] {
            fake_cpu.tagged[Op as usize].set(op(0, data3));
            for _ in 0..50 {
                fake_cpu.advance_time(100_000);
                fake_cpu.run_with_nmis(Op, 100_000);
            }
        }
        check!(
            (
                fake_cpu.sample_count(id),
                fake_cpu.event(id).period_sum.get()
            ),
            (100, 10_000_000)
        );
        fake_cpu.set_period(id, 500);
        check!(fake_cpu.counter(Op).remaining_count(), 2_000_000);
    }

    #[test]
    fn samples_are_limited_to_four_times_the_frequency() {
        let mut fake_cpu = FakeCpu::new(5, ());
        let id = fake_cpu.open_and_add(Op, "load_filter,freq=100");
        fake_cpu.tagged[Op as usize].set(op(0, LOAD));
        let run_for = |jiffies, overflows_per_jiffy: u64| {
            let before = fake_cpu.sample_count(id);
            for _ in 0..jiffies {
                fake_cpu.advance_time(JIFFY_NS);
                fake_cpu.run_with_nmis(Op, overflows_per_jiffy * 10_000_000);
            }
            fake_cpu.sample_count(id) - before
        };
        check!(run_for(1, 1), 1);
        check!(run_for(1000, 1), 400);
        check!(fake_cpu.stat(Op, Stat::Dropped(DropReason::Rate)), 600);
        // A burst can use what was left unused in the last second.
        check!([run_for(5000, 0), run_for(1, 1000)], [0, 400]);
    }

    #[test]
    fn throttling_stops_a_steady_event() {
        let mut fake_cpu = FakeCpu::new(5, ());
        fake_cpu.open_and_add(Op, "load_filter,freq=10000");
        fake_cpu.response.set(OverflowResponse {
            throttle: true,
            ..OverflowResponse::default()
        });
        fake_cpu.run_with_nmis(Op, 300_000);
        check!(
            (
                fake_cpu.stat(Op, Stat::Nmi),
                fake_cpu.counter(Op).is_running()
            ),
            (1, false)
        );
    }

    #[test]
    fn a_filtered_count_is_the_sum_of_the_periods_that_pass() {
        let mut fake_cpu = FakeCpu::new(5, ());
        let id = fake_cpu.open_and_add(Op, "load_filter,period=0");
        // perf would throttle it if it heard of an overflow.
        fake_cpu.response.set(OverflowResponse {
            throttle: true,
            ..OverflowResponse::default()
        });
        for (data3, count) in [(LOAD, 750_000), (STORE, 750_000), (LOAD, 1_500_000)] {
            fake_cpu.tagged[Op as usize].set(op(0, data3));
            fake_cpu.run_with_nmis(Op, 3 * 250_000 + 1000);
            check!(fake_cpu.read(id), count);
        }
        fake_cpu.del(id);
        check!(
            (fake_cpu.read(id), fake_cpu.sample_count(id)),
            (1_500_000, 0)
        );
    }
}
