// SPDX-License-Identifier: GPL-2.0

//! The op unit: IbsOpCtl, IbsOpCtl2, the counter and the filters.

use super::common::{check_reserved, is_excluded, next_replay_entry, TagResult, DIS};
use crate::bits::{bit, bits, combined_mask, Field};
use crate::sample::{Op, OpRegisters};
use crate::{config::Config, cpu_model::Cap, Result};
use fastrand::Rng;

// IbsOpCtl
const OP_MAX_CNT: Field = bits(15, 0);
const L3_MISS_ONLY: Field = bit(16);
const OP_EN: Field = bit(17);
const OP_VAL: Field = bit(18);
const CNT_CTL: Field = bit(19);
const OP_MAX_CNT_EXT: Field = bits(26, 20);
const OP_CUR_CNT: Field = bits(58, 32);
const OP_CUR_CNT_EXT: Field = bits(58, 52);
const LD_LAT_THRSH: Field = bits(62, 59);
const LD_LAT_EN: Field = bit(63);

// IbsOpCtl2. The exclusion bits are ExclRip63Eq0 (user) and ExclRip63Eq1 (kernel).
const EXCL_RIP_63: [Field; 2] = [bit(1), bit(2)];
const STRM_ST_FILTER: Field = bit(3);

pub struct OpUnit<'a> {
    config: &'a Config,
    /// IbsOpCtl without OpCurCnt, which is in `count`.
    ctl: u64,
    ctl2: u64,
    count: u64,
    pub registers: OpRegisters,
    replay_index: usize,
    rng: Rng,
}

impl<'a> OpUnit<'a> {
    pub fn new(config: &'a Config, rng: Rng) -> Self {
        Self {
            config,
            ctl: 0,
            ctl2: 0,
            count: 0,
            registers: OpRegisters::default(),
            replay_index: 0,
            rng,
        }
    }

    pub fn ctl(&self) -> u64 {
        self.ctl | OP_CUR_CNT.encode(self.count) & OP_CUR_CNT.mask_if(self.has(Cap::RdWrOpCnt))
    }

    pub fn set_ctl(&mut self, value: u64) -> Result {
        let reserved = L3_MISS_ONLY.mask_if(!self.has(Cap::Zen4))
            | CNT_CTL.mask_if(!self.has(Cap::OpCnt))
            | OP_CUR_CNT.mask_if(!self.has(Cap::RdWrOpCnt))
            | OP_MAX_CNT_EXT.mask_if(!self.has(Cap::OpCntExt))
            | OP_CUR_CNT_EXT.mask_if(!self.has(Cap::OpCntExt))
            | LD_LAT_THRSH.mask_if(!self.has(Cap::OpLdLat))
            | LD_LAT_EN.mask_if(!self.has(Cap::OpLdLat));
        self.ctl = check_reserved(value, !(reserved | bits(31, 27).mask()))? & !OP_CUR_CNT.mask();
        self.count = OP_CUR_CNT.get(value);
        Ok(())
    }

    pub fn ctl2(&self) -> u64 {
        self.ctl2
    }

    pub fn set_ctl2(&mut self, value: u64) -> Result {
        let implemented = DIS.mask()
            | (combined_mask(&EXCL_RIP_63) * u64::from(self.has(Cap::Bit63Filter)))
            | STRM_ST_FILTER.mask_if(self.has(Cap::StrmStRmtSocket));
        self.ctl2 = check_reserved(value, implemented)?;
        Ok(())
    }

    fn has(&self, cap: Cap) -> bool {
        self.config.cpu_model.has(cap)
    }

    pub fn is_enabled(&self) -> bool {
        OP_EN.is_set(self.ctl) && !DIS.is_set(self.ctl2)
    }

    pub fn is_counting(&self) -> bool {
        self.is_enabled() && !OP_VAL.is_set(self.ctl)
    }

    pub fn counts_ops(&self) -> bool {
        CNT_CTL.is_set(self.ctl)
    }

    fn max_count(&self) -> u64 {
        self.ctl & OP_MAX_CNT_EXT.mask() | (OP_MAX_CNT.get(self.ctl) << 4)
    }

    /// Consumes `events` (cycles or ops) up to and including the next tagged one. Returns `true` if
    /// one was tagged, and leaves the unconsumed number in `events`.
    #[inline]
    pub fn count(&mut self, events: &mut u64) -> bool {
        let max = self.max_count();
        if self.count + *events <= max {
            self.count += std::mem::take(events);
            return false;
        }
        // The hardware compares for equality, so a count above MaxCnt must wrap around first.
        let width = if self.has(Cap::OpCntExt) { 27 } else { 20 };
        let before_tag = match self.count & !0xf == max {
            true => 0,
            false => max.wrapping_sub(self.count) % (1 << width),
        };
        if *events <= before_tag {
            self.count = (self.count + std::mem::take(events)) % (1 << width);
            return false;
        }
        *events -= before_tag + 1;
        self.count = self.rng.u64(1..128);
        true
    }

    /// Retires the tagged op.
    pub fn retire(&mut self, op: &Op) -> TagResult {
        let cpu_model = self.config.cpu_model;
        let replayed = next_replay_entry(&self.config.replay.ops, &mut self.replay_index);
        let mut registers =
            replayed.unwrap_or_else(|| op.encode_registers(cpu_model, &mut self.rng));
        let result = TagResult::new(
            self.passes_filters(&registers),
            self.config.lose_val,
            &mut self.rng,
        );
        if replayed.is_none() {
            registers.randomize_invalid_fields(cpu_model, &mut self.rng);
        }
        self.registers = registers;
        if result == TagResult::Valid {
            // The counter keeps running from tag to retire, and may reach MaxCnt again in that
            // time.
            let cycles = registers.tag_to_retire();
            self.count += match self.counts_ops() {
                true => self.rng.u64(..=(4 * cycles).min(224)),
                false => cycles,
            };
            if self.count >= self.max_count() {
                self.count = self.rng.u64(1..self.max_count().max(128));
            }
            self.ctl |= OP_VAL.mask();
        }
        result
    }

    fn passes_filters(&self, op: &OpRegisters) -> bool {
        let l3_miss_only = L3_MISS_ONLY.is_set(self.ctl);
        let latency_filter =
            LD_LAT_EN.is_set(self.ctl) && (l3_miss_only || !self.config.cpu_model.is_zen5());
        let threshold = (LD_LAT_THRSH.get(self.ctl) + 1) * 128;
        let conditions = [
            (
                l3_miss_only,
                op.missed_l3() && (op.is_load() || self.config.l3miss_stores),
            ),
            (LD_LAT_EN.is_set(self.ctl), op.is_memory_op()),
            (latency_filter, op.load_miss_latency() > threshold),
            (STRM_ST_FILTER.is_set(self.ctl2), op.is_streaming_store()),
            (true, !is_excluded(self.ctl2, EXCL_RIP_63, op.rip)),
        ];
        conditions.iter().all(|&(applies, met)| met || !applies)
    }
}
