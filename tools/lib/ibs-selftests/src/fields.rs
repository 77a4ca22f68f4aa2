// SPDX-License-Identifier: GPL-2.0

//! The fields of a sample, compared with the known behaviour of the loops.

use crate::assertions::{assert_all, assert_majority, samples_at_ip, MIN_SAMPLE_COUNT};
use crate::case::{name_cases, TestCase};
use anyhow::Result;
use ibs_testkit::attrs::{build_user_attr, build_user_attr_with, sample_regs};
use ibs_testkit::regs::{fetch, is_kernel_address, op};
use ibs_testkit::workload::{label, Workload};
use ibs_testkit::{
    cpu::Unit::{Fetch, Op},
    driver::require_amd_ibs,
    recorder::Recorder,
};
use perf_events::{field::*, sys, Sample};

pub fn list_cases() -> Vec<TestCase> {
    name_cases![
        loads_and_stores,
        cache_misses,
        physical_address,
        call_chain_and_registers,
        data_page_size_alone,
        instruction_latency,
        operation_kinds,
        store_that_hits_l2,
        invalid_registers_are_zero,
        fetch_fields,
    ]
}

/// The samples at one instruction that a case waits for.
const SAMPLES_PER_IP: usize = 8;

fn has_operation(sample: &Sample, operation: u32) -> bool {
    (sample.data_src >> sys::PERF_MEM_OP_SHIFT) as u32 & operation != 0
}

fn get_mem_lvl(sample: &Sample) -> u32 {
    (sample.data_src >> sys::PERF_MEM_LVL_SHIFT) as u32 & 0x3fff
}

fn record_at_ip(
    recorder: &mut Recorder,
    fields: u64,
    workload: Workload,
    ip: u64,
) -> Result<Vec<Sample>> {
    let attr = build_user_attr_with(Op, "cnt_ctl", fields)?;
    Ok(recorder
        .record_until(attr, workload, SAMPLES_PER_IP, |s| s.ip == ip)?
        .samples)
}

fn loads_and_stores(recorder: &mut Recorder) -> Result<()> {
    let accesses = [
        (label::load(), 0, sys::PERF_MEM_OP_LOAD),
        (label::store(), 64, sys::PERF_MEM_OP_STORE),
    ];
    for (ip, offset, operation) in accesses {
        let samples = record_at_ip(recorder, ADDR | DATA_SRC, Workload::Mixed, ip)?;
        let address = recorder.arena_range().start + offset;
        assert_all(&samples, "an IP is exact if the hardware has it", |s| {
            s.is_exact() != op::RIP_INVALID.is_set(s) && (!s.is_exact() || s.ip == op::RIP.get(s))
        })?;
        assert_all(
            samples_at_ip(&samples, ip),
            "the address is 0 or that of the access",
            |s| [0, address].contains(&s.addr),
        )?;
        assert_majority(
            samples_at_ip(&samples, ip),
            "the address and mem_op are those of the access",
            |s| s.addr == address && has_operation(s, operation),
        )?;
    }
    Ok(())
}

fn cache_misses(recorder: &mut Recorder) -> Result<()> {
    let l1_hit = sys::PERF_MEM_LVL_L1 | sys::PERF_MEM_LVL_HIT;
    let hits = record_at_ip(
        recorder,
        DATA_SRC | WEIGHT,
        Workload::Steady,
        label::steady_load(),
    )?;
    assert_majority(
        samples_at_ip(&hits, label::steady_load()),
        "a hit is in L1 and has no weight",
        |s| get_mem_lvl(s) == l1_hit && s.weight == 0,
    )?;

    let attr = build_user_attr_with(Op, "cnt_ctl", DATA_SRC | WEIGHT)?;
    // A hardware prefetcher may turn some of the loads into hits.
    let is_miss = |s: &Sample| s.ip == label::missing_load() && op::DC_MISS.is_set(s);
    let misses = recorder
        .record_until(attr, Workload::LoadMisses, SAMPLES_PER_IP, is_miss)?
        .samples;
    assert_all(
        misses.iter().filter(|s| is_miss(s)),
        "a miss is not an L1 hit, and its weight is IbsDcMissLat",
        |s| get_mem_lvl(s) != l1_hit && s.weight == op::DC_MISS_LAT.get(s),
    )
}

/// Some profilers, such as perf-cpp, read only `mem_lvl_num`.
fn store_that_hits_l2(recorder: &mut Recorder) -> Result<()> {
    let attr = build_user_attr_with(Op, "cnt_ctl", DATA_SRC)?;
    let is_l2_hit = |s: &Sample| {
        s.ip == label::line_store()
            && op::DC_MISS.is_set(s)
            && !op::L2_MISS.is_set(s)
            && !op::DC_MISS_NO_MAB_ALLOC.is_set(s)
    };
    let samples = recorder
        .record_until(attr, Workload::StoreL2Hits, SAMPLES_PER_IP, is_l2_hit)?
        .samples;
    assert_all(
        samples.iter().filter(|s| is_l2_hit(s)),
        "it is a store with mem_lvl_num L2 and an L2 hit in mem_lvl",
        |s| {
            let l2_hit = sys::PERF_MEM_LVL_L2 | sys::PERF_MEM_LVL_HIT;
            has_operation(s, sys::PERF_MEM_OP_STORE)
                && (s.data_src >> sys::PERF_MEM_LVLNUM_SHIFT) as u32 & 0xf
                    == sys::PERF_MEM_LVLNUM_L2
                && get_mem_lvl(s) & !sys::PERF_MEM_LVL_NA == l2_hit
        },
    )
}

fn physical_address(recorder: &mut Recorder) -> Result<()> {
    let attr = build_user_attr_with(Op, "cnt_ctl", ADDR | PHYS_ADDR)?;
    let has_phys_addr = |s: &Sample| s.ip == label::missing_load() && s.phys_addr != 0;
    let samples = recorder
        .record_until(attr, Workload::LoadMisses, SAMPLES_PER_IP, has_phys_addr)?
        .samples;
    assert_all(
        samples.iter().filter(|s| has_phys_addr(s)),
        "the physical and linear addresses have the same page offset",
        |s| s.phys_addr % 4096 == s.addr % 4096 && s.phys_addr != s.addr,
    )
}

fn call_chain_and_registers(recorder: &mut Recorder) -> Result<()> {
    let mut attr = build_user_attr_with(Op, "", CALLCHAIN | REGS_USER)?;
    attr.sample_regs_user = sample_regs::DI | sample_regs::IP;
    let ip = label::steady_load();
    let samples = recorder
        .record_until(attr, Workload::Steady, SAMPLES_PER_IP, |s| s.ip == ip)?
        .samples;
    assert_majority(
        samples_at_ip(&samples, ip),
        "both describe the loop that the NMI interrupted",
        |s| {
            matches!(s.regs_user.values[..], [rdi, rip]
            if rdi == recorder.arena_range().start && s.callchain.contains(&rip))
        },
    )
}

fn data_page_size_alone(recorder: &mut Recorder) -> Result<()> {
    require_amd_ibs()?;
    let mut attr = build_user_attr(Op, "cnt_ctl")?;
    attr.sample_type = IP | DATA_PAGE_SIZE;
    let ip = label::steady_load();
    let samples = recorder
        .record_until(attr, Workload::Steady, SAMPLES_PER_IP, |s| s.ip == ip)?
        .samples;
    assert_majority(samples_at_ip(&samples, ip), "the page has 4 KiB", |s| {
        s.data_page_size == 4096
    })
}

fn instruction_latency(recorder: &mut Recorder) -> Result<()> {
    require_amd_ibs()?;
    let samples = recorder.record(
        build_user_attr_with(Op, "", WEIGHT_STRUCT)?,
        Workload::Mixed,
        MIN_SAMPLE_COUNT,
    )?;
    assert_all(
        &samples,
        "the second weight is TagToRetCtr and the third is 0",
        |s| {
            let (_, second, third) = s.weights();
            u64::from(second) == op::TAG_TO_RET_CTR.get(s) && third == 0
        },
    )?;
    assert_majority(&samples, "the second weight is not 0", |s| {
        s.weights().1 != 0
    })
}

fn operation_kinds(recorder: &mut Recorder) -> Result<()> {
    require_amd_ibs()?;
    let attr = build_user_attr_with(Op, "cnt_ctl", DATA_SRC)?;
    let locked = |s: &Sample| s.ip == label::locked() && op::LD_OR_ST_OP.is_set(s);
    let samples = recorder
        .record_until(attr, Workload::Mixed, 2 * SAMPLES_PER_IP, locked)?
        .samples;
    let accesses = || samples.iter().filter(|s| op::LD_OR_ST_OP.is_set(s));
    assert_all(
        accesses(),
        "load, store and prefetch each follow their bit",
        |s| {
            has_operation(s, sys::PERF_MEM_OP_LOAD) == op::LD_OP.is_set(s)
                && has_operation(s, sys::PERF_MEM_OP_STORE) == op::ST_OP.is_set(s)
                && has_operation(s, sys::PERF_MEM_OP_PFETCH) == op::SW_PF.is_set(s)
        },
    )?;
    // `perf c2c` counts a hit once for each level that is set.
    assert_all(
        accesses(),
        "an access is a miss, or a hit in one level",
        |s| match get_mem_lvl(s) & (sys::PERF_MEM_LVL_HIT | sys::PERF_MEM_LVL_MISS) {
            sys::PERF_MEM_LVL_HIT => (get_mem_lvl(s) & !sys::PERF_MEM_LVL_NA).count_ones() == 2,
            outcome => outcome == sys::PERF_MEM_LVL_MISS,
        },
    )
}

fn invalid_registers_are_zero(recorder: &mut Recorder) -> Result<()> {
    require_amd_ibs()?;
    let samples = recorder.record(
        build_user_attr(Op, "")?,
        Workload::Syscalls,
        MIN_SAMPLE_COUNT / 2,
    )?;
    assert_all(
        &samples,
        "invalid registers are 0, and none has a kernel address",
        |s| {
            let addresses = [op::RIP.get(s), op::DC_LIN_ADDR.get(s), op::BR_TARGET.get(s)];
            (op::OP_BRN_RET.is_set(s) || !op::BR_TARGET.is_set(s))
                && (op::DC_LIN_ADDR_VALID.is_set(s) || !op::DC_LIN_ADDR.is_set(s))
                && !addresses.into_iter().any(is_kernel_address)
        },
    )
}

fn fetch_fields(recorder: &mut Recorder) -> Result<()> {
    require_amd_ibs()?;
    let attr = build_user_attr_with(Fetch, "", WEIGHT | DATA_SRC | PHYS_ADDR)?;
    let is_translated = |s: &Sample| fetch::PHY_ADDR_VALID.is_set(s);
    let samples = recorder
        .record_until(attr, Workload::Mixed, MIN_SAMPLE_COUNT, is_translated)?
        .samples;
    assert_all(&samples, "the operation is execution", |s| {
        has_operation(s, sys::PERF_MEM_OP_EXEC)
    })?;
    assert_all(
        samples.iter().filter(|s| is_translated(s)),
        "latency and physical address are given",
        |s| {
            s.weight == fetch::LAT.get(s)
                && s.phys_addr == fetch::PHYS_ADDR.get(s)
                && s.phys_addr != 0
        },
    )
}
