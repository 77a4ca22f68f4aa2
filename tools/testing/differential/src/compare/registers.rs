// SPDX-License-Identifier: GPL-2.0

//! The registers of one tagged op or fetch, and the rules for which of them are valid.

use ibs_testkit::cpu::{cap, CpuInfo};
use ibs_testkit::regs::{
    fetch::fetch_ctl,
    is_kernel_address,
    op::{data, data3},
};

/// The registers of a tagged op.
#[derive(Clone, Copy, Debug, Default)]
pub struct OpRegisters {
    pub ip: u64,
    pub data: u64,
    pub data2: u64,
    pub data3: u64,
    pub linear: u64,
    pub physical: u64,
    pub target: u64,
}

impl OpRegisters {
    /// Whether it is a load or store with all these bits of IbsOpData3.
    pub fn is_access_with(&self, bits: u64) -> bool {
        self.data3 & (data3::LD_OP | data3::ST_OP) != 0 && self.data3 & bits == bits
    }

    /// Whether it is a branch with all these bits of IbsOpData.
    pub fn is_branch_with(&self, bits: u64) -> bool {
        self.data & (data::OP_BRN_RET | bits) == data::OP_BRN_RET | bits
    }

    pub fn has_ip(&self) -> bool {
        self.data & data::RIP_INVALID == 0
    }

    pub fn has_physical(&self, cpu: CpuInfo) -> bool {
        self.is_access_with(data3::DC_PHY_ADDR_VALID)
            && (self.is_access_with(data3::DC_LIN_ADDR_VALID) || !cpu.has_cap(cap::ZEN4))
    }

    pub fn has_kernel_data(&self) -> bool {
        self.is_access_with(data3::DC_LIN_ADDR_VALID) && is_kernel_address(self.linear)
    }

    pub fn has_erratum_1293(&self, cpu: CpuInfo) -> bool {
        cpu.is_milan && self.data3 & (data3::SW_PF | data3::DC_MISS_NO_MAB_ALLOC) != 0
    }

    pub fn is_l1_miss(&self) -> bool {
        self.is_access_with(data3::DC_MISS) && !self.is_access_with(data3::DC_UC_MEM_ACC)
    }

    pub fn is_l2_miss(&self, cpu: CpuInfo) -> bool {
        self.is_l1_miss() && self.is_access_with(data3::L2_MISS) && !self.has_erratum_1293(cpu)
    }

    /// Whether the data source in IbsOpData2 is valid.
    pub fn has_source(&self, cpu: CpuInfo) -> bool {
        let uncached = self.is_access_with(data3::DC_UC_MEM_ACC) && !self.has_erratum_1293(cpu);
        self.is_access_with(data3::LD_OP) && (uncached || self.is_l2_miss(cpu))
    }
}

/// The registers of a tagged fetch.
#[derive(Clone, Copy, Debug, Default)]
pub struct FetchRegisters {
    pub ip: u64,
    pub ctl: u64,
    pub physical: u64,
    pub extended: u64,
}

impl FetchRegisters {
    /// On Zen 6, the status bits are invalid unless the physical address is valid.
    pub fn has_status(&self, cpu: CpuInfo) -> bool {
        self.ctl & fetch_ctl::PHY_ADDR_VALID != 0 || !cpu.has_cap(cap::FETCH_LAT)
    }

    /// Whether it has a valid status with all these bits.
    pub fn has_status_bits(&self, cpu: CpuInfo, bits: u64) -> bool {
        self.has_status(cpu) && self.ctl & bits == bits
    }
}
