// SPDX-License-Identifier: GPL-2.0

//! Random input for each parser.

use super::try_run;
use crate::commands::explain::Limits;
use crate::cpu_signature::{CpuSignature, PRESETS};
use crate::host::Processor;
use fastrand::Rng;
use ibs_testkit::counters::Counters;

/// One of `seeds`, with pieces of the others and of `SPECIAL_CHARACTERS` spliced in.
fn mutate(rng: &mut Rng, seeds: &[&str]) -> String {
    const SPECIAL_CHARACTERS: &str =
        "/,:={} \t\n\0é\u{feff}-_0x18446744073709551616ffffffffffffffff";
    let mut text = Vec::from_iter(rng.choice(seeds).unwrap().chars());
    for _ in 0..rng.u32(..3) {
        let donor = if rng.bool() {
            SPECIAL_CHARACTERS
        } else {
            rng.choice(seeds).unwrap()
        };
        let donor = Vec::from_iter(donor.chars());
        let (from, to) = (rng.usize(..donor.len()), rng.usize(..=text.len()));
        let fragment = donor[from..].iter().take(rng.usize(..22)).copied();
        text.splice(to..text.len().min(to + rng.usize(..4)), fragment);
    }
    String::from_iter(text)
}

/// Asserts that no input panics, and that some inputs succeed and some fail.
fn fuzz(mut succeeds: impl FnMut(&mut Rng) -> bool) {
    const ROUNDS: usize = 3000;
    let mut rng = Rng::with_seed(1);
    let success_count = (0..ROUNDS).filter(|_| succeeds(&mut rng)).count();
    assert!(
        (ROUNDS / 10..ROUNDS * 9 / 10).contains(&success_count),
        "{success_count} of {ROUNDS} inputs succeeded"
    );
}

#[test]
fn fuzz_explain() {
    let seeds = [
        "ibs_op/ldlat=256,period=4096,cnt_ctl/u",
        "{mem-loads/min_latency=30/,ibs_ic_miss}:k,cycles:pp",
        "ibs_fetch/config=0xffff,config3=0,fetchlat=1920,period=0/",
        "ibs_op/branch_type=any,freq=18446744073709551615/,r0C1:P",
        "ibs_op/period=0xffffffffffffffff/",
    ];
    fuzz(|rng| {
        let cpu = rng.choice(PRESETS).unwrap().0;
        try_run(
            &["explain", "--cpu", cpu, "--", &mutate(rng, &seeds)],
            Limits::PRIVILEGED,
        )
        .is_ok()
    });
}

#[test]
fn fuzz_decode() {
    fuzz(|rng| {
        let cpu = format!(
            "--cpu={}:{}:{}",
            rng.u8(0x17..0x1c),
            rng.u8(..),
            rng.u32(1..)
        );
        let mut register = || format!("c001103{:x}={:x}", rng.u8(..16), rng.u64(..));
        let (first, second) = (register(), register());
        let third = mutate(
            rng,
            &[
                "IbsOpData3=0x12c00160081",
                "ibs_fetch_ctl: 02170007ffffffff",
            ],
        );
        try_run(
            &["decode", &cpu, "--", &first, &second, &third],
            Limits::PRIVILEGED,
        )
        .is_ok()
    });
}

#[test]
fn fuzz_cpu_names() {
    fuzz(|rng| {
        let part = mutate(rng, &["zen5", "0x1a:0x50:0x9fbff", "25:1:1023"]).parse::<CpuSignature>();
        part.inspect(|part| assert_eq!(part.to_string().parse::<CpuSignature>().unwrap(), *part))
            .is_ok()
    });
}

#[test]
fn fuzz_kernel_files() {
    let counters =
        ["pmu cpu nmis late\nibs_op 0 18446744073709551615 1\nibs_op 1 4 0\nibs_fetch 0 1 2"];
    fuzz(|rng| {
        Counters::parse(&mutate(rng, &counters))
            .map(|c| c.to_string())
            .is_ok()
    });
    fuzz(|rng| {
        Processor::parse(&mutate(rng, &["cpu family: 26\nmodel: 2\nflags: ibs"]), 1).is_ok()
    });
}
