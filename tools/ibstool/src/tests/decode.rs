// SPDX-License-Identifier: GPL-2.0

//! Tests of `ibstool decode`.

use super::{assert_output, run, try_run};
use crate::commands::explain::Limits;

#[test]
fn decode_agrees_with_the_sample_in_perfs_manual() {
    assert_output(
        "decode --cpu zen4 ibs_op_ctl:000002c30006186a ibs_op_data=0000010002550001 \
         ibs_op_data3=0x31960092 IbsDCLinAd=ff110008a5398920 ic_ibs_ext_ctl=0",
        true,
        &[
            "CurCnt=707",
            "TagToRetCtr=597",
            "OpDcMissOpenMemReqs=12",
            "period           100000",
            "address          0xff110008a5398920",
            "store, L1 miss, L2 miss, L1 TLB hit",
        ],
    );
}

#[test]
fn decode_gives_the_level_of_a_store_that_hit_l2() {
    assert_output(
        "decode --cpu zen5 IbsOpData3=60082",
        true,
        &["store, L2 hit"],
    );
}

#[test]
fn decode_depends_on_the_cpu() {
    let load = "IbsOpData3=12c00160081 IbsOpData2=0x205";
    let far = "load, hit in a shared cache, other socket, modified there";
    assert_output(
        &format!("decode --cpu zen6 {load}"),
        true,
        &[far, "latency          300"],
    );
    assert_output(
        &format!("decode --cpu zen2 {load}"),
        true,
        &["load, L1 miss, L2 miss"],
    );
    assert_output(
        "decode --cpu zen5 IbsOpCtl=8000000",
        true,
        &["reserved bits 0x8000000"],
    );
}

#[test]
fn decode_accepts_lines_of_perf_report() {
    let expected =
        run("decode --cpu zen5 IbsOpData2=3 IbsOpData3=12c00160081 IbsDcLinAd=7f0000001000");
    let pasted = "ibs_op_data2:\t0000000000000003 DataSrc 3=DRAM RmtNode 0\r\n\
                  ibs_op_data3: 0000012c00160081 LdOp 1 StOp 0 DcMissLat   300\n\
                  IbsDCLinAd:\t00007f0000001000\n";
    let expected = expected.unwrap();
    for arguments in [
        vec![pasted],
        pasted.split_whitespace().collect(),
        vec![
            "IbsOpData2",
            "=",
            "3",
            "IbsOpData3=",
            "12c00160081",
            "IbsDcLinAd",
            "=7f0000001000",
        ],
    ] {
        let arguments = [&["decode", "--cpu", "zen5"], &arguments[..]].concat();
        assert_eq!(try_run(&arguments, Limits::PRIVILEGED).unwrap(), expected);
    }
}
