// SPDX-License-Identifier: GPL-2.0

//! Tests of `ibstool info`.

use crate::commands::info::{collect_notes, describe_losses, find_unavailable_reason};
use crate::host::Processor;
use ibs_testkit::{counters::Counters, driver::Driver};

#[test]
fn counters_are_summed_over_cpus() {
    let counters = Counters::parse("pmu cpu nmis late\nibs_op 0 3 1\nibs_op 1 4 0\n").unwrap();
    assert_eq!(counters.get("ibs_op", "nmis").unwrap(), 7);
    assert!(counters.get("ibs_op", "cpu").is_err());
    assert!(Counters::parse("pmu cpu nmis\nibs_op 0\n").is_err());
}

#[test]
fn info_names_each_reason_for_unavailability() {
    let cpu = |vendor, flags| {
        let text = format!("vendor_id\t: {vendor}\ncpu family\t: 26\nmodel\t: 2\nflags\t: {flags}");
        Processor::parse(&text, 0x81bff).unwrap()
    };
    let amd = |flags| cpu("AuthenticAMD", flags);
    for (cpu, driver, paranoid, expected) in [
        (
            cpu("GenuineIntel", "fpu"),
            Driver::None,
            Some(2),
            "AMD CPUs",
        ),
        (
            amd("ibrs hypervisor"),
            Driver::None,
            Some(2),
            "virtual machine",
        ),
        (amd("ibrs"), Driver::None, Some(2), "switched off"),
        (amd("ibs"), Driver::None, None, "CONFIG_PERF_EVENTS"),
        (amd("ibs"), Driver::None, Some(2), "modprobe"),
    ] {
        assert!(find_unavailable_reason(&cpu, driver, paranoid)
            .unwrap()
            .contains(expected));
    }
    assert_eq!(
        find_unavailable_reason(&amd("ibs"), Driver::BuiltIn, Some(2)),
        None
    );
    assert!(collect_notes(&amd("ibs"), Driver::AmdIbs, Some(0)).is_empty());
    assert!(collect_notes(&amd("ibs"), Driver::AmdIbs, Some(3))[0].contains("only root"));
}

#[test]
fn info_reports_unscheduled_events_and_rate_limited_samples() {
    let describe = |rows| {
        let text = format!("pmu cpu rejected_rate unscheduled\n{rows}");
        describe_losses(&Counters::parse(&text).unwrap())
    };
    assert!(describe("ibs_op 0 0 0\nibs_fetch 0 0 0").is_empty());
    let notes = describe("ibs_op 0 0 2\nibs_op 1 0 3\nibs_fetch 0 7 0").join("\n");
    assert_eq!(notes.lines().count(), 2, "{notes}");
    assert!(
        notes.contains("ibs_op could not run an event 5 time(s): at most 8"),
        "{notes}"
    );
    assert!(
        notes.contains("ibs_fetch dropped 7 sample(s) above 4 times"),
        "{notes}"
    );
}
