// SPDX-License-Identifier: GPL-2.0

//! Branch records.

use crate::assertions::{assert_all, samples_at_ip, MIN_SAMPLE_COUNT};
use crate::case::{name_cases, TestCase};
use anyhow::Result;
use ibs_testkit::regs::{is_kernel_address, op};
use ibs_testkit::workload::{label, Workload};
use ibs_testkit::{attrs::build_user_attr_with, cpu::Unit::Op, recorder::Recorder};
use perf_events::{field, sys, Attr, Branch, Sample};

pub fn list_cases() -> Vec<TestCase> {
    name_cases![
        branch_records,
        branch_records_of_returns,
        branch_records_hide_the_kernel
    ]
}

fn build_branch_attr(branch_types: u32) -> Result<Attr> {
    let mut attr = build_user_attr_with(Op, "cnt_ctl,branch_filter,ip_valid", field::BRANCH_STACK)?;
    let always = sys::PERF_SAMPLE_BRANCH_USER | sys::PERF_SAMPLE_BRANCH_TYPE_SAVE;
    attr.branch_sample_type = (branch_types | always).into();
    Ok(attr)
}

/// Whether the sample has exactly one record, which satisfies `predicate`.
fn has_one_record(sample: &Sample, predicate: impl Fn(Branch) -> bool) -> bool {
    matches!(sample.branches[..], [branch] if predicate(branch))
}

fn branch_records(recorder: &mut Recorder) -> Result<()> {
    let attr = build_branch_attr(sys::PERF_SAMPLE_BRANCH_ANY)?;
    // The IP of a fused op is that of its first instruction.
    let is_random_branch =
        |s: &Sample| [label::random_test(), label::random_branch()].contains(&s.ip);
    let samples = recorder
        .record_until(
            attr,
            Workload::Mixed,
            MIN_SAMPLE_COUNT / 2,
            is_random_branch,
        )?
        .samples;
    assert_all(
        &samples,
        "one record has the source and the prediction",
        |s| {
            let is_mispredicted = op::OP_BRN_MISP.is_set(s);
            has_one_record(s, |b| {
                (b.from == s.ip || op::OP_BRN_FUSE.is_set(s))
                    && b.is_mispredicted() == is_mispredicted
                    && b.is_predicted() != is_mispredicted
            })
        },
    )?;
    assert_all(
        samples.iter().filter(|s| is_random_branch(s)),
        "the source is the branch, fused or not, and the target is where it went",
        |s| {
            has_one_record(s, |b| {
                b.from == label::random_branch()
                    && match op::OP_BRN_TAKEN.is_set(s) {
                        true => b.to == label::taken_target(),
                        false => {
                            b.to == label::fallthrough_target()
                                && b.branch_type() == sys::PERF_BR_COND
                        }
                    }
            })
        },
    )
}

fn branch_records_of_returns(recorder: &mut Recorder) -> Result<()> {
    let attr = build_branch_attr(sys::PERF_SAMPLE_BRANCH_ANY_RETURN)?;
    let is_return = |s: &Sample| s.ip == label::leaf();
    let samples = recorder
        .record_until(attr, Workload::Mixed, MIN_SAMPLE_COUNT / 4, is_return)?
        .samples;
    assert_all(&samples, "only returns have a record", |s| {
        s.branches.is_empty() != op::OP_RETURN.is_set(s)
    })?;
    assert_all(
        samples_at_ip(&samples, label::leaf()),
        "a return goes to its caller",
        |s| {
            has_one_record(s, |b| {
                b.to == label::after_call() && b.branch_type() == sys::PERF_BR_RET
            })
        },
    )
}

fn branch_records_hide_the_kernel(recorder: &mut Recorder) -> Result<()> {
    // Kernel samples are kept, so that many tagged branches have a kernel address.
    let mut attr = build_branch_attr(sys::PERF_SAMPLE_BRANCH_ANY)?;
    attr.set_exclude_kernel(0);
    let samples = recorder.record(attr, Workload::Syscalls, 2 * MIN_SAMPLE_COUNT)?;
    assert_all(
        &samples,
        "no user-mode record has a kernel source or target",
        |s| {
            !s.branches
                .iter()
                .any(|b| is_kernel_address(b.from) || is_kernel_address(b.to))
        },
    )
}
