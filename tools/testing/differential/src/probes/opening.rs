// SPDX-License-Identifier: GPL-2.0

//! The log messages of refused and unscheduled events, and the size of raw data.

use anyhow::{ensure, Result};
use ibs_testkit::{attrs::build_attr, cpu::Unit, kernel_log::KernelLog, process::Child};
use ibs_testkit::{recording::Recording, workload::spin};
use perf_events::{field, Attr, Event, Target};
use std::io;

/// How many of five common mistakes get a line in the kernel log that names the cause.
pub fn count_logged_reasons() -> Result<i64> {
    type Mistake = fn(&mut Attr);
    let valid = build_attr(Unit::Op, &[], 4096, 0)?;
    let leader = Event::open(valid, Target::Cpu(0))?;
    let open_member = |_| Event::open_in_group(valid, Target::Cpu(0), Some(&leader));
    let _members = io::Result::<Vec<_>>::from_iter((1..8).map(open_member));
    let mistakes: [(Mistake, _, _); 5] = [
        (|attr| attr.set_exclude_kernel(1), None, "add swfilt=1"),
        (|attr| attr.set_exclude_idle(1), None, "idle task"),
        (|attr| attr.config3 = 1 << 32, None, "config3"),
        (|attr| attr.sample_period = 100, None, "period 100"),
        (|_| (), Some(&leader), "group"),
    ];
    let mut log = KernelLog::follow()?;
    let mut explained = 0;
    for (mistake, leader, cause) in mistakes {
        let mut attr = valid;
        mistake(&mut attr);
        // A task's second refusal counts as a retry, and is not logged.
        Child::fork(|| drop(Event::open_in_group(attr, Target::Cpu(0), leader)))?.wait()?;
        explained += log.count_lines(cause) as i64;
    }
    Ok(explained)
}

/// The bytes in a raw op sample. With IbsOpData4 there are nine registers.
pub fn measure_raw_size() -> Result<i64> {
    let attr = build_attr(Unit::Op, &[], 4096, field::RAW)?;
    let samples = Recording::open_large(attr, Target::SELF)?.record_spin(500_000)?;
    ensure!(samples.len() >= 100, "only {} samples", samples.len());
    Ok(samples[0].raw.len() as i64)
}

/// How many lines the driver logs while perf rotates nine events on the eight slots of a unit.
pub fn count_ninth_event_reports() -> Result<i64> {
    let mut attr = build_attr(Unit::Op, &[], 1_000_000, 0)?;
    attr.set_disabled(0);
    let mut log = KernelLog::follow()?;
    let _events = io::Result::<Vec<_>>::from_iter((0..9).map(|_| Event::open(attr, Target::SELF)))?;
    spin(10_000_000);
    Ok(log.count_lines("amd_ibs: ibs_op") as i64)
}
