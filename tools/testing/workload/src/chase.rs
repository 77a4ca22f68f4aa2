// SPDX-License-Identifier: GPL-2.0

//! A linked list in random order: each load's address depends on the previous load.

use crate::memory::{allocate_large_buffer, LARGE_WORDS, SPACING};
use std::hint::black_box;

#[no_mangle]
#[inline(never)]
fn chase_pointers(links: &[usize], steps: u64) -> usize {
    (0..steps).fold(0, |node, _| links[node])
}

pub fn run(steps: u64) {
    let mut nodes: Vec<usize> = (0..LARGE_WORDS).step_by(SPACING).collect();
    fastrand::Rng::with_seed(1).shuffle(&mut nodes);
    let mut links = allocate_large_buffer();
    for (&node, &next) in nodes.iter().zip(nodes.iter().cycle().skip(1)) {
        links[node] = next;
    }
    black_box(chase_pointers(&links, steps));
}
