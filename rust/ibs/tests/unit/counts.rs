// SPDX-License-Identifier: GPL-2.0

//! Which counter is behind an event's count.

#[cfg_attr(MODULE, kernel::macros::kunit_tests(amd_ibs_counts))]
mod tests {
    use crate::{fake::FakeCpu, support::*};
    use ibs::{
        config::CountSource::*,
        hw::Unit::{Fetch, Op},
    };

    /// Runs for 5000 cycles, of which the op counter loses 1000.
    fn run_with_a_flush(fake_cpu: &FakeCpu) {
        fake_cpu.aperf.set(fake_cpu.aperf.get() + 5000);
        fake_cpu.run_with_nmis(Op, 4000);
    }

    #[test]
    fn the_attributes_select_the_source() {
        for (unit, terms, sample_type, expected) in [
            (Op, "aperf,counting,period=0", 0, Aperf),
            (Op, "aperf,l3missonly,read_format=1", 0, Aperf),
            (Op, "aperf,read_format=4", field::MEMORY, AperfUntilMapped),
            (Op, "aperf,ldlat=256,freq=1000", 0, AperfUntilMapped),
            (Op, "aperf,read_format=1", field::READ, Ibs),
            (Op, "aperf,freq=1000", 0, Ibs),
            (Op, "aperf,load_filter,period=0", 0, Ibs),
            (Op, "aperf,cnt_ctl", 0, Ibs),
            (Op, "counting,period=0", 0, Ibs),
            (Fetch, "aperf,counting,period=0", 0, Ibs),
        ] {
            let config = build_config(unit, zen(5), terms, sample_type);
            check!(config.count_source, expected, terms);
        }
    }

    #[test]
    fn aperf_counts_while_the_event_is_started() {
        for terms in ["aperf,counting,period=0", "aperf,period=4096"] {
            let mut fake_cpu = FakeCpu::new(5, ());
            let id = fake_cpu.open_and_add(Op, terms);
            run_with_a_flush(&fake_cpu);
            check!(fake_cpu.read(id), 5000, terms);
            run_with_a_flush(&fake_cpu);
            fake_cpu.start(id);
            fake_cpu.stop(id);
            run_with_a_flush(&fake_cpu);
            check!(fake_cpu.read(id), 10000, terms);
            fake_cpu.start(id);
            run_with_a_flush(&fake_cpu);
            fake_cpu.suspend();
            run_with_a_flush(&fake_cpu);
            fake_cpu.del(id);
            check!(fake_cpu.read(id), 20000, terms);
        }
    }

    #[test]
    fn a_ring_buffer_ends_the_aperf_reads_unless_times_are_read() {
        for (terms, count, msr_accesses) in [
            ("aperf", 4000, (1, 2)),
            ("aperf,read_format=1", 5000, (3, 2)),
        ] {
            let mut fake_cpu = FakeCpu::new(5, ());
            let id = fake_cpu.open(Op, terms);
            fake_cpu.event(id).has_ring_buffer.set(true);
            check!(fake_cpu.add(id), Ok(()));
            run_with_a_flush(&fake_cpu);
            fake_cpu.del(id);
            check!(fake_cpu.add(id), Ok(()));
            check!(fake_cpu.msr_accesses.get(), msr_accesses, terms);
            check!(fake_cpu.read(id), count, terms);
        }
    }

    #[test]
    fn a_period_that_restarts_across_a_context_switch_is_counted_once() {
        let mut fake_cpu = FakeCpu::new(5, ());
        let id = fake_cpu.open_and_add(Op, "period=4096");
        fake_cpu.advance(Op, 4000);
        check!(fake_cpu.read(id), 4000);
        fake_cpu.modify_counter(Op, |counter| counter.count = 1000);
        fake_cpu.del(id);
        check!(fake_cpu.add(id), Ok(()));
        fake_cpu.run_with_nmis(Op, 3096);
        check!((fake_cpu.sample_count(id), fake_cpu.read(id)), (1, 4096));
    }

    #[test]
    fn an_event_that_counts_with_the_op_counter_has_short_hardware_periods() {
        for (unit, terms, expected) in [
            (Op, "aperf,counting,period=0,cnt_ctl", 0x4_0000),
            (Op, "counting,period=0", 0x4_0000),
            (Op, "aperf,counting,period=0", 0x7ff_fff0),
            (Fetch, "counting,period=0", 0xf_fff0),
        ] {
            let mut fake_cpu = FakeCpu::new(5, ());
            fake_cpu.open_and_add(unit, terms);
            check!(fake_cpu.counter(unit).max_count(), expected, terms);
        }
    }

    #[test]
    fn a_counting_period_continues_across_a_context_switch() {
        let mut fake_cpu = FakeCpu::new(5, ());
        let id = fake_cpu.open_and_add(Op, "counting,period=0,cnt_ctl");
        fake_cpu.advance(Op, 100_000);
        fake_cpu.del(id);
        check!(fake_cpu.add(id), Ok(()));
        check!(fake_cpu.counter(Op).remaining_count(), 162_144);
        // The tagged op is flushed, and that of the repeated period retires.
        fake_cpu.modify_counter(Op, |counter| counter.count = 0);
        fake_cpu.run_with_nmis(Op, 262_144);
        check!((fake_cpu.sample_count(id), fake_cpu.read(id)), (0, 262_144));
    }

    #[test]
    fn an_overflow_updates_the_count_only_for_a_sample_that_contains_it() {
        for (sample_type, expected) in [(field::READ, 4096), (field::MEMORY, 0)] {
            let mut fake_cpu = FakeCpu::new(5, ());
            let id = fake_cpu.inherit(Op, build_config(Op, zen(5), "", sample_type), 4096, 0);
            check!(fake_cpu.add(id), Ok(()));
            fake_cpu.run_with_nmis(Op, 5000);
            check!(fake_cpu.event(id).count.get(), expected, sample_type);
        }
    }

    #[test]
    fn a_sample_has_the_time_at_which_the_handler_started() {
        let mut fake_cpu = FakeCpu::new(5, ());
        fake_cpu.sample_ns = 700;
        fake_cpu.open_and_add(Op, "period=4096");
        fake_cpu.open_and_add(Op, "period=4096");
        let start_ns = fake_cpu.now.get();
        fake_cpu.run_with_nmis(Op, 4096);
        check!(fake_cpu.now.get(), start_ns + 1400);
        check!(fake_cpu.sample_tsc.get(), start_ns);
    }
}
