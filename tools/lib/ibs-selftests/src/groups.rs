// SPDX-License-Identifier: GPL-2.0

//! Groups with several events of one unit.

use crate::assertions::{assert_all, assert_open_fails};
use crate::case::{name_cases, TestCase};
use anyhow::{Context, Result};
use ibs_testkit::attrs::{build_user_attr, OP_PERIOD};
use ibs_testkit::recording::{collect_all_samples, Recording};
use ibs_testkit::{
    cpu::Unit::Op, driver::require_amd_ibs, recorder::Recorder, regs::op, workload::Workload,
};
use perf_events::{Attr, Event, Target};

pub fn list_cases() -> Vec<TestCase> {
    name_cases![group_of_two, group_of_nine]
}

/// Opens the events as one group, and runs it until each has eight samples.
fn record_group(recorder: &mut Recorder, attrs: &[Attr]) -> Result<Vec<Recording>> {
    let mut recordings: Vec<Recording> = Vec::new();
    for (index, mut attr) in attrs.iter().copied().enumerate() {
        let leader = recordings.first().map(|leader| &leader.event);
        attr.set_disabled(leader.is_none().into());
        let event = Event::open_in_group(attr, Target::SELF, leader);
        recordings.push(Recording::from_event(
            event.with_context(|| format!("group member {index}"))?,
            8,
        )?);
    }
    recordings[0].event.enable()?;
    recorder.run_until(Workload::Mixed, 8, || collect_all_samples(&mut recordings))?;
    recordings[0].event.disable()?;
    Ok(recordings)
}

fn group_of_two(recorder: &mut Recorder) -> Result<()> {
    let attrs = [
        build_user_attr(Op, "mem-loads")?,
        build_user_attr(Op, "mem-stores")?,
    ];
    let recordings = record_group(recorder, &attrs)?;
    assert_all(&recordings[0].samples, "the leader gets only loads", |s| {
        op::LD_OP.is_set(s)
    })?;
    assert_all(
        &recordings[1].samples,
        "its sibling gets only stores",
        |s| op::ST_OP.is_set(s),
    )
}

/// Eight members are sampled, and a ninth is refused.
fn group_of_nine(recorder: &mut Recorder) -> Result<()> {
    require_amd_ibs()?;
    let mut attrs = [build_user_attr(Op, "cnt_ctl")?; 8];
    for (attr, factor) in attrs.iter_mut().zip(8..) {
        attr.sample_period = factor * OP_PERIOD;
    }
    let recordings = record_group(recorder, &attrs)?;
    for (recording, attr) in recordings.iter().zip(attrs) {
        assert_all(&recording.samples, "each member has its own period", |s| {
            s.period == attr.sample_period
        })?;
    }
    assert_open_fails(
        "eight other events in its group",
        libc::EINVAL,
        attrs[0],
        Some(&recordings[0].event),
    )
}
