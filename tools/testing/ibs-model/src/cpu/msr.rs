// SPDX-License-Identifier: GPL-2.0

//! The MSRs that the model adds to QEMU's.

use super::state::Cpu;
use crate::counters::NUM_COUNTERS;
use crate::{cpu_model::Cap, Result};

const FETCH_CTL: u32 = 0xc001_1030;
const OP_CTL: u32 = 0xc001_1033;
const IBS_CTL: u32 = 0xc001_103a;
const OP_CTL2: u32 = 0xc001_103e;
const FETCH_CTL2: u32 = 0xc001_103f;

/// IbsCtl: LvtOffsetVal is set, and LvtOffset is 0.
const IBS_CTL_VALUE: u64 = 0x100;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Msr {
    Ibs(u32),
    CounterControl(usize),
    Counter(usize),
    ExtendedLvt(usize),
    /// APERF or MPERF. They are equal, because the clock is constant.
    CycleCount,
    /// The LVT entry of the core counters. QEMU implements it, and the model only records writes.
    CounterLvt,
}

impl Msr {
    pub fn from_number(number: u32) -> Option<Self> {
        let offset_from = |first: u32| (number - first) as usize;
        Some(match number {
            0xe7 | 0xe8 => Self::CycleCount,
            0x834 => Self::CounterLvt,
            0x850..=0x853 => Self::ExtendedLvt(offset_from(0x850)),
            0xc001_0000..=0xc001_0003 => Self::CounterControl(offset_from(0xc001_0000)),
            0xc001_0004..=0xc001_0007 => Self::Counter(offset_from(0xc001_0004)),
            0xc001_0200..=0xc001_020b => match offset_from(0xc001_0200) {
                index if index % 2 == 0 => Self::CounterControl(index / 2),
                index => Self::Counter(index / 2),
            },
            FETCH_CTL..=FETCH_CTL2 => Self::Ibs(number),
            _ => return None,
        })
    }

    /// The counter that RDPMC reads.
    pub fn from_counter(index: u32) -> Option<Self> {
        ((index as usize) < NUM_COUNTERS).then_some(Self::Counter(index as usize))
    }
}

impl Cpu<'_> {
    pub fn read_msr(&mut self, msr: Msr) -> Result<u64> {
        Ok(match msr {
            Msr::Ibs(number) => self
                .read_ibs(number)
                .map_err(|error| format!("read of MSR {number:#x}: {error}"))?,
            Msr::CounterControl(index) => self.counters.control(index),
            Msr::Counter(index) => {
                self.update_counters();
                self.counters.value(index)
            }
            Msr::ExtendedLvt(index) => self.extended_lvt[index],
            Msr::CycleCount => self.cycles.wrapping_sub(self.cycle_count_base),
            Msr::CounterLvt => self.counter_lvt,
        })
    }

    pub fn write_msr(&mut self, msr: Msr, value: u64) -> Result {
        self.update_counters();
        match msr {
            Msr::Ibs(number) => self
                .write_ibs(number, value)
                .map_err(|error| format!("write of {value:#x} to MSR {number:#x}: {error}"))?,
            Msr::CounterControl(index) => self.counters.set_control(index, value),
            Msr::Counter(index) => self.counters.set_value(index, value),
            Msr::ExtendedLvt(index) => self.extended_lvt[index] = value,
            Msr::CycleCount => self.cycle_count_base = self.cycles.wrapping_sub(value),
            Msr::CounterLvt => self.counter_lvt = value,
        }
        self.apply_configuration();
        Ok(())
    }

    fn read_ibs(&mut self, number: u32) -> Result<u64> {
        self.check_implemented(number)?;
        Ok(match number {
            FETCH_CTL => self.fetch.ctl(),
            OP_CTL => self.op.ctl(),
            IBS_CTL => IBS_CTL_VALUE,
            OP_CTL2 => self.op.ctl2(),
            FETCH_CTL2 => self.fetch.ctl2(),
            _ => self.data_register(number).map_or(0, |register| *register),
        })
    }

    fn write_ibs(&mut self, number: u32, value: u64) -> Result {
        self.check_implemented(number)?;
        match number {
            FETCH_CTL => self.fetch.set_ctl(value),
            OP_CTL => self.op.set_ctl(value),
            OP_CTL2 => self.op.set_ctl2(value),
            FETCH_CTL2 => self.fetch.set_ctl2(value),
            _ => {
                *self.data_register(number).ok_or("the MSR is read-only")? = value;
                Ok(())
            }
        }
    }

    fn data_register(&mut self, number: u32) -> Option<&mut u64> {
        let (fetch, op) = (&mut self.fetch.registers, &mut self.op.registers);
        Some(match number {
            0xc001_1031 => &mut fetch.lin,
            0xc001_1032 => &mut fetch.phys,
            0xc001_1034 => &mut op.rip,
            0xc001_1035 => &mut op.data,
            0xc001_1036 => &mut op.data2,
            0xc001_1037 => &mut op.data3,
            0xc001_1038 => &mut op.lin,
            0xc001_1039 => &mut op.phys,
            0xc001_103b => &mut op.target,
            0xc001_103c => &mut fetch.ext,
            _ => return None,
        })
    }

    fn check_implemented(&self, number: u32) -> Result {
        let cpu_model = self.config.cpu_model;
        let implemented = match number {
            FETCH_CTL..OP_CTL => cpu_model.has(Cap::FetchSam),
            OP_CTL..IBS_CTL => cpu_model.has(Cap::OpSam),
            IBS_CTL => cpu_model.has_ibs(),
            0xc001_103b => cpu_model.has(Cap::BrnTrgt),
            0xc001_103c => cpu_model.has(Cap::FetchCtlExtd),
            0xc001_103d => cpu_model.has(Cap::OpData4),
            _ => cpu_model.has(Cap::Dis),
        };
        match implemented {
            true => Ok(()),
            false => Err(format!(
                "the MSR is not implemented on a CPU with IBS caps {:#x}",
                cpu_model.caps
            )),
        }
    }
}
