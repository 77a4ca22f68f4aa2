// SPDX-License-Identifier: GPL-2.0

use super::*;
use crate::decode::classify;
use crate::sample::{FetchRegisters, OpRegisters};
use fastrand::Rng;

#[test]
fn arguments_are_parsed() {
    let config = Config::parse([
        "family=23",
        "model=0x31",
        "CAPS=0X3FF",
        "seed=7",
        "seed=010",
    ]);
    assert_eq!(
        config,
        Ok(Config {
            cpu_model: ZEN2,
            seed: 10,
            ..Config::default()
        })
    );
}

#[test]
fn bad_arguments_are_named() {
    for (argument, message) in [
        ("zen5", "expected NAME=VALUE, found \"zen5\""),
        ("color=red", "unknown argument \"color\""),
        ("family=0x100", "family must be a number of at most 8 bits"),
        ("seed=-1", "not \"-1\""),
        ("caps=", "not \"\""),
        ("replay=/missing", "/missing: No such file"),
    ] {
        let error = Config::parse([argument]).unwrap_err();
        assert!(error.contains(message), "{error}");
    }
}

#[test]
fn bad_replay_lines_are_refused_with_their_number() {
    for (text, message) in [
        ("# one\n\nload rip=1", "line 3: expected op or fetch"),
        ("op\r\nop ctl=1", "line 2: unknown field \"ctl\""),
        ("op rip", "line 1: expected NAME=VALUE"),
        ("op rip=1 RIP=2", "line 1: rip is given twice"),
        ("op rip=ffff", "line 1: rip must be a number"),
        ("op rip=0x10000000000000000", "at most 64 bits"),
        ("o\0p\0", "not UTF-16"),
        ("# nothing", "no op or fetch line"),
    ] {
        let error = Replay::parse(text).unwrap_err();
        assert!(error.contains(message), "{error}");
    }
}

/// Appends a line with random values, case, spacing, number bases and line ending. Returns the
/// values.
fn generate_line<const N: usize>(
    text: &mut String,
    kind: &str,
    names: [&str; N],
    rng: &mut Rng,
) -> [u64; N] {
    let values = names.map(|_| rng.u64(..) * rng.u64(..2));
    let mut fields: Vec<_> = names
        .iter()
        .zip(values)
        .filter(|&(_, value)| value != 0)
        .collect();
    rng.shuffle(&mut fields);
    let mut line = kind.to_owned();
    for (name, value) in fields {
        let blank = rng.choice([" ", "\t", "   ", "\u{a0}"]).unwrap();
        let value = rng
            .choice([format!("{value}"), format!("{value:#x}")])
            .unwrap();
        line += &format!("{blank}{name}={value}");
    }
    *text += &if rng.bool() {
        line.to_uppercase()
    } else {
        line
    };
    *text += rng
        .choice(["\n", "\r\n", "\r", " \n\n", "# op rip=é\n  "])
        .unwrap();
    values
}

fn generate_file(rng: &mut Rng) -> (String, Replay) {
    let mut text = rng.choice(["", "\u{feff}"]).unwrap().to_owned();
    let mut replay = Replay::default();
    for _ in 0..rng.u8(1..4) {
        let names = ["rip", "data", "data2", "data3", "lin", "phys", "target"];
        let [rip, data, data2, data3, lin, phys, target] =
            generate_line(&mut text, "op", names, rng);
        replay.ops.push(OpRegisters {
            rip,
            data,
            data2,
            data3,
            lin,
            phys,
            target,
        });
        let [ctl, lin, phys, ext] =
            generate_line(&mut text, "fetch", ["ctl", "lin", "phys", "ext"], rng);
        replay.fetches.push(FetchRegisters {
            ctl,
            lin,
            phys,
            ext,
        });
    }
    (text, replay)
}

#[test]
fn a_replay_file_parses_identically_in_every_formatting() {
    let mut rng = Rng::with_seed(1);
    for _ in 0..2000 {
        let (text, replay) = generate_file(&mut rng);
        assert_eq!(Replay::parse(&text), Ok(replay), "{text:?}");
    }
}

fn mutate(text: &str, rng: &mut Rng) -> String {
    let mut characters: Vec<_> = text.chars().collect();
    for _ in 0..rng.u8(1..5) {
        let start = rng.usize(..=characters.len());
        let end = (start + rng.usize(..4)).min(characters.len());
        let inserted = rng.choice([
            '=', 'x', '0', '_', '-', '+', ' ', '#', '\n', 'é', '€', '\x1b',
        ]);
        characters.splice(start..end, inserted.filter(|_| rng.bool()));
    }
    characters.into_iter().collect()
}

#[test]
fn mutated_input_is_accepted_or_gets_a_one_line_error() {
    let mut rng = Rng::with_seed(2);
    let mut errors = 0;
    for _ in 0..10_000 {
        let replay = Replay::parse(&mutate(&generate_file(&mut rng).0, &mut rng)).err();
        let arguments = mutate("family=0x1a,model=2,caps=0x81bff,nmi_delay=9", &mut rng);
        for error in replay
            .into_iter()
            .chain(Config::parse(arguments.split(',')).err())
        {
            assert!(!error.contains(char::is_control), "{error:?}");
            errors += 1;
        }
    }
    assert!(errors > 10_000);
}

#[test]
fn any_bytes_can_be_classified() {
    let mut rng = Rng::with_seed(3);
    let mut prefetches = 0;
    for _ in 0..200_000 {
        let byte = |_| [0x0f, 0x18, 0x48, rng.u8(..), rng.u8(..)][rng.usize(..5)];
        let bytes: Vec<_> = (0..8).map(byte).collect();
        if let Kind::Prefetch(operand) = classify(&bytes[..rng.usize(..=8)]) {
            operand.address(u64::MAX, |number| [u64::MAX; 16][usize::from(number)]);
            prefetches += 1;
        }
    }
    assert!(prefetches > 1000);
}
