// SPDX-License-Identifier: GPL-2.0

//! The table in `Documentation/admin-guide/samples.rst`, in the numbers of `uapi/linux/perf_event.h`.

#[cfg_attr(MODULE, kernel::macros::kunit_tests(amd_ibs_data_src))]
mod tests {
    use crate::support::{bits::*, field::DATA_SRC, *};
    use ibs::hw::CpuInfo;

    // `mem_lvl`.
    const NA: u64 = 0x1;
    const HIT: u64 = 0x2;
    const MISS: u64 = 0x4;
    const L1: u64 = 0x8;
    const LFB: u64 = 0x10;
    const L2: u64 = 0x20;
    const L3: u64 = 0x40;
    const LOC_RAM: u64 = 0x80;
    const REM_RAM1: u64 = 0x100;
    const REM_RAM2: u64 = 0x200;
    const REM_CCE1: u64 = 0x400;
    const REM_CCE2: u64 = 0x800;
    const IO: u64 = 0x1000;
    const UNC: u64 = 0x2000;

    // `mem_snoop`, with `mem_snoopx` above it.
    const SNOOP_HIT: u64 = 0x4;
    const HITM: u64 = 0x10;
    const PEER: u64 = 0x2 << 19;

    /// `mem_lvl`, `mem_lvl_num`, `mem_remote`, `mem_hops` (which is one more than the hops) and the snoop.
    type Level = (u64, u64, u64, u64, u64);

    fn decode_level(data_src: u64) -> Level {
        let at = |shift: u32, mask: u64| (data_src >> shift) & mask;
        (
            at(5, 0x3fff),
            at(33, 0xf),
            at(37, 1),
            at(43, 7),
            at(19, 0x18_001f),
        )
    }

    fn decode_data_src(cpu: CpuInfo, tagged: SampleRegisters) -> u64 {
        tagged
            .sample(cpu, "", DATA_SRC)
            .ok()
            .and_then(|sample| sample.data_src)
            .unwrap_or(0)
    }

    fn decode_op(cpu: CpuInfo, data3: u64, data2: u64) -> u64 {
        decode_data_src(
            cpu,
            SampleRegisters {
                data2,
                ..op(0, data3)
            },
        )
    }

    /// In how many buckets `c2c_decode_stats()` in perf's `util/mem-events.c` counts an access.
    fn count_c2c_buckets(data_src: u64) -> u32 {
        let (lvl, _, remote, hops, snoop) = decode_level(data_src);
        let has = |bits: u64| lvl & bits != 0;
        let hits = |levels: u64| {
            if has(HIT) {
                (lvl & levels).count_ones()
            } else {
                0
            }
        };
        if data_src & 0x2 == 0 {
            return hits(UNC | L1) + u32::from(has(MISS) && has(L1)) + u32::from(has(NA));
        }
        let is_remote_without_hops = remote != 0 && hops == 0;
        hits(UNC | IO | LFB | L1 | L2 | L3 | LOC_RAM)
            + u32::from(has(HIT) && (has(REM_RAM1 | REM_RAM2) || is_remote_without_hops))
            + u32::from(
                (has(REM_CCE1 | REM_CCE2) || is_remote_without_hops)
                    && snoop & (SNOOP_HIT | HITM | PEER) != 0,
            )
            + u32::from(has(MISS))
    }

    #[test]
    fn levels_in_the_core() {
        for (cpu, data3, data2, (lvl, number)) in [
            (zen(5), LOAD | UNCACHED, 7, (HIT | IO, 0xa)),
            (zen(5), FAR_LOAD | UNCACHED, 3, (HIT | UNC, 0x8)),
            (zen(5), STORE | UNCACHED, 7, (HIT | UNC, 0x8)),
            (zen(5), LOAD | L2_MISS, 3, (HIT | L1, 0x1)),
            (zen(5), STORE, 3, (HIT | L1, 0x1)),
            (zen(5), LOAD | DC_MISS | NO_MAB, 3, (HIT | L2, 0x2)),
            (zen(5), FAR_LOAD | NO_MAB, 0, (HIT | LFB, 0xc)),
            (zen(5), FAR_LOAD | NO_MAB, 3, (HIT | LOC_RAM, 0xd)),
            (zen(5), FAR_LOAD, 0x10, (MISS | L1 | L2, 0xf)),
            (zen(5), STORE | DC_MISS, 3, (HIT | L2 | NA, 0x2)),
            (zen(5), LOAD | STORE | DC_MISS, 3, (HIT | L2, 0x2)),
            (zen(3), STORE | DC_MISS | NO_MAB, 3, (MISS | L1, 0xf)),
            (zen(5), STORE | DC_MISS | L2_MISS, 3, (MISS | L1 | L2, 0xf)),
            // Erratum 1293 is Milan's alone.
            (zen(3), FAR_LOAD, 3, (HIT | LOC_RAM, 0xd)),
            (zen(3), FAR_LOAD | NO_MAB, 3, (HIT | LFB, 0xc)),
            (zen(3), FAR_LOAD | PREFETCH, 3, (MISS | L1, 0xf)),
            (zen(3), LOAD | DC_MISS | PREFETCH, 3, (MISS | L1, 0xf)),
            (
                vermeer(),
                FAR_LOAD | NO_MAB | PREFETCH,
                3,
                (HIT | LOC_RAM, 0xd),
            ),
        ] {
            check!(
                decode_level(decode_op(cpu, data3, data2)),
                (lvl, number, 0, 0, NA),
                data3,
                data2
            );
        }
    }

    /// In `IbsOpData2`, 0x10 is another node, 0x20 a clean line, 0x40 source 8 and 0x200 another socket.
    #[test]
    fn sources_beyond_the_core() {
        const ROWS: &[(u32, u64, Level)] = &[
            (2, 0x02, (L3, 0xb, 0, 1, HITM)),
            (2, 0x22, (L3, 0xb, 0, 1, NA)),
            (3, 0x02, (L3, 0xb, 0, 1, NA)),
            (2, 0x03, (LOC_RAM, 0xd, 0, 0, NA)),
            (2, 0xc3, (LOC_RAM, 0xd, 0, 0, NA)),
            (2, 0x13, (REM_RAM1, 0xd, 1, 2, NA)),
            (2, 0x14, (REM_CCE2, 0xb, 1, 2, SNOOP_HIT)),
            (2, 0x07, (IO, 0xa, 0, 0, NA)),
            (4, 0x01, (L3, 0x3, 0, 0, HITM)),
            (4, 0x21, (L3, 0x3, 0, 0, NA)),
            (4, 0x02, (REM_CCE1, 0xb, 1, 1, HITM)),
            (4, 0x22, (REM_CCE1, 0xb, 1, 1, SNOOP_HIT)),
            (4, 0x23, (LOC_RAM, 0xd, 0, 0, NA)),
            (4, 0x13, (REM_RAM1, 0xd, 1, 2, NA)),
            (4, 0x15, (REM_CCE2, 0xb, 1, 2, HITM)),
            (4, 0x35, (REM_CCE2, 0xb, 1, 2, SNOOP_HIT)),
            (4, 0x06, (LOC_RAM, 0xe, 0, 0, NA)),
            (4, 0x16, (REM_RAM1, 0xe, 1, 2, NA)),
            (4, 0x07, (IO, 0xa, 0, 0, NA)),
            (4, 0x40, (LOC_RAM, 0x9, 0, 0, NA)),
            (4, 0x50, (REM_RAM1, 0x9, 1, 2, NA)),
            (4, 0x44, (REM_RAM1, 0xd, 1, 2, NA | PEER)),
            (5, 0x213, (REM_RAM1, 0xd, 1, 2, NA)),
            (6, 0x013, (REM_RAM1, 0xd, 1, 2, NA)),
            (6, 0x213, (REM_RAM2, 0xd, 1, 3, NA)),
            (6, 0x215, (REM_CCE2, 0xb, 1, 3, HITM)),
            (6, 0x254, (REM_RAM2, 0xd, 1, 3, NA | PEER)),
        ];
        for &(generation, data2, mut expected) in ROWS {
            expected.0 |= HIT;
            check!(
                decode_level(decode_op(zen(generation), FAR_LOAD, data2)),
                expected,
                generation,
                data2
            );
        }
    }

    #[test]
    fn operation_lock_and_tlb() {
        for (generation, data3, expected) in [
            (5, ADDRESSES | LOCKED, (0, 0, 0)),
            (5, LOAD, (0x2, 0x1, 0x1)),
            (5, STORE | ADDRESSES | TLB2_MISS, (0x4, 0x1, 0xa)),
            (
                5,
                LOAD | STORE | LOCKED | ADDRESSES | TLB1_MISS,
                (0x6, 0x2, 0x12),
            ),
            (
                5,
                LOAD | PREFETCH | ADDRESSES | TLB1_MISS | TLB2_MISS,
                (0xa, 0x1, 0x14),
            ),
            (5, LOAD | LINEAR, (0x2, 0x1, 0x1)),
            (4, LOAD | LINEAR, (0x2, 0x1, 0xa)),
            (4, LOAD | PHYSICAL, (0x2, 0x1, 0x1)),
        ] {
            let actual = decode_op(zen(generation), data3, 0);
            check!(
                (actual & 0x1f, (actual >> 24) & 0x3, (actual >> 26) & 0x7f),
                expected,
                generation,
                data3
            );
        }
    }

    #[test]
    fn each_access_is_in_one_c2c_bucket() {
        let spread = |index: u64, bits: &[u64]| {
            let chosen = bits
                .iter()
                .enumerate()
                .filter(|(position, _)| (index >> position) & 1 != 0);
            chosen.map(|(_, bit)| bit).sum::<u64>()
        };
        for cpu in [zen(2), zen(3), zen(4), zen(6)] {
            for index in (0..128).filter(|index| index & 3 != 0) {
                let data3 = spread(
                    index,
                    &[LOAD, STORE, DC_MISS, L2_MISS, UNCACHED, NO_MAB, PREFETCH],
                );
                let sources = if data3 & LOAD != 0 && data3 & (L2_MISS | UNCACHED) != 0 {
                    256
                } else {
                    1
                };
                for data2 in (0..sources)
                    .map(|index| spread(index, &[1, 2, 4, 0x10, 0x20, 0x40, 0x80, 0x200]))
                {
                    check!(
                        count_c2c_buckets(decode_op(cpu, data3, data2)),
                        1,
                        cpu,
                        data3,
                        data2
                    );
                }
            }
        }
    }

    #[test]
    fn fetches() {
        const BEYOND_L2: u64 = COMPLETE | IC_MISS | FETCH_L2_MISS;
        for (generation, status, expected) in [
            (5, COMPLETE, (HIT | L1, 0x1, 0xa)),
            (5, ITLB1_MISS, (NA, 0xf, 0x12)),
            (
                5,
                COMPLETE | IC_MISS | ITLB1_MISS | ITLB2_MISS,
                (HIT | L2, 0x2, 0x14),
            ),
            (5, IC_MISS | FETCH_L2_MISS, (MISS | L1, 0xf, 0xa)),
            (5, BEYOND_L2, (HIT | L3, 0x3, 0xa)),
            (5, BEYOND_L2 | FETCH_L3_MISS, (MISS | L3, 0xf, 0xa)),
            (2, BEYOND_L2, (MISS | L2, 0xf, 0xa)),
            (3, COMPLETE, (NA, 0xf, 0xa)),
            (3, COMPLETE | FETCH_L2_MISS, (MISS | L2, 0xf, 0xa)),
            (6, COMPLETE, (NA, 0xf, 0x1)),
            (6, COMPLETE | FETCH_PHYSICAL, (HIT | L1, 0x1, 0xa)),
        ] {
            let (lvl, number, tlb) = expected;
            // Execute, with no snoop and no lock.
            let expected = 0x108_0010 | (lvl << 5) | (tlb << 26) | (number << 33);
            check!(
                decode_data_src(zen(generation), fetch(status)),
                expected,
                generation,
                status
            );
        }
    }
}
