// SPDX-License-Identifier: GPL-2.0

//! The software filters.

#[cfg_attr(MODULE, kernel::macros::kunit_tests(amd_ibs_filters))]
mod tests {
    use crate::support::{bits::*, *};
    use ibs::{
        decode::DropReason::{self, *},
        hw::CpuInfo,
    };

    /// The generation, the event, the registers, and the expected reason to drop them.
    type Row = (u32, &'static str, SampleRegisters, Option<DropReason>);

    fn find_failing_row(rows: &[Row]) -> Option<&Row> {
        rows.iter().find(|(generation, terms, tagged, expected)| {
            tagged.sample(zen(*generation), terms, 0).err() != *expected
        })
    }

    #[test]
    fn kind_filters_form_a_union() {
        let ops = [
            op(0, 0),
            op(0, LOAD),
            op(0, STORE),
            op(0, LOAD | STORE),
            op(BRANCH, 0),
            op(BRANCH, LOAD),
            op(BRANCH, STORE),
        ];
        for (terms, kept) in [
            ("", [1, 1, 1, 1, 1, 1, 1]),
            ("load_filter", [0, 1, 0, 1, 0, 1, 0]),
            ("store_filter", [0, 0, 1, 1, 0, 0, 1]),
            ("branch_filter", [0, 0, 0, 0, 1, 1, 1]),
            ("load_filter,store_filter", [0, 1, 1, 1, 0, 1, 1]),
            ("load_filter,branch_filter", [0, 1, 0, 1, 1, 1, 1]),
            ("store_filter,branch_filter", [0, 0, 1, 1, 1, 1, 1]),
            (
                "load_filter,store_filter,branch_filter",
                [0, 1, 1, 1, 1, 1, 1],
            ),
        ] {
            check!(
                ops.map(|op| u8::from(op.sample(zen(1), terms, 0).is_ok())),
                kept,
                terms
            );
        }
    }

    #[test]
    fn latency_boundaries() {
        let load = |cycles| op(0, LOAD | DC_MISS | latency(cycles));
        let fetched = |cycles| fetch(FETCH_PHYSICAL | latency(cycles));
        for (generation, terms, tagged, first_kept) in [
            (
                5,
                "ldlat=128",
                &load as &dyn Fn(u64) -> SampleRegisters,
                129,
            ),
            (5, "ldlat=200", &load, 201),
            (5, "ldlat=2048", &load, 2049),
            (5, "ldlat=200,min_latency=100", &load, 201),
            (5, "ldlat=200,min_latency=300", &load, 300),
            (1, "min_latency=1", &load, 1),
            (1, "min_latency=65535", &load, 65535),
            (6, "fetchlat=128", &fetched, 128),
            (6, "fetchlat=1920", &fetched, 1920),
            (1, "min_latency=30", &fetched, 30),
        ] {
            let outcome = |cycles| tagged(cycles).sample(zen(generation), terms, 0).err();
            check!(
                [first_kept - 1, first_kept].map(outcome),
                [Some(Latency), None],
                terms
            );
        }
    }

    #[test]
    fn only_a_cacheable_load_miss_has_a_latency() {
        const SLOW: u64 = latency(500);
        const ROWS: &[Row] = &[
            (5, "ldlat=200", op(0, STORE | DC_MISS | SLOW), Some(Filter)),
            (5, "ldlat=200", op(0, DC_MISS | SLOW), Some(Filter)),
            (5, "ldlat=200", op(0, LOAD | SLOW), Some(Filter)),
            (
                5,
                "ldlat=200",
                op(0, FAR_LOAD | UNCACHED | SLOW),
                Some(Filter),
            ),
            (5, "ldlat=200", op(0, FAR_LOAD | STORE | SLOW), None),
        ];
        check!(find_failing_row(ROWS).map(|row| (row.1, row.2.data3)), None);
    }

    #[test]
    fn conditions_on_ops() {
        const ROWS: &[Row] = &[
            (1, "l1_miss", op(0, STORE | DC_MISS), None),
            (1, "l1_miss", op(0, LOAD), Some(Filter)),
            (1, "l1_miss", op(0, DC_MISS), Some(Filter)),
            (1, "l1_miss", op(0, FAR_LOAD | UNCACHED), Some(Filter)),
            (1, "l2_miss", op(0, FAR_LOAD | NO_MAB | PREFETCH), None),
            (1, "l2_miss", op(0, LOAD | DC_MISS), Some(Filter)),
            (1, "l2_miss", op(0, LOAD | L2_MISS), Some(Filter)),
            (3, "l2_miss", op(0, FAR_LOAD), None),
            (3, "l2_miss", op(0, FAR_LOAD | NO_MAB), Some(Filter)),
            (3, "l2_miss", op(0, FAR_LOAD | PREFETCH), Some(Filter)),
            (3, "l1_miss", op(0, FAR_LOAD | PREFETCH), None),
            (4, "tlb_miss", op(0, LOAD | TLB1_MISS | LINEAR), None),
            (4, "tlb_miss", op(0, LOAD | TLB1_MISS), Some(Filter)),
            (4, "tlb_miss", op(0, LOAD | LINEAR), Some(Filter)),
            (
                5,
                "tlb_miss",
                op(0, LOAD | TLB1_MISS | LINEAR),
                Some(Filter),
            ),
            (5, "tlb_miss", op(0, LOAD | TLB1_MISS | ADDRESSES), None),
            (
                5,
                "tlb_miss,pa_valid",
                op(0, LOAD | TLB1_MISS | ADDRESSES),
                None,
            ),
            (3, "pa_valid", op(0, LOAD | PHYSICAL), None),
            (3, "pa_valid", op(0, LOAD | LINEAR), Some(Filter)),
            (4, "pa_valid", op(0, LOAD | PHYSICAL), Some(Filter)),
            (4, "pa_valid", op(0, LOAD | ADDRESSES), None),
            (1, "locked", op(0, LOAD | STORE | LOCKED), None),
            (1, "locked", op(0, LOAD | STORE), Some(Filter)),
            (1, "mispredicted", op(BRANCH | MISPREDICTED, 0), None),
            (1, "mispredicted", op(BRANCH | TAKEN, 0), Some(Filter)),
            (1, "mispredicted", op(MISPREDICTED, 0), Some(Filter)),
            (1, "taken", op(BRANCH | TAKEN, 0), None),
            (1, "taken", op(TAKEN, 0), Some(Filter)),
            (1, "taken,mispredicted", op(BRANCH | TAKEN, 0), Some(Filter)),
            (1, "taken,load_filter", op(BRANCH | TAKEN, LOAD), None),
            (1, "taken,load_filter", op(BRANCH | TAKEN, 0), Some(Filter)),
            (1, "ip_valid", op(0, 0), None),
            (1, "ip_valid", op(RIP_INVALID, 0), Some(Filter)),
        ];
        check!(
            find_failing_row(ROWS).map(|row| (row.0, row.1, row.2.data, row.2.data3)),
            None
        );
        // Without its feature bit, `RipInvalid` is reserved.
        let ip = op(RIP_INVALID, 0)
            .sample(CpuInfo::new(0x17, 1, 0x37f), "ip_valid", 0)
            .map(|sample| sample.ip);
        check!(ip, Ok(Some(USER)));
    }

    #[test]
    fn conditions_on_fetches() {
        const ROWS: &[Row] = &[
            (1, "l1_miss", fetch(IC_MISS), None),
            (1, "l1_miss", fetch(COMPLETE), Some(Filter)),
            (1, "l2_miss", fetch(FETCH_L2_MISS | COMPLETE), None),
            (1, "l2_miss", fetch(FETCH_L2_MISS), Some(Filter)),
            (1, "l2_miss", fetch(COMPLETE), Some(Filter)),
            (1, "tlb_miss", fetch(ITLB1_MISS), None),
            (1, "tlb_miss", fetch(0), Some(Filter)),
            (1, "pa_valid", fetch(FETCH_PHYSICAL), None),
            (1, "pa_valid", fetch(0), Some(Filter)),
            (6, "", fetch(0), None),
            (6, "l1_miss", fetch(IC_MISS), Some(Filter)),
            (6, "l1_miss", fetch(IC_MISS | FETCH_PHYSICAL), None),
            (6, "min_latency=5", fetch(latency(5)), Some(Filter)),
        ];
        check!(
            find_failing_row(ROWS).map(|row| (row.0, row.1, row.2.ctl)),
            None
        );
    }

    #[test]
    fn the_mode_is_that_of_the_address() {
        for tagged in [op(0, 0), fetch(0)] {
            for (terms, expected) in [
                ("", [None; 3]),
                ("swfilt,u", [None, None, Some(Privilege)]),
                ("swfilt,k", [Some(Privilege), Some(Privilege), None]),
            ] {
                let outcome = |ip| {
                    SampleRegisters { ip, ..tagged }
                        .sample(zen(5), terms, 0)
                        .err()
                };
                check!(
                    [0, (1 << 63) - 1, 1 << 63].map(outcome),
                    expected,
                    tagged.unit,
                    terms
                );
            }
        }
    }

    #[test]
    fn milan_drops_a_fetch_at_address_zero() {
        let outcome = |cpu, ip| SampleRegisters { ip, ..fetch(0) }.sample(cpu, "", 0).err();
        check!(
            [
                outcome(zen(3), 0),
                outcome(zen(3), USER),
                outcome(vermeer(), 0)
            ],
            [Some(Erratum), None, None]
        );
    }
}
