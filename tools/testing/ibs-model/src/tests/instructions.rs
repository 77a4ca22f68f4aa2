// SPDX-License-Identifier: GPL-2.0

use super::*;
use crate::decode::classify;
use crate::predictor::Predictor;
use fastrand::Rng;

#[test]
fn instructions_are_classified() {
    let cases: [(&[u8], _); 16] = [
        (b"\x48\x8b\x07", Kind::Plain),
        (b"\xf3\x0f\x1e\xfa", Kind::Plain),
        (b"\x48\x87\xc3", Kind::Plain),
        (b"\x0f\x01\xf9", Kind::Plain),
        (b"\x48\x87\x07", Kind::Locked),
        (b"\x65\xf0\x48\x0f\xb1\x17", Kind::Locked),
        (b"\x2e\x0f\x85\0\0\0\0", Kind::Branch(Branch::Conditional)),
        (b"\x41\xff\xd3", Kind::Branch(Branch::IndirectCall)),
        (b"\x3e\xff\xe0", Kind::Branch(Branch::IndirectJump)),
        (b"\xf3\xc3", Kind::Branch(Branch::Return)),
        (b"\x48\xcf", Kind::Branch(Branch::Iret)),
        (b"\xf3\x48\xab", Kind::Repeated),
        (b"\x48\x0f\xc3\x07", Kind::StreamingStore),
        (b"\xc5\xfd\xe7\x07", Kind::StreamingStore),
        (b"\x3e\x0f\x30", Kind::WriteMsr),
        (b"\x0f\x22\xdf", Kind::WriteCr(3)),
    ];
    for (bytes, kind) in cases {
        assert_eq!(classify(bytes), kind, "{bytes:x?}");
    }
}

#[test]
fn a_prefetch_operand_is_decoded() {
    let cases: [(&[u8], _); 5] = [
        (b"\x0f\x18\x0f", 0x7000),
        (b"\x41\x0f\x0d\x4d\xf8", 0xd000 - 8),
        (b"\x42\x0f\x18\x44\xe3\x10", 0x3000 + 8 * 0xc000 + 0x10),
        (b"\x0f\x18\x0c\x25\x78\x56\0\0", 0x5678),
        (b"\x0f\x18\x0d\x00\x01\0\0", CODE + 0x100),
    ];
    for (bytes, address) in cases {
        let Kind::Prefetch(operand) = classify(bytes) else {
            panic!("{bytes:x?}");
        };
        assert_eq!(
            operand.address(CODE, |number| u64::from(number) << 12),
            address
        );
    }
}

#[test]
fn only_random_branches_stay_mispredicted() {
    let mispredictions = |taken: &mut dyn FnMut(u64) -> bool| {
        let mut predictor = Predictor::new();
        let missed = |&round: &u64| {
            predictor.predict_and_update(Branch::Conditional, CODE, CODE - u64::from(taken(round)))
        };
        (0..10_000).filter(missed).count()
    };
    let mut rng = Rng::with_seed(1);
    assert!(mispredictions(&mut |round| round % 5 == 0) < 20);
    assert!((4500..5500).contains(&mispredictions(&mut |_| rng.bool())));

    let mut predictor = Predictor::new();
    predictor.predict_and_update(Branch::Call, 1, 100);
    predictor.predict_and_update(Branch::Call, 2, 200);
    assert_eq!(
        [2, 7].map(|target| predictor.predict_and_update(Branch::Return, 0, target)),
        [false, true]
    );
}

#[test]
fn user_code_is_reported_where_it_is_mapped_now() {
    let mut fixture = Fixture::new(ZEN5);
    fixture.machine.rip = 0x7f12_3456_7000;
    fixture.write(0xc001_1033, 0x2_0010);
    fixture.run_until_nmi(1000).unwrap();
    assert_eq!(fixture.read(0xc001_1034) & !0x3f, 0x7f12_3456_7000);
}

#[test]
fn a_read_in_the_middle_of_a_block_sees_the_ops_before_it() {
    let mut fixture = Fixture::new(ZEN5);
    fixture.write(0xc001_1033, 0xa_1000);
    fixture.cpu.enter_block(fixture.body, &mut fixture.machine);
    fixture.cpu.retire_until(12, &mut fixture.machine);
    assert_eq!(fixture.read(0xc001_1033) >> 32, 3);
    fixture.cpu.exit_block(CODE, &mut fixture.machine);
    assert_eq!(fixture.read(0xc001_1033) >> 32, 10);
}
