// SPDX-License-Identifier: GPL-2.0

//! Registers that others have published from real machines, with the output of their tools.

#[cfg_attr(MODULE, kernel::macros::kunit_tests(amd_ibs_real_samples))]
mod tests {
    use crate::support::{field::*, *};
    use ibs::hw::{regs::*, FieldInfo, Unit};

    /// From linux-perf-users, 2021-08-17: `ibs_fetch/rand_en=1/ -c 10000001`.
    const FETCH: SampleRegisters = SampleRegisters {
        ctl: 0x0217_0007_ffff_ffff,
        ip: 0x5601_6b2e_ad40,
        physical: 0x11_5ced_fd40,
        ..fetch(0)
    };

    /// From the same mail: `ibs_op/cnt_ctl=1/ -c 10000001`. `IbsOpData2` is left from an earlier op.
    const STORE_HIT: SampleRegisters = SampleRegisters {
        ctl: 0x9e_009e_8968,
        ip: 0x5601_6b2e_a73d,
        data2: 0x2,
        linear: 0x7f13_3c31_9ce0,
        physical: 0x2_7048_5ce0,
        ..op(0xb_0002, 0xc6_0002)
    };

    /// From perf-amd-ibs(1).
    const STORE_MISS: SampleRegisters = SampleRegisters {
        ctl: 0x2c3_0006_186a,
        ip: 0xffff_ffff_8204_aea7,
        data2: 0x13,
        linear: 0xff11_0008_a539_8920,
        physical: 0x8_a539_8920,
        ..op(0x100_0255_0001, 0x3196_0092)
    };

    /// Whether the fields of `register` that are not 0 are exactly `expected`.
    fn decodes_as(fields: &[FieldInfo], register: u64, expected: &[(&str, u64)]) -> bool {
        let nonzero = || fields.iter().filter(|field| field.bits.get(register) != 0);
        nonzero().count() == expected.len()
            && nonzero().zip(expected).all(|(field, &(name, value))| {
                displays_as(field, name) && field.bits.get(register) == value
            })
    }

    #[test]
#[rustfmt::skip]
fn registers_decode_as_published() {
        assert!(decodes_as(FetchCtl::FIELDS, FETCH.ctl, &[
            ("MaxCnt", 0xffff), ("Cnt", 0xffff), ("Lat", 7), ("En", 1), ("Val", 1), ("Comp", 1),
            ("PhyAddrValid", 1), ("RandEn", 1),
        ]));
        assert!(decodes_as(OpData::FIELDS, STORE_HIT.data, &[("CompToRetCtr", 2), ("TagToRetCtr", 11)]));
        assert!(decodes_as(OpData2::FIELDS, STORE_HIT.data2, &[("DataSrcLo", 2)]));
        assert!(decodes_as(OpData3::FIELDS, STORE_HIT.data3, &[
            ("StOp", 1), ("DcLinAddrValid", 1), ("DcPhyAddrValid", 1), ("OpMemWidth", 3),
        ]));
        assert!(decodes_as(OpData::FIELDS, STORE_MISS.data, &[
            ("CompToRetCtr", 1), ("TagToRetCtr", 597), ("Microcode", 1),
        ]));
        assert!(decodes_as(OpData2::FIELDS, STORE_MISS.data2, &[("DataSrcLo", 3), ("RmtNode", 1)]));
        assert!(decodes_as(OpData3::FIELDS, STORE_MISS.data3, &[
            ("StOp", 1), ("DcPageSize", 1), ("DcMiss", 1), ("DcLinAddrValid", 1),
            ("DcPhyAddrValid", 1), ("L2Miss", 1), ("OpMemWidth", 6), ("OpDcMissOpenMemReqs", 12),
        ]));
        // This and the last row of the next case are from the README of AMDESE/amd-perf-tools.
        assert!(decodes_as(IbsCtl::FIELDS, 0x100, &[("LvtOffsetVal", 1)]));
    }

    #[test]
    fn counts_decode_as_published() {
        for (unit, ctl, expected) in [
            (Unit::Fetch, FETCH.ctl, (1_048_560, 1_048_560, true)),
            (Unit::Op, STORE_HIT.ctl, (10_000_000, 158, true)),
            (Unit::Op, STORE_MISS.ctl, (100_000, 707, true)),
            (
                Unit::Op,
                0x1_904c_0002_1dec,
                (0x1_904c + 20_084, 0x1_904c, false),
            ),
        ] {
            check!(
                (
                    unit.max_count(ctl),
                    decode_cur_count(unit, ctl),
                    unit.is_valid(ctl)
                ),
                expected
            );
        }
    }

    #[test]
    fn samples() {
        for (tagged, cpu, addr, weight, data_src) in [
            (FETCH, zen(2), FETCH.ip, 7, 0x2_2908_0150),
            (STORE_HIT, zen(2), STORE_HIT.linear, 11 << 32, 0x2_2908_0144),
            (
                STORE_MISS,
                zen(4),
                STORE_MISS.linear,
                597 << 32,
                0x1e_2908_0584,
            ),
        ] {
            let sample = tagged.sample(cpu, "", MEMORY | PHYS_ADDR);
            let actual = sample.map(|s| [s.ip, s.addr, s.phys_addr, s.weight, s.data_src]);
            check!(
                actual,
                Ok([tagged.ip, addr, tagged.physical, weight, data_src].map(Some))
            );
        }
    }
}
