// SPDX-License-Identifier: GPL-2.0

//! The same loop with a branch that is taken at random, and with one that is almost never taken.

use std::hint::black_box;

#[inline(always)]
fn branch<const MASK: u64>(iterations: u64) {
    let mut random = fastrand::Rng::with_seed(1);
    for iteration in 0..iterations {
        if random.u64(..) & MASK == 0 {
            // The side effect prevents conversion of the branch to a conditional move.
            black_box(iteration);
        }
    }
}

#[no_mangle]
#[inline(never)]
fn random_branches(iterations: u64) {
    branch::<1>(iterations);
}

#[no_mangle]
#[inline(never)]
fn steady_branches(iterations: u64) {
    branch::<0xffff>(iterations);
}

pub fn run(iterations: u64) {
    random_branches(iterations);
    steady_branches(iterations);
}
