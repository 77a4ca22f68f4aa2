// SPDX-License-Identifier: GPL-2.0

//! The registers that describe a tagged fetch.

use super::invalid::{random_physical_address, randomize_bits};
use crate::bits::{bit, bits, combined_mask, Field};
use crate::cpu_model::{Cap, CpuModel};
use crate::memory::{AccessResult, Page, PageSize, Source, TlbLevel};
use fastrand::Rng;

// The status bits of IbsFetchCtl
const FETCH_LAT: Field = bits(47, 32);
const FETCH_COMP: Field = bit(50);
const IC_MISS: Field = bit(51);
const PHY_ADDR_VALID: Field = bit(52);
const L1_TLB_PG_SZ: Field = bits(54, 53);
const L1_TLB_MISS: Field = bit(55);
const L2_TLB_MISS: Field = bit(56);
const FETCH_L2_MISS: Field = bit(58);
const FETCH_OC_MISS: Field = bit(60);
const FETCH_L3_MISS: Field = bit(61);

// IcIbsExtdCtl
const ITLB_REFILL_LAT: Field = bits(15, 0);

#[derive(Debug, Default)]
pub struct Fetch {
    pub address: u64,
    pub result: AccessResult,
    /// `None` if the fetch was aborted.
    pub page: Option<Page>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct FetchRegisters {
    pub ctl: u64,
    pub lin: u64,
    pub phys: u64,
    pub ext: u64,
}

/// The bits of IbsFetchCtl that only the hardware sets.
pub fn status_bits(cpu_model: CpuModel) -> u64 {
    combined_mask(&[FETCH_LAT, FETCH_COMP, IC_MISS, PHY_ADDR_VALID, L1_TLB_PG_SZ])
        | combined_mask(&[L1_TLB_MISS, L2_TLB_MISS, FETCH_L2_MISS])
        | (combined_mask(&[FETCH_OC_MISS, FETCH_L3_MISS]) * u64::from(cpu_model.has(Cap::Zen4)))
}

impl Fetch {
    /// Returns the register values, before invalid fields are randomized.
    pub fn encode_registers(&self, cpu_model: CpuModel, rng: &mut Rng) -> FetchRegisters {
        let AccessResult {
            source,
            latency,
            tlb,
            size,
            ..
        } = self.result;
        // Erratum 1347: page size 1 means 16 KiB, so the larger sizes move up by one.
        let size = size as u8 + u8::from(cpu_model.is_milan() && size != PageSize::Size4K);
        FetchRegisters {
            ctl: FETCH_LAT.encode(rng.u16(4..10) + latency + tlb.latency())
                | FETCH_COMP.encode(self.page.is_some())
                | IC_MISS.encode(source > Source::L1)
                | PHY_ADDR_VALID.encode(self.page.is_some())
                | L1_TLB_PG_SZ.encode(size)
                | L1_TLB_MISS.encode(tlb != TlbLevel::L1)
                | L2_TLB_MISS.encode(tlb == TlbLevel::Walk)
                | FETCH_L2_MISS.encode(source > Source::L2)
                | FETCH_OC_MISS.encode(source > Source::L1)
                | FETCH_L3_MISS.encode(source > Source::L3),
            lin: self.address,
            phys: self
                .page
                .map_or(0, |page| page.physical_address(self.address)),
            ext: ITLB_REFILL_LAT.encode(tlb.latency()),
        }
    }
}

impl FetchRegisters {
    pub fn randomize_invalid_fields(&mut self, cpu_model: CpuModel, rng: &mut Rng) {
        // Erratum 1238: IcMiss is unreliable.
        let mut invalid = FETCH_L2_MISS.mask_if(!FETCH_COMP.is_set(self.ctl))
            | IC_MISS.mask_if(cpu_model.is_milan());
        if !PHY_ADDR_VALID.is_set(self.ctl) {
            self.phys = random_physical_address(rng);
            invalid |= L1_TLB_PG_SZ.mask();
            if cpu_model.has(Cap::FetchLat) {
                invalid = status_bits(cpu_model) & !combined_mask(&[FETCH_COMP, PHY_ADDR_VALID]);
                randomize_bits(&mut self.ext, ITLB_REFILL_LAT.mask(), rng);
            }
        }
        randomize_bits(&mut self.ctl, invalid, rng);
    }

    pub fn latency(&self) -> u64 {
        FETCH_LAT.get(self.ctl)
    }

    pub fn missed_l3(&self) -> bool {
        FETCH_L3_MISS.is_set(self.ctl)
    }
}
