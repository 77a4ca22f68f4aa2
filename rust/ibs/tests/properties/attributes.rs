// SPDX-License-Identifier: GPL-2.0

//! Validation and decoding, with random attributes and random registers.

use super::{check_with_seeds, choose_one, generate_log_uniform};
use crate::support::{bits::*, field::*, zen, SampleRegisters};
use fastrand::Rng;
use ibs::{
    config::{terms, ConfigError, EventAttr, EventConfig, PeriodMode},
    hw::{CpuInfo, Unit},
};

const CPUS: [u32; 6] = [1, 2, 3, 4, 5, 6];

/// Returns attributes that are valid about one time in three.
fn generate_attr(rng: &mut Rng, unit: Unit, cpu: CpuInfo) -> EventAttr {
    let mut attr = EventAttr {
        period: generate_log_uniform(rng, 63),
        freq: rng.bool(),
        sample_type: rng.u64(..) & (MEMORY | PHYS_ADDR | RAW | WEIGHT | BRANCH_STACK),
        branch_sample_type: 0x8 | rng.u64(..4),
        exclude_kernel: rng.bool(),
        exclude_user: rng.u32(..8) == 0,
        allow_phys_addr: rng.bool(),
        ..EventAttr::default()
    };
    for term in terms::list_supported(unit, cpu) {
        if rng.u32(..8) == 0 || term.name == "swfilt" {
            attr.set(term, generate_log_uniform(rng, 11) | 1);
        }
    }
    if rng.u32(..8) == 0 {
        attr.config[rng.usize(..5)] ^= 1 << rng.u32(..64);
    }
    attr
}

fn generate_registers(rng: &mut Rng, unit: Unit) -> SampleRegisters {
    let [ctl, ip, data, data2, data3, linear, physical, target] =
        std::array::from_fn(|_| rng.u64(..));
    SampleRegisters {
        unit,
        ctl,
        ip,
        data,
        data2,
        data3,
        linear,
        physical,
        target,
    }
}

/// Checks `property` of random valid events.
fn check_with_events(property: impl Fn(&mut Rng, Unit, &EventAttr, &EventConfig)) {
    let valid = std::cell::Cell::new(0);
    check_with_seeds(2000, |rng| {
        let (unit, cpu) = (choose_one(rng, &Unit::ALL), zen(choose_one(rng, &CPUS)));
        let attr = generate_attr(rng, unit, cpu);
        match EventConfig::new(unit, &cpu, &attr) {
            Ok(config) => {
                valid.set(valid.get() + 1);
                property(rng, unit, &attr, &config);
            }
            Err(error) => {
                let text = error.to_string();
                assert!(text.contains("; ") && !text.contains('\n'), "{text}");
            }
        }
    });
    assert!(
        valid.get() > 400,
        "only {} requests were valid",
        valid.get()
    );
}

#[test]
fn no_event_sets_a_bit_that_the_cpu_lacks() {
    check_with_events(|_, unit, _, config| {
        let (ctl, ctl2) = match (unit, config.cpu.caps()) {
            (Unit::Op, 0x3ff) => (0xa_0000, 0),
            (Unit::Op, 0xbff) => (0xb_0000, 0),
            (Unit::Op, 0x8_1bff) => (0xf800_0000_000b_0000, 0),
            (Unit::Op, _) => (0xf800_0000_000b_0000, 0xe),
            (Unit::Fetch, 0x3ff) => (0x201 << 48, 0),
            (Unit::Fetch, 0x9_fbff) => (0xa01 << 48, 0x7e),
            (Unit::Fetch, _) => (0xa01 << 48, 0),
        };
        assert_eq!(config.exclusive_hw_config.ctl & !ctl, 0);
        assert_eq!(config.exclusive_hw_config.ctl2 & !ctl2, 0);
        assert!(
            config.mode == PeriodMode::Steady || config.period >= 16 && config.period % 16 == 0
        );
    });
}

#[test]
fn a_user_only_event_shows_no_kernel_or_physical_address() {
    check_with_events(|rng, unit, attr, config| {
        for _ in 0..20 {
            let tagged = generate_registers(rng, unit);
            let Ok(sample) = tagged.decode_with(config).0 else {
                continue;
            };
            let raw = sample
                .raw
                .iter()
                .flat_map(|raw| &raw.words[..raw.len])
                .copied();
            let ends = sample
                .branch
                .iter()
                .flat_map(|branch| [branch.from, branch.to]);
            let exposed: Vec<u64> = raw
                .chain(ends)
                .chain(sample.ip)
                .chain(sample.addr)
                .collect();
            for address in [tagged.ip, tagged.linear, tagged.target] {
                assert!(!(attr.exclude_kernel && address >> 63 == 1 && exposed.contains(&address)));
            }
            // The perf core itself keeps `PHYS_ADDR` from the unprivileged.
            let may_see = attr.allow_phys_addr || attr.sample_type & PHYS_ADDR != 0;
            assert!(may_see || !exposed.contains(&tagged.physical));
        }
    });
}

#[test]
fn a_register_that_is_not_valid_changes_nothing() {
    check_with_events(|rng, unit, _, config| {
        for _ in 0..20 {
            let (tagged, garbage) = (generate_registers(rng, unit), generate_registers(rng, unit));
            let unless = |valid: bool, register: fn(&SampleRegisters) -> u64| {
                register(if valid { &tagged } else { &garbage })
            };
            let access = tagged.data3 & (LOAD | STORE) != 0;
            let has_physical = match unit {
                Unit::Fetch => tagged.ctl & FETCH_PHYSICAL != 0,
                Unit::Op => access && tagged.data3 & PHYSICAL != 0,
            };
            let other = SampleRegisters {
                data2: unless(access, |tagged| tagged.data2),
                data3: if access {
                    tagged.data3
                } else {
                    garbage.data3 & !(LOAD | STORE)
                },
                linear: unless(access && tagged.data3 & LINEAR != 0, |tagged| tagged.linear),
                physical: unless(has_physical, |tagged| tagged.physical),
                target: unless(tagged.data & BRANCH != 0, |tagged| tagged.target),
                ..tagged
            };
            assert_eq!(
                tagged.decode_with(config).0.ok(),
                other.decode_with(config).0.ok()
            );
        }
    });
}

#[test]
fn an_op_filter_is_refused_only_if_no_op_passes() {
    const ALL_CONDITIONS: u64 = DC_MISS | L2_MISS | TLB1_MISS | ADDRESSES | latency(0xffff);
    for terms in 0..1 << 11 {
        let mut attr = EventAttr {
            period: 4096,
            ..EventAttr::default()
        };
        attr.config[2] = ((terms & 0x3ff) << 32) | ((terms >> 10) << 48);
        let config = match EventConfig::new(Unit::Op, &zen(5), &attr) {
            Ok(config) => Some(config),
            Err(error) => {
                assert_eq!(error, ConfigError::Unsatisfiable);
                None
            }
        };
        // The rule of `Documentation/admin-guide/events.rst`, for each kind of op that meets every condition it can.
        let has_term = |bit: u32| (terms >> bit) & 1 != 0;
        let (slow, mut possible) = (has_term(10), false);
        for kind in 0..8 {
            let (load, store, branch) = (kind & 1 != 0, kind & 2 != 0, kind & 4 != 0);
            let chosen = terms & 7 == 0
                || (has_term(0) && load)
                || (has_term(1) && store && !slow)
                || (has_term(2) && branch);
            let passes = chosen
                && (load || store || ![3, 4, 5, 6, 9].into_iter().any(has_term))
                && (load || !slow)
                && (branch || !(has_term(7) || has_term(8)))
                && !(branch && has_term(6));
            let (data, lock) = if branch {
                (BRANCH | TAKEN | MISPREDICTED, 0)
            } else {
                (0, LOCKED)
            };
            let tagged = crate::support::op(data, (kind & 3) | lock | ALL_CONDITIONS);
            assert_eq!(
                config.is_some_and(|config| tagged.decode_with(&config).0.is_ok()),
                passes,
                "{terms:#x} {kind}"
            );
            possible |= passes;
        }
        assert_eq!(config.is_some(), possible, "{terms:#x}");
    }
}
