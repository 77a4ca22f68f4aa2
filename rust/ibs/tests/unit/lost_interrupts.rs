// SPDX-License-Identifier: GPL-2.0

//! The watchdog's recovery from an overflow that raised no NMI.

#[cfg_attr(MODULE, kernel::macros::kunit_tests(amd_ibs_lost_interrupts))]
mod tests {
    use crate::fake::FakeCpu;
    use ibs::{
        hw::Unit::{Fetch, Op},
        mux::Stat,
    };

    #[test]
    fn the_second_poll_restarts_the_unit_and_discards_the_sample() {
        for (unit, generation) in [(Op, 5), (Op, 6), (Fetch, 1), (Fetch, 6)] {
            let mut fake_cpu = FakeCpu::new(generation, ());
            let id = fake_cpu.open_and_add(unit, "period=4096");
            fake_cpu.overflow(unit);
            check!(fake_cpu.poll(unit), true, unit, generation);
            check!(fake_cpu.counter(unit).is_counting(), false);
            check!(fake_cpu.poll(unit), false);
            check!(fake_cpu.stat(unit, Stat::LostNmi), 1, unit, generation);
            check!(fake_cpu.sample_count(id), 0);
            // The period that expired is sampled at the next overflow.
            fake_cpu.run_with_nmis(unit, 3 * 4096);
            check!((fake_cpu.sample_count(id), fake_cpu.read(id)), (4, 16384));
        }
    }

    #[test]
    fn overflows_whose_nmis_arrive_are_not_recovered() {
        let mut fake_cpu = FakeCpu::new(5, ());
        let id = fake_cpu.open_and_add(Op, "period=4096");
        for _ in 0..3 {
            fake_cpu.overflow(Op);
            check!(fake_cpu.poll(Op), true);
            fake_cpu.deliver_nmi(false);
        }
        check!(fake_cpu.poll(Op), false);
        check!(fake_cpu.stat(Op, Stat::LostNmi), 0);
        check!(fake_cpu.sample_count(id), 3);
    }

    #[test]
    fn a_poll_reads_one_msr_of_an_active_unit_and_none_of_an_idle_one() {
        let mut fake_cpu = FakeCpu::new(5, ());
        fake_cpu.open_and_add(Op, "");
        for (unit, expected) in [(Op, (1, 0)), (Fetch, (0, 0))] {
            fake_cpu.msr_accesses.take();
            check!(fake_cpu.poll(unit), false);
            check!(fake_cpu.msr_accesses.get(), expected, unit);
        }
    }
}
