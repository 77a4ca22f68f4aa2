// SPDX-License-Identifier: GPL-2.0

use super::*;

pub(super) const CTL: u32 = 0xc001_1033;
pub(super) const RIP: u32 = 0xc001_1034;
pub(super) const DATA: u32 = 0xc001_1035;
const DATA2: u32 = 0xc001_1036;
const DATA3: u32 = 0xc001_1037;
const LINEAR: u32 = 0xc001_1038;
const PHYSICAL: u32 = 0xc001_1039;
const TARGET: u32 = 0xc001_103b;
const CTL2: u32 = 0xc001_103e;

const L3_MISS_ONLY: u64 = 1 << 16;
const EN: u64 = 1 << 17;
pub(super) const VAL: u64 = 1 << 18;
const CNT_CTL: u64 = 1 << 19;
const LDLAT_256: u64 = 0x11 << 59;
/// 1600 ops, which is 160 iterations.
pub(super) const ARMED: u64 = EN | CNT_CTL | 100;

fn cur_cnt(ctl: u64) -> u64 {
    (ctl >> 32) & 0x7ff_ffff
}

fn take_sample(fixture: &mut Fixture, ctl: u64) {
    fixture.write(CTL, ctl);
    fixture.run_until_nmi(100_000).unwrap();
}

#[test]
fn the_op_after_max_count_is_tagged_and_the_counter_stops() {
    let mut fixture = Fixture::new(ZEN5);
    fixture.write(CTL, ARMED);
    fixture.run(100);
    assert_eq!(fixture.read(CTL), ARMED | (1000 << 32));
    assert_eq!(fixture.run_until_nmi(1000), Some(61));
    let ctl = fixture.read(CTL);
    assert_eq!(ctl as u32 as u64, ARMED | VAL);
    assert_eq!(fixture.run_until_nmi(1000), None);
    assert_eq!(fixture.read(CTL), ctl);
}

#[test]
fn a_write_loads_the_count_and_the_extended_maximum() {
    let mut fixture = Fixture::new(ZEN2);
    fixture.write(CTL, ARMED | (3 << 20) | (((3 << 20) + 600) << 32));
    assert_eq!(fixture.run_until_nmi(1000), Some(101));
    // A count above MaxCnt must wrap around before it tags an op.
    fixture.write(CTL, ARMED | (1616 << 32));
    assert_eq!(fixture.run_until_nmi(10_000), None);
}

#[test]
fn the_counter_keeps_running_from_tag_to_retire() {
    let mut fixture = Fixture::new(ZEN5);
    fixture.load_stride = 4096;
    for _ in 0..100 {
        take_sample(&mut fixture, EN | 1000);
        let restart = cur_cnt(fixture.read(CTL)) - ((fixture.read(DATA) >> 16) & 0xffff);
        assert!((1..128).contains(&restart), "{restart}");
    }
}

#[test]
fn samples_match_the_instructions_and_do_not_alias() {
    let mut fixture = Fixture::new(ZEN5);
    let mut hits = [0; 10];
    for _ in 0..10_000 {
        take_sample(&mut fixture, EN | CNT_CTL | 10);
        let index = (fixture.read(RIP) - CODE) / 4;
        hits[index as usize] += 1;
        let (data, data3) = (fixture.read(DATA), fixture.read(DATA3));
        assert_eq!(data3 & 3, [1, 2, 0][index.min(2) as usize]);
        assert_eq!(data & (1 << 37) != 0, index == 9);
        if index == 1 {
            assert_eq!(
                (fixture.read(LINEAR), fixture.read(PHYSICAL)),
                (0x80_0040, 0x80_0040)
            );
            assert_eq!(data3 & 0x3c6_0000, 0x106_0000, "both valid, 8 bytes");
        } else if index == 9 {
            assert_eq!((fixture.read(TARGET), data & (3 << 34)), (CODE, 1 << 35));
        }
    }
    assert!(
        hits.iter().all(|hits| (900..1100).contains(hits)),
        "{hits:?}"
    );
}

#[test]
fn invalid_fields_are_random() {
    let mut fixture = Fixture::new(ZEN5);
    let mut observed = [0; 5];
    for _ in 0..200 {
        take_sample(&mut fixture, ARMED);
        if (8..36).contains(&(fixture.read(RIP) - CODE)) {
            for (observed, msr) in observed
                .iter_mut()
                .zip([DATA, DATA2, DATA3, LINEAR, TARGET])
            {
                *observed |= fixture.read(msr);
            }
        }
    }
    let [data, data2, data3, linear, target] = observed;
    assert_eq!((data >> 32, data2), (0x9c, 0xf7));
    assert_eq!(data3, 0xffff_ffff_ffd1_e1bc);
    assert_eq!((linear >> 63, target >> 63), (1, 1));
}

/// Each op has its number as its RIP.
const OPS_TO_FILTER: &str = "
    op rip=1                                        # no access
    op rip=2 data3=0x1                              # a load that hits
    op rip=3 data3=0x10000100081 data2=3            # from DRAM in 256 cycles
    op rip=4 data3=0x10100100081 data2=3            # in 257
    op rip=5 data3=0x10100100081 data2=1            # from the L3 in 257
    op rip=6 data3=0x10100100082 data2=0x103        # a streaming store that misses
    op rip=0xffffffff00000007";

fn collect_passing_ops(config: Config, ctl: u64, ctl2: Option<u64>) -> Vec<u8> {
    let mut fixture = Fixture::with_config(config);
    if let Some(ctl2) = ctl2 {
        fixture.write(CTL2, ctl2);
    }
    let next = |_| {
        take_sample(&mut fixture, ARMED | ctl);
        fixture.read(RIP) as u8
    };
    Vec::from_iter(std::collections::BTreeSet::from_iter((0..14).map(next)))
}

#[test]
fn the_hardware_filters_apply_to_replayed_ops() {
    let filter_ops = |cpu_model, ctl, ctl2| {
        collect_passing_ops(create_config(cpu_model, OPS_TO_FILTER), ctl, ctl2)
    };
    assert_eq!(filter_ops(ZEN2, 0, None), [1, 2, 3, 4, 5, 6, 7]);
    assert_eq!(filter_ops(ZEN4, L3_MISS_ONLY, None), [3, 4, 6]);
    assert_eq!(filter_ops(ZEN6, LDLAT_256, None), [4, 5]);
    assert_eq!(filter_ops(ZEN5, LDLAT_256 | L3_MISS_ONLY, None), [4]);
    assert_eq!(
        filter_ops(ZEN5, LDLAT_256, None),
        [2, 3, 4, 5, 6],
        "erratum 1606"
    );
    assert_eq!(filter_ops(ZEN6, 0, Some(0b0010)), [7]);
    assert_eq!(filter_ops(ZEN6, 0, Some(0b0100)), [1, 2, 3, 4, 5, 6]);
    assert_eq!(filter_ops(ZEN6, 0, Some(0b1000)), [6]);
    let no_stores = Config {
        l3miss_stores: false,
        ..create_config(ZEN4, OPS_TO_FILTER)
    };
    assert_eq!(collect_passing_ops(no_stores, L3_MISS_ONLY, None), [3, 4]);
}

#[test]
fn a_filtered_op_costs_a_whole_period() {
    let mut fixture = Fixture::with_config(create_config(ZEN4, OPS_TO_FILTER));
    fixture.write(CTL, ARMED | L3_MISS_ONLY);
    let iterations = fixture.run_until_nmi(1000).unwrap();
    assert!(
        (3 * 160 - 26..=3 * 160 + 1).contains(&iterations),
        "{iterations}"
    );
}

#[test]
fn replayed_values_come_verbatim() {
    let line = "op rip=1 data=2 data2=3 data3=4 lin=5 phys=6 target=7";
    let mut fixture = Fixture::with_config(create_config(ZEN5, line));
    take_sample(&mut fixture, ARMED);
    let registers = [RIP, DATA, DATA2, DATA3, LINEAR, PHYSICAL, TARGET];
    assert_eq!(
        registers.map(|msr| fixture.read(msr)),
        [1, 2, 3, 4, 5, 6, 7]
    );
}

#[test]
fn dis_stops_the_unit() {
    let mut fixture = Fixture::new(ZEN6);
    fixture.write(CTL2, 1);
    fixture.write(CTL, ARMED);
    assert_eq!(
        (fixture.run_until_nmi(1000), fixture.read(CTL)),
        (None, ARMED)
    );
    fixture.write(CTL2, 0);
    assert_eq!(fixture.run_until_nmi(1000), Some(161));
}

#[test]
fn a_delayed_nmi_arrives_after_the_unit_is_off() {
    let create_delayed_fixture = || {
        let mut fixture = Fixture::with_config(Config {
            nmi_delay: 1_000_000,
            ..Config::default()
        });
        fixture.write(CTL, ARMED);
        assert_eq!(fixture.run_until_nmi(161), None);
        assert_ne!(fixture.read(CTL) & VAL, 0);
        fixture.write(CTL, 0);
        fixture
    };
    let (mut running, mut halting) = (create_delayed_fixture(), create_delayed_fixture());
    running
        .cpu
        .advance_unobserved(running.cpu.instructions_until_deadline() - 1);
    running.cpu.deliver_due_nmi(&mut running.machine);
    assert_eq!(running.machine.nmi_count, 0);
    running.cpu.advance_unobserved(1);
    running.cpu.deliver_due_nmi(&mut running.machine);
    halting.cpu.halt(&mut halting.machine);
    assert_eq!(
        (running.machine.nmi_count, halting.machine.nmi_count),
        (1, 1)
    );
}

#[test]
fn erratum_1215_loses_val_and_keeps_counting() {
    let mut fixture = Fixture::with_config(Config {
        lose_val: 1,
        ..create_config(ZEN2, "")
    });
    take_sample(&mut fixture, ARMED);
    assert_eq!(fixture.read(CTL) & (EN | VAL), EN);
    assert!(fixture.run_until_nmi(161).is_some());
}

#[test]
fn a_reset_clears_the_registers_and_masks_the_lvt() {
    let mut fixture = Fixture::new(ZEN6);
    take_sample(&mut fixture, ARMED);
    fixture.write(CTL2, 1);
    fixture.cpu.reset();
    assert_eq!(
        [CTL, CTL2, RIP, IBS_LVT].map(|msr| fixture.read(msr)),
        [0, 0, 0, 0x10000]
    );
    fixture.write(CTL, ARMED);
    assert_eq!(fixture.run_until_nmi(1000), None);
    assert_ne!(fixture.read(CTL) & VAL, 0);
}

#[test]
fn reserved_bits_and_missing_msrs_are_errors() {
    for (cpu_model, msr, value) in [
        (MILAN, CTL, L3_MISS_ONLY),
        (ZEN4, CTL, 1 << 63),
        (ZEN4, CTL, 1 << 59),
        (ZEN6, CTL, 1 << 27),
        (cpu_model(0x10, 4, 0x1f), CTL, 1 << 20),
        (ZEN6, CTL2, 1 << 4),
        (ZEN2, 0xc001_1030, 1 << 59),
    ] {
        let error = Fixture::new(cpu_model).try_write(msr, value).unwrap_err();
        assert!(
            error.contains(&format!("bits {value:#x} are reserved")),
            "{error}"
        );
    }
    for (cpu_model, msr) in [
        (ZEN5, CTL2),
        (ZEN6, 0xc001_103d),
        (cpu_model(0x19, 0x21, 0x3fd), 0xc001_1030),
        (cpu_model(0x17, 1, 0), 0xc001_103a),
    ] {
        assert!(Fixture::new(cpu_model)
            .try_read(msr)
            .unwrap_err()
            .contains("not implemented"));
    }
}
