// SPDX-License-Identifier: GPL-2.0

use super::*;

const CONTROL: u32 = 0xc001_0202;
const VALUE: u32 = 0xc001_0203;
const COUNTER_LVT: u32 = 0x834;

const USER: u64 = 1 << 16;
const KERNEL: u64 = 1 << 17;
const INTERRUPT: u64 = 1 << 20;
const ENABLE: u64 = 1 << 22;

#[test]
fn events_are_counted_by_unit_mask_and_privilege() {
    for (control, expected) in [
        (0xc0 | USER, 1000),
        (0xc1 | USER | KERNEL, 1000),
        (0xc0 | KERNEL, 0),
        (0xc2 | USER, 100),
        (0xc4 | USER, 100),
        (0x129 | USER, 100),
        (0x729 | USER, 200),
        (0x429 | USER, 0),
        (0xff45 | USER, 101),
        (0x843 | USER, 101),
        (0x1_0000_01cf | USER, 1),
    ] {
        let mut fixture = Fixture::new(ZEN5);
        fixture.load_stride = 4096;
        fixture.write(0xc001_1033, 0xa_0010);
        fixture.write(CONTROL, control | ENABLE);
        fixture.run(100);
        fixture.write(CONTROL, control);
        fixture.run(100);
        assert_eq!(fixture.read(VALUE), expected, "{control:#x}");
    }
}

#[test]
fn an_overflow_interrupts_and_wraps() {
    let mut fixture = Fixture::new(ZEN5);
    fixture.write(COUNTER_LVT, LVT_NMI);
    fixture.write(VALUE, 50u64.wrapping_neg());
    fixture.write(CONTROL, 0xc2 | USER | INTERRUPT | ENABLE);
    assert_eq!(fixture.run_until_nmi(1000), Some(50));
    assert_eq!(fixture.run_until_nmi(1000), None);
    assert_eq!(fixture.read(VALUE), 1000);
}

#[test]
fn the_watchdog_runs_unobserved() {
    let mut fixture = Fixture::new(ZEN5);
    fixture.write(COUNTER_LVT, LVT_NMI);
    fixture.write(VALUE, 5000u64.wrapping_neg());
    fixture.write(CONTROL, 0x76 | USER | KERNEL | INTERRUPT | ENABLE);
    assert_eq!(
        (
            fixture.cpu.is_observed(),
            fixture.cpu.instructions_until_deadline()
        ),
        (false, 5000)
    );
    fixture.cpu.advance_unobserved(5000);
    fixture.cpu.deliver_due_nmi(&mut fixture.machine);
    assert_eq!(fixture.machine.nmi_count, 1);
}
