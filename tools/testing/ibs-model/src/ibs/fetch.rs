// SPDX-License-Identifier: GPL-2.0

//! The fetch unit: IbsFetchCtl, IbsFetchCtl2, the counter and the filters.

use super::common::{check_reserved, is_excluded, next_replay_entry, TagResult, DIS};
use crate::bits::{bit, bits, combined_mask, Field};
use crate::sample::{status_bits, Fetch, FetchRegisters};
use crate::{config::Config, cpu_model::Cap, Result};
use fastrand::Rng;

// IbsFetchCtl
const FETCH_MAX_CNT: Field = bits(15, 0);
const FETCH_CNT: Field = bits(31, 16);
const FETCH_EN: Field = bit(48);
const FETCH_VAL: Field = bit(49);
const RAND_EN: Field = bit(57);
const L3_MISS_ONLY: Field = bit(59);

// IbsFetchCtl2. The exclusion bits are ExclRip63Eq0 (user) and ExclRip63Eq1 (kernel).
const FETCH_LAT_FILTER: Field = bits(4, 1);
const EXCL_RIP_63: [Field; 2] = [bit(6), bit(5)];

pub struct FetchUnit<'a> {
    config: &'a Config,
    /// IbsFetchCtl without FetchCnt, which is in `count`, and without the status bits.
    ctl: u64,
    ctl2: u64,
    count: u64,
    pub registers: FetchRegisters,
    /// Whether the core has halted since the last tag, which triggers erratum 1197.
    pub has_slept: bool,
    replay_index: usize,
    rng: Rng,
}

impl<'a> FetchUnit<'a> {
    pub fn new(config: &'a Config, rng: Rng) -> Self {
        Self {
            config,
            ctl: 0,
            ctl2: 0,
            count: 0,
            registers: FetchRegisters::default(),
            has_slept: false,
            replay_index: 0,
            rng,
        }
    }

    pub fn ctl(&self) -> u64 {
        self.ctl
            | FETCH_CNT.encode(self.count >> 4)
            | self.registers.ctl & status_bits(self.config.cpu_model)
    }

    pub fn set_ctl(&mut self, value: u64) -> Result {
        let cpu_model = self.config.cpu_model;
        let control = combined_mask(&[FETCH_MAX_CNT, FETCH_EN, FETCH_VAL, RAND_EN])
            | L3_MISS_ONLY.mask_if(cpu_model.has(Cap::Zen4));
        check_reserved(value, control | FETCH_CNT.mask() | status_bits(cpu_model))?;
        let enabling = FETCH_EN.is_set(value & !self.ctl);
        self.ctl = value & control;
        if enabling || !cpu_model.reloads_fetch_count_only_on_enable() {
            self.count = (FETCH_CNT.get(value) << 4) | self.random_start();
        }
        Ok(())
    }

    fn random_start(&mut self) -> u64 {
        self.rng.u64(..16) * RAND_EN.get(self.ctl)
    }

    pub fn ctl2(&self) -> u64 {
        self.ctl2
    }

    pub fn set_ctl2(&mut self, value: u64) -> Result {
        let cpu_model = self.config.cpu_model;
        let implemented = DIS.mask()
            | FETCH_LAT_FILTER.mask_if(cpu_model.has(Cap::FetchLat))
            | (combined_mask(&EXCL_RIP_63) * u64::from(cpu_model.has(Cap::Bit63Filter)));
        self.ctl2 = check_reserved(value, implemented)?;
        Ok(())
    }

    pub fn is_enabled(&self) -> bool {
        FETCH_EN.is_set(self.ctl) && !DIS.is_set(self.ctl2)
    }

    /// Counts one fetch. Returns `true`, without counting, if this fetch is tagged.
    pub fn count(&mut self) -> bool {
        if FETCH_VAL.is_set(self.ctl) {
            return false;
        }
        let tagged = self.count >> 4 == FETCH_MAX_CNT.get(self.ctl);
        self.count = (self.count + u64::from(!tagged)) % (1 << 20);
        tagged
    }

    /// Completes the tagged fetch: applies the filters and sets the registers.
    pub fn complete(&mut self, fetch: &Fetch) -> TagResult {
        let cpu_model = self.config.cpu_model;
        let replayed = next_replay_entry(&self.config.replay.fetches, &mut self.replay_index);
        let mut registers =
            replayed.unwrap_or_else(|| fetch.encode_registers(cpu_model, &mut self.rng));
        let passes_filters = (registers.missed_l3() || !L3_MISS_ONLY.is_set(self.ctl))
            && registers.latency() >= 128 * FETCH_LAT_FILTER.get(self.ctl2)
            && !is_excluded(self.ctl2, EXCL_RIP_63, registers.lin);
        if replayed.is_none() {
            registers.randomize_invalid_fields(cpu_model, &mut self.rng);
            // Erratum 1197: the first sample after a sleep state has a linear address of 0.
            if std::mem::take(&mut self.has_slept) && cpu_model.is_milan() {
                registers.lin = 0;
            }
        }
        self.registers = registers;
        let result = TagResult::new(passes_filters, self.config.lose_val, &mut self.rng);
        match result {
            TagResult::Valid => self.ctl |= FETCH_VAL.mask(),
            _ => self.count = self.random_start(),
        }
        result
    }
}
