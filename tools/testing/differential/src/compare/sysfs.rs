// SPDX-License-Identifier: GPL-2.0

//! Compares the sysfs files of both PMUs.

use super::difference_log::{DifferenceLog, KnownDifference};
use crate::sysfs_snapshot::SysfsSnapshot;
use ibs_testkit::cpu::{cap, CpuInfo, Unit};
use ibs_testkit::terms::{self, *};
use std::collections::BTreeSet;

const READ_ONLY: u32 = libc::S_IFREG | 0o444;
const DIRECTORY: u32 = libc::S_IFDIR | 0o755;

const NAMED_EVENTS: [(Unit, &str, &[Term]); 15] = [
    (Unit::Op, "mem-loads", &[LOAD_FILTER]),
    (Unit::Op, "mem-stores", &[STORE_FILTER]),
    (Unit::Op, "ibs_ls_dispatch", &[LOAD_FILTER, STORE_FILTER]),
    (Unit::Op, "ibs_ls_dc_miss", &[L1_MISS]),
    (Unit::Op, "ibs_ls_l2_miss", &[L2_MISS]),
    (Unit::Op, "ibs_ls_l1_d_tlb_miss", &[TLB_MISS]),
    (Unit::Op, "ibs_ls_locks", &[LOCKED]),
    (Unit::Op, "ibs_ex_ret_ops", &[]),
    (Unit::Op, "ibs_ex_ret_brn", &[BRANCH_FILTER]),
    (Unit::Op, "ibs_ex_ret_brn_misp", &[MISPREDICTED]),
    (Unit::Op, "ibs_ex_ret_brn_tkn", &[TAKEN]),
    (Unit::Op, "ibs_ex_ret_brn_tkn_misp", &[TAKEN, MISPREDICTED]),
    (Unit::Fetch, "ibs_ic_miss", &[L1_MISS]),
    (Unit::Fetch, "ibs_ic_l2_miss", &[L2_MISS]),
    (Unit::Fetch, "ibs_ic_l1_tlb_miss", &[TLB_MISS]),
];

pub fn compute_expected(
    cpu: CpuInfo,
    mut files: SysfsSnapshot,
    log: &mut DifferenceLog,
) -> SysfsSnapshot {
    if !cpu.has_cap(cap::FETCH_SAM) {
        // `ibs_op` takes the lowest free type number.
        if let Some(pmu_type) = files.remove("ibs_fetch/type") {
            log.record_difference(KnownDifference::NoFetchUnit);
            files.insert("ibs_op/type".into(), pmu_type);
        }
        files.retain(|path, _| !path.starts_with("ibs_fetch/"));
    }
    for &unit in cpu.units() {
        let mut add_file = |difference, path: &str, mode, text: String| {
            let old = files.insert(format!("{}/{path}", unit.pmu_name()), (mode, text));
            log.require(old.is_none(), || {
                format!("the built-in driver has {path} too")
            });
            log.record_difference(difference);
        };
        for term in terms::list_available(cpu, unit).filter(|term| term.is_extension()) {
            let (name, bits) = (term.name, term.format_bits() + "\n");
            add_file(
                KnownDifference::AddedTerms,
                &format!("format/{name}"),
                READ_ONLY,
                bits,
            );
            add_file(
                KnownDifference::AddedTerms,
                &format!("caps/{name}"),
                READ_ONLY,
                "1\n".into(),
            );
        }
        if unit == Unit::Op {
            let ldlat_files = match LDLAT.is_builtin(cpu, unit) {
                true => vec![("caps/ldlat_hw", "1".into())],
                false => vec![
                    ("caps/ldlat", "1".into()),
                    ("format/ldlat", LDLAT.format_bits()),
                ],
            };
            for (path, text) in ldlat_files {
                add_file(KnownDifference::Ldlat, path, READ_ONLY, text + "\n");
            }
            add_file(
                KnownDifference::BranchRecords,
                "caps/branch_stack",
                READ_ONLY,
                "1\n".into(),
            );
        }
        add_file(
            KnownDifference::NamedEvents,
            "events",
            DIRECTORY,
            String::new(),
        );
        for (_, name, event_terms) in NAMED_EVENTS.iter().filter(|event| event.0 == unit) {
            if event_terms.iter().all(|term| term.is_available(cpu, unit)) {
                let common = [CNT_CTL, IP_VALID, SWFILT];
                let terms = event_terms
                    .iter()
                    .chain(&common)
                    .filter(|term| term.belongs_to(unit));
                let text = Vec::from_iter(terms.map(|term| format!("{}=1", term.name))).join(",");
                add_file(
                    KnownDifference::NamedEvents,
                    &format!("events/{name}"),
                    READ_ONLY,
                    text + "\n",
                );
            }
        }
    }
    files
}

pub fn check(expected: &SysfsSnapshot, actual: &SysfsSnapshot, log: &mut DifferenceLog) {
    for path in BTreeSet::from_iter(expected.keys().chain(actual.keys())) {
        let (expected, actual) = (expected.get(path), actual.get(path));
        log.require(expected == actual, || {
            format!("{path}: expected {expected:?}, got {actual:?}")
        });
    }
    log.add_to_total("sysfs files", actual.len());
}
