// SPDX-License-Identifier: GPL-2.0

//! The period arithmetic, alone and on a fake unit.

use super::{check_with_seeds, choose_one, generate_log_uniform};
use crate::{
    fake::{FakeCounter, FakeCpu},
    support::{bits::LOAD, build_config, op, zen},
};
use fastrand::Rng;
use ibs::{
    hw::{Counter, Unit},
    mux::LocalAtomic,
};

/// Advances `unit` by `count`. Each overflow leaves a random `CurCnt`, and tags a load with
/// probability `loads`.
fn run_randomly(fake_cpu: &FakeCpu, rng: &mut Rng, unit: Unit, count: u64, loads: f64) {
    fake_cpu.run(unit, count, || {
        fake_cpu.advance_time(10_000);
        fake_cpu.deliver_nmi(false);
        fake_cpu.cur_count_after_overflow.set(rng.u64(1..1500));
        fake_cpu.tagged[Unit::Op as usize].set(op(0, if rng.f64() < loads { LOAD } else { 0 }));
    });
}

#[test]
fn hardware_periods_are_valid_and_add_up_to_the_period() {
    check_with_seeds(2000, |rng| {
        let (unit, min_period, max_period) = choose_one(
            rng,
            &[(Unit::Op, 144, 0x7ff_fff0), (Unit::Fetch, 16, 0xf_fff0)],
        );
        let counter = Counter::new(unit, &zen(5));
        let period =
            (rng.u64(..4) * max_period + (generate_log_uniform(rng, 20) & !15)).max(min_period);
        let mut left = rng.u64(..=period) & !(if unit == Unit::Op { 0 } else { 15 });
        let period = choose_one(rng, &[period, 0]);
        loop {
            let jitter = if unit == Unit::Op { rng.u64(..128) } else { 0 };
            let hw_period = counter.compute_period(unit, left, period, jitter);
            let mut counter = FakeCounter::new(unit, false);
            counter.write_ctl(unit.encode_counts(hw_period.max_count, hw_period.cur_count));
            assert_eq!(
                (counter.count, counter.max_count()),
                (hw_period.cur_count, hw_period.max_count)
            );
            assert!(
                hw_period.cur_count < hw_period.max_count
                    && hw_period.max_count >= period.clamp(min_period, max_period)
            );

            let length = counter.remaining_count() + jitter;
            if left <= max_period {
                return assert_eq!(length, left.max(min_period));
            }
            assert!(length >= min_period && left - length > max_period - min_period);
            left -= length;
        }
    });
}

#[test]
fn samples_match_the_count_under_stops_jitter_and_sharing() {
    check_with_seeds(150, |rng| {
        let (unit, terms, min_period) = choose_one(
            rng,
            &[
                (Unit::Op, "", 144),
                (Unit::Op, "cnt_ctl,", 144),
                (Unit::Fetch, "", 16),
            ],
        );
        let mut fake_cpu = FakeCpu::new(rng.u32(1..=6), ());
        let periods: Vec<u64> = (0..rng.usize(1..=8))
            .map(|_| 2048 + (generate_log_uniform(rng, 21) & !15))
            .collect();
        for period in &periods {
            fake_cpu.open_and_add(unit, &format!("{terms}period={period}"));
        }
        // For each event: whether it runs, what it should have counted, and how often it stopped.
        let mut expected_states = vec![(true, 0, 0); periods.len()];
        for _ in 0..40 {
            let count = generate_log_uniform(rng, 17) & !(if unit == Unit::Op { 0 } else { 15 });
            run_randomly(&fake_cpu, rng, unit, count, 0.0);
            expected_states
                .iter_mut()
                .filter(|event| event.0)
                .for_each(|event| event.1 += count);

            let id = rng.usize(..periods.len());
            let (runs, count, stops) = &mut expected_states[id];
            assert_eq!(fake_cpu.read(id), *count);
            // A stop can delay a sample by the minimum period, and another event's NMI by its exit count.
            let tail = if periods.len() > 1 {
                unit.nmi_exit_count()
            } else {
                0
            };
            let estimate = fake_cpu.event(id).period_sum.get();
            assert!(estimate <= *count + min_period, "{estimate} of {count}");
            assert!(
                *count < estimate + periods[id] + tail + (*stops + 2) * min_period,
                "{estimate} of {count}"
            );

            match (rng.u32(..8), *runs, fake_cpu.is_added(id)) {
                (0, ..) => {
                    fake_cpu.suspend();
                    continue;
                }
                (1..=3, true, _) => fake_cpu.stop(id),
                (_, true, _) => fake_cpu.del(id),
                (_, false, true) => fake_cpu.start(id),
                (_, false, false) => fake_cpu.add(id).expect("a free index"),
            }
            *stops += u64::from(*runs);
            *runs = !*runs;
        }
    });
}

#[test]
fn frequency_mode_never_goes_below_the_minimum_period() {
    check_with_seeds(50, |rng| {
        let mut fake_cpu = FakeCpu::new(5, ());
        let id = fake_cpu.open_and_add(Unit::Op, "freq=1000,cnt_ctl");
        let (event, loads) = (fake_cpu.event(id), rng.f64());
        for _ in 0..200 {
            let requested = generate_log_uniform(rng, 12).max(1);
            match rng.bool() {
                true => fake_cpu.set_period(id, requested),
                false => event.sample_period.store(requested),
            }
            run_randomly(
                &fake_cpu,
                rng,
                Unit::Op,
                fake_cpu.counter(Unit::Op).remaining_count(),
                loads,
            );
            assert!(event.last_period.load() >= 144 && event.last_period.load() % 16 == 0);
            assert!(fake_cpu.counter(Unit::Op).max_count() >= 144);
        }
    });
}

/// The bounds are five standard deviations or more.
#[test]
fn kept_periods_estimate_the_loads() {
    check_with_seeds(4, |rng| {
        let loads = 0.2 + 0.6 * rng.f64();
        let mut fake_cpu = FakeCpu::new(5, ());
        let [fixed, frequency] = ["period=4096", "freq=122070"].map(|period| {
            fake_cpu.open_and_add(Unit::Op, &format!("cnt_ctl,load_filter,{period}"))
        });

        run_randomly(&fake_cpu, rng, Unit::Op, 5000 * 8192, loads);
        for id in [fixed, frequency] {
            let share = fake_cpu.event(id).period_sum.get() as f64 / fake_cpu.read(id) as f64;
            assert!((share - loads).abs() < 0.035, "{share} for {loads}");
        }
        // The fake core runs at 1 GHz, so that frequency is a period of 8192 for every pass rate.
        assert_eq!(
            fake_cpu.event(frequency).period_sum.get(),
            8192 * fake_cpu.sample_count(frequency)
        );
    });
}

#[test]
fn tasks_shorter_than_a_period_get_their_share() {
    let config = build_config(Unit::Op, zen(5), "period=65536", 0);
    let sampled = |initial_phase: &u16| {
        let mut fake_cpu = FakeCpu::new(5, ());
        let id = fake_cpu.inherit(Unit::Op, config, 65536, *initial_phase);
        fake_cpu.add(id).expect("a free unit");
        fake_cpu.run_with_nmis(Unit::Op, 16384);
        fake_cpu.sample_count(id) == 1
    };
    assert_eq!((0..=u16::MAX).step_by(256).filter(sampled).count(), 64);
}
