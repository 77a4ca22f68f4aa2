// SPDX-License-Identifier: GPL-2.0

//! The branch record of a branch that is fused with the instruction before it.

#[cfg_attr(MODULE, kernel::macros::kunit_tests(amd_ibs_fused_branches))]
mod tests {
    use crate::support::{bits::*, *};
    use ibs::{
        config::EventConfig,
        decode::{decode_sample, filter_sample, DecodedSample, RegisterSnapshot},
        hw::Unit::Op,
    };

    /// Returns the offset of the record's source from the op's address, where `code` is.
    fn decode_source_offset(code: &[u8], data: u64, target: u64) -> Option<u64> {
        let mut attr = build_attr(Op, "", field::BRANCH_STACK);
        attr.branch_sample_type = 0x9;
        let config = EventConfig::new(Op, &zen(5), &attr).expect("a valid event");
        let tagged = SampleRegisters {
            target,
            ..op(BRANCH | data, 0)
        };
        let registers = tagged.registers();
        let (msrs, mut sample) = (RegisterSnapshot::new(&registers), DecodedSample::default());
        sample.code[..code.len()].copy_from_slice(code);
        let filtered = filter_sample(Op, &config, &msrs, 0, || false).expect("no filter");
        decode_sample(Op, &config, &msrs, 0, filtered, &mut sample).expect("no filter");
        sample.branch.map(|branch| branch.from - USER)
    }

    #[test]
    fn the_source_is_the_branch_that_leads_to_the_target() {
        // test eax, eax; jne -16
        const SHORT: &[u8] = b"\x85\xc0\x75\xf0";
        // cmp rax, 0x7474; je +0x100. The immediate looks like two short branches.
        const NEAR: &[u8] = b"\x48\x3d\x74\x74\0\0\x0f\x84\0\x01\0\0";
        const LONGEST: &[u8] =
            b"\x2e\x2e\x2e\x2e\x2e\x2e\x2e\x2e\x2e\x48\x3d\0\0\0\0\x0f\x8f\0\0\0\x01";
        for (code, data, target, expected) in [
            (SHORT, FUSED | TAKEN, USER - 12, 2),
            (SHORT, FUSED, USER + 4, 2),
            (NEAR, FUSED | TAKEN, USER + 0x10c, 6),
            (NEAR, FUSED, USER + 12, 6),
            (LONGEST, FUSED | TAKEN, USER + 0x100_0015, 15),
            // The op is not fused, the code has changed, or it cannot be read.
            (SHORT, TAKEN, USER - 12, 0),
            (SHORT, FUSED | TAKEN, USER + 4, 0),
            (b"", FUSED, USER + 4, 0),
        ] {
            check!(
                decode_source_offset(code, data, target),
                Some(expected),
                code,
                data
            );
        }
    }

    #[test]
    fn a_branch_without_a_target_has_no_record() {
        check!(decode_source_offset(b"", TAKEN, 0), None);
    }
}
