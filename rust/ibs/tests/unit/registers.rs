// SPDX-License-Identifier: GPL-2.0

//! The register layouts, against `asm/amd/ibs.h`, `asm/perf_event.h` and `asm/msr-index.h`.

#[cfg_attr(MODULE, kernel::macros::kunit_tests(amd_ibs_registers))]
mod tests {
    use crate::support::{decode_cur_count, displays_as};
    use ibs::hw::{regs::*, FieldInfo, Unit};

    type Fields = &'static [FieldInfo];

    /// Each register, with the masks of its fields in order.
#[rustfmt::skip]
const LAYOUTS: &[(Fields, &[(&str, u64)])] = &[
        (OpCtl::FIELDS, &[
            ("MaxCnt", 0xffff), ("L3MissOnly", 1 << 16), ("En", 1 << 17), ("Val", 1 << 18),
            ("CntCtl", 1 << 19), ("MaxCntExt", 0x7f << 20), ("CurCnt", 0x7ff_ffff << 32),
            ("LdLatThrsh", 0xf << 59), ("LdLatEn", 1 << 63),
        ]),
        (OpCtl2::FIELDS, &[
            ("Dis", 1), ("ExclRip63Eq0", 2), ("ExclRip63Eq1", 4), ("StrmStFilter", 8),
        ]),
        (OpData::FIELDS, &[
            ("CompToRetCtr", 0xffff), ("TagToRetCtr", 0xffff << 16), ("OpReturn", 1 << 34),
            ("OpBrnTaken", 1 << 35), ("OpBrnMisp", 1 << 36), ("BrnRet", 1 << 37),
            ("RipInvalid", 1 << 38), ("BrnFuse", 1 << 39), ("Microcode", 1 << 40),
        ]),
        (OpData2::FIELDS, &[
            ("DataSrcLo", 7), ("RmtNode", 0x10), ("CacheHitSt", 0x20), ("DataSrcHi", 0xc0),
            ("StrmSt", 0x100), ("RmtSocket", 0x200),
        ]),
        (OpData3::FIELDS, &[
            ("LdOp", 1), ("StOp", 2), ("DcL1TlbMiss", 4), ("DcL2TlbMiss", 8), ("DcPageSize", 0x30),
            ("DcL2TlbHit2M", 0x40), ("DcMiss", 0x80), ("DcMisAcc", 0x100), ("DcWcMemAcc", 1 << 13),
            ("DcUcMemAcc", 1 << 14), ("DcLockedOp", 1 << 15), ("DcMissNoMabAlloc", 1 << 16),
            ("DcLinAddrValid", 1 << 17), ("DcPhyAddrValid", 1 << 18), ("DcL2TlbHit1G", 1 << 19),
            ("L2Miss", 1 << 20), ("SwPf", 1 << 21), ("OpMemWidth", 0xf << 22),
            ("OpDcMissOpenMemReqs", 0x3f << 26), ("DcMissLat", 0xffff << 32),
            ("TlbRefillLat", 0xffff << 48),
        ]),
        (FetchCtl::FIELDS, &[
            ("MaxCnt", 0xffff), ("Cnt", 0xffff << 16), ("Lat", 0xffff << 32), ("En", 1 << 48),
            ("Val", 1 << 49), ("Comp", 1 << 50), ("IcMiss", 1 << 51), ("PhyAddrValid", 1 << 52),
            ("L1TlbPgSz", 3 << 53), ("L1TlbMiss", 1 << 55), ("L2TlbMiss", 1 << 56),
            ("RandEn", 1 << 57), ("L2Miss", 1 << 58), ("L3MissOnly", 1 << 59),
            ("FetchOcMiss", 1 << 60), ("FetchL3Miss", 1 << 61),
        ]),
        (FetchCtl2::FIELDS, &[
            ("Dis", 1), ("FetchLatFilter", 0x1e), ("ExclRip63Eq1", 0x20), ("ExclRip63Eq0", 0x40),
        ]),
        (IcExtdCtl::FIELDS, &[("ItlbRefillLat", 0xffff)]),
        (IbsCtl::FIELDS, &[("LvtOffset", 0xf), ("LvtOffsetVal", 0x100)]),
    ];

    #[test]
    fn every_field_has_its_name_and_bits() {
        for (fields, masks) in LAYOUTS {
            check!(fields.len(), masks.len(), masks);
            for (field, &(name, mask)) in fields.iter().zip(*masks) {
                assert!(displays_as(field, name));
                check!(field.bits.mask(), mask, name);
            }
        }
    }

    #[test]
    fn every_field_encodes_and_decodes() {
        for (fields, masks) in LAYOUTS {
            for (&FieldInfo { bits, .. }, &(name, mask)) in fields.iter().zip(*masks) {
                let lsb = 1 << mask.trailing_zeros();
                check!(
                    [bits.replace(0, 1), bits.replace(0, !0), bits.replace(!0, 0)],
                    [lsb, mask, !mask],
                    name
                );
                check!(
                    [lsb, !0, !mask].map(|word| bits.get(word)),
                    [1, mask / lsb, 0],
                    name
                );
            }
        }
    }

    #[test]
    fn accessors_touch_only_their_field() {
        check!(
            [1 << 17, !(1 << 17)].map(|ctl| OpCtl(ctl).en()),
            [true, false]
        );
        check!(
            [OpCtl(0).with_en(true).0, OpCtl(!0).with_en(false).0],
            [1 << 17, !(1 << 17)]
        );
        check!(OpCtl(!0).with_ld_lat_thrsh(0x15).0, !(0xa << 59));
        check!(OpCtl(0xd << 60).ld_lat_thrsh(), 0xa);
    }

    #[test]
    fn msr_numbers() {
        use Msr::*;
        #[rustfmt::skip]
    let in_order = [
            FetchCtl, FetchLinAd, FetchPhysAd, OpCtl, OpRip, OpData, OpData2, OpData3, DcLinAd,
            DcPhysAd, IbsCtl, BrTarget, IcExtdCtl, OpData4, OpCtl2, FetchCtl2,
        ];
        for (index, msr) in in_order.into_iter().enumerate() {
            check!((msr as usize, msr.index()), (0xc001_1030 + index, index));
        }
    }

    #[test]
    fn counts_encode_and_decode() {
        for (unit, max_count, start, ctl) in [
            (Unit::Op, 0x90, 0, 0x9),
            (Unit::Op, 0xf_fff0, 0x7f, 0x7f_0000_ffff),
            (Unit::Op, 0x10_0000, 1, 0x1_0010_0000),
            (Unit::Op, 0x7ff_fff0, 0x7ff_ffef, 0x07ff_ffef_07f0_ffff),
            (Unit::Fetch, 0x10, 0, 0x1),
            (Unit::Fetch, 0xf_fff0, 0xf_ffe0, 0xfffe_ffff),
        ] {
            check!(unit.encode_counts(max_count, start), ctl);
            check!(
                (unit.max_count(ctl), decode_cur_count(unit, ctl)),
                (max_count, start)
            );
        }
        check!(
            (Unit::Op.max_count(!0), decode_cur_count(Unit::Op, !0)),
            (0x7ff_fff0, 0x7ff_ffff)
        );
        check!(
            (Unit::Fetch.max_count(!0), decode_cur_count(Unit::Fetch, !0)),
            (0xf_fff0, 0xf_fff0)
        );
    }
}
