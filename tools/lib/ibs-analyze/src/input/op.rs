// SPDX-License-Identifier: GPL-2.0

//! Reduces a sample from either driver to the facts that the report uses.

use super::metadata::{IbsEvent, Metadata};
use byteorder::{LittleEndian, ReadBytesExt};
use ibs::decode::{decode_op_data_src, has_data_source};
use ibs::hw::regs::{OpData, OpData2, OpData3};
use ibs::hw::{CpuInfo, Unit};
use ibs::uapi::mem::*;
use perf_events::{field, sys, Sample};
use serde::Serialize;

/// The assumed cost of a misprediction, which IBS does not measure.
pub const MISPREDICTION_CYCLES: u32 = 16;
/// The assumed cost of a page walk, for a sample without `TlbRefillLat`.
const PAGE_WALK_CYCLES: u32 = 30;
/// `PERF_REG_X86_SP`.
const STACK_POINTER_BIT: u64 = 1 << 7;
/// `mem_lvl_num`, in which `LVLNUM_NA` sets every bit.
const LVLNUM_MASK: u64 = LVLNUM_NA;
const HOPS_MASK: u64 = HOPS_0 * 7;

/// Where the data of a load came from.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Level {
    L1,
    L2,
    L3,
    /// A cache of another core complex.
    PeerCache,
    Dram,
    RemoteDram,
    /// I/O, CXL, a miss that joined another one, or an unreported source.
    Other,
}

impl Level {
    pub const ALL: [Self; 7] = [
        Self::L1,
        Self::L2,
        Self::L3,
        Self::PeerCache,
        Self::Dram,
        Self::RemoteDram,
        Self::Other,
    ];

    pub fn label(self) -> &'static str {
        ["L1", "L2", "L3", "peer", "DRAM", "remote", "other"][self as usize]
    }

    fn from_data_src(data_src: u64) -> Self {
        let is_remote = data_src & REMOTE != 0;
        // For a sample that has the mem_lvl bits but no level number.
        let has_level = |bits: u64| data_src & LVL_HIT != 0 && data_src & bits != 0;
        match data_src & LVLNUM_MASK {
            LVLNUM_L1 => Self::L1,
            LVLNUM_L2 => Self::L2,
            LVLNUM_L3 => Self::L3,
            LVLNUM_ANY_CACHE if is_remote || data_src & HOPS_MASK > HOPS_0 => Self::PeerCache,
            LVLNUM_ANY_CACHE => Self::L3,
            LVLNUM_RAM if is_remote => Self::RemoteDram,
            LVLNUM_RAM => Self::Dram,
            _ if has_level(LVL_L1) => Self::L1,
            _ if has_level(LVL_L2) => Self::L2,
            _ if has_level(LVL_L3) => Self::L3,
            _ if has_level(LVL_REM_CCE1 | LVL_REM_CCE2) => Self::PeerCache,
            _ if has_level(LVL_LOC_RAM) => Self::Dram,
            _ if has_level(LVL_REM_RAM1 | LVL_REM_RAM2) => Self::RemoteDram,
            _ => Self::Other,
        }
    }
}

/// A load, a store or both. In a recording of `ibs_fetch`, a fetch counts as a load.
#[derive(Clone, Copy)]
pub struct Access {
    pub address: Option<u64>,
    /// In bytes; 1 if it is unknown.
    pub width: u8,
    pub is_load: bool,
    pub is_store: bool,
    pub is_hitm: bool,
    pub level: Level,
    pub latency: u32,
    /// The cost of a page walk, unless the page is known to be a huge page.
    pub page_walk_cycles: Option<u32>,
}

pub struct Op {
    pub time: u64,
    pub pid: u32,
    pub tid: u32,
    pub cpu: Option<u32>,
    pub ip: u64,
    pub is_kernel: bool,
    pub stack_pointer: Option<u64>,
    pub period: f64,
    pub access: Option<Access>,
    pub is_mispredicted: bool,
}

/// The registers in a raw sample of `ibs_op`.
struct Registers {
    caps: u32,
    data: OpData,
    data2: OpData2,
    data3: OpData3,
    linear_address: u64,
}

impl Registers {
    fn parse(mut raw: &[u8]) -> Option<Self> {
        let caps = raw.read_u32::<LittleEndian>().ok()?;
        let mut words = [0; 6];
        raw.read_u64_into::<LittleEndian>(&mut words).ok()?;
        let [_ctl, _rip, data, data2, data3, linear_address] = words;
        Some(Self {
            caps,
            data: OpData(data),
            data2: OpData2(data2),
            data3: OpData3(data3),
            linear_address,
        })
    }

    /// Returns the `data_src` that the driver would have reported.
    fn decode_data_src(&self, (family, model): (u32, u32)) -> u64 {
        if !self.data3.ld_op() && !self.data3.st_op() {
            return OP_NA;
        }
        let cpu = CpuInfo::new(family, model, self.caps);
        let data2 = Some(self.data2).filter(|_| has_data_source(&cpu, self.data3));
        decode_op_data_src(&cpu, self.data3, data2.unwrap_or_default())
    }
}

impl Op {
    pub(super) fn decode(metadata: &Metadata, event: &IbsEvent, sample: &Sample) -> Self {
        let attr = &event.attr;
        let registers = Registers::parse(&sample.raw).filter(|_| event.unit == Unit::Op);
        let is_mispredicted = match &registers {
            Some(Registers { data, .. }) => data.brn_ret() && data.op_brn_misp(),
            None => (sample.branches.first()).is_some_and(|branch| branch.is_mispredicted()),
        };
        let register_index = (attr.sample_regs_user & (STACK_POINTER_BIT - 1)).count_ones();
        let stack_pointer = sample.regs_user.values.get(register_index as usize);
        let period = match attr.sample_type & field::PERIOD {
            0 => attr.sample_period,
            _ => sample.period,
        };
        Self {
            time: sample.time,
            pid: sample.pid,
            tid: sample.tid,
            cpu: (attr.sample_type & field::CPU != 0).then_some(sample.cpu),
            ip: sample.ip,
            is_kernel: sample.cpu_mode() == sys::PERF_RECORD_MISC_KERNEL,
            stack_pointer: (stack_pointer.copied())
                .filter(|_| attr.sample_regs_user & STACK_POINTER_BIT != 0),
            period: period.max(1) as f64,
            access: decode_access(metadata, event, sample, registers.as_ref()),
            is_mispredicted,
        }
    }
}

fn decode_access(
    metadata: &Metadata,
    event: &IbsEvent,
    sample: &Sample,
    registers: Option<&Registers>,
) -> Option<Access> {
    let has_field = |bits: u64| event.attr.sample_type & bits != 0;
    let is_fetch = event.unit == Unit::Fetch;
    let data3 = registers.map(|registers| registers.data3);
    let latency = match data3 {
        _ if has_field(field::WEIGHT | field::WEIGHT_STRUCT) => sample.weight as u32,
        Some(data3) if data3.dc_miss() && !data3.dc_uc_mem_acc() => data3.dc_miss_lat() as u32,
        _ => 0,
    };
    let data_src = match registers.zip(metadata.family_and_model) {
        _ if is_fetch => sample.data_src & !(OP_STORE | OP_PFETCH) | OP_LOAD,
        _ if has_field(field::DATA_SRC) => sample.data_src,
        Some((registers, family_and_model)) => registers.decode_data_src(family_and_model),
        None if latency > 0 => OP_LOAD,
        None => OP_NA,
    };
    let has_bits = |bits: u64| data_src & bits == bits;
    // No op waits for a software prefetch.
    let is_prefetch = has_bits(OP_PFETCH) || data3.is_some_and(OpData3::sw_pf);
    if data_src & (OP_LOAD | OP_STORE) == 0 || is_prefetch {
        return None;
    }

    let raw_address = registers.filter(|registers| registers.data3.dc_lin_addr_valid());
    let address = raw_address.map(|registers| registers.linear_address);
    let mut addresses = [Some(sample.addr), address].into_iter().flatten();
    let is_page_walk = has_bits(TLB_L2 | TLB_MISS) && sample.data_page_size <= 4096;
    let refill_cycles = data3.filter(|data3| data3.dc_phy_addr_valid());
    let width_code = data3.map_or(0, OpData3::op_mem_width);
    Some(Access {
        address: addresses.find(|&address| address != 0 && !is_fetch),
        width: 1 << (width_code.clamp(1, 7) - 1),
        is_load: has_bits(OP_LOAD),
        // The built-in driver reports a read-modify-write op as a load.
        is_store: has_bits(OP_STORE) || has_bits(LOCK_LOCKED) || data3.is_some_and(OpData3::st_op),
        is_hitm: has_bits(SNOOP_HITM),
        level: Level::from_data_src(data_src),
        latency: if has_bits(OP_LOAD) { latency } else { 0 },
        page_walk_cycles: (is_page_walk && !is_fetch)
            .then(|| refill_cycles.map_or(PAGE_WALK_CYCLES, |data3| data3.tlb_refill_lat() as u32)),
    })
}
