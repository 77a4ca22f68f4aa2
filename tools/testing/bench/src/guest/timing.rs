// SPDX-License-Identifier: GPL-2.0

//! A fixed job, for the host to time QEMU with and without the model.

use super::process::run_command;
use crate::scenario::{Rate, SCENARIOS};
use anyhow::Result;
use perf_events::{Event, Pmu, Target};
use std::{thread, time::Duration};

pub const BOOT: &str = "boot";
pub const IBS_UNUSED: &str = "IBS idle, never used";

const JOB: &str = "workload branches 4000000; workload stream 20000000; workload syscalls 200000; \
                   gawk 'BEGIN { while (++i < 100000) seen[i % 999] += i }'";

/// Prints the name of the phase that has ended, and sleeps while the host reads QEMU's CPU time.
fn report_phase_end(phase: &str) {
    println!("{phase}");
    thread::sleep(Duration::from_millis(300));
}

/// Runs the job twice, because the first run includes QEMU's translation time.
fn run_job(phase: &str) -> Result<()> {
    for _ in 0..2 {
        run_command(&["sh", "-c", JOB])?;
        report_phase_end(phase);
    }
    Ok(())
}

pub fn main() -> Result<()> {
    report_phase_end(BOOT);
    run_job(IBS_UNUSED)?;
    if Pmu::from_name("ibs_op").is_ok() {
        let event = Event::open(
            SCENARIOS[0].build_attr(Rate::Period(1 << 20))?,
            Target::Cpu(0),
        )?;
        run_job("sampling")?;
        drop(event);
        run_job("IBS idle, after use")?;
    }
    Ok(())
}
