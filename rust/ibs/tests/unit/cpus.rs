// SPDX-License-Identifier: GPL-2.0

//! Features and errata by CPU. The feature bits are from the InstLatx64 CPUID dumps.

#[cfg_attr(MODULE, kernel::macros::kunit_tests(amd_ibs_cpus))]
mod tests {
    use crate::support::zen;
    use ibs::hw::{
        Cap, Counter, CpuInfo, EnableMode,
        Quirk::{self, *},
        Unit,
    };

    const QUIRKS: [Quirk; 8] = [
        FetchReloadOnEnable,
        Erratum1215,
        Erratum1197,
        Erratum1238,
        Erratum1293,
        NoCacheHitSt,
        Erratum1606,
        FetchStatusNeedsPhysAddr,
    ];

    /// Family, models, feature bits and quirks. The models are those of real parts, and the ends of the
/// ranges in `arch/x86/kernel/cpu/amd.c`.
#[rustfmt::skip]
const CPUS: &[(u32, &[u32], u32, &[Quirk])] = &[
        (0x17, &[0x00, 0x01, 0x08, 0x11, 0x18, 0x20, 0x2f, 0x50, 0x5f], 0x3ff, &[FetchReloadOnEnable]),
        (0x17, &[0x30, 0x31, 0x47, 0x4f, 0x60, 0x68, 0x71, 0x84, 0x90, 0x91, 0xa0, 0xaf], 0x3ff,
            &[FetchReloadOnEnable, Erratum1215]),
        (0x18, &[0x00, 0x01, 0x02, 0x10], 0x3ff, &[FetchReloadOnEnable]),
        (0x19, &[0x00, 0x01, 0x0f], 0x3ff,
            &[Erratum1197, Erratum1238, Erratum1293, NoCacheHitSt]),
        (0x19, &[0x20, 0x21, 0x50, 0x5f], 0x3ff, &[NoCacheHitSt]),
        (0x19, &[0x21, 0x44], 0x3fd, &[NoCacheHitSt]),
        (0x19, &[0x10, 0x11, 0x18, 0x1f, 0x60, 0x61, 0x74, 0x75, 0x78, 0x7c, 0xa0], 0xbff, &[]),
        (0x1a, &[0x00, 0x02, 0x08, 0x11, 0x24, 0x2f, 0x40, 0x44, 0x4f, 0x60, 0x68, 0x70, 0x7f, 0xd0,
            0xd7], 0x8_1bff, &[Erratum1606]),
        (0x1a, &[0x50, 0x5f, 0x80, 0xaf, 0xc0, 0xcf, 0xd8, 0xef], 0x9_fbff,
            &[FetchStatusNeedsPhysAddr]),
    ];

    #[test]
    fn errata_follow_family_and_model() {
        for &(family, models, caps, quirks) in CPUS {
            for &model in models {
                let cpu = CpuInfo::new(family, model, caps);
                check!(cpu.caps(), caps);
                for quirk in QUIRKS {
                    check!(
                        cpu.has_quirk(quirk),
                        quirks.contains(&quirk),
                        family,
                        model,
                        quirk
                    );
                }
            }
        }
    }

    #[test]
    fn each_feature_has_its_cpuid_bit() {
        use Cap::*;
        #[rustfmt::skip]
    let bits = [
            (FetchSam, 1), (OpSam, 2), (RdWrOpCnt, 3), (OpCnt, 4), (BrnTrgt, 5), (OpCntExt, 6),
            (RipInvalidChk, 7), (OpBrnFuse, 8), (FetchCtlExtd, 9), (OpData4, 10), (Zen4, 11),
            (OpLdLat, 12), (Dis, 13), (FetchLat, 14), (Bit63Filter, 15), (StrmStRmtSocket, 16),
            (OpDtlbPgSize, 19),
        ];
        for (cap, bit) in bits {
            let has = |caps| CpuInfo::new(0x1a, 0x50, caps).has_cap(cap);
            check!((has(1 | (1 << bit)), has(!(1 << bit))), (true, false), cap);
        }
    }

    #[test]
    fn invalid_feature_bits_mean_two_plain_units() {
        check!(
            [0, 0x3fe].map(|caps| CpuInfo::new(0x17, 1, caps).caps()),
            [7, 7]
        );
    }

    #[test]
    fn a_unit_needs_its_feature_bit() {
        let units = |caps| Unit::ALL.map(|unit| unit.is_supported(&CpuInfo::new(0x19, 0x44, caps)));
        check!(Unit::ALL.map(Unit::name), ["ibs_fetch", "ibs_op"]);
        check!(
            [0x3ff, 0x3fd, 0x3fb].map(units),
            [[true, true], [false, true], [true, false]]
        );
    }

    #[test]
    fn counters_by_generation() {
        let old = CpuInfo::new(0x17, 1, 0x7);
        for (unit, cpu, expected) in [
            (
                Unit::Fetch,
                zen(2),
                (EnableMode::ReloadOnEnable, 0xf_fff0, 0xf_ffff),
            ),
            (
                Unit::Fetch,
                zen(3),
                (EnableMode::SingleWrite, 0xf_fff0, 0xf_ffff),
            ),
            (Unit::Fetch, zen(6), (EnableMode::Ctl2, 0xf_fff0, 0xf_ffff)),
            (Unit::Op, old, (EnableMode::SingleWrite, 0xf_fff0, 0)),
            (
                Unit::Op,
                zen(2),
                (EnableMode::SingleWrite, 0x7ff_fff0, 0x7ff_ffff),
            ),
            (Unit::Op, zen(6), (EnableMode::Ctl2, 0x7ff_fff0, 0x7ff_ffff)),
        ] {
            let counter = Counter::new(unit, &cpu);
            check!(
                (
                    counter.enable_mode,
                    counter.max_period,
                    counter.cur_count_mask
                ),
                expected,
                unit,
                cpu
            );
        }
    }
}
