// SPDX-License-Identifier: GPL-2.0

//! The data registers that describe a tagged op.

use super::invalid::{random_linear_address, random_physical_address, randomize_bits};
use crate::bits::{bit, bits, combined_mask, Field};
use crate::cpu_model::{Cap, CpuModel};
use crate::decode::Branch;
use crate::memory::{AccessResult, MemoryType, Page, PageSize, Source, TlbLevel};
use fastrand::Rng;

// IbsOpData
const COMP_TO_RET_CTR: Field = bits(15, 0);
const TAG_TO_RET_CTR: Field = bits(31, 16);
const OP_RETURN: Field = bit(34);
const OP_BRN_TAKEN: Field = bit(35);
const OP_BRN_MISP: Field = bit(36);
const OP_BRN_RET: Field = bit(37);
const RIP_INVALID: Field = bit(38);
const OP_BRN_FUSE: Field = bit(39);
const OP_MICROCODE: Field = bit(40);

// IbsOpData2
const DATA_SRC_LO: Field = bits(2, 0);
const RMT_NODE: Field = bit(4);
const CACHE_HIT_ST: Field = bit(5);
const DATA_SRC_HI: Field = bits(7, 6);
const STRM_ST: Field = bit(8);
const RMT_SOCKET: Field = bit(9);

// IbsOpData3
const LD_OP: Field = bit(0);
const ST_OP: Field = bit(1);
const DC_L1_TLB_MISS: Field = bit(2);
const DC_L2_TLB_MISS: Field = bit(3);
const DC_PAGE_SIZE: Field = bits(5, 4);
const DC_L2_TLB_HIT_2M: Field = bit(6);
const DC_MISS: Field = bit(7);
const DC_MIS_ACC: Field = bit(8);
const DC_WC_MEM_ACC: Field = bit(13);
const DC_UC_MEM_ACC: Field = bit(14);
const DC_LOCKED_OP: Field = bit(15);
const DC_MISS_NO_MAB_ALLOC: Field = bit(16);
const DC_LIN_ADDR_VALID: Field = bit(17);
const DC_PHY_ADDR_VALID: Field = bit(18);
const DC_L2_TLB_HIT_1G: Field = bit(19);
const L2_MISS: Field = bit(20);
const SW_PF: Field = bit(21);
const OP_MEM_WIDTH: Field = bits(25, 22);
const OP_DC_MISS_OPEN_MEM_REQS: Field = bits(31, 26);
const DC_MISS_LAT: Field = bits(47, 32);
const TLB_REFILL_LAT: Field = bits(63, 48);

/// An instruction's memory access. If it made several, this describes the first.
#[derive(Clone, Copy, Debug, Default)]
pub struct Access {
    pub address: u64,
    pub result: AccessResult,
    /// The stall cycles of all the instruction's accesses together.
    pub stall: u32,
    /// The page offset of the instruction.
    pub offset: u16,
    pub bytes: u8,
    pub load: bool,
    pub store: bool,
    pub locked: bool,
    pub streaming: bool,
    pub prefetch: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct BranchOutcome {
    pub kind: Branch,
    pub target: u64,
    pub taken: bool,
    pub mispredicted: bool,
}

#[derive(Debug, Default)]
pub struct Op {
    pub rip: u64,
    pub microcode: bool,
    pub branch: Option<BranchOutcome>,
    /// Whether `branch` is fused with the instruction at `rip`.
    pub fused: bool,
    pub access: Option<Access>,
    /// The page that `access` referenced.
    pub page: Option<Page>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct OpRegisters {
    pub rip: u64,
    pub data: u64,
    pub data2: u64,
    pub data3: u64,
    pub lin: u64,
    pub phys: u64,
    pub target: u64,
}

impl Op {
    /// Returns the register values, before invalid fields are randomized.
    pub fn encode_registers(&self, cpu_model: CpuModel, rng: &mut Rng) -> OpRegisters {
        let mut registers = OpRegisters {
            rip: self.rip,
            ..OpRegisters::default()
        };
        let completion = rng.u64(1..8);
        let mut cycles = completion + rng.u64(4..16);
        if let Some(access) = &self.access {
            registers.encode_access(access, self.page, cpu_model, rng);
            cycles += u64::from(access.result.latency + access.result.tlb.latency());
        }
        if let Some(branch) = self.branch {
            registers.target = branch.target;
            registers.data = OP_BRN_RET.mask()
                | OP_RETURN.encode(branch.kind == Branch::Return)
                | OP_BRN_TAKEN.encode(branch.taken)
                | OP_BRN_MISP.encode(branch.mispredicted)
                | OP_BRN_FUSE.mask_if(self.fused && cpu_model.has(Cap::OpBrnFuse));
        }
        if self.microcode && cpu_model.has(Cap::RipInvalidChk) && rng.u8(..8) == 0 {
            registers.data |= RIP_INVALID.mask();
            // Randomized here, before filtering, because the privilege filter uses the invalid RIP.
            registers.rip = random_linear_address(rng);
        }
        registers.data |= COMP_TO_RET_CTR.encode(completion)
            | TAG_TO_RET_CTR.encode(cycles)
            | OP_MICROCODE.encode(self.microcode);
        registers
    }
}

impl OpRegisters {
    fn encode_access(
        &mut self,
        access: &Access,
        page: Option<Page>,
        cpu_model: CpuModel,
        rng: &mut Rng,
    ) {
        let AccessResult {
            source, tlb, size, ..
        } = access.result;
        // Real hardware often reports no physical address. The model omits it for one in 16 of the
        // loads that hit both L1 and the L1 TLB.
        let is_l1_load_hit = source == Source::L1 && tlb == TlbLevel::L1 && !access.store;
        let page = page.filter(|_| !is_l1_load_hit || rng.u8(..16) != 0);
        let memory = page.unwrap_or_default().memory;
        let page_size = match tlb {
            _ if cpu_model.has(Cap::OpDtlbPgSize) => DC_PAGE_SIZE.encode(size as u8),
            TlbLevel::L1 => DC_PAGE_SIZE.encode(size as u8),
            TlbLevel::L2 => {
                DC_L2_TLB_HIT_2M.encode(size == PageSize::Size2M)
                    | DC_L2_TLB_HIT_1G.encode(size == PageSize::Size1G)
            }
            TlbLevel::Walk => 0,
        };
        self.lin = access.address;
        self.phys = page.map_or(0, |page| page.physical_address(access.address));
        self.data3 = LD_OP.encode(access.load)
            | ST_OP.encode(access.store)
            | DC_L1_TLB_MISS.encode(tlb != TlbLevel::L1)
            | DC_L2_TLB_MISS.encode(tlb == TlbLevel::Walk)
            | page_size
            | DC_MISS.encode(source > Source::L1)
            | DC_MIS_ACC.encode(access.address % 64 + u64::from(access.bytes) > 64)
            | DC_WC_MEM_ACC.encode(memory == MemoryType::WriteCombining || access.streaming)
            | DC_UC_MEM_ACC.encode(memory == MemoryType::Uncached)
            | DC_LOCKED_OP.encode(access.locked)
            | DC_MISS_NO_MAB_ALLOC.encode(access.result.in_flight)
            | DC_LIN_ADDR_VALID.mask()
            | DC_PHY_ADDR_VALID.encode(page.is_some())
            | L2_MISS.encode(source > Source::L2)
            | SW_PF.encode(access.prefetch)
            | OP_MEM_WIDTH.encode(access.bytes.max(1).ilog2() + 1)
            | OP_DC_MISS_OPEN_MEM_REQS.encode(rng.u8(1..16) * u8::from(source > Source::L1))
            | DC_MISS_LAT.encode(access.result.latency)
            | TLB_REFILL_LAT.encode(tlb.latency());

        let code: u8 = match (source, cpu_model.has(Cap::Zen4)) {
            (Source::L1 | Source::L2, _) => 0,
            (Source::L3, true) => 1,
            (Source::L3 | Source::NearCcx, _) => 2,
            (Source::Dram | Source::RemoteDram, _) => 3,
            (Source::FarCcx, false) => 4,
            (Source::FarCcx, true) => 5,
            (Source::Io, _) => 7,
        };
        let remote = matches!(source, Source::FarCcx | Source::RemoteDram);
        self.data2 = DATA_SRC_LO.encode(code)
            | RMT_NODE.encode(remote)
            | CACHE_HIT_ST.encode(!access.result.modified);
        if cpu_model.has(Cap::StrmStRmtSocket) {
            self.data2 |= STRM_ST.encode(access.streaming) | RMT_SOCKET.encode(remote);
        }
    }

    pub fn randomize_invalid_fields(&mut self, cpu_model: CpuModel, rng: &mut Rng) {
        if !OP_BRN_RET.is_set(self.data) {
            let fused = OP_BRN_FUSE.mask_if(cpu_model.has(Cap::OpBrnFuse));
            randomize_bits(
                &mut self.data,
                combined_mask(&[OP_RETURN, OP_BRN_TAKEN, OP_BRN_MISP]) | fused,
                rng,
            );
            self.target = random_linear_address(rng);
        }
        if !DC_LIN_ADDR_VALID.is_set(self.data3) {
            self.lin = random_linear_address(rng);
        }
        if !DC_PHY_ADDR_VALID.is_set(self.data3) {
            self.phys = random_physical_address(rng);
        }
        let (data2, data3) = (
            self.invalid_data2_bits(cpu_model),
            self.invalid_data3_bits(cpu_model),
        );
        randomize_bits(&mut self.data2, data2, rng);
        randomize_bits(&mut self.data3, data3, rng);
    }

    fn has_erratum_1293(&self, cpu_model: CpuModel) -> bool {
        cpu_model.is_milan() && self.data3 & combined_mask(&[SW_PF, DC_MISS_NO_MAB_ALLOC]) != 0
    }

    fn invalid_data2_bits(&self, cpu_model: CpuModel) -> u64 {
        let is_invalid =
            !self.is_load() || DC_UC_MEM_ACC.is_set(self.data3) || self.has_erratum_1293(cpu_model);
        let no_status = is_invalid || self.data_src() == 0;
        let from_a_cache = matches!(
            (self.data_src(), cpu_model.has(Cap::Zen4)),
            (2, _) | (1 | 5, true)
        );
        DATA_SRC_LO.mask_if(is_invalid)
            | DATA_SRC_HI.mask_if(is_invalid && cpu_model.has(Cap::Zen4))
            | RMT_NODE.mask_if(no_status)
            | RMT_SOCKET.mask_if(no_status && cpu_model.has(Cap::StrmStRmtSocket))
            | STRM_ST.mask_if(!ST_OP.is_set(self.data3) && cpu_model.has(Cap::StrmStRmtSocket))
            | CACHE_HIT_ST.mask_if(is_invalid || !from_a_cache || cpu_model.is_zen3())
    }

    fn invalid_data3_bits(&self, cpu_model: CpuModel) -> u64 {
        let tlb = combined_mask(&[DC_L1_TLB_MISS, DC_L2_TLB_MISS, DC_PAGE_SIZE]);
        let cache = combined_mask(&[DC_MISS, L2_MISS, DC_MISS_LAT]);
        if !self.is_memory_op() {
            let attributes = [
                DC_MIS_ACC,
                DC_WC_MEM_ACC,
                DC_UC_MEM_ACC,
                DC_LOCKED_OP,
                DC_MISS_NO_MAB_ALLOC,
            ];
            return tlb
                | cache
                | combined_mask(&attributes)
                | combined_mask(&[OP_MEM_WIDTH, OP_DC_MISS_OPEN_MEM_REQS, TLB_REFILL_LAT]);
        }
        let no_physical = !DC_PHY_ADDR_VALID.is_set(self.data3);
        let rules = [
            (DC_UC_MEM_ACC.is_set(self.data3), cache),
            (self.load_miss_latency() == 0, DC_MISS_LAT.mask()),
            (
                no_physical && cpu_model.has(Cap::Zen4),
                TLB_REFILL_LAT.mask(),
            ),
            (no_physical && cpu_model.has(Cap::OpDtlbPgSize), tlb),
            (
                self.has_erratum_1293(cpu_model),
                combined_mask(&[L2_MISS, OP_DC_MISS_OPEN_MEM_REQS]),
            ),
        ];
        rules
            .iter()
            .fold(0, |all, &(applies, bits)| all | (bits * u64::from(applies)))
    }

    fn data_src(&self) -> u64 {
        (DATA_SRC_HI.get(self.data2) << 3) | DATA_SRC_LO.get(self.data2)
    }

    pub fn is_load(&self) -> bool {
        LD_OP.is_set(self.data3)
    }

    pub fn is_memory_op(&self) -> bool {
        self.is_load() || ST_OP.is_set(self.data3)
    }

    pub fn is_streaming_store(&self) -> bool {
        ST_OP.is_set(self.data3) && STRM_ST.is_set(self.data2)
    }

    /// Whether the op passes L3MissOnly. Data from another CCX's cache counts as a miss.
    pub fn missed_l3(&self) -> bool {
        let missed_l2 = DC_MISS.is_set(self.data3) && L2_MISS.is_set(self.data3);
        self.is_memory_op() && missed_l2 && self.data_src() > 1
    }

    /// DcMissLat, or 0 unless the op is a load that missed L1.
    pub fn load_miss_latency(&self) -> u64 {
        DC_MISS_LAT.get(self.data3) * u64::from(self.is_load() && DC_MISS.is_set(self.data3))
    }

    pub fn tag_to_retire(&self) -> u64 {
        TAG_TO_RET_CTR.get(self.data)
    }
}
