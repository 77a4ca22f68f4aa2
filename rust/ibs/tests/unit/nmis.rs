// SPDX-License-Identifier: GPL-2.0

//! Which NMIs IBS claims, and for how long.

#[cfg_attr(MODULE, kernel::macros::kunit_tests(amd_ibs_nmis))]
mod tests {
    use crate::fake::{FakeCpu, NmiResult::*};
    use ibs::{
        hw::Unit::{Fetch, Op},
        mux::UnknownNmiCause::*,
    };

    const MILLISECOND: u64 = 1_000_000;

    #[test]
    fn another_sources_nmi_reads_only_armed_units() {
        let mut fake_cpu = FakeCpu::new(6, ());
        for (reads, unit) in [(0, Some(Op)), (1, Some(Fetch)), (2, None)] {
            fake_cpu.msr_accesses.take();
            check!(
                (fake_cpu.deliver_nmi(false), fake_cpu.msr_accesses.take()),
                (Unknown(NotIbs), (reads, 0))
            );
            unit.map(|unit| fake_cpu.open_and_add(unit, ""));
        }
        check!(fake_cpu.nmi_time_ns.get(), 0);
    }

    #[test]
    fn one_nmi_handles_both_units_and_reports_its_duration() {
        let mut fake_cpu = FakeCpu::new(5, ());
        fake_cpu.sample_ns = 700;
        let events = [Fetch, Op].map(|unit| fake_cpu.open_and_add(unit, ""));
        fake_cpu.overflow(Fetch);
        fake_cpu.overflow(Op);
        check!(fake_cpu.deliver_nmi(false), Local(2));
        check!(
            (
                events.map(|id| fake_cpu.sample_count(id)),
                fake_cpu.nmi_time_ns.get()
            ),
            ([1, 1], 1400)
        );
    }

    #[test]
    fn an_already_handled_nmi_is_claimed_for_50_microseconds() {
        for (delay, expected) in [(49_999, AlreadyHandled), (50_000, NotIbs)] {
            let mut fake_cpu = FakeCpu::new(5, ());
            fake_cpu.open_and_add(Op, "");
            fake_cpu.run_with_nmis(Op, 4096);
            fake_cpu.advance_time(delay);
            check!(fake_cpu.deliver_nmi(false), Unknown(expected));
        }
    }

    #[test]
    fn a_stop_accounts_for_one_nmi_until_a_timeout() {
        for (generation, overflowed, delay, expected) in [
            (5, false, 100, Local(1)),
            (5, false, 101, Unknown(NotIbs)),
            (6, true, 100, Local(1)),
            (6, true, 101, Unknown(NotIbs)),
            (6, false, 0, Unknown(NotIbs)),
        ] {
            for unit in [Fetch, Op] {
                let mut fake_cpu = FakeCpu::new(generation, ());
                let id = fake_cpu.open_and_add(unit, "");
                if overflowed {
                    fake_cpu.overflow(unit);
                }
                fake_cpu.del(id);
                fake_cpu.advance_time(delay * MILLISECOND);
                check!(
                    fake_cpu.deliver_nmi(false),
                    expected,
                    generation,
                    unit,
                    delay
                );
                fake_cpu.advance_time(MILLISECOND);
                check!(fake_cpu.deliver_nmi(false), Unknown(NotIbs));
            }
        }
    }

    #[test]
    fn zen2_may_lose_one_val_in_a_second() {
        for (generation, lost) in [(1, NotIbs), (2, Erratum1215), (3, NotIbs)] {
            for unit in [Fetch, Op] {
                let mut fake_cpu = FakeCpu::new(generation, ());
                check!(fake_cpu.deliver_nmi(false), Unknown(NotIbs));
                let id = fake_cpu.open_and_add(unit, "");
                for (delay, expected) in [(0, lost), (999_999_999, NotIbs), (1, lost)] {
                    fake_cpu.advance_time(delay);
                    check!(
                        fake_cpu.deliver_nmi(false),
                        Unknown(expected),
                        generation,
                        unit,
                        delay
                    );
                }
                fake_cpu.run_with_nmis(unit, 4096);
                check!(fake_cpu.sample_count(id), 1);
            }
        }
    }
}
