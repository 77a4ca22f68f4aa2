// SPDX-License-Identifier: GPL-2.0

//! A profile that is known by construction: `reference_*` executes 60% of the batches and
//! `patterned_*` 40%. Only their distribution in time differs, which must not affect a profile.

use crate::batches::{Batch, Operation, BATCH_BYTES};
use memmap2::{Advice, MmapMut};
use std::{arch::asm, thread, time::Duration};

const REFERENCE_BATCHES_PER_ITERATION: u64 = 3;
const PATTERNED_BATCHES_PER_ITERATION: u64 = 2;
/// The range of the batches' start addresses: three times the size of the model's L3 cache.
const MAX_OFFSET: usize = 12 << 20;

pub struct Pattern {
    pub name: &'static str,
    pub description: &'static str,
    run: fn(&mut BatchRunner, u64),
}

#[rustfmt::skip]
pub static PATTERNS: [Pattern; 4] = [
    Pattern { name: "sparse", run: |runner, iterations| run_bursts(runner, iterations, 1),
              description: "A gap before each patterned batch" },
    Pattern { name: "bursts", run: |runner, iterations| run_bursts(runner, iterations, 32),
              description: "A long gap before each burst of 32 patterned batches" },
    Pattern { name: "phases", run: run_phases,
              description: "Four repetitions of a gap phase, a patterned phase and a reference phase" },
    Pattern { name: "wakeups", run: run_wakeups,
              description: "A sleep, and so two context switches, before each patterned batch" },
];

struct BatchRunner {
    operation: &'static Operation,
    /// The mean number of ops in `execute_gap` per patterned batch.
    gap_op_count: u64,
    buffer: MmapMut,
    offset: usize,
    rng: fastrand::Rng,
}

impl BatchRunner {
    fn run_batches(&mut self, batch: Batch, batch_count: u64) {
        for _ in 0..batch_count {
            let region = &mut self.buffer[self.offset..][..BATCH_BYTES];
            // SAFETY: `region` is a mutable slice of `BATCH_BYTES` bytes.
            unsafe { batch(region.as_mut_ptr(), self.rng.u64(..)) };
            self.offset = (self.offset + self.operation.address_increment) % MAX_OFFSET;
        }
    }
}

/// Executes about `op_count` ops, with no memory access and few branches.
#[no_mangle]
#[inline(never)]
fn execute_gap(op_count: u64) {
    for _ in 0..op_count / 16 {
        // SAFETY: nop has no effect.
        unsafe { asm!(".rept 14", "nop", ".endr") };
    }
}

/// Splits `total` into `chunk_size` pieces and a remainder, and yields their sizes.
fn split_count(total: u64, chunk_size: u64) -> impl Iterator<Item = u64> {
    (0..total.div_ceil(chunk_size)).map(move |index| chunk_size.min(total - index * chunk_size))
}

fn run_bursts(runner: &mut BatchRunner, iterations: u64, burst_length: u64) {
    let operation = runner.operation;
    runner.run_batches(
        operation.reference,
        iterations * REFERENCE_BATCHES_PER_ITERATION,
    );
    for batch_count in split_count(iterations * PATTERNED_BATCHES_PER_ITERATION, burst_length) {
        // A constant gap could alias with the sampling period.
        execute_gap(runner.rng.u64(..=2 * batch_count * runner.gap_op_count));
        runner.run_batches(operation.patterned, batch_count);
    }
}

fn run_phases(runner: &mut BatchRunner, iterations: u64) {
    let operation = runner.operation;
    for phase_iterations in split_count(iterations, iterations.div_ceil(4).max(1)) {
        let patterned_count = phase_iterations * PATTERNED_BATCHES_PER_ITERATION;
        execute_gap(patterned_count * runner.gap_op_count);
        runner.run_batches(operation.patterned, patterned_count);
        runner.run_batches(
            operation.reference,
            phase_iterations * REFERENCE_BATCHES_PER_ITERATION,
        );
    }
}

fn run_wakeups(runner: &mut BatchRunner, iterations: u64) {
    let operation = runner.operation;
    runner.run_batches(
        operation.reference,
        iterations * REFERENCE_BATCHES_PER_ITERATION,
    );
    for _ in 0..iterations * PATTERNED_BATCHES_PER_ITERATION {
        // Switching to another thread would not stop the events: perf swaps equivalent contexts.
        thread::sleep(Duration::from_micros(100));
        execute_gap(runner.rng.u64(..=2 * runner.gap_op_count));
        runner.run_batches(operation.patterned, 1);
    }
}

pub fn run(pattern: &Pattern, operation: &'static Operation, gap_op_count: u64, iterations: u64) {
    let mut buffer =
        MmapMut::map_anon(MAX_OFFSET + BATCH_BYTES).expect("mmap of the buffer failed");
    // Huge pages would hit the TLB. The call fails only on a kernel that has none.
    buffer.advise(Advice::NoHugePage).ok();
    // Unwritten pages would all map the shared zero page.
    buffer.iter_mut().step_by(4096).for_each(|byte| *byte = 1);
    let mut runner = BatchRunner {
        operation,
        gap_op_count,
        buffer,
        offset: 0,
        rng: fastrand::Rng::with_seed(1),
    };
    (pattern.run)(&mut runner, iterations);
}
