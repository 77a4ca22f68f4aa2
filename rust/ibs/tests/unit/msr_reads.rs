// SPDX-License-Identifier: GPL-2.0

//! How many MSRs a sample reads, the control register included. Each is the fewest possible.

#[cfg_attr(MODULE, kernel::macros::kunit_tests(amd_ibs_reads))]
mod tests {
    use crate::support::{bits::*, field::*, *};

    #[test]
    fn reads_for_each_kind_of_sample() {
        const KERNEL_OP: SampleRegisters = SampleRegisters {
            ip: KERNEL,
            ..op(0, 0)
        };
        const ROWS: &[(&str, u64, SampleRegisters, bool, u32)] = &[
            ("", 0, op(0, FAR_LOAD | ADDRESSES), true, 3),
            ("", MEMORY, op(0, 0), true, 4),
            ("", MEMORY, op(0, LOAD | ADDRESSES), true, 5),
            ("", MEMORY, op(0, LOAD | DC_MISS | ADDRESSES), true, 5),
            (
                "",
                MEMORY,
                op(0, STORE | DC_MISS | L2_MISS | ADDRESSES),
                true,
                5,
            ),
            ("", MEMORY | PHYS_ADDR, op(0, LOAD | ADDRESSES), true, 6),
            ("", MEMORY, op(0, FAR_LOAD | ADDRESSES), true, 6),
            ("root", MEMORY, op(0, FAR_LOAD | ADDRESSES), true, 6),
            ("", MEMORY | PHYS_ADDR, op(0, FAR_LOAD | ADDRESSES), true, 7),
            ("", WEIGHT, op(0, FAR_LOAD | ADDRESSES), true, 4),
            (
                "ldlat=200",
                MEMORY,
                op(0, FAR_LOAD | latency(150)),
                false,
                2,
            ),
            ("load_filter", MEMORY, op(0, STORE), false, 2),
            ("branch_filter", MEMORY, op(0, LOAD), false, 2),
            ("mispredicted", MEMORY, op(BRANCH, 0), false, 2),
            ("swfilt,k", 0, op(0, 0), false, 2),
            ("swfilt,k", MEMORY | RAW, op(0, LOAD), false, 2),
            // The NMI is in user mode, which is the op's mode if its address is invalid.
            ("swfilt,u", MEMORY, KERNEL_OP, false, 3),
            ("branch_filter", BRANCH_STACK, op(BRANCH, 0), true, 4),
            ("root", RAW, op(0, 0), true, 4),
            ("root", RAW, op(BRANCH, FAR_LOAD | ADDRESSES), true, 8),
            ("", 0, fetch(FETCH_PHYSICAL), true, 2),
            ("root", MEMORY, fetch(FETCH_PHYSICAL), true, 2),
            ("root", RAW, fetch(FETCH_PHYSICAL), true, 4),
            ("", RAW, fetch(FETCH_PHYSICAL), true, 3),
            ("min_latency=200", 0, fetch(FETCH_PHYSICAL), false, 1),
        ];
        for generation in [5, 6] {
            for (row, (terms, fields, tagged, kept, reads)) in ROWS.iter().enumerate() {
                let (sample, actual) =
                    tagged.decode_with(&build_config(tagged.unit, zen(generation), terms, *fields));
                check!((sample.is_ok(), actual), (*kept, *reads), generation, row);
            }
        }
    }
}
