// SPDX-License-Identifier: GPL-2.0

//! Events that child tasks inherit.

use crate::assertions::MIN_SAMPLE_COUNT;
use crate::case::{name_cases, TestCase};
use anyhow::Result;
use ibs_testkit::attrs::{
    build_attr, build_user_attr, build_user_attr_with, open_dummy_event, open_event,
};
use ibs_testkit::probe::{assert_in_range, compute_percentage};
use ibs_testkit::process::{is_root, run_with_privilege, Child};
use ibs_testkit::workload::{spin, Workload, SPIN_VARIABLE};
use ibs_testkit::{
    cpu::Unit::Op, driver::require_amd_ibs, recorder::Recorder, recording::Recording,
};
use ibs_testkit::{regs::op, skip::skip_case, thread::get_thread_id};
use perf_events::{field, Target};
use std::thread;

pub fn list_cases() -> Vec<TestCase> {
    name_cases![inheritance, fork_with_period_in_config, inherited_privilege]
}

fn inheritance(recorder: &mut Recorder) -> Result<()> {
    let mut attr = build_user_attr_with(Op, "", field::TID)?;
    attr.set_inherit(1);
    // perf maps an inherited event only if it is bound to a CPU.
    let mut recording = Recording::start(attr, Target::TaskOnCpu(0, recorder.cpu))?;
    let record_child = move || {
        let child_id = get_thread_id();
        Recorder::with_pages(2)?.run_until(Workload::Steady, MIN_SAMPLE_COUNT, || {
            recording.collect_samples()?;
            Ok(recording
                .samples
                .iter()
                .filter(|s| s.tid == child_id)
                .count())
        })
    };
    let child = thread::Builder::new().spawn(record_child)?;
    child.join().expect("the loops do not panic")
}

/// Returns how many of ten forks succeed under an inherited event whose period is in `config`.
pub fn measure_successful_forks(_: &mut Recorder) -> Result<i64> {
    let mut attr = build_user_attr(Op, "")?;
    (attr.config, attr.sample_period) = (0x1000, 0);
    attr.set_inherit(1);
    let _event = open_event(attr, Target::SELF)?;
    Ok((0..10).filter(|_| Child::fork(|| ()).is_ok()).count() as i64)
}

fn fork_with_period_in_config(recorder: &mut Recorder) -> Result<()> {
    require_amd_ibs()?;
    assert_in_range(measure_successful_forks(recorder)?, &(10..=10))
}

/// Root records tasks that it forks as an ordinary user. Returns the percentage of the valid
/// physical addresses in their raw samples that are not cleared.
pub fn measure_inherited_phys_addrs(recorder: &mut Recorder) -> Result<i64> {
    let mut attr = build_attr(Op, &[], 4096, field::RAW | field::ADDR)?;
    attr.set_inherit(1);
    let _prevent_context_swap = open_dummy_event()?;
    let mut recording = Recording::open_large(attr, Target::TaskOnCpu(0, recorder.cpu))?;
    let mut loads = Vec::new();
    for _ in 0..1000 {
        let samples = recording.record(|| {
            run_with_privilege(false, || Child::fork(|| spin(1_000_000)))?.wait()?;
            Ok(())
        })?;
        loads.extend(samples.into_iter().filter(|s| {
            s.addr == &raw const SPIN_VARIABLE as u64 && op::DC_PHY_ADDR_VALID.is_set(s)
        }));
        if loads.len() >= 50 {
            break;
        }
    }
    let address_count = loads.iter().filter(|s| op::DC_PHYS_ADDR.is_set(s)).count();
    compute_percentage(address_count, loads.len())
}

fn inherited_privilege(recorder: &mut Recorder) -> Result<()> {
    require_amd_ibs()?;
    if !is_root() {
        return skip_case("this needs root");
    }
    assert_in_range(measure_inherited_phys_addrs(recorder)?, &(100..=100))
}
