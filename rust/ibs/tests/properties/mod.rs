// SPDX-License-Identifier: GPL-2.0

//! Seeded property tests. `AMD_IBS_SEED` chooses the first seed, by default 1.

mod attributes;
mod periods;

use fastrand::Rng;

/// Checks `property` with `cases` seeds, and names the one that fails.
fn check_with_seeds(cases: u64, property: impl Fn(&mut Rng)) {
    struct Reporter(u64);

    impl Drop for Reporter {
        fn drop(&mut self) {
            if std::thread::panicking() {
                eprintln!("AMD_IBS_SEED={} makes this the first case", self.0);
            }
        }
    }

    let first: u64 = std::env::var("AMD_IBS_SEED").map_or(1, |seed| {
        seed.parse().expect("AMD_IBS_SEED must be a number")
    });
    for seed in (0..cases).map(|case| first.wrapping_add(case)) {
        let _reporter = Reporter(seed);
        property(&mut Rng::with_seed(seed));
    }
}

/// A number of up to `bits` bits, in which each length is as likely as any other.
fn generate_log_uniform(rng: &mut Rng, bits: u32) -> u64 {
    rng.u64(..) >> (64 - rng.u32(1..=bits))
}

fn choose_one<T: Copy>(rng: &mut Rng, options: &[T]) -> T {
    options[rng.usize(..options.len())]
}
