// SPDX-License-Identifier: GPL-2.0

//! Two large arrays that one function reads at random, the first three times as often.

use crate::memory::{allocate_large_buffer, LARGE_WORDS, SPACING};
use std::{hint::black_box, process};

#[no_mangle]
#[inline(never)]
fn read_arrays(hot: &[usize], cold: &[usize], iterations: u64) -> usize {
    let mut rng = fastrand::Rng::with_seed(1);
    let mut read = |array: &[usize]| array[rng.u64(..) as usize % LARGE_WORDS / SPACING * SPACING];
    (0..iterations).fold(0, |sum, _| {
        sum ^ read(hot) ^ read(hot) ^ read(hot) ^ read(cold)
    })
}

#[no_mangle]
#[inline(never)]
fn create_hot_array() -> Vec<usize> {
    vec![1; LARGE_WORDS]
}

#[no_mangle]
#[inline(never)]
fn create_cold_array() -> Vec<usize> {
    vec![2; LARGE_WORDS]
}

pub fn run_heap(iterations: u64) {
    black_box(read_arrays(
        &create_hot_array(),
        &create_cold_array(),
        iterations,
    ));
}

/// Writes the first array on the last CPU, and everything else on the first CPU. Linux allocates
/// a page in the node of the CPU that first writes it.
pub fn run_remote(iterations: u64) {
    let cpus = core_affinity::get_core_ids().expect("the CPU affinity is readable");
    let [first, .., last] = cpus[..] else {
        eprintln!("workload: this workload needs two CPUs, but the affinity mask has one");
        process::exit(1);
    };
    assert!(core_affinity::set_for_current(last));
    let remote = allocate_large_buffer();
    assert!(core_affinity::set_for_current(first));
    black_box(read_arrays(&remote, &allocate_large_buffer(), iterations));
}
