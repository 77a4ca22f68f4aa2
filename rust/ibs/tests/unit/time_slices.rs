// SPDX-License-Identifier: GPL-2.0

//! Events that count cycles beside events that count ops.

#[cfg_attr(MODULE, kernel::macros::kunit_tests(amd_ibs_time_slices))]
mod tests {
    use crate::fake::FakeCpu;
    use ibs::{
        hw::Unit::Op,
        mux::{LocalAtomic, Stat},
    };

    /// Runs one time slice of `cycles`, at `cycles_per_op`.
    fn run_slice(fake_cpu: &FakeCpu, cycles: u64, cycles_per_op: u64) {
        let count = match fake_cpu.counter(Op).is_counting_ops() {
            true => cycles / cycles_per_op.max(1),
            false => cycles,
        };
        fake_cpu.run_with_nmis(Op, count);
        fake_cpu.expire_slice_timer();
    }

    #[test]
    fn each_event_gets_the_samples_and_the_count_that_it_gets_alone() {
        let mut fake_cpu = FakeCpu::new(5, ());
        let events = ["period=30000", "cnt_ctl,period=7008", "counting,period=0"]
            .map(|terms| fake_cpu.open_and_add(Op, terms));
        for (cycles_per_op, counts, sample_counts) in [
            (1, [1_000_000, 1_000_000, 1_000_000], [33, 142, 0]),
            (10, [2_000_000, 1_100_000, 2_000_000], [66, 156, 0]),
        ] {
            for _ in 0..20 {
                run_slice(&fake_cpu, 50_000, cycles_per_op);
            }
            check!(events.map(|id| fake_cpu.read(id)), counts);
            check!(events.map(|id| fake_cpu.sample_count(id)), sample_counts);
        }
    }

    #[test]
    fn jitter_causes_no_extra_nmi() {
        let mut fake_cpu = FakeCpu::new(5, ());
        fake_cpu.cur_count_after_overflow.set(127);
        let id = fake_cpu.open_and_add(Op, "cnt_ctl,period=20000");
        fake_cpu.open_and_add(Op, "");
        run_slice(&fake_cpu, 100_000, 1);
        check!(
            (fake_cpu.sample_count(id), fake_cpu.stat(Op, Stat::Nmi)),
            (10, 10)
        );
    }

    #[test]
    fn the_other_kind_runs_at_once_when_one_stops() {
        for stopped in [0, 1] {
            let mut fake_cpu = FakeCpu::new(5, ());
            let events = ["", "cnt_ctl"].map(|terms| fake_cpu.open_and_add(Op, terms));
            fake_cpu.stop(events[stopped]);
            run_slice(&fake_cpu, 1000, 1);
            run_slice(&fake_cpu, 1000, 1);
            check!(
                [stopped, 1 - stopped].map(|id| fake_cpu.read(id)),
                [0, 2000],
                stopped
            );
        }
    }

    #[test]
    fn the_timer_runs_only_while_both_kinds_are_added() {
        let mut fake_cpu = FakeCpu::new(5, ());
        fake_cpu.open_and_add(Op, "cnt_ctl");
        fake_cpu.open_and_add(Op, "cnt_ctl,l3missonly");
        check!(fake_cpu.is_slice_timer_queued.get(), false);
        let cycles = fake_cpu.open_and_add(Op, "");
        fake_cpu.stop(cycles);
        fake_cpu.expire_slice_timer();
        check!(fake_cpu.is_slice_timer_queued.get(), true);
        fake_cpu.del(cycles);
        fake_cpu.expire_slice_timer();
        check!(fake_cpu.is_slice_timer_queued.get(), false);
    }

    /// The fake core runs at 1 GHz.
    #[test]
    fn perf_adjusts_the_period_of_a_sliced_event_only_at_ticks() {
        let mut fake_cpu = FakeCpu::new(5, ());
        let ops = fake_cpu.open_and_add(Op, "cnt_ctl,period=1000000");
        let cycles = fake_cpu.open_and_add(Op, "freq=10000");
        run_slice(&fake_cpu, 500_000, 1);
        run_slice(&fake_cpu, 500_000, 1);
        let event = fake_cpu.event(cycles);
        check!(
            (event.sample_period.load(), fake_cpu.sample_count(cycles)),
            (100_000, 10)
        );
        check!(
            [ops, cycles].map(|id| fake_cpu.event(id).skipped_adjustment_count.get()),
            [0, 10]
        );

        // A period that perf has adjusted stays.
        event.sample_period.store(50_000);
        fake_cpu.expire_slice_timer();
        fake_cpu.del(ops);
        fake_cpu.run_with_nmis(Op, 500_000);
        check!(
            (
                event.sample_period.load(),
                event.skipped_adjustment_count.get()
            ),
            (50_000, 10)
        );
    }

    #[test]
    fn the_time_in_nmis_extends_the_next_slice_of_the_same_kind() {
        for (sample_ns, extension_ns) in [(2000, 10 * 4560), (10_000_000, 32_000_000)] {
            let mut fake_cpu = FakeCpu::new(5, ());
            fake_cpu.sample_ns = sample_ns;
            fake_cpu.open_and_add(Op, "cnt_ctl,period=100000");
            fake_cpu.open_and_add(Op, "period=100000000");
            let lengths = [500_000, 500_000, 0, 0].map(|cycles| {
                run_slice(&fake_cpu, cycles, 1);
                fake_cpu.compute_slice_ns(0) - 1_000_000
            });
            check!(lengths, [0, extension_ns, 0, 0]);
        }
    }

    #[test]
    fn a_slice_is_shorter_than_a_tick() {
        let fake_cpu = FakeCpu::new(5, ());
        let lengths = [0, 0x8000, 0xffff].map(|random| fake_cpu.compute_slice_ns(random));
        check!(lengths, [1_000_000, 2_000_000, 2_999_969]);
    }
}
