// SPDX-License-Identifier: GPL-2.0

//! Flushed tags, fused branches and lost interrupts.

use super::op::{ARMED, CTL, DATA, RIP, VAL};
use super::*;
use crate::fusion::is_fused;

const APERF: u32 = 0xe8;

#[test]
fn only_the_documented_pairs_are_fused() {
    const JNE: &[u8] = b"\x75\x10";
    // The instruction, and whether families 17h and 19h fuse it.
    let cases: [(&str, &[u8], _); 12] = [
        ("cmp rax, rbx", b"\x48\x39\xd8", [true, true]),
        ("cmp [rdi+8], rax", b"\x48\x39\x47\x08", [true, true]),
        ("cmp dword [rdi], 1", b"\x83\x3f\x01", [true, true]),
        ("test al, 5", b"\xa8\x05", [true, true]),
        ("dec rcx", b"\x48\xff\xc9", [false, true]),
        ("sub eax, [rdi]", b"\x2b\x07", [false, true]),
        ("and eax, 7", b"\x83\xe0\x07", [false, true]),
        ("cmp dword [rdi+8], 1", b"\x83\x7f\x08\x01", [false, false]),
        ("cmp eax, [rip]", b"\x3b\x05\0\0\0\0", [false, false]),
        ("add [rdi], eax", b"\x01\x07", [false, false]),
        ("adc eax, ebx", b"\x11\xd8", [false, false]),
        ("mov eax, ebx", b"\x89\xd8", [false, false]),
    ];
    for (name, bytes, expected) in cases {
        let actual = [0x17, 0x19].map(|family| is_fused(family, bytes, JNE));
        assert_eq!(actual, expected, "{name}");
    }
    assert!(is_fused(0x17, b"\x85\xc0", b"\x0f\x84\0\0\0\0"));
    assert!(!is_fused(0x19, b"\x85\xc0", b"\xe2\x10"), "LOOP");
}

#[test]
fn a_fused_branch_is_one_op_at_the_first_address() {
    let mut fixture = Fixture::new(ZEN5);
    fixture.body = Box::leak(Box::new(Block {
        offsets: fixture.body.offsets.clone(),
        ends_fused: true,
        ..*fixture.body
    }));
    fixture.write(CTL, ARMED);
    fixture.run(100);
    assert_eq!(fixture.read(CTL) >> 32, 900);
    let mut fused_count = 0;
    for _ in 0..900 {
        fixture.write(CTL, ARMED);
        fixture.run_until_nmi(1000).unwrap();
        let (index, data) = ((fixture.read(RIP) - CODE) / 4, fixture.read(DATA));
        assert_eq!(data & (1 << 37) != 0, index == 8, "BrnRet at index {index}");
        assert!(index < 8 || data & (1 << 39) != 0, "BrnFuse");
        fused_count += u32::from(index == 8);
    }
    assert!((60..140).contains(&fused_count), "{fused_count}");
}

/// Runs a loop whose branch is taken at random. Returns the cycles and the number of samples.
fn sample_random_branches(flush: bool) -> (u64, u32) {
    let mut fixture = Fixture::with_config(Config {
        flush,
        ..create_config(ZEN5, "")
    });
    let mut rng = fastrand::Rng::with_seed(1);
    let cycle_ctl = ARMED & !(1 << 19);
    fixture.write(CTL, cycle_ctl);
    for _ in 0..200_000 {
        fixture.cpu.enter_block(fixture.body, &mut fixture.machine);
        let next = CODE + 40 * rng.u64(..2);
        fixture.cpu.exit_block(next, &mut fixture.machine);
        fixture.cpu.deliver_due_nmi(&mut fixture.machine);
        if fixture.read(CTL) & VAL != 0 {
            fixture.write(CTL, cycle_ctl);
        }
    }
    (fixture.read(APERF), fixture.machine.nmi_count)
}

#[test]
fn a_tag_on_the_wrong_path_costs_a_period_and_gives_no_sample() {
    // An iteration takes 10 cycles, and on average 8 more on the wrong path.
    for (flush, expected_percentages) in [(false, 97..=100), (true, 52..=60)] {
        let (cycles, sample_count) = sample_random_branches(flush);
        assert!((3_550_000..3_650_000).contains(&cycles), "{cycles}");
        let percentage = 100 * 1600 * u64::from(sample_count) / cycles;
        assert!(expected_percentages.contains(&percentage), "{percentage}");
    }
}

#[test]
fn a_lost_interrupt_leaves_val_set() {
    let mut fixture = Fixture::with_config(Config {
        lose_nmi: 1,
        ..create_config(ZEN5, "")
    });
    fixture.write(CTL, ARMED);
    assert_eq!(fixture.run_until_nmi(1000), None);
    assert_ne!(fixture.read(CTL) & VAL, 0);
}
