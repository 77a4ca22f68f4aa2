// SPDX-License-Identifier: GPL-2.0

//! Tests of `ibstool explain`.

use super::{assert_output, assert_output_with_limits, run};
use crate::{commands::explain::Limits, cpu_signature::PRESETS};

#[test]
#[rustfmt::skip]
fn explain_shows_registers_filters_and_side_effects() {
    for (line, expected_texts) in [
        ("zen5 ibs_op/ldlat=300,period=65551/", &["0x8800000000031000", "than 256", "than 300", "1606", "skew", "down from 65551"][..]),
        ("zen6 ibs_op/ldlat=256/u -c 65536", &["0x8800000000021000", "ExclRip63Eq1=1", "hardware filter  only loads"]),
        ("zen6 ibs_fetch/fetchlat=256/k", &["0x0000000000000044", "steady"]),
        ("zen1 MEM-LOADS:u", &["config2=0x40100000001", "software filter  keep loads", "no kernel mode"]),
        ("zen1 mem-loads/min_latency=30,freq=99,name=x/", &["30 cycles or more", "99 tags"]),
        ("zen2 ibs_fetch// -c 3000000", &["takes 3 NMIs"]),
        ("zen3 ibs_op/config=0x1000/ -c 0", &["65536 cycles"]),
        ("zen4 ibs_op/counting/ -c 0", &["it counts cycles"]),
        ("zen4 r0C1:p", &["CntCtl=1", "forwards"]),
        ("zen4 {ibs_op//,ibs_fetch//},ibs_op/branch_type=any_ret/", &["IbsOpCtl", "IbsFetchCtl"]),
    ] {
        assert_output(&format!("explain --cpu {line}"), true, expected_texts);
    }
}

#[test]
#[rustfmt::skip]
fn explain_gives_the_reason_for_a_refusal() {
    for (line, errno, reason) in [
        ("zen6 ibs_fetch/fetchlat=30/u", "EINVAL", "fetchlat=30 is out of range"),
        ("zen3 ibs_op/l3missonly/", "EINVAL", "bit 11"),
        ("zen5 ibs_op/config3=0x100000000/", "EINVAL", "config3 bits 0x100000000"),
        ("zen5 ibs_op/counting/", "EINVAL", "takes no samples"),
        ("zen5 ibs_op//u", "EINVAL", "add swfilt=1"),
        ("zen5 ibs_op//I", "EINVAL", "idle task"),
        ("zen5 ibs_op/period=100/", "EINVAL", "144 or more"),
        ("zen5 ibs_op/config=0x1000/", "EINVAL", "period in config"),
        ("zen5 ibs_op/config4=1/", "EINVAL", "config4 bits 0x1"),
        ("zen5 {mem-loads,cycles:p}", "EINVAL", "without braces"),
        ("zen5 mem-stores/min_latency=9/", "EINVAL", "no op can pass"),
        ("zen3 ibs_ic_miss", "EINVAL", "1238"),
        ("zen5 cycles:P -b", "EOPNOTSUPP", "retries a refused :P"),
        ("zen5 cycles:ppp", "EOPNOTSUPP", "use :P"),
        ("zen5 ibs_op// -j any_call", "EOPNOTSUPP", "bits 0x10"),
        ("0x19:0x44:0x3fd ibs_fetch//", "ENOENT", "no ibs_fetch"),
    ] {
        assert_output(&format!("explain --cpu {line}"), false, &[errno, reason]);
    }
}

#[test]
#[rustfmt::skip]
fn explain_handles_options_as_perf_and_the_core_do() {
    for (line, is_accepted, expected) in [
        ("ibs_op// -c 9223372036854775807", true, "9223372036854775792 cycles"),
        ("ibs_op// -c 9223372036854775808", false, "less than 2^63"),
        ("ibs_op// -F MAX", true, "100000 samples"),
        ("ibs_op// -F 200000", true, "lowers -F 200000 to kernel.perf_event_max_sample_rate, 100000"),
        ("ibs_op/freq=200000/", false, "use 100000 or less"),
        ("-e ibs_op// --event ibs_fetch//", true, "IbsFetchCtl"),
        ("ibs_op/ldlat=128,ldlat=256/", true, "ldlat=128 and ldlat=256 give ldlat=384"),
        ("mem-loads/load_filter=0/", true, "give load_filter=1"),
        ("mem-loads:k --all-user", true, "no kernel mode"),
        ("mem-loads --all-kernel", true, "no user mode"),
    ] {
        assert_output(&format!("explain --cpu zen5 {line}"), is_accepted, &[expected]);
    }
    assert!(!run("explain --cpu zen5 mem-loads/swfilt/").unwrap().1.contains("\nperf "));
}

#[test]
#[rustfmt::skip]
fn explain_applies_the_limits_of_an_ordinary_user() {
    for (paranoid, line, is_accepted, expected) in [
        (1, "zen5 ibs_op// --phys-data", true, &[][..]),
        (2, "zen5 ibs_op//", false, &["adds :u", "EINVAL", "add swfilt=1"]),
        (2, "zen5 ibs_op/swfilt=1/", true, &["adds :u", "software filter  no kernel mode"]),
        (2, "zen5 ibs_op// -d", true, &["adds :u", "software filter  no kernel mode"]),
        (2, "zen5 ibs_op// -W", true, &["adds :u", "steady"]),
        (2, "zen2 ibs_op/ldlat=256/", true, &["adds :u", "no kernel mode"]),
        (2, "zen5 cycles:P -d", false, &["adds :u", "retries a refused :P"]),
        (2, "zen6 ibs_op//", true, &["adds :u", "hardware filter  no kernel mode"]),
        (2, "zen5 mem-loads:k", false, &["EACCES", "sampling kernel mode"]),
        (2, "zen5 mem-loads -j any,k", false, &["EACCES", "sampling kernel mode"]),
        (2, "zen5 mem-loads --phys-data", false, &["EACCES", "--phys-data"]),
        (3, "zen5 mem-loads", true, &["adds :u", "only root at paranoid 3"]),
    ] {
        let limits = Limits { paranoid, ..Limits::PRIVILEGED };
        assert_output_with_limits(&format!("explain --cpu {line}"), limits, is_accepted, expected);
    }
}

#[test]
#[rustfmt::skip]
fn explain_says_where_ldlat_is_applied() {
    for (line, applied_in, cost, hardware_threshold) in [
        ("zen1 ibs_op/ldlat=256/", "software", "this CPU has no latency filter", None),
        ("zen4 ibs_op/ldlat=4095/", "software", "every tagged op costs an NMI", None),
        ("zen5 ibs_op/ldlat=127/", "software", "minimum is 128", None),
        ("zen5 ibs_op/ldlat=128/", "hardware", "cost no NMI", Some(128)),
        ("zen5 ibs_op/ldlat=300/", "hardware and software", "257 to 300 cycles", Some(256)),
        ("zen6 ibs_op/ldlat=2048/", "hardware", "cost no NMI", Some(2048)),
        ("zen6 ibs_op/ldlat=4095/", "hardware and software", "2049 to 4095 cycles", Some(2048)),
        ("zen6 ibs_op/ldlat=256/ -c 0x10000000", "software", "longer than the hardware counter", None),
    ] {
        let command = format!("explain --cpu {line}");
        assert_output(&command, true, &[&format!("applied in {applied_in}\n"), cost]);
        let text = run(&command).unwrap().1;
        let threshold = text.split_once("hardware filter  only loads slower than ");
        let threshold = threshold.map(|(_, rest)| rest.split(' ').next().unwrap().parse().unwrap());
        assert_eq!(threshold, hardware_threshold, "{text}");
        assert_eq!(text.contains("LdLatEn=1"), threshold.is_some(), "{text}");
        assert_eq!(text.contains("1606"), threshold.is_some() && line.starts_with("zen5"), "{text}");
    }
}

#[test]
#[rustfmt::skip]
fn explain_describes_each_period_mode() {
    for (line, expected) in [
        ("ibs_op// -F 500", &["perf adjusts it to give 500 samples"][..]),
        ("cycles:P", &["perf adjusts it to give 4000 samples"]),
        ("mem-loads -F 500", &["steady: a constant number of ops, for about 500 tags", "above 2000 a second"]),
        ("ibs_op/swfilt/u", &["steady: a constant number of cycles"]),
        ("ibs_op/counting,cnt_ctl/ -c 0", &["it counts ops"]),
        ("mem-loads -c 0", &["estimates the ops that pass the filters"]),
        ("ibs_op/counting/u -c 0", &["estimates the cycles that pass the filters"]),
    ] {
        assert_output(&format!("explain --cpu zen5 {line}"), true, expected);
    }
}

#[test]
fn explain_accepts_a_group_of_up_to_eight_events() {
    let explain_group = |size| {
        format!(
            "explain --cpu zen5 {{{}}}",
            vec!["mem-loads"; size].join(",")
        )
    };
    assert_output(&explain_group(8), true, &[]);
    assert_output(&explain_group(9), false, &["EINVAL", "maximum of 8"]);
}

const ORDINARY_USER: Limits = Limits {
    paranoid: 2,
    ..Limits::PRIVILEGED
};

#[test]
fn an_ordinary_user_can_record_and_count_every_listed_event() {
    for (cpu, _) in PRESETS {
        let listing = run(&format!("events --cpu {cpu}")).unwrap().1;
        let names = listing
            .lines()
            .filter_map(|line| line.strip_prefix("  ")?.split(' ').next());
        let names = Vec::from_iter(names);
        assert!(names.len() >= 14, "{listing}");
        for option in ["-F4000", "-c0"] {
            let line = format!("explain --cpu {cpu} {} {option}", names.join(","));
            assert_output_with_limits(&line, ORDINARY_USER, true, &["adds :u"]);
        }
    }
}

#[test]
#[rustfmt::skip]
fn following_the_advice_of_a_refusal_gives_a_valid_event() {
    for (refused, advice, corrected) in [
        ("ibs_op//", "add swfilt=1", "ibs_op/swfilt=1/"),
        ("ibs_op// -c0", "add counting=1", "ibs_op/counting=1/ -c0"),
        ("ibs_fetch// -c0", "add counting=1", "ibs_fetch/counting=1/ -c0"),
        ("mem-loads/counting=1/", "remove counting=1", "mem-loads"),
        ("ibs_fetch/fetchlat=256/", "min_latency=256 works", "ibs_fetch/min_latency=256/"),
        ("mem-loads -c100", "use 144 or more", "mem-loads -c144"),
        ("mem-loads/freq=100001/", "use 100000 or less", "mem-loads/freq=100000/"),
        ("ibs_fetch// -b", "use ibs_op/branch_filter=1/", "ibs_op/branch_filter=1/ -b"),
        ("ibs_op// -j any_call", "-j any_ret", "ibs_op// -j any_ret"),
    ] {
        for cpu in ["zen2", "zen5"] {
            let command = |arguments| format!("explain --cpu {cpu} {arguments}");
            assert_output_with_limits(&command(refused), ORDINARY_USER, false, &[advice]);
            assert_output_with_limits(&command(corrected), ORDINARY_USER, true, &[]);
        }
    }
}
