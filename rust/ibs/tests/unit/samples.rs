// SPDX-License-Identifier: GPL-2.0

//! The fields of a sample.

#[cfg_attr(MODULE, kernel::macros::kunit_tests(amd_ibs_samples))]
mod tests {
    use crate::support::{bits::*, field::*, *};
    use ibs::{
        config::{EventAttr, EventConfig},
        decode::{
            decode_sample, filter_sample, BranchEntry,
            BranchType::*,
            DecodedSample,
            DropReason::{self, Privilege},
            RegisterSnapshot,
        },
        hw::{CpuInfo, Unit::Op},
    };

    const DATA: u64 = 0x7f00_0000_1000;

    /// Returns the sample of an op for a BPF program.
    fn decode_for_handler(
        tagged: SampleRegisters,
        sample_type: u64,
    ) -> Result<DecodedSample, DropReason> {
        let (config, values) = (
            build_config(Op, zen(5), "", sample_type),
            tagged.registers(),
        );
        let msrs = RegisterSnapshot::new(&values);
        let mut sample = DecodedSample {
            has_overflow_handler: true,
            ..DecodedSample::default()
        };
        let registers = filter_sample(Op, &config, &msrs, tagged.ctl, || false)?;
        decode_sample(Op, &config, &msrs, tagged.ctl, registers, &mut sample).map(|()| sample)
    }

    fn decode_raw(cpu: CpuInfo, terms: &str, tagged: SampleRegisters) -> Option<([u64; 9], usize)> {
        let mut raw = tagged.sample(cpu, terms, RAW).ok()?.raw?;
        raw.words[raw.len..].fill(0);
        (raw.caps == cpu.caps()).then_some((raw.words, raw.len))
    }

    #[test]
    fn a_plain_sample_has_only_its_address() {
        let expected = DecodedSample {
            ip: Some(USER),
            ..DecodedSample::default()
        };
        check!(
            op(BRANCH, FAR_LOAD | ADDRESSES).sample(zen(5), "", 0),
            Ok(expected)
        );
    }

    #[test]
    fn without_a_valid_address_the_nmi_decides_the_mode() {
        for (data, ip, is_kernel_mode, expected) in [
            (0, USER, true, Ok(Some(USER))),
            (0, KERNEL, false, Err(Privilege)),
            (RIP_INVALID, KERNEL, false, Ok(None)),
            (RIP_INVALID, USER, true, Err(Privilege)),
        ] {
            let config = build_config(Op, zen(5), "swfilt,u", 0);
            let values = SampleRegisters { ip, ..op(data, 0) }.registers();
            let (msrs, mut sample) = (RegisterSnapshot::new(&values), DecodedSample::default());
            let result = filter_sample(Op, &config, &msrs, 0, || is_kernel_mode)
                .and_then(|registers| decode_sample(Op, &config, &msrs, 0, registers, &mut sample));
            check!(result.map(|()| sample.ip), expected, data, ip);
        }
    }

    #[test]
    fn addresses_need_their_valid_bits() {
        for (generation, data3, expected) in [
            (5, STORE | ADDRESSES, (Some(DATA), Some(0x5000))),
            (5, ADDRESSES, (None, None)),
            (5, LOAD | LINEAR, (Some(DATA), None)),
            (4, LOAD | PHYSICAL, (None, None)),
            (3, LOAD | PHYSICAL, (None, Some(0x5000))),
        ] {
            let sample = op(0, data3).sample(zen(generation), "", ADDR | PHYS_ADDR);
            check!(
                sample.map(|sample| (sample.addr, sample.phys_addr)),
                Ok(expected),
                generation,
                data3
            );
        }
    }

    #[test]
    fn page_sizes_signals_and_bpf_imply_the_data_address() {
        let load = op(0, LOAD | ADDRESSES);
        let signalling = EventAttr {
            sigtrap: true,
            ..build_attr(Op, "", 0)
        };
        let addr = |sample: Result<DecodedSample, _>| sample.ok()?.addr;

        check!(addr(load.sample(zen(5), "", DATA_PAGE_SIZE)), Some(DATA));
        check!(
            EventConfig::new(Op, &zen(5), &signalling)
                .map(|config| addr(load.decode_with(&config).0)),
            Ok(Some(DATA))
        );
        check!(addr(decode_for_handler(load, 0)), Some(DATA));
        check!(addr(load.sample(zen(5), "", ADDR | RAW)), Some(DATA));
        check!(addr(decode_for_handler(load, ADDR)), Some(DATA));
        check!(addr(load.sample(zen(5), "", PHYS_ADDR)), None);
        check!(addr(load.sample(zen(5), "swfilt,u", DATA_SRC)), None);
    }

    #[test]
    fn a_user_only_event_sees_no_kernel_address() {
        let load = SampleRegisters {
            linear: KERNEL,
            ..op(0, LOAD | ADDRESSES)
        };
        let branch = SampleRegisters {
            target: KERNEL,
            ..op(BRANCH, 0)
        };
        for (tagged, fields, dropped) in [
            (load, ADDR, true),
            (load, PHYS_ADDR, true),
            (load, RAW, true),
            (load, DATA_SRC, false),
            (branch, RAW, true),
            (branch, BRANCH_STACK, true),
            (branch, MEMORY, false),
            (op(BRANCH, LOAD | ADDRESSES), MEMORY | RAW, false),
        ] {
            check!(
                tagged.sample(zen(5), "swfilt,u", fields).err(),
                dropped.then_some(Privilege),
                fields
            );
            check!(tagged.sample(zen(5), "", fields).err(), None, fields);
        }
    }

    #[test]
    fn weights() {
        for (data3, load_latency) in [
            (LOAD | DC_MISS, 300),
            (LOAD | STORE | DC_MISS, 300),
            (LOAD, 0),
            (STORE | DC_MISS, 0),
            (LOAD | DC_MISS | UNCACHED, 0),
            (DC_MISS, 0),
        ] {
            let tagged = op(0x1234_5678, data3 | latency(300) | (0xffff << 48));
            let weight = |fields| tagged.sample(zen(5), "", fields).ok()?.weight;
            let expected = [
                Some(load_latency),
                Some(0x1234_0000_0000 + load_latency),
                None,
            ];
            check!([WEIGHT, WEIGHT_STRUCT, ADDR].map(weight), expected, data3);
        }
    }

    #[test]
    fn fields_of_a_fetch() {
        for (generation, status, fields, expected) in [
            (
                5,
                FETCH_PHYSICAL,
                WEIGHT | PHYS_ADDR,
                (Some(77), Some(0x5000)),
            ),
            (5, FETCH_PHYSICAL, ADDR, (None, None)),
            (5, 0, WEIGHT_STRUCT | PHYS_ADDR, (Some(77), None)),
            (6, 0, WEIGHT, (None, None)),
            (6, FETCH_PHYSICAL, WEIGHT, (Some(77), None)),
        ] {
            let sample = fetch(status | latency(77)).sample(zen(generation), "", fields);
            check!(
                sample.map(|sample| (sample.weight, sample.phys_addr)),
                Ok(expected),
                generation,
                fields
            );
            check!(
                sample.map(|sample| (sample.ip, sample.addr)),
                Ok((Some(USER), Some(USER)))
            );
        }
    }

    #[test]
    fn raw_ops_hold_zero_for_what_is_not_valid() {
        const ALL: u64 = FAR_LOAD | ADDRESSES;
        let (ctl, to) = (0x6_0100, 0x40_2000);
        let streaming = SampleRegisters {
            data2: 0x133,
            ..op(0, STORE)
        };
        let [data4, only_data4, neither] =
            [0x7ff, 0x7df, 0x3df].map(|caps| CpuInfo::new(0x17, 1, caps));
        #[rustfmt::skip]
    let rows = [
            (zen(5), "root", op(BRANCH, ALL), [ctl, USER, BRANCH, 3, ALL, DATA, 0x5000, to, 0], 8),
            (zen(5), "", op(BRANCH, ALL), [ctl, USER, BRANCH, 3, ALL, DATA, 0, to, 0], 8),
            (zen(5), "root", op(0, LOAD), [ctl, USER, 0, 0, LOAD, 0, 0, 0, 0], 8),
            (zen(5), "root", op(RIP_INVALID, !3), [ctl, 0, RIP_INVALID, 0, 0, 0, 0, 0, 0], 8),
            (zen(5), "", streaming, [ctl, USER, 0, 0, STORE, 0, 0, 0, 0], 8),
            (zen(6), "", streaming, [ctl, USER, 0, 0x100, STORE, 0, 0, 0, 0], 8),
            (data4, "", op(BRANCH, 0), [ctl, USER, BRANCH, 0, 0, 0, 0, to, 0x44], 9),
            (only_data4, "", op(BRANCH, 0), [ctl, USER, BRANCH, 0, 0, 0, 0, 0x44, 0], 8),
            (neither, "", op(BRANCH, 0), [ctl, USER, BRANCH, 0, 0, 0, 0, 0, 0], 7),
        ];
        for (cpu, terms, tagged, registers, len) in rows {
            check!(decode_raw(cpu, terms, tagged), Some((registers, len)));
        }
    }

    #[test]
    fn raw_fetches_hold_zero_for_what_is_not_valid() {
        for (cpu, terms, status, physical, extended, len) in [
            (zen(5), "root", FETCH_PHYSICAL, 0x5000, 0x33, 4),
            (zen(5), "", FETCH_PHYSICAL, 0, 0x33, 4),
            (zen(5), "root", 0, 0, 0x33, 4),
            (zen(6), "root", 0, 0, 0, 4),
            (
                CpuInfo::new(0x17, 1, 0x1ff),
                "root",
                FETCH_PHYSICAL,
                0x5000,
                0,
                3,
            ),
        ] {
            let registers = [fetch(status).ctl, USER, physical, extended, 0, 0, 0, 0, 0];
            check!(
                decode_raw(cpu, terms, fetch(status)),
                Some((registers, len))
            );
        }
    }

    #[test]
    fn branch_records() {
        const TO: u64 = 0x40_2000;
        let (u, k, any, any_ret) = (0x1, 0x2, 0x8, 0x20);
        for (requested, data, from, to, expected) in [
            (u | any, BRANCH | TAKEN, USER, TO, Some((Unknown, false))),
            (
                u | any,
                BRANCH | MISPREDICTED,
                USER,
                TO,
                Some((Conditional, true)),
            ),
            (
                u | any,
                BRANCH | TAKEN | RETURN,
                USER,
                TO,
                Some((Return, false)),
            ),
            (u | any, TAKEN, USER, TO, None),
            (u | any, BRANCH | RIP_INVALID, USER, TO, None),
            (u | any_ret, BRANCH | TAKEN, USER, TO, None),
            (
                u | any_ret,
                BRANCH | TAKEN | RETURN,
                USER,
                TO,
                Some((Return, false)),
            ),
            (
                u | any | any_ret,
                BRANCH | TAKEN,
                USER,
                TO,
                Some((Unknown, false)),
            ),
            (u | any, BRANCH | TAKEN, USER, KERNEL, None),
            (u | any, BRANCH | TAKEN, KERNEL, TO, None),
            (k | any, BRANCH | TAKEN, USER, TO, None),
            (
                k | any,
                BRANCH | TAKEN,
                KERNEL,
                KERNEL + 8,
                Some((Unknown, false)),
            ),
            (
                u | k | any,
                BRANCH | TAKEN,
                USER,
                KERNEL,
                Some((Unknown, false)),
            ),
        ] {
            let attr = EventAttr {
                branch_sample_type: requested,
                ..build_attr(Op, "", BRANCH_STACK)
            };
            let tagged = SampleRegisters {
                ip: from,
                target: to,
                ..op(data, 0)
            };
            let actual = EventConfig::new(Op, &zen(5), &attr)
                .map(|config| tagged.decode_with(&config).0.map(|sample| sample.branch));
            let expected = expected.map(|(branch_type, mispredicted)| BranchEntry {
                from,
                to,
                mispredicted,
                branch_type,
            });
            check!(actual, Ok(Ok(expected)), requested, data);
        }
    }
}
