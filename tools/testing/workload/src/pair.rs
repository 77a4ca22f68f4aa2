// SPDX-License-Identifier: GPL-2.0

//! Two threads, each pinned to a CPU.

use std::{process, sync::Barrier, thread};

/// Runs `work(0)` and `work(1)` concurrently. `cpus` holds indices into the list of allowed CPUs.
pub fn run_pinned(cpus: [usize; 2], work: impl Fn(usize) + Sync) {
    let allowed = core_affinity::get_core_ids().expect("the CPU affinity is readable");
    if cpus.iter().any(|&cpu| cpu >= allowed.len()) {
        eprintln!("workload: this workload needs two CPUs, but the affinity mask has one");
        process::exit(1);
    }
    let barrier = Barrier::new(2);
    let run = |index: usize| {
        assert!(core_affinity::set_for_current(allowed[cpus[index]]));
        barrier.wait();
        work(index);
    };
    thread::scope(|scope| {
        scope.spawn(|| run(1));
        run(0);
    });
}
