// SPDX-License-Identifier: GPL-2.0

//! Hardware filters, software filters and named events.

use crate::assertions::{assert_all, MIN_SAMPLE_COUNT};
use crate::case::{name_cases, TestCase};
use anyhow::{ensure, Result};
use ibs_testkit::attrs::{build_user_attr, build_user_attr_with};
use ibs_testkit::regs::{fetch, op};
use ibs_testkit::workload::Workload::{self, *};
use ibs_testkit::{
    cpu::Unit::{Fetch, Op},
    recorder::Recorder,
    skip::skip_case,
};
use ibs_testkit::{
    cpu::{cap, CpuInfo},
    driver::require_amd_ibs,
};
use perf_events::{field, Attr, Sample};

/// Terms, a workload in which a minority of ops pass them, and a predicate that every sample must meet.
type FilterCase = (&'static str, Workload, fn(&Sample) -> bool);

fn is_l1_miss(s: &Sample) -> bool {
    op::LD_OR_ST_OP.is_set(s) && op::DC_MISS.is_set(s)
}

fn is_l2_miss(s: &Sample) -> bool {
    is_l1_miss(s) && op::L2_MISS.is_set(s)
}

fn is_tlb_miss(s: &Sample) -> bool {
    op::LD_OR_ST_OP.is_set(s) && op::DC_L1_TLB_MISS.is_set(s)
}

fn is_locked(s: &Sample) -> bool {
    op::LD_OR_ST_OP.is_set(s) && op::DC_LOCKED_OP.is_set(s)
}

fn is_taken(s: &Sample) -> bool {
    op::OP_BRN_RET.is_set(s) && op::OP_BRN_TAKEN.is_set(s)
}

fn is_mispredicted(s: &Sample) -> bool {
    op::OP_BRN_RET.is_set(s) && op::OP_BRN_MISP.is_set(s)
}

fn get_load_latency(s: &Sample) -> u64 {
    op::DC_MISS_LAT.get(s) * u64::from(op::LD_OP.is_set(s) && is_l1_miss(s))
}

#[rustfmt::skip]
const OP_FILTERS: &[FilterCase] = &[
    ("l3missonly", LoadMisses, |s| op::L3_MISS_ONLY.is_set(s) && op::LD_OR_ST_OP.is_set(s)),
    ("strmst", LoadMisses, |s| op::ST_OP.is_set(s) && op::STRM_ST.is_set(s)),
    ("load_filter", Mixed, |s| op::LD_OP.is_set(s)),
    ("store_filter", Mixed, |s| op::ST_OP.is_set(s)),
    ("branch_filter", Mixed, |s| op::OP_BRN_RET.is_set(s)),
    ("min_latency=50", LoadMisses, |s| get_load_latency(s) >= 50 && !op::LD_LAT_EN.is_set(s)),
    ("min_latency=280", LoadMisses, |s| get_load_latency(s) >= 280 && !op::LD_LAT_EN.is_set(s)),
    ("l1_miss", LoadMisses, is_l1_miss),
    ("l2_miss", LoadMisses, is_l2_miss),
    ("tlb_miss", LoadMisses, is_tlb_miss),
    ("pa_valid", Mixed, |s| op::LD_OR_ST_OP.is_set(s) && op::DC_PHY_ADDR_VALID.is_set(s)),
    ("locked", Mixed, is_locked),
    ("mispredicted", Mixed, is_mispredicted),
    ("taken", Mixed, is_taken),
    ("ip_valid", Mixed, |s| !op::RIP_INVALID.is_set(s)),
    ("store_filter,l1_miss", StoreMisses, |s| op::ST_OP.is_set(s) && is_l1_miss(s)),
];

#[rustfmt::skip]
const FETCH_FILTERS: &[FilterCase] = &[
    ("l3missonly", FetchMisses, |s| fetch::L3_MISS_ONLY.is_set(s) && fetch::L3_MISS.is_set(s)),
    ("fetchlat=128", FetchMisses, |s| fetch::LAT.get(s) >= 128),
    ("fetchlat=280", FetchMisses, |s| fetch::LAT.get(s) >= 280),
    ("min_latency=50", FetchMisses, |s| fetch::LAT.get(s) >= 50),
    ("l1_miss", FetchMisses, |s| fetch::IC_MISS.is_set(s)),
    ("l2_miss", FetchMisses, |s| fetch::L2_MISS.is_set(s) && fetch::COMP.is_set(s)),
    ("tlb_miss", FetchMisses, |s| fetch::L1_TLB_MISS.is_set(s)),
    ("pa_valid", Mixed, |s| fetch::PHY_ADDR_VALID.is_set(s)),
];

const OP_EVENTS: &[FilterCase] = &[
    ("mem-loads", Mixed, |s| op::LD_OP.is_set(s)),
    ("mem-stores", Mixed, |s| op::ST_OP.is_set(s)),
    ("ibs_ls_dispatch", Mixed, |s| op::LD_OR_ST_OP.is_set(s)),
    ("ibs_ls_dc_miss", LoadMisses, is_l1_miss),
    ("ibs_ls_l2_miss", LoadMisses, is_l2_miss),
    ("ibs_ls_l1_d_tlb_miss", LoadMisses, is_tlb_miss),
    ("ibs_ls_locks", Mixed, is_locked),
    ("ibs_ex_ret_ops", Mixed, |s| op::VAL.is_set(s)),
    ("ibs_ex_ret_brn", Mixed, |s| op::OP_BRN_RET.is_set(s)),
    ("ibs_ex_ret_brn_misp", Mixed, is_mispredicted),
    ("ibs_ex_ret_brn_tkn", Mixed, is_taken),
    ("ibs_ex_ret_brn_tkn_misp", Mixed, |s| {
        is_taken(s) && is_mispredicted(s)
    }),
];

const FETCH_EVENTS: &[FilterCase] = &[
    ("ibs_ic_miss", FetchMisses, |s| fetch::IC_MISS.is_set(s)),
    ("ibs_ic_l2_miss", FetchMisses, |s| fetch::L2_MISS.is_set(s)),
    ("ibs_ic_l1_tlb_miss", FetchMisses, |s| {
        fetch::L1_TLB_MISS.is_set(s)
    }),
];

pub fn list_cases() -> Vec<TestCase> {
    let mut cases = name_cases![
        ldlat_of_rare_loads,
        kinds_add_up,
        filtered_periods_are_unbiased
    ];
    for latency in [1, 30, 128, 200, 256] {
        cases.push(TestCase::new(
            format!("{Op}/ldlat={latency}/"),
            move |recorder| {
                let attr = build_ldlat_attr(latency)?;
                check_ldlat(
                    &recorder.record(attr, LoadMisses, MIN_SAMPLE_COUNT)?,
                    latency,
                )
            },
        ));
    }
    cases.push(TestCase::new(format!("{Op}/ldlat=4095/"), |recorder| {
        check_rare_loads(recorder, 4095).map(drop)
    }));
    for (unit, rows, common_terms) in [
        (Op, OP_FILTERS, ",cnt_ctl"),
        (Fetch, FETCH_FILTERS, ",rand_en"),
    ] {
        cases.extend(rows.iter().map(|&(terms, workload, predicate)| {
            TestCase::new(format!("{unit}/{terms}/"), move |recorder| {
                let attr = build_user_attr(unit, &[terms, common_terms].concat())?;
                let samples = recorder.record(attr, workload, MIN_SAMPLE_COUNT)?;
                assert_all(&samples, "they pass the filter", predicate)?;
                assert_all(&samples, "the period is the requested one", |s| {
                    s.period == attr.sample_period
                })
            })
        }));
    }
    for (unit, rows) in [(Op, OP_EVENTS), (Fetch, FETCH_EVENTS)] {
        cases.extend(rows.iter().map(|&(name, workload, predicate)| {
            TestCase::new(name, move |recorder| {
                let samples = recorder.record(
                    build_user_attr(unit, name)?,
                    workload,
                    MIN_SAMPLE_COUNT / 4,
                )?;
                assert_all(&samples, "they match the named event", predicate)?;
                assert_all(&samples, "they are exact, and ops are counted", |s| {
                    s.is_exact() && (unit == Fetch || op::CNT_CTL.is_set(s))
                })
            })
        }));
    }
    cases
}

fn build_ldlat_attr(latency: u64) -> Result<Attr> {
    if !(128..=2048).contains(&latency) {
        require_amd_ibs()?;
    }
    build_user_attr_with(Op, &format!("cnt_ctl,ldlat={latency}"), field::WEIGHT)
}

/// Returns the LdLatThrsh for `ldlat=latency`, or `None` if only software can filter.
fn compute_hardware_threshold(latency: u64) -> Option<u64> {
    let is_supported = CpuInfo::detect().has_cap(cap::OP_LDLAT) && latency >= 128;
    is_supported.then(|| latency.min(2048) / 128 - 1)
}

fn check_ldlat(samples: &[Sample], latency: u64) -> Result<()> {
    let threshold = compute_hardware_threshold(latency);
    assert_all(
        samples,
        &format!("LdLatEn and LdLatThrsh encode {threshold:?}"),
        |s| {
            op::LD_LAT_EN.is_set(s) == threshold.is_some()
                && op::LD_LAT_THRSH.get(s) == threshold.unwrap_or(0)
        },
    )?;
    assert_all(
        samples,
        &format!("they are loads of more than {latency} cycles"),
        |s| get_load_latency(s) > latency && s.weight == get_load_latency(s),
    )
}

/// Checks a threshold that few or no loads exceed. Returns whether there was a sample.
fn check_rare_loads(recorder: &mut Recorder, latency: u64) -> Result<bool> {
    let mut attr = build_ldlat_attr(latency)?;
    if latency >= 512 && compute_hardware_threshold(latency).is_some() {
        // Few loads pass the hardware filter, so a short period causes few NMIs.
        attr.sample_period = 0x210;
    }
    let samples = recorder.record_iterations(attr, LoadMisses, 100)?.samples;
    if !samples.is_empty() {
        check_ldlat(&samples, latency)?;
    }
    Ok(!samples.is_empty())
}

/// Tests the upper bits of LdLatThrsh. On fast memory, no load may reach these latencies.
fn ldlat_of_rare_loads(recorder: &mut Recorder) -> Result<()> {
    let mut has_samples = false;
    for latency in [384, 640, 1152, 2048] {
        has_samples |= check_rare_loads(recorder, latency)?;
    }
    match has_samples {
        true => Ok(()),
        false => skip_case("no load took more than 384 cycles"),
    }
}

fn kinds_add_up(recorder: &mut Recorder) -> Result<()> {
    let attr = build_user_attr(Op, "cnt_ctl,store_filter,branch_filter")?;
    for (kind, other) in [(op::ST_OP, op::OP_BRN_RET), (op::OP_BRN_RET, op::ST_OP)] {
        let is_only_this_kind = |s: &Sample| kind.is_set(s) && !other.is_set(s);
        let samples = recorder
            .record_until(attr, Mixed, 4, is_only_this_kind)?
            .samples;
        assert_all(&samples, "they are of either kind", |s| {
            kind.is_set(s) || other.is_set(s)
        })?;
    }
    Ok(())
}

/// The share of loads is estimated with and without the filter, each to within 7% (one sigma).
fn filtered_periods_are_unbiased(recorder: &mut Recorder) -> Result<()> {
    let mut estimate_load_share = |terms| -> Result<f64> {
        let is_load = |s: &Sample| op::LD_OP.is_set(s);
        let recording = recorder.record_until(build_user_attr(Op, terms)?, Steady, 160, is_load)?;
        let loads = recording.samples.iter().filter(|s| is_load(s));
        Ok(loads.map(|s| s.period as f64).sum::<f64>() / recording.event.read_count()? as f64)
    };
    let (filtered, unfiltered) = (
        estimate_load_share("cnt_ctl,load_filter")?,
        estimate_load_share("cnt_ctl")?,
    );
    ensure!(
        (0.55..1.8).contains(&(filtered / unfiltered)),
        "loads are {filtered:.3} of the ops with the filter, and {unfiltered:.3} without"
    );
    Ok(())
}
