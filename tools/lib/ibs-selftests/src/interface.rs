// SPDX-License-Identifier: GPL-2.0

//! sysfs, refusals, forwarding, privilege and the counters.

use crate::assertions::{assert_all, assert_majority, assert_open_fails, MIN_SAMPLE_COUNT};
use crate::case::{name_cases, TestCase};
use anyhow::{ensure, Context, Result};
use ibs_testkit::attrs::{build_user_attr, build_user_attr_with, find_pmu, open_event};
use ibs_testkit::cpu::{
    cap, CpuInfo,
    Unit::{self, Fetch, Op},
};
use ibs_testkit::regs::{is_kernel_address, op, CAPS_SIZE};
use ibs_testkit::{
    counters::Counters,
    driver::{require_amd_ibs, Driver},
    recorder::Recorder,
    recording::Recording,
};
use ibs_testkit::{skip::skip_case, terms, workload::Workload};
use libc::{EINVAL, EOPNOTSUPP};
use perf_events::{field, sys, Attr, Event, Target};

pub fn list_cases() -> Vec<TestCase> {
    name_cases![
        sysfs_follows_cpuid,
        refusals,
        refusals_of_additions,
        user_only,
        implicit_swfilt,
        kernel_only,
        exclude_guest_and_host,
        hardware_privilege_filter,
        precise_cycles_are_forwarded,
        counters,
    ]
}

fn sysfs_follows_cpuid(recorder: &mut Recorder) -> Result<()> {
    let is_amd_ibs = Driver::detect() == Driver::AmdIbs;
    let caps_files = [
        (Op, "zen4_ibs_extensions", cap::ZEN4),
        (
            Op,
            if is_amd_ibs { "ldlat_hw" } else { "ldlat" },
            cap::OP_LDLAT,
        ),
        (Op, "rmtsocket", cap::STRMST_RMTSOCKET),
        (Op, "dtlb_pgsize", cap::OP_DTLB_PGSIZE),
        (Fetch, "fetchlat", cap::FETCH_LAT),
    ];
    if is_amd_ibs {
        assert_sysfs_file(Op, "caps/ldlat", Some("1".into()))?;
    }
    let cpu = CpuInfo::detect();
    for &unit in cpu.units() {
        let caps = caps_files.iter().filter(|file| file.0 == unit);
        for &(_, name, cap) in caps {
            assert_sysfs_file(
                unit,
                &format!("caps/{name}"),
                cpu.has_cap(cap).then(|| "1".into()),
            )?;
        }
        for term in terms::ALL.iter().filter(|term| term.belongs_to(unit)) {
            let is_present = if is_amd_ibs {
                term.is_available(cpu, unit)
            } else {
                term.is_builtin(cpu, unit)
            };
            let expected = is_present.then(|| term.format_bits());
            assert_sysfs_file(unit, &format!("format/{}", term.name), expected)?;
        }
    }

    let samples = recorder.record(build_user_attr(Op, "")?, Workload::Steady, 1)?;
    let register_count =
        7 + usize::from(cpu.has_cap(cap::BRN_TRGT)) + usize::from(cpu.has_cap(cap::OP_DATA4));
    assert_all(
        &samples,
        "the caps and the size of raw data match CPUID",
        |s| {
            s.raw.starts_with(&cpu.caps.to_le_bytes())
                && s.raw.len() == CAPS_SIZE + 8 * register_count
        },
    )
}

fn assert_sysfs_file(unit: Unit, path: &str, expected: Option<String>) -> Result<()> {
    let actual = find_pmu(unit).ok().and_then(|pmu| pmu.read_file(path).ok());
    // The built-in driver of an older kernel lacks the files of newer features.
    let may_be_missing = Driver::detect() != Driver::AmdIbs;
    ensure!(
        actual == expected || (actual.is_none() && may_be_missing),
        "{unit}/{path} is {actual:?}, expected {expected:?} for IBS caps {:#x}",
        CpuInfo::detect().caps
    );
    Ok(())
}

fn assert_modified_attr_fails(
    description: &str,
    errno: i32,
    modify: impl Fn(&mut Attr),
) -> Result<()> {
    let mut attr = build_user_attr(Op, "")?;
    modify(&mut attr);
    assert_open_fails(description, errno, attr, None)
}

fn refusals(_: &mut Recorder) -> Result<()> {
    assert_modified_attr_fails("period 128", EINVAL, |attr| attr.sample_period = 128)?;
    assert_modified_attr_fails("no period", EINVAL, |attr| attr.sample_period = 0)?;
    assert_modified_attr_fails("two periods", EINVAL, |attr| attr.config = 0x100)?;
    assert_modified_attr_fails("an undefined bit", EINVAL, |attr| attr.config = 1 << 17)?;
    assert_modified_attr_fails("exclude_idle", EINVAL, |attr| attr.set_exclude_idle(1))?;
    assert_modified_attr_fails("a branch stack of calls", EOPNOTSUPP, |attr| {
        attr.sample_type |= field::BRANCH_STACK;
        attr.branch_sample_type = sys::PERF_SAMPLE_BRANCH_ANY_CALL.into();
    })?;
    if !CpuInfo::detect().has_cap(cap::BIT63_FILTER) {
        assert_modified_attr_fails("exclude_kernel but no swfilt", EINVAL, |attr| {
            attr.config2 = 0
        })?;
    }
    for terms in ["fetchlat=127", "fetchlat=1921"] {
        if let Ok(attr) = build_user_attr(Fetch, terms) {
            assert_open_fails(terms, EINVAL, attr, None)?;
        }
    }
    if Driver::detect() == Driver::AmdIbs {
        return Ok(());
    }

    // amd_ibs accepts the rest.
    assert_modified_attr_fails("exclude_guest", EINVAL, |attr| attr.set_exclude_guest(1))?;
    for terms in ["ldlat=127", "ldlat=2049"] {
        if let Ok(attr) = build_user_attr(Op, terms) {
            assert_open_fails(terms, EINVAL, attr, None)?;
        }
    }
    let leader = open_event(build_user_attr(Op, "")?, Target::SELF)?;
    let mut member = build_user_attr(Op, "")?;
    member.set_disabled(0);
    leader.enable()?;
    assert_open_fails(
        "a second event of its PMU in the group",
        EINVAL,
        member,
        Some(&leader),
    )
}

fn refusals_of_additions(_: &mut Recorder) -> Result<()> {
    for terms in [
        "store_filter,min_latency=9",
        "store_filter,ldlat=9",
        "locked,mispredicted",
        "counting",
    ] {
        assert_open_fails(terms, EINVAL, build_user_attr(Op, terms)?, None)?;
    }
    assert_modified_attr_fails("an undefined bit in config1", EINVAL, |attr| {
        attr.config1 = 1 << 40
    })?;
    assert_modified_attr_fails("an undefined bit in config2", EINVAL, |attr| {
        attr.config2 |= 2
    })?;
    for bit in [0, 32, 35, 42, 47, 48, 63] {
        assert_modified_attr_fails(&format!("bit {bit} of config3"), EINVAL, |attr| {
            attr.config3 = 1 << bit
        })?;
    }
    if !CpuInfo::detect().has_cap(cap::STRMST_RMTSOCKET) {
        assert_modified_attr_fails("strmst on this CPU", EINVAL, |attr| {
            terms::STRMST.set(attr, 1)
        })?;
    }
    Ok(())
}

/// With a filter term or a memory field, `exclude_kernel` works without `swfilt`.
fn implicit_swfilt(recorder: &mut Recorder) -> Result<()> {
    require_amd_ibs()?;
    let cpu = CpuInfo::detect();
    let build_attr_without_swfilt = |unit, fields| {
        let mut attr = build_user_attr_with(unit, "", fields)?;
        terms::SWFILT.set(&mut attr, 0);
        attr.branch_sample_type = sys::PERF_SAMPLE_BRANCH_ANY.into();
        anyhow::Ok(attr)
    };
    for &unit in cpu.units() {
        for term in terms::list_available(cpu, unit).filter(|term| term.is_filter()) {
            let mut attr = build_attr_without_swfilt(unit, 0)?;
            term.set(&mut attr, if term.is_flag() { 1 } else { 256 });
            Event::open(attr, Target::SELF).with_context(|| format!("{unit}/{}/u", term.name))?;
        }
    }
    for fields in [
        field::ADDR,
        field::DATA_SRC,
        field::WEIGHT,
        field::WEIGHT_STRUCT,
        field::DATA_PAGE_SIZE,
        field::BRANCH_STACK,
    ] {
        let attr = build_attr_without_swfilt(Op, fields)?;
        Event::open(attr, Target::SELF).with_context(|| format!("sample type {fields:#x}"))?;
    }

    // Nearly all loads of this workload are the kernel's.
    let mut attr = build_attr_without_swfilt(Op, 0)?;
    terms::LOAD_FILTER.set(&mut attr, 1);
    let mut recording = Recording::start(attr, Target::SELF)?;
    recorder.run(Workload::Syscalls, MIN_SAMPLE_COUNT)?;
    recorder.run_until(Workload::Steady, 8, || recording.collect_samples())?;
    assert_all(&recording.samples, "they are from user mode", |s| {
        !is_kernel_address(s.ip)
    })
}

fn check_privilege_filter(
    recorder: &mut Recorder,
    is_kernel_only: bool,
    swfilt: bool,
) -> Result<()> {
    for unit in [Op, Fetch]
        .into_iter()
        .filter(|unit| find_pmu(*unit).is_ok())
    {
        let mut attr = build_user_attr_with(unit, "", field::ADDR)?;
        attr.config2 = swfilt.into();
        attr.set_exclude_kernel((!is_kernel_only).into());
        attr.set_exclude_user(is_kernel_only.into());
        // Run in both modes, so that the filter has samples to drop.
        let mut recording = Recording::start(attr, Target::SELF)?;
        for workload in [Workload::Syscalls, Workload::Steady].repeat(MIN_SAMPLE_COUNT) {
            recorder.run(workload, 1)?;
            recording.collect_samples()?;
        }
        let workload = if is_kernel_only {
            Workload::Syscalls
        } else {
            Workload::Steady
        };
        recorder.run_until(workload, MIN_SAMPLE_COUNT, || recording.collect_samples())?;
        assert_all(
            &recording.samples,
            "no sample is from the excluded mode",
            |s| {
                let is_kernel_mode = s.cpu_mode() == sys::PERF_RECORD_MISC_KERNEL;
                is_kernel_address(s.ip) == is_kernel_only
                    && is_kernel_mode == is_kernel_only
                    && (is_kernel_only || !is_kernel_address(s.addr))
            },
        )?;
    }
    Ok(())
}

fn user_only(recorder: &mut Recorder) -> Result<()> {
    check_privilege_filter(recorder, false, true)
}

fn kernel_only(recorder: &mut Recorder) -> Result<()> {
    check_privilege_filter(recorder, true, true)
}

/// This thread runs no guest, so `exclude_guest` keeps its samples and `exclude_host` drops them.
fn exclude_guest_and_host(recorder: &mut Recorder) -> Result<()> {
    require_amd_ibs()?;
    let (mut host_attr, mut guest_attr) = (build_user_attr(Op, "")?, build_user_attr(Op, "")?);
    host_attr.set_exclude_guest(1);
    guest_attr.set_exclude_host(1);
    recorder.record(host_attr, Workload::Steady, 8)?;
    let recording = recorder.record_iterations(guest_attr, Workload::Steady, MIN_SAMPLE_COUNT)?;
    let (sample_count, period_count) = (recording.samples.len(), recording.count_periods()?);
    ensure!(
        sample_count == 0 && period_count >= 8.0,
        "exclude_host gave {sample_count} samples in {period_count:.0} periods, expected none in at least 8"
    );
    Ok(())
}

fn hardware_privilege_filter(recorder: &mut Recorder) -> Result<()> {
    if !CpuInfo::detect().has_cap(cap::BIT63_FILTER) {
        return skip_case("this CPU has no privilege filter");
    }
    check_privilege_filter(recorder, false, false)?;
    check_privilege_filter(recorder, true, false)
}

fn precise_cycles_are_forwarded(recorder: &mut Recorder) -> Result<()> {
    let mut cycles = build_user_attr(Op, "")?;
    (cycles.type_, cycles.config2) = (sys::PERF_TYPE_HARDWARE, 0);
    cycles.set_exclude_kernel(0);
    cycles.set_precise_ip(2);
    let error = Event::open(cycles, Target::SELF).err();
    if error.and_then(|error| error.raw_os_error()) == Some(libc::ENOENT) {
        return skip_case("there is no core PMU, or the built-in driver never started");
    }
    let samples = recorder.record(cycles, Workload::Steady, MIN_SAMPLE_COUNT)?;
    assert_all(&samples, "they come from IBS", |s| op::VAL.is_set(s))?;
    assert_majority(&samples, "they are exact", |s| {
        s.is_exact() && s.ip == op::RIP.get(s)
    })?;

    // This refusal is what lets `perf record -b` fall back to the core PMU's deeper stack.
    cycles.sample_type |= field::BRANCH_STACK;
    cycles.branch_sample_type = sys::PERF_SAMPLE_BRANCH_ANY.into();
    assert_open_fails("cycles:pp and a branch stack", EOPNOTSUPP, cycles, None)
}

fn counters(recorder: &mut Recorder) -> Result<()> {
    let stores = build_user_attr(Op, "cnt_ctl,store_filter")?;
    let before = Counters::read().or_else(|_| skip_case("the counters need root and debugfs"))?;
    let samples = recorder
        .record(stores, Workload::Mixed, MIN_SAMPLE_COUNT)?
        .len() as u64;
    let after = Counters::read()?;
    // Other users of IBS can only add to these. Most ops of the loop are not stores.
    let minimums = [
        ("delivered", samples),
        ("rejected_filter", samples / 2),
        ("nmis", samples + samples / 2),
    ];
    for (name, minimum) in minimums {
        let increase = after
            .get(Op.pmu_name(), name)?
            .wrapping_sub(before.get(Op.pmu_name(), name)?);
        ensure!(
            increase >= minimum,
            "{name} increased by {increase} for {samples} samples, expected at least {minimum}"
        );
    }
    Ok(())
}
