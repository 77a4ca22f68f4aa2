// SPDX-License-Identifier: GPL-2.0

//! The attributes with which profilers other than perf open IBS events.

use crate::assertions::{assert_all, assert_majority, samples_at_ip, MIN_SAMPLE_COUNT};
use crate::bpf::{attach_program, Instruction};
use crate::case::{name_cases, TestCase};
use anyhow::{ensure, Result};
use ibs_testkit::attrs::{build_attr, build_user_attr, find_pmu};
use ibs_testkit::cpu::{
    CpuInfo,
    Unit::{self, Fetch, Op},
};
use ibs_testkit::regs::{fetch, op};
use ibs_testkit::terms::{CNT_CTL, RAND_EN};
use ibs_testkit::workload::{label, Workload};
use ibs_testkit::{
    driver::require_amd_ibs, recorder::Recorder, recording::Recording, thread::get_thread_id,
};
use perf_events::{field::*, sys, Attr, Sample, Target};

pub fn list_cases() -> Vec<TestCase> {
    name_cases![
        client_mitos,
        client_hpctoolkit,
        client_processwatch,
        client_async_profiler
    ]
}

const SAMPLE_PERIOD: u64 = 0x4010;

/// Records until the loop's load has eight samples, and checks the fields that both Mitos and
/// HPCToolkit read.
fn check_load_samples(recorder: &mut Recorder, attr: Attr, target: Target) -> Result<()> {
    let mut recording = Recording::start(attr, target)?;
    recorder.run_until(Workload::Steady, 8, || {
        recording.collect_samples()?;
        Ok(samples_at_ip(&recording.samples, label::steady_load()).count())
    })?;
    let loads = || samples_at_ip(&recording.samples, label::steady_load());
    assert_all(
        loads(),
        "the thread, CPU, time, period and raw RIP are right",
        |s| {
            (s.tid, s.cpu as usize, s.period) == (get_thread_id(), recorder.cpu, SAMPLE_PERIOD)
                && s.time != 0
                && op::RIP.get(s) == s.ip
        },
    )?;
    assert_majority(
        loads(),
        "the address and the raw one are in the arena",
        |s| recorder.arena_range().contains(&s.addr) && op::DC_LIN_ADDR.get(s) == s.addr,
    )
}

fn build_mitos_attr(unit: Unit) -> Result<Attr> {
    let fields = RAW | CPU | TID | STREAM_ID | TIME | PERIOD | ADDR | WEIGHT;
    let mut attr = build_attr(unit, &[], SAMPLE_PERIOD, fields)?;
    RAND_EN.set(&mut attr, (unit == Fetch).into());
    attr.set_inherit(1);
    attr.set_precise_ip(2);
    attr.set_sample_id_all(1);
    attr.set_mmap(1);
    attr.set_comm(1);
    attr.set_comm_exec(1);
    attr.set_task(1);
    Ok(attr)
}

/// The attributes of `src/procsmpl.cpp` in caps-tum/mitos.
fn client_mitos(recorder: &mut Recorder) -> Result<()> {
    let target = Target::Cpu(recorder.cpu);
    check_load_samples(recorder, build_mitos_attr(Op)?, target)?;
    if !CpuInfo::detect().units().contains(&Fetch) {
        return Ok(());
    }
    let mut recording = Recording::start(build_mitos_attr(Fetch)?, target)?;
    recorder.run_until(Workload::Steady, 8, || recording.collect_samples())?;
    assert_majority(&recording.samples, "the IP is the raw fetch address", |s| {
        s.ip == fetch::LIN_ADDR.get(s) && fetch::RAND_EN.is_set(s)
    })
}

/// The config and sample type of HPCToolkit's data-centric sampling, with the highest precision.
fn client_hpctoolkit(recorder: &mut Recorder) -> Result<()> {
    let mut attr = build_attr(
        Op,
        &[CNT_CTL],
        SAMPLE_PERIOD,
        RAW | PERIOD | TIME | ADDR | CPU | TID,
    )?;
    attr.set_precise_ip(3);
    check_load_samples(recorder, attr, Target::SELF)
}

/// The attributes of `src/setup_bpf.h` in intel/processwatch, whose BPF program reads the IP.
fn client_processwatch(recorder: &mut Recorder) -> Result<()> {
    const KEEP_USER_IPS: [Instruction; 5] = [
        [0xb7, 0x00, 0, 0, 0, 0, 0, 0],   // r0 = 0
        [0x79, 0x12, 128, 0, 0, 0, 0, 0], // r2 = ctx->regs.ip
        [0xd5, 0x02, 1, 0, 0, 0, 0, 0],   // if r2 <= 0, signed, exit
        [0xb7, 0x00, 0, 0, 1, 0, 0, 0],   // r0 = 1
        [0x95, 0x00, 0, 0, 0, 0, 0, 0],   // exit
    ];
    let mut attr = build_attr(Op, &[CNT_CTL], SAMPLE_PERIOD, 0)?;
    attr.sample_type = IDENTIFIER;
    attr.read_format =
        (sys::PERF_FORMAT_TOTAL_TIME_ENABLED | sys::PERF_FORMAT_TOTAL_TIME_RUNNING).into();
    attr.set_inherit(1);
    attr.set_disabled(0);
    let mut recording = Recording::open(attr, Target::Cpu(recorder.cpu))?;
    attach_program(&recording.event, &KEEP_USER_IPS)?;
    recording.ring.read_records()?;
    recorder.run_until(Workload::Steady, MIN_SAMPLE_COUNT, || {
        recording.collect_samples()
    })?;
    assert_all(
        &recording.samples,
        "they have an identifier",
        |s: &Sample| s.identifier != 0,
    )
}

/// async-profiler and perf 6.1 parse only `config` to `config2` in sysfs.
fn client_async_profiler(recorder: &mut Recorder) -> Result<()> {
    require_amd_ibs()?;
    for &unit in CpuInfo::detect().units() {
        let pmu = find_pmu(unit)?;
        for name in pmu.list_files("format") {
            let format = pmu.read_file(&format!("format/{name}"))?;
            let is_parsed = ["config:", "config1:", "config2:"]
                .iter()
                .any(|word| format.starts_with(word));
            ensure!(
                is_parsed,
                "{unit}/format/{name} is {format}, expected config to config2"
            );
        }
    }
    let mut attr = build_user_attr(Op, "mem-loads")?;
    (attr.config3, attr.config4) = (0, 0);
    let samples = recorder.record(attr, Workload::Mixed, 8)?;
    assert_all(&samples, "they are loads", |s| op::LD_OP.is_set(s))
}
