// SPDX-License-Identifier: GPL-2.0

//! Lines of a replay file. Every field that a line does not set explicitly is random, even if invalid.

use super::registers::{FetchRegisters, OpRegisters};
use fastrand::Rng;
use ibs_testkit::cpu::{cap, CpuInfo, Unit};
use ibs_testkit::regs::{
    fetch::fetch_ctl,
    op::{data, data2, data3},
};
use std::iter;

/// The IDT's alias: a 4 KiB page that every task's page tables map.
const KERNEL_DATA: u64 = 0xffff_fe00_0000_0000;
/// Nothing is mapped here.
const USER_DATA: u64 = 0x2000_0000_0000;

#[derive(Clone, Copy, Debug)]
pub enum ReplayLine {
    Op(OpRegisters),
    Fetch(FetchRegisters),
}

impl ReplayLine {
    /// No real op has all these bits, but the model and the filters test each bit separately.
    pub fn passing_all_filters(unit: Unit) -> Self {
        use data3::*;
        match unit {
            Unit::Op => Self::Op(OpRegisters {
                data: data::OP_BRN_RET | data::OP_BRN_TAKEN | data::OP_BRN_MISP,
                data2: 3 | data2::STRM_ST,
                data3: LD_OP
                    | ST_OP
                    | DC_L1_TLB_MISS
                    | DC_MISS
                    | L2_MISS
                    | DC_LOCKED_OP
                    | DC_LIN_ADDR_VALID
                    | DC_PHY_ADDR_VALID
                    | DC_MISS_LAT,
                linear: USER_DATA,
                target: USER_DATA,
                ..OpRegisters::default()
            }),
            Unit::Fetch => Self::Fetch(FetchRegisters {
                ctl: FETCH_BITS | fetch_ctl::LAT,
                ..FetchRegisters::default()
            }),
        }
    }

    pub fn random(unit: Unit, rng: &mut Rng) -> Self {
        let line = match unit {
            Unit::Op => Self::Op(random_op(rng)),
            Unit::Fetch => Self::Fetch(random_fetch(rng)),
        };
        line.with_latency(rng.u64(..600))
    }

    /// IbsOpData3 and IbsFetchCtl have their latency in the same bits.
    pub fn with_latency(mut self, cycles: u64) -> Self {
        let (Self::Op(OpRegisters {
            data3: register, ..
        })
        | Self::Fetch(FetchRegisters { ctl: register, .. })) = &mut self;
        *register = *register & !data3::DC_MISS_LAT | (cycles << 32);
        self
    }

    pub fn with_ip(mut self, address: u64) -> Self {
        let (Self::Op(OpRegisters { ip, .. }) | Self::Fetch(FetchRegisters { ip, .. })) = &mut self;
        *ip = address;
        self
    }

    /// Makes the op uncacheable, or clears the fetch's IbsPhyAddrValid. The hardware filters still
    /// compare the latency.
    pub fn with_invalid_latency(mut self) -> Self {
        match &mut self {
            Self::Op(op) => op.data3 |= data3::DC_UC_MEM_ACC,
            Self::Fetch(fetch) => fetch.ctl &= !fetch_ctl::PHY_ADDR_VALID,
        }
        self
    }

    /// Marks the IP as invalid.
    pub fn without_ip(mut self) -> Self {
        match &mut self {
            Self::Op(op) => op.data |= data::RIP_INVALID,
            Self::Fetch(fetch) => fetch.ip = 0,
        }
        self
    }

    pub fn format(&self) -> String {
        match *self {
            Self::Op(OpRegisters {
                ip,
                data,
                data2,
                data3,
                linear,
                physical,
                target,
            }) => format!(
                "op rip={ip:#x} data={data:#x} data2={data2:#x} data3={data3:#x} lin={linear:#x} \
                 phys={physical:#x} target={target:#x}\n"
            ),
            Self::Fetch(FetchRegisters {
                ip,
                ctl,
                physical,
                extended,
            }) => {
                format!("fetch ctl={ctl:#x} lin={ip:#x} phys={physical:#x} ext={extended:#x}\n")
            }
        }
    }
}

fn random_address(rng: &mut Rng) -> u64 {
    [KERNEL_DATA, USER_DATA, USER_DATA][rng.usize(..3)] + rng.u64(..4096)
}

fn random_op(rng: &mut Rng) -> OpRegisters {
    let rare_bits =
        (data3::DC_UC_MEM_ACC | data3::DC_MISS_NO_MAB_ALLOC | data3::SW_PF) & rng.u64(..);
    let frequent_bits =
        (data3::DC_MISS | data3::L2_MISS | data3::DC_LIN_ADDR_VALID | data3::DC_PHY_ADDR_VALID)
            & rng.u64(..);
    let mut op = OpRegisters {
        ip: 0,
        data: rng.u64(..1 << 41) & !data::RIP_INVALID,
        data2: rng.u64(..1 << 10),
        data3: rng.u64(..) & !rare_bits | frequent_bits,
        linear: random_address(rng),
        physical: rng.u64(1..1 << 48),
        target: random_address(rng),
    };
    if op.is_branch_with(0) {
        op.data3 &= !data3::DC_LOCKED_OP;
    }
    // `generate_invalid_addresses` has the other case.
    if !op.is_access_with(0) && op.data3 & data3::DC_LIN_ADDR_VALID != 0 {
        op.linear = USER_DATA;
    }
    op
}

fn random_fetch(rng: &mut Rng) -> FetchRegisters {
    FetchRegisters {
        ip: 0,
        ctl: rng.u64(..),
        physical: rng.u64(1..1 << 48),
        extended: rng.u64(1..1 << 16),
    }
}

/// Ops that are neither loads nor stores, but have DcLinAddrValid set and a kernel address.
pub fn generate_invalid_addresses(rng: &mut Rng) -> Vec<ReplayLine> {
    let line = |op: OpRegisters| {
        ReplayLine::Op(OpRegisters {
            data: op.data & !data::OP_BRN_RET,
            data3: op.data3 & !(data3::LD_OP | data3::ST_OP) | data3::DC_LIN_ADDR_VALID,
            linear: KERNEL_DATA,
            ..op
        })
    };
    (0..8).map(|_| line(random_op(rng))).collect()
}

const FETCH_BITS: u64 = {
    use fetch_ctl::*;
    COMP | IC_MISS | PHY_ADDR_VALID | L1_TLB_MISS | L2_TLB_MISS | L2_MISS | L3_MISS
};

/// Each value that has no bit outside `mask`.
fn enumerate_subsets(mask: u64) -> impl Iterator<Item = u64> + Clone {
    iter::successors(Some(mask), move |bits| {
        bits.checked_sub(1).map(|less| less & mask)
    })
}

pub fn enumerate_fetch_statuses(rng: &mut Rng) -> Vec<ReplayLine> {
    let line = |bits| {
        let mut fetch = random_fetch(rng);
        fetch.ctl = fetch.ctl & !FETCH_BITS | bits;
        ReplayLine::Fetch(fetch)
    };
    enumerate_subsets(FETCH_BITS).map(line).collect()
}

/// Each combination of the bits behind the level, snoop and hops of a load or store, and each of
/// those behind its TLB and lock fields. `crossed` pairs each of the first with each of the second.
pub fn enumerate_data_sources(cpu: CpuInfo, crossed: bool, rng: &mut Rng) -> Vec<ReplayLine> {
    use data3::*;
    let level = LD_OP | ST_OP | DC_UC_MEM_ACC | DC_MISS | L2_MISS | DC_MISS_NO_MAB_ALLOC | SW_PF;
    let tlb_and_lock = LD_OP
        | ST_OP
        | DC_LIN_ADDR_VALID
        | DC_PHY_ADDR_VALID
        | DC_L1_TLB_MISS
        | DC_L2_TLB_MISS
        | DC_LOCKED_OP;
    let source = data2::DATA_SRC_LO
        | data2::RMT_NODE
        | data2::CACHE_HIT_ST
        | (data2::DATA_SRC_HI * u64::from(cpu.has_cap(cap::ZEN4)))
        | (data2::RMT_SOCKET * u64::from(cpu.has_cap(cap::STRMST_RMTSOCKET)));
    let level = level | (tlb_and_lock * u64::from(crossed));

    let mut lines = Vec::new();
    for (mask3, mask2) in [(level, source), (tlb_and_lock, 0)] {
        // An op that is neither a load nor a store has no source to vary.
        for bits3 in enumerate_subsets(mask3) {
            let mask2 = if bits3 & (LD_OP | ST_OP) == 0 {
                0
            } else {
                mask2
            };
            for bits2 in enumerate_subsets(mask2) {
                let mut op = random_op(rng);
                op.data3 = op.data3 & !mask3 | bits3;
                op.data2 = op.data2 & !mask2 | bits2;
                lines.push(ReplayLine::Op(op));
            }
        }
    }
    lines
}
