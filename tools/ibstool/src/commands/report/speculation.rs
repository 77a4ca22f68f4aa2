// SPDX-License-Identifier: GPL-2.0

//! Measures how IBS treats ops on a mispredicted path, and fused branches.

use anyhow::Result;
use ibs_testkit::attrs::{build_base_attr, build_user_attr, open_event};
use ibs_testkit::workload::{label, Workload};
use ibs_testkit::{cpu::Unit::Op, recorder::Recorder, regs::op};
use perf_events::{sys, Target};

const SAMPLE_COUNT: usize = 1000;

/// Long enough that perf does not throttle the event, which would lose periods too.
const PERIOD: u64 = 0x1_0010;

/// Compares the sum of the samples' periods with the core PMU's cycles.
pub fn measure_flushed_share(recorder: &mut Recorder) -> Result<String> {
    let mut measure_percentage = |workload| -> Result<u64> {
        let mut cycles_attr = build_base_attr(sys::PERF_TYPE_HARDWARE, 0, 0);
        cycles_attr.set_exclude_kernel(1);
        let cycles = open_event(cycles_attr, Target::SELF)?;
        let mut attr = build_user_attr(Op, "")?;
        attr.sample_period = PERIOD;
        cycles.enable()?;
        let sample_count = recorder.record(attr, workload, SAMPLE_COUNT / 4)?.len() as u64;
        Ok(100 * sample_count * PERIOD / cycles.read_count()?.max(1))
    };
    let predictable = measure_percentage(Workload::Steady)?;
    let random = measure_percentage(Workload::Mixed)?;
    Ok(format!(
        "the periods are {predictable}% of the cycles with predictable branches, and {random}% with \
         random ones; much less means yes"
    ))
}

pub fn count_fused_branches(recorder: &mut Recorder) -> Result<String> {
    let attr = build_user_attr(Op, "cnt_ctl")?;
    let mut samples = recorder.record(attr, Workload::Mixed, SAMPLE_COUNT)?;
    samples.retain(|sample| op::OP_BRN_RET.is_set(sample));
    let pairs = [
        ("TEST+JS", label::random_test(), label::random_branch()),
        ("DEC+JNZ", label::after_call(), label::loop_branch()),
    ];
    let results = pairs.map(|(name, first, branch)| {
        let count = |address, is_fused| {
            let at_address = samples.iter().filter(|sample| sample.ip == address);
            at_address
                .filter(|sample| op::OP_BRN_FUSE.is_set(sample) == is_fused)
                .count()
        };
        format!(
            "{name}: {} fused at the first address, {} fused at the branch, {} not fused",
            count(first, true),
            count(branch, true),
            count(first, false) + count(branch, false)
        )
    });
    Ok(results.join("; "))
}
