// SPDX-License-Identifier: GPL-2.0

use super::*;

const CTL: u32 = 0xc001_1030;
const LINEAR: u32 = 0xc001_1031;
const CTL2: u32 = 0xc001_103f;

const EN: u64 = 1 << 48;
const VAL: u64 = 1 << 49;
/// 160 fetches, which is 80 iterations.
const ARMED: u64 = EN | 10;

#[test]
fn the_count_stops_at_the_maximum() {
    let mut fixture = Fixture::new(ZEN5);
    fixture.write(CTL, ARMED);
    assert_eq!(fixture.run_until_nmi(1000), Some(81));
    fixture.run(100);
    // Complete, with a physical address, and nothing missed.
    assert_eq!(fixture.read(CTL) & !(0xffff << 32), 0x0017_0000_000a_000a);
    assert_eq!(
        (fixture.read(LINEAR), fixture.read(LINEAR + 1)),
        (CODE, CODE)
    );
}

#[test]
fn family_17h_reloads_only_when_en_rises() {
    for (cpu_model, iterations) in [(ZEN2, 1), (ZEN4, 81)] {
        let mut fixture = Fixture::new(cpu_model);
        let mut period = |writes: &[u64]| {
            writes.iter().for_each(|&ctl| fixture.write(CTL, ctl));
            fixture.run_until_nmi(1000).unwrap()
        };
        assert_eq!(
            [period(&[ARMED]), period(&[ARMED]), period(&[10, ARMED])],
            [81, iterations, 81]
        );
    }
}

#[test]
fn the_hardware_filters_apply_to_replayed_fetches() {
    let lines = "fetch lin=1 ctl=0x7f00000000
                 fetch lin=2 ctl=0x8000000000
                 fetch lin=3 ctl=0x2000000000000000
                 fetch lin=0xffffffff00000004";
    for (ctl, ctl2, expected) in [
        (0, 0, [1, 2, 3, 4]),
        (1 << 59, 0, [3; 4]),
        (0, 1 << 1, [2; 4]),
        (0, 1 << 5, [1, 2, 3, 1]),
        (0, 1 << 6, [4; 4]),
    ] {
        let mut fixture = Fixture::with_config(create_config(ZEN6, lines));
        fixture.write(CTL2, ctl2);
        let observed = [(); 4].map(|()| {
            fixture.write(CTL, ARMED | ctl);
            fixture.run_until_nmi(1000).unwrap();
            assert_ne!(fixture.read(CTL) & VAL, 0);
            fixture.read(LINEAR) as u8
        });
        assert_eq!(observed, expected);
    }
}

#[test]
fn milan_reports_address_0_after_sleeping() {
    for (cpu_model, address) in [(MILAN, 0), (ZEN4, CODE)] {
        let mut fixture = Fixture::new(cpu_model);
        fixture.write(CTL, ARMED);
        fixture.cpu.halt(&mut fixture.machine);
        fixture.run_until_nmi(1000).unwrap();
        assert_eq!(fixture.read(LINEAR), address);
    }
}
