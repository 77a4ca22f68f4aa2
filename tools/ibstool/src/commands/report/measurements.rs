// SPDX-License-Identifier: GPL-2.0

//! Measures hardware behaviour that AMD's public manuals do not specify.
//!
//! The driver and the hardware model make assumptions about it. The results are counts, with no
//! expected value, and contain no address.

use super::{lost_interrupts, speculation};
use crate::output::create_progress_bar;
use anyhow::Result;
use ibs_testkit::attrs::{build_user_attr, build_user_attr_with, sample_regs, OP_PERIOD};
use ibs_testkit::cpu::{
    cap, CpuInfo,
    Unit::{Fetch, Op},
};
use ibs_testkit::regs::{fetch, is_kernel_address, op};
use ibs_testkit::workload::{label, Workload, STEADY_ITERATIONS};
use ibs_testkit::{driver::Driver, recorder::Recorder, skip::skip_case};
use perf_events::{field, Sample};
use serde::Serialize;

#[derive(Serialize)]
pub struct HardwareMeasurement {
    #[serde(rename = "question")]
    pub description: &'static str,
    #[serde(rename = "answer")]
    pub result: String,
}

type Measure = fn(&mut Recorder) -> Result<String>;

#[rustfmt::skip]
const MEASUREMENTS: [(&str, Measure); 14] = [
    ("Does the op counter run on from tag to retirement?", measure_count_after_tag),
    ("How many iterations of a four-instruction loop pass before the NMI?", measure_nmi_delay),
    ("Can a store pass l3missonly?", count_stores_in_l3_filter),
    ("Does an op that l3missonly drops cost a whole new period?", measure_l3_filter_restart),
    ("What gets past the hardware's ldlat=256, for software to drop?", count_ldlat_false_positives),
    ("Does fetchlat pass a fetch at exactly its threshold?", count_fetches_at_threshold),
    ("Does the privilege filter drop an op without an interrupt?", count_privilege_filter_overflows),
    ("Do invalid registers keep old contents?", count_stale_registers),
    ("Does a store that misses L2 get a data source?", count_stores_with_source),
    ("How many accesses lack an address?", count_missing_addresses),
    ("Are abandoned fetches sampled, and does Cnt stop at MaxCnt?", count_aborted_fetches),
    ("Does a tagged op that is flushed cost a whole period?", speculation::measure_flushed_share),
    ("Which instructions fuse with a branch, and which address is reported?", speculation::count_fused_branches),
    ("Are interrupts lost?", lost_interrupts::count_stalls),
];

const SAMPLE_COUNT: usize = 200;

pub fn measure_hardware() -> Result<Vec<HardwareMeasurement>> {
    let mut recorder = Recorder::new()?;
    let measurements = create_progress_bar("probes", MEASUREMENTS.len() as u64)
        .wrap_iter(MEASUREMENTS.into_iter());
    let measurements = measurements.map(|(description, measure)| HardwareMeasurement {
        description,
        result: measure(&mut recorder).unwrap_or_else(|error| format!("not measured: {error:#}")),
    });
    Ok(measurements.collect())
}

fn count_samples(samples: &[Sample], predicate: impl Fn(&Sample) -> bool) -> usize {
    samples.iter().filter(|sample| predicate(sample)).count()
}

/// Returns "3 of 10" if 10 samples satisfy `is_selected`, and 3 of those `predicate`.
fn format_share(
    samples: &[Sample],
    is_selected: fn(&Sample) -> bool,
    predicate: fn(&Sample) -> bool,
) -> String {
    format!(
        "{} of {}",
        count_samples(samples, |s| is_selected(s) && predicate(s)),
        count_samples(samples, is_selected)
    )
}

fn require_unmodified_registers() -> Result<()> {
    match Driver::detect() == Driver::AmdIbs {
        true => skip_case("amd_ibs clears these registers; see the built-in driver's run"),
        false => Ok(()),
    }
}

fn measure_count_after_tag(recorder: &mut Recorder) -> Result<String> {
    let samples = recorder.record(build_user_attr(Op, "")?, Workload::LoadMisses, SAMPLE_COUNT)?;
    let share = format_share(
        &samples,
        |s| (128..OP_PERIOD - 128).contains(&op::TAG_TO_RET_CTR.get(s)),
        |s| op::CUR_CNT.get(s).wrapping_sub(op::TAG_TO_RET_CTR.get(s)) < 128,
    );
    Ok(format!(
        "{share} slow ops have CurCnt 0 to 127 above TagToRetCtr"
    ))
}

/// The load's address gives the iteration that was tagged, and RSI the one that the NMI interrupted.
fn measure_nmi_delay(recorder: &mut Recorder) -> Result<String> {
    let mut attr = build_user_attr_with(Op, "cnt_ctl", field::ADDR | field::REGS_USER)?;
    attr.sample_regs_user = sample_regs::SI;
    let arena = recorder.arena_range().start;
    let delay = |s: &Sample| {
        let tagged = s
            .addr
            .checked_sub(arena)
            .filter(|_| s.ip == label::steady_load())?;
        // Near the end of the loop, a long delay would be truncated.
        let early = tagged > STEADY_ITERATIONS as u64 / 2;
        tagged
            .checked_sub(*s.regs_user.values.first()?)
            .filter(|_| early)
    };
    let recording = recorder.record_until(attr, Workload::Steady, SAMPLE_COUNT / 4, |s| {
        delay(s).is_some()
    })?;
    let mut delays = Vec::from_iter(recording.samples.iter().filter_map(delay));
    delays.sort();
    let [min, median, max] = [0, 1, 2].map(|half| delays[(delays.len() - 1) * half / 2]);
    Ok(format!(
        "{min} to {max}, median {median}, in {} samples",
        delays.len()
    ))
}

fn count_stores_in_l3_filter(recorder: &mut Recorder) -> Result<String> {
    let attr = build_user_attr(Op, "cnt_ctl,l3missonly")?;
    let samples = recorder
        .record_iterations(attr, Workload::StoreMisses, SAMPLE_COUNT)?
        .samples;
    let share = format_share(
        &samples,
        |_| true,
        |s| op::ST_OP.is_set(s) && !op::LD_OP.is_set(s),
    );
    Ok(format!(
        "{share} samples of a loop of missing stores are stores"
    ))
}

fn measure_l3_filter_restart(recorder: &mut Recorder) -> Result<String> {
    let mut misses = |terms| -> Result<usize> {
        let mut attr = build_user_attr(Op, terms)?;
        // Long enough that perf does not throttle the event without a filter.
        attr.sample_period *= 4;
        let samples = recorder
            .record_iterations(attr, Workload::LoadMisses, 4 * SAMPLE_COUNT)?
            .samples;
        Ok(count_samples(&samples, |s| {
            s.ip == label::missing_load() && op::L2_MISS.is_set(s)
        }))
    };
    let (with, without) = (misses("cnt_ctl,l3missonly")?, misses("cnt_ctl")?);
    Ok(format!(
        "{with} misses sampled with the filter, {without} without; about equal means yes"
    ))
}

fn count_ldlat_false_positives(recorder: &mut Recorder) -> Result<String> {
    let recording = recorder.record_iterations(
        build_user_attr(Op, "cnt_ctl,ldlat=256")?,
        Workload::LoadMisses,
        SAMPLE_COUNT,
    )?;
    let (kept, interrupts) = (recording.samples.len(), recording.count_periods()?.floor());
    Ok(format!(
        "{interrupts} periods ended for {kept} samples; about equal means nothing"
    ))
}

/// Few fetches have one given latency, so this tries each threshold in the range of DRAM.
fn count_fetches_at_threshold(recorder: &mut Recorder) -> Result<String> {
    let (mut at, mut above) = (0, 0);
    for threshold in [256, 384, 512] {
        let attr = build_user_attr(Fetch, &format!("fetchlat={threshold}"))?;
        let samples = recorder
            .record_iterations(attr, Workload::FetchMisses, 2 * SAMPLE_COUNT)?
            .samples;
        at += count_samples(&samples, |s| fetch::LAT.get(s) == threshold);
        above += count_samples(&samples, |s| {
            (1..=8).contains(&fetch::LAT.get(s).wrapping_sub(threshold))
        });
    }
    Ok(format!(
        "{at} samples at a threshold, {above} in the eight cycles above one"
    ))
}

fn count_privilege_filter_overflows(recorder: &mut Recorder) -> Result<String> {
    let mut attr = build_user_attr(Op, "cnt_ctl")?;
    let user = recorder.record_iterations(attr, Workload::Steady, SAMPLE_COUNT / 4)?;
    if !CpuInfo::detect().has_cap(cap::BIT63_FILTER) {
        return skip_case("this CPU has no privilege filter");
    }
    attr.set_exclude_kernel(0);
    attr.set_exclude_user(1);
    let kernel = recorder.record_iterations(attr, Workload::Steady, SAMPLE_COUNT / 4)?;
    Ok(format!(
        "a user loop of {:.0} periods ended {:.0} under :k, which had {} samples",
        user.count_periods()?,
        kernel.count_periods()?,
        kernel.samples.len()
    ))
}

fn count_stale_registers(recorder: &mut Recorder) -> Result<String> {
    require_unmodified_registers()?;
    let samples = recorder.record(
        build_user_attr(Op, "")?,
        Workload::Syscalls,
        SAMPLE_COUNT / 4,
    )?;
    let targets = format_share(
        &samples,
        |s| !op::OP_BRN_RET.is_set(s),
        |s| is_kernel_address(op::BR_TARGET.get(s)),
    );
    let addresses = format_share(
        &samples,
        |s| !op::DC_LIN_ADDR_VALID.is_set(s),
        |s| is_kernel_address(op::DC_LIN_ADDR.get(s)),
    );
    Ok(format!(
        "under :u, {targets} invalid targets and {addresses} invalid data addresses are the kernel's"
    ))
}

fn count_stores_with_source(recorder: &mut Recorder) -> Result<String> {
    require_unmodified_registers()?;
    let samples = recorder.record(
        build_user_attr(Op, "cnt_ctl")?,
        Workload::StoreMisses,
        SAMPLE_COUNT,
    )?;
    let missed = |s: &Sample| op::ST_OP.is_set(s) && op::L2_MISS.is_set(s);
    let share = format_share(&samples, missed, |s| op::DATA_SRC_LO.get(s) == 3);
    Ok(format!("{share} stores to evicted lines say DRAM"))
}

fn count_missing_addresses(recorder: &mut Recorder) -> Result<String> {
    let samples = recorder.record(
        build_user_attr(Op, "cnt_ctl")?,
        Workload::Mixed,
        SAMPLE_COUNT,
    )?;
    let linear = format_share(
        &samples,
        |s| op::LD_OR_ST_OP.is_set(s),
        |s| !op::DC_LIN_ADDR_VALID.is_set(s),
    );
    let physical = format_share(
        &samples,
        |s| op::LD_OR_ST_OP.is_set(s),
        |s| !op::DC_PHY_ADDR_VALID.is_set(s),
    );
    Ok(format!(
        "{linear} lack the linear one, {physical} the physical one"
    ))
}

fn count_aborted_fetches(recorder: &mut Recorder) -> Result<String> {
    let samples = recorder.record(
        build_user_attr(Fetch, "rand_en")?,
        Workload::Mixed,
        SAMPLE_COUNT,
    )?;
    let abandoned = format_share(&samples, |_| true, |s| !fetch::COMP.is_set(s));
    let stopped = format_share(
        &samples,
        |_| true,
        |s| fetch::CNT.get(s) == fetch::MAX_CNT.get(s),
    );
    Ok(format!(
        "{abandoned} have Comp=0, {stopped} have Cnt=MaxCnt"
    ))
}
